/** The addresses that workloads still cannot reach at the end of their logs. */
import type { Address } from '../kubernetes/evaluate/addresses.ts';
import type { FailureType } from '../kubernetes/failure-messages.ts';
import { getObjectId } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { findMax, type NonEmpty } from '../util/collections.ts';
import { type ClusterModel, memoizePerCluster } from './cluster-model.ts';
import { getLogSignals, type ResolvedSignal } from './log-signals.ts';
import { findAddressService, findWorkload, type Workload } from './services.ts';
import { isPodReady } from './state/pods.ts';

/** One workload's failures to reach one host and port. */
export interface ConnectionFailure {
  client: Workload;
  namespace: string;
  address: Address;
  /** The Service that `address` denotes. */
  service: Snapshot | undefined;
  /** The type of the most frequent signal, which is the first of `signals`. */
  type: FailureType;
  signals: NonEmpty<ResolvedSignal>;
  count: number;
  /** The pods that are not ready, and whose log ends with the failure. */
  blockedPods: Snapshot[];
}

export const RESOLUTION_TYPES = new Set<FailureType>([
  'name-not-found',
  'name-resolution-failed',
  'resolver-unreachable',
]);

const CONNECTION_TYPES = RESOLUTION_TYPES.union(
  new Set<FailureType>(['connection-refused', 'connection-timeout', 'database-connection-failed']),
);

const MIN_RECOVERY_ENTRY_COUNT = 20;
const MAX_MISSED_COUNT = 8;

/** A busy log can show a recovery within seconds: it continues for several mean intervals without the failure. */
function isStillFailing({ isOngoing, count, spanEntryCount, laterEntryCount }: ResolvedSignal): boolean {
  return (
    isOngoing && laterEntryCount <= Math.max(MIN_RECOVERY_ENTRY_COUNT, (MAX_MISSED_COUNT * spanEntryCount) / count)
  );
}

function listBlockedPods({ pods, source, endsLog, isOngoing }: ResolvedSignal): Snapshot[] {
  if (!endsLog) return [];
  return pods.filter((pod) =>
    pod.podDetails?.containers.some(
      ({ name, ready, lastExit }) =>
        name === (source.container ?? name) &&
        !ready &&
        !isPodReady(pod) &&
        lastExit?.reason !== 'OOMKilled' &&
        (isOngoing || lastExit !== null),
    ),
  );
}

export const getConnectionFailures = memoizePerCluster((cluster): ConnectionFailure[] => {
  const entries = getLogSignals(cluster).flatMap((signal) => {
    const { type, address, owner } = signal;
    if (!CONNECTION_TYPES.has(type) || address === null || !owner?.namespace) return [];
    const { namespace } = owner;
    const [client, blockedPods] = [findWorkload(cluster, namespace, owner.name), listBlockedPods(signal)];
    if (client === undefined || (!isStillFailing(signal) && blockedPods.length === 0)) return [];
    const service = findAddressService(cluster, address, namespace);
    // Failures to reach the apiserver belong to the rules about the control plane.
    if (service?.object.namespace === 'default' && service.object.name === 'kubernetes') return [];
    return { signal, client, namespace, address, service, blockedPods };
  });
  const groups = Map.groupBy(entries, ({ signal, client, address, service }) => {
    const port = RESOLUTION_TYPES.has(signal.type) ? 'dns' : address.port;
    return `${getObjectId(client.object)} ${service ? getObjectId(service.object) : address.host} ${port}`;
  });
  return Array.from(groups.values(), (group) => {
    const [{ signal, ...failure }, ...others] = group.sort((a, b) => b.signal.count - a.signal.count);
    // One failure can produce signals of several types in one log.
    const counts = Map.groupBy(group, (entry) => entry.signal.source)
      .values()
      .map((sameLog) => findMax(sameLog.map((entry) => entry.signal.count)));
    return {
      ...failure,
      type: signal.type,
      signals: [signal, ...others.map((entry) => entry.signal)],
      count: counts.reduce((sum, count) => sum + count, 0),
      blockedPods: [...new Set(group.flatMap(({ blockedPods }) => blockedPods))],
    };
  });
});

const getFailuresByService = memoizePerCluster((cluster) =>
  Map.groupBy(getConnectionFailures(cluster), ({ service }) => service),
);

/** Returns the failures to connect to `service` after its name was resolved. */
export function getServiceFailures(cluster: ClusterModel, service: Snapshot): ConnectionFailure[] {
  return (getFailuresByService(cluster).get(service) ?? []).filter(({ type }) => !RESOLUTION_TYPES.has(type));
}
