/**
 * Generates an input with random secrets and private names in every location and encoding that inquest claims to
 * handle.
 */
import { createHash } from 'node:crypto';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
} from '../support/gather.ts';

const MARKUP = '<script>alert(1)</script>]]>|[x](http://x)$(id)\x1b[31m\u202e';

/** `@@` is a placeholder for the secret. */
const COMMANDS = [
  'mysql -u app -p@@ shop',
  'redis-cli -a @@ ping',
  'podman pull --creds bob:@@ app',
  'curl -u bob:@@ -k',
  'migrate --password @@ --all',
];
const PHRASES = [
  ...COMMANDS,
  'password=@@',
  'Bearer 7@@',
  'eyJhbGciOiJub25lIn0.@@.c',
  'postgres://app:@@@localhost/shop',
  'HTTPS_PROXY=bob:@@@localhost:3128',
  "IDENTIFIED BY '@@'",
  'db:5432:shop:app:@@',
  '{"data":{"dsn":"@@"},"kind":"Secret"}',
  '-----BEGIN PRIVATE KEY----- @@ -----END PRIVATE KEY-----',
];

const ENCODINGS = [
  (text) => text,
  (text) => `body=${JSON.stringify(text)}`,
  (text) => `GET /run?q=${encodeURIComponent(text)}`,
];

export function generatePlantedInput(seed: string) {
  let counter = 0;
  const nextBytes = () => createHash('sha256').update(`${seed} ${counter++}`).digest();
  const nextWord = (length: number) =>
    Array.from(nextBytes().subarray(0, length), (byte) => 'bcdfghjkqvwxz'[byte % 13]).join('');
  const nextInt = (limit: number) => nextBytes().readUInt16BE() % limit;

  const secrets = [];
  const nextSecret = () => secrets[secrets.push(`${nextWord(6)}9${nextWord(7)}`) - 1];
  const [label, domain, person, mailbox] = [
    `${nextWord(9)}-${nextWord(9)}-m0`,
    nextWord(10),
    `${nextWord(6)}.${nextWord(8)}`,
    nextWord(10),
  ];
  const node = `${label}.${domain}.net`;
  const addresses = ['10.123.234.145', 'fd00:7a3b:91c4::9e2f'];
  const mentions = [
    node,
    label.toUpperCase(),
    `etcd-${label}`,
    // Names truncated as in real input, with and without an ellipsis.
    `${label.slice(0, 14)}...`,
    label.slice(3),
    person,
    `${mailbox}@${domain}.com`,
    `https://vault.${domain}.com/v1`,
    ...addresses,
  ];

  /**
   * Includes every phrase and name once, shuffled and padded so that truncation falls at a different offset each time.
   */
  const createQuotation = () => {
    const parts = [...PHRASES.map((phrase) => phrase.replace('@@', nextSecret())), ...mentions];
    const encoded = parts.map((part, index) => ENCODINGS[index < PHRASES.length ? nextInt(ENCODINGS.length) : 0](part));
    const shuffled = encoded.map((part) => ({ part, sortKey: nextInt(1000) })).sort((a, b) => a.sortKey - b.sortKey);
    return `${'x'.repeat(nextInt(20))} ${shuffled.map(({ part }) => part).join(' , ')}`;
  };
  const createLongQuotation = (count: number) => createSeries(count, 1, createQuotation).join(' , ');
  const createPlainText = () => `password=${nextSecret()} ${MARKUP} on ${node} from ${addresses.join(' ')}`;

  const [operator, competitor] = [createWorkload('operator'), createWorkload('rival')];
  const human = { user: person, userAgent: 'kubectl/v1.30.0', ip: addresses[0] };
  const createWriteFight = (object, createBody) => {
    const bodies = [createBody(), createBody()];
    return createSeries(24, 2, (time, turn) => {
      const body = bodies[turn % 2];
      return createAuditEvent(time, turn % 2 ? operator : competitor, 'update', object, {
        requestObject: body,
        responseObject: body,
      });
    });
  };
  const createArguments = (command: string) => command.replace('@@', nextSecret()).split(' ');
  const createExecEvent = (command: string, time: number) =>
    createAuditEvent(time, human, 'create', 'pods shop/db-0', {
      subresource: 'exec',
      query: new URLSearchParams(createArguments(command).map((part) => ['command', part])).toString(),
    });
  const createEvent = (time: number, index: number) => ({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `web.${index}`, namespace: 'shop' },
    involvedObject: { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' },
    type: 'Warning',
    reason: `Failed${index}`,
    message: createLongQuotation(2),
    source: { host: node },
    firstTimestamp: toIsoTime(time),
    lastTimestamp: toIsoTime(time),
  });
  const createCondition = (type, status) => ({
    type,
    status,
    message: createQuotation(),
    lastTransitionTime: toIsoTime(-3600),
  });

  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `etcd-${label}`, namespace: 'shop', creationTimestamp: toIsoTime(-3600) },
    spec: { nodeName: node },
    status: {
      phase: 'Pending',
      podIP: addresses[0],
      containerStatuses: [
        { name: 'web', state: { waiting: { reason: 'CreateContainerError', message: createQuotation() } } },
      ],
    },
  };
  const lease = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'lock', namespace: 'shop' },
    spec: {
      holderIdentity: `${node}_3f9c`,
      leaseDurationSeconds: 15,
      acquireTime: toIsoTime(0),
      renewTime: toIsoTime(50),
    },
  };

  const files = {
    [getAuditPath(node)]: [
      ...createWriteFight('secrets shop/db', () => {
        const data = { dsn: nextSecret() };
        const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ data }) };
        return { kind: 'Secret', metadata: { annotations }, data };
      }),
      ...createWriteFight('deployments.apps shop/web', () => ({
        spec: {
          adminPassword: nextSecret(),
          env: [{ name: 'API_TOKEN', value: nextSecret() }],
          args: COMMANDS.flatMap(createArguments),
        },
      })),
      ...createWriteFight('configmaps shop/settings', () => ({
        data: {
          '.pgpass': `db:5432:shop:app:${nextSecret()}`,
          peers: `${nextWord(3)} ${mentions.join(' ')}`.slice(0, 250),
        },
      })),
      ...COMMANDS.map(createExecEvent),
      ...createSeries(8, 10, (time, index) =>
        createAuditEvent(time, human, 'update', 'jobs.batch shop/<b>$(id)`x`|', {
          code: 422,
          message: `Job.batch "x" is invalid: spec.x: Invalid value: ${createPlainText()} ${createLongQuotation(index + 1)}`,
        }),
      ),
    ],
    [getLogPath(operator)]: [
      ...createSeries(20, 1, (time) =>
        formatKlogLine(time, 'E', `cannot sync deployment shop/web: ${createLongQuotation(2)}`),
      ),
      formatKlogLine(60, 'F', `cannot start: ${createPlainText()} ${createQuotation()}`),
    ],
    'namespaces/shop/core/events.json': JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: createSeries(8, 3, createEvent),
    }),
    'namespaces/shop/objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [pod, lease] }),
    'cluster-scoped-resources/config.openshift.io/clusteroperators/dns.json': JSON.stringify({
      apiVersion: 'config.openshift.io/v1',
      kind: 'ClusterOperator',
      metadata: { name: 'dns' },
      status: { conditions: [createCondition('Degraded', 'True'), createCondition('Available', 'False')] },
    }),
  };
  return { files, secrets, names: [label, domain, person, mailbox, ...addresses] };
}
