/** Handles `--report` files, which are validated before any input is read and written atomically. */
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { assertOutsideInputs, type RunInputs } from '../commands/output-guard.ts';
import { describeFileSystemError } from '../input/disk.ts';
import { resolveRealPath } from '../input/real-path.ts';
import { InquestError } from '../util/errors.ts';

/** Throws `InquestError` for a report path that is not writable, is given twice, or would overwrite one of `runInputs`. */
export function validateReportPaths(reports: readonly { path: string }[] | undefined, runInputs: RunInputs): void {
  const targets = new Set<string>();
  for (const { path } of reports ?? []) {
    const isStoredFile = withWriteErrors(path, () => {
      const existingStats = fs.statSync(path, { throwIfNoEntry: false });
      if (existingStats?.isDirectory() || path.endsWith('/')) throw new Error('it is a directory');
      if (existingStats !== undefined) fs.accessSync(path, fs.constants.W_OK);
      // A descriptor can refer to a regular file, which is empty if the shell has just created it.
      if (isStream(path)) return existingStats?.isFile() === true && existingStats.size > 0;
      const target = resolveRealPath(path);
      fs.accessSync(dirname(target), fs.constants.W_OK);
      if (targets.has(target)) throw new Error('the path is specified twice');
      targets.add(target);
      return true;
    });
    if (isStoredFile) assertOutsideInputs({ flag: '--report', path, allowNewFile: true }, runInputs);
  }
}

/** Synchronous, so that Ctrl-C cannot interrupt between writing the temporary file and renaming it. */
export function writeReport(path: string, content: string): void {
  withWriteErrors(path, () => {
    if (isStream(path)) return fs.appendFileSync(path, content);
    const target = resolveRealPath(path);
    const temporaryPath = join(dirname(target), `.inquest-${process.pid}-${Date.now()}.tmp`);
    try {
      const mode = fs.statSync(target, { throwIfNoEntry: false })?.mode;
      fs.writeFileSync(temporaryPath, content, { flag: 'wx', mode });
      fs.renameSync(temporaryPath, target);
    } finally {
      fs.rmSync(temporaryPath, { force: true });
    }
  });
}

/** Runs `action`, and rethrows its error as an `InquestError` that names the report `path`. */
function withWriteErrors<Result>(path: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw new InquestError(`cannot write --report "${path}": ${describeFileSystemError(error)}`);
  }
}

/** True for a device, pipe or open file descriptor, which must be written to rather than replaced. */
function isStream(path: string): boolean {
  return /^\/dev\/(?:std|fd\/)/.test(path) || fs.statSync(path, { throwIfNoEntry: false })?.isFile() === false;
}
