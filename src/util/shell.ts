// Control characters, bidirectional marks, and line and paragraph separators.
const UNPRINTABLE_PATTERN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;

/** Quotes and joins `words` into a command line that a shell parses back into the same words. */
export function formatShellCommand(words: readonly string[]): string {
  return words.map(quoteShellWord).join(' ');
}

function quoteShellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (!UNPRINTABLE_PATTERN.test(word)) return `'${word.replaceAll("'", String.raw`'\''`)}'`;
  return `$'${Array.from(word, escapeCharacter).join('')}'`;
}

function escapeCharacter(character: string): string {
  if (character === "'" || character === '\\') return `\\${character}`;
  if (!UNPRINTABLE_PATTERN.test(character)) return character;
  return Buffer.from(character).toHex().replace(/../g, '\\x$&');
}

const SHELL_WORD_PATTERN = /\$'((?:[^'\\]|\\.)*)'|'((?:[^']|'\\'')*)'|\S+/g;

/** The inverse of `formatShellCommand`. */
export function parseShellCommand(command: string): string[] {
  return Array.from(command.matchAll(SHELL_WORD_PATTERN), ([word, ansiQuoted, singleQuoted]) => {
    if (ansiQuoted !== undefined) return ansiQuoted.replace(/(?:\\x[0-9a-f]{2})+|\\./g, unescapeSequence);
    return singleQuoted?.replaceAll(String.raw`'\''`, "'") ?? word;
  });
}

function unescapeSequence(sequence: string): string {
  return sequence.length === 2 ? sequence.slice(1) : Buffer.from(sequence.replaceAll('\\x', ''), 'hex').toString();
}
