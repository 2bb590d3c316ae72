import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { runInquest } from '../support/cli.ts';
import { analyzeLines, writePasteFile } from '../support/paste.ts';
import { formatBareKlogLine } from '../support/read-logs.ts';

const IMMUTABLE = 'Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable';
const FORBIDDEN = 'pods is forbidden: User "jo" cannot list resource "pods" in API group "" in the namespace "shop"';

describe("an error below its rule's threshold", () => {
  test('is reported at severity info in an excerpt, with its count', async () => {
    const [finding, ...otherFindings] = await analyzeLines(formatBareKlogLine(FORBIDDEN, 'E'));
    expect(finding).toMatchObject({ rule: 'forbidden-loop', severity: 'info', count: 1 });
    expect(finding.notes.at(-1)).toContain('once');
    expect(otherFindings).toEqual([]);
  });

  test('is not reported in a long log', async () => {
    expect(
      await analyzeLines(formatBareKlogLine(FORBIDDEN, 'E'), ...Array(600).fill(formatBareKlogLine('fine'))),
    ).toEqual([]);
  });
});

test('an error that no rule recognizes is noted below "no findings"', async () => {
  const { findings, coverage } = await analyze([
    writePasteFile(formatBareKlogLine('fine'), formatBareKlogLine('the kettle is empty', 'E')),
  ]);
  expect(findings).toEqual([]);
  expect(coverage.notes).toContain('no rule explains 1 error here, at line 2: the kettle is empty');
});

test.each([
  ['pod-stuck', 'It says `MountVolume.SetUp failed for volume "data" : secret "keys" not found`'],
  ['pod-stuck', '0/3 nodes are available: 3 Insufficient cpu.'],
  [
    'container-crash',
    formatBareKlogLine('Error syncing pod: back-off 5m0s restarting failed container=app pod=web-0_shop(1)', 'E'),
  ],
  ['container-crash', formatBareKlogLine('Observed a panic: "invalid memory address or nil pointer dereference"', 'E')],
  [
    'node-unhealthy',
    formatBareKlogLine(
      'Node became not ready: {Type:Ready Status:False Reason:KubeletNotReady Message:PLEG is not healthy}',
    ),
  ],
  [
    'node-unhealthy',
    '  Ready   False   Tue, 04 Mar 2025 09:35:00 +0000   Tue, 04 Mar 2025 09:30:00 +0000   KubeletNotReady   no runtime',
  ],
  ['operator-unhealthy', 'level=error msg="Cluster operator dns Degraded is True with NoPods: no pod is ready"'],
  ['rejected-write', `{"level":"error","msg":"failed","error":${JSON.stringify(IMMUTABLE)},"stacktrace":"sigs.k8...`],
  ['rejected-write', `${formatBareKlogLine('fine')} ${formatBareKlogLine(IMMUTABLE, 'E', '09:30:01.000000')}`],
  [
    'forbidden-loop',
    'a.KubernetesClientException: Failure executing: GET at: https://10.96.0.1/api/v1/pods?watch=true. Message: Forbidden.',
  ],
])('reports %s for: %s', async (rule, line) => {
  expect(await analyzeLines(line)).toMatchObject([{ rule }]);
});

test('does not report a node that a later line shows as ready', async () => {
  const notReadyMessage = 'Node became not ready: {Reason:KubeletNotReady Message:PLEG is not healthy}';
  expect(
    await analyzeLines(
      formatBareKlogLine(notReadyMessage),
      formatBareKlogLine('Recording NodeReady event message for node n1'),
    ),
  ).toEqual([]);
});

describe('input without timestamps', () => {
  test('is cited by line number, and sets no times', async () => {
    const { findings, coverage } = await analyze([writePasteFile('It says:', `Error: ${IMMUTABLE}`)]);
    expect(findings).toMatchObject([
      { firstSeen: null, lastSeen: null, facts: { ongoing: false }, evidence: [{ time: null, line: 2 }] },
    ]);
    expect(coverage).toMatchObject({ from: null, to: null, logLines: 1, workloads: [] });
  });

  test('neither extends nor duplicates a finding from dated input', async () => {
    const findings = await analyzeLines(`Error: ${IMMUTABLE}`, '', formatBareKlogLine(IMMUTABLE, 'E'));
    expect(findings).toMatchObject([{ count: 1, firstSeen: expect.stringContaining('-03-04T09:30') }]);
  });

  test.each([
    'analyze',
    'analyze -o json',
    'analyze -o markdown',
    'analyze -o junit',
    'logs',
    'logs --summary',
    'logs -o json',
    'sources',
    'leaders',
    'leaders -o json',
    'timeline service/web',
    'timeline service/web -o json',
  ])('prints no date in `%s`', async (command) => {
    const file = writePasteFile(
      `Error: ${IMMUTABLE}`,
      '',
      'failed to renew lease shop/lock: context deadline exceeded',
    );
    const { stdout, code } = await runInquest([...command.split(' '), file]);
    expect(code).toBeLessThan(2);
    expect(stdout).not.toBe('');
    expect(stdout).not.toMatch(/19[67]\d-|00:00:00|NaN|Infinity/);
  });

  test('can be a baseline', async () => {
    const file = writePasteFile(`Error: ${IMMUTABLE}`);
    const { findings } = await analyze([file], { baseline: await analyze([file]) });
    expect(findings).toMatchObject([{ known: true }]);
  });
});
