/** Finds each attempt to recreate an object while the old one was still being deleted. */

import { getClientKey, isBuiltInComponent } from '../../cluster/clients.ts';
import { CLOCK_SKEW } from '../../cluster/clock.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import { getStateAfterDeletion, isDeletion, isRewrite, isRewriteCall } from '../../cluster/lifetimes/effects.ts';
import {
  type ContestedLifetime,
  type CreateRejection,
  getContestedNames,
  isSameReplica,
} from '../../cluster/lifetimes/rejections.ts';
import {
  findRecreationRecord,
  getFinalState,
  getLifecycleSteps,
  getLifetimes,
  type LifecycleEvent,
  type ObjectLifetime,
} from '../../cluster/lifetimes.ts';
import type { SourceRecord } from '../../cluster/records.ts';
import { getClockId } from '../../cluster/skew.ts';
import { getFieldChanges, isStatusPath } from '../../cluster/writes/field-changes.ts';
import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { getLast, isNonEmpty, type NonEmpty } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';

interface DeletionConflict {
  object: ObjectKey;
  /** The lifetime that was being deleted. */
  lifetime: ObjectLifetime;
  deletion: LifecycleEvent | null;
  /** The write that probably removed a finalizer. */
  release: RequestRow | null;
}

/** A create that was rejected. */
export interface Race extends DeletionConflict {
  creator: Actor;
  rejections: NonEmpty<CreateRejection>;
  recreation: LifecycleEvent | null;
  /** If `recreation` is null, a record showing that a new object exists. */
  laterObservation: SourceRecord | null;
}

export function findRaces(cluster: ClusterModel, window: Micros): Race[] {
  return getContestedNames(cluster).flatMap(({ object, lifetimes }) => {
    const races: Race[] = [];
    let recreation: LifecycleEvent | null = null;
    for (const lifetime of lifetimes.toReversed()) {
      const race = findRace(cluster, object, lifetime, recreation, window);
      if (race !== null) races.push(race);
      if (lifetime.creation?.confirmed) recreation = lifetime.creation;
    }
    // An old error repeated in a log indicates no race on an object that was not terminating at collection time.
    const isStale = ({ lifetime, rejections }: Race) =>
      lifetime.snapshot?.deleting === null && rejections[0].request === null;
    return (races.every(isStale) ? races : races.filter((race) => !isStale(race))).reverse();
  });
}

function findRace(
  cluster: ClusterModel,
  object: ObjectKey,
  lifetime: ContestedLifetime,
  recreation: LifecycleEvent | null,
  window: Micros,
): Race | null {
  if (lifetime.rejections.length === 0) return null;
  const indexByRow = new Map(lifetime.requests.map(({ row }, index) => [row, index]));
  const getRequestIndex = (request: RequestRow) => indexByRow.get(request.row) ?? 0;
  const findPrecedingDeletion = ({ request, time }: CreateRejection) =>
    lifetime.deletions.findLast((deletion) =>
      deletion.request && request
        ? getRequestIndex(deletion.request) < getRequestIndex(request)
        : deletion.time <= time,
    ) ?? null;
  // Older servers log no message, so only an immediately preceding delete shows why the name was in use.
  const start = lifetime.rejections.findIndex((rejection) => {
    if (rejection.error.beingDeleted) return true;
    const [deletion, create] = [findPrecedingDeletion(rejection)?.request, rejection.request];
    if (!deletion || create === null) return false;
    const gap = cluster.getSkew().getTimeBetween(deletion, create);
    return gap <= window && wasDeletionPending(object, deletion, create, gap);
  });
  const rejections = start < 0 ? [] : lifetime.rejections.slice(start);
  if (!isNonEmpty(rejections)) return null;
  const deletion = findPrecedingDeletion(rejections[0]);
  const since = deletion?.request ?? rejections[0].request;
  const creator = rejections.find(({ actor }) => actor !== UNKNOWN_ACTOR)?.actor ?? UNKNOWN_ACTOR;
  const release =
    since && findReleasingWrite(lifetime.requests.slice(getRequestIndex(since)), creator, recreation !== null);
  const laterObservation = recreation
    ? null
    : findRecreationRecord(cluster, object, lifetime, getLast(rejections).time);
  return { object, lifetime, creator, rejections, deletion, release, recreation, laterObservation };
}

function wasDeletionPending(object: ObjectKey, deletion: RequestRow, create: RequestRow, gap: Micros): boolean {
  const isSameClock = getClockId(deletion.source) === getClockId(create.source);
  if (isSameClock && create.received < deletion.received) return false;
  if (getStateAfterDeletion(object, deletion) !== 'gone') return true;
  // An object that exists after its removal indicates a dry run, unless the client did not wait for the response.
  return isSameClock && gap < 0 && isSameReplica(deletion.actor, create.actor);
}

