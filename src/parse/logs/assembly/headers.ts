/**
 * Parses the most common line headers, with the same results as `wrappers/stamps.ts` and `formats/`. Each function
 * returns 0 for any other format.
 */
import { allocateLiteral, getLiteralLength, QUOTE, startsWith } from '../../audit/assembly/bytes';
import { findFieldsEnd, isDigit } from './json';

const SPACE: u8 = 0x20;
export const TAB: u8 = 0x09;
const DOT: u8 = 0x2e;
const PLACEHOLDER_YEAR = 1972;

/** The fields of the most recently parsed header. Times are in microseconds. */
export let time: f64 = 0;
export let precision: i32 = 0;
export let isError = false;

/** In these templates, `9` matches any digit. */
const DATE_TEMPLATE = allocateLiteral('9999-99-99T99:99');
const SECONDS_TEMPLATE = allocateLiteral(':99');
const OFFSET_TEMPLATE = allocateLiteral('99:99');
const KLOG_DATE_TEMPLATE = allocateLiteral('9999 99:99:99.99');
const KLOG_FRACTION_TEMPLATE = allocateLiteral('9999 ');

function matchesTemplate(cursor: usize, template: usize): bool {
  const bytes = v128.load(cursor);
  const isDigit = i8x16.lt_u(i8x16.sub(bytes, i8x16.splat(0x30)), i8x16.splat(10));
  const matchMask = i8x16.eq(v128.bitselect(i8x16.splat(0x39), bytes, isDigit), v128.load(template));
  return (~i8x16.bitmask(matchMask) & ((1 << i32(getLiteralLength(template))) - 1)) === 0;
}

function isLetter(cursor: usize): bool {
  return u32(load<u8>(cursor) | 0x20) - 0x61 < 26;
}

function parseTwoDigits(cursor: usize): i32 {
  return i32(load<u8>(cursor)) * 10 + i32(load<u8>(cursor, 1)) - 11 * 0x30;
}

/** Sets `time` to the given date plus the `hh:mm:ss` at `hourAddress`. Returns false if a field is out of range. */
function setTime(year: i32, month: i32, day: i32, hourAddress: usize): bool {
  const hour = parseTwoDigits(hourAddress);
  const minute = parseTwoDigits(hourAddress + 3);
  const second = parseTwoDigits(hourAddress + 6);
  if (year < 1970 || year >= 2200 || month < 1 || month > 12 || day < 1 || day > 31) return false;
  if (hour > 23 || minute > 59 || second > 59) return false;
  // Count years from March, so that the leap day is the last day.
  const years = month > 2 ? year : year - 1;
  const dayOfYear = (153 * (month > 2 ? month - 3 : month + 9) + 2) / 5 + day - 1;
  const days = years * 365 + years / 4 - years / 100 + years / 400 + dayOfYear - 719468;
  time = (f64(days) * 86400 + f64(hour * 3600 + minute * 60 + second)) * 1e6;
  return true;
}

/** Reads up to nine fractional digits, if present, and adds them to `time`. */
function readFraction(start: usize): usize {
  precision = 1000000;
  if (load<u8>(start) !== DOT || !isDigit(start + 1)) return start;
  let cursor = start + 1;
  for (; isDigit(cursor) && cursor < start + 10; cursor++) {
    if (precision === 1) continue;
    precision /= 10;
    time += f64((i32(load<u8>(cursor)) - 0x30) * precision);
  }
  return cursor;
}

