import { beforeAll, describe, expect, test } from 'vitest';
import * as library from '../../src/index.ts';
import { getFixturePath, RACE_EVENTS, runInquest } from '../support/cli.ts';
import { createAuditEvent, createSeries, createWorkload, getAuditPath, writeGather } from '../support/gather.ts';

const RECORDING = getFixturePath('incidents-old.tar.gz');

test('records that have only ages are not dated 1969', async () => {
  const table = writeGather({
    'events.txt': [
      'NAMESPACE   LAST SEEN   TYPE     REASON           OBJECT       MESSAGE',
      'shop        9m          Normal   LeaderElection   lease/lock   web-1_1234 became leader',
    ].join('\n'),
  });
  expect((await library.timeline('lease/lock', [table])).stories[0].entries).toMatchObject([{ time: null }]);
  expect((await library.leaders([table])).locks[0].terms).toMatchObject([{ from: null, to: null }]);
});

test('`diff` and `rules` are available as library functions', async () => {
  const [withoutRace, withRace] = [[RACE_EVENTS[0]], RACE_EVENTS].map((events) =>
    writeGather({ [getAuditPath()]: events }),
  );
  expect((await library.diff(withoutRace, withRace)).findings).toMatchObject([
    { status: 'new', rule: 'delete-recreate-race' },
  ]);
  expect({ rules: await library.rules() }).toEqual(JSON.parse((await runInquest(['rules', '-o', 'json'])).stdout));
});

test('an invalid filter is rejected with its name in the error', async () => {
  await expect(library.top([RECORDING], { userAgnet: 'a' })).rejects.toThrow('did you mean "userAgent"?');
  await expect(library.requests([RECORDING], { slowerThan: 5 })).rejects.toThrow(
    /slowerThan must be a duration with its unit/,
  );
});

describe('the filters select the same events as a reference predicate', () => {
  const INPUT = getFixturePath('second-shared.tar.gz');
  let events;
  let auditLog;
  beforeAll(async () => {
    const { stdout } = await runInquest(['requests', '-o', 'json', '--last', '3m', INPUT]);
    events = stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    auditLog = stdout;
  });

  test.each([
    [['--group', 'system:masters'], ({ user }) => user.groups?.includes('system:masters')],
    [['--group', '-system:serviceaccounts'], ({ user }) => !user.groups?.includes('system:serviceaccounts')],
    [['--source-ip', '127.0.0.*'], ({ sourceIPs }) => sourceIPs.some((ip) => ip.startsWith('127.0.0.'))],
    [['--uri', '*/leases/*timeout=*'], ({ requestURI }) => /\/leases\/.*timeout=/.test(requestURI)],
    [['--uri', '-/api/*'], ({ requestURI }) => !requestURI.startsWith('/api/')],
    [
      ['--annotation', 'authorization.k8s.io/reason=RBAC*'],
      ({ annotations }) => annotations?.['authorization.k8s.io/reason']?.startsWith('RBAC'),
    ],
  ])('%j', async (flags, predicate) => {
    const { stdout } = await runInquest(['requests', '-o', 'json', `${flags[0]}=${flags[1]}`], { stdin: auditLog });
    const expected = events.filter(predicate).map(({ auditID }) => auditID);
    expect(expected.length).toBeGreaterThan(0);
    expect(stdout.match(/(?<="auditID":")[^"]+/g)).toEqual(expected);
  });

  test('a request counts under each of its groups, and in its minute', async () => {
    const getCountsBy = async (by) => {
      const { rows } = JSON.parse((await runInquest(['top', '--by', by, '-o', 'json'], { stdin: auditLog })).stdout);
      return Object.fromEntries(rows.map((row) => [row[by], row.count]));
    };
    const countByKey = (keys) => keys.reduce((totals, key) => ({ ...totals, [key]: (totals[key] ?? 0) + 1 }), {});
    expect(await getCountsBy('group')).toEqual(countByKey(events.flatMap(({ user }) => user.groups ?? [null])));
    expect(await getCountsBy('minute')).toEqual(
      countByKey(events.map((event) => `${event.requestReceivedTimestamp.slice(0, 16)}Z`)),
    );
  });
});

