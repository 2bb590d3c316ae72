import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { defineCommand } from '../../src/commands/command.ts';
import { createLibraryFunction } from '../../src/commands/library.ts';
import { loadCluster } from '../../src/commands/record-loader.ts';
import { COMMANDS } from '../../src/commands/registry.ts';
import { defineOption } from '../../src/filter/option-table.ts';
import { createIntegerType } from '../../src/filter/value-types.ts';
import * as library from '../../src/index.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { writeFiles, writeGather } from '../support/gather.ts';

const RECORDING = getFixturePath('incidents-old.tar.gz');
const [HOTLOOP, FIXED] = ['', '-fixed'].map((suffix) => getFixturePath(`cases/service-hotloop${suffix}`));
const OBJECTS = mkdtempSync(join(tmpdir(), 'inquest-test-'));
const INDEX_DIRECTORY = `${OBJECTS}-indexes`;
afterAll(() => {
  for (const directory of [OBJECTS, INDEX_DIRECTORY]) rmSync(directory, { recursive: true, force: true });
});
writeFiles(OBJECTS, {
  'objects.json': JSON.stringify({
    kind: 'List',
    apiVersion: 'v1',
    items: [
      { kind: 'Pod', apiVersion: 'v1', metadata: { namespace: 'shop', name: 'web' }, status: { phase: 'Pending' } },
      {
        kind: 'Event',
        apiVersion: 'v1',
        metadata: { namespace: 'shop', name: 'web.1' },
        involvedObject: { kind: 'Pod', namespace: 'shop', name: 'web' },
        reason: 'Failed',
        message: 'login failed: password=correct-horse-1',
        lastTimestamp: '2025-03-04T09:30:00Z',
      },
    ],
  }),
});

/** These print no JSON document that the library returns, and have their own tests. */
const OTHER_COMMANDS = ['requests', 'export'];

/** By command: command lines, each with the equivalent library call. */
const CALLS = {
  analyze: [[['-n', 'session-prod', RECORDING], () => library.analyze([RECORDING], { namespace: 'session-prod' })]],
  timeline: [[['leases/kube-scheduler', RECORDING], () => library.timeline('leases/kube-scheduler', [RECORDING])]],
  top: [
    [
      ['--by', 'verb,sourceip', '--failed-only=true', RECORDING],
      () => library.top([RECORDING], { by: ['verb', 'sourceip'], failedOnly: true }),
    ],
  ],
  logs: [
    [['--level', 'error', '--limit', '3', RECORDING], () => library.logs([RECORDING], { level: 'error', limit: 3 })],
    [['--summary', HOTLOOP], () => library.logSummary([HOTLOOP])],
  ],
  events: [
    [[OBJECTS], () => library.events([OBJECTS])],
    [['--summary', OBJECTS], () => library.eventSummary([OBJECTS])],
  ],
  get: [[['pods', OBJECTS], () => library.get('pods', [OBJECTS])]],
  leaders: [[['--last', '2m', RECORDING], () => library.leaders([RECORDING], { last: '2m' })]],
  sources: [[[HOTLOOP], () => library.sources([HOTLOOP])]],
  diff: [[[HOTLOOP, FIXED], () => library.diff(HOTLOOP, FIXED)]],
  index: [
    [
      ['--list', '--index-dir', INDEX_DIRECTORY],
      async () => ({ indexes: [await library.index([HOTLOOP], { indexDir: INDEX_DIRECTORY })] }),
    ],
  ],
  rules: [[[], async () => ({ rules: await library.rules() })]],
};

/** A command that `CALLS` does not list is called without options, through the export of the same name. */
const getCalls = (name) => CALLS[name] ?? [[[HOTLOOP], () => Reflect.get(library, name)([HOTLOOP])]];

test.each(Object.keys(COMMANDS).filter((name) => !OTHER_COMMANDS.includes(name)))(
  'the library returns exactly the JSON of `%s`, plus problems and notes',
  async (name) => {
    for (const [argv, call] of getCalls(name)) {
      const result = await call();
      const json = JSON.parse((await runInquest([name, '-o', 'json', ...argv])).stdout);
      expect({ problems: [], notes: [], ...result }).toEqual({
        problems: expect.any(Array),
        notes: expect.any(Array),
        ...json,
      });
    }
  },
);

test("a new command's options are validated and its result is masked without further code", async () => {
  const command = defineCommand({
    options: { count: defineOption('--count <n>', 'how many', createIntegerType(1), { default: 1 }) },
    execute: async (context, { count }) => ({ count, message: (await loadCluster(context)).events[0].message }),
  });
  const getFirstMessage = createLibraryFunction(async () => ({ command }));
  const result = await getFirstMessage([`${OBJECTS}/objects.json`]);
  expect(result).toMatchObject({ count: 1, message: expect.stringContaining('login failed'), problems: [] });
  expect(result.message).not.toContain('correct-horse');
  await expect(getFirstMessage([OBJECTS], { count: 0 })).rejects.toThrow('count must be a whole number of 1 or more');
});

test('a command that only loads the cluster reports parse errors', async () => {
  const command = defineCommand({
    options: {},
    execute: async (context) => ({ span: (await loadCluster(context)).span }),
  });
  const directory = writeGather({ 'namespaces/shop/core/pods.yaml': 'apiVersion: v1\nkind: PodList\nitems: [{\n' });
  const { problems } = await createLibraryFunction(async () => ({ command }))([OBJECTS, directory]);
  expect(problems).toMatchObject([{ file: expect.stringContaining('pods.yaml') }]);
});

test('`removeIndex` rejects an empty list of inputs, and does not remove every index', async () => {
  const indexDir = `${writeGather({})}/indexes`;
  await library.index([HOTLOOP], { indexDir });
  await expect(library.removeIndex([], { indexDir })).rejects.toThrow('the inputs must be a list');
  expect(await library.listIndexes({ indexDir })).toHaveLength(1);
});
