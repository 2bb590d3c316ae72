/** Finds values whose key marks them as credentials, in JSON, YAML, flags, logfmt and Go struct dumps. */

import { findMatchEnd } from '../regex.ts';
import { isHarmlessValue } from './harmless.ts';
import {
  isLookupKey,
  isPasswordName,
  isQualifiedKeyName,
  isSecretName,
  isVariableName,
  suggestsSecret,
} from './names.ts';
import type { Span } from './spans.ts';

/** Matches the last word of every name that can denote a credential. */
const NAME_SUFFIX_PATTERN =
  /(?:(?:password|secret_key)(?:\d|[_.][a-z\d]{1,8})|pass(?:w(?:or)?d|phrase|code)?|pwd?|psk|token|secret|key|data|credentials?|secret[_-]id|auth|cfg|json|_(?:salt|pin|pat|seed|otp|dsn))(?![\w.-])/gi;
const NAME_CHARACTER_PATTERN = /[\w.-]/;
const MAX_NAME_LENGTH = 64;

export const QUOTE_PATTERN = String.raw`(?:\\{0,7}["'])`;
const WHITESPACE_PATTERN = String.raw`(?:\s|\\[nt]){0,40}`;
/** Go prints a header as `Name:[value]`; this excludes byte slices and structs, which also use brackets. */
const HEADER_LIST_PATTERN = String.raw`(?<=:)\[(?![\d ]{1,4096}\]|[[\]{])`;
export const GO_TYPE_PATTERN = String.raw`(?:(?:string|\[\]uint8|\[\]byte)\(|\(string\) \(len=\d+\) |\[(?=${QUOTE_PATTERN})|${HEADER_LIST_PATTERN})?`;

