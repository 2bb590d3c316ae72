import {
  formatClientName,
  getDistinctClientNames,
  isBuiltInComponent,
  isCommandClient,
  isHumanUser,
} from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating, OBJECT_PRECISION } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getOwners } from '../cluster/graph/traversal.ts';
import { isRewrite } from '../cluster/lifetimes/effects.ts';
import { findReplacedPods, type RemovalReason, type RemovedPod } from '../cluster/lifetimes/replacements.ts';
import { getLifetimes, type LifecycleEvent, type ObjectLifetime } from '../cluster/lifetimes.ts';
import { getNamespacePods } from '../cluster/snapshots.ts';
import { getReportedWrites } from '../cluster/writes/reported.ts';
import { type Actor, getWorkloadKey, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { createNodeKey } from '../kubernetes/node.ts';
import { formatObjectReference, getObjectId, mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { RowGroups } from '../store/table/groups.ts';
import {
  computeMedian,
  filterMap,
  findMostCommon,
  getLast,
  isNonEmpty,
  type NonEmpty,
  takeHeadAndTail,
  uniqueBy,
} from '../util/collections.ts';
import { formatDuration, formatList, pluralize, truncateText } from '../util/format-text.ts';
import { computeGaps, type Micros, SECOND, toDate, toSeconds } from '../util/time.ts';
import { findBusiestWindow, getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { formatFirstMember } from './combine.ts';
import { listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

export const objectChurn = defineRule({
  name: 'object-churn',
  title: "an object, or a workload's pods, repeatedly deleted or evicted and recreated",
  needs: ['audit', 'logs', 'events'],
  thresholds: {
    cycles: { default: 5, meaning: "how often the name, or an owner's pod, must be deleted and replaced" },
    windowSeconds: { default: 600, meaning: 'the window that must contain those cycles' },
  },
  chart: { rows: 'objects', focus: 'deletions' },
  hasParties: true,
  detect(cluster, { cycles, windowSeconds }): Diagnostic<NameChurn | PodChurn>[] {
    const window = windowSeconds * SECOND;
    const sameNameDiagnostics = findFrequentlyDeletedObjects(cluster, cycles).flatMap((object) => {
      const objectCycles = excludeRolloutCycles(cluster, object, findCycles(getLifetimes(cluster, object)));
      const churn = splitAtGaps(objectCycles, getTime, window)
        .filter((burst) => findBusiestWindow(burst, getTime, window).length >= cycles)
        .flat();
      return isNonEmpty(churn) ? createDiagnostic(cluster, object, churn) : [];
    });
    return [...sameNameDiagnostics, ...diagnosePodChurn(cluster, cycles, window)];
  },
  formatMessage(group, cluster) {
    const [first] = group;
    const { details } = first;
    const message = 'owner' in details ? formatPodChurn(details, first, cluster) : formatNameChurn(details, first);
    return formatFirstMember(group, message);
  },
});

interface NameChurn {
  object: ObjectKey;
  lastDeletion: LifecycleEvent;
  creator: Actor;
  period: Micros;
  isManual: boolean;
}

/** A delete and the following create of the same name. An object's first creation is not part of a cycle. */
interface Cycle {
  deletion: LifecycleEvent;
  creation: LifecycleEvent;
}

const getTime = ({ deletion }: Cycle) => deletion.time;

function findCycles(lifetimes: readonly ObjectLifetime[]): Cycle[] {
  return lifetimes.flatMap(({ deletions: [deletion] }, index) => {
    const creation = lifetimes[index + 1]?.creation;
    return deletion && creation ? { deletion, creation } : [];
  });
}

/** A StatefulSet's pod retains its name, so the one cycle that each change to the StatefulSet causes is excluded. */
function excludeRolloutCycles(cluster: ClusterModel, object: ObjectKey, cycles: Cycle[]): Cycle[] {
  const [, name] = object.resource === 'pods' ? (/^(.+)-\d+$/.exec(object.name ?? '') ?? []) : [];
  if (name === undefined) return cycles;
  const commands = cluster
    .getObjectWrites({ ...object, group: 'apps', resource: 'statefulsets', name })
    .filter((write) => isRewrite(write) && isCommandClient(write.actor));
  return cycles.filter(({ deletion }, index) => {
    const since = cycles[index - 1]?.deletion.time ?? -Infinity;
    return !commands.some(({ received }) => received > since && received <= deletion.time);
  });
}

function findFrequentlyDeletedObjects(cluster: ClusterModel, minCount: number): ObjectKey[] {
  const { requests } = cluster;
  const rows = requests.findRowIndexes('call', (call) => call.verb === 'delete' || call.subresource === 'eviction');
  const groups = new RowGroups(requests, 'object', rows);
  const auditedObjects = groups.ids
    .filter((id) => groups.getSize(id) >= minCount)
    .map((id) => requests.dictionaries.object.at(id));
  const reportedObjects = [...getReportedWrites(cluster).values()]
    .filter((writes) => writes.filter(({ verb }) => verb === 'delete').length >= minCount)
    .map(([{ object }]) => object);
  const namedObjects = filterMap([...auditedObjects, ...reportedObjects], (object) => (object?.name ? object : null));
  return uniqueBy(namedObjects, getObjectId);
}

function createDiagnostic(cluster: ClusterModel, object: ObjectKey, cycles: NonEmpty<Cycle>): Diagnostic<NameChurn> {
  const { deletion, creation } = getLast(cycles);
  const times = cycles.map(getTime);
  const [from, to] = [getTime(cycles[0]), Math.max(creation.time, deletion.time)];
  const period = cycles.length > 1 ? computeMedian(computeGaps(times)) : to - from;
  const ongoing = isStillRepeating(times, getInputEndTime(cluster, deletion.record));
  // The snapshot has the time of the last creation, but not its actor.
  const creator =
    cycles.findLast((cycle) => cycle.creation.record.type !== 'snapshot')?.creation.actor ?? creation.actor;
  const workloads = [deletion.actor, creator].map(getWorkloadKey);
  const isManual = isCommandClient(deletion.actor) && (isHumanUser(deletion.actor) || isCommandClient(creator));
  return {
    severity: isManual ? 'info' : 'warning',
    confidence: deletion.request === null ? 'likely' : 'proven',
    objects: [object],
    actors: [deletion.actor, creator],
    from,
    to,
    count: cycles.length,
    ongoing,
    details: { object, lastDeletion: deletion, creator, period, isManual },
    records: takeHeadAndTail(cycles, 2).flatMap((cycle) => [cycle.deletion.record, cycle.creation.record]),
    ...(workloads[0] !== '' && { group: workloads.join() }),
    traffic: {
      isActor: (actor) => workloads.includes(getWorkloadKey(actor)) || isBuiltInComponent(actor),
      isObject: (other) => mayBeSameObject(other, object),
    },
  };
}

function formatNameChurn(details: NameChurn, { from, to, count }: Diagnostic): Message {
  const { object, lastDeletion, creator, period, isManual } = details;
  const { actor: deleter, time } = lastDeletion;
  const isSameWorkload = getWorkloadKey(deleter) === getWorkloadKey(creator);
  const [deleterName, creatorName] = getDistinctClientNames(deleter, creator);
  const actionText = isSameWorkload
    ? `${formatClientName(deleter)} deleted and recreated it`
    : `${deleterName} deleted it and ${creatorName} recreated it`;
  const isSteady = Math.abs(period * (count - 1) - (time - from)) <= (time - from) / 4;
  const spanText = ` in ${formatDuration(to - from)}, ${isSteady ? `about every ${formatDuration(period)}` : 'in bursts'}`;
  return {
    headline: `${formatClientName(deleter)} ${isSameWorkload ? 'replaced' : 'deleted'} ${formatObjectReference(object)} ${pluralize(count, 'time')}`,
    summary: `${actionText} ${pluralize(count, 'time')}${to > from ? spanText : ''}.`,
    facts: { cycles: count, periodSeconds: toSeconds(period) },
    notes: listNotes(
      isManual && 'each delete was a command, so this may be intended',
      !isManual && !isSameWorkload && `${deleterName} and ${creatorName} disagree on whether it should exist`,
    ),
    help: getHelp(deleter, isSameWorkload),
  };
}

function getHelp(deleter: Actor, isSameWorkload: boolean): string {
  if (deleter.user?.endsWith(':generic-garbage-collector'))
    return 'check its ownerReferences: the garbage collector deletes an object whose owner is missing or in another namespace';
  return isSameWorkload
    ? 'update it in place, and only when it differs'
    : 'give the object one owner, or stop the deleter from pruning it';
}

/** An owner whose pods are continually removed and replaced under new names. */
interface PodChurn {
  owner: ObjectKey;
  pods: NonEmpty<RemovedPod>;
  /** The last removal with the most common reason and actor. */
  removal: RemovedPod;
  cycleTimes: Micros[];
}

const REMOVAL_MESSAGES: Record<RemovalReason, { remover?: string; verb: string; reasonText?: string; help: string }> = {
  taint: {
    remover: 'the taint manager',
    verb: 'deleted',
    reasonText: ', because their node has a NoExecute taint that they do not tolerate for long',
    help: 'remove the taint, or change the toleration: with `tolerationSeconds`, a pod is scheduled there and then deleted',
  },
  preemption: {
    remover: 'the scheduler',
    verb: 'deleted',
    reasonText: ', in preemption by pods of a higher priority',
    help: 'add capacity, or compare the PriorityClass of these pods with that of the pods that displace them',
  },
  'node-pressure': {
    remover: 'the kubelet',
    verb: 'evicted',
    help: "raise the pods' requests and limits for the exhausted resource, or free that resource on the node",
  },
  eviction: {
    verb: 'evicted',
    help: 'make the evictor and the scheduler agree on where the pods belong, or exempt the pods from eviction',
  },
  delete: {
    verb: 'deleted',
    help: "read the deleter's log for its reason; to remove the pods permanently, scale their owner down",
  },
};

function diagnosePodChurn(cluster: ClusterModel, minCount: number, window: Micros): Diagnostic<PodChurn>[] {
  return findReplacedPods(cluster, minCount).flatMap(({ owner, removed }) => {
    const pods = splitAtGaps(removed, getItemTime, window)
      .filter((run) => findBusiestWindow(getReplacementChain(run), getItemTime, window).length >= minCount)
      .flat();
    return isNonEmpty(pods) ? createPodDiagnostic(cluster, owner, pods) : [];
  });
}

/** Returns the pods that were each scheduled after the previous one's removal, unlike the pods of one drain. */
function getReplacementChain([first, ...laterPods]: NonEmpty<RemovedPod>): NonEmpty<RemovedPod> {
  const chain: NonEmpty<RemovedPod> = [first];
  for (const pod of laterPods) {
    const since = getLast(chain).time;
    if (pod.scheduled !== null && pod.scheduled > since - OBJECT_PRECISION && pod.time > since + OBJECT_PRECISION)
      chain.push(pod);
  }
  return chain;
}

function createPodDiagnostic(
  cluster: ClusterModel,
  owner: ObjectKey,
  pods: NonEmpty<RemovedPod>,
): Diagnostic<PodChurn> {
  const [first, last] = [pods[0], getLast(pods)];
  const reason = findMostCommon(pods, (pod) => pod.reason) ?? last.reason;
  const workload = findMostCommon(pods, (pod) => (pod.reason === reason ? getWorkloadKey(pod.actor) : null));
  const matchingPods = pods.filter(
    (pod) => pod.reason === reason && (pod.actor === UNKNOWN_ACTOR || getWorkloadKey(pod.actor) === workload),
  );
  const removal = matchingPods.findLast((pod) => pod.actor !== UNKNOWN_ACTOR) ?? matchingPods.at(-1) ?? last;
  const { actor, record } = removal;
  const cycleTimes = getReplacementChain(pods).map(getItemTime);
  const ongoing = isStillRepeating(cycleTimes, getInputEndTime(cluster, last.record));
  const snapshot = cluster.findSnapshot(owner);
  const objects = [...(snapshot === null ? [] : getOwners(cluster, snapshot).slice(0, 1)), owner];
  return {
    severity: isHumanUser(actor) && isCommandClient(actor) ? 'info' : 'warning',
    confidence: record.type === 'audit' ? 'proven' : 'likely',
    objects,
    actors: actor === UNKNOWN_ACTOR ? [] : [actor],
    from: first.time,
    to: last.time,
    count: matchingPods.length,
    ongoing,
    details: { owner, pods, removal, cycleTimes },
    records: takeHeadAndTail(matchingPods, 3).map((pod) => pod.record),
    traffic: {
      isActor: isBuiltInComponent,
      isObject: (object) => isOwnedPod(owner, object) || objects.some((key) => mayBeSameObject(key, object)),
    },
  };
}

function isOwnedPod(owner: ObjectKey, { resource, namespace, name }: ObjectKey): boolean {
  return resource === 'pods' && namespace === owner.namespace && (!name || name.startsWith(`${owner.name}-`));
}

function formatPodChurn(details: PodChurn, diagnostic: Diagnostic, cluster: ClusterModel): Message {
  const { owner, pods, removal, cycleTimes } = details;
  const { actor, reason, record } = removal;
  const { objects, count, from, to } = diagnostic;
  const { verb, reasonText = '', help, remover: component } = REMOVAL_MESSAGES[reason];
  const isUnnamed = actor === UNKNOWN_ACTOR || (isBuiltInComponent(actor) && component !== undefined);
  const remover = isUnnamed ? (component ?? 'a client') : formatClientName(actor);
  const lifetime = computeMedian(pods.flatMap(({ scheduled, time }) => (scheduled === null ? [] : time - scheduled)));
  const period = cycleTimes.length > 1 ? computeMedian(computeGaps(cycleTimes)) : 0;
  return {
    headline: `${remover} ${verb} ${pluralize(count, 'pod')} of ${formatObjectReference(objects[0] ?? owner)}`,
    summary: `${remover} ${verb} ${pluralize(count, 'of its pod')} in ${formatDuration(to - from)}${reasonText}, and they kept being replaced.`,
    facts: { cycles: cycleTimes.length, periodSeconds: toSeconds(period) },
    notes: listNotes(
      lifetime > 0 && `a pod typically lasted ${formatDuration(lifetime)} from being scheduled`,
      ...(reason === 'taint' ? formatTaintNotes(cluster, owner) : []),
      record.type === 'event' && reason !== 'taint' && `the last Event says: ${truncateText(record.message, 200)}`,
      count < pods.length && `${pluralize(pods.length - count, 'more pod')} ended for other reasons`,
    ),
    help,
    next: toDate(to) !== null ? ['timeline', `pods/${getLast(pods).pod.name}`, '-n', owner.namespace ?? ''] : undefined,
  };
}

function formatTaintNotes(cluster: ClusterModel, owner: ObjectKey): string[] {
  const nodes = getNamespacePods(cluster, owner.namespace).flatMap(
    ({ object, podDetails }) => (isOwnedPod(owner, object) && podDetails?.node) || [],
  );
  return [...new Set(nodes)].slice(0, 2).flatMap((node) => {
    const taints = cluster.findSnapshot(createNodeKey(node))?.node?.taints.map(({ key }) => key) ?? [];
    return taints.length === 0 ? [] : `its pods were last on ${node}, which is tainted with ${formatList(taints, 3)}`;
  });
}
