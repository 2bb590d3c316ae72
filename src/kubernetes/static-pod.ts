const PLATFORM_NAMESPACE_PATTERN = /^(?:kube-system$|openshift-(?:etcd|kube-|machine-config-operator$|[a-z]+-infra$))/;

const PROGRAM_PATTERNS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  '(?:openshift-)?kube-scheduler',
  'kube-rbac-proxy-crio',
  'apiserver-watcher',
  'keepalived',
  'haproxy',
  String.raw`(?:installer|revision-pruner)-\d+(?:-retry-\d+)?`,
];

const STATIC_POD_NAME_PATTERN = new RegExp(
  `^((?:${PROGRAM_PATTERNS.join('|')})(?:-guard|-startup-monitor)?)-(?!operator-|quorum-guard-|guard$)(.+)$`,
);

/** Splits a control-plane pod name such as `etcd-master-0` into program and node. Returns null for other pods. */
export function parseStaticPodName(namespace: string | null, pod: string): { program: string; node: string } | null {
  if (namespace !== null && !PLATFORM_NAMESPACE_PATTERN.test(namespace)) return null;
  const [, program, node] = STATIC_POD_NAME_PATTERN.exec(pod) ?? [];
  return program === undefined || node === undefined ? null : { program, node };
}
