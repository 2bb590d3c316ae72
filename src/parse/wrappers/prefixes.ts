import { KLOG_PREFIX } from '../../kubernetes/klog.ts';
import { matchAt } from '../../util/regex.ts';
import type { Line } from '../line.ts';
import type { SourceRegistry } from './source-registry.ts';
import { parseIsoTimestamp, parseSyslogTimestamp } from './timestamps.ts';

/** A line as a container runtime stores it, which may be only part of the original line. */
export interface LinePart extends Line {
  stream: string | null;
  /** True if the line continues in a later part of the same stream. */
  isPartial: boolean;
}

const ISO_TIME = String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d`;
const SYSLOG_TIME = String.raw`[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d{1,9})?`;
/** The start of an audit event, a log entry or a wrapper. A prefix is stripped only if such a record follows. */
const RECORD = String.raw`(?:\{ ?"|${KLOG_PREFIX}|${ISO_TIME}|${SYSLOG_TIME} |(?:time|ts|level)=|\d{4}/\d\d/\d\d \d|\d[\d.e+]{9,24}\t|\[pod/)`;
const RECORD_START_PATTERN = new RegExp(`^${RECORD}`);

const NAME = String.raw`[a-z][a-z\d.-]{0,252}`;
const LOG_FILE = String.raw`[^\s"{]{1,1024}?\.(?:log|txt|jsonl?|gz)(?:\.[\d-]{1,20})?(?:\.gz)?`;
const GREP_LOG_FILE_PATTERN = new RegExp(
  String.raw`^(${LOG_FILE})(?::(?:\d+:(?!\d\d:))?|-\d+-(?!\d\d-\d\d)|-(?=${RECORD}|[\s{}]))`,
);
const GREP_ANY_FILE_PATTERN = new RegExp(String.raw`^([^\s"{:]{1,1024}|\(standard input\)):(?:\d+:)?(?=${RECORD})`);
const GREP_LINE_NUMBER_PATTERN = new RegExp(String.raw`^\d{1,10}[:-](?=${RECORD})`);
const KUBECTL_PREFIX_PATTERN = /^\[pod\/([^\s/\]]{1,253})\/([^\s/\]]{1,253})\] ?/;
const NODE_PREFIX_PATTERN = new RegExp(`^([a-z\\d][a-z\\d.-]{0,252}) (?=${RECORD})`);
/** `stern` writes `[<namespace>] <pod> <container>`. */
const STERN_PREFIX_PATTERN = new RegExp(String.raw`^(?:(${NAME}) )?(?=[a-z\d.]*-)(${NAME}) (${NAME}) (?=${RECORD})`);
const CRI_PREFIX_PATTERN = /(stdout|stderr) ([PF])(?::\S*)?(?: |$)/y;
const JOURNAL_ORIGIN = String.raw`([\w.-]{1,253}) ([^\s:[]{1,128})`;
/** journalctl localizes the month name. Such a prefix yields no timestamp, but still identifies the host and unit. */
const LOCALIZED_TIME = String.raw`\S{2,5} [ \d]\d \d\d:\d\d:\d\d(?= \S+ \S+\[\d+\]:)`;
const JOURNAL_SHORT_PATTERN = new RegExp(
  String.raw`^(?:(${SYSLOG_TIME})|${LOCALIZED_TIME}) (${JOURNAL_ORIGIN})(?:\[\d+\])?:(?: |$)`,
);
/** The process ID is required here, since `word word:` after a timestamp is ordinary text. */
const JOURNAL_ISO_PATTERN = new RegExp(String.raw`(${JOURNAL_ORIGIN})\[\d+\]:(?: |$)`, 'y');

export function isRecordStart(text: string): boolean {
  return RECORD_START_PATTERN.test(text);
}

export function isPrefixedRecordStart(text: string): boolean {
  const patterns = [RECORD_START_PATTERN, GREP_LOG_FILE_PATTERN, GREP_ANY_FILE_PATTERN, GREP_LINE_NUMBER_PATTERN];
  return patterns.some((pattern) => pattern.test(text)) || parseNodePrefix(text) !== null;
}

