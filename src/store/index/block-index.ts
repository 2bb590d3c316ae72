/**
 * Maps each few minutes of a container's log to a byte range. Only a log with the kubelet's timestamp before every line
 * is indexed. Those timestamps date its entries and their text is verbatim in the file, unless it has envelopes; then
 * `buildFileSummaries` drops the block index.
 */
import { overlapsPeriod, type Period } from '../../filter/period.ts';
import { MAX_WRAPPER_LAG } from '../../parse/logs/clock.ts';
import { parseLogHeader } from '../../parse/logs/formats/index.ts';
import { MAX_DUMP_GAP, MAX_WRITE_GAP } from '../../parse/logs/pending-entry.ts';
import { findFirstItemIndex, getItemAt } from '../../util/collections.ts';
import { type Interval, MINUTE, type Micros, parseTimestamp, SECOND } from '../../util/time.ts';

/** Starts with an entry, so it can be parsed independently. Its lines, and all before them, are earlier than `to`. */
export interface LogBlock extends Interval {
  /** Offsets in the file. */
  start: number;
  end: number;
  precedingLineCount: number;
  lineCount: number;
}

export type BlockIndex = LogBlock[];

const BLOCK_FIELD_COUNT = 6;

/** Packs all blocks into one numeric array, since a query unpacks only a few. */
export function packBlocks(blocks: readonly LogBlock[]): Float64Array {
  const packed = new Float64Array(blocks.length * BLOCK_FIELD_COUNT);
  for (const [index, { start, end, precedingLineCount, lineCount, from, to }] of blocks.entries())
    packed.set([start, end, precedingLineCount, lineCount, from, to], index * BLOCK_FIELD_COUNT);
  return packed;
}

export function unpackBlocks(packed: Float64Array, first: number, count: number): BlockIndex {
  return Array.from({ length: count }, (_, index) => {
    const readField = (field: number) => packed[(first + index) * BLOCK_FIELD_COUNT + field] ?? 0;
    // As integers: a line number that is a float makes V8 change the layout of every log entry.
    return {
      start: readField(0),
      end: readField(1),
      precedingLineCount: readField(2) | 0,
      lineCount: readField(3) | 0,
      from: readField(4),
      to: readField(5),
    };
  });
}

const MIN_BLOCK_BYTES = 4096;
const MAX_LINE_BYTES = 4 * 1024 * 1024;
const TIMESTAMP_PREFIX_PATTERN =
  /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)) (?!std(?:out|err) [PF])/;
const STANDARD_TIMESTAMP_LENGTH = '2006-01-02T15:04:05.999999999Z'.length;
const MINUTE_BYTES = '2006-01-02T15:04'.length;
/** Two timestamps that share a prefix of this length are less than `MAX_WRITE_GAP` apart. */
const HUNDREDTH_BYTES = '2006-01-02T15:04:05.99'.length;
const MAX_HEADER_BYTES = 1024;
const [NEWLINE, ESCAPE, SPACE, LETTER_Z, LETTER_S] = [0x0a, 0x1b, 0x20, 0x5a, 0x73];

/** Returns the blocks that can contain an entry in `period`. */
export function findBlocksInPeriod(blockIndex: BlockIndex, period: Period): LogBlock[] {
  // An entry's own timestamp is preferred to the kubelet's if they are close, and may be truncated to seconds.
  const margin = MAX_WRAPPER_LAG + SECOND;
  return blockIndex.filter(({ from, to }) => overlapsPeriod(period, from - margin, to + margin));
}

/** Converts the line numbers of `entries` in the concatenated `blocks` to line numbers in the file, in place. */
export function restoreLineNumbers(entries: readonly { line: number }[], blocks: readonly LogBlock[]): void {
  let total = 0;
  const ends = blocks.map(({ lineCount }) => (total += lineCount));
  for (const entry of entries) {
    const index = findFirstItemIndex(ends, (end) => end >= entry.line);
    entry.line += getItemAt(blocks, index).precedingLineCount - (ends[index - 1] ?? 0);
  }
}

export class BlockIndexBuilder {
  #blocks: LogBlock[] | null = [];
  #lineCount = 0;
  /** The last complete line and the bytes after it, which begin at `#offset` in the file. */
  #pendingBytes = Buffer.alloc(0);
  #offset = 0;
  /** The offset in `#pendingBytes` of the first unread line. */
  #nextLineStart = 0;

