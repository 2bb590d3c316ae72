import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import { analyze, InquestError } from '../../src/index.ts';
import {
  listFormatFixtures,
  PLAIN_EVENTS,
  PLAIN_IDS,
  PLAIN_LINES,
  readFile,
  readFormatFixture,
} from '../support/read-file.ts';
import { FUZZ_TIMEOUT_MS, fractionArbitrary, settings } from './settings.ts';

const lock = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shop-lock', namespace: 'shop' } };
const SAMPLES = new Map([
  ...['audit', 'damaged', 'logs'].flatMap(listFormatFixtures).map((name) => [name, readFormatFixture(name)]),
  ['events.yaml', Buffer.from(dump({ kind: 'EventList', apiVersion: 'audit.k8s.io/v1', items: PLAIN_EVENTS }))],
  ['objects.yaml', Buffer.from(dump({ apiVersion: 'v1', items: [lock, { ...lock }], kind: 'List' }))],
  ['objects.json', Buffer.from(JSON.stringify({ apiVersion: 'v1', items: [lock], kind: 'List' }, null, 2))],
  ['paste.txt', Buffer.from(`The lock:\n${dump(lock)}\n${readFormatFixture('logs/klog.log').toString()}`)],
]);

const sampleNameArbitrary = fc.constantFrom(...SAMPLES.keys());
const editArbitrary = fc.oneof(
  fc.record({ kind: fc.constant('cut'), at: fractionArbitrary }),
  fc.record({ kind: fc.constant('flip'), at: fractionArbitrary, bit: fc.nat(7) }),
  fc.record({
    kind: fc.constant('splice'),
    at: fractionArbitrary,
    other: sampleNameArbitrary,
    from: fractionArbitrary,
  }),
  fc.record({
    kind: fc.constant('insert'),
    at: fractionArbitrary,
    text: fc.constantFrom('\n', '"', '{', ']', '\\', '\0'.repeat(9)),
  }),
);
const mutatedInputArbitrary = fc.record({
  name: sampleNameArbitrary,
  edits: fc.array(editArbitrary, { minLength: 1, maxLength: 4 }),
});

function applyEdit(bytes, { kind, at: fraction, bit, other, from, text }) {
  const offset = Math.floor(fraction * bytes.length);
  const [before, after] = [bytes.subarray(0, offset), bytes.subarray(offset)];
  if (kind === 'cut') return before;
  if (kind === 'flip') return bytes.map((byte, index) => (index === offset ? byte ^ (1 << bit) : byte));
  if (kind === 'insert') return Buffer.concat([before, Buffer.from(text), after]);
  const otherSample = SAMPLES.get(other);
  return Buffer.concat([before, otherSample.subarray(Math.floor(from * otherSample.length))]);
}

const getMutatedBytes = ({ name, edits }) => edits.reduce(applyEdit, SAMPLES.get(name));

const directory = mkdtempSync(join(tmpdir(), 'inquest-fuzz-'));
afterAll(() => rmSync(directory, { recursive: true }));

test('any input yields a report or an InquestError', { timeout: FUZZ_TIMEOUT_MS }, async () => {
  const assertNoCrash = async (input, gzipped) => {
    const path = join(directory, input.name.replace('/', '-'));
    writeFileSync(path, gzipped ? gzipSync(getMutatedBytes(input)) : getMutatedBytes(input));
    const result = await analyze([path], { jobs: 1 }).catch((error) => error);
    if (result instanceof Error && !(result instanceof InquestError)) throw result;
  };
  await fc.assert(fc.property(mutatedInputArbitrary, fc.boolean(), assertNoCrash), {
    ...settings,
    plugins: [fc.timeout(30_000)],
  });
});

test('corrupt text yields the same result for any chunk size', { timeout: FUZZ_TIMEOUT_MS }, async () => {
  const assertSameResult = async (input, chunk, lineBytes) => {
    const [bytes, options] = [getMutatedBytes(input), { file: input.name, limits: { lineBytes } }];
    expect(await readFile(bytes, { ...options, chunk })).toEqual(await readFile(bytes, options));
  };
  const [chunk, lineBytes] = [fc.integer({ min: 16, max: 3000 }), fc.constantFrom(1500, 1 << 20)];
  await fc.assert(fc.property(mutatedInputArbitrary, chunk, lineBytes, assertSameResult), settings);
});

test('a corrupt audit line is always reported, and valid lines are never lost', {
  timeout: FUZZ_TIMEOUT_MS,
}, async () => {
  const assertNoSilentLoss = async (index, from, length) => {
    const line = PLAIN_LINES[index];
    const start = Math.floor(from * line.length);
    const mutatedLine = line.slice(0, start) + line.slice(start + Math.ceil(length * 300));
    const { ids, problems } = await readFile(PLAIN_LINES.with(index, mutatedLine));
    expect(ids).toEqual(expect.arrayContaining(PLAIN_IDS.toSpliced(index, 1)));
    expect(ids.length + problems.length).toBeGreaterThanOrEqual(PLAIN_IDS.length);
  };
  await fc.assert(
    fc.property(fc.nat(PLAIN_LINES.length - 1), fractionArbitrary, fractionArbitrary, assertNoSilentLoss),
    settings,
  );
});
