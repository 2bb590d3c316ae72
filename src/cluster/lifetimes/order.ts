/** Apiserver clocks differ, so the order of one object's requests is resolved from their responses. */

import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Request } from '../../kubernetes/request.ts';
import { getItemAt } from '../../util/collections.ts';
import { sortByKey } from '../../util/sort.ts';
import { CLOCK_SKEW } from '../clock.ts';
import { getClockId, type Skew } from '../skew.ts';
import {
  getStateAfterDeletion,
  hasBeingDeletedError,
  inferPresence,
  isCreation,
  isDeletion,
  isRejectedCreate,
} from './effects.ts';

/** A `deleted` object may be terminating or already removed. */
type Stage = 'unknown' | 'exists' | 'deleted' | 'gone';

/** Among the requests at indexes `from` to `to`, those served by the same apiserver as `to` move to the front. */
interface Swap {
  from: number;
  to: number;
}

export function sortByOutcomes<R extends Request>(object: ObjectKey, requests: readonly R[], skew: Skew): R[] {
  // A create that arrived second can still be stored first, so a rejected create is sorted by its completion time.
  const getSortTime = (request: R) =>
    isRejectedCreate(request) ? skew.getCompletedTime(request) : skew.getReceivedTime(request);
  const order = sortByKey(requests, getSortTime);
  const clock = order[0] && getClockId(order[0].source);
  if (order.every(({ source }) => getClockId(source) === clock)) return order;

  const stages: Stage[] = ['unknown'];
  const repaired = new Set<R>();
  for (let index = 0; index < order.length;) {
    const request = getItemAt(order, index);
    const stage = getItemAt(stages, index);
    const isConsistent = isConsistentWithStage(request, stage);
    const swap = isConsistent || repaired.has(request) ? undefined : findRepairingSwap(object, order, stages, index);
    if (swap === undefined) {
      stages[++index] = getStageAfter(object, request, stage, isConsistent);
      continue;
    }
    repaired.add(request);
    const segment = order.slice(swap.from, swap.to + 1);
    const firstClock = getClockId(getItemAt(order, swap.to).source);
    segment.sort((a, b) => Number(getClockId(b.source) === firstClock) - Number(getClockId(a.source) === firstClock));
    for (const [offset, movedRequest] of segment.entries()) order[swap.from + offset] = movedRequest;
    index = swap.from;
  }
  return order;
}

/** True if the request's response is possible at `stage`. */
function isConsistentWithStage(request: Request, stage: Stage): boolean {
  if (hasBeingDeletedError(request)) return stage === 'deleted';
  // A server that logs messages would have reported that the object was being deleted.
  if (isRejectedCreate(request) && request.outcome.message !== null && stage === 'deleted') return false;
  const isPresent = inferPresence(request);
  return isPresent === null || stage !== (isPresent ? 'gone' : 'exists');
}

function getStageAfter(
  object: ObjectKey,
  request: Request,
  previousStage: Stage,
  isConsistent = isConsistentWithStage(request, previousStage),
): Stage {
  if (isCreation(request)) return 'exists';
  if (isDeletion(request)) return getStateAfterDeletion(object, request) === 'gone' ? 'gone' : 'deleted';
  if (hasBeingDeletedError(request)) return 'deleted';
  if (!isConsistent) return 'unknown';
  const isPresent = inferPresence(request);
  if (isPresent === null) return previousStage;
  return isPresent ? (previousStage === 'unknown' ? 'exists' : previousStage) : 'gone';
}

/** Returns the shortest reordering across two clocks that makes the request at `index` consistent. */
function findRepairingSwap(
  object: ObjectKey,
  order: readonly Request[],
  stages: readonly Stage[],
  index: number,
): Swap | undefined {
  const request = getItemAt(order, index);
  const isConsistentAfter = (transitionIndex: number) =>
    isConsistentWithStage(request, getStageAfter(object, getItemAt(order, transitionIndex), 'unknown'));
  const [nextIndex, lastIndex] = [findNearestTransition(order, index, 1), findNearestTransition(order, index, -1)];
  const previousIndex = lastIndex === null ? null : findNearestTransition(order, lastIndex, -1);
  const swaps: Swap[] = [];
  if (nextIndex !== null && isConsistentAfter(nextIndex)) swaps.push({ from: index, to: nextIndex });
  if (lastIndex !== null && isConsistentWithStage(request, getItemAt(stages, lastIndex)))
    swaps.push({ from: lastIndex, to: index });
  if (
    lastIndex !== null &&
    previousIndex !== null &&
    isConsistentAfter(previousIndex) &&
    isConsistentWithStage(getItemAt(order, lastIndex), getItemAt(stages, previousIndex))
  )
    swaps.push({ from: previousIndex, to: lastIndex });
  const getSwapDuration = ({ from, to }: Swap) => getItemAt(order, to).received - getItemAt(order, from).received;
  return swaps
    .filter(({ from, to }) => getClockId(getItemAt(order, from).source) !== getClockId(getItemAt(order, to).source))
    .filter((swap) => getSwapDuration(swap) <= CLOCK_SKEW)
    .sort((a, b) => getSwapDuration(a) - getSwapDuration(b))[0];
}

const MAX_SEARCH_DISTANCE = 1000;

/** Returns the index of the nearest create or delete from `start`, in direction `step`. */
function findNearestTransition(order: readonly Request[], start: number, step: 1 | -1): number | null {
  for (let index = start + step; Math.abs(index - start) <= MAX_SEARCH_DISTANCE; index += step) {
    const request = order[index];
    if (request === undefined) break;
    if (isCreation(request) || isDeletion(request)) return index;
  }
  return null;
}
