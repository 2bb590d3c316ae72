/**
 * The prefilter's entry point. For each line of a block, reports whether it starts a log entry, its timestamp, and
 * whether it may be relevant.
 */
import {
  allocateLiteral,
  areBytesEqual,
  findNextNewline,
  PADDING_BYTES,
  QUOTE,
  startsWith,
} from '../../audit/assembly/bytes';
import { getSegmentId } from '../../audit/assembly/memo';
import {
  isError,
  precision,
  readJournalOrigin,
  readJournalTime,
  readKlog,
  readLogfmt,
  readTime,
  readZap,
  readZapJson,
  TAB,
  time,
} from './headers';
import { addToKeywordSet, createKeywordSet, matchKeywordFlags } from './keyword-set';

/** Line flags, documented in the TypeScript prefilter that loads this module. */
const ENTRY: u32 = 1;
const NOTABLE: u32 = 2;
const IRREGULAR: u32 = 4;
const YEARLESS: u32 = 8;
const JOURNAL: u32 = 16;
const NEW_STREAM: u32 = 32;
const IRREGULAR_IN_JSON: u32 = 64;
const MENTION: u32 = 128;
const UNWRAPPED: u32 = 256;

/** The length of a klog line's level and timestamp; repeats are detected by the text after them. */
const KLOG_TIMESTAMP_END: usize = 21;
const CRI_STREAM = allocateLiteral('std');

export const INPUT_BYTES: usize = 256 * 1024;
export const input = heap.alloc(INPUT_BYTES + 1024 + PADDING_BYTES);

/** The byte offsets of a row's nine f64 fields. */
const FLAGS = 0;
const TEXT = 8;
const END = 16;
const NEXT = 24;
const WRAPPER_TIME = 32;
const WRAPPER_PRECISION = 40;
const TIME = 48;
const PRECISION = 56;
const REPEAT_ID = 64;
export const ROWS: u32 = 4096;
const ROW_BYTES: u32 = 72;
export const rows = heap.alloc(ROWS * ROW_BYTES);

const keywords = createKeywordSet();
const mentions = createKeywordSet();
let hasMentions = false;

/**
 * Adds the word at the start of `input`. A keyword matches after a space, a tab or a quote; a mention matches anywhere.
 */
export function addCue(length: usize, flag: u32): void {
  addToKeywordSet(keywords, input, length, flag);
}

export function addMention(length: usize): void {
  addToKeywordSet(mentions, input, length, MENTION);
  hasMentions = true;
}

/** Reads the complete lines in the first `length` bytes of `input`. Returns the line count, at most `ROWS`. */
export function skim(length: usize): u32 {
  const end = input + length;
  store<u8>(end, 0x0a);
  let count: u32 = 0;
  journalOrigin = 0;
  for (let start = input; count < ROWS; count++) {
    const newline = findNextNewline(start);
    if (newline === end) break;
    readLine(start, newline, rows + count * ROW_BYTES);
    start = newline + 1;
  }
  return count;
}

/** The address of the host and unit in the previous journal line, or 0. */
let journalOrigin: usize = 0;
let wrapperFlags: u32 = 0;

/** Returns the address at which the program's own text starts. */
function readWrapper(start: usize): usize {
  const previousOrigin = journalOrigin;
  journalOrigin = 0;
  wrapperFlags = 0;
  const end = readTime(start);
  if (end !== 0) {
    if (load<u8>(end) !== 0x20) return start;
    // CRI and the journal write more fields after the timestamp.
    if (load<u8>(end - 1) === 0x5a && !startsWith(end + 1, CRI_STREAM)) wrapperFlags = UNWRAPPED;
    return end + 1;
  }
  const timeEnd = readJournalTime(start);
  if (timeEnd === 0) return start;
  const textStart = readJournalOrigin(timeEnd);
  if (textStart === 0) return start;
  journalOrigin = timeEnd;
  wrapperFlags =
    previousOrigin !== 0 && areBytesEqual(journalOrigin, previousOrigin, textStart - journalOrigin)
      ? JOURNAL | UNWRAPPED
      : JOURNAL | NEW_STREAM;
  return textStart;
}

