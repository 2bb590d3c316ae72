import { KLOG_HEADER, KLOG_TIMESTAMP_END } from '../../../kubernetes/klog.ts';
import { type LogLevel, PLACEHOLDER_YEAR } from '../../../kubernetes/log-entry.ts';
import { toUtcMicros } from '../../../util/time.ts';
import {
  EMPTY_LOG_FIELDS,
  getStringField,
  type LogHeader,
  type Payload,
  stripStackTrace,
  toPayload,
} from '../payload.ts';
import { findQuotedStringEnd, parseKeyValues, unescapeGo } from './key-values.ts';

const KLOG_HEADER_PATTERN = new RegExp(`^${KLOG_HEADER}`);
const LEVELS: Record<string, LogLevel> = { I: 'info', W: 'warning', E: 'error', F: 'fatal' };

/** Parses `I0609 18:04:18.966703       1 event.go:282] message`, with free text or a quoted message and fields. */
export function parseKlogHeader(line: string): LogHeader | null {
  if (!KLOG_HEADER_PATTERN.test(line)) return null;
  const readDigits = (index: number) => (line.charCodeAt(index) - 48) * 10 + line.charCodeAt(index + 1) - 48;
  const month = readDigits(1);
  const second = toUtcMicros(PLACEHOLDER_YEAR, month, readDigits(3), readDigits(6), readDigits(9), readDigits(12));
  if (second === null) return null;
  const time = second + readDigits(15) * 10_000 + readDigits(17) * 100 + readDigits(19);
  return {
    level: LEVELS[line.charAt(0)] ?? 'info',
    timestamp: { time, precision: 1, clock: 'no-year' },
    timestampEnd: KLOG_TIMESTAMP_END,
    parse: parseKlogPayload,
  };
}

/** Free text can open with a quoted word too, but no field follows it. */
const FIELDS_OR_END_PATTERN = / +[^\s="][^\n=":,]{0,40}=| *(?:\n|$)/y;
/** klogr writes an optional logger name, and then the message as one of its fields. */
const KLOGR_PREFIX_PATTERN = /(?:([^\s":]*):? )?(?="(?:msg|level)"=)/y;

function parseKlogPayload(text: string): Payload {
  const headerEnd = text.indexOf(']');
  const caller = text.slice(text.lastIndexOf(' ', headerEnd) + 1, headerEnd);
  const start = headerEnd + 2;
  KLOGR_PREFIX_PATTERN.lastIndex = start;
  const klogrMatch = KLOGR_PREFIX_PATTERN.exec(text);
  if (klogrMatch !== null) {
    const fields = parseKeyValues(text, KLOGR_PREFIX_PATTERN.lastIndex);
    return toPayload(getStringField(fields, 'msg') ?? text.slice(start), fields, caller, klogrMatch[1]);
  }
  const quoteEnd = text[start] === '"' ? findQuotedStringEnd(text, start) : -1;
  FIELDS_OR_END_PATTERN.lastIndex = quoteEnd;
  if (quoteEnd === -1 || !FIELDS_OR_END_PATTERN.test(text)) {
    return toPayload(stripStackTrace(text.slice(start)), EMPTY_LOG_FIELDS, caller);
  }
  return toPayload(unescapeGo(text.slice(start + 1, quoteEnd - 1)), parseKeyValues(text, quoteEnd), caller);
}
