/** Classifies the loop shape of one client's writes to one object. */

import { getResourceVersion } from '../../cluster/writes/field-changes.ts';
import type { Rewrite } from '../../cluster/writes/rewrites.ts';
import {
  computeMedian,
  concatArrays,
  findFirstIndex,
  getItemAt,
  getLast,
  isNonEmpty,
  type NonEmpty,
  sumBy,
} from '../../util/collections.ts';
import { computeGaps, type Micros, SECOND } from '../../util/time.ts';
import { getItemTime, splitAtGaps } from '../../util/time-windows.ts';

export type LoopShape = 'no-op' | 'fast' | 'bursts' | 'periodic';

export type Thresholds = Record<
  'noopWrites' | 'noopSeconds' | 'eventRepeats' | 'generations' | 'generationSeconds',
  number
> &
  Record<'fastWrites' | 'fastSeconds' | 'fastPauseSeconds' | 'burstSeconds' | 'burstPauseSeconds', number> &
  Record<'periodicWrites' | 'periodicSeconds' | 'periodicTolerancePercent', number>;

export interface WritePattern {
  shape: LoopShape;
  writes: NonEmpty<Rewrite>;
  /** Greater than `writes.length` if one Event represents many writes. */
  count: number;
  /** The median gap between writes in the loop's steady state. */
  period: Micros;
}

type Run = NonEmpty<Rewrite>;

/** Returns the first pattern that matches. `series` must be in time order. */
export function detectWritePattern(series: Run, limits: Thresholds): WritePattern | null {
  return (
    detectNoopPattern(series, limits) ?? detectFastPattern(series, limits) ?? detectPeriodicPattern(series, limits)
  );
}

const isAudited = ({ request }: Rewrite) => request !== null;

function getMedianPeriod(runs: Rewrite[][]): Micros {
  const gaps = new Float64Array(sumBy(runs, ({ length }) => length));
  let count = 0;
  for (const run of runs)
    for (let index = 1; index < run.length; index++)
      gaps[count++] = (run[index]?.time ?? 0) - (run[index - 1]?.time ?? 0);
  return computeMedian(gaps.subarray(0, count));
}

function isSustainedRun(run: Rewrite[], minCount: number, seconds: number): boolean {
  return isNonEmpty(run) && run.length >= Math.max(minCount, 2) && getLast(run).time - run[0].time >= seconds * SECOND;
}

function createPattern(shape: LoopShape, runs: Rewrite[][], writes = concatArrays(runs)): WritePattern | null {
  return isNonEmpty(writes) ? { shape, writes, count: writes.length, period: getMedianPeriod(runs) } : null;
}

function detectNoopPattern(allWrites: Run, { noopWrites, noopSeconds }: Thresholds): WritePattern | null {
  const series = allWrites.every(isAudited) ? allWrites : allWrites.filter(isAudited);
  if (!isNonEmpty(series) || series.length < noopWrites) return null;
  const runs: Rewrite[][] = [];
  for (let first = 0, next = 1; next <= series.length; next++) {
    const previous = series[next - 1]?.request;
    if (previous && series[next]?.request?.hasSameResourceVersion(previous)) continue;
    if (next - first >= noopWrites) runs.push(series.slice(first, next));
    first = next;
  }
  const isLoop = (run: Rewrite[]) => isSustainedRun(run, noopWrites, noopSeconds);
  return (
    createPattern('no-op', runs.filter(isLoop)) ?? createPattern('no-op', [findUnchangedTail(series)].filter(isLoop))
  );
}

/** A patch has no resource version, but its response does. Bodies are slow to read, so this is a binary search. */
function findUnchangedTail(series: Run): Rewrite[] {
  const getStoredVersion = (write?: Rewrite) => getResourceVersion(write?.request?.bodies()?.response);
  const version = getLast(series).request?.call.level === 'RequestResponse' ? getStoredVersion(getLast(series)) : null;
  if (version === null || getStoredVersion(series.at(-2)) !== version) return [];
  return series.slice(findFirstIndex(series.length, (index) => getStoredVersion(series[index]) === version));
}