/** The creator's own write may be a fallback to an update, so it counts only if `isNameFreed` is true. */
function findReleasingWrite(requests: RequestRow[], creator: Actor, isNameFreed: boolean): RequestRow | null {
  const rewrites = requests.filter((write) => isRewrite(write) && write.call.subresource !== 'status');
  const foreignWrite = rewrites.findLast(({ actor }) => !isSameReplica(actor, creator));
  return foreignWrite ?? (isNameFreed ? rewrites.at(-1) : null) ?? null;
}

/** An update that succeeded on the terminating object, and was lost when the object was removed. */
export interface LostWrite extends DeletionConflict {
  write: RequestRow;
  /** False if the write may only have removed the writer's own finalizer. */
  isApply: boolean;
  /** True if the removal is confirmed; false if the object is merely not seen again. */
  isGone: boolean;
}

export function findLostWrites(cluster: ClusterModel, window: Micros): LostWrite[] {
  return findObjectsRewrittenAfterDelete(cluster, window).flatMap((object) => {
    const lifetimes = getLifetimes(cluster, object);
    const lifetime = getLast(lifetimes);
    const [deletion] = lifetime.deletions;
    if (!deletion?.request || lifetime.snapshot !== null) return [];
    const requests = lifetime.requests.slice(lifetime.requests.indexOf(deletion.request));
    const changes = getFieldChanges(requests);
    const attempts = requests.flatMap((write, index) => {
      if (!isRewrite(write) || !mayRestore(write, deletion.actor) || write.received - deletion.time > window) return [];
      const paths = changes[index]?.map(({ path }) => path) ?? [];
      if (paths.some((path) => path.startsWith('metadata.finalizers'))) return [];
      const hasChangedContent = paths.some((path) => !path.startsWith('metadata') && !isStatusPath(path));
      return { write, isApply: isApplyRequest(write) || hasChangedContent };
    });
    const attempt = attempts.find(({ isApply }) => isApply) ?? attempts[0];
    if (attempt === undefined) return [];
    // The write that removes the last finalizer also succeeds, so a later write by another client is required.
    const release = findReleasingWrite(requests.slice(requests.indexOf(attempt.write)), attempt.write.actor, false);
    if (release === null) return [];
    const state = getFinalState(lifetimes, getLifecycleSteps(object, lifetimes));
    if (state === 'exists' || state === 'terminating') return [];
    if (findRecreationRecord(cluster, object, lifetime, release.received)) return [];
    return { ...attempt, object, lifetime, deletion, release, isGone: state === 'gone' };
  });
}

const APPLY_MANAGER_PATTERN = /^(?:kubectl|kubectl-client-side-apply|helm)$/;

function isApplyRequest({ call }: RequestRow): boolean {
  return call.forced || APPLY_MANAGER_PATTERN.test(call.fieldManager ?? '');
}

/** Controllers routinely write to objects that others delete, without intending to restore them. */
function mayRestore({ call, actor }: RequestRow, deleter: Actor): boolean {
  if (call.subresource !== '' || isBuiltInComponent(actor)) return false;
  return getClientKey(actor) === getClientKey(deleter) || APPLY_MANAGER_PATTERN.test(call.fieldManager ?? '');
}

/** A single-pass prefilter for the objects whose lifetimes need to be reconstructed. */
function findObjectsRewrittenAfterDelete({ requests }: ClusterModel, window: Micros): ObjectKey[] {
  const deletions = new Map<ObjectKey | null, RequestRow>();
  for (const deletion of requests.findRequests('call', ({ verb }) => verb === 'delete')) {
    if (deletion.object?.name && isDeletion(deletion) && !isBuiltInComponent(deletion.actor))
      deletions.set(deletion.object, deletion);
  }
  const [restored, released] = [new Set<ObjectKey>(), new Set<ObjectKey>()];
  for (const row of requests.findRowIndexes('object', (object) => deletions.has(object))) {
    const write = requests.at(row);
    const deletion = isRewriteCall(write.call) ? deletions.get(write.object) : undefined;
    if (!write.object || !deletion || write.received < deletion.received - CLOCK_SKEW) continue;
    if (!mayRestore(write, deletion.actor)) released.add(write.object);
    else if (write.received - deletion.received <= window) restored.add(write.object);
  }
  return [...restored].filter((object) => released.has(object));
}
