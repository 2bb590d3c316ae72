import { expect, test } from 'vitest';
import { analyzePastedLines } from '../support/elections.ts';
import {
  analyzeObjects,
  createCondition,
  createCrashLoopStatus,
  createDeployment,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
} from '../support/objects.ts';

const createObjectWithConditions = (apiVersion, kind, path, conditions, spec?) =>
  createObject(apiVersion, kind, path, { spec, status: { conditions } });
const createPendingClaim = (age = 60) =>
  createObject('v1', 'PersistentVolumeClaim', 'shop/data', {
    age,
    spec: { storageClassName: 'local' },
    status: { phase: 'Pending' },
  });
const createCsr = (name, status = {}) =>
  createObject('certificates.k8s.io/v1', 'CertificateSigningRequest', name, {
    age: 40,
    spec: { signerName: 'kubernetes.io/kubelet-serving' },
    status,
  });
const createAutoscaler = (reason, message?) =>
  createObjectWithConditions('autoscaling/v2', 'HorizontalPodAutoscaler', 'shop/web', [
    createCondition('ScalingActive', 'False', 25, reason, message),
  ]);
const stalledDeployment = createDeployment('shop/web', 2, 1, [
  createCondition('Progressing', 'False', 20, 'ProgressDeadlineExceeded'),
]);

test('links an autoscaler through the metrics API to the pod behind its Service', async () => {
  const service = { service: { namespace: 'metrics', name: 'server' } };
  const findings = await analyzeObjects([
    createAutoscaler(
      'FailedGetResourceMetric',
      'the server is currently unable to handle the request (get pods.metrics.k8s.io)',
    ),
    createObjectWithConditions(
      'apiregistration.k8s.io/v1',
      'APIService',
      'v1beta1.metrics.k8s.io',
      [createCondition('Available', 'False', 28, 'MissingEndpoints')],
      service,
    ),
    createObject('v1', 'Service', 'metrics/server', { spec: { selector: { app: 'server' } } }),
    createPod('metrics/server', createCrashLoopStatus(), { labels: { app: 'server' } }),
  ]);
  expect(findings).toMatchObject([
    { rule: 'container-crash' },
    {
      severity: 'warning',
      headline: 'APIService v1beta1.metrics.k8s.io has been unavailable for 28 min',
      cause: 'container-crash',
    },
    { severity: 'warning', facts: { condition: 'ScalingActive', seconds: 1500 }, causedBy: findings[1].id },
  ]);
});

test('reports a Deployment that cannot create pods instead of its ReplicaSet, and links it to the denial', async () => {
  const denial =
    'pods "web-7c9d5b6f8-x2k4q" is forbidden: exceeded quota: budget, requested: pods=1, used: pods=2, limited: pods=2';
  const conditions = [createCondition('ReplicaFailure', 'True', 30, 'FailedCreate', denial)];
  const metadata = { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }] };
  const set = createObject('apps/v1', 'ReplicaSet', 'shop/web-7c9d5b6f8', { metadata, status: { conditions } });
  expect(
    await analyzeObjects([
      createDeployment('shop/web', 3, 2, conditions),
      set,
      createEvent(set, 'FailedCreate', `Error creating: ${denial}`),
    ]),
  ).toMatchObject([
    { rule: 'admission-denial' },
    { severity: 'warning', objects: [{ resource: 'deployments' }], cause: 'admission-denial' },
  ]);
});

test('reports a Deployment past its deadline only if no pod explains it', async () => {
  expect(await analyzeObjects([stalledDeployment])).toMatchObject([
    { rule: 'resource-unhealthy', severity: 'warning' },
  ]);
  expect(await analyzeObjects([stalledDeployment, createPod('shop/web', createCrashLoopStatus())])).toMatchObject([
    { rule: 'container-crash' },
  ]);
});

test("quotes a pending claim's Event, and merges pending CSRs into one finding", async () => {
  expect(
    await analyzeObjects([
      createPendingClaim(),
      createEvent(createPendingClaim(), 'ProvisioningFailed', 'no such class'),
    ]),
  ).toMatchObject([
    { summary: 'PersistentVolumeClaim data in shop has been Pending for 60 min (ProvisioningFailed): no such class.' },
  ]);
  expect(await analyzeObjects([createCsr('csr-a'), createCsr('csr-b')])).toMatchObject([
    { severity: 'warning', count: 2 },
  ]);
});

