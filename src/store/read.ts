import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import type { InputFile } from '../input/input-file.ts';
import { readInputFiles, type ReadOptions as WalkOptions } from '../input/read-inputs.ts';
import { getDistinctInputs } from '../input/walk.ts';
import { DEFAULT_LIMITS, type Limits } from '../kubernetes/limits.ts';
import { createLazy } from '../util/collections.ts';
import { BatchingSink, type ResultBatch } from './collector.ts';
import { findUnreadInputs } from './empty-input.ts';
import { concatParseResults, createEmptyParseResult, type ParseResult } from './parsed.ts';
import { insertPauseMarkers, readAhead, SMALL_INPUT_BYTES } from './pipes.ts';
import { createFilePredicate, createParseOptions, type Selection } from './selection.ts';
import type { Store } from './store.ts';
import type { RowBatch } from './table/batch.ts';
import type { WorkerPool } from './threads/pool.ts';

/** Observes everything that is read, regardless of the selection. */
export interface ReadObserver {
  onFile(path: string): void;
  onStore(store: Store): void;
}

export type InputFileSource = (options: WalkOptions) => AsyncIterable<InputFile>;

export interface ReadOptions {
  /** Supplies the files to parse instead of all files in the inputs. */
  fileSource?: InputFileSource | undefined;
  /** True if `fileSource` yields only some of the files, so that an input without records is not reported. */
  isSubset?: boolean | undefined;
  observer?: ReadObserver | undefined;
  /** The number of parser threads. The default depends on the available cores; 1 parses on the calling thread. */
  jobs?: number | undefined;
  limits?: Partial<Limits> | undefined;
  /** What the input `-` reads. The default is the process's standard input. */
  stdin?: AsyncIterable<Uint8Array> | undefined;
  signal?: AbortSignal | undefined;
  /** Counts the inputs' stored (compressed) bytes; `bytesTotal` is null for a pipe. */
  onProgress?: ((bytesRead: number, bytesTotal: number | null) => void) | undefined;
}

/** With more threads than this, the reading thread is the bottleneck. */
const MAX_DEFAULT_JOB_COUNT = 8;

const MIN_SPLIT_FILE_BYTES = 4 * 1024 * 1024;

const MAIN_THREAD = -1;

/** Loaded lazily: a large input is parsed on workers, so the main thread may never need the parsers. */
const loadParsers = createLazy(() => import('../parse/parse-file.ts'));

