import { describe, expect, it } from 'vitest';
import {
  analyzeObjects,
  createCondition,
  createDeployment,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
  createUnschedulableStatus,
  formatMinutesAgo,
} from '../support/objects.ts';
import { analyzeLines } from '../support/paste.ts';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const SELECTOR_REASON = "node(s) didn't match Pod's node affinity/selector";

const createNode = (name, { labels = {}, ready = 'True', ...spec } = {}) =>
  createObject('v1', 'Node', name, {
    metadata: { labels: { 'kubernetes.io/hostname': name, ...labels } },
    spec,
    status: {
      conditions: [createCondition('Ready', ready, 60)],
      allocatable: { cpu: '4', memory: '8Gi', pods: '110' },
    },
  });
const controlPlane = createNode('control', {
  labels: { [CONTROL_PLANE]: '' },
  taints: [{ key: CONTROL_PLANE, effect: 'NoSchedule' }],
});
const createContainers = (requests = {}) => [{ name: 'main', resources: { requests } }];
const createPendingPod = (reasons, spec = {}, path = 'shop/web') =>
  createPod(
    path,
    createUnschedulableStatus(
      `0/2 nodes are available: 1 node(s) had untolerated taint {${CONTROL_PLANE}: }, ${reasons}.`,
      1,
    ),
    {
      age: 1,
      labels: { app: 'web' },
      spec: { containers: createContainers(), ...spec },
    },
  );
const createNeighbor = (path, requests = {}) =>
  createPod(path, createRunningStatus(), {
    suffix: 'b7n2z',
    labels: { app: path.split('/')[1] },
    spec: { nodeName: 'worker', containers: createContainers(requests) },
  });
const nodeAffinity = {
  requiredDuringSchedulingIgnoredDuringExecution: {
    nodeSelectorTerms: [{ matchExpressions: [{ key: 'zone', operator: 'In', values: ['b'] }] }],
  },
};
const podAntiAffinity = {
  requiredDuringSchedulingIgnoredDuringExecution: [
    { labelSelector: { matchLabels: { app: 'web' } }, topologyKey: 'kubernetes.io/hostname' },
  ],
};
const worker = createNode('worker', { labels: { disk: 'hdd', zone: 'a' } });

