import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { RACE_EVENTS, runInquest } from '../support/cli.ts';
import {
  createBackgroundTraffic,
  createLeadershipWrites,
  createPolls,
  createRenewals,
  firstReplica,
  secondReplica,
} from '../support/elections.ts';
import {
  createAuditEvent,
  createSeries,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  serializeFile,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const runCommand = (commandLine, files) => runInquest([...commandLine.split(' '), writeGather(files)]);
const runJsonCommand = async (commandLine, files) =>
  JSON.parse((await runCommand(`${commandLine} -o json`, files)).stdout);

describe('leaders', () => {
  const files = {
    [getAuditPath()]: [
      ...createBackgroundTraffic(0, 200),
      ...createLeadershipWrites(firstReplica, 0, 60),
      ...createPolls(secondReplica, 0, 76),
      ...createLeadershipWrites(secondReplica, 78, 200),
      ...createPolls(firstReplica, 100, 200),
      ...createRenewals({ user: 'system:node:worker-0' }, 0, 200, {
        lock: 'leases.coordination.k8s.io kube-node-lease/worker-0',
      }),
    ],
  };

  it("lists a lock's terms, gaps and candidates, and omits heartbeat leases", async () => {
    expect((await runJsonCommand('leaders', files)).locks).toMatchObject([
      {
        objects: [{ name: 'web-lock' }],
        terms: [
          { holder: firstReplica.pod, beatSeconds: 2, ended: 'lost', endShownBy: 'timing' },
          { holder: secondReplica.pod, ended: 'held' },
        ],
        gaps: [{ seconds: expect.closeTo(18, 1) }],
        waiting: [{ candidate: firstReplica.pod }],
      },
    ]);
    expect((await runCommand('leaders', files)).stdout).toMatch(
      /lost\?\n.* 18 s +\(no leader\)\n.*still held\n.*waiting\n/,
    );
  });

  it('applies the filters', async () => {
    const listHolders = async (flags) =>
      (await runJsonCommand(`leaders ${flags}`, files)).locks.flatMap(({ terms }) => terms.map(({ pod }) => pod));
    expect(await listHolders('--after 09:32')).toEqual([secondReplica.pod]);
    expect(await listHolders(`-n shop --name web-* --resource lease --user ${firstReplica.user}`)).toHaveLength(2);
    expect(await listHolders('-n store')).toEqual([]);
    expect(await listHolders('--user nobody')).toEqual([]);
  });
});

describe('sources', () => {
  const createGets = (count, from, options = {}) =>
    createSeries(count, 1, (time) => createAuditEvent(time, firstReplica, 'get', 'pods shop/a', options), from);
  const files = {
    [getAuditPath('master-0')]: [...createGets(10, 0), ...createGets(5, 300, { responseObject: {} })],
    [getAuditPath('master-1')]: createGets(3, 100),
    'broken.log.gz': gzipSync(
      serializeFile(createSeries(50, 1, (time) => formatKlogLine(time, 'I', `line ${time}`))),
    ).subarray(0, 20),
    [getLogPath(firstReplica)]: [formatKlogLine(0, 'I', 'up'), formatKlogLine(200, 'I', 'down')],
    [getLogPath(firstReplica, 'previous')]: '',
  };

  it('reports ranges, levels and gaps, and corrupt, skipped or missing input', async () => {
    expect(await runJsonCommand('sources', files)).toMatchObject({
      requests: 18,
      apiservers: [
        {
          node: 'master-0',
          levels: [
            { level: 'Metadata', requests: 10 },
            { level: 'RequestResponse', requests: 5 },
          ],
          gaps: [{ from: toIsoTime(9.01), to: toIsoTime(300) }],
        },
        { node: 'master-1', from: toIsoTime(100), to: toIsoTime(102.01), requests: 3, gaps: [] },
      ],
      logs: [{ namespace: 'shop', pods: 1, lines: 2 }],
      problems: [{ file: 'broken.log.gz' }],
      skipped: [{ file: getLogPath(firstReplica, 'previous'), reason: 'empty' }],
      evidence: { events: null },
      matching: null,
    });
    const { stdout, code } = await runCommand('sources --strict', files);
    expect(stdout).toMatch(
      /logged nothing: 09:30:09 to 09:35:00[^]*Events +none[^]*broken\.log\.gz.*gzip[^]*empty: 1 file/,
    );
    expect(code).toBe(2);
  });

  it('counts the records that match the filters', async () => {
    expect((await runJsonCommand('sources -n shop --after 09:33', files)).matching).toEqual({
      requests: 5,
      logEntries: 1,
      events: 0,
    });
  });
});

describe('the filters of analyze', () => {
  const files = { [getAuditPath()]: RACE_EVENTS };

  it.each([
    ['-n shop --resource svc', 1],
    ['--user system:serviceaccount:* --around 09:30', 1],
    ['-n store', 0],
    ['--name other', 0],
    ['--user admin', 0],
    ['--after 10:00', 0],
  ])('%s leaves %i findings and does not reduce the coverage', async (flags, count) => {
    const { code, stdout } = await runCommand(`analyze -o json ${flags}`, files);
    const { findings, coverage } = JSON.parse(stdout);
    expect([findings.length, code, coverage.requests]).toEqual([count, count, RACE_EVENTS.length]);
    expect(coverage.notes.includes('the filters leave out 1 finding')).toBe(count === 0);
  });
});
