import { createHash } from 'node:crypto';
import { constants, gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createNumberedLines, createTar, createZip, gzipContent } from '../support/archives.ts';
import { flipByte, getFixturePath, read, readBytes, readFixture } from './helpers.ts';

const LINES = createNumberedLines(3000);
const THREE = { a: 'first', b: createNumberedLines(50), c: 'last' };
const LOST = 'the rest of the archive is lost';

test.each([
  ['corrupt-member.tar', /master-2-audit\.log\.gz: gzip stream is corrupt/],
  ['cut-gather.tar.gz', /termination\.log\.gz: gzip stream is truncated; the rest of the archive is lost$/],
])('%s keeps its valid logs', async (name, message) => {
  const valid = await read([getFixturePath('forms/audit/gather.tar')]);
  const { files, problems } = await read([getFixturePath(`forms/damaged/${name}`)]);
  expect(files).toMatchObject(valid.files);
  expect(problems).toEqual([expect.stringMatching(message)]);
});

describe('tar', () => {
  test.each([
    ['in a body', 1536 + 600, { a: 'first', b: THREE.b.slice(0, 600) }, 'b'],
    ['early in a body', 1536 + 3, { a: 'first', b: 'lin' }, 'b'],
    ['before a body', 1536, { a: 'first' }, 'b'],
    ['in a header', 1100, { a: 'first' }, '-'],
    ['between entries', 1024, { a: 'first' }, '-'],
    ['in padding', 600, { a: 'first' }, '-'],
  ])('truncated %s', async (_, length, files, expectedFile) => {
    const result = await readBytes(createTar(THREE).subarray(0, length));
    expect([result.files, result.problems]).toEqual([files, [`${expectedFile}: tar archive is truncated; ${LOST}`]]);
  });

  test('truncation in an ignored file is still reported', async () => {
    const { problems } = await readBytes(createTar(THREE).subarray(0, 2500), 100, { isIncluded: () => false });
    expect(problems).toEqual([`-: tar archive is truncated; ${LOST}`]);
  });

  test.each([
    ['the first', 5, ['b', 'c'], '1 KiB'],
    ['a middle', 1024 + 5, ['a', 'c'], '3.5 KiB'],
    ['the last', -2048 + 5, ['a', 'b'], '1 KiB'],
  ])('corruption in %s header loses one file', async (_, offset, expectedFiles, size) => {
    const { order, problems } = await readBytes(flipByte(createTar(THREE), offset));
    expect([order, problems]).toEqual([
      expectedFiles,
      [`-: a tar header is corrupt, so ${size} of the archive could not be read`],
    ]);
  });

  test('a truncated inner archive does not affect the outer one', async () => {
    const { files, problems } = await readBytes(createTar({ in: createTar(THREE).subarray(0, 1024), after: 'text' }));
    expect(files).toEqual({ 'in/a': 'first', after: 'text' });
    expect(problems).toEqual([`in: tar archive is truncated; ${LOST}`]);
  });

  test('a wrong gzip checksum is reported though every file was read', async () => {
    const { files, problems } = await readBytes(flipByte(gzipContent(createTar(THREE)), -6));
    expect([files, problems]).toEqual([THREE, [expect.stringMatching(/^-: gzip checksum .* wrong$/)]]);
  });
});

describe('zip', () => {
  test.each([{ method: 0 }, { method: 8 }, { streamed: true }])(
    'a truncated zip is read sequentially: %o',
    async (kind) => {
      const { files, problems } = await readBytes(
        createZip({ a: 'first', empty: '', b: LINES }, kind).subarray(0, 5000),
      );
      expect(files.a).toBe('first');
      expect(files.b.length).toBeGreaterThan(4000);
      expect(LINES.startsWith(files.b)).toBe(true);
      expect(problems).toEqual([expect.stringMatching(/^b: zip \w+ is truncated; the rest of the archive is lost$/)]);
    },
  );

  test('truncation in the central directory loses no file', async () => {
    const { files, problems } = await readBytes(createZip(THREE).subarray(0, -30));
    expect([files, problems]).toEqual([THREE, [expect.stringContaining('central directory of the zip is corrupt')]]);
  });

  test('a truncated zip without entry sizes gets advice', async () => {
    const { problems } = await readBytes(
      createZip({ empty: '', ...THREE }, { method: 0, streamed: true }).subarray(0, -30),
    );
    expect(problems).toEqual([expect.stringMatching(/^-: from a on, .* give inquest the whole zip as a file$/)]);
  });

  test.each([
    [100, /^b: zip checksum does not match/],
    [36, /^b: the zip header of this file is corrupt/],
  ])('corruption at byte %i loses one entry', async (offset, message) => {
    const { files, problems } = await readBytes(flipByte(createZip(THREE, { method: 0 }), offset));
    expect([files.a, files.c, problems]).toEqual(['first', 'last', [expect.stringMatching(message)]]);
  });
});

