/** Identifies the writes that a healthy cluster repeats indefinitely. */
import type { ObjectKey } from '../../kubernetes/object.ts';
import { SECOND } from '../../util/time.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { isLock } from '../locks.ts';

/** Resources of Kubernetes, OpenShift and well-known add-ons that exist only to be refreshed. */
const HEARTBEAT_RESOURCES = new Set([
  'apirequestcounts',
  'backupstoragelocations',
  'clusterkopfpeerings',
  'events',
  'kopfpeerings',
  'leasecandidates',
  'leases',
  'podnetworkconnectivitychecks',
  'verticalpodautoscalercheckpoints',
]);

const HEARTBEAT_OBJECTS = new Set([
  'configmaps/cluster-autoscaler-status',
  'endpoints/kubernetes',
  'endpointslices/kubernetes',
]);

/** Resources whose status holds a measurement or the time of the last poll. */
const HEARTBEAT_STATUSES = new Set([
  'catalogsources',
  'cronjobs',
  'horizontalpodautoscalers',
  'nodes',
  'scaledjobs',
  'scaledobjects',
  'verticalpodautoscalers',
]);

/** Checks only the resource and name, so it is cheap enough to run on every object. */
export function isHeartbeatObject({ resource, name }: ObjectKey): boolean {
  return HEARTBEAT_RESOURCES.has(resource) || HEARTBEAT_OBJECTS.has(`${resource}/${name}`);
}

/** No status is intentionally updated this often. */
const MIN_HEARTBEAT_PERIOD = SECOND / 2;

/** `period` is the typical interval between the writes, if known. */
export function isExpectedRewrite(
  cluster: ClusterModel,
  object: ObjectKey,
  subresource: string,
  period = Infinity,
): boolean {
  if (subresource === 'status' && HEARTBEAT_STATUSES.has(object.resource)) return period > MIN_HEARTBEAT_PERIOD;
  return isHeartbeatObject(object) || isLock(cluster, object);
}

const DERIVED_RESOURCES = new Set(['endpoints', 'endpointslices', 'jobs', 'replicasets']);

/** True for what Kubernetes' controllers write at each step of a rollout, for its whole duration. */
export function isRolloutDerivedWrite({ resource }: ObjectKey, subresource: string): boolean {
  return subresource !== '' || DERIVED_RESOURCES.has(resource);
}

const PROGRESS_GROUP_PATTERN = /^(?:config|operator|machineconfiguration)\.openshift\.io$|\.fluxcd\.io$/;

/** OpenShift's operators report each step of an update in these statuses, and Flux each step of every sync. */
export function isProgressStatusWrite({ group }: ObjectKey, subresource: string): boolean {
  return subresource === 'status' && PROGRESS_GROUP_PATTERN.test(group ?? '');
}
