import type { Labels, NodeSelectorTerm, NodeSpec, PodSpec, Taint, Toleration } from '../spec.ts';
import { type AffinityFilter, type AffinityPod, type AffinityReason, PodAffinityIndex } from './pod-affinity.ts';
import { getPodResources } from './pod-resources.ts';
import { ONE_UNIT, parseResourceList, type Quantity } from './quantity.ts';
import {
  findMismatches,
  getLabel,
  listRequirements,
  matchNodeSelectorTerms,
  matchSelector,
  type RequirementMismatch,
  toSelector,
} from './selectors.ts';
import { combineVerdicts, type Verdict } from './verdict.ts';

export interface SchedulingNode {
  name: string;
  labels?: Labels;
  isUnschedulable?: boolean;
  spec: NodeSpec;
}

export interface PendingPod extends AffinityPod {
  /** The PersistentVolumes of its bound claims. If absent, they are unknown unless it has no claims. */
  boundVolumes?: { name: string; nodeAffinity?: NodeSelectorTerm[] }[];
}

export interface SchedulingCluster {
  nodes: SchedulingNode[];
  /** The pods that have a node, except those in phase Succeeded or Failed. */
  pods: (AffinityPod & { nodeName: string })[];
  /** Whether `pods` covers every namespace. If not, a node can be ruled out by them but never shown to fit. */
  hasAllPods: boolean;
  namespaceLabels?: ReadonlyMap<string, Labels>;
}

export type SchedulingReason =
  | { type: 'unschedulable' }
  | { type: 'taint'; taint: Taint }
  | { type: 'node-selector'; mismatches: RequirementMismatch[] }
  | { type: 'node-affinity'; mismatchesByTerm: RequirementMismatch[][] }
  | { type: 'host-port'; hostPort: string }
  | { type: 'exceeds-allocatable'; resource: string; requested: Quantity; allocatable: Quantity }
  /** `free` is an upper bound if the node's pods are only partly known. */
  | { type: 'exceeds-free'; resource: string; requested: Quantity; allocatable: Quantity; free: Quantity }
  | { type: 'volume-node-affinity'; volumeName: string; mismatchesByTerm: RequirementMismatch[][] }
  | AffinityReason;

export type SchedulingCheck =
  | 'unschedulable'
  | 'taint'
  | 'node-selector'
  | 'node-affinity'
  | 'host-port'
  | 'resources'
  | 'volume-node-affinity'
  | 'pod-affinity';

/** Nodes with the same result. `free` and `conflictingPod` in its reasons are those of the first node. */
export interface NodeGroup {
  nodeNames: string[];
  verdict: Verdict;
  /** In the order of the scheduler's plugins. The scheduler itself reports only the first plugin that fails. */
  reasons: SchedulingReason[];
  unknownChecks: SchedulingCheck[];
}

export interface SchedulingResult {
  /** `match` if a node fits, `mismatch` if every node is ruled out. Topology spread constraints are not evaluated. */
  verdict: Verdict;
  groups: NodeGroup[];
}

interface NodeState extends SchedulingNode {
  allocatable: Map<string, Quantity> | undefined;
  requested: Map<string, Quantity>;
  hasAllRequests: boolean;
  hostPorts: Set<string>;
  hasAllHostPorts: boolean;
}

type CapacityResult = Pick<NodeGroup, 'reasons' | 'unknownChecks'>;

const UNSCHEDULABLE_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' };

function toleratesTaint(tolerations: Toleration[], taint: Taint): boolean {
  return tolerations.some(({ key, operator, value, effect }) => {
    if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
    if (operator === '' || operator === 'Equal') return value === taint.value;
    // `Exists`, `Gt` and `Lt` have the same meaning as in a node selector.
    return findMismatches([{ key: taint.key, operator, values: [value] }], { [taint.key]: taint.value }).length === 0;
  });
}

/** As `8080/TCP`. A regular init container has exited before the pod runs, so its ports are not reserved. */
function listHostPorts({ containers, hostNetwork }: PodSpec): { hostPorts: string[]; isComplete: boolean } {
  const hostPorts: string[] = [];
  let isComplete = containers !== undefined;
  for (const { role, ports } of containers ?? []) {
    if (role === 'init') continue;
    if (!ports) isComplete = false;
    for (const { port, protocol, hostPort } of ports ?? []) {
      const effectivePort = hostNetwork ? port : hostPort;
      if (effectivePort === undefined) isComplete = false;
      else if (effectivePort) hostPorts.push(`${effectivePort}/${protocol}`);
    }
  }
  return { hostPorts, isComplete };
}

