import { describe, expect, test } from 'vitest';
import {
  createAcquiredLine,
  createAttemptingLine,
  createBackgroundTraffic,
  createLeaseFile,
  createLockErrorLine,
  createObjectFile,
  createPodFile,
  createPolls,
  createRenewals,
  createTimestampFile,
  firstReplica,
  LEASE,
  secondReplica,
} from '../support/elections.ts';
import {
  createAuditEvent,
  createSeries,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const findStuckFindings = (files) => getRuleFindings('leader-stuck', files);
const createLogLine = (time, msg, fields = {}) =>
  JSON.stringify({ level: 'info', ts: toIsoTime(time), logger: 'leader', msg, ...fields });
const createWaitingLines = (seconds) => [
  createLogLine(0, 'Trying to become the leader.'),
  ...createSeries(seconds / 20, 20, (time) => createLogLine(time, 'Not the leader. Waiting.'), 20),
];
const waitingLog = { [getLogPath(secondReplica)]: createWaitingLines(600) };
const createLockFile = (metadata = {}) =>
  createObjectFile('v1', 'ConfigMap', {
    namespace: 'shop',
    name: 'web-lock',
    creationTimestamp: toIsoTime(0),
    ...metadata,
  });
const ownedLockFile = createLockFile({ ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: firstReplica.pod }] });
const CONFIG_MAP = 'configmaps shop/web-lock';
const rejectedCreates = createSeries(
  31,
  20,
  (time) => createAuditEvent(time, secondReplica, 'create', CONFIG_MAP, { code: 409 }),
  10,
);

describe('leader-for-life', () => {
  test('reports a lock without an owner as proven, with notes on its origin', async () => {
    const findings = await findStuckFindings({
      'paste.txt': [
        createLogLine(0, 'Found ConfigMap lock without metadata.ownerReferences, deleting'),
        ...createWaitingLines(600),
      ],
      ...createLockFile({
        annotations: { 'control-plane.alpha.kubernetes.io/leader': '{"holderIdentity":""}' },
        managedFields: [{ manager: 'web-next' }],
      }),
    });
    expect(findings).toMatchObject([
      {
        severity: 'error',
        confidence: 'proven',
        objects: [{ name: 'web-lock' }],
        facts: { waitedSeconds: 600, reason: 'no owner', owners: [], managers: ['web-next'], ongoing: true },
      },
    ]);
    expect(findings[0].notes.join('\n')).toMatch(
      /second in which the candidate deleted it.*web-next\n.*other kind of election/,
    );
  });

  test('detects a lock without an owner from the log', async () => {
    const lines = [
      ...createWaitingLines(600),
      createLogLine(601, 'Leader lock configmap must have exactly one owner reference.'),
    ];
    expect(await findStuckFindings({ [getLogPath(secondReplica)]: lines })).toMatchObject([{ confidence: 'proven' }]);
  });

  test('reports a wait without any known holder as likely', async () => {
    expect(await findStuckFindings(waitingLog)).toMatchObject([
      { severity: 'warning', confidence: 'likely', facts: { reason: 'no holder' } },
    ]);
  });

  test('does not assume that an owner named only at startup is alive', async () => {
    const [trying, ...rest] = createWaitingLines(600);
    const lines = [trying, createLogLine(1, 'Found existing lock', { LockOwner: firstReplica.pod }), ...rest];
    expect(await findStuckFindings({ 'paste.txt': lines })).toMatchObject([
      { summary: expect.stringContaining(firstReplica.pod) },
    ]);
    expect(
      await findStuckFindings({ 'paste.txt': lines, ...createPodFile(firstReplica, { phase: 'Running' }) }),
    ).toEqual([]);
  });

  test('reports an evicted owner as a likely cause', async () => {
    expect(
      await findStuckFindings({ ...waitingLog, ...ownedLockFile, ...createPodFile(firstReplica, { phase: 'Failed' }) }),
    ).toMatchObject([{ severity: 'warning', facts: { reason: 'owner gone' } }]);
  });

  test('detects the wait from the audit log, alone or with the pod log', async () => {
    const audit = {
      [getAuditPath()]: [
        ...createRenewals(firstReplica, 0, 8, { lock: CONFIG_MAP }),
        ...rejectedCreates,
        ...createBackgroundTraffic(0, 610),
      ],
    };
    expect(await findStuckFindings(audit)).toMatchObject([
      { objects: [{ name: 'web-lock' }], facts: { waitedSeconds: 600 } },
    ]);
    const combinedFindings = await findStuckFindings({
      ...audit,
      [getLogPath(secondReplica)]: createSeries(
        31,
        20,
        (time) => createLogLine(time, 'Not the leader. Waiting.'),
        10.1,
      ),
    });
    expect(combinedFindings).toMatchObject([{ count: 1, objects: [{ name: 'web-lock' }] }]);
  });

  test('does not treat a competing actor that recreated the lock and then stopped as a live holder', async () => {
    const race = [
      createAuditEvent(9, secondReplica, 'delete', CONFIG_MAP),
      createAuditEvent(9.5, firstReplica, 'create', CONFIG_MAP),
    ];
    const requests = [
      ...createRenewals(firstReplica, 0, 8, { lock: CONFIG_MAP }),
      ...race,
      ...rejectedCreates,
      ...createBackgroundTraffic(0, 610),
    ];
    expect(await findStuckFindings({ [getAuditPath()]: requests })).toMatchObject([
      { actors: [{ pod: secondReplica.pod }] },
    ]);
  });

  test.each([
    ['a short wait', { [getLogPath(secondReplica)]: createWaitingLines(300), ...createLockFile() }],
    [
      'a wait that ends',
      { [getLogPath(secondReplica)]: [...createWaitingLines(600), createLogLine(610, 'Became the leader.')] },
    ],
    ['a sibling that leads', { ...waitingLog, [getLogPath(firstReplica)]: [createLogLine(-5, 'Became the leader.')] }],
    ['a sibling at work', { ...waitingLog, [getLogPath(firstReplica)]: [formatKlogLine(590, 'I', 'reconciled')] }],
    ['a running owner', { ...waitingLog, ...ownedLockFile, ...createPodFile(firstReplica, { phase: 'Running' }) }],
    [
      "another program's lock beside its own",
      {
        ...waitingLog,
        ...createLockFile(),
        ...createLockFile({ name: 'chosen', ownerReferences: [{ kind: 'Pod', name: firstReplica.pod }] }),
      },
    ],
    [
      'a sibling that made the lock',
      { [getAuditPath()]: [createAuditEvent(0, firstReplica, 'create', CONFIG_MAP), ...rejectedCreates] },
    ],
    [
      'a sibling that makes requests',
      { [getAuditPath()]: [...createPolls(firstReplica, 500, 600, 'services shop/web'), ...rejectedCreates] },
    ],
  ])('reports nothing for %s', async (_, files) => {
    expect(await findStuckFindings(files)).toEqual([]);
  });
});

