/** Converts objects that a collector or a log store wrote in another format to the standard format. */
import { asObject, asString, isObject, type JsonObject } from '../../util/json.ts';
import { hasObjectName } from './fields.ts';
import { findKindByResource, inferTypeFromPath, type ObjectPath } from './object-path.ts';

/** Returns null if `value` is not an object in any of these formats. */
export function normalizeObject(value: JsonObject, path: ObjectPath): JsonObject | null {
  if (typeof value.selfLink === 'string' && typeof value.name === 'string') return convertGoFields(value);
  const type = inferTypeFromPath(path);
  if (type === null) return null;
  if (hasObjectName(value)) return { kind: type.kind, apiVersion: `${type.group}/v1`, ...value };
  return type.kind === 'Event' && 'reason' in value && 'lastTimestamp' in value ? convertInsightsEvent(value) : null;
}

/** Insights omits an Event's involved object. */
function convertInsightsEvent(event: JsonObject): JsonObject {
  const { namespace, reason, lastTimestamp, message } = event;
  const name = [reason, lastTimestamp, message].map(asString).join(' ');
  return { kind: 'Event', metadata: { namespace, name }, involvedObject: { kind: 'Object', namespace }, ...event };
}

/** Older versions of `cluster-info dump` wrote Go's field names, with the metadata at the top and no kind. */
function convertGoFields(value: JsonObject): JsonObject | null {
  const kind = findKindByResource(asString(value.selfLink)?.split('/').at(-2) ?? null);
  return kind === null ? null : { ...asObject(convertKeysToJsonNames(value)), kind, metadata: value };
}

function convertKeysToJsonNames(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(convertKeysToJsonNames);
  if (!isObject(value)) return value;
  const renameKey = (key: string) =>
    key === 'LastTerminationState'
      ? 'lastState'
      : key.replace(/^[A-Z](?:[A-Z]*(?![a-z]))?/, (prefix) => prefix.toLowerCase());
  // A selector's keys are labels, which stay as they are.
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [
      renameKey(key),
      key.endsWith('Labels') ? inner : convertKeysToJsonNames(inner),
    ]),
  );
}