function createNodeState(node: SchedulingNode, pods: AffinityPod[], hasAllPods: boolean): NodeState {
  const requested = new Map([['pods', BigInt(pods.length) * ONE_UNIT]]);
  const hostPorts = new Set<string>();
  let [hasAllRequests, hasAllHostPorts] = [hasAllPods, hasAllPods];
  for (const { spec } of pods) {
    const [requests, ports] = [getPodResources(spec, 'requests'), listHostPorts(spec)];
    for (const [name, quantity] of requests ?? []) requested.set(name, (requested.get(name) ?? 0n) + quantity);
    for (const hostPort of ports.hostPorts) hostPorts.add(hostPort);
    hasAllRequests &&= requests !== undefined;
    hasAllHostPorts &&= ports.isComplete;
  }
  for (const [name, quantity] of parseResourceList(node.spec.requested ?? {})) requested.set(name, quantity);
  const allocatable = node.spec.allocatable && parseResourceList(node.spec.allocatable);
  hasAllRequests ||= node.spec.requested !== undefined;
  return { ...node, allocatable, requested, hasAllRequests, hostPorts, hasAllHostPorts };
}

function checkCapacity(
  node: NodeState,
  requests: Map<string, Quantity> | undefined,
  { hostPorts, isComplete }: ReturnType<typeof listHostPorts>,
): CapacityResult {
  const reasons: SchedulingReason[] = [];
  const unknownChecks: SchedulingCheck[] = [];
  for (const hostPort of hostPorts) if (node.hostPorts.has(hostPort)) reasons.push({ type: 'host-port', hostPort });
  if (!isComplete || (hostPorts.length > 0 && !node.hasAllHostPorts)) unknownChecks.push('host-port');
  if (!requests || !node.allocatable || !node.hasAllRequests) unknownChecks.push('resources');
  if (!node.allocatable) return { reasons, unknownChecks };
  const demands = new Map(node.allocatable.has('pods') ? [['pods', ONE_UNIT], ...(requests ?? [])] : requests);
  for (const [resource, requested] of demands) {
    const allocatable = node.allocatable.get(resource) ?? 0n;
    const free = allocatable - (node.requested.get(resource) ?? 0n);
    if (requested > allocatable) reasons.push({ type: 'exceeds-allocatable', resource, requested, allocatable });
    else if (requested > free) reasons.push({ type: 'exceeds-free', resource, requested, allocatable, free });
  }
  return { reasons, unknownChecks };
}

function checkNode(pod: PendingPod, node: NodeState, capacity: CapacityResult, affinityFilter: AffinityFilter) {
  const { tolerations, nodeSelector, nodeAffinity, volumes } = pod.spec;
  const reasons: SchedulingReason[] = [];
  const unknown = new Set<SchedulingCheck>();

  if (node.isUnschedulable !== false && !toleratesTaint(tolerations ?? [], UNSCHEDULABLE_TAINT)) {
    if (node.isUnschedulable && tolerations) reasons.push({ type: 'unschedulable' });
    else unknown.add('unschedulable');
  }
  if (!node.spec.taints) unknown.add('taint');
  for (const taint of node.spec.taints ?? []) {
    // The taint that mirrors a cordon is not a second reason.
    if (taint.effect === 'PreferNoSchedule' || (node.isUnschedulable && taint.key === UNSCHEDULABLE_TAINT.key))
      continue;
    if (!tolerations) unknown.add('taint');
    else if (!toleratesTaint(tolerations, taint)) reasons.push({ type: 'taint', taint });
  }

  const requirements = listRequirements(toSelector(nodeSelector ?? {}));
  const mismatches = node.labels ? findMismatches(requirements, node.labels) : [];
  if (mismatches.length > 0) reasons.push({ type: 'node-selector', mismatches });
  if (!nodeSelector || (requirements.length > 0 && !node.labels)) unknown.add('node-selector');
  const { verdict, mismatchesByTerm } = matchNodeSelectorTerms(nodeAffinity ?? [], node);
  if (verdict === 'mismatch') reasons.push({ type: 'node-affinity', mismatchesByTerm });
  if (!nodeAffinity || verdict === 'unknown') unknown.add('node-affinity');

  reasons.push(...capacity.reasons);
  for (const check of capacity.unknownChecks) unknown.add(check);

  if (!pod.boundVolumes && (volumes?.some(({ claimName }) => claimName) ?? true)) unknown.add('volume-node-affinity');
  for (const { name: volumeName, nodeAffinity: terms } of pod.boundVolumes ?? []) {
    const { verdict, mismatchesByTerm } = matchNodeSelectorTerms(terms ?? [], node);
    if (verdict === 'mismatch') reasons.push({ type: 'volume-node-affinity', volumeName, mismatchesByTerm });
    if (!terms || verdict === 'unknown') unknown.add('volume-node-affinity');
  }

  const affinity = affinityFilter.check(node.labels);
  reasons.push(...affinity.reasons);
  if (!affinity.isComplete) unknown.add('pod-affinity');
  return { verdict: combineVerdicts(reasons.length, unknown.size), reasons, unknownChecks: [...unknown] };
}

