import {
  DAY,
  getBoundingInterval,
  HOUR,
  type Interval,
  MILLISECOND,
  MINUTE,
  type Micros,
  parseTimestamp,
  SECOND,
} from '../../util/time.ts';

const DECIMAL_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500];
const SEXAGESIMAL_STEPS = [1, 2, 5, 10, 15, 30];

const ROUND_STEPS = [
  ...DECIMAL_STEPS,
  ...DECIMAL_STEPS.map((count) => count * MILLISECOND),
  ...SEXAGESIMAL_STEPS.map((count) => count * SECOND),
  ...SEXAGESIMAL_STEPS.map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

/** Returns the smallest round duration that is at least `minStep`. d3's time scales do not go below milliseconds. */
export function roundUpStep(minStep: Micros): Micros {
  return ROUND_STEPS.find((step) => step >= minStep) ?? Math.ceil(minStep / DAY) * DAY;
}

export function isOverlapping(a: Interval, b: Interval): boolean {
  return a.from <= b.to && a.to >= b.from;
}

/** Extends each side by `fraction` of the interval's duration, or by `minMargin` if that is larger. */
export function padInterval({ from, to }: Interval, fraction: number, minMargin: Micros = 0): Interval {
  const margin = Math.ceil(Math.max((to - from) * fraction, minMargin));
  return { from: from - margin, to: to + margin };
}

/** Parses a result's timestamps. Returns null if either is unknown. */
export function parseReportInterval(from: string | null, to: string | null): Interval | null {
  const [start, end] = [parseTimestamp(from ?? ''), parseTimestamp(to ?? '')];
  return start === null || end === null ? null : { from: start, to: end };
}

export function getTimeRange(times: readonly Micros[]): Interval | null {
  return getBoundingInterval(times.map((time) => ({ from: time, to: time })));
}
