/** Inputs take minutes to generate, so each is generated once and cached by name. */
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { quoteShellWords, resolveBenchPath, runShellCommand } from './measure.js';

export const inputsDirectory = process.env.INQUEST_BENCH_INPUTS ?? resolveBenchPath('../../.cache/bench');

/** Returns the cached directory `name`, calling `writeFiles` to populate it if it does not exist. */
export async function getCachedDirectory(name, writeFiles) {
  const directory = join(inputsDirectory, name);
  if (existsSync(directory)) return warmPageCache(directory);
  console.error(`writing ${directory}`);
  const temporaryDirectory = `${directory}.tmp-${process.pid}`;
  mkdirSync(temporaryDirectory, { recursive: true });
  try {
    await writeFiles(temporaryDirectory);
    renameSync(temporaryDirectory, directory);
  } finally {
    rmSync(temporaryDirectory, { recursive: true, force: true });
  }
  return directory;
}

/** Otherwise only the command that runs first would wait for the disk. */
function warmPageCache(directory) {
  runShellCommand(`find ${quoteShellWords(directory)} -type f -exec cat {} + > /dev/null`);
  return directory;
}

/** Extracts a recording from fixtures/ and returns the directory that contains `audit_logs` and `namespaces`. */
export function extractRecording(name) {
  const archive = resolveBenchPath(`../../fixtures/${name}.tar.gz`);
  return getCachedDirectory(name, (directory) =>
    runShellCommand(quoteShellWords('tar', '-xzf', archive, '-C', directory, '--strip-components=2')),
  );
}

export const listFiles = (directory) => readdirSync(directory).map((name) => join(directory, name));
