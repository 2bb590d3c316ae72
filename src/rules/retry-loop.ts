import { formatClientNames } from '../cluster/clients.ts';
import { TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Failure, Reason } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { getWorkloadIdentity } from '../cluster/identity.ts';
import { UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { isServerSideFailure } from '../kubernetes/api-errors/status-codes.ts';
import { formatObjectReference, getObjectId } from '../kubernetes/object.ts';
import { isLongRunning, isPersistedWrite, isSuccessful } from '../kubernetes/request.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import type { RequestRow } from '../store/table/row.ts';
import { getItemAt, getLast, type NonEmpty, takeHeadAndTail } from '../util/collections.ts';
import { formatList } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import { combineDiagnostics } from './combine.ts';
import { defineFailureLoopRule, type FailureLoop, type LoopDiagnosis } from './failure-loop.ts';
import {
  countFailures,
  type FailureSeries,
  findRequestIndex,
  findSustainedRuns,
  getClientCommand,
  getProgramKey,
  getSeriesDuration,
} from './failure-series.ts';
import { formatOccurrences } from './messages.ts';
import { type Explanation, explainFailure, findApiServices } from './retry-loop/explanations.ts';
import type { Diagnostic, Message } from './rule.ts';

type Details = Explanation & { series: FailureSeries };

export const retryLoop = defineFailureLoopRule({
  name: 'retry-loop',
  title: 'a client that retries the same error (401 Unauthorized, 404 NotFound, 503, a blocked eviction)',
  thresholds: {
    failures: { default: 10, meaning: "one client's failures of one kind, with no success between", inExcerpt: 1 },
    overSeconds: { default: 300, meaning: 'minimum time from the first to the last', inExcerpt: 0 },
  },
  chart: { rows: 'actors', counts: 'failure' },
  listSeries: (cluster) =>
    Map.groupBy(
      listCandidateFailures(cluster),
      (failure) => `${getFailureClientKey(failure)} ${getSubjectKey(failure)}`,
    ).values(),
  findRuns(series, { failures, overSeconds }, cluster) {
    if (countFailures(series) < failures || getSeriesDuration(series) < overSeconds * SECOND) return [];
    if (takeHeadAndTail(series, 1).every((failure) => hasFallbackSuccess(cluster, failure))) return [];
    return splitAtSuccesses(cluster, series).flatMap((run) => findSustainedRuns(run, failures, overSeconds * SECOND));
  },
  diagnose,
  formatMessage,
});

/** Load balancers request these paths without credentials, and treat any response as healthy. */
const HEALTH_CHECK_PATH_PATTERN = /^\/(?:healthz|livez|readyz|version|$)/;

/** Returns the failures that no other rule covers and that are not part of normal existence checks. */
function listCandidateFailures(cluster: ClusterModel): Failure[] {
  const isClientError = ({ error, request }: Failure<'Other'>) => {
    const [code, message] = [error.code, error.message ?? null];
    if (code === undefined || isServerSideFailure(code, message) || (code >= 500 && message === null)) return false;
    return request === null || (request.object !== null && !isLongRunning(request.call) && !request.call.dryRun);
  };
  return [
    ...getFailures(cluster, 'Unauthorized').filter(
      ({ request }) => !HEALTH_CHECK_PATH_PATTERN.test(request?.call.path ?? '-'),
    ),
    ...getFailures(cluster, 'UnknownType'),
    ...filterUnresolvedEvictions(cluster, getFailures(cluster, 'EvictionRefused')),
    ...getFailures(cluster, 'NamespaceTerminating'),
    ...getFailures(cluster, 'Other').filter(isClientError),
    ...getFailures(cluster, 'AlreadyExists').filter(({ error, request }) => request === null && !error.beingDeleted),
  ];
}

/** Excludes rejections before an eventual removal, since a disruption budget is expected to delay a drain. */
function filterUnresolvedEvictions(cluster: ClusterModel, rejections: readonly Failure[]): Failure[] {
  const byPod = Map.groupBy(rejections, ({ object }) => object && getObjectId(object));
  const isRemoval = ({ call }: RequestRow) => call.subresource === 'eviction' || call.verb === 'delete';
  return [...byPod.values()].flatMap((podRejections) => {
    const [{ object }] = podRejections;
    const removal = object && cluster.getObjectWrites(object).filter(isPersistedWrite).findLast(isRemoval);
    return podRejections.filter(({ time }) => time > (removal?.received ?? -Infinity));
  });
}

/** A rejected token has no user, so its client is identified by address and user agent. */
function getFailureClientKey({ actor, error }: Failure): string {
  if (error.reason !== 'Unauthorized') return getProgramKey(actor);
  if (actor === UNKNOWN_ACTOR) return error.why ?? '';
  return actor.ip === null ? getProgramKey(actor) : `${actor.ip} ${actor.userAgent}`;
}

function getSubjectKey({ error, object, request }: Failure): string {
  if (error.reason === 'Unauthorized') return error.reason;
  if (error.reason === 'NamespaceTerminating') return `${error.reason} ${error.namespace}`;
  if (error.reason === 'UnknownType') return `${error.reason} ${object?.group} ${object?.resource}`;
  const code = error.reason === 'Other' ? error.code : error.reason;
  return code === 503 ? `${code} ${object?.group}` : `${code} ${request?.call.verb} ${object && getObjectId(object)}`;
}

/** A client requests a type that has moved in one API group, and then immediately in the other. */
function hasFallbackSuccess({ requests }: ClusterModel, { error, request: probe }: Failure): boolean {
  if (error.reason !== 'UnknownType' || probe === null) return false;
  return [...requests.iterateReceivedIn({ from: probe.received, to: probe.completed + TIMESTAMP_TOLERANCE })].some(
    (next) => isSuccessful(next) && next.actor === probe.actor && next.object?.resource === probe.object?.resource,
  );
}

/** Splits `series` wherever the same request succeeded, as it does after a new token or a fallback. */
function splitAtSuccesses(cluster: ClusterModel, series: FailureSeries): FailureSeries[] {
  const successes = new Map<unknown, RequestRow[]>();
  const hasSuccessBetween = ({ request: failedRequest, time }: Failure, next: Failure) => {
    if (!failedRequest?.object) return false;
    const { object, actor, call } = failedRequest;
    const isSameRequest = (other: RequestRow) =>
      other.call.subresource === call.subresource &&
      other.call.verb === call.verb &&
      (actor.user === null
        ? other.actor.ip === actor.ip && other.actor.userAgent === actor.userAgent
        : other.actor.user === actor.user);
    const matchingSuccesses = successes.getOrInsertComputed(`${call.verb} ${getObjectId(object)}`, () =>
      cluster.getObjectRequests(object).filter(isSuccessful).filter(isSameRequest),
    );
    return (matchingSuccesses[findRequestIndex(matchingSuccesses, time + 1)]?.received ?? Infinity) < next.time;
  };
  let segmentIndex = 0;
  const segments = Map.groupBy(series, (failure, index) =>
    index > 0 && hasSuccessBetween(getItemAt(series, index - 1), failure) ? ++segmentIndex : segmentIndex,
  );
  return [...segments.values()];
}

/** An autoscaler and an APIService report a missing API in their own status, so the retries add little information. */
function isReportedInStatus(cluster: ClusterModel, series: FailureSeries): boolean {
  const { object, event } = getLast(series);
  const isUnavailable = ({ conditions }: Snapshot) =>
    conditions.some(({ type, status }) => type === 'Available' && status === 'False');
  return event?.object.resource === 'horizontalpodautoscalers' || findApiServices(cluster, object).some(isUnavailable);
}

function diagnose(loop: FailureLoop<Reason>, cluster: ClusterModel): LoopDiagnosis<Details> {
  const [series] = loop.seriesList;
  const { error, request, object } = getLast(series);
  const explanation = explainFailure(cluster, series, formatClientNames(loop.actors));
  const { code, description, cause, records = [], objects = loop.objects, dependencies = [] } = explanation;
  // Only an audit log shows an eviction that was eventually allowed.
  const mayBeResolved = error.reason === 'EvictionRefused' && request === null && !loop.ongoing;
  return {
    objects,
    dependencies,
    severity: mayBeResolved || isReportedInStatus(cluster, series) ? 'info' : 'warning',
    // Controllers routinely create objects that may already exist, and probe for types and paths.
    isRoutine: error.reason === 'AlreadyExists' || (object === null && ['UnknownType', 'Other'].includes(error.reason)),
    details: { ...explanation, series },
    keyRecords: [...(loop.keyRecords ?? []), ...records],
    identities: [`${getWorkloadIdentity(loop.actors[0] ?? UNKNOWN_ACTOR)} ${code} ${objects[0]?.resource ?? ''}`],
    ...(cause === undefined ? { groupInChange: 'change' } : { group: `${code} ${cause}` }),
    asNote: `${description} ${formatOccurrences(loop)}`,
  };
}

function formatMessage(group: NonEmpty<Diagnostic<Details>>): Message {
  const total = combineDiagnostics(group);
  const { code, reason, description, notes = [], help, series, next = getClientCommand(series) } = total.details;
  const names = formatList([...new Set(total.objects.map(formatObjectReference))], 2);
  const headline =
    group.length === 1
      ? description
      : `${formatClientNames(total.actors)} got ${code} ${reason}${names && ` for ${names}`}`;
  const summary = `${headline} ${formatOccurrences(total)}.`;
  return { headline, summary, notes, help, next, facts: { code, reason } };
}
