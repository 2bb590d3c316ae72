import { StringDecoder } from 'node:string_decoder';
import type { Source } from '../../kubernetes/source.ts';
import { assertHeapCapacity } from '../../util/heap.ts';
import type { FormatReader, ParseContext } from '../context.ts';
import { LineRouter } from './router.ts';
import { countNewlines, LineSplitter, NEWLINE, type TextSegment } from './splitter.ts';

const EVENT_START = '{"kind":"Event"';
const EVENT_START_BYTES = Buffer.from(EVENT_START);
const OPEN_BRACE = 0x7b;
const CARRIAGE_RETURN = 0x0d;
const MAX_PREFIX_LENGTH = 2048;
/** A smaller block takes less time to read than the prefilter takes to start. */
const MIN_PREFILTER_BYTES = 4096;

/** Reads a file line by line. Only the lines that the scanner and the prefilter leave are decoded. */
export class TextReader implements FormatReader {
  lineCount = 0;
  readonly #context: ParseContext;
  readonly #splitter: LineSplitter;
  readonly #router: LineRouter;
  readonly #overlongDecoder = new StringDecoder();
  /** The buffered first lines of an incomplete array element. They are included in `lineCount`. */
  #pendingElement: Buffer | null = null;

  constructor(context: ParseContext) {
    this.#context = context;
    this.#splitter = new LineSplitter(context.options.limits.lineBytes);
    this.#router = new LineRouter(context);
  }

  async write(chunk: Buffer): Promise<void> {
    for (const segment of this.#splitter.split(chunk)) await this.#readSegment(segment);
  }

  async end(): Promise<void> {
    for (const segment of this.#splitter.end()) await this.#readSegment(segment);
    await this.#flushPendingElement();
    await this.#router.end();
  }

  async #readSegment(segment: TextSegment): Promise<void> {
    if (segment.kind !== 'lines') await this.#flushPendingElement();
    const lineNumber = this.lineCount + 1;
    switch (segment.kind) {
      case 'lines':
        return this.#readBlock(this.#prependPendingElement(segment.bytes));
      case 'unterminated':
        return this.#router.read(decodeLine(segment.bytes, 0, segment.bytes.length), lineNumber);
      case 'overlong':
        return this.#router.readOverlong(this.#overlongDecoder.write(segment.bytes), lineNumber);
      case 'overlong-end':
        this.#overlongDecoder.end();
        if (segment.hasNewline) this.lineCount++;
        return this.#router.endOverlong(lineNumber);
      case 'nul-run':
        return this.#context.parseErrors.reportNulByteRun(lineNumber);
    }
  }

  async #readBlock(block: Buffer): Promise<void> {
    const shouldPrefilter = block.length >= MIN_PREFILTER_BYTES;
    let offset = 0;
    while (offset < block.length) {
      const scanEnd = this.#runFastPaths(block, offset);
      if (scanEnd > offset) {
        offset = scanEnd;
        continue;
      }
      const end = block.indexOf(NEWLINE, offset);
      const pending = this.#router.read(decodeLine(block, offset, end), ++this.lineCount);
      if (pending !== undefined) await pending;
      offset = end + 1;
      const prefilterResult = shouldPrefilter ? this.#router.runPrefilter(block, offset, this.lineCount) : null;
      this.lineCount += prefilterResult?.lineCount ?? 0;
      offset = prefilterResult?.end ?? offset;
    }
  }

  #prependPendingElement(bytes: Buffer): Buffer {
    const pendingElement = this.#pendingElement;
    if (pendingElement === null) return bytes;
    this.#pendingElement = null;
    this.lineCount -= countNewlines(pendingElement);
    return Buffer.concat([pendingElement, bytes]);
  }

  /** For an element that cannot be completed. The loop ends since the fast path is disabled after a few failures. */
  async #flushPendingElement(): Promise<void> {
    while (this.#pendingElement !== null) await this.#readBlock(this.#prependPendingElement(Buffer.alloc(0)));
  }

  /** Returns the offset of the first line that no fast path consumed. */
  #runFastPaths(block: Buffer, offset: number): number {
    const router = this.#router;
    const elements = router.readElements(block, offset, this.lineCount + 1);
    if (elements !== null) {
      this.#pendingElement = elements.isUnfinished ? Buffer.from(block.subarray(elements.end)) : null;
      this.lineCount += elements.lineCount + (this.#pendingElement === null ? 0 : countNewlines(this.#pendingElement));
      return this.#pendingElement === null ? elements.end : block.length;
    }
    if (isEventStart(block, offset))
      return this.#tryScanAuditLines(block, offset, router.getUnprefixedLineSource(), Infinity) ?? offset;
    // Searching after a prefix is worthwhile only in a run of audit lines.
    if (!router.isAfterRecord) return offset;
    const braceOffset = findBraceInLine(block, offset);
    if (braceOffset === -1 || !isEventStart(block, braceOffset)) return offset;
    const source = router.getPrefixedLineSource(block.toString('utf8', offset, braceOffset), EVENT_START);
    return this.#tryScanAuditLines(block, braceOffset, source, 1) ?? offset;
  }

  #tryScanAuditLines(block: Buffer, start: number, source: Source | null, maxLineCount: number): number | null {
    if (source === null) return null;
    const { sink } = this.#context;
    const { end, lineCount } = sink.scanAuditLines(block, start, source, this.lineCount + 1, maxLineCount);
    if (lineCount === 0) return null;
    this.lineCount += lineCount;
    this.#router.markRecordScanned();
    return end;
  }
}

function isEventStart(block: Buffer, offset: number): boolean {
  for (let index = 0; index < EVENT_START_BYTES.length; index++) {
    if (block[offset + index] !== EVENT_START_BYTES[index]) return false;
  }
  return true;
}

function findBraceInLine(block: Buffer, offset: number): number {
  for (let index = offset; index < offset + MAX_PREFIX_LENGTH && block[index] !== NEWLINE; index++) {
    if (block[index] === OPEN_BRACE) return index;
  }
  return -1;
}

/** Strips all trailing carriage returns: a log that passed through a terminal and then Windows has two. */
function decodeLine(block: Buffer, start: number, newline: number): string {
  assertHeapCapacity(newline - start);
  let end = newline;
  while (end > start && block[end - 1] === CARRIAGE_RETURN) end--;
  return block.toString('utf8', start, end);
}
