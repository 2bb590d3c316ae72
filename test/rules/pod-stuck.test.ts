import { describe, expect, test } from 'vitest';
import { analyzePastedLines } from '../support/elections.ts';
import { formatKlogLine } from '../support/gather.ts';
import {
  analyzeObjects,
  createCondition,
  createCrashLoopStatus,
  createDeployment,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createUnschedulableStatus,
  createWaitingStatus,
  formatMinutesAgo,
} from '../support/objects.ts';

const NO_CPU_MESSAGE = '0/3 nodes are available: 3 Insufficient cpu.';
const createPendingPod = (path, message, minutes = 30, suffix?) =>
  createPod(path, createUnschedulableStatus(message, minutes), { age: minutes, suffix, spec: {} });

test.each([
  ['2 node(s) had untolerated taint {node.kubernetes.io/unreachable: }.', 'check their machines'],
  ['1 Insufficient cpu, 1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }.', 'add node capacity'],
])('the help for "%s" is to %s', async (reasons, expectedHelp) => {
  const findings = await analyzeObjects([createPendingPod('shop/web', `0/2 nodes are available: ${reasons}`)]);
  expect(findings).toMatchObject([{ help: expect.stringContaining(expectedHelp) }]);
});

test('merges pods blocked by one constraint into one finding with the highest severity', async () => {
  const findings = await analyzeObjects([
    createPendingPod('shop/web', `${NO_CPU_MESSAGE} preemption: 0/3 nodes are available: 3 No victims.`, 50),
    createPod('shop/web', createRunningStatus(), { suffix: 'q8wzt' }),
    createPendingPod('bank/till', NO_CPU_MESSAGE),
    createPendingPod('bank/vault', "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."),
  ]);
  expect(findings.map(({ count }) => count).sort((a, b) => a - b)).toEqual([1, 2]);
  expect(findings.find(({ count }) => count === 2)).toMatchObject({
    severity: 'error',
    summary: `2 pods have been unschedulable for up to 50 min: ${NO_CPU_MESSAGE}`,
    notes: ['till has no ready pod'],
  });
});

test.each([
  ['ImagePullBackOff', 'ImagePullBackOff', 'Failed', 'Failed to pull image "web:2": not found'],
  [
    'FailedMount',
    'ContainerCreating',
    'FailedMount',
    'MountVolume.SetUp failed for volume "tls" : secret "tls" not found',
  ],
  [
    'FailedCreatePodSandBox',
    'ContainerCreating',
    'FailedCreatePodSandBox',
    'Failed to create pod sandbox: no IP addresses',
  ],
  ['CreateContainerConfigError', 'CreateContainerConfigError', 'Failed', 'Error: configmap "web" not found'],
])('%s quotes the Event that has the cause, with or without the Pod', async (reason, state, eventReason, message) => {
  const stuckPod = createPod('shop/web', createWaitingStatus(state));
  const warning = createEvent(stuckPod, eventReason, message);
  const expected = {
    rule: 'pod-stuck',
    severity: 'warning',
    facts: { reason, seconds: 1800 },
    summary: expect.stringContaining(message),
  };
  expect(await analyzeObjects([stuckPod, warning, createDeployment('shop/web', 2, 1)])).toMatchObject([
    { ...expected, confidence: 'proven' },
  ]);
  expect(await analyzeObjects([warning])).toMatchObject([{ ...expected, confidence: 'likely' }]);
});

test('quotes the probe failure of a running pod that is not ready', async () => {
  const unreadyPod = createPod('shop/web', createRunningStatus(false));
  expect(
    await analyzeObjects([unreadyPod, createEvent(unreadyPod, 'Unhealthy', 'Readiness probe failed: 503')]),
  ).toMatchObject([{ summary: 'pod web-7c9d5b6f8-x2k4q has not been ready for 30 min: Readiness probe failed: 503.' }]);
});

test('reports a recent failure as info', async () => {
  expect(
    await analyzeObjects([createPod('shop/web', createWaitingStatus('ErrImagePull', 1), { age: 1 })]),
  ).toMatchObject([{ severity: 'info' }]);
});

describe('reports nothing for', () => {
  const rollingDeployment = createDeployment('shop/web', 2, 2, [
    createCondition('Progressing', 'True', 900, 'ReplicaSetUpdated'),
  ]);
  const deletedPod = createPod('shop/web', {}, { suffix: 'h2m7x' });
  const createSingleOccurrence = (minutesAgo) => ({ first: minutesAgo, last: minutesAgo, count: 1 });
  test.each([
    ['a pod that is starting', [createPod('shop/web', createWaitingStatus('ContainerCreating', 1), { age: 1 })]],
    [
      'finished and failed pods',
      [
        createPod('shop/a', { ...createRunningStatus(false), phase: 'Succeeded' }),
        createPod('shop/b', { phase: 'Failed', reason: 'Evicted' }),
      ],
    ],
    ['a surge pod', [rollingDeployment, createPendingPod('shop/web', NO_CPU_MESSAGE, 8)]],
    [
      'a gated pod',
      [
        createPod('shop/web', {
          phase: 'Pending',
          conditions: [createCondition('PodScheduled', 'False', 30, 'SchedulingGated')],
        }),
      ],
    ],
    [
      'a pod that no kubelet reports on',
      [createPod('shop/web', { phase: 'Pending', conditions: [createCondition('PodScheduled', 'True', 30)] })],
    ],
    [
      'the Events of a pod that is gone',
      [createPod('shop/web', createRunningStatus()), createEvent(deletedPod, 'FailedScheduling', NO_CPU_MESSAGE)],
    ],
    [
      'Events that have stopped',
      [createEvent(deletedPod, 'FailedScheduling', NO_CPU_MESSAGE, { first: 90, last: 50 })],
    ],
    [
      'Events that end in progress',
      [
        createEvent(deletedPod, 'FailedScheduling', NO_CPU_MESSAGE, createSingleOccurrence(9)),
        createEvent(deletedPod, 'Scheduled', 'assigned', { ...createSingleOccurrence(8), type: 'Normal' }),
      ],
    ],
  ])('%s', async (_, objects) => {
    expect(await analyzeObjects(objects)).toEqual([]);
  });
});

