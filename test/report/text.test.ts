import { stripVTControlCharacters } from 'node:util';
import * as fc from 'fast-check';
import stringWidth from 'string-width';
import { describe, expect, test } from 'vitest';
import { loadStyle } from '../../src/report/terminal/style.ts';
import { FileNames } from '../../src/report/text/file-names.ts';
import { renderText } from '../../src/report/text/report.ts';
import { createTimeFormatter } from '../../src/report/time-formatter.ts';
import { createSeries, toIsoTime } from '../support/gather.ts';
import {
  CONTROL_CHARACTER_PATTERN,
  createAuditRow,
  createFinding,
  createRenderOptions,
  createReport,
  createReportWithText,
  createServiceKey,
  SPECIAL_SEQUENCES,
} from '../support/report.ts';

const renderFindings = (findings, options = {}, overrides = {}) =>
  renderText(createReport(findings, overrides), createRenderOptions(options));
const note = createFinding({
  id: 'n',
  objects: [createServiceKey('cart')],
  rule: 'hotloop',
  severity: 'info',
  summary: 'a quiet loop.',
});

describe('layout', () => {
  test('at 80 columns', () => {
    expect(renderFindings([createFinding(), note], { width: 80 })).toMatchInlineSnapshot(`
      "error  delete-recreate-race  service/checkout in shop                     proven
        installer created it 2.0 ms after its delete returned, while it was still
        terminating.

        2025-03-04 UTC    took
        09:30:00.040000  12 ms  delete  200                installer…x2k4q         [1]
        09:30:00.054000  12 ms  create  409 AlreadyExists  installer…x2k4q         [1]
        09:30:00.210000    log  install failed: object is being deleted: services  [2]
                                "checkout" already exists
        [1] master-0-audit.log.gz:81,84
        [2] installer-7c9d5b6f8-x2k4q/…/current.log:310

        note: no create succeeded in the 41 min that the audit log goes on
        help: update the object in place, or wait until the delete has finished
        next: inquest timeline services/checkout -n shop case.tar.gz

      1 error, 1 note (hotloop; --all shows it)
      read 912,004 requests from 1 apiserver and 173,458 log lines from 212 pods
      covers 2025-03-04 09:20 to 10:11 UTC
      "
    `);
  });

  test('at 160 columns each row is one line', () => {
    const rows = renderFindings([createFinding()], { width: 160 })
      .split('\n')
      .filter((line) => line.startsWith('  09:30'));
    expect(rows).toEqual([
      expect.stringMatching(/12 ms +delete +200 +installer-7c9d5b6f8-x2k4q +master-0-audit.log.gz:81$/),
      expect.stringMatching(/12 ms +create +409 AlreadyExists +installer-7c9d5b6f8-x2k4q +master-0-audit.log.gz:84$/),
      expect.stringMatching(/log +install failed: .* already exists +installer-7c9d5b6f8-x2k4q\/…\/current.log:310$/),
    ]);
  });

  test('for any input text, no line exceeds the width or contains a control character', async () => {
    const arbitraryText = fc
      .array(fc.constantFrom(...SPECIAL_SEQUENCES), { maxLength: 12 })
      .map((pieces) => pieces.join(''));
    const property = fc.property(
      arbitraryText,
      fc.integer({ min: 40, max: 200 }),
      fc.boolean(),
      (words, width, all) => {
        const output = renderText(createReportWithText(words), createRenderOptions({ width, all }));
        expect(output).not.toMatch(CONTROL_CHARACTER_PATTERN);
        expect(output.split('\n').filter((line) => stringWidth(line) > width && !line.startsWith('  next: '))).toEqual(
          [],
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('colour adds only escape sequences', async () => {
    const coloured = renderFindings([createFinding(), note], { width: 80, style: await loadStyle(true) });
    expect(coloured).toContain('\x1b[31merror');
    expect(stripVTControlCharacters(coloured)).toBe(renderFindings([createFinding(), note], { width: 80 }));
  });

  test('the next command is never wrapped', () => {
    const next = `inquest timeline services/checkout -n shop ${'folder/'.repeat(20)}`;
    expect(renderFindings([createFinding({ next })], { width: 80 })).toContain(`  next: ${next}\n`);
  });

  test('shows times in the selected zone, with a heading for each new day', async () => {
    const evidence = [createAuditRow(0, 'delete', 200), createAuditRow(6 * 3600, 'create', 409)];
    const output = renderFindings([createFinding({ evidence })], { clock: await createTimeFormatter('Asia/Tokyo') });
    expect(output).toMatch(/2025-03-04 Asia\/Tokyo.*\n {2}18:30:00.000000.*\n {2}2025-03-05 Asia\/Tokyo\n {2}00:30:00/);
  });
});

describe('content selection', () => {
  test.each([
    ['counted beside an error', [createFinding(), note], {}, false],
    ['shown with --all', [createFinding(), note], { all: true }, true],
    ['shown when there is nothing else', [note], {}, true],
    ['shown when they fail the run', [createFinding(), note], { failOn: 'info' }, true],
  ])('notes are %s', (_, findings, options, isShown) => {
    const output = renderFindings(findings, options);
    expect(output.includes('a quiet loop')).toBe(isShown);
    expect(output.includes('--all shows it')).toBe(!isShown);
  });

  test('truncates long lists but retains the row that differs', () => {
    const objects = createSeries(30, 1, (time) => createServiceKey(`web-${time}`));
    const evidence = createSeries(10, 1, (time) => createAuditRow(time, time === 7 ? 'delete' : 'update', 200));
    const truncatedOutput = renderFindings([
      createFinding({ objects, evidence, firstSeen: toIsoTime(0), lastSeen: toIsoTime(9) }),
    ]);
    expect(truncatedOutput).toContain('26 more');
    expect(truncatedOutput).toContain('7 more rows');
    expect(truncatedOutput.match(/09:30:0\d/g)).toEqual(['09:30:00', '09:30:07', '09:30:09']);
    const fullOutput = renderFindings([createFinding({ objects, evidence })], { all: true });
    expect(fullOutput).toContain('web-29 in shop');
    expect(fullOutput.match(/09:30:0\d/g)).toHaveLength(10);
  });

  test("a finding during the install prefers the fault's own rows to surrounding rows", () => {
    const evidence = ['get', 'list', 'patch', 'delete', 'update', 'create'].map((verb, time) =>
      createAuditRow(time, verb, 200),
    );
    const output = renderFindings([
      createFinding({ evidence, firstSeen: toIsoTime(3), lastSeen: toIsoTime(4), facts: { duringInstall: true } }),
    ]);
    expect(output).toContain('during install, proven');
    expect(output.match(/09:30:0\d/g)).toEqual(['09:30:00', '09:30:03', '09:30:04']);
  });

  test('marks ongoing, caused, known and excepted findings', () => {
    const exception = { reason: 'fixed in the next release', link: 'https://example.com/1', expires: '2030-01-31' };
    const output = renderFindings([
      createFinding({ facts: { ongoing: true }, causedBy: 'n', notes: ['its client was throttled'] }),
      createFinding({ known: true }),
      createFinding({ exception }),
      note,
    ]);
    expect(output).toContain('ongoing, proven');
    expect(output).toContain('cause: its client was throttled; see the hotloop note on service/cart in shop');
    expect(output).toContain('known, proven');
    expect(output).toContain('excepted: fixed in the next release (until 2030-01-31, https://example.com/1)');
    expect(output).toContain('1 known, 1 excepted');
  });

  test('a clean run reports what it checked, and makes no claim about corrupt input', () => {
    expect(renderFindings([])).toMatch(/^no findings: 2 of 3 rules checked\nread 912,004 requests/);
    const problems = createSeries(7, 1, (line) => ({ input: 'a.log', file: 'a.log', line, message: 'broken JSON' }), 1);
    const output = renderFindings([], {}, { coverage: { problems, notes: ['no Events here'] } });
    expect(output).toContain('no findings in what could be read');
    expect(output).toContain('input error: a.log:5: broken JSON\ninput error: 2 more input errors');
    expect(output).toContain('note: no Events here');
  });

  test("reports when one apiserver's log starts later", () => {
    const apiservers = [-600, 1200].map((from) => ({
      server: 'kube-apiserver',
      from: toIsoTime(from),
      to: toIsoTime(2460),
    }));
    expect(renderFindings([], {}, { coverage: { apiservers } })).toContain(
      'every apiserver only from 2025-03-04 09:50 UTC',
    );
  });
});

describe('the cluster line', () => {
  const install = { version: '4.10.3', started: toIsoTime(-7200), completed: toIsoTime(-5400) };
  const healthy = {
    version: '4.10.3',
    install,
    upgrade: null,
    operators: 31,
    degraded: [],
    unavailable: [],
    progressing: [],
  };
  const upgrade = { version: '4.10.3', fromVersion: '4.9.1', started: toIsoTime(0), completed: null };
  const createOperatorIssues = (name: string) => [{ name, since: toIsoTime(0), message: 'route is\nnot admitted' }];

  test.each([
    [{}, 'OpenShift 4.10.3, 31 operators (none degraded)\n'],
    [{ install: { ...install, completed: null } }, 'OpenShift 4.10.3 (still installing)'],
    [{ upgrade }, 'OpenShift 4.9.1 updating to 4.10.3'],
    [
      { degraded: createOperatorIssues('console'), progressing: createOperatorIssues('dns') },
      '(console degraded; dns progressing)',
    ],
  ])('%#', (overrides, expected) => {
    expect(renderFindings([], {}, { cluster: { ...healthy, ...overrides } })).toContain(expected);
  });
});

describe('file names', () => {
  const getDisplayNames = (...files) => files.map((file) => new FileNames(files).getShortName(file));
  const createInputFile = (file: string, input = 'case') => ({ input, file });

  test.each([
    ['x/audit_logs/kube-apiserver/master-0-audit.log.gz', 'master-0-audit.log.gz'],
    ['x/namespaces/shop/pods/web-1/proxy/proxy/logs/previous.log', 'web-1/proxy/…/previous.log'],
    ['x/namespaces/shop/core/events.yaml', 'shop/core/events.yaml'],
    ['var/log/pods/shop_web-1_0a1b/proxy/0.log', 'shop_web-1_0a1b/proxy/0.log'],
  ])('%s', (file, name) => {
    expect(getDisplayNames(createInputFile(file))).toEqual([name]);
  });

  test('disambiguates files with the same name', () => {
    const files = [
      createInputFile('a/kube/m-0.log'),
      createInputFile('a/oauth/m-0.log'),
      createInputFile('a/kube/m-0.log', 'later'),
    ];
    expect(getDisplayNames(...files.slice(0, 2))).toEqual(['kube/m-0.log', 'oauth/m-0.log']);
    expect(new Set(getDisplayNames(...files)).size).toBe(3);
  });
});
