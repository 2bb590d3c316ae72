import { describe, expect, test } from 'vitest';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const [oldReplica, newReplica] = [
  createWorkload('storage', 'shop', '5f7d8c9b4-bbbbb'),
  createWorkload('storage', 'shop', '6c8d7f5b9-ccccc'),
];
const LOCK = 'configmaps shop/storage-lock';

const createDelete = (time, actor = oldReplica) => createAuditEvent(time, actor, 'delete', LOCK, { status: 'Success' });
const createSuccessfulCreate = (time, actor) => createAuditEvent(time, actor, 'create', LOCK);
const createRejectedCreate = (time, actor = oldReplica) => createAuditEvent(time, actor, 'create', LOCK, { code: 409 });
const createRenewal = (time) =>
  createAuditEvent(time, newReplica, 'update', LOCK, { resourceVersion: String(100 + time) });
const findTakeovers = (events) => getRuleFindings('recreate-by-rival', { [getAuditPath()]: events });

describe('from the audit log', () => {
  test('distinguishes two pods of one service account, and explains the wait for the lock', async () => {
    const events = [
      createDelete(0),
      createSuccessfulCreate(0.03, newReplica),
      ...createSeries(3, 2, createRenewal, 2),
      ...createSeries(30, 17, (time) => createRejectedCreate(time), 1),
    ];
    const { findings } = await analyzeGather({ [getAuditPath()]: events });
    const takeover = findings.find(({ rule }) => rule === 'recreate-by-rival');
    expect(takeover).toMatchObject({
      severity: 'error',
      count: 30,
      actors: [{ pod: oldReplica.pod }, { pod: newReplica.pod }],
      facts: { rival: newReplica.user, gapMs: 20, recovered: false, ongoing: true },
    });
    expect(takeover.notes.join()).toContain('use the same lock');
    expect(findings.filter((finding) => finding !== takeover)).toMatchObject([
      { rule: 'leader-stuck', causedBy: takeover.id },
    ]);
  });

  test.each([
    ['creates it after all', [createDelete(20, newReplica), createSuccessfulCreate(21, oldReplica)]],
    ['updates it instead', [createAuditEvent(3, oldReplica, 'update', LOCK)]],
  ])('is a warning when the deleter %s', async (_name, finalEvents) => {
    const findings = await findTakeovers([
      createDelete(0),
      createSuccessfulCreate(1, newReplica),
      createRejectedCreate(2),
      ...finalEvents,
    ]);
    expect(findings).toMatchObject([{ severity: 'warning', facts: { recovered: true } }]);
  });

  test.each([-0.1, -0.01, 0.1])("tolerates a clock offset of %d s on the competing actor's apiserver", async (skew) => {
    const findings = await getRuleFindings('recreate-by-rival', {
      [getAuditPath()]: [createDelete(0), createRejectedCreate(0.02)],
      [getAuditPath('master-1')]: [createSuccessfulCreate(0.005 + skew, newReplica)],
    });
    expect(findings).toMatchObject([{ severity: 'error', confidence: 'proven', facts: { rival: newReplica.user } }]);
  });

  test('ignores two apiservers that register the same APIService', async () => {
    const createServerActor = (ip) => ({ user: 'system:apiserver', ip });
    const createRequest = (time, ip, verb, options = {}) =>
      createAuditEvent(time, createServerActor(ip), verb, 'apiservices.apiregistration.k8s.io v1.example.com', options);
    const events = [
      createRequest(0, '192.0.2.1', 'delete', { status: 'Success' }),
      createRequest(1, '192.0.2.2', 'create'),
      createRequest(2, '192.0.2.1', 'create', { code: 409 }),
    ];
    expect(await findTakeovers(events)).toEqual([]);
  });

  test.each([
    [
      'a waiter that deleted nothing',
      [createSuccessfulCreate(0, newReplica), ...createSeries(10, 17, (time) => createRejectedCreate(time), 1)],
    ],
    [
      'a waiter that lost to another after a collector deleted the lock',
      [createDelete(0, createWorkload('gc')), createSuccessfulCreate(1, newReplica), createRejectedCreate(2)],
    ],
    [
      'a client that meets its own creation',
      [createDelete(0), createSuccessfulCreate(1, oldReplica), createRejectedCreate(2)],
    ],
    [
      'a rejection after the window',
      [createDelete(0), createSuccessfulCreate(1, newReplica), createRejectedCreate(61)],
    ],
    ['a deleter that does not try', [createDelete(0), createSuccessfulCreate(1, newReplica)]],
  ])('reports nothing for %s', async (_name, events) => {
    expect(await findTakeovers(events)).toEqual([]);
  });
});

