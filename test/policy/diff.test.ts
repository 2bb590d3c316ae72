import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import * as library from '../../src/index.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  writeGather,
} from '../support/gather.ts';
import { writeServiceLoop } from '../support/service-loop.ts';
import { parseXmlElements } from '../support/xml.ts';

const DAY = 86_400;

async function runDiff(before, after, ...flags) {
  const { stdout, stderr, code } = await runInquest(['diff', before, after, '-o', 'json', ...flags]);
  expect(stderr).toBe('');
  return { code, findings: JSON.parse(stdout).findings };
}

const listStatuses = ({ findings }) =>
  findings.map(({ status, objects }) => [status, ...objects.map(({ name }) => name)]);
const saveReport = async (input, ...flags) =>
  join(writeGather({ saved: (await runInquest([input, '-o', 'json', ...flags])).stdout }), 'saved');

function writeCrashLog(actor, seconds, { crashes = true } = {}) {
  const lines = createSeries(seconds / 60 + 1, 60, (time) => formatKlogLine(time, 'I', 'synced'));
  return writeGather({
    [getLogPath(actor)]: [...lines, ...(crashes ? [formatKlogLine(seconds, 'F', 'cannot start')] : [])],
  });
}

test('the Service hotloop is fixed', async () => {
  const { code, stdout } = await runInquest([
    'diff',
    getFixturePath('cases/service-hotloop'),
    getFixturePath('cases/service-hotloop-fixed'),
  ]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^fixed {2}hotloop \(warning\)$/m);
  expect(stdout).toContain('before: 18 in 29 min (37 an hour)\n  after:  none in 29 min\n\n1 fixed\n');
});

