import { expect, test } from 'vitest';
import { analyzePastedLines } from '../support/elections.ts';
import {
  analyzeObjects,
  createClusterOperator,
  createCondition,
  createNode,
  createObject,
  createUpdatingClusterVersion,
} from '../support/objects.ts';

const createPool = (name, { updated = 1, paused = false, conditions = [] } = {}) =>
  createObject('machineconfiguration.openshift.io/v1', 'MachineConfigPool', name, {
    spec: { paused },
    status: { machineCount: 3, updatedMachineCount: updated, conditions },
  });

function createDegradedNode(name, poolName = 'worker') {
  const annotationValues = {
    state: 'Degraded',
    desiredConfig: `rendered-${poolName}-1ab7`,
    reason: `failed to drain node: ${name} after 1 hour`,
  };
  const annotations = Object.fromEntries(
    Object.entries(annotationValues).map(([key, value]) => [`machineconfiguration.openshift.io/${key}`, value]),
  );
  return createNode(name, [], { metadata: { annotations } });
}

test('links a failing update only to the operator that it names', async () => {
  const failingVersion = createUpdatingClusterVersion(90, [
    createCondition('Failing', 'True', 15, 'ClusterOperatorDegraded', 'Cluster operator etcd is degraded'),
  ]);
  const degraded = (name) => createClusterOperator(name, [createCondition('Degraded', 'True', 55, name)]);
  expect(await analyzeObjects([failingVersion, degraded('etcd')])).toMatchObject([
    { rule: 'operator-unhealthy' },
    { severity: 'error', headline: 'the update to 4.16.4 has been Failing for 15 min', cause: 'operator-unhealthy' },
  ]);
  expect((await analyzeObjects([failingVersion, degraded('dns')])).map(({ cause }) => cause)).toEqual([null, null]);
});

test('reports nothing for an update in progress, or a cluster without a channel', async () => {
  const conditions = [
    createCondition('Failing', 'False', 900),
    createCondition('RetrievedUpdates', 'False', 900, 'NoChannel'),
  ];
  expect(
    await analyzeObjects([
      createUpdatingClusterVersion(30, conditions),
      createPool('worker', { conditions: [createCondition('Updating', 'True', 9)] }),
    ]),
  ).toEqual([]);
});

test('initially reports waiting for an operator rollout as info', async () => {
  const createWaitingVersion = (minutes) =>
    createUpdatingClusterVersion(900, [
      createCondition('Failing', 'True', minutes, 'X', 'Cluster operator dns is still updating'),
    ]);
  expect(await analyzeObjects([createWaitingVersion(3)])).toMatchObject([{ severity: 'info' }]);
  expect(await analyzeObjects([createWaitingVersion(50)])).toMatchObject([{ severity: 'error' }]);
});

test("reports the reason of a degraded pool's own nodes once", async () => {
  const degraded = createPool('worker', { conditions: [createCondition('NodeDegraded', 'True', 45)] });
  expect(
    await analyzeObjects([
      degraded,
      createDegradedNode('w1'),
      createDegradedNode('w2'),
      createDegradedNode('i1', 'infra'),
    ]),
  ).toMatchObject([
    {
      severity: 'error',
      summary:
        'MachineConfigPool worker has been Degraded for 45 min, with 1 of 3 nodes updated: 2 nodes report "failed to drain node: … after 1 hour".',
      facts: { updated: 1, total: 3 },
    },
  ]);
});

test('reports a paused pool only if it is outdated, and as an error only if an update waits for it', async () => {
  expect(await analyzeObjects([createPool('worker', { paused: true, updated: 3 })])).toEqual([]);
  expect(
    await analyzeObjects([createPool('worker', { paused: true }), createUpdatingClusterVersion(30)]),
  ).toMatchObject([{ severity: 'info' }]);
  expect(
    await analyzeObjects([createPool('master', { paused: true }), createUpdatingClusterVersion(30)]),
  ).toMatchObject([{ severity: 'error' }]);
});

test("takes the new version from the message, since kubectl's table shows the old one", async () => {
  const findings = await analyzePastedLines(
    '$ oc get clusterversion',
    'NAME      VERSION   AVAILABLE   PROGRESSING   SINCE   STATUS',
    'version   4.16.3    True        True          3h2m    Unable to apply 4.16.4: the cluster operator etcd is degraded',
  );
  expect(findings).toMatchObject([{ headline: 'the update to 4.16.4 is Failing' }]);
});
