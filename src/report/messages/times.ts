import { formatDuration } from '../../util/format-text.ts';
import { fractionToMicros, MILLISECOND, MINUTE, type Micros, parseTimestamp } from '../../util/time.ts';
import type { TimeFormatter } from '../time-formatter.ts';

/** Parses a report timestamp to microseconds. */
export function parseReportTime(iso: string | null): Micros | null {
  return iso === null ? null : parseTimestamp(iso);
}

const SHORT_RANGE_DURATION = 10 * MINUTE;

/** Returns a range such as `2025-03-04 08:02 to 10:11 UTC`, with seconds if it is short. Null if `from` is null. */
export function describeRange(from: string | null, to: string | null, clock: TimeFormatter): string | null {
  const start = parseReportTime(from);
  if (start === null) return null;
  const end = parseReportTime(to) ?? start;
  return clock.formatRange(start, end, end - start < SHORT_RANGE_DURATION ? 'second' : 'minute');
}

export function describeTimestamp(iso: string | null, clock: TimeFormatter): string | null {
  const time = parseReportTime(iso);
  return time === null ? null : clock.formatRange(time, time);
}

const SECONDS_PREFIX_LENGTH = 'YYYY-MM-DDThh:mm:ss'.length;

/** Caches the last parsed second, which repeats many times in a listing. */
let cached = { second: '', time: 0 };

/** The inverse of `toIso`. */
export function parseIsoTime(iso: string): Micros {
  const second = iso.slice(0, SECONDS_PREFIX_LENGTH);
  if (second !== cached.second) cached = { second, time: parseTimestamp(`${second}Z`) ?? 0 };
  return cached.time + fractionToMicros(iso.slice(SECONDS_PREFIX_LENGTH + 1, -1));
}

export function formatMs(milliseconds: number): string {
  return formatDuration(milliseconds * MILLISECOND);
}
