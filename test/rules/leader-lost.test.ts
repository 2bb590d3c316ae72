import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import {
  analyzePastedLines,
  createAcquiredLine,
  createAttemptingLine,
  createBackgroundTraffic,
  createEventFile,
  createFailedToRenewLine,
  createLeadershipWrites,
  createLockErrorLine,
  createPodFile,
  createPolls,
  createRenewals,
  createSigtermLine,
  firstReplica,
  LEASE,
  secondReplica,
} from '../support/elections.ts';
import { createEventList } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRotatedAuditPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const findLosses = (files) => getRuleFindings('leader-lost', files);
const findAuditLosses = (...requests) => findLosses({ [getAuditPath()]: requests.flat() });
const createExpiryRequests = (successor = secondReplica) => [
  ...createRenewals(firstReplica, 0, 40),
  ...createPolls(successor, 41, 56),
  ...createLeadershipWrites(successor, 58, 90),
];
const createLossLog = (name, time) => ({
  [getLogPath(createWorkload(name), 'previous')]: [createFailedToRenewLine(time, `shop/${name}-lock`)],
});

describe('from logs', () => {
  test('reports the former leader, the successor and the leaderless duration', async () => {
    const findings = await findLosses({
      [getLogPath(firstReplica, 'previous')]: [
        createAttemptingLine(0),
        createAcquiredLine(1),
        createLockErrorLine(45, 'context deadline exceeded'),
        createFailedToRenewLine(50),
      ],
      [getLogPath(secondReplica)]: [createAttemptingLine(2), createAcquiredLine(58)],
    });
    expect(findings).toMatchObject([
      {
        severity: 'error',
        confidence: 'proven',
        count: 1,
        objects: [{ namespace: 'shop', name: 'web-lock' }],
        actors: [{ pod: firstReplica.pod }],
        facts: { leaderlessSeconds: 8, successor: secondReplica.pod, cause: 'timeout', ongoing: false },
      },
    ]);
  });

  test.each([
    ['refused', ['dial tcp 192.0.2.1:443: connect: connection refused']],
    ['client throttling', ['client rate limiter Wait returned an error: context deadline exceeded']],
    ['timeout', ['i/o timeout', 'client rate limiter Wait returned an error: context deadline exceeded']],
    ['webhook', ['Internal error occurred: failed calling webhook "policy.example.com": context deadline exceeded']],
    [null, []],
  ])('reports the cause %s for a paste', async (cause, errors) => {
    const findings = await findLosses({
      'paste.txt': [...errors.map((error) => createLockErrorLine(45, error)), createFailedToRenewLine(50)],
    });
    expect(findings).toMatchObject([{ severity: 'error', facts: { cause, successor: null, leaderlessSeconds: null } }]);
  });

  test('distinguishes a frozen leader from a throttled one', async () => {
    const [finding] = await findLosses({
      [getLogPath(firstReplica, 'previous')]: [
        createAcquiredLine(1),
        createLockErrorLine(70, 'client rate limiter Wait returned an error'),
        createFailedToRenewLine(70),
      ],
      [getLogPath(secondReplica)]: [createAcquiredLine(58)],
    });
    expect(finding.facts).toMatchObject({ cause: null, successor: secondReplica.pod });
    expect(finding.notes.join()).toContain('frozen');
  });

  test("an earlier run's shutdown does not suppress a loss", async () => {
    expect(
      await findLosses({
        'paste.txt': [
          createAcquiredLine(1),
          createSigtermLine(10),
          createAttemptingLine(15),
          createAcquiredLine(16),
          createFailedToRenewLine(50),
        ],
      }),
    ).toHaveLength(1);
  });

  test.each([
    ['a failed renewal during shutdown', [createAcquiredLine(1), createSigtermLine(49), createFailedToRenewLine(50)]],
    [
      'a cancelled renewal',
      [createAcquiredLine(1), formatKlogLine(50, 'I', 'failed to renew lease shop/web-lock: context canceled')],
    ],
    ['the stop message alone', [createAcquiredLine(1), formatKlogLine(50, 'W', 'leader election lost')]],
    ['a standby with errors', [createAttemptingLine(1), createLockErrorLine(9, 'i/o timeout')]],
    ['an echo', [formatKlogLine(50, 'I', 'pod is terminated: failed to renew lease shop/web-lock: timed out')]],
  ])('reports nothing for %s', async (_, lines) => {
    expect(await findLosses({ [getLogPath(firstReplica)]: lines })).toEqual([]);
  });
});

