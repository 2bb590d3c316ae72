/** Benchmarks each query with and without an index. Both must print the same output. */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateAuditLogs } from './generate-audit.js';
import { generateMustGather } from './generate-gather.js';
import { inputsDirectory } from './inputs.js';
import { formatAnalyzeCommand, formatInquestCommand, runShellCommand } from './measure.js';

const INDEX_DIR_FLAGS = ['--index-dir', join(inputsDirectory, 'indexes')];
const scaleSize = (size, scale) => Math.max(1, Math.round(size * scale));

const REQUESTS = {
  name: 'requests',
  atMost: 0.1,
  describe: (scale) => `${(scaleSize(170, scale) * 53_000).toLocaleString('en')} requests`,
  grow: (scale) => generateAuditLogs('incidents-new', { wide: 8, long: scaleSize(170, scale), gzipped: true }),
};
const GATHER = {
  name: 'gather',
  atMost: 0.2,
  describe: (scale) => `a must-gather of ${scaleSize(570, scale)} MB`,
  grow: (scale) => generateMustGather(scaleSize(570, scale)),
};
/** For the queries that load every Event and snapshot from the index. */
const GATHER_RECORDS = { ...GATHER, atMost: 0.3 };

function createIndexBuildBenchmark({ name, describe, grow }) {
  const prepare = async (scale) => {
    const directory = await grow(scale);
    const [command, peer] = [
      formatInquestCommand('index', ...INDEX_DIR_FLAGS, directory),
      formatAnalyzeCommand('--no-index', directory),
    ];
    return { work: `Making the index of ${describe(scale)}`, against: '`analyze`', command, peer };
  };
  return { name: `index-${name}`, atMost: 2, rounds: 1, prepare };
}

/** `getArguments` returns the command line without the input path. */
function createQueryBenchmark({ name, atMost, describe, grow }, queryName, getArguments) {
  const prepare = async (scale) => {
    const directory = await grow(scale);
    const { indexes } = JSON.parse(
      runShellCommand(formatInquestCommand('index', '--list', '-o', 'json', ...INDEX_DIR_FLAGS, directory)).stdout,
    );
    if (indexes[0]?.unusable !== null) runShellCommand(formatInquestCommand('index', ...INDEX_DIR_FLAGS, directory));
    const args = getArguments(directory);
    return {
      work: `\`${args.slice(0, args[0] === 'analyze' ? 1 : 2).join(' ')}\` of ${describe(scale)}, indexed`,
      against: '`--no-index`',
      command: formatInquestCommand(...args, ...INDEX_DIR_FLAGS, directory),
      peer: formatInquestCommand(...args, '--no-index', directory),
      verify: (indexed, unindexed) => assert(indexed === unindexed && indexed.split('\n').length > 3),
    };
  };
  return { name: `index-${name}-${queryName}`, atMost, prepare };
}

const SERVICE = ['svc/storage-webhook-service', '-n'];
const findEntryByPrefix = (directory, prefix) => readdirSync(directory).find((name) => name.startsWith(prefix));

/** Returns the controller manager namespace of the first copy of the first recording. */
const findControllerNamespace = (gather) =>
  findEntryByPrefix(join(gather, 'namespaces'), 'openshift-kube-controller-manager-');

function findSamplePod(gather) {
  const pods = join(gather, 'namespaces', findControllerNamespace(gather), 'pods');
  const pod = findEntryByPrefix(pods, 'kube-controller-manager');
  const lines = readFileSync(
    join(pods, pod, 'kube-controller-manager/kube-controller-manager/logs/current.log'),
    'utf8',
  );
  return { pod, lastTime: lines.trimEnd().split('\n').at(-1).split(' ')[0] };
}

export const INDEX_ROWS = [
  createIndexBuildBenchmark(REQUESTS),
  createQueryBenchmark(REQUESTS, 'top', () => ['top']),
  createQueryBenchmark(REQUESTS, 'timeline', () => ['timeline', ...SERVICE, 'warehouse-platform']),
  createQueryBenchmark(REQUESTS, 'leaders', () => ['leaders']),
  createQueryBenchmark(REQUESTS, 'filtered', () => [
    'requests',
    '--name',
    'storage-webhook-service',
    '-n',
    'warehouse-platform',
  ]),
  createIndexBuildBenchmark(GATHER),
  createQueryBenchmark(GATHER, 'analyze', () => ['analyze', '--fail-on', 'none']),
  createQueryBenchmark(GATHER_RECORDS, 'timeline', (gather) => [
    'timeline',
    ...SERVICE,
    findEntryByPrefix(join(gather, 'namespaces'), 'warehouse-platform-'),
  ]),
  createQueryBenchmark(GATHER_RECORDS, 'events', () => ['events', '--type', 'Warning']),
  createQueryBenchmark(GATHER, 'pod', (gather) => [
    'logs',
    '--pod',
    findSamplePod(gather).pod,
    '-n',
    findControllerNamespace(gather),
  ]),
  createQueryBenchmark(GATHER, 'around', (gather) => ['logs', '--around', findSamplePod(gather).lastTime]),
];
