import type { ResolvedEvent } from '../cluster/cluster-model.ts';
import { createObjectPredicate, type Filters } from '../filter/findings.ts';
import { combineWithAnd, createFieldPredicate } from '../filter/patterns.ts';
import { overlapsPeriod, type Period } from '../filter/period.ts';
import { describeObject, type ObjectKey } from '../kubernetes/object.ts';
import { getLast } from '../util/collections.ts';
import { toIsoOrNull } from '../util/time.ts';
import { toMessagePattern } from './message-pattern.ts';
import type { EventGroup, ListedEvent } from './results.ts';

export interface EventQuery extends Filters {
  types: readonly string[];
  reasons: readonly string[];
  expressions: readonly RegExp[];
}

/** Returns the Events that match `query` and `period`, sorted by last occurrence as in kubectl. */
export function filterEvents(events: readonly ResolvedEvent[], query: EventQuery, period: Period): ResolvedEvent[] {
  const { users, types, reasons, expressions } = query;
  const matchesObject = createObjectPredicate(query);
  const matchesQuery = combineWithAnd<ResolvedEvent>([
    ({ object, first, last }) => matchesObject(object) && overlapsPeriod(period, first, last),
    createFieldPredicate(users, ({ reporter }: ResolvedEvent) => reporter),
    createFieldPredicate(types, ({ eventType }: ResolvedEvent) => eventType),
    createFieldPredicate(reasons, ({ reason }: ResolvedEvent) => reason),
    expressions.length === 0
      ? null
      : ({ reason, message }) => expressions.some((expression) => expression.test(message) || expression.test(reason)),
  ]);
  return events.filter(matchesQuery).sort((a, b) => a.last - b.last);
}

export function toListedEvent(event: ResolvedEvent): ListedEvent {
  const { first, last, count, eventType, reason, message, reporter, source, line } = event;
  const { group, resource, namespace, name }: ObjectKey = event.object;
  // A single object literal, because objects built with spreads are slow to create and clone.
  return {
    firstSeen: toIsoOrNull(first),
    lastSeen: toIsoOrNull(last),
    count,
    type: eventType,
    reason,
    object: { group, resource, namespace, name },
    message,
    reporter,
    input: source.input,
    file: source.file,
    line,
  };
}

/** Groups similar Events, most frequent first. Masking precedes pattern extraction, which could split a secret. */
export function summarizeEvents(events: readonly ResolvedEvent[], maskSecrets: (text: string) => string): EventGroup[] {
  const getPattern = ({ message, object }: ResolvedEvent, preprocess = (text: string) => text) =>
    toMessagePattern(preprocess(object.name ? message.replaceAll(object.name, '*') : message));
  const groups = Map.groupBy(events, (event) => `${event.eventType} ${event.reason} ${getPattern(event)}`);
  return Array.from(groups.values(), (groupEvents) => {
    const first = groupEvents.reduce((a, b) => (b.first < a.first ? b : a));
    const hasVariants = groupEvents.some(({ message }) => message !== first.message);
    return {
      count: groupEvents.reduce((sum, { count }) => sum + count, 0),
      type: first.eventType,
      reason: first.reason,
      firstSeen: toIsoOrNull(first.first),
      lastSeen: toIsoOrNull(getLast(groupEvents).last),
      pattern: hasVariants ? getPattern(first, maskSecrets) : first.message,
      example: first.message,
      file: first.source.file,
      line: first.line,
      objects: [...new Set(groupEvents.map(({ object }) => describeObject(object)))],
    };
  }).sort((a, b) => b.count - a.count);
}