function readLine(start: usize, newline: usize, row: usize): void {
  const textStart = readWrapper(start);
  store<f64>(row, time, WRAPPER_TIME);
  store<f64>(row, textStart !== start ? f64(precision) : 0, WRAPPER_PRECISION);
  let flags: u32 = 0;
  if (readKlog(textStart) !== 0) flags = ENTRY | YEARLESS;
  else if (readLogfmt(textStart) !== 0 || readZap(textStart) !== 0) flags = ENTRY;
  let end = newline;
  while (end > textStart && load<u8>(end - 1) === 0x0d) end--;
  // A section marker changes the source of the next line.
  if (endsWithMarker(end)) journalOrigin = 0;
  const isJson = flags === 0 && readZapJson(textStart) === end;
  if (isJson) flags = ENTRY;
  if (flags !== 0 && isError) flags |= NOTABLE;
  flags |= mayBeJson(textStart, end) ? wrapperFlags & ~UNWRAPPED : wrapperFlags;
  if ((flags & (ENTRY | UNWRAPPED)) !== 0) {
    flags |= (endsWithMarker(end) ? IRREGULAR : 0) | computeKeywordFlags(textStart, end);
    flags = (flags & ~IRREGULAR_IN_JSON) | (isJson && (flags & IRREGULAR_IN_JSON) !== 0 ? IRREGULAR : 0);
    if (hasMentions)
      for (let cursor = textStart; cursor < end && (flags & MENTION) === 0; cursor++)
        flags |= matchKeywordFlags(mentions, cursor);
  }
  const mayRepeat = (flags & (YEARLESS | NOTABLE | IRREGULAR | MENTION)) === (YEARLESS | NOTABLE);
  store<f64>(
    row,
    mayRepeat ? f64(getSegmentId(load<u8>(textStart), textStart + KLOG_TIMESTAMP_END, end)) : -1,
    REPEAT_ID,
  );
  store<f64>(row, f64(flags), FLAGS);
  store<f64>(row, f64(u32(textStart - input)), TEXT);
  store<f64>(row, f64(u32(end - input)), END);
  store<f64>(row, f64(u32(newline + 1 - input)), NEXT);
  store<f64>(row, time, TIME);
  store<f64>(row, f64(precision), PRECISION);
}

/** Also true if the line starts with other whitespace, which could precede a bracket. */
function mayBeJson(start: usize, end: usize): bool {
  let cursor = start;
  while (load<u8>(cursor) === 0x20 || load<u8>(cursor) === TAB) cursor++;
  return cursor < end && (load<i8>(cursor) < 0x20 || (load<u8>(cursor) | 0x20) === 0x7b);
}

/**
 * True if the line may end in a section marker or an issue tracker's closing tag: `====`, `<==`, a backtick, `{code}`,
 * `{quote}`, `{noformat}`.
 */
function endsWithMarker(end: usize): bool {
  const lastByte = load<u8>(end - 1);
  if (lastByte !== 0x7d) return lastByte === 0x60 || (lastByte === 0x3d && load<u8>(end - 2) === 0x3d);
  return load<u8>(end - 6) === 0x7b || load<u8>(end - 7) === 0x7b || load<u8>(end - 10) === 0x7b;
}

/** A colour code or a byte of a Unicode space (0xa0, 0xe2, 0xe3), which the ordinary reader takes out, makes a line odd. */
function computeKeywordFlags(start: usize, end: usize): u32 {
  let flags = matchKeywordFlags(keywords, start);
  for (let cursor = start; cursor < end; cursor += 64) {
    // The exit of the separator loop is an unpredictable branch, so it processes 64 bytes at a time.
    let separatorMask: u64 = 0;
    let irregularMask: u64 = 0;
    for (let offset: u32 = 0; offset < 64; offset += 16) {
      const bytes = v128.load(cursor + offset);
      const whitespace = v128.or(i8x16.eq(bytes, i8x16.splat(0x20)), i8x16.eq(bytes, i8x16.splat(TAB)));
      separatorMask |= u64(i8x16.bitmask(v128.or(whitespace, i8x16.eq(bytes, i8x16.splat(QUOTE))))) << offset;
      const wideSpace = i8x16.eq(v128.or(bytes, i8x16.splat(1)), i8x16.splat(i8(0xe3)));
      const space = v128.or(wideSpace, i8x16.eq(bytes, i8x16.splat(i8(0xa0))));
      irregularMask |= u64(i8x16.bitmask(v128.or(i8x16.eq(bytes, i8x16.splat(0x1b)), space))) << offset;
    }
    const lineMask = end - cursor < 64 ? (u64(1) << u64(end - cursor)) - 1 : ~u64(0);
    if ((irregularMask & lineMask) !== 0) return IRREGULAR;
    for (separatorMask &= lineMask; separatorMask !== 0; separatorMask &= separatorMask - 1)
      flags |= matchKeywordFlags(keywords, cursor + usize(ctz(separatorMask)) + 1);
  }
  return flags;
}
