/** Reads from the inputs the files and log blocks that a reparse plan lists. */

import { CHUNK_BYTES } from '../../input/byte-reader.ts';
import { DiskFile } from '../../input/disk.ts';
import { EventLoopYielder } from '../../input/event-loop-yielder.ts';
import type { InputFile } from '../../input/input-file.ts';
import { readInputEntries } from '../../input/read-inputs.ts';
import { type DiskPath, findInputEntries } from '../../input/walk.ts';
import { getItemAt } from '../../util/collections.ts';
import { CorruptInputError, InquestError } from '../../util/errors.ts';
import type { InputFileSource } from '../read.ts';
import type { LogBlock } from './block-index.ts';
import { getFileKey, type ReparsePlan, type ReparseTarget, toFileName } from './reparse-plan.ts';
import { narrowBlock } from './search.ts';

type BlockStream = AsyncGenerator<[LogBlock, Buffer]>;

/** For each reparsed file, the blocks that were concatenated; null if the whole file was reparsed. */
export type ReparsedBlocks = Map<string, LogBlock[] | null>;

const MAX_SINGLE_THREAD_BYTES = 16 * 1024 * 1024;
const WINDOW_BYTES = 256 * 1024;

const sumSizes = (sizes: number[]) => sizes.reduce((total, size) => total + size, 0);
const getTotalBlockBytes = (blocks: readonly LogBlock[]) => sumSizes(blocks.map(({ start, end }) => end - start));

/** `isSmall` is true if parsing on this thread takes less time than starting workers would. */
export function createReparseSource(
  inputs: readonly string[],
  { files, includesCorruptFiles }: ReparsePlan,
  reparsedBlocks: ReparsedBlocks,
): { fileSource: InputFileSource; isSmall: boolean } {
  const targetsByKey = new Map(files.map((file) => [getFileKey(file), file]));
  const inputEntries = findInputEntries(inputs, files);
  const seekableTargets = inputEntries.flatMap((entry) => {
    const target = targetsByKey.get(getFileKey(entry));
    return entry.kind === 'file' && target?.blocks ? { path: entry.path, target, blocks: target.blocks } : [];
  });
  const streamedEntries = inputEntries.filter((entry) => targetsByKey.get(getFileKey(entry))?.blocks === undefined);
  const seekableBytes = sumSizes(seekableTargets.map(({ blocks }) => getTotalBlockBytes(blocks)));
  const total = seekableBytes + sumSizes(streamedEntries.map((entry) => (entry.kind === 'file' ? entry.size : 0)));
  // A search retains few lines of a block, and the size of a file that may be compressed is unknown.
  const parsedSizes = [
    ...seekableTargets.map(({ target, blocks }) => (target.words ? 0 : getTotalBlockBytes(blocks))),
    ...streamedEntries.map((entry) => (entry.kind === 'file' && entry.file.endsWith('.log') ? entry.size : Infinity)),
  ];

  const fileSource: InputFileSource = async function* (options) {
    const yielder = new EventLoopYielder(options.signal);
    let processedBytes = 0;
    for (const { path, target, blocks } of seekableTargets) {
      options.onProgress(processedBytes, total);
      await yielder.yieldIfDue();
      processedBytes += getTotalBlockBytes(blocks);
      if (options.isIncluded(target.file, target.input))
        yield* concatBlocks(target, readBlocksFromDisk(path, target, blocks), reparsedBlocks);
    }
    const names = new Set(files.map(({ file }) => file));
    const inputFiles = readInputEntries(streamedEntries, {
      ...options,
      isIncluded: (file, input) => names.has(file) && options.isIncluded(file, input),
      onProgress: (bytesRead) => options.onProgress(seekableBytes + bytesRead, total),
    });
    let remainingCount = files.length - seekableTargets.length;
    for await (const inputFile of inputFiles) {
      const target = targetsByKey.get(getFileKey(inputFile));
      if (target?.blocks) {
        yield* concatBlocks(target, readBlocksFromStream(inputFile.bytes, target.blocks), reparsedBlocks);
        // Only a file with a block index is known to have a unique name in its archive.
        if (--remainingCount === 0 && !includesCorruptFiles) return;
      } else if (target !== undefined) {
        reparsedBlocks.set(getFileKey(target), null);
        yield inputFile;
      }
    }
  };
  return { fileSource, isSmall: sumSizes(parsedSizes) <= MAX_SINGLE_THREAD_BYTES };
}

