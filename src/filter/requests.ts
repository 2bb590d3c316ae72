import { getSourceIps } from '../kubernetes/actor.ts';
import { isAggregated } from '../kubernetes/aggregated-apis.ts';
import { isLongRunning, type Request } from '../kubernetes/request.ts';
import type { Interval, Micros } from '../util/time.ts';
import { createAuditEventPredicate, type EventFilter } from './event.ts';
import { createActorPredicate, createListPredicate, createNamePredicate } from './names.ts';
import { combineWithAnd, createFieldPredicate } from './patterns.ts';
import { overlapsPeriod, type Period, UNBOUNDED_PERIOD } from './period.ts';
import { createResourcePredicate } from './resources.ts';

/** A request must match every field that is set. Lists contain glob patterns. */
export interface RequestFilter extends EventFilter {
  namespaces?: readonly string[] | undefined;
  resources?: readonly string[] | undefined;
  subresources?: readonly string[] | undefined;
  names?: readonly string[] | undefined;
  verbs?: readonly string[] | undefined;
  users?: readonly string[] | undefined;
  impersonated?: readonly string[] | undefined;
  groups?: readonly string[] | undefined;
  sourceIps?: readonly string[] | undefined;
  pods?: readonly string[] | undefined;
  userAgents?: readonly string[] | undefined;
  fieldManagers?: readonly string[] | undefined;
  auditIds?: readonly string[] | undefined;
  /** Nodes of the apiserver. */
  nodes?: readonly string[] | undefined;
  /** Keeps every event of these stages, instead of only each request's last stage. */
  stages?: readonly string[] | undefined;
  /** Patterns for the code's digits, such as `409` and `5*`. */
  codes?: readonly string[] | undefined;
  failedOnly?: boolean | undefined;
  atMost?: Micros | undefined;
  slowerThan?: Micros | undefined;
  podSecurity?: 'all' | 'pod' | undefined;
  /** Applies to the received time. */
  period?: Period | undefined;
}

type RequestPredicate = (request: Request) => boolean;

export function isFilterValueSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : value !== undefined;
}

type RequestColumn = 'call' | 'actor' | 'outcome' | 'source' | 'object' | null;

/** Splits the set fields, except `stages`, by the column that they test. A null column means the whole request. */
export function splitFilterByColumn({ stages: _stages, ...filter }: RequestFilter): [RequestColumn, RequestFilter][] {
  const { users, pods, groups, impersonated, sourceIps, userAgents, verbs, subresources, fieldManagers, ...others } =
    filter;
  const { codes, failedOnly, namespaces, names, nodes, resources, ...rest } = others;
  const filtersByColumn: [RequestColumn, RequestFilter][] = [
    ['actor', { users, pods, groups, impersonated, sourceIps, userAgents }],
    ['call', { verbs, subresources, fieldManagers }],
    ['outcome', { codes, failedOnly }],
    ['source', { nodes }],
    ['object', { namespaces, names, resources }],
    [null, rest],
  ];
  return filtersByColumn.filter(([, columnFilter]) => Object.values(columnFilter).some(isFilterValueSet));
}

/**
 * Returns the predicate applied while parsing. A request's events can differ and only the last counts, so all events of
 * a request that may have several are kept for `createPostMergePredicate`.
 */
export function createPreMergePredicate(filter: RequestFilter): RequestPredicate {
  const matches = createPostMergePredicate({ ...filter, uris: [], annotations: [] });
  const matchesName = toRequestPredicate(createNamePredicate(filter.names), ({ object }) => object);
  return combineWithAnd([
    ...createStageInvariantPredicates(filter),
    // Only a forwarded request's events can differ in name.
    matchesName && ((request) => matchesName(request) || mayBeForwarded(request)),
    (request) => matches(request) || mayHaveOtherLines(request),
  ]);
}

/** Returns the complete predicate, for a request whose events have been merged. */
export function createRequestPredicate(filter: RequestFilter): RequestPredicate {
  return combineWithAnd([...createStageInvariantPredicates(filter), createPostMergePredicate(filter)]);
}

