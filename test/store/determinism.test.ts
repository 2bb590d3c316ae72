import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { readInputFiles } from '../../src/input/read-inputs.ts';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import { createTar } from '../support/archives.ts';

/**
 * Returns the recording's files, with every other audit log decompressed so that plain text is distributed over threads
 * too.
 */
async function readRecordingFiles(path: string) {
  const noop = () => {};
  const options = {
    limits: DEFAULT_LIMITS,
    isIncluded: () => true,
    onProblem: noop,
    onSkipped: noop,
    onProgress: noop,
  };
  const files = [];
  for await (const { file, isGzipped, bytes } of readInputFiles([path], options)) {
    const content = Buffer.concat(await Readable.from(bytes).toArray());
    files.push([file, isGzipped && files.length % 2 === 0 ? gunzipSync(content) : content]);
  }
  return files;
}

function* splitIntoChunks(bytes: Buffer, sizes: number[]) {
  for (let offset = 0, chunkIndex = 0; offset < bytes.length; chunkIndex++)
    yield bytes.subarray(offset, (offset += sizes[chunkIndex % sizes.length]));
}

const analyzeBytes = (bytes: Buffer, sizes: number[], jobs: number) =>
  analyze(['-'], { stdin: Readable.from(splitIntoChunks(bytes, sizes)), jobs });

describe.each(['incidents-new', 'incidents-bodies'])('the report on %s', (name) => {
  let files;
  let expected;

  beforeAll(async () => {
    files = await readRecordingFiles(`fixtures/${name}.tar.gz`);
    expected = await analyzeBytes(createTar(Object.fromEntries(files)), [Infinity], 1);
  });

  test('is the same for any file order, chunk size and number of threads', async () => {
    expect(expected.findings.length).toBeGreaterThan(10);
    const order = fc.shuffledSubarray(files, { minLength: files.length });
    const sizes = fc.array(fc.integer({ min: 300, max: 200_000 }), { minLength: 1, maxLength: 4 });
    let jobs = 0;
    const property = fc.property(order, sizes, async (shuffled, chunkSizes) => {
      expect(await analyzeBytes(createTar(Object.fromEntries(shuffled)), chunkSizes, ++jobs)).toEqual(expected);
    });
    await fc.assert(property, { seed: 3, numRuns: 2, endOnFailure: true });
  });

  test('reports the same corruption on one thread as on several', async () => {
    const archive = gzipSync(createTar(Object.fromEntries(files)), { level: 1 });
    const truncated = archive.subarray(0, archive.length * 0.9);
    const singleThreadReport = await analyzeBytes(truncated, [65_536], 1);
    expect(singleThreadReport.coverage.problems).toHaveLength(1);
    expect(await analyzeBytes(truncated, [65_536], 3)).toEqual(singleThreadReport);
  });
});
