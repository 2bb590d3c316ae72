/** Decides from the logs of a database's clients why they cannot use it, and which side is at fault. */

import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import type { Address } from '../../kubernetes/evaluate/addresses.ts';
import { DATABASE_PORTS, type FailureType } from '../../kubernetes/failure-messages.ts';
import { getObjectId } from '../../kubernetes/object.ts';
import type { Confidence } from '../../kubernetes/report.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { filterMap, findMax, isNonEmpty, memoize, type NonEmpty, uniqueBy } from '../../util/collections.ts';
import { MINUTE } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getPodWorkloadName } from '../graph/traversal.ts';
import { getLogSignals, getPodSignals, type ResolvedSignal } from '../log-signals.ts';
import {
  findAddressService,
  findWorkload,
  getServiceBackends,
  isDatabaseService,
  isProxiedService,
  listServices,
  type Workload,
} from '../services.ts';
import { listConfiguredAddresses } from './addresses.ts';
import { getFailingContainer } from './failing-container.ts';

/** In order of precedence: a server that rejects a client also makes its connection attempts fail. */
const CODES_BY_TYPE = new Map<FailureType, DatabaseCode>([
  ['database-connections-exhausted', 'database-connections-exhausted'],
  ['database-read-only', 'database-read-only'],
  ['credentials-rejected', 'database-credentials-rejected'],
  ['connection-refused', 'database-connection-refused'],
  ['connection-timeout', 'database-connection-refused'],
  ['database-connection-failed', 'database-connection-refused'],
  ['connection-pool-timeout', 'database-connections-exhausted'],
]);
/** A client that keeps running must log a connection failure this often, and any other error twice. */
const MIN_CONNECTION_FAILURE_COUNT = 3;
/** A database may take this long from the start of its container to accept connections. */
const MAX_SERVER_STARTUP_DURATION = 2 * MINUTE;
/** Matches an error that a caller received from the database's actual client. */
const RELAYED_ERROR_PATTERN =
  /\brpc error: |StatusCode\.[A-Z]|Http(?:Server|Client)ErrorException|FeignException|\b50\d (?:: |Internal Server Error)/;
const DATABASE_NAME_PATTERN =
  /mysql|maria|postgres|redis|mongo|jdbc|datasource|database|(?:^|[_.-])(?:db|pg)(?:[_.-]|$|host|port)/i;
const ACCOUNT_LIMIT_PATTERN = /max_user_connections|too many connections for role|\b1203(?:,| \(|\])/i;
/** Matches an error that the session's own read-only mode can cause, unlike the server's `--read-only` option. */
const READ_ONLY_SESSION_PATTERN = /connection is read-only|read.only transaction|\b(?:1792|25006)\b/i;
const REPLICA_NAME_PATTERN = /(?:^|-)(?:follower|replica|slave|secondary|standby|reader|read|readonly|ro)s?(?:-|$)/;
const ENGINES = [
  { port: 3306, pattern: /mysql|mariadb|access denied for user|too many connections|read.only option/i },
  {
    port: 5432,
    pattern: /postgres|psql|psycopg|npgsql|\bpq:|password authentication|too many clients|connection slots/i,
  },
  { port: 6379, pattern: /redis|jedis|wrongpass|noauth|read only replica|max number of clients/i },
  { port: 27017, pattern: /mongo|notwritableprimary/i },
];

export type DatabaseCode = Extract<Diagnosis['code'], `database-${string}`>;

/** Why only this client cannot write or get a connection. `variable` is where its template sets the cause. */
export type ClientCause =
  | { type: 'account-limit' | 'pool-timeout'; variable: null }
  | { type: 'read-only-setting'; variable: string }
  | { type: 'replica-address'; variable: string | null; primary: Snapshot | undefined };

