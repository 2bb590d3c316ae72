/** Explains an unschedulable pod from the scheduler's message and an evaluation of its spec against each node. */

import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import { getPodResources } from '../../kubernetes/evaluate/pod-resources.ts';
import { formatQuantity } from '../../kubernetes/evaluate/quantity.ts';
import { parseSchedulerMessage, type SchedulerMessageReason } from '../../kubernetes/evaluate/scheduler-message.ts';
import { type NodeGroup, SchedulingIndex, type SchedulingReason } from '../../kubernetes/evaluate/scheduling.ts';
import {
  formatRequirement,
  formatSelector,
  type RequirementMismatch,
  toSelector,
} from '../../kubernetes/evaluate/selectors.ts';
import { createNodeKey, isControlPlane } from '../../kubernetes/node.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot, getKnownLabels, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { PodSpec, Taint } from '../../kubernetes/spec.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';
import { hasPodEnded } from '../state/pods.ts';
import { type Blocker, citeSpecField, findTemplateOwner } from './blocker.ts';

/**
 * The reasons that have a diagnosis. Where nodes are ruled out for different reasons, the first one is the fault: a
 * cordon is temporary, whereas anti-affinity and taints keep pods off some nodes by design.
 */
const CAUSES = {
  unschedulable: {
    code: 'nodes-cordoned',
    field: null,
    headline: 'the nodes that could run it are cordoned',
    help: 'uncordon a node with `kubectl uncordon NODE` once its maintenance is over, or add a node',
  },
  capacity: {
    code: 'node-capacity-insufficient',
    field: null,
    headline: 'no eligible node has enough',
    help: 'lower `resources.requests` in the pod template, move other pods away, or add a node with more capacity',
  },
  'anti-affinity': {
    code: 'pod-anti-affinity-conflict',
    field: 'podAntiAffinity',
    headline: 'pod anti-affinity excludes the eligible nodes',
    help: 'make the `podAntiAffinity` term preferred instead of required, run fewer replicas, or add a node',
  },
  taint: {
    code: 'taint-not-tolerated',
    field: 'tolerations',
    headline: 'it does not tolerate the taint',
    help: "add the taint to the pod template's `tolerations`, or remove it from the nodes",
  },
  'node-selector': {
    code: 'node-selector-mismatch',
    field: 'nodeSelector',
    headline: 'no node matches its nodeSelector',
    help: "correct the pod template's `nodeSelector`, or label a node to match it",
  },
  'node-affinity': {
    code: 'node-affinity-mismatch',
    field: 'nodeAffinity',
    headline: 'no node matches its node affinity',
    help: "correct the pod template's `affinity.nodeAffinity`, or label a node to match it",
  },
} satisfies Record<string, Omit<Diagnosis, 'object'> & Pick<Blocker, 'headline' | 'help'>>;

type CauseType = keyof typeof CAUSES;
const CAUSE_TYPES = Object.keys(CAUSES).filter((key): key is CauseType => key in CAUSES);

/** `subject` is the resource, the taint or the requirement that completes the headline. */
type Decision = Pick<Blocker, 'confidence' | 'dependsOnPods' | 'explanation' | 'notes' | 'records'> & {
  type: CauseType;
  subject: string;
};

const CONTROL_PLANE_KEY_PATTERN = /^node-role\.kubernetes\.io\/(?:master|control-?plane|etcd)$/;
/** The taints that report a node's condition or its removal, which no pod should have to tolerate. */
const CONDITION_TAINT_PATTERN = /^node\.(?:cloudprovider\.)?kubernetes\.io\/|ClusterAutoscaler$|^karpenter\.sh\//;
const NOT_READY_TAINT_PATTERN = /^node\.kubernetes\.io\/(?:unreachable|not-ready)$/;
const MAX_LISTED_COUNT = 4;
/** Bounds distinct pod specs times nodes. Further specs are explained from the scheduler's message alone. */
const MAX_NODE_CHECK_COUNT = 100_000;

