import { expect, test } from 'vitest';
import { listDiagnoses } from '../support/containers.ts';
import {
  analyzeObjects,
  createCondition,
  createCrashLoopStatus,
  createNode,
  createObject,
  createPod,
  createRunningStatus,
  createUnreachableNode,
} from '../support/objects.ts';

const createUnitFile = (host, name, state, enablement = 'enabled') => ({
  [`${host}/${name}.txt`]: [
    `● ${name}.service - ${name}`,
    `     Loaded: loaded (/etc/systemd/system/${name}.service; ${enablement}; preset: enabled)`,
    `     Active: ${state} since Wed 2025-03-05 13:14:40 CET; 2min ago`,
    '',
    `Mar 05 13:14:40 ${host} systemd[1]: Stopped ${name}.`,
  ],
});
const createReadyNode = (name) => createNode(name, [createCondition('Ready', 'True', 500)]);
const pendingPod = createPod('shop/api', { phase: 'Pending' }, { age: 1, spec: {} });
const listChain = (findings) => findings.map(({ rule, cause }) => `${rule} < ${cause}`);

test('puts a node and its pods under its stopped kubelet at once', async () => {
  const findings = await analyzeObjects(
    [createUnreachableNode('worker-1', 1), createPod('shop/api', createRunningStatus(false, 1))],
    createUnitFile('worker-1', 'kubelet', 'inactive (dead)'),
  );
  expect(listDiagnoses(findings)).toEqual(['node-component-down kubelet nodes/worker-1']);
  expect(listChain(findings)).toEqual([
    'node-unhealthy < null',
    'node-unhealthy < node-unhealthy',
    'pod-stuck < node-unhealthy',
  ]);
  expect(findings[0].severity).toBe('error');
});

test('puts a restarting kubelet under its failed runtime', async () => {
  const findings = await analyzeObjects([createUnreachableNode('worker-1')], {
    ...createUnitFile('worker-1', 'kubelet', 'activating (auto-restart) (Result: exit-code)'),
    ...createUnitFile('worker-1', 'crio', 'failed (Result: exit-code)', 'disabled'),
  });
  expect(findings.filter(({ causedBy }) => causedBy === null)).toMatchObject([
    { diagnosis: { field: 'container-runtime' } },
  ]);
});

test("takes a runtime that is down from the node's condition, but not a kubelet", async () => {
  const condition = createCondition('Ready', 'False', 1, 'KubeletNotReady', 'container runtime is down');
  const findings = await analyzeObjects([createNode('worker-1', [condition]), createUnreachableNode('worker-2')]);
  expect(listDiagnoses(findings)).toEqual(['node-component-down container-runtime nodes/worker-1']);
});

test('puts a pod without scheduling Events under the scheduler, unless another one runs', async () => {
  const objects = [createReadyNode('master-0'), createReadyNode('master-1'), pendingPod];
  const stopped = createUnitFile('master-0', 'kube-scheduler', 'inactive (dead)');
  expect(listChain(await analyzeObjects(objects, stopped))).toEqual([
    'node-unhealthy < null',
    'pod-stuck < node-unhealthy',
  ]);
  const findings = await analyzeObjects(objects, {
    ...stopped,
    ...createUnitFile('master-1', 'kube-scheduler', 'active (running)'),
  });
  expect(findings.filter(({ cause }) => cause !== null)).toEqual([]);
});

test('reports the static pod of a scheduler that keeps crashing', async () => {
  const status = createCrashLoopStatus();
  status.containerStatuses[0].name = 'kube-scheduler';
  const scheduler = createObject('v1', 'Pod', 'kube-system/kube-scheduler-master-0', {
    spec: { nodeName: 'master-0' },
    status,
  });
  const findings = await analyzeObjects([scheduler, pendingPod]);
  expect(listDiagnoses(findings)).toEqual(['node-component-down kube-scheduler nodes/master-0']);
  expect(listChain(findings)).toEqual(['container-crash < null', 'pod-stuck < container-crash']);
});

test('ignores a disabled unit, an unused runtime and a unit that is no component', async () => {
  const findings = await analyzeObjects([createReadyNode('worker-1')], {
    ...createUnitFile('worker-1', 'kube-proxy', 'inactive (dead)', 'disabled'),
    ...createUnitFile('worker-1', 'docker', 'inactive (dead)'),
    ...createUnitFile('worker-1', 'containerd', 'active (running)'),
    ...createUnitFile('worker-1', 'postfix', 'failed (Result: exit-code)'),
  });
  expect(findings).toEqual([]);
});
