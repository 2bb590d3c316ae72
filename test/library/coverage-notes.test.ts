import { describe, expect, test } from 'vitest';
import { createBackgroundTraffic, createRenewals } from '../support/elections.ts';
import { analyzeGather, createWorkload, getAuditPath } from '../support/gather.ts';
import { createUnreachableNode, formatMinutesAgo } from '../support/objects.ts';

const getCoverageNotes = async (files) => (await analyzeGather(files)).coverage.notes.join('\n');

describe('an apiserver log that starts later than the others', () => {
  const createLogsStartingAt = (from) => ({
    [getAuditPath()]: createBackgroundTraffic(0, 3600),
    [getAuditPath('master-1')]: createBackgroundTraffic(from, 3600),
  });

  test('produces a note with the time before which requests may be missing', async () => {
    expect(await getCoverageNotes(createLogsStartingAt(1800))).toContain(
      'the audit log of master-1 begins 30 min after that of master-0, so requests before 2025-03-04 10:00 UTC may be missing',
    );
  });

  test('produces no note if log rotation explains the difference', async () => {
    expect(await getCoverageNotes(createLogsStartingAt(300))).not.toContain('may be missing');
  });
});

describe('a missing apiserver log', () => {
  const createRenewalsWithGap = (name) => {
    const settings = { lock: `leases.coordination.k8s.io shop/${name}-lock` };
    return [
      ...createRenewals(createWorkload(name), 0, 40, settings),
      ...createRenewals(createWorkload(name), 100, 140, settings),
    ];
  };
  const createLeaderFiles = (...names) => ({
    [getAuditPath()]: [...names.flatMap(createRenewalsWithGap), ...createBackgroundTraffic(0, 140)],
  });

  test('is inferred from several leaders that keep their locks across a gap in renewals', async () => {
    expect(await getCoverageNotes(createLeaderFiles('web', 'cart'))).toContain('seems to be missing');
  });

  test('is not inferred from a single leader', async () => {
    expect(await getCoverageNotes(createLeaderFiles('web'))).not.toContain('seems to be missing');
  });
});

test('standalone object files produce a note with the reference time for ages', async () => {
  const files = {
    'a.json': JSON.stringify(createUnreachableNode('a', 60)),
    'b.json': JSON.stringify(createUnreachableNode('b', 0)),
  };
  const { coverage } = await analyzeGather(files);
  expect(coverage.notes.join()).toContain(`the latest time in any of them, ${formatMinutesAgo(0).slice(0, 10)}`);
});
