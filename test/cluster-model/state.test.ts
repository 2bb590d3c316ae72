import { expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { findReachableObjects, getOwners } from '../../src/cluster/graph/traversal.ts';
import { getHealth } from '../../src/cluster/state/health.ts';
import { getStatusHistory } from '../../src/cluster/state/history.ts';
import { parseStatusChanges } from '../../src/kubernetes/status-change.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { createAuditEvent, createWorkload, getAuditPath, writeGather } from '../support/gather.ts';
import {
  createClusterOperator,
  createCondition,
  createCrashLoopStatus,
  createDeployment,
  createEvent,
  createObject,
  createPod,
} from '../support/objects.ts';

async function loadCluster(items, files = {}) {
  const root = writeGather({ 'objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }), ...files });
  return buildClusterModel(await ingestInputs([root], ANALYSIS_SELECTION, { jobs: 1 }));
}

test('a pod has its health, owners, node and claims, even if its ReplicaSet is missing', async () => {
  const spec = { nodeName: 'worker-1', volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] };
  const cluster = await loadCluster([createPod('shop/web', createCrashLoopStatus(), { spec })]);
  const [pod] = cluster.snapshots;
  expect(getHealth(cluster, pod)).toMatchObject({ healthy: false, why: 'crashing (CrashLoopBackOff)' });
  expect(getOwners(cluster, pod)).toMatchObject([{ name: 'web-7c9d5b6f8' }, { resource: 'deployments', name: 'web' }]);
  expect(findReachableObjects(cluster, pod.object, ['node', 'volume'])).toMatchObject([
    { name: 'worker-1' },
    { resource: 'persistentvolumeclaims', name: 'data' },
  ]);
});

test.each([
  [createDeployment('shop/a', 2, 2), true, null],
  [createDeployment('shop/a', 2, 1), false, '1 of 2 ready'],
  [createObject('v1', 'ConfigMap', 'shop/a'), null, null],
])('health of %#', async (item, healthy, why) => {
  const cluster = await loadCluster([item]);
  expect(getHealth(cluster, cluster.snapshots[0])).toMatchObject({ healthy, why });
});

test('a transition shown by both an Event and the snapshot appears once in the history', async () => {
  const createStatusEvent = (change, time) =>
    createEvent(
      createDeployment('a/b', 1, 1),
      'OperatorStatusChanged',
      `Status for clusteroperator/dns changed: ${change}`,
      {
        first: time,
        last: time,
        count: 1,
      },
    );
  const cluster = await loadCluster([
    createStatusEvent('Degraded changed from False to True ("no answer")', 30),
    createStatusEvent('Degraded changed from True to False ("")', 10),
    createClusterOperator('dns', [createCondition('Degraded', 'False', 10, 'AsExpected')]),
  ]);
  expect(
    getStatusHistory(cluster, { group: null, resource: 'clusteroperators', namespace: null, name: 'dns' }),
  ).toMatchObject([
    { before: 'False', status: 'True', message: 'no answer' },
    { before: 'True', status: 'False', reason: 'AsExpected' },
  ]);
});

test('write bodies show phase transitions', async () => {
  const writes = ['Pending', 'Pending', 'Failed'].map((phase, time) =>
    createAuditEvent(time, createWorkload('web'), 'update', 'widgets.example.com shop/a', {
      responseObject: { kind: 'Widget', status: { phase } },
    }),
  );
  const key = { group: 'example.com', resource: 'widgets', namespace: 'shop', name: 'a' };
  expect(getStatusHistory(await loadCluster([], { [getAuditPath()]: writes }), key)).toMatchObject([
    { status: 'Pending', before: null },
    { status: 'Failed', before: 'Pending' },
  ]);
});

test('a transition that is only quoted inside a message is ignored', () => {
  const quotedMessage = JSON.stringify('Available changed from True to False ("x")');
  const message = `Status for clusteroperator/dns changed: Degraded message changed from "" to ${quotedMessage},Progressing set to True ("cut of`;
  expect(parseStatusChanges({ reason: 'OperatorStatusChanged', message })).toEqual([
    { operator: 'dns', type: 'Progressing', before: null, status: 'True', message: 'cut of' },
  ]);
});
