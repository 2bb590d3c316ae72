/** Integer microseconds, as a duration or since the epoch. `Date` is too coarse to order racing requests. */
export type Micros = number;

export const MILLISECOND = 1000;
export const SECOND = 1000 * MILLISECOND;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export interface Interval {
  from: Micros;
  to: Micros;
}

/**
 * The timestamp of a record that has none. It is also the unknown reference time of kubectl ages: `5m` ago is `UNDATED
 * - 5 * MINUTE`, so the difference of two ages is correct although neither has a date.
 */
export const UNDATED: Micros = 0;

/** False for `UNDATED` and for timestamps derived from it. */
function isDated(time: Micros): boolean {
  return time > UNDATED + 365 * DAY;
}

/** Returns `time` if it is a date, and null if it is absent or undated. Every time in a result passes through here. */
export function toDate(time: Micros | null | undefined): Micros | null {
  return time !== null && time !== undefined && isDated(time) ? time : null;
}

/** True if `record`, or anything else with a `time`, is dated. */
export function hasDate(record: { time: Micros }): boolean {
  return isDated(record.time);
}

/** True if all of `interval` is dated. One that joins an undated record to a dated one has only a dated end. */
export function hasDatedStart(interval: Interval): boolean {
  return isDated(interval.from);
}

/** True if any of `interval` is dated. */
export function hasDatedEnd(interval: Interval): boolean {
  return isDated(interval.to);
}

/** True for an undated time that `toIso` has formatted. */
export function isUndatedIso(text: string): boolean {
  return /^19(?:6\d|70)-\d\d-\d\dT[\d:.]{15}Z$/.test(text);
}

/** Returns the age that kubectl printed for `time` if the input does not date it, and otherwise null. */
export function getRelativeAge(time: Micros): Micros | null {
  return time < UNDATED ? UNDATED - time : null;
}

/** Converts `duration` to seconds, rounded to the millisecond. */
export function toSeconds(duration: Micros): number {
  return Math.round(duration / MILLISECOND) / 1000;
}

const TIMESTAMP_PATTERN = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,](\d+))? ?(?:Z|([+-])(\d\d):?(\d\d))$/i;

/** Parses RFC 3339, also with a space for the `T` or an offset without a colon. Truncates to microseconds. */
export function parseTimestamp(text: string): Micros | null {
  const match = TIMESTAMP_PATTERN.exec(text);
  const wallClockTime = match && parseWholeSeconds(text);
  if (match === null || wallClockTime === null) return null;
  const offset = match[2] === undefined ? 0 : Number(match[3]) * HOUR + Number(match[4]) * MINUTE;
  return wallClockTime + fractionToMicros(match[1] ?? '') + (match[2] === '-' ? offset : -offset);
}

/** Parses the date and time, without the fraction. `text` must start with the layout `2006-01-02T15:04:05`. */
export function parseWholeSeconds(text: string): Micros | null {
  const readPair = (index: number) => (text.charCodeAt(index) - 48) * 10 + text.charCodeAt(index + 1) - 48;
  const year = readPair(0) * 100 + readPair(2);
  return toUtcMicros(year, readPair(5), readPair(8), readPair(11), readPair(14), readPair(17));
}

/** Converts the `digits` after a decimal point to microseconds. */
export function fractionToMicros(digits: string): Micros {
  let micros = 0;
  for (let index = 0; index < 6; index++)
    micros = micros * 10 + (index < digits.length ? digits.charCodeAt(index) - 48 : 0);
  return micros;
}

/** Returns null if a field is out of range. `year` is limited so that the result is a safe integer. */
export function toUtcMicros(
  year: number,
  month: number,
  day: number,
  hour: number,
  minute: number,
  second: number,
): Micros | null {
  const isDateInRange = year >= 1970 && year < 2200 && month >= 1 && month <= 12 && day >= 1 && day <= 31;
  if (!isDateInRange || hour > 23 || minute > 59 || second > 60) return null;
  const months = year * 12 + month;
  if (months !== cachedMonth.months) cachedMonth = { months, start: Date.UTC(year, month - 1) * MILLISECOND };
  return cachedMonth.start + (day - 1) * DAY + hour * HOUR + minute * MINUTE + second * SECOND;
}

/** Cached because `Date` is slow and most timestamps in a file are in the same month. */
let cachedMonth = { months: 0, start: 0 };

/** Cached because `Date` is slow and listings format the same second many times in a row. */
let cachedSecond = { seconds: NaN, text: '' };

/** Formats `time` as RFC 3339 in UTC with six fractional digits, as in audit logs. */
export function toIso(time: Micros): string {
  const seconds = Math.floor(time / SECOND);
  const fraction = String(Math.floor(time - seconds * SECOND)).padStart(6, '0');
  if (seconds !== cachedSecond.seconds)
    cachedSecond = { seconds, text: new Date(seconds * 1000).toISOString().slice(0, 19) };
  return `${cachedSecond.text}.${fraction}Z`;
}

/** Formats `time` with `toIso`, or returns null if it is absent or undated. */
export function toIsoOrNull(time: Micros | null | undefined): string | null {
  const date = toDate(time);
  return date === null ? null : toIso(date);
}

const GO_DURATION_PATTERN = /^(?:(?:\d+(?:\.\d*)?|\.\d+)(?:ns|us|µs|μs|ms|s|m|h))+$/;
const GO_DURATION_COMPONENT_PATTERN = /([\d.]+)([^\d.]+)/g;
const GO_UNITS: Record<string, number> = { ns: 0.001, ms: MILLISECOND, s: SECOND, m: MINUTE, h: HOUR };

/** Parses a Go duration: `812µs`, `1.5s`, `1m26.26s`. */
export function parseGoDuration(text: string): Micros | null {
  if (text === '0') return 0;
  if (text.length > 64 || !GO_DURATION_PATTERN.test(text)) return null;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(GO_DURATION_COMPONENT_PATTERN))
    total += Number(amount) * (GO_UNITS[unit] ?? 1);
  return Math.round(total);
}

/** Returns the smallest interval that contains all non-null `intervals`. */
export function getBoundingInterval(intervals: Iterable<Interval | null>): Interval | null {
  let span: Interval | null = null;
  for (const interval of intervals) {
    if (interval === null) continue;
    span ??= { from: interval.from, to: interval.to };
    span.from = Math.min(span.from, interval.from);
    span.to = Math.max(span.to, interval.to);
  }
  return span;
}

/** Like `getBoundingInterval`, but ignores undated intervals. */
export function getDatedBoundingInterval(intervals: readonly (Interval | null)[]): Interval | null {
  return getBoundingInterval(intervals.filter((interval) => interval !== null && hasDatedStart(interval)));
}

/** Sorts `intervals` and merges those that overlap or are at most `tolerance` apart. */
export function mergeIntervals(intervals: readonly Interval[], tolerance: Micros): Interval[] {
  const merged: Interval[] = [];
  for (const { from, to } of intervals.toSorted((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last !== undefined && from - last.to <= tolerance) last.to = Math.max(last.to, to);
    else merged.push({ from, to });
  }
  return merged;
}

export function computeGaps(times: readonly Micros[]): Micros[] {
  return times.slice(1).map((time, index) => time - (times[index] ?? time));
}

export function getIntervalDuration({ from, to }: Interval): Micros {
  return to - from;
}

/** True if `a` and `b` share more than an endpoint. */
export function areOverlapping(a: Interval, b: Interval): boolean {
  return a.from < b.to && a.to > b.from;
}

export const formatDateTime = (time: Micros) => `${toIso(time).slice(0, 16).replace('T', ' ')} UTC`;
