import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { PassThrough, Writable } from 'node:stream';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { writeLines } from '../../src/cli/output.ts';
import { ProgressBar } from '../../src/cli/progress.ts';
import { BYTE_SIZE } from '../../src/filter/value-types.ts';
import { getToolVersion, resolvePackagePath } from '../../src/util/package.ts';
import { BIN, RACE_EVENTS, runInquest, spawnInquest } from '../support/cli.ts';
import { formatKlogLine, serializeFile, writeGather } from '../support/gather.ts';
import { CONTROL_CHARACTER_PATTERN } from '../support/report.ts';

const CLEAN_LOG = [formatKlogLine(0, 'I', 'starting')];
const CORRUPT_AUDIT_LOG = [...RACE_EVENTS, JSON.stringify(RACE_EVENTS[0]).slice(0, 200), RACE_EVENTS[0]];

const createFailingStream = (code: string) =>
  new Writable({ write: (_chunk, _encoding, done) => done(Object.assign(new Error(code), { code })) });

describe('help', () => {
  test('starts with examples', async () => {
    expect(await runInquest(['--help'])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Examples:\n/) });
  });

  test("shows the default command's flags within the terminal width", async () => {
    const { stdout } = await runInquest(['--help'], { columns: 80 });
    expect(stdout).toContain('--fail-on <severity>');
    expect(stdout.split('\n').filter((line) => line.length > 80)).toEqual([]);
  });

  test('--version', async () => {
    expect(await runInquest(['--version'])).toMatchObject({ code: 0, stdout: `${getToolVersion()}\n` });
  });

  test.each([[[]], [['analyze']], [['-o', 'json']]])('%j with no input on a terminal exits 2', async (argv) => {
    expect(await runInquest(argv)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('Usage:') });
  });

  test('uses the kubectl plugin name when invoked as a plugin', async () => {
    const bin = join(writeGather(), 'kubectl-inquest');
    symlinkSync(BIN, bin);
    const { stdout } = await spawnInquest(['analyze', '--help'], { bin }).finished;
    expect(stdout).toContain('Usage: kubectl inquest analyze');
    expect(stdout).toContain('  kubectl inquest must-gather.tar.gz');
  });
});

