import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { runInquest } from '../support/cli.ts';
import { createTimestampFile } from '../support/elections.ts';
import { writeGather } from '../support/gather.ts';
import {
  createCondition,
  createCrashLoopStatus,
  createNode,
  createPod,
  createUnreachableNode,
  createWaitingStatus,
  NOW,
} from '../support/objects.ts';
import { writeServiceLoop } from '../support/service-loop.ts';

const writeBundle = (items) =>
  writeGather({
    'objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    ...createTimestampFile(NOW),
  });
const writeReport = (report) => join(writeGather({ 'report.json': JSON.stringify(report) }), 'report.json');

function addControlPlaneLabel(item) {
  return { ...item, metadata: { ...item.metadata, labels: { 'node-role.kubernetes.io/control-plane': '' } } };
}

/** A cluster with one healthy control-plane node, and `items`. */
const writeCluster = (...items) =>
  writeBundle([addControlPlaneLabel(createNode('ip-10-0-0-1', [createCondition('Ready', 'True', 900)])), ...items]);

/** The exit codes of `analyze --baseline` and of `diff`. */
async function getExitCodes(report, input, ...flags) {
  const path = writeReport(report);
  const analyzed = await runInquest([input, '--baseline', path, '--fail-on', 'warning', ...flags]);
  const compared = await runInquest(['diff', path, input, '--fail-on', 'warning', ...flags]);
  return [analyzed.code, compared.code];
}

describe.each([false, true])('a baseline with redact: %s', (redact) => {
  const createBaseline = (...items) => analyze([writeCluster(...items)], { redact });
  const createWorker = (index, minutes = 40) => createUnreachableNode(`ip-10-0-1-${index}`, minutes);
  const createMaster = (index) => addControlPlaneLabel(createUnreachableNode(`ip-10-0-2-${index}`));

  test.each([
    ['the same worker', [createWorker(1)], [createWorker(1)], 0],
    ['a worker with another name', [createWorker(1)], [createWorker(2)], 0],
    ['fewer workers', [createWorker(1), createWorker(2)], [createWorker(3)], 0],
    ['a master with another name', [createMaster(1)], [createMaster(2)], 0],
    ['one of each role', [createMaster(1), createWorker(1)], [createWorker(2), createMaster(2)], 0],
    ['more workers', [createWorker(1)], [createWorker(1), createWorker(2)], 1],
    ['a master instead of a worker', [createWorker(1)], [createMaster(1)], 1],
    ['a worker instead of a master', [createMaster(1)], [createWorker(1)], 1],
    ['a note that became an error', [createWorker(1, 1)], [createWorker(1)], 1],
    [
      'one of two nodes at a higher severity',
      [createWorker(1), createWorker(2, 1)],
      [createWorker(1), createWorker(2)],
      1,
    ],
    [
      'more workers, in separate findings',
      [createWorker(1)],
      [createWorker(2), createNode('ip-10-0-1-3', [createCondition('Ready', 'False', 40, 'KubeletNotReady')])],
      1,
    ],
    [
      'another condition on another node',
      [createWorker(1)],
      [createNode('ip-10-0-1-3', [createCondition('Ready', 'True', 900), createCondition('DiskPressure', 'True', 40)])],
      1,
    ],
  ])('%s', async (_title, listed, current, code) => {
    expect(await getExitCodes(await createBaseline(...listed), writeCluster(...current))).toEqual([code, code]);
  });

  test.each([
    ['stuck', createWaitingStatus('ImagePullBackOff', 30, 'Back-off pulling image "registry.example/app:1"')],
    ['crashing', createCrashLoopStatus()],
  ])('covers no more %s pods of a workload than it lists', async (_title, status) => {
    const createPods = (name, ...suffixes) => suffixes.map((suffix) => createPod(`shop/${name}`, status, { suffix }));
    const baseline = await createBaseline(...createPods('web', 'bbbbb', 'ccccc'), ...createPods('cart', 'ddddd'));
    const renamed = writeCluster(...createPods('web', 'fffff', 'ggggg'), ...createPods('cart', 'hhhhh'));
    const shifted = writeCluster(...createPods('web', 'fffff'), ...createPods('cart', 'ggggg', 'hhhhh'));
    expect(await getExitCodes(baseline, renamed)).toEqual([0, 0]);
    expect(await getExitCodes(baseline, shifted)).toEqual([1, 1]);
  });
});

