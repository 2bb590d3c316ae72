import { KLOG_PREFIX } from '../../../kubernetes/klog.ts';
import { resolveYear } from '../../../kubernetes/yearless-time.ts';
import type { ParsedTimestamp } from '../../line.ts';
import { combineTimestamps, parseLogTimestamp } from '../clock.ts';
import { isExceptionStart } from '../exceptions.ts';
import { type LogHeader, type Payload, stripStackTrace, toPayload } from '../payload.ts';
import { parseJsonHeader } from './json.ts';
import { parseKlogHeader } from './klog.ts';
import { parseLeveledHeader, parseZapConsoleHeader } from './leveled.ts';
import { parseLogfmtHeader } from './logfmt.ts';

/** Returns null if `line` does not start with the header of a known logger. */
export function parseLogHeader(line: string): LogHeader | null {
  return parseLoggerHeader(line) ?? parseHeaderAfterViewerPrefix(line) ?? parseLeveledHeader(line);
}

function parseLoggerHeader(line: string): LogHeader | null {
  return parseKlogHeader(line) ?? parseJsonHeader(line) ?? parseLogfmtHeader(line) ?? parseZapConsoleHeader(line);
}

const parsePlainText = (text: string): Payload => toPayload(stripStackTrace(text));

const PLAIN_TEXT_HEADER: LogHeader = { level: 'info', timestamp: null, parse: parsePlainText };
const PLAIN_ERROR_HEADER: LogHeader = { level: 'error', timestamp: null, parse: parsePlainText };

/** The header for a panic or fatal error printed by the Go runtime. */
export const GO_PANIC_HEADER: LogHeader = { level: 'fatal', timestamp: null, parse: parsePlainText };

/** Returns a synthetic header for a line that has none. */
export function getDefaultHeader(line: string): LogHeader {
  if (line.startsWith('panic: ') || line.startsWith('fatal error: ') || line.startsWith('[signal SIG'))
    return GO_PANIC_HEADER;
  return /^(?:error|fatal)[: ]/i.test(line) || isExceptionStart(line) ? PLAIN_ERROR_HEADER : PLAIN_TEXT_HEADER;
}

/** The timestamp must come first: an entry after other words is more likely a quotation. */
const VIEWER_PREFIX_PATTERN =
  /^\[?(?:[A-Z][a-z]{2,8},? |[\d/.-]{1,10},? |@ ){0,5}(?:[\d-]{10}T)?\d\d?:\d\d|^\[[\w./ -]{1,200}\] /;
const ENTRY_START_PATTERN = new RegExp(
  String.raw`(?<=[\s\]|]|[AP]M)(?:${KLOG_PREFIX}|\{"|(?:time|ts|level)=|\d{4}-\d\d-\d\dT\S{8,25}(?:\t| {2}))`,
);
/** A level, or a colon after a word, means that the prefix is itself an entry that quotes the rest. */
const QUOTING_ENTRY_PATTERN = /"|[a-z]: |\b(?:INFO?|WA?RN|ERR(?:OR)?|DEBUG|DBG)\b|\t[a-z]{4,5}\t/;
const MAX_PREFIX_LENGTH = 300;

/** Skips the prefix that Grafana, Rancher, Pebble and other log viewers add: a timestamp in any format, and labels. */
function parseHeaderAfterViewerPrefix(line: string): LogHeader | null {
  const start = VIEWER_PREFIX_PATTERN.test(line) ? line.slice(0, MAX_PREFIX_LENGTH).search(ENTRY_START_PATTERN) : -1;
  if (start === -1) return null;
  const prefix = line.slice(0, start);
  const header = QUOTING_ENTRY_PATTERN.test(prefix) ? null : parseLoggerHeader(line.slice(start));
  // If the rest has no timestamp, it may be only the fields of an entry that starts in the prefix.
  if (header === null || (header.timestamp === null && /[a-z]{2} [a-z]{2}/.test(prefix))) return null;
  const timestamp = resolveTimestamp(header.timestamp, prefix);
  return { level: header.level, timestamp, parse: (text) => header.parse(text.slice(start)) };
}

function resolveTimestamp(inner: ParsedTimestamp | null, prefix: string): ParsedTimestamp | null {
  const viewerTimestamp = parseLogTimestamp(prefix.replace(/^\[/, ''));
  if (inner === null) return viewerTimestamp;
  if (viewerTimestamp?.clock === 'complete') return combineTimestamps(inner, viewerTimestamp);
  // A viewer timestamp without a zone is in the browser's time zone, so only its year is used.
  const year = inner.clock === 'no-year' ? /\b20\d\d\b/.exec(prefix)?.[0] : undefined;
  return year === undefined ? inner : { ...inner, time: resolveYear(inner.time, Number(year)), clock: 'no-zone' };
}
