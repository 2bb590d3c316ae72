import type { ContainerPort, ContainerSpec, PodSpec, Probe, ServicePort } from '../spec.ts';

export interface DeclaredPort extends ContainerPort {
  containerName: string;
}

/**
 * A container may listen on ports that it does not declare, so only `name-not-found` proves a fault by itself.
 * `undeclared` means that other ports are declared.
 */
export type PortResolution =
  | { type: 'declared'; port: DeclaredPort }
  | { type: 'protocol-mismatch'; protocol: string; port: DeclaredPort }
  | { type: 'undeclared' | 'name-not-found'; target: number | string; declaredPorts: DeclaredPort[] }
  | { type: 'nothing-declared'; target: number }
  | { type: 'unknown' };

function resolvePort(target: number | string, protocol: string, containers: ContainerSpec[]): PortResolution {
  const declaredPorts = containers.flatMap(({ name, ports = [] }) =>
    ports.map((port) => ({ ...port, containerName: name })),
  );
  const isName = typeof target === 'string';
  const candidates = declaredPorts.filter(({ name, port }) => (isName ? name : port) === target);
  const port = candidates.find((candidate) => candidate.protocol === protocol);
  if (port) return { type: 'declared', port };
  const hasUnknownNames = isName && declaredPorts.some(({ name }) => name === undefined);
  if (hasUnknownNames || containers.some(({ ports }) => !ports)) return { type: 'unknown' };
  if (candidates[0]) return { type: 'protocol-mismatch', protocol, port: candidates[0] };
  if (isName) return { type: 'name-not-found', target, declaredPorts };
  return declaredPorts.length > 0
    ? { type: 'undeclared', target, declaredPorts }
    : { type: 'nothing-declared', target };
}

function listRunningContainers(pod: PodSpec): ContainerSpec[] | undefined {
  return pod.containers?.filter(({ role }) => role !== 'init');
}

export function resolveServicePort({ targetPort, protocol }: ServicePort, pod: PodSpec): PortResolution {
  const containers = listRunningContainers(pod);
  return containers && targetPort !== undefined ? resolvePort(targetPort, protocol, containers) : { type: 'unknown' };
}

/**
 * The kubelet looks up a port name in the probed container only, whereas a number reaches any container of the pod.
 * Undefined for an `exec` probe.
 */
export function resolveProbePort({ port }: Probe, container: ContainerSpec, pod: PodSpec): PortResolution | undefined {
  if (port === null) return undefined;
  if (typeof port === 'string' && !/^\d+$/.test(port)) return resolvePort(port, 'TCP', [container]);
  const others = listRunningContainers(pod)?.filter(({ name }) => name !== container.name) ?? [];
  const resolution = resolvePort(Number(port), 'TCP', [container, ...others]);
  // The ports of a sidecar say nothing about a container that declares none.
  if (resolution.type !== 'undeclared' || container.ports?.length) return resolution;
  return { type: 'nothing-declared', target: Number(port) };
}