/** Returns the end of an RFC 3339 time. */
export function readTime(start: usize): usize {
  if (!matchesTemplate(start, DATE_TEMPLATE) || !matchesTemplate(start + 16, SECONDS_TEMPLATE)) return 0;
  if (
    !setTime(
      parseTwoDigits(start) * 100 + parseTwoDigits(start + 2),
      parseTwoDigits(start + 5),
      parseTwoDigits(start + 8),
      start + 11,
    )
  )
    return 0;
  const cursor = readFraction(start + 19);
  const zone = load<u8>(cursor);
  if (zone === 0x5a) return cursor + 1;
  if ((zone !== 0x2b && zone !== 0x2d) || !matchesTemplate(cursor + 1, OFFSET_TEMPLATE)) return 0;
  const offset = f64(parseTwoDigits(cursor + 1) * 60 + parseTwoDigits(cursor + 4)) * 60e6;
  time += zone === 0x2d ? offset : -offset;
  return cursor + 6;
}

const MONTHS = allocateLiteral('Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ');
const JOURNAL_DATE_TEMPLATE = allocateLiteral('99 99:99:99');

/** Returns the end of a time such as `Jun 09 18:04:18.966790`. */
export function readJournalTime(start: usize): usize {
  if (!matchesTemplate(start + 4, JOURNAL_DATE_TEMPLATE)) return 0;
  let month = 1;
  while (month <= 12 && load<u32>(MONTHS + 4 * (month - 1)) !== load<u32>(start)) month++;
  return setTime(PLACEHOLDER_YEAR, month, parseTwoDigits(start + 4), start + 7) ? readFraction(start + 15) : 0;
}

/** Returns the end of ` worker-1 kubelet[812]: `. */
export function readJournalOrigin(start: usize): usize {
  let cursor = start + 1;
  while (isDigit(cursor) || isLetter(cursor) || load<u8>(cursor) === DOT || load<u8>(cursor) === 0x2d) cursor++;
  if (load<u8>(start) !== SPACE || cursor === start + 1 || load<u8>(cursor) !== SPACE) return 0;
  const unitStart = cursor + 1;
  cursor = min(findWordEnd(unitStart, 0x5b), findWordEnd(unitStart, 0x3a));
  if (cursor === unitStart || cursor > start + 128) return 0;
  if (load<u8>(cursor) === 0x5b && isDigit(cursor + 1)) {
    for (cursor++; isDigit(cursor);) cursor++;
    if (load<u8>(cursor++) !== 0x5d) return 0;
  }
  return load<u8>(cursor) === 0x3a && load<u8>(cursor + 1) === SPACE ? cursor + 2 : 0;
}

/** Reads a header such as `I0609 18:04:18.966703       1 event.go:282]`. */
export function readKlog(start: usize): usize {
  const level = load<u8>(start);
  isError = level === 0x45 || level === 0x46;
  if (!isError && level !== 0x49 && level !== 0x57) return 0;
  if (!matchesTemplate(start + 1, KLOG_DATE_TEMPLATE) || !matchesTemplate(start + 17, KLOG_FRACTION_TEMPLATE)) return 0;
  if (!setTime(PLACEHOLDER_YEAR, parseTwoDigits(start + 1), parseTwoDigits(start + 3), start + 6)) return 0;
  time += f64(parseTwoDigits(start + 15) * 10000 + parseTwoDigits(start + 17) * 100 + parseTwoDigits(start + 19));
  precision = 1;
  let cursor = start + 22;
  while (load<u8>(cursor) === SPACE) cursor++;
  if (!isDigit(cursor)) return 0;
  while (isDigit(cursor)) cursor++;
  if (load<u8>(cursor) !== SPACE) return 0;
  const end = findWordEnd(cursor + 1, 0x5d);
  return end > cursor + 1 && load<u8>(end) === 0x5d ? end : 0;
}

/** Returns the address of the first byte that is `stopByte` or is not printable ASCII. */
function findWordEnd(start: usize, stopByte: u8): usize {
  let cursor = start;
  while (load<i8>(cursor) > i8(SPACE) && load<u8>(cursor) !== stopByte) cursor++;
  return cursor;
}

const TIME_KEY = allocateLiteral('time=');
const TS_KEY = allocateLiteral('ts=');
const CALLER_KEY = allocateLiteral(' caller=');
const LEVEL_KEY = allocateLiteral(' level=');

