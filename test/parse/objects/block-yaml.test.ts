import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { dump, load, loadAll } from 'js-yaml';
import { unpackTar } from 'modern-tar';
import { expect, test } from 'vitest';
import { UNKNOWN_LOCATION } from '../../../src/kubernetes/source.ts';
import { readBlockYaml } from '../../../src/parse/objects/block-yaml.ts';
import { readObject, readObjectYaml } from '../../../src/parse/objects/read.ts';
import { createParseOptions, createRecordingSink } from '../../support/recording-sink.ts';

const shape = { fields: [], otherFields: null };
for (const key of ['a', 'b', 'c', 'f:c', 'v:"d/e"']) (shape.fields[key.length] ??= []).push({ key, shape });
const parseWithLibrary = (text) =>
  JSON.parse(JSON.stringify(load(text, { json: true })), (key, value) => (key.startsWith('skip') ? undefined : value));

const fragments = [
  ...'\n\n   \t\'"\\#:-|>&*[]{}é'.split(''),
  'word',
  'two words',
  ': ',
  ' #',
  '- ',
  'null',
  'True',
  '12',
  '1e3',
  '0x1f',
];
const fragment = fc.constantFrom(...fragments);
const text = fc.array(fragment, { maxLength: 12 }).map((parts) => parts.join(''));
const keys = fc.constantFrom('a', 'b', 'f:c', 'v:"d/e"', 'skip', 'skipped');
const { mapping } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 4 }, text, text, fc.constantFrom(null, true, 0, -7), tie('mapping'), tie('sequence')),
  mapping: fc.dictionary(keys, tie('value'), { minKeys: 1, maxKeys: 3, noNullPrototype: true }),
  sequence: fc.array(tie('value'), { maxLength: 3 }),
}));
const documents = fc
  .tuple(mapping, fc.record({ lineWidth: fc.constantFrom(-1, 20), seqNoIndent: fc.boolean() }))
  .map(([value, style]) => dump(value, style));

/**
 * Asserts that both parsers agree on every input that the fast parser accepts, and that it accepts more than
 * `minAcceptedCount`.
 */
async function expectAgreement(texts, minAcceptedCount) {
  let acceptedCount = 0;
  const assertSameResult = (yaml) => {
    const fast = readBlockYaml(yaml, shape);
    if (fast === undefined) return;
    acceptedCount++;
    expect(fast).toEqual(parseWithLibrary(yaml));
  };
  await fc.assert(fc.property(texts, assertSameResult), { seed: 1, numRuns: 3000 });
  expect(acceptedCount).toBeGreaterThan(minAcceptedCount);
}

test('matches js-yaml on generated documents', async () => {
  await expectAgreement(documents, 1000);
});

test('matches js-yaml on every scalar that it accepts, valid or not', async () => {
  const styles = fc.constantFrom(
    ['', ''],
    ["'", "'"],
    ['"', '"'],
    ['|\n  ', ''],
    ['|-\n  ', ''],
    ['|+\n  ', ''],
    ['|2\n   ', ''],
    ['|1-\n  ', ''],
  );
  const lineBreaks = fc.constantFrom('\n', '\n ', '\n  ', '\n   ', '\n\n  ', '\\\n  ');
  const scalars = fc
    .tuple(styles, text, lineBreaks)
    .map(([[open, close], body, lineBreak]) => `a: ${open}${body.replaceAll('\n', lineBreak)}${close}\nb: 1\n`);
  await expectAgreement(scalars, 500);
});

test('matches js-yaml on every layout that it accepts, valid or not', async () => {
  const content = fc.constantFrom('a:', 'b:', 'a: x', 'b: x', '- a:', '- b: x', '- x', '-', 'x', '# note', '');
  const line = fc
    .tuple(fc.constantFrom('', '', '  ', '  ', ' ', '    '), content)
    .map((parts) => `${parts.join('')}\n`);
  const layouts = fc.array(line, { maxLength: 5 }).map((lines) => `a:\n${lines.join('')}`);
  await expectAgreement(layouts, 500);
});

test.each([
  'a: one\n  two\n',
  "a: 'it''s: one\n\n  two'\n",
  'a: "one\\n\\\n  \\ two\n  three"\n',
  'a: |+\n  one\n\nb: |-\n  one\n    two\n',
  'a:\n- b: {}\n  skip:\n  - c: [1, 2]\n- []\n',
])('accepts what kubectl writes: %j', (yaml) => {
  expect(readBlockYaml(yaml, shape)).toEqual(parseWithLibrary(yaml));
});

test.each(['healthy', 'incidents-old', 'incidents-new'])(
  'the fast paths do not change the records read from %s',
  async (name) => {
    const archive = gunzipSync(readFileSync(new URL(`../../../fixtures/${name}.tar.gz`, import.meta.url)));
    const [fast, reference] = [createRecordingSink(), createRecordingSink()];
    for (const { header, data } of await unpackTar(archive)) {
      if (!header.name.endsWith('.yaml')) continue;
      const source = { ...UNKNOWN_LOCATION, input: name, file: header.name };
      const yaml = Buffer.from(data ?? []).toString();
      await readObjectYaml(yaml, source, fast.sink, createParseOptions());
      for (const value of loadAll(yaml)) readObject(value, source, null, reference.sink, createParseOptions());
    }
    const clearLineNumbers = (records) => records.map((record) => ({ ...record, line: null }));
    expect(fast.seen.problems).toEqual([]);
    expect(Math.min(fast.seen.events.length, fast.seen.snapshots.length)).toBeGreaterThan(20);
    expect(clearLineNumbers(fast.seen.events)).toEqual(reference.seen.events);
    expect(clearLineNumbers(fast.seen.snapshots)).toEqual(reference.seen.snapshots);
  },
);
