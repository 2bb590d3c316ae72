import type { LogBurst, LogEntry, LogLevel, TimestampCompleteness } from '../../kubernetes/log-entry.ts';
import type { Source } from '../../kubernetes/source.ts';
import { YearRolloverTracker } from '../../kubernetes/yearless-time.ts';
import { detachString } from '../../util/json.ts';
import { type Interval, SECOND, UNDATED } from '../../util/time.ts';
import type { Line, ParsedTimestamp } from '../line.ts';
import { type ParseOptions, type Sink, shouldRetainAllEntries } from '../sink.ts';
import { addToBursts } from './bursts.ts';
import { ParserState } from './classifiers/classifier.ts';
import { hasClassifierKeyword } from './classifiers/index.ts';
import { combineTimestamps, compareCompleteness } from './clock.ts';
import { GO_PANIC_HEADER, getDefaultHeader, parseLogHeader } from './formats/index.ts';
import {
  type CachedMessage,
  type ParsedMessage,
  parseMessage,
  parseUnclassifiedMessage,
  tryReplayCachedMessage,
} from './parsed-message.ts';
import { isPastedError } from './pasted-errors.ts';
import type { LogHeader } from './payload.ts';
import { PendingLogEntry } from './pending-entry.ts';
import { SignalAggregator } from './signals.ts';

/** The reader's state for one source. */
interface LogStreamState {
  pendingEntry: PendingLogEntry | null;
  /** Text outside any log, which becomes an entry only if it contains a known error. */
  unstructuredText: PendingLogEntry | null;
  lineCount: number;
  /**
   * The time range of the lines with the most complete timestamps, since different kinds cannot be compared before the
   * merge.
   */
  extent: { span: Interval; clock: TimestampCompleteness } | null;
  bursts: LogBurst[];
  /** True if the file is one of `searchedFiles`. */
  isSearched: boolean;
  parserState: ParserState;
  signals: SignalAggregator;
  /** Counts the lines that are not inside a stack trace. */
  entryIndex: number;
  /** The most recent entries, buffered until it is known whether they are a container's final entries. */
  finalEntries: { pendingEntry: PendingLogEntry; entry: LogEntry | null }[];
}

const UNDATED_TIMESTAMP: ParsedTimestamp = { time: UNDATED, precision: SECOND, clock: 'none' };
const LEVEL_FIELD_PATTERN = /\b(?:level|lvl)"?[=:]/;
/** Matches a line inside a stack trace. MySQL's JDBC driver puts a blank line and a sentence in its message. */
const TRACE_LINE_PATTERN = /^(?:\s|$|Caused by: |The last packet )/;
export const FINAL_ENTRY_COUNT = 3;

const createStreamState = (isSearched: boolean): LogStreamState => ({
  isSearched,
  pendingEntry: null,
  unstructuredText: null,
  lineCount: 0,
  extent: null,
  bursts: [],
  parserState: new ParserState(),
  signals: new SignalAggregator(),
  entryIndex: 0,
  finalEntries: [],
});

/** Converts the lines of one file to log entries. From text outside any log, it keeps only known errors. */
export class LogReader {
  /** Set once a line has been extracted from an envelope. */
  hasEnvelopes = false;
  readonly #sink: Sink;
  readonly #options: ParseOptions;
  readonly #streams = new Map<Source, LogStreamState>();
  readonly #yearTracker = new YearRolloverTracker();
  readonly #mentionPattern: RegExp | null;
  #currentStream: { source: Source; state: LogStreamState } | null = null;

  constructor(sink: Sink, options: ParseOptions) {
    this.#sink = sink;
    this.#options = options;
    this.#mentionPattern =
      options.mentions.length === 0 ? null : new RegExp(options.mentions.map((text) => RegExp.escape(text)).join('|'));
  }

