import { describe, expect, it } from 'vitest';
import { analyzeRecording, createHeartbeats, findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
} from '../support/gather.ts';

const RULE = 'update-conflict';
const operator = createWorkload('operator');
const ERROR =
  'Operation cannot be fulfilled on configmaps "settings": the object has been modified; please apply your changes to the latest version and try again';
const createUpdate = (time, code = 200, actor = operator, options = {}) =>
  createAuditEvent(time, actor, 'update', 'configmaps shop/settings', { code, ...options });
const createConflicts = (count, intervalSeconds = 1, from = 1) =>
  createSeries(count, intervalSeconds, (time) => createUpdate(time, 409), from);
const createErrorLine = (time, prefix = 'could not save') => formatKlogLine(time + 0.012, 'E', `${prefix}: ${ERROR}`);
const findLogFindings = (lines) => getRuleFindings(RULE, { [getLogPath(operator)]: lines });

describe('update-conflict', () => {
  it('is not ongoing after a gap longer than any back-off', async () => {
    const getOngoingFlags = async (end) => {
      const lines = [
        ...createSeries(3, 900, (time) => createErrorLine(time, 'Reconciler error')),
        formatKlogLine(end, 'I', 'synced'),
      ];
      return (await findLogFindings(lines)).map(({ facts }) => facts.ongoing);
    };
    expect(await getOngoingFlags(1810)).toContain(true);
    expect(await getOngoingFlags(3600)).not.toContain(true);
  });

  it("takes the namespace from a work queue's key", async () => {
    const [{ objects }] = await findLogFindings(
      createSeries(40, 1, (time) => createErrorLine(time, 'billing/settings failed with ')),
    );
    expect(objects).toMatchObject([{ namespace: 'billing', name: 'settings' }]);
  });

  it('attributes a storm of conflicts with its own write to a stale cache', async () => {
    const [finding, ...rest] = await findAuditFindings(RULE, [
      createUpdate(0),
      ...createConflicts(15),
      createUpdate(20),
      ...createHeartbeats(0, 100),
    ]);
    expect(rest).toEqual([]);
    expect(finding).toMatchObject({
      severity: 'warning',
      count: 15,
      facts: { winner: operator.user, recovered: true, ongoing: false },
    });
    expect(finding.notes[0]).toContain('stale cache');
  });

  it('reports the other writer', async () => {
    const otherWriter = createWorkload('rival');
    const [finding] = await findAuditFindings(RULE, [createUpdate(0, 200, otherWriter), ...createConflicts(20)]);
    expect(finding.facts).toEqual({ winner: otherWriter.user, recovered: false, ongoing: true });
  });

  it('explains that a retry cannot resolve an apply conflict', async () => {
    const message = 'Apply failed with 1 conflict: conflict with "helm": .data.mode';
    const [finding] = await findAuditFindings(
      RULE,
      createSeries(15, 1, (time) => createUpdate(time, 409, operator, { message })),
    );
    expect(finding.help).toContain('field manager');
  });

  it.each([
    ['too few', createConflicts(14)],
    ['too slow', createConflicts(19, 5)],
    [
      'a retry that succeeds each time',
      createSeries(40, 1, (time) => [createUpdate(time, 409), createUpdate(time + 0.02)]),
    ],
    [
      'rejected creates',
      createSeries(20, 1, (time) =>
        createAuditEvent(time, operator, 'create', 'configmaps shop/settings', { code: 409 }),
      ),
    ],
    ['dry runs', createSeries(20, 1, (time) => createUpdate(time, 409, operator, { query: 'dryRun=All' }))],
    [
      'many objects',
      createSeries(40, 1, (time) =>
        createAuditEvent(time, operator, 'update', `configmaps shop/c${time}`, { code: 409 }),
      ),
    ],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('requires 30 conflicts from a log alone, where one failure may produce two lines', async () => {
    const createDuplicateLines = (count) =>
      createSeries(count, 1, (time) => [createErrorLine(time), createErrorLine(time + 0.001, 'sync requeued')]);
    expect(await findLogFindings(createDuplicateLines(29))).toEqual([]);
    expect(await findLogFindings(createDuplicateLines(30))).toMatchObject([
      { severity: 'warning', count: 30, facts: { winner: null, recovered: null } },
    ]);
  });

  it('reports a single conflict as info only if it ended a reconcile', async () => {
    expect(await findLogFindings([createErrorLine(0)])).toEqual([]);
    expect(await findLogFindings([createErrorLine(0), createErrorLine(0.001, 'Reconciler error')])).toMatchObject([
      { severity: 'info', count: 1, facts: { ongoing: false } },
    ]);
  });

  it.each([
    ['incidents-old', 70],
    ['incidents-new', 32],
  ])('finds the stale cache in %s', async (name, count) => {
    expect(await analyzeRecording(name, RULE)).toMatchObject([{ severity: 'warning', count }]);
  });

  it('reports the field manager that an apply conflicts with, however slow the loop', async () => {
    const message = 'Apply failed with 1 conflict: conflict with "helm": .data.mode';
    const events = [
      createUpdate(-1, 200, createWorkload('bystander')),
      ...createSeries(10, 60, (time) => createUpdate(time, 409, operator, { message })),
    ];
    const expected = [{ severity: 'warning', count: 10, facts: { winner: 'helm' } }];
    expect(await findAuditFindings(RULE, events)).toMatchObject(expected);
    expect(await findLogFindings(createSeries(10, 60, (time) => formatKlogLine(time, 'E', message)))).toMatchObject(
      expected,
    );
  });

  it('reports a slow loop only if it never succeeds', async () => {
    expect(await findAuditFindings(RULE, createConflicts(12, 60))).toMatchObject([{ count: 12 }]);
    expect(await findAuditFindings(RULE, [...createConflicts(12, 60), createUpdate(330)])).toEqual([]);
  });

  it('reports a logged storm with a lower rate but a longer duration', async () => {
    expect(await findLogFindings(createSeries(60, 3, (time) => createErrorLine(time)))).toMatchObject([
      { severity: 'warning', count: 60 },
    ]);
  });
});

it.each([
  [20, 1],
  [19, 0],
])('%i conflicts in a row, too slow for a storm and too brief for a slow loop', async (count, expected) => {
  const createConflict = (time) =>
    createAuditEvent(time, createWorkload('syncer'), 'update', 'configmaps shop/settings', { code: 409 });
  expect(await findAuditFindings('update-conflict', createSeries(count, 6, createConflict))).toHaveLength(expected);
});
