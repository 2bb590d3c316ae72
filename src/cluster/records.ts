/** The four record types that facts are derived from, and the view of them that every output reads. */

import { type Actor, getInstanceName, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import { isLongRunning, type Request } from '../kubernetes/request.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { filterMap } from '../util/collections.ts';
import { formatDuration, formatList } from '../util/format-text.ts';
import { type Interval, type Micros, toDate } from '../util/time.ts';
import type { ResolvedEvent, ResolvedLogEntry } from './cluster-model.ts';

export type SourceRecord = Request | ResolvedLogEntry | ResolvedEvent | Snapshot;

type EventContent = Pick<ResolvedEvent, 'eventType' | 'reason' | 'message'>;

/** What a finding's evidence, a timeline entry and a chart mark show of a record. */
export interface RecordView {
  /** Null for an undated record. */
  interval: Interval | null;
  /** The pod, container, client or reporting component. */
  actorName: string | null;
  /** Set for an Event and for its recorder's log entry. */
  event: EventContent | null;
  /** A self-contained description, which names the object. It may be long and span several lines. */
  description: string;
  location: { input: string; file: string; line: number | null; auditID: string | null };
}

export function toRecordView(record: SourceRecord): RecordView {
  const { input, file } = record.source;
  return {
    interval: getRecordInterval(record),
    actorName: getActorName(record),
    event: getRecordEvent(record),
    description: describeRecord(record),
    location: { input, file, line: record.line || null, auditID: record.type === 'audit' ? record.auditID : null },
  };
}

/** Returns the time that orders `record`, which need not be a date. Use `getRecordInterval` to show it. */
export function getRecordTime(record: SourceRecord): Micros | null {
  if (record.type === 'audit') return record.received;
  if (record.type === 'log') return record.time;
  if (record.type === 'event') return record.first;
  return record.cited ? record.cited.time : (record.deleting ?? record.created);
}

/** Returns null if `record` is undated. A long-running request, such as a watch, is only its start time. */
export function getRecordInterval(record: SourceRecord): Interval | null {
  const from = toDate(getRecordTime(record));
  if (from === null) return null;
  if (record.type === 'event') return { from, to: record.last };
  return { from, to: record.type === 'audit' && !isLongRunning(record.call) ? Math.max(record.completed, from) : from };
}

export function getRecordActor(record: SourceRecord): Actor {
  return 'actor' in record ? record.actor : UNKNOWN_ACTOR;
}

export function getRecordEvent(record: SourceRecord): RecordView['event'] {
  if (record.type === 'event') return record;
  return record.type === 'log' && record.classification?.kind === 'event' ? record.classification.event : null;
}

function getActorName(record: SourceRecord): string | null {
  if (record.type === 'event') return record.reporter;
  if (record.type === 'snapshot') return null;
  const logName = record.type === 'log' ? (record.actor.pod ?? record.source.container) : null;
  return logName ?? getInstanceName(record.actor);
}

function describeRecord(record: SourceRecord): string {
  if (record.type === 'audit') return describeRequest(record);
  if (record.type === 'snapshot') return describeSnapshot(record);
  if (record.type === 'event') return describeEvent(record, record.object, record.count);
  const { classification, object, message } = record;
  if (classification?.kind === 'event' && object !== null) return describeEvent(classification.event, object, 1);
  // etcd logs the duration in a separate field, not in the message.
  return classification?.kind === 'etcd' && classification.took !== null && !/\d/.test(message)
    ? `${message} (${formatDuration(classification.took)})`
    : message;
}

function describeRequest({ call, outcome, object, actor }: Request): string {
  const { verb, subresource, path } = call;
  const { code, reason, message } = outcome;
  const target = object === null ? (path ?? '') : formatObjectReference(object) + (subresource && ` (${subresource})`);
  const responseText = [code, reason].filter(Boolean).join(' ') + (message === null ? '' : `: ${message}`);
  return `${verb} ${target} by ${getInstanceName(actor) ?? 'an unknown user'}: ${responseText}`;
}

function describeEvent({ reason, message }: EventContent, object: ObjectKey, count: number): string {
  return `${reason} on ${formatObjectReference(object)}${count > 1 ? ` (${count} times)` : ''}: ${message}`;
}

function describeSnapshot({ object, deleting, finalizers, lock, cited }: Snapshot): string {
  if (cited) return `${formatObjectReference(object)}: ${cited.text}`;
  const state = [
    deleting === null ? 'created' : 'marked for deletion',
    finalizers.length > 0 && `finalizers ${formatList(finalizers)}`,
    lock && `${lock.holder === null ? 'no holder' : `held by ${lock.holder}`} when collected`,
  ];
  return `${formatObjectReference(object)} ${state.filter(Boolean).join('; ')}`;
}

/** Returns the arguments that are not null or undefined. */
export function listRecords(...records: (SourceRecord | null | undefined)[]): SourceRecord[] {
  return filterMap(records, (record) => record);
}
