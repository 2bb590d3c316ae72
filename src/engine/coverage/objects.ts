/** Records which objects the input holds, so that `diff` can tell a deleted object from one that was not collected. */
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import type { ObjectCoverage } from '../../kubernetes/report.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { compareStrings } from '../../util/format-text.ts';

export function getObjectCoverage(cluster: ClusterModel): ObjectCoverage[] {
  const { incompleteFiles, listedNamespaces: listed } = cluster.graph.getListingCoverage();
  const unlisted = Map.groupBy(
    cluster.snapshots.filter(
      (snapshot) =>
        !listed.get(snapshot.object.resource)?.has(snapshot.object.namespace) &&
        hasStatus(snapshot) &&
        !incompleteFiles.has(snapshot.source.file),
    ),
    ({ object }) => object.resource,
  );
  return [...new Set([...listed.keys(), ...unlisted.keys()])].sort(compareStrings).map((resource) => ({
    resource,
    listedNamespaces: [...(listed.get(resource) ?? [])].sort(compareStrings),
    names: (unlisted.get(resource) ?? []).map(({ object }) => `${object.namespace}/${object.name}`),
  }));
}

function hasStatus({ isQuoted, conditions, phase, replicas }: Snapshot): boolean {
  return !isQuoted && (conditions.length > 0 || phase !== null || replicas !== null);
}
