/** The index directory and index file names. Every command loads this module, so it is kept small. */
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { computeDigest } from '../../util/digest.ts';

const INDEX_FILE_PATTERN = /^[\da-f]{16}\.index$/;
const TEMPORARY_FILE_PATTERN = /^[\da-f]{16}\.index\.(\d+)-\w+\.draft$/;

export function getDefaultIndexDirectory(env: Readonly<Record<string, string | undefined>>): string {
  if (env.INQUEST_INDEX_DIR) return env.INQUEST_INDEX_DIR;
  const cacheSubdirectory = process.platform === 'darwin' ? 'Library/Caches' : '.cache';
  const cacheDirectory = env.XDG_CACHE_HOME || env.LOCALAPPDATA;
  return join(cacheDirectory || join(env.HOME || getHomeDirectory(), cacheSubdirectory), 'inquest');
}

/** A container's user may have no home directory. */
function getHomeDirectory(): string {
  try {
    return homedir();
  } catch {
    return '/';
  }
}

/** Symbolic links are not resolved, since the names in a path identify the source of a log. */
export function resolveInputPaths(inputs: readonly string[]): string[] {
  return [...new Set(inputs.map((input) => resolve(input)))].sort();
}

export function getIndexPath(directory: string, inputs: readonly string[]): string {
  return join(directory, `${computeDigest(resolveInputPaths(inputs).join('\0'), 16)}.index`);
}

export function createTemporaryPath(path: string): string {
  return `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.draft`;
}

const listFileNames = (directory: string) => (existsSync(directory) ? readdirSync(directory).sort() : []);

export function listIndexPaths(directory: string): string[] {
  return listFileNames(directory).flatMap((name) => (INDEX_FILE_PATTERN.test(name) ? join(directory, name) : []));
}

/** A killed run leaves its temporary file, which contains as much input data as an index. */
export function removeStaleTemporaryFiles(directory: string): void {
  for (const name of listFileNames(directory)) {
    const pid = TEMPORARY_FILE_PATTERN.exec(name)?.[1];
    if (pid !== undefined && !isProcessRunning(Number(pid))) rmSync(join(directory, name), { force: true });
  }
}

function isProcessRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'EPERM';
  }
}
