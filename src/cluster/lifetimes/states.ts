import type { ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite, type Request } from '../../kubernetes/request.ts';
import {
  getStateAfterDeletion,
  getStoredState,
  hasBeingDeletedError,
  inferPresence,
  isCreation,
  isDeletion,
  isRewrite,
} from './effects.ts';

export type LifecycleState = 'exists' | 'terminating' | 'gone' | 'unknown';

/** A state that is resolved by the next observation of the object's presence or absence. */
interface PendingState {
  ifPresent: LifecycleState;
  ifAbsent: LifecycleState;
  otherwise: LifecycleState;
}

type TrackedState = LifecycleState | PendingState;

const MAYBE_TERMINATING: PendingState = { ifPresent: 'terminating', ifAbsent: 'gone', otherwise: 'unknown' };
const FINALIZED: PendingState = { ifPresent: 'terminating', ifAbsent: 'gone', otherwise: 'gone' };
/** If the object is still present after `Success`, the delete was a dry run or the log is missing a create. */
const REMOVED: PendingState = { ifPresent: 'unknown', ifAbsent: 'gone', otherwise: 'gone' };
/** A `deletecollection` names no object, and its selector may have excluded this one. */
const MAYBE_COLLECTION_DELETED: PendingState = { ifPresent: 'exists', ifAbsent: 'gone', otherwise: 'unknown' };

/** Returns the state after each of the time-ordered `requests` (of any verb), also using later requests. */
export function inferStates(object: ObjectKey, requests: readonly Request[]): LifecycleState[] {
  const states: LifecycleState[] = [];
  const observations = getPresenceObservations(requests);
  let current: TrackedState = 'unknown';
  let pendingStartIndex = 0;
  for (const [index, request] of requests.entries()) {
    const isPresent = observations[index] ?? null;
    if (isPresent !== null && typeof current !== 'string') {
      current = isPresent ? current.ifPresent : current.ifAbsent;
      if (isPresent && hasBeingDeletedError(request)) current = 'terminating';
      states.fill(current, pendingStartIndex);
    }
    if (isPresent !== null) current = applyObservation(current, isPresent, request);
    const next: TrackedState = applyWrite(object, current, request) ?? current;
    if (next !== current || isPresent !== null) pendingStartIndex = index;
    current = next;
    states.push(typeof current === 'string' ? current : current.otherwise);
  }
  return states;
}

/** A request that overlaps a create or delete may have been served before or after it, so its observation is null. */
function getPresenceObservations(requests: readonly Request[]): (boolean | null)[] {
  const isTransition = requests.map((request) => isCreation(request) || isDeletion(request));
  const observations = requests.map(inferPresence);
  let busyUntil = -Infinity;
  for (const [index, { received, completed }] of requests.entries()) {
    if (isTransition[index]) busyUntil = completed;
    else if (received < busyUntil) observations[index] = null;
  }
  let busyFrom = Infinity;
  for (const [index, { received, completed }] of [...requests.entries()].reverse()) {
    if (isTransition[index]) busyFrom = received;
    else if (completed > busyFrom) observations[index] = null;
  }
  return observations;
}

function applyObservation(previousState: TrackedState, isPresent: boolean, request: Request): LifecycleState {
  if (!isPresent) return 'gone';
  return previousState === 'terminating' || hasBeingDeletedError(request) ? 'terminating' : 'exists';
}

function applyWrite(object: ObjectKey, previousState: TrackedState, request: Request): TrackedState | null {
  if (isCreation(request)) return 'exists';
  if (isDeletion(request)) {
    const stateAfterDeletion = getStateAfterDeletion(object, request);
    if (stateAfterDeletion === 'terminating') return stateAfterDeletion;
    return stateAfterDeletion === 'gone' ? REMOVED : MAYBE_TERMINATING;
  }
  if (hasBeingDeletedError(request))
    return previousState === 'exists' || previousState === 'unknown' ? 'terminating' : null;
  if (request.call.verb === 'deletecollection')
    return previousState === 'exists' && isPersistedWrite(request) ? MAYBE_COLLECTION_DELETED : null;
  return isRewrite(request) ? applyRewrite(previousState, request) : null;
}

/** No audit event records the removal of the object when its last finalizer is removed. */
function applyRewrite(previousState: TrackedState, request: Request): TrackedState | null {
  const { subresource } = request.call;
  const responseState = subresource === 'scale' ? null : getStoredState(request.bodies()?.response ?? null);
  if (responseState === 'gone') return FINALIZED;
  if (responseState !== null) return responseState;
  if (subresource === 'finalize') return FINALIZED;
  return previousState === 'terminating' && subresource === '' ? MAYBE_TERMINATING : null;
}
