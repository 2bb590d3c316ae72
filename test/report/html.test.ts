import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { RULES } from '../../src/rules/registry.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  getAuditPath,
  toIsoTime,
  toMicros,
  writeGather,
} from '../support/gather.ts';
import { createLostLeaseFiles, createRaceWithText, MARKUP, renderRacesPage } from '../support/html.ts';

const MAX_PAGE_BYTES = 5 * 1024 * 1024;
const installer = createWorkload('installer');

function parsePageData(html) {
  return { html, ...JSON.parse(/<script type="application\/json">(.*?)<\/script>/s.exec(html)[1]) };
}

const renderPage = async (...argv) => parsePageData((await runInquest([...argv, '-o', 'html'])).stdout);
const writeAuditGather = (events) => writeGather({ [getAuditPath()]: events });
const listMarks = ({ rows }) => rows.flatMap(({ marks }) => marks);
const countBucketed = ({ rows }) => rows.flatMap(({ buckets }) => buckets).reduce((sum, { count }) => sum + count, 0);
const filterVisible = ({ views: [view] }, parts) => parts.filter(({ from, to }) => to >= view.from && from <= view.to);

test("draws an unresponsive node's Ready as Unknown, although its Event says not ready", async () => {
  expect((await renderPage(getFixturePath('cases/dead-node'))).html).toContain('Unknown for 41 min');
});

test("the page's code contains no rule names", () => {
  const files = readdirSync('src/report/html', { recursive: true }).filter((path) => path.endsWith('.ts'));
  const code = files.map((path) => readFileSync(join('src/report/html', path), 'utf8')).join();
  expect(RULES.filter(({ name }) => code.includes(`'${name}'`))).toEqual([]);
});

describe('the document', () => {
  test('allows only its own script and styles', async () => {
    const { html } = await renderPage(getFixturePath('cases/service-race'));
    const hashTagContent = (tag) =>
      createHash('sha256')
        .update(html.split(`<${tag}>`)[1].split(`</${tag}>`)[0])
        .digest('base64');
    expect(html).toContain(
      `default-src 'none'; script-src 'sha256-${hashTagContent('script')}'; style-src 'sha256-${hashTagContent('style')}';`,
    );
    expect(html).toMatch(/d3-zoom [\d.]+\nCopyright .* Mike Bostock/);
  });

  test('contains no markup from the input', async () => {
    const { html, findings } = await renderPage(writeGather(createRaceWithText(MARKUP)));
    expect(findings[0].object.name).toBe(`web${MARKUP}`);
    expect(html.match(/<\/script|<img|<!--/g)).toEqual(['</script', '</script']);
  });

  test.each([[[]], [['timeline', 'svc/web*']]])('masks secrets, and redacts with --redact: %j', async (command) => {
    const gather = writeGather(createRaceWithText(' password=hunter2hunter2 from 198.51.100.23 admin@example.com'));
    const { html } = await renderPage(...command, gather);
    expect(html).not.toContain('hunter2');
    expect(html).toContain('198.51.100.23');
    const redacted = await renderPage(...command, gather, '--redact');
    expect(redacted.html).not.toMatch(/hunter2|198\.51\.100\.23|192\.0\.2\.7|admin@/);
    expect(listMarks((redacted.findings ?? redacted.timelines)[0].chart).length).toBeGreaterThanOrEqual(3);
  });

  test.each([[[]], [['timeline', 'svc/web']]])(
    'is written to a file with --report, which is suggested on a terminal: %j',
    async (command) => {
      const argv = [...command, writeAuditGather([createAuditEvent(0, installer, 'create', 'services shop/web')])];
      const path = join(writeGather(), 'report.html');
      await runInquest([...argv, '--report', `html=${path}`]);
      const piped = await runInquest([...argv, '-o', 'html']);
      expect(readFileSync(path, 'utf8')).toBe(piped.stdout);
      expect(piped.stderr).not.toContain('--report');
      expect((await runInquest([...argv, '-o', 'html'], { columns: 80 })).stderr).toContain('--report html=');
    },
  );

  test('shows times in the zone of --tz', async () => {
    const { zone } = await renderPage(writeGather(createRaceWithText('')), '--tz', 'America/St_Johns');
    expect(zone).toEqual({ label: 'UTC-03:30', offset: -3.5 * 3600e6 });
  });
});

