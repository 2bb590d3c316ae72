import { describe, expect, test } from 'vitest';
import {
  analyzePastedLines,
  createFailedToRenewLine,
  createLockErrorLine,
  createTimestampFile,
  loadClusterModel,
} from '../support/elections.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const findEtcdFindings = (files) => getRuleFindings('etcd-unhealthy', files);
const getMemberLogPath = (node = 'master-0') =>
  getLogPath({ namespace: 'openshift-etcd', pod: `etcd-${node}`, container: 'etcd' });
const createLogLine = (time, msg, fields = {}) => ({
  level: 'warn',
  ts: toIsoTime(time),
  caller: 'etcdserver/util.go:170',
  msg,
  ...fields,
});
const createSlowRequestLine = (time, took = '150ms') =>
  createLogLine(time, 'apply request took too long', { took, 'expected-duration': '100ms' });
const createLostLeaderLine = (time) =>
  createLogLine(time, 'raft.node: 8e9e05c52164694d lost leader 91bc3c398fb3c146 at term 3');
const createCampaignLine = (time) => createLogLine(time, '8e9e05c52164694d is starting a new election at term 3');
const createElectedLine = (time, term = 4) =>
  createLogLine(time, `raft.node: 8e9e05c52164694d elected leader fd422379fda50e48 at term ${term}`);
const formatLegacyLine = (time, text) => `${toIsoTime(time).slice(0, 26).replace('T', ' ')} W | ${text}`;

const NODES = [0, 1, 2];
const getMemberUrl = (index) => `https://192.0.2.${index}:2379`;
const createEtcdInfoFiles = ({ status = {}, sick = [], alarms } = {}) => ({
  ...createTimestampFile(100),
  [getMemberLogPath()]: [createElectedLine(0)],
  'etcd_info/member_list.json': JSON.stringify({
    members: NODES.map((index) => ({ ID: index + 1, name: `master-${index}`, clientURLs: [getMemberUrl(index)] })),
  }),
  'etcd_info/endpoint_status.json': JSON.stringify(
    NODES.map((index) => ({
      Endpoint: getMemberUrl(index),
      Status: { header: { member_id: index + 1 }, leader: 1, dbSize: 1e8, ...status },
    })),
  ),
  'etcd_info/endpoint_health.json': JSON.stringify([
    ...NODES.map((index) => ({
      endpoint: getMemberUrl(index),
      health: !sick.includes(index),
      error: 'context deadline exceeded',
    })),
    { endpoint: 'unixs://192.0.2.0:0', health: false, error: 'context deadline exceeded' },
  ]),
  'etcd_info/alarm_list.json': JSON.stringify({ alarms }),
});

describe('slowness', () => {
  test('reports 100 slow requests as info, and as a warning if one takes a second', async () => {
    const lines = createSeries(100, 1, (time) => createSlowRequestLine(time));
    expect(await findEtcdFindings({ [getMemberLogPath()]: lines })).toMatchObject([
      { severity: 'info', objects: [{ name: 'etcd-master-0' }], facts: { slowRequests: 100, worstSeconds: 0.15 } },
    ]);
    expect(
      await findEtcdFindings({ [getMemberLogPath()]: [...lines, createSlowRequestLine(100, '1.5s')] }),
    ).toMatchObject([{ severity: 'warning' }]);
  });

  test('parses the log format of etcd 3.3', async () => {
    const request =
      'etcdserver: read-only range request "key:\\"/registry/pods\\" " with result "size:5" took too long (2.5s) to execute';
    const [finding] = await findEtcdFindings({
      [getMemberLogPath()]: [
        formatLegacyLine(0, request),
        formatLegacyLine(1, 'wal: sync duration of 1.2s, expected less than 1s'),
        formatLegacyLine(2, 'etcdserver: failed to send out heartbeat on time (exceeded the 100ms timeout for 310ms)'),
      ],
    });
    expect(finding.summary).toBe(
      'etcd member master-0 logged 1 slow request (2.5 s), 1 slow fsync (1.2 s) and 1 late heartbeat (310 ms) in 2.0 s.',
    );
  });

  test('merges slow members into one finding', async () => {
    const slowSyncLines = [createLogLine(5, 'slow fdatasync', { took: '1.1s' })];
    expect(
      await findEtcdFindings({ [getMemberLogPath()]: slowSyncLines, [getMemberLogPath('master-1')]: slowSyncLines }),
    ).toMatchObject([{ headline: '2 etcd members had high latency', objects: { length: 2 } }]);
  });

  test('counts every line of a log flood, but retains few', async () => {
    const files = {
      [getMemberLogPath()]: createSeries(6000, 0.05, (time, index) =>
        createSlowRequestLine(time, index === 4321 ? '3s' : '150ms'),
      ),
    };
    const [finding] = await findEtcdFindings(files);
    expect(finding.facts).toMatchObject({ slowRequests: 6000, worstSeconds: 3 });
    expect(finding.evidence.map((row) => row.line)).toContain(4322);
    expect((await loadClusterModel(writeGather(files))).logs.length).toBeLessThan(510);
  });

  test('counts a flood once when a second bundle overlaps it, and adds the lines unique to that bundle', async () => {
    const flood = createSeries(1600, 0.5, (time) => createSlowRequestLine(time, '150ms'));
    const createBundles = (secondBundleLines) => ({
      [`a/${getMemberLogPath()}`]: flood.slice(0, 1440),
      [`b/${getMemberLogPath()}`]: secondBundleLines,
    });
    expect((await findEtcdFindings(createBundles(flood.slice(800, 1440))))[0].facts.slowRequests).toBe(1440);
    expect((await findEtcdFindings(createBundles(flood.slice(1300))))[0].facts.slowRequests).toBe(1600);
  });

  test('reports a single pasted line as info', async () => {
    expect(await analyzePastedLines(createSlowRequestLine(0))).toMatchObject([
      { rule: 'etcd-unhealthy', severity: 'info' },
    ]);
  });
});

