import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
} from '../support/gather.ts';
import {
  createCondition,
  createEvent,
  createNode,
  createPod,
  createRunningStatus,
  createUnschedulableStatus,
  formatMinutesAgo,
  NOW,
} from '../support/objects.ts';

const HOUR = 3600;
const DAY = 24 * HOUR;
const [operator, web, other] = [createWorkload('operator'), createWorkload('web'), createWorkload('other')];

const formatLocalKlog = (time, level, message) => formatKlogLine(time, level, message).replace(/^\S+ /, '');
const WEBHOOK_ERROR =
  'failed to create pod: Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: Post "https://check.policy.svc:443/validate?timeout=10s": no endpoints available for service "check"';
const createErrors = (format, offset = 0) =>
  createSeries(61, 10, (time) => format(time + offset, 'E', WEBHOOK_ERROR), NOW - 600);
const createInfoLines = (format, offset = 0) =>
  createSeries(61, 10, (time) => format(time + offset, 'I', 'ok'), NOW - 600);
const formatList = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const createReadyNode = (name, offset = 0) =>
  createNode(name, [{ ...createCondition('Ready', 'True', 900), lastHeartbeatTime: toIsoTime(NOW + offset) }]);

const pendingPod = createPod(
  'shop/cart',
  createUnschedulableStatus('0/3 nodes are available: 3 Insufficient cpu.', 0.15),
  {
    age: 0.15,
    spec: {},
  },
);
const createBundle = (hasTimestamp = false) => ({
  ...(hasTimestamp && { timestamp: `${toIsoTime(NOW).replace('T', ' ').replace('Z', ' +0000 UTC')}\n` }),
  'pods.json': formatList(pendingPod),
  [getLogPath(operator)]: createErrors(formatKlogLine),
  [getLogPath(web)]: createInfoLines(formatKlogLine),
});

async function getVerdicts(files, options = {}) {
  const { findings } = await analyzeGather(files, options);
  return findings
    .map(({ rule, severity, facts }) => ({
      rule,
      severity,
      ongoing: facts.ongoing,
      seconds: rule === 'pod-stuck' ? facts.seconds : null,
    }))
    .sort((a, b) => b.rule.localeCompare(a.rule));
}

const ONGOING_ERROR = { rule: 'webhook-failure', severity: 'error', ongoing: true, seconds: null };
const EXPECTED = [ONGOING_ERROR, { rule: 'pod-stuck', severity: 'info', ongoing: true, seconds: 9 }];
const OFFSET_HOURS = [-10, -8, -5, -3.5, -3, 1, 2, 5.5, 5.75, 8, 9, 12, 14];