describe('from the audit log', () => {
  test('reports a renewal gap followed by a takeover as a likely loss', async () => {
    expect(await findAuditLosses(createExpiryRequests())).toMatchObject([
      { severity: 'warning', confidence: 'likely', facts: { leaderlessSeconds: 17.99, successor: secondReplica.pod } },
    ]);
  });

  test('reports a loss when a restarted container reacquires the lock', async () => {
    expect(await findAuditLosses(createExpiryRequests(firstReplica))).toMatchObject([
      { severity: 'warning', facts: { successor: firstReplica.pod } },
    ]);
  });

  test('takes the cause from rejected renewals', async () => {
    const rejection = createAuditEvent(42, firstReplica, 'update', LEASE, {
      code: 500,
      message: 'failed calling webhook "policy.example.com": EOF',
    });
    expect(await findAuditLosses(createExpiryRequests(), rejection)).toMatchObject([{ facts: { cause: 'webhook' } }]);
  });

  test.each([
    [
      'deleted',
      [
        ...createExpiryRequests(),
        createAuditEvent(39, { user: 'admin@example.com' }, 'delete', `pods shop/${firstReplica.pod}`),
      ],
    ],
    [
      'evicted',
      [
        ...createExpiryRequests(),
        createAuditEvent(39, { user: 'admin@example.com' }, 'create', `pods shop/${firstReplica.pod}`, {
          subresource: 'eviction',
        }),
      ],
    ],
    ['replaced', createExpiryRequests(createWorkload('web', 'shop', '55f8bd6c4-q8wzt'))],
  ])('is reported as info when the pod was %s', async (expectedText, requests) => {
    expect(await findAuditLosses(requests)).toMatchObject([
      { severity: 'info', summary: expect.stringContaining(expectedText) },
    ]);
  });

  test.each([
    ['a quick handover', [...createRenewals(firstReplica, 0, 40), ...createLeadershipWrites(secondReplica, 44, 90)]],
    [
      'a release that nobody takes up at once',
      [...createExpiryRequests(), ...createRenewals(firstReplica, 40.5, 40.5)],
    ],
    [
      'a pause that is short for a slow lock',
      [
        ...createRenewals(firstReplica, 0, 260, { period: 26 }),
        ...createLeadershipWrites(secondReplica, 320, 372, { period: 26 }),
        ...createBackgroundTraffic(0, 372),
      ],
    ],
    [
      'a pause that the leader survives',
      [
        ...createRenewals(firstReplica, 0, 40),
        ...createRenewals(firstReplica, 50, 90),
        ...createBackgroundTraffic(0, 90),
      ],
    ],
    [
      'a hole in a busy log',
      [
        ...createRenewals(firstReplica, 0, 40),
        ...createBackgroundTraffic(0, 40),
        ...createLeadershipWrites(secondReplica, 70, 90),
        ...createBackgroundTraffic(70, 90),
      ],
    ],
  ])('reports nothing for %s', async (_, requests) => {
    expect(await findAuditLosses(requests)).toEqual([]);
  });

  test('treats a gap in a locks-only excerpt as a takeover, unless a file may be missing there', async () => {
    const [before, after] = [createRenewals(firstReplica, 0, 40), createLeadershipWrites(secondReplica, 70, 90)];
    expect(await findAuditLosses(before, after)).toMatchObject([
      { confidence: 'likely', actors: [{ pod: firstReplica.pod }] },
    ]);
    expect(await findLosses({ [getRotatedAuditPath()]: before, [getAuditPath()]: after })).toEqual([]);
  });

  test("reports a loss during an apiserver's downtime, but not where a file may be missing", async () => {
    const [before, after] = [createBackgroundTraffic(0, 39), createBackgroundTraffic(64, 100)];
    const otherAuditPath = getAuditPath('master-1');
    expect(
      await findLosses({
        [getAuditPath()]: createExpiryRequests(),
        [otherAuditPath]: createSeries(5, 25, (time) => createBackgroundTraffic(time, time)),
      }),
    ).toHaveLength(1);
    expect(
      await findLosses({ [getAuditPath()]: createExpiryRequests(), [otherAuditPath]: [...before, ...after] }),
    ).toHaveLength(1);
    expect(
      await findLosses({
        [getAuditPath()]: createExpiryRequests(),
        [getRotatedAuditPath('master-1')]: before,
        [otherAuditPath]: after,
      }),
    ).toEqual([]);
  });

  test("reports nothing when another apiserver's log starts too late", async () => {
    expect(
      await findLosses({
        [getAuditPath()]: createExpiryRequests(),
        [getAuditPath('master-1')]: createBackgroundTraffic(70, 90),
      }),
    ).toEqual([]);
  });

  test("reports nothing when other locks show that an apiserver's log is missing", async () => {
    const renewalsWithGaps = ['a', 'b'].flatMap((name) =>
      [0, 60].flatMap((from) => createRenewals(firstReplica, from, from + 30, { lock: `${LEASE}-${name}` })),
    );
    expect(await findAuditLosses(createExpiryRequests(), renewalsWithGaps, createBackgroundTraffic(0, 90))).toEqual([]);
  });

  test('with the pod log, reports one proven finding timed from the last renewal', async () => {
    const findings = await findLosses({
      [getAuditPath()]: createExpiryRequests(),
      [getLogPath(firstReplica, 'previous')]: [createFailedToRenewLine(52)],
    });
    expect(findings).toMatchObject([
      { severity: 'error', count: 1, firstSeen: toIsoTime(40), facts: { leaderlessSeconds: 17.99 } },
    ]);
  });

  test('reports nothing when the log shows a shutdown', async () => {
    expect(
      await findLosses({
        [getAuditPath()]: createExpiryRequests(),
        [getLogPath(firstReplica, 'previous')]: [createAcquiredLine(0), createSigtermLine(41)],
      }),
    ).toEqual([]);
  });
});

