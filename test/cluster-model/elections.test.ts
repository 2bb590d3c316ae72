import { expect, test } from 'vitest';
import { getElections, getParticipantName } from '../../src/cluster/elections.ts';
import {
  createAcquiredLine,
  createAttemptingLine,
  createBackgroundTraffic,
  createEventFile,
  createFailedToRenewLine,
  createLeadershipWrites,
  createLeaseFile,
  createPolls,
  createRenewals,
  createSigtermLine,
  createTimestampFile,
  firstReplica,
  LEASE,
  loadClusterModel,
  secondReplica,
} from '../support/elections.ts';
import { createAuditEvent, formatKlogLine, getAuditPath, getLogPath, START, writeGather } from '../support/gather.ts';

const toSeconds = (time) => Math.round((time - START) / 1e6) + 0;
const loadElections = async (input) => getElections(await loadClusterModel(input));
const loadElectionsFromFiles = (files) => loadElections(writeGather(files));
const summarizeTerms = ({ terms }) =>
  terms.map(({ holder, from, to, ended }) => [getParticipantName(holder), toSeconds(from), toSeconds(to), ended]);
const createLeaderEventFile = (time, identity) =>
  createEventFile(
    time,
    'LeaderElection',
    { kind: 'Lease', namespace: 'shop', name: 'web-lock' },
    `${identity} became leader`,
  );

test('an apiserver that coordinates an election is not a lock holder', async () => {
  const coordinatorCreate = createAuditEvent(
    0,
    { user: 'system:apiserver', userAgent: 'kube-apiserver/v1.34.3' },
    'create',
    LEASE,
  );
  const [election] = await loadElectionsFromFiles({
    [getAuditPath()]: [coordinatorCreate, ...createLeadershipWrites(firstReplica, 4, 40)],
  });
  expect(summarizeTerms(election)).toEqual([[firstReplica.pod, 4, 40, 'held']]);
});

const takeover = [
  ...createRenewals(firstReplica, 0, 40),
  ...createPolls(secondReplica, 1, 56),
  ...createLeadershipWrites(secondReplica, 58, 90),
  ...createPolls(firstReplica, 62, 90),
];

test('an audit log yields terms, their renewal period, the gap between them and the standby', async () => {
  const [election] = await loadElectionsFromFiles({ [getAuditPath()]: takeover });
  expect(summarizeTerms(election)).toEqual([
    [firstReplica.pod, 0, 40, 'lost'],
    [secondReplica.pod, 58, 90, 'held'],
  ]);
  expect(election.terms[0].renewals).toMatchObject({ count: 21, period: 2e6 });
  expect(election.gaps.map(({ from, to }) => [toSeconds(from), toSeconds(to)])).toEqual([[40, 58]]);
  expect(election.waiting.map(getParticipantName)).toEqual([firstReplica.pod]);
});

test('a quick takeover implies that the lock was released', async () => {
  const [election] = await loadElectionsFromFiles({
    [getAuditPath()]: [...createRenewals(firstReplica, 0, 40), ...createLeadershipWrites(secondReplica, 43, 61)],
  });
  expect(election.terms.map(({ ended }) => ended)).toEqual(['released', 'held']);
});

test('bodies show a release and a new process behind the same pod', async () => {
  const createHolderOptions = (holderIdentity) => ({
    options: () => ({ requestObject: { kind: 'Lease', spec: { holderIdentity } } }),
  });
  const writes = [
    ...createRenewals(firstReplica, 0, 20, createHolderOptions('a')),
    ...createRenewals(firstReplica, 22, 22, createHolderOptions('')),
    ...createRenewals(firstReplica, 50, 60, createHolderOptions('b')),
  ];
  const [{ terms }] = await loadElectionsFromFiles({
    [getAuditPath()]: [...writes, ...createBackgroundTraffic(0, 60)],
  });
  expect(terms.map(({ holder, ended }) => [holder.identity, ended])).toEqual([
    ['a', 'released'],
    ['b', 'held'],
  ]);
});

test('pod logs alone yield terms', async () => {
  const [election] = await loadElectionsFromFiles({
    [getLogPath(firstReplica, 'previous')]: [
      createAttemptingLine(0),
      createAcquiredLine(1),
      createSigtermLine(30),
      createFailedToRenewLine(31),
    ],
    [getLogPath(secondReplica)]: [
      createAttemptingLine(2),
      createAcquiredLine(33),
      formatKlogLine(70, 'I', 'still here'),
    ],
    [getLogPath(firstReplica)]: [createAttemptingLine(40)],
  });
  expect(summarizeTerms(election)).toEqual([
    [firstReplica.pod, 1, 30, 'released'],
    [secondReplica.pod, 33, 70, 'held'],
  ]);
  expect(election.waiting.map(getParticipantName)).toEqual([firstReplica.pod]);
});

test('Events and a snapshot alone yield terms', async () => {
  const [election] = await loadElectionsFromFiles({
    ...createLeaderEventFile(5, 'node-a_1'),
    ...createLeaderEventFile(58, 'node-b_2'),
    ...createLeaseFile('node-b_2', 58, 99),
    ...createTimestampFile(100),
  });
  expect(summarizeTerms(election)).toEqual([
    ['node-a', 5, 5, 'unknown'],
    ['node-b', 58, 99, 'held'],
  ]);
  expect(election.gaps).toEqual([]);
});

test('all record types together yield each term once', async () => {
  const [election] = await loadElectionsFromFiles({
    [getAuditPath()]: takeover,
    [getLogPath(firstReplica, 'previous')]: [
      createAttemptingLine(-100),
      createAcquiredLine(-99),
      createFailedToRenewLine(52),
    ],
    [getLogPath(secondReplica)]: [createAttemptingLine(-50), createAcquiredLine(58)],
    ...createLeaderEventFile(-99, `${firstReplica.pod}_1`),
    ...createLeaderEventFile(58, `${secondReplica.pod}_2`),
    ...createLeaseFile(`${secondReplica.pod}_2`, 58, 92),
  });
  expect(summarizeTerms(election)).toEqual([
    [firstReplica.pod, -99, 40, 'lost'],
    [secondReplica.pod, 58, 92, 'held'],
  ]);
  expect(election.terms[0].endShownBy).toBe('log');
});

test('a multilock is one election, and heartbeat leases are not elections', async () => {
  const locks = [
    'configmaps shop/web-lock',
    'leases.coordination.k8s.io shop/web-lock',
    'leases.coordination.k8s.io kube-node-lease/worker-0',
    `leases.coordination.k8s.io kube-system/apiserver-${'a'.repeat(26)}`,
  ];
  const results = await loadElectionsFromFiles({
    [getAuditPath()]: locks.flatMap((lock) => createRenewals(firstReplica, 0, 20, { lock })),
  });
  expect(results.map((election) => election.locks.map(({ resource }) => resource))).toEqual([['leases', 'configmaps']]);
  expect(results[0].terms).toHaveLength(1);
});

test('a healthy recording has only releases', async () => {
  const results = await loadElections('fixtures/healthy.tar.gz');
  expect(results.map(({ terms }) => terms.map(({ ended }) => ended).join()).sort()).toEqual([
    'held',
    'held',
    'held',
    'released,held',
    'released,held',
    'released,held',
  ]);
});
