import { isRestartCause } from '../cluster/causes/containers.ts';
import { getRuntimeDependencies, isWaitingForComponent } from '../cluster/causes/runtime-dependencies.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster/cluster-model.ts';
import { findPodWorkload, getPodWorkloadName } from '../cluster/graph/traversal.ts';
import { getPodIdentity } from '../cluster/identity.ts';
import { getSnapshots, hasAllPeers } from '../cluster/snapshots.ts';
import { exceedsMinDuration } from '../cluster/state/health-issue.ts';
import { getNodeIssues } from '../cluster/state/nodes.ts';
import {
  findPodIssue,
  findPodIssuesInEvents,
  hasReadyReplica,
  mayReleaseResources,
  type PodHealthIssue,
} from '../cluster/state/pods.ts';
import { stripGeneratedSuffix } from '../kubernetes/actor.ts';
import type { Diagnosis } from '../kubernetes/diagnosis.ts';
import { parseSchedulerMessage } from '../kubernetes/evaluate/scheduler-message.ts';
import type { PodBlockingReason } from '../kubernetes/pod-status.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import {
  areAllNodesNotReady,
  findExplainingChange,
  findPodBlocker,
  getPodDependencies,
  isPermanentlyBlocked,
  isWaitingForNode,
} from './pod-stuck/causes.ts';
import { formatNamedObject, listNotes, normalizeMessage } from './state-messages.ts';
import { defineStateRule } from './state-rule.ts';

const HELP: Record<PodBlockingReason, string> = {
  scheduling:
    'add node capacity, or relax the resource request, selector, affinity or toleration that excludes the nodes',
  image:
    "the kubelet cannot pull an image: check its name and tag, the pod's imagePullSecrets, and that the node can reach the registry",
  volume: 'create the missing Secret or ConfigMap, or check the PersistentVolumeClaim, its volume and the CSI driver',
  sandbox: "check the network plugin's pod and the container runtime on the node",
  config: 'create the missing Secret, ConfigMap or key, or fix the reference or setting in the pod template',
  starting: "check the pod's Events, and the logs of its init containers",
  readiness: 'check the log of the container that is not ready, and the response of its readiness probe',
  node: 'restore the node, or delete it so that its pods are recreated on other nodes',
  crash: '',
};

const NOT_READY_HELP = 'all nodes are tainted as NotReady or unreachable: check their machines and kubelets';

const CLAIM_HELP = 'it can be scheduled once its PersistentVolumeClaim is bound';

const COMPONENT_HELP = 'it proceeds once the component that is down runs again';

const WAITING_HELP = 'it can be scheduled once the unavailable node is back; until then, add an equivalent node';

/** Matches failures of the registry or the network path to it, which affect every image. */
const REGISTRY_FAILURE_PATTERN =
  /no such host|i\/o timeout|connection refused|x509|toomanyrequests|network is unreachable|\b50[23] /;

interface StuckPod extends PodHealthIssue {
  workload: string;
  /** True if the workload has no ready pod. */
  isDown: boolean;
  /** True if the pod may still be starting normally. */
  isTransient: boolean;
  /** True if only a change can unblock the pod, so that no minimum duration applies. */
  isPermanent: boolean;
}

