import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { expect, test } from 'vitest';

/** The order of the table in docs/architecture.md. */
const LAYERS = [
  'util',
  'kubernetes',
  'input',
  'parse',
  'filter',
  'store',
  'cluster',
  'rules',
  'engine',
  'query',
  'policy',
  'privacy',
  'report',
  'commands',
  'index.ts',
  'cli',
];

const files = readdirSync('src', { recursive: true }).filter((path) => path.endsWith('.ts'));
const getLayerIndex = (path: string) => LAYERS.findLastIndex((layer) => `${path}/`.startsWith(`${layer}/`));
const readSource = (path: string) => readFileSync(join('src', path), 'utf8');
/** Includes type-only and dynamic imports. */
const getImports = (path: string) =>
  Array.from(readSource(path).matchAll(/(?:from |import\()'(\.[^']+)'/g), ([, to]) => join(dirname(path), to));

test('every file is in a layer, and imports only from its own and earlier ones', () => {
  expect(files.filter((path) => getLayerIndex(path) < 0)).toEqual([]);
  const imports = files.flatMap((path) => getImports(path).map((to) => [path, to]));
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(([from, to]) => getLayerIndex(to) > getLayerIndex(from))).toEqual([]);
});

test('there is no import cycle in src/', () => {
  const cycles: string[] = [];
  const visited = new Set<string>();
  const visit = (path: string, importers: string[]) => {
    if (importers.includes(path)) cycles.push([...importers.slice(importers.indexOf(path)), path].join(' -> '));
    if (visited.has(path) || !path.endsWith('.ts')) return;
    visited.add(path);
    for (const imported of getImports(path)) visit(imported, [...importers, path]);
  };
  for (const path of files) visit(path, []);
  expect(cycles).toEqual([]);
});

test('only the CLI layer accesses the process arguments and output streams', () => {
  const matchingFiles = files.filter((path) => /process\.(?:argv|stdout|stderr|exit)/.test(readSource(path)));
  expect([...new Set(matchingFiles.map((path) => path.split(sep)[0]))]).toEqual(['cli']);
});

test('every path that docs/architecture.md names exists', () => {
  const page = readFileSync('docs/architecture.md', 'utf8').replace(/^\| Part .*?\n\n/ms, '');
  const paths = Array.from(page.matchAll(/`([\w-]+\/[\w./-]*)`/g), ([, path]) => path);
  expect(paths.length).toBeGreaterThan(50);
  expect(paths.filter((path) => !['.', 'src', 'dist'].some((root) => existsSync(join(root, path))))).toEqual([]);
});
