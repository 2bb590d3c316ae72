/** Inputs that grow along one dimension. The tests count work or limit the heap, and never measure time. */
import { describe, expect, it } from 'vitest';
import { buildClusterModel } from '../src/cluster/build.ts';
import { createDepthCounter, createRootFinder } from '../src/engine/linked-diagnostic.ts';
import { runRule } from '../src/engine/run-rule.ts';
import { podStuck } from '../src/rules/pod-stuck.ts';
import { ingestInputs } from '../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../src/store/selection.ts';
import { findMax, findMin } from '../src/util/collections.ts';
import { listPreorder } from '../src/util/forest.ts';
import { runInquest, spawnInquest } from './support/cli.ts';
import {
  analyzeGather,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  toIsoTime,
  writeGather,
} from './support/gather.ts';
import {
  createCondition,
  createObject,
  createPod,
  createUnreachableNode,
  createUnschedulableStatus,
  NOW,
} from './support/objects.ts';

const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
/** Letters only, since digits are treated as generated. */
const createName = (index) =>
  `item${String(index)
    .padStart(6, '0')
    .replace(/\d/g, (digit) => 'abcdefghij'[digit])}`;
const createBundle = (items) => ({
  timestamp: `${toIsoTime(NOW).replace('T', ' ').replace('Z', ' +0000 UTC')}\n`,
  'objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
});

const TAINT_MESSAGE = '0/5 nodes are available: 5 node(s) had untolerated taint {node.kubernetes.io/unreachable: }.';
const createOutage = (count) =>
  createBundle([
    ...createArray(count, (index) => createUnreachableNode(`worker-${index}`)),
    ...createArray(count, (index) =>
      createPod(`shop/${createName(index)}`, createUnschedulableStatus(TAINT_MESSAGE), { spec: {} }),
    ),
  ]);

describe('failed nodes and pending pods', () => {
  it('give a number of dependencies that grows linearly', async () => {
    const countDependencies = async (count) => {
      const cluster = buildClusterModel(
        await ingestInputs([writeGather(createOutage(count))], ANALYSIS_SELECTION, { jobs: 1 }),
      );
      return runRule(podStuck, cluster).flatMap(({ dependencies }) => dependencies).length;
    };
    const smallCount = await countDependencies(20);
    expect(smallCount).toBeGreaterThan(0);
    expect(await countDependencies(200)).toBe(10 * smallCount);
  });

  it('give one cause with one symptom', async () => {
    const [nodes, pods] = (await analyzeGather(createOutage(200))).findings;
    expect([nodes.rule, nodes.count]).toEqual(['node-unhealthy', 200]);
    expect([pods.rule, pods.count, pods.causedBy]).toEqual(['pod-stuck', 200, nodes.id]);
  });
});

describe('a long chain of causes', () => {
  const createWidget = (index) =>
    createObject('example.com/v1', 'Widget', `shop/${createName(index)}`, {
      status: {
        conditions: [
          createCondition(
            'Ready',
            'False',
            60,
            'ReconcileError',
            `waiting for Widget shop/${createName(index + 1)}: failed`,
          ),
        ],
      },
    });

  it('is reported in order, and in output of linear size', { timeout: 120_000 }, async () => {
    const input = writeGather(createBundle(createArray(2500, createWidget)));
    const { findings } = JSON.parse((await runInquest([input, '-j1', '-o', 'json'])).stdout);
    expect(findings).toHaveLength(2500);
    expect(findings.map(({ causedBy }) => causedBy)).toEqual([null, ...findings.slice(0, -1).map(({ id }) => id)]);
    const { stdout, stderr } = await runInquest([input, '-j1', '--all', '-o', 'junit']);
    expect(stderr).toBe('');
    expect(stdout.length / findings.length).toBeGreaterThan(100);
    expect(stdout.length / findings.length).toBeLessThan(2000);
  });

  it.each([createRootFinder, createDepthCounter])('is traversed a constant number of times by %o', (createVisitor) => {
    let readCount = 0;
    const diagnostics = [{}];
    for (let index = 0; index < 5000; index++) {
      const cause = { diagnostic: diagnostics[index] };
      diagnostics.push({
        get cause() {
          readCount++;
          return cause;
        },
      });
    }
    const visit = createVisitor();
    for (const diagnostic of diagnostics.toReversed()) visit(diagnostic);
    expect(readCount).toBeLessThan(5 * diagnostics.length);
  });

  it('is listed without recursion', () => {
    const visits = listPreorder([0], (node) => (node < 100_000 ? [node + 1] : []));
    expect(visits.at(-1)).toEqual({ node: 100_000, depth: 100_000 });
  });
});

it('finds the extremes of more values than a call can take as arguments', () => {
  const values = createArray(500_000, (index) => index);
  expect([findMin(values), findMax(values)]).toEqual([0, 499_999]);
});

it('logs --summary exits with advice when its groups do not fit in the heap', { timeout: 120_000 }, async () => {
  const lines = createSeries(60_000, 0.01, (time, index) =>
    formatKlogLine(time, 'E', `cannot ${createName(index)} the ${createName(index * 7)}`),
  );
  const env = { PATH: process.env.PATH, NODE_OPTIONS: '--max-old-space-size=64' };
  const input = writeGather({ [getLogPath(createWorkload('web'))]: lines });
  const { code, stderr } = await spawnInquest(['logs', '--summary', '-j1', input], { env }).finished;
  expect([code, stderr]).toEqual([2, expect.stringContaining('--max-old-space-size=128')]);
});