test('without role labels, the node name gives the role', async () => {
  const baseline = await analyze([writeBundle([createUnreachableNode('ci-x7-worker-a')])]);
  expect(await getExitCodes(baseline, writeBundle([createUnreachableNode('ci-z9-worker-b')]))).toEqual([0, 0]);
  expect(await getExitCodes(baseline, writeBundle([createUnreachableNode('ci-z9-master-0')]))).toEqual([1, 1]);
});

test('a redacted baseline without node roles covers the incident that it lists', async () => {
  const input = writeCluster(addControlPlaneLabel(createUnreachableNode('ip-10-0-2-1')));
  const baseline = { ...(await analyze([input], { redact: true })), health: undefined };
  expect(await getExitCodes(baseline, input)).toEqual([0, 0]);
});

test('a baseline without node roles covers one renamed node of either role', async () => {
  const createMaster = (name) => addControlPlaneLabel(createUnreachableNode(name));
  const baseline = { ...(await analyze([writeCluster(createMaster('ip-10-0-2-1'))])), health: {} };
  expect(await getExitCodes(baseline, writeCluster(createMaster('ip-10-0-2-7')))).toEqual([0, 0]);
  const twoMasters = writeCluster(createMaster('ip-10-0-2-7'), createMaster('ip-10-0-2-8'));
  expect(await getExitCodes(baseline, twoMasters)).toEqual([1, 1]);
});

test('diff gives the surplus nodes as new, and a recovered worker as fixed beside a dead master', async () => {
  const getStatuses = async (...items) => {
    const { stdout } = await runInquest([
      'diff',
      '-o',
      'json',
      writeCluster(createUnreachableNode('b')),
      writeCluster(...items),
    ]);
    return JSON.parse(stdout).findings.map(({ status, objects }) => [status, ...objects.map(({ name }) => name)]);
  };
  expect(await getStatuses(createUnreachableNode('a'), createUnreachableNode('b'))).toEqual([
    ['new', 'a'],
    ['persisting', 'b'],
  ]);
  expect(await getStatuses(addControlPlaneLabel(createUnreachableNode('a')))).toEqual([
    ['new', 'a'],
    ['fixed', 'b'],
  ]);
});

test('a higher severity fails the run unless failOnWorse is turned off', async () => {
  const input = writeServiceLoop(['a']);
  const baseline = await analyze([input], { config: { rules: { hotloop: { severity: 'info' } } } });
  expect(await getExitCodes(baseline, input)).toEqual([1, 1]);
  expect(await getExitCodes(baseline, input, '--fail-on-worse')).toEqual([1, 1]);
  expect(await getExitCodes(baseline, input, '--no-fail-on-worse')).toEqual([0, 0]);
  expect((await analyze([input], { baseline })).findings).toMatchObject([{ known: false }]);
  expect((await analyze([input], { baseline, failOnWorse: false })).findings).toMatchObject([{ known: true }]);
});

test.each([undefined, ['leader-lost']])('an empty baseline with availableRules %j covers nothing', async (rules) => {
  const baseline = { ...(await analyze([writeCluster()])), availableRules: rules };
  expect(await getExitCodes(baseline, writeCluster(createUnreachableNode('a')))).toEqual([1, 1]);
  expect(await getExitCodes(baseline, writeCluster(createPod('shop/web', createCrashLoopStatus())))).toEqual([1, 1]);
});
