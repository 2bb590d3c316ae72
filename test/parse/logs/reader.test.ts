import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { UNKNOWN_LOCATION } from '../../../src/kubernetes/source.ts';
import { combineTimestamps, parseLogTimestamp } from '../../../src/parse/logs/clock.ts';
import { LogReader } from '../../../src/parse/logs/reader.ts';
import { parseTimestamp, toIso } from '../../../src/util/time.ts';
import { formatBareKlogLine, readLogs } from '../../support/read-logs.ts';
import { createParseOptions, createRecordingSink } from '../../support/recording-sink.ts';

const addWrapperTimestamp = (seconds, text) => `@2025-03-04T09:30:${seconds}Z ${text}`;
const readMessages = (lines, options?) => readLogs(lines, options).entries.map(({ message }) => message);
const readCrashes = (lines) => readLogs(lines).entries.filter(({ classification }) => classification?.kind === 'crash');

describe('formats', () => {
  test.each([
    ['klog', formatBareKlogLine('failed: a "b"', 'E', '09:30:00.250000'), 1, 'no-year'],
    [
      'structured klog',
      formatBareKlogLine(String.raw`"failed" err="a \"b\"" n=3`, 'E', '09:30:00.250000'),
      1,
      'no-year',
    ],
    [
      'klogr',
      formatBareKlogLine(String.raw`a/b "msg"="failed" "error"="a \"b\"" "n"=3`, 'E', '09:30:00.250000'),
      1,
      'no-year',
    ],
    ['klog JSON', String.raw`{"ts":1741080600250.0,"caller":"a.go:1","msg":"failed","err":"a \"b\""}`, 1000],
    ['zap seconds', String.raw`{"level":"error","ts":1741080600.25,"msg":"failed","error":"a \"b\""}`, 1],
    ['zap nanoseconds', String.raw`{"level":"error","ts":1741080600250000000,"msg":"failed: a \"b\""}`, 1],
    ['zap console', '2025-03-04T10:30:00.250+0100\tERROR\tsetup\ta/b.go:1\tfailed\t{"error": "a \\"b\\""}', 1000],
    ['zap console epoch', '1.74108060025e+09\tERROR\tfailed: a "b"', 1],
    ['pasted zap console', '2025-03-04T09:30:00.250Z    ERROR    setup    failed    {"error": "a \\"b\\""}', 1000],
    ['logrus', String.raw`time="2025-03-04T09:30:00.25Z" level=error msg=failed error="a \"b\""`, 10_000],
    ['go-kit', String.raw`level=error ts=2025-03-04T09:30:00.250Z caller=a.go:1 msg=failed err="a \"b\""`, 1000],
    ['slog', String.raw`{"time":"2025-03-04T09:30:00.250000Z","level":"ERROR+2","msg":"failed: a \"b\""}`, 1],
    [
      'time and message',
      String.raw`{"level":"ERROR","time":"2025-03-04T09:30:00.250Z","message":"failed: a \"b\""}`,
      1000,
    ],
  ])('%s', (_name, line, precision, clock = 'complete') => {
    const [entry, ...rest] = readLogs([line]).entries;
    expect(entry).toMatchObject({ level: 'error', message: 'failed: a "b"', precision, clock, text: line, line: 1 });
    expect(toIso(entry.time)).toBe(`${clock === 'complete' ? 2025 : 1972}-03-04T09:30:00.250000Z`);
    expect(rest).toEqual([]);
  });

  test("Go's log package writes no time zone", () => {
    expect(readLogs(['2025/03/04 09:30:00 hello']).entries).toMatchObject([
      { message: 'hello', level: 'info', clock: 'no-zone', precision: 1e6 },
    ]);
  });

  test.each([
    [String.raw`"Unhandled Error" err="a \x1b \u00e9 \"b\"" logger="UnhandledError"`, 'a \x1b é "b"'],
    ['"Sync" controller failed to sync "key", err: a=b', '"Sync" controller failed to sync "key", err: a=b'],
    ['"failed" pod={Name:a Ready:false} err="cut sho', 'failed: cut sho'],
  ])('klog %s', (body, expected) => expect(readMessages([formatBareKlogLine(body)])).toEqual([expected]));
});