describe('from a log and a snapshot', () => {
  const waitingLines = [
    formatKlogLine(0.4, 'I', 'Found ConfigMap lock without metadata.ownerReferences, deleting'),
    formatKlogLine(0.5, 'I', 'Trying to become the leader.'),
    ...createSeries(5, 16, (time) => formatKlogLine(time, 'I', 'Not the leader. Waiting.'), 1),
  ];
  const annotations = { 'control-plane.alpha.kubernetes.io/leader': '{"holderIdentity":""}' };
  const findLogFindings = (lines, metadata) => {
    const item = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'storage-lock', namespace: 'shop', ...metadata },
    };
    const list = JSON.stringify({ kind: 'List', items: [item] });
    return getRuleFindings('recreate-by-rival', {
      [getLogPath(oldReplica)]: lines,
      'namespaces/shop/core/configmaps.yaml': list,
    });
  };

  test('reports a lock that was created in the same second as its delete', async () => {
    const findings = await findLogFindings(waitingLines, {
      creationTimestamp: toIsoTime(0),
      annotations,
      managedFields: [{ manager: 'next' }],
    });
    expect(findings).toMatchObject([
      {
        severity: 'error',
        confidence: 'likely',
        objects: [{ name: 'storage-lock' }],
        facts: { rival: 'next', recovered: false },
      },
    ]);
  });

  test.each(['storage-lock', 'settings'])('reports %s when its deleter then gets AlreadyExists', async (name) => {
    const lines = [
      formatKlogLine(0.4, 'I', `Deleting ConfigMap shop/${name}`),
      formatKlogLine(2, 'E', `create failed: configmaps "${name}" already exists`),
    ];
    expect(await findLogFindings(lines, { name, creationTimestamp: toIsoTime(1) })).toHaveLength(1);
    expect(await findLogFindings(lines, { name, creationTimestamp: toIsoTime(-100) })).toEqual([]);
  });

  test.each([
    ['an older lock', waitingLines, { creationTimestamp: toIsoTime(-60), annotations }],
    ['a much later lock', waitingLines, { creationTimestamp: toIsoTime(60), annotations }],
    [
      "the deleter's own lock",
      waitingLines,
      { creationTimestamp: toIsoTime(0), ownerReferences: [{ kind: 'Pod', name: oldReplica.pod }] },
    ],
    [
      'a delete that failed',
      [
        waitingLines[0],
        formatKlogLine(0.45, 'E', 'could not delete configmap storage-lock: not found'),
        ...waitingLines.slice(1),
      ],
      { creationTimestamp: toIsoTime(0), annotations },
    ],
    [
      'a lock that was made just before the delete',
      [formatKlogLine(0.1, 'I', 'Creating ConfigMap shop/storage-lock'), ...waitingLines],
      { creationTimestamp: toIsoTime(0), annotations },
    ],
    ['a waiter that deleted nothing', waitingLines.slice(1), { creationTimestamp: toIsoTime(0), annotations }],
  ])('reports nothing for %s', async (_name, lines, metadata) => {
    expect(await findLogFindings(lines, metadata)).toEqual([]);
  });
});
