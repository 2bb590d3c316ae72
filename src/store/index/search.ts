/** Searches a log's bytes for entries that contain a word, so that only those are reparsed. */
import { MINUTE, toIso } from '../../util/time.ts';
import { isIndependentEntryStart, type LogBlock } from './block-index.ts';

/** Outside an envelope, such a word appears verbatim in the file's bytes. */
const LITERAL_WORD_PATTERN = /^[\w .:@=-]+$/;
const NEWLINE = 0x0a;

/** True if a byte search finds every occurrence of `word`. */
export const isSearchableWord = (word: string) => LITERAL_WORD_PATTERN.test(word);

/** Returns the offsets of `words` in ascending order. */
function findMatchOffsets(bytes: Buffer, words: readonly string[]): number[] {
  const offsets: number[] = [];
  for (const word of words)
    for (let offset = bytes.indexOf(word); offset >= 0; offset = bytes.indexOf(word, offset + 1)) offsets.push(offset);
  return offsets.sort((a, b) => a - b);
}

/**
 * Returns the smallest independently parsable ranges of `block` that contain one of `words`, and their concatenated bytes.
 * Timestamps can go backwards, so a range could be mistaken for a continuation of the previous one; a separator
 * replaces the line before each.
 */
export function narrowBlock(block: LogBlock, bytes: Buffer, words: readonly string[]): [LogBlock[], Buffer] {
  const findLineStart = (position: number) => (position <= 0 ? 0 : bytes.lastIndexOf(NEWLINE, position - 1) + 1);
  const findNextLineStart = (position: number) => bytes.indexOf(NEWLINE, position) + 1 || bytes.length;
  const isEntryStart = (line: number) =>
    isIndependentEntryStart(bytes, findLineStart(line - 1), line, findNextLineStart(line) - 1);
  let [countedOffset, lineCount] = [0, block.precedingLineCount];
  const countLinesBefore = (offset: number) => {
    for (; countedOffset < offset; countedOffset = findNextLineStart(countedOffset)) lineCount++;
    return lineCount;
  };
  const subBlocks: LogBlock[] = [];
  const chunks: Buffer[] = [];
  let separator: Buffer | undefined;
  let end = 0;
  for (const match of findMatchOffsets(bytes, words)) {
    if (match < end) continue;
    let start = findLineStart(match);
    while (start > end && !isEntryStart(start)) start = findLineStart(start - 1);
    const needsSeparator = start > end || subBlocks.length === 0;
    end = findNextLineStart(match);
    while (end < bytes.length && !isEntryStart(end)) end = findNextLineStart(end);
    const precedingLineCount = countLinesBefore(start) - Number(needsSeparator);
    const offsets = { start: block.start + start, end: block.start + end };
    subBlocks.push({ ...block, ...offsets, precedingLineCount, lineCount: countLinesBefore(end) - precedingLineCount });
    if (needsSeparator) chunks.push((separator ??= createSeparatorLine(block)));
    chunks.push(bytes.subarray(start, end));
  }
  return [subBlocks, Buffer.concat(chunks)];
}

/** Returns an entry that has no searchable word, and is too late to be joined with any line up to the block's end. */
function createSeparatorLine({ to }: LogBlock): Buffer {
  return Buffer.from(`${toIso(to + MINUTE)} ~\n`);
}
