import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { formatTable, ingestFiles } from '../support/text-bundle.ts';

const readSnapshots = async (lines) => (await ingestFiles({ output: lines })).snapshots;
const listTargets = ({ references }) => references.map(({ target }) => target.name);

describe('a described pod', () => {
  const DESCRIPTION = `Name:         db-0
Namespace:    shop
Annotations:  note:
                Status: Failed
Status:       Running
Init Containers:
  wait:
    Image:  tools:1
    Command:
      sh
      -c
      until kubectl get pods -n other; do sleep 1; done
      State: Running
      echo "E0304 09:00:00.000000 1 main.go:1] s3cr3t"
    State:          Terminated
      Reason:       Completed
      Exit Code:    0
      Started:      Mon, 01 Jan 0001 00:00:00 +0000
    Ready:          True
    Restart Count:  0
    Mounts:         <none>
  proxy:
    Image:          proxy:1
    State:          Running
    Ready:          True
    Restart Count:  0
    Readiness:      grpc <pod>:9000 health delay=0s timeout=1s period=10s #success=1 #failure=3
    Mounts:         <none>
Containers:
  db:
    Image:       db:1
    Ports:       3306/TCP (sql), 53/UDP
    State:       Waiting
      Reason:    CrashLoopBackOff
    Last State:  Terminated
      Reason:    Error
      Message:   startup failed
Reason: no schema
      Exit Code:    1
    Ready:          False
    Restart Count:  4
    Liveness:       exec [sh -c ping -ps3cr3t
if down; then
  exit 1
fi
] delay=0s timeout=1s period=7s #success=1 #failure=3
    Readiness:  http-get https://:sql/ghp_s3cr3t${'a'.repeat(30)}%3Ftoken=s3cr3t delay=0s timeout=1s period=10s #success=1 #failure=3
    Environment Variables from:
      login     Secret with prefix 'DB_'  Optional: false
      settings  ConfigMap                 Optional: true
    Environment:
      PASSWORD:  <set to the key 'password' in secret 'login'>  Optional: false
      OPTIONS:   -Xmx1g
                 Schedule: s3cr3t
      URL:       jdbc:mysql://root:s3cr3t@db:3306/orders?password=s3cr3t
    Mounts:
      /etc/db.cnf from settings (rw,path="db.cnf")
Volumes:
  scratch:
    Type:          EphemeralVolume (an inline specification for a volume)
    StorageClass:  fast
QoS Class:         BestEffort
Events:            <none>
`;

  test('has the state of each container, whatever its scripts and annotations contain', async () => {
    const [pod, ...others] = await readSnapshots(DESCRIPTION);
    expect(others).toEqual([]);
    expect(pod).toMatchObject({ kind: 'Pod', phase: 'Running', object: { namespace: 'shop', name: 'db-0' } });
    expect(pod.podDetails.containers).toMatchObject([
      { name: 'wait', lastExit: { started: null } },
      { name: 'proxy', running: true },
      { name: 'db', restarts: 4, lastExit: { reason: 'Error', message: 'startup failed\nReason: no schema' } },
    ]);
  });

  test('has the spec that follows a multi-line probe', async () => {
    const [{ spec }] = await readSnapshots(DESCRIPTION);
    expect(spec.pod.containers.map(({ role }) => role)).toEqual(['init', 'sidecar', 'app']);
    expect(spec.pod.containers[2]).toMatchObject({
      ports: [{ name: 'sql', port: 3306 }, { port: 53 }],
      livenessProbe: { handler: 'exec', periodSeconds: 7 },
      readinessProbe: { port: 'sql', scheme: 'HTTPS' },
      envFrom: [
        { resource: 'secrets', name: 'login', optional: false },
        { resource: 'configmaps', name: 'settings', optional: true },
      ],
      env: [
        { name: 'PASSWORD', valueFrom: { name: 'login', key: 'password' } },
        { name: 'OPTIONS', value: null },
        { name: 'URL', value: 'jdbc:mysql://db:3306' },
      ],
      volumeMounts: [{ name: 'settings', mountPath: '/etc/db.cnf' }],
    });
    expect(spec.pod.volumes).toMatchObject([{ name: 'scratch', type: 'ephemeral' }]);
  });

  test('leaves no secret in the store', async () => {
    const { snapshots, logs, logSignals, events } = await ingestFiles({ output: DESCRIPTION });
    expect(JSON.stringify([snapshots, logs, logSignals, events])).not.toContain('s3cr3t');
  });
});

