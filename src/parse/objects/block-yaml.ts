/**
 * A fast parser for the block style that kubectl writes. It builds only the selected fields and skips the rest by
 * indentation. It returns undefined for anything that it does not fully recognise, and the caller falls back to the
 * YAML library.
 */
import { endianness } from 'node:os';
import type { JsonObject } from '../../util/json.ts';
import { readScalar } from './block-scalar.ts';

/** The selected fields of a mapping. For a sequence, the selection applies to each item. */
export interface FieldSelection {
  /** Indexed by key length, so that a lookup needs no substring. */
  fields: readonly (readonly { key: string; shape: FieldSelection }[] | undefined)[];
  /** The selection for all other fields, or null if they are skipped. */
  otherFields: FieldSelection | null;
  /** If true, a skipped field is built with a null value. */
  keepsKeys?: boolean;
}

/**
 * Matches the most common values: a word that can only be a string, or a quoted string without escapes, alone on its
 * line.
 */
const SIMPLE_STRING_PATTERN = /(?!(?:null|true|false)\n)[a-z][\w./-]*\n|"[\w.:+/-]*"\n/iy;
const [NEWLINE, SPACE, QUOTE, DASH, COLON, DELETE] = [0x0a, 0x20, 0x22, 0x2d, 0x3a, 0x7f];
const KEY_START_TABLE = Uint8Array.from({ length: DELETE }, (_, code) =>
  Number(/[\w.]/.test(String.fromCharCode(code))),
);
const MAX_INDENT = 64;
const CLOSING_CODES = new Map(Array.from(['""', "''", '[]', '{}'], (pair) => [pair.charCodeAt(0), pair.charCodeAt(1)]));

/** Returns the selected fields of a mapping or sequence, or undefined if `text` is not supported. */
export function readBlockYaml(text: string, shape: FieldSelection): unknown {
  // A run of NUL bytes can hide the line that ends a skipped block.
  if (!text.endsWith('\n') || text.includes('\0')) return undefined;
  const cursor = { text, codes: toCodeUnits(text), offset: text.startsWith('---\n') ? 4 : 0 };
  const value = readCollection(cursor, shape);
  return cursor.offset === text.length ? value : undefined;
}

/** Each `read` function leaves the cursor at the start of the first line that it did not consume. */
interface Cursor {
  readonly text: string;
  readonly codes: Uint16Array;
  offset: number;
}

function readCollection(cursor: Cursor, shape: FieldSelection): unknown {
  const indent = measureIndent(cursor.codes, cursor.offset);
  if (indent > MAX_INDENT) return undefined;
  const readNode = cursor.codes[cursor.offset + indent] === DASH ? readSequence : readMapping;
  return readNode(cursor, indent, shape);
}

function readMapping(cursor: Cursor, indent: number, shape: FieldSelection): JsonObject | undefined {
  const { text, codes } = cursor;
  const mapping: JsonObject = {};
  for (;;) {
    const start = cursor.offset + indent;
    const colon = findKeyEnd(codes, start);
    if (colon === -1) return undefined;
    const field = findSelectedField(codes, start, colon, shape);
    const valueShape = field?.shape ?? shape.otherFields;
    if (valueShape === null) {
      cursor.offset = findBlockEnd(text, colon, indent, codes[colon + 1] === NEWLINE);
      if (isUnclosed(codes, colon + 1, cursor.offset)) return undefined;
      if (shape.keepsKeys) mapping[text.slice(start, colon)] = null;
    } else {
      const value = readValue(cursor, colon + 1, indent, valueShape);
      if (value === undefined) return undefined;
      mapping[field?.key ?? text.slice(start, colon)] = value;
    }
    const nextIndent = measureIndent(codes, cursor.offset);
    if (nextIndent > indent) return undefined;
    if (nextIndent < indent || cursor.offset === text.length) return mapping;
  }
}

function findSelectedField(codes: Uint16Array, start: number, end: number, { fields }: FieldSelection) {
  const candidates = end - start < fields.length ? fields[end - start] : undefined;
  if (candidates === undefined) return undefined;
  for (const field of candidates) {
    let matchLength = 0;
    while (start + matchLength < end && codes[start + matchLength] === field.key.charCodeAt(matchLength)) matchLength++;
    if (start + matchLength === end) return field;
  }
  return undefined;
}