describe('leaders', () => {
  test('reports an error if a member has had no leader for a minute when its log ends', async () => {
    const lines = [createLostLeaderLine(0), ...createSeries(40, 2, createCampaignLine, 1)];
    expect(await findEtcdFindings({ [getMemberLogPath()]: lines })).toMatchObject([
      { severity: 'error', facts: { ongoing: true } },
    ]);
    expect(await findEtcdFindings({ [getMemberLogPath()]: [...lines, createElectedLine(81)] })).toMatchObject([
      { severity: 'warning', summary: 'etcd member master-0 had no leader for 81 s.' },
    ]);
  });

  test('reports repeated elections', async () => {
    const lines = createSeries(12, 60, (time, index) => [
      createLostLeaderLine(time),
      createElectedLine(time + 1, index + 2),
    ]);
    expect(await findEtcdFindings({ [getMemberLogPath()]: lines })).toMatchObject([
      { facts: { problem: 'elections', elections: 11 } },
    ]);
  });
});

describe('at collection time', () => {
  test.each([
    ['an alarm', { alarms: [{ memberID: 2, alarm: 1 }] }, 'error', 'etcd raised the NOSPACE alarm'],
    ['one failed check', { sick: [2] }, 'warning', 'etcd member master-2 failed the health check'],
    ['a lost quorum', { sick: [1, 2] }, 'error', '2 etcd members failed the health check'],
    [
      'a full database',
      { status: { dbSize: 9e8, dbSizeQuota: 1e9 } },
      'warning',
      '3 etcd members came close to the storage quota',
    ],
  ])('reports %s', async (_, state, severity, headline) => {
    expect(await findEtcdFindings(createEtcdInfoFiles(state))).toMatchObject([
      { severity, headline, facts: { ongoing: true } },
    ]);
  });

  test('reports a cleared alarm as not ongoing', async () => {
    const lines = ['alarm raised', 'alarm disarmed'].map((msg, time) => createLogLine(time, msg, { alarm: 'NOSPACE' }));
    expect(await findEtcdFindings({ [getMemberLogPath()]: lines })).toMatchObject([
      { severity: 'warning', facts: { ongoing: false } },
    ]);
  });

  test("parses etcdctl's text output", async () => {
    const health = `${getMemberUrl(0)} is unhealthy: failed to commit proposal: context deadline exceeded\n`;
    expect(
      await findEtcdFindings({ [getMemberLogPath()]: [createElectedLine(0)], 'etcd/endpointhealth': health }),
    ).toMatchObject([{ severity: 'error' }]);
  });
});

test.each([
  ['99 slow requests', { [getMemberLogPath()]: createSeries(99, 1, (time) => createSlowRequestLine(time, '1.5s')) }],
  [
    'a change of leader',
    {
      [getMemberLogPath()]: [
        createElectedLine(0, 3),
        createLostLeaderLine(50),
        createCampaignLine(51),
        createElectedLine(52),
      ],
    },
  ],
  ['a member that is stopped', { [getMemberLogPath()]: [createElectedLine(0, 3), createLostLeaderLine(50)] }],
  ['healthy members, and sockets that cannot be reached', createEtcdInfoFiles()],
  [
    "another database's raft",
    {
      [getLogPath(createWorkload('ledger'))]: [createLostLeaderLine(0), ...createSeries(40, 2, createCampaignLine, 1)],
    },
  ],
])('reports nothing for %s', async (_, files) => {
  expect(await findEtcdFindings(files)).toEqual([]);
});

describe('as a cause', () => {
  const getCauseChain = async (path, stalledAt) => {
    const timeout = { code: 504, took: 7, message: 'Timeout: request did not complete within requested timeout' };
    const { findings } = await analyzeGather({
      [path]: [
        createLogLine(0, 'slow fdatasync', { took: '1.1s' }),
        createLogLine(stalledAt, 'slow fdatasync', { took: '20s' }),
      ],
      [getAuditPath()]: ['cart', 'mail', 'tax'].map((name) =>
        createAuditEvent(300, createWorkload(name), 'get', 'pods shop/web', timeout),
      ),
      [getLogPath(createWorkload('web'), 'previous')]: [
        createLockErrorLine(305, 'context deadline exceeded'),
        createFailedToRenewLine(310),
      ],
    });
    const chain = [];
    for (
      let finding = findings.find(({ rule }) => rule === 'leader-lost');
      finding;
      finding = findings.find(({ id }) => id === finding.causedBy)
    )
      chain.push(finding.rule);
    return chain;
  };

  test('links a lost lease through the apiserver to etcd', async () => {
    expect(await getCauseChain(getMemberLogPath(), 315)).toEqual([
      'leader-lost',
      'apiserver-disruption',
      'etcd-unhealthy',
    ]);
  });

  test("is not a cause between its stalls, or when it is an application's etcd", async () => {
    expect(await getCauseChain(getMemberLogPath(), 900)).toEqual(['leader-lost', 'apiserver-disruption']);
    expect(await getCauseChain(getLogPath(createWorkload('etcd')), 315)).toEqual([
      'leader-lost',
      'apiserver-disruption',
    ]);
  });
});
