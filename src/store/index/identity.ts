/** The inputs, options and build that created an index. It is used only while all of them match. */
import { resolve } from 'node:path';
import { DEFAULT_LIMITS } from '../../kubernetes/limits.ts';
import { uniqueBy } from '../../util/collections.ts';
import { getToolVersion, readPackageFile } from '../../util/package.ts';
import type { IngestOptions } from '../ingest.ts';

export interface IndexIdentity {
  version: string;
  /** Identifies inquest's code and the Node version, whose serializer writes the sections. */
  build: string;
  parseOptions: string;
  /** Each absolute path with its spelling on the command line, sorted by the latter. */
  inputs: { path: string; typed: string }[];
}

export function getIndexIdentity(inputs: readonly string[], options: IngestOptions): IndexIdentity {
  const { year, logZone, limits } = options;
  const distinctInputs = uniqueBy(inputs, (input) => resolve(input)).sort();
  return {
    version: getToolVersion(),
    build: getBuildId(),
    parseOptions: JSON.stringify([year, logZone, { ...DEFAULT_LIMITS, ...limits }]),
    inputs: distinctInputs.map((typed) => ({ path: resolve(typed), typed })),
  };
}

export function getBuildId(): string {
  return `${readPackageFile('dist/build-id').toString()} ${process.version} ${process.arch}`;
}

export const BUILD_MISMATCH_REASON = 'was built by another version of inquest or of Node';
export const STALE_INDEX_REASON = 'is older than a change to the input';

/** Returns a reason that completes "the index …", or null if the index can be used. */
export function findIdentityMismatch(stored: IndexIdentity, current: IndexIdentity): string | null {
  if (stored.build !== current.build) return BUILD_MISMATCH_REASON;
  if (stored.parseOptions !== current.parseOptions) return 'was built with another --year, --log-tz or limit';
  // Of two duplicates of a request, the one whose input sorts first is cited.
  const isInOrder = stored.inputs.every(({ path }, index) => path === current.inputs[index]?.path);
  return isInOrder ? null : 'was built with input paths that sort in a different order';
}

/** Maps each input's name at index creation to its name in this run. */
export function mapInputNames(stored: IndexIdentity, current: IndexIdentity): ReadonlyMap<string, string> {
  return new Map(stored.inputs.map(({ typed }, index) => [typed, current.inputs[index]?.typed ?? typed]));
}

/** Returns a function that rewrites the input names in a value to those of this run, or null if no name has changed. */
export function createInputRenamer(names: ReadonlyMap<string, string>): ((value: unknown) => void) | null {
  if ([...names].every(([before, after]) => before === after)) return null;
  const visited = new WeakSet<object>();
  const renameInputs = (value: unknown): void => {
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
    if ('input' in value && 'file' in value && typeof value.input === 'string') {
      if (visited.has(value)) return;
      visited.add(value);
      const input = names.get(value.input) ?? value.input;
      Object.assign(value, { input, file: value.file === value.input ? input : value.file });
    } else for (const child of Array.isArray(value) ? value : Object.values(value)) renameInputs(child);
  };
  return renameInputs;
}
