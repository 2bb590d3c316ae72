export type TextSegment =
  /** Complete lines, each with its newline. */
  | { kind: 'lines'; bytes: Buffer }
  /** A partial line, ended by a NUL byte run or the end of the file. */
  | { kind: 'unterminated'; bytes: Buffer }
  /** The next chunk of a line that exceeds the limit and so is never buffered whole. */
  | { kind: 'overlong'; bytes: Buffer }
  | { kind: 'overlong-end'; hasNewline: boolean }
  /** A run of NUL bytes, as left by a crash or a log rotation. Emitted before the line that it truncates. */
  | { kind: 'nul-run' };

export const NEWLINE = 0x0a;

/** A shorter run of NUL bytes is treated as program output. */
const MIN_NUL_RUN_BYTES = 8;

/** Splits chunks into blocks of complete lines. Only a line that spans chunks is copied. */
export class LineSplitter {
  readonly #maxLineBytes: number;
  #pendingChunks: Buffer[] = [];
  #pendingBytes = 0;
  #isOverlong = false;
  #nulCount = 0;

  constructor(maxLineBytes: number) {
    this.#maxLineBytes = maxLineBytes;
  }

  *split(chunk: Buffer): Iterable<TextSegment> {
    let start = 0;
    while (start < chunk.length) {
      const runStart = start;
      while (start < chunk.length && chunk[start] === 0) start++;
      this.#nulCount += start - runStart;
      if (start === chunk.length) return;
      yield* this.#endNulRun();
      const nulOffset = chunk.indexOf(0, start);
      const end = nulOffset === -1 ? chunk.length : nulOffset;
      // No line within a slice of this size can exceed the limit, so lines need not be measured.
      for (; start < end; start += this.#maxLineBytes) {
        yield* this.#splitText(chunk.subarray(start, Math.min(end, start + this.#maxLineBytes)));
      }
      start = end;
    }
  }

  *end(): Iterable<TextSegment> {
    yield* this.#endNulRun();
    yield* this.#endPartialLine();
  }

  *#endNulRun(): Iterable<TextSegment> {
    const nulCount = this.#nulCount;
    this.#nulCount = 0;
    if (nulCount < MIN_NUL_RUN_BYTES) {
      yield* this.#bufferBytes(Buffer.alloc(nulCount));
      return;
    }
    yield { kind: 'nul-run' };
    yield* this.#endPartialLine();
  }

  *#endPartialLine(): Iterable<TextSegment> {
    if (this.#isOverlong) yield { kind: 'overlong-end', hasNewline: false };
    else if (this.#pendingBytes > 0) yield { kind: 'unterminated', bytes: Buffer.concat(this.#takePendingChunks()) };
    this.#isOverlong = false;
  }

  *#splitText(text: Buffer): Iterable<TextSegment> {
    const end = text.lastIndexOf(NEWLINE) + 1;
    let start = 0;
    if (end > 0 && (this.#isOverlong || this.#pendingBytes > 0)) {
      start = text.indexOf(NEWLINE) + 1;
      yield* this.#bufferBytes(text.subarray(0, start - 1));
      if (this.#isOverlong) yield { kind: 'overlong-end', hasNewline: true };
      else
        yield { kind: 'lines', bytes: Buffer.concat([...this.#takePendingChunks(), text.subarray(start - 1, start)]) };
      this.#isOverlong = false;
    }
    if (start < end) yield { kind: 'lines', bytes: text.subarray(start, end) };
    yield* this.#bufferBytes(text.subarray(end));
  }

  *#bufferBytes(bytes: Buffer): Iterable<TextSegment> {
    if (bytes.length === 0) return;
    this.#pendingChunks.push(this.#isOverlong ? bytes : Buffer.from(bytes));
    this.#pendingBytes += bytes.length;
    this.#isOverlong ||= this.#pendingBytes > this.#maxLineBytes;
    if (this.#isOverlong)
      for (const pendingChunk of this.#takePendingChunks()) yield { kind: 'overlong', bytes: pendingChunk };
  }

  #takePendingChunks(): Buffer[] {
    const chunks = this.#pendingChunks;
    this.#pendingChunks = [];
    this.#pendingBytes = 0;
    return chunks;
  }
}

export function countNewlines(bytes: Buffer): number {
  let count = 0;
  for (let offset = bytes.indexOf(NEWLINE); offset !== -1; offset = bytes.indexOf(NEWLINE, offset + 1)) count++;
  return count;
}