/** A fast loop with pauses is still one loop, so the adjacent bursts are included. */
function detectFastPattern(series: Run, limits: Thresholds): WritePattern | null {
  const { fastWrites, fastSeconds, fastPauseSeconds, burstSeconds, burstPauseSeconds } = limits;
  if (series.length < fastWrites) return null;
  const maxGap = fastPauseSeconds * SECOND;
  const segments = splitAtGaps(series, getItemTime, Math.max(burstPauseSeconds * SECOND, maxGap)).map((segment) => {
    const bursts = splitAtGaps(segment, getItemTime, maxGap);
    const fastRuns = bursts.filter((burst) => isSustainedRun(burst, fastWrites, fastSeconds));
    // Isolated writes before the first burst or after the last are excluded.
    const isBurst = ({ length }: Run) => length > 1;
    const innerBursts = bursts.slice(bursts.findIndex(isBurst), bursts.findLastIndex(isBurst) + 1);
    const run = concatArrays(innerBursts);
    const shortGapCount = run.length - innerBursts.length;
    const isBursts =
      shortGapCount >= Math.max(fastWrites, run.length / 2) && isSustainedRun(run, fastWrites, burstSeconds);
    return {
      isFast: fastRuns.length > 0,
      groups: isBursts && (fastRuns.length > 0 || run.some(isConfirmedWrite)) ? [run] : fastRuns,
    };
  });
  const runs = segments.flatMap((segment) => segment.groups);
  return createPattern(segments.some(({ isFast }) => isFast) ? 'fast' : 'bursts', runs);
}

/** Many programs log a notice at every resync, whether or not they write. */
function isConfirmedWrite({ request, report }: Rewrite): boolean {
  return request !== null || report?.via !== 'notice';
}

/** A periodic loop includes the writes before its steady state, and may skip a period near its end. */
function detectPeriodicPattern(allWrites: Run, limits: Thresholds): WritePattern | null {
  // An Event that represents many writes has only two timestamps, which do not show the gaps.
  const series = allWrites.filter((write) => isConfirmedWrite(write) && getRepeatCount(write) <= 2);
  const segments = findEvenSegments(series.map(getItemTime), limits);
  const runs = segments.map(({ first, last }) => series.slice(first, last + 1));
  let last = segments.at(-1)?.last;
  if (last === undefined) return detectEventCountPattern(getLast(allWrites), allWrites, limits);
  const maxGap = 2.5 * getMedianPeriod(runs);
  while ((series[last + 1]?.time ?? Infinity) - getItemAt(series, last).time <= maxGap) last++;
  return createPattern('periodic', runs, series.slice(0, last + 1));
}

function getRepeatCount({ record }: Rewrite): number {
  return record.type === 'event' ? record.count : 1;
}

/** Detects a loop from one Event whose count has grown over a long time. */
function detectEventCountPattern({ record }: Rewrite, series: Run, limits: Thresholds): WritePattern | null {
  if (record.type !== 'event' || record.count < Math.max(limits.eventRepeats, 2)) return null;
  const writes = series.filter((write) => write.record === record);
  if (!isNonEmpty(writes) || !isSustainedRun(writes, 2, limits.periodicSeconds)) return null;
  return { shape: 'periodic', writes, count: record.count, period: (record.last - record.first) / (record.count - 1) };
}

/** Finds the shortest evenly spaced segment that is long enough, and extends it while the gaps match its period. */
function findEvenSegments(times: readonly Micros[], limits: Thresholds): { first: number; last: number }[] {
  const tolerance = limits.periodicTolerancePercent / 100;
  const gaps = computeGaps(times);
  const segments = [];
  let [first, last] = [0, 0];
  for (;;) {
    last = Math.max(last, first + Math.max(Math.ceil(limits.periodicWrites), 2) - 1);
    while (last < times.length && getItemAt(times, last) - getItemAt(times, first) < limits.periodicSeconds * SECOND)
      last++;
    if (last >= times.length) return segments;
    const earliest = findEarliestEvenGap(gaps, first, last, tolerance);
    const period = earliest === first ? computeMedian(gaps.slice(first, last)) : NaN;
    const matchesPeriod = (gap: Micros) => Math.abs(gap - period) <= tolerance * period;
    if (earliest === first && gaps.slice(first, last).every(matchesPeriod)) {
      while (matchesPeriod(gaps[last] ?? NaN)) last++;
      segments.push({ first, last });
      first = last;
    } else {
      first = Math.max(earliest, first + 1);
    }
  }
}

/** Avoids most sorting: two gaps that cannot both be within `tolerance` of a median rule out any segment with both. */
function findEarliestEvenGap(gaps: readonly Micros[], first: number, end: number, tolerance: number): number {
  let [minGap, maxGap] = [Infinity, 0];
  for (let index = end - 1; index >= first; index--) {
    minGap = Math.min(minGap, getItemAt(gaps, index));
    maxGap = Math.max(maxGap, getItemAt(gaps, index));
    if (maxGap === 0 || maxGap * (1 - tolerance) > minGap * (1 + tolerance)) return index + 1;
  }
  return first;
}
