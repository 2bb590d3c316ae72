/** Finds unhealthy nodes, excluding planned outages. */

import { createNodeKey, getMachineConfigAnnotation } from '../../kubernetes/node.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { uniqueBy } from '../../util/collections.ts';
import { sortByKey } from '../../util/sort.ts';
import { MINUTE, parseTimestamp } from '../../util/time.ts';
import { getChanges } from '../changes.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { affectsDependency } from '../dependency.ts';
import { getSnapshots } from '../snapshots.ts';
import { getIssuesForResource } from './health.ts';
import { getAge, type HealthIssue } from './health-issue.ts';

/** Bare metal can take this long to boot. A node that is down for longer did not recover from its update. */
const MAX_REBOOT_DURATION = 30 * MINUTE;
const REMOVAL_TAINT_PATTERN = /^ToBeDeletedByClusterAutoscaler$|^karpenter\.sh\/disrupt/;
const NETWORK_PLUGIN_POD_PATTERN =
  /^(?:rke2-)?(?:aws-node|antrea-agent|azure-cns|calico-node|canal|cilium|kindnet|kube-flannel|kube-ovn-cni|kube-router|multus|ovnkube-node|sdn|weave-net)(?:-ds)?-[a-z\d]{5}$/;
/** Matches a static pod operator's message about a control-plane node that is not ready. */
const NODE_NOT_READY_PATTERN =
  /node "([\w.-]+)" not ready since (\S+ \S+ [+-]\d{4})(?: \w+)? because (\w+) \(([^\n]*?)\)(?=$|\n|, node ")/g;

/** Returns each node's issues, most severe first, excluding planned reboots and removals. */
export const getNodeIssues = memoizePerCluster((cluster): HealthIssue[][] => {
  const nodeIssues = getIssuesForResource(cluster, 'nodes');
  const operatorIssues = findOperatorReportedIssues(cluster).filter(
    ({ object }) => !nodeIssues.some(([knownIssue]) => knownIssue?.object.name === object.name),
  );
  return [...nodeIssues, ...operatorIssues.map((issue) => [issue])].filter(
    ([worstIssue]) => worstIssue && !isPlannedOutage(cluster, worstIssue),
  );
});

const getIssuesByNodeName = memoizePerCluster((cluster) =>
  Map.groupBy(getNodeIssues(cluster).flat(), ({ object }) => object.name),
);

/** Returns the issues of all nodes by condition type, the earliest first. One with an unknown start precedes all others. */
export const getNodeIssuesByCondition = memoizePerCluster((cluster) =>
  Map.groupBy(
    sortByKey(getNodeIssues(cluster).flat(), ({ since }) => since ?? Number.MIN_SAFE_INTEGER),
    ({ condition }) => condition,
  ),
);

const getNetworkPodsByNodeName = memoizePerCluster((cluster) =>
  Map.groupBy(
    getSnapshots(cluster, 'pods', '').filter(({ object }) => NETWORK_PLUGIN_POD_PATTERN.test(object.name)),
    ({ podDetails }) => podDetails?.node,
  ),
);

/**
 * Returns the network plugin pods on a node that reports no network. They do not need the network, so the node does not
 * explain their issues.
 */
export function findNetworkPluginPods(cluster: ClusterModel, { object, condition, message }: HealthIssue): Snapshot[] {
  if (
    condition !== 'NetworkUnavailable' &&
    !/network (?:plugin )?(?:is )?not ready|NetworkPluginNotReady/i.test(message ?? '')
  )
    return [];
  return getNetworkPodsByNodeName(cluster).get(object.name) ?? [];
}

/** True if the pod's node has an issue that can explain the pod's issue. Pressure conditions only cause evictions. */
export function isOnFailedNode(cluster: ClusterModel, pod: Snapshot): boolean {
  const [worstIssue] = getIssuesByNodeName(cluster).get(pod.podDetails?.node ?? '') ?? [];
  if (worstIssue === undefined || worstIssue.condition.endsWith('Pressure')) return false;
  return !NETWORK_PLUGIN_POD_PATTERN.test(pod.object.name) || !findNetworkPluginPods(cluster, worstIssue).includes(pod);
}

function isPlannedOutage(cluster: ClusterModel, { object, snapshot, since, condition }: HealthIssue): boolean {
  const { from, length } = getAge(cluster, since);
  if (condition !== 'Ready' || (length ?? 0) > MAX_REBOOT_DURATION) return false;
  if (snapshot?.deleting || snapshot?.node?.taints.some(({ key }) => REMOVAL_TAINT_PATTERN.test(key))) return true;
  if (snapshot !== null && getMachineConfigAnnotation(snapshot, 'state') === 'Working') return true;
  const dependency = { kind: 'object', object, from, to: from } as const;
  // A cordon may be a reaction to the issue, but in that case it starts after the issue.
  return (
    since !== null &&
    getChanges(cluster).some(({ interruptions }) =>
      interruptions.some((interruption) => affectsDependency(interruption, dependency)),
    )
  );
}

function findOperatorReportedIssues(cluster: ClusterModel): HealthIssue[] {
  const issues = getSnapshots(cluster, 'clusteroperators').flatMap((operator) => {
    const { message } = operator.conditions.find(({ type }) => type === 'Degraded') ?? {};
    return Array.from(
      message?.matchAll(NODE_NOT_READY_PATTERN) ?? [],
      ([text, name = '', time = '', reason = null, detail = null]): HealthIssue => {
        const since = parseTimestamp(time);
        const isStatusUnknown = reason === 'NodeStatusUnknown';
        return {
          object: createNodeKey(name),
          snapshot: null,
          state: isStatusUnknown ? 'not reporting' : 'not ready',
          condition: 'Ready',
          status: isStatusUnknown ? 'Unknown' : 'False',
          reason,
          message: detail,
          since,
          isRoutine: false,
          records: [citeSnapshot(operator, since, text)],
        };
      },
    );
  });
  return uniqueBy(issues, ({ object }) => object.name).filter(({ object }) => cluster.findSnapshot(object) === null);
}
