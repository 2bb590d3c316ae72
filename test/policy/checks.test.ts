import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import * as fc from 'fast-check';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { analyze, logs, requests } from '../../src/index.ts';
import { extractRequiredLiterals } from '../../src/util/regex-analysis.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { createEventList } from '../support/failures.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const installer = createWorkload('installer');
const createWrites = (name, count, periodSeconds = 199) =>
  createSeries(count, periodSeconds, (time) => createAuditEvent(time, installer, 'update', `services shop/${name}`));
const createCheck = (...when) => ({ name: 'own', title: 'it is back', when });
const runCheck = async (files, ...when) =>
  (await analyzeGather(files, { config: { checks: [createCheck(...when)] }, rules: ['own'] })).findings;
const runExampleCheck = async (name, files) =>
  (await analyzeGather(files, { checks: [`docs/checks/${name}.yaml`] })).findings.filter(
    ({ facts }) => 'peak' in facts,
  );
const serializeObject = (kind, name, status) =>
  JSON.stringify({ apiVersion: 'config.openshift.io/v1', kind, metadata: { name }, status });

describe('the examples', () => {
  test('the write budget fails a run in which Services are rewritten every few minutes, and passes one with fewer writes', async () => {
    const runChecks = (events) => runInquest(['--checks', 'docs/checks', writeGather({ [getAuditPath()]: events })]);
    const { code, stdout } = await runChecks([
      ...createWrites('a', 8),
      ...createWrites('b', 8),
      ...createWrites('calm', 2),
    ]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/service-write-budget[\s\S]*7 matching requests for each of 2 objects within 20 min/);
    expect(stdout).not.toContain('shop/calm');
    expect((await runChecks(createWrites('a', 8, 600))).stdout).not.toContain('service-write-budget');
  });

  test('the write budget detects the loop in audit logs and in pod logs, and passes after the fix', async () => {
    const listFiringRules = async (name) =>
      (await analyze([getFixturePath(`cases/${name}`)], { checks: ['docs/checks'], jobs: 1 })).findings.map(
        ({ rule }) => rule,
      );
    expect((await listFiringRules('service-hotloop')).sort()).toEqual([
      'hotloop',
      'service-write-budget',
      'service-write-budget-in-logs',
    ]);
    expect(await listFiringRules('service-hotloop-fixed')).toEqual([]);
  });

  test('the known-bug check requires all its clauses and a version in its range', async () => {
    const line = 'failed calling webhook "v.example.com": x509: certificate signed by unknown authority';
    const files = (version, status = 'True') => ({
      [getLogPath(createWorkload('op', 'openshift-op'))]: createSeries(3, 5, (time) => formatKlogLine(time, 'I', line)),
      'co.json': serializeObject('ClusterOperator', 'op', {
        conditions: [{ type: 'Degraded', status, message: 'no' }],
      }),
      ...(version && {
        'cv.json': serializeObject('ClusterVersion', 'version', {
          history: [{ version, startedTime: toIsoTime(-9e6), completionTime: toIsoTime(-8e6) }],
        }),
      }),
    });
    const [finding] = await runExampleCheck('known-bug', files('4.15.0-rc.2'));
    expect(finding).toMatchObject({
      count: 3,
      confidence: 'proven',
      help: expect.stringContaining('issues.example.com'),
    });
    expect(finding.evidence.map(({ text }) => text).join()).toContain('Degraded=True: no');
    expect(await runExampleCheck('known-bug', files('4.16.5'))).toEqual([]);
    expect(await runExampleCheck('known-bug', files('4.15.2', 'False'))).toEqual([]);
    expect(await runExampleCheck('known-bug', files(null))).toMatchObject([{ confidence: 'likely' }]);
  });

  test('the Event budget counts each occurrence of an Event', async () => {
    const createProbeEvent = (name, count) => ({
      about: `Pod shop/${name}`,
      reason: 'Unhealthy',
      message: 'x',
      from: 0,
      to: 900,
      count,
    });
    const findings = await runExampleCheck('event-budget', {
      'events.json': createEventList(createProbeEvent('a', 25), createProbeEvent('b', 19)),
    });
    expect(findings).toMatchObject([{ count: 25, objects: [{ name: 'a' }] }]);
  });

  test('the JSON schema accepts every example and rejects a misspelled filter', () => {
    const validate = new Ajv().compile(JSON.parse(readFileSync('docs/config.schema.json', 'utf8')));
    const examples = ['service-write-budget', 'known-bug', 'event-budget'].map((name) =>
      readFileSync(`docs/checks/${name}.yaml`, 'utf8'),
    );
    const manualExamples = Array.from(
      readFileSync('docs/configuration.md', 'utf8').matchAll(/```yaml\n([^`]*)/g),
      ([, text]) => text,
    );
    for (const text of [...examples, ...manualExamples]) expect(validate(load(text)) || validate.errors).toBe(true);
    expect(validate({ checks: [createCheck({ requests: { usr: 'a' } })] })).toBe(false);
  });
});

