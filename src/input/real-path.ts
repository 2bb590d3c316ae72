/** Path comparisons that hold through symbolic links and hard links. */
import { type BigIntStats, lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';

/** Linux's limit on the symbolic links in one path. */
const MAX_LINK_COUNT = 40;

/** Returns the file's status, or undefined if `path` cannot be resolved for any reason. */
export function tryStat(path: string | Buffer): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true });
  } catch {
    return undefined;
  }
}

export function isSameFile(first: BigIntStats | undefined, second: BigIntStats): boolean {
  return first?.dev === second.dev && first.ino === second.ino;
}

/**
 * Returns the absolute path at which `path` exists or would be created, with every symbolic link resolved, including
 * dangling ones. Throws a system error for a link loop, or if a parent is not a searchable directory.
 */
export function resolveRealPath(path: string, linkCount = 0): string {
  try {
    // The JavaScript implementation removes `..` before it resolves links, unlike the operating system.
    return realpathSync.native(path);
  } catch (error) {
    const isMissing = error instanceof Error && 'code' in error && error.code === 'ENOENT';
    if (!isMissing || dirname(path) === path || linkCount > MAX_LINK_COUNT) throw error;
  }
  const entryPath = join(resolveRealPath(dirname(path), linkCount), basename(path));
  if (!lstatSync(entryPath, { throwIfNoEntry: false })?.isSymbolicLink()) return entryPath;
  const target = readlinkSync(entryPath);
  return resolveRealPath(isAbsolute(target) ? target : dirname(entryPath) + sep + target, linkCount + 1);
}

/** Returns true if `path`, or the target of the link at `path`, is the file or directory `container` or is below it. */
export function isWithin(path: string, container: BigIntStats): boolean {
  const hasAncestor = (current: string): boolean =>
    isSameFile(tryStat(current), container) || (dirname(current) !== current && hasAncestor(dirname(current)));
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
  return hasAncestor(resolveRealPath(path)) || (isLink && hasAncestor(resolveRealPath(dirname(path))));
}
