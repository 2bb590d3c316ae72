/** The failures that an audit log records. */

import { isAggregated } from '../../kubernetes/aggregated-apis.ts';
import { parseApiError } from '../../kubernetes/api-error.ts';
import { isServerSideFailure, statusCodeToError } from '../../kubernetes/api-errors/status-codes.ts';
import type { ApiError } from '../../kubernetes/api-errors/types.ts';
import { isWriteVerb, type Outcome, type Request } from '../../kubernetes/request.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { RequestTable } from '../../store/table/table.ts';
import { filterMap, memoizeWeakly } from '../../util/collections.ts';
import type { Reason } from './failure.ts';

export interface FailedRequest {
  request: RequestRow;
  /** Null if the server logged no message, so only a log entry can confirm the reason. */
  error: ApiError | null;
}

const getFailuresByReason = memoizeWeakly(groupFailuresByReason);

/** Returns the requests that failed, or may have failed, with `reason`, sorted by completion time. */
export function getFailedRequests(requests: RequestTable, reason: Reason): readonly FailedRequest[] {
  return getFailuresByReason(requests).get(reason) ?? [];
}

/** The reasons that a status code without a message may indicate. */
const AMBIGUOUS_STATUS_CODES: [Reason, number][] = [
  ['WebhookFailed', 500],
  ['Invalid', 500],
  ['Forbidden', 403],
];

function groupFailuresByReason(requests: RequestTable): Map<Reason, FailedRequest[]> {
  const rejected = requests
    .findRequests('outcome', ({ code }) => code >= 400 && code !== 404)
    .concat(findCollectionNotFoundRequests(requests));
  const failed = filterMap(rejected, (request) => {
    const error = getRequestError(request);
    return error && { request, error };
  });
  const allFailed = failed.concat(findFailedOpenRequests(requests));
  const byReason: Map<Reason, FailedRequest[]> = Map.groupBy(allFailed, ({ error }) => error.reason);
  for (const { request } of byReason.get('Other') ?? []) {
    for (const [reason, code] of request.outcome.message === null ? AMBIGUOUS_STATUS_CODES : [])
      if (request.outcome.code === code) byReason.getOrInsertComputed(reason, () => []).push({ request, error: null });
  }
  for (const list of byReason.values()) list.sort((a, b) => a.request.completed - b.request.completed);
  return byReason;
}

/** Returns the 404s that are not about a named object. There can be millions, so they are filtered by column. */
function findCollectionNotFoundRequests(requests: RequestTable): RequestRow[] {
  const { call, outcome } = requests.columns;
  const outcomes = requests.getDistinctValues('outcome');
  const isCollectionCall = requests.flagValues(
    'call',
    ({ verb, subresource }) => subresource === '' && (verb === 'list' || verb === 'watch' || verb === 'create'),
  );
  // A URL without a handler gets no Status, which is detectable only if the log has reasons for other 404s.
  const hasReasons = outcomes.some(({ reason }) => reason === 'NotFound');
  const isUnhandledOutcome = outcomes.map(({ reason, status }) => hasReasons && reason === null && status === null);
  const isMatch = (row: number) => isCollectionCall[call[row] ?? 0] || isUnhandledOutcome[outcome[row] ?? 0];
  return requests.getRequests(requests.findRowIndexes('outcome', ({ code }) => code === 404).filter(isMatch));
}

function findFailedOpenRequests(requests: RequestTable): { request: RequestRow; error: ApiError }[] {
  return requests
    .findRequests('annotations', (annotations) => annotations.failedOpen.length > 0)
    .flatMap((request) =>
      Array.from(new Set(request.annotations.failedOpen), (webhook) => ({
        request,
        error: { reason: 'WebhookFailed', webhook, failsOpen: true, cause: 'other' } as const,
      })),
    );
}

const parseOutcomeMessage = memoizeWeakly(({ message }: Outcome) => parseApiError(message ?? '')?.error ?? null);

/** Returns the request's error. Null for a success, and for a rejection that is part of normal client behaviour. */
function getRequestError(request: Request): ApiError | null {
  const { outcome, call } = request;
  const { code, message } = outcome;
  // An informer relists after its watch expires or its streaming list is rejected.
  if (code < 400 || code === 410 || (call.initialEvents && code !== 401 && code !== 429)) return null;
  if (code === 404) return classifyNotFound(request);
  const parsedError = message === null ? null : parseOutcomeMessage(outcome);
  const needsWrite = parsedError?.reason === 'Invalid' || parsedError?.reason === 'Denied';
  const isPossiblyNestedError =
    parsedError?.reason === 'Other' || parsedError?.reason === 'UnknownType' || parsedError?.reason === 'Unauthorized';
  if (parsedError !== null && !isPossiblyNestedError && (isWriteVerb(call.verb) || !needsWrite)) return parsedError;
  if (code === 403 && isNodeUser(request.actor.user) && request.annotations.decision !== 'allow') return null;
  // A server also returns 429 while its watch cache initializes and while it shuts down.
  if (code === 429 && isServerSideFailure(code, message)) return null;
  return inferErrorFromStatus(request) ?? { reason: 'Other', code, ...(message !== null && { message }) };
}

/** The node authorizer routinely denies a kubelet access to objects that its pods no longer use. */
function isNodeUser(user: string | null): boolean {
  return user?.startsWith('system:node:') === true;
}

function classifyNotFound({ object, call, outcome }: Request): ApiError | null {
  if (object === null) return null;
  if (call.verb === 'list' || call.verb === 'watch') return { reason: 'UnknownType' };
  if (outcome.reason === null && call.subresource === '' && isAggregated(object.group) !== false)
    return { reason: 'UnknownType' };
  // A create returns 404 if its namespace does not exist.
  return call.verb === 'create' && call.subresource === '' ? { reason: 'Other', code: 404 } : null;
}

/** Infers the error from the audit event's other fields when its message is inconclusive. */
function inferErrorFromStatus({ outcome, call, actor, annotations: { decision } }: Request): ApiError | null {
  const { code, reason, message } = outcome;
  const isWrite = isWriteVerb(call.verb);
  // A webhook that sets no code returns 400, which has no reason, unlike the server's own 400s.
  const isRejection = code === 403 || (code === 400 && reason === null && message === null);
  if (isRejection && isWrite && decision === 'allow') return { reason: 'Denied', deniedBy: null, message };
  if (code === 403) {
    const user = actor.impersonatedUser ?? actor.user;
    const isAuthorizerDenial = decision === null ? !isWrite : decision === 'forbid';
    return isAuthorizerDenial ? { reason: 'Forbidden', user, verb: call.verb, subresource: call.subresource } : null;
  }
  if (reason === 'AlreadyExists') return { reason, beingDeleted: false };
  if (reason === 'Conflict') return { reason };
  if (code !== 422 || !isWrite) return statusCodeToError(code, call.verb, call.subresource);
  const immutable = message?.includes('immutable') === true;
  return { reason: 'Invalid', fields: [...outcome.fields], immutable, causes: message };
}