describe('an unschedulable pod that is one minute old', () => {
  it.each([
    [
      'node-selector-mismatch',
      'nodeSelector',
      [worker, createPendingPod(`1 ${SELECTOR_REASON}`, { nodeSelector: { disk: 'ssd' } })],
      'node worker has disk=hdd',
    ],
    [
      'node-affinity-mismatch',
      'nodeAffinity',
      [worker, createPendingPod(`1 ${SELECTOR_REASON}`, { nodeSelector: { disk: 'hdd' }, affinity: { nodeAffinity } })],
      'labelled zone=b, but node worker has zone=a',
    ],
    [
      'nodes-cordoned',
      null,
      [createNode('worker', { unschedulable: true }), createPendingPod('1 node(s) were unschedulable')],
      'node worker is cordoned',
    ],
    [
      'taint-not-tolerated',
      'tolerations',
      [
        createNode('worker', { taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] }),
        createPendingPod('1 node(s) had untolerated taint(s)'),
      ],
      'node worker has the taint gpu=yes:NoSchedule',
    ],
    [
      'taint-not-tolerated',
      'tolerations',
      [worker, createPendingPod(`1 ${SELECTOR_REASON}`, { nodeSelector: { [CONTROL_PLANE]: '' } })],
      `node control has the taint ${CONTROL_PLANE}`,
    ],
    [
      'node-capacity-insufficient',
      'memory',
      [worker, createPendingPod('1 Insufficient memory', { containers: createContainers({ memory: '9Gi' }) })],
      'requests 9Gi memory, but node worker has 8Gi memory allocatable',
    ],
    [
      'node-capacity-insufficient',
      'cpu',
      [
        worker,
        createNeighbor('shop/db', { cpu: '3' }),
        createPendingPod('1 Insufficient cpu', { containers: createContainers({ cpu: '2' }) }),
      ],
      'node worker has at most 1 cpu unrequested',
    ],
    [
      'pod-anti-affinity-conflict',
      'podAntiAffinity',
      [
        worker,
        createNeighbor('shop/web'),
        createPendingPod("1 node(s) didn't match pod anti-affinity rules", { affinity: { podAntiAffinity } }),
      ],
      'has a conflicting pod, web-7c9d5b6f8-b7n2z',
    ],
  ])('has the cause %s (%s)', async (code, field, objects, text) => {
    const findings = await analyzeObjects([controlPlane, ...objects]);
    expect(findings).toMatchObject([
      {
        confidence: 'proven',
        diagnosis: { code, field, object: { resource: 'deployments', name: 'web' } },
        summary: expect.stringContaining(text),
      },
    ]);
    expect(findings[0].severity).not.toBe('info');
  });

  it('says why the control-plane node is ruled out', async () => {
    const [{ notes }] = await analyzeObjects([
      controlPlane,
      createNode('worker', { unschedulable: true }),
      createPendingPod('1 node(s) were unschedulable'),
    ]);
    expect(notes).toContain(`also ruled out: node control has the taint ${CONTROL_PLANE}:NoSchedule`);
  });

  it('names the cordon of the only node that can access its volume', async () => {
    const required = nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    const [finding] = await analyzeObjects([
      worker,
      createNode('storage', { labels: { zone: 'b' }, unschedulable: true }),
      createObject('v1', 'PersistentVolume', 'disk', { spec: { nodeAffinity: { required } } }),
      createObject('v1', 'PersistentVolumeClaim', 'shop/data', { spec: { volumeName: 'disk' } }),
      createPendingPod('1 node(s) had volume node affinity conflict', {
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
      }),
    ]);
    expect(finding).toMatchObject({
      diagnosis: { code: 'nodes-cordoned' },
      summary: expect.stringContaining('node storage is cordoned'),
    });
    expect(finding.notes).toContain('also ruled out: node worker cannot access PersistentVolume disk');
  });

  it('is one finding for all workloads that a cordon blocks', async () => {
    const pods = ['shop/web', 'shop/cart'].map((path) => createPendingPod('1 node(s) were unschedulable', {}, path));
    expect(await analyzeObjects([controlPlane, createNode('worker', { unschedulable: true }), ...pods])).toMatchObject([
      { count: 2, diagnosis: { code: 'nodes-cordoned' } },
    ]);
  });

  it('is reported in a first rollout', async () => {
    const deployment = createDeployment('shop/web', 1, 0, [
      createCondition('Progressing', 'True', 1, 'ReplicaSetUpdated'),
    ]);
    expect(await analyzeObjects([deployment, createPendingPod("1 node(s) didn't have free ports")])).toMatchObject([
      { rule: 'pod-stuck', diagnosis: null },
    ]);
  });

  it('is reported as a surge pod only if no old pod is terminating', async () => {
    const deployment = createDeployment('shop/web', 1, 1, [
      createCondition('Progressing', 'True', 1, 'ReplicaSetUpdated'),
    ]);
    const [oldPod, newPod] = [createNeighbor('shop/web'), createPendingPod('1 Insufficient cpu')];
    const terminatingPod = { ...oldPod, metadata: { ...oldPod.metadata, deletionTimestamp: formatMinutesAgo(0) } };
    expect(await analyzeObjects([deployment, oldPod, newPod])).toMatchObject([{ severity: 'warning' }]);
    expect(await analyzeObjects([deployment, terminatingPod, newPod])).toEqual([]);
  });

  it('is a note while an autoscaler adds a node', async () => {
    const pod = createPendingPod('1 Insufficient cpu');
    const event = createEvent(pod, 'TriggeredScaleUp', 'pod triggered scale-up', { first: 1, type: 'Normal' });
    expect(await analyzeObjects([pod, event])).toMatchObject([{ severity: 'info' }]);
  });

  it('is a symptom of the NotReady node that its selector requires', async () => {
    const failedNode = createNode('worker', {
      ready: 'Unknown',
      taints: [{ key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' }],
    });
    const pod = createPendingPod(`1 ${SELECTOR_REASON}`, { nodeSelector: { 'kubernetes.io/hostname': 'worker' } });
    const findings = await analyzeObjects([controlPlane, failedNode, pod]);
    expect(findings.find(({ rule }) => rule === 'pod-stuck')).toMatchObject({
      cause: 'node-unhealthy',
      diagnosis: null,
    });
  });

  it.each([
    [
      'a selector and an affinity without nodes to compare',
      [createPendingPod(`1 ${SELECTOR_REASON}`, { nodeSelector: { disk: 'ssd' }, affinity: { nodeAffinity } })],
    ],
    [
      'topology spread constraints',
      [controlPlane, worker, createPendingPod("1 node(s) didn't match pod topology spread constraints")],
    ],
    [
      'a tainted node that may match the selector',
      [
        createPendingPod(`1 node(s) had untolerated taint {gpu: yes}, 1 ${SELECTOR_REASON}`, {
          nodeSelector: { disk: 'ssd' },
        }),
      ],
    ],
  ])('has no diagnosis for %s', async (_, objects) => {
    expect(await analyzeObjects(objects)).toMatchObject([{ rule: 'pod-stuck', diagnosis: null }]);
  });
});

it('takes the cause from a pasted Event', async () => {
  const findings = await analyzeLines(
    'LAST SEEN   TYPE      REASON             OBJECT      MESSAGE',
    '2m          Warning   FailedScheduling   pod/web-0   0/3 nodes are available: 3 Insufficient memory.',
  );
  expect(findings).toMatchObject([{ diagnosis: { code: 'node-capacity-insufficient', field: 'memory' } }]);
});

it.each([
  ['control-plane', 'node-capacity-insufficient'],
  ['etcd,master', 'node-capacity-insufficient'],
  ['<none>', undefined],
])('a cordoned node with the ROLES %s in a table gives the diagnosis %s', async (roles, expected) => {
  const findings = await analyzeLines(
    'NAME     STATUS                     ROLES           AGE   VERSION',
    `node-1   Ready,SchedulingDisabled   ${roles.padEnd(13)}   9d    v1.33.0`,
    'node-2   Ready                      <none>          9d    v1.33.0',
    '',
    'LAST SEEN   TYPE      REASON             OBJECT      MESSAGE',
    '2m          Warning   FailedScheduling   pod/web-0   0/2 nodes are available: 1 Insufficient memory, 1 node(s) were unschedulable.',
  );
  expect(findings.find(({ rule }) => rule === 'pod-stuck').diagnosis?.code).toBe(expected);
});
