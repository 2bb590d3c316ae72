import { afterEach, describe, expect, test, vi } from 'vitest';
import { mergeLogs } from '../../src/store/merge-logs.ts';
import { parseTimestamp, toIso } from '../../src/util/time.ts';
import { formatBareKlogLine, readLogs } from '../support/read-logs.ts';

const formatKlogLine = (date, time = '12:00:00') => `I${date} ${time}.000000       1 main.go:1] hello`;
const readLogFile = (name, lines, location = {}) => readLogs(lines, {}, { file: name, ...location });

function mergeFiles(logFiles, { reference = null, ...context } = {}) {
  return mergeLogs(
    logFiles.flatMap(({ entries }) => entries),
    logFiles.flatMap(({ streams }) => streams),
    [],
    { reference: reference && parseTimestamp(reference), year: undefined, logZone: undefined, ...context },
  );
}

const formatMinutes = ({ entries }) => entries.map(({ time }) => toIso(time).slice(0, 16));
const formatLocations = ({ entries }) => entries.map(({ source, line }) => `${source.file}:${line}`);

afterEach(() => vi.useRealTimers());

describe('years', () => {
  test('a log rolls over into the year of the other input', async () => {
    const merged = await mergeFiles([readLogFile('a', [formatKlogLine('1231'), formatKlogLine('0101')])], {
      reference: '2025-01-02T00:00:00Z',
    });
    expect(formatMinutes(merged)).toEqual(['2024-12-31T12:00', '2025-01-01T12:00']);
    expect(merged.streams[0].span).toEqual({ from: merged.entries[0].time, to: merged.entries[1].time });
    expect(merged.notes).toEqual([]);
  });

  test('lines out of order around midnight roll over once', async () => {
    const lines = [
      formatKlogLine('0101', '00:00:00'),
      formatKlogLine('1231', '23:59:59'),
      formatKlogLine('0101', '00:01:00'),
    ];
    const merged = await mergeFiles([readLogFile('a', lines)], { year: 2022 });
    expect(formatMinutes(merged)).toEqual(['2022-12-31T23:59', '2023-01-01T00:00', '2023-01-01T00:01']);
  });

  test('a dated line in the same file takes precedence over other input', async () => {
    const lines = ['time="2020-01-24T04:00:00Z" level=info msg=x', formatKlogLine('0520')];
    const merged = await mergeFiles([readLogFile('a', lines)], { reference: '2025-06-01T00:00:00Z' });
    expect(formatMinutes(merged)).toEqual(['2020-01-24T04:00', '2020-05-20T12:00']);
    expect(merged.streams[0].span.to).toBe(merged.entries[1].time);
  });

  test('a dated line in another file determines the year', async () => {
    const merged = await mergeFiles([
      readLogFile('a', ['time="2020-01-24T04:00:00Z" level=info msg=x']),
      readLogFile('b', [formatKlogLine('1230')]),
    ]);
    expect(formatMinutes(merged)[0]).toBe('2019-12-30T12:00');
  });

  test('the year option takes precedence, and is the year in which the logs begin', async () => {
    const logFiles = [
      readLogFile('a', [formatKlogLine('1231'), formatKlogLine('0101')]),
      readLogFile('b', [formatKlogLine('0102')]),
    ];
    const merged = await mergeFiles(logFiles, { year: 2018, reference: '2025-01-02T00:00:00Z' });
    expect(formatMinutes(merged)).toEqual(['2018-12-31T12:00', '2019-01-01T12:00', '2019-01-02T12:00']);
  });

  test.each([
    ['0304', '2027-03-04T12:00'],
    ['0910', '2026-09-10T12:00'],
    ['0229', '2024-02-29T12:00'],
  ])('without a reference, %s is the most recent such date and is reported as a guess', async (date, expected) => {
    vi.setSystemTime('2027-06-01');
    const merged = await mergeFiles([readLogFile('a', [formatKlogLine(date)])]);
    expect(formatMinutes(merged)).toEqual([expected]);
    expect(merged.notes).toEqual([`the log lines give no year, so ${expected.slice(0, 4)} is a guess: --year sets it`]);
  });

  test('adds a note if the given year has no 29 February', async () => {
    const merged = await mergeFiles([readLogFile('a', [formatKlogLine('0229')])], { year: 2023 });
    expect(merged.notes).toEqual([expect.stringContaining('2023 has no 29 February')]);
  });
});

