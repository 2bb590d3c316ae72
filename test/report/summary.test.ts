import { expect, test } from 'vitest';
import { renderJunit } from '../../src/report/junit.ts';
import { renderMarkdown } from '../../src/report/markdown/report.ts';
import { renderText } from '../../src/report/text/report.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { toIsoTime } from '../support/gather.ts';
import { createFinding, createRenderOptions, createReport } from '../support/report.ts';

const createProblem = (id, rule, severity, overrides) =>
  createFinding({ id, rule, severity, headline: id, summary: `All of ${id}.`, facts: { ongoing: true }, ...overrides });

const FINDINGS = [
  createProblem('node is down', 'node-unhealthy', 'info'),
  createProblem('pods are stuck', 'pod-stuck', 'error', { causedBy: 'node is down' }),
  createProblem('ingress is degraded', 'operator-unhealthy', 'error', { causedBy: 'pods are stuck' }),
  createProblem('leases were lost', 'leader-lost', 'warning', { facts: { ongoing: false }, during: 'r9' }),
  createProblem('a slow resync', 'hotloop', 'info'),
];

const REPORT = createReport(FINDINGS, {
  health: {
    platform: 'k3s 1.30.2',
    collected: toIsoTime(2520),
    nodes: 6,
    nodesNotReady: ['w-2'],
    alerts: ['NodeDown'],
  },
  changes: [
    { id: 'old', kind: 'node', from: toIsoTime(-9e5), to: toIsoTime(-9e5), summary: 'a node joined', objects: [] },
    {
      id: 'r9',
      kind: 'rollout',
      from: toIsoTime(-600),
      to: toIsoTime(120),
      summary: 'revision 9 rolled out',
      objects: [],
    },
  ],
  rules: FINDINGS.map(({ rule }) => ({ name: rule, checked: true, needs: ['logs'] })),
});

test('the text report starts with health, one line per problem, and the changes', () => {
  const text = renderText(REPORT, createRenderOptions({ width: 90 }));
  const [summary, ...entries] = text.split(/^── .* ─+\n/m);
  expect(summary).toBe(`k3s 1.30.2, 6 nodes (1 not ready); collected 2025-03-04 10:12 UTC
1 alert firing: NodeDown

Broken now
  1  info     node is down                                              node-unhealthy
     error    └ pods are stuck                                          pod-stuck
     error      └ ingress is degraded                                   operator-unhealthy
Earlier
  2  warning  leases were lost                                          leader-lost
What changed (UTC)
  09:20 to 09:32  revision 9 rolled out
  … and 1 other change (--all lists them)

`);
  expect(entries.map((entry) => entry.match(/All of/g).length)).toEqual([3, 1]);
  expect(text.match(/(?<=^── ).*(?= ─)/gm)).toEqual(['1', '2']);
  expect(entries[1]).toContain('during: revision 9 rolled out');
});

test('a chain is one entry in Markdown', () => {
  const markdown = renderMarkdown(REPORT, createRenderOptions());
  expect(markdown).toMatch(
    /^1\. \*\*info:\*\* node is down .*\n {3}- \*\*error:\*\* pods are stuck .*\n {5}- \*\*error:\*\* ingress is degraded/m,
  );
  expect(markdown.match(/^#{3,} \w+/gm)).toEqual([
    '### info',
    '#### Symptom',
    '#### Symptom',
    '### warning',
    '### Notes',
    '### Coverage',
  ]);
});

test('a chain is one failure in JUnit, and none of its rules that found an error passes', () => {
  const xml = renderJunit(REPORT, createRenderOptions());
  expect(xml.match(/<failure/g)).toHaveLength(1);
  expect(xml).toMatch(/name="pod-stuck">\s*<failure[^<]*node is down[^<]*pods are stuck[^<]*ingress is degraded/);
  expect(xml).toMatch(/name="operator-unhealthy">\s*<skipped message="[^"]*under pod-stuck"/);
});

test('every finding has a summary line, but only the first few are printed in full', () => {
  const crashes = Array.from({ length: 12 }, (_, index) => createProblem(`panic ${index}`, 'container-crash', 'error'));
  const countDetailed = (options) =>
    renderText(createReport(crashes), createRenderOptions(options)).match(/All of/g).length;
  const text = renderText(createReport(crashes), createRenderOptions());
  expect(text).toMatch(/12 {2}error +panic 11/);
  expect(text).toContain('12 errors (4 not shown in full: container-crash; --all shows them)');
  expect([countDetailed({}), countDetailed({ all: true }), countDetailed({ getMaxDetailedCount: () => 3 })]).toEqual([
    8, 12, 3,
  ]);
});

test('old changes are omitted even if only objects provide timestamps', () => {
  const health = { ...REPORT.health, collected: null };
  const text = renderText({ ...REPORT, health, coverage: { ...REPORT.coverage, to: null } }, createRenderOptions());
  expect(text).toContain('revision 9 rolled out');
  expect(text).not.toContain('a node joined');
});

test('a harmless loop is listed as a controller defect, and a race that broke an install as broken', async () => {
  const inputs = ['service-hotloop', 'service-race'].map((name) => getFixturePath(`cases/${name}`));
  const { stdout } = await runInquest(inputs);
  expect(stdout).toMatch(/^Broken now\n {2}1 {2}error .* delete-recreate-race$/m);
  expect(stdout).toMatch(/^Controller defects\n {2}2 {2}warning .* hotloop$/m);
});

test('missing evidence is mentioned only if there is no finding, or one that it could confirm', async () => {
  const listNotes = async (name) =>
    JSON.parse((await runInquest([getFixturePath(`cases/${name}`), '-o', 'json'])).stdout).coverage.notes;
  expect(await listNotes('service-hotloop')).toEqual([]);
  expect(await listNotes('service-hotloop-fixed')).toContainEqual(expect.stringContaining('could not be checked'));
  expect(await listNotes('lock-rival-logs')).toContainEqual(
    expect.stringMatching(/^audit logs could confirm the likely recreate-by-rival finding: collect/),
  );
});

test.each([
  ['Ongoing', 'warning', ['audit']],
  ['Broken now', 'error', ['audit']],
  ['Broken now', 'warning', ['snapshots']],
])('"%s" lists an ongoing %s of a rule that needs %s', (title, severity, needs) => {
  const report = createReport([createProblem('a fault', 'some-rule', severity), FINDINGS[3]], {
    health: REPORT.health,
  });
  const rules = [{ ...report.rules[0], name: 'some-rule', needs, findsDefects: undefined }];
  expect(renderText({ ...report, rules }, createRenderOptions())).toMatch(new RegExp(`^${title}\\n +1 `, 'm'));
});
