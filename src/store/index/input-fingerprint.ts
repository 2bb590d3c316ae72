/** Detects whether any input file has changed. */
import { createHash } from 'node:crypto';
import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type DiskPath, type InputEntry, walkInputs } from '../../input/walk.ts';

/** Returns a hash of the name, size, mtime and ctime of every file. */
export function computeInputFingerprint(entries: readonly InputEntry[]): string {
  const digests = Array.from(
    Map.groupBy(entries, ({ input }) => input),
    hashInputEntries,
  );
  return digests.sort().join();
}

function hashInputEntries([input, entries]: [string, InputEntry[]]): string {
  const names = entries.map(({ kind, file }) => `${kind} ${file === input ? '' : file}`);
  const stats = entries.flatMap((entry) => (entry.kind === 'file' ? [entry.size, entry.mtimeMs, entry.ctimeMs] : []));
  const text = [resolve(input), ...names].join('\0');
  return createHash('sha1').update(text).update(Float64Array.from(stats)).digest('hex');
}

/** The fingerprints of the inputs when an index was built. */
export interface InputFingerprints {
  inputFingerprint: string;
  /** Hash of the size, mtime and ctime of every file and directory. Verifying it lists no directory. */
  quickFingerprint: string | null;
}

/** `paths` holds the NUL-separated absolute paths. The quick fingerprint is null if one is not valid UTF-8. */
export function collectInputFingerprints(inputs: readonly string[]) {
  const visitedPaths: DiskPath[] = [];
  const entries = [...walkInputs(inputs, (path) => visitedPaths.push(path))];
  const paths = Buffer.from(visitedPaths.map((path) => resolve(path.toString())).join('\0'));
  const inputFingerprint = computeInputFingerprint(entries);
  return { entries, paths, fingerprints: { inputFingerprint, quickFingerprint: computeQuickFingerprint(paths) } };
}

/** Hashes the size, mtime and ctime of the NUL-separated `paths`. Returns null if `stat` fails for any of them. */
function computeQuickFingerprint(paths: Uint8Array): string | null {
  const fileStats: number[] = [];
  try {
    for (const path of new TextDecoder().decode(paths).split('\0')) {
      const { size, mtimeMs, ctimeMs } = statSync(path);
      fileStats.push(size, mtimeMs, ctimeMs);
    }
  } catch {
    return null;
  }
  return createHash('sha1').update(Float64Array.from(fileStats)).digest('hex');
}

export function isInputUnchanged(inputs: readonly string[], paths: Uint8Array, stored: InputFingerprints): boolean {
  const current = computeQuickFingerprint(paths);
  // A directory's timestamps also change when a file is created and deleted again, such as an editor's swap file.
  const isQuickMatch = current !== null && current === stored.quickFingerprint && inputs.every(isUnaffectedByResolve);
  return isQuickMatch || computeInputFingerprint([...walkInputs(inputs)]) === stored.inputFingerprint;
}

/** An index is keyed by resolved paths, but `link/../x` may differ from `x`, and neither `file/` nor `''` exists. */
function isUnaffectedByResolve(input: string): boolean {
  try {
    return realpathSync.native(input) === realpathSync.native(resolve(input));
  } catch {
    return false;
  }
}
