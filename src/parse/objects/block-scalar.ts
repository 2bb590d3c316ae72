import { tryParseJson } from '../../util/json.ts';

/** Tabs, carriage returns and trailing spaces have special rules, so they are left to the YAML library. */
const IRREGULAR_WHITESPACE_PATTERN = /[\t\r]| \n|[ \n]$/;
const NON_PLAIN_SCALAR_PATTERN = /^[-?:,[\]{}#&*!|>'"%@`\s]|:(?:\s|$)|\s#/;
const SMALL_INTEGER_PATTERN = /^(?:0|-?[1-9]\d{0,14})$/;
const NON_STRING_SCALAR_PATTERN =
  /^(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|0[xo][\da-f]+|[-+]?\.(?:inf|nan)|null|true|false|~)$/i;
/** A scalar that starts with a space, as a truncated log may, has an explicit indentation digit. */
const LITERAL_HEADER_PATTERN = /^\|(?:([-+]?)\n( +)\S|([1-9])([-+]?)\n(?=\s*\S))/;

/**
 * Parses a scalar in a style that kubectl writes. `raw` excludes the final newline. Returns undefined for any other
 * style.
 */
export function readScalar(raw: string, indent: number): unknown {
  if (raw[0] === '|') return readLiteralScalar(raw, indent);
  if (raw === '' || IRREGULAR_WHITESPACE_PATTERN.test(raw)) return undefined;
  if (raw[0] === '"') return readDoubleQuotedScalar(raw);
  if (raw[0] === "'") return readSingleQuotedScalar(raw);
  if (raw === '{}') return {};
  if (raw === '[]') return [];
  return readPlainScalar(raw);
}

function readPlainScalar(raw: string): unknown {
  if (raw === 'null') return null;
  if (raw === 'true' || raw === 'false') return raw === 'true';
  if (SMALL_INTEGER_PATTERN.test(raw)) return Number(raw);
  return NON_PLAIN_SCALAR_PATTERN.test(raw) || NON_STRING_SCALAR_PATTERN.test(raw) ? undefined : foldLineBreaks(raw);
}

function readSingleQuotedScalar(raw: string): string | undefined {
  const body = raw.slice(1, -1);
  if (raw.length < 2 || !raw.endsWith("'") || body.replaceAll("''", '').includes("'")) return undefined;
  return foldLineBreaks(body).replaceAll("''", "'");
}

/** Once its lines are joined, the usual double-quoted scalar is a JSON string. */
function readDoubleQuotedScalar(raw: string): unknown {
  if (!raw.includes('\n')) return tryParseJson(raw);
  const joined = raw.replace(/\\\n +|\\.|\n +/g, (match) => {
    if (match[1] === '\n') return '';
    return match[0] === '\n' || match === '\\ ' ? ' ' : match;
  });
  return tryParseJson(joined);
}

function readLiteralScalar(raw: string, indent: number): string | undefined {
  const [, plainChomping, firstIndentation, digit, chomping = plainChomping] = LITERAL_HEADER_PATTERN.exec(raw) ?? [];
  const indentation = digit === undefined ? firstIndentation : ' '.repeat(indent + Number(digit));
  if (indentation === undefined || raw.includes('\r')) return undefined;
  if (chomping !== '+' && /\s/.test(raw.slice(-1))) return undefined;
  const lines = raw.split('\n').slice(1);
  if (!lines.every((line) => line === '' || line.startsWith(indentation))) return undefined;
  return lines.map((line) => line.slice(indentation.length)).join('\n') + (chomping === '-' ? '' : '\n');
}

/** Applies YAML line folding: the first line break becomes a space, or is dropped if blank lines follow it. */
function foldLineBreaks(text: string): string {
  return text.includes('\n') ? text.replace(/\n(\n*) */g, (_, blankLines: string) => blankLines || ' ') : text;
}
