import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { findManifest } from '../../src/cluster/snapshots.ts';
import { SECOND, UNDATED } from '../../src/util/time.ts';
import { formatTable, ingestFiles, loadFiles } from '../support/text-bundle.ts';

const POD_HEADER = 'NAME|READY|STATUS|RESTARTS|AGE';
const createPodKey = (name, namespace = 'shop') => ({ group: '', resource: 'pods', namespace, name });
const listNames = ({ snapshots }) => snapshots.map(({ object }) => `${object.namespace}/${object.name}`);

const describeTemplate = (image) => [
  'Containers:',
  '  app:',
  `    Image:  ${image}`,
  '    Mounts:  <none>',
  'Volumes:  <none>',
];
const describePod = (name, image = 'db:1') => [
  `Name:  ${name}`,
  'Namespace:  shop',
  'Node:  node-1/10.0.0.1',
  'Labels:  app=db',
  'Controlled By:  StatefulSet/db',
  ...describeTemplate(image),
];
const describeStatefulSet = (image = 'db:1') => [
  'Name:  db',
  'Namespace:  shop',
  'Selector:  app=db',
  'Update Strategy:  RollingUpdate',
  'Pod Template:',
  ...describeTemplate(image).map((line) => `  ${line}`),
];

describe('tables without a namespace', () => {
  const table = formatTable(POD_HEADER, 'db-0|1/1|Running|0|5m', 'web-0|1/1|Running|0|5m');

  test('take it from a description of one row, and list their kind completely', async () => {
    const cluster = await loadFiles({ 'a.txt': table, 'b.txt': describePod('db-0') });
    expect(listNames(cluster)).toEqual(['shop/db-0', 'shop/web-0']);
    expect(cluster.snapshots[0]).toMatchObject({ labels: { app: 'db' }, created: UNDATED - 300 * SECOND });
    expect(['db-0', 'db-1'].map((name) => cluster.graph.isAbsent(createPodKey(name)))).toEqual([false, true]);
    expect(cluster.graph.isAbsent(createPodKey('db-1', 'bank'))).toBe(false);
  });

  test('do not take it from the directory alone', async () => {
    expect(listNames(await loadFiles({ 'shop/a.txt': table }))).toEqual(['/db-0', '/web-0']);
  });

  test.each([[[...table, '...']], [['$ kubectl get pods -l tier=back', ...table]], [table.slice(1)]])(
    'prove no absence if they are cut: %j',
    async (lines) => {
      const cluster = await loadFiles({ 'a.txt': lines, 'b.txt': describePod('db-0') });
      expect(cluster.graph.isAbsent(createPodKey('db-1'))).toBe(false);
    },
  );

  test('yield an Event once if a description has it too', async () => {
    const { events } = await loadFiles({
      'a.txt': formatTable(
        'LAST SEEN|TYPE|REASON|OBJECT|MESSAGE',
        '9s|Warning|Unhealthy|pod/db-0|timeout',
        '8s|Normal|Killing|pod/db-1|stopping',
      ),
      'b.txt': [
        ...describePod('db-0'),
        'Events:',
        ...formatTable('Type|Reason|Age|From|Message', 'Warning|Unhealthy|5s (x3 over 1m)|kubelet|timeout'),
      ],
    });
    expect(events.map(({ object, count }) => [object.namespace, object.name, count])).toEqual([
      ['shop', 'db-0', 3],
      ['shop', 'db-1', 1],
    ]);
  });
});

