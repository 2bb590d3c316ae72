import { sanitize } from '../sanitize.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import type { Style } from './style.ts';
import { getDisplayWidth, wrapWithHangingIndent } from './width.ts';

/** The output settings that a text renderer needs. */
export interface Terminal {
  /** In columns. */
  width: number;
  style: Style;
  clock: TimeFormatter;
}

/** Converts a result to lines. A renderer that is called page by page keeps state between calls. */
export type Renderer<Result> = (result: Result) => Iterable<string>;

/** Longer lines are hard to read, however wide the terminal is. */
export const MAX_LINE_WIDTH = 120;
const NO_BREAK_SPACE = '\xa0';
const CODE_SPAN_PATTERN = /`[^`]+`/g;
const SPACE_BEFORE_UNIT_PATTERN = /(?<=\d) (?=(?:µs|ms|s|min|h|UTC|errors?|warnings?|notes?)\b)/g;

/** Sanitizes and wraps `text` after `prefix`. A command in backticks is kept on one line if it fits, for pasting. */
export function wrapProse(prefix: string, text: string, { width, style }: Terminal): string[] {
  const lineWidth = Math.min(width, MAX_LINE_WIDTH);
  const availableWidth = lineWidth - getDisplayWidth(prefix);
  const protectedText = sanitize(text)
    .replace(CODE_SPAN_PATTERN, (code) => (code.length < availableWidth ? code.replaceAll(' ', NO_BREAK_SPACE) : code))
    .replace(SPACE_BEFORE_UNIT_PATTERN, NO_BREAK_SPACE);
  return wrapWithHangingIndent(prefix, protectedText, lineWidth, (line) =>
    line.replaceAll(NO_BREAK_SPACE, ' ').replace(CODE_SPAN_PATTERN, (code) => style.code(code)),
  );
}
