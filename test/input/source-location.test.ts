import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { getFullPath, parseSourceLocation } from '../../src/input/source-location.ts';
import { UNKNOWN_LOCATION } from '../../src/kubernetes/source.ts';

const node = 'ip-10-0-1-2.ec2.internal';
const server = 'kube-apiserver';
const web = { namespace: 'shop', pod: 'web-0', container: 'app' };
const ended = { ...web, previous: true };
const apiserver = { node, namespace: 'openshift-kube-apiserver', pod: `kube-apiserver-${node}`, container: server };
const logs = 'namespaces/shop/pods/web-0/app/app/logs';
const uid = '0b1c2d3e-0000-4000-8000-123456789abc';
const sos = 'sosreport-node-1-01234567-2025-03-04-abcdefg';

test.each([
  [`gather/image/audit_logs/kube-apiserver/${node}-audit.log.gz`, { node, server }],
  [`audit_logs/oauth-server/${node}-audit-2025-03-04T09-40-00.123.log`, { node, server: 'oauth-server' }],
  ['audit_logs/kube-apiserver/my-audit-node-audit.log', { node: 'my-audit-node', server }],
  ['audit_logs/monitoring/metrics-server-1/audit.log', { server: 'monitoring', pod: 'metrics-server-1' }],
  [`audit_logs/kube-apiserver/${node}-termination.log.gz`, apiserver],
  [`static-pods/kube-apiserver/${node}-startup.log.gz`, apiserver],
  [`inspect.local.1/${logs}/current.log`, web],
  [`${logs}/current.insecure.log`, web],
  [`${logs}/previous.log`, ended],
  [`${logs}/previous.insecure.log`, ended],
  [`${logs}/rotated/0.log.20250304-094000.gz`, web],
  [`C:\\case\\${logs.replaceAll('/', '\\')}\\current.log`, web],
  ['./shop/pods/web-0/app/app/logs/current.log', web],
  ['/home/case/pods/web-0/app/app/logs/current.log', { pod: 'web-0', container: 'app' }],
  ['host_service_logs/masters/kubelet_service.log', { container: 'kubelet' }],
  [`nodes/${node}/${node}_logs_kubelet.gz`, { node, container: 'kubelet' }],

  ['artifacts/pods/shop_web-0_app.log.gz', web],
  ['artifacts/pods/shop_web-0_app_previous.log', ended],
  ['openshift-dns_dns-1_dns.log', { namespace: 'openshift-dns', pod: 'dns-1', container: 'dns' }],
  [`artifacts/nodes/${node}/journal.gz`, { node }],

  ['dump/shop/web-0/logs.txt', { namespace: 'shop', pod: 'web-0' }],

  [`/var/log/pods/shop_web-0_${uid}/app/3.log`, web],
  [`/var/log/pods/shop_web-0_${uid}/app/3.log.20250304-094000.gz`, web],
  [`/var/log/containers/web-0_shop_app-${'ab'.repeat(32)}.log`, web],
  ['/var/log/kube-apiserver/audit-2025-03-04T09-40-00.123.log', { server }],

  [`logs/kind-worker2/pods/shop_web-0_${uid}/app/0.log`, { ...web, node: 'kind-worker2' }],
  ['logs/kind-control-plane/kubelet.log', { node: 'kind-control-plane', container: 'kubelet' }],
  ['logs/kind-control-plane/journal.log', { node: 'kind-control-plane' }],

  [`${sos}.tar.xz/${sos}/var/log/pods/shop_web-0_${uid}/app/0.log`, { ...web, node: 'node-1' }],
  [`${sos}/sos_strings/logs/var.log.pods.shop_web-0_${uid}.app.0.log.tailed`, { ...web, node: 'node-1' }],
  [`sosreport-node-1/var/log/pods/shop_web-0_${uid}/app/0.log`, { ...web, node: 'node-1' }],
  [`${sos}/sos_commands/kubernetes/cluster-info/shop/podlogs/web-0/kubectl_logs_web-0_-c_app`, { ...web, node: null }],
  [`${sos}/sos_commands/openshift/namespaces/shop/pods/podlogs/oc_logs_web-0_-p`, { ...ended, container: null }],
  [`${sos}/sos_commands/crio/journalctl_--no-pager_--unit_crio`, { node: 'node-1', container: 'crio' }],

  ['support-bundle/cluster-resources/pods/logs/shop/web-0/app.log', web],
  ['support-bundle/cluster-resources/pods/logs/shop/web-0/app-previous.log', ended],

  [`/tmp/${node}-audit.log`, { node }],
  ['kube-apiserver-audit.log', { server }],
])('%s', (path, place) => {
  expect(parseSourceLocation(path)).toEqual({ ...UNKNOWN_LOCATION, ...place });
});

test.each([
  '-',
  'audit.log',
  'k8s-audit.log',
  'current.log',
  'my_app_debug.log',
  '/home/user/logs.txt',
  '/tmp/case-1/logs.txt',
  'namespaces/shop/pods/web-0/web-0.yaml',
  'a-/'.repeat(100_000),
])('path %# says nothing', (path) => {
  expect(parseSourceLocation(path)).toEqual(UNKNOWN_LOCATION);
});

test('the directories above an input count', () => {
  expect(
    parseSourceLocation(getFullPath({ input: 'namespaces/shop/pods/web-0/', file: 'app/app/logs/current.log' })),
  ).toMatchObject(web);
  expect(getFullPath({ input: 'current.log', file: 'current.log' })).toBe(resolve('current.log'));
  expect(getFullPath({ input: '-', file: 'a/b' })).toBe('a/b');
});
