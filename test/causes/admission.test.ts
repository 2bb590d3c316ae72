import { describe, expect, it } from 'vitest';
import {
  analyzeObjects,
  createCondition,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
  createUnschedulableStatus,
} from '../support/objects.ts';

const ACCOUNT_MESSAGE =
  'Error creating: pods "web-7c9d5b6f8-" is forbidden: error looking up service account shop/web: serviceaccount "web" not found';
const QUOTA_MESSAGE =
  'Error creating: pods "web-7c9d5b6f8-x2k4q" is forbidden: exceeded quota: limits, requested: requests.cpu=1, used: requests.cpu=4, limited: requests.cpu=4';

const createWorkload = (name, { kind = 'Deployment', replicas = 1, ready = 0, conditions = [], container = {} } = {}) =>
  createObject('apps/v1', kind, `shop/${name}`, {
    spec: {
      replicas,
      template: {
        metadata: { labels: { app: name } },
        spec: { serviceAccountName: name, containers: [{ name: 'main', ...container }] },
      },
    },
    status: { readyReplicas: ready, conditions },
  });
const createFailingDeployment = (message) =>
  createWorkload('web', { conditions: [createCondition('ReplicaFailure', 'True', 1, 'FailedCreate', message)] });
const createQuota = (hard, used = hard) =>
  createObject('v1', 'ResourceQuota', 'shop/limits', { spec: { hard }, status: { hard, used } });
const replicaSet = createObject('apps/v1', 'ReplicaSet', 'shop/web-7c9d5b6f8');
const account = createObject('v1', 'ServiceAccount', 'shop/web');
const createManifestFile = (apiVersion, kind, name, spec) => ({
  [`manifests/${name}.json`]: JSON.stringify({ apiVersion, kind, metadata: { name, namespace: 'shop' }, spec }),
});
const createService = (name) =>
  createObject('v1', 'Service', `shop/${name}`, { spec: { selector: { app: name }, ports: [{ port: 80 }] } });
const listDiagnoses = (findings) => findings.flatMap(({ diagnosis }) => diagnosis ?? []);

describe('a workload that cannot create pods', () => {
  it('names the missing ServiceAccount at once', async () => {
    expect(await analyzeObjects([createFailingDeployment(ACCOUNT_MESSAGE)])).toMatchObject([
      { severity: 'warning', diagnosis: { code: 'service-account-missing', object: { name: 'web' } } },
    ]);
  });

  it('names the quota if the ServiceAccount in its condition exists', async () => {
    const event = createEvent(replicaSet, 'FailedCreate', QUOTA_MESSAGE, { first: 1, count: 2 });
    expect(await analyzeObjects([createFailingDeployment(ACCOUNT_MESSAGE), account, event])).toMatchObject([
      {
        diagnosis: {
          code: 'quota-exceeded',
          field: 'requests.cpu',
          object: { resource: 'resourcequotas', name: 'limits' },
        },
        summary: expect.stringContaining('4 of 4 requests.cpu in use, and a new pod needs 1'),
      },
    ]);
  });

  it('has the diagnosis at the root when the denials persist', async () => {
    const [root, symptom] = await analyzeObjects([
      createFailingDeployment(ACCOUNT_MESSAGE),
      createEvent(replicaSet, 'FailedCreate', ACCOUNT_MESSAGE, { last: 0 }),
    ]);
    expect(root).toMatchObject({
      rule: 'admission-denial',
      diagnosis: { code: 'service-account-missing', object: { resource: 'deployments', name: 'web' } },
    });
    expect(symptom.causedBy).toBe(root.id);
  });

  it("evaluates a StatefulSet's template against the quota", async () => {
    const statefulSet = createWorkload('db', { kind: 'StatefulSet' });
    expect(await analyzeObjects([statefulSet, createQuota({ pods: '5' })])).toMatchObject([
      { confidence: 'likely', diagnosis: { code: 'quota-exceeded', field: 'pods' } },
    ]);
    expect(listDiagnoses(await analyzeObjects([statefulSet, createQuota({ pods: '5' }, { pods: '4' })]))).toEqual([]);
  });

  it('has no diagnosis once the quota is raised', async () => {
    const quota = createQuota({ 'requests.cpu': '8' }, { 'requests.cpu': '4' });
    expect(await analyzeObjects([createFailingDeployment(QUOTA_MESSAGE), quota])).toMatchObject([
      { severity: 'info', diagnosis: null },
    ]);
  });

  it('is not reported for denials that ended when the ServiceAccount was created', async () => {
    const event = createEvent(replicaSet, 'FailedCreate', ACCOUNT_MESSAGE, { first: 4, last: 1 });
    const findings = await analyzeObjects([createWorkload('web', { ready: 1 }), replicaSet, account, event]);
    expect(findings).toEqual([]);
  });
});

