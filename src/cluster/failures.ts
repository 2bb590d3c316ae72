/** Deduplicates the failures that audit requests, log entries and Events report. */
import { type Actor, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import type { ApiError } from '../kubernetes/api-errors/types.ts';
import { filterMap, findFirstItemIndex, getItemAt, uniqueBy } from '../util/collections.ts';
import type { Micros } from '../util/time.ts';
import { TIMESTAMP_TOLERANCE } from './clock.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedEvent, type ResolvedLogEntry } from './cluster-model.ts';
import { type FailedRequest, getFailedRequests } from './failures/audited.ts';
import { type DuplicateReports, groupDuplicateReports } from './failures/duplicates.ts';
import {
  type Failure,
  getFailureScopeKey,
  getFailureTopic,
  isServerLogEntry,
  type Reason,
} from './failures/failure.ts';
import { findReportedRequest } from './failures/logged-request.ts';
import { getFailureReports, type Report } from './failures/reports.ts';

const NO_LINES: readonly ResolvedLogEntry[] = [];
const getFailureCache = memoizePerCluster(() => new Map<Reason, Failure[]>());

/** Returns the failures in time order. Audit logs take precedence where they have coverage, then logs, then Events. */
export function getFailures<R extends Reason>(cluster: ClusterModel, reason: R): Failure<R>[] {
  const failures = getFailureCache(cluster).getOrInsertComputed(reason, () => mergeFailureReports(cluster, reason));
  return failures.filter((failure): failure is Failure<R> => failure.error.reason === reason);
}

function mergeFailureReports(cluster: ClusterModel, reason: Reason): Failure[] {
  const { lines, events } = getFailureReports(cluster);
  const hasReason = ({ error }: Report) => error.reason === reason;
  const { linesByRow, unjoined } = joinToRequests(cluster, groupDuplicateReports(lines.filter(hasReason)));
  const audited = filterMap(getFailedRequests(cluster.requests, reason), (failed) =>
    createRequestFailure(failed, linesByRow.get(failed.request.row)),
  );
  const known = sortByTime(audited.concat(excludeAuditedFailures(cluster, unjoined.map(createLogFailure), audited)));
  const eventFailures = createEventFailures(events.filter(hasReason), known);
  return sortByTime(known.concat(excludeAuditedFailures(cluster, eventFailures, audited)));
}

function sortByTime(failures: Failure[]): Failure[] {
  return failures.sort((a, b) => a.time - b.time);
}

function joinToRequests({ requests }: ClusterModel, reportGroups: readonly DuplicateReports[]) {
  const linesByRow = new Map<number, Report<ResolvedLogEntry>[]>();
  const unjoined: DuplicateReports[] = [];
  for (const duplicates of reportGroups) {
    const [first] = duplicates;
    // The cluster model joins only an entry's own error to a request, not the error of a recorded Event or a retry.
    const joinedRequest = duplicates.find(({ record }) => record.request !== null)?.record.request;
    const request =
      joinedRequest ??
      (first.record.classification?.kind === 'api-failure' ? null : findReportedRequest(requests, first, first.record));
    const lines = request && linesByRow.getOrInsertComputed(request.row, () => []);
    // An identical message is the next failure, whose request may have gone to another apiserver.
    if (lines === null || lines[0]?.message === first.message) unjoined.push(duplicates);
    else for (const repeat of duplicates) lines.push(repeat);
  }
  return { linesByRow, unjoined };
}

function createRequestFailure(
  { request, error: auditError }: FailedRequest,
  joinedReports: readonly Report<ResolvedLogEntry>[] | undefined,
): Failure | null {
  const { received, actor, object, outcome } = request;
  // One request can fail open at several webhooks.
  const isRelevant = (report: Report) =>
    auditError?.reason !== 'WebhookFailed' || getFailureTopic(report) === auditError.webhook;
  const lines = joinedReports?.filter(isRelevant);
  const line = lines && selectBestReport(lines);
  const error =
    line && (auditError === null || isMoreDetailed(line.error, auditError, outcome.message)) ? line.error : auditError;
  if (error === null) return null;
  // A create that is rejected before its body is read has no name in the audit log.
  const name = object?.name === '' && line?.object?.resource === object.resource ? line.object.name : null;
  return {
    time: received,
    actor,
    object: object && name ? { ...object, name } : object,
    error,
    message: outcome.message ?? line?.message ?? null,
    request,
    lines: lines?.map(({ record }) => record) ?? NO_LINES,
    event: null,
    weight: 1,
  };
}

/** Only the apiserver's own log entry states why a token was rejected. */
function selectBestReport(lines: readonly Report<ResolvedLogEntry>[]): Report<ResolvedLogEntry> | undefined {
  return lines.find(({ error }) => error.reason === 'Unauthorized' && error.why) ?? lines[0];
}

function isMoreDetailed(logError: ApiError, auditError: ApiError, auditedMessage: string | null): boolean {
  if (logError.reason === 'Unauthorized') return true;
  if (logError.reason === 'WebhookFailed' && auditError.reason === 'WebhookFailed')
    return auditError.failsOpen && logError.failsOpen;
  return auditedMessage === null && logError.reason !== 'Forbidden' && logError.reason !== 'Other';
}

function createLogFailure(duplicates: DuplicateReports): Failure {
  const { error, message } = selectBestReport(duplicates) ?? duplicates[0];
  const { actor } = duplicates.find(({ record }) => !isServerLogEntry(record)) ?? duplicates[0];
  const objects = duplicates.flatMap(({ object }) => object ?? []);
  const object = objects.find(({ namespace }) => namespace !== null) ?? objects[0] ?? null;
  const lines = duplicates.map(({ record }) => record);
  const { time } = duplicates[0].record;
  return { time, actor, object, error, message, request: null, lines, event: null, weight: 1 };
}

/** Returns the `failures` that the audit log cannot already include, with their actors replaced by the audit log's. */
function excludeAuditedFailures({ coverage }: ClusterModel, failures: Failure[], audited: Failure[]): Failure[] {
  if (failures.length === 0 || audited.length === 0) return failures;
  const byScopeKey = Map.groupBy(audited, getFailureScopeKey);
  const byTopic = Map.groupBy(audited, getFailureTopic);
  const isCovered = ({ time }: Failure) =>
    coverage.coversInterval({ from: time - TIMESTAMP_TOLERANCE, to: time - TIMESTAMP_TOLERANCE });
  return [...Map.groupBy(failures, getFailureScopeKey)].flatMap(([scopeKey, group]) => {
    const [first] = group;
    const sameScope = scopeKey.startsWith('?') ? byTopic.get(getFailureTopic(first)) : byScopeKey.get(scopeKey);
    const similar = first.object === null && first.error.reason !== 'WebhookFailed' ? audited : sameScope;
    // An audit policy can exclude a resource.
    if (similar === undefined) return group;
    // Clock skew leaves as many unmatched requests as log entries. An excess of entries indicates a missing audit file.
    const isPartial = first.event === null && group.length > similar.filter(({ lines }) => lines.length === 0).length;
    const requesters = mapLogActorsToRequesters(similar);
    return group
      .filter((failure) => isPartial || !isCovered(failure))
      .map((failure) => ({ ...failure, actor: requesters.get(failure.actor) ?? failure.actor }));
  });
}

/** Maps each log's actor to its audit log client, for clients whose pod the audit log does not name. */
function mapLogActorsToRequesters(auditedFailures: readonly Failure[]): Map<Actor, Actor> {
  const requesters = new Map<Actor, Actor>();
  for (const { lines, actor } of auditedFailures) {
    for (const line of lines) {
      if (actor.pod === null && line.actor !== UNKNOWN_ACTOR && !isServerLogEntry(line))
        requesters.set(line.actor, actor);
    }
  }
  return requesters;
}

const MAX_FAILURES_PER_EVENT = 1000;

/** Attaches each Event to `knownFailures`, and returns failures for the occurrences that those do not account for. */
function createEventFailures(reports: Report<ResolvedEvent>[], knownFailures: Failure[]): Failure[] {
  if (reports.length === 0) return [];
  const byScopeKey = Map.groupBy(knownFailures, getFailureScopeKey);
  // One failure can be recorded under two reasons.
  const uniqueReports = uniqueBy(reports, (report) =>
    [getFailureScopeKey(report), report.object?.name, report.record.first, report.record.count].join(),
  );
  return uniqueReports.flatMap((report) => {
    const { first, last, count } = report.record;
    const similarFailures: readonly Failure[] =
      byScopeKey.get(getFailureScopeKey(report)) ?? byScopeKey.get(`? ${getFailureTopic(report)}`) ?? [];
    const findIndexAtTime = (minTime: Micros) => findFirstItemIndex(similarFailures, ({ time }) => time >= minTime);
    const start = findIndexAtTime(first - TIMESTAMP_TOLERANCE);
    const knownCount = findIndexAtTime(last + TIMESTAMP_TOLERANCE) - start;
    if (knownCount === 0) return interpolateFailures(report, report.actor, count, last);
    const earliest = getItemAt(similarFailures, start);
    earliest.event ??= report.record;
    if (earliest.message === null) Object.assign(earliest, { error: report.error, message: report.message });
    // Logs rotate, so an Event can start earlier than the log.
    if (count <= knownCount || earliest.time <= first + TIMESTAMP_TOLERANCE) return [];
    return interpolateFailures(report, earliest.actor, count - knownCount, earliest.time - TIMESTAMP_TOLERANCE);
  });
}

/** An Event has timestamps only for its first and last occurrence, so the others are spaced evenly between them. */
function interpolateFailures(report: Report<ResolvedEvent>, actor: Actor, count: number, to: Micros): Failure[] {
  const { record, object, error, message } = report;
  const length = Math.min(count, MAX_FAILURES_PER_EVENT);
  return Array.from({ length }, (_, index) => ({
    time: record.first + Math.round(((to - record.first) * index) / Math.max(length - 1, 1)),
    actor,
    object,
    error,
    message,
    request: null,
    lines: [],
    event: record,
    weight: Math.floor(count / length) + Number(index < count % length),
  }));
}
