import { describe, expect, it } from 'vitest';
import {
  analyzeObjects,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
  createWaitingStatus,
} from '../support/objects.ts';
import { analyzeLines } from '../support/paste.ts';

const IMAGE = 'registry.example.com/shop/web:2';
const createWaitingPod = (reason, message, spec = {}) =>
  createPod('shop/web', createWaitingStatus(reason, 1, message), {
    age: 1,
    spec: { nodeName: 'worker-1', containers: [{ name: 'main', image: IMAGE }], ...spec },
  });
const createPullingPod = (error) =>
  createWaitingPod('ErrImagePull', `failed to pull and unpack image "${IMAGE}": ${error}`);

describe('an image pull failure', () => {
  it.each([
    ['image-registry-unresolvable', 'dial tcp: lookup registry.example.com: no such host'],
    ['image-not-found', 'manifest unknown'],
    ['image-pull-unauthorized', '401 Unauthorized'],
  ])('has the cause %s at once', async (code, error) => {
    expect(await analyzeObjects([createPullingPod(error)])).toMatchObject([
      { severity: 'error', diagnosis: { code, object: { resource: 'deployments', name: 'web' } } },
    ]);
  });

  it('has no diagnosis for a timeout', async () => {
    expect(await analyzeObjects([createPullingPod('dial tcp 192.0.2.1:443: i/o timeout')])).toMatchObject([
      { severity: 'info', diagnosis: null },
    ]);
  });

  it('has a diagnosis for 403 only if other evidence decides it', async () => {
    const pod = createPullingPod('403 Forbidden');
    const peer = createPod('lab/web', createRunningStatus(true, 30, { image: 'registry.example.com/shop/web:1' }));
    const event = createEvent(
      pod,
      'FailedToRetrieveImagePullSecret',
      'Unable to retrieve some image pull secrets (login)',
      { first: 1 },
    );
    expect(await analyzeObjects([pod])).toMatchObject([{ severity: 'error', diagnosis: null }]);
    for (const evidence of [peer, event])
      expect(await analyzeObjects([pod, evidence])).toMatchObject([
        { confidence: 'likely', diagnosis: { code: 'image-pull-unauthorized' } },
      ]);
  });
});

describe('a missing Secret or ConfigMap', () => {
  const createSecret = (name, data) => createObject('v1', 'Secret', `shop/${name}`, { data });
  const envFrom = { containers: [{ name: 'main', envFrom: [{ secretRef: { name: 'database' } }] }] };
  const env = {
    containers: [
      { name: 'main', env: [{ name: 'DB_USER', valueFrom: { secretKeyRef: { name: 'database', key: 'user' } } }] },
    ],
  };

  it('names the envFrom reference and a Secret with a similar name', async () => {
    const pod = createWaitingPod('CreateContainerConfigError', 'secret "database" not found', envFrom);
    expect(await analyzeObjects([pod, createSecret('databases', {})])).toMatchObject([
      {
        severity: 'error',
        diagnosis: { code: 'secret-missing', field: 'envFrom', object: { name: 'web' } },
        notes: expect.arrayContaining(['Secret databases exists, and has a similar name']),
      },
    ]);
  });

  it('names the missing key and the existing keys', async () => {
    const pod = createWaitingPod('CreateContainerConfigError', "couldn't find key user in Secret shop/database", env);
    expect(await analyzeObjects([pod, createSecret('database', { username: '' })])).toMatchObject([
      {
        diagnosis: { code: 'secret-missing', field: 'env' },
        summary: expect.stringContaining(
          'Secret database has no key user, but variable DB_USER of container main requires it',
        ),
        notes: expect.arrayContaining(['Secret database has the key username']),
      },
    ]);
  });

  it('names the volume of a ConfigMap', async () => {
    const pod = createWaitingPod('ContainerCreating', undefined, {
      volumes: [{ name: 'config', configMap: { name: 'settings' } }],
    });
    const event = createEvent(
      pod,
      'FailedMount',
      'MountVolume.SetUp failed for volume "config" : configmap "settings" not found',
      { first: 1 },
    );
    expect(await analyzeObjects([pod, event])).toMatchObject([
      { diagnosis: { code: 'configmap-missing', field: 'volumes' } },
    ]);
  });

  it('has no diagnosis once the Secret exists', async () => {
    const pod = createWaitingPod('CreateContainerConfigError', 'secret "database" not found', envFrom);
    expect(await analyzeObjects([pod, createSecret('database', {})])).toMatchObject([
      { severity: 'info', diagnosis: null },
    ]);
  });
});

it('does not report the Events of a pod that the list of pods lacks', async () => {
  const findings = await analyzeLines(
    '$ kubectl get pods -n shop',
    'NAME                  READY   STATUS    RESTARTS   AGE',
    'web-7c9d5b6f8-b7n2z   1/1     Running   0          1m',
    '$ kubectl get events -n shop',
    'LAST SEEN   TYPE      REASON   OBJECT                    MESSAGE',
    `2m          Warning   Failed   pod/web-5f6d7c8b9-x2k4q   Failed to pull image "${IMAGE}": manifest unknown`,
  );
  expect(findings.filter(({ rule, severity }) => rule === 'pod-stuck' || severity !== 'info')).toEqual([]);
});
