import type { RequestFilter } from '../filter/requests.ts';
import type { TimeFilter } from '../filter/time-filter.ts';
import type { Actor } from '../kubernetes/actor.ts';
import { type Call, isLongRunning, type Outcome, type Request, type Target } from '../kubernetes/request.ts';
import type { Source } from '../kubernetes/source.ts';
import type { RequestTable } from '../store/table/table.ts';
import { memoizeWeakly } from '../util/collections.ts';
import { MILLISECOND, type Micros, toIso } from '../util/time.ts';
import type { RequestRecord } from './results.ts';

export interface RequestQuery {
  filter: Omit<RequestFilter, 'period'>;
  times: TimeFilter;
  /** Whether to retain each audit event as it was logged. */
  originals: boolean;
}

/** One request as displayed by `requests`. Its nested objects are masked and shared with other rows. */
export type ListedRequest = Pick<
  Request,
  'received' | 'completed' | 'auditID' | 'actor' | 'object' | 'call' | 'outcome' | 'source' | 'line'
>;

type MaskSecrets = <Value>(value: Value) => Value;

/** An audit event as it was logged: one line of JSON, printed verbatim. */
export interface OriginalEvent {
  original: string;
}

export const toMilliseconds = (duration: Micros) => duration / MILLISECOND;

const UUID_PATTERN = /^[\da-f-]{36}$/;

/** Masks each nested object once, since rows share them. Without `includesAuditIds`, an index need not load the IDs. */
export function createRequestMapper(maskSecrets: MaskSecrets, includesAuditIds = true) {
  const maskActor = memoizeWeakly<Actor, Actor>(maskSecrets);
  const maskObject = memoizeWeakly<Target, Target>(maskSecrets);
  const maskCall = memoizeWeakly<Call, Call>(maskSecrets);
  const maskOutcome = memoizeWeakly<Outcome, Outcome>(maskSecrets);
  const maskSource = memoizeWeakly<Source, Source>(maskSecrets);
  // A client can set the audit ID, so mask any that is not a UUID.
  const maskAuditId = ({ auditID }: Request) => (UUID_PATTERN.test(auditID) ? auditID : maskSecrets(auditID));
  return (request: Request): ListedRequest => {
    const { received, completed, actor, object, call, outcome, source, line } = request;
    return {
      received,
      completed,
      auditID: includesAuditIds ? maskAuditId(request) : '',
      actor: maskActor(actor),
      object: object && maskObject(object),
      call: maskCall(call),
      outcome: maskOutcome(outcome),
      source: maskSource(source),
      line,
    };
  };
}

export function toRequestRecord(request: ListedRequest): RequestRecord {
  const { received, completed, auditID, actor, object, call, outcome, source, line } = request;
  return {
    received: toIso(received),
    completed: toIso(completed),
    durationMs: toMilliseconds(completed - received),
    auditID,
    verb: call.verb,
    group: object?.group ?? null,
    resource: object?.resource ?? null,
    namespace: object?.namespace ?? null,
    name: object?.name ?? null,
    subresource: call.subresource,
    path: call.path,
    dryRun: call.dryRun,
    code: outcome.code,
    reason: outcome.reason,
    message: outcome.message,
    user: actor.user,
    impersonatedUser: actor.impersonatedUser,
    pod: actor.pod,
    userAgent: actor.userAgent,
    sourceIP: actor.ip,
    node: source.node,
    input: source.input,
    file: source.file,
    line,
  };
}

export function toOriginalEvent(request: Request): OriginalEvent {
  return { original: request.original() ?? '{}' };
}

export interface RequestOrder {
  sort?: 'time' | 'duration' | undefined;
  /** 0 means no limit. */
  limit?: number | undefined;
}

/** By duration, the slowest are first. Long-running requests are last: the server does not set their duration. */
export function sortAndLimitRows(requests: RequestTable, rows: Uint32Array, order: RequestOrder): Uint32Array {
  const { sort, limit } = order;
  const maxRowCount = limit || rows.length;
  if (sort !== 'duration') return rows.subarray(0, maxRowCount);
  const { received, completed, call } = requests.columns;
  const isLongRunningCall = requests.flagValues('call', isLongRunning);
  const getDuration = (row: number) =>
    isLongRunningCall[call[row] ?? 0] ? -1 : (completed[row] ?? 0) - (received[row] ?? 0);
  // A numeric sort is much faster than a comparator sort, so it finds the cutoff first.
  const minDuration = Float64Array.from(rows, getDuration).sort()[Math.max(rows.length - maxRowCount, 0)] ?? 0;
  return rows
    .filter((row) => getDuration(row) >= minDuration)
    .sort((a, b) => getDuration(b) - getDuration(a) || a - b)
    .subarray(0, maxRowCount);
}