function toPendingPod(cluster: ClusterModel, pod: Snapshot) {
  const findObject = (resource: string, namespace: string, name?: string | null) =>
    name ? cluster.findSnapshot({ group: '', resource, namespace, name }) : null;
  const boundVolumes = (pod.spec.pod?.volumes ?? []).flatMap(({ claimName }) => {
    const claim = findObject('persistentvolumeclaims', pod.object.namespace, claimName);
    const volume = findObject('persistentvolumes', '', claim?.spec.claim?.volumeName);
    const nodeAffinity = volume?.spec.volume?.nodeAffinity;
    return volume && nodeAffinity?.length ? { name: volume.object.name, nodeAffinity } : [];
  });
  const labels = getKnownLabels(pod);
  return {
    namespace: pod.object.namespace,
    name: pod.object.name,
    spec: pod.spec.pod ?? {},
    boundVolumes,
    ...(labels && { labels }),
  };
}

const getSchedulingState = memoizePerCluster((cluster) => {
  const nodes = getSnapshots(cluster, 'nodes', '');
  const index = new SchedulingIndex({
    nodes: nodes.map((node) => ({
      name: node.object.name,
      spec: node.spec.node ?? {},
      ...(node.hasLabels && { labels: node.labels }),
      ...(node.node && { isUnschedulable: node.node.unschedulable }),
    })),
    pods: getSnapshots(cluster, 'pods', '').flatMap((pod) =>
      pod.podDetails?.node && !hasPodEnded(pod) ? { ...toPendingPod(cluster, pod), nodeName: pod.podDetails.node } : [],
    ),
    hasAllPods: false,
  });
  const controlPlane = nodes.filter(isControlPlane);
  const evaluatedKeys = new Set<string>();
  const evaluatePod = (pod: Snapshot) => {
    const key = index.getKey(toPendingPod(cluster, pod));
    if (evaluatedKeys.size * nodes.length < MAX_NODE_CHECK_COUNT) evaluatedKeys.add(key);
    return evaluatedKeys.has(key) ? index.evaluatePod(toPendingPod(cluster, pod)) : null;
  };
  return {
    index,
    evaluatePod,
    nodeCount: nodes.length,
    controlPlaneNames: new Set(controlPlane.map(({ object }) => object.name)),
    cordonedControlPlaneCount: controlPlane.filter(({ node }) => node?.unschedulable).length,
    decisions: new Map<string, Decision | null>(),
  };
});

/** `message` is the scheduler's. Returns null if it and the spec do not decide one cause. */
export function findSchedulingBlocker(
  cluster: ClusterModel,
  object: ObjectKey,
  message: string | null,
): Blocker | null {
  const { totalNodeCount = null, reasons = [] } = parseSchedulerMessage(message ?? '') ?? {};
  // The scheduler rejected the pod before it tested any node, as it does for an unbound claim.
  if (reasons.some(({ nodeCount, type }) => nodeCount === null || type.startsWith('claim-'))) return null;
  const { index, evaluatePod, nodeCount, decisions } = getSchedulingState(cluster);
  const pod = cluster.findSnapshot(object);
  const spec = pod?.spec.pod ?? {};
  const decision = decisions.getOrInsertComputed(
    `${pod && index.getKey(toPendingPod(cluster, pod))} ${message}`,
    () => {
      const result = pod && nodeCount >= (totalNodeCount ?? 0) ? evaluatePod(pod) : null;
      return result?.verdict === 'mismatch'
        ? decideFromNodes(cluster, spec, result.groups)
        : decideFromMessage(cluster, spec, reasons, result?.groups ?? []);
    },
  );
  if (decision === null) return null;
  const { type, subject, records, ...details } = decision;
  const { code, field, headline, help } = CAUSES[type];
  const requirement = describeRequirement(type, subject, spec);
  return {
    ...details,
    diagnosis: { code, object: findTemplateOwner(cluster, object), field: type === 'capacity' ? subject : field },
    headline: `${headline} ${subject === 'pods' ? 'pod capacity' : subject}`.trim(),
    help,
    records: pod && requirement ? [citeSpecField(pod, `pod.${field}`, requirement), ...records] : records,
  };
}