describe('inputs', () => {
  test('positional, -f and piped inputs are analyzed together', async () => {
    const root = writeGather({ a: [RACE_EVENTS[0]], b: [RACE_EVENTS[1]] });
    const { stdout } = await runInquest([join(root, 'a'), '-f', join(root, 'b'), '-f', '-', '-o', 'json'], {
      stdin: CLEAN_LOG,
    });
    expect(JSON.parse(stdout).coverage).toMatchObject({ requests: 2, logLines: 1 });
  });

  test('a bare command name runs the command, and a path with that name is read as a file', async () => {
    const cwd = writeGather({ rules: RACE_EVENTS });
    expect((await spawnInquest(['rules'], { cwd }).finished).stdout).toMatch(/^RULE/);
    expect((await spawnInquest(['./rules'], { cwd }).finished).stdout).toContain('read 2 requests');
  });

  test.each([
    [['analyse', 'x'], 'did you mean "analyze"?'],
    [['-o', 'json', 'rules'], 'a command name must precede the flags'],
    [['help', 'rulez'], 'Commands:'],
    [['no/such\x1b[2J\nfile'], String.raw`no/such\x1b[2J\nfile: no such file`],
  ])('%j is rejected', async (argv, message) => {
    expect(await runInquest(argv)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('flags', () => {
  test.each([
    [['--jobs', '0'], 'such as 4'],
    [['--year', '25'], 'such as 2025'],
    [['--tz', 'Mars/Olympus'], 'such as Europe/Berlin'],
    [['--log-tz', '+25'], 'such as +02:00'],
    [['--max-line-size', 'big'], 'such as 128MiB'],
    [['--max-archive-depth', '1.5'], 'such as 16'],
    [['--color', 'red\x1b[0m'], 'auto, always, never'],
    [['--fail-on', 'fatal'], 'error, warning, info, none'],
    [['-o', 'yaml'], 'text, json'],
    [['--rule', 'hotlop'], 'did you mean "hotloop"?'],
    [['--rule', ','], 'Expected a comma-separated list of rule names'],
    [['--report', 'out.xml'], 'such as junit=results.xml'],
    [['--report', 'junit=no/such/folder/out.xml'], 'no such file or directory'],
    [['--stict'], '--strict'],
  ])('%j is rejected before any input is read', async (argv, message) => {
    const stdin = { [Symbol.asyncIterator]: vi.fn() };
    const result = await runInquest(argv, { stdin });
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
    expect(result.stderr).not.toMatch(CONTROL_CHARACTER_PATTERN);
    expect(stdin[Symbol.asyncIterator]).not.toHaveBeenCalled();
  });

  test('parses byte sizes', () => {
    expect(['512', '2kb', '1.5Ki', '128MiB', '1 G'].map(BYTE_SIZE.parse)).toEqual([512, 2000, 1536, 2 ** 27, 1e9]);
  });

  test('limits, the year and the time zone are passed to the parser', async () => {
    const stdin = ['I0304 09:30:00.000000 1 a.go:1] hello', formatKlogLine(0, 'I', 'x'.repeat(3000))];
    const argv = ['-o', 'json', '--max-line-size', '1KiB', '--year', '2019', '--log-tz', '+02:00'];
    const { coverage } = JSON.parse((await runInquest(argv, { stdin })).stdout);
    expect(coverage.from).toBe('2019-03-04T07:30:00.000000Z');
    expect(coverage.problems[0].message).toContain('--max-line-size');
  });

  test.each([
    [[], {}, undefined, false],
    [[], {}, 80, true],
    [[], { NO_COLOR: '1' }, 80, false],
    [[], { TERM: 'dumb' }, 80, false],
    [[], { FORCE_COLOR: '1' }, undefined, true],
    [[], { FORCE_COLOR: '0' }, 80, false],
    [['--no-color'], { FORCE_COLOR: '1' }, 80, false],
    [['--color', 'always'], { NO_COLOR: '1' }, undefined, true],
  ])('colour with %j, %j and %s columns: %s', async (argv, env, columns, isColoured) => {
    expect((await runInquest(argv, { stdin: CLEAN_LOG, env, columns })).stdout.includes('\x1b[')).toBe(isColoured);
  });

  test.each([
    [90, { COLUMNS: '70', NO_COLOR: '1' }, 90],
    [undefined, { COLUMNS: '70' }, 70],
    [undefined, { COLUMNS: 'wide' }, 120],
  ])('a terminal of %s columns with %j is %i wide', async (columns, env, width) => {
    expect((await runInquest([], { stdin: RACE_EVENTS, env, columns })).stdout.split('\n')[0]).toHaveLength(width);
  });
});

describe('exit codes', () => {
  test.each([
    ['a clean input', CLEAN_LOG, [], 0],
    ['an error', RACE_EVENTS, [], 1],
    ['an error with --fail-on none', RACE_EVENTS, ['--fail-on', 'none'], 0],
    ['an error of a skipped rule', RACE_EVENTS, ['--skip-rule', 'hotloop,delete-recreate-race'], 0],
    ['an error of a selected rule', RACE_EVENTS, ['--rule', 'delete-recreate-race', '--rule', 'hotloop'], 1],
    ['a parse error', CORRUPT_AUDIT_LOG, ['--fail-on', 'none'], 0],
    ['no parse error under --strict', RACE_EVENTS, ['--strict'], 1],
    ['nothing recognisable', ['Dear support,'], [], 2],
  ])('%s', async (_, stdin, argv, code) => {
    expect((await runInquest(argv, { stdin })).code).toBe(code);
  });

  test('a parse error under --strict takes precedence over a finding, and the report is still printed', async () => {
    const { code, stdout, stderr } = await runInquest(['--strict'], { stdin: CORRUPT_AUDIT_LOG });
    expect(code).toBe(2);
    expect(stdout).toMatch(/delete-recreate-race[^]*input error: stdin:3/);
    expect(stderr).toBe('error: the input has 1 parse error (--strict)\n');
  });

  test('parse errors go to stderr if the output format does not list them', async () => {
    expect((await runInquest(['-o', 'junit'], { stdin: CORRUPT_AUDIT_LOG })).stderr).toMatch(/^warning: stdin:3: /);
  });

  test('an internal error prints the version and a stack trace', async () => {
    const { code, stderr } = await runInquest([], { isStdinTerminal: () => null.broken });
    expect(code).toBe(3);
    expect(stderr).toContain(`a bug in inquest ${getToolVersion()}`);
    expect(stderr).toContain('run.test.ts');
  });

  test("a closed pipe exits silently with the findings' exit code", async () => {
    const { child, finished } = spawnInquest([]);
    child.stdout.destroy();
    child.stdin.end(serializeFile(RACE_EVENTS));
    expect(await finished).toMatchObject({ code: 1, stderr: '' });
  });

  test('ENOSPC is reported as an error, not treated as a closed pipe', async () => {
    const result = await runInquest([], { stdin: CLEAN_LOG, stdout: createFailingStream('ENOSPC') });
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot write the output') });
  });

  test('Ctrl-C stops a run that is blocked on an idle named pipe', async () => {
    const pipe = join(writeGather(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const { child, finished } = spawnInquest([pipe]);
    const writer = await open(pipe, 'w');
    onTestFinished(() => writer.close());
    child.kill('SIGINT');
    const { code, stderr } = await finished;
    // A shell reports both as 130.
    expect([130, 'SIGINT']).toContain(code ?? child.signalCode);
    expect(stderr).toBe('');
  });

  test('Ctrl-C stops a run that has started its workers', async () => {
    const { child, finished } = spawnInquest(['--jobs', '2']);
    // The write completes only after the program has read most of the data.
    await new Promise((resolve) => child.stdin.write(serializeFile(RACE_EVENTS).repeat(4000), resolve));
    child.kill('SIGINT');
    expect(await finished).toEqual({ code: 130, stdout: '', stderr: '' });
  });
});

test('a slow reader applies backpressure to line generation', async () => {
  let generatedCount = 0;
  function* generateLines() {
    for (; generatedCount < 10_000; generatedCount++) yield 'x'.repeat(99);
  }
  const stream = new PassThrough();
  const writePromise = writeLines(stream, generateLines());
  await new Promise(setImmediate);
  expect(generatedCount).toBeLessThan(2000);
  stream.resume();
  await writePromise;
  expect(generatedCount).toBe(10_000);
});

test.each([
  [true, [expect.stringMatching(/reading █{15}░{15} {2}50% of 2 KiB$/), '\r\x1b[K']],
  [false, []],
])('the progress bar appears after a delay, and Ctrl-C erases it (terminal: %s)', (isTTY, expected) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const written = [];
  const abortController = new AbortController();
  const bar = new ProgressBar({
    stderr: { isTTY, write: (text) => written.push(text) },
    env: {},
    signal: abortController.signal,
  });
  bar.update(1, 2048);
  vi.advanceTimersByTime(1000);
  bar.update(1024, 2048);
  abortController.abort();
  expect(written).toEqual(expected);
});

test.each([[['--help']], [[]]])('%j loads no library from node_modules', async (argv) => {
  const { child, finished } = spawnInquest(argv, { env: { NODE_DEBUG: 'esm,module' } });
  child.stdin.end(serializeFile(RACE_EVENTS));
  const { stderr } = await finished;
  const { dependencies } = JSON.parse(readFileSync(resolvePackagePath('package.json'), 'utf8'));
  expect(Object.keys(dependencies).filter((name) => stderr.includes(`node_modules/${name}/`))).toEqual([]);
  expect(stderr).toContain('cli.cjs');
});
