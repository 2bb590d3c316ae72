/** An object's health issue at collection time, and its duration. */

import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { checkHeap } from '../../util/heap.ts';
import { type Interval, type Micros, toDate, UNDATED } from '../../util/time.ts';
import type { Blocker } from '../causes/blocker.ts';
import { getAgeOrigin } from '../clock.ts';
import type { ClusterModel } from '../cluster-model.ts';
import type { SourceRecord } from '../records.ts';

export interface HealthIssue {
  object: ObjectKey;
  /** Null if only Events or another object's status report the issue. */
  snapshot: Snapshot | null;
  /** A description that completes "it is …", such as `degraded` or `not ready`. */
  state: string;
  /** The condition's type, or `phase`. */
  condition: string;
  status: string;
  reason: string | null;
  message: string | null;
  /** The start time, or null if unknown. */
  since: Micros | null;
  /** True if every such object passes through this state, so it is a fault only if it lasts too long. */
  isRoutine: boolean;
  records: SourceRecord[];
  /** What keeps the object in this state, if a rule has determined it. */
  blocker?: Blocker | null;
}

/** The interval from the start of a state to the collection time. */
export interface Age extends Interval {
  /** Null when the start is unknown. */
  length: Micros | null;
  /** False if the start or the collection time is unknown, so the actual age may be greater. */
  isExact: boolean;
}

export function getAge(cluster: ClusterModel, since: Micros | null): Age {
  checkHeap();
  const now = getAgeOrigin(cluster);
  if (since === null) return { from: now, to: now, length: null, isExact: false };
  if (toDate(since) === null) return { from: since, to: UNDATED, length: UNDATED - since, isExact: since < UNDATED };
  const to = Math.max(now, since);
  return { from: since, to, length: to - since, isExact: cluster.clock.isExact };
}

/**
 * True if the issue is known to have lasted at least `minDuration`, or if it is not routine and its exact age is
 * unknown.
 */
export function exceedsMinDuration(
  cluster: ClusterModel,
  { since, snapshot, isRoutine }: HealthIssue,
  minDuration: Micros,
): boolean {
  const { length, isExact } = getAge(cluster, since ?? snapshot?.created ?? null);
  return (length !== null && length >= minDuration) || (!isExact && !isRoutine);
}
