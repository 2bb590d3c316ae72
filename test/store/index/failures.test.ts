/** Any failure leaves either a valid index or no index. */
import { execFileSync, spawnSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { analyze, index, listIndexes, removeIndex } from '../../../src/index.ts';
import { IndexFile, writeIndexFile } from '../../../src/store/index/index-file.ts';
import { collectInputFingerprints, isInputUnchanged } from '../../../src/store/index/input-fingerprint.ts';
import { BIN, RACE_EVENTS, spawnInquest } from '../../support/cli.ts';
import {
  createAuditEvent,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  serializeFile,
  writeGather,
} from '../../support/gather.ts';
import { createIndexDirectory, WEB } from './support.ts';

async function createIndexedInput() {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS });
  const { directory, run } = createIndexDirectory();
  const { path } = await index([root], { indexDir: directory });
  return { root, log: join(root, getAuditPath()), directory, run, path };
}

const EXTRA_AUDIT_LINE = serializeFile([createAuditEvent(5, WEB, 'get', 'pods shop/web')]);

function rewriteHeader(path: string, changes) {
  const { metadata } = IndexFile.open(path);
  writeIndexFile({ path, temporaryPath: `${path}.new` }, { ...metadata, ...changes }, [], () => {});
}

function flipByte(path: string) {
  const bytes = readFileSync(path);
  bytes[bytes.length >> 2] ^= 1;
  writeFileSync(path, bytes);
}

test.each([
  ['a file grew', ({ log }) => appendFileSync(log, EXTRA_AUDIT_LINE), 'older than a change'],
  ['a file was added', ({ root }) => writeFileSync(join(root, 'more.log'), EXTRA_AUDIT_LINE), 'older than a change'],
  [
    'a file changed, and kept its size and date',
    ({ log }) => {
      const { atime, mtime } = statSync(log);
      writeFileSync(log, readFileSync(log, 'utf8').replaceAll('checkout', 'checkers'));
      utimesSync(log, atime, mtime);
    },
    'older than a change',
  ],
  ['it is truncated', ({ path }) => truncateSync(path, statSync(path).size - 100), 'truncated or corrupt'],
  ['it is empty', ({ path }) => truncateSync(path, 0), 'truncated or corrupt'],
  ['a bit of it flipped', ({ path }) => flipByte(path), 'truncated or corrupt'],
  ['another build wrote it', ({ path }) => rewriteHeader(path, { build: 'other' }), 'another version'],
  ['others can write it', ({ path }) => chmodSync(path, 0o666), 'writable by another user'],
  ['the reading options differ', () => ['--log-tz', 'Europe/Paris'], 'another --year, --log-tz or limit'],
])('the index is not used, and a note explains why, when %s', async (_, invalidate, reason) => {
  const setup = await createIndexedInput();
  const argv = ['-o', 'json', setup.root, ...((await Promise.resolve(invalidate(setup))) ?? [])];
  const { stderr, ...result } = await setup.run(argv);
  expect({ ...result, stderr: '' }).toEqual(await setup.run([...argv, '--no-index']));
  expect(stderr).toMatch(new RegExp(`^note: the index [^\n]*${reason}[^\n]*\n$`));
});

