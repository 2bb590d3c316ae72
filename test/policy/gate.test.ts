import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { applyExceptions } from '../../src/policy/exceptions.ts';
import { resolvePackagePath } from '../../src/util/package.ts';
import { getFixturePath, runInquest, spawnInquest } from '../support/cli.ts';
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

const writeTempFile = (content: string) => join(writeGather({ file: content }), 'file');

async function runGate(input, ...flags) {
  const { code, stdout, stderr } = await runInquest([input, '--fail-on', 'warning', '-o', 'json', ...flags]);
  return { code, stderr, ...(stdout && JSON.parse(stdout)) };
}

describe('configuration', () => {
  const runWithConfig = (yaml: string, ...flags) =>
    runGate(writeServiceLoop(['a', 'b']), '--config', writeTempFile(yaml), ...flags);

  test('sets severities and thresholds, and turns rules off', async () => {
    expect(await runWithConfig('rules: {hotloop: {severity: info}}')).toMatchObject({
      code: 0,
      findings: [{ severity: 'info' }],
    });
    expect((await runWithConfig('rules: {hotloop: {thresholds: {noopWrites: 99}}}')).findings).toMatchObject([
      { facts: { shape: 'periodic' } },
    ]);
    expect((await runWithConfig('rules: {hotloop: {severity: off}}')).findings).toEqual([]);
    expect((await runWithConfig('rules: {hotloop: {severity: off}}', '--rule', 'hotloop')).code).toBe(1);
  });

  test.each(['', '# nothing yet\n', 'rules:\nexceptions:\n'])('%j changes nothing', async (yaml) => {
    expect(await runWithConfig(yaml)).toMatchObject({ code: 1, stderr: '' });
  });

  test.each([
    ['object: services/shop/*', true],
    ['object: services shop/*', true],
    ['object: svc/shop/*', true],
    ['object: [shop/a, services/b]', true],
    ['object: configmaps/*', false],
    ['actor: "system:serviceaccount:shop:*"', true],
    ['actor: operator, rule: hot*', true],
    ['actor: operator, rule: write-fight', false],
    ['actor: other, rule: hotloop', false],
  ])('the exception {%s} applies: %s', async (patterns, applies) => {
    const { code, findings } = await runWithConfig(
      `exceptions: [{${patterns}, reason: why, link: here, expires: 2199-01-31}]`,
    );
    expect(findings).toMatchObject([
      { exception: applies ? { reason: 'why', link: 'here', expires: '2199-01-31' } : null },
    ]);
    expect(code).toBe(applies ? 0 : 1);
  });

  test('the example in the manual is valid', async () => {
    const [, yaml] = /```yaml\n([^`]+)/.exec(readFileSync(resolvePackagePath('docs/configuration.md'), 'utf8'));
    expect(await runWithConfig(yaml)).toMatchObject({ stderr: '', findings: [{ severity: 'error' }] });
  });

  test('an exception for one object of a finding suppresses only that object', async () => {
    const { code, findings } = await runWithConfig('exceptions: [{object: services/shop/a, reason: why}]');
    expect(
      findings.map(({ objects, exception }) => [objects.map(({ name }) => name), exception?.reason]).sort(),
    ).toEqual([
      [['a'], 'why'],
      [['b'], undefined],
    ]);
    expect(code).toBe(1);
  });

  test('an exception for one client does not suppress an outage that also affected others', async () => {
    const events = ['a', 'b', 'c'].map((name, time) =>
      createAuditEvent(time, createWorkload(name), 'get', 'pods shop/web', { code: 504 }),
    );
    const runWithException = (actor) =>
      runGate(
        writeGather({ [getAuditPath()]: events }),
        '--config',
        writeTempFile(`exceptions: [{actor: ${actor}, reason: why}]`),
      );
    expect(await runWithException('a')).toMatchObject({
      code: 1,
      findings: [{ notes: expect.arrayContaining(['exceptions cover only 1 of its 3 actors']) }],
    });
    expect(await runWithException('[a, b, c]')).toMatchObject({
      code: 0,
      findings: [{ exception: { reason: 'why' } }],
    });
  });

  test('`mostFindings` shortens the text output but not the JSON', async () => {
    const crashes = ['a', 'b', 'c'].map((name) => [
      getLogPath(createWorkload(name)),
      [formatKlogLine(0, 'F', `${name} gave up`)],
    ]);
    const input = writeGather(Object.fromEntries(crashes));
    const config = ['--config', writeTempFile('rules: {container-crash: {thresholds: {mostFindings: 1}}}')];
    const listDetailedFindings = async (...flags) =>
      (await runInquest([input, ...flags])).stdout.match(/^warning +container-crash/gm);
    expect(await listDetailedFindings()).toHaveLength(3);
    expect(await listDetailedFindings(...config)).toHaveLength(1);
    expect((await runGate(input, ...config)).findings).toHaveLength(3);
  });

  test('several exceptions can jointly cover a finding', async () => {
    const { findings } = await runWithConfig('exceptions: [{object: a, reason: one}, {object: b, reason: two}]');
    expect(findings[0].exception.reason).toBe('one; two');
  });

  test('an exception applies on its last day, and is reported as expired afterwards', async () => {
    const { code, findings, coverage } = await runWithConfig(
      'exceptions: [{rule: hotloop, reason: why, expires: 2020-01-31}]',
    );
    expect(code).toBe(1);
    expect(findings[0].notes).toContain('its exception expired on 2020-01-31: why');
    expect(coverage.notes).toContain('an exception expired on 2020-01-31 and no longer applies: why');
    const [onLastDay] = applyExceptions(
      findings,
      [{ rule: 'hotloop', reason: 'why', expires: '2020-01-31' }],
      '2020-01-31',
    );
    expect(onLastDay.exception).not.toBeNull();
  });

  test.each([
    ['exeptions: []', 'it has an unknown key "exeptions": did you mean "exceptions"?'],
    ['rules: {hotlop: {}}', 'rules has an unknown key "hotlop": did you mean "hotloop"?'],
    ['rules: {__proto__: {}}', 'unknown key "__proto__"'],
    [
      'rules: {hotloop: {severity: warn}}',
      'rules.hotloop.severity must be error, warning, info or off, not "warn": did you mean "warning"?',
    ],
    ['rules: {hotloop: {thresholds: {noopWrite: 3}}}', 'did you mean "noopWrites"?'],
    [
      'rules: {hotloop: {thresholds: {noopWrites: -1}}}',
      'rules.hotloop.thresholds.noopWrites must be 0 or more, not -1',
    ],
    ['rules: {hotloop: error}', 'rules.hotloop must be a mapping with severity or thresholds, not "error"'],
    ['exceptions: [{rule: hotloop}]', 'exceptions[0].reason is missing'],
    ['exceptions: [{reason: all}]', 'exceptions[0] needs a rule, an object or an actor'],
    ['exceptions: [{rule: hotlop, reason: x}]', 'not "hotlop": did you mean "hotloop"?'],
    ['exceptions: [{rule: hotloop, reason: x, expires: 2025-02-30}]', 'exceptions[0].expires must be a date'],
    ['exceptions: [{object: *, reason: x}]', 'quote a pattern that begins with *'],
    ['exceptions: [{rule: hotloop, reson: x}]', 'did you mean "reason"? Also, line 1: exceptions[0].reason is missing'],
    ['rules: {}\nrules: {}', 'is not valid YAML: duplicated mapping key on line 2'],
  ])('%j is rejected before any input is read', async (yaml, message) => {
    expect(await runGate('./absent', '--config', writeTempFile(yaml))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });

  test('.inquest.yaml is loaded from the working directory, but never from inside an input', async () => {
    const yaml = 'exceptions: [{rule: hotloop, reason: why}]';
    const runInDirectory = (cwd, ...argv) => spawnInquest(['--fail-on', 'warning', ...argv], { cwd }).finished;
    const inputDirectory = writeServiceLoop(['a']);
    for (const directory of [inputDirectory, join(inputDirectory, 'audit_logs')])
      writeFileSync(join(directory, '.inquest.yaml'), yaml);
    const linkDirectory = writeGather();
    symlinkSync(join(inputDirectory, '.inquest.yaml'), join(linkDirectory, '.inquest.yaml'));
    const ignored = { code: 1, stderr: expect.stringContaining('.inquest.yaml was not used') };
    expect(
      await Promise.all([
        runInDirectory(writeGather({ '.inquest.yaml': yaml }), inputDirectory),
        runInDirectory(writeGather(), inputDirectory),
        runInDirectory(inputDirectory, '.'),
        runInDirectory(join(inputDirectory, 'audit_logs'), '..'),
        runInDirectory(linkDirectory, inputDirectory),
        runInDirectory(inputDirectory, '.', '--config', '.inquest.yaml'),
      ]),
    ).toMatchObject([{ code: 0, stderr: '' }, { code: 1, stderr: '' }, ignored, ignored, ignored, { code: 0 }]);
  });
});

