/** Summarizes each input file's content, and from that determines which files a selection must reparse. */

import { createSourcePredicate } from '../../filter/logs.ts';
import { UNBOUNDED_PERIOD } from '../../filter/period.ts';
import type { InputFile } from '../../input/input-file.ts';
import { readInputFiles } from '../../input/read-inputs.ts';
import { getFullPath, parseSourceLocation } from '../../input/source-location.ts';
import type { LogStream } from '../../kubernetes/log-entry.ts';
import { getSourceId, isUnreadInput } from '../../kubernetes/source.ts';
import { filterMap, sumBy, uniqueBy } from '../../util/collections.ts';
import type { ParseResult } from '../parsed.ts';
import type { InputFileSource } from '../read.ts';
import { createFilePredicate, type Selection } from '../selection.ts';
import {
  type BlockIndex,
  BlockIndexBuilder,
  findBlocksInPeriod,
  type LogBlock,
  packBlocks,
  unpackBlocks,
} from './block-index.ts';
import { isSearchableWord } from './search.ts';

export interface FileName {
  input: string;
  file: string;
}

export const getFileKey = ({ input, file }: FileName) => `${input}\0${file}`;
export const toFileName = ({ input, file }: FileName): FileName => ({ input, file });

/** Stored for each file that has logs, is corrupt, or has objects among other text. */
interface FileSummary extends FileName {
  hasRequests: boolean;
  isCorrupt: boolean;
  /** If objects are not selected, their lines may be parsed as something else. */
  isMixed: boolean;
  /** The file's range in the blocks of all files. */
  blockRange: { first: number; count: number } | null;
}

export interface FileSummaries {
  summaries: FileSummary[];
  blocks: Float64Array;
}

export interface ReparseTarget extends FileName {
  /** If absent, the whole file is reparsed. */
  blocks?: LogBlock[] | undefined;
  /** If present, only the entries that contain one of these words are reparsed. */
  words?: readonly string[];
}

/** Returns a source of all input files that builds a block index of each container log as it is read. */
export function createBlockIndexingSource(
  inputs: readonly string[],
  blockIndexes: Map<string, BlockIndex | null>,
): InputFileSource {
  async function* indexChunks(inputFile: InputFile): AsyncGenerator<Uint8Array> {
    const indexBuilder = new BlockIndexBuilder();
    for await (const chunk of inputFile.bytes) {
      indexBuilder.write(chunk);
      yield chunk;
    }
    // An archive can contain two files with the same name.
    blockIndexes.set(getFileKey(inputFile), blockIndexes.has(getFileKey(inputFile)) ? null : indexBuilder.end());
  }
  return async function* (options) {
    for await (const inputFile of readInputFiles(inputs, options)) {
      const { isGzipped, file } = inputFile;
      const isLog =
        !isGzipped && file.endsWith('.log') && parseSourceLocation(getFullPath(inputFile)).container !== null;
      yield isLog ? { ...inputFile, bytes: indexChunks(inputFile), onDisk: undefined } : inputFile;
    }
  };
}

