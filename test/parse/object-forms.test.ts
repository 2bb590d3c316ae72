import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { readFile } from '../support/read-file.ts';
import { formatTable } from '../support/text-bundle.ts';

const name = fc.stringMatching(/^[a-z][a-z0-9-]{1,8}[a-z]$/);
const labels = fc.dictionary(name, name, { minKeys: 1, maxKeys: 3, noNullPrototype: true });
const port = fc.integer({ min: 1, max: 65_535 });
const quantity = fc.constantFrom('100m', '2', '64Mi', '1Gi');
const list = (item) => fc.array(item, { maxLength: 2 });

const joinLabels = (map, separator = ',') =>
  Object.entries(map)
    .map((entry) => entry.join('='))
    .join(separator);
const indent = (lines, width = 2) => lines.map((line) => ' '.repeat(width) + line);
const describeList = (key, [first = '<none>', ...rest]) => [`${key}:  ${first}`, ...indent(rest, key.length + 3)];
const describeLabels = (key, map) => describeList(key, joinLabels(map).split(','));
const describeBlock = (key, lines) => (lines.length > 0 ? [`${key}:`, ...indent(lines)] : [`${key}:  <none>`]);

const probe = fc.record({ port: fc.oneof(port, name), isHttp: fc.boolean(), delay: fc.nat(60) });
const container = fc.record({ name, port, cpu: quantity, probe, secret: name, isOptional: fc.boolean() });
const podSpec = fc.record({
  containers: fc.array(container, { minLength: 1, maxLength: 3 }),
  account: name,
  nodeSelector: labels,
  tolerations: list(fc.record({ key: name, value: fc.option(name, { nil: undefined }) })),
  claims: list(name),
});

const buildPodSpec = ({ containers, account, nodeSelector, tolerations, claims }) => ({
  containers: containers.map((each) => ({
    name: each.name,
    image: `registry.example/${each.name}:1`,
    ports: [{ containerPort: each.port }],
    resources: { requests: { cpu: each.cpu } },
    readinessProbe: {
      initialDelaySeconds: each.probe.delay,
      ...(each.probe.isHttp
        ? { httpGet: { port: each.probe.port, path: '/up' } }
        : { tcpSocket: { port: each.probe.port } }),
    },
    env: [
      { name: 'DB_URL', value: `mysql://root:hunter2@db:${each.port}/orders` },
      { name: 'DB_PASSWORD', value: 'hunter2' },
      { name: 'KEY', valueFrom: { secretKeyRef: { name: each.secret, key: 'key', optional: each.isOptional } } },
    ],
    envFrom: [{ configMapRef: { name: each.secret } }],
    volumeMounts: [{ name: 'tls', mountPath: '/etc/tls', readOnly: true }],
  })),
  serviceAccountName: account,
  nodeSelector,
  tolerations: tolerations.map(({ key, value }) => ({
    key,
    effect: 'NoSchedule',
    ...(value ? { value } : { operator: 'Exists' }),
  })),
  volumes: [
    { name: 'tls', secret: { secretName: 'tls' } },
    ...claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
  ],
});

const describeContainer = (each) => [
  `${each.name}:`,
  `  Image:  registry.example/${each.name}:1`,
  `  Port:  ${each.port}/TCP`,
  '  Host Port:  0/TCP',
  '  Requests:',
  `    cpu:  ${each.cpu}`,
  `  Readiness:  ${each.probe.isHttp ? `http-get http://:${each.probe.port}/up` : `tcp-socket :${each.probe.port}`} delay=${each.probe.delay}s timeout=1s period=10s #success=1 #failure=3`,
  '  Environment Variables from:',
  `    ${each.secret}  ConfigMap  Optional: false`,
  '  Environment:',
  `    DB_URL:  mysql://root:hunter2@db:${each.port}/orders`,
  '    DB_PASSWORD:  hunter2',
  `    KEY:  <set to the key 'key' in secret '${each.secret}'>  Optional: ${each.isOptional}`,
  '  Mounts:',
  '    /etc/tls from tls (ro)',
];

const describePodSpec = ({ containers, account, nodeSelector, tolerations, claims }) => [
  `Service Account:  ${account}`,
  ...describeBlock('Containers', containers.flatMap(describeContainer)),
  ...describeBlock('Volumes', [
    ...describeBlock('tls', ['Type:  Secret (a volume populated by a Secret)', 'SecretName:  tls', 'Optional:  false']),
    ...claims.flatMap((claim) =>
      describeBlock(claim, ['Type:  PersistentVolumeClaim (a reference)', `ClaimName:  ${claim}`]),
    ),
  ]),
  ...describeLabels('Node-Selectors', nodeSelector),
  ...describeList(
    'Tolerations',
    tolerations.map(({ key, value }) => (value ? `${key}=${value}:NoSchedule` : `${key}:NoSchedule op=Exists`)),
  ),
];