test("reports other kinds' conditions as info", async () => {
  const widget = createObjectWithConditions('example.com/v1', 'Widget', 'shop/a', [
    createCondition('Ready', 'False', 90),
  ]);
  expect(await analyzeObjects([widget])).toMatchObject([
    { severity: 'info', headline: 'Widget a in shop has not been ready for 90 min' },
  ]);
});

test('reports a recurring Warning Event as info, unless a finding explains it', async () => {
  const createPodWithWarning = (status) => [
    createPod('shop/web', status),
    createEvent(createPod('shop/web'), 'DNSConfigForming', 'too many nameservers'),
  ];
  expect(await analyzeObjects(createPodWithWarning(createRunningStatus()))).toMatchObject([
    { severity: 'info', count: 20, facts: { reason: 'DNSConfigForming' } },
  ]);
  expect(await analyzeObjects(createPodWithWarning(createCrashLoopStatus()))).toMatchObject([
    { rule: 'container-crash' },
  ]);
});

test.each([
  ['a new claim', [createPendingClaim(2)]],
  [
    'a claim that waits for its consumer, by its Event',
    [createPendingClaim(), createEvent(createPendingClaim(), 'WaitForFirstConsumer', 'waiting', { type: 'Normal' })],
  ],
  [
    'the same, by its class',
    [
      createPendingClaim(),
      createObject('storage.k8s.io/v1', 'StorageClass', 'local', { volumeBindingMode: 'WaitForFirstConsumer' }),
    ],
  ],
  ['an autoscaler whose target is scaled to zero', [createAutoscaler('ScalingDisabled')]],
  ['an approved request', [createCsr('csr-a', { conditions: [{ type: 'Approved' }] })]],
  ['a warning that has stopped', [createEvent(stalledDeployment, 'Odd', 'x', { first: 90, last: 40 })]],
])('reports nothing for %s', async (_, objects) => {
  expect(await analyzeObjects(objects)).toEqual([]);
});

test('reports a workload without ready pods, unless one of its pods explains it', async () => {
  const unavailableDeployment = createDeployment('shop/web', 3, 0, [
    createCondition('Available', 'False', 90, 'MinimumReplicasUnavailable'),
  ]);
  const set = (readyReplicas) =>
    createObject('apps/v1', 'StatefulSet', 'shop/db', { spec: { replicas: 3 }, status: { readyReplicas } });
  expect(await analyzeObjects([unavailableDeployment, set(0)])).toMatchObject([
    { severity: 'warning', headline: 'Deployment web in shop has been unavailable for 90 min' },
    { severity: 'warning', headline: 'StatefulSet db in shop is unavailable' },
  ]);
  expect(
    await analyzeObjects([unavailableDeployment, set(2), createPod('shop/web', createCrashLoopStatus())]),
  ).toMatchObject([{ rule: 'container-crash' }]);
});

test("detects workloads without pods and autoscalers without metrics in kubectl's tables", async () => {
  const findings = await analyzePastedLines(
    'NAME   READY   UP-TO-DATE   AVAILABLE   AGE',
    'web    0/2     2            0           41d',
    'api    3/3     3            3           41d',
    'new    0/2     2            0           8s',
    '',
    'NAME   READY   AGE',
    'db     1/3     12d',
    '',
    'NAME   REFERENCE        TARGETS              MINPODS   MAXPODS   REPLICAS   AGE',
    'web    Deployment/web   cpu: <unknown>/80%   2         10        2          41d',
    'api    Deployment/api   cpu: 12%/80%         2         10        3          41d',
    'off    Deployment/off   cpu: <unknown>/80%   2         10        0          41d',
  );
  expect(findings.map(({ severity, headline }) => `${severity}: ${headline}`)).toEqual([
    'warning: Deployment web is unavailable',
    'warning: HorizontalPodAutoscaler web is unable to read its metrics',
    'info: StatefulSet db is below the desired replica count',
  ]);
});

test('does not assume that a workload without a status has no pods', async () => {
  const manifests = ['Deployment', 'StatefulSet'].map((kind) =>
    createObject('apps/v1', kind, 'shop/web', { spec: { replicas: 3 } }),
  );
  expect(await analyzeObjects(manifests)).toEqual([]);
});
