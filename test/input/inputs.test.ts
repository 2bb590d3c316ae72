import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, symlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { readInputFiles } from '../../src/input/read-inputs.ts';
import { InquestError } from '../../src/util/errors.ts';
import { createNumberedLines, createTar, createTempDirectory, createZip, gzipContent } from '../support/archives.ts';
import { createReadOptions, read, readToEnd, splitIntoChunks } from './helpers.ts';

const BIG = createNumberedLines(30_000);
const posix = process.platform !== 'win32';

test('a directory is walked in order, and a plain file is named by its input', async () => {
  const root = createTempDirectory({ b: '2', 'a/z': '1', B: '0', 'c/empty': '', 'c/.DS_Store': 'x' });
  const file = join(createTempDirectory({ big: BIG }), 'big');
  const { order, files, skipped } = await read([root, file]);
  expect(order).toEqual(['B', 'a/z', 'b', file]);
  expect(files[file] === BIG).toBe(true);
  expect(skipped).toEqual({ 'c/empty': 'empty', 'c/.DS_Store': 'macOS metadata' });
});

test('a missing input stops the run before anything is read', async () => {
  const root = createTempDirectory({ a: '1' });
  const first = readInputFiles([root, join(root, 'absent')], createReadOptions({})).next();
  await expect(first).rejects.toEqual(
    new InquestError(`cannot read ${join(root, 'absent')}: no such file or directory`),
  );
});

test('what is named twice is read once, in whichever order', async () => {
  const root = createTempDirectory({ 'd/a': '1', b: '2' });
  const inputs = [join(root, 'd/a'), join(root, 'd'), root, `${root}/.`, '-', '-'];
  for (const orderedInputs of [inputs, inputs.toReversed()]) {
    expect((await read(orderedInputs, { stdin: splitIntoChunks(Buffer.from('3')) })).order.sort()).toEqual([
      '-',
      'b',
      'd/a',
    ]);
  }
});

test.runIf(posix)('links are followed only when they are inputs', async () => {
  const [root, outside] = [createTempDirectory({ a: 'inside' }), createTempDirectory({ b: 'outside' })];
  const links = {
    alias: join(root, 'a'),
    out: outside,
    up: root,
    self: join(root, 'self'),
    gone: join(root, 'absent'),
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  const { files, skipped, problems } = await read([root]);
  expect([files, Object.keys(skipped)]).toEqual([{ a: 'inside' }, ['alias', 'gone', 'self', 'up']]);
  expect(problems).toEqual([expect.stringMatching(/^out: links to .*, outside the input, and was not read/)]);
  expect((await read([root, outside])).problems).toEqual([]);
  expect((await read([join(root, 'out')])).files).toEqual({ b: 'outside' });
});

test.runIf(posix)('a link to a missing log is reported', async () => {
  const root = createTempDirectory({ a: '1' });
  symlinkSync('../pods/0.log', join(root, 'web.log'));
  expect((await read([root])).problems).toEqual(['web.log: links to ../pods/0.log, which does not exist']);
});

test.runIf(process.platform === 'linux')('a name in Latin-1 is read, in a directory and as an argument', async () => {
  const root = createTempDirectory({});
  await writeFile(Buffer.from(`${root}/café.log`, 'latin1'), '1');
  expect((await read([root])).files).toEqual({ 'café.log': '1' });
  expect(Object.values((await read([`${root}/caf\ufffd.log`])).files)).toEqual(['1']);
});

test.runIf(posix)('a named pipe is read as an input and skipped in a directory', async () => {
  const root = createTempDirectory({});
  const pipe = join(root, 'pipe');
  execFileSync('mkfifo', [pipe]);
  const [{ files, skipped }] = await Promise.all([
    read([root, pipe]),
    writeFile(pipe, gzipContent(createTar({ a: 'text' }))),
  ]);
  expect([files, skipped]).toEqual([{ a: 'text' }, { pipe: 'device, pipe or socket' }]);
});

test('a file that cannot be opened is a problem, and the walk goes on', async () => {
  const root = createTempDirectory({ a: '1', b: '2' });
  const { files, problems } = await read([root], { onProgress: () => rmSync(join(root, 'a'), { force: true }) });
  expect([files, problems]).toEqual([{ b: '2' }, ['a: could not be read: no such file or directory']]);
});

test('a pipe that fails keeps what came before', async () => {
  async function* stdin() {
    yield Buffer.from('valid');
    throw Object.assign(new Error('read EIO'), { code: 'EIO' });
  }
  const { files, problems } = await read(['/dev/stdin'], { stdin: stdin() });
  expect([files, problems]).toEqual([{ '/dev/stdin': 'valid' }, ['/dev/stdin: could not be read: input/output error']]);
});

test('progress starts with the total and rises to it', async () => {
  const files = { a: BIG, b: gzipContent(BIG), c: createZip({ d: BIG }), ignored: BIG };
  const total = Object.values(files).reduce((sum, content) => sum + content.length, 0);
  const calls: [number, number | null][] = [];
  await read([createTempDirectory(files)], {
    onProgress: (...call) => calls.push(call),
    isIncluded: (file) => file !== 'ignored',
  });
  expect([calls[0], calls.at(-1)]).toEqual([
    [0, total],
    [total, total],
  ]);
  expect(calls).toEqual(calls.toSorted(([a], [b]) => a - b));
});

test('progress has no total with a pipe', async () => {
  const calls: unknown[] = [];
  await read(['-'], { stdin: splitIntoChunks(Buffer.from('text')), onProgress: (...call) => calls.push(call) });
  expect(calls).toEqual([
    [0, null],
    [4, null],
  ]);
});

test('an abort does not wait for a blocked pipe', async () => {
  const [stdin, controller] = [new PassThrough(), new AbortController()];
  setTimeout(() => controller.abort(), 10);
  await expect(read(['-'], { stdin, signal: controller.signal })).rejects.toMatchObject({ name: 'AbortError' });
  expect(stdin.destroyed).toBe(true);
});

test.runIf(process.platform === 'linux')('an abort inside a member stops the walk and closes the file', async () => {
  const root = createTempDirectory({ a: createTar({ big: BIG, next: 'text' }) });
  const controller = new AbortController();
  const countOpenFiles = () => readdirSync('/proc/self/fd').length;
  const before = countOpenFiles();
  const walk = async () => {
    for await (const { bytes } of readInputFiles([root], createReadOptions({ signal: controller.signal }))) {
      expect(countOpenFiles()).toBe(before + 1);
      controller.abort();
      await readToEnd(bytes);
    }
  };
  await expect(walk()).rejects.toMatchObject({ name: 'AbortError' });
  expect(countOpenFiles()).toBe(before);
});
