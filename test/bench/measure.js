import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const resolveBenchPath = (path) => fileURLToPath(new URL(path, import.meta.url));

export const quoteShellWords = (...words) =>
  words.map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`).join(' ');

/** Returns a command line for this build that also reports its peak memory to `runShellCommand`. */
export const formatInquestCommand = (...args) =>
  quoteShellWords(
    process.execPath,
    '-r',
    resolveBenchPath('peak-memory.cjs'),
    resolveBenchPath('../../bin/inquest.js'),
    ...args,
  );

export const formatAnalyzeCommand = (...args) => formatInquestCommand('analyze', '--fail-on', 'none', ...args);

/** Runs a shell command and returns its output. Throws if it fails, since a failed command would appear fast. */
export function runShellCommand(command) {
  const startTime = performance.now();
  const { status, output } = spawnSync('bash', ['-o', 'pipefail', '-c', command], {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  if (status !== 0) throw new Error(`exit ${status} from ${command}\n${output[2]}`);
  return { seconds: (performance.now() - startTime) / 1000, stdout: output[1], mebibytes: Number(output[3]) / 1024 };
}

export const isOnPath = (program) => runShellCommand(`command -v ${quoteShellWords(program)} || true`).stdout !== '';

const getMedian = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];

/**
 * Returns each command's median seconds, peak memory and output. The commands are interleaved, so that a temporary
 * slowdown affects all of them equally.
 */
export function measureCommands(commands, rounds) {
  const roundResults = Array.from({ length: rounds }, () => commands.map(runShellCommand));
  return commands.map((_, index) => {
    const runs = roundResults.map((roundResult) => roundResult[index]);
    return {
      seconds: getMedian(runs.map(({ seconds }) => seconds)),
      mebibytes: Math.max(...runs.map(({ mebibytes }) => mebibytes)),
      stdout: runs[0].stdout,
    };
  });
}