/** Reads `time="2024-06-09T18:04:18Z" level=info` or `ts=2024-06-09T18:04:18.966Z caller=main.go:12 level=info`. */
export function readLogfmt(start: usize): usize {
  const key = startsWith(start, TIME_KEY) ? TIME_KEY : TS_KEY;
  if (!startsWith(start, key)) return 0;
  const quoteLength = usize(load<u8>(start + getLiteralLength(key)) === QUOTE);
  let cursor = readTime(start + getLiteralLength(key) + quoteLength);
  if (cursor === 0 || (quoteLength === 1 && load<u8>(cursor) !== QUOTE)) return 0;
  cursor += quoteLength;
  if (startsWith(cursor, CALLER_KEY)) cursor = findWordEnd(cursor + 1, SPACE);
  return startsWith(cursor, LEVEL_KEY) ? readLevel(cursor + getLiteralLength(LEVEL_KEY)) : 0;
}

/** Reads a header such as `2024-06-09T18:04:18.966Z⇥INFO⇥`. */
export function readZap(start: usize): usize {
  const tab = readTime(start);
  if (tab === 0 || load<u8>(tab) !== TAB) return 0;
  const end = readLevel(tab + 1);
  return end !== 0 && end <= tab + 7 && load<u8>(end) === TAB ? end : 0;
}

const JSON_LEVEL = allocateLiteral('{"level":"');
const JSON_TIME = allocateLiteral('","ts":');

/**
 * Validates a whole entry such as `{"level":"info","ts":"2024-06-09T18:04:18Z","msg":"…"}` and returns its end. `ts`
 * may be a number.
 */
export function readZapJson(start: usize): usize {
  const levelEnd = startsWith(start, JSON_LEVEL) ? readLevel(start + getLiteralLength(JSON_LEVEL)) : usize(0);
  if (levelEnd === 0 || !startsWith(levelEnd, JSON_TIME)) return 0;
  const valueStart = levelEnd + getLiteralLength(JSON_TIME);
  const isQuoted = load<u8>(valueStart) === QUOTE;
  const end = isQuoted ? readTime(valueStart + 1) : readEpochSeconds(valueStart);
  return end === 0 || (isQuoted && load<u8>(end) !== QUOTE) ? 0 : findFieldsEnd(end + usize(isQuoted));
}

/** Reads seconds since the epoch (years 2001 to 2096), with the same rounding as a JSON float. */
function readEpochSeconds(start: usize): usize {
  let wholeSeconds: f64 = 0;
  let fraction: f64 = 0;
  let scale: f64 = 1;
  let cursor = start;
  for (; isDigit(cursor); cursor++) wholeSeconds = wholeSeconds * 10 + f64(load<u8>(cursor) - 0x30);
  if (cursor !== start + 10 || wholeSeconds < 1e9 || wholeSeconds >= 4e9) return 0;
  if (load<u8>(cursor) === DOT && isDigit(cursor + 1)) {
    for (cursor++; isDigit(cursor) && scale < 1e9; scale *= 10)
      fraction = fraction * 10 + f64(load<u8>(cursor++) - 0x30);
  }
  time = Math.floor((wholeSeconds + fraction / scale) * 1e6 + 0.5);
  precision = 1;
  return cursor;
}

const INFO = allocateLiteral('info');
const DEBUG = allocateLiteral('debu');
const WARNING = allocateLiteral('warn');
const ERROR = allocateLiteral('erro');

function readLevel(start: usize): usize {
  const stem = load<u32>(start) | 0x20202020;
  isError = stem === load<u32>(ERROR);
  if (!isError && stem !== load<u32>(INFO) && stem !== load<u32>(DEBUG) && stem !== load<u32>(WARNING)) return 0;
  let cursor = start + 4;
  while (isLetter(cursor)) cursor++;
  return cursor;
}
