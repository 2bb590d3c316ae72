/** Parses text lines prefixed by a timestamp, a level and origin fields: zap's console format, and others like it. */

import { isObject, tryParseJson } from '../../../util/json.ts';
import { parseLogTimestamp } from '../clock.ts';
import {
  EMPTY_LOG_FIELDS,
  type LogHeader,
  type Payload,
  parseLogLevel,
  stripStackTrace,
  toPayload,
} from '../payload.ts';
import { parseKeyValues } from './key-values.ts';

const LOG_DATE_TIME_PATTERN = /\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?/.source;
const EPOCH_PATTERN = /\d[\d.e+]{6,24}/.source;

/** The timestamp is optional: once pasting has turned tabs into spaces, it is stripped like a wrapper's. */
const ZAP_HEADER_PATTERN = new RegExp(
  `^(?:(${LOG_DATE_TIME_PATTERN}|${EPOCH_PATTERN})(?:\\t| {2,8})| {0,8})([A-Za-z]{4,6}|LEVEL\\(-\\d+\\))(?:\\t| {2,8})`,
  'i',
);
const COLUMN_SEPARATOR_PATTERN = /\t| {2,}/;
const CALLER_PATTERN = /^\S+\.\w+:\d+$/;

/** Parses zap's console format: time, level, logger, caller, message and a JSON object, of which three are optional. */
export function parseZapConsoleHeader(line: string): LogHeader | null {
  const match = ZAP_HEADER_PATTERN.exec(line);
  if (match === null) return null;
  const [header, time, levelName = ''] = match;
  if (time === undefined && levelName !== levelName.toUpperCase()) return null;
  const level = parseLogLevel(levelName);
  if (level === null) return null;
  return { level, timestamp: parseLogTimestamp(time), parse: (text) => parseColumns(text.slice(header.length)) };
}

function parseColumns(text: string): Payload {
  const body = stripStackTrace(text);
  const contextStart = body.search(/(?:\t| {2})\{"/);
  const context = contextStart === -1 ? null : tryParseJson(body.slice(contextStart).split('\n', 1).join());
  const fields = isObject(context) ? new Map(Object.entries(context)) : EMPTY_LOG_FIELDS;
  let message = (isObject(context) ? body.slice(0, contextStart) : body).trim();
  let [caller, logger] = ['', ''];
  const separator = body.includes('\t') ? '\t' : COLUMN_SEPARATOR_PATTERN;
  for (const column of message.split(separator, 3).slice(0, -1)) {
    if (CALLER_PATTERN.test(column)) caller = column;
    else if (logger === '' && caller === '' && !column.includes('\n')) logger = column;
    else break;
    message = message.slice(column.length).trimStart();
  }
  return toPayload(message, fields, caller, logger);
}

const DATE_PREFIX_PATTERN = new RegExp(
  `^(?:([A-Z]{4,7}): )?\\[?(${LOG_DATE_TIME_PATTERN})(?: UTC)?\\]?:?[ \\t|]+(?:(\\S+\\.go:\\d+): )?`,
);
/** A time of day without a date is skipped and yields no timestamp. */
const TIME_OF_DAY_PATTERN = /^\[?\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AP]M)?\]?[ \t|]+/;

const LEVEL_NAMES = 'TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|CRITICAL|FATAL|PANIC';
const SHORT_LEVEL_NAMES = 'TRC|DBG|INF|WRN|ERR|FTL|DEBU|ERRO|FATA';
const LEVEL_PATTERN = [
  String.raw`\[ ?(${LEVEL_NAMES}|${LEVEL_NAMES.toLowerCase()}|${SHORT_LEVEL_NAMES}) {0,5}\]:?`,
  // logrus on a terminal, and Python's default `ERROR:root:`
  String.raw`(${LEVEL_NAMES}|${SHORT_LEVEL_NAMES})(?:\[[^\]]{4,35}\]|:[\w.]{1,80}:|:?(?=[ \t]))`,
  // etcd before 3.5
  String.raw`([CEWNID]) \|`,
  // A lowercase level is distinguishable from the first word of a message only by a following column separator.
  String.raw`(${LEVEL_NAMES.toLowerCase()})(?=\t| {2})`,
].join('|');
/** Matches a thread, a logger, a process ID, a source file, or a separator between them. */
const ORIGIN_FIELD_PATTERN = String.raw`\[[^\]\n]{1,120}\]:?|\([^)\n]{1,80}\)|\d{1,7}|[-|>:]{1,3}|[\w$/-]{1,100}(?:(?:\.|::?)[\w$/-]{1,100}){1,12}:?`;
const LEVEL_PREFIX_PATTERN = new RegExp(
  String.raw`^ {0,8}(?:(?:${ORIGIN_FIELD_PATTERN})[ \t]+){0,4}?(?:${LEVEL_PATTERN})[ \t]*`,
);
const ORIGIN_PREFIX_PATTERN = new RegExp(
  String.raw`^(?:(?:${ORIGIN_FIELD_PATTERN}|\w{1,40}(?= -|\t))[ \t]+(?!["']|is ))*`,
);
/** zerolog and Rust's tracing put fields after the message. */
const ERROR_FIELD_PATTERN = / (?:error|err)="/;

/** Go's `log` package, log4j, Python's logging, zerolog, Rust's tracing, and most others that write plain text. */
export function parseLeveledHeader(line: string): LogHeader | null {
  const timeMatch = DATE_PREFIX_PATTERN.exec(line) ?? TIME_OF_DAY_PATTERN.exec(line);
  const timePrefix = timeMatch?.[0] ?? '';
  const levelMatch = LEVEL_PREFIX_PATTERN.exec(line.slice(timePrefix.length, timePrefix.length + 500));
  if (timeMatch === null && levelMatch === null) return null;
  const [, levelBefore, time, caller] = timeMatch ?? [];
  const timestamp = parseLogTimestamp(time);
  const levelPrefix = levelMatch?.[0] ?? '';
  const level = parseLogLevel(levelBefore ?? levelMatch?.findLast(Boolean) ?? '');
  if (timestamp === null && level === null) return null;
  return {
    // In some programs, such as databases, "fatal" ends a session and not the process.
    level: level === 'fatal' ? 'error' : (level ?? 'info'),
    timestamp,
    parse: (text) =>
      parseLeveledPayload(text.slice(timePrefix.length + levelPrefix.length), levelPrefix !== '', caller),
  };
}

function parseLeveledPayload(text: string, hasLevel: boolean, caller = ''): Payload {
  const originPrefix = (hasLevel && ORIGIN_PREFIX_PATTERN.exec(text.slice(0, 500))?.[0]) || '';
  const body = stripStackTrace(text.slice(originPrefix.length));
  const fieldsStart = body.search(ERROR_FIELD_PATTERN);
  const file = caller || (/\S+\.go:\d+/.exec(originPrefix)?.[0] ?? '');
  if (fieldsStart === -1) return toPayload(body, EMPTY_LOG_FIELDS, file);
  return toPayload(body.slice(0, fieldsStart), parseKeyValues(body, fieldsStart), file);
}
