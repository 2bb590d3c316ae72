import { expect, test } from 'vitest';
import { showsState } from '../../src/report/timeline/rows.ts';

test('a state is shown at a request or a snapshot, never at a condition or a log entry', () => {
  const entries = [
    { kind: 'snapshot', transition: { type: 'Ready', status: 'False' } },
    { kind: 'audit', transition: null },
    { kind: 'log', transition: null },
    { kind: 'snapshot', transition: null },
  ];
  expect(entries.map(showsState)).toEqual([false, true, false, true]);
});
