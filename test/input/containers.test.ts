import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { gunzip, gunzipTransient } from '../../src/input/gzip.ts';
import { readInputFiles } from '../../src/input/read-inputs.ts';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import {
  createNumberedLines,
  createTar,
  createTarEntry,
  createTempDirectory,
  createZip,
  gzipContent,
  TAR_END,
} from '../support/archives.ts';
import {
  createReadOptions,
  getFixturePath,
  read,
  readBytes,
  readFixture,
  readToEnd,
  splitIntoChunks,
} from './helpers.ts';

const LINES = createNumberedLines(3000);

test.each([
  'gather.tar.gz',
  'gather.tar.xz',
  'gather.tar.zst',
  'gather.tar.bz2',
  'gather.zip',
  'gzip-named.tar',
  'tarball-in.zip',
  'xz-in.tar.xz',
  'from-macos.tar.gz',
])('%s holds the same logs as the plain tar, from disk and from a pipe', async (name) => {
  const logs = Object.values((await read([getFixturePath('forms/audit/gather.tar')])).files);
  expect(logs).toHaveLength(2);
  const path = `forms/audit/${name}`;
  for (const { files, problems } of [await read([getFixturePath(path)]), await readBytes(readFixture(path), 7)]) {
    expect({ logs: Object.values(files), problems }).toEqual({ logs, problems: [] });
  }
});

describe.each(['xz', 'sha256.xz', 'zst', 'bz2'])('%s', (format) => {
  const lines = readFixture(`containers/lines.${format}`);

  test('streams may follow each other', async () => {
    const { files, problems } = await readBytes(Buffer.concat([lines, lines]), 1000);
    expect(files['-'] === LINES + LINES).toBe(true);
    expect(problems).toEqual([]);
  });

  test('a stream may be abandoned, and the next is read', async () => {
    const { files } = await readBytes(createTar({ a: lines, b: lines }), 100, { isIncluded: (file) => file === 'b' });
    expect(Object.entries(files).map(([name, text]) => [name, text === LINES])).toEqual([['b', true]]);
  });
});

test.each([
  ['gzip', gzipContent(Buffer.alloc(64 * 2 ** 20, 'a'))],
  ['xz', readFixture('containers/repeated.xz')],
  ['zstd', readFixture('containers/repeated.zst')],
  ['bzip2', readFixture('containers/repeated.bz2')],
])('%s decodes no further than it is read, even when one chunk holds gigabytes', async (_, part) => {
  const stdin = splitIntoChunks(createZip({ big: Buffer.concat(Array(512).fill(part)) }, { method: 0 }));
  const before = process.memoryUsage().arrayBuffers;
  let growth = Infinity;
  for await (const { bytes, isGzipped } of readInputFiles(['-'], createReadOptions({ stdin }))) {
    for await (const _ of isGzipped ? gunzip(bytes) : bytes) {
      await new Promise((resolve) => setTimeout(resolve, 50));
      growth = process.memoryUsage().arrayBuffers - before;
      break;
    }
  }
  expect(growth).toBeLessThan(32 * 2 ** 20);
});

test('zstd may have skippable frames anywhere', async () => {
  const skippable = Buffer.from('532a4d1803000000010203', 'hex');
  const { files, problems } = await readBytes(
    Buffer.concat([skippable, readFixture('containers/lines.zst'), skippable]),
  );
  expect([files['-'] === LINES, problems]).toEqual([true, []]);
});

describe('tar', () => {
  const long = `${'subdir/'.repeat(20)}né.log`;

  test.each([
    ['ustar', long],
    ['gnu', long],
    ['pax', long],
    ['v7', 'short.log'],
  ] as const)('in %s format', async (format, name) => {
    const { files, problems } = await readBytes(createTar({ [name]: 'one', './next': 'two' }, format), 100);
    expect({ files, problems }).toEqual({ files: { [name]: 'one', next: 'two' }, problems: [] });
  });

  test('archives that are concatenated are all read', async () => {
    expect((await readBytes(Buffer.concat([createTar({ a: '1' }), createTar({ b: '2' })]))).files).toEqual({
      a: '1',
      b: '2',
    });
  });

  test('links, devices, empty files and macOS metadata are skipped with a reason', async () => {
    const entries = [
      createTarEntry('pax_global_header', '12 comment=\n', 'g'),
      createTarEntry('d/', '', '5'),
      createTarEntry('d/soft', '', '2'),
      createTarEntry('d/hard', '', '1'),
      createTarEntry('d/pipe', '', '6'),
      createTarEntry('d/empty'),
      createTarEntry('d/empty.gz', gzipContent('')),
      createTarEntry('d/._a', 'x'),
      createTarEntry('__MACOSX/d/a', 'x'),
    ];
    const { files, skipped, problems } = await readBytes(Buffer.concat([...entries, TAR_END]));
    expect([files, problems]).toEqual([{}, []]);
    expect(skipped).toEqual({
      'd/soft': 'link, not followed',
      'd/hard': 'link, not followed',
      'd/pipe': 'device, pipe or socket',
      'd/empty': 'empty',
      'd/empty.gz': 'empty',
      'd/._a': 'macOS metadata',
      '__MACOSX/d/a': 'macOS metadata',
    });
  });

  test('text is not taken for a container', async () => {
    const files = { a: `${'x'.repeat(256)}mustard${'x'.repeat(600)}`, b: 'BZh9 is a word', c: 'PK' };
    expect((await readBytes(createTar(files))).files).toEqual(files);
  });
});

