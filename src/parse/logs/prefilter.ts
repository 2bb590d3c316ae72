/**
 * The fast path for logs, which `assembly/` scans as bytes. Most lines are single-line entries that no rule needs or
 * that repeat an earlier one, and are never decoded to strings. Most others need only their timestamp prefix removed.
 */

import { FAILURE_KEYWORDS } from '../../kubernetes/failure-messages.ts';
import type { Source } from '../../kubernetes/source.ts';
import { extractPrefixes } from '../../util/regex-analysis.ts';
import { instantiateWasm, tryInstantiateWasm, type WasmGlobal } from '../../util/wasm.ts';
import { AUDIT_JSON_PATTERN } from '../audit/forms/markers.ts';
import { ENVELOPE_MARKERS } from '../documents/envelope.ts';
import type { Line, ParsedTimestamp } from '../line.ts';
import type { ScanResult } from '../sink.ts';
import { removeInnerTimestamps } from '../wrappers/partial-lines.ts';
import { KEYWORD_PATTERN_SOURCE } from './classifiers/index.ts';
import { getCachedMessage } from './parsed-message.ts';
import { MAX_WRITE_GAP } from './pending-entry.ts';
import { FINAL_ENTRY_COUNT, type LogReader } from './reader.ts';

interface PrefilterExports {
  input: WasmGlobal;
  INPUT_BYTES: WasmGlobal;
  rows: WasmGlobal;
  ROWS: WasmGlobal;
  addCue(length: number, flag: number): void;
  addMention(length: number): void;
  skim(length: number): number;
}

// The line flags that `assembly/skim.ts` sets.
/** The line starts with the header of a log entry. */
const ENTRY = 1;
/** The line is an error, or has a classifier keyword. */
const NOTABLE = 2;
/** The line must go through the ordinary reader. */
const IRREGULAR = 4;
const [YEARLESS, JOURNAL, NEW_STREAM] = [8, 16, 32];
/** Set only on keywords, never on a line. */
const IRREGULAR_IN_JSON = 64;
const MENTION = 128;
/**
 * The text is preceded only by the kubelet's timestamp, or by a journal prefix with the same host and unit as the
 * previous line.
 */
const UNWRAPPED = 256;
/** The line has one of `FAILURE_KEYWORDS`, as Go programs spell it. */
const SIGNAL = 512;

/** The columns of a line's row. Lines that differ only in their timestamp share a `REPEAT_ID`; -1 means none. */
const [FLAGS, TEXT, END, NEXT, WRAPPER_TIME, WRAPPER_PRECISION, TIME, PRECISION, REPEAT_ID] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8,
];
const COLUMN_COUNT = 9;

/** Shared by all prefilters of a thread, like the message cache that the ids refer to. */
let repeatIdCount = 0;
const allocateRepeatId = () => (repeatIdCount < 2 ** 30 ? repeatIdCount++ : -1);

/** Keywords are hashed by their first three bytes. For a long keyword, a prefix is enough. */
const MIN_KEYWORD_LENGTH = 3;
const MAX_KEYWORD_LENGTH = 64;

const getCompleteness = (yearlessFlag: number) => (yearlessFlag === 0 ? 'complete' : 'no-year');

let cachedPrefilter: { mentions: readonly string[]; prefilter: LogPrefilter | null } | undefined;

/** Returns null if a keyword or mention is unsupported, or there is not enough address space for WebAssembly. */
export function getLogPrefilter(mentions: readonly string[]): LogPrefilter | null {
  if (cachedPrefilter?.mentions !== mentions) cachedPrefilter = { mentions, prefilter: createPrefilter(mentions) };
  return cachedPrefilter.prefilter;
}