/** For each kind: its fields, its description, its table, and the paths that the description must show. */
const RENDERINGS = {
  Pod: podSpec.map((spec) => ({
    fields: { spec: buildPodSpec(spec) },
    description: [...describePodSpec(spec), 'QoS Class:  Burstable'],
    table: ['READY|STATUS|RESTARTS|AGE', '1/1|Running|0|5m'],
    shown: ['pod.containers.0.readinessProbe', 'pod.containers.0.env', 'pod.volumes', 'pod.tolerations'],
  })),
  StatefulSet: fc.tuple(podSpec, labels, fc.nat(5)).map(([spec, matchLabels, replicas]) => ({
    fields: {
      apiVersion: 'apps/v1',
      spec: {
        replicas,
        selector: { matchLabels },
        template: { metadata: { labels: matchLabels }, spec: buildPodSpec(spec) },
      },
    },
    description: [
      `Selector:  ${joinLabels(matchLabels)}`,
      `Replicas:  ${replicas} desired | 0 total`,
      'Update Strategy:  RollingUpdate',
      ...describeBlock('Pod Template', [...describeLabels('Labels', matchLabels), ...describePodSpec(spec)]),
    ],
    table: ['READY|AGE', `0/${replicas}|5m`],
    shown: ['pod.containers.0.requests', 'workload.selector', 'workload.templateLabels', 'workload.replicas'],
  })),
  Service: fc.tuple(labels, port, fc.oneof(port, name)).map(([selector, number, targetPort]) => ({
    fields: { spec: { type: 'NodePort', clusterIP: '10.0.0.9', selector, ports: [{ port: number, targetPort }] } },
    description: [
      `Selector:  ${joinLabels(selector)}`,
      'Type:  NodePort',
      'IP:  10.0.0.9',
      `Port:  <unset>  ${number}/TCP`,
      `TargetPort:  ${targetPort}/TCP`,
      'NodePort:  <unset>  30080/TCP',
      'Session Affinity:  None',
    ],
    table: [
      'TYPE|CLUSTER-IP|EXTERNAL-IP|PORT(S)|AGE|SELECTOR',
      `NodePort|10.0.0.9|<none>|${number}:30080/TCP|5m|${joinLabels(selector)}`,
    ],
    shown: ['service.selector', 'service.ports.0.targetPort'],
  })),
  Endpoints: fc.tuple(fc.uniqueArray(fc.ipV4(), { minLength: 1, maxLength: 3 }), port).map(([ips, number]) => ({
    fields: { subsets: [{ addresses: ips.map((ip) => ({ ip })), ports: [{ name: 'web', port: number }] }] },
    description: describeBlock('Subsets', [
      `Addresses:  ${ips.join()}`,
      'NotReadyAddresses:  <none>',
      ...describeBlock('Ports', ['Name  Port  Protocol', '----  ----  --------', `web  ${number}  TCP`]),
    ]),
    table: ['ENDPOINTS|AGE', `${ips.map((ip) => `${ip}:${number}`).join()}|5m`],
    shown: ['endpoints.readyCount', 'endpoints.ports'],
  })),
  PersistentVolume: fc.tuple(quantity, name, name).map(([storage, className, node]) => ({
    fields: {
      spec: {
        capacity: { storage },
        accessModes: ['ReadWriteOnce'],
        storageClassName: className,
        nodeAffinity: {
          required: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'NotIn', values: [node] }] }] },
        },
      },
    },
    description: [
      `StorageClass:  ${className}`,
      'Status:  Available',
      'Claim:',
      'Reclaim Policy:  Retain',
      'Access Modes:  RWO',
      `Capacity:  ${storage}`,
      ...describeBlock('Node Affinity', describeBlock('Required Terms', [`Term 0:  host notin [${node}]`])),
    ],
    table: [
      'CAPACITY|ACCESS MODES|RECLAIM POLICY|STATUS|CLAIM|STORAGECLASS|REASON|AGE',
      `${storage}|RWO|Retain|Available||${className}||5m`,
    ],
    shown: ['volume.nodeAffinity.0', 'volume.claimRef', 'volume.capacity'],
  })),
  ResourceQuota: fc.tuple(quantity, quantity).map(([used, hard]) => ({
    fields: { spec: { hard: { 'limits.cpu': hard } }, status: { used: { 'limits.cpu': used } } },
    description: ['Resource  Used  Hard', '--------  ----  ----', `limits.cpu  ${used}  ${hard}`],
    table: ['AGE|REQUEST|LIMIT', `5m||limits.cpu: ${used}/${hard}`],
    shown: ['quota.hard', 'quota.used'],
  })),
  Ingress: fc.tuple(name, port).map(([service, number]) => ({
    fields: {
      apiVersion: 'networking.k8s.io/v1',
      spec: { rules: [{ http: { paths: [{ backend: { service: { name: service, port: { number } } } }] } }] },
    },
    description: [
      'Default backend:  <default>',
      ...describeBlock('Rules', [
        'Host  Path  Backends',
        '----  ----  --------',
        '*',
        `      /  ${service}:${number} (10.0.0.4:80)`,
      ]),
    ],
    table: ['CLASS|HOSTS|ADDRESS|PORTS|AGE', 'nginx|*||80|5m'],
    shown: [],
  })),
  Secret: fc.uniqueArray(name, { minLength: 1, maxLength: 3 }).map((keys) => ({
    fields: { data: Object.fromEntries(keys.map((key) => [key, 'hunter2'])) },
    description: ['', 'Type:  Opaque', '', 'Data', '====', ...keys.map((key) => `${key}:  7 bytes`)],
    table: ['TYPE|DATA|AGE', `Opaque|${keys.length}|5m`],
    shown: ['dataKeys.0'],
  })),
};

