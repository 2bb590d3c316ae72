/** Measures, truncates and wraps sanitized text by its display width in terminal columns. */

import { createRequire } from 'node:module';
import { stripVTControlCharacters } from 'node:util';
import type stringWidth from 'string-width';
import { noColor } from './style.ts';

/** Matches anything except Latin letters, punctuation, arrows and box-drawing characters, which are one column wide. */
const NON_SINGLE_WIDTH_PATTERN = /[^ -~\xa0-\xac\xae-\u02ff\u2010-\u2027\u2190-\u2193\u2500-\u259f]/;

let measureWidth: typeof stringWidth | undefined;

/** True if every character is one column wide and none is a control character. */
export function isSingleWidth(text: string): boolean {
  return !NON_SINGLE_WIDTH_PATTERN.test(text);
}

/** ANSI colour codes have zero width. */
export function getDisplayWidth(text: string): number {
  if (isSingleWidth(text)) return text.length;
  // Loading string-width takes a fifth of a short run, and colour alone does not need it.
  const plainText = stripVTControlCharacters(text);
  if (isSingleWidth(plainText)) return plainText.length;
  if (measureWidth === undefined) {
    const load: (name: 'string-width') => { default: typeof stringWidth } = createRequire(import.meta.url);
    measureWidth = load('string-width').default;
  }
  return measureWidth(text);
}

export function getMaxWidth(texts: readonly string[]): number {
  return texts.reduce((max, text) => Math.max(max, getDisplayWidth(text)), 0);
}

export function padEnd(text: string, width: number): string {
  return text + ' '.repeat(Math.max(0, width - getDisplayWidth(text)));
}

export function padStart(text: string, width: number): string {
  return ' '.repeat(Math.max(0, width - getDisplayWidth(text))) + text;
}

/** Returns the leading `characters` that fit in `width`. */
function takeFitting(characters: Iterable<string>, width: number): string[] {
  const result: string[] = [];
  let usedWidth = 0;
  for (const character of characters) {
    usedWidth += getDisplayWidth(character);
    if (usedWidth > width) break;
    result.push(character);
  }
  return result;
}

function takeHead(text: string, width: number): string {
  // Check one extra character, since a combining mark may follow.
  if (isSingleWidth(text.slice(0, Math.max(width, 0) + 1))) return text.slice(0, Math.max(width, 0));
  return takeFitting(text, width).join('');
}

function takeTail(text: string, width: number): string {
  if (isSingleWidth(text)) return text.slice(Math.max(text.length - width, 0));
  return takeFitting(Array.from(text).reverse(), width).reverse().join('');
}

export function truncateEnd(text: string, width: number): string {
  return getDisplayWidth(text) <= width ? text : `${takeHead(text, width - 1).trimEnd()}…`;
}

/** Keeps both ends, since pod and file names differ at the end: `cluster-ver…-x2k4q`. */
export function truncateMiddle(text: string, width: number, tailWidth = Math.floor(width / 2)): string {
  if (getDisplayWidth(text) <= width) return text;
  const tail = takeTail(text, Math.min(tailWidth, width - 1));
  return `${takeHead(text, width - 1 - getDisplayWidth(tail))}…${tail}`;
}

/** Breaks at spaces, and inside a word only when it is wider than a line. */
export function wrapText(text: string, width: number): string[] {
  const lines: string[] = [];
  let line: string | null = null;
  let usedWidth = 0;
  for (const word of text.split(' ')) {
    const wordWidth = getDisplayWidth(word);
    if (line !== null && usedWidth + 1 + wordWidth <= width) {
      line += ` ${word}`;
      usedWidth += 1 + wordWidth;
      continue;
    }
    for (const segment of wordWidth <= width ? [word] : splitLongWord(word, width)) {
      if (line) lines.push(line.trimEnd());
      line = segment;
    }
    usedWidth = getDisplayWidth(line ?? '');
  }
  return [...lines, (line ?? '').trimEnd()];
}

function splitLongWord(word: string, width: number): string[] {
  const segments: string[] = [];
  for (let start = 0; start < word.length;) {
    const segment = takeHead(word.slice(start), Math.max(width, 2));
    // Paths, URLs and qualified names read best when broken after a separator.
    const separator = start + segment.length < word.length ? segment.search(/[/,.-][^/,.-]*$/) : -1;
    const length = separator > segment.length / 2 ? separator + 1 : segment.length;
    segments.push(segment.slice(0, length));
    start += length;
  }
  return segments;
}

/** Wraps `text` after `prefix`, which may be colorized, and indents subsequent lines to the prefix's width. */
export function wrapWithHangingIndent(prefix: string, text: string, width: number, colorize = noColor): string[] {
  const indent = ' '.repeat(getDisplayWidth(prefix));
  return wrapText(text, width - indent.length).map((line, index) => (index === 0 ? prefix : indent) + colorize(line));
}
