import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader } from '../../src/input/byte-reader.ts';
import { decompressXz } from '../../src/input/xz.ts';
import { createNumberedLines } from '../support/archives.ts';
import { flipByte, readFixture, readToEnd, splitIntoChunks } from './helpers.ts';

const LINES = createNumberedLines(3000);
const openXz = (bytes, chunkSize = Infinity) => decompressXz(new ByteReader(splitIntoChunks(bytes, chunkSize)));
const hashText = (text) => createHash('sha256').update(text, 'latin1').digest('hex');

/** The output of `xz -dc varied.xz | sha256sum`. */
const VARIED_HASH = '8b02b7f430a6c57e2b0c6a5a983793bdbcc947f427661a46e19f43e9ccc3e02c';

test('concatenated streams with every check type and uncompressed chunks decode as xz decodes them', async () => {
  const { text, errorMessage } = await readToEnd(openXz(readFixture('containers/varied.xz'), 1000));
  expect([hashText(text), errorMessage]).toEqual([VARIED_HASH, null]);
});

test('interleaved streams neither block nor corrupt each other', async () => {
  const names = ['lines.xz', 'varied.xz', 'lines.sha256.xz', 'repeated.xz'];
  const streams = names.map((name) => ({ chunks: openXz(readFixture(`containers/${name}`)), text: '', isDone: false }));
  // Each round opens one more stream, whose dictionary is allocated while the others are suspended.
  for (let round = 1; streams.some(({ isDone }) => !isDone); round++) {
    for (const stream of streams.slice(0, round)) {
      const { done, value } = await stream.chunks.next();
      stream.isDone = done;
      if (!done) stream.text += Buffer.from(value).toString('latin1');
    }
  }
  const expected = [hashText(LINES), VARIED_HASH, hashText(LINES), hashText('a'.repeat(4 * 2 ** 20))];
  expect(streams.map(({ text }) => hashText(text))).toEqual(expected);
});

test('concurrent streams decode independently', async () => {
  const results = await Promise.all(
    Array.from({ length: 6 }, () => readToEnd(openXz(readFixture('containers/lines.xz'), 99))),
  );
  expect(results.map(({ text, errorMessage }) => [text === LINES, errorMessage])).toEqual(Array(6).fill([true, null]));
});

test('truncation and corruption are detected, and corruption loses at most one more chunk than truncation', async () => {
  const complete = readFixture('containers/lines.xz');
  const property = fc.property(fc.integer({ min: 6, max: complete.length - 1 }), async (offset) => {
    const truncated = await readToEnd(openXz(complete.subarray(0, offset)));
    expect([LINES.startsWith(truncated.text), truncated.errorMessage]).toEqual([true, 'xz stream is truncated']);
    expect(truncated.text.length).toBeGreaterThan(offset - 100);
    const corrupt = await readToEnd(openXz(flipByte(complete, offset)));
    expect(corrupt.errorMessage).toContain('xz');
    expect(corrupt.text.length).toBeGreaterThanOrEqual(truncated.text.length - 64 * 1024);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a wrong CRC-64 is reported after all of the output', async () => {
  const complete = readFixture('containers/lines.xz');
  const indexAndFooterBytes = 4 * (complete.readUInt32LE(complete.length - 8) + 1) + 12;
  const { text, errorMessage } = await readToEnd(openXz(flipByte(complete, -indexAndFooterBytes - 1)));
  expect([text === LINES, errorMessage]).toEqual([true, expect.stringContaining('xz checksum does not match')]);
});

/** `xz --lzma2=dict=128M` and `xz --x86 --lzma2` of the line `ok`. */
test.each([
  ['/Td6WFoAAATm1rRGAgAhAR4AAACbB1FmAQACb2sKAACQmF6n+w2iWwABGwMLL7kQH7bzfQEAAAAABFla', 'ok\n', null],
  [
    '/Td6WFoAAATm1rRGAgEEACEBFgANhjUfAQACb2sKAACQmF6n+w2iWwABGwMLL7kQH7bzfQEAAAAABFla',
    '',
    expect.stringContaining('BCJ or delta filter'),
  ],
])('a large dictionary is read, and a filter is refused: %#', async (base64, text, errorMessage) => {
  expect(await readToEnd(openXz(Buffer.from(base64, 'base64')))).toEqual({ text, errorMessage });
});
