/** Creates, lists and removes indexes. */

import { accessSync, constants, existsSync, mkdirSync, rmSync } from 'node:fs';
import { buildClusterModel } from '../cluster/build.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { runRules } from '../engine/diagnose.ts';
import { describeFileSystemError } from '../input/disk.ts';
import { walkInputs } from '../input/walk.ts';
import type { KeptIndex } from '../query/results.ts';
import { RULES } from '../rules/registry.ts';
import type { BlockIndex } from '../store/index/block-index.ts';
import { buildIndexContents, type IndexMetadata, serializeResult, serializeSections } from '../store/index/contents.ts';
import {
  createTemporaryPath,
  getIndexPath,
  listIndexPaths,
  removeStaleTemporaryFiles,
  resolveInputPaths,
} from '../store/index/directory.ts';
import { BUILD_MISMATCH_REASON, getBuildId, getIndexIdentity, STALE_INDEX_REASON } from '../store/index/identity.ts';
import { IndexFile, writeIndexFile } from '../store/index/index-file.ts';
import { collectInputFingerprints, computeInputFingerprint } from '../store/index/input-fingerprint.ts';
import { describeIndexError } from '../store/index/input-index.ts';
import { buildFileSummaries, createBlockIndexingSource } from '../store/index/reparse-plan.ts';
import { serializeTable } from '../store/index/table.ts';
import { buildStore, parseInputs } from '../store/ingest.ts';
import { hasGuessedYear } from '../store/log-dates.ts';
import { ANALYSIS_SELECTION } from '../store/selection.ts';
import { InquestError } from '../util/errors.ts';
import { ANALYSIS_KEY, createAnalysisResult, FINDING_PARTS_KEY } from './analyze.ts';
import { computeLeadership, LEADERSHIP_KEY } from './leaders.ts';
import type { IndexOptions } from './options.ts';
import { assertOutsideInputs } from './output-guard.ts';
import { getIndexDirectory, type RecordLoaderOptions } from './record-loader.ts';

export async function createIndex(inputs: readonly string[], options: RecordLoaderOptions) {
  const directory = getIndexDirectory(options);
  const { entries, paths, fingerprints } = collectInputFingerprints(inputs);
  const pipe = entries.find(({ kind }) => kind === 'stdin' || kind === 'pipe');
  if (pipe !== undefined) {
    const name = pipe.kind === 'stdin' ? 'standard input' : `${pipe.input}, which is a pipe,`;
    throw new InquestError(`${name} cannot be indexed, since it cannot be read again; save it to a file first`);
  }
  for (const path of [directory, getIndexPath(directory, inputs)])
    assertOutsideInputs({ flag: '--index-dir', path }, { inputs });
  wrapFileSystemErrors(directory, () => {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK);
    removeStaleTemporaryFiles(directory);
  });

  const { sections, store } = await collectIndexContents(inputs, options);
  const sourcedRecords = [
    store.auditLogs,
    store.streams,
    store.events,
    store.snapshots,
    store.manifests,
    store.units,
    store.alerts,
  ].flat();
  const metadata: IndexMetadata = {
    ...getIndexIdentity(inputs, options),
    ...fingerprints,
    made: new Date().toISOString(),
    quotesInputs: sourcedRecords.some(({ source }) => source.file === source.input),
  };
  const path = getIndexPath(directory, inputs);
  const assertInputUnchanged = () => {
    options.signal?.throwIfAborted();
    if (computeInputFingerprint([...walkInputs(inputs)]) !== metadata.inputFingerprint)
      throw new InquestError('the input changed while it was read, so no index was written; index a copy of it');
  };
  const target = { path, temporaryPath: createTemporaryPath(path) };
  wrapFileSystemErrors(directory, () =>
    writeIndexFile(target, metadata, [['paths', paths], ...sections], assertInputUnchanged),
  );
  return { index: describeIndex(path, () => null), problems: store.problems };
}

async function collectIndexContents(inputs: readonly string[], options: RecordLoaderOptions) {
  const blockIndexes = new Map<string, BlockIndex | null>();
  const seenFiles: string[] = [];
  const selection = { ...ANALYSIS_SELECTION, shouldPruneBodies: true };
  const unmerged = await parseInputs(inputs, selection, {
    ...options,
    fileSource: createBlockIndexingSource(inputs, blockIndexes),
    observer: { onFile: (file) => seenFiles.push(file), onStore: () => {} },
  });
  // Serialize before the merge, which modifies these records in place.
  const parsedSections = serializeSections({
    ...buildIndexContents(unmerged.parsed),
    files: buildFileSummaries(unmerged.parsed, blockIndexes),
    seen: seenFiles,
  });
  const store = await buildStore(inputs, selection, options, unmerged);
  // Store each `next` command without the input paths, which a later run may specify differently.
  const cluster = buildClusterModel({ ...store, inputs: [] });
  const resultSections = hasGuessedYear(store.notes) ? [] : serializeResults(cluster);
  return { store, sections: [...parsedSections, ...resultSections, ...serializeTable(store.requests)] };
}

function serializeResults(cluster: ClusterModel): [string, Uint8Array][] {
  const { findings, getParts } = runRules(cluster);
  return [
    serializeResult(ANALYSIS_KEY, createAnalysisResult(cluster, RULES, findings)),
    serializeResult(FINDING_PARTS_KEY, getParts()),
    serializeResult(LEADERSHIP_KEY, computeLeadership(cluster)),
  ];
}

function wrapFileSystemErrors<Result>(directory: string, operation: () => Result): Result {
  try {
    return operation();
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new InquestError(
      `cannot use "${directory}" for indexes: ${describeFileSystemError(error)}; specify another directory with --index-dir`,
    );
  }
}

/** Returns the index of `inputs`, or all indexes if `inputs` is empty. */
export function findIndexes(inputs: readonly string[], options: IndexOptions): KeptIndex[] {
  const directory = getIndexDirectory(options);
  const paths = wrapFileSystemErrors(directory, () =>
    inputs.length === 0 ? listIndexPaths(directory) : [getIndexPath(directory, inputs)].filter(existsSync),
  );
  return paths.map((path) => describeIndex(path, findStaleReason));
}

export function deleteIndexes(inputs: readonly string[], options: IndexOptions): KeptIndex[] {
  const directory = getIndexDirectory(options);
  const indexes = findIndexes(inputs, options);
  wrapFileSystemErrors(directory, () => {
    for (const { path } of indexes) rmSync(path, { force: true });
    removeStaleTemporaryFiles(directory);
  });
  return indexes;
}

function findStaleReason({ build, inputs, inputFingerprint }: IndexMetadata): string | null {
  if (build !== getBuildId()) return BUILD_MISMATCH_REASON;
  try {
    const entries = [...walkInputs(inputs.map(({ path }) => path))];
    return computeInputFingerprint(entries) === inputFingerprint ? null : STALE_INDEX_REASON;
  } catch {
    return 'belongs to an input that is missing or unreadable';
  }
}

function describeIndex(path: string, findProblem: (metadata: IndexMetadata) => string | null): KeptIndex {
  try {
    const { metadata, bytes } = IndexFile.open<IndexMetadata>(path);
    const inputs = resolveInputPaths(metadata.inputs.map((input) => input.path));
    return { path, inputs, bytes, made: metadata.made, unusable: findProblem(metadata) };
  } catch (error) {
    const unusable = describeIndexError(error);
    if (unusable === null) throw error;
    return { path, inputs: [], bytes: null, made: null, unusable };
  }
}