function readSequence(cursor: Cursor, indent: number, shape: FieldSelection): unknown[] | undefined {
  const { codes } = cursor;
  const items: unknown[] = [];
  while (
    measureIndent(codes, cursor.offset) === indent &&
    codes[cursor.offset + indent] === DASH &&
    codes[cursor.offset + indent + 1] === SPACE
  ) {
    const dash = cursor.offset + indent;
    const isMapping = findKeyEnd(codes, dash + 2) !== -1;
    const item = isMapping ? readMapping(cursor, indent + 2, shape) : readValue(cursor, dash + 1, indent, shape);
    if (item === undefined) return undefined;
    items.push(item);
  }
  return items.length > 0 ? items : undefined;
}

/** Reads the value after the colon of a key or the dash of an item. */
function readValue(cursor: Cursor, start: number, indent: number, shape: FieldSelection): unknown {
  const { text, codes } = cursor;
  if (codes[start] === SPACE) {
    SIMPLE_STRING_PATTERN.lastIndex = start + 1;
    if (SIMPLE_STRING_PATTERN.test(text) && isValueEnd(codes, SIMPLE_STRING_PATTERN.lastIndex, indent)) {
      cursor.offset = SIMPLE_STRING_PATTERN.lastIndex;
      const quoteLength = Number(codes[start + 1] === QUOTE);
      return text.slice(start + 1 + quoteLength, cursor.offset - 1 - quoteLength);
    }
    cursor.offset = findBlockEnd(text, start, indent, false);
    return readScalar(text.slice(start + 1, cursor.offset - 1), indent);
  }
  cursor.offset = start + 1;
  const nextIndent = measureIndent(codes, cursor.offset);
  const isNested = nextIndent > indent || (nextIndent === indent && text[cursor.offset + indent] === '-');
  return isNested ? readCollection(cursor, shape) : null;
}

/** True if a skipped value has an unclosed quote or bracket, in which case indentation does not determine its end. */
function isUnclosed(codes: Uint16Array, start: number, end: number): boolean {
  const closingCode = codes[start] === SPACE ? CLOSING_CODES.get(codes[start + 1] ?? 0) : undefined;
  return closingCode !== undefined && codes[end - 2] !== closingCode;
}

/** True if the line at `start` is neither blank nor indented beyond `indent`. */
function isValueEnd(codes: Uint16Array, start: number, indent: number): boolean {
  const lineIndent = measureIndent(codes, start);
  return lineIndent <= indent && codes[start + lineIndent] !== NEWLINE;
}

const IS_BIG_ENDIAN = endianness() === 'BE';
const SHARED_BUFFER_LENGTH = 128 * 1024;
const sharedBuffer = Buffer.allocUnsafeSlow(2 * SHARED_BUFFER_LENGTH);
const sharedCodes = new Uint16Array(sharedBuffer.buffer);

/** Returns the code units of `text` followed by 0. Indexing them is several times faster than `charCodeAt`. */
function toCodeUnits(text: string): Uint16Array {
  const buffer = text.length < SHARED_BUFFER_LENGTH ? sharedBuffer : Buffer.allocUnsafeSlow(2 * text.length + 2);
  const codes = buffer === sharedBuffer ? sharedCodes : new Uint16Array(buffer.buffer);
  buffer.write(text, 'utf16le');
  if (IS_BIG_ENDIAN) buffer.subarray(0, 2 * text.length).swap16();
  codes[text.length] = 0;
  return codes;
}

/** Returns the offset of the colon, or -1 if no plain key starts at `start`. */
function findKeyEnd(codes: Uint16Array, start: number): number {
  if (KEY_START_TABLE[codes[start] ?? 0] !== 1) return -1;
  let end = start + 1;
  for (let code = codes[end] ?? 0; code > SPACE && code < DELETE; code = codes[end] ?? 0) end++;
  return codes[end - 1] === COLON && (codes[end] === SPACE || codes[end] === NEWLINE) ? end - 1 : -1;
}

function measureIndent(codes: Uint16Array, lineStart: number): number {
  let offset = lineStart;
  while (codes[offset] === SPACE) offset++;
  return offset - lineStart;
}

const blockEndPatterns: RegExp[] = [];

/**
 * Returns the start of the next line that is neither blank nor indented beyond `indent`. A sequence may have the same
 * indentation as its key.
 */
function findBlockEnd(text: string, from: number, indent: number, mayBeSequence: boolean): number {
  const pattern = (blockEndPatterns[indent * 2 + Number(mayBeSequence)] ??= new RegExp(
    `\n(?!${' '.repeat(indent)}${mayBeSequence ? '[ -]' : ' '}| *\n)`,
    'g',
  ));
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : text.length;
}
