/** The one check that keeps reports, exports and indexes from modifying anything that the run reads. */
import { fstatSync, lstatSync } from 'node:fs';
import { describeFileSystemError } from '../input/disk.ts';
import { isSameFile, isWithin, tryStat } from '../input/real-path.ts';
import { walkInputs } from '../input/walk.ts';
import { listCheckFiles } from '../policy/checks/files.ts';
import { InquestError } from '../util/errors.ts';
import type { AnalyzeOptions } from './options.ts';

const STDIN_FD = 0;

/** Everything that a run reads. A `config` or `baseline` that is an object has no file. */
export interface RunInputs extends Pick<AnalyzeOptions, 'config' | 'checks' | 'baseline'> {
  inputs: readonly string[];
}

export interface Output {
  /** The flag that chose `path`, for the error message. */
  flag: string;
  path: string;
  /** Allows `path` inside an input directory if nothing exists there, not even a dangling link. */
  allowNewFile?: boolean;
}

/** Throws `InquestError` if writing `output` would replace, or add to, a file or directory in `runInputs`. */
export function assertOutsideInputs(output: Output, runInputs: RunInputs): void {
  const { flag, path, allowNewFile = false } = output;
  try {
    if (allowNewFile && lstatSync(path, { throwIfNoEntry: false }) === undefined) return;
    for (const { description, inputPath, stats } of listReadPaths(runInputs)) {
      if (stats === undefined) continue;
      const isDirectory = stats.isDirectory();
      if (!isWithin(path, stats) && !(isDirectory && hasHardLinkIn(path, inputPath))) continue;
      const conflict = isDirectory ? 'is inside' : 'would overwrite';
      throw new InquestError(`${flag} "${path}" ${conflict} ${description}; choose another path`);
    }
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new InquestError(`cannot use ${flag} "${path}": ${describeFileSystemError(error)}`);
  }
}

/** `stats` is undefined for a path that does not exist, which the code that reads it reports. */
function listReadPaths({ inputs, config, baseline, checks = [] }: RunInputs) {
  const describe = (role: string, inputPath: unknown) =>
    typeof inputPath === 'string'
      ? [{ description: `the ${role} "${inputPath}"`, inputPath, stats: tryStat(inputPath) }]
      : [];
  const describeStdin = () => [
    { description: 'the file that is standard input', inputPath: '-', stats: fstatSync(STDIN_FD, { bigint: true }) },
  ];
  return [
    ...inputs.flatMap((input) => (input === '-' ? describeStdin() : describe('input', input))),
    ...describe('configuration', config),
    ...describe('baseline', baseline),
    ...checks.flatMap(listCheckFiles).flatMap((file) => describe('checks file', file)),
  ];
}

/** Returns true if the file at `path` has another name below `directory`. */
function hasHardLinkIn(path: string, directory: string): boolean {
  const stats = tryStat(path);
  if (!stats?.isFile() || stats.nlink < 2) return false;
  return walkInputs([directory]).some((item) => item.kind === 'file' && isSameFile(tryStat(item.path), stats));
}
