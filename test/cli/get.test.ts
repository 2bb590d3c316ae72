import { expect, test } from 'vitest';
import { get } from '../../src/index.ts';
import { runInquest, spawnInquest } from '../support/cli.ts';
import { toIsoTime, writeGather } from '../support/gather.ts';

const createPod = (name, ready, state) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'shop', creationTimestamp: toIsoTime(-7200) },
  spec: { nodeName: 'w-1', serviceAccountName: name },
  status: {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: toIsoTime(-3600) }],
    containerStatuses: [{ name: 'app', ready, restartCount: ready ? 0 : 9, state }],
  },
});

const writeBundle = () =>
  writeGather({
    timestamp: '2025-03-04 09:30:00 +0000 UTC\n',
    'pods.json': [
      createPod('web', true, { running: {} }),
      createPod('db', false, { waiting: { reason: 'CrashLoopBackOff' } }),
    ],
    'widget.json': [
      {
        apiVersion: 'example.com/v1',
        kind: 'Widget',
        metadata: { name: 'w' },
        status: { conditions: [{ type: 'Ready', status: 'False', message: 'no parts' }] },
      },
    ],
  });

test('pod rows show health columns, the source file and line, and no reason that repeats the status', async () => {
  const { stdout } = await runInquest(['get', 'po', writeBundle()]);
  expect(stdout).toMatch(/^shop +db +0\/1 +CrashLoopBackOff +9 +2(?:\.0)? h +pods\.json:2\nshop +web +1\/1 +Running/m);
});

test.each([
  ['*', { unhealthy: true }, ['db', 'w']],
  ['widgets.example.com', {}, ['w']],
  ['pods,widget', { condition: 'Ready=True' }, ['web']],
  ['pods/w*', {}, ['web']],
  ['pods', { user: 'db', node: 'w-1' }, ['db']],
])('%s %j', async (resource, filters, names) => {
  expect((await get(resource, [writeBundle()], filters)).objects.map(({ object }) => object.name)).toEqual(names);
});

test('a name may follow the type, and a mistyped one gets a suggestion', async () => {
  const { objects } = JSON.parse((await runInquest(['get', 'pod', 'web', writeBundle(), '-o', 'json'])).stdout);
  expect(objects).toMatchObject([{ object: { name: 'web' }, healthy: true, ageSeconds: 7200 }]);
  expect((await runInquest(['get', 'widgts', writeBundle()])).stderr).toContain('resource "widgts"');
});

test('a name that is also a directory is read as an input, with a note', async () => {
  const cwd = writeGather({ 'web/notes.txt': 'x' });
  const { stderr } = await spawnInquest(['get', 'pods', 'web', writeBundle()], { cwd }).finished;
  expect(stderr).toContain('for the object, write pods/web');
});

test.each([
  [['events'], '`inquest events` lists Events'],
  [['pods', '--node', 'w1'], 'did you mean "w-1"?'],
  [['pods', '--condition', 'Raedy=False'], 'did you mean "ready"?'],
  [[], 'specify a resource type before the input'],
])('%j explains why nothing is listed', async (argv, hint) => {
  expect((await runInquest(['get', ...argv, writeBundle()])).stderr).toContain(hint);
});

test('namespace/name is a name, unless it is a path or looks like a file', async () => {
  const { objects } = JSON.parse((await runInquest(['get', 'pods', 'shop/web', writeBundle(), '-o', 'json'])).stdout);
  expect(objects).toMatchObject([{ object: { name: 'web' } }]);
  expect((await runInquest(['get', 'pods', 'shp/web', writeBundle()])).stderr).toContain('did you mean "shop/web"');
  for (const path of ['./shop/web', 'shop/pods.yaml'])
    expect((await runInquest(['get', 'pods', path, writeBundle()])).stderr).toContain('no such file');
});