describe('its cause', () => {
  const formatTaintMessage = (otherReason) =>
    `0/3 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, 2 ${otherReason}.`;
  const findCauseRule = async (objects) =>
    (await analyzeObjects(objects)).find(({ rule }) => rule === 'pod-stuck').cause;

  test('is a dead node only if the pod would plausibly fit on it', async () => {
    const unreachableNode = createUnreachableNode('worker-2', 200);
    expect(
      await findCauseRule([
        unreachableNode,
        createPendingPod('shop/web', formatTaintMessage("node(s) didn't match pod anti-affinity rules")),
      ]),
    ).toBe('node-unhealthy');
    expect(
      await findCauseRule([unreachableNode, createPendingPod('shop/web', formatTaintMessage('Insufficient cpu'), 195)]),
    ).toBe('node-unhealthy');
    expect(
      await findCauseRule([unreachableNode, createPendingPod('shop/web', formatTaintMessage('Insufficient cpu'))]),
    ).toBeNull();
    expect(
      await findCauseRule([
        unreachableNode,
        createPendingPod('shop/web', formatTaintMessage("node(s) didn't have free ports"), 500),
      ]),
    ).toBeNull();
  });

  test('is the claim that it waits for', async () => {
    const spec = { volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] };
    const stuckPod = createPod(
      'shop/db',
      createUnschedulableStatus('pod has unbound immediate PersistentVolumeClaims'),
      { spec },
    );
    expect(
      await findCauseRule([
        stuckPod,
        createObject('v1', 'PersistentVolumeClaim', 'shop/data', { status: { phase: 'Pending' } }),
      ]),
    ).toBe('resource-unhealthy');
  });
});

test("detects it from the scheduler's recorder line in a pasted log", async () => {
  const reference =
    'v1.ObjectReference{Kind:"Pod", Namespace:"shop", Name:"web-0", UID:"", APIVersion:"v1", ResourceVersion:"1", FieldPath:""}';
  const line = formatKlogLine(
    1,
    'I',
    `Event(${reference}): type: 'Warning' reason: 'FailedScheduling' ${NO_CPU_MESSAGE}`,
  );
  expect(await analyzePastedLines(line)).toMatchObject([
    { rule: 'pod-stuck', severity: 'info', objects: [{ name: 'web-0' }] },
  ]);
});

test("uses the age in kubectl's table only for a pod that never ran", async () => {
  const findings = await analyzePastedLines(
    'NAME    READY   STATUS    RESTARTS   AGE',
    'queue   0/1     Pending   0          134m',
    'shop    0/1     Running   0          14d',
  );
  expect(findings.map(({ headline }) => headline).sort()).toEqual([
    'pod queue has been Pending for 2 h 14 min',
    'pod shop is not ready',
  ]);
});

test('links a guard pod to the static pod that it probes', async () => {
  const createMasterPod = (name, status) =>
    createObject('v1', 'Pod', `openshift-etcd/${name}-master-0`, { spec: { nodeName: 'master-0' }, status });
  expect(
    await analyzeObjects([
      createMasterPod('etcd', createCrashLoopStatus()),
      createMasterPod('etcd-guard', createRunningStatus(false)),
    ]),
  ).toMatchObject([{ rule: 'container-crash' }, { rule: 'pod-stuck', cause: 'container-crash' }]);
});

test("reports only a StatefulSet's pod among the terminating pods of a dead node", async () => {
  const createTerminatingPod = (name, kind) =>
    createObject('v1', 'Pod', `shop/${name}`, {
      metadata: {
        deletionTimestamp: formatMinutesAgo(30),
        ownerReferences: [{ apiVersion: 'apps/v1', kind, name: 'owner' }],
      },
      spec: { nodeName: 'worker-1' },
      status: createRunningStatus(false),
    });
  const [, stuckPod] = await analyzeObjects([
    createUnreachableNode('worker-1'),
    createTerminatingPod('db-0', 'StatefulSet'),
    createTerminatingPod('web', 'ReplicaSet'),
  ]);
  expect(stuckPod).toMatchObject({ objects: [{ name: 'db-0' }], cause: 'node-unhealthy' });
  expect(stuckPod.notes.join()).toContain('does not replace db-0');
});

test('merges pods that wait for one dead node into one finding, whatever the other nodes lack', async () => {
  const formatInsufficientMessage = (resource) =>
    `0/3 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, 2 Insufficient ${resource}.`;
  const pods = [
    createPendingPod('shop/web', formatInsufficientMessage('cpu'), 35),
    createPendingPod('shop/cart', formatInsufficientMessage('memory'), 35),
  ];
  expect(await analyzeObjects([createUnreachableNode('worker-2'), ...pods])).toMatchObject([
    { rule: 'node-unhealthy' },
    { count: 2, help: expect.stringContaining('is back') },
  ]);
});

test('a pod that waits for its claim gets no advice about nodes', async () => {
  const message = '0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.';
  const conditions = [createCondition('PodScheduled', 'False', 40, 'Unschedulable', message)];
  const findings = await analyzeObjects([createPod('shop/db', { phase: 'Pending', conditions })]);
  expect(findings).toMatchObject([
    { help: expect.stringContaining('Claim is bound'), next: expect.stringContaining('get persistentvolumeclaims') },
  ]);
});