test.each([
  ['requests', { verb: ['update', 'patch'], 'http-status-code': 409 }],
  ['requests', { resource: 'cm', verb: 'update', last: '3m' }],
  ['requests', { uri: '*watch=true*', user: '-system:apiserver' }],
  ['logs', { grep: '(acquired|attempting to acquire leader) lease' }],
  ['logs', { grep: 'STARTING', 'ignore-case': true, pod: '-kube-*' }],
  ['logs', { grep: '^.\\d+ ', level: 'warning' }],
])('a clause counts what its command lists: %s %j', async (kind, filters) => {
  const input = getFixturePath('incidents-old.tar.gz');
  const result = await { logs, requests }[kind]([input], { ...filters, jobs: 1 });
  const config = { checks: [createCheck({ [kind]: filters })] };
  const [{ count }] = (await analyze([input], { config, rules: ['own'], jobs: 1 })).findings;
  expect(count).toBe((result.requests ?? result.entries).length);
});

test('`within` limits the count to a window, and `per` counts clients separately', async () => {
  const other = createSeries(2, 1, (time) =>
    createAuditEvent(time, createWorkload('other'), 'update', 'services shop/a'),
  );
  const files = { [getAuditPath()]: [...createWrites('a', 3, 100), ...other] };
  const getPeaks = async (overrides) =>
    (await runCheck(files, { requests: {}, ...overrides })).map(({ facts }) => facts.peak).sort((a, b) => a - b);
  expect([await getPeaks({}), await getPeaks({ per: 'user' }), await getPeaks({ within: '10s', atLeast: 4 })]).toEqual([
    [5],
    [2, 3],
    [],
  ]);
});

test('a finding names its subject, and its counts hold for all its objects', async () => {
  const getMessages = async (files, clause) =>
    (await runCheck(files, clause)).map(({ headline, summary }) => [headline, summary]);
  const clause = { requests: {}, per: 'object', atLeast: 3 };
  expect(await getMessages({ [getAuditPath()]: createWrites('a', 3) }, clause)).toEqual([
    ['it is back: service/a in shop', 'it is back: 3 matching requests for service/a in shop (the check needs 3).'],
  ]);
  expect(await getMessages({ [getAuditPath()]: [...createWrites('a', 3), ...createWrites('b', 5)] }, clause)).toEqual([
    ['it is back: 2 objects', 'it is back: 3 to 5 matching requests for each of 2 objects (the check needs 3).'],
  ]);
});

test("an Event's user is its reporter, and its count in a shorter window is an estimate", async () => {
  const clause = { events: { reason: 'ProvisioningFailed' }, per: 'user', within: '1m' };
  const options = { config: { checks: [createCheck(clause)] }, rules: ['own'], jobs: 1 };
  expect((await analyze([getFixturePath('cases/broken-workloads')], options)).findings).toMatchObject([
    { summary: 'it is back: about 5 matching Events from persistentvolume-controller within 60 s.' },
  ]);
});

