/** Stages incidents against a real apiserver, and checks inquest's findings for the resulting audit log. */
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { spawnInquest } from '../support/cli.ts';
import { ControlPlane } from './control-plane.ts';

const USERS = ['installer', 'netctl', 'syncer', 'stale', 'winner', 'careful', 'keeper', 'agent', 'deployer'];
const PERSON = 'admin@example.com';
const KUBELET = 'system:node:worker-0';
const toUsername = (name: string) => (/[:@]/.test(name) ? name : `system:serviceaccount:shop:${name}`);
const SERVICES = '/api/v1/namespaces/shop/services';
const CONFIG_MAPS = '/api/v1/namespaces/shop/configmaps';
const PODS = '/api/v1/namespaces/shop/pods';
const DEPLOYMENTS = '/apis/apps/v1/namespaces/shop/deployments';
const FLOW_CONTROL = '/apis/flowcontrol.apiserver.k8s.io/v1';
const createPodSpec = (image: string) => ({ containers: [{ name: 'main', image }] });
const createService = (name: string, finalizers = []) => ({
  metadata: { name, finalizers },
  spec: { ports: [{ port: 443 }] },
});

let controlPlane: ControlPlane;
let report;
let throttledCount = 0;
const evictionCodes = [];

async function sendAndExpect(user: string, expectedCode: number, method: string, path: string, body?) {
  const response = await controlPlane.sendRequest(toUsername(user), method, path, body);
  if (response.code !== expectedCode)
    throw new Error(`${method} ${path} gave ${response.code}: ${JSON.stringify(response.body)}`);
  return response.body;
}

async function stageRace() {
  await sendAndExpect('installer', 201, 'POST', SERVICES, createService('webhook', ['example.com/cleanup']));
  await sendAndExpect('installer', 200, 'DELETE', `${SERVICES}/webhook`);
  await sendAndExpect('installer', 409, 'POST', SERVICES, createService('webhook'));
  await sendAndExpect('netctl', 200, 'PATCH', `${SERVICES}/webhook`, { metadata: { finalizers: null } });
}

async function stageNoOpLoop() {
  await sendAndExpect('syncer', 201, 'POST', SERVICES, createService('metrics'));
  for (let pass = 0; pass < 9; pass++) {
    await sleep(pass === 0 ? 0 : 4000);
    const stored = await sendAndExpect('syncer', 200, 'GET', `${SERVICES}/metrics`);
    await sendAndExpect('syncer', 200, 'PUT', `${SERVICES}/metrics`, {
      ...stored,
      spec: { ...stored.spec, type: undefined },
    });
  }
}

async function stageConflictStorm() {
  const cached = await sendAndExpect('stale', 201, 'POST', CONFIG_MAPS, { metadata: { name: 'settings' } });
  await sendAndExpect('winner', 200, 'PUT', `${CONFIG_MAPS}/settings`, { ...cached, data: { level: 'debug' } });
  for (let attempt = 0; attempt < 20; attempt++) {
    await sendAndExpect('stale', 409, 'PUT', `${CONFIG_MAPS}/settings`, { ...cached, data: { level: 'info' } });
    await sleep(200);
  }
}

async function stageNearMisses() {
  const object = { metadata: { name: 'harmless' } };
  await sendAndExpect('careful', 201, 'POST', CONFIG_MAPS, object);
  await sendAndExpect('careful', 409, 'POST', CONFIG_MAPS, object);
  await sendAndExpect('careful', 200, 'DELETE', `${CONFIG_MAPS}/harmless?dryRun=All`);
  await sendAndExpect('careful', 409, 'POST', CONFIG_MAPS, object);
  await sendAndExpect('careful', 200, 'DELETE', `${CONFIG_MAPS}/harmless`);
  await sendAndExpect('careful', 201, 'POST', CONFIG_MAPS, object);
}

async function stageOverwrittenEdit() {
  await sendAndExpect('keeper', 201, 'POST', CONFIG_MAPS, { metadata: { name: 'limits' }, data: { most: '1' } });
  const edited = await sendAndExpect(PERSON, 200, 'PATCH', `${CONFIG_MAPS}/limits`, { data: { most: '9' } });
  await sendAndExpect('keeper', 200, 'PUT', `${CONFIG_MAPS}/limits`, { ...edited, data: { most: '1' } });
}

