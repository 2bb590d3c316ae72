import { tryParseJson } from '../../../util/json.ts';
import type { Fields } from '../payload.ts';

const BACKSLASH = 0x5c;

/** Returns the offset after the quote that closes the one at `start`, or -1. */
export function findQuotedStringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashCount = 0;
    while (text.charCodeAt(quote - backslashCount - 1) === BACKSLASH) backslashCount++;
    if (backslashCount % 2 === 0) return quote + 1;
  }
  return -1;
}

const GO_ESCAPE_PATTERN = /\\(?:x([\da-f]{2})|u([\da-f]{4})|U(000[\da-f]{5})|([abfnrtv"\\]))/g;
const NAMED_ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** Reverses Go's `%q` escaping. Unlike JSON, it has `\x1b` and `\a`. */
export function unescapeGo(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(GO_ESCAPE_PATTERN, (_, byte?: string, short?: string, long?: string, named?: string) =>
    named === undefined
      ? String.fromCodePoint(Number.parseInt(byte ?? short ?? long ?? '', 16))
      : (NAMED_ESCAPES[named] ?? named),
  );
}

/** klogr quotes its keys. */
const KEY_PATTERN = / *"?([^\s="][^\n="]{0,99})"?=/y;
const NEXT_KEY_PATTERN = / (?:[\w.-]{1,100}|"[\w. -]{1,100}")=|\n/g;

/** Parses the `key=value` pairs of klog and logfmt from offset `start`. For a repeated key, the first value wins. */
export function parseKeyValues(text: string, start: number): Fields {
  const fields = new Map<string, unknown>();
  KEY_PATTERN.lastIndex = start;
  for (let key = KEY_PATTERN.exec(text); key !== null; key = KEY_PATTERN.exec(text)) {
    const [, name = ''] = key;
    const [value, end] = readValue(text, KEY_PATTERN.lastIndex);
    if (!fields.has(name)) fields.set(name, value);
    KEY_PATTERN.lastIndex = end;
  }
  return fields;
}

/** A truncated value extends to the end of `text`. */
function readValue(text: string, start: number): [value: unknown, end: number] {
  if (text[start] === '"') {
    const end = findQuotedStringEnd(text, start);
    if (end === -1) return [unescapeGo(text.slice(start + 1)), text.length];
    return [unescapeGo(text.slice(start + 1, end - 1)), end];
  }
  if (text.startsWith('<\n', start)) {
    const closeOffset = text.indexOf('\n >', start);
    const end = closeOffset === -1 ? text.length : closeOffset;
    const unindented = text.slice(start + 1, end).replaceAll('\n\t', '\n');
    return [unindented.slice(1), end + 3];
  }
  // Structs are written unquoted and may contain spaces.
  NEXT_KEY_PATTERN.lastIndex = start;
  const end = NEXT_KEY_PATTERN.exec(text)?.index ?? text.length;
  const unquoted = text.slice(start, end);
  return [(unquoted.startsWith('{"') && unquoted.endsWith('}') ? tryParseJson(unquoted) : undefined) ?? unquoted, end];
}