/** One workload's failure to use a database. */
export interface DatabaseFailure {
  code: DatabaseCode;
  confidence: Confidence;
  /** The workload whose log has `signals`. It is `faultyServer` if the database logs the error itself. */
  client: Workload;
  signals: NonEmpty<ResolvedSignal>;
  /** From the log, or else from the client's environment. */
  address: Address | null;
  /** The Services that the address may denote. */
  services: readonly Snapshot[];
  blockedPods: Snapshot[];
  /** A failed start counts once, however often it logs the error. */
  count: number;
  /** The workload behind `services`, if there is only one. */
  server: Workload | undefined;
  clientCause?: ClientCause | undefined;
  /** True if several clients time out, which a fault of the network or a slow database explains just as well. */
  isUndecided?: boolean;
  /** Set if the database is to be changed, and was identified. */
  faultyServer?: Workload;
  /** True if none of `services` has a ready endpoint, so the failure is only a symptom. */
  isServerDown?: boolean;
  /** Set if the client uses a port that `service` does not have. `variable` is where its template sets the port. */
  wrongPort?: { port: number; variable: string | null; service: Snapshot } | undefined;
}

const listPorts = ({ spec }: Snapshot) => spec.service?.ports?.map(({ port }) => port) ?? [];
const isPoolTimeout = ({ type }: ResolvedSignal) => type === 'connection-pool-timeout';
const isConnectionFailure = (signal: ResolvedSignal) =>
  isPoolTimeout(signal) || CODES_BY_TYPE.get(signal.type) === 'database-connection-refused';
const isRepeated = (signal: ResolvedSignal) =>
  signal.count >= (isConnectionFailure(signal) ? MIN_CONNECTION_FAILURE_COUNT : 2);
const listContainers = ({ snapshot }: Workload) => snapshot.spec.pod?.containers ?? [];
const isServer = (workload: Workload, signals: readonly ResolvedSignal[]) =>
  listContainers(workload).some(
    ({ name, ports }) =>
      ports?.some(({ port }) => DATABASE_PORTS.has(port)) &&
      signals.some(({ source }) => (source.container ?? name) === name),
  );

const getDatabaseServiceLookup = memoizePerCluster((cluster) =>
  memoize((namespace: string) => listServices(cluster, namespace).filter(isDatabaseService)),
);

function isDatabaseSignal(cluster: ClusterModel, { type, isDatabase, address, owner, last }: ResolvedSignal): boolean {
  if (!CODES_BY_TYPE.has(type) || RELAYED_ERROR_PATTERN.test(last.message)) return false;
  if (isDatabase || (type !== 'connection-refused' && type !== 'connection-timeout')) return isDatabase;
  // A wrong port hides that the peer is a database.
  const service = address && findAddressService(cluster, address, owner?.namespace ?? '');
  return service ? isDatabaseService(service) : false;
}

/** Returns the pods in which `signal` is why a container exits or is not ready. */
function listBlockedPods(cluster: ClusterModel, signal: ResolvedSignal): Snapshot[] {
  return signal.pods.filter((pod) =>
    pod.podDetails?.containers.some((status) => {
      const hasExited = status.lastExit !== null && status.lastExit.reason !== 'OOMKilled';
      // A client may start before its database, but waiting does not make a server accept it.
      const isDecisive = hasExited || isRepeated(signal) || !isConnectionFailure(signal);
      return isDecisive && getFailingContainer(cluster, pod, status)?.failures.includes(signal);
    }),
  );
}

/** The Service of a primary selects a label that is set on a pod, and not on its template. */
function listServers(cluster: ClusterModel, service: Snapshot): readonly Workload[] {
  const { workloads, pods } = getServiceBackends(cluster, service);
  return workloads.length > 0
    ? workloads
    : filterMap(pods, (pod) => findWorkload(cluster, pod.object.namespace, getPodWorkloadName(cluster, pod)));
}

/** True if one of `servers` may have been starting when `signal` last occurred, and is ready since. */
function precedesServerStart({ last, pods }: ResolvedSignal, servers: readonly Workload[]): boolean {
  const listStatuses = (pod: Snapshot) => pod.podDetails?.containers ?? [];
  const time =
    last.clock === 'complete'
      ? last.time
      : filterMap(pods.flatMap(listStatuses), ({ lastExit }) => lastExit?.finished)[0];
  return servers
    .flatMap((server) => server.pods.flatMap(listStatuses))
    .some(
      ({ ready, started }) =>
        ready && started !== null && time !== undefined && time < started + MAX_SERVER_STARTUP_DURATION,
    );
}