test('--require exits 2 when the evidence is missing, regardless of the findings', async () => {
  const loop = writeServiceLoop(['a']);
  expect((await runGate(loop, '--require', 'audit')).code).toBe(1);
  expect(await runGate(loop, '--require', 'audit,logs,events')).toMatchObject({
    code: 2,
    stderr: 'error: pod logs and Events are required, but the input has none (--require)\n',
  });
  expect(await runGate(loop, '--require', 'audits')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Expected any of audit,'),
  });
});

describe('a baseline', () => {
  const writeBaseline = async (input, options = {}) => writeTempFile(JSON.stringify(await analyze([input], options)));

  test('matches a finding when one report lacks its namespace, but not on another object', async () => {
    const inputs = ['audit_logs', 'namespaces'].map((directory) => getFixturePath(`cases/service-race/${directory}`));
    for (const [before, after] of [inputs, inputs.toReversed()]) {
      const baseline = await writeBaseline(before);
      const result = await runGate(after, '--baseline', baseline, '--rule', 'delete-recreate-race');
      expect(result).toMatchObject({ code: 0, findings: [{ known: true }] });
      const otherBaseline = writeTempFile(readFileSync(baseline, 'utf8').replaceAll('checkout-webhook', 'other'));
      expect((await runGate(after, '--baseline', otherBaseline, '--rule', 'delete-recreate-race')).code).toBe(1);
    }
  });

  test.each([
    ['forbidden-loop', 403, 'system:node:worker-a', 'system:node:worker-b'],
    ['throttling', 429, 'oncall', 'support'],
  ])(
    'matches %s for another node or user, whose name must not be derivable from a fingerprint',
    async (rule, code, ...users) => {
      const [before, after] = users.map((user) => {
        const message = `pods is forbidden: User "${user}" cannot list resource "pods" in API group "" in the namespace "shop"`;
        const createRejectedRequest = (time) =>
          createAuditEvent(time, { user }, 'list', 'pods shop/', code === 403 ? { code, message } : { code });
        return writeGather({ [getAuditPath()]: createSeries(300, 2, createRejectedRequest) });
      });
      const { findings } = await runGate(after, '--rule', rule, '--baseline', await writeBaseline(before));
      expect(findings).toMatchObject([{ rule, known: true }]);
    },
  );

  test('matches a finding on another day, from another pod, with fewer objects', async () => {
    const later = writeServiceLoop(['a'], 1800, {
      from: 86_400,
      by: createWorkload('operator', 'shop', '5d8f7b9c4-zzzzz'),
    });
    const baseline = await writeBaseline(writeServiceLoop(['a', 'b']), { redact: true });
    expect(await runGate(later, '--baseline', baseline)).toMatchObject({ code: 0, findings: [{ known: true }] });
  });

  test('does not match a finding that has gained a new object', async () => {
    expect(
      await runGate(writeServiceLoop(['a', 'b']), '--baseline', await writeBaseline(writeServiceLoop(['a']))),
    ).toMatchObject({
      code: 1,
      findings: [{ known: false, notes: expect.arrayContaining(['the baseline has only 1 of these 2']) }],
    });
  });

  test('notes an increased severity', async () => {
    const loop = writeServiceLoop(['a']);
    const baseline = await writeBaseline(loop, { config: { rules: { hotloop: { severity: 'info' } } } });
    expect((await runGate(loop, '--baseline', baseline)).findings[0].notes).toContain(
      'in the baseline it was only a note',
    );
  });

  test.each([
    ['', 'is empty'],
    ['1 error', 'is not a report'],
    ['{"kind":"Event"}', 'is not a report'],
    ['{"schemaVersion":1,"find', 'is not valid JSON'],
    ['{"schemaVersion":2}', 'has schemaVersion 2, and this inquest reads up to 1'],
    ['{"schemaVersion":1,"coverage":{},"findings":[{"id":7}]}', 'is invalid at findings[0].id: expected string'],
  ])('%j is rejected', async (json, message) => {
    expect(await runGate('./absent', '--baseline', writeTempFile(json))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

// These fixtures represent files that users have stored. Never regenerate them.
describe('files written by the first release', () => {
  const [report, loop] = [getFixturePath('stored/report-v1.json'), getFixturePath('cases/service-hotloop')];

  test('still work as a baseline, a diff input and a configuration', async () => {
    expect(await runGate(loop, '--baseline', report)).toMatchObject({ code: 0, findings: [{ known: true }] });
    expect((await runInquest(['diff', report, getFixturePath('cases/service-hotloop-fixed')])).stdout).toMatch(
      /\n1 fixed\n$/,
    );
    expect(await runGate(loop, '--config', getFixturePath('stored/config-v1.yaml'))).toMatchObject({
      code: 0,
      findings: [{ severity: 'error', exception: { expires: '2199-12-31' } }],
    });
  });

  test('may have additional fields and rules', async () => {
    const stored = JSON.parse(readFileSync(report, 'utf8'));
    stored.findings.push({ ...stored.findings[0], rule: 'later-rule', fingerprints: ['0'], added: {} });
    const extendedReport = writeTempFile(JSON.stringify({ ...stored, added: 1 }));
    expect((await runGate(loop, '--baseline', extendedReport)).code).toBe(0);
    expect((await runInquest(['diff', extendedReport, loop])).stdout).toContain(
      'later-rule was not checked in the second input',
    );
  });
});
