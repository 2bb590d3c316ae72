/** Finds the components of a node that are down, from systemd units, node conditions and pods. */

import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import { createComponentKey, createNodeKey } from '../../kubernetes/node.ts';
import type { ContainerStatus, Snapshot, UnitSnapshot } from '../../kubernetes/snapshot.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { ALL_TIME, type Fault } from '../dependency.ts';
import { getSnapshots } from '../snapshots.ts';
import type { HealthIssue } from '../state/health-issue.ts';
import { isPodReady } from '../state/pods.ts';

const RUNTIME_PATTERN = /^(?:containerd|crio|docker|cri-docker)$/;
/** k3s, RKE2 and k0s run the kubelet from their own unit. */
const KUBELET_PATTERN = /^(?:kubelet|k3s(?:-agent)?|rke2-(?:server|agent)|k0sworker)$/;
const OTHER_COMPONENT_PATTERN = /^(?:kube-(?:proxy|scheduler|controller-manager|apiserver)|etcd)$/;
const COMPONENT_POD_PATTERN = /^(?:openshift-)?(kube-(?:proxy|scheduler|controller-manager))-(?!operator-|guard-)/;
const RUNTIME_DOWN_PATTERN = /container runtime is down/;

export interface DownComponent {
  /** `kubelet`, `containerd`, `container-runtime` for any other runtime, `kube-proxy` and so on. */
  component: string;
  node: string | null;
  snapshot: UnitSnapshot;
}

const getUnitName = ({ unit }: UnitSnapshot) => unit.name.replace(/\.service$/, '');
const isUnitActive = ({ unit }: UnitSnapshot) => unit.activeState === 'active' || unit.activeState === 'reloading';

function getComponentName(snapshot: UnitSnapshot): string | null {
  const name = getUnitName(snapshot);
  if (RUNTIME_PATTERN.test(name)) return name === 'containerd' ? name : 'container-runtime';
  if (KUBELET_PATTERN.test(name)) return 'kubelet';
  return OTHER_COMPONENT_PATTERN.test(name) ? name : null;
}

/** `peers` are the units of the same node. */
function isUnitDown(cluster: ClusterModel, snapshot: UnitSnapshot, peers: readonly UnitSnapshot[]): boolean {
  const { activeState, subState, isEnabled, since, node } = snapshot.unit;
  if (activeState !== 'failed' && activeState !== 'inactive' && subState !== 'auto-restart') return false;
  const name = getUnitName(snapshot);
  const alternatives = [RUNTIME_PATTERN, KUBELET_PATTERN].find((pattern) => pattern.test(name));
  const ready =
    node === null
      ? undefined
      : cluster.findSnapshot(createNodeKey(node))?.conditions.find(({ type }) => type === 'Ready');
  const isNodeDown = ready !== undefined && ready.status !== 'True';
  // A machine may have a second runtime or distribution that it does not use.
  if (!isNodeDown && peers.some((peer) => alternatives?.test(getUnitName(peer)) && isUnitActive(peer))) return false;
  // A disabled unit may have been started as a dependency, as CRI-O is on OpenShift.
  return (
    isEnabled !== false || activeState !== 'inactive' || (since !== null && isNodeDown && alternatives !== undefined)
  );
}

export const getDownComponents = memoizePerCluster((cluster): DownComponent[] =>
  [...Map.groupBy(cluster.units, ({ unit }) => unit.node)].flatMap(([node, units]) =>
    // A transcript may show one unit several times.
    [...new Map(units.map((snapshot) => [snapshot.unit.name, snapshot])).values()].flatMap((snapshot, _, peers) => {
      const component = getComponentName(snapshot);
      return component !== null && isUnitDown(cluster, snapshot, peers) ? { component, node, snapshot } : [];
    }),
  ),
);

const getStoppedNodeNames = memoizePerCluster(
  (cluster) =>
    new Set(
      getDownComponents(cluster).flatMap(({ component, node }) =>
        OTHER_COMPONENT_PATTERN.test(component) ? [] : node,
      ),
    ),
);

/** True if the unit of the kubelet or of the container runtime is down on `node`. */
export function hasStoppedUnit(cluster: ClusterModel, node: string | null): boolean {
  return node !== null && getStoppedNodeNames(cluster).has(node);
}

/** Returns the node component that `pod` runs, and null for any other pod. */
function getPodComponent({ object: { namespace, name } }: Snapshot): string | null {
  const isSystem = namespace === 'kube-system' || namespace.startsWith('openshift-kube-');
  return (isSystem && COMPONENT_POD_PATTERN.exec(name)?.[1]) || null;
}

const getSchedulerState = memoizePerCluster((cluster) => {
  const pods = getSnapshots(cluster, 'pods', '').filter((pod) => getPodComponent(pod) === 'kube-scheduler');
  const isUp =
    pods.some(isPodReady) || cluster.units.some((unit) => getUnitName(unit) === 'kube-scheduler' && isUnitActive(unit));
  return {
    isDown:
      !isUp && (pods.length > 0 || getDownComponents(cluster).some(({ component }) => component === 'kube-scheduler')),
  };
});

/** True if the input shows a scheduler, and none that is up. */
export function isSchedulerDown(cluster: ClusterModel): boolean {
  return getSchedulerState(cluster).isDown;
}

export function createComponentDiagnosis(component: string, node: string): Diagnosis {
  return { code: 'node-component-down', object: createNodeKey(node), field: component };
}

/** Returns the faults of a `component` that is down on `node`. Scheduling stops only if no other scheduler is up. */
export function createComponentFaults(cluster: ClusterModel, component: string, node: string, note: string): Fault[] {
  const fault = { ...ALL_TIME, note };
  if (component === 'kube-scheduler') return isSchedulerDown(cluster) ? [{ ...fault, kind: 'scheduler' }] : [];
  const role = component === 'containerd' ? 'container-runtime' : component;
  return [{ ...fault, kind: 'object', object: createComponentKey(role, node) }];
}

/** Returns the diagnosis for a failing container of a static or DaemonSet pod, if that container is a node component. */
export function findComponentDiagnosis(pod: Snapshot, { name }: ContainerStatus): Diagnosis | undefined {
  const [component, node] = [getPodComponent(pod), pod.podDetails?.node];
  return component && node && (name || component) === component ? createComponentDiagnosis(component, node) : undefined;
}

/** The kubelet reports a runtime that is down. A node that does not report may equally be off or disconnected. */
export function findConditionDiagnosis(cluster: ClusterModel, { object, status, message }: HealthIssue) {
  if (status !== 'False' || !RUNTIME_DOWN_PATTERN.test(message ?? '') || !object.name) return undefined;
  const isContainerd = cluster.getObjectEvents(object).some((event) => event.message.includes('containerd.sock'));
  return createComponentDiagnosis(isContainerd ? 'containerd' : 'container-runtime', object.name);
}