describe('the collection time', () => {
  it('gives the expected verdicts without outliers', async () => {
    expect(await getVerdicts(createBundle())).toEqual(EXPECTED);
  });

  it('does not depend on the zone of a log that has none', async () => {
    const property = fc.property(
      fc.constantFrom(...OFFSET_HOURS),
      fc.boolean(),
      fc.boolean(),
      async (hours, hasTimestamp, shiftsErrors) => {
        const shifted = shiftsErrors
          ? { [getLogPath(operator)]: createErrors(formatLocalKlog, hours * HOUR) }
          : { [getLogPath(other)]: createInfoLines(formatLocalKlog, hours * HOUR) };
        expect(await getVerdicts({ ...createBundle(hasTimestamp), ...shifted })).toEqual(EXPECTED);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('does not depend on a few lines in the future', async () => {
    const property = fc.property(
      fc.constantFrom(HOUR, 9 * HOUR, 3 * DAY, 40 * DAY, 365 * DAY),
      fc.integer({ min: 1, max: 8 }),
      fc.constantFrom(formatKlogLine, formatLocalKlog),
      fc.constantFrom(operator, web, other),
      fc.boolean(),
      async (offset, lineCount, format, writer, hasTimestamp) => {
        const files = createBundle(hasTimestamp);
        const lines = createSeries(lineCount, 1, (time) => format(time, 'I', 'ok'), NOW + offset);
        files[getLogPath(writer)] = [...(files[getLogPath(writer)] ?? []), ...lines];
        expect(await getVerdicts(files)).toEqual(EXPECTED);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  describe.each([3 * HOUR, 3 * DAY, 365 * DAY])('with a clock %d s ahead', (offset) => {
    const futurePod = createPod('shop/late', createRunningStatus(true, -offset / 60), { age: -offset / 60 });
    const futureEvent = createEvent(futurePod, 'Pulled', 'pulled', {
      first: -offset / 60,
      last: -offset / 60,
      count: 1,
      type: 'Normal',
    });
    const createRequests = (from, count) =>
      createSeries(count, 1, (time) => createAuditEvent(time, web, 'get', `pods shop/web-${time}`), from);
    it.each([
      ['a whole log', { [getLogPath(other)]: createInfoLines(formatKlogLine, offset) }],
      ['the fields of an object', { 'late.json': formatList(futurePod) }],
      ['an Event', { 'events.json': formatList(futureEvent) }],
      ['four requests', { [getAuditPath()]: [...createRequests(NOW - 60, 60), ...createRequests(NOW + offset, 4)] }],
      [
        'an apiserver',
        {
          [getAuditPath()]: createRequests(NOW - 60, 60),
          [getAuditPath('master-1')]: createRequests(NOW + offset, 60),
        },
      ],
      [
        'a node with its pods',
        {
          'nodes.json': formatList(
            createReadyNode('worker-1', offset),
            createReadyNode('worker-2'),
            createReadyNode('worker-3'),
          ),
          'late.json': formatList(
            createPod('shop/a', createRunningStatus()),
            createPod('shop/b', createRunningStatus()),
          ),
          [getLogPath(createWorkload('a'))]: createInfoLines(formatKlogLine, offset),
          [getLogPath(createWorkload('b'))]: createInfoLines(formatKlogLine, offset),
        },
      ],
    ])('is not moved by %s', async (_, files) => {
      expect(await getVerdicts({ ...createBundle(), ...files })).toEqual(EXPECTED);
    });
  });

  it.each([11, 500])('is not moved by %i lines without a zone, days later', async (lineCount) => {
    const lines = createSeries(lineCount, 1, (time) => formatLocalKlog(time, 'I', 'ok'), NOW + 3 * DAY);
    const { [getLogPath(web)]: _, ...oneLog } = createBundle();
    for (const files of [oneLog, { 'pods.json': formatList(pendingPod) }])
      expect(await getVerdicts({ ...files, 'kubelet.log': lines })).toEqual(await getVerdicts(files));
  });

  it('is not moved by one line in UTC+9 beside objects alone', async () => {
    const files = { 'pods.json': formatList(pendingPod, createPod('shop/web', createRunningStatus(true, 0))) };
    const withLine = { ...files, 'kubelet.log': [formatLocalKlog(NOW + 9 * HOUR, 'I', 'ok')] };
    expect(await getVerdicts(withLine)).toEqual(await getVerdicts(files));
  });

  it.each([-8, 0, 9])(
    'comes from logs without a zone if there is nothing else, one of them at UTC%d',
    async (hours) => {
      const files = {
        [getLogPath(operator)]: createErrors(formatLocalKlog),
        [getLogPath(web)]: createInfoLines(formatLocalKlog, hours * HOUR),
      };
      expect(await getVerdicts(files, { year: 2025 })).toEqual([ONGOING_ERROR]);
    },
  );

  it('follows a log without a zone once the zone is given', async () => {
    const files = {
      'pods.json': formatList(pendingPod),
      [getLogPath(web)]: createInfoLines(formatLocalKlog, 11 * HOUR),
    };
    expect(await getVerdicts(files, { logZone: 'Asia/Tokyo' })).toMatchObject([{ seconds: 2 * HOUR + 9 }]);
  });

  it.each([
    ['in UTC that ends 100 minutes early', createErrors(formatLocalKlog, -6000)],
    [
      'in UTC+9 that continues without errors',
      [...createErrors(formatLocalKlog, 9 * HOUR - 1200), ...createInfoLines(formatLocalKlog, 9 * HOUR)],
    ],
  ])('leaves a fault recovered in a log %s', async (_, lines) => {
    const [verdict] = await getVerdicts({ ...createBundle(), [getLogPath(operator)]: lines });
    expect(verdict).toMatchObject({ rule: 'webhook-failure', ongoing: false });
  });

  it('follows one Event long after the last change of any object', async () => {
    const oldPod = createPod(
      'shop/cart',
      createUnschedulableStatus('0/3 nodes are available: 3 Insufficient cpu.', 4320),
      {
        age: 4320,
        spec: {},
      },
    );
    const recent = {
      ...createEvent(oldPod, 'FailedScheduling', 'no nodes', { count: 1 }),
      firstTimestamp: formatMinutesAgo(0),
      lastTimestamp: formatMinutesAgo(0),
    };
    expect(await getVerdicts({ 'all.json': formatList(oldPod, recent) })).toMatchObject([{ seconds: 3 * DAY }]);
  });

  it('reports the outliers in a note', async () => {
    const report = await analyzeGather({
      ...createBundle(),
      'kubelet.log': [formatLocalKlog(NOW + 9 * HOUR, 'I', 'ok')],
    });
    expect(report.coverage.notes).toContainEqual(expect.stringMatching(/^timestamps up to 9 h after the rest/));
  });
});