describe('zip', () => {
  test.each([{ method: 0 }, { method: 8 }, { method: 0, streamed: true }, { method: 8, streamed: true }])(
    '%o',
    async (kind) => {
      const root = createTempDirectory({ z: createZip({ 'd/': '', 'd\\a': LINES, '../b': 'two', empty: '' }, kind) });
      const { files, skipped, problems } = await read([join(root, 'z')]);
      expect([files, skipped, problems]).toEqual([{ 'd/a': LINES, '../b': 'two' }, { empty: 'empty' }, []]);
    },
  );

  test('entries may be compressed with bzip2', async () => {
    const { files, problems } = await readBytes(createZip({ a: readFixture('containers/lines.bz2') }, { method: 12 }));
    expect([files.a === LINES, problems]).toEqual([true, []]);
  });

  test('links are skipped', async () => {
    expect((await readBytes(createZip({ a: 'b' }, { mode: 0o120777 }))).skipped).toEqual({ a: 'link, not followed' });
  });

  test.each([
    [{ flags: 1 }, /^a: .* encrypted .* unzip it/],
    [{ method: 9 }, /^a: .* method 9 .* unzip it/],
  ])('an entry that cannot be read gets advice: %o', async (kind, message) => {
    expect((await readBytes(createZip({ a: 'text' }, kind))).problems).toEqual([expect.stringMatching(message)]);
  });

  test('one too big for memory is read sequentially', async () => {
    const filler = Buffer.alloc(2 ** 20, 'x');
    const small = createZip({ big: 'x', after: 'text' }, { method: 0 });
    const dataStart = 33;
    small.writeUInt32LE(130 * filler.length + 1, 18);
    async function* stdin() {
      yield small.subarray(0, dataStart);
      for (let i = 0; i < 130; i++) yield filler;
      yield small.subarray(dataStart);
    }
    const { files, problems } = await read(['-'], { stdin: stdin(), isIncluded: (file) => file !== 'big' });
    expect([files, problems]).toEqual([{ after: 'text' }, []]);
  });
});

describe('nesting', () => {
  const nested = (depth: number): Buffer =>
    gzipContent(createTar(depth === 1 ? { log: 'deep' } : { in: nested(depth - 1), by: 'near' }));

  test('paths include every container, whatever its extension', async () => {
    const inner = gzipContent(gzipContent(createTar({ './path/a.log': gzipContent('text') })));
    const root = createTempDirectory({
      'd/outer.txt': createZip({ 'x/inner.log': inner, 'z.zip': gzipContent(createZip({ b: 'more' })) }),
    });
    expect((await read([root])).files).toEqual({
      'd/outer.txt/x/inner.log/path/a.log': 'text',
      'd/outer.txt/z.zip/b': 'more',
    });
  });

  test('only a gzipped plain file stays compressed', async () => {
    const stdin = splitIntoChunks(
      gzipContent(createTar({ a: gzipContent(LINES), b: 'text', c: readFixture('containers/lines.zst') })),
    );
    const seen = [];
    for await (const { file, isGzipped, bytes } of readInputFiles(['-'], createReadOptions({ stdin }))) {
      seen.push([file, isGzipped, (await readToEnd(bytes)).text.length]);
    }
    expect(seen).toEqual([
      ['a', true, gzipContent(LINES).length],
      ['b', false, 4],
      ['c', false, LINES.length],
    ]);
  });

  test('the limit counts a compressed archive once, and names its flag', async () => {
    expect((await readBytes(nested(8))).problems).toEqual([]);
    const { order, problems } = await readBytes(nested(9));
    expect(order).toHaveLength(8);
    expect(problems).toEqual([expect.stringMatching(/^(in\/){7}in: .* more than 8 deep.* --max-archive-depth$/)]);
    expect((await readBytes(nested(9), 99, { limits: { ...DEFAULT_LIMITS, archiveDepth: 9 } })).problems).toEqual([]);
  });

  test('compression inside compression counts too', async () => {
    const bytes = Array.from({ length: 9 }).reduce<Buffer>((inner) => gzipContent(inner), Buffer.from('text'));
    expect((await readBytes(bytes)).problems).toEqual([expect.stringContaining('--max-archive-depth')]);
  });

  test('an ignored archive is still opened', async () => {
    const bytes = createTar({ 'a.yaml': createTar({ 'b.log': 'yes', 'c.yaml': 'no' }), 'd.yaml': '' });
    const { files, skipped } = await readBytes(bytes, 99, { isIncluded: (file) => file.endsWith('.log') });
    expect([files, skipped]).toEqual([{ 'a.yaml/b.log': 'yes' }, {}]);
  });

  test.each([
    ['tar.gz', gzipContent(createTar({ a: LINES, b: LINES, c: 'last' }))],
    ['zip', createZip({ a: LINES, b: LINES, c: 'last' })],
  ])('a member of a %s may be left unread or half read', async (_, bytes) => {
    const seen = [];
    for await (const member of readInputFiles(['-'], createReadOptions({ stdin: splitIntoChunks(bytes, 500) }))) {
      if (member.file === 'b') for await (const _ of member.bytes) break;
      seen.push(member.file === 'c' ? (await readToEnd(member.bytes)).text : member.file);
    }
    expect(seen).toEqual(['a', 'b', 'last']);
  });
});

test('gunzipTransient yields all the content, and frees each full output buffer after its use', async () => {
  const content = Buffer.from('a line of a log\n'.repeat(250_000));
  const chunks = [];
  const copies = [];
  for await (const chunk of gunzipTransient(splitIntoChunks(gzipSync(content, { level: 0 }), 300_000))) {
    chunks.push(chunk);
    copies.push(Buffer.from(chunk));
  }
  expect(Buffer.concat(copies).equals(content)).toBe(true);
  expect(chunks[0].buffer.detached).toBe(true);
});
