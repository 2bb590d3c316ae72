/** Locates the package's files: relative to the bundle or the source, or embedded in the executable. */

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createLazy } from './collections.ts';
import { asObject, asString, tryParseJson } from './json.ts';

/** Defined only in the standalone executable build. */
declare const embeddedFile: (path: string) => ArrayBuffer;

export const IS_EXECUTABLE = typeof embeddedFile !== 'undefined';

const getPackageRoot = createLazy(() => dirname(createRequire(import.meta.url).resolve('#package.json')));

/** Resolves `path` against the package root. Not usable in the executable, which has no files on disk. */
export function resolvePackagePath(path: string): string {
  return join(getPackageRoot(), path);
}

/** Reads `package.json`, or a file in `dist/` or `docs/rules/`. */
export function readPackageFile(path: string): Buffer {
  return IS_EXECUTABLE ? Buffer.from(embeddedFile(path)) : readFileSync(resolvePackagePath(path));
}

export function getToolVersion(): string {
  return asString(asObject(tryParseJson(readPackageFile('package.json').toString())).version) ?? 'unknown';
}
