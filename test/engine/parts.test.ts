/**
 * Several teams have the same faults, which are merged. A query about one team must give the same result as that team's
 * input alone.
 */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { analyze, timeline } from '../../src/index.ts';
import { applyExceptions } from '../../src/policy/exceptions.ts';
import { runInquest } from '../support/cli.ts';
import { createAcquiredLine, createFailedToRenewLine, createTimestampFile } from '../support/elections.ts';
import { createWorkload, formatKlogLine, getLogPath, writeGather } from '../support/gather.ts';
import { createObject, createPod, createUnschedulableStatus, formatMinutesAgo, NOW } from '../support/objects.ts';

const TEAMS = ['north', 'south', 'east'];

function createTeamFiles(team) {
  const index = TEAMS.indexOf(team);
  const manager = { ...createWorkload(`${team}-db`, team), container: 'manager' };
  const metadata = { deletionTimestamp: formatMinutesAgo(60 + 20 * index), finalizers: ['example.com/cleanup'] };
  const items = [
    createObject('v1', 'Service', `${team}/web`, { metadata }),
    createPod(`${team}/cart`, createUnschedulableStatus(`${index + 1} Insufficient cpu`, 20 + 10 * index), {
      age: 90,
      spec: {},
    }),
  ];
  return {
    [getLogPath(createWorkload(`${team}-operator`, team))]: [
      createAcquiredLine(NOW - 900, `${team}/lock`),
      createFailedToRenewLine(NOW - 600 + index, `${team}/lock`),
    ],
    [getLogPath(manager, 'previous')]: [formatKlogLine(NOW - 500 + index, 'F', `cannot open database "${team}"`)],
    [`${team}.json`]: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  };
}

const createBundle = (teams) => [
  writeGather(
    Object.assign(
      { [getLogPath(createWorkload('idle'))]: [formatKlogLine(NOW, 'I', 'idle')] },
      createTimestampFile(NOW),
      ...teams.map(createTeamFiles),
    ),
  ),
];
const summarizeFindings = (findings) =>
  findings.map(({ rule, severity, confidence, summary, count, fingerprints, facts, notes }) => {
    return { rule, severity, confidence, summary, count, fingerprints, facts, notes };
  });
const analyzeInIsolation = async (teams) => summarizeFindings((await analyze(createBundle(teams))).findings);
const TEAM_SUBSETS = (await fc.sample(fc.subarray(TEAMS, { minLength: 1 }), { seed: 3, numRuns: 5 })).map((teams) => [
  teams,
]);

test('each fault is one finding', async () => {
  expect(
    (await analyze(createBundle(TEAMS))).findings.map(({ rule, objects }) => `${rule} ${objects.length}`).sort(),
  ).toEqual(['container-crash 3', 'leader-lost 3', 'pod-stuck 3', 'stuck-deletion 3']);
});

test.each(TEAM_SUBSETS)('a filter for %j gives the same findings as their input alone', async (teams) => {
  expect(summarizeFindings((await analyze(createBundle(TEAMS), { namespace: teams })).findings)).toEqual(
    await analyzeInIsolation(teams),
  );
});

test.each(TEAM_SUBSETS)(
  'exceptions for all teams but %j give the same findings as their input alone',
  async (teams) => {
    const exceptions = TEAMS.filter((team) => !teams.includes(team)).flatMap((team) => [
      { actor: `${team}-*`, reason: 'known' },
      { rule: ['pod-stuck', 'stuck-deletion'], object: `${team}/*`, reason: 'known' },
    ]);
    const { findings } = await analyze(createBundle(TEAMS), { config: { exceptions } });
    expect(summarizeFindings(findings.filter(({ exception }) => exception === null))).toEqual(
      await analyzeInIsolation(teams),
    );
  },
);

test("each object of a finding has a timeline with that object's part of the finding", async () => {
  for (const { objects, summary } of (await analyze(createBundle(['east']))).findings) {
    const { stories } = await timeline(`${objects[0].resource}/${objects[0].name}`, createBundle(TEAMS), {
      namespace: 'east',
    });
    expect(stories).toMatchObject([{ findings: [{ summary }] }]);
  }
});

test('an index splits findings in the same way', async () => {
  const indexArgs = ['--index-dir', writeGather(), ...createBundle(TEAMS)];
  await runInquest(['index', ...indexArgs]);
  for (const args of [
    ['-n', 'south'],
    ['--resource', 'pods'],
    ['timeline', 'svc/web', '-n', 'east'],
  ]) {
    const indexed = await runInquest([...args, ...indexArgs]);
    expect(indexed.stderr).not.toContain('index');
    expect(indexed).toEqual(await runInquest([...args, ...indexArgs, '--no-index']));
  }
});

test('a filter that no single part matches gives no findings', async () => {
  const { findings } = await analyze(createBundle(TEAMS), { namespace: 'north', user: 'south-operator' });
  expect(findings).toEqual([]);
});

test('exceptions do not combine to suppress a finding that none of them matches', async () => {
  const mismatchedExceptions = TEAMS.map((team, index) => ({
    object: `${team}/*`,
    actor: `${TEAMS.at(index - 1)}-*`,
    reason: 'known',
  }));
  const { findings } = await analyze(createBundle(TEAMS), { config: { exceptions: mismatchedExceptions } });
  expect(findings.filter(({ exception }) => exception !== null)).toEqual([]);

  const leaderFindings = findings.filter(({ rule }) => rule === 'leader-lost');
  const separateExceptions = [
    { object: 'north/*', reason: 'known' },
    { actor: 'south-*', reason: 'known' },
  ];
  expect(applyExceptions(leaderFindings, separateExceptions, '2025-01-01')).toMatchObject([{ exception: null }]);
});

test('a part has its own severity', async () => {
  const items = [40, 1].map((age, index) =>
    createPod(`${TEAMS[index]}/cart`, createUnschedulableStatus('no cpu', age), { age, spec: {} }),
  );
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const inputs = [writeGather({ 'pods.json': list, ...createTimestampFile(NOW) })];
  expect((await analyze(inputs)).findings).toMatchObject([{ severity: 'error', count: 2 }]);
  expect((await analyze(inputs, { namespace: 'south' })).findings).toMatchObject([{ severity: 'info', count: 1 }]);
});

test("a replica's timeline quotes its own last log line", async () => {
  const replicas = ['x2k4q', 'p7m2z'].map((suffix) => createWorkload('web', 'shop', `7c9d5b6f8-${suffix}`));
  const logs = replicas.map((actor, index) => [
    getLogPath(actor, 'previous'),
    [formatKlogLine(index, 'F', `cannot open "db-${index}"`)],
  ]);
  const inputs = [writeGather(Object.fromEntries(logs))];
  expect((await analyze(inputs)).findings).toMatchObject([
    { summary: '2 web containers exited with a fatal error within 1.0 s, first with: cannot open "db-0".' },
  ]);
  const { stories } = await timeline(`pod/${replicas[1].pod}`, inputs);
  expect(stories).toMatchObject([{ findings: [{ summary: expect.stringContaining('db-1') }] }]);
});