function createPrefilter(mentions: readonly string[]): LogPrefilter | null {
  // Markers start with a quote, which is a keyword boundary and so is dropped.
  const getMarkerKeywords = (source: string) => extractPrefixes(source).map((marker) => marker.slice(1));
  const keywordsByFlag = new Map([
    [NOTABLE, extractPrefixes(KEYWORD_PATTERN_SOURCE)],
    [SIGNAL, FAILURE_KEYWORDS.flatMap((word) => [word, word.replace(/^./, (letter) => letter.toUpperCase())])],
    [IRREGULAR, [...getMarkerKeywords(AUDIT_JSON_PATTERN.source), 'AUDIT: ']],
    [IRREGULAR_IN_JSON, getMarkerKeywords(ENVELOPE_MARKERS)],
  ]);
  // Any invalid byte decodes as U+FFFD.
  const isUnsupportedKeyword = (word: string) => word.length < MIN_KEYWORD_LENGTH || word.includes('\ufffd');
  if ([...keywordsByFlag.values(), mentions].flat().some(isUnsupportedKeyword)) return null;
  return tryInstantiateWasm(() => new LogPrefilter(keywordsByFlag, mentions));
}

export interface CurrentLogStream {
  source: Source;
  /** True if `source` is a container, so that a line with only a timestamp prefix belongs to it. */
  isContainerLog: boolean;
}

export class LogPrefilter {
  readonly #wasm = instantiateWasm<PrefilterExports>('skim', { memo: { learn: allocateRepeatId } });
  readonly #input: Buffer;
  readonly #rows: Float64Array;
  /** The rows describe the lines of this block from `#baseOffset`. */
  #block: Buffer | null = null;
  #baseOffset = 0;
  #rowCount = 0;
  #currentRow = 0;

  constructor(keywordsByFlag: ReadonlyMap<number, string[]>, mentions: readonly string[]) {
    const wasm = this.#wasm;
    const writeKeyword = (word: string) =>
      Buffer.from(wasm.memory.buffer).write(word, wasm.input.value, MAX_KEYWORD_LENGTH);
    for (const [flag, words] of keywordsByFlag) for (const word of words) wasm.addCue(writeKeyword(word), flag);
    for (const word of mentions) wasm.addMention(writeKeyword(word));
    this.#input = Buffer.from(wasm.memory.buffer, wasm.input.value, wasm.INPUT_BYTES.value);
    this.#rows = new Float64Array(wasm.memory.buffer, wasm.rows.value, wasm.ROWS.value * COLUMN_COUNT);
  }

