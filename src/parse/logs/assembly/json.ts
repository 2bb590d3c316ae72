/**
 * Validates compact JSON, as loggers write it. Each function returns the end address of what it read, or 0 if it is
 * invalid.
 */
import { allocateLiteral, BACKSLASH, findPlainTextEnd, QUOTE, startsWith } from '../../audit/assembly/bytes';

const COMMA: u8 = 0x2c;
const COLON: u8 = 0x3a;
const MAX_DEPTH = 8;

const LEVEL = allocateLiteral('"level"');
const TS = allocateLiteral('"ts"');
const MSG = allocateLiteral('"msg"');
const TRUE = allocateLiteral('true');
const FALSE = allocateLiteral('false');
const NULL = allocateLiteral('null');

export function isDigit(cursor: usize): bool {
  return u32(load<u8>(cursor)) - 0x30 < 10;
}

/** Validates the fields after `level` and `ts`, which must not be repeated. `msg` is required. */
export function findFieldsEnd(start: usize): usize {
  let hasMessage = false;
  let cursor = start;
  while (load<u8>(cursor) === COMMA) {
    const key = cursor + 1;
    const colon = findPlainTextEnd(key + 1, QUOTE) + 1;
    if (load<u8>(key) !== QUOTE || load<u8>(colon - 1) !== QUOTE || load<u8>(colon) !== COLON) return 0;
    if (startsWith(key, LEVEL) || startsWith(key, TS)) return 0;
    if (startsWith(key, MSG)) hasMessage = load<u8>(colon + 1) === QUOTE;
    cursor = findValueEnd(colon + 1, 0);
    if (cursor === 0) return 0;
  }
  return hasMessage && load<u8>(cursor) === 0x7d ? cursor + 1 : 0;
}

function findValueEnd(start: usize, depth: i32): usize {
  const firstByte = load<u8>(start);
  if (firstByte === QUOTE) return findStringEnd(start);
  if (firstByte === 0x7b || firstByte === 0x5b) return depth < MAX_DEPTH ? findCollectionEnd(start, depth + 1) : 0;
  if (startsWith(start, TRUE) || startsWith(start, NULL)) return start + 4;
  return startsWith(start, FALSE) ? start + 5 : findNumberEnd(start);
}

function findCollectionEnd(start: usize, depth: i32): usize {
  const isObject = load<u8>(start) === 0x7b;
  const closingByte = load<u8>(start) + 2;
  if (load<u8>(start + 1) === closingByte) return start + 2;
  let cursor = start;
  do {
    if (isObject) {
      cursor = load<u8>(cursor + 1) === QUOTE ? findStringEnd(cursor + 1) : 0;
      if (cursor === 0 || load<u8>(cursor) !== COLON) return 0;
    }
    cursor = findValueEnd(cursor + 1, depth);
    if (cursor === 0) return 0;
  } while (load<u8>(cursor) === COMMA);
  return load<u8>(cursor) === closingByte ? cursor + 1 : 0;
}

function findStringEnd(start: usize): usize {
  let cursor = findPlainTextEnd(start + 1, QUOTE);
  while (load<u8>(cursor) === BACKSLASH && isEscape(cursor + 1)) cursor = findPlainTextEnd(cursor + 2, QUOTE);
  return load<u8>(cursor) === QUOTE ? cursor + 1 : 0;
}

/** True for the escapes that Go writes: `\"`, `\\`, `\r`, `\t`, a newline escape and `\u0000`. */
function isEscape(cursor: usize): bool {
  const code = load<u8>(cursor);
  if (code !== 0x75) return code === QUOTE || code === BACKSLASH || code === 0x6e || code === 0x72 || code === 0x74;
  for (let hex = cursor + 1; hex <= cursor + 4; hex++)
    if (!isDigit(hex) && u32(load<u8>(hex)) - 0x61 >= 6) return false;
  return true;
}

function findNumberEnd(start: usize): usize {
  let cursor = start + usize(load<u8>(start) === 0x2d);
  if (!isDigit(cursor) || (load<u8>(cursor) === 0x30 && isDigit(cursor + 1))) return 0;
  while (isDigit(cursor)) cursor++;
  if (load<u8>(cursor) === 0x2e && isDigit(cursor + 1)) for (cursor++; isDigit(cursor);) cursor++;
  return cursor;
}
