/** Finds the requests that affect an object's lifetime, including those that do not name it. */

import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite } from '../../kubernetes/request.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { RowGroups } from '../../store/table/groups.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { concatArrays, findFirstItemIndex } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';
import { OBJECT_PRECISION, TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { inferPresence, isController, isCreation } from './effects.ts';
import { sortByOutcomes } from './order.ts';

const getCollectionKey = (object: ObjectKey | null) => `${object?.resource} ${object?.namespace}`;

/** Stored as row numbers, since each namespace deletion makes about a hundred `deletecollection` requests. */
const getCollectionDeleteRows = memoizePerCluster(({ requests }) => {
  const rows = requests.findRowIndexes('call', ({ verb }) => verb === 'deletecollection');
  const groups = new RowGroups(requests, 'object', rows);
  const idsByCollection = Map.groupBy(groups.ids, (id) => getCollectionKey(requests.dictionaries.object.at(id)));
  return { groups, idsByCollection };
});

/** Returns the `deletecollection` requests that could have deleted `object`, in time order. */
function findCollectionDeletes(cluster: ClusterModel, object: ObjectKey): RequestRow[] {
  const { groups, idsByCollection } = getCollectionDeleteRows(cluster);
  const ids = idsByCollection.get(getCollectionKey(object)) ?? [];
  return concatArrays(ids.map((id) => cluster.requests.getRequests(groups.getRows(id))))
    .filter((request) => isPersistedWrite(request) && (object.group === null || request.object?.group === object.group))
    .sort((a, b) => a.row - b.row);
}

/** Returns the requests in serving order. */
export function getAffectingRequests(cluster: ClusterModel, object: ObjectKey): RequestRow[] {
  const namedRequests = cluster.getObjectRequests(object);
  const objectRequests = findUnnamedCreate(cluster, object, namedRequests).concat(namedRequests);
  const effectiveDeletes = findEffectiveDeletes(cluster, object, objectRequests);
  return sortByOutcomes(object, objectRequests.concat(effectiveDeletes), cluster.getSkew());
}

/** Returns the earliest time of a log entry, Event or snapshot creation for `object`. */
export function getFirstMentionTime(cluster: ClusterModel, object: ObjectKey): Micros {
  return Math.min(
    cluster.getObjectLogs(object)[0]?.time ?? Infinity,
    cluster.getObjectEvents(object)[0]?.first ?? Infinity,
    cluster.findSnapshot(object)?.created ?? Infinity,
  );
}

/** Below the Request level, the create of a `generateName` object is logged without a name. */
function findUnnamedCreate(cluster: ClusterModel, object: ObjectKey, namedRequests: RequestRow[]): RequestRow[] {
  const name = object.name ?? '';
  if (stripGeneratedSuffix(name) === name || namedRequests.some(isCreation)) return [];
  const created = cluster.findSnapshot(object)?.created;
  const firstSeenTime = Math.min(namedRequests[0]?.received ?? Infinity, (created ?? Infinity) + OBJECT_PRECISION);
  if (firstSeenTime === Infinity) return [];
  const window = { from: firstSeenTime - TIMESTAMP_TOLERANCE, to: firstSeenTime };
  for (const request of [...cluster.requests.iterateReceivedIn(window)].reverse()) {
    const { object: target } = request;
    const isOfKind =
      target?.name === '' && target.resource === object.resource && target.namespace === object.namespace;
    if (isOfKind && request.received < firstSeenTime && isCreation(request)) return [request];
  }
  return [];
}

/** For each lifetime of the object, returns the first `deletecollection` that is not known to have excluded it. */
function findEffectiveDeletes(cluster: ClusterModel, object: ObjectKey, objectRequests: RequestRow[]): RequestRow[] {
  const collectionDeletes = findCollectionDeletes(cluster, object);
  if (collectionDeletes.length === 0) return [];
  const [since, snapshot] = [getFirstMentionTime(cluster, object), cluster.findSnapshot(object)];
  const observations = objectRequests.filter((request) => inferPresence(request) !== null);
  const creations = objectRequests.filter(isCreation);
  const countBefore = (requests: readonly RequestRow[], { row }: RequestRow) =>
    findFirstItemIndex(requests, (request) => request.row > row);
  const deletedLifetimes = new Set<number>();
  return collectionDeletes.filter((collectionDelete) => {
    const observationCount = countBefore(observations, collectionDelete);
    const [before, after] = [observations[observationCount - 1], observations[observationCount]];
    const wasPresent = before === undefined ? since <= collectionDelete.received : isPresentAfter(before);
    const lifetimeIndex = countBefore(creations, collectionDelete);
    if (!wasPresent || deletedLifetimes.has(lifetimeIndex) || isExcludedFromDelete(collectionDelete, after, snapshot))
      return false;
    deletedLifetimes.add(lifetimeIndex);
    return true;
  });
}

function isPresentAfter(request: RequestRow): boolean {
  return isCreation(request) || (inferPresence(request) === true && request.call.verb !== 'delete');
}

/** The audit log does not retain the selector, but the namespace controller uses none. */
function isExcludedFromDelete(deletion: RequestRow, next: RequestRow | undefined, snapshot: Snapshot | null): boolean {
  if (isController(deletion.actor, 'namespace-controller')) return false;
  if (Math.abs((snapshot?.deleting ?? Infinity) - deletion.received) <= TIMESTAMP_TOLERANCE) return false;
  if (next !== undefined) return inferPresence(next) === true;
  return snapshot !== null && (snapshot.created ?? 0) < deletion.received;
}
