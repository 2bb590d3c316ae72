import type { LogLevel } from '../../kubernetes/log-entry.ts';
import { memoize } from '../../util/collections.ts';
import type { ParsedTimestamp } from '../line.ts';
import { stripStackFrames } from './exceptions.ts';

/** The fields that are cheap to parse from an entry's first line. Most entries are not parsed further. */
export interface LogHeader {
  level: LogLevel;
  /** The timestamp written by the program itself. */
  timestamp: ParsedTimestamp | null;
  /** The timestamp's end offset. Set only if `parse` ignores the text before it, so the rest identifies repeats. */
  timestampEnd?: number;
  /** Parses the whole entry; `text` contains all its lines. */
  parse(text: string): Payload;
}

export type Fields = ReadonlyMap<string, unknown>;

/** An entry's content in a logger-independent form. */
export interface Payload {
  message: string;
  error: string | null;
  /** The source file that logged it, or `''`. */
  caller: string;
  logger: string;
  fields: Fields;
}

export const EMPTY_LOG_FIELDS: Fields = new Map();

/** Returns the value of the first of `keys` that is a non-empty string, or null. */
export function getStringField(fields: Fields, ...keys: string[]): string | null {
  for (const key of keys) {
    const value = fields.get(key);
    if (typeof value === 'string' && value !== '') return value;
  }
  return null;
}

/** `caller` and `logger` are for formats that write them in the header and not as fields. */
export function toPayload(message: string, fields = EMPTY_LOG_FIELDS, caller = '', logger = ''): Payload {
  const error = getStringField(fields, 'err', 'error', 'Error', 'error.message') ?? getExceptionText(fields);
  // Newer libraries wrap errors in "Unhandled Error"; older ones log them directly.
  const isErrorOnly = error !== null && (message === 'Unhandled Error' || message === '');
  return {
    message: isErrorOnly ? error : message,
    error: isErrorOnly ? null : error,
    caller: caller || (getStringField(fields, 'caller', 'source', 'file') ?? ''),
    logger: logger || (getStringField(fields, 'logger') ?? ''),
    fields,
  };
}

function getExceptionText(fields: Fields): string | null {
  const trace = getStringField(fields, 'exception', 'exc_info', 'stack_trace');
  return trace === null ? null : stripStackFrames(trace);
}

export function formatFullMessage({ message, error }: Payload): string {
  return error === null ? message : `${message}: ${error}`;
}

/** Matches the start of a goroutine dump, or the function and file of a trace's first frame. */
const STACK_TRACE_PATTERN = /\n(?:goroutine \d+ |runtime stack:|\S+\n\t\S+\.go:\d)/;

export function stripStackTrace(text: string): string {
  const start = text.includes('\n') ? text.search(STACK_TRACE_PATTERN) : -1;
  return (start === -1 ? text : text.slice(0, start)).trimEnd();
}

/** Only `fatal` is sure to end the process. A `panic` that is not recovered goes on to print its own trace. */
const LEVEL_PATTERNS: [RegExp, LogLevel][] = [
  [/^(?:inf|notice|[in]$)/i, 'info'],
  [/^(?:wa?rn|w$)/i, 'warning'],
  [/^(?:err|eror|d?panic|crit|severe|alert|emer|[ce]$)/i, 'error'],
  [/^(?:fata|ftl)/i, 'fatal'],
  [/^(?:debu|dbu?g|trace|trc|d$|level\(-|-?\d$)/i, 'debug'],
];

export const parseLogLevel = memoize(
  (name: string) => LEVEL_PATTERNS.find(([pattern]) => pattern.test(name))?.[1] ?? null,
  100,
);
