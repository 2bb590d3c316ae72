/** Finds failed and slow API requests in audit logs, client logs and the apiserver's own log. */

import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { isAggregated } from '../../kubernetes/aggregated-apis.ts';
import { isApiTimeout, isServerError } from '../../kubernetes/control-plane.ts';
import { isLongRunning, isWriteVerb } from '../../kubernetes/request.ts';
import { getSourceId } from '../../kubernetes/source.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { RequestTable } from '../../store/table/table.ts';
import { filterMap } from '../../util/collections.ts';
import { hasDate, type Interval, type Micros } from '../../util/time.ts';
import type { ClusterModel, ResolvedLogEntry } from '../cluster-model.ts';
import { KUBE_APISERVER } from '../coverage.ts';
import { getFailures } from '../failures.ts';
import { findLogSourceNode, isPossibleKubeApiserverLog } from './logs.ts';

/** The interval is the client's wait time, if known. */
export interface BadResponse extends Interval {
  /** `timeout` comes from the apiserver's own log line, which does not identify the client. */
  kind: 'error' | 'slow' | 'client-timeout' | 'unreachable' | 'timeout' | 'trace';
  actor: Actor;
  /** The node of the apiserver that responded. */
  node: string | null;
  record: RequestRow | ResolvedLogEntry;
}

/** Returns the responses in time order. Log entries are used only for times that no audit log covers. */
export function findBadResponses(cluster: ClusterModel, slowThreshold: Micros): BadResponse[] {
  const requests = findFailedOrSlowRequests(cluster.requests, slowThreshold);
  const candidates = filterMap(requests, (request) => toBadResponse(request, slowThreshold));
  const webhookFailures = candidates.length === 0 ? [] : getFailures(cluster, 'WebhookFailed');
  const webhookRows = new Set(webhookFailures.map(({ request }) => request?.row));
  const audited = candidates.filter(({ record }) => record.type === 'audit' && !webhookRows.has(record.row));
  const isUncovered = ({ to }: BadResponse) => !cluster.coverage.coversInterval({ from: to, to });
  const logged = findLoggedBadResponses(cluster, slowThreshold).filter(isUncovered);
  return [...audited, ...logged].sort((a, b) => a.from - b.from);
}

function findFailedOrSlowRequests(requests: RequestTable, slowThreshold: Micros): RequestRow[] {
  const { received, completed, call, outcome } = requests.columns;
  // Health checks fail by design during a shutdown, and discovery fails whenever an aggregated API is down.
  const isRelevantCall = requests.flagValues('call', (value) => value.path === null && !isLongRunning(value));
  const isFailedOutcome = requests.flagValues('outcome', isServerError);
  const matches: RequestRow[] = [];
  for (let row = 0; row < requests.length; row++) {
    const isBad =
      isFailedOutcome[outcome[row] ?? 0] === 1 || (completed[row] ?? 0) - (received[row] ?? 0) > slowThreshold;
    if (isBad && isRelevantCall[call[row] ?? 0] === 1) matches.push(requests.at(row));
  }
  return matches;
}

function toBadResponse(request: RequestRow, slowThreshold: Micros): BadResponse | null {
  const { outcome, call, object, source, actor, received, completed } = request;
  const isProxied = (source.server ?? KUBE_APISERVER) === KUBE_APISERVER && isAggregated(object?.group ?? '');
  // Errors of an aggregated API are not attributed to the apiserver. If the group may be aggregated, a 503 is assumed
  // to be such an error.
  if (isProxied === true || (isProxied === null && outcome.code === 503)) return null;
  // A 429 means that the request waited in a priority level's queue until it was rejected, which is throttling.
  if (outcome.code === 429) return null;
  const isError = isServerError(outcome);
  // The duration of `deletecollection` is proportional to the number of objects.
  if (!isError && (completed - received <= slowThreshold || call.verb === 'deletecollection')) return null;
  return { kind: isError ? 'error' : 'slow', from: received, to: completed, actor, node: source.node, record: request };
}

function findLoggedBadResponses(cluster: ClusterModel, slowThreshold: Micros): BadResponse[] {
  const lines = cluster.getClassifiedLogs('api-timeout');
  // Newer servers log each timeout twice.
  const activitySourceIds = new Set(
    lines.flatMap(({ classification, source }) => (classification.shownBy === 'activity' ? getSourceId(source) : [])),
  );
  const createClientTimeout = (record: ResolvedLogEntry): BadResponse => {
    const { time, actor } = record;
    return { kind: 'client-timeout', from: time, to: time, actor, node: null, record };
  };
  const responses = lines.flatMap((record): BadResponse | [] => {
    const { classification, time, source } = record;
    if (classification.shownBy === 'client') return createClientTimeout(record);
    // In a bundle, every rollout produces thousands of dial errors.
    if (classification.shownBy === 'dial')
      return cluster.ignoresRoutineErrors ? [] : { ...createClientTimeout(record), kind: 'unreachable' };
    const isRepeat = classification.shownBy === 'response' && activitySourceIds.has(getSourceId(source));
    if (isRepeat || !isPossibleKubeApiserverLog(source)) return [];
    const commonFields = { to: time, node: findLogSourceNode(cluster, source), record };
    if (classification.took === null) return { ...commonFields, kind: 'timeout', from: time, actor: UNKNOWN_ACTOR };
    const from = hasDate(record) ? time - classification.took : time;
    return classification.took > slowThreshold
      ? { ...commonFields, kind: 'trace', from, actor: { ...UNKNOWN_ACTOR, userAgent: classification.userAgent } }
      : [];
  });
  const renewals = cluster
    .getClassifiedLogs('election')
    .filter(({ classification }) => isApiTimeout(classification.error ?? ''));
  return [...responses, ...renewals.map(createClientTimeout)];
}

function isBare500({ record }: BadResponse): boolean {
  if (record.type !== 'audit' || record.object?.resource === 'leases') return false;
  return record.outcome.reason === 'InternalError' && record.outcome.message === null && isWriteVerb(record.call.verb);
}

/**
 * Old servers log a failed webhook only as 500s without a message, on writes to the few resources that it matches. If
 * those are the only errors and most of `responses`, returns only the slow responses.
 */
export function excludeSingleWebhookErrors(responses: readonly BadResponse[]): readonly BadResponse[] {
  const bareErrors = responses.filter(isBare500);
  const otherResponses = responses.filter((response) => !isBare500(response));
  const isSingleWebhook =
    bareErrors.length > 2 * otherResponses.length &&
    new Set(bareErrors.map(({ record }) => record.object?.resource)).size <= 2 &&
    otherResponses.every(({ kind }) => kind === 'slow');
  return isSingleWebhook ? otherResponses : responses;
}