  push(line: Line): void {
    const stream = this.#getStreamState(line.source);
    const { pendingEntry } = stream;
    const parsedHeader = parseLogHeader(line.text);
    const header = parsedHeader ?? getDefaultHeader(line.text);
    const startsEntry =
      (parsedHeader !== null && (header.timestamp ?? line.timestamp) !== null) || isPanicStart(header, line);
    if (
      pendingEntry !== null &&
      (startsEntry ? pendingEntry.isQuotedLine(header, line) : pendingEntry.isContinuedBy(line))
    ) {
      pendingEntry.append(line);
      stream.lineCount++;
    } else if (line.text.trim() === '') {
      pendingEntry?.skipLine(line);
      stream.unstructuredText?.skipLine(line);
    } else {
      const timestamp =
        this.#resolveTimestamp(header.timestamp, line.timestamp) ??
        inferTimestamp(header, parsedHeader !== null, line, pendingEntry);
      if (timestamp === null) this.#pushUnstructuredText(stream, header, line);
      else this.#startEntry(stream, new PendingLogEntry(header, line, timestamp));
    }
    if (parsedHeader !== null || !TRACE_LINE_PATTERN.test(line.text)) stream.entryIndex++;
    const isHostJournal = line.source.pod === null && line.source.node !== null;
    if (line.hasNoSignal || isHostJournal || this.#options.logs === 'none') return;
    const timestamp = (stream.unstructuredText === null ? null : line.timestamp) ?? stream.pendingEntry?.timestamp;
    stream.signals.add(line, header, timestamp ?? UNDATED_TIMESTAMP, stream.entryIndex);
  }

  /** True if an entry of `source` is needed only if it has one of the `mentions`. */
  isSearched(source: Source): boolean {
    return this.#options.searchedFiles !== undefined && this.#getStreamState(source).isSearched;
  }

  /** True if the pending entry of `source` starts at `line`. */
  hasPendingEntryAt(source: Source, line: number): boolean {
    return this.#streams.get(source)?.pendingEntry?.firstLine.lineNumber === line;
  }

  /**
   * Replaces `push` for a single-line entry that follows another entry and is not one of a container's final entries.
   * The line is only counted, unless it repeats the `cached` message. Returns false, without consuming the line, if the
   * parser state has invalidated `cached`.
   */
  count(
    source: Source,
    line: number,
    inner: ParsedTimestamp,
    wrapper: ParsedTimestamp | null,
    cached?: CachedMessage,
  ): boolean {
    const stream = this.#getStreamState(source);
    this.#finishEntry(stream);
    if (cached !== undefined && !tryReplayCachedMessage(cached, stream.parserState)) return false;
    stream.lineCount++;
    stream.entryIndex++;
    const timestamp = this.#resolveTimestamp(inner, wrapper) ?? inner;
    extendTimeRange(stream, timestamp);
    if (!cached?.parsedMessage || (cached.parsedMessage.classification === null && !isErrorLevel(cached.level)))
      return true;
    this.#flushFinalEntries(stream, 0);
    this.#emitEntry(createLogEntry(source, line, timestamp, cached.level, cached.parsedMessage, null, false));
    return true;
  }

  end(): void {
    const envelopeFields = this.hasEnvelopes && { hasEnvelopes: this.hasEnvelopes };
    for (const [source, stream] of this.#streams) {
      this.#finishUnstructuredText(stream);
      this.#finishEntry(stream);
      for (const { pendingEntry, entry } of stream.finalEntries) {
        this.#emitEntry(
          entry === null ? this.#buildEntry(pendingEntry, stream.parserState, true) : { ...entry, extra: false },
        );
      }
      for (const value of stream.signals.listSignals(stream.entryIndex)) this.#sink.emit({ type: 'logSignal', value });
      if (stream.extent === null) continue;
      const value = { source, lines: stream.lineCount, bursts: stream.bursts, ...stream.extent, ...envelopeFields };
      this.#sink.emit({ type: 'logStream', value });
    }
    this.#streams.clear();
    this.#currentStream = null;
  }

  #getStreamState(source: Source): LogStreamState {
    if (this.#currentStream?.source !== source)
      this.#currentStream = { source, state: this.#streams.getOrInsertComputed(source, this.#createStreamState) };
    return this.#currentStream.state;
  }

  readonly #createStreamState = ({ input, file }: Source) =>
    createStreamState(this.#options.searchedFiles?.some((name) => name.input === input && name.file === file) === true);

  #resolveTimestamp(inner: ParsedTimestamp | null, wrapper: ParsedTimestamp | null): ParsedTimestamp | null {
    const timestamp = inner !== null && wrapper !== null ? combineTimestamps(inner, wrapper) : (inner ?? wrapper);
    return timestamp?.clock === 'no-year'
      ? { time: this.#yearTracker.applyYearOffset(timestamp.time), precision: timestamp.precision, clock: 'no-year' }
      : timestamp;
  }

  #startEntry(stream: LogStreamState, pendingEntry: PendingLogEntry): void {
    this.#finishUnstructuredText(stream);
    // If a log starts with a panic, the panic takes the next timestamp.
    if (stream.pendingEntry?.header === GO_PANIC_HEADER && stream.pendingEntry.timestamp === UNDATED_TIMESTAMP)
      stream.pendingEntry.timestamp = pendingEntry.timestamp;
    this.#finishEntry(stream);
    stream.pendingEntry = pendingEntry;
    stream.lineCount++;
    extendTimeRange(stream, pendingEntry.timestamp);
  }