/** Returns a few of the nodes that the pod's selector and affinity admit, if all of those are NotReady. */
export function findRequiredNodes(cluster: ClusterModel, pod: Snapshot): ObjectKey[] {
  const groups = getSchedulingState(cluster).evaluatePod(pod)?.groups ?? [];
  const eligible = groups.filter((group) => !hasCause(group, 'node-selector') && !hasCause(group, 'node-affinity'));
  const isNotReady = ({ reasons }: NodeGroup) =>
    reasons.length > 0 &&
    reasons.every((reason) => reason.type === 'taint' && NOT_READY_TAINT_PATTERN.test(reason.taint.key));
  return eligible.length < groups.length && eligible.every(isNotReady)
    ? eligible.flatMap(({ nodeNames }) => nodeNames.slice(0, MAX_LISTED_COUNT).map(createNodeKey))
    : [];
}

function getCauseType(reason: SchedulingReason): CauseType | null {
  if (reason.type === 'taint' && CONDITION_TAINT_PATTERN.test(reason.taint.key)) return null;
  if (reason.type.startsWith('exceeds-')) return 'capacity';
  if (reason.type.endsWith('anti-affinity')) return 'anti-affinity';
  return CAUSE_TYPES.find((type) => type === reason.type) ?? null;
}

const hasCause = ({ reasons }: NodeGroup, type: CauseType) => reasons.some((reason) => getCauseType(reason) === type);

/** Decides for a pod whose spec rules out every node. */
function decideFromNodes(cluster: ClusterModel, spec: PodSpec, groups: NodeGroup[]): Decision | null {
  const { controlPlaneNames } = getSchedulingState(cluster);
  const isReserved = ({ nodeNames, reasons: [first] }: NodeGroup) =>
    (first?.type === 'unschedulable' || first?.type === 'taint') &&
    nodeNames.every((name) => controlPlaneNames.has(name));
  const selected = groups.filter((group) => !hasCause(group, 'node-selector'));
  const eligible = selected.filter((group) => !hasCause(group, 'node-affinity'));
  const attachable = eligible.filter(({ reasons }) => reasons.every(({ type }) => type !== 'volume-node-affinity'));
  if (eligible.length > 0 && attachable.length === 0) return null;
  const workers = attachable.filter((group) => !isReserved(group));
  const candidates = [workers, attachable, selected].find(({ length }) => length > 0) ?? groups;
  const commonTypes = CAUSE_TYPES.filter((type) => candidates.every((group) => hasCause(group, type)));
  const findSufficientType = () =>
    CAUSE_TYPES.find((type) =>
      candidates.some(({ reasons }) => reasons.every((reason) => getCauseType(reason) === type)),
    );
  const unmatchedType = selected.length === 0 ? 'node-selector' : 'node-affinity';
  const type = eligible.length === 0 ? unmatchedType : (commonTypes[0] ?? findSufficientType());
  if (type === undefined) return null;
  // A node that lacks only a feature without a diagnosis, such as a free host port, may be the intended one.
  if (!commonTypes.includes(type) && candidates.some(({ reasons }) => !reasons.some(getCauseType))) return null;
  const decisive = candidates.filter((group) => hasCause(group, type));
  const reasons = decisive.flatMap((group) => group.reasons.filter((reason) => getCauseType(reason) === type));
  // Of several resources, the one that the most nodes lack is the subject.
  const [mostCommon] = [...Map.groupBy(reasons, (reason) => getSubject(reason, spec))].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  const subject = mostCommon?.[0] ?? '';
  const requirement = describeRequirement(type, subject, spec);
  const clauses = listNodeClauses(decisive, (reason) => getCauseType(reason) === type);
  const decisiveGroups = new Set(decisive);
  const otherClauses = listNodeClauses(
    groups.filter((group) => !decisiveGroups.has(group)),
    () => true,
  );
  return {
    type,
    subject,
    confidence: commonTypes.includes(type) ? 'proven' : 'likely',
    dependsOnPods: type === 'anti-affinity' || reasons.some((reason) => reason.type === 'exceeds-free'),
    explanation: `${requirement ? `the pod ${requirement}, but ` : ''}${clauses.map(({ text }) => text).join('; ')}`,
    notes: otherClauses.map(({ text }) => `also ruled out: ${text}`),
    records: clauses.flatMap(({ nodeName, predicate }) => {
      const node = cluster.findSnapshot(createNodeKey(nodeName));
      return node ? citeSnapshot(node, null, predicate) : [];
    }),
  };
}