describe('the charts of the recorded fixture', () => {
  let page;
  beforeAll(async () => (page = await renderPage(getFixturePath('incidents-new.tar.gz'))));
  const findChart = (name) => page.findings.find(({ object }) => object?.name === name).chart;

  test.each([
    ['search-api', 'The race', '2.0 ms gap'],
    ['portal-lock', 'The race', '3.4 ms gap'],
    ['cache-api', 'The loop', 'every 27 s'],
    ['kube-controller-manager', 'The gap', 'no leader for 20 s'],
  ])('%s opens at view "%s", with "%s" visible', (name, view, label) => {
    const chart = findChart(name);
    expect(chart.views[0].label).toBe(view);
    expect(filterVisible(chart, chart.measures)).toMatchObject([{ label }]);
  });

  test('draws a lost lease as a gap between two terms, above a row for each replica', () => {
    const chart = findChart('kube-controller-manager');
    expect(filterVisible(chart, chart.rows[0].spans).map(({ state }) => state)).toEqual(['term', 'gap', 'term']);
    expect(chart.rows.slice(1, 3).map(({ detail }) => detail)).toEqual(['lab-57smc-master-1', 'lab-57smc-master-0']);
  });

  test('draws a mark for every evidence row', () => {
    for (const { evidence, chart } of page.findings) {
      const drawnKeys = new Set(listMarks(chart).map(({ line, auditID }) => `${line} ${auditID}`));
      expect(
        evidence.filter(({ time, line, auditID }) => time !== null && !drawnKeys.has(`${line} ${auditID}`)),
      ).toEqual([]);
    }
  });

  test('the overview counts every request once', () => {
    const { counts } = page.overview.rows.find(({ label }) => label === 'Requests').rate;
    expect(counts.reduce((sum, count) => sum + count)).toBe(8898);
  });
});

describe('other input shapes', () => {
  test('measures overlapping requests as an overlap', async () => {
    const deletion = createAuditEvent(0, installer, 'delete', 'services shop/web');
    const create = createAuditEvent(0.007, installer, 'create', 'services shop/web', {
      code: 409,
      message: 'object is being deleted',
    });
    const { findings } = await renderPage(writeAuditGather([deletion, create]));
    expect(findings[0].chart.measures).toEqual([
      { from: toMicros(0.007), to: toMicros(0.01), label: '3.0 ms overlap' },
    ]);
  });

  test('shows a minimum duration for a deletion that outlasts the log', async () => {
    const { findings } = await renderPage(writeGather(createRaceWithText('')));
    const [before, after] = findings[0].chart.rows[0].spans;
    expect([before.label, after.label]).toEqual(['exists', 'terminating for at least 20 ms']);
  });

  test('draws one row per lock for a burst of lost leases in pod logs', async () => {
    const { findings, busiest } = await renderPage(writeGather(createLostLeaseFiles(34)));
    const labels = findings[0].chart.rows.map(({ spans }) => spans.map(({ label }) => label));
    expect(labels).toEqual(Array(34).fill(['held', 'no leader for 180 s', 'held']));
    expect(busiest).toMatchObject({ by: 'lines', actors: { 0: { count: 3 } } });
  });

  test("draws a gap in an apiserver's audit log as a gap in its coverage", async () => {
    const createRead = (time) => createAuditEvent(time, installer, 'get', 'services shop/web');
    const { overview } = await renderPage(
      writeAuditGather([...createSeries(5, 1, createRead), ...createSeries(5, 1, createRead, 124)]),
    );
    expect(overview.rows.at(-1).spans).toMatchObject([
      { state: 'covered' },
      { label: 'no audit events for 120 s' },
      { state: 'covered' },
    ]);
  });

  test('a timeline draws only the records that match its filters', async () => {
    const createWrites = (time) =>
      [installer, createWorkload('rival')].map((actor) => createAuditEvent(time, actor, 'patch', 'services shop/web'));
    const { timelines } = await renderPage(
      'timeline',
      'svc/web',
      writeAuditGather(createSeries(50, 1, createWrites)),
      '--user',
      installer.user,
    );
    const lanes = timelines[0].chart.rows.filter(({ marks }) => marks.length > 0);
    expect(lanes.map(({ label, marks }) => [label, marks.length])).toEqual([[installer.pod, 50]]);
  });
});

