import { UNKNOWN_LOCATION } from '../../src/kubernetes/source.ts';
import { LogReader } from '../../src/parse/logs/reader.ts';
import { parseTimestamp } from '../../src/util/time.ts';
import { createParseOptions, createRecordingSink } from './recording-sink.ts';

/** Parses `lines` as one source's log. A leading `@<RFC 3339> ` sets the line's wrapper timestamp. */
export function readLogs(lines: string[], options = {}, location = {}) {
  const { sink, seen } = createRecordingSink();
  const source = { ...UNKNOWN_LOCATION, input: 'case', file: 'a.log', ...location };
  const reader = new LogReader(sink, createParseOptions(options));
  for (const [index, line] of lines.entries()) {
    const [prefix = '', time] = /^@(\S+) /.exec(line) ?? [];
    const timestamp = time ? { time: parseTimestamp(time), precision: 1, clock: 'complete' } : null;
    reader.push({ text: line.slice(prefix.length), source, lineNumber: index + 1, timestamp });
  }
  reader.end();
  return { entries: seen.logs, streams: seen.streams };
}

/** Returns a klog line dated 4 March. */
export const formatBareKlogLine = (message: string, level = 'I', time = '09:30:00.000000', caller = 'main.go') =>
  `${level}0304 ${time}       1 ${caller}:12] ${message}`;
