import { PassThrough } from 'node:stream';
import { parse } from 'csv-parse/sync';
import { describe, expect, it, vi } from 'vitest';
import { compareStrings } from '../../src/util/format-text.ts';
import { runInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  writeGather,
} from '../support/gather.ts';

const web = createWorkload('web');
const createGetEvent = (time, options = {}, actor = web) =>
  createAuditEvent(time, actor, 'get', 'pods shop/web-0', options);
const createWatchEvent = (time, stage, took) => createAuditEvent(time, web, 'watch', 'pods shop/', { stage, took });
const runCommand = (commandLine, stdin, options = {}) => runInquest(commandLine.split(' '), { stdin, ...options });

async function listRequests(flags, files) {
  const { stdout } = await runInquest([
    'requests',
    '-o',
    'csv',
    ...flags.split(' ').filter(Boolean),
    writeGather(files),
  ]);
  return parse(stdout, { columns: true });
}

describe.each(['', '--unordered'])('a request counts once %s', (order) => {
  const stages = [
    createWatchEvent(0, 'RequestReceived', 0),
    createWatchEvent(0, 'ResponseStarted', 0.01),
    createWatchEvent(0, 'ResponseComplete', 300),
    createWatchEvent(1, 'ResponseStarted', 0.01),
    createGetEvent(2, { stage: 'ResponseStarted', code: 401 }),
    createGetEvent(3, { stage: 'RequestReceived' }),
  ];
  const listStages = async (flags, files) =>
    (await listRequests(`${order} ${flags}`, files))
      .map(({ time, stage }) => `${time.slice(17, 19)} ${stage}`)
      .sort(compareStrings);

  it('at its last stage, regardless of duplicates and their order', async () => {
    const files = { [getAuditPath()]: stages, [`copy/${getAuditPath()}`]: stages.toReversed() };
    expect(await listStages('', files)).toEqual(['00 ResponseComplete', '01 ResponseStarted', '02 ResponseStarted']);
  });

  it('and is not matched by an earlier stage that passes the filter', async () => {
    expect(await listStages('--duration 1s --verb watch', { [getAuditPath()]: stages })).toEqual([
      '01 ResponseStarted',
    ]);
  });

  it('unless stages are specified', async () => {
    const lines = await listStages('--stage requestreceived,ResponseComplete', { [getAuditPath()]: stages });
    expect(lines).toEqual(['00 RequestReceived', '00 ResponseComplete', '03 RequestReceived']);
  });

  it('when an aggregated server logged it too', async () => {
    const createRouteEvent = (time, name) =>
      createAuditEvent(time, web, 'create', `routes.route.openshift.io shop/${name}`, { auditID: 'one' });
    const files = {
      [getAuditPath()]: [createRouteEvent(0, '')],
      'audit_logs/openshift-apiserver/master-0-audit.log': [createRouteEvent(0.002, 'web')],
    };
    expect(await listStages('', files)).toHaveLength(1);
    expect(await listStages('--name web', files)).toHaveLength(1);
  });
});

it('finds pod security violations', async () => {
  const annotations = { 'pod-security.kubernetes.io/audit-violations': 'would violate' };
  const creates = ['pods shop/a', 'deployments.apps shop/b'].map((object) =>
    createAuditEvent(0, web, 'create', object, { annotations }),
  );
  const listNames = async (flags) =>
    (await listRequests(flags, { 'audit.log': [...creates, createGetEvent(1)] }))
      .map(({ name }) => String(name))
      .sort(compareStrings);
  expect(await listNames('--podsecurityviolations all')).toEqual(['a', 'b']);
  expect(await listNames('--podsecurityviolations pod')).toEqual(['a']);
});

it('reports statistics for each latency annotation', async () => {
  const slowRequests = createSeries(10, 1, (time) =>
    createGetEvent(time, { annotations: { 'apiserver.latency.k8s.io/etcd': `${time + 1}s` } }),
  );
  const { stdout } = await runCommand('requests -o stats', slowRequests);
  expect(stdout.split('\n')[1].split(/  +/)).toEqual([
    'apiserver.latency.k8s.io/etcd',
    '10',
    '10 s',
    '1.0 s',
    '5.5 s',
    '9.0 s',
  ]);
});

it.each(['requests', 'top'])('%s keeps formulas and quotes as text in CSV', async (command) => {
  const user = '=HYPERLINK("http://example.com","x")';
  const { stdout } = await runCommand(`${command} -o csv`, [createGetEvent(0, {}, { user })]);
  expect(parse(stdout, { columns: true })[0].user).toBe(`'${user}`);
});

it('sorts by the --sort column before applying --limit', async () => {
  const events = [
    ...createSeries(3, 1, (time) => createGetEvent(time)),
    createGetEvent(4, { took: 2 }, { user: 'slow' }),
    createGetEvent(5, { code: 500 }, { user: 'failing' }),
  ];
  const getTopRows = async (sort) =>
    JSON.parse((await runCommand(`top -o json --limit 1 --sort ${sort}`, events)).stdout).rows;
  expect(await getTopRows('p99')).toMatchObject([{ user: 'slow', p99Ms: 2000 }]);
  expect(await getTopRows('error-rate')).toMatchObject([{ user: 'failing', errorRate: 1 }]);
  expect(await getTopRows('count')).toMatchObject([{ user: web.user, count: 3, perSecond: 3 / 6 }]);
});