/** Matches between the name and the value in `"name": "X", "value": `. A diff repeats it with `+` or `-`. */
export const VALUE_FIELD_PATTERN = `${QUOTE_PATTERN}?,?${WHITESPACE_PATTERN}(?:[-+]${WHITESPACE_PATTERN})?${QUOTE_PATTERN}?[Vv]alue${QUOTE_PATTERN}?: *`;
const NEXT_VALUE_FIELD_PATTERN = new RegExp(VALUE_FIELD_PATTERN, 'y');
const ASSIGNMENT_PATTERN = new RegExp(
  String.raw`(?:${VALUE_FIELD_PATTERN}|\]?: Invalid value: |${QUOTE_PATTERN}?(?:\]? ?=>?| ?:|%3D|\\u003d)[ \t]*)${GO_TYPE_PATTERN}`,
  'y',
);
/** Matches the separator between a flag and its value, on a command line or in an argument list. */
const ARGUMENT_SEPARATOR_PATTERN = new RegExp(String.raw` (?=[^\s-])|${QUOTE_PATTERN}, ?(?=${QUOTE_PATTERN}[^-])`, 'y');
const OPENING_QUOTE_PATTERN = new RegExp(QUOTE_PATTERN, 'y');
const UNQUOTED_VALUE_PATTERN = /(?:[^\s"'\\,;&}\])]+|[,;&}\])](?![\s"'\\,}\])]|$|[\w.-]{1,40}[=:])){1,256}/y;
/** Go's `%+v` does not quote a value with spaces. The value ends at the next field or at the end of the struct. */
const GO_FIELD_REMAINDER_PATTERN = /(?: [^\s:{}]{1,64}){1,8}?(?= [A-Z]\w{0,40}:|\})/y;
const BYTE_ARRAY_PATTERN = /(?:\[\](?:uint8|byte))?[[{](?=\d)[\da-fx, ]+/y;
const BLOCK_SCALAR_PATTERN = /[|>][-+]?(?:(\n +)[^\n]*(?:\n?\1[^\n]*){0,4096}|\s+\S+)/y;

const NON_SECRET_VALUE_PATTERN =
  /^(?:\*?true|\*?false|null|nil|none|\*+|\[?redacted\]?|<(?:nil|redacted|masked|secret|none|\d).*)$/is;
const KUBERNETES_NAME_PATTERN = /^(?:[a-z\d.-]+\/)?[a-z\d.-]+:?$|^0x[\da-f]+$/;
const WORD_PATTERN = /^[A-Za-z][a-z./-]*[:.]?$/;
const ERROR_FIRST_WORD_PATTERN =
  /^(?:a|an|the|no|not|must|cannot|could|unable|failed|error|invalid|unexpected|context|secrets?|object|configmap|open|read|dial|get|post|permission|required|missing|empty|expired|forbidden|unauthorized|timeout|eof)[:.]?$/i;

export function* findSecretsByName(text: string): Generator<Span> {
  NAME_SUFFIX_PATTERN.lastIndex = 0;
  while (NAME_SUFFIX_PATTERN.test(text)) {
    const nameEnd = NAME_SUFFIX_PATTERN.lastIndex;
    let span = findSecretAfterName(text, nameEnd);
    while (span !== null) {
      yield span;
      const end: number = span[1];
      NAME_SUFFIX_PATTERN.lastIndex = end;
      const next = findMatchEnd(NEXT_VALUE_FIELD_PATTERN, text, end);
      span = next === end ? null : findValueSpan(text, next);
    }
  }
}

/** Returns the predicate for the values that are shown under `name`, or null if all are. */
function getHarmlessPredicate(name: string): ((value: string) => boolean) | null {
  if (isSecretName(name)) return () => false;
  if (isVariableName(name) && name.includes('_') && suggestsSecret(name))
    return (value) => isHarmlessValue(value, name);
  if (isQualifiedKeyName(name)) return isLookupKey;
  if (!/secret$|^auth$/i.test(name)) return null;
  return (value) => KUBERNETES_NAME_PATTERN.test(value) || WORD_PATTERN.test(value);
}

function findSecretAfterName(text: string, nameEnd: number): Span | null {
  let nameStart = nameEnd;
  while (nameEnd - nameStart < MAX_NAME_LENGTH && NAME_CHARACTER_PATTERN.test(text.charAt(nameStart - 1))) nameStart--;
  const name = text.slice(nameStart, nameEnd);
  const isHarmless = getHarmlessPredicate(name);
  if (isHarmless === null) return null;

  const argumentStart = /^-(?:-|pass)/.test(name) ? findMatchEnd(ARGUMENT_SEPARATOR_PATTERN, text, nameEnd) : nameEnd;
  const isFlag = argumentStart > nameEnd;
  const start = isFlag ? argumentStart : findMatchEnd(ASSIGNMENT_PATTERN, text, nameEnd);
  if (start === nameEnd) return null;
  const separator = text.slice(nameEnd, start);
  const precedingCharacter = text.charAt(nameStart - 1);
  // Part of a longer name, such as a service account's or an image's.
  if (separator === ':' && (precedingCharacter === ':' || precedingCharacter === '/')) return null;

  const span = findValueSpan(text, start);
  if (span === null) return null;
  const value = text.slice(...span);
  if (NON_SECRET_VALUE_PATTERN.test(value) || (/credentials?$|^pwd$/i.test(name) && value.startsWith('/'))) return null;
  // MySQL's "using password: YES" says only whether one was sent.
  if (isHarmless(value) || /^(?:YES|NO)\)?$/.test(value)) return null;
  if (separator === ':' && span[0] === start && /^[A-Z]/.test(name))
    return [start, findMatchEnd(GO_FIELD_REMAINDER_PATTERN, text, span[1])];
  const mayBeProse = span[0] === start && (isFlag || /^[\\"']* ?: +$/.test(separator));
  const isStrict = isPasswordName(name) && precedingCharacter !== '/' && !/^pass$/i.test(name);
  return mayBeProse && isProse(value, text.charAt(span[1]), isStrict) ? null : span;
}

/** True if `value` starts a phrase (`token: context canceled`). `isStrict` is for a password, which can be any word. */
function isProse(value: string, nextCharacter: string, isStrict: boolean): boolean {
  if (ERROR_FIRST_WORD_PATTERN.test(value) || /^[A-Za-z]+:$/.test(value)) return true;
  return !isStrict && WORD_PATTERN.test(value) && nextCharacter === ' ';
}

export function findValueSpan(text: string, start: number): Span | null {
  const contentStart = findMatchEnd(OPENING_QUOTE_PATTERN, text, start);
  if (contentStart > start) {
    const end = findClosingQuote(text, text.slice(start, contentStart), contentStart);
    return end > contentStart ? [contentStart, end] : null;
  }
  for (const pattern of [BYTE_ARRAY_PATTERN, BLOCK_SCALAR_PATTERN]) {
    const end = findMatchEnd(pattern, text, start);
    if (end > start) return [start, end];
  }
  // Skip a nested struct; its fields are scanned separately.
  if (/^(?:[[{(&]|map\[)/.test(text.slice(start, start + 4))) return null;
  const end = findMatchEnd(UNQUOTED_VALUE_PATTERN, text, start);
  return end > start ? [start, end] : null;
}

/** Returns `text.length` if `text` is truncated before the closing quote. */
export function findClosingQuote(text: string, quote: string, from: number): number {
  let offset = text.indexOf(quote, from);
  while (offset > from && text[offset - 1] === '\\') offset = text.indexOf(quote, offset + 1);
  return offset === -1 ? text.length : offset;
}

const DATA_FIELD_PATTERN = new RegExp(
  String.raw`(?:\b|\\n)(?:string)?data${QUOTE_PATTERN}?: ?(?:map\[string\](?:\[\]\w+|string|interface ?\{\}|any)|map)?`,
  'gi',
);
const YAML_ENTRIES_PATTERN =
  /(?:(?:\s|\\n){1,80}(?!(?:kind|metadata|type|apiVersion|immutable|stringData):)[\w.-]+: (?:[|>]-?\s+)?(?:"[^"]*"|[^\s\\]+)){1,4096}/y;

/** Yields all data of a printed Secret, whatever its keys, and of a rejected patch, which does not name the kind. */
export function* findSecretDataSpans(text: string): Generator<Span> {
  if (!/\bSecret\b|\bsecrets? |stringData|patch: Invalid value/.test(text)) return;
  const isManifest = text.includes('kind: Secret');
  DATA_FIELD_PATTERN.lastIndex = 0;
  while (DATA_FIELD_PATTERN.test(text)) {
    const start = DATA_FIELD_PATTERN.lastIndex;
    const isBracketed = text[start] === '{' || text[start] === '[';
    const span: Span = isBracketed ? [start + 1, findClosingBracket(text, start)] : findYamlEntriesSpan(text, start);
    if (span[1] <= span[0]) continue;
    if (isBracketed || isManifest) yield span;
    DATA_FIELD_PATTERN.lastIndex = span[1];
  }
}

function findYamlEntriesSpan(text: string, start: number): Span {
  return [start, findMatchEnd(YAML_ENTRIES_PATTERN, text, text[start - 1] === ' ' ? start - 1 : start)];
}

function findClosingBracket(text: string, openingOffset: number): number {
  let depth = 0;
  for (let offset = openingOffset; offset < text.length; offset++) {
    const character = text[offset];
    if (character === '"' && text[offset - 1] !== '\\') offset = findClosingQuote(text, '"', offset + 1);
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return offset;
  }
  return text.length;
}
