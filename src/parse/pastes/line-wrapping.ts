/** Restores lines that a terminal, a box or a mail client wrapped, or whose line breaks a web form removed. */
import { parseApiError } from '../../kubernetes/api-error.ts';
import { KLOG_HEADER, KLOG_TIMESTAMP_END } from '../../kubernetes/klog.ts';
import { getLast, type NonEmpty } from '../../util/collections.ts';
import { hasAuditMarker } from '../audit/forms/markers.ts';
import type { PastedLine } from '../line.ts';
import { hasClassifierKeyword } from '../logs/classifiers/index.ts';
import { isExceptionStart } from '../logs/exceptions.ts';
import { parseLogHeader } from '../logs/formats/index.ts';
import { parseKlogHeader } from '../logs/formats/klog.ts';
import { isPrefixedRecordStart } from '../wrappers/prefixes.ts';

const WRAP_WIDTH = { min: 40, max: 400 };
const MAX_ROW_COUNT = 200;
const QUOTE_PREFIX_PATTERN = /^(?:> ?){1,8}/;
/** Matches lines that never continue a wrapped line: markup, prompts, stack trace lines and a tool's own errors. */
const STANDALONE_LINE_PATTERN =
  /^(?:\t|\s*(?:$|```|\{(?:code|noformat|quote)|[$#] |[-*] |at \S+[(:]|File "|\.\.\.$|goroutine \d|panic: |fatal error: |\[signal |created by |Trace\[|Error(?::| from server)|Caused by: |Reason: |HTTP response |\S+\.go:\d+(?: \+0x\w+)?$))/;
const YAML_KEY_PATTERN = /^\s*(?:- )?(?!error|fatal)[a-z][\w./-]*:(?: |$)/;
const GO_FRAME_PATTERN = /^(?:main|runtime|[\w-]+\.[a-z.\d]+\/[\w./%-]+)\.[\w.*()[\]]+(?:\(.*\))?$/;
const TABLE_ROW_PATTERN = /\S(?:\t| {2}| \t)[ \t]*\S.*\S(?:\t| {2}| \t)[ \t]*\S/;
const INDENTED_KEY_PATTERN = /^\s+"?[\w./-]+"?:(?: |$)/;

export function rejoinWrappedLines(lines: readonly PastedLine[]): PastedLine[] {
  const repairedLines: PastedLine[] = [];
  for (let index = 0; index < lines.length;) {
    const first = lines[index];
    if (first === undefined) break;
    const quotePrefix = QUOTE_PREFIX_PATTERN.exec(first.text)?.[0] ?? '';
    const rows: NonEmpty<string> = [first.text.slice(quotePrefix.length)];
    for (let next = lines[++index]; next?.text.startsWith(quotePrefix); next = lines[++index]) {
      if (!isWrappedContinuation(rows, next.text.slice(quotePrefix.length))) break;
      rows.push(next.text.slice(quotePrefix.length));
    }
    const joinedText = rows.length > 1 ? joinWrappedRows(rows) : '';
    // Unless the joined text has a classifier keyword, keep the lines separate, since they may never have been one.
    if (hasClassifierKeyword(joinedText) && !hasAuditMarker(joinedText))
      repairedLines.push({ text: quotePrefix + joinedText, lineNumber: first.lineNumber });
    else repairedLines.push(...lines.slice(index - rows.length, index));
  }
  return repairedLines;
}

const KLOG_SEPARATOR_PATTERN = new RegExp(` (?=${KLOG_HEADER})`);

/** Splits klog entries whose line breaks were lost, unless one is older than the first and so is a quotation. */
export function splitConcatenatedEntries(line: PastedLine): PastedLine[] {
  if (parseKlogHeader(line.text) === null) return [line];
  const entries = line.text.split(KLOG_SEPARATOR_PATTERN);
  const [first = '', ...laterTimes] = entries.map((entry) => entry.slice(1, KLOG_TIMESTAMP_END));
  return laterTimes.every((time) => time > first) ? entries.map((text) => ({ ...line, text })) : [line];
}

function isWrappedContinuation(rows: NonEmpty<string>, next: string): boolean {
  const [first] = rows;
  const last = getLast(rows);
  const width = rows.reduce((maxWidth, { length }) => Math.max(maxWidth, length), next.length);
  if (rows.length === MAX_ROW_COUNT || width < WRAP_WIDTH.min || width > WRAP_WIDTH.max || first.startsWith('\t'))
    return false;
  // A wrapped row is short only if the next word did not fit.
  const [word = ''] = next.trimStart().split(' ', 1);
  const isIndented = measureIndent(next) > measureIndent(first) + 1;
  if (last.length + 1 + word.length < width - (isIndented ? 20 : 0)) return false;
  if (rows.length > 1 && isHardWrapped(rows, next)) return true;
  if (isNewLineStart(next, first)) return false;
  const isInQuotes = rows.join('').split('"').length % 2 === 0;
  // Nothing follows an entry's closing brace, or "leader election lost".
  if (!isInQuotes && /(?:"\}|election lost)$/.test(last) && /^\s*\w/.test(next)) return false;
  const isNestedValue = () => INDENTED_KEY_PATTERN.test(next) || /(?:^\s*\S+:|[{[|>]-?)$/.test(last);
  if (measureIndent(next) > 1 && !isInQuotes && isNestedValue()) return false;
  // A capitalized row is more likely a comment, unless the previous row ended mid-phrase.
  if (/^[A-Z][a-z]* [a-z]+ [^"]*$/.test(next) && !isInQuotes && !/[:,]$/.test(last)) return false;
  return !(hasErrorObjectName(next) && hasErrorObjectName(last));
}

/** A terminal wraps at one exact width, so another row of that width is a continuation regardless of its content. */
function isHardWrapped(rows: NonEmpty<string>, next: string): boolean {
  return rows.every(({ length }) => length === next.length) && !hasSimilarPrefix(next, rows[0]) && !hasTimestamp(next);
}

function isNewLineStart(next: string, first: string): boolean {
  if (YAML_KEY_PATTERN.test(first) && YAML_KEY_PATTERN.test(next)) return true;
  if (STANDALONE_LINE_PATTERN.test(next) || GO_FRAME_PATTERN.test(next) || TABLE_ROW_PATTERN.test(next)) return true;
  if (hasSimilarPrefix(next, first)) return true;
  const text = next.trimStart();
  if (text.startsWith('{"')) return parseLogHeader(text) !== null || first.trimEnd().endsWith('}');
  return isPrefixedRecordStart(text) || parseLogHeader(text) !== null || isExceptionStart(text);
}

function hasTimestamp(text: string): boolean {
  return /^\S*\s?\d\d:\d\d:\d\d/.test(text) || Boolean(parseLogHeader(text)?.timestamp);
}

/** True if `a` and `b` start with the same text apart from digits, as the lines of one program do. */
function hasSimilarPrefix(a: string, b: string): boolean {
  const normalizePrefix = (text: string) => text.slice(0, 12).replace(/\d/g, '0');
  return a.trim() !== '' && normalizePrefix(a) === normalizePrefix(b) && measureIndent(a) < 6;
}

function hasErrorObjectName(text: string): boolean {
  return Boolean(parseApiError(text)?.object?.name);
}

function measureIndent(text: string): number {
  return text.length - text.trimStart().length;
}

/** The words in Kubernetes errors. A misplaced space matters only in these and in names. */
const ERROR_VOCABULARY = new Set(
  `a acquire admission against already an and any api apply are at available be because been being by call calling can
  cannot certificate changes client cluster condition conflict connection context create deadline delete deleted denied
  due election endpoints error exceeded exists expired failed field fields for forbidden found from fulfilled get group
  has immutable in internal invalid is latest leader lease limiter list lock lost many may modified namespace no not
  object occurred of on operation other out patch please pod pods post quota rate refused renew request requests
  resource retrieving returned scope server service spec than the throttling timed timeout to too try unable update
  updates user value version violates wait waited waiting watch webhook with your again`.split(/\s+/),
);

/** Decides whether each break between `rows` replaced a space or split a word, and joins them accordingly. */
function joinWrappedRows(rows: NonEmpty<string>): string {
  const widths = rows.slice(0, -1).map(({ length }) => length);
  const width = Math.max(...widths, rows.at(-1)?.length ?? 0);
  // A hard-wrapped row is one character short only if it ended in a space, which copying drops.
  const mayBeHardWrapped = widths.every((rowWidth) => rowWidth >= width - 1);
  const isHardWrapped = mayBeHardWrapped && widths.filter((rowWidth) => rowWidth === width).length >= 4;
  const indentation = /^ */.exec(rows[0])?.[0] ?? '';
  return rows.reduce((joinedText, row, index) => {
    const nextRow = row.startsWith(indentation) ? row.slice(indentation.length) : row;
    const isFull =
      mayBeHardWrapped && widths[index - 1] === width && !joinedText.endsWith(' ') && !nextRow.startsWith(' ');
    return isFull && (isHardWrapped || isMidWordBreak(joinedText, nextRow))
      ? joinedText + nextRow
      : `${joinedText.trimEnd()} ${nextRow.trimStart()}`;
  });
}

function isMidWordBreak(before: string, after: string): boolean {
  const left = before.slice(before.lastIndexOf(' ') + 1);
  const [right = ''] = after.split(' ', 1);
  const end = /[a-z]*$/i.exec(left)?.[0].toLowerCase() ?? '';
  const start = /^[a-z]*/i.exec(right)?.[0].toLowerCase() ?? '';
  if (/^[:,.;)\]}/=-]|^\\?"[:,}\]]*$/.test(right) || /[\\/.=({[-]$|^\\*"$/.test(left)) return true;
  // A quoted name has no spaces.
  const isInQuotedName = /^\\*"[^"]*$/.test(left) && /^[^"]*"[:,]?$/.test(right);
  if (isInQuotedName && !(ERROR_VOCABULARY.has(end) && ERROR_VOCABULARY.has(start))) return true;
  if (left.endsWith(':')) return /^[\d/]/.test(right) || left.endsWith('":');
  if (/[,;]$/.test(left)) return left.endsWith('",') && right.startsWith('"');
  if (end !== '' && start !== '' && ERROR_VOCABULARY.has(end + start)) return true;
  const isWord = (word: string, token: string) => ERROR_VOCABULARY.has(word) && /^\W*[a-z]+\W*$/i.test(token);
  return !isWord(end, left) && !isWord(start, right) && !left.endsWith('"') && !/^\\*"/.test(right);
}
