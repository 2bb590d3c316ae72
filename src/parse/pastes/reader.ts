import { parseApiError } from '../../kubernetes/api-error.ts';
import type { FormatReader, ParseContext } from '../context.ts';
import type { PastedLine } from '../line.ts';
import { hasClassifierKeyword } from '../logs/classifiers/index.ts';
import { parseLogHeader } from '../logs/formats/index.ts';
import { LogReader } from '../logs/reader.ts';
import { TextReader } from '../text/reader.ts';
import { LineRouter } from '../text/router.ts';
import { countNewlines } from '../text/splitter.ts';
import { readQuotedState } from './quoted-state.ts';
import { normalizePaste, repairPaste, splitPastedLines } from './repair.ts';

const MAX_PASTE_BYTES = 256 * 1024;

/** Buffers a small file to repair the artifacts of copying from a terminal. A larger file is passed on unchanged. */
export class PasteReader implements FormatReader {
  readonly #context: ParseContext;
  readonly #rawReader: TextReader;
  #bufferedChunks: Buffer[] | null = [];
  #size = 0;

  constructor(context: ParseContext) {
    this.#context = context;
    this.#rawReader = new TextReader(context);
  }

  get lineCount(): number {
    return this.#bufferedChunks === null
      ? this.#rawReader.lineCount
      : countNewlines(Buffer.concat(this.#bufferedChunks));
  }

  async write(chunk: Buffer): Promise<void> {
    this.#size += chunk.length;
    const isPause = chunk.length === 0 && this.#size > 0;
    const maxBytes = Math.min(MAX_PASTE_BYTES, this.#context.options.limits.lineBytes);
    if (this.#bufferedChunks !== null && this.#size <= maxBytes && !isPause && !chunk.includes(0)) {
      this.#bufferedChunks.push(Buffer.from(chunk));
      return;
    }
    await this.#flushBuffer();
    await this.#rawReader.write(chunk);
  }

  async end(): Promise<void> {
    const paste = normalizePaste(Buffer.concat(this.#bufferedChunks ?? []).toString());
    const repaired = repairPaste(paste);
    const repairedLines = splitPastedLines(repaired.text, repaired.lineNumbers);
    if (repaired.text === paste) {
      await this.#flushBuffer();
      await this.#rawReader.end();
    } else {
      const router = new LineRouter(this.#context);
      for (const { text, lineNumber } of repairedLines) await router.read(text, lineNumber);
      await router.end();
    }
    const evidenceLines = repairedLines.filter(({ lineNumber }) => !this.#context.dataLineNumbers?.has(lineNumber));
    readQuotedErrors(evidenceLines, this.#context);
    readQuotedState(evidenceLines, this.#context);
  }

  async #flushBuffer(): Promise<void> {
    const bufferedChunks = this.#bufferedChunks;
    this.#bufferedChunks = null;
    if (bufferedChunks !== null && bufferedChunks.length > 0)
      await this.#rawReader.write(Buffer.concat(bufferedChunks));
  }
}

/** A longer file is a dump, not a hand-picked object. */
const MAX_LINE_COUNT = 1000;
const SINGLE_QUOTED_FIELD_PATTERN = /^((?:- )?\w+: )'(.*)'$/;

/** Finds errors in text that is not a log: a tool's own JSON, or the status of a pasted object. */
export function readQuotedErrors(lines: readonly PastedLine[], { sink, options, source }: ParseContext): void {
  if (options.logs === 'none') return;
  // A status only repeats errors that a log, an Event or a request reports directly.
  const hasOnlyObjects = sink.resources.size > 0 && !sink.resources.has('events') && !sink.hasFailures;
  if (sink.hasOutput && !(hasOnlyObjects && lines.length <= MAX_LINE_COUNT)) return;
  const logReader = new LogReader(sink, options);
  for (const line of sink.hasOutput ? lines.filter(containsQuotedError) : lines) {
    const text = line.text.trimStart().replace(SINGLE_QUOTED_FIELD_PATTERN, '$1$2');
    logReader.push({ text, source, lineNumber: line.lineNumber, timestamp: null });
  }
  logReader.end();
}

function containsQuotedError({ text }: PastedLine): boolean {
  return hasClassifierKeyword(text) && parseLogHeader(text.trimStart()) === null && parseApiError(text) !== null;
}
