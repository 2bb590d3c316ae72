import { PLACEHOLDER_YEAR } from '../../kubernetes/log-entry.ts';
import { fractionToMicros, type Micros, parseTimestamp, SECOND, toUtcMicros } from '../../util/time.ts';
import type { ParsedTimestamp } from '../line.ts';

const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];
const MINUTES_LENGTH = '2006-01-02T15:04:'.length;
const SECONDS_LENGTH = '2006-01-02T15:04:05'.length;
const PRECISIONS = [SECOND, 100_000, 10_000, 1000, 100, 10, 1];
const ZERO = 0x30;
const DOT = 0x2e;
const LETTER_Z = 0x5a;

/** Cached, since adjacent lines are mostly in the same minute. */
let cachedMinute = { text: '', time: 0 };

/** Parses the RFC 3339 timestamp in `text` before offset `end`. Runs once for every line of a pod log. */
export function parseIsoTimestamp(text: string, end: number): ParsedTimestamp | null {
  const isUtcWithFraction = text.charCodeAt(SECONDS_LENGTH) === DOT && text.charCodeAt(end - 1) === LETTER_Z;
  const [tens, ones] = [text.charCodeAt(MINUTES_LENGTH) - ZERO, text.charCodeAt(MINUTES_LENGTH + 1) - ZERO];
  const hasSeconds = tens >= 0 && tens <= 5 && ones >= 0 && ones <= 9;
  if (!isUtcWithFraction || !hasSeconds || end < SECONDS_LENGTH + 3)
    return parseGeneralIsoTimestamp(text.slice(0, end));
  const minute = text.slice(0, MINUTES_LENGTH);
  if (minute !== cachedMinute.text) {
    const time = parseTimestamp(`${minute}00Z`);
    if (time === null) return null;
    cachedMinute = { text: minute, time };
  }
  let time = cachedMinute.time + (10 * tens + ones) * SECOND;
  let precision = SECOND;
  for (let offset = SECONDS_LENGTH + 1; offset < end - 1; offset++) {
    const digit = text.charCodeAt(offset) - ZERO;
    if (digit < 0 || digit > 9) return null;
    if (precision === 1) continue;
    precision /= 10;
    time += digit * precision;
  }
  return { time, precision, clock: 'complete' };
}

function parseGeneralIsoTimestamp(text: string): ParsedTimestamp | null {
  const time = parseTimestamp(text);
  if (time === null) return null;
  return { time, precision: getPrecision(/[.,](\d+)/.exec(text)?.[1] ?? ''), clock: 'complete' };
}

/** Parses a journal timestamp such as `Jun 09 18:04:18.966790`. */
export function parseSyslogTimestamp(text: string): ParsedTimestamp | null {
  const readDigits = (offset: number) => Number(text.slice(offset, offset + 2));
  const month = MONTHS.indexOf(text.slice(0, 3)) + 1;
  const second = toUtcMicros(PLACEHOLDER_YEAR, month, readDigits(4), readDigits(7), readDigits(10), readDigits(13));
  if (second === null) return null;
  const fraction = text.slice(16);
  return { time: second + fractionToMicros(fraction), precision: getPrecision(fraction), clock: 'no-year' };
}

/** Parses an envelope's timestamp: RFC 3339, the same without a zone (as UTC), or an epoch time in any unit. */
export function parseEnvelopeTimestamp(value: unknown): ParsedTimestamp | null {
  if (typeof value !== 'string' && typeof value !== 'number') return null;
  const text = String(value);
  const epochMatch = /^(\d{10})\.?(\d{0,9})$/.exec(text);
  if (epochMatch === null) return parseGeneralIsoTimestamp(text) ?? parseGeneralIsoTimestamp(`${text}Z`);
  const [, seconds, fraction = ''] = epochMatch;
  const time = Number(seconds) * SECOND + fractionToMicros(fraction);
  return Number.isSafeInteger(time) ? { time, precision: getPrecision(fraction), clock: 'complete' } : null;
}

function getPrecision(fraction: string): Micros {
  return PRECISIONS[fraction.length] ?? 1;
}