  /**
   * Consumes lines from offset `start` as long as they need no reader other than `logReader`. `line` and `source`
   * describe the line before `start`. `block` must not be modified after it is passed in.
   */
  consumeLines(
    block: Buffer,
    start: number,
    { source, isContainerLog }: CurrentLogStream,
    line: number,
    logReader: LogReader | null,
  ): ScanResult {
    const firstRow = this.#seekRow(block, start);
    // The final entries of a terminated container are retained regardless of content.
    const lookahead = source.previous ? FINAL_ENTRY_COUNT : 1;
    let followsEntryStart = logReader?.hasPendingEntryAt(source, line) ?? true;
    let row = firstRow;
    for (let verifiedEnd = firstRow; row < this.#rowCount; row++) {
      const lineNumber = line + 1 + row - firstRow;
      verifiedEnd = Math.max(verifiedEnd, row);
      while (followsEntryStart && verifiedEnd <= row + lookahead && this.#isEntryStart(verifiedEnd)) verifiedEnd++;
      if (followsEntryStart && verifiedEnd > row + lookahead) {
        if (logReader !== null) this.#emitEntry(block, row, source, lineNumber, logReader);
        continue;
      }
      const flags = this.#getCell(row, FLAGS);
      if ((flags & (UNWRAPPED | IRREGULAR)) !== UNWRAPPED || !(isContainerLog || (flags & JOURNAL) !== 0)) break;
      logReader?.push(this.#createLine(block, row, source, lineNumber));
      followsEntryStart = (flags & ENTRY) !== 0 && (logReader?.hasPendingEntryAt(source, lineNumber) ?? true);
    }
    return {
      end: row === firstRow ? start : this.#baseOffset + this.#getCell(row - 1, NEXT),
      lineCount: row - firstRow,
    };
  }

  #seekRow(block: Buffer, start: number): number {
    const isScanned = block === this.#block && start < this.#baseOffset + this.#getCell(this.#rowCount - 1, NEXT);
    if (!isScanned) {
      this.#block = block;
      this.#baseOffset = start;
      this.#rowCount = this.#wasm.skim(block.copy(this.#input, 0, start));
      this.#currentRow = 0;
    }
    while (this.#currentRow < this.#rowCount && this.#baseOffset + this.#getCell(this.#currentRow, NEXT) <= start)
      this.#currentRow++;
    return this.#currentRow;
  }

  /**
   * An entry that is older than the previous one, or has a different timestamp format, may be a quotation; see
   * `PendingLogEntry.isQuotedLine`.
   */
  #isEntryStart(row: number): boolean {
    if (row === 0 || row >= this.#rowCount) return false;
    const flags = this.#getCell(row, FLAGS) & ~(NOTABLE | MENTION | SIGNAL | UNWRAPPED);
    const previousFlags = this.#getCell(row - 1, FLAGS) & ~(NOTABLE | MENTION | SIGNAL | UNWRAPPED | NEW_STREAM);
    if ((flags & ~(YEARLESS | JOURNAL)) !== ENTRY || previousFlags !== flags) return false;
    return this.#getCell(row - 1, TIME) - this.#getCell(row, TIME) < MAX_WRITE_GAP;
  }

  #emitEntry(block: Buffer, row: number, source: Source, lineNumber: number, logReader: LogReader): void {
    const flags = this.#getCell(row, FLAGS);
    const isSearched = logReader.isSearched(source);
    const cached = isSearched ? undefined : getCachedMessage(this.#getCell(row, REPEAT_ID));
    const timestamp: ParsedTimestamp = {
      time: this.#getCell(row, TIME),
      precision: this.#getCell(row, PRECISION),
      clock: getCompleteness(flags & YEARLESS),
    };
    const hasSignal = !isSearched && (flags & (SIGNAL | JOURNAL)) === SIGNAL;
    const canSkipParsing =
      !hasSignal && (cached !== undefined || (flags & (isSearched ? MENTION : NOTABLE | MENTION)) === 0);
    if (!canSkipParsing || !logReader.count(source, lineNumber, timestamp, this.#getWrapperTimestamp(row), cached))
      logReader.push(this.#createLine(block, row, source, lineNumber));
  }

  #createLine(block: Buffer, row: number, source: Source, lineNumber: number): Line {
    const text = block.toString(
      'utf8',
      this.#baseOffset + this.#getCell(row, TEXT),
      this.#baseOffset + this.#getCell(row, END),
    );
    const hasNoKeyword = (this.#getCell(row, FLAGS) & (NOTABLE | MENTION)) === 0;
    return removeInnerTimestamps({
      text,
      source,
      lineNumber,
      timestamp: this.#getWrapperTimestamp(row),
      hasNoKeyword,
      hasNoSignal: (this.#getCell(row, FLAGS) & (ENTRY | SIGNAL)) === ENTRY,
      repeatId: this.#getCell(row, REPEAT_ID),
    });
  }

  #getWrapperTimestamp(row: number): ParsedTimestamp | null {
    const precision = this.#getCell(row, WRAPPER_PRECISION);
    const clock = getCompleteness(this.#getCell(row, FLAGS) & JOURNAL);
    return precision === 0 ? null : { time: this.#getCell(row, WRAPPER_TIME), precision, clock };
  }

  #getCell(row: number, column: number): number {
    return this.#rows[row * COLUMN_COUNT + column] ?? 0;
  }
}