export const podStuck = defineStateRule<StuckPod>({
  name: 'pod-stuck',
  title: 'a pod that is Pending, in ImagePullBackOff or not ready',
  lastingSeconds: { default: 300, meaning: 'how long a pod must be stuck; below this the severity is info' },
  joinsSeverities: true,
  findIssues(cluster, minDuration) {
    const snapshotIssues = getSnapshots(cluster, 'pods', '').flatMap((pod) => findPodIssue(cluster, pod) ?? []);
    const unhealthyNodes = new Set(getNodeIssues(cluster).map(([worstIssue]) => worstIssue?.object.name));
    const diagnoses = new Map<string, Diagnosis>();
    return [...snapshotIssues, ...findPodIssuesInEvents(cluster)].flatMap((issue) => {
      const { blockingReason, snapshot, isRoutine, container, since, message } = issue;
      const node = snapshot?.podDetails?.node;
      if (blockingReason === 'crash' || (blockingReason === 'node' && !unhealthyNodes.has(node))) return [];
      const blocker = findPodBlocker(cluster, issue);
      // A container that keeps restarting is reported as a crash, also while it runs.
      const isRestarting = snapshot?.podDetails?.containers.some(
        ({ ready, restarts }) => !ready && isRestartCause(blocker, restarts),
      );
      if (blockingReason === 'readiness' && isRestarting) return [];
      const isPermanent = isPermanentlyBlocked(cluster, issue, blocker);
      if (!isPermanent && isSurgePod(cluster, issue, minDuration)) return [];
      const isTransient =
        !isPermanent && (isRoutine || snapshot === null) && !exceedsMinDuration(cluster, issue, minDuration);
      if (isTransient && blockingReason === 'starting' && container !== null && since !== null) return [];
      const stuckPod = {
        ...issue,
        state: blockingReason === 'node' ? `not ready on ${node}` : issue.state,
        message: message && stripPreemptionText(message),
        workload: getIssueWorkloadName(cluster, issue),
        isDown: hasNoReadyPod(cluster, issue),
        isTransient,
        isPermanent,
        blocker,
      };
      if (!blocker?.diagnosis) return stuckPod;
      // Workloads with one cause are one finding, whose diagnosis names the first of them.
      const diagnosis = diagnoses.getOrInsert(getCauseKey(cluster, stuckPod), blocker.diagnosis);
      return { ...stuckPod, blocker: { ...blocker, diagnosis } };
    });
  },
  classifyIssue(cluster, issue) {
    const { object, blockingReason, isDown, isTransient, isPermanent } = issue;
    const during = findExplainingChange(cluster, issue);
    return {
      severity: isDown ? 'error' : 'warning',
      ...(isPermanent && { minDuration: 0 }),
      during,
      // A drain is planned, but is not meant to leave a workload without a pod.
      severityInChange: during?.kind === 'node' && isDown ? 'warning' : 'info',
      isRoutine: isTransient,
      identities: [`${getPodIdentity(object.namespace, object.name ?? '')} ${blockingReason}`],
      dependencies: [
        ...getPodDependencies(cluster, issue),
        ...(issue.snapshot && !issue.blocker ? getRuntimeDependencies(cluster, issue.snapshot) : []),
      ],
      group: `${blockingReason} ${getCauseKey(cluster, issue)}`,
    };
  },
  formatSubject: ({ object }) => formatNamedObject('pod', object.name),
  describeIssue(cluster, issue, { facts: { reason, seconds } }) {
    const { object, snapshot, blockingReason, state, workload, isDown } = issue;
    const needsNode = isWaitingForNode(cluster, issue) || findExplainingChange(cluster, issue)?.kind === 'node';
    return {
      facts: { reason, seconds, state, workloads: [workload], down: isDown ? [workload] : [] },
      notes: listNotes(
        isDown && workload !== object.name && formatOutageNote([workload]),
        formatReplacementNote(issue),
        !snapshot && 'the Pod itself was not collected, so this is based on its Events',
      ),
      help:
        snapshot && isWaitingForComponent(cluster, snapshot)
          ? COMPONENT_HELP
          : needsNode
            ? WAITING_HELP
            : areAllNodesNotReady(issue)
              ? NOT_READY_HELP
              : isWaitingForClaim(issue)
                ? CLAIM_HELP
                : HELP[blockingReason],
      next: getNextCommand(cluster, issue),
    };
  },
  describeIssues(issues, first) {
    const workloads = [...new Set(issues.map(({ workload }) => workload))];
    const down = [...new Set(issues.flatMap(({ workload, isDown }) => (isDown ? workload : [])))];
    const stateCount = new Set(issues.map(({ state }) => state)).size;
    const state = stateCount > 1 && first.reason === 'NodeNotReady' ? `not ready on ${stateCount} nodes` : first.state;
    return {
      subject: pluralize(issues.length, workloads.length === 1 ? `${first.workload} pod` : 'pod'),
      state,
      facts: { state, workloads, down },
      notes: listNotes(down.length > 0 && formatOutageNote(down), issues.map(formatReplacementNote).find(Boolean)),
    };
  },
});

function formatOutageNote(workloads: readonly string[]): string {
  return `${formatList(workloads, 4)} ${workloads.length === 1 ? 'has' : 'have'} no ready pod`;
}

function formatReplacementNote({ snapshot, object }: PodHealthIssue): string | null {
  return snapshot?.deleting
    ? `a StatefulSet does not replace ${object.name} until its node confirms that it is gone`
    : null;
}

/**
 * True for a new pod of a rollout within its deadline that exceeds the desired replicas or has only just begun to wait
 * for the capacity that old pods hold.
 */
