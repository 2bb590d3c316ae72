import {
  findEnvironmentMismatch,
  findLoggedMismatch,
  isFailureOfAddress,
  listConfiguredAddresses,
} from '../cluster/causes/addresses.ts';
import { findBackendMismatch } from '../cluster/causes/backends.ts';
import { findCallerPortMismatch, isRelayedFailure } from '../cluster/causes/callers.ts';
import { findEmptyDatabaseService } from '../cluster/causes/database-services.ts';
import { findDatabaseFailure } from '../cluster/causes/databases.ts';
import {
  describeResolverFailure,
  findDnsService,
  findDnsSettingMismatch,
  findUnresolvedHost,
  isResolutionFailure,
} from '../cluster/causes/dns.ts';
import { formatName, type Mismatch } from '../cluster/causes/mismatch.ts';
import { findServiceMismatch } from '../cluster/causes/service-spec.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { type ConnectionFailure, getConnectionFailures, getServiceFailures } from '../cluster/connection-failures.ts';
import { ALL_TIME, type Fault } from '../cluster/dependency.ts';
import {
  createServiceKey,
  findAddressService,
  getServiceBackends,
  listWorkloads,
  type Workload,
} from '../cluster/services.ts';
import { getSnapshots } from '../cluster/snapshots.ts';
import { getAge } from '../cluster/state/health-issue.ts';
import { type Address, formatAddress, listServiceCandidates } from '../kubernetes/evaluate/addresses.ts';
import type { FailureType } from '../kubernetes/failure-messages.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Severity } from '../kubernetes/report.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import { filterMap, findMin, type NonEmpty, uniqueBy } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { toDate } from '../util/time.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';
import { listBackendObjects, listClientNodeObjects } from './service-unreachable/dependencies.ts';
import { createCurrentDependencies, findChangeInProgress } from './state-diagnostic.ts';

interface Details {
  mismatch: Mismatch;
  /** The logged failures that are part of this finding. */
  failures: ConnectionFailure[];
}

type ServiceDiagnostic = Diagnostic<Details>;

export const serviceUnreachable = defineRule({
  name: 'service-unreachable',
  title: 'a Service that its clients cannot reach (no endpoints, connection refused, no such host)',
  needs: ['snapshots'],
  thresholds: {
    failures: { default: 3, meaning: "a running client's failures for one address", inExcerpt: 1 },
  },
  chart: { rows: 'conditions' },
  detect(cluster, { failures: minFailureCount }): ServiceDiagnostic[] {
    const failuresByClient = Map.groupBy(getConnectionFailures(cluster), ({ client }) => client);
    const namespaces = new Set(getSnapshots(cluster, 'services', '').map(({ object }) => object.namespace));
    const clients = [...namespaces].flatMap((namespace) => listWorkloads(cluster, namespace));
    return [
      ...diagnoseServices(cluster),
      ...diagnoseBackends(cluster),
      ...clients.flatMap((client) =>
        diagnoseClient(cluster, client, failuresByClient.get(client) ?? [], minFailureCount),
      ),
    ];
  },
  formatMessage,
});

const ERROR_NAMES: Partial<Record<FailureType, string>> = {
  'connection-refused': 'connection refused',
  'connection-timeout': 'connection timeout',
  'name-not-found': 'host not found',
  'name-resolution-failed': 'name resolution failed',
  'resolver-unreachable': 'DNS server unreachable',
};

function formatTarget({ address, service, namespace }: ConnectionFailure): string {
  const { name, namespace: serviceNamespace } = service?.object ?? {};
  const host =
    name === undefined ? address.host : serviceNamespace === namespace ? name : `${name}.${serviceNamespace}`;
  return formatAddress({ scheme: null, host, port: address.port });
}

function describeFailure(failure: ConnectionFailure): string {
  const { client, count, type } = failure;
  const errorText = type in ERROR_NAMES ? ` (${ERROR_NAMES[type]})` : '';
  return `${formatName(client.object)} logs ${pluralize(count, 'failure')} to reach ${formatTarget(failure)}${errorText}`;
}

