/** Finds the request that ended each lifetime of an object, even if that request names another object. */

import type { ObjectKey } from '../../kubernetes/object.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { type DeletionCause, getCascadeIndex } from '../graph/cascades.ts';
import type { LifecycleStep } from '../lifetimes.ts';
import { inferPresence, isController, isCreation, isDeletion } from './effects.ts';
import { getFirstMentionTime } from './requests.ts';

/** A request that started the termination of one lifetime. */
export interface Removal extends DeletionCause {
  /** `garbage-collection` is the garbage collector's delete. `namespace` and `definition` name another object. */
  how: 'delete' | 'eviction' | 'deletecollection' | 'garbage-collection' | 'namespace' | 'definition';
}

/** Returns the removals in time order, without repeated deletes such as a kubelet's of a terminating Pod. */
export function findRemovals(cluster: ClusterModel, object: ObjectKey, steps: readonly LifecycleStep[]): Removal[] {
  const removals: Removal[] = [];
  let isDeleted = false;
  let firstSeenTime = Infinity;
  for (const { request, state, time } of steps) {
    if (state === 'exists') isDeleted = false;
    if (request === null) continue;
    if (isCreation(request) || (firstSeenTime === Infinity && inferPresence(request) === true)) firstSeenTime = time;
    const isCollectionDelete = request.call.verb === 'deletecollection' && request.object?.name !== object.name;
    if (isDeleted || !(isCollectionDelete || isDeletion(request))) continue;
    isDeleted = true;
    const isCertain =
      !isCollectionDelete || isController(request.actor, 'namespace-controller') || state === 'terminating';
    removals.push({ request, how: getRemovalMethod(request), confidence: isCertain ? 'proven' : 'likely' });
  }
  const since = firstSeenTime === Infinity ? getFirstMentionTime(cluster, object) : firstSeenTime;
  const containerDelete = getCascadeIndex(cluster)
    .findContainerDeletes(object)
    .find(({ received }) => received > since);
  if (isDeleted || containerDelete === undefined) return removals;
  const how = containerDelete.object?.resource === 'customresourcedefinitions' ? 'definition' : 'namespace';
  return [...removals, { request: containerDelete, how, confidence: 'likely' }];
}

function getRemovalMethod({ call, actor }: RequestRow): Removal['how'] {
  if (call.verb === 'deletecollection') return 'deletecollection';
  if (call.subresource === 'eviction') return 'eviction';
  return isController(actor, 'generic-garbage-collector') ? 'garbage-collection' : 'delete';
}

export function isIndirectRemoval({ how }: Removal): boolean {
  return how === 'namespace' || how === 'definition';
}

/** Returns the deletes that caused `removal`, most direct first. */
export function findRemovalCauses(cluster: ClusterModel, object: ObjectKey, removal: Removal): DeletionCause[] {
  const { request } = removal;
  return getCascadeIndex(cluster).findCauses((isIndirectRemoval(removal) ? request.object : null) ?? object, request);
}
