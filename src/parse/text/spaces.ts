/** Text copied from a web page or a word processor has Unicode spaces in place of ASCII ones. */
import { hasAuditMarker } from '../audit/forms/markers.ts';

/** U+200B has no width, and is removed. The log prefilter declines a line with any of these by its UTF-8 bytes. */
const WIDE_SPACE = /[\u2000-\u200b\u202f\u205f\u3000]/;
const UNICODE_SPACES = new RegExp(`\u00a0|${WIDE_SPACE.source}`, 'g');
const STRING_OR_SPACE = new RegExp(String.raw`"[^"\\]*(?:\\.[^"\\]*)*"|${UNICODE_SPACES.source}`, 'g');

const BLOCK_SCALAR_HEADER = /[:-] [|>][+-]?\r?$/;

/** `WIDE_SPACE` rejects a Latin-1 string without reading it. */
const hasUnicodeSpace = (text: string) => text.includes('\u00a0') || WIDE_SPACE.test(text);

export function normalizeSpaces(text: string): string {
  return hasUnicodeSpace(text) ? text.replace(UNICODE_SPACES, toAsciiSpace) : text;
}

/** Like `normalizeSpaces`, but leaves the strings of an audit event unchanged, as the audit scanner does. */
export function normalizeLineSpaces(line: string): string {
  if (!hasUnicodeSpace(line)) return line;
  if (!hasAuditMarker(line)) return normalizeSpaces(line);
  return line.replace(STRING_OR_SPACE, (match) => (match.startsWith('"') ? match : toAsciiSpace(match)));
}

/**
 * Like `normalizeSpaces`, but leaves the first line of a block scalar unchanged if it is indented with ASCII spaces:
 * go-cmp starts its lines with no-break spaces, and that line sets the scalar's indentation.
 */
export function normalizeYamlSpaces(text: string): string {
  if (!hasUnicodeSpace(text)) return text;
  const normalizeLine = (line: string, index: number, lines: string[]) =>
    BLOCK_SCALAR_HEADER.test(lines[index - 1] ?? '') && line.startsWith('  ') ? line : normalizeSpaces(line);
  return text.split('\n').map(normalizeLine).join('\n');
}

function toAsciiSpace(space: string): string {
  return space === '\u200b' ? '' : ' ';
}