describe('an unhealthy cluster', () => {
  const createCondition = (type, status, time, overrides = {}) => ({
    type,
    status,
    lastTransitionTime: toIsoTime(time),
    ...overrides,
  });
  const renderObjectsPage = (items, ...command) =>
    renderPage(...command, writeGather({ 'objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) }));
  const createConfigObject = (kind, name, status) => ({
    apiVersion: 'config.openshift.io/v1',
    kind,
    metadata: { name },
    status,
  });
  const createNode = (name, ready) => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name },
    status: { conditions: [ready] },
  });
  const readyNode = createNode(
    'worker-1',
    createCondition('Ready', 'True', -9000, { lastHeartbeatTime: toIsoTime(3600) }),
  );
  const listBands = ({ rows }) =>
    rows.flatMap(({ label, detail, spans }) =>
      spans.length > 0 ? [[label, detail, ...spans.map((span) => `${span.state}: ${span.label}`)]] : [],
    );

  test('lists a symptom under its cause, and draws an unhealthy condition up to the collection time', async () => {
    const message = 'NodeControllerDegraded: The master nodes not ready: node "master-0" not ready';
    const { sections, findings } = await renderObjectsPage([
      readyNode,
      createNode('master-0', createCondition('Ready', 'False', 0)),
      createConfigObject('ClusterOperator', 'etcd', {
        conditions: [
          createCondition('Available', 'True', -9000),
          createCondition('Degraded', 'True', 600, { message }),
        ],
      }),
    ]);
    expect(sections).toMatchObject([
      { title: 'Broken now', problems: [{ number: 1, links: [{ depth: 0 }, { depth: 1 }] }] },
    ]);
    expect(findings.map(({ object, number, depth }) => [object.name, number, depth])).toEqual([
      ['master-0', 1, 0],
      ['etcd', 1, 1],
    ]);
    expect(listBands(findings[1].chart)).toEqual([['Degraded', '', 'bad: True for 50 min']]);
    expect(listMarks(findings[1].chart)).toMatchObject([{ from: toMicros(600) }]);
  });

  test("shows a crashing container's last run and the wait since", async () => {
    const terminated = { exitCode: 137, reason: 'OOMKilled', startedAt: toIsoTime(3400), finishedAt: toIsoTime(3500) };
    const container = {
      name: 'web',
      restartCount: 12,
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated },
    };
    const metadata = { name: 'web-0', namespace: 'shop' };
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      status: { phase: 'Running', containerStatuses: [container] },
    };
    const { findings } = await renderObjectsPage([readyNode, pod]);
    expect(listBands(findings[0].chart)).toEqual([
      ['container web', '12 restarts', 'bad: ran until exit 137 (OOMKilled)', 'waiting: CrashLoopBackOff'],
    ]);
  });

  test("extends an in-progress change to the end of the overview's axis", async () => {
    const history = [
      { state: 'Partial', version: '4.16.3', startedTime: toIsoTime(-600) },
      { state: 'Completed', version: '4.16.2', startedTime: toIsoTime(-90_000), completionTime: toIsoTime(-87_000) },
    ];
    const items = [
      readyNode,
      createNode('master-0', createCondition('Ready', 'False', 0)),
      createConfigObject('ClusterVersion', 'version', { history }),
    ];
    const { overview, changes } = await renderObjectsPage(items);
    const { spans } = overview.rows.find(({ label }) => label === 'Cluster version');
    expect(spans).toMatchObject([{ from: toMicros(-600), to: toMicros(3600), text: changes.at(-1).summary }]);
    expect(overview.extent.from).toBeLessThan(toMicros(-600));
  });

  test('a timeline marks only its own object when another was created in the same second', async () => {
    const createNodeJson = (name) =>
      JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name, creationTimestamp: toIsoTime(0) } });
    const { timelines } = await renderPage(
      'timeline',
      'nodes/b',
      writeGather({ 'a.json': createNodeJson('a'), 'b.json': createNodeJson('b') }),
    );
    expect(timelines[0].chart.captions.map(({ file }) => file)).toEqual(['b.json']);
  });
});

test('draws no chart for a finding without timestamps', async () => {
  const paste =
    'Error from server (Forbidden): pods is forbidden: User "jdoe" cannot list resource "pods" in API group "" in the namespace "shop"';
  const { findings, overview } = await renderPage(join(writeGather({ 'paste.txt': `${paste}\n` }), 'paste.txt'));
  expect([findings.map(({ chart }) => chart), overview]).toEqual([[null], null]);
});

describe('size limits', () => {
  test('buckets a long series outside the initial view without losing requests', async () => {
    const { findings } = await renderPage(
      writeAuditGather(
        createSeries(20_000, 0.1, (time) => createAuditEvent(time, installer, 'patch', 'services shop/web')),
      ),
    );
    const { chart } = findings[0];
    expect(listMarks(chart).length).toBeLessThan(1500);
    expect(listMarks(chart).length + countBucketed(chart)).toBe(20_000);
    expect(
      filterVisible(
        chart,
        chart.rows.flatMap(({ buckets }) => buckets),
      ),
    ).toEqual([]);
    expect(chart.notes).toContainEqual(expect.stringMatching(/^Bucketed/));
  });

  test('truncates thousands of findings, and reports the truncation', async () => {
    const { html, findings, totals, truncationNote } = parsePageData(await renderRacesPage(2000, '<'.repeat(50)));
    expect(Buffer.byteLength(html)).toBeLessThan(MAX_PAGE_BYTES);
    expect(totals).toEqual([{ severity: 'error', text: '2,000 errors' }]);
    expect(findings.length).toBeGreaterThan(200);
    expect(truncationNote).toContain(`last ${(2000 - findings.length).toLocaleString('en-US')} findings`);
  });

  test('retains a finding whose object has a very long name', async () => {
    const { html, findings } = await renderPage(writeGather(createRaceWithText('<'.repeat(200_000))));
    expect(Buffer.byteLength(html)).toBeLessThan(MAX_PAGE_BYTES);
    expect(findings).toHaveLength(1);
  });
});
