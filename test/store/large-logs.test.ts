import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ingestInputs } from '../../src/store/ingest.ts';
import { RecordPacker, RecordUnpacker } from '../../src/store/packed.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { spawnInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  writeGather,
} from '../support/gather.ts';
import { readFile } from '../support/read-file.ts';

const web = createWorkload('web');
const getRetainedEntries = async (lines) =>
  (await ingestInputs([writeGather({ [getLogPath(web)]: lines })], ANALYSIS_SELECTION, { jobs: 1 })).logs;
const formatWaitLine = (seconds, delay, method = 'GET') =>
  formatKlogLine(
    seconds,
    'I',
    `Waited for ${delay}s due to client-side throttling, request: ${method}:https://h/api/v1/nodes/a`,
  );

test('routine waits are aggregated, and the count above each whole second is preserved', async () => {
  const retainedEntries = await getRetainedEntries(
    createSeries(4000, 0.1, (seconds, index) => formatWaitLine(seconds, 1.1 + (index % 2) + index / 1e5)),
  );
  const countLongerThan = (seconds) =>
    retainedEntries.reduce(
      (sum, { classification }) => sum + (classification.delay > seconds * 1e6 ? (classification.lines ?? 1) : 0),
      0,
    );
  expect(retainedEntries.length).toBeLessThan(1020);
  expect([countLongerThan(1), countLongerThan(2)]).toEqual([4000, 2000]);
});

test('long waits, and waits for write requests, are all retained', async () => {
  expect(
    await getRetainedEntries(
      createSeries(1200, 0.1, (seconds, index) =>
        index % 2 ? formatWaitLine(seconds, 12) : formatWaitLine(seconds, 1, 'PUT'),
      ),
    ),
  ).toHaveLength(1200);
});

test('a repeated error is aggregated, unless it may report a failed write', async () => {
  const errors = createSeries(1000, 0.1, (seconds) => formatKlogLine(seconds, 'E', 'shop/cart is not ready'));
  const writes = createSeries(1000, 0.1, (seconds) => formatKlogLine(seconds, 'I', 'Updating Service shop/cart'));
  expect((await getRetainedEntries(errors)).length).toBeLessThan(505);
  expect(await getRetainedEntries(writes.flatMap((write, index) => [write, errors[index]]))).toHaveLength(2000);
});

test('entries survive packing for another thread, and repeats share their classification', async () => {
  const formatRepeatedLine = (seconds) => formatKlogLine(seconds, 'I', 'Updated Service shop/cart');
  const lines = createSeries(3000, 1, (seconds) =>
    seconds % 2 ? formatRepeatedLine(seconds) : formatKlogLine(seconds, 'W', `${seconds} ${'word '.repeat(700)}`),
  );
  const { logs } = await readFile(lines, { file: getLogPath(web) });
  const [packer, unpacker] = [new RecordPacker(), new RecordUnpacker()];
  const packed = [0, 1400, 2800].map((start) =>
    structuredClone(packer.pack({ logs: logs.slice(start, start + 1400), events: [] })),
  );
  const received = packed.flatMap((batch) => unpacker.unpack(batch).logs);
  expect(packed.map(({ isReset }) => isReset)).toEqual([false, false, true]);
  expect(received).toEqual(logs);
  expect(received[2001].classification).toBe(received[1].classification);
});

test('Events, and entries whose message had a different classification, survive packing', async () => {
  const text = fc.constantFrom('', 'a', 'b');
  const nullableText = fc.option(text);
  const recordOptions = { noNullPrototype: true };
  const source = fc.constantFrom({ file: 'a' }, { file: 'b' });
  const time = fc.integer({ min: -1e9, max: 2e9 }).map((seconds) => seconds * 1e6 + 1);
  const object = fc.record(
    { type: text, group: nullableText, namespace: nullableText, name: nullableText },
    recordOptions,
  );
  const locationFields = { source, line: fc.option(fc.nat()), id: nullableText, object };
  const stringFields = { eventType: text, reason: text, message: text, reporter: nullableText };
  const event = fc.record(
    { ...locationFields, ...stringFields, first: time, last: time, count: fc.maxSafeNat() },
    recordOptions,
  );
  const classification = fc.option(fc.record({ kind: text, lock: fc.option(object) }, recordOptions));
  const fixedFields = { precision: 1, clock: 'no-year', level: 'error', extra: false };
  const entry = fc.record({ source, line: fc.nat(), time, message: text, text: nullableText, classification });
  const records = fc.record({
    logs: fc.array(entry.map((fields) => ({ ...fixedFields, ...fields }))),
    events: fc.array(event),
  });
  const property = fc.property(fc.array(records), (batches) => {
    const [packer, unpacker] = [new RecordPacker(), new RecordUnpacker()];
    expect(batches.map((batch) => unpacker.unpack(structuredClone(packer.pack(batch))))).toEqual(batches);
  });
  await fc.assert(property, { seed: 3 });
});

const createManyErrorFiles = () => ({
  [getLogPath(web)]: createSeries(40_000, 0.001, (seconds) =>
    formatKlogLine(seconds, 'E', `${seconds} ${'word '.repeat(200)}`),
  ),
});
const createLongLineFiles = () => ({ [getLogPath(web)]: [formatKlogLine(0, 'E', 'word '.repeat(6e6))] });
const createLargeYamlFiles = () => ({ 'list.yaml': `apiVersion: v1\nitems:\n${'- kind: Event\n'.repeat(2e6)}` });
const createManyClientFiles = () => ({
  'audit.log': createSeries(40_000, 0.01, (seconds, index) =>
    createAuditEvent(seconds, createWorkload(`c${index}`), 'get', `pods shop/p${index}`),
  ),
});

test.each([
  ['many clients', '1', createManyClientFiles],
  ['many errors', '1', createManyErrorFiles],
  ['many errors', '2', createManyErrorFiles],
  ['a long line', '1', createLongLineFiles],
  ['a large list', '2', createLargeYamlFiles],
])('analyze fails with a hint when the heap is too small for %s, with %s jobs', async (_, jobs, createFiles) => {
  const env = { PATH: process.env.PATH, NODE_OPTIONS: '--max-old-space-size=48' };
  const { code, stderr } = await spawnInquest(['analyze', '-j', jobs, writeGather(createFiles())], { env }).finished;
  expect([code, stderr]).toEqual([2, expect.stringContaining('--max-old-space-size=128')]);
});
