import { describe, expect, test } from 'vitest';
import { runInquest } from '../support/cli.ts';
import { createEventList, EVENTS_PATH } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  writeGather,
} from '../support/gather.ts';

const operator = createWorkload('operator');
const runTimeline = (commandLine, files) =>
  runInquest(['timeline', ...commandLine.split(' '), '-o', 'json', writeGather(files)]);
const getEntries = async (commandLine, files) =>
  JSON.parse((await runTimeline(commandLine, files)).stdout).stories[0].entries;

describe("an object's timeline includes", () => {
  const isLineIncluded = async (message) => {
    const files = {
      [getAuditPath()]: [createAuditEvent(0, operator, 'create', 'configmaps shop/web-proxy')],
      [getLogPath(operator)]: [formatKlogLine(1, 'I', message)],
    };
    return (await getEntries('cm/web-proxy', files)).some(({ kind }) => kind === 'log');
  };

  test.each([
    'Updated ConfigMap/web-proxy -n shop',
    'syncing configmap "shop/web-proxy"',
    'GET /api/v1/namespaces/shop/configmaps/web-proxy',
    'copied Secret/web-proxy -n shop into web-proxy',
    'reloading web-proxy',
  ])('the line %s', async (message) => {
    expect(await isLineIncluded(message)).toBe(true);
  });

  test.each([
    'Created Secret/web-proxy -n shop',
    'syncing configmap "billing/web-proxy"',
    'GET /api/v1/namespaces/billing/configmaps/web-proxy',
    'reading /etc/web-proxy/config.yaml',
  ])('no line about another object with the same name: %s', async (message) => {
    expect(await isLineIncluded(message)).toBe(false);
  });

  test('operator Events that report writes to it', async () => {
    const createUpdateEvent = (from) => ({
      about: 'Deployment shop/operator',
      reason: 'ConfigMapUpdated',
      message: 'Updated ConfigMap/settings -n shop',
      from,
    });
    const files = { [EVENTS_PATH]: createEventList(...createSeries(5, 60, createUpdateEvent)) };
    expect(await getEntries('cm/settings -n shop', files)).toMatchObject([{ kind: 'event', count: 5 }]);
  });
});

test('an object that is only mentioned is not found in another namespace', async () => {
  const files = { [getLogPath(operator)]: [formatKlogLine(0, 'I', 'waiting for configmap web-proxy')] };
  expect((await runTimeline('cm/web-proxy -n shop', files)).code).toBe(0);
  expect((await runTimeline('cm/web-proxy -n billing', files)).code).toBe(2);
});

test('three lines, one of them days later, are not aggregated as periodic', async () => {
  const lines = [0, 130, 20 * 86_400].map((time) => formatKlogLine(time, 'I', 'syncing job "shop/migrate"'));
  expect((await getEntries('job/migrate', { [getLogPath(operator)]: lines })).map(({ count }) => count)).toEqual([
    1, 1, 1,
  ]);
});
