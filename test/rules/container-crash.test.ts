import { describe, expect, test } from 'vitest';
import {
  createAttemptingLine,
  createFailedToRenewLine,
  createPodFile,
  createSigtermLine,
  createTimestampFile,
  firstReplica,
} from '../support/elections.ts';
import {
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

import * as cluster from '../support/objects.ts';

const findCrashFindings = (files) => getRuleFindings('container-crash', files);
const createPanicLines = (time) =>
  ['panic: assignment to entry in nil map', '', 'goroutine 1 [running]:', 'main.main()', '\t/src/main.go:12 +0x1d'].map(
    (line) => `${toIsoTime(time)} ${line}`,
  );
const createFatalLine = (time, message = 'cannot load the certificate') => formatKlogLine(time, 'F', message);
const createPodFileWithStatus = (status) =>
  createPodFile(firstReplica, { containerStatuses: [{ name: 'web', ...status }] });
const createExitedStatus = (reason) => ({
  restartCount: 2,
  state: { running: {} },
  lastState: { terminated: { reason, exitCode: 137, finishedAt: toIsoTime(5) } },
});

test('reports the Pod, the container and the restart count for a panic', async () => {
  const findings = await findCrashFindings({
    [getLogPath(firstReplica, 'previous')]: createPanicLines(5),
    ...createPodFileWithStatus({ restartCount: 7, state: { waiting: { reason: 'CrashLoopBackOff' } } }),
  });
  expect(findings).toMatchObject([
    {
      severity: 'error',
      count: 1,
      summary: 'container web panicked: assignment to entry in nil map.',
      objects: [{ resource: 'pods', namespace: 'shop', name: firstReplica.pod }],
      facts: { container: 'web', message: 'panic: assignment to entry in nil map', restarts: 7, ongoing: true },
    },
  ]);
});

test('reports no Pod for a fatal line in a paste', async () => {
  expect(await findCrashFindings({ 'paste.txt': [createFatalLine(5)] })).toMatchObject([
    { objects: [], facts: { container: null, message: 'cannot load the certificate', restarts: null } },
  ]);
});

test('detects OOMKilled without a log', async () => {
  expect(
    await findCrashFindings({
      ...createPodFileWithStatus(createExitedStatus('OOMKilled')),
      ...createTimestampFile(5000),
    }),
  ).toMatchObject([{ firstSeen: toIsoTime(5), facts: { message: 'OOMKilled', restarts: 2, ongoing: false } }]);
});

test('merges containers that crash with the same message into one finding', async () => {
  const logs = createSeries(10, 60, (time, index) => ({
    [getLogPath(createWorkload('installer', 'shop', String(index)))]: [
      createFatalLine(time, `revision ${index} timed out`),
    ],
  }));
  expect(await findCrashFindings(Object.assign({}, ...logs))).toMatchObject([{ count: 10, objects: { length: 10 } }]);
});

test('reports different crashes as separate findings', async () => {
  const logs = createSeries(30, 60, (time, index) => ({
    [getLogPath(createWorkload(`app${index}`))]: [createFatalLine(time)],
  }));
  const findings = await findCrashFindings(Object.assign({}, ...logs));
  expect(findings).toHaveLength(30);
  expect(findings.flatMap(({ objects }) => objects)).toHaveLength(30);
});

test("an earlier run's lost lease does not suppress a crash", async () => {
  expect(
    await findCrashFindings({
      'paste.txt': [createFailedToRenewLine(5), createAttemptingLine(9), createFatalLine(12)],
    }),
  ).toHaveLength(1);
});

test.each([
  [
    'the exit after a lost lease',
    { [getLogPath(firstReplica)]: [createFailedToRenewLine(5), createFatalLine(5, 'lock is gone, exiting')] },
  ],
  ['a panic after a lost lease', { [getLogPath(firstReplica)]: [createFailedToRenewLine(5), ...createPanicLines(6)] }],
  [
    'a fatal line that answers a shutdown',
    { [getLogPath(firstReplica)]: [createSigtermLine(5), createFatalLine(6, 'context canceled')] },
  ],
  [
    'a stack trace in an error',
    {
      [getLogPath(firstReplica)]: [
        { level: 'error', ts: toIsoTime(5), msg: 'failed', stacktrace: 'main.main\n\t/src/main.go:12' },
      ],
    },
  ],
  [
    "another pod's fatal line",
    {
      [getLogPath(firstReplica)]: [
        formatKlogLine(50, 'I', 'installer pod failed: '),
        `${toIsoTime(50)} ${createFatalLine(5).slice(28)}`,
      ],
    },
  ],
  [
    'a fatal line that the container outlives',
    {
      [getLogPath(firstReplica)]: [createFatalLine(5), formatKlogLine(500, 'I', 'still here')],
      ...createPodFileWithStatus({ state: { running: {} } }),
    },
  ],
  ['a restart for another reason', createPodFileWithStatus(createExitedStatus('Error'))],
])('reports nothing for %s', async (_, files) => {
  expect(await findCrashFindings(files)).toEqual([]);
});

describe('from status', () => {
  const { analyzeObjects, createEvent, createCrashLoopStatus, createPod, createRunningStatus } = cluster;
  const previousLogPath = getLogPath({ namespace: 'shop', pod: 'web-7c9d5b6f8-x2k4q', container: 'main' }, 'previous');
  const createRestartedStatus = (restartCount, minutes, reason?) =>
    createRunningStatus(true, minutes, { restartCount, lastState: cluster.createTerminatedState(minutes, 1, reason) });

  test('reports CrashLoopBackOff as an error from five restarts on, with the exit code', async () => {
    expect(await analyzeObjects([createPod('shop/web', createCrashLoopStatus(4))])).toMatchObject([
      { severity: 'warning' },
    ]);
    expect(await analyzeObjects([createPod('shop/web', createCrashLoopStatus(5))])).toMatchObject([
      {
        severity: 'error',
        summary: 'container main keeps exiting with code 1.',
        facts: { restarts: 5, exitCode: 1, ongoing: true },
      },
    ]);
  });

  test.each([
    [['starting', 'Traceback (most recent call last):', '  File "a.py", line 1', "KeyError: 'URL'"], "KeyError: 'URL'"],
    [['Exception in thread "main" java.lang.IllegalStateException: no pool', '\tat App.main(App.java:3)'], 'no pool'],
    [['nginx: [emerg] host not found in upstream "api"', 'bye'], 'host not found'],
    [['Konfiguration fehlt'], 'Konfiguration fehlt'],
  ])('quotes the last relevant log line of %j', async (lines, expectedText) => {
    const [finding] = await analyzeObjects([createPod('shop/web', createCrashLoopStatus())], {
      [previousLogPath]: lines,
    });
    expect(finding.summary).toContain(expectedText);
  });

  test('reports a running container that restarted often and recently', async () => {
    expect(await analyzeObjects([createPod('shop/web', createRestartedStatus(12, 3), { age: 300 })])).toMatchObject([
      { severity: 'warning', facts: { ongoing: true } },
    ]);
    expect(await analyzeObjects([createPod('shop/web', createRestartedStatus(12, 40), { age: 300 })])).toMatchObject([
      { facts: { ongoing: false } },
    ]);
  });

  test.each([
    ['few restarts', createRestartedStatus(2, 3), 300],
    ['old restarts', createRestartedStatus(12, 200), 300],
    ["a node's reboot", createRestartedStatus(12, 3, 'Unknown'), 300],
    ['a few restarts in months', createRestartedStatus(6, 3), 200_000],
  ])('reports nothing for %s', async (_, status, age) => {
    expect(await analyzeObjects([createPod('shop/web', status, { age })])).toEqual([]);
  });

  test('treats a container that has terminated again as between two restarts', async () => {
    const status = createRunningStatus(false, 1, { restartCount: 2, state: cluster.createTerminatedState(0) });
    expect(await analyzeObjects([createPod('shop/web', status)])).toMatchObject([
      { severity: 'warning', facts: { ongoing: true } },
    ]);
  });

  test('links the node as the cause only if it went down first', async () => {
    const findCauseRule = async (minutes) =>
      (
        await analyzeObjects([
          createPod('shop/web', createCrashLoopStatus()),
          cluster.createUnreachableNode('worker-1', minutes),
        ])
      ).find(({ rule }) => rule === 'container-crash').cause;
    expect([await findCauseRule(40), await findCauseRule(6)]).toEqual(['node-unhealthy', null]);
  });

  test('reports when a failed probe kills the container', async () => {
    const killedPod = createPod('shop/web', createCrashLoopStatus());
    const killingEvent = createEvent(killedPod, 'Killing', 'Container main failed liveness probe, will be restarted', {
      type: 'Normal',
    });
    expect(await analyzeObjects([killedPod, killingEvent])).toMatchObject([
      { help: expect.stringContaining('failing a probe') },
    ]);
  });

  test('detects a back-off from Events alone', async () => {
    const backOff = createEvent(
      createPod('shop/web'),
      'BackOff',
      'Back-off restarting failed container main in pod web',
    );
    expect(await analyzeObjects([backOff])).toMatchObject([
      { rule: 'container-crash', facts: { container: 'main', ongoing: true } },
    ]);
  });
});