test.each(['text', 'markdown'])('one minute of input cannot show the fix, in %s', async (format) => {
  const readAuditLog = gunzipSync(
    readFileSync(getFixturePath('cases/service-hotloop-fixed/audit_logs/kube-apiserver/master-0-audit.log.gz')),
  );
  const stdin = String(readAuditLog)
    .split('\n')
    .filter((line) => /"requestReceivedTimestamp":"[\d-]+T09:30/.test(line))
    .join('\n');
  const { code, stdout } = await runInquest(['diff', '-o', format, getFixturePath('cases/service-hotloop'), '-'], {
    stdin,
  });
  expect(code).toBe(0);
  expect(stdout).toContain('1 not observable');
  expect(stdout.replace(/\s+/g, ' ')).toMatch(/cover only \d\d s, and it takes 13 min to tell/);
  expect(stdout).not.toContain('fixed');
});

test.each([200, 400, 600, 800, 1000, 1200])('an ongoing loop is never reported as fixed in %i s', async (seconds) => {
  const { findings } = await runDiff(writeServiceLoop(['a']), writeServiceLoop(['a'], seconds));
  expect(findings.map(({ status }) => status)).toEqual([seconds < 800 ? 'not-observable' : 'persisting']);
});

test('rates are relative to the covered time, regardless of the day and the pod', async () => {
  const later = writeServiceLoop(['a'], 7200, { from: DAY, by: createWorkload('operator', 'shop', '5d8f7b9c4-zzzzz') });
  expect(await runDiff(writeServiceLoop(['a']), later, '--fail-on', 'info')).toMatchObject({
    code: 0,
    findings: [{ status: 'persisting', before: { count: 18, perHour: 18 }, after: { count: 36, perHour: 18 } }],
  });
});

test('each object has its own status, and only a new one fails the run', async () => {
  const [before, after] = [writeServiceLoop(['a', 'b']), writeServiceLoop(['b', 'c'])];
  const result = await runDiff(before, after);
  expect(listStatuses(result)).toEqual([
    ['new', 'c'],
    ['persisting', 'b'],
    ['fixed', 'a'],
  ]);
  expect(result).toMatchObject({ code: 0, findings: Array(3).fill({ partial: true }) });
  expect((await runDiff(before, after, '--fail-on', 'warning')).code).toBe(1);
});

test('the same object under another workload is another finding', async () => {
  const after = writeServiceLoop(['a'], 3600, { by: createWorkload('other') });
  expect(listStatuses(await runDiff(writeServiceLoop(['a']), after))).toEqual([
    ['new', 'a'],
    ['fixed', 'a'],
  ]);
});

test('an excepted new finding does not fail the run, saved or not', async () => {
  const config = join(writeGather({ config: 'exceptions: [{rule: hotloop, reason: known}]' }), 'config');
  const loop = writeServiceLoop(['a']);
  for (const after of [loop, await saveReport(loop)])
    expect(await runDiff(writeServiceLoop([]), after, '--fail-on', 'info', '--config', config)).toMatchObject({
      code: 0,
      findings: [{ status: 'new', exception: { reason: 'known' } }],
    });
});

test('a fix is not observable without the evidence, the rule or the workload', async () => {
  const [loop, web] = [writeServiceLoop(['a']), createWorkload('web')];
  const getReasons = async (before, after) => (await runDiff(before, after)).findings.map((change) => change.reason);
  const writeHealthyLog = (actor) => writeCrashLog(actor, 3600, { crashes: false });
  expect(await getReasons(loop, writeHealthyLog(web))).toEqual(['audit logs showed it, and the second input has none']);
  expect(await getReasons(loop, await saveReport(loop, '--skip-rule', 'hotloop'))).toEqual([
    'hotloop was not checked in the second input',
  ]);
  expect(await getReasons(writeCrashLog(web, 3600), await saveReport(writeHealthyLog(createWorkload('db'))))).toEqual([
    'the second input has no log of shop/web',
  ]);
  expect((await runDiff(writeCrashLog(web, 3600), writeHealthyLog(web))).findings).toMatchObject([{ status: 'fixed' }]);
});

test('a finding without a pod actor requires the log that showed it', async () => {
  const { findings } = await runDiff(
    getFixturePath('cases/service-race'),
    getFixturePath('cases/service-hotloop-fixed'),
  );
  expect(findings.find(({ rule }) => rule === 'operator-install-failed')).toMatchObject({
    status: 'not-observable',
    reason: 'the second input has no log of lifecycle/installer',
  });
});

test("a node's journal does not substitute for a missing pod log", async () => {
  const lines = createSeries(61, 60, (time) => formatKlogLine(time, 'I', 'synced'));
  const after = writeGather({
    [getLogPath(createWorkload('cart'))]: lines,
    'nodes/worker-0/worker-0_logs_kubelet': lines,
  });
  expect((await runDiff(writeCrashLog(createWorkload('web'), 3600), after)).findings).toMatchObject([
    { status: 'not-observable' },
  ]);
});

test('two short logs a day apart, or one short log with a long one, give insufficient coverage', async () => {
  const readAuditLog = (seconds, from) =>
    readFileSync(join(writeServiceLoop([], seconds, { from }), getAuditPath()), 'utf8');
  const logsADayApart = writeGather({ [getAuditPath()]: readAuditLog(60, 0) + readAuditLog(60, DAY) });
  const unevenLogs = writeGather({
    [getAuditPath()]: readAuditLog(3600, 0),
    [getAuditPath('master-1')]: readAuditLog(60, 3530),
  });
  for (const after of [logsADayApart, unevenLogs])
    expect(listStatuses(await runDiff(writeServiceLoop(['a']), after))).toEqual([['not-observable', 'a']]);
});

test('a finding that was not observable in the baseline is new, with a reason', async () => {
  expect((await runDiff(writeServiceLoop([], 60), writeServiceLoop(['a']))).findings).toMatchObject([
    { status: 'new', before: null, reason: expect.stringContaining('the first input cover only 60 s') },
  ]);
});

test('a saved report compares like its original input, even if redacted, reordered or piped', async () => {
  const [before, after] = [writeServiceLoop(['a', 'b']), writeServiceLoop(['b'])];
  const expected = await runDiff(before, after);
  expect(await runDiff(await saveReport(before, '--redact'), await saveReport(after))).toEqual(expected);
  const saved = Object.entries(JSON.parse(readFileSync(await saveReport(after), 'utf8')));
  const reordered = JSON.stringify(Object.fromEntries(saved.sort(([a], [b]) => (a < b ? -1 : 1))));
  for (const stdin of [reordered, readFileSync(join(after, getAuditPath()))])
    expect(JSON.parse((await runInquest(['diff', before, '-', '-o', 'json'], { stdin })).stdout).findings).toEqual(
      expected.findings,
    );
});

test('unusable inputs exit 2', async () => {
  const loop = writeServiceLoop(['a']);
  const truncatedReport = join(writeGather({ cut: readFileSync(await saveReport(loop), 'utf8').slice(0, 300) }), 'cut');
  const cases: [string[], string][] = [
    [[loop, truncatedReport], 'is not valid JSON'],
    [['-', '-'], 'standard input can be read only once'],
    [[loop, join(loop, 'absent')], 'cannot read'],
    [[loop, loop, '--require', 'logs'], 'pod logs are required, but the second input has none'],
  ];
  for (const [argv, message] of cases)
    expect(await runInquest(['diff', ...argv])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test('a finding persists when one input lacks its namespace', async () => {
  const inputs = ['audit_logs', 'namespaces'].map((directory) => getFixturePath(`cases/service-race/${directory}`));
  for (const [before, after] of [inputs, inputs.toReversed()])
    expect(listStatuses(await runDiff(before, after, '--rule', 'delete-recreate-race'))).toEqual([
      ['persisting', 'checkout-webhook'],
    ]);
});

test('a finding is not reported as fixed if its client sent no request in the current input', async () => {
  const withoutClient = writeServiceLoop([], 3600, { reader: createWorkload('other') });
  const { findings } = await runDiff(writeServiceLoop(['a']), await saveReport(withoutClient));
  expect(findings).toMatchObject([
    { status: 'not-observable', reason: 'operator made no request in the second input' },
  ]);
});

test('each part of a finding has its own count', async () => {
  const writeRaces = (counts) =>
    writeGather({
      [getAuditPath()]: Object.entries(counts).flatMap(([name, count]) =>
        createSeries(count, 60, (time) => [
          createAuditEvent(time, createWorkload('installer'), 'delete', `services shop/${name}`),
          createAuditEvent(time + 0.02, createWorkload('installer'), 'create', `services shop/${name}`, { code: 409 }),
          createAuditEvent(time + 5, createWorkload('installer'), 'create', `services shop/${name}`),
        ]).flat(),
      ),
    });
  const { findings } = await runDiff(writeRaces({ a: 3, b: 2 }), writeRaces({ a: 3, b: 4, c: 1 }));
  const counts = findings.map(({ status, before, after }) => [status, before?.count ?? 0, after.count]);
  expect(counts).toEqual([
    ['new', 0, 1],
    ['persisting', 5, 7],
  ]);
});

test('JUnit reports new findings as failures, and --report writes it in addition to the text', async () => {
  const path = join(writeGather(), 'diff.xml');
  const argv = [
    'diff',
    writeServiceLoop(['a']),
    writeServiceLoop(['b']),
    '--fail-on',
    'warning',
    '--report',
    `junit=${path}`,
  ];
  expect((await runInquest(argv)).stdout).toContain('1 new, 1 fixed');
  const xml = readFileSync(path, 'utf8');
  expect(parseXmlElements(xml)[0].attributes).toMatchObject({ tests: '2', failures: '1' });
  expect(xml).toMatch(/name="hotloop services shop\/b"><failure/);
});

describe('--last', () => {
  /** Writes a two-hour audit log in which the Service is rewritten only during the first hour. */
  function writeStoppedLoop(reader = createWorkload('operator')) {
    const createWrite = (time) =>
      createAuditEvent(time, createWorkload('operator'), 'update', 'services shop/a', { resourceVersion: '7' });
    const reads = createSeries(361, 20, (time) => createAuditEvent(time, reader, 'get', 'pods shop/web'), DAY);
    return writeGather({ [getAuditPath()]: [...reads, ...createSeries(18, 200, createWrite, DAY + 1)] });
  }
  const listOutcomes = async (...args) =>
    (await runDiff(...args)).findings.map(({ status, reason: getReasons }) => getReasons ?? status);

  test("counts back from each input's own end, and requires a long enough absence within that interval", async () => {
    const [before, after] = [writeServiceLoop(['a']), writeStoppedLoop()];
    expect(await listOutcomes(before, after)).toEqual(['persisting']);
    expect((await library.diff(await saveReport(before), after, { last: '30m' })).findings).toMatchObject([
      { status: 'fixed', before: { count: 18, coveredSeconds: 3600 }, after: { count: 0, coveredSeconds: 1800 } },
    ]);
    expect(await listOutcomes(before, after, '--last', '5m')).toEqual([expect.stringContaining('cover only 5')]);
  });

  test('a finding whose client stopped earlier is not fixed, and a saved report cannot exclude that', async () => {
    const diffAgainst = (after) => listOutcomes(writeServiceLoop(['a']), after, '--last', '30m');
    expect(await diffAgainst(writeStoppedLoop(createWorkload('other')))).toEqual([
      expect.stringContaining('made no request'),
    ]);
    expect(await diffAgainst(await saveReport(writeStoppedLoop()))).toEqual([
      expect.stringContaining('a saved report does not say'),
    ]);
    expect(await diffAgainst(await saveReport(writeServiceLoop([])))).toEqual(['fixed']);
  });

  test('an unresolved earlier fault still counts', async () => {
    const actor = createWorkload('operator');
    const reads = createSeries(180, 20, (time) => createAuditEvent(time, actor, 'get', 'pods shop/web'));
    const race = [
      createAuditEvent(60, actor, 'delete', 'services shop/a'),
      createAuditEvent(60.02, actor, 'create', 'services shop/a', { code: 409 }),
    ];
    const [before, after] = [reads, [...reads, ...race]].map((events) => writeGather({ [getAuditPath()]: events }));
    expect(await listOutcomes(before, after, '--last', '30m')).toEqual(['new']);
  });

  test('an earlier finding of the baseline is not new, and one that both inputs had only earlier is omitted', async () => {
    expect(await listOutcomes(await saveReport(writeStoppedLoop()), writeServiceLoop(['a']), '--last', '30m')).toEqual([
      'persisting',
    ]);
    expect(await listOutcomes(writeStoppedLoop(), await saveReport(writeStoppedLoop()), '--last', '30m')).toEqual([]);
  });
});
