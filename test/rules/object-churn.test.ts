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

const operator = createWorkload('operator');
const SETTINGS = 'configmaps shop/settings';

const createCycle = (time, { object = SETTINGS, deleter = operator, ...options } = {}) => [
  createAuditEvent(time, deleter, 'delete', object, { status: 'Success', ...options }),
  createAuditEvent(time + 1, operator, 'create', object),
];
const findChurnFindings = (events) => getRuleFindings('object-churn', { [getAuditPath()]: events });

test('reports five cycles within ten minutes', async () => {
  const events = [
    createAuditEvent(-50, operator, 'create', SETTINGS),
    ...createSeries(5, 140, (time) => createCycle(time)),
  ];
  expect(await findChurnFindings(events)).toMatchObject([
    { severity: 'warning', count: 5, facts: { cycles: 5, periodSeconds: 140 } },
  ]);
});

test('does not count the first creation as part of a cycle', async () => {
  const events = createSeries(6, 10, (time) => [
    createAuditEvent(time, operator, 'create', SETTINGS),
    createAuditEvent(time + 1, operator, 'delete', SETTINGS),
  ]);
  expect(await findChurnFindings(events)).toMatchObject([{ facts: { cycles: 5 } }]);
});

test('points to the owner references when the garbage collector deletes it', async () => {
  const deleter = { user: 'system:serviceaccount:kube-system:generic-garbage-collector' };
  const [finding] = await findChurnFindings(createSeries(6, 5, (time) => createCycle(time, { deleter })));
  expect(finding.actors.map(({ user }) => user)).toEqual([deleter.user, operator.user]);
  expect(finding.help).toContain('ownerReferences');
});

test('does not report its writes as a separate hotloop', async () => {
  const events = createSeries(40, 3, (time) => [
    ...createCycle(time),
    createAuditEvent(time + 2, operator, 'patch', SETTINGS),
  ]);
  const { findings } = await analyzeGather({ [getAuditPath()]: events });
  expect(findings.map(({ rule }) => rule)).toEqual(['object-churn']);
});

test("detects churn from a pod log, without duplicating the audit log's finding", async () => {
  const createWriteLine = (time, verb) => formatKlogLine(time, 'I', `${verb} ConfigMap shop/settings`);
  const log = {
    [getLogPath(operator)]: createSeries(6, 10, (time) => [
      createWriteLine(time, 'Deleting'),
      createWriteLine(time + 1, 'Creating'),
    ]),
  };
  expect(await getRuleFindings('object-churn', log)).toMatchObject([{ confidence: 'likely', count: 6 }]);
  const combinedFindings = await getRuleFindings('object-churn', {
    ...log,
    [getAuditPath()]: createSeries(7, 10, (time) => createCycle(time)),
  });
  expect(combinedFindings).toMatchObject([{ confidence: 'proven', count: 7 }]);
});