/** Identifies the database from the logged address, or else from the client's environment, or else by its engine. */
function locateDatabase(cluster: ClusterModel, client: Workload, signals: readonly ResolvedSignal[]) {
  const { namespace } = client.snapshot.object;
  const enginePort = ENGINES.find(({ pattern }) => signals.some(({ last }) => pattern.test(last.message)))?.port;
  const engineServices = getDatabaseServiceLookup(cluster)(namespace).filter(
    (service) => enginePort === undefined || listPorts(service).includes(enginePort),
  );
  const findService = (address: Address) => findAddressService(cluster, address, namespace);
  // A host without a port may be the client's own, as in `Access denied for user 'app'@'10.0.0.1'`.
  const [loggedAddress] = filterMap(signals, ({ address }) =>
    address?.port === null && !findService(address) ? null : address,
  );
  const settings = listConfiguredAddresses(client).filter(({ variable, address }) => {
    const service = findService(address);
    if (loggedAddress) return service ? service === findService(loggedAddress) : address.host === loggedAddress.host;
    if (service)
      return isDatabaseService(service) && (enginePort === undefined || listPorts(service).includes(enginePort));
    const name = `${variable}_${address.scheme}`;
    return (
      DATABASE_NAME_PATTERN.test(name) &&
      (ENGINES.find(({ pattern }) => pattern.test(name))?.port ?? enginePort) === enginePort
    );
  });
  const [setting, otherSetting] = uniqueBy(settings, ({ address }) => `${address.host}:${address.port}`);
  const address = loggedAddress ?? (otherSetting ? undefined : setting?.address) ?? null;
  // An address from a Secret is unknown, but a namespace often has only one database of an engine.
  const services = address ? filterMap([address], findService) : engineServices;
  const servers = [...new Set(services.flatMap((service) => listServers(cluster, service)))];
  return { address, services, servers, setting };
}

function findWrongPort(
  cluster: ClusterModel,
  client: Workload,
  { address, services, servers, setting }: ReturnType<typeof locateDatabase>,
): DatabaseFailure['wrongPort'] {
  const variables = listContainers(client)
    .flatMap(({ env = [] }) => env)
    .filter(({ name, value }) => /port$/i.test(name) && DATABASE_NAME_PATTERN.test(name) && Number(value) > 0)
    .map(({ name, value }) => ({ variable: name, port: Number(value) }));
  const candidates = address?.port
    ? [
        {
          port: address.port,
          variable:
            setting?.address.port === address.port
              ? setting.portVariable
              : (variables.find(({ port }) => port === address.port)?.variable ?? null),
        },
      ]
    : variables;
  // A variable without an address may belong to any database.
  const possibleServices = address?.port
    ? services
    : [...services, ...getDatabaseServiceLookup(cluster)(client.snapshot.object.namespace)];
  // The clients of a headless Service connect to its pods directly.
  const podPorts = services.every(isProxiedService)
    ? []
    : servers.flatMap(listContainers).flatMap(({ ports = [] }) => ports.map(({ port }) => port));
  const openPorts = new Set([...possibleServices.flatMap(listPorts), ...podPorts]);
  const [service] = services;
  const wrongPort = candidates.find(({ port }) => !openPorts.has(port));
  return service && wrongPort && listPorts(service).length > 0 ? { ...wrongPort, service } : undefined;
}

function isReplicaService({ object, spec }: Snapshot): boolean {
  const roles = Object.entries(spec.service?.selector ?? {}).flatMap(([key, value]) =>
    /role/i.test(key) ? value : [],
  );
  return (roles.length > 0 ? roles : [object.name]).some((name) => REPLICA_NAME_PATTERN.test(name));
}

