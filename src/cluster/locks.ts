/** Distinguishes locks, which are rewritten every few seconds by design, from objects that are rewritten by mistake. */

import { type Actor, getInstanceKey, getWorkloadKey } from '../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import { isPersistedWrite, isWriteVerb } from '../kubernetes/request.ts';
import { LEADER_ANNOTATION } from '../parse/objects/snapshot.ts';
import { RowGroups } from '../store/table/groups.ts';
import type { RequestRow } from '../store/table/row.ts';
import type { RequestTable } from '../store/table/table.ts';
import { computeMedian, filterMap } from '../util/collections.ts';
import { asObject } from '../util/json.ts';
import { computeGaps, MINUTE } from '../util/time.ts';
import { type ClusterModel, getObjectRows, memoizePerCluster } from './cluster-model.ts';

/** In the order in which the objects of a multi-lock are listed. */
export const LOCK_RESOURCES = ['leases', 'configmaps', 'endpoints'];

const APISERVER_IDENTITY_PATTERN = /^(?:kube-)?apiserver-[a-z\d-]{26,36}$/;
const LOCK_NAME_PATTERN =
  /(?:^|[-.])(?:lock|leader|election|leaderelection|lease)(?:$|[-.])|^[\da-f]{8}\.[a-z\d-]+\.[a-z]/;

/** Built-in Kubernetes and OpenShift locks whose names do not match `LOCK_NAME_PATTERN`. */
const BUILT_IN_LOCKS = new Set([
  'kube-system/cloud-controller-manager',
  'kube-system/cluster-autoscaler',
  'kube-system/kube-controller-manager',
  'kube-system/kube-scheduler',
  'openshift-cluster-version/version',
  'openshift-controller-manager/openshift-master-controllers',
  'openshift-kube-scheduler/kube-scheduler',
  'openshift-machine-config-operator/machine-config',
  'openshift-machine-config-operator/machine-config-controller',
  'openshift-ovn-kubernetes/ovn-kubernetes-master',
  'openshift-sdn/openshift-network-controller',
]);

/** The number of requests sampled to classify an object. */
const SAMPLE_SIZE = 64;
const MIN_PERIOD_COUNT = 4;
export const MAX_RENEWAL_PERIOD = 1.25 * MINUTE;

/** Returns the `namespace/name` of each lock named in a log, since most messages omit its kind. */
const getLoggedLockPaths = memoizePerCluster((cluster) => {
  const locks = filterMap(cluster.getClassifiedLogs('election'), ({ classification }) => classification.lock);
  return new Set(locks.map(getLockPath));
});

const getIsLockCache = memoizePerCluster(() => new Map<string, boolean>());

/** Groups request rows by object, for the resources that can be locks. Heartbeat Leases are excluded. */
export const getLockCandidateRows = memoizePerCluster(({ requests }) => {
  const mayBeLock = (object: ObjectKey | null) =>
    !!object?.name && LOCK_RESOURCES.includes(object.resource) && !isHeartbeatLease(object);
  return new RowGroups(requests, 'object', requests.findRowIndexes('object', mayBeLock));
});

/** True for any Lease, and for a ConfigMap or Endpoints used in a leader election. */
export function isLock(cluster: ClusterModel, object: ObjectKey): boolean {
  const { group, resource, name } = object;
  if (resource === 'leases') return group === null || group === 'coordination.k8s.io';
  if ((resource !== 'configmaps' && resource !== 'endpoints') || group || !name) return false;
  return getIsLockCache(cluster).getOrInsertComputed(getObjectId(object), () => isUsedAsLock(cluster, object));
}

/** Returns `namespace/name`, which is the same for both objects of a multi-lock. */
export function getLockPath({ namespace, name }: Pick<ObjectKey, 'namespace' | 'name'>): string {
  return `${namespace ?? ''}/${name ?? ''}`;
}