/** Yields one input file with the parts of `blocks` that contain one of `words`, or nothing if none match. */
async function* concatBlocks(
  { words, ...name }: ReparseTarget,
  blocks: BlockStream,
  reparsedBlocks: ReparsedBlocks,
): AsyncGenerator<InputFile> {
  const retainedBlocks: LogBlock[] = [];
  const readNextRetained = async () => {
    for (let result = await blocks.next(); result.done !== true; result = await blocks.next()) {
      const [block, blockBytes] = result.value;
      const [matchingBlocks, bytes] =
        words === undefined ? [[block], blockBytes] : narrowBlock(block, blockBytes, words);
      if (matchingBlocks.length === 0) continue;
      for (const matchingBlock of matchingBlocks) retainedBlocks.push(matchingBlock);
      return bytes;
    }
    return null;
  };
  async function* generateChunks(first: Buffer): AsyncGenerator<Buffer> {
    for (let bytes: Buffer | null = first; bytes !== null; bytes = await readNextRetained())
      for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES)
        yield bytes.subarray(offset, offset + CHUNK_BYTES);
  }
  try {
    const first = await readNextRetained();
    if (first === null) return;
    reparsedBlocks.set(getFileKey(name), retainedBlocks);
    yield { ...toFileName(name), isGzipped: false, bytes: generateChunks(first) };
  } finally {
    await blocks.return(undefined);
  }
}

/** One buffer for all reads, since allocating memory takes longer than filling it. */
let readBuffer: Buffer | undefined;

/** Adjacent blocks are read together, and skipped together if none contains a search word. */
async function* readBlocksFromDisk(path: DiskPath, { file, words }: ReparseTarget, blocks: LogBlock[]): BlockStream {
  const diskFile = DiskFile.open(path);
  if (diskFile instanceof CorruptInputError) throw new InquestError(`${file} ${diskFile.message}`);
  readBuffer ??= Buffer.allocUnsafeSlow(WINDOW_BYTES);
  try {
    for (let first = 0, next = 1; first < blocks.length; first = next++) {
      const { start } = getItemAt(blocks, first);
      const fitsInBuffer = (block?: LogBlock) =>
        block?.start === blocks[next - 1]?.end && (block?.end ?? 0) - start <= WINDOW_BYTES;
      while (fitsInBuffer(blocks[next])) next++;
      const size = getItemAt(blocks, next - 1).end - start;
      const buffer = size > WINDOW_BYTES ? Buffer.allocUnsafe(size) : readBuffer.subarray(0, size);
      const bytes = diskFile.readInto(buffer, start);
      if (words?.some((word) => bytes.includes(word)) === false) continue;
      // A search copies what it retains before the buffer is reused.
      const copy = size > WINDOW_BYTES || words !== undefined ? bytes : Buffer.from(bytes);
      for (const block of blocks.slice(first, next))
        yield [block, copy.subarray(block.start - start, block.end - start)];
    }
  } finally {
    diskFile.close();
  }
}

async function* readBlocksFromStream(chunks: AsyncIterable<Uint8Array>, blocks: readonly LogBlock[]): BlockStream {
  let [offset, next] = [0, 0];
  const pendingChunks: Uint8Array[] = [];
  for await (const chunk of chunks) {
    const end = offset + chunk.length;
    for (let block = blocks[next]; block !== undefined && block.start < end; block = blocks[++next]) {
      pendingChunks.push(chunk.subarray(Math.max(block.start - offset, 0), block.end - offset));
      if (block.end > end) break;
      yield [block, Buffer.concat(pendingChunks.splice(0))];
    }
    if (next === blocks.length) return;
    offset = end;
  }
}
