/** The objects whose faults can explain a failure to reach a Service, most direct first. */

import { listCalledServices } from '../../cluster/causes/callers.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import type { ConnectionFailure } from '../../cluster/connection-failures.ts';
import { getServiceBackends } from '../../cluster/services.ts';
import { isOnFailedNode } from '../../cluster/state/nodes.ts';
import { isPodReady } from '../../cluster/state/pods.ts';
import { createComponentKey, createNodeKey } from '../../kubernetes/node.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { filterMap } from '../../util/collections.ts';

/** Replicas fail alike, so a few of them lead to the cause. */
const MAX_POD_COUNT = 20;

const hasRestarted = ({ podDetails }: Snapshot) => podDetails?.containers.some(({ restarts }) => restarts > 0) === true;

function listFailedNodes(cluster: ClusterModel, pods: readonly Snapshot[]): ObjectKey[] {
  const names = filterMap(pods, (pod) => (isOnFailedNode(cluster, pod) ? pod.podDetails?.node : null));
  return [...new Set(names)].map(createNodeKey);
}

/** While `service` has a ready endpoint, a pod that never received connections explains no failure. */
export function listBackendObjects(cluster: ClusterModel, service: Snapshot): ObjectKey[] {
  const { pods, workloads, hasReadyEndpoint } = getServiceBackends(cluster, service);
  const allPods = pods.length > 0 ? pods : workloads.flatMap((workload) => workload.pods);
  const suspects = allPods.filter((pod) => hasRestarted(pod) || (!hasReadyEndpoint && !isPodReady(pod)));
  const owners = hasReadyEndpoint ? [] : workloads.map(({ object }) => object);
  const replicaSets = owners
    .flatMap((owner) => cluster.graph.getDependents(owner))
    .filter(({ resource }) => resource.startsWith('replica'));
  return [
    service.object,
    ...suspects.slice(0, MAX_POD_COUNT).map(({ object }) => object),
    ...owners,
    ...replicaSets,
    ...listFailedNodes(cluster, allPods),
  ];
}

/** The client's node routes its connections to cluster IPs. A client also logs the errors of the workloads it calls. */
export function listClientNodeObjects(
  cluster: ClusterModel,
  { client, service, signals }: Pick<ConnectionFailure, 'client' | 'signals'> & { service?: Snapshot | undefined },
): ObjectKey[] {
  const pods = signals.flatMap((signal) => signal.pods);
  const calleePods = listCalledServices(cluster, client)
    .flatMap((called) => getServiceBackends(cluster, called).workloads)
    .flatMap((callee) => (service && listCalledServices(cluster, callee).includes(service) ? callee.pods : []));
  const nodes = new Set(filterMap([...pods, ...calleePods], ({ podDetails }) => podDetails?.node));
  return [...Array.from(nodes, (node) => createComponentKey('kube-proxy', node)), ...listFailedNodes(cluster, pods)];
}
