/** Builds one list from collected and logged Events, and expands Events into their timestamped occurrences. */
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { RecordedEvent } from '../kubernetes/log-classification.ts';
import { mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { createLazy, memoize, uniqueBy } from '../util/collections.ts';
import { checkHeap } from '../util/heap.ts';
import { hasDate, type Micros, SECOND, toDate } from '../util/time.ts';
import { TIMESTAMP_TOLERANCE } from './clock.ts';
import {
  type ClassifiedLogEntry,
  type ClusterModel,
  memoizePerCluster,
  type ResolvedEvent,
  type ResolvedLogEntry,
} from './cluster-model.ts';

type EventFields = Omit<ClusterEvent, 'object'>;

const NO_LOG_ENTRIES: ResolvedEvent['logEntries'] = [];

export function toResolvedEvent(event: EventFields, object: ObjectKey, logEntries = NO_LOG_ENTRIES): ResolvedEvent {
  checkHeap();
  const { source, line, id, eventType, reason, message, reporter, first, last, count } = event;
  const isCollected = logEntries.length === 0;
  return {
    type: 'event',
    source,
    line,
    id,
    object,
    eventType,
    reason,
    message,
    reporter,
    first,
    last,
    count,
    isCollected,
    logEntries,
  };
}

const isRecorderEntry = (entry: ResolvedLogEntry): entry is ClassifiedLogEntry<'event'> =>
  entry.classification?.kind === 'event';

/** Attaches each recorder's entry in `logs` to the collected Event that counts it, or else converts it to an Event. */
export function mergeLoggedEvents(
  collectedEvents: ResolvedEvent[],
  logs: readonly ResolvedLogEntry[],
): ResolvedEvent[] {
  const getEventsByKey = createLazy(() => Map.groupBy(collectedEvents, getEventKey));
  // Repeated entries share one classification object.
  const findCandidates = memoize((event: RecordedEvent['event']) =>
    [event, { ...event, message: COMBINED_PREFIX }].flatMap((key) => getEventsByKey().get(getEventKey(key)) ?? []),
  );
  const events = [...collectedEvents];
  const entriesByEvent = new Map<ResolvedEvent, ClassifiedLogEntry<'event'>[]>();
  for (const entry of logs) {
    if (!isRecorderEntry(entry) || entry.object === null) continue;
    const { source, line, time, object } = entry;
    const { event } = entry.classification;
    const includesEntry = ({ first, last }: ResolvedEvent) =>
      !hasDate(entry) ||
      toDate(last) === null ||
      (time >= first - TIMESTAMP_TOLERANCE && time <= last + TIMESTAMP_TOLERANCE);
    const match = findCandidates(event).find((other) => mayBeSameObject(other.object, object) && includesEntry(other));
    if (match) entriesByEvent.getOrInsertComputed(match, () => []).push(entry);
    else {
      const { eventType, reason, message } = event;
      const fields = {
        source,
        line,
        id: null,
        eventType,
        reason,
        message,
        reporter: null,
        first: time,
        last: time,
        count: 1,
      };
      events.push(toResolvedEvent(fields, object, [entry]));
    }
  }
  for (const [event, entries] of entriesByEvent) event.logEntries = entries;
  return events;
}

/** A combined Event counts occurrences with any message. */
const COMBINED_PREFIX = '(combined from similar events)';

function getEventKey({ object, reason, message }: RecordedEvent['event'] | ResolvedEvent): string {
  const content = message.startsWith(COMBINED_PREFIX) ? COMBINED_PREFIX : message.replace(/\s{2,}|[^\S ]/g, ' ').trim();
  return `${object.name} ${reason} ${content}`;
}

export interface Occurrence {
  time: Micros;
  object: ObjectKey;
  reason: string;
  message: string;
  /** The recorder's log entry if there is one, since its timestamp is more precise than the Event's. */
  record: ResolvedLogEntry | ResolvedEvent;
}

/** Returns the logged occurrences of `event`, followed by its first and last occurrence unless those are logged. */
export function listOccurrences(event: ResolvedEvent): Occurrence[] {
  const { object, reason, message, first, last, logEntries } = event;
  const occurrences = logEntries.map((record): Occurrence => {
    return { time: record.time, object, reason, message: record.classification.event.message, record };
  });
  for (const time of first === last ? [first] : [first, last]) {
    if (!logEntries.some((entry) => Math.abs(entry.time - time) <= TIMESTAMP_TOLERANCE))
      occurrences.push({ time, object, reason, message, record: event });
  }
  return occurrences;
}

/** Returns the log entries of `event`, plus `event` itself if it counts occurrences that they do not show. */
export function listEventRecords(event: ResolvedEvent): Occurrence['record'][] {
  return event.count > event.logEntries.length ? [event, ...event.logEntries] : [...event.logEntries];
}

const getEventsByReason = memoizePerCluster(({ events }) => Map.groupBy(events, ({ reason }) => reason));

/** Returns the dated occurrences of Events with any of `reasons`, in time order. */
export function findEventOccurrences(cluster: ClusterModel, ...reasons: string[]): Occurrence[] {
  const events = reasons.flatMap((reason) => getEventsByReason(cluster).get(reason) ?? []);
  const getKey = ({ object, reason, time, message }: Occurrence) =>
    [object.name, reason, Math.floor(time / SECOND), message.slice(0, 80)].join(' ');
  return uniqueBy(events.flatMap(listOccurrences).filter(hasDate), getKey).sort((a, b) => a.time - b.time);
}
