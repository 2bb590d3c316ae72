/** Converts a timeline item to a plain-data entry. */

import { getRecordActor, type RecordView, toRecordView } from '../../cluster/records.ts';
import { type Actor, getInstanceName } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Request } from '../../kubernetes/request.ts';
import { truncateMiddle } from '../../util/format-text.ts';
import { getRelativeAge, SECOND, toIso, toIsoOrNull, toSeconds } from '../../util/time.ts';
import { toMilliseconds } from '../requests.ts';
import type { TimelineItem } from './items.ts';
import type { TimelineActor, TimelineEntry } from './types.ts';

const MAX_TEXT_LENGTH = 600;
const MAX_CHANGE_COUNT = 100;

export function toTimelineActor(actor: Actor, fieldManager: string | null = null): TimelineActor {
  const { user, pod, impersonatedUser, userAgent } = actor;
  return { name: getInstanceName(actor), user, pod, impersonatedUser, fieldManager, userAgent };
}

/** Returns the entry for a single item. `gapMs` is the time since the preceding item. */
export function toTimelineEntry(item: TimelineItem, subject: ObjectKey, gapMs: number | null): TimelineEntry {
  const { record, time, changes, state } = item;
  const view = toRecordView(record);
  const { text, ...details } = getEntryDetails(item, view, subject);
  const age = getRelativeAge(time);
  return {
    kind: record.type,
    time: toIsoOrNull(time),
    ...(age !== null && { ageSeconds: toSeconds(age) }),
    completed: null,
    durationMs: null,
    count: 1,
    varies: false,
    last: null,
    periodSeconds: null,
    actor: { ...toTimelineActor(getRecordActor(record)), name: view.actorName },
    related: null,
    request: null,
    level: null,
    transition: null,
    state: state ?? 'unknown',
    // Truncated in the middle, since an error's root cause is at the end.
    text: text && truncateMiddle(text.replace(/\s+/g, ' ').trim(), MAX_TEXT_LENGTH),
    changes:
      changes?.slice(0, MAX_CHANGE_COUNT).map(({ path, before = null, after = null }) => ({ path, before, after })) ??
      null,
    ...view.location,
    ...details,
    gapMs,
  };
}

type EntryDetails = Pick<TimelineEntry, 'text'> & Partial<TimelineEntry>;

function getEntryDetails(item: TimelineItem, { event }: RecordView, subject: ObjectKey): EntryDetails {
  const { record, transition } = item;
  if (transition !== null) {
    const { type, status, before, reason, message } = transition;
    return { text: message, transition: { type, status, before, reason } };
  }
  if (record.type === 'audit') return getRequestDetails(record, subject);
  if (record.type === 'snapshot') return { text: record.cited?.text ?? null };
  const text = event === null ? record.message : `${event.reason}: ${event.message}`;
  if (record.type === 'log') return { text, level: event?.eventType === 'Warning' ? 'warning' : record.level };
  const { eventType, count, first, last } = record;
  const repeats = count > 1 && { count, last: toIsoOrNull(last), periodSeconds: (last - first) / (count - 1) / SECOND };
  return { text, level: eventType, ...repeats };
}

function getRequestDetails(request: Request, subject: ObjectKey): EntryDetails {
  const { call, outcome, object, actor, received, completed } = request;
  const { verb, subresource, dryRun } = call;
  const isSubject = object?.name === subject.name && object?.resource === subject.resource;
  const isUnnamed = verb === 'create' && !isSubject;
  return {
    text: isUnnamed ? 'logged without a name, and matched by its time' : outcome.message,
    completed: toIso(completed),
    durationMs: toMilliseconds(completed - received),
    actor: toTimelineActor(actor, call.fieldManager),
    related: isSubject || isUnnamed ? null : object,
    request: { verb, subresource, code: outcome.code, reason: outcome.reason, dryRun },
  };
}
