import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { constants, gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { analyze, diff, InquestError } from '../../src/index.ts';
import { fractionArbitrary } from '../fuzz/settings.ts';
import { createTar, createTempDirectory, gzipContent } from '../support/archives.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { createTimestampFile } from '../support/elections.ts';
import { createSeries, createWorkload, formatKlogLine, getLogPath, writeGather } from '../support/gather.ts';
import {
  createAlertsFile,
  createCondition,
  createEvent,
  createNode,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createWaitingStatus,
  NOW,
} from '../support/objects.ts';
import { parseXmlElements } from '../support/xml.ts';

const STUCK = createWaitingStatus('ImagePullBackOff', 30, 'Back-off pulling image "registry.example/app:1"');
const SHOP_PODS = 'namespaces/shop/core/pods.yaml';
const BILLING_PODS = 'namespaces/billing/core/pods.yaml';

const createList = (items, kind = 'List') => ({ apiVersion: 'v1', items, kind, metadata: { resourceVersion: '' } });
const toYaml = (value) => dump(value, { noRefs: true, skipInvalid: true });
const toListYaml = (...items) => toYaml(createList(items));
const writeBundle = (files) => writeGather({ ...files, ...createTimestampFile(NOW) });
const writeFile = (name, content) => join(createTempDirectory({ [name]: content }), name);
const createReadyNode = (name) => createNode(name, [createCondition('Ready', 'True', 900)]);

function readFixtureFiles(name) {
  const root = getFixturePath(`cases/${name}`);
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name)).sort();
  return Object.fromEntries(paths.map((path) => [relative(root, path), readFileSync(path)]));
}

describe.each(['evidence', 'report'])('when the second input is %s', (kind) => {
  async function getChanges(beforeFiles, afterFiles) {
    const input = writeBundle(afterFiles);
    const after = kind === 'report' ? writeFile('report.json', JSON.stringify(await analyze([input]))) : input;
    return (await diff(writeBundle(beforeFiles), after)).findings;
  }
  const getStatuses = async (...sides) => (await getChanges(...sides)).map(({ status }) => status);
  const otherPod = createPod('billing/ledger', createRunningStatus());
  const sibling = createPod('shop/web', createRunningStatus(), { suffix: 'zzzzz' });

  test.each([
    ['lacks the namespace', { [BILLING_PODS]: toListYaml(otherPod) }, 'not-observable'],
    ['lacks the kind', { 'nodes.yaml': toListYaml(createReadyNode('a')) }, 'not-observable'],
    ['has only the file of another pod', { 'pod.yaml': toYaml(sibling) }, 'not-observable'],
    [
      'has a truncated JSON list',
      { 'pods.json': JSON.stringify(createList([sibling, sibling])).slice(0, -200) },
      'not-observable',
    ],
    [
      'has a YAML list truncated between items',
      { 'pods.yaml': toListYaml(sibling, otherPod).replace(/^kind: List.*/ms, '') },
      'not-observable',
    ],
    [
      'has a YAML list truncated inside a line',
      { 'pods.yaml': toYaml({ apiVersion: 'v1', kind: 'List', items: [sibling] }).slice(0, -3) },
      'not-observable',
    ],
    ['has the pod, running', { 'pod.yaml': toYaml(createPod('shop/web', createRunningStatus())) }, 'fixed'],
    ['has a YAML list without the pod', { [SHOP_PODS]: toListYaml(sibling) }, 'fixed'],
    ['has a JSON list without the pod', { 'pods.json': JSON.stringify(createList([sibling]), null, 2) }, 'fixed'],
    ['has a one-line JSON list without the pod', { 'pods.json': JSON.stringify(createList([sibling])) }, 'fixed'],
    [
      'has an empty list',
      { [SHOP_PODS]: toYaml(createList([], 'PodList')), [BILLING_PODS]: toListYaml(otherPod) },
      'fixed',
    ],
    [
      'has a table without the pod',
      {
        'pods.txt':
          'NAMESPACE   NAME   READY   STATUS    RESTARTS   AGE\nshop        cart   1/1     Running   0          5h\n',
      },
      'fixed',
    ],
  ])('and %s', async (_title, files, status) => {
    expect(await getStatuses({ [SHOP_PODS]: toListYaml(createPod('shop/web', STUCK)) }, files)).toEqual([status]);
  });

  test('each object of a finding is judged by its own namespace', async () => {
    const before = { 'pods.yaml': toListYaml(createPod('shop/web', STUCK), createPod('billing/ledger', STUCK)) };
    expect(await getChanges(before, { [BILLING_PODS]: toListYaml(otherPod) })).toMatchObject([
      { status: 'not-observable', objects: [{ namespace: 'shop' }], reason: expect.stringContaining('namespace shop') },
      { status: 'fixed', objects: [{ namespace: 'billing' }] },
    ]);
  });

  test('a node needs its own file, where each node has one', async () => {
    const toFiles = (...nodes) =>
      Object.fromEntries(
        nodes.map((each) => [`cluster-scoped-resources/core/nodes/${each.metadata.name}.yaml`, toYaml(each)]),
      );
    const before = toFiles(createUnreachableNode('a'), createReadyNode('b'));
    expect(await getStatuses(before, toFiles(createReadyNode('b')))).toEqual(['not-observable']);
    expect(await getStatuses(before, toFiles(createReadyNode('a')))).toEqual(['fixed']);
  });

  test('a finding from Events needs the Events of its namespace', async () => {
    const before = { 'events.yaml': toListYaml(createEvent(sibling, 'FailedScheduling', '0/3 nodes are available')) };
    const toEvents = (subject) => ({
      'events.yaml': toListYaml(createEvent(subject, 'Pulled', 'pulled', { type: 'Normal' })),
    });
    expect(await getStatuses(before, toEvents(otherPod))).toEqual(['not-observable']);
    expect(await getStatuses(before, toEvents(createPod('shop/cart', createRunningStatus())))).toEqual(['fixed']);
  });

  test('an alert needs the list of alerts', async () => {
    const nodes = { 'nodes.yaml': toListYaml(createReadyNode('a')) };
    const before = { ...nodes, ...createAlertsFile(['DiskFull', 'critical', {}]) };
    expect(await getStatuses(before, nodes)).toEqual(['not-observable']);
    expect(await getStatuses(before, { ...nodes, ...createAlertsFile(['Watchdog', 'none', {}]) })).toEqual(['fixed']);
  });

  test('a crash needs a log of its workload without parse errors', async () => {
    const path = getLogPath(createWorkload('web'));
    const lines = createSeries(61, 60, (at) => formatKlogLine(at, 'I', 'synced')).join('\n');
    const before = { [path]: `${lines}\n${formatKlogLine(3600, 'F', 'cannot start')}\n` };
    expect(await getStatuses(before, { [path]: `${lines}\n` })).toEqual(['fixed']);
    expect(await getStatuses(before, { [path]: `${lines}\n${'\0'.repeat(4096)}` })).toEqual(['not-observable']);
  });
});

