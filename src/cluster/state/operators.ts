/** Finds the possible causes of a ClusterOperator's health issue. */

import { extractCandidateNames } from '../../kubernetes/mention.ts';
import { isControlPlane } from '../../kubernetes/node.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { getOperatorNamespaces, getPodWorkloadName, hasWorkload, isExclusiveNamespace } from '../graph/traversal.ts';
import { getNamespacePods, getSnapshots } from '../snapshots.ts';
import type { HealthIssue } from './health-issue.ts';
import { getNodeIssues } from './nodes.ts';
import { hasPodEnded, isPodReady } from './pods.ts';

const POD_KEYWORD_PATTERN = /replica|deployment|daemon ?set|stateful ?set|pods?\b|instances|container|roll ?out/i;
const NODE_KEYWORD_PATTERN = /\bnodes?\b|master|member/i;
/** The console and authentication operators check their servers through the ingress operator's routers. */
const ROUTE_PROBE_PATTERN = /RouteHealth|RouteEndpointAccessible|RouteNotAdmitted/;

export interface CauseCandidates {
  /** The objects named in the message. */
  named: ObjectKey[];
  /** The operator's operands, if they can explain this kind of message. */
  owned: ObjectKey[];
}

export function findCauseCandidates(cluster: ClusterModel, { object, reason, message }: HealthIssue): CauseCandidates {
  const text = `${reason ?? ''} ${message ?? ''}`;
  // Messages contain names as `ns/name`, `name.ns` and `https://address:port`.
  const words = new Set(
    [...extractCandidateNames(text)].flatMap((word) => [word, ...word.split(':'), word.split('.')[0] ?? word]),
  );
  const namespaces = getOperatorNamespaces(cluster, object);
  const nodes = getNodeIssues(cluster).flatMap(([worstIssue]) => worstIssue ?? []);
  const components = listComponents(cluster, namespaces, nodes);
  const isAboutPods = POD_KEYWORD_PATTERN.test(text);
  const isInOperatorNamespace = ({ namespace }: Component) => isExclusiveNamespace(cluster, object, namespace);

  // Every message contains the operator's own name, and another operator's namespace may have a workload with that
  // name.
  const named = components.filter(
    (component) =>
      words.has(component.name) ||
      (isAboutPods &&
        words.has(component.workload) &&
        (component.workload !== object.name || isInOperatorNamespace(component))),
  );
  // An operator whose own pod is down cannot update its conditions, so that pod never explains one.
  const operands = components.filter(
    (component) => isInOperatorNamespace(component) && !component.workload.endsWith('operator'),
  );
  // A message that names one workload is not about another.
  const isAboutAnyWorkload =
    isAboutPods && ![...words].some((word) => word.includes('-') && hasWorkload(cluster, namespaces, word));
  const isNamed = (node: HealthIssue) =>
    [node.object.name ?? '', ...(node.snapshot?.node?.addresses ?? [])].some((name) => words.has(name));
  const isWaitedFor = (node: HealthIssue) =>
    node.condition === 'Ready' &&
    NODE_KEYWORD_PATTERN.test(text) &&
    (object.name === 'machine-config' || (/master/i.test(text) && isControlPlane(node.snapshot)));
  return {
    named: [...named.flatMap(({ keys }) => keys), ...nodes.filter(isNamed).map((node) => node.object)],
    owned: [
      ...operands.filter(({ workload }) => workload === object.name || isAboutAnyWorkload).flatMap(({ keys }) => keys),
      ...nodes.filter(isWaitedFor).map((node) => node.object),
      ...(ROUTE_PROBE_PATTERN.test(text) ? findUnavailableIngress(cluster) : []),
    ],
  };
}

/** An unavailable pod, or a Deployment. */
interface Component {
  namespace: string;
  name: string;
  workload: string;
  /** The object's key, followed by its node's key if the node is down. */
  keys: ObjectKey[];
}

function listComponents(
  cluster: ClusterModel,
  namespaces: readonly string[],
  nodes: readonly HealthIssue[],
): Component[] {
  const downNodes = nodes.filter(({ condition }) => condition === 'Ready').map(({ object }) => object);
  const pods = namespaces
    .flatMap((namespace) => getNamespacePods(cluster, namespace))
    .flatMap((pod): Component | [] => {
      const node = downNodes.filter(({ name }) => name === pod.podDetails?.node);
      if (hasPodEnded(pod) || (isPodReady(pod) && node.length === 0)) return [];
      return { ...pod.object, workload: getPodWorkloadName(cluster, pod), keys: [pod.object, ...node] };
    });
  const deployments = getSnapshots(cluster, 'deployments').filter(({ object }) =>
    namespaces.includes(object.namespace),
  );
  return [...pods, ...deployments.map(({ object }) => ({ ...object, workload: object.name, keys: [object] }))];
}

function findUnavailableIngress(cluster: ClusterModel): ObjectKey[] {
  const ingress = getSnapshots(cluster, 'clusteroperators').find(({ object }) => object.name === 'ingress');
  return ingress?.conditions.some(({ type, status }) => type === 'Available' && status === 'False')
    ? [ingress.object]
    : [];
}
