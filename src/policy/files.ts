import { readFileSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { describeFileSystemError } from '../input/disk.ts';
import { InquestError } from '../util/errors.ts';

/** A byte order mark selects UTF-16. `fileLabel` names the file in error messages, such as `the baseline old.json`. */
export function readTextFile(path: string, fileLabel: string): string {
  try {
    return legacyHookDecode(readFileSync(path));
  } catch (error) {
    throw new InquestError(`cannot read ${fileLabel}: ${describeFileSystemError(error)}`);
  }
}

/** Formats `path` like `exceptions[0].reason`. */
export function formatKeyPath(path: readonly PropertyKey[]): string {
  return path
    .map((key, depth) => (typeof key === 'number' ? `[${key}]` : `${depth ? '.' : ''}${String(key)}`))
    .join('');
}
