/** The xz container and the audit scanner, on mutated input. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader } from '../../src/input/byte-reader.ts';
import { decompressXz } from '../../src/input/xz.ts';
import { readFixture, readToEnd, splitIntoChunks } from '../input/helpers.ts';
import { PLAIN_LINES } from '../support/read-file.ts';
import { createScanFunction, parseAuditLine } from '../support/scanning.ts';
import { FUZZ_TIMEOUT_MS, fractionArbitrary, settings } from './settings.ts';

/**
 * Biased towards a file's first and last bytes (its header and index), which a uniform distribution would rarely hit.
 */
const offsetArbitrary = fc.oneof(
  fractionArbitrary.map((fraction) => (length) => Math.floor(fraction * length)),
  fc.integer({ min: -60, max: 60 }).map((offset) => (length) => (offset + length) % length),
);
const byteArbitrary = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('\0\xff"\\{}[],:09u ', 'latin1')));
const editsArbitrary = fc.array(
  fc.record({ getOffset: offsetArbitrary, removed: fc.nat(3), added: fc.array(byteArbitrary, { maxLength: 3 }) }),
  {
    minLength: 1,
    maxLength: 3,
  },
);

function applyEdits(original, changes) {
  return changes.reduce((bytes, { getOffset, removed, added }) => {
    const editOffset = getOffset(bytes.length);
    return Buffer.concat([bytes.subarray(0, editOffset), Buffer.from(added), bytes.subarray(editOffset + removed)]);
  }, original);
}

const decompressToText = (bytes, chunk = Infinity) =>
  readToEnd(decompressXz(new ByteReader(splitIntoChunks(bytes, chunk))));

test('the xz decoder returns the correct bytes or reports corruption, for any chunk size', {
  timeout: FUZZ_TIMEOUT_MS,
}, async () => {
  const files = ['lines.xz', 'lines.sha256.xz', 'varied.xz'].map((name) => readFixture(`containers/${name}`));
  const texts = await Promise.all(files.map(async (bytes) => (await decompressToText(bytes)).text));
  const assertCorrectOrCorrupt = async (index, changes, chunk) => {
    const bytes = applyEdits(files[index], changes);
    const [unchunkedResult, chunkedResult] = [await decompressToText(bytes), await decompressToText(bytes, chunk)];
    expect(
      unchunkedResult.errorMessage ?? (unchunkedResult.text === texts[index] ? 'xz' : 'wrong bytes, in silence'),
    ).toContain('xz');
    expect([chunkedResult.errorMessage, chunkedResult.text === unchunkedResult.text]).toEqual([
      unchunkedResult.errorMessage,
      true,
    ]);
  };
  const chunk = fc.integer({ min: 50, max: 5000 });
  await fc.assert(fc.property(fc.nat(files.length - 1), editsArbitrary, chunk, assertCorrectOrCorrupt), {
    ...settings,
    numRuns: settings.numRuns / 4,
  });
});

test('the scanner rejects a mutated audit line, or parses it as JSON.parse does', {
  timeout: FUZZ_TIMEOUT_MS,
}, async () => {
  const scan = createScanFunction();
  let acceptedCount = 0;
  const assertSameResult = (line, changes) => {
    const block = Buffer.concat([applyEdits(Buffer.from(line), changes), Buffer.from('\n')]);
    const { lines, requests } = scan(block);
    const expected = block.toString().split('\n', lines);
    expect(requests).toEqual(expected.map((text, index) => parseAuditLine(text, index + 1)));
    acceptedCount += lines;
  };
  await fc.assert(fc.property(fc.constantFrom(...PLAIN_LINES), editsArbitrary, assertSameResult), {
    ...settings,
    numRuns: 5 * settings.numRuns,
  });
  expect(acceptedCount).toBeGreaterThan(settings.numRuns / 10);
});
