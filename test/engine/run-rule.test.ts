import { expect, test, vi } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { runRules } from '../../src/engine/diagnose.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { createAuditEvent, createWorkload, getAuditPath, toMicros, writeGather } from '../support/gather.ts';

/** Runs a rule whose diagnostics have the fields in `overridesList`, and meet its threshold if their `count` does. */
async function runCountRule(isExcerpt, overridesList, settings = {}) {
  const input = writeGather({
    [getAuditPath()]: [createAuditEvent(600, createWorkload('app'), 'get', 'pods shop/web')],
  });
  const cluster = buildClusterModel(await ingestInputs([input], ANALYSIS_SELECTION, { jobs: 1 }));
  const defaults = { severity: 'warning', confidence: 'proven', objects: [], actors: [], records: [], ongoing: false };
  const rule = {
    name: 'count',
    thresholds: { minCount: { default: 10, inExcerpt: 2 } },
    detect: vi.fn(() =>
      overridesList.map((overrides) => ({
        ...defaults,
        from: toMicros(0),
        to: toMicros(60),
        meetsThresholds: ({ minCount }) => overrides.count >= minCount,
        ...overrides,
      })),
    ),
    formatMessage: vi.fn((group) => ({ summary: group.map(({ count }) => count).join('+'), help: '' })),
  };
  const { findings } = runRules({ ...cluster, isExcerpt }, [rule], { count: settings });
  return { rule, findings, results: findings.map(({ severity, summary }) => `${severity} ${summary}`) };
}

const DIAGNOSTICS = [{ count: 1 }, { count: 2 }, { count: 10 }, { count: 11, isRoutine: true }];

test('outside an excerpt, drops routine diagnostics and those below the default thresholds', async () => {
  expect((await runCountRule(false, DIAGNOSTICS)).results).toEqual(['warning 10']);
});

test('in an excerpt, calls detect once and lowers diagnostics below the default thresholds to info', async () => {
  const { rule, results } = await runCountRule(true, DIAGNOSTICS);
  expect(results).toEqual(['warning 10', 'warning 11', 'info 2']);
  expect(rule.detect).toHaveBeenCalledExactlyOnceWith(expect.anything(), { minCount: 2 });
});

test("a user's threshold replaces both the default and the excerpt value", async () => {
  const { results } = await runCountRule(true, [{ count: 2 }, { count: 5 }], { thresholds: { minCount: 5 } });
  expect(results).toEqual(['warning 5']);
});

test('formats a group once, and states its total count in the excerpt note', async () => {
  const { rule, findings } = await runCountRule(true, [
    { count: 2, group: 'shared' },
    { count: 3, group: 'shared' },
  ]);
  expect(findings).toMatchObject([{ summary: '2+3', notes: [expect.stringContaining('shows it 5 times')] }]);
  expect(rule.formatMessage).toHaveBeenCalledOnce();
});
