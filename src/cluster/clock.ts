/** The tolerances for clock differences, and the end times of the input. */

import { computeGaps, type Micros, SECOND, toDate, UNDATED } from '../util/time.ts';
import type { ClusterModel } from './cluster-model.ts';
import type { SourceRecord } from './records.ts';

/** The assumed maximum clock skew between two machines in one cluster. */
export const CLOCK_SKEW = 1 * SECOND;
/** Timestamps of objects and Events are truncated to whole seconds. */
export const OBJECT_PRECISION = 1 * SECOND;
/** The maximum difference between two timestamps of one instant: clock skew plus truncation to whole seconds. */
export const TIMESTAMP_TOLERANCE = CLOCK_SKEW + OBJECT_PRECISION;
/** Files of one bundle are copied at different times, so even a fast loop can appear to stop slightly early. */
const MIN_STOP_GAP = 15 * SECOND;

/** Returns the reference time for computing ages, or null if the input has no timestamps. */
export function getCollectionTime({ clock }: ClusterModel): Micros | null {
  return clock.collectedAt;
}

/** Returns the time that ages are measured back from. It orders records, but need not be a date. */
export function getAgeOrigin(cluster: ClusterModel): Micros {
  return getCollectionTime(cluster) ?? UNDATED;
}

/** Returns the end of the input of `record`'s type. Audit logs and pod logs are often collected hours apart. */
export function getInputEndTime({ coverage, span, clock }: ClusterModel, record: SourceRecord): Micros {
  if (record.type === 'audit') {
    const auditEnd = coverage.span?.to ?? record.completed;
    return span === null || record.completed > span.to ? auditEnd : Math.min(auditEnd, span.to);
  }
  if (record.type === 'event' && toDate(record.last) === null) return UNDATED;
  const offsetLogEnd = record.type === 'log' ? clock.getOffsetLogEnd(record.source) : null;
  return offsetLogEnd ?? Math.min(span?.to ?? Infinity, clock.collectedAt ?? Infinity);
}

/** True if the last of `times` is too close to `end`, relative to their period, to show that they stopped. */
export function isStillRepeating(times: readonly Micros[], end: Micros): boolean {
  // A failing reconcile doubles its backoff, so only the latest gaps are used.
  const maxGap = Math.max(0, ...computeGaps(times.slice(-4)));
  return end - (times.at(-1) ?? -Infinity) <= Math.max(2.5 * maxGap, MIN_STOP_GAP);
}
