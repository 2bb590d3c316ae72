/** Builds the cluster model from the store. */

import type { Actor } from '../kubernetes/actor.ts';
import type { LogClassification } from '../kubernetes/log-classification.ts';
import type { LogEntry } from '../kubernetes/log-entry.ts';
import type { ObjectKey, ObjectMention } from '../kubernetes/object.ts';
import { type Call, isWriteVerb } from '../kubernetes/request.ts';
import { memoizeBySource } from '../kubernetes/source.ts';
import type { Store } from '../store/store.ts';
import { RowGroups } from '../store/table/groups.ts';
import type { RequestTable } from '../store/table/table.ts';
import { createLazy, memoize } from '../util/collections.ts';
import { checkHeap } from '../util/heap.ts';
import { Catalog } from './catalog.ts';
import { computeClusterClock } from './clock-bounds.ts';
import { type ClassifiedLogEntry, type ClusterModel, getObjectRows, type ResolvedLogEntry } from './cluster-model.ts';
import { AuditCoverage } from './coverage.ts';
import { mergeLoggedEvents, toResolvedEvent } from './events.ts';
import { getEvidencePolicy } from './evidence-policy.ts';
import { findReportedRequest } from './failures/logged-request.ts';
import { ObjectGraph } from './graph/object-graph.ts';
import { createObjectLookup } from './lookup.ts';
import { detectPlatform } from './platform.ts';
import { PodActors } from './pods.ts';
import { Skew } from './skew.ts';

export function buildClusterModel(store: Store, policy = getEvidencePolicy(store)): ClusterModel {
  const { requests } = store;
  const getCatalog = createLazy(() => new Catalog(store));
  const getPodActors = createLazy(() => new PodActors(store));
  const getAllRowGroups = createLazy(() => new RowGroups(requests, 'object'));
  const isWrite = ({ verb }: Call) => isWriteVerb(verb);
  const getWriteRowGroups = createLazy(
    () => new RowGroups(requests, 'object', requests.findRowIndexes('call', isWrite)),
  );
  const getSkew = createLazy(() => new Skew(requests));
  const getOrderedRows = (getRowGroups: () => RowGroups, object: ObjectKey) =>
    getSkew().sortRows(requests, getObjectRows(requests, getRowGroups, object));
  const clock = computeClusterClock(store);
  const coverage = new AuditCoverage(store.auditLogs, clock.span?.to);
  const getSourceActor = memoizeBySource((source) => getPodActors().getActor(source));
  // Repeated entries share one mention object.
  const resolveMention = memoize((mention: ObjectMention) => getCatalog().resolve(mention));
  const allLogs: ResolvedLogEntry[] = [];
  for (const entry of store.logs)
    allLogs.push(resolveLogEntry(entry, getSourceActor(entry.source), resolveMention, requests));
  const logs = allLogs.some(({ extra }) => extra) ? allLogs.filter(({ extra }) => !extra) : allLogs;
  const collectedEvents = store.events.map((event) => toResolvedEvent(event, resolveMention(event.object)));
  const events = mergeLoggedEvents(collectedEvents, logs);
  const getLogsByKind = createLazy(() => Map.groupBy(logs, ({ classification }) => classification?.kind));
  const graph = new ObjectGraph({ ...store, events: collectedEvents });

  return {
    ...store,
    graph,
    coverage,
    clock,
    span: clock.span,
    ...policy,
    logs,
    allLogs,
    events,
    collectedEvents,
    getCatalog,
    getPodActors,
    getSkew,
    getPlatform: createLazy(() => detectPlatform(store)),
    getClassifiedLogs<Kind extends LogClassification['kind']>(kind: Kind) {
      const entries: readonly ResolvedLogEntry[] = getLogsByKind().get(kind) ?? [];
      return isGroupOfKind(entries, kind) ? entries : [];
    },
    getObjectRequests: (object) => requests.getRequests(getOrderedRows(getAllRowGroups, object)),
    getObjectWrites: (object) => requests.getRequests(getOrderedRows(getWriteRowGroups, object)),
    getObjectWriteRows: (object) => getOrderedRows(getWriteRowGroups, object),
    getObjectLogs: createObjectLookup(logs, ({ object }) => object),
    getObjectEvents: createObjectLookup(events, ({ object }) => object),
    findSnapshot: (object) => graph.findSnapshot(object),
  };
}

function resolveLogEntry(
  entry: LogEntry,
  actor: Actor,
  resolveMention: Catalog['resolve'],
  requests: RequestTable,
): ResolvedLogEntry {
  checkHeap();
  const { classification } = entry;
  const mention = classification === null ? null : findObjectMention(classification);
  const object = mention === null ? null : resolveMention(mention);
  const reportsFailure = requests.length > 0 && classification?.kind === 'api-failure' && !classification.echo;
  const request = reportsFailure ? findReportedRequest(requests, { ...classification, actor, object }, entry) : null;
  // Fields are listed explicitly, because a spread gives each record its own hidden class and slows every rule.
  const { source, line, time, precision, clock, level, message, text, extra } = entry;
  const resolvedObject = request?.object?.name ? request.object : object;
  return {
    type: 'log',
    source,
    line,
    time,
    precision,
    clock,
    level,
    message,
    text,
    classification,
    extra,
    actor,
    object: resolvedObject,
    request,
  };
}

/** Checks only the first entry, since all entries of `group` have the same classification kind. */
function isGroupOfKind<Kind extends LogClassification['kind']>(
  group: readonly ResolvedLogEntry[],
  kind: Kind,
): group is readonly ClassifiedLogEntry<Kind>[] {
  return group[0]?.classification?.kind === kind;
}

function findObjectMention(classification: LogClassification): ObjectMention | null {
  if (classification.kind === 'event') return classification.event.object;
  if (classification.kind === 'election') return classification.lock?.type ? classification.lock : null;
  return 'object' in classification ? classification.object : null;
}
