/** Explains why a workload cannot resolve a name. */
import { isIP } from 'node:net';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { formatList } from '../../util/format-text.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { type ConnectionFailure, RESOLUTION_TYPES } from '../connection-failures.ts';
import { createServiceKey, getServiceBackends, isProxiedService, type Workload } from '../services.ts';
import { citeSpecField } from './blocker.ts';
import { formatName, type Mismatch } from './mismatch.ts';

const DNS_SERVICE_KEYS = [
  createServiceKey('kube-system', 'kube-dns'),
  createServiceKey('openshift-dns', 'dns-default'),
];
/** The cluster's resolver or a node-local cache may have any address in these ranges. */
const INTERNAL_IP_PATTERN = /^(?:10|127|169\.254|172\.(?:1[6-9]|2\d|3[01])|192\.168|100)\.|:/;

export function findDnsService(cluster: ClusterModel): Snapshot | undefined {
  return DNS_SERVICE_KEYS.map((key) => cluster.findSnapshot(key)).find((service) => service !== null);
}

/** True if the name in `failure` has a DNS record. A headless Service has none without a ready endpoint. */
export function isResolutionFailure(cluster: ClusterModel, { type, service, address }: ConnectionFailure): boolean {
  if (!RESOLUTION_TYPES.has(type) || !service || isIP(address.host) !== 0) return false;
  if (isProxiedService(service) || type === 'resolver-unreachable') return true;
  const { pods, hasReadyEndpoint } = getServiceBackends(cluster, service);
  const [label] = address.host.split('.');
  return (
    hasReadyEndpoint === true && (label === service.object.name || pods.some(({ object }) => object.name === label))
  );
}

/** Returns the setting that keeps `client` from the cluster's resolver. Without `isFailing`, only a definite one. */
export function findDnsSettingMismatch(
  cluster: ClusterModel,
  { object, snapshot }: Workload,
  service: Snapshot,
  isFailing: boolean,
): Mismatch | undefined {
  const { dnsPolicy, hostNetwork, nameservers = [] } = snapshot.spec.pod ?? {};
  const isCustom = dnsPolicy === 'None';
  const usesNodeResolver = dnsPolicy === 'Default' || (dnsPolicy === 'ClusterFirst' && hostNetwork === true);
  const resolverIp = findDnsService(cluster)?.spec.service?.clusterIP;
  if (isCustom ? nameservers[0] === resolverIp && resolverIp !== undefined : !usesNodeResolver) return undefined;
  const isDefinite = isCustom
    ? nameservers.length > 0 && !nameservers.some((ip) => INTERNAL_IP_PATTERN.test(ip))
    : !hostNetwork;
  if (!isFailing && !isDefinite) return undefined;
  const setting = `dnsPolicy ${dnsPolicy}${isCustom ? (nameservers.length > 0 ? ` with nameserver ${formatList(nameservers)}` : '') : hostNetwork ? ' with hostNetwork' : ''}`;
  const resolver = isCustom ? 'only the nameservers of `dnsConfig`' : "the node's resolver instead of the cluster's";
  return {
    diagnosis: { code: 'dns-resolution-failure', object, field: 'dnsPolicy' },
    confidence: isFailing ? 'proven' : 'likely',
    objects: [object],
    headline: `${formatName(object)} cannot resolve Service names: ${setting}`,
    explanation: `${formatName(object)} needs the name of ${formatName(service.object)}, but has ${setting}, so its pods use ${resolver}`,
    help: `set \`dnsPolicy\` to ${hostNetwork ? 'ClusterFirstWithHostNet' : 'ClusterFirst'} in the pod template${isCustom ? ', and remove the nameservers from `dnsConfig`' : ''}`,
    records: [citeSpecField(snapshot, 'pod.dnsPolicy', setting), citeSnapshot(service, null, 'exists')],
  };
}

/** For a host that is no known Service. It may be external and optional, so its failure must keep a pod from running. */
export function findUnresolvedHost({ client, address, service, type, blockedPods }: ConnectionFailure) {
  if (service || !RESOLUTION_TYPES.has(type) || blockedPods.length === 0 || isIP(address.host) !== 0) return undefined;
  const { object } = client;
  const headline = `${formatName(object)} cannot resolve ${address.host}`;
  return {
    diagnosis: { code: 'dns-resolution-failure', object, field: null },
    confidence: 'likely',
    objects: [object],
    headline,
    explanation: `${headline}, which is not the name of a Service in the input`,
    help: `correct the host in the workload's configuration; if ${address.host} is right, check its DNS record and the pod's resolver`,
    records: [],
  } satisfies Mismatch;
}

/** For a client whose settings are not known to be wrong. `isWidespread` is true if other workloads fail too. */
export function describeResolverFailure(
  cluster: ClusterModel,
  { client: { object }, address }: ConnectionFailure,
  service: Snapshot,
  isWidespread: boolean,
): Mismatch {
  const dnsService = findDnsService(cluster);
  const target = isWidespread ? dnsService?.object : object;
  return {
    diagnosis: target && { code: 'dns-resolution-failure', object: target, field: null },
    confidence: 'likely',
    objects: [object],
    headline: `${formatName(object)} cannot resolve ${address.host}, although the Service exists`,
    explanation: `${formatName(service.object)} exists, but ${formatName(object)} cannot resolve its name${isWidespread ? ', and other workloads cannot resolve Service names either' : ''}`,
    help: isWidespread
      ? "check the pods and the configuration of the cluster's DNS server, and any NetworkPolicy that blocks port 53"
      : 'check `dnsPolicy` and `dnsConfig` in the pod template, and any NetworkPolicy that blocks port 53 for its pods',
    records: [citeSnapshot(service, null, 'exists')],
  };
}
