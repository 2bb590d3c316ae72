import { expect, test } from 'vitest';
import { getObjectIdentity, getWorkloadIdentity } from '../../src/cluster/identity.ts';
import { analyze } from '../../src/index.ts';
import { UNKNOWN_ACTOR } from '../../src/kubernetes/actor.ts';
import { getFixturePath } from '../support/cli.ts';

// Stored baselines contain digests of these strings.
test.each([
  ['services', 'shop', 'checkout-2', 'services/shop/checkout-2'],
  ['pods', 'e2e-cart-x2k4q', 'web-7c9d5b6f8-x2k4q', 'pods/e2e-cart/web'],
  ['replicasets', 'shop', 'web-7c9d5b6f8', 'replicasets/shop/web'],
  ['jobs', 'shop', 'backup-28123456', 'jobs/shop/backup'],
  ['persistentvolumes', '', 'pvc-0b1f6f0e-55aa-4c1d-9e3b-7d41c07e55aa', 'persistentvolumes//pvc-*'],
  ['nodes', '', 'ip-10-0-1-2.ec2.internal', 'nodes//*'],
  ['pods', 'openshift-etcd', 'installer-7-master-0', 'pods/openshift-etcd/installer'],
  ['pods', 'shop', 'etcd-backup', 'pods/shop/etcd-backup'],
])('%s %s/%s has the identity %s', (resource, namespace, name, identity) => {
  expect(getObjectIdentity({ group: '', resource, namespace, name })).toBe(identity);
});

test.each([
  ['shop/web', { user: 'system:serviceaccount:shop:web' }, { namespace: 'shop', pod: 'web-7c9d5b6f8-x2k4q' }],
  ['shop/db', { user: 'system:serviceaccount:shop:default', userAgent: 'db/v1' }, { namespace: 'shop', pod: 'db-0' }],
  [
    'kube-scheduler',
    { user: 'system:kube-scheduler' },
    { namespace: 'openshift-kube-scheduler', pod: 'openshift-kube-scheduler-master-0' },
  ],
  ['kube-apiserver', { user: 'system:apiserver' }, { namespace: 'kube-system', pod: 'kube-apiserver-master-1' }],
  ['kubelet', { user: 'system:node:a' }, { user: 'system:node:b' }],
  ['person', { user: 'admin@example.com' }, { user: 'developer' }],
])('%s has the same workload identity from every source', (identity, ...actors) => {
  expect(actors.map((actor) => getWorkloadIdentity({ ...UNKNOWN_ACTOR, ...actor }))).toEqual([identity, identity]);
});

test.each([
  ['hotloop', 'service-hotloop/audit_logs', 'service-hotloop/namespaces'],
  ['recreate-by-rival', 'lock-rival-audit', 'lock-rival-logs'],
])('%s has the same fingerprints from audit logs and from pod logs', async (rule, ...inputs) => {
  const reports = await Promise.all(
    inputs.map((input) => analyze([getFixturePath(`cases/${input}`)], { rules: [rule] })),
  );
  const [audit, logs] = reports.map(({ findings }) => findings.flatMap(({ fingerprints }) => fingerprints).sort());
  expect(audit).not.toEqual([]);
  expect(logs).toEqual(audit);
});
