import { describe, expect, it } from 'vitest';
import { analyzeObjects, createObject, createPod, createUnschedulableStatus } from '../support/objects.ts';
import { analyzeLines } from '../support/paste.ts';

const createClaim = (spec = {}) =>
  createObject('v1', 'PersistentVolumeClaim', 'shop/data', {
    age: 1,
    spec: {
      storageClassName: '',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
      ...spec,
    },
    status: { phase: 'Pending' },
  });
const createVolume = (spec = {}, phase = 'Available') =>
  createObject('v1', 'PersistentVolume', 'disk', {
    metadata: { labels: { tier: 'cold' } },
    spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, ...spec },
    status: { phase },
  });
const storageClass = createObject('storage.k8s.io/v1', 'StorageClass', 'fast', { provisioner: 'csi.example.com' });
const boundVolume = createVolume({ claimRef: { namespace: 'shop', name: 'other' } }, 'Bound');

describe('a Pending claim', () => {
  it.each([
    ['storage', { resources: { requests: { storage: '2Gi' } } }, 'provides 1Gi'],
    ['accessModes', { accessModes: ['ReadWriteMany'] }, 'provides ReadWriteOnce'],
    ['selector', { selector: { matchLabels: { tier: 'hot' } } }, 'has tier=cold'],
    ['storageClassName', { storageClassName: 'slow' }, 'has no class'],
  ])('names the closest volume and its mismatch in %s', async (field, spec, text) => {
    expect(await analyzeObjects([createClaim(spec), createVolume(), storageClass])).toMatchObject([
      {
        severity: 'warning',
        diagnosis: { code: 'volume-claim-mismatch', field, object: { name: 'data' } },
        summary: expect.stringContaining(`PersistentVolume disk, ${text}`),
      },
    ]);
  });

  it('names a StorageClass that does not exist', async () => {
    expect(await analyzeObjects([createClaim({ storageClassName: 'slow' }), storageClass])).toMatchObject([
      { diagnosis: { field: 'storageClassName' }, summary: expect.stringContaining('the cluster has fast') },
    ]);
  });

  it('names the claim that has its volume, and is the cause of its pod', async () => {
    const pod = createPod(
      'shop/web',
      createUnschedulableStatus('0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.', 1),
      {
        spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
      },
    );
    expect(await analyzeObjects([createClaim(), boundVolume, pod])).toMatchObject([
      { diagnosis: { code: 'volume-already-bound' }, summary: expect.stringContaining('bound to claim shop/other') },
      { severity: 'error', cause: 'resource-unhealthy' },
    ]);
  });

  it('has no diagnosis if the input does not show its request', async () => {
    const findings = await analyzeLines(
      '$ kubectl get pvc -n shop',
      'NAME   STATUS    VOLUME   CAPACITY   ACCESS MODES   STORAGECLASS   AGE',
      'data   Pending                                                     1m',
      '$ kubectl get pv',
      'NAME   CAPACITY   ACCESS MODES   RECLAIM POLICY   STATUS      CLAIM   STORAGECLASS   REASON   AGE',
      'disk   1Gi        RWO            Retain           Available                                   1m',
      '$ kubectl get events -n shop',
      'LAST SEEN   TYPE     REASON          OBJECT                       MESSAGE',
      '10s         Normal   FailedBinding   persistentvolumeclaim/data   no persistent volumes available for this claim and no storage class is set',
    );
    expect(findings).toMatchObject([
      { severity: 'warning', diagnosis: null, headline: expect.stringContaining('no available volume') },
    ]);
  });

  it.each([
    ['a provisioner will create its volume', [createClaim({ storageClassName: 'fast' }), createVolume(), storageClass]],
    ['a volume matches', [createClaim(), createVolume()]],
    ['the bound volume would not satisfy it', [createClaim({ accessModes: ['ReadWriteMany'] }), boundVolume]],
  ])('is not reported at once if %s', async (_, objects) => {
    expect(await analyzeObjects(objects)).toEqual([]);
  });
});
