import { readSharedFile } from '../../input/read-shared.ts';
import { parseInputFile } from '../../parse/parse-file.ts';
import { NEWLINE } from '../../parse/text/splitter.ts';
import { BatchingSink } from '../collector.ts';
import type { FileRange, RangeResult } from './file-ranges.ts';
import type { InputFileInfo, WorkerSetup } from './protocol.ts';

const SPACE = 0x20;
const JSON_LINE_STARTS = new Set(Buffer.from(' \t\r\n{}[]'));

/** Parses `range` as if it were a whole file. It uses a separate sink, since its results may be discarded. */
export async function readFileRange(
  inputFile: InputFileInfo,
  fd: number,
  range: FileRange,
  { selection, limits }: WorkerSetup,
  onRead: (bytes: number) => void,
): Promise<RangeResult> {
  const result: RangeResult = { batches: [], lineCount: 0, hasNonJsonLine: false };
  const collector = new BatchingSink(selection, async (batch) => {
    result.batches.push(batch);
  });
  async function* readChunks(): AsyncGenerator<Buffer> {
    if (range.prefix !== '') yield Buffer.from(range.prefix);
    let isLineStart = true;
    for (const chunk of readSharedFile(fd, false, range.start, range.end)) {
      // No later range depends on the lines of the last one.
      if (range.end < Infinity) updateLineStats(result, chunk, isLineStart);
      isLineStart = chunk.at(-1) === NEWLINE;
      onRead(chunk.length);
      yield chunk;
    }
    if (range.suffix !== '') yield Buffer.from(range.suffix);
  }
  await parseInputFile({ ...inputFile, bytes: readChunks() }, collector, { ...selection, limits });
  await collector.finish();
  return result;
}

function updateLineStats(result: RangeResult, chunk: Buffer, isLineStart: boolean): void {
  const isNonJsonStart = (offset: number) => offset < chunk.length && !JSON_LINE_STARTS.has(chunk[offset] ?? 0);
  if (isLineStart && isNonJsonStart(0)) result.hasNonJsonLine = true;
  for (let offset = chunk.indexOf(NEWLINE); offset !== -1; offset = chunk.indexOf(NEWLINE, offset + 1)) {
    result.lineCount++;
    if (chunk[offset + 1] !== SPACE && isNonJsonStart(offset + 1)) result.hasNonJsonLine = true;
  }
}
