/** Traversals of the object graph. Where an object was not collected, they infer its edges from naming conventions. */
import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import { getMachineConfigAnnotation } from '../../kubernetes/node.ts';
import { getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import { getNamedTargets, type ReferenceType } from '../../kubernetes/reference.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { parseStaticPodName } from '../../kubernetes/static-pod.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';
import { getOwnerKey, listReferences } from './references.ts';

const TEMPLATE_HASH_PATTERN = /-[bcdfghjklmnpqrstvwxz2456789]{6,10}$/;
const MAX_OWNER_DEPTH = 6;
const WORKLOAD_RESOURCES = new Set(['deployments', 'daemonsets', 'statefulsets', 'deploymentconfigs', 'jobs']);

/** Returns the owner chain, direct owner first: a pod's ReplicaSet, then its Deployment. */
export function getOwners(cluster: ClusterModel, snapshot: Snapshot): ObjectKey[] {
  const owners: ObjectKey[] = [];
  for (let owned: Snapshot | null = snapshot; owned?.owners[0] && owners.length < MAX_OWNER_DEPTH;) {
    const { kind, name } = owned.owners[0];
    const owner = getOwnerKey(owned, owned.owners[0]);
    owners.push(owner);
    owned = cluster.findSnapshot(owner);
    // ReplicaSets are often not collected, but their names start with their Deployment's name.
    if (owned === null && kind === 'ReplicaSet' && TEMPLATE_HASH_PATTERN.test(name))
      owners.push({ ...owner, resource: 'deployments', name: name.replace(TEMPLATE_HASH_PATTERN, '') });
  }
  return owners;
}

/**
 * Returns the workload that owns `pod`, such as a Deployment. Null for a standalone pod, or if its owners are unknown.
 */
export function findPodWorkload(cluster: ClusterModel, pod: Snapshot): ObjectKey | null {
  const owners = getOwners(cluster, pod);
  return (
    owners.find(({ resource }) => WORKLOAD_RESOURCES.has(resource)) ??
    owners.find(({ resource }) => resource.startsWith('replica')) ??
    null
  );
}

/** Returns the name shared by the pod's replicas, such as `router-default` or `etcd`. */
export function getPodWorkloadName(cluster: ClusterModel, pod: Snapshot): string {
  const { namespace, name } = pod.object;
  return (
    findPodWorkload(cluster, pod)?.name ??
    parseStaticPodName(namespace, name)?.program ??
    stripGeneratedSuffix(name).replace(/-\d{1,3}$/, '')
  );
}

/** Returns the same id for all replicas of a workload. */
export function getPodWorkloadId(cluster: ClusterModel, pod: Snapshot): string {
  return `${pod.object.namespace}/${getPodWorkloadName(cluster, pod)}`;
}

const getPodsByWorkload = memoizePerCluster((cluster) =>
  Map.groupBy(getSnapshots(cluster, 'pods', ''), (pod) => getPodWorkloadId(cluster, pod)),
);

function getSelectedSnapshots({ graph }: ClusterModel, snapshot: Snapshot | null, resource: string): Snapshot[] {
  return (snapshot === null ? [] : listReferences(snapshot)).flatMap(({ target }) =>
    'matchLabels' in target && target.resource === resource ? graph.selectSnapshots(target) : [],
  );
}

/** Returns the pods that `object` selects. A workload or a CatalogSource need not have been collected. */
export function getBackingPods(cluster: ClusterModel, object: ObjectKey): readonly Snapshot[] {
  const { resource, namespace, name } = object;
  if (WORKLOAD_RESOURCES.has(resource)) return getPodsByWorkload(cluster).get(`${namespace}/${name}`) ?? [];
  if (resource !== 'catalogsources') return getSelectedSnapshots(cluster, cluster.findSnapshot(object), 'pods');
  const matchLabels = { 'olm.catalogSource': name ?? '' };
  return cluster.graph.selectSnapshots({ group: '', resource: 'pods', namespace, matchLabels, matchExpressions: [] });
}

/**
 * A node in a custom pool also has the label that the worker pool selects, so its desired configuration takes
 * precedence.
 */
export function getPoolNodes(cluster: ClusterModel, pool: Snapshot): Snapshot[] {
  const selectedNodes = new Set(getSelectedSnapshots(cluster, pool, 'nodes'));
  return getSnapshots(cluster, 'nodes', '').filter((node) => {
    const config = getMachineConfigAnnotation(node, 'desiredConfig');
    return config === null ? selectedNodes.has(node) : config.replace(/-[^-]*$/, '') === `rendered-${pool.object.name}`;
  });
}

/** Returns the objects reachable from `start` along references of `types`. Each follows the objects that it refers to. */
export function findReachableObjects(
  cluster: ClusterModel,
  start: ObjectKey,
  types: readonly ReferenceType[],
): ObjectKey[] {
  const visitedIds = new Set([getObjectId(start)]);
  const reachable: ObjectKey[] = [];
  const visit = (key: ObjectKey) => {
    const pods = types.includes('selector') ? getBackingPods(cluster, key).map(({ object }) => object) : [];
    const namedTargets = cluster.graph
      .getDependencies(key)
      .flatMap(({ reference, targets }) =>
        reference.type !== 'selector' && types.includes(reference.type) ? targets : [],
      );
    for (const target of [...pods, ...namedTargets]) {
      if (visitedIds.has(getObjectId(target))) continue;
      visitedIds.add(getObjectId(target));
      visit(target);
      reachable.push(target);
    }
  };
  visit(start);
  return reachable;
}

/** Returns the namespaces among the related objects of `operator`, and the one that is named after it. */
export function getOperatorNamespaces(cluster: ClusterModel, operator: ObjectKey): string[] {
  const relatedObjects = getNamedTargets(cluster.findSnapshot(operator)?.references ?? []);
  const namespaces = relatedObjects.flatMap(({ resource, name }) => (resource === 'namespaces' && name ? name : []));
  return [...new Set([...namespaces, `openshift-${operator.name}`])];
}

const getOperatorsByNamespace = memoizePerCluster((cluster) =>
  Map.groupBy(
    getSnapshots(cluster, 'clusteroperators').flatMap(({ object }) => getOperatorNamespaces(cluster, object)),
    (namespace) => namespace,
  ),
);

/** True if `namespace`, one of those of `operator`, is named after it or belongs to no other operator. */
export function isExclusiveNamespace(cluster: ClusterModel, operator: ObjectKey, namespace: string): boolean {
  return namespace === `openshift-${operator.name}` || getOperatorsByNamespace(cluster).get(namespace)?.length === 1;
}

/** True if `name` is a workload in one of `namespaces`. */
export function hasWorkload(cluster: ClusterModel, namespaces: readonly string[], name: string): boolean {
  return namespaces.some((namespace) =>
    ['deployments', 'daemonsets', 'statefulsets'].some(
      (resource) => cluster.findSnapshot({ group: 'apps', resource, namespace, name }) !== null,
    ),
  );
}