describe('a burst', () => {
  test('groups losses up to two minutes apart', async () => {
    const findings = await findLosses({
      ...createLossLog('cart', 100),
      ...createLossLog('mail', 220),
      ...createLossLog('search', 330),
      ...createLossLog('tax', 451),
    });
    expect(findings.map(({ objects }) => objects.map(({ name }) => name))).toEqual([
      ['tax-lock'],
      ['cart-lock', 'mail-lock', 'search-lock'],
    ]);
    expect(findings[1]).toMatchObject({ count: 3, firstSeen: toIsoTime(100), actors: { length: 3 } });
  });

  test('reports the API server that stopped and the node that the former leaders share', async () => {
    const createServerReference = (name) => ({
      kind: 'Pod',
      namespace: 'openshift-kube-apiserver',
      name: `kube-apiserver-${name}`,
    });
    const [{ notes }] = await findLosses({
      ...createLossLog('cart', 300),
      ...createLossLog('mail', 310),
      ...createPodFile(createWorkload('cart')),
      ...createPodFile(createWorkload('mail')),
      ...createEventFile(260, 'ShutdownInitiated', createServerReference('master-0'), 'Received signal to terminate'),
      ...createEventFile(50, 'ShutdownInitiated', createServerReference('master-1'), 'Received signal to terminate'),
      ...createEventFile(120, 'KubeAPIReadyz', createServerReference('master-1'), 'readyz=true'),
    });
    expect(notes).toContain('40 s before the first loss, the API server on master-0 began to shut down');
    expect(notes).toContain('both leaders ran on worker-0');
    expect(notes.join()).not.toContain('master-1');
  });

  test("an unrelated leader's loss does not prove a renewal gap", async () => {
    const findings = await findLosses({
      [getAuditPath()]: [
        ...createBackgroundTraffic(0, 400),
        ...createRenewals(firstReplica, 0, 200),
        ...createLeadershipWrites(secondReplica, 240, 400),
      ],
      [getLogPath(createWorkload('cart', 'else'))]: [createFailedToRenewLine(290, 'else/cart-lock')],
    });
    expect(findings.map(({ severity, confidence }) => `${severity} ${confidence}`)).toEqual([
      'error proven',
      'warning likely',
    ]);
  });

  test('excludes a leader that was denied access from a burst of timeouts', async () => {
    const createLossLog = (name, error) => ({
      [getLogPath(createWorkload(name))]: [
        formatKlogLine(45, 'E', `error retrieving resource lock shop/${name}: ${error}`),
        createFailedToRenewLine(50, `shop/${name}`),
      ],
    });
    const findings = await findLosses({
      ...createLossLog('a', 'i/o timeout'),
      ...createLossLog('b', 'Unauthorized'),
      ...createLossLog('c', 'i/o timeout'),
    });
    expect(findings.map(({ count, facts }) => `${count} ${String(facts.cause)}`).sort()).toEqual([
      '1 forbidden',
      '2 timeout',
    ]);
  });

  test("cites an error that shows the burst's reported cause", async () => {
    const createRateLimitLine = (time) => createLockErrorLine(time, 'rate: Wait(n=1) would exceed context deadline');
    const [finding] = await findLosses({
      [getLogPath(firstReplica)]: [
        createRateLimitLine(41),
        createLockErrorLine(43, 'connection refused'),
        createRateLimitLine(45),
        createFailedToRenewLine(50),
      ],
      [getLogPath(createWorkload('cart'))]: [createFailedToRenewLine(55, 'shop/cart-lock')],
    });
    expect(finding.summary).toContain('because the API server refused connections');
    expect(finding.evidence.map(({ text }) => text).join()).toContain('connection refused');
  });

  test('merges repeated losses of one lock into one finding', async () => {
    const lines = createSeries(20, 600, (time) => [
      createAttemptingLine(time),
      createAcquiredLine(time + 1),
      createFailedToRenewLine(time + 500),
    ]);
    expect(await findLosses({ [getLogPath(firstReplica)]: lines })).toMatchObject([{ count: 20 }]);
  });

  test('the lease count in the summary matches the listed objects', async () => {
    const multiLockRenewals = ['configmaps', LEASE.split(' ')[0]].flatMap((type) =>
      createRenewals(firstReplica, 0, 40, { lock: `${type} shop/web-lock` }),
    );
    const [finding] = await findLosses({
      [getAuditPath()]: multiLockRenewals,
      [getLogPath(firstReplica, 'previous')]: [createFailedToRenewLine(50)],
      [getLogPath(createWorkload('cart'))]: [
        createFailedToRenewLine(55, 'shop/cart-lock'),
        createAcquiredLine(70, 'shop/cart-lock'),
        createFailedToRenewLine(90, 'shop/cart-lock'),
      ],
    });
    expect(finding.summary).toMatch(/^2 leases were lost 3 times in 40 s/);
    expect(finding).toMatchObject({ count: 3, objects: { length: 2 }, fingerprints: { length: 2 } });
  });

  test('attributes a cause only to the losses that show it', async () => {
    const [{ summary }] = await findLosses({
      ...createLossLog('cart', 40),
      [getLogPath(firstReplica)]: [createLockErrorLine(45, 'connection refused'), createFailedToRenewLine(50)],
    });
    expect(summary).toBe('2 leases were lost in 10 s, 1 of them because the API server refused connections.');
  });

  test('merges bursts during one rollout into one warning', async () => {
    const about = 'Deployment openshift-kube-apiserver-operator/kube-apiserver-operator';
    const createRolloutEvent = (from, reason, message) => ({ about, type: 'Normal', reason, message, from });
    const rollout = ['m-0', 'm-1'].flatMap((node, index) => [
      createRolloutEvent(
        300 * index,
        'NodeTargetRevisionChanged',
        `Updating node "${node}" from revision 1 to 2 because it is the oldest`,
      ),
      createRolloutEvent(
        300 * index + 280,
        'NodeCurrentRevisionChanged',
        `Updated node "${node}" from revision 1 to 2 because it is ready`,
      ),
    ]);
    const files = { ...createLossLog('cart', 100), ...createLossLog('mail', 110), ...createLossLog('tax', 400) };
    const laterFiles = {
      [getLogPath(firstReplica)]: [formatKlogLine(900, 'I', 'synced')],
      'events.json': createEventList(...rollout),
    };
    expect(await findLosses({ ...files, ...laterFiles })).toMatchObject([
      { severity: 'warning', summary: '3 leases were lost in 2 bursts over 5 min.' },
    ]);
  });

  test('reports widely spaced losses separately', async () => {
    expect(
      await findLosses(
        Object.assign({}, ...createSeries(12, 600, (time, index) => createLossLog(`app${index}`, time))),
      ),
    ).toHaveLength(12);
  });
});

