import { describe, expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { toIsoOrNull } from '../../src/util/time.ts';
import { runInquest } from '../support/cli.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';
import { readFile } from '../support/read-file.ts';

const buildClusterFromFiles = async (files) =>
  buildClusterModel(await ingestInputs([writeGather(files)], { ...ANALYSIS_SELECTION, logs: 'all' }, { jobs: 1 }));
const formatStreamSources = ({ streams }) =>
  streams.map(({ source: { namespace, pod, container, previous } }) =>
    [namespace, pod, container, previous && 'previous'].filter(Boolean).join(' '),
  );
const LINE = [formatKlogLine(0, 'I', 'up')];
const PODS = ['NAMESPACE NAME READY STATUS RESTARTS AGE', 'team-a cart-0 0/1 CrashLoopBackOff 8 (10m ago) 3d'];
const createPod = (name, ...containers) => ({
  metadata: { name, namespace: 'shop' },
  status: { containerStatuses: containers.map((containerName) => ({ name: containerName, state: { running: {} } })) },
});

test.each([
  ['config/pod/shop/logs/cart-0/errors.log', 'shop cart-0'],
  ['config/pod/shop/logs/cart-0/app_previous.log', 'shop cart-0 app previous'],
  [
    'conditional/namespaces/shop/pods/cart-0/containers/app/logs-previous/last-20-lines.log',
    'shop cart-0 app previous',
  ],
  ['rke2/podlogs/cattle-fleet-system-agent-0-previous', 'cattle-fleet-system agent-0 previous'],
  ['k3s/podlogs/cattle-system-system-upgrade-0', 'cattle-system system-upgrade-0'],
  ['k8s/podlogs/k8s_app_cart-0_shop_0a1b-2c_3', 'shop cart-0 app'],
  ['sos_commands/kubernetes/pods/kubectl_--kubeconfig_.a_b_--namespace_shop_logs_cart-0_-c_app', 'shop cart-0 app'],
  [
    'namespaces/shop/core/pods/logs/cart-7c9d5b6f8-x2k4q-side-car-previous.log',
    'shop cart-7c9d5b6f8-x2k4q side-car previous',
  ],
  ['namespaces/shop/core/pods/logs/etcd-0-etcd-metrics.log', 'shop etcd-0 etcd-metrics'],
])('%s is the log of %s', async (path, expectedSource) => {
  expect(formatStreamSources(await buildClusterFromFiles({ [path]: LINE }))).toEqual([expectedSource]);
});

test("the bundle's pod list resolves an ambiguous log file name", async () => {
  const cluster = await buildClusterFromFiles({ 'rke2/podlogs/team-a-cart-0': LINE, 'rke2/kubectl/pods': PODS });
  expect(formatStreamSources(cluster)).toEqual(['team-a cart-0']);
});

test('skips a file that has a kubectl error instead of a log', async () => {
  const errorMessage = 'Error from server (BadRequest): previous terminated container "a" in pod "a-0" not found';
  const { streams, reasons } = await readFile([errorMessage], { file: 'rke2/podlogs/kube-system-a-0-previous' });
  expect([streams, reasons]).toEqual([[], ['kubectl error: log unavailable']]);
});

test('the sections of minikube logs and of an old dump have their own sources', async () => {
  const minikube = [
    '==> container status <==',
    '0123456789abc   6e38f40d628db   2 minutes ago   Exited   dns   3   fedcba9876543   dns-x2k4q   kube-system',
    '==> dns [0123456789ab] <==',
    ...LINE,
  ];
  expect(formatStreamSources(await readFile(minikube, { file: 'bug/my-cluster/logs.txt' }))).toEqual([
    'kube-system dns-x2k4q dns',
  ]);
  const docker = minikube.with(
    1,
    '0123456789ab   coredns   "/coredns"   Up 2 minutes   k8s_dns_dns-0_kube-system_0a1b_3',
  );
  expect(formatStreamSources(await readFile(docker))).toEqual(['kube-system dns-0 dns']);
  expect(formatStreamSources(await readFile(['==== START logs for shop/cart-0 ====', ...LINE]))).toEqual([
    'shop cart-0',
  ]);
});

describe('objects without a kind', () => {
  test.each(['config/pod/shop/cart-0.json', 'config/pod/shop/cart-0'])('take it from the path %s', async (file) => {
    const { snapshots } = await readFile(JSON.stringify(createPod('cart-0', 'app')), { file });
    expect(snapshots).toMatchObject([{ kind: 'Pod', podDetails: { containers: [{ name: 'app' }] } }]);
  });

  test('are read from a top-level array', async () => {
    const list = JSON.stringify([createPod('a'), createPod('b')], null, 1);
    expect((await readFile(list, { file: 'cluster-resources/pods/shop.json' })).snapshots).toHaveLength(2);
  });

  test("are read with Go's field names", async () => {
    const InvolvedObject = { Kind: 'Pod', Name: 'cart-0', Namespace: 'shop', APIVersion: 'v1' };
    const fields = { InvolvedObject, Reason: 'BackOff', Message: 'again', LastTimestamp: toIsoTime(0), Count: 4 };
    const Items = [{ name: 'cart-0.1', selfLink: '/api/v1/namespaces/shop/events/cart-0.1', ...fields }];
    const { events } = await readFile(JSON.stringify({ Items }, null, 1));
    expect(events).toMatchObject([{ object: { name: 'cart-0', group: '' }, reason: 'BackOff', count: 4 }]);
  });

  test("are read from Insights' compact Event format", async () => {
    const items = [
      { namespace: 'shop', lastTimestamp: toIsoTime(0), reason: 'Failed', message: 'no', type: 'Warning' },
    ];
    const { events, errors } = await readFile(JSON.stringify({ items }), { file: 'events/shop.json' });
    expect([events, errors]).toMatchObject([[{ object: { namespace: 'shop', name: null }, reason: 'Failed' }], []]);
  });
});

describe('ages', () => {
  const getLastRestartTime = async (files) =>
    toIsoOrNull((await buildClusterFromFiles(files)).snapshots[0].podDetails.containers[0].lastExit.finished);

  test("are relative to the bundle's timestamp", async () => {
    expect(await getLastRestartTime({ 'cp-2025-03-04_09_40_00/rke2/kubectl/pods': PODS })).toBe(toIsoTime(0));
    const date = ['Tue Mar  4 09:40:00 UTC 2025'];
    expect(await getLastRestartTime({ 'b/systeminfo/date': date, 'b/rke2/kubectl/pods': PODS })).toBe(toIsoTime(0));
  });

  test('stay undated without a bundle timestamp', async () => {
    expect(await getLastRestartTime({ 'rke2/kubectl/pods': PODS, 'rke2/podlogs/team-a-cart-0': LINE })).toBeNull();
  });

  test('account for a bundle timestamp in local time', async () => {
    const log = createSeries(1200, 0.5, (seconds) => formatKlogLine(seconds, 'I', `step ${seconds}`));
    const bundle = 'cp-2025-03-04_11_40_00/rke2';
    expect(
      await getLastRestartTime({ [`${bundle}/kubectl/pods`]: PODS, [`${bundle}/podlogs/team-a-cart-0`]: log }),
    ).toBe(toIsoTime(0));
  });
});

test('deduplicates an alert from Prometheus, Alertmanager and the ALERTS metric', async () => {
  const labels = { alertname: 'KubeNodeNotReady', node: 'node-1', severity: 'warning' };
  const annotations = { description: 'node-1 is not ready' };
  const rules = [
    { name: 'KubeNodeNotReady', alerts: [{ labels, annotations, state: 'firing', activeAt: toIsoTime(0) }] },
  ];
  const alertmanagerAlerts = [
    { labels: { ...labels, prometheus: 'k8s' }, annotations, status: { state: 'active' }, startsAt: toIsoTime(0) },
  ];
  const { alerts } = await buildClusterFromFiles({
    'monitoring/prometheus/rules.json': JSON.stringify({ data: { groups: [{ rules }] } }),
    'config/alerts.json': JSON.stringify(alertmanagerAlerts, null, 2),
    'config/metrics': [
      'ALERTS{alertname="KubeNodeNotReady",alertstate="firing",instance="",node="node-1",severity="warning"} 1 1741080600000',
      'ALERTS{alertname="TargetDown",alertstate="pending"} 1 1741080600000',
    ],
  });
  expect(alerts).toMatchObject([
    { name: 'KubeNodeNotReady', state: 'firing', severity: 'warning', message: 'node-1 is not ready' },
    { name: 'TargetDown', state: 'pending' },
  ]);
});

test.each([
  ['v1.32.7+rke2r1', 'RKE2', 'audit-policy-file'],
  ['v1.32.7+k3s1', 'k3s', 'kube-apiserver-arg'],
  ['v1.32.7-eks-5e0fdde', 'EKS', 'CloudWatch'],
  ['v1.32.7-gke.100', 'GKE', 'gcloud'],
  ['v1.32.7', 'unknown', '--audit-log-path'],
])('a node at %s is detected as %s, with a hint that mentions %s', async (version, name, advice) => {
  const files = { nodes: ['NAME STATUS ROLES AGE VERSION', `node-1 Ready <none> 1d ${version}`] };
  expect((await buildClusterFromFiles(files)).getPlatform()).toMatchObject({ name, version: '1.32.7', cli: 'kubectl' });
  const notes = (await analyzeGather(files)).coverage.notes.join();
  expect(notes).toContain(advice);
  expect(notes).not.toContain('oc adm');
});

test('sources lists the containers that have no log', async () => {
  const directory = writeGather({
    'cluster-resources/pods/shop.json': JSON.stringify([createPod('cart-0', 'app', 'proxy')]),
    'cluster-resources/pods/logs/shop/cart-0/app.log': LINE,
  });
  expect((await runInquest(['sources', directory])).stdout).toMatch(/no log +1 container\n +shop\/cart-0 proxy\n/);
});

describe('cloud logs', () => {
  const entry = {
    timestamp: toIsoTime(0),
    severity: 'ERROR',
    resource: { type: 'k8s', labels: { component_name: 'scheduler' } },
  };

  test('reconstructs a klog line from the fields of a Cloud Logging entry', async () => {
    const splitFields = { jsonPayload: { message: 'no luck', pid: '11' }, sourceLocation: { file: 'a.go', line: '9' } };
    const { logs } = await readFile(JSON.stringify([{ ...entry, ...splitFields }], null, 1));
    expect(logs).toMatchObject([
      { level: 'error', message: 'no luck', clock: 'complete', source: { container: 'scheduler' } },
    ]);
  });

  test("Google's entries are read from YAML", async () => {
    const lines = [
      '---',
      'insertId: a',
      'logName: projects/p/logs/stderr',
      `textPayload: ${LINE[0]}`,
      `timestamp: '${toIsoTime(0)}'`,
    ];
    expect((await readFile(lines)).logs).toMatchObject([{ message: 'up', clock: 'complete' }]);
  });

  test('each entry of an Event without a count is one occurrence', async () => {
    const event = (resourceVersion) => ({
      kind: 'Event',
      apiVersion: 'v1',
      involvedObject: { kind: 'Pod', name: 'a' },
      metadata: { name: 'a.1', resourceVersion },
    });
    const entries = [0, 60].map((seconds) =>
      JSON.stringify({ timestamp: toIsoTime(seconds), jsonPayload: event(`${seconds}`) }),
    );
    expect(
      (await buildClusterFromFiles({ 'events.jsonl': entries })).events.map(({ last }) => toIsoOrNull(last)),
    ).toEqual([toIsoTime(0), toIsoTime(60)]);
  });

  test("a row of Azure's ContainerLogV2 names its pod", async () => {
    const row = {
      TimeGenerated: toIsoTime(0),
      PodNamespace: 'shop',
      PodName: 'cart-0',
      ContainerName: 'app',
      LogMessage: LINE[0],
    };
    expect(formatStreamSources(await readFile(JSON.stringify(row)))).toEqual(['shop cart-0 app']);
  });
});

test('parses kyaml, also when embedded in prose', async () => {
  const lines = ['---', '{', '  apiVersion: "v1",', '  kind: "Pod",', '  metadata: {', '    name: "a",', '  },', '}'];
  for (const file of [lines, ['See:', '```', ...lines, '```']])
    expect((await readFile(file)).snapshots).toMatchObject([{ object: { name: 'a' } }]);
});

test('a pasted object may begin with its kind', async () => {
  const { snapshots } = await readFile(['See this one.', 'kind: Pod', 'apiVersion: v1', 'metadata:', '  name: a']);
  expect(snapshots).toMatchObject([{ kind: 'Pod', line: 2 }]);
});

test('converts a status code written as a string to a number', async () => {
  const line = JSON.stringify(createAuditEvent(0, createWorkload('web'), 'update', 'pods shop/a', { code: 409 }));
  const { requests } = await buildClusterFromFiles({ 'audit.log': [line.replace('"code":409', '"code":"409"')] });
  expect([...requests].map(({ outcome }) => outcome.code)).toEqual([409]);
});

test.each(['text', 'json', 'junit', 'markdown', 'html'])("skips inquest's own %s report", async (format) => {
  const crashBundle = writeGather({ 'pods/shop_cart-0_app.log': [formatKlogLine(0, 'F', 'no price list')] });
  const { stdout } = await runInquest(['analyze', '-o', format, crashBundle]);
  expect((await readFile(stdout)).reasons).toEqual(["inquest's own report"]);
});

describe('of several snapshots of an object', () => {
  const HEADER = 'NAME READY STATUS RESTARTS AGE';

  test('the last row of a watch is kept', async () => {
    const { snapshots } = await buildClusterFromFiles({
      watch: [HEADER, 'a 0/1 ContainerCreating 0 1s', 'a 1/1 Running 0 9s'],
    });
    expect(snapshots).toMatchObject([{ phase: 'Running' }]);
  });

  test('the full object is preferred to a table row, even a row without a namespace', async () => {
    const fullObject = { ...createPod('a', 'app'), kind: 'Pod', apiVersion: 'v1' };
    const { snapshots } = await buildClusterFromFiles({
      'cp-2025-03-04_09_40_00/pods': [HEADER, 'a 1/1 Running 0 9s'],
      'cp-2025-03-04_09_40_00/all': [`NAMESPACE ${HEADER}`, 'shop a 1/1 Running 0 9s'],
      'cp-2025-03-04_09_40_00/a.json': [fullObject],
    });
    expect(snapshots).toMatchObject([{ podDetails: { containers: [{ name: 'app' }] } }]);
  });
});
