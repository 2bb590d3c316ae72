/** Compares a Service's port with the port on which its callers agree. */
import { resolveServicePort } from '../../kubernetes/evaluate/ports.ts';
import { formatObjectReference } from '../../kubernetes/object.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { ServicePort } from '../../kubernetes/spec.ts';
import { filterMap } from '../../util/collections.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { type ConnectionFailure, getConnectionFailures, getServiceFailures } from '../connection-failures.ts';
import { findAddressService, getServiceBackends, isProxiedService, listWorkloads, type Workload } from '../services.ts';
import { getSnapshots } from '../snapshots.ts';
import { isFailureOfAddress, isProxy, listConfiguredAddresses } from './addresses.ts';
import { citeServicePorts, formatName, formatPorts, type Mismatch } from './mismatch.ts';

const MIN_CALLER_COUNT = 2;
const MAX_CITED_CALLER_COUNT = 3;
/** Matches an HTTP error response, whose body quotes another workload's failure. */
const ERROR_RESPONSE_PATTERN =
  /Http(?:Server|Client)ErrorException|FeignException\$|\b50\d (?:: |Internal Server Error)/;

export function listCalledServices(cluster: ClusterModel, client: Workload): Snapshot[] {
  return filterMap(listConfiguredAddresses(client), ({ address }) =>
    findAddressService(cluster, address, client.snapshot.object.namespace),
  );
}

const getFailuresByClient = memoizePerCluster((cluster) =>
  Map.groupBy(getConnectionFailures(cluster), ({ client }) => client),
);

/** True if the client of `failure` only logs the error that a workload which it calls returned. */
export function isRelayedFailure(cluster: ClusterModel, failure: ConnectionFailure): boolean {
  const { client, signals } = failure;
  const hasAddress = (workload: Workload) =>
    listConfiguredAddresses(workload).some(({ address }) => isFailureOfAddress(cluster, failure, address));
  if (hasAddress(client) || isProxy(client, failure)) return false;
  if (signals.every(({ last }) => ERROR_RESPONSE_PATTERN.test(last.message))) return true;
  const logsFailure = (workload: Workload) =>
    getFailuresByClient(cluster)
      .get(workload)
      ?.some(({ address }) => isFailureOfAddress(cluster, failure, address));
  return listCalledServices(cluster, client)
    .flatMap((service) => getServiceBackends(cluster, service).workloads)
    .some((callee) => callee !== client && (hasAddress(callee) || logsFailure(callee)));
}

const getConfiguredCallers = memoizePerCluster((cluster) => {
  const namespaces = new Set(getSnapshots(cluster, 'services', '').map(({ object }) => object.namespace));
  const callers = [...namespaces].flatMap((namespace) =>
    listWorkloads(cluster, namespace)
      .filter(({ snapshot }) => snapshot.replicas?.desired !== 0)
      .flatMap((client) =>
        listConfiguredAddresses(client).map(({ address, portVariable }) => {
          return { client, portVariable, port: address.port, service: findAddressService(cluster, address, namespace) };
        }),
      ),
  );
  return Map.groupBy(callers, ({ service }) => service);
});

function resolveTargetPort(cluster: ClusterModel, service: Snapshot, servicePort: ServicePort): number | undefined {
  if (typeof servicePort.targetPort !== 'string') return servicePort.targetPort;
  const { pods, workloads } = getServiceBackends(cluster, service);
  const resolution = resolveServicePort(servicePort, (pods[0] ?? workloads[0]?.snapshot)?.spec.pod ?? {});
  return resolution.type === 'declared' ? resolution.port.port : undefined;
}

type CallerPortMismatch = Mismatch & { callerPort: number };

function comparePortWithCallers(
  cluster: ClusterModel,
  service: Snapshot,
  servicePort: ServicePort,
): CallerPortMismatch | undefined {
  const { object, spec } = service;
  const ports = spec.service?.ports ?? [];
  const callerPort = resolveTargetPort(cluster, service, servicePort);
  if (callerPort === undefined || ports.some(({ port }) => port === callerPort)) return undefined;
  const allConfigured = getConfiguredCallers(cluster).get(service) ?? [];
  // A caller of the Service's own port shows that the port is intended.
  if (allConfigured.some(({ port }) => port === servicePort.port)) return undefined;
  const configured = allConfigured.filter(({ port }) => port === callerPort);
  const failures = getServiceFailures(cluster, service).filter(
    (failure) => failure.address.port === callerPort && !isRelayedFailure(cluster, failure),
  );
  const callers = new Set([...configured, ...failures].map(({ client }) => formatName(client.object)));
  if (callers.size < MIN_CALLER_COUNT) return undefined;
  return {
    callerPort,
    diagnosis: { code: 'service-port-mismatch', object, field: 'port' },
    confidence: 'likely',
    objects: [object, ...getServiceBackends(cluster, service).workloads.map((workload) => workload.object)],
    headline: `${formatObjectReference(object)} has port ${servicePort.port}, but its callers use ${callerPort}`,
    explanation: `${formatName(object)} exposes only ${formatPorts(ports)}, but ${formatList([...callers], MAX_CITED_CALLER_COUNT)} connect to it on port ${callerPort}, which is also its target port`,
    help: `change the Service's \`port\` from ${servicePort.port} to ${callerPort}`,
    records: [
      citeServicePorts(service),
      ...configured
        .slice(0, MAX_CITED_CALLER_COUNT)
        .map(({ client, portVariable }) =>
          citeSnapshot(client.snapshot, null, `${portVariable} has port ${callerPort}`),
        ),
      ...failures.slice(0, MAX_CITED_CALLER_COUNT).map(({ signals }) => signals[0].last),
    ],
  };
}

const getMismatchCache = memoizePerCluster(() => new Map<Snapshot, CallerPortMismatch | undefined>());

/** Returns a mismatch if several independent callers use a target port of `service` instead of its port. */
export function findCallerPortMismatch(cluster: ClusterModel, service: Snapshot): CallerPortMismatch | undefined {
  return getMismatchCache(cluster).getOrInsertComputed(service, () => {
    const ports = isProxiedService(service) ? (service.spec.service?.ports ?? []) : [];
    return filterMap(ports, (port) => comparePortWithCallers(cluster, service, port))[0];
  });
}
