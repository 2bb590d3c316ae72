/** Reads the requests that match a query, for `requests` and `top`. */
import { createAuditEventPredicate } from '../filter/event.ts';
import { getActorNames } from '../filter/names.ts';
import { splitExclusions } from '../filter/patterns.ts';
import { isFilterValueSet } from '../filter/requests.ts';
import { estimatePeriod, listFilterTimestamps } from '../filter/time-filter.ts';
import { type Actor, getSourceIps } from '../kubernetes/actor.ts';
import type { Request } from '../kubernetes/request.ts';
import type { RequestQuery } from '../query/requests.ts';
import { describeUnknownObjects, describeUnknownValues } from '../query/suggestions.ts';
import { UnorderedRequests } from '../query/unordered.ts';
import { createUnusedInputNotes } from '../store/empty-input.ts';
import { ingestInputs } from '../store/ingest.ts';
import { createListingMemoryGuard } from '../store/memory-guard.ts';
import type { Selection } from '../store/selection.ts';
import type { Store } from '../store/store.ts';
import { findMatchingRows } from '../store/table/find-rows.ts';
import type { RequestTable } from '../store/table/table.ts';
import { InquestError } from '../util/errors.ts';
import { findClosestMatches, formatSuggestion } from '../util/suggest.ts';
import { getBoundingInterval } from '../util/time.ts';
import type { Context } from './command.ts';
import { loadRecords } from './record-loader.ts';
import { createScope, type Scope, trimOutliers } from './scope.ts';

const DEFAULT_MEMORY_ADVICE = 'narrow it with a filter, such as --after';

/** Returns the indexes of the matching rows, in time order. `advice` is shown if the requests do not fit in memory. */
export async function findRequests(context: Context, query: RequestQuery, advice = DEFAULT_MEMORY_ADVICE) {
  const hooks = { onGrowth: createListingMemoryGuard(advice) };
  const store = await loadRecords(context, createRequestSelection(query), hooks);
  const scope = createAuditScope(context, store, query);
  const { requests } = store;
  const rows = findMatchingRows(requests, { ...query.filter, period: scope.period });
  if (rows.length === 0) context.reportNoMatch('requests', scope, explainNoRequests(requests, query));
  return { requests, rows, scope };
}

function explainNoRequests(requests: RequestTable, { filter }: RequestQuery): string[] {
  const [actors, sources] = [requests.getDistinctValues('actor'), requests.getDistinctValues('source')];
  const { annotations = [], uris = [] } = filter;
  return [
    ...describeUnknownObjects(filter, requests.getDistinctValues('object'), 'request with the '),
    ...describeUnknownValues(
      actors,
      ['user', filter.users, getActorNames],
      ['pod', filter.pods, ({ pod }) => pod],
      ['group', filter.groups, ({ groups }) => groups],
      ['source IP', filter.sourceIps, getSourceIps],
      ['user agent', filter.userAgents, ({ userAgent }) => userAgent],
      ['impersonated user', filter.impersonated, ({ impersonatedUser }) => impersonatedUser],
    ),
    ...suggestUsersForPods(actors, filter.pods),
    ...describeUnknownValues(
      requests.getDistinctValues('call'),
      ['verb', filter.verbs, ({ verb }) => verb],
      ['subresource', filter.subresources, ({ subresource }) => subresource],
      ['field manager', filter.fieldManagers, ({ fieldManager }) => fieldManager],
    ),
    ...describeUnknownValues(sources, ['audit log of a node named', filter.nodes, ({ node }) => node]),
    ...annotations
      .filter((pattern) => /^[^/=*]+(?:=|$)/.test(pattern))
      .map((pattern) => `an annotation's key is matched whole, with its prefix: try '*/${pattern}'`),
    ...annotations.flatMap(suggestAnnotationKey),
    ...annotations
      .filter((pattern) => /\/decision=(?!(?:allow|forbid)$)\w+$/.test(pattern))
      .map(() => "the authorizer's decision is allow or forbid"),
    ...uris
      .filter((pattern) => !pattern.endsWith('*') && !pattern.startsWith('-'))
      .map((pattern) => `a URI is matched whole, with its query: try '${pattern}*'`),
  ];
}

