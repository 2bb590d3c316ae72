import { DAY, type Interval, type Micros } from '../util/time.ts';

/** Both bounds are inclusive, and either may be infinite. */
export interface Period extends Interval {
  /** True if the date is not yet known, so the period matches the same time range on every day. */
  daily?: boolean;
}

export const UNBOUNDED_PERIOD: Period = { from: -Infinity, to: Infinity };
export const EMPTY_PERIOD: Period = { from: Infinity, to: -Infinity };

/** True if the interval from `start` to `end` overlaps the period. */
export function overlapsPeriod({ from, to, daily }: Period, start: Micros, end: Micros): boolean {
  const shift = daily ? Math.floor((end - from) / DAY) * DAY : 0;
  return end - shift >= from && start - shift <= to;
}