it('formats and parses times in the --tz time zone', async () => {
  const { stdout } = await runCommand(
    'requests --tz Asia/Tokyo --around 18:30:20 --window 1s',
    createSeries(4, 10, (time) => createGetEvent(time)),
  );
  expect(stdout.match(/\d\d:\d\d:\d\d/g)).toEqual(['18:30:20']);
});

it.each(['requests', 'top', 'top --by user,object'])(
  '%s fits a narrow terminal, and never truncates piped output',
  async (commandLine) => {
    const actor = createWorkload('operator', 'a-namespace-with-quite-a-long-name-indeed');
    const events = [createGetEvent(0, {}, actor)];
    const narrow = await runCommand(`${commandLine} --color never`, events, { columns: 80 });
    expect(narrow.stdout.split('\n').filter((line) => line.length > 80)).toEqual([]);
    expect((await runCommand(commandLine, events)).stdout).toContain(actor.user);
  },
);

it.each([
  ['requests --after teatime', '2025-03-04T09:30:00Z'],
  ['requests --duration 5', '500ms'],
  ['requests --http-status-code 40', '5xx'],
  ['requests --resource pods/status', 'deployments.apps'],
  ['requests --stage Done', 'ResponseComplete'],
  ['requests --user --failed-only', "'web-*'"],
  ['requests -o top=x', 'top=5'],
  ['requests --by user', '-o top --by user'],
  ['requests --unordered --after 09:30', '2025-03-04T09:30:00Z'],
  ['top --by colour', 'httpstatus'],
  ['top --window 5s', '--around 09:30:00'],
  ['top --after 2025-03-05 --before 2025-03-04', '--after 09:30'],
  ['logs --grep (', 'timeout|refused'],
  ['logs --level loud', 'warning'],
  ['timeline checkout', 'svc/checkout'],
  ['analyze --before 99', '09:30:00.040'],
])('rejects `%s` with an example, before opening the input', async (commandLine, example) => {
  const { code, stderr } = await runInquest([...commandLine.split(' '), 'no-such-file']);
  expect([code, stderr]).toEqual([2, expect.stringContaining(example)]);
  expect(stderr).not.toContain('no-such-file');
});

it.each(['requests', 'requests --unordered', 'top', 'logs', 'leaders', 'sources', 'analyze', 'timeline po/web-0'])(
  "%s reports an empty result with the input's time range",
  async (commandLine) => {
    const { code, stderr } = await runCommand(`${commandLine} --after 2025-03-05`, [
      createGetEvent(0),
      formatKlogLine(0, 'I', 'up'),
      createGetEvent(60),
      formatKlogLine(60, 'I', 'down'),
    ]);
    expect(code).toBe(0);
    expect(stderr).toMatch(
      /no .* match after 2025-03-05 00:00:00 UTC; the input covers 2025-03-04 09:30:00 to 09:31:00 UTC/,
    );
  },
);

it('explains how to collect missing evidence', async () => {
  const [top, logs] = [
    await runCommand('top', [formatKlogLine(0, 'I', 'up')]),
    await runCommand('logs', [createGetEvent(0)]),
  ];
  expect([top.code, top.stderr]).toEqual([2, expect.stringContaining('--audit-log-path')]);
  expect([logs.code, logs.stderr]).toEqual([2, expect.stringContaining('cluster-info dump')]);
});

it('aborts a sorted result that exceeds the memory limit, and streams it with --unordered', async ({
  onTestFinished,
}) => {
  const memory = vi.spyOn(process, 'constrainedMemory').mockReturnValue(5_000_000);
  onTestFinished(() => memory.mockRestore());
  const events = createSeries(5000, 0.01, (time) => createGetEvent(time));
  const ordered = await runCommand('requests -o json -j 1', events);
  expect([ordered.code, ordered.stdout.length, ordered.stderr]).toEqual([2, 0, expect.stringContaining('--unordered')]);
  expect((await runCommand('requests -o json -j 1 --unordered', events)).stdout.trimEnd().split('\n')).toHaveLength(
    5000,
  );
});

it('--unordered prints piped events without waiting for more input', async () => {
  const [stdin, stdout] = [new PassThrough(), new PassThrough()];
  const finished = runCommand('requests -o json --unordered', stdin, { stdout });
  const printed = stdout[Symbol.asyncIterator]();
  for (const event of [createGetEvent(0), createGetEvent(1)]) {
    stdin.write(`${JSON.stringify(event)}\n`);
    expect(JSON.parse((await printed.next()).value)).toEqual(event);
  }
  stdin.end();
  expect((await finished).code).toBe(0);
});
