import type { LogLevel } from '../../../kubernetes/log-entry.ts';
import { asObject, isObject, type JsonObject, tryParseJson } from '../../../util/json.ts';
import { SECOND } from '../../../util/time.ts';
import { parseLogTimestamp } from '../clock.ts';
import { type LogHeader, parseLogLevel, toPayload } from '../payload.ts';

const MESSAGE_KEY_PATTERN = /"(?:msg|message)" ?:/;
const COMPLETE_MESSAGE_PATTERN = /"(?:msg|message)" ?: ?"(?:[^"\\]|\\.){0,4096}"/;

/** Parses one JSON object per line: zap, klog, logrus, slog and others, which differ only in their keys. */
export function parseJsonHeader(line: string): LogHeader | null {
  const record = line.startsWith('{') && MESSAGE_KEY_PATTERN.test(line) ? tryParseJson(line) : null;
  if (!isObject(record)) return null;
  // Rust's tracing nests the message among its fields.
  const message = record.msg ?? record.message ?? asObject(record.fields).message;
  if (typeof message !== 'string') return null;
  const time = record.ts ?? record.time ?? record.timestamp ?? record['@timestamp'] ?? record._ts;
  const timestamp = parseLogTimestamp(time);
  return {
    level: getLevel(record),
    // A numeric `ts` is a float, so an integer value does not imply one-second precision.
    timestamp:
      timestamp?.precision === SECOND && typeof record.ts === 'number' ? { ...timestamp, precision: 1 } : timestamp,
    parse: () => toPayload(message.trimEnd(), new Map(Object.entries(record))),
  };
}

/** True if `line` starts like a JSON log entry but has no closing brace. */
export function isTruncatedJsonEntry(line: string): boolean {
  return /^\{"(?:level|ts|time)":/.test(line) && !line.trimEnd().endsWith('}');
}

/** Closes a truncated entry after its last field. Null unless that gives a valid entry with a complete message. */
export function repairTruncatedJsonEntry(line: string): string | null {
  if (!COMPLETE_MESSAGE_PATTERN.test(line)) return null;
  const candidates = [`${line.trimEnd().replace(/\\$/, '')}"}`, `${line.slice(0, line.lastIndexOf(',"'))}}`];
  return candidates.find((candidate) => parseJsonHeader(candidate) !== null) ?? null;
}

function getLevel(record: JsonObject): LogLevel {
  const name = record.level ?? record.severity ?? record.lvl ?? record['log.level'];
  if (typeof name === 'string') return parseLogLevel(name) ?? 'info';
  // klog writes no level, and marks all but its errors with a verbosity.
  const isKlog = typeof record.ts === 'number' && 'caller' in record;
  return name === undefined && isKlog && !('v' in record) ? 'error' : 'info';
}
