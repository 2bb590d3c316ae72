/** Tests the rules about state at collection time together, on clusters with planned changes in progress. */
import { expect, test } from 'vitest';
import {
  analyzeObjects,
  createClusterOperator,
  createCondition,
  createCrashLoopStatus,
  createNode,
  createObject,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createUnschedulableStatus,
  createUpdatingClusterVersion,
  formatMinutesAgo,
} from '../support/objects.ts';

const createPendingPod = (path, message, minutes = 10) =>
  createPod(path, createUnschedulableStatus(message, minutes), { age: minutes, spec: {} });
const createCordonedSpec = (minutes) => ({
  unschedulable: true,
  taints: [{ key: 'node.kubernetes.io/unschedulable', timeAdded: formatMinutesAgo(minutes) }],
});
const updatingMetadata = {
  annotations: {
    'machineconfiguration.openshift.io/state': 'Working',
    'machineconfiguration.openshift.io/desiredConfig': 'rendered-worker-0a1b',
  },
};
const readyConditions = [createCondition('Ready', 'True', 900)];
const DRAINED_MESSAGE =
  '0/2 nodes are available: 1 node(s) were unschedulable, 1 node(s) had volume node affinity conflict.';
const UNREACHABLE_MESSAGE =
  '0/2 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, 1 Too many pods.';
const listSeverities = (findings) => findings.map(({ severity, during }) => [severity, during !== null]);

test('a drain causes no error until the node has been unavailable too long', async () => {
  const analyzeDrain = (minutes, ...extraObjects) =>
    analyzeObjects([
      createNode('worker-2', readyConditions, { spec: createCordonedSpec(minutes + 1) }),
      createPendingPod('shop/db', DRAINED_MESSAGE, minutes),
      ...extraObjects,
    ]);
  expect(listSeverities(await analyzeDrain(10))).toEqual([['warning', true]]);
  expect(
    listSeverities(await analyzeDrain(10, createPod('shop/db', createRunningStatus(), { suffix: 'q8wzt' }))),
  ).toEqual([['info', true]]);
  expect(listSeverities(await analyzeDrain(90))).toEqual([['error', false]]);
});

test('an update suppresses pods that wait for a rebooting node, but not for a dead one', async () => {
  const rebootingNode = { ...createUnreachableNode('worker-2', 6), spec: createCordonedSpec(12) };
  Object.assign(rebootingNode.metadata, updatingMetadata);
  const baseObjects = [createUpdatingClusterVersion(15), createPendingPod('shop/web', UNREACHABLE_MESSAGE)];
  expect(listSeverities(await analyzeObjects([...baseObjects, rebootingNode]))).toEqual([['info', true]]);
  expect(await analyzeObjects([...baseObjects, createUnreachableNode('worker-2', 12)])).toMatchObject([
    { rule: 'node-unhealthy', severity: 'error' },
    { severity: 'error', cause: 'node-unhealthy' },
  ]);
});

test('a pool rollout that outlasts its update is still progressing while it updates the next node', async () => {
  const version = createUpdatingClusterVersion(200);
  Object.assign(version.status.history[0], { state: 'Completed', completionTime: formatMinutesAgo(100) });
  const pool = createObject('machineconfiguration.openshift.io/v1', 'MachineConfigPool', 'worker', {
    status: { conditions: [createCondition('Updating', 'True', 130)] },
  });
  const analyzeRollout = (minutes) =>
    analyzeObjects([
      version,
      pool,
      createNode('worker-2', readyConditions, { metadata: updatingMetadata, spec: createCordonedSpec(minutes) }),
      createClusterOperator('ingress', [createCondition('Degraded', 'True', 6, 'IngressDegraded')]),
    ]);
  expect(listSeverities(await analyzeRollout(12))).toEqual([['info', true]]);
  expect(listSeverities(await analyzeRollout(120))).toEqual([['warning', false]]);
});

test('an install suppresses a newly joined node and crashes of platform pods', async () => {
  const installingVersion = createUpdatingClusterVersion(15);
  installingVersion.status.history.pop();
  const newNode = createNode('worker-2', [createCondition('Ready', 'False', 7, 'KubeletNotReady')], { age: 7 });
  expect(listSeverities(await analyzeObjects([installingVersion, newNode]))).toEqual([['info', true]]);
  expect(listSeverities(await analyzeObjects([newNode]))).toEqual([['error', false]]);
  const analyzeCrashingPod = (namespace) =>
    analyzeObjects([installingVersion, createPod(`${namespace}/web`, createCrashLoopStatus(9, 10))]);
  expect(listSeverities(await analyzeCrashingPod('openshift-console'))).toEqual([['info', true]]);
  expect(listSeverities(await analyzeCrashingPod('shop'))).toEqual([['error', false]]);
});