describe.each([
  ['xz', 'xz'],
  ['sha256.xz', 'xz'],
  ['zst', 'zstd'],
  ['bz2', 'bzip2'],
])('%s', (extension, format) => {
  const complete = readFixture(`containers/lines.${extension}`);

  test('truncation keeps the preceding output', async () => {
    const { files, problems } = await readBytes(complete.subarray(0, complete.length * 0.8));
    expect(files['-'].length).toBeGreaterThan(100_000);
    expect(LINES.startsWith(files['-'])).toBe(true);
    expect(problems).toEqual([`-: ${format} stream is truncated`]);
  });

  test('trailing bytes lose nothing, and are reported', async () => {
    const { files, problems } = await readBytes(Buffer.concat([complete, Buffer.alloc(100, 'junk')]));
    expect([files['-'] === LINES, problems]).toEqual([true, [expect.stringContaining(`${format} stream`)]]);
  });

  test('corruption loses only that file', async () => {
    const corrupt = Buffer.from(complete).fill(0xff, 8, 60);
    corrupt.set(complete.subarray(0, format === 'zstd' ? 9 : 24));
    const { files, problems } = await readBytes(createTar({ corrupt, after: complete }));
    expect(files.after === LINES).toBe(true);
    expect(problems).toEqual([`corrupt: ${format} stream is corrupt and cannot be read to its end`]);
  });
});

test('a wrong zstd checksum is detected', async () => {
  const { files, problems } = await readBytes(flipByte(readFixture('containers/lines.zst'), -1));
  expect(files['-'] === LINES).toBe(true);
  expect(problems).toEqual([expect.stringContaining('zstd checksum does not match')]);
});

test('zstd --long archives are read, with the largest window and with matches over 32 MiB back', async () => {
  const largestWindowFrame = Buffer.from('28b52ffd00a809000061', 'hex');
  expect(await readBytes(largestWindowFrame)).toMatchObject({ files: { '-': 'a' }, problems: [] });
  const block = createHash('shake256', { outputLength: 100_000 }).digest();
  const content = Buffer.concat([block, Buffer.alloc(40 * 2 ** 20), block]);
  const params = { [constants.ZSTD_c_windowLog]: 27, [constants.ZSTD_c_enableLongDistanceMatching]: 1 };
  const compressed = zstdCompressSync(content, { params });
  expect(compressed.length).toBeLessThan(1.5 * block.length);
  const { files, problems } = await readBytes(compressed);
  expect([files['-'] === content.toString('latin1'), problems]).toEqual([true, []]);
});

describe('nested containers', () => {
  const gzipUncompressed = (content: Buffer) => gzipSync(content, { level: 0 });
  const inner = { a: 'first', 'b.gz': gzipUncompressed(Buffer.from(THREE.b)), c: THREE.b };
  const SAMPLES = [
    gzipUncompressed(createTar({ in: gzipUncompressed(createTar(inner)), 'z.zip': createZip(inner), after: 'text' })),
    createZip({ in: createTar(inner), after: 'text' }, { streamed: true }),
    ...['tar.xz', 'tar.zst', 'tar.bz2', 'zip'].map((extension) => readFixture(`forms/audit/gather.${extension}`)),
    readFixture('forms/audit/xz-in.tar.xz'),
  ];
  const sampleAndOffset = fc
    .constantFrom(...SAMPLES)
    .chain((bytes) => fc.tuple(fc.constant(bytes), fc.integer({ min: 12, max: bytes.length - 1 })));

  test('one truncation is one problem, and never changes what is read before it', async () => {
    await fc.assert(
      fc.property(sampleAndOffset, fc.integer({ min: 50, max: 5000 }), async ([bytes, length], chunkSize) => {
        const complete = await readBytes(bytes);
        const { files, problems } = await readBytes(bytes.subarray(0, length), chunkSize);
        expect(problems).toHaveLength(1);
        // The first few bytes of a container cannot be told from a plain file.
        const isStub = (text: string) => text.length < 512 && !/^(?:first|text|line|\{)/.test(text);
        const isValid = ([name, text]: [string, string]) => complete.files[name]?.startsWith(text) || isStub(text);
        expect(Object.entries(files).filter((file) => !isValid(file))).toEqual([]);
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  test('a flipped byte never crashes the walk, and is not missed when it changes a file', async () => {
    await fc.assert(
      fc.property(sampleAndOffset, async ([bytes, offset]) => {
        const complete = await readBytes(bytes);
        const { files, problems } = await readBytes(flipByte(bytes, offset));
        const unchanged = Object.values(files).join() === Object.values(complete.files).join();
        expect(unchanged || problems.length > 0).toBe(true);
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});

test('a wrong SHA-256 check in xz is detected', async () => {
  const complete = readFixture('containers/lines.sha256.xz');
  const indexAndFooter = 4 * (complete.readUInt32LE(complete.length - 8) + 1) + 12;
  const { files, problems } = await readBytes(flipByte(complete, -indexAndFooter - 1));
  expect([files['-'] === LINES, problems]).toEqual([true, [expect.stringContaining('xz checksum does not match')]]);
});
