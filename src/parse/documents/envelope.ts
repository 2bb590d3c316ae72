/** The keys that log stores and shippers use for a line's text, timestamp and origin. No store has its own reader. */
import type { SourceLocation } from '../../kubernetes/source.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../util/json.ts';
import type { ParsedTimestamp } from '../line.ts';
import { parseEnvelopeTimestamp } from '../wrappers/timestamps.ts';

const TEXT_KEYS = ['_raw', 'MESSAGE', '@message', 'textPayload', 'log_s', 'LogEntry'];
/** Loggers use these for their own fields too. */
const COMMON_TEXT_KEYS = ['log', 'line', 'Line', 'message', 'Message', 'event', 'body'];
const ENVELOPE_KEYS = ['kubernetes', 'labels', 'stream', 'logStreamName', 'sourcetype', 'timeUnixNano', 'pod'];
const EPOCH_TIME_KEYS = ['__REALTIME_TIMESTAMP', 'timeUnixNano'];
const TIME_KEYS = [...EPOCH_TIME_KEYS, '@timestamp', 'timestamp', '_time', 'time', 'Time', 'TimeGenerated'];
const LABEL_KEYS = ['kubernetes', 'labels', 'stream', 'resource'];

type LocationField = 'node' | 'namespace' | 'pod' | 'container';
const NODE_KEYS = ['k8s.node.name', 'hostname', '_HOSTNAME', 'node_name', 'kubernetes_host', 'node', 'host'];
/** A managed control plane exposes no nodes, so its apiservers are identified by pod or log stream. */
const APISERVER_KEYS = ['PodName', 'pod_s', 'logStreamName', 'logStream', '@logStream'];
const listNameKeys = (field: string) => [`k8s.${field}.name`, `kubernetes_${field}_name`, `${field}_name`, field];
const UNIT_KEYS = ['SYSLOG_IDENTIFIER', 'component_name'];
const LOCATION_KEYS: [LocationField, string[]][] = [
  ['node', [...NODE_KEYS, ...APISERVER_KEYS]],
  ['namespace', [...listNameKeys('namespace'), 'resource.labels.namespace_name']],
  ['pod', [...listNameKeys('pod'), 'resource.labels.pod_name']],
  ['container', [...listNameKeys('container'), ...UNIT_KEYS, 'resource.labels.container_name']],
];

const createKeyPattern = (keys: string[]) => new RegExp(`"(?:${keys.join('|')})" ?:`);
const LOG_STORE_KEYS = ['_source', 'logEvents', 'values', 'columns', 'jsonPayload', 'LogMessage'];
const OBJECT_KEYS = ['apiVersion', 'items', 'Items', 'alertname'];
const DISTINCTIVE_KEY_PATTERN = createKeyPattern([...TEXT_KEYS, ...LOG_STORE_KEYS, ...OBJECT_KEYS]);
const TEXT_KEY_PATTERN = createKeyPattern(COMMON_TEXT_KEYS);
const ENVELOPE_KEY_PATTERN = createKeyPattern([...ENVELOPE_KEYS, 'events', 'records']);

/** A JSON line is not an envelope if its first key is not `metadata` and it does not match this pattern. */
export const ENVELOPE_MARKERS = `${DISTINCTIVE_KEY_PATTERN.source}|${TEXT_KEY_PATTERN.source}`;

/** A prefilter that avoids parsing ordinary JSON log lines twice, and unrelated JSON at all. */
export function mayBeEnvelope(text: string): boolean {
  return (
    /^\s*(?:\[|\{"metadata":)/.test(text) ||
    DISTINCTIVE_KEY_PATTERN.test(text) ||
    (TEXT_KEY_PATTERN.test(text) && ENVELOPE_KEY_PATTERN.test(text))
  );
}

/** Returns the log line inside `envelope`, or null. `isNested` is true if it was found inside another envelope. */
export function getEnvelopeText(envelope: JsonObject, isNested: boolean): string | null {
  const text = findFirstString(envelope, TEXT_KEYS) ?? decodeJournalBytes(envelope.MESSAGE);
  if (text !== null || 'msg' in envelope) return text;
  const isEnvelope =
    ENVELOPE_KEYS.some((key) => key in envelope) || (isNested && TIME_KEYS.some((key) => key in envelope));
  // An object with `level` is a logger's own entry, unless a collector added it along with `kubernetes` metadata.
  if (!isEnvelope || ('level' in envelope && !isObject(envelope.kubernetes))) return null;
  return findFirstString(envelope, COMMON_TEXT_KEYS) ?? asString(asObject(envelope.body).stringValue);
}

/** The journal writes a message with control characters as an array of bytes. */
function decodeJournalBytes(message: unknown): string | null {
  return Array.isArray(message) ? Buffer.from(message.filter((byte) => typeof byte === 'number')).toString() : null;
}

export function getEnvelopeTimestamp(envelope: JsonObject): ParsedTimestamp | null {
  for (const key of TIME_KEYS) {
    const timestamp = parseEnvelopeTimestamp(envelope[key]);
    if (timestamp !== null) return timestamp;
  }
  return null;
}

const LOCATION_KEY_SET = new Set(LOCATION_KEYS.flatMap(([, keys]) => keys));

/** Returns null if `envelope` has no location fields. */
export function getEnvelopeLocation(envelope: JsonObject): Partial<SourceLocation> | null {
  const labels = LABEL_KEYS.map((key) => envelope[key]).filter(isObject);
  let location: Partial<SourceLocation> | null = null;
  for (const fields of [envelope, ...labels.map(getLabels)]) {
    if (!hasLocationKey(fields)) continue;
    for (const [field, keys] of LOCATION_KEYS) {
      const name = findName(fields, keys);
      if (name === null) continue;
      location ??= {};
      location[field] ??= name;
    }
  }
  return location;
}

/** Iterates over the object's keys, which are far fewer than `LOCATION_KEY_SET`. */
function hasLocationKey(object: JsonObject): boolean {
  for (const key in object) if (LOCATION_KEY_SET.has(key)) return true;
  return false;
}

/** OTLP lists its labels as `attributes`, and Google nests them. */
function getLabels(fields: JsonObject): JsonObject {
  if (typeof fields.type === 'string' && isObject(fields.labels)) return fields.labels;
  if (!Array.isArray(fields.attributes)) return fields;
  const attributes = asArray(fields.attributes).map(asObject);
  return Object.fromEntries(attributes.map(({ key, value }) => [asString(key) ?? '', asObject(value).stringValue]));
}

/** Elastic writes `host: { name }` where others write `host`. */
function findName(fields: JsonObject, keys: string[]): string | null {
  for (const key of keys) {
    const value = fields[key];
    const name = value === undefined ? null : (asString(value) ?? asString(asObject(value).name));
    if (name !== null) return name;
  }
  return null;
}

function findFirstString(object: JsonObject, keys: string[]): string | null {
  for (const key of keys) {
    const value = object[key];
    if (typeof value === 'string') return value;
  }
  return null;
}

/** Converts a Log Analytics `row` array to an object keyed by `columns`. Returns any other value unchanged. */
export function applyColumnNames(row: unknown, { columns }: JsonObject): unknown {
  if (!Array.isArray(columns) || !Array.isArray(row)) return row;
  return Object.fromEntries(columns.map((column, index) => [asString(asObject(column).name) ?? index, row[index]]));
}