function createDiagnostic(
  cluster: ClusterModel,
  severity: Severity,
  mismatch: Mismatch,
  failures: ConnectionFailure[] = [],
): ServiceDiagnostic {
  const { diagnosis, confidence, objects, records, headline } = mismatch;
  const signals = failures.flatMap((failure) => failure.signals);
  const startTime = findMin(filterMap(signals, ({ first }) => toDate(first.time)));
  const { from, to } = getAge(cluster, startTime === Infinity ? null : startTime);
  const blockedPods = failures.flatMap((failure) => failure.blockedPods);
  return {
    severity,
    confidence,
    diagnosis,
    objects,
    actors: [],
    from,
    to,
    count: failures.reduce((sum, { count }) => sum + count, 0) || 1,
    ongoing: true,
    records: [
      ...records,
      ...new Set(signals.flatMap(({ first, last }) => (first.line === last.line ? last : [first, last]))),
    ],
    keyRecords: records,
    faults: blockedPods.map(({ object }) => createFault('connectivity', object, headline)),
    details: { mismatch, failures },
  };
}

function createFault(kind: 'object' | 'backend' | 'connectivity', object: ObjectKey, note: string): Fault {
  return { kind, object, ...ALL_TIME, note };
}

function getAddressId({ host, port }: Address, service: Snapshot | undefined, namespace: string): string {
  return service ? `${getObjectId(service.object)}:${port}` : `${namespace}/${host.split('.', 1)[0]}`;
}

/** True if `service` is to be changed to the port of `address`, and not its caller. */
function isCallerPort(cluster: ClusterModel, service: Snapshot | undefined, { port }: Address): boolean {
  return service !== undefined && findCallerPortMismatch(cluster, service)?.callerPort === port;
}

function diagnoseServices(cluster: ClusterModel): ServiceDiagnostic[] {
  return filterMap(getSnapshots(cluster, 'services', ''), (service) => {
    const emptyDatabase = findEmptyDatabaseService(cluster, service);
    const mismatch = findServiceMismatch(cluster, service) ?? emptyDatabase ?? findCallerPortMismatch(cluster, service);
    if (mismatch === undefined) return undefined;
    const severity = emptyDatabase || getServiceFailures(cluster, service).length > 0 ? 'error' : 'warning';
    const dependencies = createCurrentDependencies((emptyDatabase?.candidatePods ?? []).map(({ object }) => object));
    const faults = [createFault('object', service.object, mismatch.headline)];
    return { ...createDiagnostic(cluster, severity, mismatch), faults, dependencies };
  });
}

function diagnoseBackends(cluster: ClusterModel): ServiceDiagnostic[] {
  const referrers = cluster.snapshots.filter(({ references }) => references.some(({ type }) => type === 'backend'));
  return referrers.flatMap((referrer) => {
    const { object, references, conditions } = referrer;
    // An unavailable APIService reports its backend in its own status.
    if (object.resource === 'apiservices' && conditions.length > 0) return [];
    const diagnostics = filterMap(references, (reference): ServiceDiagnostic | undefined => {
      const { type, target } = reference;
      if (type !== 'backend' || !('name' in target)) return undefined;
      const mismatch = findBackendMismatch(cluster, referrer, target, reference);
      if (mismatch === undefined) return undefined;
      const { state, headline } = mismatch;
      const service = cluster.findSnapshot(target);
      const backends = state === 'no-endpoints' && service ? getServiceBackends(cluster, service) : undefined;
      const isTransient = state !== 'no-port' && findChangeInProgress(cluster, null) !== undefined;
      return {
        ...createDiagnostic(cluster, isTransient ? 'info' : 'warning', mismatch),
        // The pods may be starting, or the workload may have been scaled to zero on purpose.
        needsCause: backends !== undefined && backends.pods.length + backends.workloads.length > 0,
        faults: state === 'absent' ? [createFault('backend', target, headline)] : [],
        dependencies:
          state === 'no-port'
            ? []
            : createCurrentDependencies(service ? listBackendObjects(cluster, service) : [target]),
        group: `${getObjectId(target)} ${state}`,
      };
    });
    return uniqueBy(diagnostics, ({ details }) => details.mismatch.headline);
  });
}