/** The scheduler reports only the first filter that a node fails, so the nodes under a late filter passed the others. */
function decideFromMessage(
  cluster: ClusterModel,
  spec: PodSpec,
  allReasons: SchedulerMessageReason[],
  groups: NodeGroup[],
): Decision | null {
  const { cordonedControlPlaneCount } = getSchedulingState(cluster);
  const selectsControlPlane = Object.keys(spec.nodeSelector ?? {}).some((key) => CONTROL_PLANE_KEY_PATTERN.test(key));
  const reasons = allReasons.filter(({ type, taint, nodeCount }) =>
    type === 'unschedulable'
      ? nodeCount !== cordonedControlPlaneCount
      : type !== 'pod-affinity-or-anti-affinity' &&
        (selectsControlPlane || !CONTROL_PLANE_KEY_PATTERN.test(taint?.key ?? '')),
  );
  const types = new Set<string>(reasons.map(({ type }) => type));
  const hasOnly = (...allowedTypes: string[]) => types.size > 0 && types.isSubsetOf(new Set(allowedTypes));
  const createDecision = (type: CauseType, subject = '', isProven = types.size === 1): Decision => ({
    type,
    subject,
    confidence: isProven ? 'proven' : 'likely',
    dependsOnPods: type === 'anti-affinity' || type === 'capacity',
    records: [],
  });
  const earlyTypes = ['unschedulable', 'taint', 'node-affinity-or-selector'];
  if (reasons.some(({ taint }) => CONDITION_TAINT_PATTERN.test(taint?.key ?? ''))) return null;
  if (hasOnly('unschedulable')) return createDecision('unschedulable');
  if (hasOnly('taint')) {
    const taint = reasons[0]?.taint;
    return taint ? createDecision('taint', formatTaint({ ...taint, effect: '' })) : null;
  }
  if (hasOnly('node-affinity-or-selector')) {
    const { nodeSelector, nodeAffinity } = spec;
    // The spec that hides the affinity still shows whether the selector is at fault.
    const passesSelector = groups.some(
      (group) => group.reasons.length === 0 && !group.unknownChecks.includes('node-selector'),
    );
    if (passesSelector || (nodeSelector && Object.keys(nodeSelector).length === 0))
      return nodeAffinity?.length === 0 ? null : createDecision('node-affinity', '', allReasons.length === 1);
    if (!nodeSelector || nodeAffinity?.length) return null;
    return createDecision('node-selector', formatSelector(toSelector(nodeSelector)), nodeAffinity !== undefined);
  }
  if (types.has('unschedulable') || hasOnly(...earlyTypes)) return null;
  if (!hasOnly(...earlyTypes, 'insufficient-resource', 'pod-anti-affinity', 'existing-pod-anti-affinity')) return null;
  const [shortage] = reasons.filter(({ resource }) => resource).sort((a, b) => (b.nodeCount ?? 0) - (a.nodeCount ?? 0));
  return shortage ? createDecision('capacity', shortage.resource) : createDecision('anti-affinity');
}

function getSubject(reason: SchedulingReason, { nodeSelector = {} }: PodSpec): string {
  if ('resource' in reason) return reason.resource;
  if (reason.type === 'taint') return formatTaint(reason.taint);
  if (reason.type === 'node-affinity') return formatTerms(reason.mismatchesByTerm);
  return reason.type === 'node-selector' ? formatSelector(toSelector(nodeSelector)) : '';
}

