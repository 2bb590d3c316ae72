import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { formatAuditNotes } from '../../src/engine/coverage/notes.ts';
import { runRules } from '../../src/engine/diagnose.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { copyRows, createColumns } from '../../src/store/table/columns.ts';
import { RequestTable } from '../../src/store/table/table.ts';
import { createAuditEvent, createSeries, createWorkload, getAuditPath, writeGather } from '../support/gather.ts';

const loadStore = (name) => ingestInputs([`fixtures/${name}.tar.gz`], ANALYSIS_SELECTION, { jobs: 1 });

/** Returns the same records as if one master's apiserver clock were `ms` ahead. */
function buildSkewedCluster(store, master, ms) {
  const { requests, auditLogs } = store;
  const getShift = ({ node }) => (node.endsWith(`master-${master}`) ? ms * 1000 : 0);
  const columns = createColumns(requests.length);
  copyRows(requests.columns, 0, requests.length, columns, 0);
  for (const { row, source } of requests) {
    columns.received[row] += getShift(source);
    columns.completed[row] += getShift(source);
  }
  return buildClusterModel({
    ...store,
    requests: new RequestTable({ ...requests, columns }, requests.length),
    auditLogs: auditLogs.map((log) => ({
      ...log,
      active: log.active.map(({ from, to }) => ({ from: from + getShift(log.source), to: to + getShift(log.source) })),
    })),
  });
}

/** Returns the findings without their measured times. */
function extractResults(evidence) {
  const { findings } = runRules(evidence);
  const lines = findings.map(({ rule, severity, confidence, objects, actors, count, facts, causedBy }) =>
    JSON.stringify([
      rule,
      severity,
      confidence,
      count,
      objects.map(({ resource, name }) => `${resource}/${name}`).sort(),
      actors.map(({ user, pod }) => `${pod ?? user}`).sort(),
      Object.entries(facts).filter(([, value]) => typeof value !== 'number'),
      findings.find(({ id }) => id === causedBy)?.rule,
    ]),
  );
  return lines.sort();
}

describe.each(['incidents-new', 'incidents-old', 'incidents-bodies', 'second-shared'])('%s', (name) => {
  test('no finding changes when one clock is off by up to 100 ms', async () => {
    const store = await loadStore(name);
    const expected = extractResults(buildClusterModel(store));
    const property = fc.property(fc.integer({ min: 0, max: 1 }), fc.integer({ min: -100, max: 100 }), (master, ms) => {
      const actual = extractResults(buildSkewedCluster(store, master, ms));
      expect(actual).toEqual(expected);
    });
    const examples = [
      [1, -10],
      [0, -100],
    ];
    await fc.assert(property, { seed: 11, numRuns: 3, examples, endOnFailure: true });
  }, 60_000);
});

test('clock skew is estimated and reported only if it exists', async () => {
  const store = await loadStore('incidents-new');
  expect(formatAuditNotes(buildClusterModel(store))).toEqual([]);
  const cluster = buildSkewedCluster(store, 1, -100);
  const [offset, ...others] = cluster.getSkew().offsets.values();
  expect(Math.abs(Math.abs(offset) - 100_000)).toBeLessThan(10_000);
  expect(others).toEqual([]);
  expect(formatAuditNotes(cluster)).toEqual([
    expect.stringMatching(/master-1 is about .* behind|master-0 is about .* ahead/),
  ]);
});

test('repeated resource versions imply no skew, since they cannot come from one etcd', async () => {
  const createRenewals = (name, from) =>
    createSeries(
      50,
      2,
      (time, index) =>
        createAuditEvent(time, createWorkload(name), 'update', `leases shop/${name}`, {
          resourceVersion: String(index + 1),
        }),
      from,
    );
  const input = writeGather({
    [getAuditPath('m-0')]: createRenewals('a', 0),
    [getAuditPath('m-1')]: createRenewals('b', 900),
  });
  expect(buildClusterModel(await ingestInputs([input], ANALYSIS_SELECTION, { jobs: 1 })).getSkew().offsets.size).toBe(
    0,
  );
});
