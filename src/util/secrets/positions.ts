/** Finds the values of environment variables, arguments and ConfigMap data in a logged object, patch or diff. */

import { findMatchEnd } from '../regex.ts';
import { findArgumentSecret, isHarmlessValue } from './harmless.ts';
import { isSensitivePair } from './names.ts';
import type { Span } from './spans.ts';
import { findClosingQuote, findValueSpan, GO_TYPE_PATTERN, QUOTE_PATTERN, VALUE_FIELD_PATTERN } from './values.ts';

export function* findPositionalSecrets(text: string): Generator<Span> {
  if (text.includes('alue')) yield* findValueFields(text);
  if (text.includes('?') && HTTP_HANDLER.test(text)) yield* findQueryValues(text);
  yield* findAssignments(text);
  yield* findCollections(text);
  if (text.includes('command ')) yield* findQuotedCommands(text);
}

/** A probe or lifecycle hook, in a spec or in a message of the kubelet. */
const HTTP_HANDLER = /httpGet|probe (?:failed|errored|warning)|probeType|lifecycle hook/i;

export function* findQueryValues(text: string): Generator<Span> {
  for (const { 0: parameter, 1: name = '', 2: value = '', index } of text.matchAll(
    /[?&]([\w.-]{1,64})=([^\s&"'\\,)}]+)/g,
  ))
    if (!isHarmlessValue(value, name)) yield [index + parameter.length - value.length, index + parameter.length];
}

/** The kubelet's message for a failed exec probe or lifecycle hook. */
const QUOTED_COMMAND = /(?<=\bcommand \\{0,7}["'])[^\n]{1,4096}?(?=\\{0,7}["'] (?:exited with|timed out))/g;

function* findQuotedCommands(text: string): Generator<Span> {
  for (const { 0: command, index } of text.matchAll(QUOTED_COMMAND)) {
    let previous = 'command';
    for (const { 0: argument, index: start } of command.matchAll(/\S+/g)) {
      const secretOffset = findArgumentSecret(argument, previous);
      if (secretOffset !== null) yield [index + start + secretOffset, index + start + argument.length];
      previous = argument;
    }
  }
}

/** A `name` field, or the `path` of a JSON Patch operation, that a `value` follows; or a diff's line for a `value`. */
const VALUE_OWNER = new RegExp(
  [
    String.raw`(?:\b|(?<=\\[nt]))[Nn]ame${QUOTE_PATTERN}?: *${GO_TYPE_PATTERN}${QUOTE_PATTERN}?([\w.-]{1,253})(?:${QUOTE_PATTERN}\))?(?=${VALUE_FIELD_PATTERN})`,
    String.raw`path${QUOTE_PATTERN}: ?${QUOTE_PATTERN}[\w/.~-]{0,200}/(?:env|args|command|data)/[\w/.~-]{1,253}(?=${VALUE_FIELD_PATTERN})`,
    String.raw`(?<=^|\s|\\n)(?=[-+](?:\s|\\t){1,40}${QUOTE_PATTERN}?[Vv]alue${QUOTE_PATTERN}?:)`,
  ].join('|'),
  'g',
);
const NEXT_VALUE = new RegExp(String.raw`(?:${QUOTE_PATTERN}\))?${VALUE_FIELD_PATTERN}${GO_TYPE_PATTERN}`, 'y');
const VARIABLE_LIST = /(?:[Ee]nv(?:s|Vars?|ironment)?|[Hh]eaders?|[Aa]rgs)\\*["']?[:{]/;
const REST_OF_LINE = /[^\n"\\]*(?=\n|\\n|$)/y;

function* findValueFields(text: string): Generator<Span> {
  if (!/[Vv]alue\\*["']?:/.test(text)) return;
  const listStart = text.search(VARIABLE_LIST);
  let offset = 0;
  for (const match of text.matchAll(VALUE_OWNER)) {
    if (match.index < offset) continue;
    offset = match.index + match[0].length;
    for (
      let start = findMatchEnd(NEXT_VALUE, text, offset);
      start > offset;
      start = findMatchEnd(NEXT_VALUE, text, offset)
    ) {
      const span = text[start] === ',' ? null : findValueSpan(text, start);
      if (span === null) break;
      // An unquoted YAML scalar on its own line can contain spaces.
      if (span[0] === start && /(?:\n|\\n)[-+ ]* value: $/.test(text.slice(Math.max(start - 60, 0), start)))
        span[1] = findMatchEnd(REST_OF_LINE, text, span[1]);
      const [name = null, value] = [match[1], text.slice(...span)];
      const isVariable = name === null || (listStart >= 0 && listStart < start) || isSensitivePair(name, value);
      if (isVariable && !isHarmlessValue(value, name)) yield span;
      offset = span[1];
    }
  }
}

const VARIABLE_ASSIGNMENT =
  /\b(?:[A-Z][A-Z\d]{0,63}_[A-Z\d_]{1,63}|(?<=\b(?:env|export) )[A-Z][A-Z\d]{0,63})=(?![\s,;]|\\*["'](?:[,}\]]|$)|$)/g;

export function* findAssignments(text: string): Generator<Span> {
  let offset = 0;
  for (const { 0: assignment, index } of text.matchAll(VARIABLE_ASSIGNMENT)) {
    const span = index < offset ? null : findValueSpan(text, index + assignment.length);
    if (span === null) continue;
    if (!isHarmlessValue(text.slice(...span), assignment.slice(0, -1))) yield span;
    offset = span[1];
  }
}

const COLLECTION = new RegExp(
  String.raw`(?:([Aa]rgs|[Cc]ommand)|Data|(?<=^|\W|\\[nt])data)${QUOTE_PATTERN}?: {0,40}(?:(?:\[\]|map\[string\])(?:string|any|interface ?\{\})|map)?(?:[[{]|(?=\n|\\n))|(lifecycle hook \(|execCommand=)\[`,
  'g',
);
const CONFIG_MAP = /config ?map|Data: +map\[string\]string|(?:^|\n)data:\n/i;

function* findCollections(text: string): Generator<Span> {
  let offset = 0;
  let hasConfigMap: boolean | undefined;
  for (const { 0: opening, 1: key, 2: hook, index } of text.matchAll(COLLECTION)) {
    const argumentsKey = hook === undefined ? key?.toLowerCase() : 'command';
    if (index < offset) continue;
    if (argumentsKey === undefined && !(hasConfigMap ??= CONFIG_MAP.test(text))) continue;
    const start = index + opening.length;
    const isList = argumentsKey !== undefined && /\[\]|(?<!map)\[$/.test(opening);
    const items = /[[{]$/.test(opening) ? scanBracketedItems(text, start, isList) : scanYamlItems(text, start, index);
    let previous = argumentsKey ?? '';
    for (const { span, isKey } of items) {
      const item = text.slice(...span);
      offset = span[1];
      if (isKey) previous = item;
      else if (argumentsKey !== undefined) {
        const secretOffset = findArgumentSecret(item, previous);
        if (secretOffset !== null) yield [span[0] + secretOffset, span[1]];
        // In a diff, the removed and the added value follow the same flag.
        if (item.startsWith('-') || !/[-+]\s+\W{1,8}$/.test(getPrefix(text, span))) previous = item;
      } else if (!isHarmlessValue(item, previous)) yield span;
    }
  }
}

const getPrefix = (text: string, [start]: Span) => text.slice(Math.max(start - 40, 0), start);

interface Item {
  span: Span;
  isKey: boolean;
}

/** A comment or a type that go-cmp prints, an escape, a quote, a bracket, a bare key, or a bare word. */
const TOKEN = new RegExp(
  String.raw`\.\.\. // \d+ identical \w+|strings\.Join|\bstring\(|\\[nt]|\\u00a0|(${QUOTE_PATTERN}|\x60)|([[{])|([\]}])|([\w.-]{1,253}):(?!//|\d)|(?![-+](?:\s|\\[tu]))([^\s"'\x60\\,()[\]{}:][^\s"'\\,[\]{}]*)`,
  'g',
);
const REST_OF_WORD = /[^\s"'\\,[\]{}]*/y;

/** Yields the strings between the opening bracket before `start` and its closing bracket. A list has no bare keys. */
function* scanBracketedItems(text: string, start: number, isList: boolean): Generator<Item> {
  for (let offset = start, depth = 1; depth > 0;) {
    TOKEN.lastIndex = offset;
    const match = TOKEN.exec(text);
    if (match === null) return;
    const [, quote, opening, closing, key, word] = match;
    offset = TOKEN.lastIndex;
    if (quote !== undefined) {
      const span: Span = [offset, findClosingQuote(text, quote, offset)];
      offset = span[1] + quote.length;
      yield { span, isKey: text[offset] === ':' };
    } else if (opening !== undefined) depth++;
    else if (closing !== undefined) depth--;
    else if (key !== undefined && !isList) yield { span: [match.index, offset - 1], isKey: true };
    else if ((key ?? word) !== undefined) {
      offset = findMatchEnd(REST_OF_WORD, text, offset);
      yield { span: [match.index, offset], isKey: false };
    }
  }
}

const YAML_LINE = /(?:\n|\\n)([-+]?(?= ) *|)(- )?(?:([\w.-]{1,253}):(?: |(?=\n|\\n|$)))?([^\n]*?)(?=\n|\\n|$)/dy;

/** Yields the keys and scalars of the YAML block that starts at `start`, under the key at `keyOffset`. */
function* scanYamlItems(text: string, start: number, keyOffset: number): Generator<Item> {
  const keyIndent = /(?:^|\n|\\n)([-+ ]*)$/.exec(getPrefix(text, [keyOffset, start]))?.[1]?.length ?? 0;
  for (let offset = start; ;) {
    YAML_LINE.lastIndex = offset;
    const match = YAML_LINE.exec(text);
    if (match === null) return;
    offset = YAML_LINE.lastIndex;
    const [, indent = '', dash] = match;
    const isTopLevelItem = keyIndent === 0 && indent.startsWith('-');
    if (indent.length + Number(dash !== undefined) <= keyIndent && !isTopLevelItem) return;
    const [, , , key, value] = match.indices ?? [];
    if (key !== undefined) yield { span: key, isKey: true };
    if (value === undefined || /^[|>][-+]?$/.test(text.slice(...value))) continue;
    const isQuoted = /^".*"$/.test(text.slice(...value));
    yield { span: isQuoted ? [value[0] + 1, value[1] - 1] : value, isKey: false };
  }
}