describe('timestamps with a wrapper', () => {
  test.each([
    ['klog keeps its own microseconds', formatBareKlogLine('a', 'I', '09:30:00.499000'), '00.499000'],
    ['klog in a local zone', formatBareKlogLine('a', 'I', '15:00:00.499000'), '00.499000'],
    ['klog that disagrees', formatBareKlogLine('a', 'I', '09:25:00.499000'), '00.500000'],
    ['whole seconds are refined', '{"ts":"2025-03-04T09:30:00Z","msg":"a"}', '00.500000'],
    ['free text', 'a', '00.500000'],
  ])('%s', (_name, text, seconds) => {
    const time = parseTimestamp(`2025-03-04T09:30:${seconds}Z`);
    expect(readLogs([addWrapperTimestamp('00.5', text)]).entries).toMatchObject([
      { time, precision: 1, clock: 'complete' },
    ]);
  });

  test('a journal timestamp refines a dated one and keeps its year', () => {
    const journal = { time: parseTimestamp('1972-03-04T10:30:00.25Z'), precision: 1, clock: 'no-year' };
    expect(combineTimestamps(parseLogTimestamp('2025-03-04T09:30:00Z'), journal)).toEqual(
      parseLogTimestamp('2025-03-04T09:30:00.250000Z'),
    );
  });
});

describe('multi-line entries', () => {
  const STACK = ['goroutine 1 [running]:', 'main.(*App).run(0xc000, {0x1, 0x2})', '\t/src/main.go:12 +0x1d'];

  test('a multi-line value, with fields after it', () => {
    const lines = [
      formatBareKlogLine('"failed" detail=<'),
      '\tx',
      ' > err=<',
      '\tone',
      '\ttwo',
      ' >',
      formatBareKlogLine('next'),
    ];
    expect(readMessages(lines)).toEqual(['failed: one\ntwo', 'next']);
  });

  test("zap's stack trace is in the text, not the message, and is no crash", () => {
    const lines = ['2025-03-04T09:30:00Z\tERROR\tfailed\t{"error": "a"}', 'k8s.io/x.(*C).Run', '\t/src/c.go:1'];
    expect(readLogs(lines).entries).toMatchObject([
      { message: 'failed: a', text: lines.join('\n'), classification: null },
    ]);
  });

  test('neither counts prose nor appends it to an entry', () => {
    const lines = [
      'Seen:',
      formatBareKlogLine('one'),
      '...',
      '\tnot this',
      '',
      '{"message":"no time"}',
      formatBareKlogLine('two'),
      '  Any idea?',
    ];
    const { entries, streams } = readLogs(lines);
    expect(entries.map(({ text }) => text)).toEqual([formatBareKlogLine('one'), formatBareKlogLine('two')]);
    expect(streams).toMatchObject([{ lines: 2 }]);
  });

  test('yields nothing for a file of prose', () => {
    expect(readLogs(['It failed to renew lease a/b: why?', '', 'panic: at the disco'])).toEqual({
      entries: [],
      streams: [],
    });
  });

  test('with a wrapper, free text continues the entry from the same write, and is otherwise its own entry', () => {
    const lines = [
      addWrapperTimestamp('00.0', formatBareKlogLine('one')),
      addWrapperTimestamp('00.0', 'more'),
      addWrapperTimestamp('05.0', '+ sleep 1'),
      addWrapperTimestamp('05.0', '+ exit'),
    ];
    expect(readMessages(lines)).toEqual(['one\nmore', '+ sleep 1', '+ exit']);
  });

  test('a panic takes the timestamp of the previous line', () => {
    const { entries, streams } = readLogs([formatBareKlogLine('one'), 'panic: boom', '', ...STACK]);
    expect(entries[1]).toMatchObject({
      time: entries[0].time,
      message: 'panic: boom',
      classification: { how: 'panic' },
    });
    expect(entries).toHaveLength(2);
    expect(streams[0].lines).toBe(5);
  });

  test('"fatal error" is a crash only with a goroutine dump', () => {
    const fatal = addWrapperTimestamp('00.0', 'fatal error: concurrent map writes');
    expect(readCrashes([fatal, ...STACK.map((line) => addWrapperTimestamp('00.1', line))])).toHaveLength(1);
    expect(readCrashes([fatal])).toEqual([]);
  });

  test("limits the length of an entry's text and of its message", () => {
    const { entries, streams } = readLogs([formatBareKlogLine('dump:'), ...Array(3000).fill(`\t${'x'.repeat(999)}`)]);
    expect(entries[0].text.length).toBeLessThan(1_100_000);
    expect(entries[0].message).toHaveLength(4096);
    expect(streams[0].lines).toBe(3001);
  });

  test('interleaved sources keep their own entries', () => {
    const { sink, seen: recorded } = createRecordingSink();
    const reader = new LogReader(sink, createParseOptions());
    const [a, b] = ['a', 'b'].map((pod) => ({ ...UNKNOWN_LOCATION, input: 'f', file: 'f', pod }));
    const lines = [
      [a, formatBareKlogLine('a')],
      [b, formatBareKlogLine('b')],
      [a, '\tmore'],
    ];
    for (const [source, text] of lines) reader.push({ text, source, lineNumber: 1, timestamp: null });
    reader.end();
    expect(recorded.logs.map(({ source, message }) => [source.pod, message])).toEqual([
      ['a', 'a\n\tmore'],
      ['b', 'b'],
    ]);
    expect(recorded.streams.map((stream) => stream.lines)).toEqual([2, 1]);
  });
});

