/** Determines why a pod is not running, from its status and its scheduler and kubelet Events. */

import { createNodeKey } from '../../kubernetes/node.ts';
import { getObjectId, mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import { classifyPodEvent, classifyWaitingReason, type PodBlockingReason } from '../../kubernetes/pod-status.ts';
import { type ContainerStatus, citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { findMin, memoize, uniqueBy } from '../../util/collections.ts';
import { MINUTE, type Micros } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedEvent } from '../cluster-model.ts';
import { findPodWorkload, getPodWorkloadId } from '../graph/traversal.ts';
import { getNamespacePods, getSnapshots } from '../snapshots.ts';
import { getAge, type HealthIssue } from './health-issue.ts';
import { describeStatus, PHASE } from './history.ts';

/** The scheduler and the kubelet retry, and record an Event, at least every five minutes. */
const MAX_RETRY_INTERVAL = 11 * MINUTE;

export interface PodHealthIssue extends HealthIssue {
  blockingReason: PodBlockingReason;
  container: ContainerStatus | null;
}

const STATE_BY_BLOCKING_REASON: Record<PodBlockingReason, string> = {
  scheduling: 'unschedulable',
  image: 'unable to pull an image',
  volume: 'unable to mount a volume',
  sandbox: 'unable to get a sandbox',
  config: 'unable to create a container',
  starting: 'starting',
  readiness: 'not ready',
  node: 'on a node that is not ready',
  crash: 'crashing',
};

export const hasPodEnded = ({ phase }: Snapshot) => phase === 'Succeeded' || phase === 'Failed';

export function isPodReady(pod: Snapshot): boolean {
  const condition = pod.conditions.find(({ type }) => type === 'Ready');
  const containers = pod.podDetails?.containers.filter(({ init }) => !init) ?? [];
  return condition ? condition.status === 'True' : containers.length > 0 && containers.every(({ ready }) => ready);
}

const getReadyWorkloads = memoizePerCluster(
  (cluster) =>
    new Set(
      getSnapshots(cluster, 'pods', '')
        .filter(isPodReady)
        .map((pod) => getPodWorkloadId(cluster, pod)),
    ),
);

export function hasReadyReplica(cluster: ClusterModel, pod: Snapshot): boolean {
  return getReadyWorkloads(cluster).has(getPodWorkloadId(cluster, pod));
}

/** For each workload with a scheduled pod, whether a pod is terminating, or is starting beside another revision. */
const getRolloutProgress = memoizePerCluster((cluster) => {
  const pods = getSnapshots(cluster, 'pods', '').filter((pod) => pod.podDetails?.node && !hasPodEnded(pod));
  const isProgressing = (replicas: Snapshot[]) =>
    replicas.some(({ deleting }) => deleting !== null) ||
    (new Set(replicas.map(({ owners }) => owners[0]?.name)).size > 1 && !replicas.every(isPodReady));
  const podsByWorkload = Map.groupBy(pods, (pod) => getPodWorkloadId(cluster, pod));
  return new Map(Array.from(podsByWorkload, ([id, replicas]) => [id, isProgressing(replicas)]));
});

/**
 * True if a rollout of `workload` may remove an old pod without a further new one. If its running pods were not
 * collected, that is assumed.
 */
export function mayReleaseResources(cluster: ClusterModel, workload: ObjectKey): boolean {
  const isProgressing = getRolloutProgress(cluster).get(`${workload.namespace}/${workload.name}`);
  return isProgressing ?? Boolean(cluster.findSnapshot(workload)?.replicas?.ready);
}

export function isEventRecurring(cluster: ClusterModel, { last }: ResolvedEvent): boolean {
  return (getAge(cluster, last).length ?? 0) <= MAX_RETRY_INTERVAL;
}

/**
 * A StatefulSet cannot start a pod while its name is in use, and only the node can confirm that the old pod is gone.
 */
function isBlockingReplacement(cluster: ClusterModel, { owners, podDetails }: Snapshot): boolean {
  return (
    owners[0]?.kind === 'StatefulSet' && findNodeReadyCondition(cluster, podDetails?.node ?? null)?.status === 'Unknown'
  );
}

function findNodeReadyCondition(cluster: ClusterModel, name: string | null) {
  const node = name === null ? null : cluster.findSnapshot(createNodeKey(name));
  return node?.conditions.find(({ type }) => type === 'Ready');
}

/** Returns null for a pod that is ready, has ended or is terminating, or that no kubelet has reported on. */
export function findPodIssue(cluster: ClusterModel, snapshot: Snapshot): PodHealthIssue | null {
  const { object, podDetails, conditions, created, phase } = snapshot;
  if (podDetails === null || hasPodEnded(snapshot) || isPodReady(snapshot)) return null;
  if (snapshot.deleting !== null && !isBlockingReplacement(cluster, snapshot)) return null;
  const findFailedCondition = (type: string) =>
    conditions.find((condition) => condition.type === type && condition.status !== 'True');
  const [unscheduled, unready] = [findFailedCondition('PodScheduled'), findFailedCondition('Ready')];
  // A StatefulSet's pod has the same name as its predecessors, so their Events are filtered out.
  const events = cluster
    .getObjectEvents(object)
    .filter(({ last }) => created === null || mayBeAfterCreation(last, created));
  const neverRan =
    phase === 'Pending' || podDetails.containers.every(({ restarts, waiting }) => restarts === 0 && waiting !== null);
  const since = unready?.since ?? (neverRan ? created : null);

  const createIssue = (
    blockingReason: PodBlockingReason,
    overrides: Partial<PodHealthIssue> & { reason: string | null },
  ): PodHealthIssue => {
    const relatedEvents = selectEventsForReason(events, blockingReason);
    const base = { condition: 'Ready', status: 'False', container: null, since, isRoutine: false, ...overrides };
    // A readiness Event may date from an earlier unready interval, but a reason that blocks startup has applied all
    // along.
    if (blockingReason !== 'readiness' && relatedEvents.length > 0)
      base.since ??= findMin(relatedEvents.map(({ first }) => first));
    const container = base.container?.name ? `container ${base.container.name} is waiting` : 'waiting';
    const text = base.container?.waiting
      ? `${container} (${base.reason})${base.message ? `: ${base.message}` : ''}`
      : describeStatus({
          type: base.condition,
          status: base.status,
          reason: base.reason,
          message: base.message ?? null,
        });
    const prefersStatusMessage = blockingReason === 'scheduling' || blockingReason === 'config';
    const message = (prefersStatusMessage && base.message) || (relatedEvents[0]?.message ?? base.message ?? null);
    const records = [citeSnapshot(snapshot, base.since, text), ...relatedEvents.slice(0, 2)];
    return {
      ...base,
      object,
      snapshot,
      blockingReason,
      state: STATE_BY_BLOCKING_REASON[blockingReason],
      message,
      records,
    };
  };

  if (unscheduled?.reason === 'SchedulingGated') return null;
  if (
    unscheduled ||
    (phase === 'Pending' && podDetails.node === null && getLatestBlockingReason(events) === 'scheduling')
  ) {
    const { reason = null, message = null } = unscheduled ?? {};
    return createIssue('scheduling', {
      condition: 'PodScheduled',
      reason: reason ?? 'Unschedulable',
      message,
      since: unscheduled?.since ?? created,
    });
  }
  // A row of kubectl's table has no more detail. A scheduled pod without a status is not attributed to the kubelet.
  if (
    phase === 'Pending' &&
    podDetails.containers.length === 0 &&
    (podDetails.node === null || (conditions.length === 0 && snapshot.uid === null))
  )
    return {
      ...createIssue('starting', { condition: PHASE, status: phase, reason: null, isRoutine: true }),
      state: 'pending',
    };
  const nodeReady = findNodeReadyCondition(cluster, podDetails.node);
  const waiting = podDetails.containers.filter((container) => container.waiting !== null);
  const blocked = waiting.find((container) => classifyWaitingReason(container.waiting) !== null);
  // An unresponsive kubelet leaves the container statuses stale.
  const isBlockedByNode =
    nodeReady?.status === 'Unknown'
      ? blocked?.waiting !== 'CrashLoopBackOff'
      : nodeReady?.status === 'False' && !blocked;
  if (isBlockedByNode && (unready || phase !== 'Running'))
    return createIssue('node', { reason: 'NodeNotReady', since: unready?.since ?? nodeReady?.since ?? null });
  if (blocked) {
    const blockingReason = classifyWaitingReason(blocked.waiting) ?? 'starting';
    return createIssue(blockingReason, {
      reason: blocked.waiting,
      message: blocked.waitingMessage,
      container: blocked,
    });
  }
  const restarting = podDetails.containers.find(
    ({ ready, running, restarts, lastExit }) => !ready && !running && restarts > 0 && lastExit?.code !== 0,
  );
  if (restarting && (waiting.length === 0 || restarting.init))
    return createIssue('crash', { reason: restarting.lastExit?.reason ?? 'Error', container: restarting });
  const initializing = podDetails.containers.find(({ init, running, ready }) => init && running && !ready);
  if (waiting.length > 0 && !initializing) {
    const blockingReason = getLatestBlockingReason(events);
    const [event] =
      blockingReason === 'volume' || blockingReason === 'sandbox' ? selectEventsForReason(events, blockingReason) : [];
    if (event && blockingReason) return createIssue(blockingReason, { reason: event.reason });
    return createIssue('starting', {
      reason: waiting[0]?.waiting ?? null,
      container: waiting[0] ?? null,
      isRoutine: true,
    });
  }
  // A Job's pod may run for as long as its work takes.
  if (findPodWorkload(cluster, snapshot)?.resource === 'jobs' || podDetails.containers.length === 0) return null;
  if (initializing) {
    const message = `${initializing.name ? `init container ${initializing.name}` : 'an init container'} has not finished`;
    return createIssue('starting', { reason: 'ContainersNotInitialized', message, isRoutine: true });
  }
  const failingContainer = podDetails.containers.find(({ init, ready }) => !init && ready === false);
  if (!unready && !failingContainer) return null;
  const endedContainer = podDetails.containers.find(
    ({ init, running, lastExit }) => !init && !running && lastExit !== null,
  );
  if (endedContainer) {
    const message = `${endedContainer.name ? `container ${endedContainer.name}` : 'a container'} has ended`;
    return createIssue('readiness', { reason: endedContainer.lastExit?.reason ?? null, message, isRoutine: true });
  }
  return createIssue('readiness', {
    reason: unready?.reason ?? 'ContainersNotReady',
    message: unready?.message ?? null,
    isRoutine: true,
  });
}

/** An age such as `5m` is rounded, so a pod can appear newer than its own Events. */
function mayBeAfterCreation(time: Micros, created: Micros): boolean {
  return time >= created - TIMESTAMP_TOLERANCE || time <= 0;
}

/**
 * Returns the Events for `blockingReason`, most informative first: a back-off only repeats an earlier error without its
 * cause.
 */
function selectEventsForReason(events: readonly ResolvedEvent[], blockingReason: PodBlockingReason): ResolvedEvent[] {
  const getRank = (event: ResolvedEvent) => Number(classifyPodEvent(event)?.givesCause);
  const matchingEvents = events.filter((event) => classifyPodEvent(event)?.blockingReason === blockingReason);
  return uniqueBy(
    matchingEvents.sort((a, b) => getRank(b) - getRank(a) || b.last - a.last),
    getRank,
  );
}

/** Returns the blocking reason of the latest Event that reports either a failure or progress. */
function getLatestBlockingReason(events: readonly ResolvedEvent[]): PodBlockingReason | null {
  const knownEvents = events.filter((event) => classifyPodEvent(event) !== null);
  const latest = knownEvents.reduce<ResolvedEvent | null>((a, b) => (a === null || b.last >= a.last ? b : a), null);
  return (latest && classifyPodEvent(latest)?.blockingReason) ?? null;
}

/** Returns issues for uncollected pods whose Events still report a blocking reason. */
export function findPodIssuesInEvents(cluster: ClusterModel): PodHealthIssue[] {
  const isUncollected = (object: ObjectKey) => {
    const collectedPods = getNamespacePods(cluster, object.namespace);
    // If a bundle has a namespace's pods, a pod that is not among them no longer exists.
    if (cluster.graph.isAbsent(object) || (cluster.assumesCompleteInput && collectedPods.length > 0)) return false;
    return !collectedPods.some((pod) => mayBeSameObject(pod.object, object)) && cluster.findSnapshot(object) === null;
  };
  const podEvents = (cluster.assumesCompleteInput ? cluster.collectedEvents : cluster.events).filter(
    ({ object }) => object.resource === 'pods',
  );
  const getCachedObjectId = memoize(getObjectId);
  return [...Map.groupBy(podEvents, ({ object }) => getCachedObjectId(object)).values()].flatMap((events) => {
    const { object } = events[0];
    if (!isUncollected(object)) return [];
    const isCrashLooping = selectEventsForReason(events, 'crash').some((event) => isEventRecurring(cluster, event));
    const blockingReason = isCrashLooping ? 'crash' : getLatestBlockingReason(events);
    if (blockingReason === null) return [];
    const matchingEvents = events.filter((event) => classifyPodEvent(event)?.blockingReason === blockingReason);
    const records = selectEventsForReason(events, blockingReason);
    const [primaryEvent] = records;
    if (
      primaryEvent === undefined ||
      (cluster.ignoresRoutineErrors && !matchingEvents.some((event) => isEventRecurring(cluster, event)))
    )
      return [];
    // Probes of a ready pod fail occasionally, so only frequent failures show that it is not ready.
    if (
      blockingReason === 'readiness' &&
      cluster.ignoresRoutineErrors &&
      primaryEvent.count < (getAge(cluster, primaryEvent.first).length ?? 0) / MINUTE
    )
      return [];
    return {
      object,
      snapshot: null,
      blockingReason,
      state: STATE_BY_BLOCKING_REASON[blockingReason],
      condition: blockingReason === 'scheduling' ? 'PodScheduled' : 'Ready',
      status: 'False',
      reason: classifyPodEvent(primaryEvent)?.reason ?? primaryEvent.reason,
      message: primaryEvent.message,
      since: findMin(matchingEvents.map(({ first }) => first)),
      // A single failed attempt does not show that the failure persists.
      isRoutine: matchingEvents.length === 1 && primaryEvent.count === 1,
      container: null,
      records,
    };
  });
}
