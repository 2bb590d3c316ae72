/** Compares the addresses in a workload's environment, or in a proxy's log, with the Services that exist. */
import {
  type Address,
  formatAddress,
  listServiceCandidates,
  parseAddresses,
} from '../../kubernetes/evaluate/addresses.ts';
import { isSimilarName } from '../../kubernetes/evaluate/similar-names.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { memoize } from '../../util/collections.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { type ConnectionFailure, RESOLUTION_TYPES } from '../connection-failures.ts';
import {
  createServiceKey,
  findAddressService,
  findWorkload,
  isDatabaseService,
  isProxiedService,
  listServices,
  listServicesByName,
  listSimilarServices,
  type Workload,
} from '../services.ts';
import { findManifest } from '../snapshots.ts';
import { citeServicePorts, differsOnlyInDigits, formatName, formatPorts, type Mismatch } from './mismatch.ts';

export interface ConfiguredAddress {
  /** The variable that has the host. */
  variable: string;
  /** The variable that has the port. */
  portVariable: string;
  address: Address;
}

interface Comparison {
  differsIn: 'host' | 'port';
  /** Completes a sentence about the address. */
  reason: string;
  /** The Service that the address was probably meant to denote. */
  intended: Snapshot | undefined;
}

const VARIABLE_SUFFIX_PATTERN = /_?(?:HOST(?:NAME)?|ADDR(?:ESS)?|UR[LI]|ENDPOINT|SERVER)S?$/i;
const PROXY_LOG_PATTERN = /\bupstream\b| could not be resolved \(|\bproxy error\b|\bcloud\.gateway\b/i;
const PROXY_IMAGE_PATTERN = /(?:^|\/)(?:nginx|openresty|envoy|haproxy|traefik|kong|caddy)[^/]*$/;

/** Returns the addresses in the environment of `client`. `X_PORT` gives the port of `X_HOST`. */
export function listConfiguredAddresses({ snapshot }: Workload): ConfiguredAddress[] {
  return (snapshot.spec.pod?.containers ?? []).flatMap(({ env = [] }) =>
    env.flatMap(({ name: variable, value }) => {
      // Telemetry uses `SERVICE_NAME` for the program's own name, and an HTTP proxy is seldom a Service.
      if (!value || /SERVICE_?NAME$|_PROXY$/i.test(variable)) return [];
      const portName = variable.replace(/HOST(?:NAME)?$/, 'PORT');
      const port = portName === variable ? undefined : env.find(({ name }) => name === portName)?.value;
      return parseAddresses(value).map((address) =>
        address.port === null && port
          ? { variable, portVariable: portName, address: { ...address, port: Number(port) } }
          : { variable, portVariable: variable, address },
      );
    }),
  );
}

function hasPort({ spec }: Snapshot, port: number | null): boolean {
  return port === null || (spec.service?.ports?.some((servicePort) => servicePort.port === port) ?? true);
}

const normalizeName = (name: string) => name.toLowerCase().replaceAll(/[-_]|service|svc/g, '');

const getServicesByNormalizedName = memoizePerCluster((cluster) =>
  memoize((namespace: string) =>
    Map.groupBy(listServices(cluster, namespace), ({ object }) => normalizeName(object.name)),
  ),
);

/** Returns the Service after which `variable` is named: `cart-service` for `CART_ADDR`. */
function findVariableService(cluster: ClusterModel, namespace: string, variable: string, port: number | null) {
  const stem = normalizeName(variable.replace(VARIABLE_SUFFIX_PATTERN, ''));
  const services = stem === '' ? undefined : getServicesByNormalizedName(cluster)(namespace).get(stem);
  return services?.find((service) => hasPort(service, port));
}

/** `isFailing` is true if the client logs failures for `address`, which makes a weaker similarity sufficient. */
function compareWithServices(
  cluster: ClusterModel,
  namespace: string,
  { address, variable }: Omit<ConfiguredAddress, 'portVariable'>,
  isFailing: boolean,
): Comparison | undefined {
  const { host, port } = address;
  const findNamesake = () => findVariableService(cluster, namespace, variable, port);
  const service = findAddressService(cluster, address, namespace);
  if (service) {
    if (!isProxiedService(service) || hasPort(service, port)) return undefined;
    const namesake = findNamesake();
    const reason = `${formatName(service.object)} exposes only ${formatPorts(service.spec.service?.ports ?? [])}`;
    return { differsIn: namesake ? 'host' : 'port', reason, intended: namesake ?? service };
  }
  const candidates = listServiceCandidates(host, namespace);
  const candidate = candidates.find(({ hostname }) => hostname === null) ?? candidates[0];
  const isClusterName = !host.includes('.') || /\.svc(?:\.|$)/.test(host);
  if (!isFailing && !isClusterName) return undefined;
  if (candidate === undefined) {
    const namesake = isFailing && cluster.graph.isAbsent(createServiceKey(namespace, host)) && findNamesake();
    return namesake
      ? { differsIn: 'host', reason: 'that is not the address of a Service', intended: namesake }
      : undefined;
  }
  const key = createServiceKey(candidate.namespace, candidate.serviceName);
  // If its workload or its manifest exists, the address is right and the Service is missing.
  if (findWorkload(cluster, key.namespace, key.name) || findManifest(cluster, key)) return undefined;
  const isAbsent = cluster.graph.isAbsent(key);
  const isMistypedNamespace = ({ object }: Snapshot) =>
    isSimilarName(object.namespace, candidate.namespace) &&
    cluster.graph.isAbsent({ group: '', resource: 'namespaces', namespace: '', name: candidate.namespace });
  const namesakes = listServicesByName(cluster, candidate.serviceName).filter(
    (other) => hasPort(other, port) && (isFailing || isMistypedNamespace(other)),
  );
  const elsewhere =
    namesakes.length === 1 ? namesakes[0] : namesakes.find((each) => each.object.namespace === namespace);
  if (!isAbsent && !(elsewhere && candidate.namespace !== namespace)) return undefined;
  const similarServices = listSimilarServices(cluster, candidate.namespace, candidate.serviceName).filter(
    (other) => isFailing || (hasPort(other, port) && !differsOnlyInDigits(candidate.serviceName, other.object.name)),
  );
  const getScore = (other: Snapshot) =>
    Number(!hasPort(other, port)) * 100 + Math.abs(other.object.name.length - candidate.serviceName.length);
  const intended = elsewhere ?? findNamesake() ?? similarServices.sort((a, b) => getScore(a) - getScore(b))[0];
  const reason = isAbsent
    ? `${candidate.namespace} has no Service ${candidate.serviceName}`
    : `${formatName(key)} is in ${elsewhere?.object.namespace}, not in ${candidate.namespace}`;
  return { differsIn: 'host', reason, intended };
}

function formatIntendedAddress(intended: Snapshot, namespace: string, { port }: Address): string {
  const { object, spec } = intended;
  const ports = spec.service?.ports ?? [];
  const intendedPort = hasPort(intended, port) ? port : ports.length === 1 ? ports[0]?.port : '<port>';
  return `${object.name}${object.namespace === namespace ? '' : `.${object.namespace}`}${intendedPort ? `:${intendedPort}` : ''}`;
}

export function isProxy({ snapshot }: Workload, failure: ConnectionFailure | undefined): boolean {
  return failure
    ? failure.signals.some(({ last }) => PROXY_LOG_PATTERN.test(last.message))
    : (snapshot.spec.pod?.containers ?? []).every(({ image = '' }) => PROXY_IMAGE_PATTERN.test(image));
}

/** True if `failure` is a failure to reach `address`. */
export function isFailureOfAddress(cluster: ClusterModel, failure: ConnectionFailure, address: Address): boolean {
  const isSameHost = failure.service
    ? failure.service === findAddressService(cluster, address, failure.namespace)
    : failure.address.host === address.host.toLowerCase() || failure.address.host.startsWith(`${address.host}.`);
  const port = RESOLUTION_TYPES.has(failure.type) ? null : failure.address.port;
  return isSameHost && (port === null || address.port === null || port === address.port);
}

export function findEnvironmentMismatch(
  cluster: ClusterModel,
  client: Workload,
  configured: ConfiguredAddress,
  failure: ConnectionFailure | undefined,
): Mismatch | undefined {
  const { object, snapshot } = client;
  const { namespace } = snapshot.object;
  const comparison = compareWithServices(cluster, namespace, configured, failure !== undefined);
  if (!comparison?.intended) return undefined;
  const { differsIn, reason, intended } = comparison;
  const { variable, portVariable, address } = configured;
  const field = differsIn === 'port' ? portVariable : variable;
  const addressText = formatAddress({ ...address, scheme: null });
  const setting =
    variable === portVariable
      ? `${variable} to ${addressText}`
      : `${variable} to ${address.host} and ${portVariable} to ${address.port}`;
  const intendedText = formatIntendedAddress(intended, namespace, address);
  const code =
    differsIn === 'port' && isDatabaseService(intended)
      ? 'database-connection-refused'
      : isProxy(client, failure)
        ? 'gateway-route-mismatch'
        : 'env-address-mismatch';
  return {
    diagnosis: { code, object, field },
    confidence: failure ? 'proven' : 'likely',
    objects: [object],
    headline: `${field} of ${formatName(object)} names ${addressText}, but the Service is ${intendedText}`,
    explanation: `${formatName(object)} sets ${setting}, but ${reason}${differsIn === 'host' ? `; ${formatName(intended.object)} exists` : ''}`,
    help: `change \`${field}\` in the pod template so that the address is ${intendedText}`,
    records: [citeSnapshot(snapshot, null, `sets ${setting}`), citeServicePorts(intended)],
  };
}

function formatAddressSources({ snapshot }: Workload): string {
  const names = (snapshot.spec.pod?.containers ?? [])
    .flatMap(({ envFrom = [] }) => envFrom)
    .map(({ resource, name }) => `${resource === 'secrets' ? 'Secret' : 'ConfigMap'} ${name}`);
  return `the workload's configuration${names.length > 0 ? ` (\`envFrom\` has ${formatList([...new Set(names)], 3)})` : ''}`;
}

/** For an address that is not in the client's environment. It may be in a ConfigMap, a Secret or a file. */
export function findLoggedMismatch(cluster: ClusterModel, failure: ConnectionFailure): Mismatch | undefined {
  const { client, namespace, address, service, type } = failure;
  const { object } = client;
  const isResolution = RESOLUTION_TYPES.has(type);
  if (service && isResolution) return undefined;
  const comparison = compareWithServices(cluster, namespace, { address, variable: '' }, true);
  // A name that resolves, but not to a Service, is external.
  if (!comparison || (!service && !isResolution)) return undefined;
  const { reason, intended, differsIn } = comparison;
  const isGateway = isProxy(client, failure);
  const addressText = formatAddress({ ...address, scheme: null, host: service?.object.name ?? address.host });
  const action = `${formatName(object)} ${isGateway ? 'forwards to' : isResolution ? 'cannot resolve' : 'connects to'} ${addressText}`;
  const statement = `${action}${isResolution && !isGateway ? ':' : ', but'} ${reason}`;
  const setting = isGateway
    ? "the upstream in the proxy's configuration"
    : `the address in ${formatAddressSources(client)}`;
  // If the client uses a target port of the Service, either side may be wrong.
  const isTargetPort = service?.spec.service?.ports?.some(({ targetPort }) => targetPort === address.port);
  const code = intended ? 'env-address-mismatch' : 'dns-resolution-failure';
  return {
    diagnosis: isGateway
      ? { code: 'gateway-route-mismatch', object, field: 'upstream' }
      : isTargetPort
        ? undefined
        : { code, object, field: null },
    confidence: 'likely',
    objects: [object],
    headline: statement,
    explanation: `${statement}${intended && differsIn === 'host' ? `; ${formatName(intended.object)} exists in ${intended.object.namespace}` : ''}`,
    help: intended
      ? `change ${setting} to ${formatIntendedAddress(intended, namespace, address)}`
      : `create the Service, or correct ${setting}`,
    records: intended ? [citeServicePorts(intended)] : [],
  };
}