describe('an absent object', () => {
  const files = {
    ...createManifestFile('v1', 'Service', 'cart', { ports: [{ port: 80 }] }),
    'namespaces/shop/core/services.yaml': JSON.stringify({
      apiVersion: 'v1',
      kind: 'ServiceList',
      items: [createService('web')],
    }),
  };

  it('is attributed to the full quota for Services', async () => {
    expect(await analyzeObjects([createQuota({ services: '1' })], files)).toMatchObject([
      { severity: 'warning', objects: [{ name: 'cart' }], diagnosis: { code: 'quota-exceeded', field: 'services' } },
    ]);
    expect(await analyzeObjects([createQuota({ services: '2' }, { services: '1' })], files)).toEqual([]);
  });

  it('is the cause of the pod that needs the claim', async () => {
    const pod = createPod(
      'shop/web',
      createUnschedulableStatus('0/3 nodes are available: persistentvolumeclaim "data" not found.', 1),
      {
        spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
      },
    );
    const manifest = createManifestFile('v1', 'PersistentVolumeClaim', 'data', {
      resources: { requests: { storage: '5Gi' } },
    });
    const quota = createQuota({ 'requests.storage': '1Gi' }, { 'requests.storage': '0' });
    expect(await analyzeObjects([pod, quota], manifest)).toMatchObject([
      { diagnosis: { code: 'quota-exceeded', field: 'requests.storage' } },
      { severity: 'error', cause: 'resource-unhealthy' },
    ]);
    expect(listDiagnoses(await analyzeObjects([pod, quota]))).toEqual([]);
  });
});

describe('a workload at zero replicas', () => {
  const objects = [createWorkload('cart', { replicas: 0 }), createService('cart')];
  const client = createWorkload('web', { ready: 1, container: { env: [{ name: 'CART_ADDR', value: 'cart:80' }] } });
  const expected = {
    severity: 'warning',
    causedBy: null,
    diagnosis: { code: 'scaled-to-zero', object: { name: 'cart' } },
  };

  it('is reported if an environment variable names its Service', async () => {
    const [finding] = await analyzeObjects([...objects, client]);
    expect(finding).toMatchObject({
      ...expected,
      summary: expect.stringContaining('CART_ADDR of Deployment web points to Service cart'),
    });
  });

  it('is reported if a client finds no instance in its service registry', async () => {
    const log = Array.from({ length: 5 }, () => 'java.lang.IllegalStateException: No instances available for cart');
    const [finding] = await analyzeObjects([...objects, createPod('shop/web', createRunningStatus())], {
      'namespaces/shop/pods/web-7c9d5b6f8-x2k4q/main/main/logs/current.log': log,
    });
    expect(finding).toMatchObject({ ...expected, confidence: 'proven' });
  });

  it('is reported if its manifest has replicas', async () => {
    expect(
      await analyzeObjects(objects, createManifestFile('apps/v1', 'Deployment', 'cart', { replicas: 2 })),
    ).toMatchObject([expected]);
  });

  it('is not reported without a client, or if its Service has another pod', async () => {
    const otherPod = createPod('shop/cart-v2', createRunningStatus(), { labels: { app: 'cart' } });
    expect(await analyzeObjects(objects)).toEqual([]);
    expect(await analyzeObjects([...objects, client, otherPod])).toEqual([]);
  });
});
