/** Separates the end of the evidence from timestamps that a wrong clock or another time zone put after it. */

import { sortByKey } from '../util/sort.ts';
import { DAY, HOUR, MINUTE, type Micros } from '../util/time.ts';
import { splitAtGaps } from '../util/time-windows.ts';
import type { TimeSample } from './clock-samples.ts';

/** Outliers follow a gap of more than this in the end times of all samples. */
export const MIN_OUTLIER_GAP = 30 * MINUTE;
/** More records than this are outliers only if they all come from one clock. */
export const MAX_OUTLIER_COUNT = 10;
/** Without a heartbeat or a bundle timestamp, the records before the gap must outnumber the outliers by this factor. */
const MIN_SUPPORT_RATIO = 3;
/** Sources that end within this of each other are taken to end because they were collected. */
const COLLECTION_WINDOW = 5 * MINUTE;
const OFFSET_TOLERANCE = 3 * MINUTE;
const MAX_ZONE_OFFSET = 14 * HOUR;

const FRACTIONAL_OFFSET_HOURS = [3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5];

/** Whether `difference` is, within `OFFSET_TOLERANCE`, the size of a time zone's offset from UTC. */
export function isZoneOffset(difference: Micros): boolean {
  const wholeHours = Math.min(Math.max(Math.round(difference / HOUR), 1), MAX_ZONE_OFFSET / HOUR);
  const isNear = (hours: number) => Math.abs(difference - hours * HOUR) <= OFFSET_TOLERANCE;
  return isNear(wholeHours) || FRACTIONAL_OFFSET_HOURS.some(isNear);
}

/** The latest end time of `samples` that is no outlier, or -Infinity if there are no samples. */
export function findEndTime(samples: readonly TimeSample[]): Micros {
  const getNegatedEnd = ({ to }: TimeSample) => -to;
  const groups = splitAtGaps(sortByKey(samples, getNegatedEnd), getNegatedEnd, MIN_OUTLIER_GAP);
  const startByClock = new Map<string, Micros>();
  for (const { kind, clockId, from } of samples) {
    if (kind !== 'change') startByClock.set(clockId, Math.min(startByClock.get(clockId) ?? Infinity, from));
  }
  const candidates = new OutlierCandidates();
  let endTime = groups[0]?.[0].to ?? -Infinity;
  for (const group of groups) {
    const groupEnd = group[0].to;
    if (candidates.recordCount > 0 && areOutliers(candidates, group, groupEnd, startByClock)) endTime = groupEnd;
    for (const sample of group) candidates.add(sample);
    if (candidates.kinds.has('timestamp') || !(candidates.isSmall || candidates.clockIds.size === 1)) break;
  }
  return endTime;
}

/** Totals of all the samples after a gap. */
class OutlierCandidates {
  recordCount = 0;
  heartbeatCount = 0;
  hasZone = false;
  earliestEnd = Infinity;
  readonly clockIds = new Set<string>();
  readonly kinds = new Set<TimeSample['kind']>();

  add({ kind, clockId, recordCount, hasZone, to }: TimeSample): void {
    this.recordCount += recordCount;
    if (kind === 'heartbeat') this.heartbeatCount++;
    this.hasZone ||= hasZone;
    this.earliestEnd = to;
    this.clockIds.add(clockId);
    this.kinds.add(kind);
  }

  get isSmall(): boolean {
    return this.recordCount <= MAX_OUTLIER_COUNT;
  }
}

/** Whether `group`, the samples that end just before the gap, is better evidence of the collection time than `later`. */
function areOutliers(
  later: OutlierCandidates,
  group: readonly TimeSample[],
  groupEnd: Micros,
  startByClock: ReadonlyMap<string, Micros>,
): boolean {
  const countKind = (expected: TimeSample['kind']) => group.filter(({ kind }) => kind === expected).length;
  // Audit logs are often collected hours after the rest, so only another audit log contradicts one.
  if (!later.isSmall && later.kinds.has('audit') && countKind('audit') === 0) return false;
  if (countKind('timestamp') > 0 || countKind('heartbeat') > later.heartbeatCount) return true;
  if (later.heartbeatCount > 0) return false;

  // Objects change rarely, so a gap after a change proves nothing.
  const activity = group.filter(({ kind }) => kind !== 'change');
  const gap = later.earliestEnd - groupEnd;
  const startsAfterGap = later.clockIds.values().every((clockId) => (startByClock.get(clockId) ?? Infinity) > groupEnd);
  const endingSamples = activity.filter(({ to }) => groupEnd - to <= COLLECTION_WINDOW);
  const endingClocks = new Set(endingSamples.map(({ clockId }) => clockId));
  if (!later.isSmall) return startsAfterGap && endingClocks.size > 1;

  const supportCount = activity.reduce((sum, { recordCount }) => sum + recordCount, 0);
  if (supportCount < MIN_SUPPORT_RATIO * later.recordCount) return false;
  if (gap > DAY || (!later.hasZone && (startsAfterGap || isZoneOffset(gap)))) return true;
  return later.clockIds.size === 1 && endingClocks.size > 1;
}