test('check findings support exceptions and baselines, and `rules` and `diff` include the check', async () => {
  const directory = writeGather({
    'own.yaml': JSON.stringify({
      checks: [{ ...createCheck({ requests: { verb: 'update' }, per: 'object' }), severity: 'error' }],
    }),
  });
  const checks = ['--checks', join(directory, 'own.yaml')];
  const [input, cleanInput] = [createWrites('a', 1), [createAuditEvent(0, installer, 'get', 'services shop/a')]].map(
    (events) => writeGather({ [getAuditPath()]: events }),
  );
  const [before, saved] = [
    await runInquest([cleanInput, '-o', 'json']),
    await runInquest([input, ...checks, '-o', 'json']),
  ];
  const files = writeGather({
    saved: saved.stdout,
    before: before.stdout,
    config: 'exceptions: [{ rule: own, reason: ok }]',
  });
  const codes = [
    ['--baseline', join(files, 'before')],
    ['--baseline', join(files, 'saved')],
    ['--config', join(files, 'config')],
  ];
  expect(await Promise.all(codes.map(async (flags) => (await runInquest([input, ...checks, ...flags])).code))).toEqual([
    1, 0, 0,
  ]);
  expect((await runInquest(['diff', cleanInput, input, ...checks])).code).toBe(1);
  expect((await runInquest(['rules', ...checks])).stdout).toMatch(/^own +it is back/m);
  expect((await runInquest(['rules', 'own', ...checks])).stdout).toContain('verb: update');
});

test.each([
  ['name: hotloop', '- requests: {}', 'line 2: checks[0].name is the name of a built-in rule'],
  ['name: a', '- requests: { usr: b }', 'line 5: checks[0].when[0].requests.usr is unknown: did you mean "user"?'],
  [
    'name: a',
    '- requests:\n          verb: get\n          http-status-code: 40',
    'line 7: checks[0].when[0].requests.http-status-code must be codes or classes',
  ],
  ['name: a', '- requests: { verb: [get, updat] }', 'unknown verb "updat": did you mean "update"?'],
  ['name: a', '- requests:\n          user:', 'line 6: checks[0].when[0].requests.user is empty'],
  ['name: a', '- requests: { user: [] }', 'requests.user is empty'],
  ['name: a', '- requests: { atLeast: 3 }', 'atLeast is not a filter'],
  ['name: a', '- logs: { grep: "(" }', 'grep must be a regular expression'],
  [
    'name: a',
    '- logs: {}\n        atleast: 2',
    'line 6: checks[0].when[0] has an unknown key "atleast": did you mean "atLeast"?',
  ],
  ['name: a', '- { logs: {}, events: {} }', 'needs exactly one of'],
  ['name: a', '- { logs: {}, within: 5 }', 'must be a duration with its unit'],
])('an invalid check is rejected before any input is read: %s %s', async (name, clause, message) => {
  const directory = writeGather({ 'a.yaml': `checks:\n  - ${name}\n    title: t\n    when:\n      ${clause}\n` });
  const { code, stderr } = await runInquest(['--checks', directory, 'no-such-input']);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test('a catastrophically backtracking pattern times out', async () => {
  const files = { [getLogPath(installer)]: [formatKlogLine(0, 'I', `state ${'a'.repeat(60)}!`)] };
  await expect(runCheck(files, { logs: { grep: 'state (a+)+$' } })).rejects.toThrow('the check own was stopped');
});

test('every match of a pattern contains one of its literals', async () => {
  expect([
    extractRequiredLiterals('due to (diff|drift)'),
    extractRequiredLiterals('(timeout|refused)\\d*'),
    extractRequiredLiterals('a|bcd'),
    extractRequiredLiterals('(?i:error)'),
    extractRequiredLiterals(RegExp.escape('web-1 up')),
  ]).toEqual([['due to '], ['timeout', 'refused'], null, null, ['web-1 up']]);
  const tokenArbitrary = fc.constantFrom(
    'abc',
    'ab',
    'c',
    'bca',
    '|',
    '(',
    '(?:',
    '(?!',
    '(?i:',
    '(?=',
    ')',
    '?',
    '*',
    '+',
    '{0,2}',
    '{2}',
    '.',
    '[a|]',
    '\\.',
    '\\w',
    '^',
    '\\x61',
    '\\1',
  );
  const text = fc.string({ unit: fc.constantFrom('abc', 'a', 'b', 'c', '.'), maxLength: 6 });
  const containsLiteral = (tokens, texts) => {
    let pattern;
    try {
      pattern = new RegExp(tokens.join(''));
    } catch {
      return true;
    }
    const literals = extractRequiredLiterals(pattern.source) ?? [''];
    return texts.every((sample) => !pattern.test(sample) || literals.some((literal) => sample.includes(literal)));
  };
  await fc.assert(
    fc.property(fc.array(tokenArbitrary, { maxLength: 7 }), fc.array(text, { minLength: 20 }), containsLiteral),
    {
      seed: 3,
      numRuns: 3000,
    },
  );
});
