/** Intentional changes to the cluster. */

import type { Snapshot } from '../kubernetes/snapshot.ts';
import { findMax, uniqueBy } from '../util/collections.ts';
import { HOUR, type Micros, toDate } from '../util/time.ts';
import { type Change, createChange } from './changes/change.ts';
import { findConfigChanges } from './changes/config.ts';
import { findNodeChanges, findPoolRollouts } from './changes/nodes.ts';
import { findRevisionRollouts } from './changes/revisions.ts';
import { type ClusterModel, memoizePerCluster } from './cluster-model.ts';

/** An install that never completes stops explaining cluster activity after this duration. */
export const MAX_INSTALL_DURATION = 2 * HOUR;

/** Returns the changes in time order. Changes made by an install or an update are merged into it. */
export const getChanges = memoizePerCluster((cluster): Change[] => {
  const versions = findVersionChanges(cluster);
  const boundaries = versions.flatMap(({ from, to }) => [from, to ?? []].flat());
  const otherChanges = [
    ...findRevisionRollouts(cluster, boundaries),
    ...findPoolRollouts(cluster),
    ...findConfigChanges(cluster),
    ...findNodeChanges(cluster),
    ...findOperatorChanges(cluster),
  ];
  const independentChanges = otherChanges.filter((change) => {
    const parentChange = versions.find((version) => isPartOfVersionChange(change, version));
    parentChange?.interruptions.push(...change.interruptions);
    if (parentChange?.to === null)
      parentChange.lastProgressTime = Math.max(parentChange.lastProgressTime, change.lastProgressTime);
    return parentChange === undefined;
  });
  return [...versions, ...independentChanges].sort((a, b) => a.from - b.from);
});

function isPartOfVersionChange({ kind, from, to, actor }: Change, version: Change): boolean {
  // An update completes before its worker nodes have been updated.
  if (kind === 'rollout' && to === null && version.to !== null) return false;
  const isUserInitiated = (kind === 'operator' && version.kind === 'update') || (kind !== 'rollout' && actor !== null);
  // The installer creates the first objects shortly before the ClusterVersion.
  const start = version.kind === 'install' ? version.from - HOUR : version.from;
  const end = version.to ?? (version.kind === 'install' ? version.from + MAX_INSTALL_DURATION : Infinity);
  return from >= start && from <= end && !(isUserInitiated && from >= version.from);
}

/** The install and the updates, from the ClusterVersion's history. */
function findVersionChanges({ snapshots }: ClusterModel): Change[] {
  const clusterVersion = snapshots.find(({ history }) => history.length > 0);
  if (clusterVersion === undefined) return [];
  const { history, object } = clusterVersion;
  return history.flatMap(({ version, started, completed: to, state }, index): Change | [] => {
    const from = toDate(started);
    if (from === null) return [];
    const previous = history[index + 1];
    const description = previous ? `the update from ${previous.version} to ${version}` : `the install of ${version}`;
    const lastProgressTime = to ?? Math.max(from, findMax(snapshots.flatMap(getProgressTimes)));
    // An update restarts every apiserver and etcd member, even if the corresponding Events have expired.
    const downtime = { from, to: lastProgressTime };
    const summary = to !== null && state === 'Partial' ? `${description}, which did not complete` : description;
    return {
      ...createChange(previous ? 'update' : 'install', [{ time: from, record: clusterVersion }], summary),
      to,
      objects: [object],
      lastProgressTime,
      interruptions: [
        { kind: 'apiserver', node: null, ...downtime },
        { kind: 'etcd', ...downtime },
      ],
    };
  });
}

/** An operator sets `Progressing` when its update starts, and clears it on completion. */
function getProgressTimes({ kind, conditions }: Snapshot): Micros[] {
  if (kind !== 'ClusterOperator') return [];
  return conditions.flatMap(({ type, since }) => (type === 'Progressing' && since) || []);
}

/** Operators that the Operator Lifecycle Manager installed or upgraded. */
function findOperatorChanges({ snapshots }: ClusterModel): Change[] {
  // OLM copies a ClusterServiceVersion into each namespace that its operator watches.
  const versions = snapshots.filter(({ kind, reason }) => kind === 'ClusterServiceVersion' && reason !== 'Copied');
  return uniqueBy(versions, ({ object }) => `${object.namespace}/${object.name}`).flatMap((record): Change | [] => {
    const { object, created, phase, olm } = record;
    const from = toDate(created);
    if (from === null) return [];
    const phases = olm?.phases ?? [];
    // Only the latest phases are retained, so `Succeeded` ends the install only if the initial phase is present.
    const isHistoryComplete = phases[0]?.phase === 'Pending' && phases[0].reason === 'RequirementsUnknown';
    const succeeded = phases.find((entry) => entry.phase === 'Succeeded');
    const isDone = phase === 'Succeeded' || succeeded !== undefined;
    const to = isDone ? ((isHistoryComplete ? succeeded?.since : null) ?? from) : null;
    const replacesText = olm?.replaces ? `, which replaces ${olm.replaces}` : '';
    const summary = `${isDone ? 'OLM installed' : "OLM's install of"} ${object.name}${replacesText}`;
    const change = createChange('operator', [{ time: from, record }], summary);
    return { ...change, to, objects: [object], lastProgressTime: to ?? from };
  });
}