function formatTerms(mismatchesByTerm: RequirementMismatch[][]): string {
  return mismatchesByTerm.map((term) => term.map(({ requirement }) => formatRequirement(requirement))).join(' or ');
}

function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value && `=${value}`}${effect && `:${effect}`}`;
}

/** Returns the pod's side of the mismatch as a predicate, or null if the spec does not show it. */
function describeRequirement(type: CauseType, subject: string, spec: PodSpec): string | null {
  if (type === 'taint') return spec.tolerations ? `has no toleration for ${subject}` : null;
  if (type === 'node-selector' || type === 'node-affinity') return subject && `requires a node labelled ${subject}`;
  if (type === 'capacity') {
    const request = getPodResources(spec, 'requests')?.get(subject);
    return request ? `requests ${formatQuantity(request, subject)} ${subject}` : null;
  }
  const terms = (type === 'anti-affinity' && spec.podAntiAffinity) || [];
  const conflicts = terms.flatMap(({ labelSelector, topologyKey }) =>
    labelSelector ? `a ${topologyKey} with a pod labelled ${formatSelector(labelSelector)}` : [],
  );
  return conflicts.length > 0 ? `must not share ${conflicts.join(', or ')}` : null;
}

/** Returns clauses such as `nodes a and b are cordoned`, one for each distinct list of reasons. */
function listNodeClauses(groups: NodeGroup[], isRelevant: (reason: SchedulingReason) => boolean) {
  const describeGroup = ({ reasons }: NodeGroup, isPlural: boolean) =>
    formatList([...new Set(reasons.filter(isRelevant).map((reason) => describeReason(reason, isPlural)))]);
  const clauses = Array.from(Map.groupBy(groups, (group) => describeGroup(group, true)).values(), (members) => {
    const predicate = describeGroup(members[0], false);
    const names = members.flatMap(({ nodeNames }) => nodeNames);
    const subject = `node${names.length > 1 ? 's' : ''} ${formatList(names, MAX_LISTED_COUNT)}`;
    return { nodeName: names[0] ?? '', predicate, text: `${subject} ${describeGroup(members[0], names.length > 1)}` };
  });
  return clauses.slice(0, MAX_LISTED_COUNT);
}

function describeReason(reason: SchedulingReason, isPlural: boolean): string {
  const has = isPlural ? 'have' : 'has';
  const describeLabels = (mismatches: RequirementMismatch[]) => {
    const labels = mismatches.map(({ requirement: { key }, actual }) =>
      actual === null ? `no label ${key}` : `${key}=${actual}`,
    );
    return `${has} ${formatList([...new Set(labels)])}`;
  };
  switch (reason.type) {
    case 'unschedulable':
      return `${isPlural ? 'are' : 'is'} cordoned`;
    case 'taint':
      return `${has} the taint ${formatTaint(reason.taint)}`;
    case 'node-selector':
      return describeLabels(reason.mismatches);
    case 'node-affinity':
      return describeLabels(reason.mismatchesByTerm.flat());
    case 'volume-node-affinity':
      return `cannot access PersistentVolume ${reason.volumeName}`;
    case 'host-port':
      return `${has} host port ${reason.hostPort} in use`;
    case 'exceeds-allocatable':
      return `${has} ${formatQuantity(reason.allocatable, reason.resource)} ${reason.resource} allocatable`;
    case 'exceeds-free':
      return isPlural
        ? `each have less than ${formatQuantity(reason.requested, reason.resource)} ${reason.resource} unrequested`
        : `has at most ${formatQuantity(reason.free, reason.resource)} ${reason.resource} unrequested`;
    case 'pod-affinity':
      return `${has} no pod that its pod affinity requires`;
    default:
      return `${has} a conflicting pod${isPlural ? '' : `, ${reason.conflictingPod.name}`}`;
  }
}
