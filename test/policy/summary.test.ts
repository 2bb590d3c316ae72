import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze, diff } from '../../src/index.ts';
import { RACE_EVENTS, runInquest, spawnInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';

const CONFIG = `
rules:
  delete-recreate-race: { severity: off }
  pod-stuck: { severity: info }
  hotloop: { thresholds: { noopWrites: 9000 } }
exceptions:
  - { rule: read-storm, reason: accepted }
`;

describe('a configuration in the working directory', () => {
  const runWithConfig = (...argv) =>
    spawnInquest(argv, { cwd: writeGather({ '.inquest.yaml': CONFIG, 'audit.log': RACE_EVENTS }) }).finished;

  test.each([
    ...['text', 'json', 'junit', 'markdown', 'html'].map((format) => `audit.log -o ${format}`),
    ...['text', 'junit', 'markdown'].map((format) => `diff audit.log audit.log -o ${format}`),
  ])('is named with its changes by inquest %s', async (commandLine) => {
    const { code, stdout } = await runWithConfig(...commandLine.split(' '));
    const unwrapped = stdout.replace(/\s+/g, ' ');
    expect(code).toBe(0);
    expect(unwrapped).toContain('.inquest.yaml turns off delete-recreate-race');
    expect(unwrapped).toContain('sets the severity of pod-stuck to info');
    expect(unwrapped).toContain('sets hotloop.noopWrites to 9000');
  });

  test.each(['audit.log', 'diff audit.log audit.log'])('is a JSON field of inquest %s', async (commandLine) => {
    const { stdout } = await runWithConfig(...commandLine.split(' '), '-o', 'json');
    expect(JSON.parse(stdout).configuration).toEqual({
      file: '.inquest.yaml',
      disabledRules: ['delete-recreate-race'],
      severities: [{ rule: 'pod-stuck', severity: 'info' }],
      thresholds: [{ rule: 'hotloop', name: 'noopWrites', value: 9000 }],
      exceptionCount: 1,
    });
  });

  test.each(['timeline svc/checkout audit.log', 'export --to tables audit.log'])(
    'is named on standard error by inquest %s',
    async (commandLine) => {
      const { stderr } = await runWithConfig(...commandLine.split(' '));
      expect(stderr.replace(/\s+/g, ' ')).toContain('.inquest.yaml turns off delete-recreate-race');
    },
  );

  test('does not turn off a rule that --rule selects', async () => {
    const { code, stdout } = await runWithConfig('audit.log', '--rule', 'delete-recreate-race', '-o', 'json');
    expect([code, JSON.parse(stdout).configuration.disabledRules]).toEqual([1, []]);
  });

  test('is not used if it is given as an input', async () => {
    const result = await runWithConfig('audit.log', '.inquest.yaml');
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('.inquest.yaml was not used') });
  });

  test('is not used if the directory is the root of a must-gather', async () => {
    const files = {
      '.inquest.yaml': CONFIG,
      'audit_logs/audit.log': RACE_EVENTS,
      'cluster-scoped-resources/empty.yaml': '',
    };
    const result = await spawnInquest(['audit_logs'], { cwd: writeGather(files) }).finished;
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('.inquest.yaml was not used') });
  });
});

test('the library reports a configuration object, and null without a configuration', async () => {
  const input = writeGather({ 'audit.log': RACE_EVENTS });
  const config = { rules: { hotloop: { severity: 'off' } } };
  const expected = { file: null, disabledRules: ['hotloop'] };
  expect((await analyze([input], { config })).configuration).toMatchObject(expected);
  expect((await diff(input, input, { config })).configuration).toMatchObject(expected);
  expect((await analyze([input])).configuration).toBeNull();
  expect((await diff(input, input)).configuration).toBeNull();
});

test('a configuration that changes no rule is named too', async () => {
  const config = join(writeGather({ 'empty.yaml': '' }), 'empty.yaml');
  const { coverage } = await analyze([writeGather({ 'audit.log': RACE_EVENTS })], { config });
  expect(coverage.notes).toContain(`the configuration ${config} changes no built-in rule`);
});

test.each(['', '\n', '\uFEFF', '# a comment\n', '---\n', '{}', 'checks:\n', 'checks: []\n'])(
  'a checks file that contains %j is refused, alone or in a directory',
  async (content) => {
    const directory = writeGather({ 'checks.yaml': content });
    for (const path of [directory, join(directory, 'checks.yaml')]) {
      const result = await runInquest(['--checks', path], { stdin: RACE_EVENTS });
      expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('defines no checks') });
    }
  },
);

test.each([
  ['UTF-8', (text) => Buffer.from(text)],
  ['UTF-16LE', (text) => Buffer.from(text, 'utf16le')],
  ['UTF-16BE', (text) => Buffer.from(text, 'utf16le').swap16()],
])('a configuration in %s with a byte order mark is read', async (_, encode) => {
  const root = writeGather({ 'config.yaml': encode(`\uFEFF${CONFIG}`), 'audit.log': RACE_EVENTS });
  const { configuration } = await analyze([join(root, 'audit.log')], { config: join(root, 'config.yaml') });
  expect(configuration).toMatchObject({ disabledRules: ['delete-recreate-race'], exceptionCount: 1 });
});
