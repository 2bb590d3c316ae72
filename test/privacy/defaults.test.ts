/** Under default settings, no output and no index contains a secret, whatever the name of its variable. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { logs } from '../../src/index.ts';
import { maskText } from '../../src/util/secrets/mask.ts';
import { StructureMasker } from '../../src/util/secrets/structure.ts';
import { runInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';

const SECRET = 'Jm4tR8wq2Lx';
const LOG_PATH = 'namespaces/shop/pods/web-0/app/app/logs/current.log';
const formatTimestamp = (second, nanosecond = 0) =>
  `2025-03-04T09:30:${String(second).padStart(2, '0')}.${String(nanosecond).padStart(9, '0')}Z`;
const formatLogLine = (second, message) =>
  `${formatTimestamp(second)} E0304 ${formatTimestamp(second).slice(11, 26)}       1 main.go:10] ${message}\n`;

const masker = new StructureMasker({ maskValue: () => '<masked>', maskString: maskText });

// `@@` stands for the value.
test.each(
  [
    { env: [{ name: 'ANY_NAME', value: '@@' }] },
    { extraEnv: { ANY_NAME: '@@' } },
    { httpHeaders: [{ name: 'X-Tenant', value: '@@' }] },
    { command: ['db'], args: ['-p@@', '--license=@@', '--other', '@@'] },
    { extraArgs: ['--pw', '@@'], vendorKey: '@@', VENDOR_KEY: '@@', topologyKey: 'kubernetes.io/hostname' },
    { httpGet: { path: '/health?k=@@&verbose=true' } },
    { sysctls: [{ name: 'net.ipv4.ip_local_port_range', value: '1024 65535' }], params: [{ name: 'a', value: '@@' }] },
    { causes: [{ message: 'Invalid value: "@@": too long', field: 'spec.containers[0].env[0].value' }] },
    { data: { 'app.conf': '@@' }, binaryData: { blob: '@@' } },
    [{ op: 'replace', path: '/spec/containers/0/env/1/value', value: '@@' }],
    [{ op: 'add', path: '/spec/containers/0/env/-', value: { name: 'ANY_NAME', value: '@@' } }],
    [{ op: 'add', path: '/spec/containers/0/args/-', value: '@@' }],
    [{ op: 'replace', path: '/data/conf', value: '@@' }],
    { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"conf":"@@"}}' } },
  ].map((body) => JSON.stringify(body)),
)('masks by position in the body %s', (template) => {
  const masked = masker.maskBody(JSON.parse(template.replaceAll('@@', SECRET)), null);
  expect(JSON.stringify(masked)).toBe(template.replaceAll('@@', '<masked>'));
});

test.each([
  ['LOG_LEVEL', 'debug', true],
  ['WORKERS', '8', true],
  ['TIMEOUT', '1m30s', true],
  ['USE_AUTH', 'true', true],
  ['BACKEND', 'http://cart.shop.svc:8080/api', true],
  ['BACKEND', 'http://cart.shop.svc/?k=abc', false],
  ['ADMIN_PW', 'swordfish', false],
  ['vendorKey', 'swordfish', false],
  ['CARD_PIN', '4711', false],
  ['GREETING', 'correct-horse-battery', false],
])('%s=%s is shown: %s', (name, value, isShown) => {
  expect(masker.maskBody({ name, value }, null)).toEqual({ name, value: isShown ? value : '<masked>' });
});

test.each([
  '{"env":[{"name":"ANY","value":"@@"},{"name":"MODE","value":"fast"}]}',
  String.raw`changes: {\"args\":[\"--v=2\",\"-p@@\",\"@@\"],\"image\":\"web:1a\"}`,
  'EnvVar{Name:ANY,Value:@@,ValueFrom:nil,}',
  '{\n  \tName: "ANY",\n- \tValue: "@@",\n+ \tValue: "@@",\n}',
  '{\n  \t"name": string("ANY"),\n- \t"value": string("@@"),\n+ \t"value": string("@@"),\n}',
  'Args: []string{\n  \t... // 2 identical elements\n- \t"--license=@@",\n+ \t"--license=@@",\n}, Image: "web:1a"',
  'Args:[--v=2 @@] Image:web:1a',
  '[{"op":"replace","path":"/spec/containers/0/env/0/value","value":"@@"}]',
  'ConfigMap "shop/web" changes: {"data":{"conf":"@@","mode":"fast"},"metadata":{"uid":"3f9c"}}',
  'kind: ConfigMap\ndata:\n  conf: @@\n  mode: fast\nmetadata:\n  uid: 3f9c',
  'args:\n- --v=2\n- @@\nimage: web:1a',
  '- name: ANY\n  value: @@\n- name: MODE\n  value: fast',
  '{"variable":"EMPTY_VALUE=","args":["@@"]}',
  'started with VENDOR_KEY=@@ LOG_LEVEL=debug',
  'Get "https://api.example.com/v1?key=@@&page=2": EOF',
  'GET /cart?jwt=@@&page=2',
  'cannot clone https://@@@git.example.com/app.git',
  'bad token K10ab12::server:@@',
  `{"VENDOR_KEY":"@@"} {'VENDOR_KEY': '@@'} map[VENDOR_KEY:@@] VENDOR_SALT: @@`,
  'vendor_key="@@" vendorKey="@@" X-Vendor-Key: @@',
  'cache_key=shop/cart-6b7f9c8d4 routingKey=orders.created --peer-key=/etc/tls/peer.key',
  '/pods/web/exec?command=env&command=VENDOR_ID%3D@@&command=run',
  '/pods/web/exec?command=env&command=VENDOR%3D@@&command=run',
  `Exec lifecycle hook ([register --license @@]) failed - error: command 'register --license @@' exited with 1`,
  'Readiness probe failed: command "check @@" timed out',
  'Liveness probe failed: Get "http://10.0.0.1:8080/health?k=@@": EOF',
  'spec.containers[0].env[0].value: Invalid value: "@@": too long',
  'spec.containers[0].args[1]: Invalid value: "@@": too long',
  '- args:\n    apiVersion: config.k8s.io/v1beta1\n    kind: DefaultPreemptionArgs\n    minCandidateNodes: 100\n    scoringResources:\n    - license: @@',
  '{"args":{"minCandidateNodes":100,"license":"@@"}} args:map[minCandidateNodes:x]',
  'Command:[cluster-kube-apiserver-operator installer],Args:[--namespace=openshift-kube-apiserver --license=@@]',
  'Args:[--tls-min-version=VersionTLS12 --feature-gates=NodeSwap=true,CSIMigration=false]',
  'error running command: [/usr/sbin/iptables -w 5 -t nat -S KUBE-SERVICES]',
  '{"name":"net.ipv4.ip_local_port_range","value":"1024 65535"} {Name:zone Value:us-east-1a}',
  '{"env":[{"name":"vendor","value":"@@"}]} {"name":"vendor","value":"@@"}',
])('masks %j, and is idempotent', (template) => {
  const expected = template.replaceAll('@@', '<masked>');
  expect(maskText(template.replaceAll('@@', SECRET))).toBe(expected);
  expect(maskText(expected)).toBe(expected);
});

test.each([
  ['{"args":["--pw","-xkcdhorse"]}', '{"args":["--pw","<masked>"]}'],
  ['{"VENDOR_KEY":"swordfish"}', '{"VENDOR_KEY":"<masked>"}'],
  ['{"vendor_key":"9f8e7d6c5b4a3928"}', '{"vendor_key":"<masked>"}'],
  ['{"env":[{"name":"motto","value":"correct horse"}]}', '{"env":[{"name":"motto","value":"<masked>"}]}'],
])('masks %s as text and as a body', (json, expected) => {
  expect(maskText(json)).toBe(expected);
  expect(JSON.stringify(masker.maskBody(JSON.parse(json), null))).toBe(expected);
});

test('an argument with a colon is not a key', () => {
  expect(maskText(`Args:[${SECRET}:x]`)).toBe('Args:[<masked>]');
});

test('masks a token that would overflow the stack of a regular expression', () => {
  expect(maskText(`sent password=${'x'.repeat(20_000_000)} twice`)).toBe('sent <masked> twice');
});

test('redacts a 5 MB line in a 128 MB heap', () => {
  const input = writeGather({ [LOG_PATH]: formatLogLine(1, `${'ab cd '.repeat(800_000)}10.1.2.3`) });
  const argv = [
    '--max-old-space-size=128',
    join(import.meta.dirname, '../../bin/inquest.js'),
    'logs',
    '--redact',
    input,
  ];
  const stdout = execFileSync(process.execPath, argv, { encoding: 'utf8', maxBuffer: Infinity });
  expect(stdout.slice(-30)).toMatch(/ab cd ip-[\da-f]{8}\n$/);
});

test('the prefilter passes a Ceph key that has no keyword beside it', () => {
  expect(maskText(`mount with AQ${'bcde'.repeat(9)}==`)).toBe('mount with <masked>');
});

function writeInput() {
  const updates = Array.from({ length: 40 }, (_, index) => {
    const container = { name: 'app', env: [{ name: 'VENDOR', value: `${SECRET}${index % 2}` }] };
    const body = { kind: 'Deployment', spec: { template: { spec: { containers: [container] } } } };
    return JSON.stringify({
      kind: 'Event',
      apiVersion: 'audit.k8s.io/v1',
      level: 'RequestResponse',
      auditID: `request-${index}`,
      stage: 'ResponseComplete',
      requestURI: '/apis/apps/v1/namespaces/shop/deployments/web',
      verb: 'update',
      user: { username: `system:serviceaccount:shop:operator-${index % 2}` },
      userAgent: `client token=${SECRET}`,
      objectRef: { resource: 'deployments', namespace: 'shop', name: 'web', apiGroup: 'apps' },
      responseStatus: { code: 200, message: `password=${SECRET}` },
      requestObject: body,
      responseObject: body,
      requestReceivedTimestamp: formatTimestamp(index),
      stageTimestamp: formatTimestamp(index, 5_000_000),
    });
  });
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: 'hook', namespace: 'shop' },
    involvedObject: { kind: 'Pod', name: 'web-0', namespace: 'shop' },
    lastTimestamp: formatTimestamp(1),
    type: 'Warning',
    reason: 'Failed',
    message: `hook failed: password=${SECRET}`,
  };
  const pemLines = ['-----BEGIN EC PRIVATE KEY-----', SECRET, '-----END EC PRIVATE KEY-----'];
  return writeGather({
    'audit.log': `${updates.join('\n')}\n`,
    'events.json': JSON.stringify(event),
    [LOG_PATH]:
      formatLogLine(1, `login failed password=${SECRET}`) +
      pemLines.map((line) => `${formatTimestamp(9)} ${line}\n`).join(''),
  });
}

test('a write fight over a masked value is reported with distinct placeholders', async () => {
  const { stdout } = await runInquest([writeInput(), '-o', 'json']);
  for (const expected of ['write-fight', '<secret #1>', '<secret #2>']) expect(stdout).toContain(expected);
  expect(stdout).not.toContain(SECRET);
});

test.each(['logs', 'logs -o json', `logs --grep ${SECRET}`, 'requests -o json'])(
  '%s prints secrets only with --show-secrets',
  async (command) => {
    const argv = [...command.split(' '), writeInput()];
    const { stdout } = await runInquest(argv);
    expect(stdout).toContain('<masked>');
    expect(stdout).not.toContain(SECRET);
    expect((await runInquest([...argv, '--show-secrets'])).stdout).toContain(SECRET);
    expect((await runInquest([...argv, '--show-secrets', '--redact'])).stderr).toContain('cannot be used with');
  },
);

test('the library returns secrets only with showSecrets', async () => {
  const inputs = [writeInput()];
  expect(JSON.stringify(await logs(inputs))).not.toContain(SECRET);
  expect((await logs(inputs, { showSecrets: true })).entries[0].message).toContain(SECRET);
  await expect(logs(inputs, { showSecrets: true, redact: true })).rejects.toThrow('cannot be used with');
});

test('the index contains no secret, and gives the same results as the input', async () => {
  const [input, indexDirectory] = [writeInput(), join(writeGather({ empty: '' }), 'indexes')];
  await runInquest(['index', input, '--index-dir', indexDirectory]);
  const [indexFile] = readdirSync(indexDirectory);
  expect(readFileSync(join(indexDirectory, indexFile)).includes(SECRET)).toBe(false);
  for (const command of ['analyze -o json', `events --grep ${SECRET}`, 'timeline deploy/web', 'requests -o csv']) {
    const argv = [...command.split(' '), input, '--index-dir', indexDirectory];
    expect(await runInquest(argv)).toEqual(await runInquest([...argv, '--no-index']));
  }
});

test.each([0, 200])('joins a line that kubelet timestamps split, after %i other lines', async (lineCount) => {
  const splitLine = (second, head, tail) =>
    formatLogLine(second, `${'x '.repeat(4096)}${head}${formatTimestamp(second, 4000)} ${tail}`);
  const quotedTimestamp = formatTimestamp(0);
  const input = writeGather({
    'node.json': JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'rack7-larkspur' } }),
    [LOG_PATH]:
      formatLogLine(1, 'retrying').repeat(lineCount) +
      splitLine(2, 'pass', `word=${SECRET}`) +
      splitLine(3, 'rack7-l', `arkspur since ${quotedTimestamp} ok`),
  });
  const { stdout } = await runInquest(['logs', '--redact', input]);
  expect(stdout).toContain('x password=<masked>\n');
  expect(stdout).toMatch(new RegExp(`x host-[\\da-f]{8} since ${quotedTimestamp} ok\n`));
});

test("--redact replaces the cluster's ID", async () => {
  const clusterID = '0c5e7a92-41bd-4e03-9f6a-d27b8813c540';
  const input = writeGather({
    'version.json': JSON.stringify({
      apiVersion: 'config.openshift.io/v1',
      kind: 'ClusterVersion',
      metadata: { name: 'version' },
      spec: { clusterID },
    }),
    [LOG_PATH]: formatLogLine(1, `upload of ${clusterID} failed`),
  });
  expect((await runInquest(['logs', '--redact', input])).stdout).toMatch(/upload of host-[\da-f]{8} failed/);
});