describe('a renewed lock', () => {
  const createDeniedLines = (count) => [
    createAttemptingLine(0),
    ...createSeries(
      count,
      10,
      (time) => createLockErrorLine(time, 'leases.coordination.k8s.io "web-lock" is forbidden'),
      1,
    ),
  ];
  const standby = {
    [getLogPath(secondReplica)]: [createAttemptingLine(0), formatKlogLine(900, 'I', 'serving metrics')],
  };

  test.each([
    ['lock unreachable', 'errors in the log', { [getLogPath(secondReplica)]: createDeniedLines(61) }],
    [
      'lock unreachable',
      'refusals in the audit log',
      { [getAuditPath()]: createPolls(secondReplica, 0, 600, LEASE, { code: 403 }) },
    ],
    [
      'not renewed',
      'a stale snapshot',
      { ...standby, ...createLeaseFile(firstReplica.pod, -50, 300), ...createTimestampFile(900) },
    ],
    [
      'not renewed',
      'renewals that stop',
      { [getAuditPath()]: [...createRenewals(firstReplica, 0, 30), ...createPolls(secondReplica, 0, 630)] },
    ],
  ])('reports %s from %s', async (reason, _, files) => {
    expect(await findStuckFindings(files)).toMatchObject([
      { severity: 'warning', facts: { reason, waitedSeconds: 600 } },
    ]);
  });

  test.each([
    ['silence', standby],
    ['polls alone', { [getAuditPath()]: createPolls(secondReplica, 0, 900) }],
    ['a fresh snapshot', { ...standby, ...createLeaseFile(firstReplica.pod, -50, 899), ...createTimestampFile(900) }],
    [
      'a sibling that renews',
      { [getAuditPath()]: [...createRenewals(firstReplica, 0, 600), ...createPolls(secondReplica, 0, 600)] },
    ],
    [
      'errors while a sibling leads',
      { [getLogPath(secondReplica)]: createDeniedLines(61), [getLogPath(firstReplica)]: [createAcquiredLine(0)] },
    ],
    [
      'errors that stopped',
      { [getLogPath(secondReplica)]: [...createDeniedLines(61), formatKlogLine(2000, 'I', 'serving metrics')] },
    ],
  ])('reports nothing for %s', async (_, files) => {
    expect(await findStuckFindings(files)).toEqual([]);
  });
});
