/** Identifies the apiserver that a client called, from the address in its error. */
import type { ClusterModel } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';

const URL_HOST_PATTERN = /https?:\/\/(\[[\da-f:]+\]|[\w.-]+)/;
const LOOPBACK_HOST_PATTERN = /^(?:localhost|127\.[\d.]+|\[::1?\]|0\.0\.0\.0)$/;

/** True if the URL in `error` has a loopback host, so the client called its own node. */
export function isLoopbackError(error: string): boolean {
  return LOOPBACK_HOST_PATTERN.test(URL_HOST_PATTERN.exec(error)?.[1] ?? '');
}

/** Returns null if the host is not a node (such as a load balancer), or if none of `errors` contains an address. */
export function findTargetNode(
  cluster: ClusterModel,
  errors: readonly string[],
  clientNode: string | null,
): string | null {
  const host = errors.map((error) => URL_HOST_PATTERN.exec(error)?.[1]).find(Boolean);
  if (host === undefined) return null;
  if (LOOPBACK_HOST_PATTERN.test(host)) return clientNode;
  const targetNode = getSnapshots(cluster, 'nodes').find(
    ({ object, node }) => node && (object.name === host || node.addresses.includes(host)),
  );
  return targetNode?.object.name ?? null;
}
