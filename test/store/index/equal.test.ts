/** Every command prints identical output with and without an index. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import * as library from '../../../src/index.ts';
import { getFixturePath, spawnInquest } from '../../support/cli.ts';
import {
  createSeries,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  serializeFile,
  toIsoTime,
  writeGather,
} from '../../support/gather.ts';
import { BUNDLE, createIndexDirectory, INSTALLER, WEB } from './support.ts';

const CHECKS = `checks:
  - { name: synced, title: it syncs, when: [{ logs: { grep: "synced service shop/front" } }] }
  - { name: reads, title: it reads, when: [{ requests: { verb: get }, per: user, atLeast: 2 }] }`;

function createArchive(files) {
  const archive = join(writeGather(), 'bundle.tar.gz');
  execFileSync('tar', ['-czf', archive, '-C', writeGather(files), '.']);
  return archive;
}

const CORRUPT_BUNDLE = {
  ...BUNDLE,
  [getAuditPath()]: serializeFile(BUNDLE[getAuditPath()]).slice(0, -90),
  [getLogPath(WEB)]: `${serializeFile(BUNDLE[getLogPath(WEB)])}${'\0'.repeat(64)}\n`,
  'namespaces/shop/core/pods.yaml': 'apiVersion: v1\nkind: PodList\nitems:\n- apiVersion: v1\n  kind: [\n',
};

const listFixtureFiles = (name: string) =>
  readdirSync(getFixturePath(name)).map((file) => getFixturePath(`${name}/${file}`));

const INPUTS = {
  'a directory': () => [writeGather(BUNDLE)],
  'an archive': () => [createArchive(BUNDLE)],
  'a corrupt directory': () => [writeGather(CORRUPT_BUNDLE)],
  'a truncated archive': () => {
    const archive = createArchive(CORRUPT_BUNDLE);
    truncateSync(archive, Math.floor(statSync(archive).size * 0.8));
    return [archive];
  },
  'single files': () => {
    const root = writeGather(BUNDLE);
    return [getAuditPath(), getLogPath(INSTALLER)].map((file) => join(root, file));
  },
  'pastes and exports': () => [...listFixtureFiles('forms/logs').slice(0, 20), getFixturePath('forms/damaged')],
  'objects and Events': () => ['dead-node', 'service-race', 'slow-etcd'].map((name) => getFixturePath(`cases/${name}`)),
};

const createArgsArbitrary = (...lines: string[]) =>
  fc.constantFrom(...lines.map((line) => line.split(' ').filter(Boolean)));
const aroundArgs = fc.integer({ min: -100, max: 1300 }).map((time) => ['--around', toIsoTime(time), '--window', '20s']);
const timeArgs = fc.oneof(createArgsArbitrary('', '', '--last 3m', '--around 09:33', '--after 09:41'), aroundArgs);
const formatArgs = createArgsArbitrary('', '-o json');

function createCommandArbitraries(configDirectory: string) {
  const policy = createArgsArbitrary(
    '',
    '',
    `--checks ${configDirectory}/checks.yaml`,
    `--config ${configDirectory}/config.yaml`,
  );
  const requests = createArgsArbitrary(
    '',
    '--name checkout',
    '--user jdoe',
    '--verb get --name c3',
    '--uri *pods*',
    '--name chekout',
    '-s ResponseComplete',
  );
  return {
    analyze: [
      policy,
      createArgsArbitrary('', '--all', '-o json', '-o html', '-o junit', '-n infra', '--skip-rule hotloop'),
    ],
    timeline: [
      createArgsArbitrary('svc/checkout -n shop', 'svc/front', 'configmaps/c*', 'nodes/*', 'pods/absent'),
      policy,
      timeArgs,
      formatArgs,
    ],
    top: [createArgsArbitrary('', '--by verb,object', '--by minute', '--sort p99'), requests, timeArgs, formatArgs],
    requests: [
      requests,
      timeArgs,
      createArgsArbitrary('--limit 40', '--limit 40 -o json', '-o wide --sort duration --limit 5'),
    ],
    logs: [
      createArgsArbitrary(
        '',
        '--pod web-*',
        '-n infra',
        '--level error',
        '--user *:installer',
        '--pod wb',
        '--summary',
      ),
      timeArgs,
      formatArgs,
    ],
    events: [createArgsArbitrary('', '--summary', '--type Warning'), formatArgs],
    get: [createArgsArbitrary('pods', 'nodes --unhealthy'), formatArgs],
    leaders: [timeArgs, formatArgs],
    sources: [createArgsArbitrary('--all', '-n shop'), timeArgs, formatArgs],
  };
}

test.each(Object.entries(INPUTS))('output is identical with an index of %s', async (name, createInputs) => {
  const inputs = createInputs();
  const { run } = createIndexDirectory();
  const configDirectory = writeGather({
    'checks.yaml': CHECKS,
    'config.yaml': 'rules: { delete-recreate-race: { severity: info } }',
  });
  expect((await run(['index', '-j', '1', ...inputs])).code).toBe(0);
  const inputVariants = [inputs, inputs.map((input) => relative('.', input)), inputs.toReversed()];
  for (const [command, flags] of Object.entries(createCommandArbitraries(configDirectory))) {
    const argsArbitrary = fc.tuple(
      ...flags,
      createArgsArbitrary('', '', '--redact'),
      fc.constantFrom(...inputVariants),
    );
    const equalityProperty = fc.property(argsArbitrary, async (args) => {
      const argv = [command, ...args.flat(), '-j', '1'];
      const unindexed = await run([...argv, '--no-index']);
      expect(unindexed.stderr).not.toMatch(/unknown option|is invalid|bug/);
      expect(await run(argv)).toEqual(unindexed);
    });
    await fc.assert(equalityProperty, {
      seed: name.length + command.length,
      numRuns: 2,
      endOnFailure: true,
    });
  }
});

test('any time window of a log is the same with and without an index', async () => {
  const root = writeGather({ [getLogPath(WEB)]: BUNDLE[getLogPath(WEB)] });
  const { directory: indexDir } = createIndexDirectory();
  await library.index([root], { indexDir });
  for (let time = -90; time < 1300; time += 30) {
    const options = { around: toIsoTime(time), window: '15s', indexDir, jobs: 1 };
    expect(await library.logs([root], options)).toEqual(await library.logs([root], { ...options, index: false }));
  }
});

test.each([400, 700])('a timeline is the same when its object is among %i repeated errors', async (count) => {
  const errors = createSeries(count, 1, (time) => formatKlogLine(time, 'E', 'could not sync service shop/checkout'));
  const root = writeGather({
    [getLogPath(WEB)]: [...errors, ...createSeries(300, 1, (time) => formatKlogLine(time, 'I', 'idle'), count)],
  });
  const { directory: indexDir } = createIndexDirectory();
  await library.index([root], { indexDir });
  const runQuery = (index: boolean) => library.timeline('svc/checkout', [root], { all: true, indexDir, index });
  const indexed = await runQuery(true);
  expect(indexed.stories[0].entries).toHaveLength(count);
  expect(indexed).toEqual(await runQuery(false));
});

test('a timeline is the same wherever its lines fall within a burst or a multi-line entry', async () => {
  const createPlainLine = (text) => (time) => `${toIsoTime(time)} ${text}`;
  const line = fc.constantFrom(
    (time) => formatKlogLine(time, 'I', 'idle'),
    (time) => formatKlogLine(time, 'I', 'synced service shop/web'),
    (time) => formatKlogLine(time, 'I', 'the web of service "web-2" and "web"'),
    (time) => formatKlogLine(time, 'E', 'installer pod failed: {'),
    ...['  service=web', '\tmain.go:12', 'panic: no service "web"', ''].map(createPlainLine),
  );
  const lines = fc.array(fc.tuple(fc.constantFrom(0.001, 0.009, 0.03, 2, 70), line), {
    minLength: 150,
    maxLength: 300,
  });
  const equalityProperty = fc.property(lines, async (steps) => {
    let time = 0;
    const log = steps.map(([delay, createLine]) => createLine((time += delay)));
    const [root, { directory: indexDir }] = [writeGather({ [getLogPath(WEB)]: log }), createIndexDirectory()];
    await library.index([root], { indexDir });
    const runQuery = (index) => library.timeline('svc/web', [root], { namespace: 'shop', all: true, indexDir, index });
    const indexed = await runQuery(true);
    expect(indexed.stories[0].totals.logEntries).toBeGreaterThan(10);
    expect(indexed).toEqual(await runQuery(false));
  });
  await fc.assert(equalityProperty, { seed: 1, numRuns: 10, endOnFailure: true });
});

async function expectSameTimeline(files) {
  const [root, { directory: indexDir }] = [writeGather(files), createIndexDirectory()];
  await library.index([root], { indexDir, jobs: 1 });
  const options = { namespace: 'shop', all: true, indexDir, jobs: 1 };
  for (const subject of ['svc/web', 'svc/web-2']) {
    const unindexed = await library.timeline(subject, [root], { ...options, index: false });
    expect(unindexed.stories[0].totals.logEntries).toBeGreaterThan(0);
    expect(await library.timeline(subject, [root], options)).toEqual(unindexed);
  }
}

const LINE_WITH_BOTH_NAMES = formatKlogLine(0, 'I', 'synced service shop/web and service shop/web-2');

test.each([
  ['a container', getLogPath(WEB), toIsoTime],
  [
    'a journal',
    'nodes/w-1/w-1_logs_kubelet.log',
    (time) => `Mar 04 ${toIsoTime(time).slice(11, 26)} w-1 kubenswrapper[7]:`,
  ],
])(
  'a timeline is the same however a JSON envelope in the log of %s escapes the name',
  async (_, file, formatPrefix) => {
    const before = fc.constantFrom('\\t', '\\n ', '\\u003d', '\\u0022', ' shop\\/', '=\\u001b[1m');
    const name = fc.constantFrom('web', 'web-2', 'w\\u0065b', 'web\\u002d2', 'web\\u001b[0m-2');
    const after = fc.constantFrom('', '\\t', '\\u0022', '\\u001b[0m');
    const equalityProperty = fc.property(fc.tuple(before, name, after), async (encodedParts) => {
      const text = formatKlogLine(9, 'I', `in shop, service${encodedParts.join('')} synced`).replace(/^\S+ /, '');
      const envelope = `{"log":"${text}\\n","stream":"stderr","time":"${toIsoTime(9)}"}`;
      await expectSameTimeline({
        [getLogPath(INSTALLER)]: [LINE_WITH_BOTH_NAMES],
        [file]: [`${formatPrefix(9)} ${envelope}`],
      });
    });
    await fc.assert(equalityProperty, { seed: 1, numRuns: 15, endOnFailure: true });
  },
);

test("a timeline is the same when a log's timestamps go backwards", async () => {
  const line = fc.constantFrom(
    (time) => formatKlogLine(time, 'I', `idle ${'x'.repeat(200)}`),
    (time) => formatKlogLine(time, 'I', 'synced service shop/web'),
    (time) => formatKlogLine(time, 'F', 'no service shop/web-2'),
    (time) => formatKlogLine(time - 3, 'I', 'late for service shop/web'),
    (time) => `${toIsoTime(time)} service shop/web, service shop/web-2`,
  );
  const lines = fc.array(fc.tuple(fc.constantFrom(40, 50, 59.995, 60.005, 61, 70), line), { minLength: 100 });
  const equalityProperty = fc.property(lines, async (steps) => {
    const log = steps.map(([time, createLine], index) => createLine(time + 60 * Math.floor(index / 40)));
    await expectSameTimeline({ [getLogPath(WEB)]: [LINE_WITH_BOTH_NAMES, ...log] });
  });
  await fc.assert(equalityProperty, { seed: 1, numRuns: 10, endOnFailure: true });
});

test('a timeline includes entries that occur only in a journal', async () => {
  const [root, { directory: indexDir }] = [writeGather(BUNDLE), createIndexDirectory()];
  await library.index([root], { indexDir });
  for (const [subject, isInJournal] of [
    ['svc/checkout', true],
    ['svc/front', false],
  ]) {
    const runQuery = (index: boolean) => library.timeline(subject, [root], { all: true, indexDir, index, jobs: 1 });
    const indexed = await runQuery(true);
    expect(JSON.stringify(indexed).includes('_logs_kubelet')).toBe(isInJournal);
    expect(indexed).toEqual(await runQuery(false));
  }
});

test('a timeline is the same when a long journal is only searched for the name', async () => {
  const messages = [
    ['I', 'SyncLoop (probe) succeeded'],
    ['I', 'synced service shop/web'],
    ['E', 'failed to sync service shop/web-2: timeout'],
    ['E', 'failed to sync service shop/other: timeout'],
    ['E', 'Operation cannot be fulfilled on services "web": the object has been modified; please try again'],
    ['I', 'started\nwith service shop/web-2 on a continuation line'],
  ];
  const entries = await fc.sample(fc.tuple(fc.constantFrom('w-1', 'w-2'), fc.constantFrom(...messages)), {
    seed: 1,
    numRuns: 6000,
  });
  const journal = entries.flatMap(([host, [level, message]], index) => {
    const prefix = `Mar 04 ${toIsoTime(index / 10).slice(11, 26)} ${host} kubenswrapper[7]: `;
    const text = formatKlogLine(index / 10, level, message).replace(/^\S+ /, '');
    return text.split('\n').map((line) => prefix + line);
  });
  await expectSameTimeline({
    [getLogPath(WEB)]: [LINE_WITH_BOTH_NAMES],
    'host_service_logs/masters/kubelet_service.log': journal,
  });
});

test('the hints for an empty result are the same', async () => {
  // The added spaces force these lines onto the slow parser.
  const spaced = BUNDLE[getAuditPath()].map((event) => JSON.stringify(event).replaceAll('":', '": '));
  const [root, { directory: indexDir }] = [writeGather({ [getAuditPath()]: spaced }), createIndexDirectory()];
  await library.index([root], { indexDir });
  const runQuery = (index: boolean) => library.requests([root], { verb: 'patch', indexDir, index });
  const unindexed = await runQuery(false);
  expect(unindexed.notes.join()).toContain('no verb "patch"');
  expect(await runQuery(true)).toEqual(unindexed);
});

test('a query reads only the input bytes that it needs', async () => {
  const { [getLogPath(INSTALLER)]: installerLog, [getLogPath(WEB)]: webLog, [getAuditPath()]: audit } = BUNDLE;
  const rotated = Object.entries(BUNDLE).filter(([name]) => name.endsWith('.log.gz'));
  const root = writeGather({
    [getLogPath(INSTALLER)]: installerLog,
    [getLogPath(WEB)]: webLog,
    [getAuditPath()]: audit,
    ...Object.fromEntries(rotated),
  });
  const { directory: indexDir } = createIndexDirectory();
  await library.index([root], { indexDir });
  const getBytesRead = async (runQuery, options = {}) => {
    let bytes = 0;
    await runQuery([root], { ...options, indexDir, onProgress: (_read, total) => (bytes = total) });
    return bytes;
  };
  for (const runQuery of [
    library.analyze,
    library.top,
    library.requests,
    library.leaders,
    library.events,
    library.sources,
  ])
    expect(await getBytesRead(runQuery)).toBe(0);
  expect(await getBytesRead(library.analyze, { redact: true, skipRules: ['hotloop'] })).toBe(0);
  expect(await getBytesRead(library.logs, { pod: 'web-*' })).toBe(serializeFile(webLog).length);
  expect(await getBytesRead(library.logs, { pod: 'web-*', around: toIsoTime(600) })).toBeLessThan(
    serializeFile(webLog).length / 2,
  );
  expect(await getBytesRead(library.requests, { name: 'checkout', uri: '*services*' })).toBe(rotated[0][1].length);
});

test('output is the same from another working directory, and for diff and export', async () => {
  const root = writeGather(BUNDLE);
  const { directory, run } = createIndexDirectory();
  await run(['index', root]);
  const runFromParentDirectory = (...flags) =>
    spawnInquest(['-o', 'json', `./${basename(root)}/`, '--index-dir', directory, ...flags], { cwd: dirname(root) })
      .finished;
  const [indexed, unindexed] = await Promise.all([runFromParentDirectory(), runFromParentDirectory('--no-index')]);
  expect(indexed).toEqual(unindexed);
  expect(JSON.parse(indexed.stdout).findings[0].next).toContain(` ./${basename(root)}/`);

  expect(await run(['diff', root, root, '-o', 'json'])).toEqual(
    await run(['diff', root, root, '-o', 'json', '--no-index']),
  );
  const readExportedFiles = async (index: boolean) => {
    const { files } = await library.exportCase([root], { to: writeGather(), indexDir: directory, index });
    return files.map(({ path }) => readFileSync(path).toString('base64'));
  };
  expect(await readExportedFiles(true)).toEqual(await readExportedFiles(false));
});
