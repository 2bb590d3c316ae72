import type { TimestampCompleteness } from '../../kubernetes/log-entry.ts';
import { fractionToMicros, HOUR, MINUTE, type Micros, parseWholeSeconds, SECOND } from '../../util/time.ts';
import type { ParsedTimestamp } from '../line.ts';

const DATE_TIME_PATTERN = /^\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,](\d+))?(?: ?(Z|UTC|([+-])(\d\d):?(\d\d)?))?/;
const EPOCH_TIME_PATTERN = /^\d(?:\d{9,18}(?:\.\d+)?|\.\d+e\+\d\d)$/;

/** Parses a date and time with or without a zone, or a number of time units since the epoch. */
export function parseLogTimestamp(value: unknown): ParsedTimestamp | null {
  if (typeof value === 'number') return parseEpochTimestamp(value);
  if (typeof value !== 'string') return null;
  const match = DATE_TIME_PATTERN.exec(value);
  if (match === null) return EPOCH_TIME_PATTERN.test(value) ? parseEpochTimestamp(Number(value)) : null;
  const [, fraction = '', zone, sign, hours = 0, minutes = 0] = match;
  const wallClockTime = parseWholeSeconds(value);
  if (wallClockTime === null) return null;
  const offset = Number(hours) * HOUR + Number(minutes) * MINUTE;
  return {
    time: wallClockTime + fractionToMicros(fraction) + (sign === '-' ? offset : -offset),
    precision: 10 ** Math.max(6 - fraction.length, 0),
    clock: zone === undefined ? 'no-zone' : 'complete',
  };
}

/** Microseconds per second, millisecond, microsecond and nanosecond. Only one unit gives a plausible date. */
const EPOCH_UNITS = [SECOND, 1000, 1, 0.001];
const PLAUSIBLE_RANGE = { from: 1e15, to: 7e15 };

function parseEpochTimestamp(count: number): ParsedTimestamp | null {
  const { from, to } = PLAUSIBLE_RANGE;
  const unit = EPOCH_UNITS.find((micros) => count * micros >= from && count * micros < to);
  if (unit === undefined) return null;
  const precision = Number.isInteger(count) ? Math.max(unit, 1) : 1;
  return { time: Math.round(count * unit), precision, clock: 'complete' };
}

/** Every zone offset and every year's length is a multiple of this. */
const ZONE_STEP = 15 * MINUTE;
/** The longest time that a loaded container runtime may take to timestamp a line. */
export const MAX_WRAPPER_LAG = MINUTE;
const COMPLETENESS_RANK: Record<TimestampCompleteness, number> = { none: -1, 'no-year': 0, 'no-zone': 1, complete: 2 };

/** Returns the delay from the program's `inner` timestamp to the `wrapper`'s, ignoring a missing year or zone. */
export function computeWrapperLag(inner: ParsedTimestamp, wrapper: ParsedTimestamp): Micros {
  const lag = wrapper.time - inner.time;
  if (inner.clock === 'complete' && wrapper.clock === 'complete') return lag;
  return lag - Math.round(lag / ZONE_STEP) * ZONE_STEP;
}

/** Takes the date and zone from the more complete timestamp and, if they agree, the fraction from the finer one. */
export function combineTimestamps(inner: ParsedTimestamp, wrapper: ParsedTimestamp): ParsedTimestamp {
  const lag = computeWrapperLag(inner, wrapper);
  const isInnerAsPrecise = inner.precision <= Math.max(wrapper.precision, 1);
  if (COMPLETENESS_RANK[inner.clock] > COMPLETENESS_RANK[wrapper.clock]) {
    const canRefine = !isInnerAsPrecise && lag >= 0 && lag < inner.precision;
    return canRefine ? { time: inner.time + lag, precision: wrapper.precision, clock: inner.clock } : inner;
  }
  const isConsistent = isInnerAsPrecise && Math.abs(lag) <= MAX_WRAPPER_LAG;
  return isConsistent ? { time: wrapper.time - lag, precision: inner.precision, clock: wrapper.clock } : wrapper;
}

/** Sorts the more complete timestamp first. */
export function compareCompleteness(a: TimestampCompleteness, b: TimestampCompleteness): number {
  return COMPLETENESS_RANK[b] - COMPLETENESS_RANK[a];
}
