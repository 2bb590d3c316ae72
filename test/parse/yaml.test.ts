import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import { loadYamlChunk } from '../../src/parse/yaml/load.ts';
import { splitDocuments } from '../../src/parse/yaml/split.ts';

/** Returns the valid, non-empty documents of a stream, and the first failure. */
async function loadDocuments(text, limits = {}) {
  const documents = [];
  let failure = null;
  for (const chunk of splitDocuments(text)) {
    const loaded = await loadYamlChunk(chunk, { ...DEFAULT_LIMITS, ...limits });
    if ('failure' in loaded) failure ??= loaded.failure;
    else documents.push(...loaded.values.filter((value) => value !== null));
  }
  return { documents, failure };
}

test('reads every document, keeping the last of duplicate keys and timestamps as strings', async () => {
  const text = '%YAML 1.2\n---\na: 1\na: 2\n---\n---\nat: 2024-01-01T00:00:00Z\n...\n%YAML 1.2\n--- [1]\n';
  expect(await loadDocuments(text)).toEqual({
    documents: [{ a: 2 }, { at: '2024-01-01T00:00:00Z' }, [1]],
    failure: null,
  });
});

test('keeps the documents on both sides of an invalid one, and reports its line', async () => {
  const { documents, failure } = await loadDocuments('a: 1\n---\nb: 1\nc: d: e\n---\nf: 1\n');
  expect(documents).toEqual([{ a: 1 }, { f: 1 }]);
  expect(failure).toEqual({ line: 4, message: expect.stringContaining('YAML parse error') });
});

test('expands aliases and merge keys within the limit', async () => {
  expect((await loadDocuments('a: &a {x: 1}\nb: {<<: *a, y: 2}\n')).documents).toEqual([
    { a: { x: 1 }, b: { x: 1, y: 2 } },
  ]);
});

const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);

test.each([
  ['aliases that multiply', `a0: &a0 [x]\n${levels.join('\n')}`, {}, '--max-yaml-aliases'],
  ['an alias inside its own anchor', 'a: &a [*a]', {}, '--max-yaml-aliases'],
  ['many aliases of a scalar', 'a: &a x\nb: [*a, *a, *a]', { yamlAliases: 2 }, '--max-yaml-aliases'],
  ['deep nesting', '['.repeat(100_000), {}, '--max-json-depth'],
  ['deep nesting with the limit lifted', '['.repeat(100_000), { jsonDepth: 1e9 }, 'nested too deeply'],
  ['a large document', 'a: ééééé', { yamlBytes: 10 }, '--max-yaml-size'],
])('rejects %s', async (_, text, limits, message) => {
  const { documents, failure } = await loadDocuments(`${text}\n---\nb: 1\n`, limits);
  expect(failure.message).toContain(message);
  expect(documents).toEqual([{ b: 1 }]);
});