/** True for a Lease that signals the liveness of a kubelet or an apiserver, and is not used for an election. */
export function isHeartbeatLease({ namespace, name }: ObjectKey): boolean {
  const isControlPlane = namespace === 'kube-system' || namespace === 'openshift-kube-apiserver';
  return namespace === 'kube-node-lease' || (isControlPlane && APISERVER_IDENTITY_PATTERN.test(name ?? ''));
}

export function isNamedLikeLock(object: ObjectKey): boolean {
  return LOCK_NAME_PATTERN.test(object.name ?? '') || BUILT_IN_LOCKS.has(getLockPath(object));
}

/** Checks, in order: the snapshot, the user agent, a request body, and the name and timing of the writes. */
function isUsedAsLock(cluster: ClusterModel, object: ObjectKey): boolean {
  const snapshot = cluster.findSnapshot(object);
  if (snapshot?.lock) return true;
  const { requests } = cluster;
  const rows = getObjectRows(requests, () => getLockCandidateRows(cluster), object);
  const sample = sampleWrites(requests, rows);
  if (sample.some(({ actor }) => actor.userAgent?.endsWith('/leader-election'))) return true;

  const isLikelyLock = getLoggedLockPaths(cluster).has(getLockPath(object)) || isNamedLikeLock(object);
  const updates = sample.filter((write) => write.call.verb === 'update' && isPersistedWrite(write));
  const [first] = updates;
  // A leader-for-life lock is only ever created and deleted.
  if (first === undefined) return isLikelyLock && !sample.some(({ call }) => call.verb === 'patch');

  const body = first.bodies()?.request;
  if (body) return LEADER_ANNOTATION in asObject(asObject(asObject(body).metadata).annotations);
  if (!(isLikelyLock || isPeriodic(updates)) || !hasDistinctVersions(updates)) return false;
  if (isLikelyLock) return snapshot === null || updates.some(({ received }) => received < (snapshot.created ?? 0));
  const start = rows.indexOf(first.row);
  return snapshot === null && hasStandby(requests.getRequests(rows.subarray(start, start + SAMPLE_SIZE)), first.actor);
}

/** Returns up to `2 * SAMPLE_SIZE` writes, from the start and the end of `rows`. */
function sampleWrites(requests: RequestTable, rows: Uint32Array): RequestRow[] {
  const sample: RequestRow[] = [];
  const addIfWrite = (index: number) => {
    const request = requests.at(rows[index] ?? 0);
    if (isWriteVerb(request.call.verb)) sample.push(request);
  };
  let [front, back] = [0, rows.length];
  while (front < back && sample.length < SAMPLE_SIZE) addIfWrite(front++);
  while (front < back && sample.length < 2 * SAMPLE_SIZE) addIfWrite(--back);
  return sample.sort((a, b) => a.row - b.row);
}

/** Each renewal changes the object, so no two send the same resourceVersion. */
function hasDistinctVersions(updates: readonly RequestRow[]): boolean {
  const versions = updates.flatMap(({ resourceVersion }) => resourceVersion ?? []);
  return new Set(versions).size >= 0.75 * versions.length;
}

function isPeriodic(updates: readonly RequestRow[]): boolean {
  if (updates.length <= MIN_PERIOD_COUNT) return false;
  const gaps = computeGaps(updates.map(({ received }) => received));
  const period = computeMedian(gaps);
  const regularCount = gaps.filter((gap) => Math.abs(gap - period) <= period / 4).length;
  return period <= MAX_RENEWAL_PERIOD && regularCount >= 0.8 * gaps.length;
}

/** True if another replica of `writer` repeatedly reads the object without writing it. */
function hasStandby(requests: readonly RequestRow[], writer: Actor): boolean {
  const isSibling = (actor: Actor) =>
    actor !== writer &&
    getWorkloadKey(actor) === getWorkloadKey(writer) &&
    getInstanceKey(actor) !== getInstanceKey(writer);
  const siblingRequests = requests.filter(({ actor }) => isSibling(actor));
  const firstWriteIndex = siblingRequests.findIndex(({ call }) => call.verb !== 'get');
  return (firstWriteIndex === -1 ? siblingRequests.length : firstWriteIndex) >= MIN_PERIOD_COUNT;
}
