import { describe, expect, test } from 'vitest';
import { toIso, UNDATED } from '../../../src/util/time.ts';
import { runInquest } from '../../support/cli.ts';
import { formatBareKlogLine, readLogs } from '../../support/read-logs.ts';

const ERROR = 'Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable';
const POD = { namespace: 'shop', pod: 'web-0', container: 'app' };
const readEntries = (lines, location = {}) => readLogs(lines, { logs: 'all' }, location).entries;

describe('free-form log headers', () => {
  test.each([
    ['2025-03-04 09:30:00 ERROR Syncer:132 - it broke', 'error'],
    ['2025-03-04 09:30:00.120  WARN 7 --- [main] c.e.Syncer : it broke', 'warning'],
    ['[2025-03-04 09:30:00,120] kopf.objects         [ERROR   ] [shop/web] it broke', 'error'],
    ['@2025-03-04T09:30:00Z  WARN kube_runtime::watcher: it broke', 'warning'],
    ['@2025-03-04T09:30:00Z     error   it broke', 'error'],
    ['@2025-03-04T09:30:00Z ERR sync.go:41 > it broke', 'error'],
    ['2025-03-04 09:30:00.120000 W | etcdserver: it broke', 'warning'],
    ['9:30AM WRN it broke', 'warning'],
    ['ERRO[0012] it broke', 'error'],
    ['ERROR:root:it broke', 'error'],
  ])('%s', (line, level) => {
    expect(readEntries([line])).toMatchObject([{ level, message: expect.stringMatching(/^(etcdserver: )?it broke$/) }]);
  });

  test('keeps a message that merely begins with a level name', () => {
    expect(readEntries(['2025-03-04 09:30:00 info on 3 pods'])).toMatchObject([{ message: 'info on 3 pods' }]);
  });
});

describe("a log viewer's timestamp prefix", () => {
  test.each([
    '2023-03-04T10:30:00+01:00\t',
    '2023-03-04 10:30:00.000\t',
    '3/4/2023 10:30:00 AM',
    'Sat, Mar 4 2023 10:30:00 am ',
    '@2023-03-04T09:30:00Z [web] ',
  ])('%s supplies the year, and the entry supplies the time of day', (prefix) => {
    const [entry] = readEntries([prefix + formatBareKlogLine('it broke', 'E')]);
    expect([entry.message, entry.level, toIso(entry.time)]).toEqual([
      'it broke',
      'error',
      '2023-03-04T09:30:00.000000Z',
    ]);
  });

  test('is not confused with the header of an entry that quotes another', () => {
    expect(readEntries([`2025-03-04 09:30:00 INFO child said ${formatBareKlogLine('x', 'F')}`])).toMatchObject([
      { level: 'info' },
    ]);
  });
});

describe('an exception', () => {
  const traceback = [
    'Traceback (most recent call last):',
    '  File "a.py", line 3, in <module>',
    '    go()',
    "KeyError: 'id'",
  ];

  test('is appended to the preceding error entry, without its stack frames', () => {
    const java = [
      'java.io.IOException: gone',
      '\tat a.B.c(B.java:1)',
      'Caused by: a.BadException: why',
      '\t... 3 more',
    ];
    expect(readEntries(['2025-03-04 09:30:00 ERROR failed', ...java, 'Any idea?'])).toMatchObject([
      { message: 'failed: java.io.IOException: gone Caused by: a.BadException: why' },
    ]);
  });

  test.each(['', '@2025-03-04T09:30:00Z '])('in a pod log is one entry at level error', (timestampPrefix) => {
    const lines = ['starting', ...traceback, 'bye'].map((line) => timestampPrefix + line);
    expect(readEntries(lines, POD).map(({ level, message }) => [level, message].join(' '))).toEqual([
      'info starting',
      "error KeyError: 'id'",
      'info bye',
    ]);
  });

  test('includes every exception of a chain', () => {
    const chainSeparator = ['', 'During handling of the above exception, another exception occurred:', ''];
    const lines = [...traceback, ...chainSeparator, ...traceback.slice(0, -1), 'ValueError: bad'];
    expect(readEntries(lines, POD)).toMatchObject([{ message: "KeyError: 'id' ValueError: bad" }]);
  });
});

describe('a line without a timestamp', () => {
  test('is undated in a log that has no timestamps', () => {
    const { entries, streams } = readLogs(['one', 'two'], { logs: 'all' }, POD);
    expect(entries).toMatchObject([{ time: UNDATED, clock: 'none', line: 1 }, { line: 2 }]);
    expect(streams).toMatchObject([{ lines: 2, clock: 'none' }]);
  });

  test('is an entry at any level if it has a level field', () => {
    expect(readEntries(['level=info msg="Deployment reconciled"'])).toMatchObject([{ clock: 'none' }]);
  });

  test('takes the timestamp of an adjacent entry, but not of an earlier one', () => {
    const [dated, next, later] = readEntries([formatBareKlogLine('one'), `Error: ${ERROR}`, '', `Error: ${ERROR}`]);
    expect([next.time, later.time]).toEqual([dated.time, UNDATED]);
  });

  test.each([
    'We keep getting "the object has been modified; please apply your changes" from the operator.',
    'After that it says: leader election lost',
    'It failed calling webhook servers because the field is immutable and already exists.',
    'panic: that was my first reaction',
  ])('is not an entry if it only mentions an error in prose: %s', (line) => {
    expect(readLogs([line], { logs: 'all' })).toEqual({ entries: [], streams: [] });
  });

  test.each([
    [['panic: runtime error: index out of range [3] with length 3']],
    [['panic: no config', '', 'goroutine 1 [running]:', '...']],
    [['[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x1]', '', 'goroutine 9 [running]:']],
  ])('is a crash even if the trace is truncated: %s', (lines) => {
    expect(readEntries(lines)).toMatchObject([{ classification: { kind: 'crash' } }]);
  });
});

test('retains the final entries of a previous log regardless of level', () => {
  const lines = ['one', 'two', 'three', 'four'].map((word) => formatBareKlogLine(word));
  const readMessages = (location) =>
    readLogs(lines, { logs: 'notable' }, location).entries.map(({ message }) => message);
  expect(readMessages({ ...POD, previous: true })).toEqual(['two', 'three', 'four']);
  expect(readMessages(POD)).toEqual([]);
});

test('does not treat a line as a duplicate because its timestamp lacks trailing zeros', async () => {
  const lines = ['1750000002', '1750000002.9'].map((time) => `{"level":"info","ts":${time},"msg":"again"}`);
  expect(JSON.parse((await runInquest(['logs', '-o', 'json', '-'], { stdin: lines })).stdout).entries).toHaveLength(2);
});

test('the entries that are not extra are those that analyze retains', () => {
  const lines = [
    formatBareKlogLine('one'),
    formatBareKlogLine('two', 'E'),
    ...['three', 'four', 'five', 'six'].map((word) => formatBareKlogLine(word)),
  ];
  const readWithSelection = (logs) => readLogs(lines, { logs }, { ...POD, previous: true }).entries;
  const getLineNumbers = (entries) => entries.map(({ line }) => line);
  expect(getLineNumbers(readWithSelection('all').filter(({ extra }) => !extra))).toEqual(
    getLineNumbers(readWithSelection('notable')),
  );
  expect(readWithSelection('all')).toHaveLength(6);
});