/** Only a bound token identifies its pod. Other clients, such as static pods, are identified only by user. */
function suggestUsersForPods(actors: readonly Actor[], pods: readonly string[] = []): string[] {
  const unknownPods = splitExclusions(pods).included.filter((name) => !actors.some(({ pod }) => pod === name));
  return unknownPods
    .flatMap((name) => findClosestMatches(name, actors.filter(({ pod }) => pod === null).flatMap(getActorNames), 1))
    .map((user) => `not every request names its pod: try --user ${user}`);
}

/** The request table does not store annotations, so suggestions cannot come from the input's keys. */
const KNOWN_ANNOTATIONS = [
  'authorization.k8s.io/decision',
  'authorization.k8s.io/reason',
  'authentication.k8s.io/legacy-token',
  'authentication.k8s.io/stale-token',
  'apiserver.latency.k8s.io/etcd',
  'apiserver.latency.k8s.io/total',
  'k8s.io/deprecated',
  'k8s.io/removed-release',
  'pod-security.kubernetes.io/audit-violations',
  'pod-security.kubernetes.io/enforce-policy',
];

function suggestAnnotationKey(pattern: string): string[] {
  const key = /^[^=*]+\/[^=*]+(?==|$)/.exec(pattern)?.[0];
  const hint = key === undefined || KNOWN_ANNOTATIONS.includes(key) ? null : formatSuggestion(key, KNOWN_ANNOTATIONS);
  return hint === null ? [] : [`if the annotation "${key}" is mistyped, ${hint}`];
}

/**
 * Passes matching requests to `onRows` as they are read, and awaits it before reading further. `toRow` must copy what it
 * needs, since a streamed `Request` is a view that is invalid after its batch.
 */
export async function streamRequests<Row>(
  context: Context,
  query: RequestQuery,
  toRow: (request: Request) => Row,
  onRows: (rows: Row[]) => Promise<void>,
): Promise<void> {
  if (query.times.last !== undefined)
    throw new InquestError(
      '--last cannot be used with --unordered, which prints before the end time of the input is known',
    );
  const yearlessTimestamp = listFilterTimestamps(query.times).find(({ year }) => year === null);
  if (yearlessTimestamp !== undefined) {
    throw new InquestError(
      `the time "${yearlessTimestamp.text}" lacks a full date, which --unordered requires; expected a time such as 2025-03-04T09:30:00Z`,
    );
  }
  const unordered = new UnorderedRequests({ ...query.filter, period: estimatePeriod(query.times) }, toRow);
  let matchCount = 0;
  const emitRows = async (rows: Row[]) => {
    matchCount += rows.length;
    if (rows.length > 0) await onRows(rows);
  };
  const store = await ingestInputs(context.inputs, createRequestSelection(query), context.readOptions, {
    stream: (batch) => emitRows(unordered.takeReadyRows(batch)),
  });
  await emitRows(unordered.listOpenWatches());
  const scope = createAuditScope(context, store, query);
  context.reportProblems(store.problems);
  if (matchCount === 0) context.reportNoMatch('requests', scope);
}

function createRequestSelection({ filter, times, originals }: RequestQuery): Selection {
  const matching = { ...filter, period: estimatePeriod(times) };
  const isFiltered = listFilterTimestamps(times).length > 0 || Object.values(filter).some(isFilterValueSet);
  const requests = isFiltered ? { matching } : 'all';
  const retainedOriginals = createAuditEventPredicate(filter) === null ? originals : [filter];
  return { requests, originals: retainedOriginals, logs: 'none', objects: false, mentions: [] };
}

function createAuditScope(context: Context, store: Store, query: RequestQuery): Scope {
  // Assumptions about log lines do not affect requests.
  const span = getBoundingInterval(store.auditLogs.map(({ active }) => getBoundingInterval(active)));
  const notes = createUnusedInputNotes(store.inputs, createRequestSelection(query), store);
  return createScope(context, notes, trimOutliers(store, span), query.times);
}
