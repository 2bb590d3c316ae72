import { expect, test } from 'vitest';
import { events } from '../../src/index.ts';
import { RACE_EVENTS, runInquest, spawnInquest } from '../support/cli.ts';
import { createEventList } from '../support/failures.ts';
import { serializeFile, writeGather } from '../support/gather.ts';

const createMountEvent = (pod, from, count) => {
  const message = `MountVolume.SetUp failed for ${pod} after ${count} s`;
  return { about: `Pod shop/${pod}`, reason: 'FailedMount', message, from, to: from + 60, count, reporter: 'kubelet' };
};

const EVENTS = createEventList(createMountEvent('web', 0, 7), createMountEvent('db', 900, 2), {
  about: 'Deployment billing/api',
  type: 'Normal',
  reason: 'ScalingReplicaSet',
  message: 'Scaled up',
  from: 300,
});

test.each([
  [{}, ['web', 'api', 'db']],
  [{ type: 'warning' }, ['web', 'db']],
  [{ reason: '-Failed*' }, ['api']],
  [{ grep: 'SCALED', ignoreCase: true }, ['api']],
  [{ user: 'kubelet', name: 'shop/db' }, ['db']],
  [{ resource: 'deploy' }, ['api']],
  [{ last: '5m' }, ['db']],
  [{ limit: 1 }, ['web']],
])('the filters %j', async (filters, names) => {
  const result = await events([writeGather({ 'events.json': EVENTS })], filters);
  expect(result.events.map(({ object }) => object.name)).toEqual(names);
});

test('text output has one row per Event, and a summary sums the counts of similar Events', async () => {
  const { stdout } = await runInquest(['events'], { stdin: EVENTS });
  expect(stdout).toMatch(/^2025-03-04 09:31:00 +7 +Warning +FailedMount +pod\/web in shop +MountVolume/m);
  const { groups } = JSON.parse((await runInquest(['events', '--summary', '-o', 'json'], { stdin: EVENTS })).stdout);
  expect(groups[0]).toMatchObject({ count: 9, reason: 'FailedMount', objects: ['pods shop/web', 'pods shop/db'] });
});

test('a filter that matches nothing suggests the closest values', async () => {
  const { stderr } = await runInquest(['events', '--reason', 'FailedMont', '-n', 'shpo'], { stdin: EVENTS });
  expect(stderr).toMatch(/namespace "shpo"; did you mean "shop"\?[\s\S]*did you mean "FailedMount"\?/);
});

test('events is the command even if a directory has that name', async () => {
  const cwd = writeGather({ 'events/audit.log': RACE_EVENTS });
  const { child, finished } = spawnInquest(['events'], { cwd });
  child.stdin.end(serializeFile(EVENTS));
  expect((await finished).stdout).toMatch(/^last seen/);
});

test('--last accepts days, as kubectl prints them', async () => {
  const createDayEvent = (days: number) => ({
    about: 'Pod shop/web',
    reason: `Day${days}`,
    message: 'x',
    from: days * 86_400,
  });
  const input = writeGather({ 'events.json': createEventList(...[0, 1, 2, 3].map(createDayEvent)) });
  const { stdout } = await runInquest(['events', '--last', '1d12h', input]);
  expect(stdout.match(/Day\d/g)).toEqual(['Day2', 'Day3']);
});
