/** Finds objects that still exist after their deletion. */

import type { Target } from '../../kubernetes/request.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { toSnapshot } from '../../parse/objects/snapshot.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findMin, getLast } from '../../util/collections.ts';
import { asString } from '../../util/json.ts';
import { getRelativeAge, type Interval, MINUTE, type Micros, toDate, UNDATED } from '../../util/time.ts';
import { getCollectionTime } from '../clock.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { isApiserverLogMissing } from '../elections.ts';
import { getLifetimes } from '../lifetimes.ts';
import { getStateAfterDeletion, getStoredState, inferPresence, isDeletion, isRewrite } from './effects.ts';

/** The interval runs from the deletion to the last time that the object is known to exist. */
export interface TerminatingObject extends Interval {
  object: Target;
  /** The last known state, from a snapshot or a response. Null at audit level Metadata. */
  state: Snapshot | null;
  /** `undated` is a snapshot without a known time; `inactivity` is an audit log without a finalizer removal. */
  shownBy: 'snapshot' | 'undated' | 'request' | 'inactivity';
  deletion: RequestRow | null;
  /** The last request that found the object. */
  lastObservation: RequestRow | null;
  /** True if a later write may have removed the last finalizer. */
  mayBeGone?: boolean;
}

export function isNamespace({ group, resource }: { group: string | null; resource: string }): boolean {
  return resource === 'namespaces' && !group;
}

/** Applies no minimum duration, since any terminating object in a Namespace blocks it. */
export function findTerminatingInSnapshots(cluster: ClusterModel): TerminatingObject[] {
  // Snapshots alone show only that they were collected after their last change.
  const hasCollectionTime = cluster.collected !== null || cluster.span !== null;
  return cluster.snapshots.flatMap((state) => {
    const { object, deleting, finalizers, phase, conditions } = state;
    // A pasted table or description may omit finalizers.
    const isBlocked = finalizers.length > 0 || isNamespace(object) || !cluster.assumesCompleteInput;
    if (!isBlocked || (deleting === null && !(isNamespace(object) && phase === 'Terminating'))) return [];
    // `kubectl describe` shows no deletionTimestamp of a Namespace, but its conditions are first set just after it.
    const conditionTime = findMin(isNamespace(object) ? conditions.map(({ since }) => since ?? Infinity) : []);
    const isKnown = deleting !== null && deleting !== UNDATED;
    const from = isKnown ? deleting : conditionTime === Infinity ? UNDATED : conditionTime;
    const date = toDate(from);
    const to = date === null ? UNDATED : Math.max(getCollectionTime(cluster) ?? date, date);
    const shownBy = (date === null ? getRelativeAge(from) !== null : hasCollectionTime) ? 'snapshot' : 'undated';
    const lifetime = getLifetimes(cluster, object).find(({ snapshot }) => snapshot !== null);
    const deletion = lifetime?.deletions[0]?.request ?? null;
    return { object, from, to, state, shownBy, deletion, lastObservation: null };
  });
}

/** The requests after a delete, while the object is not known to be removed. */
interface PostDeleteActivity {
  deletion: RequestRow;
  lastWrite: RequestRow;
  /** The last request that found the object and cannot have caused its removal. */
  lastObservation: RequestRow | null;
  latest: RequestRow;
}

export function findTerminatingInAudit(cluster: ClusterModel, minDuration: Micros): TerminatingObject[] {
  return findTerminatingCandidates(cluster, minDuration).flatMap((object) => {
    const activity = cluster.findSnapshot(object) === null ? findPostDeleteActivity(cluster, object) : null;
    const terminating = activity && inferTerminating(cluster, object, activity, minDuration);
    return terminating !== null && terminating.to - terminating.from >= minDuration ? terminating : [];
  });
}

/** A single-pass prefilter for deleted objects that have logged bodies or were still found `minDuration` later. */
function findTerminatingCandidates({ requests, coverage }: ClusterModel, minDuration: Micros): Target[] {
  const deletionTimes = new Map<Target | null, Micros>();
  const candidates = new Set<Target>();
  const cutoffTime = (coverage.span?.to ?? 0) - minDuration;
  for (const request of requests.findRequests('call', ({ verb }) => verb === 'delete')) {
    const { object, received } = request;
    if (!object?.name || received > cutoffTime || !isDeletion(request)) continue;
    if (getStateAfterDeletion(object, request) === 'gone') continue;
    if (!deletionTimes.has(object)) deletionTimes.set(object, received);
    if (request.call.level === 'RequestResponse') candidates.add(object);
  }
  for (const row of requests.findRowIndexes('object', (object) => deletionTimes.has(object))) {
    const request = requests.at(row);
    const { object, received } = request;
    if (object !== null && received - (deletionTimes.get(object) ?? Infinity) >= minDuration && inferPresence(request))
      candidates.add(object);
  }
  return [...candidates];
}

