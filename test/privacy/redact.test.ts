import { expect, test } from 'vitest';
import { createPrivacy } from '../../src/privacy/privacy.ts';
import { writeGather } from '../support/gather.ts';

const KNOWN = [
  { node: 'master-0.prod.example.com' },
  { resource: 'machines', name: 'prod-x7k2q-master-0' },
  { group: 'config.openshift.io', resource: 'nodes', name: 'cluster' },
  { holder: 'operator on laptop' },
  { node: 'monitoring-control-plane-1' },
  { node: 'ci-op-3fj5-k8w2z-worker-a-8hj4x' },
  { user: 'jdoe' },
  { user: 'admin' },
  { user: 'oidc:jane.roe@example.com' },
  { user: 'support@example.com' },
  { user: 'system:serviceaccount:shop:installer' },
  { group: 'shop.example.com', resource: 'carts', finalizers: ['cleanup.example.com'] },
];

/** Returns the redacted `text`, with each pseudonym replaced by its uppercase kind. */
async function redactText(text: string) {
  const { maskSecrets } = await createPrivacy([], true);
  return maskSecrets({ KNOWN, text }).text.replace(/\b(host|ip|user|email)-\d{8}/g, (_, kind) => kind.toUpperCase());
}

test.each([
  ['dial tcp 10.0.3.7:6443, then 127.0.0.1', 'dial tcp IP:6443, then ip-loopback'],
  ['[fd00:10:128::2a]:443 addr:fd00::1.', '[IP]:443 addr:IP.'],
  [String.raw`a\n10.0.3.7 b%3D10.0.3.8`, String.raw`a\nip-00000001 b%3Dip-00000002`],
  ['Get "https://api.prod.example.com:6443/apis"', 'Get "https://HOST:6443/apis"'],
  ['lookup db.corp: no such host; https://bastion/x', 'lookup HOST: no such host; https://HOST/x'],
  ['image "registry.example.com/shop/web:1"', 'image "HOST/shop/web:1"'],
  ['master-0.prod.example.com, or master-0, not master-01', 'HOST, or HOST, not master-01'],
  ['etcd-master-0.prod.example.com and etcd-master-0.prod.exa', 'etcd-HOST and etcd-HOST'],
  ['kube-apiserver/master-0.prod.example.com-audit.log.gz', 'kube-apiserver/HOST-audit.log.gz'],
  ['system:node:worker-a7 on worker-a7', 'system:node:HOST on HOST'],
  ['ip-10-0-151-183.ec2.internal_3f9c', 'HOST_3f9c'],
  ['no ingress for console.apps.prod.acme', 'no ingress for HOST'],
  ['machines/prod-x7-infra-0.yaml', 'machines/HOST.yaml'],
  ['NODE_master_0_prod_example_com_IP', 'NODE_host-00000001_IP'],
  ['machinesets prod-x7k2q-worker-b', 'machinesets HOST-worker-b'],
  ['installer: i-op-3fj5-k8w2z-worker-a-8hj4x: failed', 'installer: HOST: failed'],
  ['zone=u…k8w2z-worker-a-8hj4x, prod-x7k... and x7k2q', 'zone=u…HOST, HOST... and HOST'],
  ['from 10.20.30... as on.call@exa...', 'from IP... as EMAIL...'],
  ['at 10-0-3-7.shop.pod', 'at IP.shop.pod'],
  [String.raw`unit master\x2d0 failed`, 'unit HOST failed'],
  ['Get ...vault.example.com/v1', 'Get ...HOST/v1'],
  ['laptop_3f9c became leader', 'HOST_3f9c became leader'],
  ['jdoe in jdoe-dev, not jdoes', 'USER in USER-dev, not jdoes'],
  ['jane.roe made jane-roe-dev, and asked support', 'USER made USER-dev, and asked support'],
  ['admin, but not cluster-admin or system:admin', 'USER, but not cluster-admin or system:admin'],
  ['User "CN=On Call" cannot get pods', 'User "USER" cannot get pods'],
  ['ask on.call@example.com or on.call%40example.com', 'ask EMAIL or EMAIL'],
])('%j becomes %j', async (text, expected) => {
  expect(await redactText(text)).toBe(expected);
});

test.each([
  'carts.shop.example.com and shop.example.com',
  'widgets.other.example.com "a" not found',
  'finalizers cleanup.example.com and other.example.com/protect',
  'annotation kubectl.kubernetes.io/last-applied-configuration',
  'failed calling webhook "validate.example.com"',
  'reflector.go:138 in k8s.io/client-go@v0.29.1/tools/cache.go:229 at time.Local',
  'https://checkout.shop.svc:443/validate',
  'node host-* at https://host-*/api',
  'the cluster operator',
  'monitoring in openshift-monitoring, on a control-plane node',
  'user=false {trusted-ca false}',
  'spec.template.metadata.name and status.podIP',
  'system:serviceaccount:shop:installer',
  'v4.10.3.1 at 09:30:00.040000, Degraded::Bad, 0a:58:0a:80:02:0f',
])('leaves %j unchanged', async (text) => {
  expect(await redactText(text)).toBe(text);
});

test('a pseudonym is stable for an input and its copies, and differs for another input', async () => {
  const [input, copy, other] = ['one', 'one', 'two'].map((text) => writeGather({ a: 'x', 'logs/b': text }));
  const getPseudonyms = async (path, ips) => (await createPrivacy([path], true)).maskSecrets(ips);
  const [first, second] = await getPseudonyms(input, ['10.0.0.1', '10.0.0.2']);
  expect(first).not.toBe(second);
  expect(await getPseudonyms(copy, ['10.0.0.2', '10.0.0.1'])).toEqual([second, first]);
  expect(await getPseudonyms(other, ['10.0.0.1'])).not.toEqual([first]);
});

test('a user name that equals a fixed report term does not change that term', async () => {
  const { maskSecrets } = await createPrivacy([], true);
  expect(maskSecrets({ user: 'error', severity: 'error' })).toEqual({ user: 'user-00000001', severity: 'error' });
});

test("a diagnosis keeps its code, and its object gets the node's pseudonym", async () => {
  const { maskSecrets } = await createPrivacy([], true);
  const object = { group: '', resource: 'nodes', namespace: '', name: 'rack7-host3' };
  const diagnosis = { code: 'node-component-down', object, field: 'kubelet' };
  const redacted = maskSecrets({ user: 'node-component-down', summary: 'rack7-host3', diagnosis });
  expect(redacted.summary).not.toBe('rack7-host3');
  expect(redacted.diagnosis).toEqual({ ...diagnosis, object: { ...object, name: redacted.summary } });
});