describe('zones', () => {
  test.each([
    ['Europe/Berlin', ['2025-01-10T11:00', '2025-06-10T10:00']],
    ['+05:30', ['2025-01-10T06:30', '2025-06-10T06:30']],
    ['-0800', ['2025-01-10T20:00', '2025-06-10T20:00']],
    ['UTC+2', ['2025-01-10T10:00', '2025-06-10T10:00']],
  ])('%s', async (logZone, expected) => {
    const merged = await mergeFiles([readLogFile('a', [formatKlogLine('0110'), '2025/06/10 12:00:00 hello'])], {
      year: 2025,
      logZone,
    });
    expect(formatMinutes(merged)).toEqual(expected);
  });

  test('a timestamp with a zone keeps it', async () => {
    const merged = await mergeFiles([readLogFile('a', [`@2025-01-10T12:00:00Z ${formatKlogLine('0110')}`])], {
      logZone: 'Asia/Tokyo',
    });
    expect(formatMinutes(merged)).toEqual(['2025-01-10T12:00']);
  });

  test('rejects an unknown zone and names it', async () => {
    await expect(mergeFiles([], { logZone: 'Mars/Olympus' })).rejects.toThrow('"Mars/Olympus" is not a time zone');
  });
});

describe('duplicates', () => {
  const renewalFailure = formatBareKlogLine('failed to renew lease shop/lock: timed out', 'I', '09:30:01.000000');
  const prefixed = `@2025-03-04T09:30:01.000050Z ${renewalFailure}`;
  const coarseTimestampLine = '{"level":"info","ts":"2025-03-04T09:30:00Z","msg":"Not the leader. Waiting."}';

  test('a duplicated log counts once, as the copy with a known pod', async () => {
    const merged = await mergeFiles([
      readLogFile('a', [coarseTimestampLine, coarseTimestampLine]),
      readLogFile('b', [coarseTimestampLine, coarseTimestampLine], { pod: 'p' }),
    ]);
    expect(formatLocations(merged)).toEqual(['b:1', 'b:2']);
    expect(merged.streams).toMatchObject([{ lines: 2, source: { file: 'b' } }]);
  });

  test('removes only the overlap of overlapping logs', async () => {
    const merged = await mergeFiles([
      readLogFile('a', [formatBareKlogLine('earlier'), renewalFailure], { node: 'n' }),
      readLogFile('b', [prefixed], { pod: 'p' }),
    ]);
    expect(formatLocations(merged)).toEqual(['a:1', 'b:1']);
  });

  test.each([
    ['klog', [renewalFailure, prefixed], 'a:2'],
    ['zap', [coarseTimestampLine, `@2025-03-04T09:30:00.4Z ${coarseTimestampLine}`], 'a:2'],
    ['a reply that quotes it', [prefixed, 'Yes,', 'I', 'saw', 'this:', prefixed], 'a:1'],
  ])('a line pasted twice counts once: %s', async (_name, lines, expected) => {
    expect(formatLocations(await mergeFiles([readLogFile('a', lines)]))).toEqual([expected]);
  });

  test('keeps the lines of replicas and genuine repeats', async () => {
    const merged = await mergeFiles([
      readLogFile('a', [prefixed, prefixed], { pod: 'p' }),
      readLogFile('b', [prefixed], { pod: 'q' }),
    ]);
    expect(formatLocations(merged)).toEqual(['a:1', 'a:2', 'b:1']);
  });

  test('the same message in the same second does not merge two logs of unknown origin', async () => {
    const merged = await mergeFiles([
      readLogFile('a', [coarseTimestampLine]),
      readLogFile('b', [coarseTimestampLine, coarseTimestampLine.replace(':00Z', ':09Z')]),
    ]);
    expect(formatLocations(merged)).toEqual(['a:1', 'b:1', 'b:2']);
  });

  test('the result does not depend on file order', async () => {
    const logFiles = () => [
      readLogFile('a', [renewalFailure, coarseTimestampLine]),
      readLogFile('b', [renewalFailure, coarseTimestampLine]),
      readLogFile('c', [prefixed, formatBareKlogLine('x')]),
    ];
    expect(await mergeFiles(logFiles().reverse())).toEqual(await mergeFiles(logFiles()));
  });
});