/** Parses `inputs`, and awaits `onRows` for each batch. With `shouldFollowPipes`, a batch need not be full. */
export async function readInputs(
  inputs: readonly string[],
  selection: Selection,
  options: ReadOptions,
  onRows: (thread: number, rows: RowBatch) => void | Promise<void>,
  shouldFollowPipes = false,
): Promise<ParseResult> {
  const { signal } = options;
  const jobs = Math.min(options.jobs ?? Math.min(availableParallelism(), MAX_DEFAULT_JOB_COUNT), getMaxWorkerCount());
  const limits = { ...DEFAULT_LIMITS, ...options.limits };
  const mainResult = createEmptyParseResult();
  const results: ParseResult[] = [];
  const candidateCounts = new Map<string, number>();
  const countCandidate = (input: string) => candidateCounts.set(input, (candidateCounts.get(input) ?? 0) + 1);
  let deliveryQueue = Promise.resolve();
  const deliverBatch = (thread: number, { rows, parsed }: ResultBatch) => {
    results.push(parsed);
    deliveryQueue = deliveryQueue.then(() => onRows(thread, rows));
    return deliveryQueue;
  };
  const collector = new BatchingSink(selection, (batch) => deliverBatch(MAIN_THREAD, batch));

  let pool: WorkerPool | undefined;
  const progress = { bytesDispatched: 0, bytesReported: 0, total: null as number | null };
  const showProgress = () => {
    progress.bytesReported = Math.max(progress.bytesReported, progress.bytesDispatched - (pool?.unreadBytes ?? 0));
    options.onProgress?.(progress.bytesReported, progress.total);
  };
  const isLarge = () => (progress.total ?? progress.bytesDispatched) > SMALL_INPUT_BYTES;
  // The rows of a split file are buffered, without a memory guard, until all its ranges have been read.
  const mayHoldRows = !shouldFollowPipes && selection.originals === false;
  const isFileIncluded = createFilePredicate(selection);
  const parseOptions = createParseOptions(selection, limits);
  const parseOnMainThread = async (inputFile: InputFile) =>
    (await loadParsers()).parseInputFile(inputFile, collector, parseOptions);
  const distinctInputs = getDistinctInputs(inputs);
  const fileSource: InputFileSource = options.fileSource ?? ((walkOptions) => readInputFiles(inputs, walkOptions));
  const inputFiles = fileSource({
    limits,
    stdin: options.stdin,
    signal,
    isIncluded: (file, input) => {
      options.observer?.onFile(file);
      if (isFileIncluded(file)) return true;
      countCandidate(input);
      return false;
    },
    onProblem: (problem) => mainResult.problems.push(problem),
    onSkipped: (file) => mainResult.skipped.push(file),
    onProgress: (bytesDispatched, total) => {
      Object.assign(progress, { bytesDispatched, total });
      showProgress();
    },
  });

  const abortPool = () => pool?.fail(signal?.reason);
  signal?.addEventListener('abort', abortPool);
  try {
    for await (let inputFile of inputFiles) {
      countCandidate(inputFile.input);
      const isPipe = inputFile.onDisk === undefined && inputFile.file === inputFile.input;
      if (shouldFollowPipes && isPipe && !inputFile.isGzipped) {
        const bytes = insertPauseMarkers(inputFile.bytes, () => collector.flush());
        await parseOnMainThread({ ...inputFile, bytes });
        continue;
      }
      if (pool === undefined && jobs > 1) {
        inputFile = await readAhead(inputFile, isLarge);
        if (isLarge()) {
          const { WorkerPool } = await import('./threads/pool.ts');
          pool = new WorkerPool(jobs, { selection, limits }, { onBatch: deliverBatch, onProgress: showProgress });
        }
      }
      signal?.throwIfAborted();
      const shouldSplit = mayHoldRows && shouldSplitAcrossThreads(inputFile, progress.total);
      if (shouldSplit && (await pool?.tryParseInRanges(inputFile))) continue;
      await (pool?.dispatchFile(inputFile) ?? parseOnMainThread(inputFile));
    }
    await pool?.finish();
    await collector.finish();
    signal?.throwIfAborted();
    const parsed = concatParseResults(results);
    if (!options.isSubset)
      mainResult.problems.push(...findUnreadInputs(distinctInputs, candidateCounts, parsed, mainResult));
    return concatParseResults([mainResult, parsed]);
  } finally {
    signal?.removeEventListener('abort', abortPool);
    await pool?.stop();
  }
}

/** True for one dominant large file. Files of similar size already keep all threads busy. */
function shouldSplitAcrossThreads({ onDisk }: InputFile, total: number | null): boolean {
  const size = onDisk?.size ?? 0;
  return size > MIN_SPLIT_FILE_BYTES && size < totalmem() / 2 && size > (total ?? Infinity) * (2 / 3);
}

const PROCESS_LIMITS_PATH = '/proc/self/limits';
/** A thread needs 1 GiB of address space, and 8 GiB for each of its WebAssembly memories. */
const THREAD_ADDRESS_SPACE_BYTES = 32 * 2 ** 30;

/**
 * Returns how many workers fit under `ulimit -v` beside the main thread. A failed WebAssembly allocation throws on the
 * main thread, which has a fallback, but terminates a worker as if its heap were full.
 */
function getMaxWorkerCount(): number {
  const limit = existsSync(PROCESS_LIMITS_PATH)
    ? /^Max address space +(\d+)/m.exec(readFileSync(PROCESS_LIMITS_PATH, 'utf8'))?.[1]
    : undefined;
  return limit === undefined ? Infinity : Math.max(Math.floor(Number(limit) / THREAD_ADDRESS_SPACE_BYTES) - 1, 0);
}
