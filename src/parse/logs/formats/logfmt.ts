import { parseLogTimestamp } from '../clock.ts';
import { getStringField, type LogHeader, type Payload, parseLogLevel, toPayload } from '../payload.ts';
import { parseKeyValues } from './key-values.ts';

const FIRST_KEY_PATTERN = /^(?:time|ts|t|timestamp|level|lvl|caller|logger|component|msg)=/;
const TIME_FIELD_PATTERN = /(?:^| )(?:time|ts|t|timestamp)=(?:"([^"]*)"|(\S+))/;
const LEVEL_FIELD_PATTERN = /(?:^| )(?:level|lvl)="?(\w+)/;
/** Matches an entry that starts with its timestamp and has a message, which is thus independent of the timestamp. */
const STANDARD_LAYOUT_PATTERN =
  /^((?:time|ts)=(?:"([^\s"]*)"|([^\s"]+))) (?:caller=[^\s"]+ )?level=(\w+) (?:[a-z_]+=[\w.-]+ )*msg="?\w/;

/** `time="…" level=info msg="…" key=value`: logrus, slog and go-kit. */
export function parseLogfmtHeader(line: string): LogHeader | null {
  if (!FIRST_KEY_PATTERN.test(line)) return null;
  const standardMatch = STANDARD_LAYOUT_PATTERN.exec(line);
  if (standardMatch !== null) {
    const [, time = '', quoted, unquoted, level = ''] = standardMatch;
    const timestamp = parseLogTimestamp(quoted ?? unquoted);
    return { level: parseLogLevel(level) ?? 'info', timestamp, timestampEnd: time.length, parse: parseLogfmtPayload };
  }
  const [, quoted, unquoted] = TIME_FIELD_PATTERN.exec(line) ?? [];
  const level = parseLogLevel(LEVEL_FIELD_PATTERN.exec(line)?.[1] ?? '');
  if (level === null && !line.includes(' msg=')) return null;
  return { level: level ?? 'info', timestamp: parseLogTimestamp(quoted ?? unquoted), parse: parseLogfmtPayload };
}

function parseLogfmtPayload(text: string): Payload {
  const fields = parseKeyValues(text, 0);
  const payload = toPayload(getStringField(fields, 'msg', 'message') ?? '', fields);
  return { ...payload, message: payload.message.trimEnd() || text };
}
