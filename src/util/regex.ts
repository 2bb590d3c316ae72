/** Matches a sticky `pattern` against `text` at offset `start`, or a global one from that offset. */
export function matchAt(pattern: RegExp, text: string, start: number): RegExpExecArray | null {
  pattern.lastIndex = start;
  return pattern.exec(text);
}

/** Returns the end offset of the match of the sticky `pattern` at `start`, or `start` if it does not match. */
export function findMatchEnd(pattern: RegExp, text: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(text) ? pattern.lastIndex : start;
}

/**
 * As `text.replace(pattern, …)` for a global `pattern`, where a null result of `getReplacement` keeps the match.
 * `String.prototype.replace` holds all matches in memory at once; this holds only the replaced ones.
 */
export function replaceMatches(
  text: string,
  pattern: RegExp,
  getReplacement: (match: RegExpExecArray) => string | null,
): string {
  let [result, offset] = ['', 0];
  for (const match of text.matchAll(pattern)) {
    const replacement = getReplacement(match);
    if (replacement === null || replacement === match[0]) continue;
    result += text.slice(offset, match.index) + replacement;
    offset = match.index + match[0].length;
  }
  return result + text.slice(offset);
}
