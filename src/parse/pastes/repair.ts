/** Repairs the artifacts of copying text from a terminal, a web page or a mail client. */

import { tryParseJson } from '../../util/json.ts';
import type { PastedLine } from '../line.ts';
import { normalizeLineSpaces } from '../text/spaces.ts';
import { stripColourCodes } from '../wrappers/unwrapper.ts';
import { rejoinWrappedLines, splitConcatenatedEntries } from './line-wrapping.ts';
import { joinMessages } from './messages.ts';

export interface RepairedPaste {
  text: string;
  /** For each line of `text`, the number of the input line on which it starts. */
  lineNumbers: number[];
}

/** Replaces Unicode spaces, and removes colour codes and trailing carriage returns. Preserves line numbers. */
export function normalizePaste(text: string): string {
  const normalizeLine = (line: string) => stripColourCodes(normalizeLineSpaces(line)).replace(/\r{1,9}$/, '');
  return text.split('\n').map(normalizeLine).join('\n');
}

/** Removes borders, restores line breaks and restores quote escapes. `text` is the result of `normalizePaste`. */
export function repairPaste(text: string): RepairedPaste {
  const borderlessLines = stripBoxBorders(splitPastedLines(text)).flatMap(splitConcatenatedEntries);
  const lines = rejoinWrappedLines(joinMessages(borderlessLines));
  return {
    text: lines.map((line) => restoreQuoteEscapes(line.text)).join('\n'),
    lineNumbers: lines.map((line) => line.lineNumber),
  };
}

/** Splits `text` into lines, numbered by `lineNumbers` or else from 1. */
export function splitPastedLines(text: string, lineNumbers: readonly number[] = []): PastedLine[] {
  return text.split('\n').map((line, index) => ({ text: line, lineNumber: lineNumbers[index] ?? index + 1 }));
}

const LEFT_EDGE_PATTERN = /^[ \t>`]{0,64}[│┃║] ?/;
const EDGE_PATTERN = /[│┃║]/;
const BORDER_LINE_PATTERN = /^\s*[┌└╭╰╷╵├╔╚┏┗─]/;
/** Some terminals copy all rows of a box as one line. */
const ROW_BOUNDARY_PATTERN = /(?<=[│┃║]) ?(?=[│┃║])/;
const ASCII_FRAME_PATTERN = /^\| ([^|]*) \|$/;

/** Removes the borders that k9s, Terraform and other full-screen tools draw around their text. */
function stripBoxBorders(lines: readonly PastedLine[]): PastedLine[] {
  return lines.flatMap(({ text, lineNumber }) => {
    if (BORDER_LINE_PATTERN.test(text)) return { text: '', lineNumber };
    const isRow = LEFT_EDGE_PATTERN.test(text) || EDGE_PATTERN.test(text.trimEnd().slice(-1));
    if (!isRow) return { text: ASCII_FRAME_PATTERN.exec(text)?.[1]?.trimEnd() ?? text, lineNumber };
    return text.split(ROW_BOUNDARY_PATTERN).map((row) => ({ text: stripEdges(row), lineNumber }));
  });
}

function stripEdges(row: string): string {
  const text = row.replace(LEFT_EDGE_PATTERN, '').trimEnd();
  return EDGE_PATTERN.test(text.slice(-1)) ? text.slice(0, -1).trimEnd() : text;
}

/** Matches one string field of a pretty-printed document. */
const STRING_FIELD_PATTERN = /^(\s*"[^"]{1,253}": ")(.*".*)(",?)$/;
/** Matches a name as Kubernetes quotes it in a message. JSON's own quotes never follow a word and a space. */
const QUOTED_NAME_PATTERN = /(?<=\w )"([^"\s\\]{0,600})"/g;

/** Outside a code block, Markdown drops the backslash before each quote, which makes JSON invalid. */
function restoreQuoteEscapes(text: string): string {
  const [, key, value = '', end] = STRING_FIELD_PATTERN.exec(text) ?? [];
  if (key !== undefined) {
    const isValid = value.includes('\\"') || /^[^"]*", ?"[^"]*": /.test(value);
    return isValid ? text : key + value.replaceAll('"', '\\"') + end;
  }
  if (!text.startsWith('{"') || !text.endsWith('}')) return text;
  const escaped = text.replace(QUOTED_NAME_PATTERN, '\\"$1\\"');
  const isRepaired = escaped !== text && tryParseJson(text) === undefined && tryParseJson(escaped) !== undefined;
  return isRepaired ? escaped : text;
}