describe('a manifest', () => {
  const terms = [{ matchExpressions: [{ key: 'disk', operator: 'In', values: ['ssd'] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } };
  const manifest = dump({
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name: 'db' },
    spec: { template: { spec: { affinity, containers: [{ name: 'app', image: 'db:1' }] } } },
  });

  test('is not evidence of existence', async () => {
    const cluster = await loadFiles({ 'db.yaml': manifest });
    expect(cluster.snapshots).toEqual([]);
    const key = { group: 'apps', resource: 'statefulsets', namespace: 'shop', name: 'db' };
    expect(findManifest(cluster, key)?.source.file).toBe('db.yaml');
  });

  test('supplies the affinity of a described workload and of its pod', async () => {
    const { snapshots } = await loadFiles({
      'db.yaml': manifest,
      'a.txt': describeStatefulSet(),
      'b.txt': describePod('db-0'),
    });
    expect(snapshots).toHaveLength(2);
    for (const { spec, filledFrom } of snapshots) {
      expect(spec.pod?.nodeAffinity).toMatchObject(terms);
      expect(filledFrom).toMatchObject({
        manifest: { source: { file: 'db.yaml' } },
        fields: expect.arrayContaining(['pod.nodeAffinity']),
      });
    }
  });

  test('supplies nothing if the live object contradicts it', async () => {
    const { snapshots } = await loadFiles({
      'db.yaml': manifest,
      'a.txt': describeStatefulSet('db:2'),
      'b.txt': describePod('db-0', 'db:2'),
    });
    expect(snapshots.map(({ spec }) => spec.pod?.nodeAffinity)).toEqual([undefined, undefined]);
  });
});

test('systemctl status yields a unit, with the node of its journal', async () => {
  const { units, snapshots } = await loadFiles({
    'nodes.txt': formatTable('NAME|STATUS|ROLES|AGE|VERSION', 'node-1.example|NotReady|<none>|3d|v1.33.0'),
    'status.txt': [
      '× kubelet.service - Kubernetes node agent',
      '     Loaded: loaded (/usr/lib/systemd/system/kubelet.service; enabled)',
      '     Active: failed (Result: exit-code) since Tue 2025-03-04 17:30:00 CST; 2min 4s ago',
      '   Main PID: 812 (code=exited, status=1/FAILURE)',
      '',
      'Mar 04 17:30:00 node-1 kubelet[812]: E0304 17:30:00.000000     812 run.go:74] no config',
    ],
  });
  expect(units).toMatchObject([
    {
      line: 3,
      unit: {
        name: 'kubelet.service',
        node: 'node-1.example',
        activeState: 'failed',
        since: UNDATED - 124 * SECOND,
        exit: { code: 'exited', status: '1/FAILURE' },
        journal: [{ line: 6, message: expect.stringContaining('no config') }],
      },
    },
  ]);
  expect(snapshots.map(({ kind }) => kind)).toEqual(['Node']);
});

describe('the journal under systemctl status', () => {
  const createStatus = (zone) => [
    '× kubelet.service - Kubernetes node agent',
    `     Active: failed (Result: exit-code) since Tue 2025-03-04 17:30:00 ${zone}; 2min 4s ago`,
    '',
    'Mar 04 17:30:00 node-1 kubelet[812]: E0304 17:30:00.000000     812 run.go:74] no config',
  ];
  const DATED_LOG = ['{"level":"error","ts":"2025-03-04T09:31:00Z","msg":"no route"}'];
  const findJournalTime = ({ logs }) => logs.find(({ message }) => message === 'no config').time;

  test.each([
    ['UTC', {}, '2025-03-04T17:30:00Z'],
    ['+08', {}, '2025-03-04T09:30:00Z'],
    ['-0330', { logZone: 'Asia/Shanghai' }, '2025-03-04T21:00:00Z'],
    ['CST', { logZone: 'Asia/Shanghai' }, '2025-03-04T09:30:00Z'],
  ])('is dated in zone %s with options %j', async (zone, options, expected) => {
    const store = await ingestFiles({ 'status.txt': createStatus(zone), 'app.txt': DATED_LOG }, options);
    expect(findJournalTime(store)).toBe(Date.parse(expected) * 1000);
  });

  test('is undated in an ambiguous zone beside dated records', async () => {
    const store = await ingestFiles({ 'all.txt': [...createStatus('CST'), '', ...DATED_LOG] });
    expect(findJournalTime(store)).toBe(UNDATED);
    expect(store.streams.map(({ span }) => span.to)).toEqual(
      expect.arrayContaining([UNDATED, Date.parse('2025-03-04T09:31:00Z') * 1000]),
    );
    expect(store.notes).toEqual([expect.stringContaining('--log-tz')]);
  });

  test.each([
    ['a log', { 'app.txt': DATED_LOG }, '2025-03-04T09:31:00Z'],
    ['nothing else', {}, '2025-03-04T13:30:00Z'],
  ])('from hours later, beside %s, gives the collection time of the objects', async (_, files, expected) => {
    const createLaterStatus = (node) => [
      '● containerd.service - container runtime',
      '     Active: active (running) since Tue 2025-03-04 17:30:00 CST; 4h 1min ago',
      '',
      `Mar 04 21:30:00 ${node} containerd[90]: time="2025-03-04T21:30:00+08:00" level=warning msg="shim exited"`,
    ];
    const { clock } = await loadFiles({
      ...files,
      'node-1.txt': createLaterStatus('node-1'),
      'node-2.txt': createLaterStatus('node-2'),
    });
    expect(clock).toMatchObject({ collectedAt: Date.parse(expected) * 1000, outliers: null });
  });

  test('keeps its local timestamps if nothing else is dated', async () => {
    const store = await ingestFiles({ 'status.txt': createStatus('CST') }, { year: 2025 });
    expect(findJournalTime(store)).toBe(Date.parse('2025-03-04T17:30:00Z') * 1000);
  });
});

test('each table of a file has its own namespace, and lists no other', async () => {
  const cluster = await loadFiles({
    'all.txt': [
      ...formatTable(POD_HEADER, 'db-0|1/1|Running|0|3d', 'db-1|1/1|Running|0|3d'),
      ...formatTable(POD_HEADER, 'dns-0|1/1|Running|0|3d', 'dns-1|1/1|Running|0|3d'),
      ...formatTable(POD_HEADER, 'unrelated-0|1/1|Running|0|3d'),
      ...describePod('db-0'),
      ...describePod('dns-0').with(1, 'Namespace:  infra'),
      ...describePod('job-0').with(1, 'Namespace:  batch'),
    ],
  });
  expect(listNames(cluster).sort()).toEqual([
    '/unrelated-0',
    'batch/job-0',
    'infra/dns-0',
    'infra/dns-1',
    'shop/db-0',
    'shop/db-1',
  ]);
  expect(cluster.graph.isAbsent(createPodKey('db-2'))).toBe(true);
  expect(cluster.graph.isAbsent(createPodKey('job-1', 'batch'))).toBe(false);
});

test.each([
  ['Deployment', 'apps/v1', { spec: { replicas: 2 }, status: { readyReplicas: 0 } }],
  ['Deployment', 'apps/v1', { status: { conditions: [{ type: 'Available', status: 'False' }] } }],
  ['Lease', 'coordination.k8s.io/v1', { spec: { holderIdentity: 'a', renewTime: '2025-03-04T09:00:00Z' } }],
])('a %s of %s without a uid is live if it has %j', async (kind, apiVersion, fields) => {
  const object = { apiVersion, kind, metadata: { name: 'db', namespace: 'shop' }, ...fields };
  expect(listNames(await loadFiles({ 'object.yaml': dump(object) }))).toEqual(['shop/db']);
});

test.each([
  ['db.log', { namespace: 'shop', pod: 'db-0', container: 'app', previous: false, workload: { name: 'db' } }],
  ['db.previous.log', { pod: 'db-0', container: 'app', previous: true }],
  ['db.app.log', { pod: 'db-0', container: 'app' }],
  ['db-0.log', { namespace: 'shop', pod: 'db-0' }],
  ['db.backup.log', { namespace: null, pod: null }],
])('%s is tied to its owner', async (file, expected) => {
  const { streams } = await loadFiles({
    'a.txt': describeStatefulSet(),
    'b.txt': describePod('db-0'),
    [file]: ['2025-03-04T09:30:00Z ERROR disk full'],
  });
  expect(streams.map(({ source }) => source)).toMatchObject([expected]);
});
