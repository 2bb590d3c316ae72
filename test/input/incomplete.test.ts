/** What a user sees when an archive is truncated, or an input gives no records. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { createTar, createTempDirectory, gzipContent } from '../support/archives.ts';
import { runInquest, spawnInquest } from '../support/cli.ts';
import { PLAIN_LINES } from '../support/read-file.ts';
import { readFixture, splitIntoChunks } from './helpers.ts';

const HEALTHY_AUDIT_LOG = `${PLAIN_LINES[0]}\n`;
const HEALTHY_POD_LOG = 'I0304 09:30:00.000000       1 main.go:12] started\n';
const SEVEN_ZIP = Buffer.concat([Buffer.from('377abcaf271c0004', 'hex'), Buffer.alloc(3000, 0xff)]);
const ERROR_PAGE = '<html><body>403 Forbidden</body></html>';

const truncate = (bytes) => bytes.subarray(0, Math.floor(bytes.length * 0.7));
const createNoise = (outputLength) => createHash('shake256', { outputLength }).digest();
const getKinds = (stdout) => JSON.parse(stdout).coverage.problems.map(({ kind }) => kind);

/** Returns the paths of a healthy input and of `name`. */
function writeInputs(name, content) {
  const directory = createTempDirectory({
    'healthy/audit.log': HEALTHY_AUDIT_LOG,
    'healthy/pod.log': HEALTHY_POD_LOG,
    [name]: content,
  });
  return [join(directory, 'healthy'), join(directory, name.split('/')[0])];
}

describe('an archive that cannot be read to its end', () => {
  test.each([
    ...['tar.gz', 'tar.xz', 'tar.zst', 'tar.bz2', 'zip'].map((extension) => [
      `gather.${extension}`,
      truncate(readFixture(`forms/audit/gather.${extension}`)),
    ]),
    ['gather.tar', truncate(createTar({ 'a.log': HEALTHY_POD_LOG.repeat(200) }))],
    ['audit.log.gz', truncate(gzipContent(PLAIN_LINES.join('\n')))],
    ['directory/audit.log.gz', truncate(gzipContent(PLAIN_LINES.join('\n')))],
    ['outer.tar', createTar({ 'inner.tar.xz': truncate(readFixture('forms/audit/gather.tar.xz')) })],
    ['in-small-binary.tar', truncate(createTar({ core: createNoise(20_000) }))],
    ['in-html.tar', truncate(createTar({ 'page.html': ERROR_PAGE.repeat(500) }))],
    ['preallocated.tar', createTar({ 'a.log': HEALTHY_POD_LOG, 'b.log': HEALTHY_POD_LOG.repeat(500) }).fill(0, 1024)],
    ['preallocated.tar.gz', Buffer.alloc(20_000)],
    ['gather.7z', SEVEN_ZIP],
    ['empty.tar.gz', ''],
    ['empty.log.gz', ''],
    ['healthy/empty.tar.gz', ''],
    ['page.tar.gz', ERROR_PAGE],
    ['not-found.zip', '404: Not Found'],
  ])('%s gives the report and exit 2, unless --fail-on none', async (name, content) => {
    const inputs = writeInputs(name, content);
    const { code, stdout, stderr } = await runInquest([...inputs, '-o', 'json']);
    expect([code, getKinds(stdout)]).toEqual([2, ['incomplete-archive']]);
    expect(stderr).toContain(`${inputs[1]} could not be read completely`);
    expect((await runInquest([...inputs, '--fail-on', 'none'])).code).toBe(0);
  });

  test.each([20, 2048])('is not reported for a tar with a blocking factor of %i', async (blockCount) => {
    const padded = Buffer.concat(
      [createTar({ 'a.log': HEALTHY_POD_LOG, 'empty.tar': Buffer.alloc(1024) })],
      blockCount * 512,
    );
    expect((await analyze(writeInputs('gather.tar', padded))).coverage.problems).toEqual([]);
  });

  test('is detected in a large binary entry that a worker skips', async () => {
    const inputs = writeInputs('gather.tar', truncate(createTar({ core: createNoise(3_000_000) })));
    const { code, stdout } = await spawnInquest([...inputs, '-j', '2', '-o', 'json']).finished;
    expect([code, getKinds(stdout)]).toEqual([2, ['incomplete-archive']]);
  });

  const archive = truncate(createTar({ 'a.log': HEALTHY_POD_LOG.repeat(200) }));

  test('fails the run from standard input, in diff and with an index', async () => {
    expect((await runInquest(['-'], { stdin: splitIntoChunks(archive) })).code).toBe(2);
    const inputs = writeInputs('gather.tar', archive);
    expect((await runInquest(['diff', ...inputs])).code).toBe(2);
    expect((await runInquest(['diff', ...inputs, '--fail-on', 'none'])).code).toBe(0);
    const indexed = [...inputs, '--index-dir', createTempDirectory({})];
    expect((await runInquest(['index', ...indexed])).code).toBe(0);
    expect((await runInquest(indexed)).code).toBe(2);
  });

  test('is an error in JUnit, and has a kind in the result of the library', async () => {
    const inputs = writeInputs('gather.tar', archive);
    const { stdout } = await runInquest([...inputs, '-o', 'junit']);
    expect(stdout).toMatch(/<testsuite [^>]*errors="1"/);
    expect(stdout).toMatch(/name="input">\s*<error message="[^"]*gather\.tar could not be read completely/);
    expect((await analyze(inputs)).coverage.problems).toMatchObject([{ input: inputs[1], kind: 'incomplete-archive' }]);
  });

  test('a live log with a partial last line, and an empty .gz in a bundle, do not fail the run', async () => {
    const bundle = createTar({
      'audit.log.gz': gzipContent(HEALTHY_AUDIT_LOG + PLAIN_LINES[1].slice(0, 300)),
      'lock.gz': '',
    });
    const { code, stdout } = await runInquest([...writeInputs('gather.tar', bundle), '-o', 'json']);
    expect([code, getKinds(stdout)]).toEqual([0, [undefined]]);
  });
});