  write(chunk: Uint8Array): void {
    if (this.#blocks === null) return;
    const bytes = Buffer.concat([this.#pendingBytes, chunk]);
    let [previous, start] = [0, this.#nextLineStart];
    let isIndexable = !bytes.includes(ESCAPE) && this.#pendingBytes.length < MAX_LINE_BYTES;
    for (let end = bytes.indexOf(NEWLINE, start); isIndexable && end >= 0; end = bytes.indexOf(NEWLINE, start)) {
      isIndexable = isInSameMinute(bytes, previous, start) || this.#addLine(this.#blocks, bytes, previous, start, end);
      this.#lineCount++;
      previous = start;
      start = end + 1;
    }
    if (!isIndexable) this.#blocks = null;
    this.#pendingBytes = bytes.subarray(previous);
    this.#offset += previous;
    this.#nextLineStart = start - previous;
  }

  end(): BlockIndex | null {
    const size = this.#offset + this.#pendingBytes.length;
    if (this.#nextLineStart < this.#pendingBytes.length) this.write(Buffer.of(NEWLINE));
    const blocks = this.#blocks;
    for (const [index, block] of blocks?.entries() ?? []) {
      const next = blocks?.[index + 1];
      block.end = next?.start ?? size;
      block.lineCount = (next?.precedingLineCount ?? this.#lineCount) - block.precedingLineCount;
    }
    return blocks;
  }

  /** Returns false for a line without a timestamp. */
  #addLine(blocks: LogBlock[], bytes: Buffer, previous: number, start: number, end: number): boolean {
    const line = parseTimestampedLine(bytes, start, end);
    if (line === null) return false;
    const from = line.time - (line.time % MINUTE);
    const offset = this.#offset + start;
    const block = blocks.at(-1);
    const isBlockStart = ({ start: blockStart, to }: LogBlock) =>
      offset - blockStart >= MIN_BLOCK_BYTES && from >= to && isIndependentEntryStart(bytes, previous, start, end);
    const to = from + MINUTE;
    if (block === undefined || isBlockStart(block))
      blocks.push({ start: offset, end: offset, precedingLineCount: this.#lineCount, lineCount: 0, from, to });
    else Object.assign(block, { from: Math.min(block.from, from), to: Math.max(block.to, to) });
    return true;
  }
}

/** True if the line from `start` to `end` begins an entry, regardless of what precedes the line at `previous`. */
export function isIndependentEntryStart(bytes: Buffer, previous: number, start: number, end: number): boolean {
  if (hasSamePrefix(bytes, previous, start, HUNDREDTH_BYTES)) return false;
  const previousLine = parseTimestampedLine(bytes, previous, start - 1);
  const line = parseTimestampedLine(bytes, start, end);
  // A blank line is not part of an entry, so the preceding entry ended at a different time.
  if (line === null || previousLine === null || previousLine.text.trim() === '') return false;
  const gap = line.time - previousLine.time;
  return gap > MAX_DUMP_GAP || (gap > MAX_WRITE_GAP && parseLogHeader(line.text) !== null);
}

function parseTimestampedLine(bytes: Buffer, start: number, end: number): { time: Micros; text: string } | null {
  const line = bytes.toString('utf8', start, Math.min(end, start + MAX_HEADER_BYTES));
  const [prefix = '', timestamp = ''] = TIMESTAMP_PREFIX_PATTERN.exec(line) ?? [];
  const time = parseTimestamp(timestamp);
  return time === null ? null : { time, text: line.slice(prefix.length) };
}

/** The fast path, which handles nearly every line without decoding it to a string. */
function isInSameMinute(bytes: Buffer, previous: number, start: number): boolean {
  const end = start + STANDARD_TIMESTAMP_LENGTH;
  if (start === 0 || bytes[end - 1] !== LETTER_Z || bytes[end] !== SPACE || bytes[end + 1] === LETTER_S) return false;
  return hasSamePrefix(bytes, previous, start, MINUTE_BYTES);
}

function hasSamePrefix(bytes: Buffer, firstOffset: number, secondOffset: number, length: number): boolean {
  for (let offset = 0; offset < length; offset++)
    if (bytes[firstOffset + offset] !== bytes[secondOffset + offset]) return false;
  return true;
}
