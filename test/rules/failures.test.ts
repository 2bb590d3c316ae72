import { describe, expect, it } from 'vitest';
import { createEventList, createHeartbeats, EVENTS_PATH, findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
} from '../support/gather.ts';
import { analyzeLines } from '../support/paste.ts';

const RULE = 'update-conflict';
const operator = createWorkload('operator');
const ERROR = 'Operation cannot be fulfilled on configmaps "settings": the object has been modified';
const createConflicts = (count, intervalSeconds = 1, from = 0, actor = operator) =>
  createSeries(
    count,
    intervalSeconds,
    (time) => createAuditEvent(time, actor, 'update', 'configmaps shop/settings', { code: 409 }),
    from,
  );
const createErrorLines = (count, from = 0, prefix = 'could not save') =>
  createSeries(count, 1, (time) => formatKlogLine(time + 0.012, 'E', `${prefix}: ${ERROR}`), from);
const createEventSpec = (from, to, count, overrides = {}) => ({
  about: 'ConfigMap shop/settings',
  reason: 'UpdateFailed',
  message: ERROR,
  from,
  to,
  count,
  ...overrides,
});
const getFindingCounts = async (files) => (await getRuleFindings(RULE, files)).map(({ count }) => count);

describe('counting failures', () => {
  it('counts a failure reported by a request, a log line and an Event once, and cites all three', async () => {
    const findings = await findAuditFindings(RULE, createConflicts(40), {
      [getLogPath(operator)]: createErrorLines(40),
      [EVENTS_PATH]: createEventList(createEventSpec(0, 39, 40)),
    });
    expect(findings).toMatchObject([{ count: 40, actors: [{ user: operator.user, pod: operator.pod }] }]);
    expect(new Set(findings[0].evidence.map(({ kind }) => kind))).toEqual(new Set(['audit', 'log', 'event']));
  });

  it('adds failures logged before the audit log begins', async () => {
    expect(
      await getFindingCounts({
        [getAuditPath()]: createConflicts(20, 1, 20),
        [getLogPath(operator)]: createErrorLines(40),
      }),
    ).toEqual([40]);
  });

  it("adds failures on an apiserver whose log is missing, attributed to the requests' user", async () => {
    const audit = [...createConflicts(20, 2, 0, { user: 'system:kube-scheduler' }), ...createHeartbeats(-20, 60)];
    expect(await getFindingCounts({ [getAuditPath()]: audit, [getLogPath(operator)]: createErrorLines(40) })).toEqual([
      40,
    ]);
  });

  it('tolerates a pod clock that is far ahead', async () => {
    expect(
      await getFindingCounts({
        [getAuditPath()]: [...createConflicts(40), ...createHeartbeats(-20, 200)],
        [getLogPath(operator)]: createErrorLines(40, 100),
      }),
    ).toEqual([40]);
  });

  it('counts log lines about a resource that the audit policy excludes', async () => {
    expect(
      await getFindingCounts({
        [getAuditPath()]: createHeartbeats(-20, 60),
        [getLogPath(operator)]: createErrorLines(40),
      }),
    ).toEqual([40]);
  });

  it("uses an Event's count however high, and counts it once under two reasons", async () => {
    const events = createEventList(
      createEventSpec(0, 600, 5003),
      createEventSpec(0, 600, 5003, { reason: 'SyncFailed' }),
    );
    expect(await getFindingCounts({ [EVENTS_PATH]: events })).toEqual([5003]);
  });

  it("adds an Event's occurrences from before the log was rotated", async () => {
    expect(
      await getFindingCounts({
        [getLogPath(operator)]: createErrorLines(10, 30),
        [EVENTS_PATH]: createEventList(createEventSpec(0, 39, 40)),
      }),
    ).toEqual([40]);
  });

  it('does not count quoted errors', async () => {
    const echoes = createErrorLines(
      40,
      0,
      'Status for clusteroperator/shop changed: Degraded message changed from "" to',
    );
    const events = createEventList(
      createEventSpec(0, 39, 40, { reason: 'OperatorStatusChanged' }),
      createEventSpec(0, 39, 41, { type: 'Normal' }),
    );
    expect(await getFindingCounts({ [getLogPath(operator)]: echoes, [EVENTS_PATH]: events })).toEqual([]);
  });
});

describe('a single pasted error without a timestamp or source', () => {
  it.each([
    [
      'rejected-write',
      'The Job "a" is invalid: spec.template: Required value',
      "a client's write to it was rejected once as invalid.",
    ],
    ['update-conflict', `Error: ${ERROR}`, 'a client got 409 Conflict updating it once.'],
    [
      'forbidden-loop',
      'Error from server (Forbidden): pods is forbidden: User "ci" cannot list resource "pods" in API group "" at the cluster scope',
      'ci got 403 Forbidden trying to list pods once.',
    ],
    [
      'admission-denial',
      'Error: admission webhook "w" denied the request: no',
      "webhook w rejected a client's write once.",
    ],
    [
      'webhook-failure',
      'Error: failed calling webhook "w": EOF',
      'webhook w failed once because it dropped the connection, so the write was rejected.',
    ],
    [
      'throttling',
      'Error: Too many requests, please try again later.',
      'the apiserver returned 429 Too Many Requests to a client once.',
    ],
    [
      'retry-loop',
      'error: You must be logged in to the server (Unauthorized)',
      "a client's credentials were rejected with 401 Unauthorized once.",
    ],
    ['update-conflict', `ShopDegraded: ${ERROR}`, 'a client got 409 Conflict updating it once.'],
  ])('is reported as info by %s: %s', async (rule, line, summary) => {
    expect(await analyzeLines(line)).toMatchObject([{ rule, severity: 'info', count: 1, summary }]);
  });
});