describe('requests', () => {
  const impersonatedEvent = {
    ...createAuditEvent(2, { user: 'admin-1' }, 'get', 'pods shop/c', { took: 3 }),
    impersonatedUser: { username: 'system:admin' },
  };
  const stdin = [
    createAuditEvent(0, createWorkload('registry-manager'), 'get', 'pods shop/a', { took: 1 }),
    createAuditEvent(1, { user: 'system:kube-scheduler' }, 'watch', 'pods shop/b', { took: 500 }),
    impersonatedEvent,
  ];
  const listMatchingNames = async (...flags) =>
    (await runInquest(['requests', ...flags], { stdin })).stdout.match(/(?<=shop\/)\w/g)?.join('');

  test.each([
    [['--user', 'registry-manager'], 'a'],
    [['--user', 'kube-scheduler,registry-manager-7c9d5b6f8-x2k4q'], 'ab'],
    [['--user=-registry-manager'], 'bc'],
    [['--user', 'kube*'], undefined],
    [['--impersonated', '*'], 'c'],
    [['--name', 'shop/b'], 'b'],
    [['--name', 'pods/b'], 'b'],
    [['--name', 'secrets/b'], undefined],
    [['--sort', 'duration', '--limit', '2'], 'ca'],
    [['--failed-only=false'], 'abc'],
  ])('%j', async (flags, expected) => {
    expect(await listMatchingNames(...flags)).toBe(expected);
  });

  test("a minute's rate is computed over the part of the minute that the input covers", async () => {
    const steadyRequests = createSeries(
      76,
      2,
      (time) => createAuditEvent(time, createWorkload('a'), 'get', 'pods shop/a', { took: 0 }),
      30,
    );
    const { stdout } = await runInquest(['top', '--by', 'minute,source-ip', '--sort', 'name', '-o', 'json'], {
      stdin: steadyRequests,
    });
    expect(JSON.parse(stdout).rows.map(({ perSecond }) => perSecond)).toEqual([0.5, 0.5, 0.5, null]);
  });

  test.each([
    [['--verb', 'wacth'], 'did you mean "watch"?'],
    [['--annotation', 'decision=allow'], "try '*/decision=allow'"],
  ])('%j prints a suggestion', async (flags, hint) => {
    expect((await runInquest(['requests', ...flags], { stdin })).stderr).toContain(hint);
  });

  test('a value is not reported as unknown when another filter excluded it', async () => {
    const { stderr } = await runInquest(['requests', '--verb', 'watch', '--user', 'admin-1', '--name', 'a'], { stdin });
    expect(stderr).toMatch(/^note: no requests match[^\n]*\n$/);
  });

  test.each([
    ['--annotation', 'authorization.k8s.io/decision=forbidden', 'is allow or forbid'],
    ['--uri', '/api/v1', "try '/api/v1*'"],
  ])('%s %s prints a hint', async (flag, value, advice) => {
    expect((await runInquest(['requests', flag, value], { stdin })).stderr).toContain(advice);
  });

  test('an unknown user gets the closest existing user as a suggestion', async () => {
    expect((await runInquest(['top', '--user', 'registy-manager'], { stdin })).stderr).toContain(
      'did you mean "registry-manager"',
    );
  });
});

describe('values in the output', () => {
  const stdin = [
    createAuditEvent(0, { user: 'system:kube-scheduler' }, 'update', 'configmaps shop/lock'),
    createAuditEvent(1, createWorkload('a'), 'get', 'deployments.apps shop/lock'),
    createAuditEvent(2, createWorkload('a'), 'list', 'pods shop/'),
    createAuditEvent(3, createWorkload('a'), 'get', 'nodes w-1'),
  ];
  const getTopObjectRows = async (...flags) =>
    JSON.parse((await runInquest(['top', '--by', 'object', '-o', 'json', ...flags], { stdin })).stdout).rows;

  test('a printed object name is accepted by --name', async () => {
    const rows = await getTopObjectRows();
    expect(rows).toHaveLength(4);
    for (const { object } of rows) expect(await getTopObjectRows('--name', object)).toMatchObject([{ object }]);
  });

  test.each([
    ['--user', 'kube-scheduler-master-0', 'did you mean "kube-scheduler"?'],
    ['--pod', 'kube-scheduler-master-0', 'try --user kube-scheduler'],
    ['--annotation', 'authorization.k8s.io/decison=allow', 'did you mean "authorization.k8s.io/decision"?'],
  ])('%s %s suggests a filter that matches', async (flag, value, advice) => {
    expect((await runInquest(['requests', flag, value], { stdin })).stderr).toContain(advice);
  });
});