describe("one owner's pods", () => {
  const scheduler = { user: 'system:kube-scheduler' };
  const taintManager = { user: 'system:serviceaccount:kube-system:node-controller' };
  const getPodName = (index) => `web-7c9d5b6f8-xxx${'bcdfg'[index % 5]}${'bcdfg'[Math.floor(index / 5)]}`;
  const createBinding = (time, index) =>
    createAuditEvent(time, scheduler, 'create', `pods shop/${getPodName(index)}`, { subresource: 'binding' });
  const createEviction = (time, index) =>
    createAuditEvent(time, createWorkload('descheduler'), 'create', `pods shop/${getPodName(index)}`, {
      subresource: 'eviction',
    });
  const createPodLifetimes = (actor) =>
    createSeries(8, 10, (time, index) => [
      createBinding(time, index),
      createAuditEvent(time + 8, actor, 'delete', `pods shop/${getPodName(index)}`),
    ]);

  test('reports who removes the pods, and why', async () => {
    expect(await findChurnFindings(createPodLifetimes(taintManager))).toMatchObject([
      {
        count: 8,
        objects: [{ resource: 'replicasets', name: 'web-7c9d5b6f8' }],
        summary: expect.stringMatching(/^the taint manager deleted 8 of its pods .* NoExecute/),
        facts: { periodSeconds: 10, ongoing: true },
      },
    ]);
    expect(
      await findChurnFindings(
        createSeries(8, 10, (time, index) => [createBinding(time, index), createEviction(time + 8, index)]),
      ),
    ).toMatchObject([{ summary: expect.stringMatching(/^descheduler evicted 8/) }]);
  });

  test('detects pod churn from Events alone', async () => {
    const createPodEvent = (time, index, reason) => ({
      kind: 'Event',
      apiVersion: 'v1',
      metadata: { namespace: 'shop', name: `${reason}.${index}` },
      involvedObject: { kind: 'Pod', apiVersion: 'v1', namespace: 'shop', name: getPodName(index) },
      reason,
      message: 'Preempted by a pod on node worker-0',
      firstTimestamp: toIsoTime(time),
    });
    const items = createSeries(6, 10, (time, index) => [
      createPodEvent(time, index, 'Scheduled'),
      createPodEvent(time + 8, index, 'Preempted'),
    ]);
    expect(
      await getRuleFindings('object-churn', { 'events.json': JSON.stringify({ kind: 'List', items }) }),
    ).toMatchObject([{ confidence: 'likely', count: 6, summary: expect.stringContaining('higher priority') }]);
  });

  test.each([
    ['scaling up and down', createPodLifetimes({ user: 'system:serviceaccount:kube-system:replicaset-controller' })],
    [
      'a drain',
      createSeries(8, 10, (time, index) => [
        createBinding(-100, index),
        createEviction(time, index),
        createBinding(time + 1, index + 10),
      ]),
    ],
  ])('reports nothing for %s', async (_name, events) => {
    expect(await findChurnFindings(events)).toEqual([]);
  });
});

test.each([
  [
    'four cycles',
    [createAuditEvent(-5, operator, 'create', SETTINGS), ...createSeries(4, 10, (time) => createCycle(time))],
  ],
  ['slow cycles', createSeries(9, 160, (time) => createCycle(time))],
  [
    'generated names',
    createSeries(9, 5, (time) => [
      createAuditEvent(time, operator, 'create', 'pods shop/'),
      createAuditEvent(time + 1, operator, 'delete', `pods shop/job-${time}`),
    ]),
  ],
  ['dry runs', createSeries(9, 5, (time) => createCycle(time, { query: 'dryRun=All' }))],
  ['deletes that find nothing', createSeries(9, 5, (time) => createCycle(time, { code: 404 }))],
  [
    'tokens',
    createSeries(9, 5, (time) => [
      createAuditEvent(time, operator, 'delete', 'serviceaccounts shop/a'),
      createAuditEvent(time + 1, operator, 'create', 'serviceaccounts shop/a', { subresource: 'token' }),
    ]),
  ],
])('reports nothing for %s', async (_name, events) => {
  expect(await findChurnFindings(events)).toEqual([]);
});

describe('commands', () => {
  const person = { user: 'admin@example.com', userAgent: 'kubectl/v1.35.0' };
  const helm = { ...createWorkload('pipeline'), userAgent: 'Helm/3.17.0' };
  const createReplacements = (object, deleter, creator) =>
    createSeries(6, 80, (time) => [
      createAuditEvent(time + 1, deleter, 'delete', object, { status: 'Success' }),
      createAuditEvent(time + 3, creator, 'create', object),
    ]);

  test.each([
    ['a person deletes what an operator keeps', person, operator, 'info'],
    ['helm replaces its hook', helm, helm, 'info'],
    ['a pipeline prunes what an operator keeps', helm, operator, 'warning'],
  ])('%s', async (_name, deleter, creator, severity) => {
    expect(await findChurnFindings(createReplacements(SETTINGS, deleter, creator))).toMatchObject([{ severity }]);
  });

  test("does not report a StatefulSet's restarts as churn of its pod", async () => {
    const controller = { user: 'system:serviceaccount:kube-system:statefulset-controller' };
    const pods = createReplacements('pods shop/db-0', controller, controller);
    const restarts = createSeries(6, 80, (time) =>
      createAuditEvent(time, person, 'patch', 'statefulsets.apps shop/db'),
    );
    expect(await findChurnFindings(pods)).toHaveLength(1);
    expect(await findChurnFindings([...pods, ...restarts])).toEqual([]);
  });
});
