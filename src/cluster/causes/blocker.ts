/** The result of the finders that explain why an object cannot be created, scheduled or started. */

import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import { isSimilarName } from '../../kubernetes/evaluate/similar-names.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Confidence } from '../../kubernetes/report.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { findPodWorkload } from '../graph/traversal.ts';
import type { SourceRecord } from '../records.ts';

export interface Blocker {
  /** Absent if the evidence shows that the state is permanent, but not which field is at fault. */
  diagnosis?: Diagnosis;
  confidence: Confidence;
  /** A clause that names the cause. It is equal for objects that one change would unblock. */
  headline: string;
  /** States both sides of the mismatch. If absent, the status message does. */
  explanation?: string;
  /** True if it can clear when other pods end. */
  dependsOnPods?: boolean;
  notes?: string[];
  help: string;
  records: SourceRecord[];
}

/** Returns the object that has the template of `pod`, which may also be a ReplicaSet: its workload, or else `pod` itself. */
export function findTemplateOwner(cluster: ClusterModel, pod: ObjectKey): ObjectKey {
  const snapshot = cluster.findSnapshot(pod);
  if (snapshot?.owners.length) return findPodWorkload(cluster, snapshot) ?? pod;
  if (snapshot && snapshot.form !== 'row') return pod;
  // Table rows and Events show no owners.
  const name =
    pod.resource === 'replicasets'
      ? (pod.name ?? '').replace(/-\w+$/, '')
      : stripGeneratedSuffix(pod.name ?? '').replace(/-\d{1,3}$/, '');
  const workloads = ['deployments', 'statefulsets', 'daemonsets'].map((resource) =>
    cluster.findSnapshot({ group: 'apps', resource, namespace: pod.namespace, name }),
  );
  return workloads.find(Boolean)?.object ?? pod;
}

/** Cites the manifest instead of `snapshot` if it is the only source of the spec field `path`. */
export function citeSpecField(snapshot: Snapshot, path: string, text: string): Snapshot {
  const { filledFrom } = snapshot;
  return citeSnapshot(filledFrom?.fields.includes(path) ? filledFrom.manifest : snapshot, null, text);
}

/** In a longer list, some name is similar to any other. */
const MAX_COMPARED_COUNT = 500;

/** Returns a note if an object beside the missing object `key` has a similar name. */
export function listSimilarNameNotes(cluster: ClusterModel, key: ObjectKey): string[] {
  const peers = getNamespaceSnapshots(cluster, key);
  const similar =
    peers.length > MAX_COMPARED_COUNT
      ? undefined
      : peers.find(({ object }) => isSimilarName(object.name, key.name ?? ''));
  return similar ? [`${similar.kind} ${similar.object.name} exists, and has a similar name`] : [];
}

const getSnapshotsByScope = memoizePerCluster(({ snapshots }) =>
  Map.groupBy(snapshots, ({ object }) => `${object.resource} ${object.namespace}`),
);

export function getNamespaceSnapshots(
  cluster: ClusterModel,
  { resource, namespace }: Pick<ObjectKey, 'resource' | 'namespace'>,
): readonly Snapshot[] {
  return getSnapshotsByScope(cluster).get(`${resource} ${namespace}`) ?? [];
}
