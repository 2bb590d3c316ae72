/** Finds pods with generated names that were removed by something other than their owner, which then replaced them. */

import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { filterMap, type NonEmpty, uniqueBy } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';
import type { ClusterModel, ResolvedEvent } from '../cluster-model.ts';
import type { SourceRecord } from '../records.ts';
import { isController, isDeletion } from './effects.ts';

export type RemovalReason = 'taint' | 'preemption' | 'node-pressure' | 'eviction' | 'delete';

export interface RemovedPod {
  pod: ObjectKey;
  /** When the pod was bound to a node, which is the first record that names it. Null for a pod older than the input. */
  scheduled: Micros | null;
  time: Micros;
  actor: Actor;
  reason: RemovalReason;
  record: SourceRecord;
}

export interface Replacements {
  /** The controller whose name is the prefix of the pods' names. */
  owner: ObjectKey;
  /** In time order. */
  removed: NonEmpty<RemovedPod>;
}

const GENERATED_NAME_PATTERN = /^(.+)-[bcdfghjklmnpqrstvwxz2456789]{5}$/;
const OWNER_TYPES = [
  { group: 'apps', resource: 'replicasets' },
  { group: 'apps', resource: 'daemonsets' },
  { group: '', resource: 'replicationcontrollers' },
  { group: 'batch', resource: 'jobs' },
];
/** These remove pods that are no longer desired. The DaemonSet controller is omitted: it also removes failed pods. */
const SCALE_DOWN_CONTROLLERS = [
  'replicaset-controller',
  'replication-controller',
  'job-controller',
  'generic-garbage-collector',
  'pod-garbage-collector',
  'namespace-controller',
];
const EVENT_REASONS = new Map<string, RemovalReason>([
  ['TaintManagerEviction', 'taint'],
  ['Preempted', 'preemption'],
  ['Evicted', 'node-pressure'],
]);

/** Returns one entry for each owner with at least `minPodCount` removed pods. */
export function findReplacedPods(cluster: ClusterModel, minPodCount: number): Replacements[] {
  const deletions = cluster.requests
    .findRequests('call', ({ verb, subresource }) => verb === 'delete' || subresource === 'eviction')
    .filter((request) => request.object?.resource === 'pods' && isDeletion(request));
  const auditedPods = filterMap(
    uniqueBy(deletions, ({ object }) => object),
    parseRemovalRequest,
  );
  const eventPods = filterMap(cluster.events, parseRemovalEvent);
  const reasons = new Map(eventPods.map(({ pod, reason }) => [getObjectId(pod), reason]));
  const pods = uniqueBy([...auditedPods, ...eventPods], ({ pod }) => getObjectId(pod));
  const getOwnerName = ({ name }: ObjectKey) => GENERATED_NAME_PATTERN.exec(name ?? '')?.[1] ?? name;
  const byOwner = Map.groupBy(pods, ({ pod }) => `${pod.namespace}/${getOwnerName(pod)}`);
  return [...byOwner.values()].flatMap((removed) => {
    const owner = removed.length < Math.max(minPodCount, 2) ? undefined : findPodOwner(cluster, removed[0].pod);
    if (owner === undefined) return [];
    for (const removedPod of removed) {
      removedPod.scheduled = findScheduleTime(cluster, removedPod.pod);
      removedPod.reason = reasons.get(getObjectId(removedPod.pod)) ?? removedPod.reason;
    }
    return { owner, removed: removed.sort((a, b) => a.time - b.time) };
  });
}

function parseRemovalRequest(record: RequestRow): RemovedPod | null {
  const { object: pod, actor, call, received: time } = record;
  // A kubelet only completes a deletion that another client started.
  const isRoutine =
    actor.user?.startsWith('system:node:') || SCALE_DOWN_CONTROLLERS.some((name) => isController(actor, name));
  if (pod === null || isRoutine) return null;
  const isByTaint = isController(actor, 'node-controller') || isController(actor, 'taint-eviction-controller');
  const deleteReason = isByTaint ? 'taint' : actor.user === 'system:kube-scheduler' ? 'preemption' : 'delete';
  const reason = call.subresource === 'eviction' ? 'eviction' : deleteReason;
  return { pod, scheduled: null, time, actor, reason, record };
}

function parseRemovalEvent(record: ResolvedEvent): RemovedPod | null {
  const reason = EVENT_REASONS.get(record.reason);
  if (reason === undefined || record.object.resource !== 'pods' || record.message.startsWith('Cancelling')) return null;
  return { pod: record.object, scheduled: null, time: record.first, actor: UNKNOWN_ACTOR, reason, record };
}

/** Pods without an owning workload, such as a pipeline's, are each created for a single task. */
function findPodOwner(cluster: ClusterModel, { namespace, name: pod }: ObjectKey): ObjectKey | undefined {
  const name = GENERATED_NAME_PATTERN.exec(pod ?? '')?.[1] ?? '';
  const knownOwner = OWNER_TYPES.map((type) => ({ ...type, namespace, name })).find(
    (owner) => cluster.getCatalog().findCandidates(owner).length > 0 || cluster.getObjectEvents(owner).length > 0,
  );
  const hasTemplateHash = /-[bcdfghjklmnpqrstvwxz2456789]{8,10}$/.test(name);
  return knownOwner ?? (hasTemplateHash ? { group: 'apps', resource: 'replicasets', namespace, name } : undefined);
}

function findScheduleTime(cluster: ClusterModel, pod: ObjectKey): Micros | null {
  const writes = cluster.getObjectWrites(pod);
  const request = writes.find(({ call }) => call.verb === 'create' && call.subresource !== 'eviction');
  return request?.received ?? cluster.getObjectEvents(pod).find(({ reason }) => reason === 'Scheduled')?.first ?? null;
}
