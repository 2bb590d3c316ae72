/** Determines how each term ended, which often must be inferred from what follows it. */
import { computeMedian, findFirstItemIndex, memoizeWeakly } from '../../util/collections.ts';
import { areOverlapping, getIntervalDuration, type Interval, MINUTE, type Micros } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import type { Apiserver, AuditCoverage } from '../coverage.ts';
import { MAX_RENEWAL_PERIOD } from '../locks.ts';
import type { Term } from './election.ts';
import { areDistinctParticipants } from './participant.ts';

/** A lease lasts at least this many renewal periods, so a faster takeover means that it was released. */
const MIN_EXPIRY_PERIOD_COUNT = 4;
/** With typical settings, a lease expires and a standby takes over within this many renewal periods. */
const MAX_TAKEOVER_PERIOD_COUNT = 15;

/** Determines whether a gap in the audit logs is reliable. */
export interface AuditQuality {
  coverage: AuditCoverage;
  /** True if some renewals went to an apiserver whose log is missing, so gaps are inconclusive. */
  isPartial: boolean;
  /** True if the audit logs have almost only lock requests, and so a gap whenever the leader stops renewing. */
  isLocksOnly: boolean;
}

/** Updates the end of each term using its successor, and returns the leaderless intervals. */
export function resolveTermEnds(terms: readonly Term[], quality: AuditQuality): Interval[] {
  return terms.flatMap((term, index) => {
    const next = terms[index + 1];
    const gap = next ? resolveTermEnd(term, next, quality) : resolveLastTermEnd(term, terms[index - 1], quality);
    return gap ?? [];
  });
}

function resolveTermEnd(term: Term, next: Term, quality: AuditQuality): Interval | null {
  if (term.ended === 'held') term.ended = 'unknown';
  // A shutdown entry that follows the start of `next` does not show how `term` ended.
  if (term.ended === 'released' && term.finalEntry && term.finalEntry.time - next.from > TIMESTAMP_TOLERANCE)
    Object.assign(term, { ended: 'unknown', endShownBy: null, finalEntry: null });
  const gap = findRenewalGap(term, next, quality);
  if (gap !== null) {
    term.to = gap.from;
    next.startSeen = true;
    inferEndFromTiming(term, next, gap);
    return gap;
  }
  term.to = Math.min(term.to, next.from);
  const isKnown = term.endShownBy === 'log' && next.startSeen && term.to < next.from;
  return isKnown ? { from: term.to, to: next.from } : null;
}

/** Returns the interval from the last renewal to the takeover, if the audit logs would show a renewal in it. */
function findRenewalGap(term: Term, next: Term, quality: AuditQuality): Interval | null {
  const { renewals } = term;
  if (renewals === null || next.renewals === null || quality.isPartial) return null;
  const gap = { from: renewals.last.received, to: next.renewals.first.received };
  // Other input may show that the next term began long before its first logged write.
  if (gap.to - next.from > TIMESTAMP_TOLERANCE) return null;
  const { coverage, isLocksOnly } = quality;
  if (isGapCovered(gap, coverage)) return gap;
  if (!isWithinTakeoverTime(gap, renewals.period ?? 0) || overlapsFileGap(gap, coverage)) return null;
  const isHandover = areDistinctParticipants(term.holder, next.holder);
  // A gap within one file, while another apiserver keeps logging, means that the server was down.
  const wasDown = isHandover && coverage.kubeApiservers.some((apiserver) => isLoggingDuring(apiserver, gap));
  const isExplained = (wasDown || term.ended === 'lost') && coverage.hasFileCoverage(gap);
  return isExplained || (isLocksOnly && isHandover) ? gap : null;
}

/** True if `gap` is no longer than a standby may need to take over. */
function isWithinTakeoverTime(gap: Interval, period: Micros): boolean {
  return getIntervalDuration(gap) <= Math.max(MAX_TAKEOVER_PERIOD_COUNT * period, 2 * MINUTE);
}

function overlapsFileGap(gap: Interval, { kubeApiservers }: AuditCoverage): boolean {
  return kubeApiservers.some(({ fileGaps }) => fileGaps.some((fileGap) => areOverlapping(fileGap, gap)));
}

/** True if every kube-apiserver was logging throughout `gap`, so no renewal can be missing from it. */
export function isGapCovered(gap: Interval, { kubeApiservers }: AuditCoverage): boolean {
  return kubeApiservers.length > 0 && kubeApiservers.every((apiserver) => isLoggingDuring(apiserver, gap));
}

function isLoggingDuring(apiserver: Apiserver, gap: Interval): boolean {
  if (apiserver.span.from > gap.from || apiserver.span.to < gap.to) return false;
  const longGaps = getLongGaps(apiserver);
  const start = findFirstItemIndex(longGaps, ({ to }) => to > gap.from);
  const end = findFirstItemIndex(longGaps, ({ from }) => from >= gap.to);
  const maxDuration = Math.min(MINUTE, 0.8 * getIntervalDuration(gap));
  return longGaps.slice(start, end).every((longGap) => getIntervalDuration(longGap) < maxDuration);
}

/** Returns the apiserver's unusually long gaps. Short gaps are normal for a mostly idle server. */
const getLongGaps = memoizeWeakly(({ gaps }: Apiserver) => {
  const threshold = gaps.length > 2 ? Math.min(MINUTE, 2 * computeMedian(gaps.map(getIntervalDuration))) : 0;
  return gaps.filter((gap) => getIntervalDuration(gap) >= threshold);
});

function inferEndFromTiming(term: Term, next: Term, { from, to }: Interval): void {
  const period = term.renewals?.period;
  if (term.endShownBy !== null || !period) return;
  // A process that reacquired the lock much later may have been the standby of a leader with unlogged renewals.
  if (!areDistinctParticipants(term.holder, next.holder) && !isWithinTakeoverTime({ from, to }, period)) return;
  const hasExpired = to - from >= MIN_EXPIRY_PERIOD_COUNT * period;
  // If `next` created the lock, a delete explains the early takeover.
  if (!hasExpired && next.renewals?.first.call.verb === 'create') return;
  term.ended = hasExpired ? 'lost' : 'released';
  term.endShownBy = 'timing';
}

/** A leader-for-life creates its lock and never renews it, so its expected period is `Infinity`. */
function getExpectedPeriod({ renewals, holder }: Term, previous: Term | undefined): Micros {
  const isSameHolder = previous !== undefined && !areDistinctParticipants(previous.holder, holder);
  const previousPeriod = isSameHolder ? previous.renewals?.period : null;
  const wasRenewed = renewals?.last.call.verb !== 'create' || renewals.last.object?.resource === 'leases';
  return renewals?.period ?? previousPeriod ?? (wasRenewed ? MAX_RENEWAL_PERIOD : Infinity);
}

function resolveLastTermEnd(term: Term, previousTerm: Term | undefined, quality: AuditQuality): Interval | null {
  const { coverage, isPartial } = quality;
  const { renewals } = term;
  if (renewals === null) return null;
  const gap = { from: renewals.last.received, to: coverage.commonEnd };
  const hasStopped = gap.to - gap.from >= MIN_EXPIRY_PERIOD_COUNT * getExpectedPeriod(term, previousTerm);
  if (!hasStopped && term.endShownBy === null) term.ended = 'held';
  if (!hasStopped || term.ended === 'held' || isPartial || !isGapCovered(gap, coverage)) return null;
  term.to = gap.from;
  return gap;
}
