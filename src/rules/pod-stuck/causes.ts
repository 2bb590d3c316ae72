/** Determines what a stuck pod waits for: a node, a claim, another pod or the end of a planned change. */

import { findQuotaBlockedObjects } from '../../cluster/causes/absence.ts';
import type { Blocker } from '../../cluster/causes/blocker.ts';
import { findClaimBlocker } from '../../cluster/causes/claims.ts';
import { findPodContainerCause } from '../../cluster/causes/containers.ts';
import { isWaitingForComponent } from '../../cluster/causes/runtime-dependencies.ts';
import { findRequiredNodes, findSchedulingBlocker } from '../../cluster/causes/scheduling.ts';
import { findDataBlocker, findImageBlocker } from '../../cluster/causes/startup.ts';
import type { Change } from '../../cluster/changes/change.ts';
import { getChanges } from '../../cluster/changes.ts';
import { TIMESTAMP_TOLERANCE } from '../../cluster/clock.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import type { Dependency } from '../../cluster/dependency.ts';
import { listReferences } from '../../cluster/graph/references.ts';
import { findPodWorkload } from '../../cluster/graph/traversal.ts';
import { getAge, type HealthIssue } from '../../cluster/state/health-issue.ts';
import { getNodeIssuesByCondition, isOnFailedNode } from '../../cluster/state/nodes.ts';
import { mayReleaseResources, type PodHealthIssue } from '../../cluster/state/pods.ts';
import { mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import { getNamedTargets } from '../../kubernetes/reference.ts';
import { parseStaticPodName } from '../../kubernetes/static-pod.ts';
import { findFirstIndex } from '../../util/collections.ts';
import { MINUTE, type Micros, SECOND } from '../../util/time.ts';
import { createCurrentDependencies, findChangeInProgress } from '../state-diagnostic.ts';

/** Maps each node condition to a pattern for its taint in the scheduler's message. */
const TAINT_PATTERNS: Record<string, RegExp> = {
  Ready: /node\.kubernetes\.io\/(?:unreachable|not-ready)|were not ready/,
  DiskPressure: /disk.pressure/,
  MemoryPressure: /memory.pressure/,
  PIDPressure: /pid.pressure/,
  NetworkUnavailable: /network.unavailable/,
};

/** The pods of a failed node are replaced after five minutes. */
const MAX_EVICTION_DELAY = 10 * MINUTE;

/** The maximum duration of a drain, a reboot and the restart of the node's pods. */
const MAX_DRAIN_DURATION = 30 * MINUTE;

export function findPodBlocker(cluster: ClusterModel, issue: PodHealthIssue): Blocker | null {
  const { object, blockingReason, message, container, snapshot } = issue;
  if (blockingReason === 'image') return findImageBlocker(cluster, issue);
  if (blockingReason === 'scheduling')
    return isWaitingForNode(cluster, issue) ? null : findSchedulingBlocker(cluster, object, message);
  const containerCause = snapshot && blockingReason !== 'node' ? findPodContainerCause(cluster, snapshot) : null;
  if (containerCause) return containerCause;
  const mayLackData =
    blockingReason === 'config' || blockingReason === 'volume' || container?.waiting === 'ContainerCreating';
  return mayLackData && blockingReason !== 'sandbox' ? findDataBlocker(cluster, issue) : null;
}

/** A conflict with other pods may clear within two of the scheduler's retries, which are at most 10 s apart. */
const MIN_CONTENTION_DURATION = 20 * SECOND;

/** True if `blocker` or that of a claim holds the pod, and the input shows nothing that is removing it. */
export function isPermanentlyBlocked(cluster: ClusterModel, issue: PodHealthIssue, blocker: Blocker | null): boolean {
  const { object, snapshot, blockingReason } = issue;
  if (snapshot === null) return false;
  if (blockingReason !== 'scheduling') return blocker !== null || isWaitingForComponent(cluster, snapshot);
  if (isWaitingForVolume(issue))
    return getNamedTargets(listReferences(snapshot), 'volume').some((key) => {
      const claim = cluster.findSnapshot(key);
      if (claim === null) return findQuotaBlockedObjects(cluster).some((absent) => mayBeSameObject(absent.object, key));
      return claim.phase === 'Pending' && findClaimBlocker(cluster, claim) !== null;
    });
  const isProvisioningNode = cluster
    .getObjectEvents(object)
    .some(({ reason }) => /^(?:TriggeredScaleUp|Nominated)$/.test(reason));
  if (blocker === null || isProvisioningNode) return false;
  if (!blocker.dependsOnPods) return true;
  if ((getAge(cluster, issue.since).length ?? Infinity) < MIN_CONTENTION_DURATION) return false;
  // Jobs queue for capacity.
  const workload = findPodWorkload(cluster, snapshot);
  return workload === null || (workload.resource !== 'jobs' && !mayReleaseResources(cluster, workload));
}

/** An update moves the platform's pods and takes nodes down, but never causes a missing image or Secret. */
export function findExplainingChange(
  cluster: ClusterModel,
  { object, blockingReason, message, since, isRoutine }: PodHealthIssue,
): Change | undefined {
  const isPlatform = object.namespace?.startsWith('openshift-');
  if (blockingReason !== 'scheduling')
    return isRoutine || isPlatform ? findChangeInProgress(cluster, since) : undefined;
  const isAnyDown = getNodeIssuesByCondition(cluster).has('Ready');
  const lacksNode = /unschedulable/.test(message ?? '') || (!isAnyDown && TAINT_PATTERNS.Ready?.test(message ?? ''));
  const change = lacksNode || isPlatform ? findChangeInProgress(cluster, since) : undefined;
  if (change !== undefined || !lacksNode) return change;
  const { from, to: now } = getAge(cluster, since);
  return getChanges(cluster).findLast(
    (candidate) =>
      candidate.kind === 'node' &&
      candidate.interruptions.length > 0 &&
      candidate.from <= from + TIMESTAMP_TOLERANCE &&
      now - candidate.from <= MAX_DRAIN_DURATION,
  );
}

export function isWaitingForNode(cluster: ClusterModel, issue: PodHealthIssue): boolean {
  return (
    issue.blockingReason === 'scheduling' && !isWaitingForVolume(issue) && findTaintedNodes(cluster, issue).length > 0
  );
}

/** True if every reason in the scheduler's message is a NotReady or unreachable taint. */
export function areAllNodesNotReady({ blockingReason, message }: PodHealthIssue): boolean {
  const reasons = message?.split(/(?:available:|,) \d+ /).slice(1) ?? [];
  return (
    blockingReason === 'scheduling' &&
    reasons.length > 0 &&
    reasons.every((reason) => TAINT_PATTERNS.Ready?.test(reason))
  );
}

function isWaitingForVolume({ blockingReason, message }: PodHealthIssue): boolean {
  return (
    blockingReason === 'volume' || (blockingReason === 'scheduling' && /persistentvolumeclaim/i.test(message ?? ''))
  );
}

export function getPodDependencies(cluster: ClusterModel, issue: PodHealthIssue): Dependency[] {
  const { blockingReason, snapshot, object } = issue;
  if (isWaitingForVolume(issue)) return createCurrentDependencies([object], ['volume']);
  if (blockingReason === 'scheduling') return createCurrentDependencies(findTaintedNodes(cluster, issue));
  if (!snapshot?.podDetails?.node || blockingReason === 'image' || blockingReason === 'config') return [];
  if (isOnFailedNode(cluster, snapshot)) return createCurrentDependencies([object], ['node']);
  // A guard pod's readiness probe checks the static pod that it is named after.
  const isGuard = parseStaticPodName(object.namespace, snapshot.object.name)?.program.endsWith('-guard');
  return createCurrentDependencies(isGuard ? [{ ...object, name: snapshot.object.name.replace('-guard-', '-') }] : []);
}

/** Returns the unhealthy nodes that the pod requires, or else those whose taint the scheduler's message names. */
function findTaintedNodes(cluster: ClusterModel, { snapshot, message, since }: PodHealthIssue): ObjectKey[] {
  const requiredNodes = snapshot ? findRequiredNodes(cluster, snapshot) : [];
  if (requiredNodes.length > 0) return requiredNodes;
  return Object.entries(TAINT_PATTERNS).flatMap(([condition, taint]) =>
    taint.test(message ?? '')
      ? findFittingNodes(getNodeIssuesByCondition(cluster).get(condition) ?? [], message ?? '', since)
      : [],
  );
}

/** A pod is linked to one cause, so a few candidates are enough however many nodes have failed. */
const MAX_CANDIDATE_NODE_COUNT = 8;

/**
 * Returns the first of `issues`, which are sorted by `since`, whose node could have taken the pod. The scheduler tests taints
 * first, so it names an unhealthy node also for a pod that no node could take.
 */
function findFittingNodes(issues: readonly HealthIssue[], message: string, since: Micros | null): ObjectKey[] {
  const hasPlacementConflict = /anti-affinity|free ports|topology spread|volume node affinity/.test(message);
  const hasUnmetRequirement = /Insufficient|affinity\/selector|node selector|node affinity/.test(message);
  const findIndexFrom = (time: Micros) =>
    findFirstIndex(issues.length, (index) => (issues[index]?.since ?? -Infinity) >= time);
  // Such a pod is known to fit only if it is the replacement of one that the node's failure evicted.
  const start =
    hasUnmetRequirement && !hasPlacementConflict ? findIndexFrom((since ?? Infinity) - MAX_EVICTION_DELAY) : 0;
  const end = findIndexFrom((since ?? Infinity) + MINUTE + 1);
  return issues.slice(start, Math.min(end, start + MAX_CANDIDATE_NODE_COUNT)).map(({ object }) => object);
}
