/** Reconstructs the lifetimes of an object name, each from creation to removal, from all record types. */

import { type Actor, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import type { RequestRow } from '../store/table/row.ts';
import { filterMap, getItemAt, getLast, type NonEmpty } from '../util/collections.ts';
import type { Micros } from '../util/time.ts';
import { OBJECT_PRECISION, TIMESTAMP_TOLERANCE } from './clock.ts';
import type { ClusterModel } from './cluster-model.ts';
import { hasBeingDeletedError, isCreation, isDeletion } from './lifetimes/effects.ts';
import { getAffectingRequests } from './lifetimes/requests.ts';
import { inferStates, type LifecycleState } from './lifetimes/states.ts';
import type { SourceRecord } from './records.ts';
import { getReportedWrites } from './writes/reported.ts';

export type { LifecycleState };

/** A creation or a deletion. */
export interface LifecycleEvent {
  kind: 'creation' | 'deletion';
  time: Micros;
  actor: Actor;
  record: SourceRecord;
  /** Same as `record` if it is a request, otherwise null. */
  request: RequestRow | null;
  /** False for a log entry that only announces the request. */
  confirmed: boolean;
}

export interface ObjectLifetime {
  /** Null for the first lifetime, which represents everything before the earliest creation in the input. */
  creation: LifecycleEvent | null;
  /** The first one started termination. A Pod is deleted twice: by its owner, then by the kubelet. */
  deletions: LifecycleEvent[];
  /** The requests after the creation, in serving order, including any `deletecollection` that deleted the object. */
  requests: RequestRow[];
  /** Set only on the lifetime during which the snapshot was collected. */
  snapshot: Snapshot | null;
}

/** Returns the lifetimes of `object` in time order. */
export function getLifetimes(cluster: ClusterModel, object: ObjectKey): NonEmpty<ObjectLifetime> {
  const snapshot = cluster.findSnapshot(object);
  const requests = getAffectingRequests(cluster, object);
  const auditedEvents = filterMap(requests, toLifecycleEvent);
  const reportedEvents = findReportedEvents(cluster, object, auditedEvents);
  const snapshotEvents = inferSnapshotCreation(snapshot, [...auditedEvents, ...reportedEvents], requests);
  const pendingEvents = [...reportedEvents, ...snapshotEvents].sort((a, b) => b.time - a.time);

  const lifetimes: NonEmpty<ObjectLifetime> = [{ creation: null, deletions: [], requests: [], snapshot: null }];
  const applyEvent = (lifecycleEvent: LifecycleEvent) => {
    if (lifecycleEvent.kind === 'deletion') getLast(lifetimes).deletions.push(lifecycleEvent);
    else lifetimes.push({ creation: lifecycleEvent, deletions: [], requests: [], snapshot: null });
  };
  const applyPendingEventsBefore = (time: Micros) => {
    for (let next = pendingEvents.at(-1); next !== undefined && next.time < time; next = pendingEvents.at(-1)) {
      applyEvent(next);
      pendingEvents.pop();
    }
  };
  let auditedIndex = 0;
  for (const request of requests) {
    if (pendingEvents.length > 0) applyPendingEventsBefore(request.received);
    const event = auditedEvents[auditedIndex]?.request === request ? getItemAt(auditedEvents, auditedIndex++) : null;
    if (event !== null) applyEvent(event);
    if (event?.kind !== 'creation') getLast(lifetimes).requests.push(request);
  }
  applyPendingEventsBefore(Infinity);
  if (snapshot !== null) addSnapshot(lifetimes, snapshot);
  return lifetimes;
}

function toLifecycleEvent(record: RequestRow): LifecycleEvent | null {
  const kind = isCreation(record) ? 'creation' : isDeletion(record) ? 'deletion' : null;
  return kind && { kind, time: record.received, actor: record.actor, record, request: record, confirmed: true };
}

/** Returns the creations and deletions from logs and Events that the audit log does not cover. */
function findReportedEvents(cluster: ClusterModel, object: ObjectKey, audited: LifecycleEvent[]): LifecycleEvent[] {
  const isAudited = cluster.getObjectWriteRows(object).length > 0;
  return (getReportedWrites(cluster).get(getObjectId(object)) ?? []).flatMap(({ verb, time, actor, record }) => {
    const kind = verb === 'create' ? 'creation' : 'deletion';
    if (verb === 'update' || (isAudited && cluster.coverage.hasFileCoverage({ from: time, to: time }))) return [];
    if (audited.some((other) => other.kind === kind && Math.abs(other.time - time) <= TIMESTAMP_TOLERANCE)) return [];
    const classification = record.type === 'log' ? record.classification : null;
    const confirmed = classification?.kind !== 'write' || classification.notice === 'done';
    return { kind, time, actor, record, request: null, confirmed };
  });
}

/** Returns a creation from the snapshot's timestamp, unless `knownEvents` already has it with a more precise time. */
function inferSnapshotCreation(
  snapshot: Snapshot | null,
  knownEvents: LifecycleEvent[],
  requests: RequestRow[],
): LifecycleEvent[] {
  if (snapshot === null || snapshot.created === null) return [];
  const { created, deleting } = snapshot;
  const matchingEvent = knownEvents.findLast(
    ({ kind, time }) => kind === 'creation' && Math.abs(time - created) <= TIMESTAMP_TOLERANCE,
  );
  if (matchingEvent !== undefined) {
    matchingEvent.confirmed = true;
    return [];
  }
  // `created` is truncated to seconds. An object that is not terminating is newer than any deletion in that second.
  const deletionTimes = [
    ...knownEvents.filter(({ kind }) => kind === 'deletion').map(({ time }) => time),
    ...requests.filter(hasBeingDeletedError).map(({ received }) => received),
  ].filter((time) => deleting === null && time >= created && time < created + OBJECT_PRECISION);
  const time = deletionTimes.reduce((latest, deletionTime) => Math.max(latest, deletionTime + 1), created);
  return [createSnapshotEvent('creation', time, snapshot)];
}

function createSnapshotEvent(kind: LifecycleEvent['kind'], time: Micros, record: Snapshot): LifecycleEvent {
  return { kind, time, actor: UNKNOWN_ACTOR, record, request: null, confirmed: true };
}

/** The audit log may continue after the snapshot was taken, so the snapshot need not belong to the last lifetime. */
function addSnapshot(lifetimes: NonEmpty<ObjectLifetime>, snapshot: Snapshot): void {
  const { created, deleting } = snapshot;
  const isOldEnough = ({ creation }: ObjectLifetime) =>
    creation === null || created === null || creation.time <= created + TIMESTAMP_TOLERANCE;
  const lifetime = lifetimes.findLast(isOldEnough) ?? lifetimes[0];
  lifetime.snapshot = snapshot;
  if (deleting === null) return;
  // A Pod's deletion timestamp is one grace period later than its deletion.
  const earliest = snapshot.podDetails === null ? deleting - TIMESTAMP_TOLERANCE : -Infinity;
  const index = lifetime.deletions.findIndex(({ time }) => time >= earliest && time <= deleting + TIMESTAMP_TOLERANCE);
  // Earlier deletes are not reflected in the snapshot, so they were dry runs or ended a lifetime whose successor's
  // creation is not logged.
  const laterDeletions = lifetime.deletions.filter(({ time }) => time > deleting);
  lifetime.deletions =
    index < 0
      ? [createSnapshotEvent('deletion', deleting, snapshot), ...laterDeletions]
      : lifetime.deletions.slice(index);
}

/** A request or lifecycle event, with the object's resulting state. */
export interface LifecycleStep extends Pick<LifecycleEvent, 'time' | 'record' | 'request'> {
  state: LifecycleState;
}

/** Returns every request and confirmed lifecycle event in order. Slower than `getLifetimes`: it parses bodies. */
export function getLifecycleSteps(object: ObjectKey, lifetimes: readonly ObjectLifetime[]): LifecycleStep[] {
  const getLifetimeRequests = ({ creation, requests }: ObjectLifetime) =>
    creation?.request ? [creation.request, ...requests] : requests;
  const states = inferStates(object, lifetimes.flatMap(getLifetimeRequests)).values();
  return lifetimes.flatMap((lifetime) => {
    const { creation, deletions, snapshot } = lifetime;
    const steps = getLifetimeRequests(lifetime).map((record): LifecycleStep => {
      return { record, request: record, time: record.received, state: states.next().value ?? 'unknown' };
    });
    const deletion = snapshot !== null && snapshot.deleting !== null ? deletions[0] : undefined;
    if (deletion !== undefined) markTerminating(steps, deletion);
    // A logged delete does not show whether the object was then removed.
    const reportedDeletion = deletions.find(({ record, confirmed }) => record.type !== 'audit' && confirmed);
    if (reportedDeletion !== undefined && snapshot === null)
      insertStep(steps, { ...reportedDeletion, state: 'unknown' });
    if (creation?.confirmed && creation.record.type !== 'audit') steps.unshift({ ...creation, state: 'exists' });
    return steps;
  });
}

/** A terminating snapshot resolves the state that a response without a body, or a `deletecollection`, left unknown. */
function markTerminating(steps: LifecycleStep[], deletion: LifecycleEvent): void {
  const isDeletionStep = ({ request, time }: LifecycleStep) =>
    (request !== null && request === deletion.request) ||
    (request?.call.verb === 'deletecollection' && Math.abs(time - deletion.time) <= TIMESTAMP_TOLERANCE);
  const deletionIndex = steps.findIndex(isDeletionStep);
  const start = deletionIndex < 0 ? insertStep(steps, { ...deletion, state: 'terminating' }) : deletionIndex;
  for (const step of steps.slice(start)) if (step.state !== 'gone') step.state = 'terminating';
}

function insertStep(steps: LifecycleStep[], step: LifecycleStep): number {
  const index = steps.findLastIndex(({ time }) => time <= step.time) + 1;
  steps.splice(index, 0, step);
  return index;
}

/** The steps at which the state changes. */
export function getStateChanges(steps: readonly LifecycleStep[]): LifecycleStep[] {
  return steps.filter(({ state }, index) => state !== (steps[index - 1]?.state ?? 'unknown'));
}

/** The snapshot takes precedence, unless the audit log continues after it was taken. */
export function getFinalState(lifetimes: NonEmpty<ObjectLifetime>, steps: readonly LifecycleStep[]): LifecycleState {
  const loggedState = steps.at(-1)?.state ?? 'unknown';
  const { snapshot } = getLast(lifetimes);
  if (snapshot === null || loggedState === 'gone') return loggedState;
  const isTerminating = snapshot.deleting !== null || snapshot.phase === 'Terminating' || loggedState === 'terminating';
  return isTerminating ? 'terminating' : 'exists';
}

/** Returns a record showing that the object was recreated after `time`, if the creation itself is not recorded. */
export function findRecreationRecord(
  cluster: ClusterModel,
  object: ObjectKey,
  lifetime: ObjectLifetime,
  time: Micros,
): SourceRecord | null {
  const steps = getLifecycleSteps(object, [lifetime]);
  const goneIndex = steps.findIndex((step) => step.time > time && step.state === 'gone');
  const existsStep = goneIndex < 0 ? undefined : steps.slice(goneIndex).find(({ state }) => state === 'exists');
  if (existsStep !== undefined || object.resource !== 'namespaces') return existsStep?.record ?? null;
  // Nothing can be created in a Namespace that is being deleted.
  const isCreatedInside = (other: Snapshot) =>
    other.object.namespace === object.name && (other.created ?? -Infinity) > time;
  return cluster.snapshots.find(isCreatedInside) ?? null;
}