describe('in an excerpt', () => {
  test("reports a process's final `leader election lost` line as info", async () => {
    expect(await analyzePastedLines(formatKlogLine(50, 'F', 'leaderelection lost'))).toMatchObject([
      { rule: 'leader-lost', severity: 'info' },
    ]);
    expect(await analyzePastedLines(createSigtermLine(49), formatKlogLine(50, 'W', 'leader election lost'))).toEqual(
      [],
    );
  });

  test('treats a process that renews optimistically as the leader, not a stuck candidate', async () => {
    const attemptLines = createSeries(9, 55, (time) => [
      formatKlogLine(
        time,
        'E',
        'Failed to update lock optimistically: context deadline exceeded, falling back to slow path',
      ),
      createLockErrorLine(time, 'context deadline exceeded'),
    ]);
    expect(await analyzePastedLines(...attemptLines)).toMatchObject([
      { rule: 'leader-lost', severity: 'info', objects: [{ name: 'web-lock' }] },
    ]);
  });

  test('reports a cause but no duration for lines without timestamps', async () => {
    const [finding] = await analyzePastedLines(
      'error retrieving resource lock shop/web-lock: connection refused',
      'failed to renew lease shop/web-lock: timed out waiting for the condition',
    );
    expect(finding).toMatchObject({
      firstSeen: null,
      summary: 'the leader lost its lease because the API server refused connections.',
    });
  });
});

test.each([
  ['healthy', []],
  ['incidents-new', [['error', 'kube-controller-manager', 'timeout', 20]]],
  ['incidents-bodies', [['error', 'kube-controller-manager', null, 16]]],
  [
    'incidents-old',
    [
      ['error', 'kube-controller-manager', null, 21],
      ['info', 'kube-scheduler', null, 17],
    ],
  ],
])('reports the expected losses in the recording %s', async (name, expected) => {
  const { findings } = await analyze([`fixtures/${name}.tar.gz`], {
    jobs: 1,
    rules: ['leader-lost', 'leader-stuck', 'container-crash'],
  });
  expect(
    findings.map(({ severity, objects, facts }) => [
      severity,
      objects[0].name,
      facts.cause,
      Math.round(facts.leaderlessSeconds),
    ]),
  ).toEqual(expected);
});
