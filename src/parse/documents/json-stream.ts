import { isObject, tryParseJson } from '../../util/json.ts';
import { containsCorruptAuditEvent, hasAuditMarker } from '../audit/forms/markers.ts';
import type { ParseContext } from '../context.ts';
import type { Line } from '../line.ts';
import { isTruncatedJsonEntry } from '../logs/formats/json.ts';
import { formatReadCount, type LimitName } from '../parse-errors.ts';
import type { ScanResult } from '../sink.ts';
import { NEWLINE } from '../text/splitter.ts';
import { countLines } from '../yaml/split.ts';
import { findCommaAfterLines, findCommaAfterObject, mayContainRecordArrays } from './elements.ts';
import { mayBeEnvelope } from './envelope.ts';
import { JsonBuilder } from './json-builder.ts';
import { isTooDeep, loadTokenizer, type Tokenize } from './json-syntax.ts';
import { isProgramOutput, type Origin, type RecordFinder } from './records.ts';

const DOCUMENT_START_PATTERN = /^\s*(?:\[\s*){0,8}(?:\[\s*(?:$|")|\{\s*(?:$|"))/;
const INDENTED_FIELD_PATTERN = /^\s+"[^"]*" ?:/;
const BRACKET_PATTERN = /[[\]{}]/g;
/** The tokenizer needs this much lookahead before it reports an invalid string or literal. */
const PADDED_NEWLINE = `\n${' '.repeat(17)}`;
/** Bounds the number of tokens held in memory at once. */
const MAX_CHUNK_LENGTH = 64 * 1024;
/** The estimated memory size of an array element, however short its text. */
const ELEMENT_BYTES = 64;
/** A line is abandoned after this many syntax errors or non-record values since its last record. */
const MAX_MISS_COUNT = 10_000;
/** The fast path for array elements is used until more than this many consecutive attempts fail. */
const MAX_FAILED_ATTEMPT_COUNT = 16;
/** The fast path is then retried periodically, since a few irregular elements say little about the rest. */
const FAILURE_DECAY_PER_RECORD = 1 / 64;

/** True if `line`, which is not a complete record, may start one or contain some among other text. */
export function mayOpenDocument(line: Line): boolean {
  const { text } = line;
  if (hasAuditMarker(text)) return true;
  if (isProgramOutput(line) || !DOCUMENT_START_PATTERN.test(text) || isTruncatedJsonEntry(text)) return false;
  return !text.trimEnd().endsWith('}') || mayBeEnvelope(text);
}

interface OpenDocument {
  tokenize: Tokenize;
  builder: JsonBuilder;
  /** Characters since the last record. */
  size: number;
  /** The text since the last token was emitted; a string that contains brackets arrives in several segments. */
  pendingText: string;
  /** True if the first line looked like a single-line record. */
  isCompact: boolean;
  /** The position relative to the last closed object: directly after it, after the following comma, or elsewhere. */
  position: 'after-object' | 'after-comma' | 'other';
  failedAttemptCount: number;
}

const createLineState = () => ({
  /** True if the line produced a record or a problem. */
  hasOutput: false,
  isAfterRecord: false,
  hasSyntaxError: false,
  missCount: 0,
  /** Characters since the last record. */
  lengthSinceRecord: 0,
  isAbandoned: false,
  /** The last two characters passed to the tokenizer. */
  previousCharacters: '',
});

/**
 * Reads JSON that is not one value per line: pretty-printed, concatenated, huge, corrupt or embedded in other text.
 * After a syntax error it resynchronizes at the next object, so only the corrupt record is lost.
 */
export class JsonStream {
  readonly #context: ParseContext;
  readonly #finder: RecordFinder;
  readonly #createTokenizer: () => Tokenize;
  #document: OpenDocument | null = null;
  /** True from a reported error until the next record; further fragments belong to the same error. */
  #isResynchronizing = false;
  #origin: Origin;
  #line = createLineState();

  static async load(context: ParseContext, finder: RecordFinder): Promise<JsonStream> {
    return new JsonStream(context, finder, await loadTokenizer(context.options.limits.jsonDepth));
  }

  private constructor(context: ParseContext, finder: RecordFinder, createTokenizer: () => Tokenize) {
    this.#context = context;
    this.#finder = finder;
    this.#createTokenizer = createTokenizer;
    this.#origin = { source: context.source, lineNumber: 0, timestamp: null };
  }

  get isOpen(): boolean {
    return this.#document !== null;
  }

  /** Returns false if `line` produced nothing and should be read as text. */
  tryStart(line: Line, isAfterRecord: boolean): boolean {
    const { text } = line;
    this.startLine(line);
    if (INDENTED_FIELD_PATTERN.test(text)) {
      this.#reportError('audit event is truncated at its start; fragment skipped');
      return true;
    }
    if (!/^\s/.test(text)) this.#isResynchronizing = false;
    this.#line.isAfterRecord = isAfterRecord;
    this.write(text);
    if (this.#document !== null) this.#document.isCompact = text.includes('":');
    const canContinue = !isProgramOutput(line) && (DOCUMENT_START_PATTERN.test(text) || /[{[]$/.test(text.trimEnd()));
    if (!canContinue) this.#abortDocument('is truncated');
    return this.endLine();
  }

  /** Returns false if `text` does not continue an open document, which is then closed. */
  tryContinue(text: string, lineNumber: number): boolean {
    const document = this.#document;
    if (document === null) return false;
    const { builder, isCompact } = document;
    const start = text.length - text.trimStart().length;

    const isNewDocument = isCompact && text.startsWith('{"') && !builder.isBetweenRecords;
    const previousOrigin = this.#origin;
    const end = findSegmentEnd(text, start);
    this.startLine({ ...previousOrigin, lineNumber });
    if (isNewDocument || !this.#feedTokenizer(document, text.slice(0, end))) {
      const isTruncated = isCompact || text.startsWith('{');
      if (isTruncated) this.#origin = previousOrigin;
      this.#abortDocument(isTruncated ? 'is truncated' : 'has a JSON parse error');
      return false;
    }
    this.#line.previousCharacters = text.slice(start, end).slice(-2);
    this.write(text.slice(end));
    this.endLine();
    return true;
  }

  /**
   * The fast path. Reads regularly formatted elements of the open array, from the line at `start`. `isUnfinished` is
   * true if the element at `end` may be completed by the next block.
   */
  readElements(block: Buffer, start: number, firstLine: number): ScanResult & { isUnfinished: boolean } {
    const result = { end: start, lineCount: 0, isUnfinished: false };
    while (result.end < block.length) {
      const document = this.#getDocumentAwaitingElement();
      if (document === null) break;
      const commaOffset = findCommaAfterLines(block, result.end);
      if (typeof commaOffset !== 'number') {
        document.failedAttemptCount++;
        return { ...result, isUnfinished: commaOffset === 'unfinished' };
      }
      const text = block.toString('utf8', result.end, commaOffset);
      if (!this.#tryReadElement(document, text, firstLine + result.lineCount)) break;
      result.lineCount += countLines(text);
      this.#origin = { ...this.#origin, lineNumber: firstLine + result.lineCount++ };
      result.end = block.indexOf(NEWLINE, commaOffset) + 1;
    }
    return result;
  }

  startLine({ source, lineNumber, timestamp }: Origin): void {
    this.#origin = { source, lineNumber, timestamp };
    this.#line = createLineState();
  }

  /** Tokenizes one bracket-delimited segment at a time, so that an error loses no record that closed before it. */
  write(text: string): void {
    const line = this.#line;
    for (let start = 0, end = 0; start < text.length && !line.isAbandoned; start = end) {
      end = this.#readElementAt(text, start);
      if (end > start) continue;
      end = findSegmentEnd(text, start);
      const segment = text.slice(start, end);
      line.lengthSinceRecord += segment.length;
      const isAccepted = this.#document !== null && this.#feedTokenizer(this.#document, segment);
      if (!isAccepted) {
        this.#abortDocument('has a JSON parse error');
        this.#tryOpenDocument(segment);
      }
      line.previousCharacters = (line.previousCharacters + segment.trimEnd().slice(-2)).slice(-2);
      const isIdle = this.#document === null && line.lengthSinceRecord > this.#context.options.limits.lineBytes;
      if (isIdle || line.missCount > MAX_MISS_COUNT) this.#abandonLine();
    }
  }

  /** Returns true if the line produced a record or a problem, or left a document open. */
  endLine(): boolean {
    if (this.#document !== null && !this.#feedTokenizer(this.#document, PADDED_NEWLINE))
      this.#abortDocument('is truncated');
    return this.#line.hasOutput || this.#document !== null;
  }

  end(): void {
    this.#abortDocument('is truncated');
  }

  /** Returns the document if an array element comes next. An element followed by a comma can bypass the tokenizer. */
  #getDocumentAwaitingElement(): OpenDocument | null {
    const document = this.#document;
    if (document?.position !== 'after-comma' || document.failedAttemptCount > MAX_FAILED_ATTEMPT_COUNT) return null;
    return document.builder.isRecognizedInput && document.builder.isBetweenRecords ? document : null;
  }

  /** Returns the offset at which to continue. */
  #readElementAt(text: string, start: number): number {
    const document = text[start] === '{' ? this.#getDocumentAwaitingElement() : null;
    if (document === null) return start;
    const commaOffset = findCommaAfterObject(text, start);
    if (commaOffset === null) document.failedAttemptCount++;
    else if (this.#tryReadElement(document, text.slice(start, commaOffset), this.#origin.lineNumber))
      return commaOffset + 1;
    return start;
  }

  #tryReadElement(document: OpenDocument, text: string, line: number): boolean {
    const { builder } = document;
    const { lineBytes, jsonDepth } = this.#context.options.limits;
    // Near a limit, defer to the tokenizer path, which also counts each line's padding.
    const isWithinLimits =
      document.size + text.length * PADDED_NEWLINE.length < lineBytes &&
      !isTooDeep(text, jsonDepth - builder.depth - 1);
    const element = isWithinLimits ? tryParseJson(text) : undefined;
    document.failedAttemptCount++;
    if (!isObject(element) || mayContainRecordArrays(element)) return false;
    const { recordCount } = builder;
    document.size += text.length;
    builder.takeElement(element, line);
    if (builder.recordCount === recordCount) return true;
    document.failedAttemptCount = 0;
    this.#resetAfterRecord(document);
    return true;
  }

  #resetAfterRecord(document: OpenDocument): void {
    document.size = 0;
    this.#line.lengthSinceRecord = 0;
    this.#line.missCount = 0;
    this.#line.hasOutput = true;
    this.#isResynchronizing = false;
  }

  #tryOpenDocument(segment: string): void {
    const { previousCharacters, hasSyntaxError, isAfterRecord } = this.#line;
    // After a syntax error, the value of a key belongs to the corrupt record and is not a record itself.
    const canOpen = segment.startsWith('{')
      ? !hasSyntaxError || previousCharacters !== '":'
      : segment.startsWith('[') && previousCharacters === '';
    if (!canOpen) return;
    this.#line.missCount++;
    const builder = new JsonBuilder(this.#finder, this.#origin);
    builder.isRecognizedInput = isAfterRecord && previousCharacters === '';
    this.#document = {
      tokenize: this.#createTokenizer(),
      builder,
      size: 0,
      pendingText: '',
      isCompact: false,
      position: 'other',
      failedAttemptCount: 0,
    };
    if (!this.#feedTokenizer(this.#document, segment)) this.#abortDocument('has a JSON parse error');
  }

  /** Returns false on a syntax error. An exceeded limit is handled here. */
  #feedTokenizer(document: OpenDocument, segment: string): boolean {
    const { builder, tokenize } = document;
    const { recordCount } = builder;
    document.size += segment.length;
    const { lineBytes } = this.#context.options.limits;
    const maxNonRecordCount = Math.max(lineBytes / ELEMENT_BYTES, MAX_CHUNK_LENGTH);
    if (document.size > lineBytes) return this.#rejectOverLimit('JSON record', 'lineBytes');
    for (let start = 0; start < segment.length; start += MAX_CHUNK_LENGTH) {
      const chunk = segment.slice(start, start + MAX_CHUNK_LENGTH);
      const tokens = tokenize(chunk);
      if (tokens === 'invalid') {
        // The tokens before the error are lost, and they may have been the only sign that this is an audit event.
        builder.isRecognizedInput ||= containsCorruptAuditEvent(document.pendingText + segment);
        return false;
      }
      if (tokens === 'too-deep') return this.#rejectOverLimit('JSON nesting', 'jsonDepth');
      document.pendingText = (tokens.length > 0 ? '' : document.pendingText) + chunk;
      const endsObject = tokens.at(-1)?.name === 'endObject' && segment.endsWith('}');
      document.position = endsObject ? 'after-object' : getNextPosition(document.position, segment);
      for (const token of tokens) builder.addToken(token, this.#origin.lineNumber);
      if (builder.nonRecordCount > maxNonRecordCount) return this.#rejectOverLimit('JSON record', 'lineBytes');
    }
    if (builder.recordCount > recordCount) {
      this.#resetAfterRecord(document);
      document.failedAttemptCount -= FAILURE_DECAY_PER_RECORD;
    }
    if (builder.isDone) this.#document = null;
    return true;
  }

  #rejectOverLimit(subject: string, limit: LimitName): true {
    const builder = this.#document?.builder;
    this.#document = null;
    this.#line.isAbandoned = true;
    // A large unrelated JSON file has no records to bound its size; that is not an error.
    if (limit === 'lineBytes' && builder?.isRecognizedInput !== true && !this.#line.hasOutput) return true;
    if (!this.#isResynchronizing || builder?.line === this.#origin.lineNumber) {
      this.#context.parseErrors.reportLimit(this.#origin.lineNumber, subject, limit, 'rest of the line skipped');
    }
    this.#isResynchronizing = true;
    this.#line.hasOutput = true;
    return true;
  }

  /** If the line has produced no output, the caller decides whether to report it. */
  #abandonLine(): void {
    this.#document = null;
    this.#line.isAbandoned = true;
    if (this.#line.hasOutput)
      this.#reportError('line has too much content that is not a record; rest of the line skipped');
  }

  #abortDocument(reason: string): void {
    const builder = this.#document?.builder;
    if (builder === undefined) return;
    this.#document = null;
    this.#line.hasSyntaxError = true;
    if (!builder.isRecognizedInput) return;
    if (builder.recordCount === 0) this.#reportError(`record ${reason}; record skipped`);
    else this.#reportError(`document ${reason}; ${formatReadCount(builder.recordCount, 'record')} before the error`);
    builder.recoverPendingEvent();
  }

  #reportError(message: string): void {
    if (!this.#isResynchronizing) this.#context.parseErrors.report(this.#origin.lineNumber, message);
    this.#isResynchronizing = true;
    this.#line.hasOutput = true;
  }
}

function getNextPosition(position: OpenDocument['position'], segment: string): OpenDocument['position'] {
  const text = position === 'other' ? null : segment.trim();
  if (text === '') return position;
  return text === ',' && position === 'after-object' ? 'after-comma' : 'other';
}

/** A segment ends after a closing bracket or before an opening one. */
function findSegmentEnd(text: string, start: number): number {
  BRACKET_PATTERN.lastIndex = text[start] === '{' || text[start] === '[' ? start + 1 : start;
  if (!BRACKET_PATTERN.test(text)) return text.length;
  const end = BRACKET_PATTERN.lastIndex;
  return text[end - 1] === '{' || text[end - 1] === '[' ? end - 1 : end;
}