async function stageDenials() {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await sendAndExpect('installer', 201, 'POST', '/api/v1/namespaces', { metadata: { name: 'vault', labels } });
  await waitUntilFound('/api/v1/namespaces/vault/serviceaccounts/default');
  for (let attempt = 0; attempt < 14; attempt++) {
    await sleep(attempt === 0 ? 0 : 10_000);
    await sendAndExpect('agent', 403, 'POST', '/api/v1/namespaces/vault/pods', {
      metadata: { name: 'a' },
      spec: createPodSpec('a'),
    });
  }
}

/**
 * Assigns one client a priority level with few seats and no queue, and sends many concurrent requests as that client.
 */
async function stageThrottling() {
  const subject = { kind: 'User', name: toUsername('exporter') };
  await sendAndExpect('installer', 201, 'POST', '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: 'exporter' },
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [subject],
  });
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
  await sendAndExpect('installer', 201, 'POST', `${FLOW_CONTROL}/prioritylevelconfigurations`, {
    metadata: { name: 'narrow' },
    spec: { type: 'Limited', limited },
  });
  const resourceRules = [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'] }];
  await sendAndExpect('installer', 201, 'POST', `${FLOW_CONTROL}/flowschemas`, {
    metadata: { name: 'exporter' },
    spec: {
      matchingPrecedence: 500,
      priorityLevelConfiguration: { name: 'narrow' },
      rules: [{ subjects: [{ kind: 'User', user: { name: subject.name } }], resourceRules }],
    },
  });
  const createConfigMap = () =>
    controlPlane.sendRequest(subject.name, 'POST', CONFIG_MAPS, { metadata: { generateName: 'export-' } });
  for (let round = 0; round < 20; round++) {
    await sleep(1000);
    const responses = await Promise.all(Array.from({ length: 16 }, createConfigMap));
    throttledCount += responses.filter(({ code }) => code === 429).length;
  }
}

async function stageFrozenEtcd() {
  let writes;
  await controlPlane.freezeEtcd(async () => {
    writes = ['syncer', 'winner', 'careful', 'keeper'].map((user) =>
      controlPlane.sendRequest(toUsername(user), 'POST', CONFIG_MAPS, { metadata: { name: `late-${user}` } }),
    );
    await sleep(10_000);
  });
  await Promise.all(writes);
}

async function waitUntil(description: string, isDone: () => Promise<boolean>) {
  for (let attempt = 0; !(await isDone()); attempt++) {
    if (attempt > 240) throw new Error(`gave up waiting for ${description}`);
    await sleep(500);
  }
}

const waitUntilFound = (path: string) =>
  waitUntil(path, async () => (await controlPlane.sendRequest(toUsername('careful'), 'GET', path)).code === 200);

/** Simulates a kubelet: marks one pending pod as ready, and returns the pods that were already ready. */
async function startOnePod() {
  const { items } = await sendAndExpect(KUBELET, 200, 'GET', PODS);
  const pendingPod = items.find(({ status }) => status.phase === 'Pending');
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  if (pendingPod)
    await controlPlane.sendRequest(KUBELET, 'PATCH', `${PODS}/${pendingPod.metadata.name}/status`, { status });
  await sleep(500);
  return items.filter((pod) => pod.status.phase === 'Running');
}

/**
 * The real controllers roll out twelve pods one at a time; then a PodDisruptionBudget limits a drain to one eviction at
 * a time.
 */
async function stageRolloutAndDrain() {
  const [replicas, labels] = [12, { app: 'web' }];
  const selector = { matchLabels: labels };
  const createPodTemplate = (image: string) => ({ metadata: { labels }, spec: createPodSpec(image) });
  const waitUntilRunning = (image: string) =>
    waitUntil(`the pods of ${image}`, async () => {
      const ready = await startOnePod();
      return ready.length === replicas && ready.every(({ spec }) => spec.containers[0].image === image);
    });
  const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
  await waitUntilFound('/api/v1/namespaces/shop/serviceaccounts/default');
  await sendAndExpect('deployer', 201, 'POST', DEPLOYMENTS, {
    metadata: { name: 'web' },
    spec: { replicas, selector, strategy, template: createPodTemplate('web:1') },
  });
  await sendAndExpect('deployer', 201, 'POST', '/apis/policy/v1/namespaces/shop/poddisruptionbudgets', {
    metadata: { name: 'web' },
    spec: { selector, maxUnavailable: 1 },
  });
  await waitUntilRunning('web:1');
  await sendAndExpect(PERSON, 200, 'PATCH', `${DEPLOYMENTS}/web`, { spec: { template: createPodTemplate('web:2') } });
  await waitUntilRunning('web:2');
  for (const { metadata } of await startOnePod()) {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: metadata.name } };
    await waitUntil(`the eviction of ${metadata.name}`, async () => {
      const { code } = await controlPlane.sendRequest(PERSON, 'POST', `${PODS}/${metadata.name}/eviction`, eviction);
      evictionCodes.push(code);
      if (code !== 201) await startOnePod();
      return code === 201;
    });
  }
  await waitUntilRunning('web:2');
}