export function buildFileSummaries(
  parsed: ParseResult,
  blockIndexes: ReadonlyMap<string, BlockIndex | null>,
): FileSummaries {
  const groupByFile = (names: FileName[]) => Map.groupBy(names, getFileKey);
  const getDistinctSources = (records: { source: FileName }[]) => [...new Set(records.map(({ source }) => source))];
  const streams = groupByFile(getDistinctSources(parsed.streams));
  const auditFiles = groupByFile([...getDistinctSources(parsed.auditLogs), ...parsed.invalidAuditEvents]);
  const corruptFiles = groupByFile(parsed.problems.filter((problem) => !isUnreadInput(problem)));
  const objectSources = getDistinctSources([...parsed.events, ...parsed.snapshots, ...parsed.alerts]);
  const mixedFiles = groupByFile(
    objectSources.filter((name) => streams.has(getFileKey(name)) || !/\.(?:ya?ml|json)$/.test(name.file)),
  );
  const envelopeFiles = groupByFile(getDistinctSources(parsed.streams.filter(({ hasEnvelopes }) => hasEnvelopes)));
  const blocks: LogBlock[] = [];
  const files = new Map([...streams, ...corruptFiles, ...mixedFiles]);
  const summaries = Array.from(files, ([key, [{ input, file }]]): FileSummary => {
    const [hasRequests, isCorrupt, isMixed] = [auditFiles.has(key), corruptFiles.has(key), mixedFiles.has(key)];
    const isSingleLog = streams.get(key)?.length === 1 && !hasRequests && !isCorrupt && !isMixed;
    // An envelope has its own timestamp and may escape any of its text, so the raw bytes cannot be searched.
    const blockIndex = isSingleLog && !envelopeFiles.has(key) ? (blockIndexes.get(key) ?? null) : null;
    const blockRange = blockIndex && { first: blocks.length, count: blockIndex.length };
    for (const block of blockIndex ?? []) blocks.push(block);
    return { input, file, hasRequests, isCorrupt, isMixed, blockRange };
  });
  return { summaries, blocks: packBlocks(blocks) };
}

export interface ReparsePlan {
  files: ReparseTarget[];
  /** True if every corrupt file is included, since this selection may encounter different errors than `analyze` did. */
  includesCorruptFiles: boolean;
}

/** A shorter file may be a paste, whose repair can split one line into several entries. */
const MIN_SEARCHED_LINE_COUNT = 5000;

/** True if source and line number identify each entry of the file that has `streams`. */
function hasOneEntryPerLine(streams: readonly LogStream[]): boolean {
  // An archive can contain two files with the same name.
  const hasDistinctSources = uniqueBy(streams, ({ source }) => getSourceId(source)).length === streams.length;
  const isLong = sumBy(streams, ({ lines }) => lines) >= MIN_SEARCHED_LINE_COUNT;
  return hasDistinctSources && isLong && !streams.some(({ hasEnvelopes }) => hasEnvelopes);
}

export function createReparsePlan(
  selection: Selection,
  { summaries: files, blocks: packedBlocks }: FileSummaries,
  streams: readonly LogStream[],
): ReparsePlan {
  const { logs, objects, logFilter = {}, mentions } = selection;
  const isIncluded = createFilePredicate(selection);
  const isPartialSelection = logs === 'none' || !objects;
  const includesCorruptFiles = files.some(
    ({ file, isCorrupt, hasRequests }) => isCorrupt && (!isIncluded(file) || (isPartialSelection && !hasRequests)),
  );
  const matchesSource = createSourcePredicate(logFilter);
  const streamsByFile = Map.groupBy(streams, ({ source }) => getFileKey(source));
  const isSearchable = mentions.every(isSearchableWord);

  const toReparseTarget = ({ input, file, blockRange, isCorrupt, isMixed }: FileSummary): ReparseTarget | null => {
    const name = { input, file };
    if ((isCorrupt && includesCorruptFiles) || (isMixed && !objects && logs !== 'none')) return name;
    const fileStreams: LogStream[] = streamsByFile.get(getFileKey(name)) ?? [];
    if (logs === 'none' || (logs === 'notable' && mentions.length === 0) || !fileStreams.some(matchesSource))
      return null;
    const blockIndex = blockRange === null ? undefined : unpackBlocks(packedBlocks, blockRange.first, blockRange.count);
    const canSearchWhole = logs === 'notable' && !isCorrupt && !isMixed && hasOneEntryPerLine(fileStreams);
    if (blockIndex === undefined) return canSearchWhole ? { input, file, words: mentions } : name;
    if (logs === 'notable') return isSearchable ? { input, file, blocks: blockIndex, words: mentions } : name;
    const blocks = findBlocksInPeriod(blockIndex, logFilter.period ?? UNBOUNDED_PERIOD);
    return blocks.length === 0 ? null : { input, file, blocks };
  };
  return { files: filterMap(files, toReparseTarget), includesCorruptFiles };
}
