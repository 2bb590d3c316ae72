/** Loads inputs into a store, from their index if there is one and otherwise by parsing them. */
import { existsSync } from 'node:fs';
import { buildClusterModel } from '../cluster/build.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Problem } from '../kubernetes/source.ts';
import { isEmptyInput } from '../store/empty-input.ts';
import type { ResultKey } from '../store/index/contents.ts';
import { getDefaultIndexDirectory, getIndexPath } from '../store/index/directory.ts';
import type { InputIndex } from '../store/index/input-index.ts';
import { buildStore, type IngestOptions, ingestInputs, type RequestHooks } from '../store/ingest.ts';
import { ANALYSIS_SELECTION, type Selection } from '../store/selection.ts';
import type { Store } from '../store/store.ts';
import type { IndexOptions } from './options.ts';

export type RecordLoaderOptions = IngestOptions & IndexOptions;

export interface RecordLoader {
  read(selection: Selection, hooks?: RequestHooks): Promise<Store>;
  /** Returns a result that was computed when the index was built, or null without an index. */
  getCachedResult<Result>(key: ResultKey<Result>): Promise<Result | null>;
}

export const getIndexDirectory = ({ indexDir }: IndexOptions) => indexDir ?? getDefaultIndexDirectory(process.env);

export function createRecordLoader(inputs: readonly string[], options: RecordLoaderOptions): RecordLoader {
  const path =
    options.index === false || inputs.includes('-') ? null : getIndexPath(getIndexDirectory(options), inputs);
  let isUsable = path !== null && existsSync(path);
  let index: InputIndex | undefined;

  async function queryIndex<Result>(query: (index: InputIndex) => Promise<Result>): Promise<Result | null> {
    if (path === null || !isUsable) return null;
    const { InputIndex, describeIndexError } = await import('../store/index/input-index.ts');
    try {
      return await query((index ??= new InputIndex(path, inputs, options)));
    } catch (error) {
      const reason = describeIndexError(error);
      if (reason === null) throw error;
      isUsable = false;
      options.onIndexUnused?.(`the index ${reason}`);
      return null;
    }
  }

  return {
    getCachedResult: (key) => queryIndex(async (openedIndex) => openedIndex.getCachedResult(key)),
    async read(selection, hooks = {}) {
      const cached = await queryIndex(async (openedIndex) => {
        const unmerged = await openedIndex.loadUnmergedRecords(selection, hooks);
        // The error for an unrecognized input lists the skipped files, so the input must be parsed again.
        if (unmerged === null || isEmptyInput(selection, unmerged.parsed)) return null;
        const store = await buildStore(inputs, selection, { ...options, observer: undefined }, unmerged);
        return { store, files: options.observer ? openedIndex.listSeenFiles() : [] };
      });
      if (cached === null) return ingestInputs(inputs, selection, options, hooks);
      // Notify the observer only after the index has been read without an error.
      for (const file of cached.files) options.observer?.onFile(file);
      options.observer?.onStore(cached.store);
      return cached.store;
    },
  };
}

type Context = { inputs: readonly string[]; readOptions: RecordLoaderOptions; reportProblems(all: Problem[]): void };

export async function loadRecords(context: Context, selection: Selection, hooks?: RequestHooks) {
  const store = await createRecordLoader(context.inputs, context.readOptions).read(selection, hooks);
  context.reportProblems(store.problems);
  return store;
}

/** Reads the records that `analyze` reads, apart from `overrides`. */
export async function loadCluster(context: Context, overrides: Partial<Selection>): Promise<ClusterModel> {
  const selection = { ...ANALYSIS_SELECTION, ...overrides };
  // Requests provide the user and node names to redact.
  if (context.readOptions.observer !== undefined) selection.requests = ANALYSIS_SELECTION.requests;
  return buildClusterModel(await loadRecords(context, selection));
}