  #pushUnstructuredText(stream: LogStreamState, header: LogHeader, line: Line): void {
    const { pendingEntry, unstructuredText } = stream;
    if (!isPanicStart(header, line) && unstructuredText?.isContinuedBy(line)) {
      unstructuredText.append(line);
    } else {
      this.#finishUnstructuredText(stream);
      stream.unstructuredText = new PendingLogEntry(
        header,
        line,
        pendingEntry?.isAdjacent ? pendingEntry.timestamp : UNDATED_TIMESTAMP,
      );
    }
    stream.pendingEntry?.skipLine(line);
  }

  #finishUnstructuredText(stream: LogStreamState): void {
    const { unstructuredText } = stream;
    if (unstructuredText === null) return;
    stream.unstructuredText = null;
    if (unstructuredText.header !== GO_PANIC_HEADER && !hasClassifierKeyword(unstructuredText.text)) return;
    // The preceding entry may name the lock that this text omits.
    this.#finishEntry(stream);
    const entry = this.#buildEntry(unstructuredText, stream.parserState, false);
    if (!entry?.classification || !isPastedError(entry.classification, unstructuredText.text)) return;
    stream.lineCount += unstructuredText.text.split('\n').length;
    extendTimeRange(stream, unstructuredText.timestamp);
    if (unstructuredText.header === GO_PANIC_HEADER) stream.pendingEntry = unstructuredText;
    else this.#emitEntry(entry.classification.kind === 'api-failure' ? { ...entry, level: 'error' } : entry);
  }

  #finishEntry(stream: LogStreamState): void {
    const { pendingEntry, parserState, finalEntries } = stream;
    if (pendingEntry === null) return;
    stream.pendingEntry = null;
    const entry = this.#buildEntry(pendingEntry, parserState, false);
    const { previous, container, pod } = pendingEntry.firstLine.source;
    const mayBeLast = previous || ((container ?? pod) !== null && pendingEntry.timestamp === UNDATED_TIMESTAMP);
    if (mayBeLast) finalEntries.push({ pendingEntry, entry });
    this.#flushFinalEntries(stream, mayBeLast ? FINAL_ENTRY_COUNT : 0);
    if (!mayBeLast) this.#emitEntry(entry);
  }

  #flushFinalEntries({ finalEntries }: LogStreamState, retainedCount: number): void {
    while (finalEntries.length > retainedCount) this.#emitEntry(finalEntries.shift()?.entry ?? null);
  }

  #emitEntry(entry: LogEntry | null): void {
    if (entry !== null && this.#options.logs !== 'none') this.#sink.emit({ type: 'logEntry', value: entry });
  }

  /** Returns null for an entry that is not notable, unless `isRequired` is true. */
  #buildEntry(pendingEntry: PendingLogEntry, parserState: ParserState, isRequired: boolean): LogEntry | null {
    const { header, firstLine, timestamp, text } = pendingEntry;
    const { level } = header;
    const shouldKeepText =
      shouldRetainAllEntries(this.#options, firstLine.source) ||
      (!pendingEntry.hasNoKeyword && this.#mentionPattern?.test(text) === true);
    if (!shouldKeepText && !isRequired && this.isSearched(firstLine.source)) return null;
    const isNotable = isRequired || isErrorLevel(level);
    const parsedMessage = isRequired
      ? parseUnclassifiedMessage(pendingEntry)
      : parseMessage(pendingEntry, parserState, isNotable || shouldKeepText);
    if (parsedMessage === null) return null;
    const extra = !isNotable && parsedMessage.classification === null;
    return createLogEntry(
      firstLine.source,
      firstLine.lineNumber,
      timestamp,
      level,
      parsedMessage,
      shouldKeepText ? detachString(text) : null,
      extra,
    );
  }
}

const isErrorLevel = (level: LogLevel) => level === 'error' || level === 'fatal';

function createLogEntry(
  source: Source,
  line: number,
  { time, precision, clock }: ParsedTimestamp,
  level: LogLevel,
  { message, classification }: ParsedMessage,
  text: string | null,
  extra: boolean,
): LogEntry {
  return { source, line, time, precision, clock, level, message, text, classification, extra };
}

/** A `[signal ...]` line starts a panic only if the `panic:` line is missing. */
function isPanicStart(header: LogHeader, { text }: Line): boolean {
  return header === GO_PANIC_HEADER && !text.startsWith('[');
}

/**
 * Returns the timestamp for a line that has none: that of the previous entry. Returns null if the line is outside any
 * log.
 */
function inferTimestamp(
  header: LogHeader,
  hasHeader: boolean,
  { source, text }: Line,
  previous: PendingLogEntry | null,
): ParsedTimestamp | null {
  // A panic directly follows the last entry that the process logged.
  if (source.container !== null || source.pod !== null) return previous?.timestamp ?? UNDATED_TIMESTAMP;
  if (header === GO_PANIC_HEADER) return previous?.timestamp ?? null;
  // Any JSON may have a `message`, and any text may contain the word INFO.
  const isLogged =
    header.level !== 'info' || previous?.timestamp === UNDATED_TIMESTAMP || LEVEL_FIELD_PATTERN.test(text);
  if (!hasHeader || !isLogged) return null;
  return previous?.isAdjacent ? previous.timestamp : UNDATED_TIMESTAMP;
}

function extendTimeRange(stream: LogStreamState, { time, clock }: ParsedTimestamp): void {
  const { extent, bursts } = stream;
  addToBursts(bursts, time, clock);
  if (extent?.clock === clock) {
    extent.span.from = Math.min(extent.span.from, time);
    extent.span.to = Math.max(extent.span.to, time);
  } else if (extent === null || compareCompleteness(clock, extent.clock) < 0) {
    stream.extent = { span: { from: time, to: time }, clock };
  }
}