test('the index is readable only by its owner and contains no secret from a request body', async () => {
  const secret = { ...createAuditEvent(1, WEB, 'update', 'configmaps shop/db'), level: 'Request' };
  const requestObject = { kind: 'ConfigMap', data: { password: 'Tr0ub4dor-and-3' } };
  const { directory } = createIndexDirectory();
  const { path } = await index([writeGather({ [getAuditPath()]: [{ ...secret, requestObject }] })], {
    indexDir: directory,
  });
  expect([directory, path].map((filePath) => statSync(filePath).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(readFileSync(path, 'latin1')).not.toContain('Tr0ub4dor');
});

test('a run killed while writing preserves the previous index, and the next run removes its temporary file', async () => {
  const { root, directory, run, path } = await createIndexedInput();
  const before = readFileSync(path);
  const killScript = `require('fs').fsyncSync = () => process.kill(process.pid, 'SIGKILL');`;
  const preload = join(writeGather({ 'die.cjs': killScript }), 'die.cjs');
  expect(spawnSync(process.execPath, ['-r', preload, BIN, 'index', root, '--index-dir', directory]).signal).toBe(
    'SIGKILL',
  );
  expect(readdirSync(directory)).toHaveLength(2);
  expect(readFileSync(path)).toEqual(before);
  expect((await run(['top', root])).stderr).toBe('');
  await run(['index', root]);
  expect(readdirSync(directory)).toHaveLength(1);
});

test('a write that exceeds the file size limit leaves no file', () => {
  const { directory } = createIndexDirectory();
  const argv = [
    process.execPath,
    BIN,
    'index',
    writeGather({ [getAuditPath()]: RACE_EVENTS }),
    '--index-dir',
    directory,
  ];
  const { status, stderr } = spawnSync('sh', ['-c', 'ulimit -f 2; exec "$@"', 'sh', ...argv], { encoding: 'utf8' });
  expect([status, readdirSync(directory)]).toEqual([2, []]);
  expect(stderr).toMatch(/^error: cannot use .* for indexes: the file would be too large/);
});

test('concurrent runs leave one valid index', async () => {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS });
  const { directory } = createIndexDirectory();
  const other = spawnInquest(['index', root, '--index-dir', directory]).finished;
  await Promise.all([index([root], { indexDir: directory }), index([root], { indexDir: directory })]);
  expect((await other).code).toBe(0);
  expect(readdirSync(directory)).toHaveLength(1);
  expect(await listIndexes({ indexDir: directory })).toMatchObject([{ inputs: [root], unusable: null }]);
});

test('no index is created if the input changes while it is read', async () => {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS });
  const { directory } = createIndexDirectory();
  const onProgress = (read: number) => read > 0 && appendFileSync(join(root, getAuditPath()), EXTRA_AUDIT_LINE);
  await expect(index([root], { indexDir: directory, onProgress })).rejects.toThrow(
    'the input changed while it was read',
  );
  expect(readdirSync(directory)).toEqual([]);
});

test('rejects pipes, and an index directory inside the input', async () => {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS });
  const { directory, run } = createIndexDirectory();
  const pipe = join(writeGather(), 'pipe');
  execFileSync('mkfifo', [pipe]);
  const createExpectedRejection = (message: string) => ({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
  expect(await run(['index'], { stdin: RACE_EVENTS })).toEqual(
    createExpectedRejection('standard input cannot be indexed'),
  );
  expect(await run(['index', root, pipe])).toEqual(createExpectedRejection('which is a pipe, cannot be indexed'));
  expect(await run(['index', root, '--index-dir', join(root, 'a/b')])).toEqual(
    createExpectedRejection('inside the input'),
  );
  expect([directory, join(root, 'a')].filter((path) => existsSync(path))).toEqual([]);
});

test('--list shows the indexes, and --remove deletes no other files', async () => {
  const { root, log, directory, run } = await createIndexedInput();
  const removedInput = writeGather({ 'audit.log': RACE_EVENTS });
  await run(['index', removedInput]);
  await run(['index', log]);
  rmSync(removedInput, { recursive: true });
  writeFileSync(join(directory, 'notes.index'), 'mine');
  const { stdout } = await run(['index', '--list']);
  expect(stdout).toMatch(new RegExp(`^${root} .* current$`, 'm'));
  expect(stdout).toMatch(new RegExp(`^${removedInput} .* not used: it belongs to an input that is missing`, 'm'));
  expect((await run(['index', '--remove', removedInput])).stdout).toMatch(/^removed [^\n]+\n$/);
  expect(await removeIndex([root], { indexDir: directory })).toMatchObject({ inputs: [root] });
  expect(await removeIndex([root], { indexDir: directory })).toBeNull();
  await run(['index', '--remove']);
  expect(readdirSync(directory)).toEqual(['notes.index']);
  expect((await run(['index', '--list'])).stderr).toContain('there is no index in');
});

