import { getFullPath } from '../../input/source-location.ts';
import type { Source } from '../../kubernetes/source.ts';
import { asString, isObject, type JsonObject } from '../../util/json.ts';
import { toAuditEvent } from '../audit/forms/convert.ts';
import { isLegacyEventLine } from '../audit/forms/legacy.ts';
import { hasAuditMarker } from '../audit/forms/markers.ts';
import type { ParseContext } from '../context.ts';
import type { Line } from '../line.ts';
import { toAlert } from '../objects/alert.ts';
import { normalizeObject } from '../objects/normalize.ts';
import { type ObjectPath, parseObjectPath } from '../objects/object-path.ts';
import { readObject } from '../objects/read.ts';
import type { LinePart } from '../wrappers/prefixes.ts';
import { parseEnvelopeTimestamp } from '../wrappers/timestamps.ts';
import { extractCloudEvent, normalizeCloudEntry } from './cloud-logging.ts';
import { applyColumnNames, getEnvelopeLocation, getEnvelopeText, getEnvelopeTimestamp } from './envelope.ts';

/** The source, line number and timestamp of a value, according to its file and enclosing envelopes. */
export type Origin = Omit<Line, 'text'>;

/** True if a program printed the value. Such objects are part of its log and do not describe the cluster's state. */
export function isProgramOutput({ timestamp, source }: Origin): boolean {
  return timestamp !== null || source.container !== null || source.pod !== null;
}

/** No known export nests its records deeper than this. */
export const MAX_RECORD_DEPTH = 12;

const LONE_SURROGATE_PATTERN = /\p{Surrogate}/u;

const BODY_KEYS = ['requestObject', 'responseObject', 'RequestObject', 'ResponseObject', 'protoPayload'];
/** Values under these keys are a record's own content, even if they look like records. */
const CONTENT_KEYS = new Set([...BODY_KEYS, 'spec', 'status', 'Spec', 'Status']);

/** True if the value under `key` should be searched for records. `object` may be parsed only up to that key. */
export function mayHoldRecords(object: JsonObject, key: string): boolean {
  if (CONTENT_KEYS.has(key) || 'auditID' in object) return false;
  return key === 'items' || !('apiVersion' in object && ('kind' in object || 'metadata' in object));
}

/** Finds the audit events, log lines and Kubernetes objects in a parsed value, inside any envelopes. */
export class RecordFinder {
  /** The number of audit events found. */
  eventCount = 0;
  readonly #context: ParseContext;
  readonly #readEnclosed: (part: LinePart) => void;
  #path: ObjectPath | undefined;
  #depth = 0;
  /** Used for deduplication: an envelope may contain its event twice, as text and as fields with rounded timestamps. */
  #lastEvent: JsonObject | null = null;

  constructor(context: ParseContext, readEnclosed: (part: LinePart) => void) {
    this.#context = context;
    this.#readEnclosed = readEnclosed;
  }

  /** Returns true if `value` contained a record. `text` is the original line, if `value` occupied exactly one. */
  read(value: unknown, origin: Origin, text: string | null = null): boolean {
    if (this.#depth === 0) this.#lastEvent = null;
    return this.#search(value, origin, text);
  }

  /** Reads one array element. `list` is the enclosing object if the array is its `items`. */
  readElement(element: unknown, origin: Origin, list: JsonObject | null): boolean {
    this.#lastEvent = null;
    if (list !== null && isObject(element) && isObject(element.metadata) && !('auditID' in element)) {
      // The items of a typed list have no kind. If the list's kind has not been read yet, they are deferred.
      if (typeof list.kind === 'string') return this.#readObject({ ...list, items: [element] }, origin);
      if (!('kind' in element) && 'apiVersion' in list) return false;
      if ('apiVersion' in list && isKubernetesObject(element)) return this.#readObject(element, origin, true);
    }
    return this.#search(element, origin, null);
  }

  /** Returns the origin of the contents of `envelope`. */
  getInnerOrigin(envelope: JsonObject, origin: Origin): Origin {
    const source = this.#getInnerSource(envelope, origin);
    return { source, lineNumber: origin.lineNumber, timestamp: getEnvelopeTimestamp(envelope) ?? origin.timestamp };
  }

  #getInnerSource(envelope: JsonObject, { source }: Origin): Source {
    const location = getEnvelopeLocation(envelope);
    if (location === null) return source;
    const key = ['', location.node, location.namespace, location.pod, location.container].join('\0');
    return this.#context.sources.resolvePrefix(source, key, () => location);
  }

  #search(value: unknown, origin: Origin, text: string | null): boolean {
    if (this.#depth > MAX_RECORD_DEPTH) return false;
    this.#depth++;
    let hasRecord = false;
    if (typeof value === 'string') hasRecord = this.#searchString(value, origin);
    else if (Array.isArray(value)) hasRecord = this.#searchArray(value, origin);
    else if (isObject(value))
      hasRecord = this.#searchObject(extractCloudEvent(value) ?? normalizeCloudEntry(value), origin, text);
    this.#depth--;
    return hasRecord;
  }

