import type { EvidenceType } from './report.ts';

/** The Kubernetes distribution. `Kubernetes` means that the cluster was set up with kubeadm or kind. */
export type PlatformName = 'OpenShift' | 'k3s' | 'RKE2' | 'EKS' | 'GKE' | 'AKS' | 'minikube' | 'Kubernetes' | 'unknown';

export interface Platform {
  name: PlatformName;
  /** The Kubernetes version, such as `1.32.7`. */
  version: string | null;
  /** The platform's command-line client. */
  cli: 'oc' | 'kubectl';
  /** True if a cloud provider runs the control plane, so the user cannot access its nodes, flags or etcd. */
  managed: boolean;
}

const DIRECTORY_LAYOUTS: [PlatformName, RegExp][] = [
  ['RKE2', /(?:^|\/)rke2\/(?:kubectl|podlogs)\//],
  ['k3s', /(?:^|\/)k3s\/(?:kubectl|podlogs)\//],
  ['OpenShift', /(?:^|\/)(?:audit_logs|cluster-scoped-resources|namespaces\/[^/]+\/(?:pods|core))\//],
];

/** Returns the platform whose collector produces the directory layout of `files`, or null. */
export function detectPlatformFromPaths(files: readonly string[]): PlatformName | null {
  return DIRECTORY_LAYOUTS.find(([, pattern]) => files.some((file) => pattern.test(file)))?.[0] ?? null;
}

const CLUSTER_DUMP_HINT = 'with `kubectl cluster-info dump --all-namespaces --output-directory=dump`';
const AUDIT_GATHER_COMMAND = '`oc adm must-gather -- /usr/bin/gather_audit_logs`';
const AUDIT_FLAGS = "the apiserver's `--audit-policy-file` and `--audit-log-path`";

const AUDIT_COLLECTION_HINTS: Record<PlatformName, string> = {
  OpenShift: `with ${AUDIT_GATHER_COMMAND}`,
  k3s: `from each server node, after setting ${AUDIT_FLAGS} through \`kube-apiserver-arg\``,
  RKE2: 'from /var/lib/rancher/rke2/server/logs on each server node, after setting `audit-policy-file`',
  EKS: 'from CloudWatch, after turning on the `audit` type of control plane logging',
  GKE: 'with `gcloud logging read --format=json \'protoPayload.serviceName="k8s.io"\'`',
  AKS: 'through a diagnostic setting with the category `kube-audit`',
  minikube: `after setting ${AUDIT_FLAGS} through \`minikube start --extra-config\``,
  Kubernetes: `from each control plane node, after setting ${AUDIT_FLAGS}`,
  unknown: "from the apiserver's `--audit-log-path`, or your platform's export of it",
};

/** Returns a hint for collecting input of `type` on `platform`: ``collect them with `oc adm must-gather` ``. */
export function formatCollectionHint(type: EvidenceType, platform: PlatformName): string {
  if (type === 'audit') return `collect them ${AUDIT_COLLECTION_HINTS[platform]}`;
  return `collect them ${platform === 'OpenShift' ? 'with `oc adm must-gather`' : CLUSTER_DUMP_HINT}`;
}
