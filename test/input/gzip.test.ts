import { createHash } from 'node:crypto';
import { constants, deflateRawSync, gunzipSync, gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { gunzip } from '../../src/input/gzip.ts';
import { CorruptInputError } from '../../src/util/errors.ts';
import { createNumberedLines, gzipContent } from '../support/archives.ts';
import { flipByte, readToEnd, splitIntoChunks } from './helpers.ts';

const TEXT = createNumberedLines(30_000);
const inflateToText = (bytes: Buffer, chunkSize?: number) => readToEnd(gunzip(splitIntoChunks(bytes, chunkSize)));

test('any members, padding and chunk size round-trip', async () => {
  const members = fc.array(fc.tuple(fc.nat(300), fc.nat(3)), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.property(members, fc.integer({ min: 1, max: 3000 }), async (parts, chunkSize) => {
      const bytes = Buffer.concat(
        parts.flatMap(([lines, zeros]) => [gzipContent(createNumberedLines(lines)), Buffer.alloc(zeros)]),
      );
      const text = parts.map(([lines]) => createNumberedLines(lines)).join('');
      expect(await inflateToText(bytes, chunkSize)).toEqual({ text, errorMessage: null });
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a header may have every optional field', async () => {
  const header = Buffer.from('\x1f\x8b\x08\x1e\0\0\0\0\0\x03\x02\0\0\0name\0comment\0ck', 'latin1');
  expect(await inflateToText(Buffer.concat([header, gzipContent('text').subarray(10)]), 1)).toEqual({
    text: 'text',
    errorMessage: null,
  });
});

test('a big stream comes in chunks of up to 1 MiB, even for a slow consumer', async () => {
  const bytes = gzipSync(TEXT, { level: 0 });
  const hash = createHash('sha1');
  let largest = 0;
  for await (const chunk of gunzip(splitIntoChunks(gzipContent(TEXT)))) largest = Math.max(largest, chunk.length);
  for await (const chunk of gunzip(splitIntoChunks(bytes, 300_000))) {
    hash.update(chunk);
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  expect(largest).toBe(1024 * 1024);
  expect(hash.digest('hex')).toBe(createHash('sha1').update(TEXT).digest('hex'));
});

test('truncation at any offset yields all that zlib can inflate', async () => {
  const complete = gzipContent(createNumberedLines(40));
  for (let length = 1; length < complete.length; length++) {
    const truncated = complete.subarray(0, length);
    const text = gunzipSync(truncated, { finishFlush: constants.Z_SYNC_FLUSH }).toString();
    expect(await inflateToText(truncated)).toEqual({ text, errorMessage: 'gzip stream is truncated' });
  }
});

test.each([
  ['a wrong checksum', flipByte(gzipContent(TEXT), -6), /checksum does not match/],
  ['trailing bytes', Buffer.concat([gzipContent(TEXT), Buffer.from('junk')]), /^4 B after the end of the gzip stream/],
  [
    'corruption',
    Buffer.concat([
      gzipContent('').subarray(0, 10),
      deflateRawSync(TEXT, { finishFlush: constants.Z_FULL_FLUSH }),
      Buffer.alloc(9000, 0xff),
    ]),
    /is corrupt/,
  ],
])('all that comes before %s is delivered', async (_, bytes, message) => {
  const { text, errorMessage } = await inflateToText(bytes, 50_000);
  expect(text === TEXT).toBe(true);
  expect(errorMessage).toMatch(message);
});

test('an upstream error is thrown after the preceding output', async () => {
  async function* failMidStream() {
    yield gzipSync('valid', { finishFlush: constants.Z_SYNC_FLUSH });
    throw new CorruptInputError('disk failure');
  }
  expect(await readToEnd(gunzip(failMidStream()))).toEqual({ text: 'valid', errorMessage: 'disk failure' });
});

test('stopping early closes the source', async () => {
  const source = splitIntoChunks(gzipSync(TEXT, { level: 0 }), 1000);
  for await (const _ of gunzip(source)) break;
  expect((await source.next()).done).toBe(true);
});
