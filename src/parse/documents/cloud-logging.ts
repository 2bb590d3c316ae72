/** Reconstructs, in an ordinary envelope, a line that Google's or Azure's log store split into fields. */
import { asObject, asString, isObject, type JsonObject } from '../../util/json.ts';
import { parseTimestamp, toIso } from '../../util/time.ts';

/** Returns `entry` unchanged if it is in neither format. */
export function normalizeCloudEntry(entry: JsonObject): JsonObject {
  if ('LogMessage' in entry) return convertContainerLogRow(entry);
  const { jsonPayload: payload, timestamp, resource } = entry;
  if (!isObject(payload) || 'auditID' in payload) return entry;
  const textPayload = reconstructKlogLine(entry, payload) ?? reconstructJsonLine(entry, payload);
  return textPayload === null ? entry : { textPayload, timestamp, resource };
}

/** Converts a row of Azure's `ContainerLogV2`, whose message is an object if the line was JSON. */
function convertContainerLogRow(row: JsonObject): JsonObject {
  const { LogMessage: message, TimeGenerated: timestamp, Computer: node } = row;
  const textPayload = isObject(message) ? JSON.stringify(message) : message;
  return { textPayload, timestamp, node, namespace: row.PodNamespace, pod: row.PodName, container: row.ContainerName };
}

const KLOG_LEVELS = new Map<unknown, string>([
  ['WARNING', 'W'],
  ['ERROR', 'E'],
  ['CRITICAL', 'F'],
]);

function reconstructKlogLine({ sourceLocation, severity, timestamp }: JsonObject, { message, pid }: JsonObject) {
  const { file, line } = asObject(sourceLocation);
  const time = parseTimestamp(asString(timestamp) ?? '');
  if (typeof message !== 'string' || typeof file !== 'string' || pid === undefined || time === null) return null;
  const klogTime = toIso(time).slice(5, -1).replace('-', '').replace('T', ' ');
  return `${KLOG_LEVELS.get(severity) ?? 'I'}${klogTime} ${Number(pid) || 1} ${file}:${Number(line) || 0}] ${message}`;
}

function reconstructJsonLine({ severity, timestamp }: JsonObject, payload: JsonObject): string | null {
  if (typeof (payload.msg ?? payload.message) !== 'string') return null;
  // Google labels all stderr output as ERROR, so the logger's own level takes precedence.
  return JSON.stringify({ level: asString(severity)?.toLowerCase(), ts: timestamp, ...payload });
}

/** Returns the Kubernetes Event in a Cloud Logging entry. If it has no count, each entry is one occurrence. */
export function extractCloudEvent({ jsonPayload, timestamp, insertId }: JsonObject): JsonObject | null {
  const event = asObject(jsonPayload);
  if (event.kind !== 'Event' || !isObject(event.involvedObject)) return null;
  if ('count' in event || isObject(event.series)) return { ...event, lastTimestamp: event.lastTimestamp ?? timestamp };
  const metadata = asObject(event.metadata);
  const name = `${asString(metadata.name)}@${asString(metadata.resourceVersion ?? insertId)}`;
  const times = { eventTime: null, firstTimestamp: null, lastTimestamp: event.lastTimestamp ?? timestamp };
  return { ...event, ...times, metadata: { ...metadata, name } };
}
