import type { PodSpec } from '../spec.ts';
import { parseResourceList, type Quantity } from './quantity.ts';

/**
 * The amount that the scheduler and quotas charge for a pod: the peak over its init phase and its running phase.
 * A limit without a request is also the request. Undefined if a container's role or resources are unknown.
 */
export function getPodResources(pod: PodSpec, field: 'requests' | 'limits'): Map<string, Quantity> | undefined {
  if (!pod.containers) return undefined;
  const running = new Map<string, Quantity>();
  const peak = new Map<string, Quantity>();
  for (const { role, requests, limits } of pod.containers) {
    if (!role || !requests || !limits) return undefined;
    for (const [resource, quantity] of parseResourceList(field === 'limits' ? limits : { ...limits, ...requests })) {
      // Init containers come first, so `running` holds only the earlier sidecars when one of them is reached.
      const total = (running.get(resource) ?? 0n) + quantity;
      if (role !== 'init') running.set(resource, total);
      if (total > (peak.get(resource) ?? 0n)) peak.set(resource, total);
    }
  }
  return peak;
}