function diagnoseClient(
  cluster: ClusterModel,
  client: Workload,
  allFailures: ConnectionFailure[],
  minFailureCount: number,
): ServiceDiagnostic[] {
  if (client.snapshot.replicas?.desired === 0) return [];
  const database = findDatabaseFailure(cluster, client);
  const failures = allFailures.filter(({ signals }) => !signals.some((signal) => database?.signals.includes(signal)));
  const { namespace } = client.snapshot.object;
  const configuredAddresses = uniqueBy(listConfiguredAddresses(client), ({ address }) => formatAddress(address));
  const unexplained = new Set(failures);
  const diagnostics: ServiceDiagnostic[] = [];
  const addDiagnostic = (mismatch: Mismatch | undefined, explained: ConnectionFailure[]) => {
    if (mismatch === undefined) return undefined;
    diagnostics.push(createDiagnostic(cluster, explained.length > 0 ? 'error' : 'warning', mismatch, explained));
    for (const failure of explained) unexplained.delete(failure);
    return diagnostics.at(-1);
  };

  const lookupFailures = failures.filter((failure) => isResolutionFailure(cluster, failure));
  const [neededService] = [
    ...filterMap(lookupFailures, ({ service }) => service),
    ...filterMap(configuredAddresses, ({ address }) =>
      listServiceCandidates(address.host, namespace).length > 0
        ? findAddressService(cluster, address, namespace)
        : null,
    ),
  ];
  const otherLookups = failures.filter(({ type }) => type === 'resolver-unreachable');
  const dnsFailures = [...new Set([...lookupFailures, ...otherLookups])];
  if (neededService)
    addDiagnostic(findDnsSettingMismatch(cluster, client, neededService, dnsFailures.length > 0), dnsFailures);

  for (const configured of configuredAddresses) {
    if (configured.portVariable === database?.wrongPort?.variable) continue;
    const { address } = configured;
    const service = findAddressService(cluster, address, namespace);
    if (isCallerPort(cluster, service, address)) continue;
    const matching = failures.filter((failure) => isFailureOfAddress(cluster, failure, address));
    const mismatch = findEnvironmentMismatch(cluster, client, configured, matching[0]);
    const name = getAddressId(address, service, namespace);
    addDiagnostic(mismatch, matching)?.faults?.push({
      kind: 'address',
      name,
      ...ALL_TIME,
      note: mismatch?.headline ?? '',
    });
  }

  const persistent = [...unexplained].filter(
    ({ count, blockedPods }) => count >= minFailureCount || blockedPods.length > 0,
  );
  const { lookups = [], others = [] } = Object.groupBy(persistent, (failure) =>
    isResolutionFailure(cluster, failure) ? 'lookups' : 'others',
  );
  return [
    ...diagnostics,
    ...diagnoseLookups(cluster, lookups),
    ...filterMap(others, (failure) => diagnoseFailure(cluster, failure)),
  ];
}

/** `failures` are one client's failures to resolve the names of Services that exist. */
function diagnoseLookups(cluster: ClusterModel, failures: ConnectionFailure[]): ServiceDiagnostic[] {
  const [first] = failures;
  if (!first?.service) return [];
  const isWidespread = getConnectionFailures(cluster).some(
    (other) => other.client !== first.client && isResolutionFailure(cluster, other),
  );
  const resolver = findDnsService(cluster);
  const dependencies = [
    ...(resolver ? listBackendObjects(cluster, resolver) : []),
    ...listClientNodeObjects(cluster, first),
  ];
  const mismatch = describeResolverFailure(cluster, first, first.service, isWidespread);
  return [
    {
      ...createDiagnostic(cluster, 'warning', mismatch, failures),
      dependencies: createCurrentDependencies(dependencies),
      isDiagnosisFallback: true,
      group: 'dns',
    },
  ];
}

