import type { ClusterEvent } from '../../kubernetes/cluster-event.ts';
import { isClusterScoped, toResourceName } from '../../kubernetes/kinds.ts';
import type { ObjectMention } from '../../kubernetes/object.ts';
import type { Source } from '../../kubernetes/source.ts';
import { asNumber, asObject, asString, type JsonObject } from '../../util/json.ts';
import { type Interval, SECOND } from '../../util/time.ts';
import { asDetachedString, asTimestamp, parseApiGroup } from './fields.ts';

/** The paths of all fields that this module reads. */
export const EVENT_PATHS = `type reason message note count deprecatedCount reportingComponent reportingController
  eventTime firstTimestamp lastTimestamp deprecatedFirstTimestamp deprecatedLastTimestamp metadata.creationTimestamp
  ${['involvedObject', 'regarding'].map((key) => `${key}.apiVersion ${key}.kind ${key}.namespace ${key}.name`).join(' ')}
  series.count series.lastObservedTime source.component deprecatedSource.component`
  .split(/\s+/)
  .map((path) => path.split('.'));

/** Converts an Event of either API version. Returns null if it has no timestamp. */
export function toClusterEvent(event: JsonObject, source: Source, line: number | null): ClusterEvent | null {
  const span = getOccurrenceInterval(event);
  if (span === null) return null;
  const metadata = asObject(event.metadata);
  const name = asString(metadata.name);
  const counts = [asObject(event.series).count, event.count, event.deprecatedCount];
  return {
    source,
    line,
    id: name === null ? null : asDetachedString(`${asString(metadata.namespace) ?? ''}/${name}`),
    object: getInvolvedObject(asObject(event.involvedObject ?? event.regarding), metadata),
    eventType: asDetachedString(event.type) ?? 'Normal',
    reason: asDetachedString(event.reason) ?? '',
    message: asDetachedString(event.message ?? event.note) ?? '',
    reporter:
      asDetachedString(asObject(event.source ?? event.deprecatedSource).component) ??
      asDetachedString(event.reportingComponent ?? event.reportingController),
    first: span.from,
    last: span.to,
    count: Math.max(1, ...counts.map((count) => asNumber(count) ?? 1)),
  };
}

/**
 * Either set of timestamps may be null. `eventTime` has microseconds, so it is preferred if both are in the same
 * second.
 */
function getOccurrenceInterval(event: JsonObject): Interval | null {
  const eventTime = asTimestamp(event.eventTime);
  const firstTimestamp = asTimestamp(event.firstTimestamp ?? event.deprecatedFirstTimestamp);
  const lastTimestamps = [asObject(event.series).lastObservedTime, event.lastTimestamp, event.deprecatedLastTimestamp]
    .map(asTimestamp)
    .filter((time) => time !== null);
  const first =
    eventTime !== null && (firstTimestamp === null || eventTime - firstTimestamp < SECOND) ? eventTime : firstTimestamp;
  const from = first ?? lastTimestamps[0] ?? asTimestamp(asObject(event.metadata).creationTimestamp);
  return from === null ? null : { from, to: Math.max(from, ...lastTimestamps) };
}

function getInvolvedObject(reference: JsonObject, metadata: JsonObject): ObjectMention {
  const type = asDetachedString(reference.kind) ?? '';
  const group = parseApiGroup(reference.apiVersion);
  // Recorders give some cluster-scoped objects a namespace, and leave it off some namespaced ones.
  const clusterScoped = isClusterScoped(toResourceName(type), group);
  const namespace =
    asDetachedString(reference.namespace) ?? (clusterScoped === false ? asDetachedString(metadata.namespace) : '');
  return { type, group, namespace: clusterScoped ? '' : namespace, name: asDetachedString(reference.name) };
}
