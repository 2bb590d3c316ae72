import { describe, expect, test } from 'vitest';
import {
  analyzeObjects,
  createClusterOperator,
  createCondition,
  createCrashLoopStatus,
  createDeployment,
  createEvent,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createUpdatingClusterVersion,
} from '../support/objects.ts';

const createDegradedOperator = (name, message, { minutes = 20, reason = 'Broken', namespace } = {}) =>
  createClusterOperator(name, [createCondition('Degraded', 'True', minutes, reason, message)], namespace);
const findCauseRule = async (objects) =>
  (await analyzeObjects(objects)).find(({ rule }) => rule === 'operator-unhealthy').cause;

test('reports unavailable as an error and degraded as a warning, and ignores progressing', async () => {
  const findings = await analyzeObjects([
    createClusterOperator('console', [
      createCondition('Available', 'False', 30, 'NoRoute', 'it is down'),
      createCondition('Degraded', 'True', 28),
    ]),
    createDegradedOperator('dns', 'no answer'),
    createClusterOperator('network', [createCondition('Progressing', 'True', 300)]),
  ]);
  expect(findings).toMatchObject([
    {
      severity: 'error',
      summary: 'ClusterOperator console has been unavailable for 30 min (NoRoute): it is down.',
      notes: ['it is also Degraded'],
    },
    { severity: 'warning', facts: { condition: 'Degraded', reason: 'Broken', seconds: 1200 } },
  ]);
});

test('merges operators with the same reason into one finding', async () => {
  const findings = await analyzeObjects([
    createDegradedOperator('a', 'x'),
    createDegradedOperator('b', 'x'),
    createDegradedOperator('c', 'x', { reason: 'Other' }),
  ]);
  expect(findings.map(({ count }) => count).sort((a, b) => a - b)).toEqual([1, 2]);
});

test('brief unavailability does not hide hours of being degraded', async () => {
  const unhealthyOperator = createClusterOperator('dns', [
    createCondition('Available', 'False', 1),
    createCondition('Degraded', 'True', 300),
  ]);
  expect(await analyzeObjects([unhealthyOperator])).toMatchObject([
    { severity: 'warning', facts: { condition: 'Degraded' } },
  ]);
});

test('reports info while the condition is recent, or during a progressing update', async () => {
  const progressingOperator = createClusterOperator('network', [createCondition('Progressing', 'True', 3)]);
  expect(await analyzeObjects([createDegradedOperator('dns', 'x', { minutes: 2 })])).toMatchObject([
    { severity: 'info' },
  ]);
  expect(
    await analyzeObjects([createDegradedOperator('dns', 'x'), createUpdatingClusterVersion(50), progressingOperator]),
  ).toMatchObject([{ severity: 'info', during: expect.any(String) }]);
  expect(await analyzeObjects([createDegradedOperator('dns', 'x'), createUpdatingClusterVersion(50)])).toMatchObject([
    { severity: 'warning' },
  ]);
  expect(
    await analyzeObjects([
      createDegradedOperator('dns', 'x', { minutes: 90 }),
      createUpdatingClusterVersion(50),
      progressingOperator,
    ]),
  ).toMatchObject([{ severity: 'warning' }]);
});

test("without the ClusterOperator, uses the operator's last status Event", async () => {
  const createStatusEvent = (change, minutesAgo) =>
    createEvent(
      createDeployment('openshift-dns-operator/dns-operator', 1, 1),
      'OperatorStatusChanged',
      `Status for clusteroperator/dns changed: ${change}`,
      { first: minutesAgo, last: minutesAgo, count: 1, type: 'Normal' },
    );
  const degradedEvent = createStatusEvent('Degraded changed from False to True ("no answer")', 30);
  expect(await analyzeObjects([degradedEvent])).toMatchObject([
    { severity: 'warning', confidence: 'likely', summary: expect.stringContaining('no answer') },
  ]);
  expect(
    await analyzeObjects([degradedEvent, createStatusEvent('Degraded changed from True to False ("")', 10)]),
  ).toEqual([]);
});

describe('its cause', () => {
  test('is a pod of the workload that it names, or its own pod if the message mentions replicas', async () => {
    const crashingPod = createPod('openshift-dns/dns-default', createCrashLoopStatus());
    expect(
      await findCauseRule([
        createDegradedOperator('dns', 'DaemonSet "openshift-dns/dns-default" is not available'),
        crashingPod,
      ]),
    ).toBe('container-crash');
    expect(await findCauseRule([createDegradedOperator('dns', '1/2 of replicas are available'), crashingPod])).toBe(
      'container-crash',
    );
  });

  test('is the node of that pod', async () => {
    const podOnDeadNode = createPod('openshift-dns/dns-default', createRunningStatus());
    expect(
      await findCauseRule([
        createDegradedOperator('dns', '1/2 of replicas are available'),
        podOnDeadNode,
        createUnreachableNode('worker-1'),
      ]),
    ).toBe('node-unhealthy');
  });

  test('is the ingress operator, for an operator that probes its route', async () => {
    const findings = await analyzeObjects([
      createDegradedOperator('console', 'RouteHealthDegraded: EOF'),
      createClusterOperator('ingress', [createCondition('Available', 'False', 25)]),
    ]);
    expect(findings.map(({ cause }) => cause)).toEqual([null, 'operator-unhealthy']);
  });

  test.each([
    [
      'its message is about something else',
      [
        createDegradedOperator('dns', 'the configuration does not parse'),
        createPod('openshift-dns/resolver', createCrashLoopStatus()),
      ],
    ],
    [
      'the pod broke later',
      [
        createDegradedOperator('dns', 'too few replicas', { minutes: 600 }),
        createPod('openshift-dns/resolver', createCrashLoopStatus()),
      ],
    ],
    [
      'it names another workload',
      [
        createDegradedOperator('dns', 'deployment dns-default lags'),
        createDeployment('openshift-dns/dns-default', 1, 1),
        createPod('openshift-dns/resolver', createCrashLoopStatus()),
      ],
    ],
    [
      'the namespace is shared',
      [
        createDegradedOperator('a', 'too few replicas', { namespace: 'both' }),
        createClusterOperator('b', [], 'both'),
        createPod('both/helper', createCrashLoopStatus()),
      ],
    ],
    [
      'a node is down that it does not run on',
      [createDegradedOperator('dns', 'too few replicas'), createUnreachableNode('worker-9')],
    ],
  ])('is null when %s', async (_, objects) => {
    expect(await findCauseRule(objects)).toBeNull();
  });
});