async function readSnapshot(content, file) {
  const { snapshots } = await readFile(content, { file });
  expect(snapshots).toHaveLength(1);
  expect(JSON.stringify(snapshots)).not.toContain('hunter2');
  return snapshots[0];
}

test.each(Object.entries(RENDERINGS))(
  'the forms of a %s agree on every field that they show',
  async (kind, rendering) => {
    const property = fc.asyncProperty(
      rendering,
      name,
      labels,
      async ({ fields, description, table, shown }, objectName, objectLabels) => {
        const object = {
          apiVersion: 'v1',
          kind,
          metadata: { name: objectName, namespace: 'shop', uid: 'u', labels: objectLabels },
          ...fields,
        };
        const expected = await readSnapshot(JSON.stringify(object), 'a.json');
        const fromYaml = await readSnapshot(dump(object), 'a.yaml');
        const described = await readSnapshot(
          [`Name:  ${objectName}`, 'Namespace:  shop', ...describeLabels('Labels', objectLabels), ...description],
          'a.txt',
        );
        const row = await readSnapshot(
          formatTable(
            `NAMESPACE|NAME|${table[0]}|LABELS`,
            `shop|${objectName}|${table[1]}|${joinLabels(objectLabels)}`,
          ),
          'a.txt',
        );
        expect(fromYaml.spec).toStrictEqual(expected.spec);
        for (const actual of [fromYaml, described, row]) {
          expect([actual.object, actual.labels]).toEqual([expected.object, objectLabels]);
          expect(expected.spec).toMatchObject(actual.spec);
        }
        expect(described.references).toEqual(expected.references);
        for (const path of shown) expect(described.spec).toHaveProperty(path);
        expect(described.spec).not.toHaveProperty('pod.nodeAffinity');
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 20 });
  },
);

test('a truncated description does not claim that a field is unset', async () => {
  const { spec } = await readSnapshot(
    ['Name:  web-0', 'Namespace:  shop', 'Node:  node-1/10.0.0.1', 'Containers:', '  web:', '    Image:  web:1'],
    'a.txt',
  );
  expect(spec).toEqual({ pod: {} });
});

test('the data of a described ConfigMap yields only its keys', async () => {
  const { snapshots, events, logs } = await readFile([
    'Name:  notes',
    'Namespace:  shop',
    'Labels:  <none>',
    '',
    'Data',
    '====',
    'sample.txt:',
    '----',
    '2025-03-04T09:30:00Z E0304 09:30:00.000000       1 main.go:12] secrets "keys" already exists',
    ...formatTable('NAME|READY|STATUS|RESTARTS|AGE', 'web-0|0/1|CrashLoopBackOff|8|5h'),
    'Name:  other',
    'pod.yaml:',
    '----',
    'apiVersion: v1',
    'kind: Pod',
    'metadata:',
    '  name: sample',
    '',
    'BinaryData',
    '====',
    '',
    'Events:  <none>',
    '',
    '',
    'Name:  next',
    'Namespace:  shop',
    '',
    'Data',
    '====',
  ]);
  expect(snapshots.map(({ kind, object, spec }) => [kind, object.name, spec.dataKeys])).toEqual([
    ['ConfigMap', 'notes', ['sample.txt', 'pod.yaml']],
    ['ConfigMap', 'next', []],
  ]);
  expect([...events, ...logs]).toEqual([]);
});