/** Returns null unless the object's last lifetime has a delete and no observed removal. */
function findPostDeleteActivity(cluster: ClusterModel, object: Target): PostDeleteActivity | null {
  const { deletions, requests } = getLast(getLifetimes(cluster, object));
  const deletion = deletions.find(({ request }) => request?.call.verb === 'delete')?.request;
  if (!deletion) return null;
  const activity: PostDeleteActivity = { deletion, lastWrite: deletion, lastObservation: null, latest: deletion };
  for (const request of requests.slice(requests.indexOf(deletion) + 1)) {
    const { call, outcome } = request;
    const isPresent = inferPresence(request);
    if (isPresent === false) return null;
    if (isPresent === null) continue;
    const isWrite = isRewrite(request) || isDeletion(request);
    const mayHaveEnded =
      isWrite && call.subresource !== 'status' && (call.verb !== 'delete' || outcome.status === 'Success');
    activity.lastObservation = mayHaveEnded ? activity.latest : request;
    activity.latest = request;
    if (isWrite) activity.lastWrite = request;
  }
  return activity;
}

function inferTerminating(
  cluster: ClusterModel,
  object: Target,
  activity: PostDeleteActivity,
  minDuration: Micros,
): TerminatingObject | null {
  const { lastWrite } = activity;
  const response = lastWrite.call.subresource === 'scale' ? null : (lastWrite.bodies()?.response ?? null);
  const responseState = getStoredState(response);
  if (response === null || responseState === null) return inferFromObservations(cluster, object, activity);
  const { source, line } = lastWrite;
  const state = toSnapshot(response, { source, line, object, kind: asString(response.kind) ?? '' });
  if (responseState !== 'terminating' || state.finalizers.length === 0) return null;
  return inferFromBodies(cluster, state, activity, minDuration);
}

function inferFromBodies(
  cluster: ClusterModel,
  state: Snapshot,
  { deletion, lastWrite, latest }: PostDeleteActivity,
  minDuration: Micros,
): TerminatingObject | null {
  const { object, deleting } = state;
  // A Pod's deletion timestamp is the end of its grace period.
  const from = object.resource === 'pods' ? (deleting ?? deletion.received) : deletion.received;
  const terminating = { object, from, state, deletion, lastObservation: latest === deletion ? null : latest };
  const idleInterval = { from: lastWrite.received, to: cluster.coverage.commonEnd };
  const isIdle = latest.received - from < minDuration && cluster.coverage.coversInterval(idleInterval);
  if (isIdle && !isApiserverLogMissing(cluster)) return { ...terminating, to: idleInterval.to, shownBy: 'inactivity' };
  const isSameLifetime =
    isNamespace(object) || hasCompleteCoverage(cluster, { from: lastWrite.received, to: latest.received });
  return { ...terminating, to: isSameLifetime ? latest.received : lastWrite.received, shownBy: 'request' };
}

function inferFromObservations(
  cluster: ClusterModel,
  object: Target,
  { deletion, lastObservation, latest }: PostDeleteActivity,
): TerminatingObject | null {
  // Without bodies a Pod's grace period is unknown.
  if (lastObservation === null || object.resource === 'pods' || getStateAfterDeletion(object, deletion) === 'gone')
    return null;
  const span = { from: deletion.received, to: lastObservation.received };
  const isSameLifetime = isNamespace(object)
    ? latest.call.subresource !== 'finalize'
    : hasCompleteCoverage(cluster, span);
  if (!isSameLifetime) return null;
  const mayBeGone = lastObservation !== latest;
  return { object, ...span, state: null, shownBy: 'request', deletion, lastObservation, mayBeGone };
}

/** True if the audit logs would show a create or finalizer removal. Logs end unevenly, so the last minute is exempt. */
function hasCompleteCoverage(cluster: ClusterModel, { from, to }: Interval): boolean {
  return cluster.coverage.hasFileCoverage({ from, to: Math.max(from, to - MINUTE) }) && !isApiserverLogMissing(cluster);
}