test('onIndexUnused receives the reason why an index is not used', async () => {
  const { root, log, directory } = await createIndexedInput();
  appendFileSync(log, EXTRA_AUDIT_LINE);
  const onIndexUnused = vi.fn();
  expect((await analyze([root], { indexDir: directory, onIndexUnused })).coverage.requests).toBe(3);
  expect(onIndexUnused.mock.calls).toEqual([['the index is older than a change to the input']]);
});

test('suggests an index after a slow run on a terminal, if one would help', async () => {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS });
  const { run } = createIndexDirectory();
  const suggestsIndex = async (argv: string[], options = {}) =>
    (await run(['top', ...argv], { columns: 200, ...options })).stderr.includes('`inquest index` with the same input');
  let [now, step] = [Date.now(), 0];
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => (now += step));
  onTestFinished(() => clock.mockRestore());
  expect(await suggestsIndex([root])).toBe(false);
  step = 10_000;
  expect(await suggestsIndex([root])).toBe(true);
  expect(await suggestsIndex([root], { columns: undefined })).toBe(false);
  expect(await suggestsIndex([root, '--no-index'])).toBe(false);
  expect(await suggestsIndex([], { stdin: RACE_EVENTS })).toBe(false);
  await run(['index', root]);
  expect(await suggestsIndex([root])).toBe(false);
});

test('a file that is created and removed is not a change, but a new file in an empty directory is', async () => {
  const root = writeGather({ [getAuditPath()]: RACE_EVENTS, 'empty.log': '' });
  mkdirSync(join(root, 'later'));
  const { paths, fingerprints } = collectInputFingerprints([root]);
  writeFileSync(join(root, 'later/.swap'), 'x');
  expect(isInputUnchanged([root], paths, fingerprints)).toBe(false);
  rmSync(join(root, 'later/.swap'));
  expect(isInputUnchanged([root], paths, fingerprints)).toBe(true);

  const updated = collectInputFingerprints([root]);
  appendFileSync(join(root, 'empty.log'), EXTRA_AUDIT_LINE);
  expect(isInputUnchanged([root], updated.paths, updated.fingerprints)).toBe(false);
});

test('the index is not used for a path that only lexically normalizes to the indexed path', async () => {
  const { root, run } = await createIndexedInput();
  const other = writeGather({ [`${basename(root)}/audit.log`]: EXTRA_AUDIT_LINE, 'run/x': 'x' });
  const link = `${root}-link`;
  symlinkSync(join(other, 'run'), link);
  onTestFinished(() => rmSync(link));
  for (const input of [`${link}/../${basename(root)}`, `${root}/absent/..`]) {
    const [{ stdout, code }, unindexed] = [
      await run(['requests', input]),
      await run(['requests', '--no-index', input]),
    ];
    expect([stdout, code]).toEqual([unindexed.stdout, unindexed.code]);
    expect(stdout).not.toContain('checkout');
  }
});

test('a redactor collects no names from a stale index', async () => {
  const root = writeGather({
    'nodes/aaa-node1/aaa-node1_logs_kubelet': 'Mar 04 10:00:00 aaa-node1 kubelet[1]: hello\n',
    [getLogPath(WEB)]: [formatKlogLine(1, 'E', 'dial aaa-node1 failed')],
  });
  const { run } = createIndexDirectory();
  await run(['index', root]);
  rmSync(join(root, 'nodes'), { recursive: true });
  const argv = ['logs', '--redact', '--pod', 'web-*', root];
  expect((await run(argv)).stdout).toBe((await run([...argv, '--no-index'])).stdout);
});
