import type { ObjectKey } from './object.ts';
import type { Snapshot } from './snapshot.ts';

/** Returns the node name without its domain, for display. */
export function getShortNodeName(node: string): string {
  return node.replace(/\.[a-z].*$/, '');
}

export const createNodeKey = (name: string): ObjectKey => ({ group: '', resource: 'nodes', namespace: '', name });

/** Identifies a component of `node`, such as `kube-proxy`, as the target of faults and dependencies. */
export function createComponentKey(component: string, node: string): ObjectKey {
  return { group: 'node-component', resource: component, namespace: '', name: `${component}@${node}` };
}

export function isControlPlane(node: Snapshot | null): boolean {
  if (node === null) return false;
  const { labels } = node;
  return ['master', 'control-plane', 'controlplane'].some(
    (role) =>
      `node-role.kubernetes.io/${role}` in labels ||
      labels['kubernetes.io/role'] === role ||
      node.node?.roles.includes(role),
  );
}

type MachineConfigKey = 'state' | 'reason' | 'currentConfig' | 'desiredConfig';

export function getMachineConfigAnnotation({ annotations }: Snapshot, key: MachineConfigKey): string | null {
  return annotations[`machineconfiguration.openshift.io/${key}`] || null;
}
