/** Joins each multi-line message into one line, so that the error parsers can match it. */

import type { PastedLine } from '../line.ts';
import { hasClassifierKeyword } from '../logs/classifiers/index.ts';

const MAX_LINE_COUNT = 200;

/** Returns the joined message and the number of lines consumed, or null if no message starts at `lines[0]`. */
type MessageJoiner = (lines: readonly string[]) => { text: string; length: number } | null;

const YAML_MESSAGE_PATTERN = /^([ >]*(?:- )?)(?:[a-z]\w*(?:Message|Payload|Error)|message|msg): (?![|>][\d+-]{0,2}$)\S/;

/** YAML folds a long value at its spaces, or in double quotes also at a backslash. */
const joinFoldedYaml: MessageJoiner = ([first = '', ...rest]) => {
  const indent = YAML_MESSAGE_PATTERN.exec(first)?.[1]?.length ?? 0;
  const end = rest.findIndex((line) => line.search(/[^ >]/) <= indent);
  const continuationLines = rest.slice(0, end === -1 ? undefined : end).map((line) => line.replace(/^[ >]+/, ''));
  const appendLine = (text: string, line: string) =>
    text.endsWith('\\') ? text.slice(0, -1) + line.replace(/^\\ /, ' ') : `${text.trimEnd()} ${line}`;
  const text = continuationLines.reduce(appendLine, first);
  return hasClassifierKeyword(text) ? { text, length: continuationLines.length + 1 } : null;
};

const DENIAL_PREFIX_PATTERN = /denied the request: ?$/;
const KYVERNO_BLOCKED_PATTERN = /^(?:resource|policy) \S+ (?:was blocked due to|for resource (?:violation|error))/;
const POLICY_LINE_PATTERN = /^(?:\s|[\w.-]+:\s*$|$)/;
const DASH_ROW_PATTERN = /^\s*-{20,}\s*$/;

/** Kyverno explains a denial in paragraphs below it, and ingress-nginx between two rows of dashes. */
const joinDenialExplanation: MessageJoiner = (lines) => {
  const start = lines.findIndex((line, index) => index > 0 && line.trim() !== '');
  const firstDetailLine = lines[start]?.trim() ?? '';
  if (!KYVERNO_BLOCKED_PATTERN.test(firstDetailLine) && !DASH_ROW_PATTERN.test(firstDetailLine)) return null;
  const isEndLine = (line: string) =>
    DASH_ROW_PATTERN.test(firstDetailLine) ? /^\s*(?:-{20}|```|$)/.test(line) : !POLICY_LINE_PATTERN.test(line);
  const end = lines.findIndex((line, index) => index > start && isEndLine(line));
  const [denial = '', ...rest] = lines.slice(0, end === -1 ? undefined : end);
  const detailLines = rest.map((line) => line.trim()).filter((line) => line !== '' && !DASH_ROW_PATTERN.test(line));
  return { text: [denial.trimEnd(), ...detailLines].join(' '), length: rest.length + 1 };
};

function findJoiner(text: string): MessageJoiner | null {
  if (DENIAL_PREFIX_PATTERN.test(text)) return joinDenialExplanation;
  return YAML_MESSAGE_PATTERN.test(text) ? joinFoldedYaml : null;
}

export function joinMessages(lines: readonly PastedLine[]): PastedLine[] {
  let nextIndex = 0;
  return lines.flatMap((line, index) => {
    if (index < nextIndex) return [];
    const joiner = findJoiner(line.text);
    const joined = joiner?.(lines.slice(index, index + MAX_LINE_COUNT).map(({ text }) => text));
    nextIndex = index + (joined?.length ?? 1);
    if (!joined) return line;
    // Blank lines preserve the line numbers of a document's items, but after a top-level key one would end the object.
    const blankedLines = joiner === joinFoldedYaml && /^[a-z]/.test(line.text) ? [] : lines.slice(index + 1, nextIndex);
    return [{ ...line, text: joined.text }, ...blankedLines.map(({ lineNumber }) => ({ text: '', lineNumber }))];
  });
}
