/** All commands use the same cluster model: neither filters nor unrelated input change a result. */
import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { analyze, events, get, leaders, logs, requests, sources, top } from '../src/index.ts';
import { getFixturePath } from './support/cli.ts';
import { createFailedToRenewLine } from './support/elections.ts';
import { createEventList } from './support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  START,
  writeGather,
} from './support/gather.ts';

const INPUT = [getFixturePath('incidents-old.tar.gz')];
const OPTIONS = { jobs: 1 };
const formatLocation = ({ file, line }) => `${file}:${line}`;
const formatName = ({ namespace, name }) => `${namespace}/${name}`;

let report;
beforeAll(async () => {
  report = await analyze(INPUT, OPTIONS);
});

const listCitedRows = (kind) => report.findings.flatMap(({ evidence }) => evidence.filter((row) => row.kind === kind));

describe('the commands agree with analyze', () => {
  test.each([
    ['audit', 'requests', async () => (await requests(INPUT, OPTIONS)).requests],
    ['event', 'events', async () => (await events(INPUT, OPTIONS)).events],
    ['snapshot', 'snapshots', async () => (await get('*', INPUT, OPTIONS)).objects],
    ['log', null, async () => (await logs(INPUT, OPTIONS)).entries],
  ])(
    'each cited %s record is listed, and the listed records match the coverage count',
    async (kind, coverageField, listRecords) => {
      const records = await listRecords();
      const locations = new Set(records.map(formatLocation));
      expect(listCitedRows(kind).length).toBeGreaterThan(0);
      expect(listCitedRows(kind).filter((row) => !locations.has(formatLocation(row)))).toEqual([]);
      // A line that occurs in two logs is counted twice but listed once.
      const totalCount = report.coverage[coverageField ?? 'logLines'];
      expect(records.length).toBe(coverageField === null ? Math.min(records.length, totalCount) : totalCount);
    },
  );

  test('`top` and `sources` report the same counts as analyze', async () => {
    const { requests: count, logLines, events: eventCount, from, to } = report.coverage;
    expect((await top(INPUT, OPTIONS)).requests).toBe(count);
    expect(await sources(INPUT, OPTIONS)).toMatchObject({ requests: count, logLines, events: eventCount, from, to });
  });

  test('`leaders` shows lost terms for exactly the locks that analyze reports', async () => {
    const locksWithLostTerms = (await leaders(INPUT, OPTIONS)).locks.filter(({ terms }) =>
      terms.some(({ ended }) => ended === 'lost'),
    );
    const reportedLocks = report.findings.flatMap(({ rule, objects }) => (rule === 'leader-lost' ? objects : []));
    expect(locksWithLostTerms.length).toBeGreaterThan(0);
    expect(locksWithLostTerms.flatMap(({ terms }) => terms.filter(({ ended }) => ended === 'lost'))).toHaveLength(
      report.findings.reduce((sum, { rule, count }) => sum + (rule === 'leader-lost' ? count : 0), 0),
    );
    expect(new Set(locksWithLostTerms.flatMap(({ objects }) => objects.map(formatName)))).toEqual(
      new Set(reportedLocks.map(formatName)),
    );
  });
});

test('a filter omits findings or parts of findings, but does not alter them', async () => {
  const createSubsetArbitrary = (values) =>
    fc.option(fc.subarray([...new Set(values)].filter(Boolean), { minLength: 1, maxLength: 3 }), { nil: undefined });
  const objects = report.findings.flatMap((finding) => finding.objects);
  const flags = fc.record({
    namespace: createSubsetArbitrary(objects.map(({ namespace }) => namespace)),
    resource: createSubsetArbitrary(objects.map(({ resource }) => resource)),
    user: createSubsetArbitrary(report.findings.flatMap(({ actors }) => actors.map(({ user }) => user))),
    after: fc.option(fc.constantFrom(...report.findings.map(({ lastSeen }) => lastSeen)), { nil: undefined }),
  });
  const extractResults = ({ findings }) =>
    findings.flatMap(({ rule, severity, confidence, fingerprints }) =>
      fingerprints.map((fingerprint) => [rule, severity, confidence, fingerprint].join(' ')),
    );
  const counts = new Set();
  for (const filters of await fc.sample(flags, { seed: 11, numRuns: 12 })) {
    const filteredResults = extractResults(await analyze(INPUT, { ...OPTIONS, ...filters }));
    expect(extractResults(report)).toEqual(expect.arrayContaining(filteredResults));
    counts.add(filteredResults.length);
  }
  expect(counts.size).toBeGreaterThan(2);
});

/**
 * Uses one of the recording's apiservers. An additional one would correctly invalidate conclusions drawn from absent
 * requests.
 */
const getApiserverAuditPath = (index) => getAuditPath(report.coverage.apiservers[index].node);

/** Incidents in an unrelated namespace, at a time within the recording. */
const UNRELATED_INCIDENTS = {
  race: (time, actor) => ({
    [getApiserverAuditPath(0)]: [
      createAuditEvent(time, actor, 'delete', 'services else/web'),
      createAuditEvent(time + 0.02, actor, 'create', 'services else/web', { code: 409 }),
    ],
  }),
  loop: (time, actor) => ({
    [getApiserverAuditPath(1)]: createSeries(
      40,
      2,
      (time) => createAuditEvent(time, actor, 'update', 'configmaps else/c', { resourceVersion: '7' }),
      time,
    ),
  }),
  crash: (time, actor) => ({
    [getLogPath(actor, 'previous')]: [
      formatKlogLine(time, 'I', 'starting'),
      formatKlogLine(time + 1, 'F', 'cannot open its database'),
    ],
  }),
  lease: (time, actor) => ({ [getLogPath(actor)]: [createFailedToRenewLine(time, 'else/lock')] }),
  warnings: (time) => ({
    'events.json': createEventList({
      about: 'Pod else/p',
      reason: 'FailedMount',
      message: 'no volume',
      from: time,
      to: time + 60,
      count: 9,
    }),
  }),
};

test('unrelated records do not change existing findings', async () => {
  const [from, to] = [report.coverage.from, report.coverage.to].map((time) => (Date.parse(time) * 1000 - START) / 1e6);
  const extractResults = ({ findings }) =>
    findings
      .filter(({ objects, actors }) => ![...objects, ...actors].some(({ namespace }) => namespace === 'else'))
      .map(({ next: _next, ...finding }) => finding);
  const timesArbitrary = fc.array(fc.integer({ min: Math.ceil(from) + 30, max: Math.floor(to) - 120 }), {
    minLength: 5,
    maxLength: 5,
  });
  for (const times of await fc.sample(timesArbitrary, { seed: 5, numRuns: 3 })) {
    const files = Object.values(UNRELATED_INCIDENTS).map((createFiles, index) =>
      createFiles(times[index], createWorkload('stranger', 'else')),
    );
    const inputs = [...INPUT, writeGather(Object.assign({}, ...files))];
    // Simultaneous lease losses are merged into one burst, so an exception is needed to keep this one separate.
    const config = { exceptions: [{ rule: 'leader-lost', actor: 'stranger', reason: 'theirs' }] };
    const extendedReport = await analyze(inputs, { ...OPTIONS, config });
    expect(extendedReport.findings.length).toBeGreaterThan(report.findings.length + 2);
    expect(extractResults(extendedReport)).toEqual(extractResults(report));
  }
});
