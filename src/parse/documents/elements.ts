/**
 * Finds the end of a JSON array element, so that `JSON.parse` can parse it whole, ten times faster than the tokenizer.
 * A wrong guess fails to parse, and so costs only time.
 */
import { isObject, type JsonObject } from '../../util/json.ts';
import { NEWLINE } from '../text/splitter.ts';
import { mayHoldRecords } from './records.ts';

const [TAB, CARRIAGE_RETURN, SPACE, QUOTE, COMMA] = [0x09, 0x0d, 0x20, 0x22, 0x2c];
const [BACKSLASH, OPENING_BRACE, CLOSING_BRACE] = [0x5c, 0x7b, 0x7d];

let cachedTerminator = { indent: -1, bytes: Buffer.alloc(0) };

/**
 * Returns the offset of the comma after the object that starts on the line at `start`. The object must occupy whole
 * lines: one line, or several that close at the opening indentation. Returns `unfinished` if `block` ends first.
 */
export function findCommaAfterLines(block: Buffer, start: number): number | 'unfinished' | null {
  let braceOffset = start;
  while (block[braceOffset] === SPACE || block[braceOffset] === TAB) braceOffset++;
  if (block[braceOffset] !== OPENING_BRACE) return null;
  let commaOffset: number;
  if (isLineEnd(block, braceOffset + 1)) {
    const indent = braceOffset - start;
    if (cachedTerminator.indent !== indent || (indent > 0 && cachedTerminator.bytes[1] !== block[start]))
      cachedTerminator = { indent, bytes: Buffer.from(`\n${block.toString('latin1', start, braceOffset)}}`) };
    const terminatorOffset = block.indexOf(cachedTerminator.bytes, braceOffset);
    if (terminatorOffset === -1) return 'unfinished';
    commaOffset = terminatorOffset + cachedTerminator.bytes.length;
  } else {
    const newline = block.indexOf(NEWLINE, braceOffset);
    commaOffset = newline - (block[newline - 1] === CARRIAGE_RETURN ? 2 : 1);
  }
  return block[commaOffset] === COMMA && isLineEnd(block, commaOffset + 1) ? commaOffset : null;
}

function isLineEnd(block: Buffer, offset: number): boolean {
  return block[block[offset] === CARRIAGE_RETURN ? offset + 1 : offset] === NEWLINE;
}

/** Returns the offset of the comma after the object at `start` within a line, or null. */
export function findCommaAfterObject(text: string, start: number): number | null {
  let depth = 0;
  for (let offset = start; offset < text.length; offset++) {
    const code = text.charCodeAt(offset);
    if (code === QUOTE) {
      for (offset++; offset < text.length && text.charCodeAt(offset) !== QUOTE; offset++)
        offset += Number(text.charCodeAt(offset) === BACKSLASH);
    } else if (code === OPENING_BRACE) depth++;
    else if (code === CLOSING_BRACE && --depth === 0) return text.charCodeAt(offset + 1) === COMMA ? offset + 1 : null;
  }
  return null;
}

/** True if `object` has arrays that may contain records. Their line numbers are available only from the tokenizer. */
export function mayContainRecordArrays(object: JsonObject): boolean {
  let isResource = false;
  for (const key in object) {
    if (key === 'auditID') return false;
    isResource ||= key === 'apiVersion';
    const value = object[key];
    if (typeof value !== 'object' || (isResource && key !== 'items') || !mayHoldRecords({}, key)) continue;
    if (isObject(value) ? mayContainRecordArrays(value) : Array.isArray(value) && value.some(mayBeRecord)) return true;
  }
  return false;
}

function mayBeRecord(element: unknown): boolean {
  return typeof element === 'string' ? element.includes('"') : typeof element === 'object';
}