describe('lines quoted from another pod', () => {
  const quotedLines = [
    formatBareKlogLine('failed to renew lease a/b: timed out', 'I', '09:29:10.000000'),
    formatBareKlogLine('boom', 'F', '09:29:11.000000'),
  ];
  const readClassifications = (lines) =>
    readLogs(lines).entries.map(({ classification }) => classification?.kind ?? null);

  test('are detected by their older timestamps within one write', () => {
    expect(
      readClassifications(
        [formatBareKlogLine('it said'), ...quotedLines].map((line) => addWrapperTimestamp('00.0', line)),
      ),
    ).toEqual([null]);
  });

  test('require an introducing phrase if there is no wrapper, since lines may be out of order', () => {
    expect(readClassifications([formatBareKlogLine('installer pod failed: x'), ...quotedLines])).toEqual([null]);
    expect(readClassifications([formatBareKlogLine('status {'), ' Errors: "installer: x', ...quotedLines])).toEqual([
      null,
    ]);
    expect(readClassifications([formatBareKlogLine('hello'), ...quotedLines])).toEqual([null, 'election', 'crash']);
  });

  test('include a panic', () => {
    expect(
      readClassifications(
        [formatBareKlogLine('container "a" is terminated: Error: x'), 'panic: boom'].map((line) =>
          addWrapperTimestamp('00.0', line),
        ),
      ),
    ).toEqual([null]);
  });

  test("do not include the process's own next line", () => {
    const lines = [
      formatBareKlogLine('installer pod failed: x'),
      quotedLines[1],
      formatBareKlogLine('boom', 'F', '09:30:00.000100'),
    ];
    expect(readCrashes(lines.map((line) => addWrapperTimestamp('00.001', line)))).toMatchObject([{ line: 3 }]);
  });
});

describe('selection', () => {
  const lines = [
    formatBareKlogLine('routine'),
    formatBareKlogLine('about checkout'),
    formatBareKlogLine('broke', 'E'),
    formatBareKlogLine('All workers finished'),
  ];

  test('notable retains mentions, errors and classified entries, and the text of mentions only', () => {
    const { entries, streams } = readLogs(lines, { logs: 'notable', mentions: ['checkout'] });
    expect(entries).toMatchObject([2, 3, 4].map((line) => ({ line, text: line === 2 ? lines[1] : null })));
    expect(streams[0].lines).toBe(4);
  });

  test('none still reports the stream', () => {
    expect(readLogs(lines, { logs: 'none' })).toMatchObject({ entries: [], streams: [{ lines: 4 }] });
  });

  test('notable yields the same classifications as all for arbitrary input', async () => {
    const fragments = [
      formatBareKlogLine(''),
      formatBareKlogLine('', 'F'),
      addWrapperTimestamp('00.0', ''),
      '\n',
      '\t',
      '"',
      '\\',
      '{',
      '=<',
      ' err=',
      'panic: ',
    ];
    const phrases = ['failed to renew lease a/b: ', 'jobs.batch "a" already exists', 'Updating Job a/b due to diff: '];
    const text = fc.array(fc.constantFrom(...fragments, ...phrases), { maxLength: 30 }).map((parts) => parts.join(''));
    const readClassifications = (input, logs) =>
      readLogs(input.split('\n'), { logs }).entries.flatMap(({ line, classification }) =>
        classification ? [[line, classification]] : [],
      );
    await fc.assert(
      fc.property(text, (input) => {
        expect(readClassifications(formatBareKlogLine(input), 'notable')).toEqual(
          readClassifications(formatBareKlogLine(input), 'all'),
        );
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
