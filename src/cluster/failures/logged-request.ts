/** Finds the audited request whose failure a log entry reports. */

import type { ApiFailure } from '../../kubernetes/log-classification.ts';
import type { LogEntry } from '../../kubernetes/log-entry.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { RequestTable } from '../../store/table/table.ts';
import { findFirstIndex, getItemAt, memoizeWeakly } from '../../util/collections.ts';
import { SECOND } from '../../util/time.ts';
import { CLOCK_SKEW } from '../clock.ts';
import { type FailedRequest, getFailedRequests } from './audited.ts';
import type { Failure } from './failure.ts';

type ReportedFailure = Pick<Failure, 'actor' | 'object' | 'error'> & Pick<ApiFailure, 'servedTo'>;

/** The maximum delay between a response and the client's log entry about it. */
const MAX_LOGGING_DELAY = 5 * SECOND;
/** Bounds the search when thousands of requests fail each second. */
const MAX_CANDIDATE_COUNT = 256;

const groupByResource = memoizeWeakly((failures: readonly FailedRequest[]) =>
  Map.groupBy(failures, ({ request }) => request.object?.resource),
);

/** Returns the last matching request that completed before the entry, unless the next one is much closer in time. */
export function findReportedRequest(
  requests: RequestTable,
  reported: ReportedFailure,
  { time, precision }: Pick<LogEntry, 'time' | 'precision'>,
): RequestRow | null {
  const failed = getCandidateRequests(requests, reported);
  const logTime = time + precision;
  const nextIndex = findFirstIndex(failed.length, (index) => getItemAt(failed, index).request.completed > logTime);
  const findMatch = (start: number, step: number) => {
    for (let checkedCount = 0; checkedCount < MAX_CANDIDATE_COUNT; checkedCount++) {
      const candidate = failed[start + checkedCount * step];
      const completed = candidate?.request.completed ?? Infinity;
      if (candidate === undefined || completed < time - MAX_LOGGING_DELAY || completed > logTime + CLOCK_SKEW) break;
      if (isMatchingRequest(reported, candidate)) return candidate.request;
    }
    return null;
  };
  const [before, after] = [findMatch(nextIndex - 1, -1), findMatch(nextIndex, 1)];
  if (before === null || after === null) return before ?? after;
  // The apiserver logs before it responds, and a client's clock may be slightly behind.
  return 4 * (after.completed - logTime) < time - before.completed ? after : before;
}

function getCandidateRequests(requests: RequestTable, { error, object }: ReportedFailure): readonly FailedRequest[] {
  const failures = getFailedRequests(requests, error.reason);
  if (object === null || failures.length === 0) return failures;
  return groupByResource(failures).get(object.resource) ?? [];
}

/** An empty value matches anything: a create that is rejected before its body is read has no name in the audit log. */
const isCompatible = (a: string | null | undefined, b: string | null | undefined) => !a || !b || a === b;

function isMatchingRequest(reported: ReportedFailure, { request, error: auditError }: FailedRequest): boolean {
  const { actor, object, error, servedTo } = reported;
  if (!isCompatible(object?.namespace, request.object?.namespace) || !isCompatible(object?.name, request.object?.name))
    return false;
  if (error.reason === 'WebhookFailed') {
    if (auditError?.reason === 'WebhookFailed' ? auditError.webhook !== error.webhook : error.failsOpen) return false;
  }
  if (servedTo !== undefined) return isCompatible(servedTo.userAgent, request.actor.userAgent);
  if (actor.pod !== null && request.actor.pod !== null) return actor.pod === request.actor.pod;
  return isCompatible(actor.user, request.actor.user);
}