function findClientCause(
  cluster: ClusterModel,
  client: Workload,
  signals: NonEmpty<ResolvedSignal>,
  { address, services: [service], servers, setting }: ReturnType<typeof locateDatabase>,
): ClientCause | undefined {
  const hasMessage = (pattern: RegExp) => signals.some(({ last }) => pattern.test(last.message));
  if (isPoolTimeout(signals[0])) return { type: 'pool-timeout', variable: null };
  if (signals[0].type !== 'database-read-only')
    return hasMessage(ACCOUNT_LIMIT_PATTERN) ? { type: 'account-limit', variable: null } : undefined;
  // The value of such a variable is not retained, so it explains only the failure of a single client.
  const readOnlyVariable = listContainers(client)
    .flatMap(({ env = [] }) => env)
    .find(({ name }) => DATABASE_NAME_PATTERN.test(name) && /read_?only$/i.test(name));
  if (readOnlyVariable && hasMessage(READ_ONLY_SESSION_PATTERN))
    return { type: 'read-only-setting', variable: readOnlyVariable.name };
  if (!address || !service || !isReplicaService(service)) return undefined;
  const [primary, otherPrimary] = getDatabaseServiceLookup(cluster)(service.object.namespace).filter(
    (other) =>
      isProxiedService(other) &&
      !isReplicaService(other) &&
      listServers(cluster, other).some((server) => servers.includes(server)),
  );
  return { type: 'replica-address', variable: setting?.variable ?? null, primary: otherPrimary ? undefined : primary };
}

function countFailures(cluster: ClusterModel, signals: readonly ResolvedSignal[]): number {
  const isFailedStart = ({ source, pods }: ResolvedSignal) =>
    pods.some(
      (pod) =>
        pod.podDetails?.containers.some(
          ({ name, running, lastExit }) =>
            (source.container ?? name) === name && lastExit !== null && (source.previous || !running),
        ) &&
        !getPodSignals(cluster, pod).some((other) => other.type === 'listening' && other.source.file === source.file),
    );
  // One stack trace can produce several signals.
  return Map.groupBy(signals, ({ source }) => source)
    .values()
    .reduce((sum, sameLog) => sum + (isFailedStart(sameLog[0]) ? 1 : findMax(sameLog.map(({ count }) => count))), 0);
}

function analyzeFailure(
  cluster: ClusterModel,
  client: Workload,
  code: DatabaseCode,
  signals: NonEmpty<ResolvedSignal>,
): DatabaseFailure | null {
  const location = locateDatabase(cluster, client, signals);
  const { address, services, servers } = location;
  const blockedPods = [...new Set(signals.flatMap((signal) => listBlockedPods(cluster, signal)))];
  const server = servers.length === 1 ? servers[0] : undefined;
  const count = countFailures(cluster, signals);
  const failure = {
    code,
    client,
    signals,
    blockedPods,
    address,
    services,
    server,
    count,
    confidence: 'proven',
  } as const;
  if (code === 'database-credentials-rejected') return failure;
  const isServerDown =
    services.length > 0 && services.every((service) => getServiceBackends(cluster, service).hasReadyEndpoint === false);
  if (isPoolTimeout(signals[0]) && isServerDown)
    return { ...failure, code: 'database-connection-refused', isServerDown };
  if (mayBeServerFault(code)) {
    const clientCause = findClientCause(cluster, client, signals, location);
    // A server logs that it enforces an account's limit.
    if (isServer(client, signals)) return clientCause ? null : { ...failure, server: client, faultyServer: client };
    const reportingServers = servers.filter(({ pods }) =>
      pods.some((pod) => getPodSignals(cluster, pod).some(({ type, endsLog }) => type === code && endsLog)),
    );
    return { ...failure, clientCause, server: reportingServers.length === 1 ? reportingServers[0] : server };
  }
  const wrongPort = findWrongPort(cluster, client, location);
  if (wrongPort) return { ...failure, wrongPort, confidence: address ? 'proven' : 'likely' };
  if (isServerDown) return { ...failure, isServerDown };
  // A cluster IP drops the packets to a port that it lacks, but the timeouts of a running client have too many causes.
  const isDecisive = ({ type }: ResolvedSignal) =>
    type === 'connection-refused' || (type === 'connection-timeout' && blockedPods.length > 0);
  return signals.some((signal) => isDecisive(signal) && !precedesServerStart(signal, servers))
    ? { ...failure, confidence: 'likely' }
    : null;
}

