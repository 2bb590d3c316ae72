import { describe, expect, it } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { getCollectionTime } from '../../src/cluster/clock.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
  toMicros,
  writeGather,
} from '../support/gather.ts';

const YEAR = 365 * 86400;
const app = createWorkload('app');
const loadCluster = async (files) =>
  buildClusterModel(await ingestInputs([writeGather(files)], ANALYSIS_SELECTION, { jobs: 1 }));
const createLogLines = (from = 0) => createSeries(60, 10, (time) => formatKlogLine(time, 'I', 'synced'), from);
const reads = createSeries(60, 1, (time) => createAuditEvent(time, app, 'get', 'pods shop/web', { took: 0 }));
const serializePod = (created) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `web-${created}`, namespace: 'shop', creationTimestamp: toIsoTime(created) },
  });

describe('the collection time', () => {
  it("is the start time in the bundle's timestamp file", async () => {
    const timestamp = '2025-03-04 10:00:00.0 +0000 UTC\n2025-03-04 10:04:00.0 +0000 UTC\n';
    expect(getCollectionTime(await loadCluster({ timestamp, [getLogPath(app)]: createLogLines() }))).toBe(
      toMicros(1800),
    );
  });

  it.each([
    ['in the same log', { [getLogPath(app)]: [...createLogLines(), formatKlogLine(YEAR, 'I', 'synced')] }, 590],
    [
      'in a log of its own',
      { [getLogPath(app)]: createLogLines(), [getLogPath(createWorkload('b'))]: [formatKlogLine(YEAR, 'E', 'failed')] },
      590,
    ],
    ['in an audit log', { [getAuditPath()]: [...reads, createAuditEvent(YEAR, app, 'get', 'pods shop/web')] }, 59],
  ])('is not affected by one line dated next year %s', async (_, files, end) => {
    const cluster = await loadCluster(files);
    expect([getCollectionTime(cluster), cluster.span?.to]).toEqual([toMicros(end), toMicros(end)]);
    expect(cluster.coverage.span?.to ?? 0).toBeLessThanOrEqual(toMicros(end));
  });

  it('follows a log that continues after a long gap', async () => {
    expect(
      getCollectionTime(await loadCluster({ [getLogPath(app)]: [...createLogLines(), ...createLogLines(YEAR)] })),
    ).toBe(toMicros(YEAR + 590));
  });

  it('includes the last line of a short excerpt', async () => {
    const paste = [formatKlogLine(0, 'E', 'failed'), formatKlogLine(YEAR, 'E', 'failed')];
    expect(getCollectionTime(await loadCluster({ 'paste.log': paste }))).toBe(toMicros(YEAR));
  });

  it('is the latest change of any object if there are no other timestamps', async () => {
    expect(getCollectionTime(await loadCluster({ 'a.json': serializePod(0), 'b.json': serializePod(YEAR) }))).toBe(
      toMicros(YEAR),
    );
  });
});
