import { detectPlatformFromPaths, type Platform, type PlatformName } from '../kubernetes/platform.ts';
import { collectSources } from '../kubernetes/source.ts';
import type { Store } from '../store/store.ts';
import { findMostCommon } from '../util/collections.ts';

type PlatformInput = Pick<Store, 'requests' | 'auditLogs' | 'streams' | 'events' | 'snapshots'>;

/**
 * Patterns that identify a platform from a version or from the name of a user, node, namespace, pod or API group. The
 * first match wins: OpenShift also runs on cloud providers, and RKE2 is built from parts of k3s.
 */
const PLATFORM_PATTERNS: [PlatformName, RegExp][] = [
  ['OpenShift', /^(?:system:serviceaccount:)?openshift-|\.openshift\.io$/m],
  ['RKE2', /^(?:system:)?rke2-|\+rke2r\d/m],
  ['k3s', /^(?:system:)?k3s(?:-|$)|\+k3s\d/m],
  ['EKS', /^eks:|-eks-[0-9a-f]{7}$|^aws-node-[a-z0-9]{5}$|^kube-apiserver-(?:audit-)?[0-9a-f]{32}$/m],
  ['GKE', /^(?:system:(?:node:)?)?gk[e3]-|-gke\.\d|\.gke\.io$|@container-engine-robot\./m],
  ['AKS', /^(?:aksService|aksProblemDetector|masterclient|hcpService)$|^(?:system:node:)?aks-\w+-\d{8}-/m],
  ['minikube', /(?:^|[:-])minikube(?:-user|-m\d\d)?$/m],
  ['Kubernetes', /^kubernetes-admin$|^kubeadm[:/-]|^kindnet-|-control-plane\d*$/m],
];

const CONTROL_PLANE_AGENT_PATTERN = /^kube-(?:apiserver|controller-manager|scheduler)\/(v\S+)/;

/** Detects the platform that the input comes from, so that advice can be specific to it. */
export function detectPlatform({ requests, auditLogs, streams, events, snapshots }: PlatformInput): Platform {
  const actors = requests.getDistinctValues('actor');
  const sources = [...collectSources(auditLogs, streams, events, snapshots)];
  const versions = [
    ...actors.flatMap(({ userAgent }) => CONTROL_PLANE_AGENT_PATTERN.exec(userAgent ?? '')?.[1] ?? []),
    ...snapshots.flatMap(({ kind, version }) => (kind === 'Node' ? (version ?? []) : [])),
  ];
  const names = new Set([...versions, ...actors.map(({ user }) => user)]);
  for (const { node, namespace, pod } of sources) names.add(node).add(namespace).add(pod);
  for (const { object } of events) names.add(object.namespace).add(object.type === 'Node' ? object.name : null);
  for (const { object, kind, podDetails } of snapshots) {
    for (const name of [object.group, object.namespace, podDetails?.node ?? null]) names.add(name);
    if (kind === 'Node' || object.namespace === 'kube-system') names.add(object.name);
  }
  const files = sources.map(({ file }) => file);
  const lines = [...names].join('\n');
  // Directory layouts are less reliable than names, since `oc adm inspect` also works on other clusters.
  const name =
    PLATFORM_PATTERNS.find(([, pattern]) => pattern.test(lines))?.[0] ?? detectPlatformFromPaths(files) ?? 'unknown';
  return {
    name,
    version: findMostCommon(versions, (version) => /^v([1-9]\d*\.\d+\.\d+)/.exec(version)?.[1] ?? null),
    cli: name === 'OpenShift' ? 'oc' : 'kubectl',
    managed: name === 'EKS' || name === 'GKE' || name === 'AKS',
  };
}