describe('a truncated archive', () => {
  const archive = gzipContent(createTar(readFixtureFiles('dead-node')));
  const writeTruncated = () => writeFile('after.tar.gz', archive.subarray(0, archive.length * 0.7));

  test.each(['text', 'json', 'markdown', 'junit'])('exits 2 on either side, and is named in %s', async (format) => {
    const sides = [getFixturePath('cases/dead-node'), writeTruncated()];
    for (const inputs of [sides, sides.toReversed()]) {
      const { code, stdout } = await runInquest(['diff', ...inputs, '-o', format]);
      expect(stdout.replace(/\s+/g, ' ')).toContain('the rest of the archive is lost');
      expect(code).toBe(2);
    }
  });

  const pods = [createPod('shop/cart', createRunningStatus()), createPod('shop/web', STUCK)];
  const table = 'NAMESPACE   NAME   READY   STATUS             RESTARTS   AGE\n'.concat(
    'shop        cart   1/1     Running            0          5h\n',
    'shop        web    0/1     ImagePullBackOff   0          5h\n',
  );
  test.each([
    ['pods.txt', table, table.lastIndexOf('shop ')],
    ...[toYaml({ apiVersion: 'v1', kind: 'List', items: pods })].map((yaml) => [
      'pods.yaml',
      yaml,
      yaml.lastIndexOf('  - apiVersion'),
    ]),
  ])('does not give fixed if %s ends at a line end', async (name, text, length) => {
    const complete = createTar({ [name]: text, 'other.log': formatKlogLine(NOW, 'I', 'ok').repeat(500) });
    const prefix = complete.subarray(0, 512 + length);
    const gzipPrefix = (bytes) => gzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH });
    for (const after of [
      writeFile('after.tar', prefix),
      writeFile('after.tar', Buffer.concat([prefix], complete.length)),
      writeFile('after.tar.gz', gzipPrefix(prefix)),
      writeFile('after.tar', createTar({ [`${name}.gz`]: gzipPrefix(text.slice(0, length)) })),
    ]) {
      const { findings } = await diff(writeFile('before.tar', complete), after);
      expect(findings.map(({ status }) => status)).toEqual(['not-observable']);
    }
  });

  test('is an error in JUnit', async () => {
    const { stdout } = await runInquest(['diff', getFixturePath('cases/dead-node'), writeTruncated(), '-o', 'junit']);
    expect(parseXmlElements(stdout)[0].attributes).toMatchObject({ errors: '1' });
  });

  test('exits 2 as a saved report too, and 0 with --fail-on none', async () => {
    const report = writeFile('report.json', JSON.stringify(await analyze([writeTruncated()])));
    expect((await runInquest(['diff', getFixturePath('cases/dead-node'), report])).code).toBe(2);
    expect((await runInquest(['diff', getFixturePath('cases/dead-node'), report, '--fail-on', 'none'])).code).toBe(0);
  });
});

describe('truncating the second input never gives fixed', () => {
  /** Asserts the property, and returns the statuses that occurred. */
  async function checkTruncations(name, content) {
    const before = writeFile('before.json', JSON.stringify(await analyze([writeFile(name, content)])));
    const seen = new Set();
    await fc.assert(
      fc.property(fractionArbitrary, async (fraction) => {
        const after = writeFile(name, content.subarray(0, content.length * fraction));
        const { findings } = await diff(before, after).catch((error) => {
          if (error instanceof InquestError) return { findings: [] };
          throw error;
        });
        for (const { status } of findings) seen.add(status);
        expect(findings.filter(({ status }) => status === 'fixed')).toEqual([]);
      }),
      { seed: 1, numRuns: 30 },
    );
    return seen;
  }
  const items = [
    createPod('shop/cart', createRunningStatus()),
    createReadyNode('b'),
    createPod('shop/web', STUCK),
    createUnreachableNode('a'),
  ];

  test.each(['dead-node', 'broken-workloads', 'failed-operator'])('%s as tar and tar.gz', async (name) => {
    const archive = createTar(readFixtureFiles(name));
    expect(await checkTruncations('input.tar', archive)).toContain('not-observable');
    expect(await checkTruncations('input.tar.gz', gzipContent(archive))).toContain('not-observable');
  });

  test.each([
    ['objects.json', JSON.stringify(createList(items), null, 2)],
    ['objects.yaml', toListYaml(...items)],
  ])('%s', async (name, text) => {
    expect(await checkTruncations(name, Buffer.from(text))).toContain('not-observable');
  });
});