function isSurgePod(cluster: ClusterModel, issue: PodHealthIssue, minDuration: number): boolean {
  const { snapshot, blockingReason } = issue;
  const key = snapshot && findPodWorkload(cluster, snapshot);
  const { replicas, conditions = [] } = (key && cluster.findSnapshot(key)) ?? {};
  const isRolling = conditions.some(
    ({ type, status, reason }) => type === 'Progressing' && status === 'True' && reason !== 'NewReplicaSetAvailable',
  );
  if (!key || !isRolling || !replicas) return false;
  return (
    replicas.ready >= replicas.desired ||
    (blockingReason === 'scheduling' &&
      mayReleaseResources(cluster, key) &&
      !exceedsMinDuration(cluster, issue, minDuration))
  );
}

function getIssueWorkloadName(cluster: ClusterModel, { snapshot, object }: PodHealthIssue): string {
  return snapshot && !isStandalonePod(snapshot)
    ? getPodWorkloadName(cluster, snapshot)
    : stripGeneratedSuffix(object.name ?? '');
}

/** Returns the same key for pods that the same fix would unblock. */
function getCauseKey(cluster: ClusterModel, issue: StuckPod): string {
  return `${issue.blocker?.headline ?? ''} ${getMessageKey(cluster, issue)}`;
}

function getMessageKey(cluster: ClusterModel, issue: StuckPod): string {
  const { blockingReason, object, container } = issue;
  const message = (issue.message ?? '').replaceAll(object.name || '\0', '');
  const workload = `${object.namespace}/${issue.workload}`;
  // These are linked to their node as the cause, which separates the pods of nodes that failed in different ways.
  if (blockingReason === 'node' || isWaitingForNode(cluster, issue)) return '';
  if (message === '' || blockingReason === 'readiness' || blockingReason === 'starting') return workload;
  if (blockingReason === 'scheduling')
    return normalizeMessage(message) + (/PersistentVolumeClaim|persistentvolumeclaim/.test(message) ? workload : '');
  if (blockingReason === 'sandbox') return normalizeMessage(message.split(': ').at(-1) ?? message);
  if (blockingReason !== 'image') return `${object.namespace} ${normalizeMessage(message)}`;
  const image = /image \\?"([^"\\]+)/.exec(message)?.[1] ?? container?.image ?? workload;
  const failure = REGISTRY_FAILURE_PATTERN.exec(message)?.[0];
  return failure ? `${image.split('/')[0]} ${failure}` : image;
}

/** The preemption part of the message only repeats the constraints. */
function stripPreemptionText(message: string): string {
  return message.replace(/\s*(?:no new claims to deallocate, )?preemption: .*/s, '');
}

/** True only if the input would contain a ready replica if there were one. */
function hasNoReadyPod(cluster: ClusterModel, { snapshot }: PodHealthIssue): boolean {
  if (snapshot === null) return false;
  const key = findPodWorkload(cluster, snapshot);
  const replicas = key && cluster.findSnapshot(key)?.replicas;
  if (key?.resource === 'jobs' || hasReadyReplica(cluster, snapshot)) return false;
  if (replicas) return replicas.ready === 0;
  return isStandalonePod(snapshot) || hasAllPeers(cluster, snapshot);
}

/** kubectl's tables show no owners, but a generated name implies one. */
function isStandalonePod({ owners, object: { name } }: Snapshot): boolean {
  return owners.length === 0 && stripGeneratedSuffix(name) === name;
}

const getPodsWithLogs = memoizePerCluster(
  ({ streams }) => new Set(streams.map(({ source }) => `${source.namespace}/${source.pod}`)),
);

function isWaitingForClaim({ message }: PodHealthIssue): boolean {
  return parseSchedulerMessage(message ?? '')?.reasons.some(({ type }) => type === 'claim-unbound') ?? false;
}

/** Suggests another command if the pod's own timeline would only repeat its status. */
function getNextCommand(cluster: ClusterModel, issue: PodHealthIssue): string[] | undefined {
  const { blockingReason } = issue;
  const { namespace, name } = issue.object;
  if (isWaitingForClaim(issue)) return ['get', 'persistentvolumeclaims'];
  if (blockingReason === 'scheduling' && getSnapshots(cluster, 'nodes', '').length > 0) return ['get', 'nodes'];
  const hasLog = () => getPodsWithLogs(cluster).has(`${namespace}/${name}`);
  return name !== null && blockingReason === 'readiness' && hasLog() ? ['logs', '--summary', '--pod', name] : undefined;
}