/** Omits the properties that may differ within a `NodeGroup`. */
function serializeKey(key: unknown): string {
  return JSON.stringify(key, (name, value: unknown) => {
    if ((name === 'free' && typeof value === 'bigint') || (name === 'conflictingPod' && typeof value === 'object')) {
      return undefined;
    }
    return typeof value === 'bigint' ? String(value) : value;
  });
}

/** Build it once for a cluster. Each distinct `getKey` costs at most one pass over the nodes. */
export class SchedulingIndex {
  readonly #nodes: NodeState[];
  readonly #affinity: PodAffinityIndex;
  readonly #partitions = new Map<string, { node: NodeState; capacity: CapacityResult; nodeNames: string[] }[]>();
  readonly #results = new Map<string, SchedulingResult>();

  constructor({ nodes, pods, hasAllPods, namespaceLabels }: SchedulingCluster) {
    const podsByNode = Map.groupBy(pods, (pod) => pod.nodeName);
    const labelsByNode = new Map(nodes.map((node) => [node.name, node.labels]));
    const placedPods = pods.map((pod) => ({ ...pod, nodeLabels: labelsByNode.get(pod.nodeName) }));
    this.#nodes = nodes.map((node) => createNodeState(node, podsByNode.get(node.name) ?? [], hasAllPods));
    this.#affinity = new PodAffinityIndex(placedPods, hasAllPods, namespaceLabels);
  }

  /** Pods with the same key have the same result. Labels count only by the affinity terms that select them. */
  getKey(pod: PendingPod): string {
    const { spec, labels } = pod;
    const requests = getPodResources(spec, 'requests');
    return serializeKey([
      [spec.tolerations, spec.nodeSelector, spec.nodeAffinity, spec.podAffinity, spec.podAntiAffinity],
      [requests && [...requests], listHostPorts(spec), pod.boundVolumes, spec.volumes?.some((item) => item.claimName)],
      (spec.podAffinity?.length || spec.podAntiAffinity?.length) && pod.namespace,
      labels && spec.podAffinity?.map(({ labelSelector: selector }) => matchSelector(selector, labels)),
      labels && this.#affinity.findOpposingTerms(pod).map(({ key, verdict }) => [key, verdict]),
    ]);
  }

  evaluatePod(pod: PendingPod): SchedulingResult {
    return this.#results.getOrInsertComputed(this.getKey(pod), () => {
      const affinityFilter = this.#affinity.createFilter(pod);
      const groupsByResult = new Map<string, NodeGroup>();
      for (const { node, capacity, nodeNames } of this.#partitionNodes(pod, affinityFilter.topologyKeys)) {
        const result = checkNode(pod, node, capacity, affinityFilter);
        const group = groupsByResult.getOrInsert(serializeKey(result), { ...result, nodeNames: [] });
        for (const name of nodeNames) group.nodeNames.push(name);
      }
      const groups = [...groupsByResult.values()];
      const verdicts = new Set(groups.map((group) => group.verdict));
      if (verdicts.has('match')) return { verdict: 'match', groups };
      return { verdict: verdicts.has('unknown') || groups.length === 0 ? 'unknown' : 'mismatch', groups };
    });
  }

  /** Classes of nodes that no check of `pod` can tell apart. Pods that differ only in values share a partition. */
  #partitionNodes({ spec, boundVolumes = [] }: PendingPod, topologyKeys: string[]) {
    const terms = [spec, ...boundVolumes].flatMap(({ nodeAffinity }) => nodeAffinity ?? []);
    const termKeys = terms.flatMap((term) => term.matchExpressions.map(({ key }) => key));
    const labelKeys = [...new Set([...Object.keys(spec.nodeSelector ?? {}), ...termKeys, ...topologyKeys])].sort();
    const readsName = terms.some((term) => term.matchFields.length > 0);
    const [requests, hostPorts] = [getPodResources(spec, 'requests'), listHostPorts(spec)];
    const partitionKey = serializeKey([labelKeys, readsName, requests && [...requests], hostPorts]);
    return this.#partitions.getOrInsertComputed(partitionKey, () => {
      const classes = new Map<string, { node: NodeState; capacity: CapacityResult; nodeNames: string[] }>();
      for (const node of this.#nodes) {
        const { name, labels } = node;
        const capacity = checkCapacity(node, requests, hostPorts);
        const labelValues = labels && labelKeys.map((key) => getLabel(labels, key));
        const key = serializeKey([readsName && name, labelValues, node.isUnschedulable, node.spec.taints, capacity]);
        classes.getOrInsert(key, { node, capacity, nodeNames: [] }).nodeNames.push(name);
      }
      return [...classes.values()];
    });
  }
}
