import { expect, test } from 'vitest';
import {
  analyzeObjects,
  createAlertsFile,
  createClusterOperator,
  createCondition,
  createEvent,
  createNode,
  createObject,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createWaitingStatus,
  formatMinutesAgo,
} from '../support/objects.ts';

const createNotReadyConditions = (minutes) => [
  createCondition('Ready', 'False', minutes, 'KubeletNotReady', 'PLEG is not healthy'),
];
const rebootingFields = { metadata: { annotations: { 'machineconfiguration.openshift.io/state': 'Working' } } };

test('reports an unresponsive node as an error that includes its alert and explains its pods', async () => {
  const pods = ['a', 'b'].map((name) => createPod(`shop/${name}`, createRunningStatus(false, 40), { age: 900 }));
  expect(
    await analyzeObjects(
      [createUnreachableNode('worker-1'), ...pods],
      createAlertsFile(['KubeNodeUnreachable', 'critical', { node: 'worker-1' }]),
    ),
  ).toMatchObject([
    {
      severity: 'error',
      headline: 'node worker-1 has been NotReady for 40 min',
      facts: { condition: 'Ready', reason: 'NodeStatusUnknown', seconds: 2400 },
      notes: ['KubeNodeUnreachable is firing for it'],
    },
    { rule: 'pod-stuck', count: 2, cause: 'node-unhealthy' },
  ]);
});

test('merges nodes with the same reason into one finding, and reports pressure as a warning', async () => {
  const diskPressureNode = createNode('c', [
    createCondition('Ready', 'True', 900),
    createCondition('DiskPressure', 'True', 20),
  ]);
  expect(
    await analyzeObjects([
      createNode('a', createNotReadyConditions(10)),
      createNode('b', createNotReadyConditions(50)),
      diskPressureNode,
    ]),
  ).toMatchObject([
    {
      severity: 'error',
      summary: '2 nodes have been NotReady for up to 50 min (KubeletNotReady): PLEG is not healthy.',
    },
    { severity: 'warning', headline: 'node c has been under DiskPressure for 20 min' },
  ]);
});

test('reports a recent failure as info, unless the collection time is unknown', async () => {
  expect(await analyzeObjects([createNode('a', createNotReadyConditions(2))])).toMatchObject([{ severity: 'info' }]);
  expect(await analyzeObjects([createNode('a', createNotReadyConditions(2))], {}, {})).toMatchObject([
    { severity: 'error', headline: 'node a is NotReady' },
  ]);
});

test("ignores a cordon and an update's reboot, but reports a node that never recovered", async () => {
  const cordonedNode = createNode('a', [createCondition('Ready', 'True', 900)], { spec: { unschedulable: true } });
  const unreadyPod = createPod('shop/agent', createRunningStatus(false, 8));
  expect(
    await analyzeObjects([
      cordonedNode,
      createNode('worker-1', createNotReadyConditions(8), rebootingFields),
      unreadyPod,
    ]),
  ).toEqual([]);
  expect(await analyzeObjects([createNode('b', createNotReadyConditions(90), rebootingFields)])).toMatchObject([
    { severity: 'error' },
  ]);
});

test('detects it from Events alone, unless a later Event reports recovery', async () => {
  const createNodeEvent = (reason, minutesAgo) =>
    createEvent(createNode('a', []), reason, `Node a status is now: ${reason}`, {
      first: minutesAgo,
      last: minutesAgo,
      count: 1,
      type: 'Normal',
    });
  expect(await analyzeObjects([createNodeEvent('NodeNotReady', 20)])).toMatchObject([
    { severity: 'error', confidence: 'likely' },
  ]);
  expect(await analyzeObjects([createNodeEvent('NodeNotReady', 20), createNodeEvent('NodeReady', 10)])).toEqual([]);
});

test("detects an uncollected node from an operator's message", async () => {
  const since = `${formatMinutesAgo(25).slice(0, 19).replace('T', ' ')} +0000 UTC`;
  const message = `The master nodes not ready: node "m1" not ready since ${since} because NodeStatusUnknown (Kubelet stopped.)`;
  expect(
    await analyzeObjects([
      createClusterOperator('etcd', [createCondition('Degraded', 'True', 23, 'NodeController', message)]),
    ]),
  ).toMatchObject([
    { headline: 'node m1 has been NotReady for 25 min', confidence: 'likely' },
    { rule: 'operator-unhealthy', cause: 'node-unhealthy' },
  ]);
});

test("links a node without a network to its network plugin's pod, and the other pods to the node", async () => {
  const createStuckPod = (name, reason) =>
    createObject('v1', 'Pod', `kube-system/${name}`, {
      spec: { nodeName: 'worker-1' },
      status: createWaitingStatus(reason),
    });
  const findings = await analyzeObjects([
    createNode('worker-1', [createCondition('Ready', 'False', 30, 'KubeletNotReady', 'reason:NetworkPluginNotReady')]),
    createStuckPod('cilium-x2k4q', 'ImagePullBackOff'),
    createPod('shop/web', createRunningStatus(false)),
  ]);
  expect(findings.map(({ objects, cause }) => [objects[0].name, cause])).toEqual([
    ['cilium-x2k4q', null],
    ['worker-1', 'pod-stuck'],
    ['web-7c9d5b6f8-x2k4q', 'node-unhealthy'],
  ]);
});

test('merges the pods of nodes that failed together into one finding', async () => {
  const names = ['worker-1', 'worker-2'];
  const pods = names.map((nodeName) =>
    createPod(`shop/on-${nodeName}`, createRunningStatus(false), { suffix: nodeName, spec: { nodeName } }),
  );
  expect(await analyzeObjects([...names.map((name) => createUnreachableNode(name)), ...pods])).toMatchObject([
    { count: 2 },
    { headline: '2 pods have not been ready on 2 nodes for 30 min', cause: 'node-unhealthy' },
  ]);
});
