import type { Token } from 'stream-json/core/parser.js';
import { isObject, type JsonObject, setOwnProperty } from '../../util/json.ts';
import { hasAuditMarker, isAuditEvent } from '../audit/forms/markers.ts';
import { applyColumnNames } from './envelope.ts';
import { MAX_RECORD_DEPTH, mayHoldRecords, type Origin, type RecordFinder } from './records.ts';

/** An object or array that has been opened and not yet closed. */
interface Frame {
  value: JsonObject | unknown[];
  /** In an object, the key whose value is being read. */
  key: string;
  line: number;
  /** Null inside a record's own content, which is not searched for records. */
  origin: Origin | null;
}

const MAX_LABEL_COUNT = 1000;
const AUDIT_KEYS = new Set(['auditID', 'AuditId', 'protoPayload', 'requestReceivedTimestamp', 'stageTimestamp']);

/**
 * Builds one JSON document from its tokens. Array elements that are records are emitted and discarded as they close, so
 * a document of any size needs only the memory of one record.
 */
export class JsonBuilder {
  /** The number of records or envelopes emitted. */
  recordCount = 0;
  /** True once the content identifies the document as supported input, so that a syntax error in it is reported. */
  isRecognizedInput = false;
  isDone = false;
  /** The number of array elements since the last one that was, or may turn out to be, a record. */
  nonRecordCount = 0;
  readonly #finder: RecordFinder;
  readonly #origin: Origin;
  readonly #frames: Frame[] = [];
  /** A complete audit event inside a value that is still open. */
  #pendingEvent: Frame | null = null;

  constructor(finder: RecordFinder, origin: Origin) {
    this.#finder = finder;
    this.#origin = origin;
  }

  get line(): number {
    return this.#origin.lineNumber;
  }

  get depth(): number {
    return this.#frames.length;
  }

  /** True if a record may begin at the current position. */
  get isBetweenRecords(): boolean {
    const frame = this.#frames.at(-1);
    return frame !== undefined && frame.origin !== null && Array.isArray(frame.value);
  }

  /** An object list that starts later in a file is a paste, and pastes are often truncated on purpose. */
  get #isAtFileStart(): boolean {
    return this.line === 1;
  }

  addToken(token: Token, line: number): void {
    switch (token.name) {
      case 'startObject':
        return this.#openFrame({}, line);
      case 'startArray':
        return this.#openFrame([], line);
      case 'endObject':
      case 'endArray':
        return this.#closeFrame();
      case 'keyValue':
        return this.#setKey(token.value);
      case 'numberValue':
        return this.#addValue(Number(token.value), line);
      case 'stringValue':
        this.isRecognizedInput ||= hasAuditMarker(token.value) || this.#isAuditApiVersion(token.value);
        return this.#addValue(token.value, line);
      case 'nullValue':
      case 'trueValue':
      case 'falseValue':
        return this.#addValue(token.value, line);
      default:
    }
  }

  /** Adds an already parsed `element` to the open array. */
  takeElement(element: JsonObject, line: number): void {
    this.#addValue(element, line);
  }

  /** Called after a syntax error. Emits the record that a truncated one absorbed as the value of its last key. */
  recoverPendingEvent(): void {
    if (this.#pendingEvent === null) return;
    const { value, origin, line } = this.#pendingEvent;
    this.#finder.read(value, { ...(origin ?? this.#origin), lineNumber: line });
  }

  #isAuditApiVersion(value: string): boolean {
    return value.startsWith('audit.k8s.io/') && this.#frames.at(-1)?.key === 'apiVersion';
  }

  #setKey(key: string): void {
    const frame = this.#frames.at(-1);
    if (frame === undefined) return;
    frame.key = key;
    this.isRecognizedInput ||=
      AUDIT_KEYS.has(key) || (key === 'items' && 'apiVersion' in frame.value && this.#isAtFileStart);
  }

  #openFrame(value: JsonObject | unknown[], line: number): void {
    this.#frames.push({ value, key: '', line, origin: this.#getChildOrigin() });
  }

  #getChildOrigin(): Origin | null {
    const parent = this.#frames.at(-1);
    if (parent === undefined) return this.#origin;
    const { value, key, origin } = parent;
    if (origin === null || this.#frames.length > MAX_RECORD_DEPTH) return null;
    if (Array.isArray(value)) return origin;
    // With sorted keys, only `apiVersion` has been read when an object's `data` opens.
    if (!mayHoldRecords(value, key) || ('apiVersion' in value && key !== 'items')) return null;
    return this.#finder.getInnerOrigin(value, origin);
  }

  #closeFrame(): void {
    const frame = this.#frames.pop();
    if (frame === undefined) return;
    if (this.#frames.length > 0) {
      if (isAuditEvent(frame.value)) this.#pendingEvent = frame;
      return this.#addValue(frame.value, frame.line);
    }
    this.isDone = true;
    if (this.#finder.read(frame.value, this.#origin)) this.recordCount++;
  }

  #addValue(child: unknown, line: number): void {
    const frame = this.#frames.at(-1);
    if (frame === undefined) return;
    const { value, key } = frame;
    if (!Array.isArray(value)) return setOwnProperty(value, key, child);
    const isRecord = this.#emitRecord(child, frame, line);
    this.nonRecordCount = isRecord || (isObject(child) && 'metadata' in child) ? 0 : this.nonRecordCount + 1;
    if (isRecord) this.recordCount++;
    else if (this.#shouldRetain(child, value, frame)) value.push(child);
  }

  /** In an array that is searched for records, any other object is a label or an item whose kind is not yet known. */
  #shouldRetain(element: unknown, array: unknown[], { origin }: Frame): boolean {
    if (this.#frames.length === 1) return false;
    return origin === null || array.length < MAX_LABEL_COUNT || !isObject(element) || 'metadata' in element;
  }

  #emitRecord(element: unknown, { origin }: Frame, line: number): boolean {
    // A string in a nested array may be half of a pair, so it is handled when the array closes.
    const isElementOfPair = typeof element !== 'object' && Array.isArray(this.#frames.at(-2)?.value);
    if (origin === null || isElementOfPair) return false;
    const parent = this.#frames.at(-2);
    const list = parent?.key === 'items' && isObject(parent.value) ? parent.value : null;
    const record = parent?.key === 'rows' && isObject(parent.value) ? applyColumnNames(element, parent.value) : element;
    const isRecord = this.#finder.readElement(record, { ...origin, lineNumber: line }, list);
    if (isRecord) this.#pendingEvent = null;
    this.isRecognizedInput ||= isRecord && this.#isAtFileStart;
    return isRecord;
  }
}
