/** Services, the workloads behind them, and the Service that an address denotes. */

import { type Address, listServiceCandidates } from '../kubernetes/evaluate/addresses.ts';
import { LabelIndex, toSelector } from '../kubernetes/evaluate/selectors.ts';
import { SimilarNameIndex } from '../kubernetes/evaluate/similar-names.ts';
import { DATABASE_PORTS } from '../kubernetes/failure-messages.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import { getKnownLabels, type Snapshot } from '../kubernetes/snapshot.ts';
import type { Labels } from '../kubernetes/spec.ts';
import { filterMap, memoize } from '../util/collections.ts';
import { type ClusterModel, memoizePerCluster } from './cluster-model.ts';
import { findPodWorkload, getBackingPods } from './graph/traversal.ts';
import { getNamespacePods, getSnapshots } from './snapshots.ts';
import { hasPodEnded, isPodReady } from './state/pods.ts';

/** A workload or a standalone pod. */
export interface Workload {
  object: ObjectKey;
  /** The workload itself if it was collected with its template, or else one of its pods. */
  snapshot: Snapshot;
  /** The labels of its template. */
  labels?: Labels;
  /** Those that have not ended. */
  pods: readonly Snapshot[];
  readyCount: number;
}

export interface ServiceBackends {
  /** The selected pods that have not ended. */
  pods: readonly Snapshot[];
  /** The workloads whose template the selector matches. */
  workloads: readonly Workload[];
  /** Its Endpoints and EndpointSlices. */
  endpoints: Snapshot[];
  /** Null if the input shows neither its endpoints nor its pods. */
  hasReadyEndpoint: boolean | null;
}

const WORKLOAD_RESOURCES = ['deployments', 'statefulsets', 'daemonsets', 'deploymentconfigs'];

const isActivePod = (pod: Snapshot) => !hasPodEnded(pod) && pod.deleting === null;

export function createServiceKey(namespace: string | null, name: string): ObjectKey {
  return { group: '', resource: 'services', namespace, name };
}

/** False for a headless or an ExternalName Service, whose clients connect to the backends directly. */
export function isProxiedService({ spec: { service } }: Snapshot): boolean {
  return service !== undefined && service.clusterIP !== 'None' && service.type !== 'ExternalName';
}

export function isDatabaseService({ spec }: Snapshot): boolean {
  return spec.service?.ports?.some(({ port }) => DATABASE_PORTS.has(port)) === true;
}

function createWorkload(object: ObjectKey, snapshot: Snapshot, allPods: readonly Snapshot[]): Workload {
  const pods = allPods.filter(isActivePod);
  const labels = snapshot.podDetails ? getKnownLabels(snapshot) : snapshot.spec.workload?.templateLabels;
  const readyCount = pods.length > 0 ? pods.filter(isPodReady).length : (snapshot.replicas?.ready ?? 0);
  return { object, snapshot, pods, readyCount, ...(labels && { labels }) };
}

const getWorkloadLookup = memoizePerCluster((cluster) => {
  const collected = Map.groupBy(
    WORKLOAD_RESOURCES.flatMap((resource) => getSnapshots(cluster, resource)),
    ({ object }) => object.namespace,
  );
  return memoize((namespace: string) => {
    const workloads = (collected.get(namespace) ?? []).map((snapshot) => {
      const pods = getBackingPods(cluster, snapshot.object);
      return createWorkload(snapshot.object, snapshot.spec.pod ? snapshot : (pods[0] ?? snapshot), pods);
    });
    const ownedPods = new Set(workloads.flatMap(({ pods }) => pods));
    const getOwner = (pod: Snapshot) => findPodWorkload(cluster, pod) ?? pod.object;
    const otherPods = getNamespacePods(cluster, namespace).filter((pod) => isActivePod(pod) && !ownedPods.has(pod));
    for (const pods of Map.groupBy(otherPods, (pod) => getObjectId(getOwner(pod))).values())
      workloads.push(createWorkload(getOwner(pods[0]), pods[0], pods));
    return {
      workloads,
      byLabels: new LabelIndex(workloads),
      byName: new Map(workloads.map((workload) => [workload.object.name, workload])),
    };
  });
});

export function listWorkloads(cluster: ClusterModel, namespace: string): readonly Workload[] {
  return getWorkloadLookup(cluster)(namespace).workloads;
}

export function findWorkload(cluster: ClusterModel, namespace: string | null, name: string | null) {
  return getWorkloadLookup(cluster)(namespace ?? '').byName.get(name);
}

const getServiceIndex = memoizePerCluster((cluster) => {
  const services = getSnapshots(cluster, 'services', '');
  return {
    byNamespace: Map.groupBy(services, ({ object }) => object.namespace),
    byName: Map.groupBy(services, ({ object }) => object.name),
    byClusterIp: new Map(services.map((service) => [service.spec.service?.clusterIP, service])),
    backends: new Map<Snapshot, ServiceBackends>(),
  };
});

export function listServices(cluster: ClusterModel, namespace: string): readonly Snapshot[] {
  return getServiceIndex(cluster).byNamespace.get(namespace) ?? [];
}

const getServiceNameIndex = memoizePerCluster((cluster) =>
  memoize((namespace: string) => new SimilarNameIndex(listServices(cluster, namespace), ({ object }) => object.name)),
);

export function listSimilarServices(cluster: ClusterModel, namespace: string, name: string): readonly Snapshot[] {
  return getServiceNameIndex(cluster)(namespace).listSimilar(name);
}

export function listServicesByName(cluster: ClusterModel, name: string): readonly Snapshot[] {
  return getServiceIndex(cluster).byName.get(name) ?? [];
}

/** Returns the Service whose cluster IP or DNS name is the host of `address`, for a client in `namespace`. */
export function findAddressService(cluster: ClusterModel, { host }: Address, namespace: string): Snapshot | undefined {
  return (
    getServiceIndex(cluster).byClusterIp.get(host) ??
    filterMap(listServiceCandidates(host, namespace), (candidate) => {
      const service = cluster.findSnapshot(createServiceKey(candidate.namespace, candidate.serviceName));
      // Only a headless Service has a DNS record for each pod.
      return service && candidate.hostname !== null && isProxiedService(service) ? null : service;
    })[0]
  );
}

export function getServiceBackends(cluster: ClusterModel, service: Snapshot): ServiceBackends {
  return getServiceIndex(cluster).backends.getOrInsertComputed(service, () => {
    const { object, spec } = service;
    const pods = getBackingPods(cluster, object).filter(isActivePod);
    const selector = spec.service?.selector;
    const workloads = selector
      ? getWorkloadLookup(cluster)(object.namespace).byLabels.select(toSelector(selector))
      : [];
    const dependencies = cluster.graph.getDependencies(object);
    const endpoints = dependencies
      .flatMap(({ reference, targets }) => (reference.type === 'endpoint' ? targets : []))
      .flatMap((key) => cluster.findSnapshot(key) ?? [])
      .filter((snapshot) => snapshot.spec.endpoints);
    const arePodsKnown = dependencies.some(
      ({ reference, status }) => reference.type === 'selector' && status !== 'notCollected',
    );
    const hasReadyPod = arePodsKnown ? pods.some(isPodReady) : null;
    const hasReadyEndpoint =
      endpoints.length > 0 ? endpoints.some((snapshot) => snapshot.spec.endpoints?.readyCount) : hasReadyPod;
    return { pods, workloads, endpoints, hasReadyEndpoint };
  });
}