/** Decides between one database and its clients. `failures` have the same `code` and `server`. */
function attributeFailures(failures: NonEmpty<DatabaseFailure>): DatabaseFailure[] {
  const [{ code, server }] = failures;
  if (code === 'database-credentials-rejected') return failures;
  const clients = failures.filter(({ faultyServer }) => !faultyServer);
  const unexplainedCount = clients.filter(
    ({ clientCause }) => !clientCause || clientCause.type === 'read-only-setting',
  ).length;
  // A replica also logs the writes that it rejects.
  const isLoggedByServer =
    clients.length < failures.length && (code !== 'database-read-only' || unexplainedCount > 0 || clients.length === 0);
  const isServerFault = mayBeServerFault(code) && server !== undefined && (isLoggedByServer || unexplainedCount > 1);
  return (isServerFault ? failures : clients).map((failure) => {
    const { address, clientCause, faultyServer, signals, wrongPort } = failure;
    if (faultyServer || wrongPort || clientCause?.type === 'account-limit' || clientCause?.type === 'replica-address')
      return failure;
    if (isServerFault)
      return { ...failure, clientCause: undefined, faultyServer: server, confidence: address ? 'proven' : 'likely' };
    const isTimeout = signals.every((signal) => isConnectionFailure(signal) && signal.type !== 'connection-refused');
    return {
      ...failure,
      isUndecided: isTimeout && clients.length > 1,
      confidence: (server || clientCause) && mayBeServerFault(code) ? 'likely' : failure.confidence,
    };
  });
}

export const getDatabaseFailures = memoizePerCluster((cluster): DatabaseFailure[] => {
  const signals = getLogSignals(cluster).filter(
    (signal) =>
      isDatabaseSignal(cluster, signal) &&
      ((signal.isOngoing && isRepeated(signal)) || listBlockedPods(cluster, signal).length > 0),
  );
  const byClient = Map.groupBy(signals, ({ owner }) => owner && findWorkload(cluster, owner.namespace, owner.name));
  const failures = [...byClient].flatMap(([client, clientSignals]) => {
    // Any other failure also empties the client's pool.
    const causes = clientSignals.filter((signal) => !isPoolTimeout(signal));
    const byCode = Map.groupBy(causes.length > 0 ? causes : clientSignals, ({ type }) => CODES_BY_TYPE.get(type));
    const code = CODES_BY_TYPE.values().find((candidate) => byCode.has(candidate));
    // A server logs the rejections of its clients.
    if (!client || !code || (isServer(client, clientSignals) && !mayBeServerFault(code))) return [];
    // The first signal is quoted, so a driver's generic error goes last.
    const getRank = ({ type }: ResolvedSignal) => Number(type === 'database-connection-failed');
    const matchingSignals = byCode.get(code)?.toSorted((a, b) => getRank(a) - getRank(b) || b.count - a.count) ?? [];
    return (isNonEmpty(matchingSignals) && analyzeFailure(cluster, client, code, matchingSignals)) || [];
  });
  const byServer = Map.groupBy(failures, ({ code, server, address, client }) =>
    [code, server ? getObjectId(server.object) : (address?.host ?? client.object.namespace)].join(' '),
  );
  return [...byServer.values()].flatMap(attributeFailures);
});

function mayBeServerFault(code: DatabaseCode): boolean {
  return code === 'database-read-only' || code === 'database-connections-exhausted';
}

const getFailuresByClient = memoizePerCluster(
  (cluster) => new Map(getDatabaseFailures(cluster).map((failure) => [failure.client, failure])),
);

export function findDatabaseFailure(cluster: ClusterModel, client: Workload): DatabaseFailure | undefined {
  return getFailuresByClient(cluster).get(client);
}