  #searchString(text: string, origin: Origin): boolean {
    return (hasAuditMarker(text) || isLegacyEventLine(text)) && this.#readLine(text, origin);
  }

  #searchArray(array: unknown[], origin: Origin): boolean {
    // Loki's pair of nanoseconds and line.
    const [time, text] = array;
    if (typeof time === 'string' && /^\d{19}$/.test(time) && typeof text === 'string') {
      return this.#readLine(text, { ...origin, timestamp: parseEnvelopeTimestamp(time) });
    }
    let hasRecord = false;
    for (const element of array) hasRecord = this.readElement(element, origin, null) || hasRecord;
    return hasRecord;
  }

  #searchObject(object: JsonObject, outerOrigin: Origin, text: string | null): boolean {
    // Splunk stores its extracted fields, flattened, next to the raw line.
    const event = typeof object._raw === 'string' ? null : toAuditEvent(object);
    if (event !== null) {
      const source = this.#getInnerSource(object, outerOrigin);
      return this.#readEvent(event, source, outerOrigin.lineNumber, event === object ? text : null);
    }
    if (isKubernetesObject(object)) return this.#readObject(object, outerOrigin);
    if (this.#readAlert(object, outerOrigin)) return true;
    const restored = normalizeObject(object, (this.#path ??= parseObjectPath(getFullPath(this.#context.source))));
    if (restored !== null) return this.#readObject(restored, outerOrigin);

    const origin = this.getInnerOrigin(object, outerOrigin);
    const line = getEnvelopeText(object, text === null);
    if (line !== null && this.#tryScanAuditLine(line, origin, object)) return true;
    if (line !== null && (hasAuditMarker(line) || isDockerRecord(object))) return this.#readLine(line, origin, object);
    let hasRecord = false;
    for (const [key, value] of Object.entries(object)) {
      if (!mayHoldRecords(object, key)) continue;
      const isTable = key === 'rows' && Array.isArray(value);
      hasRecord =
        this.#search(isTable ? value.map((row) => applyColumnNames(row, object)) : value, origin, null) || hasRecord;
    }
    if (hasRecord) return true;
    if (line !== null) return this.#readLine(line, origin);
    // A log entry that was pretty-printed or stored in an array is serialized back to one line.
    return text === null && isLogEntry(object) && this.#readLine(JSON.stringify(object), outerOrigin);
  }

  /** The fast path for an audit line in an envelope. Not used if an outer envelope may contain the same event. */
  #tryScanAuditLine(line: string, { source, lineNumber }: Origin, envelope: JsonObject): boolean {
    if (this.#depth > 1 || !line.startsWith('{"kind":"Event"') || isDockerRecord(envelope)) return false;
    // A line break would split the line, and a lone surrogate cannot be encoded as UTF-8.
    if (line.includes('\n') || LONE_SURROGATE_PATTERN.test(line)) return false;
    const { lineCount } = this.#context.sink.scanAuditLines(Buffer.from(`${line}\n`), 0, source, lineNumber, 1);
    this.eventCount += lineCount;
    return lineCount > 0;
  }

  #readEvent(event: JsonObject, source: Source, lineNumber: number, text: string | null): true {
    const previousEvent = this.#lastEvent;
    if (previousEvent !== null && previousEvent.auditID === event.auditID && previousEvent.stage === event.stage)
      return true;
    this.#lastEvent = event;
    this.eventCount++;
    this.#context.sink.emit({ type: 'auditEvent', value: event, source, line: lineNumber, text });
    return true;
  }

  #readObject(object: JsonObject, origin: Origin, isListItem = false): boolean {
    const { sink, options } = this.#context;
    const hasRecord =
      !isProgramOutput(origin) && readObject(object, origin.source, origin.lineNumber, sink, options, isListItem);
    this.#context.hasObjects ||= hasRecord;
    return hasRecord;
  }

  #readAlert(object: JsonObject, origin: Origin): boolean {
    const alert = isProgramOutput(origin) ? null : toAlert(object, origin.source, origin.lineNumber);
    if (alert !== null && this.#context.options.objects) this.#context.sink.emit({ type: 'alert', value: alert });
    return alert !== null;
  }

  #readLine(line: string, origin: Origin, envelope: JsonObject | null = null): true {
    const text = line.endsWith('\n') ? line.slice(0, line.endsWith('\r\n') ? -2 : -1) : line;
    const stream = envelope !== null && isDockerRecord(envelope) ? asString(envelope.stream) : null;
    this.#readEnclosed({ ...origin, text, stream, isPartial: stream !== null && text === line });
    return true;
  }
}

function isKubernetesObject(object: JsonObject): boolean {
  const { apiVersion, kind, items } = object;
  if (typeof kind !== 'string' || typeof apiVersion !== 'string' || apiVersion.startsWith('audit.k8s.io/'))
    return false;
  return !(Array.isArray(items) && items.some((item) => isObject(item) && 'auditID' in item));
}

/** Only in Docker's own log file does a missing newline mark a partial line; shippers trim it and add fields. */
function isDockerRecord(object: JsonObject): boolean {
  const { log, stream, time, attrs } = object;
  const expectedFieldCount = attrs === undefined ? 3 : 4;
  const hasStringFields = [log, stream, time].every((value) => typeof value === 'string');
  return hasStringFields && Object.keys(object).length === expectedFieldCount;
}

function isLogEntry(object: JsonObject): boolean {
  const hasTime = 'ts' in object || 'time' in object || 'timestamp' in object;
  return hasTime && (typeof object.msg === 'string' || (typeof object.message === 'string' && 'level' in object));
}
