/** Finds creates that were rejected after a delete, the symptom of both a race and a competing actor. */
import { type Actor, getInstanceKey } from '../../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import { filterMap, findFirstItemIndex, getItemAt, memoize, type NonEmpty } from '../../util/collections.ts';
import { getClientKey } from '../clients.ts';
import { OBJECT_PRECISION } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import type { Failure } from '../failures/failure.ts';
import { getFailures } from '../failures.ts';
import { getLifetimes, type ObjectLifetime } from '../lifetimes.ts';
import { isDeletion } from './effects.ts';

export type CreateRejection = Failure<'AlreadyExists'>;

export interface ContestedLifetime extends ObjectLifetime {
  /** The creates rejected during this lifetime, in order. If empty, `requests` is cleared to save memory. */
  rejections: CreateRejection[];
}

export interface ContestedName {
  object: ObjectKey;
  lifetimes: ContestedLifetime[];
}

/** Returns each name that had both a delete and a rejected create, ordered by first rejection. */
export const getContestedNames = memoizePerCluster((cluster): ContestedName[] => {
  const failures = getFailures(cluster, 'AlreadyExists').filter(({ request }) => !request?.call.dryRun);
  const getCachedObjectId = memoize(getObjectId);
  const byObject = Map.groupBy(failures, ({ object }) => object && getCachedObjectId(object));
  return [...byObject.values()].flatMap((rejections) => {
    const [{ object }] = rejections;
    if (!object?.name) return [];
    const wasDeleted =
      rejections.some(({ error }) => error.beingDeleted) ||
      cluster.getObjectWriteRows(object).some((row) => isDeletion(cluster.requests.at(row)));
    return wasDeleted ? { object, lifetimes: getLifetimesWithRejections(cluster, object, rejections) } : [];
  });
});

function getLifetimesWithRejections(
  cluster: ClusterModel,
  object: ObjectKey,
  rejections: NonEmpty<CreateRejection>,
): ContestedLifetime[] {
  const byRow = new Map(rejections.map((rejection) => [rejection.request?.row, rejection]));
  const lifetimes = getLifetimes(cluster, object).map((lifetime) => ({
    ...lifetime,
    rejections: filterMap(lifetime.requests, ({ row }) => byRow.get(row)),
  }));
  for (const rejection of rejections.filter(({ request }) => request === null)) {
    const nextIndex = findFirstItemIndex(lifetimes, (lifetime) => isCreatedAfter(lifetime, rejection));
    getItemAt(lifetimes, nextIndex - 1).rejections.push(rejection);
  }
  for (const lifetime of lifetimes) {
    if (lifetime.rejections.length === 0) lifetime.requests = [];
    else if (lifetime.rejections.some(({ request }) => request === null))
      lifetime.rejections.sort((a, b) => a.time - b.time);
  }
  return lifetimes;
}

/** Creation times are truncated to seconds, and an object that is not terminating is not the one being deleted. */
function isCreatedAfter({ creation, snapshot }: ObjectLifetime, { time, error }: CreateRejection): boolean {
  if (creation === null) return false;
  const isNewer = creation.record.type === 'snapshot' && snapshot?.deleting === null && error.beingDeleted;
  return creation.time + (isNewer ? OBJECT_PRECISION : 0) > time;
}

/** Stricter than `getClientKey`: two replicas without pod names differ only in their addresses. */
export function isSameReplica(a: Actor, b: Actor): boolean {
  return a === b || (getClientKey(a) === getClientKey(b) && getInstanceKey(a) === getInstanceKey(b));
}