function diagnoseFailure(cluster: ClusterModel, failure: ConnectionFailure): ServiceDiagnostic | undefined {
  const { client, service, address, namespace } = failure;
  const mismatch = isCallerPort(cluster, service, address)
    ? undefined
    : (findLoggedMismatch(cluster, failure) ?? findUnresolvedHost(failure));
  if (mismatch) {
    const name = getAddressId(address, service, namespace);
    const isRelayed = isRelayedFailure(cluster, failure);
    const diagnosis = isRelayed ? undefined : mismatch.diagnosis;
    const isLookup = diagnosis?.code === 'dns-resolution-failure';
    // A client that keeps running may not need the host, as with a telemetry collector.
    const isError =
      diagnosis !== undefined && (diagnosis.code === 'gateway-route-mismatch' || failure.blockedPods.length > 0);
    const diagnostic = createDiagnostic(cluster, isError ? 'error' : 'warning', { ...mismatch, diagnosis }, [failure]);
    if (!isRelayed) diagnostic.faults?.push({ kind: 'address', name, ...ALL_TIME, note: mismatch.headline });
    const resolver = isLookup && failure.type !== 'name-not-found' && findDnsService(cluster);
    const missingKeys = listServiceCandidates(address.host, namespace).map((each) =>
      createServiceKey(each.namespace, each.serviceName),
    );
    return {
      ...diagnostic,
      dependencies: [
        { kind: 'address', name, ...ALL_TIME },
        ...createCurrentDependencies(service ? [] : missingKeys),
        ...createCurrentDependencies(resolver ? listBackendObjects(cluster, resolver) : []),
      ],
      isDiagnosisFallback: true,
    };
  }
  if (service === undefined) return undefined;
  const { hasReadyEndpoint, endpoints } = getServiceBackends(cluster, service);
  const serviceName = formatName(service.object);
  const state =
    hasReadyEndpoint === null ? 'exists' : hasReadyEndpoint ? 'has ready endpoints' : 'has no ready endpoints';
  const symptom: Mismatch = {
    confidence: 'proven',
    objects: [client.object, service.object],
    headline: describeFailure(failure),
    explanation: `${serviceName} ${state}`,
    help: `check that the pods of ${serviceName} are ready and listen on its target port, and that no NetworkPolicy blocks them`,
    records: [citeSnapshot(endpoints[0] ?? service, null, state)],
  };
  return {
    ...createDiagnostic(cluster, 'warning', symptom, [failure]),
    dependencies: createCurrentDependencies([
      ...listBackendObjects(cluster, service),
      ...listClientNodeObjects(cluster, failure),
    ]),
    group: getObjectId(service.object),
  };
}

function formatMessage(group: NonEmpty<ServiceDiagnostic>): Message {
  const [{ details }, ...others] = group;
  const { headline, explanation, help } = details.mismatch;
  const failureTexts = group.flatMap((member) => member.details.failures.map(describeFailure));
  const isSymptom = headline === failureTexts[0];
  const otherNames = formatList(
    filterMap(others, ({ objects: [object] }) => object && formatName(object)),
    2,
  );
  return {
    headline: others.length === 0 ? headline : `${headline}; also affects ${otherNames}`,
    summary: isSymptom ? `${headline}; ${explanation}.` : `${explanation}.`,
    notes: [
      ...failureTexts.slice(isSymptom ? 1 : 0, 4),
      ...(others.length > 0 && failureTexts.length === 0 ? [`the same applies to ${otherNames}`] : []),
    ],
    help,
  };
}
