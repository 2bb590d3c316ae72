import { describe, expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { findReachableObjects } from '../../src/cluster/graph/traversal.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { writeGather } from '../support/gather.ts';
import { createDeployment, createObject } from '../support/objects.ts';

const formatList = (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

async function loadCluster(items, files = {}) {
  const root = writeGather({ 'objects.json': formatList(items), ...files });
  return buildClusterModel(await ingestInputs([root], ANALYSIS_SELECTION, { jobs: 1 }));
}

const createKey = (resource, name, namespace = 'shop') => ({ group: null, resource, namespace, name });
const formatKeys = (keys) => keys.map(({ resource, name }) => `${resource}/${name}`);
const createPod = (path, labels = {}, spec = {}, ownerReferences = []) =>
  createObject('v1', 'Pod', path, { metadata: { uid: path, labels, ownerReferences }, spec });
const createService = (path, selector) => createObject('v1', 'Service', path, { spec: { selector } });
const createClaim = (path) => createObject('v1', 'PersistentVolumeClaim', path);
const createVolumes = (...names) => names.map((claimName) => ({ persistentVolumeClaim: { claimName } }));
const summarizeDependencies = ({ graph }, key) =>
  graph
    .getDependencies(key)
    .filter(({ reference }) => !reference.optional)
    .map(({ reference, targets, status }) => [reference.fieldPath, formatKeys(targets), status]);

describe('getDependencies', () => {
  test('distinguishes found, absent and uncollected targets, and gives the field of each', async () => {
    const spec = { nodeName: 'worker-1', volumes: [{ emptyDir: {} }, ...createVolumes('data', 'logs')] };
    const owners = [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db' }];
    const cluster = await loadCluster([createPod('shop/db-0', {}, spec, owners), createClaim('shop/data')]);
    expect(summarizeDependencies(cluster, createKey('pods', 'db-0'))).toEqual([
      ['metadata.ownerReferences[0]', ['statefulsets/db'], 'notCollected'],
      ['spec.nodeName', ['nodes/worker-1'], 'notCollected'],
      ['spec.volumes[1].persistentVolumeClaim.claimName', ['persistentvolumeclaims/data'], 'found'],
      ['spec.volumes[2].persistentVolumeClaim.claimName', ['persistentvolumeclaims/logs'], 'absent'],
    ]);
  });

  test.each([
    ['a complete list', formatList([createClaim('shop/other')]), 'absent'],
    ['a list of another namespace', formatList([createClaim('bank/data')]), 'notCollected'],
    ['a single object', JSON.stringify(createClaim('shop/other')), 'notCollected'],
    ['a truncated list', formatList([createClaim('shop/a'), createClaim('shop/b')]).slice(0, -30), 'notCollected'],
    [
      'a list of another API group',
      formatList([{ ...createClaim('shop/a'), apiVersion: 'a.test/v1' }]),
      'notCollected',
    ],
  ])('a claim that is not in %s', async (_, text, status) => {
    const pod = createPod('shop/db-0', {}, { volumes: createVolumes('data') });
    const { graph } = await loadCluster([pod], { 'claims.json': text });
    expect(graph.getDependencies(createKey('pods', 'db-0'))[0].status).toBe(status);
  });

  test('a selector matches the pods of its namespace that have all its labels', async () => {
    const cluster = await loadCluster([
      createService('shop/cart', { app: 'cart', tier: 'web' }),
      createService('shop/typo', { app: 'carts' }),
      createPod('shop/a', { app: 'cart', tier: 'web', extra: 'x' }),
      createPod('shop/b', { app: 'cart' }),
      createPod('bank/c', { app: 'cart', tier: 'web' }),
    ]);
    expect(summarizeDependencies(cluster, createKey('services', 'cart'))).toEqual([
      ['spec.selector', ['pods/a'], 'found'],
    ]);
    expect(summarizeDependencies(cluster, createKey('services', 'typo'))).toEqual([['spec.selector', [], 'absent']]);
  });

  test('a pod with unknown labels may match a selector', async () => {
    const cluster = await loadCluster([createService('shop/cart', { app: 'cart' })], {
      'pods.txt': [
        'NAMESPACE   NAME   READY   STATUS    RESTARTS   AGE',
        'shop        a      1/1     Running   0          5m',
      ],
    });
    expect(summarizeDependencies(cluster, createKey('services', 'cart'))).toEqual([
      ['spec.selector', [], 'notCollected'],
    ]);
  });

  test('a selector with expressions selects pods', async () => {
    const selector = { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['cart'] }] };
    const cluster = await loadCluster([
      createObject('policy/v1', 'PodDisruptionBudget', 'shop/others', { spec: { selector } }),
      createPod('shop/a', { app: 'cart' }),
      createPod('shop/b', { app: 'web' }),
    ]);
    expect(summarizeDependencies(cluster, createKey('poddisruptionbudgets', 'others'))).toEqual([
      ['spec.selector', ['pods/b'], 'found'],
    ]);
    expect(formatKeys(cluster.graph.getDependents(createKey('pods', 'b')))).toEqual(['poddisruptionbudgets/others']);
  });

  test('a pod template refers to its Secrets, ConfigMaps, service account and quotas', async () => {
    const spec = {
      serviceAccountName: 'web',
      imagePullSecrets: [{ name: 'registry' }],
      volumes: [{ name: 'tls', secret: { secretName: 'tls' } }],
      containers: [{ name: 'main', envFrom: [{ configMapRef: { name: 'settings' } }] }],
    };
    const { graph } = await loadCluster([
      createObject('apps/v1', 'Deployment', 'shop/web', { spec: { template: { spec } } }),
      createObject('v1', 'ResourceQuota', 'shop/limits'),
    ]);
    const dependencies = graph.getDependencies(createKey('deployments', 'web'));
    expect(dependencies.map(({ reference, targets }) => `${reference.type} ${formatKeys(targets)}`)).toEqual([
      'dataVolume secrets/tls',
      'environment configmaps/settings',
      'pullSecret secrets/registry',
      'serviceAccount serviceaccounts/web',
      'quota resourcequotas/limits',
    ]);
  });

  test.each([
    [0, true],
    [2, false],
  ])('with %i ready replicas whose pods are not listed, isAbsent is %s', async (readyCount, expected) => {
    const { graph } = await loadCluster([createDeployment('shop/cart', 2, readyCount), createPod('shop/web-a')]);
    expect(graph.isAbsent({ ...createKey('pods', 'cart-a'), group: '' })).toBe(expected);
  });

  test("a webhook's backend has its namespace and port", async () => {
    const service = { namespace: 'shop', name: 'check', port: 8443 };
    const { graph } = await loadCluster([
      createObject('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy', {
        webhooks: [{ clientConfig: { url: 'https://a.test' } }, { clientConfig: { service } }],
      }),
    ]);
    expect(graph.getDependencies(createKey('validatingwebhookconfigurations', 'policy', ''))[0].reference).toEqual({
      type: 'backend',
      target: { group: '', resource: 'services', namespace: 'shop', name: 'check' },
      fieldPath: 'webhooks[1].clientConfig.service.name',
      optional: false,
      port: 8443,
    });
  });
});

describe('getDependents', () => {
  test('includes the referrers of an object that was not collected, once each', async () => {
    const volumes = createVolumes('data', 'data');
    const { graph } = await loadCluster([createPod('shop/a', {}, { volumes }), createPod('bank/b', {}, { volumes })]);
    expect(formatKeys(graph.getDependents(createKey('persistentvolumeclaims', 'data')))).toEqual(['pods/a']);
  });

  test('is the inverse of getDependencies for every combination of labels', async () => {
    const labelSets = [{}, { a: '1' }, { a: '2' }].flatMap((first) =>
      [{}, { b: '1' }, { b: '2' }].map((second) => ({ ...first, ...second })),
    );
    const { graph } = await loadCluster(
      labelSets.flatMap((labels, index) => [
        createPod(`shop/p${index}`, labels),
        createService(`shop/s${index}`, labels),
      ]),
    );
    const forwardEdges = labelSets.flatMap((_, index) =>
      graph
        .getDependencies(createKey('services', `s${index}`))
        .filter(({ reference }) => reference.type === 'selector')
        .flatMap(({ targets }) => targets.map(({ name }) => `s${index} ${name}`)),
    );
    const reverseEdges = labelSets.flatMap((_, index) =>
      graph.getDependents(createKey('pods', `p${index}`)).map(({ name }) => `${name} p${index}`),
    );
    // 4 selectors with one label match 3 pods each, and 4 with two labels match 1.
    expect(forwardEdges).toHaveLength(16);
    expect(reverseEdges.sort()).toEqual(forwardEdges.sort());
  });
});

describe('findReachableObjects', () => {
  test('follows only the given types, and returns the deepest objects first', async () => {
    const cluster = await loadCluster([
      createObject('apiregistration.k8s.io/v1', 'APIService', 'v1.a.test', {
        spec: { service: { namespace: 'shop', name: 'api' } },
      }),
      createService('shop/api', { app: 'api' }),
      createPod('shop/a', { app: 'api' }, { nodeName: 'worker-1' }),
    ]);
    const findKeys = (types) =>
      formatKeys(findReachableObjects(cluster, createKey('apiservices', 'v1.a.test', ''), types));
    expect(findKeys(['backend'])).toEqual(['services/api']);
    expect(findKeys(['backend', 'selector', 'node'])).toEqual(['nodes/worker-1', 'pods/a', 'services/api']);
  });

  test('terminates on a cycle of owners', async () => {
    const createOwnedPod = (name, owner) =>
      createPod(`shop/${name}`, {}, {}, [{ apiVersion: 'v1', kind: 'Pod', name: owner }]);
    const cluster = await loadCluster([createOwnedPod('a', 'b'), createOwnedPod('b', 'a')]);
    const start = { ...createKey('pods', 'a'), group: '' };
    expect(formatKeys(findReachableObjects(cluster, start, ['owner']))).toEqual(['pods/b']);
  });
});