/** Tests the fields that can differ between a request's stages, or between two servers' records of it. */
export function createPostMergePredicate(filter: RequestFilter): RequestPredicate {
  const { codes, failedOnly, atMost, slowerThan, podSecurity, period = UNBOUNDED_PERIOD } = filter;
  return combineWithAnd<Request>([
    toRequestPredicate(createNamePredicate(filter.names), ({ object }) => object),
    createFieldPredicate(filter.nodes, ({ source }: Request) => source.node),
    createStatusCodePredicate(codes),
    failedOnly ? ({ outcome }) => outcome.code > 299 : null,
    atMost === undefined ? null : ({ received, completed }) => completed - received <= atMost,
    slowerThan === undefined
      ? null
      : ({ received, completed, call }) => completed - received > slowerThan && !isLongRunning(call),
    podSecurity === undefined ? null : ({ annotations }) => annotations.podSecurityViolation,
    podSecurity === 'pod' ? ({ object }) => object?.resource === 'pods' && object.group === '' : null,
    isBounded(period) ? ({ received }) => overlapsPeriod(period, received, received) : null,
    toRequestPredicate(createAuditEventPredicate(filter), (request) => request.original() ?? ''),
  ]);
}

function createStageInvariantPredicates(filter: RequestFilter): (RequestPredicate | null)[] {
  return [
    toRequestPredicate(createActorPredicate(filter.users), ({ actor }) => actor),
    createFieldPredicate(filter.impersonated, ({ actor }: Request) => actor.impersonatedUser),
    toRequestPredicate(createListPredicate(filter.groups), ({ actor }) => actor.groups ?? []),
    toRequestPredicate(createListPredicate(filter.sourceIps), ({ actor }) => getSourceIps(actor)),
    createFieldPredicate(filter.pods, ({ actor }: Request) => actor.pod),
    createFieldPredicate(filter.namespaces, ({ object }: Request) => object?.namespace),
    createFieldPredicate(filter.verbs, ({ call }: Request) => call.verb),
    createTargetPredicate(filter.resources),
    createFieldPredicate(filter.subresources, ({ call }: Request) => call.subresource),
    createFieldPredicate(filter.userAgents, ({ actor }: Request) => actor.userAgent),
    createFieldPredicate(filter.fieldManagers, ({ call }: Request) => call.fieldManager),
    createFieldPredicate(filter.stages, ({ call }: Request) => call.stage) ??
      (({ call }) => call.stage !== 'RequestReceived'),
    // Last, since the ID must be formatted for each row.
    createFieldPredicate(filter.auditIds, ({ auditID }: Request) => auditID),
  ];
}

function toRequestPredicate<Value>(
  predicate: ((value: Value) => boolean) | null,
  getValue: (request: Request) => Value,
): RequestPredicate | null {
  return predicate && ((request) => predicate(getValue(request)));
}

/** A non-resource request is matched by its path, such as `/readyz`. */
function createTargetPredicate(resources: readonly string[] = []): RequestPredicate | null {
  if (resources.length === 0) return null;
  const predicate = createResourcePredicate(resources);
  return ({ object, call }) => predicate(object ?? { group: '', resource: call.path ?? '' });
}

function createStatusCodePredicate(codes: readonly string[] | undefined): RequestPredicate | null {
  const predicate = createFieldPredicate<number>(codes, String);
  if (predicate === null) return null;
  const matchesByCode = Array.from({ length: 600 }, (_, code) => predicate(code));
  return ({ outcome }) => matchesByCode[outcome.code] ?? predicate(outcome.code);
}

function isBounded({ from, to }: Interval): boolean {
  return from > -Infinity || to < Infinity;
}

export function mayBeForwarded({ object }: Request): boolean {
  return object !== null && isAggregated(object.group) === true;
}

function mayHaveOtherLines(request: Request): boolean {
  return isLongRunning(request.call) || mayBeForwarded(request);
}