beforeAll(async () => {
  controlPlane = new ControlPlane([...USERS, PERSON, KUBELET].map(toUsername), [toUsername('exporter')]);
  await controlPlane.start();
  await sendAndExpect('installer', 201, 'POST', '/api/v1/namespaces', { metadata: { name: 'shop' } });
  const stages = [stageRace, stageNoOpLoop, stageConflictStorm, stageNearMisses, stageOverwrittenEdit, stageDenials];
  await Promise.all([...stages, stageThrottling, stageRolloutAndDrain].map((stage) => stage()));
  await stageFrozenEtcd();
  // The last audit line is written just after its response is sent.
  await sleep(500);
  await controlPlane.stop();
  report = JSON.parse((await spawnInquest([controlPlane.auditLog, '-o', 'json']).finished).stdout);
});

afterAll(async () => {
  await controlPlane?.stop();
  controlPlane?.removeFiles();
});

const findFinding = (rule: string) => report.findings.find((finding) => finding.rule === rule);

test('parses the whole log, and reports only the staged incidents', () => {
  expect(report.coverage.problems).toEqual([]);
  const nonInfoFindings = report.findings.filter(({ severity }) => severity !== 'info');
  expect(nonInfoFindings.map(({ rule, objects }) => `${rule} ${objects[0]?.name ?? ''}`.trim()).sort()).toEqual([
    'admission-denial a',
    'apiserver-disruption',
    'delete-recreate-race webhook',
    'hotloop metrics',
    'throttling',
    'update-conflict settings',
  ]);
});

test('reports the race', () => {
  expect(findFinding('delete-recreate-race')).toMatchObject({
    severity: 'error',
    confidence: 'proven',
    count: 1,
    facts: { recovered: false, heldBy: toUsername('netctl') },
  });
});

test('reports the no-op loop', () => {
  expect(findFinding('hotloop')).toMatchObject({
    count: 9,
    facts: { noop: true, periodSeconds: expect.closeTo(4, 0) },
  });
});

test('reports the conflict storm', () => {
  expect(findFinding('update-conflict')).toMatchObject({
    count: 20,
    facts: { winner: toUsername('winner'), recovered: false },
  });
});

test('reports the overwritten edit, but not the edit that was rolled out', () => {
  expect(report.findings.filter(({ rule }) => rule === 'overwritten-edit')).toMatchObject([
    { objects: [{ name: 'limits' }], facts: { editor: PERSON, controller: toUsername('keeper') } },
  ]);
});

test('reports the admission denials', () => {
  expect(findFinding('admission-denial')).toMatchObject({ count: 14, facts: { deniedBy: 'pod-security' } });
});

test('reports the throttling, excluding evictions rejected by the PodDisruptionBudget', () => {
  expect(findFinding('throttling')).toMatchObject({
    count: throttledCount,
    actors: [{ user: toUsername('exporter') }],
    facts: { side: 'server' },
  });
});

test('reports the suspended etcd as an apiserver disruption', () => {
  const { confidence, actors } = findFinding('apiserver-disruption');
  expect(confidence).toBe('proven');
  expect(actors.map(({ user }) => user)).toEqual(
    expect.arrayContaining(['syncer', 'winner', 'careful'].map(toUsername)),
  );
});

test('reports nothing for the rollout and the drain', () => {
  expect(new Set(evictionCodes)).toEqual(new Set([201, 429]));
  const rolloutFindings = report.findings.filter(({ objects }) =>
    objects.some(({ name }) => name?.startsWith('web') && name !== 'webhook'),
  );
  expect(rolloutFindings).toEqual([]);
});