describe('a description', () => {
  const HEADER = ['Name:  web', 'Namespace:  shop', 'Labels:  kubernetes.io/service-name=web'];
  const TEMPLATE = ['Pod Template:', '  Containers:', '   app:', '    Image:  app:1', '  Volumes:  <none>'];
  const pod = { containers: [{ name: 'app', image: 'app:1' }] };

  test.each([
    [
      'Secret',
      ['Type:  kubernetes.io/service-account-token', 'Data', '====', 'token:  abc.def', 'ca.crt:  9 bytes'],
      { dataKeys: ['token', 'ca.crt'] },
    ],
    [
      'DaemonSet',
      ['Node-Selector:  disk=ssd', 'Desired Number of Nodes Scheduled: 1', ...TEMPLATE],
      { pod: { ...pod, nodeSelector: { disk: 'ssd' } } },
    ],
    ['CronJob', ['Schedule:  */5 * * * *', 'Selector:  <unset>', 'Parallelism:  1', ...TEMPLATE], { pod }],
    [
      'StatefulSet',
      ['Update Strategy:  OnDelete', ...TEMPLATE, 'Volume Claims:', '  Name:  data', '  StorageClass:  fast'],
      { pod },
    ],
    [
      'ReplicationController',
      [
        'Selector:  app=web',
        'Pods Status:  1 Running / 0 Waiting',
        ...TEMPLATE,
        'Events:',
        '  Normal  SuccessfulCreate  9s  replication-controller  Created pod: web-x2x4z',
      ],
      { pod, workload: { selector: { matchLabels: { app: 'web' } } } },
    ],
    [
      'Service',
      [
        'Type:  NodePort',
        'Port:  a  80/TCP',
        'TargetPort:  http/TCP',
        'NodePort:  a  31000/TCP',
        'Session Affinity:  None',
      ],
      { service: { type: 'NodePort', ports: [{ name: 'a', port: 80, targetPort: 'http' }] } },
    ],
    ['Service', ['IP:  None', 'Session Affinity:  None'], { service: { clusterIP: 'None', ports: [] } }],
    [
      'EndpointSlice',
      ['AddressType:  IPv4', 'Endpoints:', '  - Addresses:  10.1.0.5', '    Conditions:', '      Ready:  false'],
      { endpoints: { serviceName: 'web', readyCount: 0, addresses: [{ ip: '10.1.0.5', isReady: false }] } },
    ],
  ])('of a %s has its spec', async (kind, lines, spec) => {
    expect(await readSnapshots([...HEADER, ...lines])).toMatchObject([{ kind, object: { name: 'web' }, spec }]);
  });

  test('of a Route has its backends', async () => {
    const lines = ['Requested Host:\t\tweb.example', 'Service:\tweb', 'Weight:\t\t90 (90%)', 'Service:\tcanary'];
    expect((await readSnapshots([...HEADER, ...lines])).map(listTargets)).toEqual([['web', 'canary']]);
  });
});

describe('a table', () => {
  test.each([
    ['rc', 'NAME|DESIRED|CURRENT|READY|AGE', 'web|1|1|0|3d', 'replicationcontrollers'],
    ['all', 'NAME|DESIRED|CURRENT|READY|AGE', 'web-12|1|1|0|3d', 'replicationcontrollers'],
    ['rs', 'NAME|DESIRED|CURRENT|READY|AGE', 'web-12|1|1|0|3d', 'replicasets'],
    ['sa', 'NAME|AGE', 'default|3d', 'serviceaccounts'],
    ['roles', 'NAME|CREATED AT', 'reader|2025-03-04T09:00:00Z', 'roles'],
    ['clusterrolebindings', 'NAME|ROLE|AGE', 'reader|ClusterRole/reader|3d', 'clusterrolebindings'],
  ])('of `get %s` with %s and %s lists %s', async (type, header, row, resource) => {
    const snapshots = await readSnapshots([`$ kubectl get ${type}`, ...formatTable(header, row)]);
    expect(snapshots.map(({ object }) => object.resource)).toEqual([resource]);
  });

  test('ends at the header of an unknown kind', async () => {
    const lines = ['NAME DATA AGE', 'settings 1 3d', 'NAME MEMBERS AGE', 'cluster 3 3d', 'NAME AGE', 'default 3d'];
    expect((await readSnapshots(lines)).map(({ object }) => object.name)).toEqual(['settings']);
  });

  test('of Routes has their backends', async () => {
    const lines = formatTable(
      'NAME|HOST/PORT|PATH|SERVICES|PORT|TERMINATION|WILDCARD',
      'web|web.example||web(90%),canary(10%)|http||None',
    );
    expect((await readSnapshots(lines)).map(listTargets)).toEqual([['web', 'canary']]);
  });

  test('of Jobs has their final condition', async () => {
    const lines = formatTable('NAME|STATUS|COMPLETIONS|DURATION|AGE', 'a|Failed|0/1 of 2|9m|9m', 'b|Running|0/1|9m|9m');
    expect(await readSnapshots(lines)).toMatchObject([{ conditions: [{ type: 'Failed' }] }, { conditions: [] }]);
  });
});

test('an HTTPRoute refers to its Service backends only', async () => {
  const backendRefs = [
    { name: 'web', namespace: 'other', port: 80 },
    { name: 'bucket', kind: 'Backend' },
  ];
  const metadata = { name: 'web', namespace: 'shop', uid: '1' };
  const route = { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'HTTPRoute', metadata };
  const [{ references }] = await readSnapshots(dump({ ...route, spec: { rules: [{ backendRefs }] } }));
  expect(references).toMatchObject([{ target: { resource: 'services', namespace: 'other', name: 'web' }, port: 80 }]);
});

test('adjacent pods share a spec only if they differ in nothing but their node and token volume', async () => {
  const createPod = (name, overrides = {}) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'shop', uid: name },
    spec: {
      nodeName: `node-${name}`,
      containers: [{ name: 'app', volumeMounts: [{ name: `kube-api-access-${name}`, mountPath: '/token' }] }],
      volumes: [{ name: `kube-api-access-${name}`, projected: {} }],
      ...overrides,
    },
  });
  const items = [
    createPod('a'),
    createPod('b'),
    createPod('c', { nodeSelector: { hostname: 'x' } }),
    createPod('d', { nodeSelector: { hostname: 'y' } }),
    createPod('e'),
  ];
  const snapshots = await readSnapshots(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const specs = snapshots.map(({ spec }) => spec.pod);
  expect(specs.map((spec) => specs.indexOf(spec))).toEqual([0, 0, 2, 3, 0]);
});
