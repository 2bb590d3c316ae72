import { expect, test } from 'vitest';
import { parseSelector } from '../../../src/kubernetes/evaluate/selectors.ts';
import { evaluateBinding } from '../../../src/kubernetes/evaluate/volume-binding.ts';

const common = { storageClassName: 'local', accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem' };
const createClaim = (spec) => ({
  namespace: 'bank',
  name: 'data',
  spec: { ...common, storage: '1Gi', selector: null, volumeName: null, ...spec },
});
const createVolume = ({ name = 'pv', phase = 'Available', ...spec } = {}) => ({
  name,
  phase,
  labels: {},
  spec: { ...common, capacity: '1024Mi', claimRef: null, ...spec },
});
const classes = [
  {
    name: 'local',
    spec: { provisioner: 'kubernetes.io/no-provisioner', volumeBindingMode: 'WaitForFirstConsumer', isDefault: false },
  },
  { name: 'ssd', spec: { provisioner: 'csi.example.io', volumeBindingMode: 'Immediate', isDefault: true } },
];
const claimRef = { namespace: 'bank', name: 'data', uid: null };

test.each([
  [{}, {}, 'match'],
  [{ storage: undefined }, {}, 'unknown'],
  [{ storageClassName: null }, {}, ['storageClassName']],
  [
    { selector: parseSelector('a=b'), storage: '1.1G', accessModes: ['ReadWriteMany'], volumeMode: 'Block' },
    {},
    ['selector', 'storage', 'accessModes', 'volumeMode'],
  ],
  [{}, { phase: 'Bound', claimRef: { ...claimRef, name: 'other' } }, ['claimRef']],
  [{}, { phase: 'Released', claimRef }, ['claimRef']],
  [{}, { phase: 'Failed' }, ['phase']],
  [{ storageClassName: 'ssd' }, { claimRef }, 'match'],
  [{ volumeName: 'pv', selector: parseSelector('a=b') }, {}, 'match'],
])('claim %j and volume %j: %j', (claim, volume, expected) => {
  const [{ verdict, mismatches }] = evaluateBinding(createClaim(claim), [createVolume(volume)], classes).volumes;
  expect(verdict === 'mismatch' ? mismatches.map(({ field }) => field) : verdict).toEqual(expected);
});

test.each([
  ['local', classes, 'no-provisioner'],
  [null, classes, 'dynamic'],
  [null, [], 'no-class'],
  ['', classes, 'no-class'],
  ['sdd', classes, 'class-not-found'],
  ['ssd', undefined, 'unknown'],
])('provisioning for class %j (%#)', (storageClassName, storageClasses, provisioning) => {
  expect(evaluateBinding(createClaim({ storageClassName }), [], storageClasses)).toMatchObject({ provisioning });
});

test('the closest volume is one that no other claim has', () => {
  const volumes = [
    createVolume({ claimRef: { ...claimRef, name: 'other' } }),
    createVolume({ name: 'small', capacity: '1Mi' }),
  ];
  expect(evaluateBinding(createClaim(), volumes, classes).closest).toMatchObject({
    volumeName: 'small',
    mismatches: [{ requested: '1Gi', actual: '1Mi' }],
  });
});
