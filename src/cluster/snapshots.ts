/** Finds the collected objects by type. */

import type { ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { createManifestLookup } from '../store/manifests.ts';
import { type ClusterModel, memoizePerCluster } from './cluster-model.ts';

const getSnapshotsByResource = memoizePerCluster(({ snapshots }) =>
  Map.groupBy(snapshots, ({ object }) => object.resource),
);

const getSnapshotsByType = memoizePerCluster(({ snapshots }) =>
  Map.groupBy(snapshots, ({ object }) => `${object.resource}.${object.group}`),
);

/** Pass `group` if several API groups use the same `resource` name. */
export function getSnapshots(cluster: ClusterModel, resource: string, group?: string): readonly Snapshot[] {
  return (
    (group === undefined
      ? getSnapshotsByResource(cluster).get(resource)
      : getSnapshotsByType(cluster).get(`${resource}.${group}`)) ?? []
  );
}

const getManifestLookup = memoizePerCluster(({ manifests }) => createManifestLookup(manifests));

/** A manifest without a namespace matches `key` in any namespace. */
export function findManifest(cluster: ClusterModel, key: ObjectKey): Snapshot | null {
  return getManifestLookup(cluster)(key);
}

const getPodsByNamespace = memoizePerCluster((cluster) =>
  Map.groupBy(getSnapshots(cluster, 'pods', ''), ({ object }) => object.namespace),
);

export function getNamespacePods(cluster: ClusterModel, namespace: string | null): readonly Snapshot[] {
  return getPodsByNamespace(cluster).get(namespace ?? '') ?? [];
}

/** True if the other objects of the snapshot's resource were collected too. Insights collects only unhealthy pods. */
export function hasAllPeers({ assumesCompleteInput }: ClusterModel, { source }: Snapshot): boolean {
  return assumesCompleteInput && !/(?:^|\/)config\/pod\//.test(source.file);
}
