/** Compares `requests` and `top` with an independent reference implementation on a recording. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, describe, expect, it } from 'vitest';
import { getFixturePath, runInquest } from '../support/cli.ts';

const root = mkdtempSync(join(tmpdir(), 'inquest-test-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));
execFileSync('tar', ['-xzf', getFixturePath('incidents-new.tar.gz'), '-C', root]);
const files = readdirSync(root, { recursive: true }).filter((path) => /audit_logs.*-audit.*\.gz$/.test(path));
const directory = join(root, dirname(files[0]));

const parseMicros = (time) => Date.parse(`${time.slice(0, 19)}Z`) * 1000 + Number(time.slice(20, 26));
const lines = files.flatMap((path) =>
  gunzipSync(readFileSync(join(root, path)))
    .toString()
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const event = JSON.parse(line);
      const { resource, apiGroup, namespace = '', name = '', subresource = '' } = event.objectRef ?? {};
      const time = parseMicros(event.requestReceivedTimestamp);
      const isNamespaced = resource !== 'namespaces' && event.requestURI.includes('/namespaces/');
      return {
        ...event,
        line,
        at: time,
        took: parseMicros(event.stageTimestamp) - time,
        user: event.user.username ?? null,
        pod: event.user.extra?.['authentication.kubernetes.io/pod-name']?.[0] ?? null,
        useragent: event.userAgent ?? null,
        httpstatus: event.responseStatus?.code ?? 0,
        resource: resource ? [resource, apiGroup].filter(Boolean).join('.') : event.requestURI.split('?')[0],
        namespace: isNamespaced ? namespace : '',
        name,
        subresource,
        node: basename(path).split('-audit')[0],
      };
    }),
);
const lastStages = new Map();
for (const stage of ['ResponseStarted', 'ResponseComplete', 'Panic'])
  for (const event of lines) if (event.stage === stage) lastStages.set(event.auditID, event);
const requests = [...lastStages.values()].sort((a, b) => a.at - b.at);

const sample = requests.findLast(({ pod, name, namespace }) => pod && name && namespace);
const [early, late] = [requests[2000], requests[3000]];

const FILTERS: [flags: string, predicate: (request) => unknown][] = [
  ['', () => true],
  ['--verb create,delete --verb patch', (r) => ['create', 'delete', 'patch'].includes(r.verb)],
  ['--user=system:* --user=-system:serviceaccount:*', (r) => /^system:(?!serviceaccount:)/.test(r.user)],
  [`-n ${sample.namespace} --name ${sample.name}`, (r) => r.namespace === sample.namespace && r.name === sample.name],
  [`--pod ${sample.pod}`, (r) => r.pod === sample.pod],
  [`--uid ${sample.auditID} --audit-id ${late.auditID}`, (r) => r === sample || r === late],
  ['--resource deployments', (r) => r.resource === 'deployments.apps'],
  ['--resource *.apps --subresource=-*', (r) => r.resource.endsWith('.apps') && r.subresource === ''],
  ['--subresource status --failed-only', (r) => r.subresource === 'status' && r.httpstatus > 299],
  ['--http-status-code 201,4xx,-404', (r) => /^(?:201|4(?!04))/.test(r.httpstatus)],
  ['--field-manager *-*', (r) => /fieldManager=[^&]*-/.test(r.requestURI)],
  ['--duration 2ms', (r) => r.took <= 2000],
  ['--slower-than 100ms', (r) => r.took > 100_000 && r.verb !== 'watch'],
  [`--node ${sample.node} --user-agent kube-*`, (r) => r.node === sample.node && r.useragent?.startsWith('kube-')],
  [
    `--after ${early.requestReceivedTimestamp} --before ${late.requestReceivedTimestamp}`,
    (r) => r.at > early.at && r.at < late.at,
  ],
];

const runCommand = async (commandLine) =>
  (await runInquest([...commandLine.split(' ').filter(Boolean), '-f', directory, '-j', '1'])).stdout;
const splitLines = (text) => text.trimEnd().split('\n');
const getSortedLines = (events) => events.map(({ line }) => line).sort();

describe('requests', () => {
  it.each(FILTERS)('%s', async (flags, predicate) => {
    const expected = requests.filter(predicate);
    const output = splitLines(await runCommand(`requests -ojson ${flags}`));
    expect(output.toSorted()).toEqual(getSortedLines(expected));
    expect(output.map((line) => JSON.parse(line).requestReceivedTimestamp)).toEqual(
      expected.map((request) => request.requestReceivedTimestamp),
    );
    expect(splitLines(await runCommand(`requests -ojson --unordered ${flags}`)).sort()).toEqual(
      getSortedLines(expected),
    );
  });

  it('selects the lines of the specified stages', async () => {
    const expected = getSortedLines(
      lines.filter(({ verb, stage }) => verb === 'watch' && stage.startsWith('Response')),
    );
    const output = await runCommand('requests -o json --verb watch -s ResponseStarted,ResponseComplete');
    expect(splitLines(output).sort()).toEqual(expected);
    expect(expected.length).toBeGreaterThan(requests.filter(({ verb }) => verb === 'watch').length);
  });
});

function computeReferenceTop(matching, by) {
  const groups = {};
  for (const request of matching) (groups[JSON.stringify(by.map((key) => request[key]))] ??= []).push(request);
  const metrics = Object.entries(groups).map(([key, group]) => {
    const durations = group.flatMap((r) => (r.verb === 'watch' ? [] : r.took / 1000)).sort((a, b) => a - b);
    const getPercentile = (percent) => durations[Math.ceil((durations.length * percent) / 100) - 1] ?? null;
    const errors = group.filter((r) => r.httpstatus >= 400).length;
    return [
      key,
      [group.length, group.length / matching.length, errors, getPercentile(50), getPercentile(99), group.length],
    ];
  });
  return Object.fromEntries(metrics);
}

describe('top', () => {
  const groupings = ['user', 'pod', 'useragent', 'verb,resource', 'namespace', 'httpstatus,node,user'];
  it.each(FILTERS.map((filter, index) => [groupings[index % groupings.length], ...filter] as const))(
    '--by %s %s',
    async (by, flags, predicate) => {
      const { rows } = JSON.parse(await runCommand(`top --by=${by} -o json ${flags}`));
      const metrics = rows.map((row) => [
        JSON.stringify(by.split(',').map((key) => row[key])),
        [row.count, row.share, row.errors, row.p50Ms, row.p99Ms, row.histogram.reduce((sum, count) => sum + count)],
      ]);
      expect(Object.fromEntries(metrics)).toEqual(computeReferenceTop(requests.filter(predicate), by.split(',')));
      expect(rows.map(({ count }) => count)).toEqual(rows.map(({ count }) => count).sort((a, b) => b - a));
    },
  );

  it('`requests -o top` prints the same output as `top`', async () => {
    expect(await runCommand('requests --failed-only -otop --by user')).toBe(
      await runCommand('top --failed-only --limit 10'),
    );
    expect(await runCommand('requests -o=top=3 --by=verb')).toBe(await runCommand('top --by verb --limit 3'));
  });
});