/** Strips the prefixes of `part.text`, outermost first, and stores their information in `part`. */
export function stripPrefixes(part: LinePart, sources: SourceRegistry): void {
  if (stripTimestampPrefix(part, sources)) return;
  if (!isRecordStart(part.text)) {
    stripGrepPrefix(part, sources);
    if (!stripNodePrefix(part, sources)) stripSternPrefix(part, sources);
  }
  stripKubectlPrefix(part, sources);
  if (!stripTimestampPrefix(part, sources)) stripJournalPrefix(part, sources);
}

function stripGrepPrefix(part: LinePart, sources: SourceRegistry): void {
  const match =
    GREP_LINE_NUMBER_PATTERN.exec(part.text) ??
    GREP_LOG_FILE_PATTERN.exec(part.text) ??
    GREP_ANY_FILE_PATTERN.exec(part.text);
  if (match === null) return;
  const [prefix, path] = match;
  if (path !== undefined) part.source = sources.resolvePath(part.source, path);
  part.text = part.text.slice(prefix.length);
}

/** A plain word or a number in front of a log line is more likely prose than the name of a node. */
function parseNodePrefix(text: string): string | null {
  const name = NODE_PREFIX_PATTERN.exec(text)?.[1];
  if (name === undefined || /^[\d-]+$|\.$/.test(name)) return null;
  return /[\d.-]/.test(name) || text.startsWith('{"kind":"Event"', name.length + 1) ? name : null;
}

function stripNodePrefix(part: LinePart, sources: SourceRegistry): boolean {
  const node = parseNodePrefix(part.text);
  if (node === null) return false;
  part.source = sources.resolvePrefix(part.source, node, () => ({ node }));
  part.text = part.text.slice(node.length + 1);
  return true;
}

function stripSternPrefix(part: LinePart, sources: SourceRegistry): void {
  const match = STERN_PREFIX_PATTERN.exec(part.text);
  if (match === null) return;
  const [prefix, namespace, pod, container] = match;
  part.source = sources.resolvePrefix(part.source, prefix, () => ({ namespace, pod, container }));
  part.text = part.text.slice(prefix.length);
}

function stripKubectlPrefix(part: LinePart, sources: SourceRegistry): void {
  const match = KUBECTL_PREFIX_PATTERN.exec(part.text);
  if (match === null) return;
  const [prefix, pod, container] = match;
  part.source = sources.resolvePrefix(part.source, prefix, () => ({ pod, container }));
  part.text = part.text.slice(prefix.length);
}

const MAX_TIMESTAMP_LENGTH = '2006-01-02T15:04:05.999999999+07:00'.length;

/** Strips the ISO timestamp of the kubelet, CRI or the journal. zap's own is followed by a tab, and so is kept. */
function stripTimestampPrefix(part: LinePart, sources: SourceRegistry): boolean {
  const { text } = part;
  if (text[10] !== 'T' || text[4] !== '-') return false;
  const spaceOffset = text.indexOf(' ', 20);
  const end = spaceOffset === -1 ? text.length : spaceOffset;
  const timestamp = end > MAX_TIMESTAMP_LENGTH ? null : parseIsoTimestamp(text, end);
  if (timestamp === null) return false;
  part.timestamp = timestamp;
  let start = end + 1;
  const criMatch = text[start] === 's' ? matchAt(CRI_PREFIX_PATTERN, text, start) : null;
  // The journal usually writes an offset even for UTC, so pod logs with `Z` skip this test.
  const mayBeJournal = criMatch === null && (text[end - 1] !== 'Z' || part.source.container === null);
  const journalMatch = mayBeJournal ? matchAt(JOURNAL_ISO_PATTERN, text, start) : null;
  if (criMatch !== null) {
    part.stream = criMatch[1] ?? null;
    part.isPartial = criMatch[2] === 'P';
  } else if (journalMatch !== null) {
    const [, origin = '', node, container] = journalMatch;
    part.source = sources.resolvePrefix(part.source, origin, () => ({ node, container }));
  }
  start += (criMatch ?? journalMatch)?.[0].length ?? 0;
  part.text = text.slice(start);
  return true;
}

function stripJournalPrefix(part: LinePart, sources: SourceRegistry): void {
  const match = JOURNAL_SHORT_PATTERN.exec(part.text);
  if (match === null) return;
  const [prefix, time = '', origin = '', node, container] = match;
  part.timestamp = parseSyslogTimestamp(time) ?? part.timestamp;
  part.source = sources.resolvePrefix(part.source, origin, () => ({ node, container }));
  part.text = part.text.slice(prefix.length);
}