describe('an input that gives no records', () => {
  test.each([
    ['empty.log', '', 'empty'],
    ['page.txt', ERROR_PAGE, 'HTML'],
    ['notes.txt', 'It broke again.\n', 'no records recognised'],
    ['images/core', createNoise(5000), 'binary'],
    ['images.tar', createTar({ a: createNoise(5000), b: createNoise(5000) }), '2 files: binary'],
  ])('%s is named with its cause, and fails only under --strict', async (name, content, cause) => {
    const inputs = writeInputs(name, content);
    const { code, stdout } = await runInquest([...inputs, '-o', 'json']);
    const message = `no records were read from this input (${cause})`;
    expect([code, JSON.parse(stdout).coverage.problems]).toEqual([
      0,
      [{ input: inputs[1], file: inputs[1], line: null, message, kind: 'unread-input' }],
    ]);
    expect((await runInquest([...inputs, '--strict'])).code).toBe(2);
  });

  test('is named in every format and command, with and without an index', async () => {
    const inputs = [...writeInputs('saved-page', ERROR_PAGE), '--index-dir', createTempDirectory({})];
    const formats = ['text', 'markdown', 'html', 'junit'].map((format) => ['analyze', '-o', format]);
    const commands = [...formats, ['requests'], ['logs'], ['top'], ['sources']];
    for (const command of [...commands, ['index'], ...commands]) {
      const { stdout, stderr } = await runInquest([...command, ...inputs]);
      expect((stdout + stderr).replace(/\s+/g, ' ')).toMatch(/saved-page`?: no records were read/);
    }
  });

  test.each(['text', 'markdown'])('%s names each of many such inputs', async (format) => {
    const names = Array.from({ length: 14 }, (_, index) => `empty-${index}.log`);
    const directory = createTempDirectory({
      'audit.log': HEALTHY_AUDIT_LOG,
      ...Object.fromEntries(names.map((name) => [name, ''])),
    });
    const { stdout } = await runInquest([
      '-o',
      format,
      ...['audit.log', ...names].map((name) => join(directory, name)),
    ]);
    expect(names.filter((name) => !stdout.includes(name))).toEqual([]);
  });

  test('an input of another record type is named in a note', async () => {
    const { code, stderr } = await runInquest(['requests', '--strict', ...writeInputs('web.log', HEALTHY_POD_LOG)]);
    expect([code, stderr]).toEqual([0, expect.stringMatching(/found no audit events in \S*web\.log/)]);
  });

  test('a file that is also inside another input is not reported', async () => {
    const [directory] = writeInputs('unused', '');
    expect((await analyze([directory, join(directory, 'pod.log')])).coverage.problems).toEqual([]);
  });

  test('an unsupported archive inside an input is named', async () => {
    const inputs = writeInputs('bundle.tar', createTar({ 'a.log': HEALTHY_POD_LOG, 'more.7z': SEVEN_ZIP }));
    expect((await analyze(inputs)).coverage.problems).toMatchObject([{ file: 'more.7z', kind: 'unread-input' }]);
  });

  test('every input is named with its cause when none gives records', async () => {
    const directory = createTempDirectory({ a: '', b: ERROR_PAGE, c: SEVEN_ZIP, d: 'Prose.\n' });
    const { code, stderr } = await runInquest(['a', 'b', 'c', 'd'].map((name) => join(directory, name)));
    expect(code).toBe(2);
    expect(stderr).toMatch(/a \(empty\), .*b \(HTML\), .*c \(7z format is not supported.*d \(no records recognised\)/);
  });
});
