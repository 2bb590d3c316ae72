/** Validates a JSON body without decoding it, sets flags for its content, and copies it without its `managedFields`. */
import { allocateLiteral, appendBytes, BACKSLASH, findPlainTextEnd, PADDING_BYTES, QUOTE, startsWith } from './bytes';
import { MAX_SEGMENT_BYTES } from './memo';

/** The body may contain a Secret, or has a value longer than `MAX_RETAINED_VALUE_BYTES`. */
export const NEEDS_PRUNING: u32 = 1;
export const MAY_BE_STATUS: u32 = 2;
export const MAY_BE_DRY_RUN: u32 = 4;
export const MAY_HAVE_NAME: u32 = 8;

const MAX_RETAINED_VALUE_BYTES: usize = 4096;
/** `objectBitStack` has one bit per nesting level. */
const MAX_DEPTH: u32 = 63;

const SECRET = allocateLiteral('"Secret');
const STATUS = allocateLiteral('"Status"');
const DRY_RUN = allocateLiteral('"dryRun"');
const NAME = allocateLiteral('"name"');
const MANAGED_FIELDS = allocateLiteral('"managedFields"');
const TRUE = allocateLiteral('true');
const FALSE = allocateLiteral('false');
const NULL = allocateLiteral('null');

const COMMA: u8 = 0x2c;
const COLON: u8 = 0x3a;
const ZERO: u8 = 0x30;
const OPENING_BRACKET: u8 = 0x5b;
const OPENING_BRACE: u8 = 0x7b;

/** Buffer for the concatenated bodies copied during one scan. */
export const bodies = heap.alloc(MAX_SEGMENT_BYTES + PADDING_BYTES);
export let bodiesEnd = bodies;
/** Flags for the most recently copied body. */
export let bodyFlags: u32 = 0;

export function resetBodies(): void {
  bodiesEnd = bodies;
}

export function appendBodyByte(byte: u8): void {
  store<u8>(bodiesEnd++, byte);
}

/** Copies from `key` to the end of the value at `start`. Returns that end, or 0 unless it is valid, compact JSON. */
export function copyBody(key: usize, start: usize): usize {
  let cursor = start;
  let copyStart = key;
  let depth: u32 = 0;
  let objectBitStack: u64 = 0;
  // The depth of the `managedFields` value being skipped, or 0.
  let skippedDepth: u32 = 0;
  bodyFlags = 0;
  while (true) {
    if (objectBitStack & 1) {
      const keyStart = cursor;
      cursor = load<u8>(cursor) === QUOTE ? findStringEnd(cursor) : 0;
      if (cursor === 0 || load<u8>(cursor++) !== COLON) return 0;
      if (depth <= 2) flagKey(keyStart, depth);
      if (skippedDepth === 0 && cursor - keyStart === 16 && startsWith(keyStart, MANAGED_FIELDS)) {
        bodiesEnd = appendBytes(bodiesEnd, copyStart, cursor);
        appendBodyByte(ZERO);
        skippedDepth = depth;
      }
    }
    const firstByte = load<u8>(cursor);
    if (firstByte === OPENING_BRACE || firstByte === OPENING_BRACKET) {
      // In ASCII, a closing bracket's code is the opening bracket's code plus 2.
      if (load<u8>(++cursor) !== firstByte + 2) {
        if (++depth > MAX_DEPTH) return 0;
        objectBitStack = (objectBitStack << 1) | u64(firstByte === OPENING_BRACE);
        continue;
      }
      cursor++;
    } else {
      if (depth === 1 && startsWith(cursor, STATUS)) bodyFlags |= MAY_BE_STATUS;
      cursor = firstByte === QUOTE ? findStringEnd(cursor) : findScalarEnd(cursor);
      if (cursor === 0) return 0;
    }
    while (depth > 0) {
      if (depth === skippedDepth) {
        copyStart = cursor;
        skippedDepth = 0;
      }
      const nextByte = load<u8>(cursor++);
      if (nextByte === COMMA) break;
      if (nextByte !== (objectBitStack & 1 ? OPENING_BRACE : OPENING_BRACKET) + 2) return 0;
      objectBitStack >>= 1;
      depth--;
    }
    if (depth === 0) break;
  }
  bodiesEnd = appendBytes(bodiesEnd, copyStart, cursor);
  return cursor;
}

function flagKey(key: usize, depth: u32): void {
  if (startsWith(key, DRY_RUN)) bodyFlags |= MAY_BE_DRY_RUN;
  if (depth === 2 && startsWith(key, NAME)) bodyFlags |= MAY_HAVE_NAME;
}

function findStringEnd(start: usize): usize {
  flagSecret(start);
  let cursor = findPlainTextEnd(start + 1, QUOTE);
  while (load<u8>(cursor) === BACKSLASH) {
    // An annotation can quote a whole object.
    flagSecret(cursor + 1);
    cursor = findEscapeEnd(cursor + 1);
    if (cursor === 0) return 0;
    cursor = findPlainTextEnd(cursor, QUOTE);
  }
  if (cursor - start > MAX_RETAINED_VALUE_BYTES) bodyFlags |= NEEDS_PRUNING;
  return load<u8>(cursor) === QUOTE ? cursor + 1 : 0;
}

function flagSecret(quote: usize): void {
  if (load<u32>(quote) === load<u32>(SECRET) && startsWith(quote, SECRET)) bodyFlags |= NEEDS_PRUNING;
}

function findEscapeEnd(cursor: usize): usize {
  const letter = load<u8>(cursor);
  if (letter === QUOTE || letter === BACKSLASH || letter === 0x2f) return cursor + 1;
  // b, f, n, r and t.
  if (letter === 0x62 || letter === 0x66 || letter === 0x6e || letter === 0x72 || letter === 0x74) return cursor + 1;
  if (letter !== 0x75) return 0;
  for (let digit = cursor + 1; digit < cursor + 5; digit++) {
    if (!isDigit(digit) && u32(load<u8>(digit) | 0x20) - 0x61 > 5) return 0;
  }
  // Reject an escaped letter: no apiserver writes one, and it could hide one of the searched keywords.
  return load<u16>(cursor, 1) === 0x3030 && u32(load<u8>(cursor, 3)) - 0x34 < 4 ? 0 : cursor + 5;
}

/** Returns the end of the number, `true`, `false` or `null` at `start`, or 0 if it is invalid. */
function findScalarEnd(start: usize): usize {
  if (startsWith(start, TRUE) || startsWith(start, NULL)) return start + 4;
  if (startsWith(start, FALSE)) return start + 5;
  let cursor = start + usize(load<u8>(start) === 0x2d);
  cursor = load<u8>(cursor) === ZERO ? cursor + 1 : findDigitsEnd(cursor);
  if (cursor !== 0 && load<u8>(cursor) === 0x2e) cursor = findDigitsEnd(cursor + 1);
  if (cursor === 0 || (load<u8>(cursor) | 0x20) !== 0x65) return cursor;
  const sign = load<u8>(cursor, 1);
  return findDigitsEnd(cursor + 1 + usize(sign === 0x2b || sign === 0x2d));
}

function findDigitsEnd(start: usize): usize {
  let cursor = start;
  while (isDigit(cursor)) cursor++;
  return cursor === start ? 0 : cursor;
}

function isDigit(cursor: usize): bool {
  return u32(load<u8>(cursor)) - ZERO < 10;
}
