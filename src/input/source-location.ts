import { resolve } from 'node:path';
import { type SourceLocation, UNKNOWN_LOCATION } from '../kubernetes/source.ts';

/** The patterns see only the end of a path, which also bounds their work. */
const MAX_PATH_LENGTH = 1024;

const NAME = '[a-z0-9][a-z0-9.-]*';
const SERVER = '(?:kube|openshift|oauth)-apiserver|oauth-server';
const KIND_NODE = '[^/]+-(?:control-plane|worker)\\d*';
/** The time in the name of a rotated audit log. */
const ROTATED = '(?:-\\d{4}-\\d\\d-\\d\\dT[\\d._:-]+Z?)?';
const MUST_GATHER_LOG = 'logs/(?:(?:current|(?<previous>previous))(?:\\.insecure)?\\.log|rotated/[^/]+)';

/** The namespaces whose logs Rancher collects, else the first word. */
const RANCHER_NAMESPACE =
  '(?:cattle|calico|kube|istio|longhorn|fleet|rancher|cis|metal3|rke2|suse|harvester)(?:-[a-z0-9]+){0,3}?-system|kube-public|' +
  'cattle-(?:alerting|logging|pipeline|prometheus|global-data)|fleet-(?:default|local)|ingress-nginx|tigera-operator|[a-z0-9]+';
/** The name of a Deployment's pod, a StatefulSet's, or another that ends in a generated suffix. */
const SUFFIX = '[bcdfghjklmnpqrstvwxz2456789]';
const GENERATED_POD = `${NAME}?-(?:${SUFFIX}{6,10}-${SUFFIX}{5}|\\d+(?!-${SUFFIX}{5}-)|${SUFFIX}{5})`;
const SOS_LOG_FLAGS = '(?:_-c_{container})?(?<previous>_-p|_--previous)?';

/** A pattern for the end of a path, in which `{pod}` stands for a Kubernetes name that is the pod's. */
function compileLayout(pattern: string): RegExp {
  return new RegExp(`(?:^|/)${pattern.replace(/\{([a-z]+)\}/g, `(?<$1>${NAME})`)}$`);
}

/** The output of an OpenShift apiserver's static pod, whose name follows from the node's. */
const STATIC_POD_LOG = compileLayout(
  `(?:audit_logs|static-pods)/kube-apiserver/{node}-(?:termination|startup)[^/]*\\.log`,
);

/** The first that matches wins. */
const LAYOUTS = [
  // must-gather and `oc adm inspect`
  `(?:namespaces/|^){namespace}/pods/{pod}/{container}/(?:[^/]+/)?${MUST_GATHER_LOG}`,
  `(?:{pod}/)?{container}/\\k<container>/${MUST_GATHER_LOG}`,
  'audit_logs/(?<server>monitoring)/{pod}/[^/]+',
  `audit_logs/{server}/(?:(?<node>[^/]+)-)?audit${ROTATED}\\.log`,
  'host_service_logs/[^/]+/(?<container>[^/]+)_service\\.log',
  '{node}_logs_(?<container>kubelet|crio)',
  // `hypershift dump`
  `namespaces/{namespace}/core/pods/logs/(?<pod>${GENERATED_POD}|[a-z0-9.]+)-(?<container>[a-z0-9-]+?)(?<previous>-previous)?\\.log`,
  // Insights
  'config/pod/{namespace}/logs/{pod}/(?:{container}_(?:current|(?<previous>previous))|[^/]+)\\.log',
  'namespaces/{namespace}/pods/{pod}/containers/{container}/logs(?<previous>-previous)?/[^/]+\\.log',
  'namespaces/{namespace}/pods/{pod}/{container}/(?:current|(?<previous>previous))\\.log',
  'config/node/logs/{node}\\.log',
  // Rancher
  'podlogs/k8s_{container}_{pod}_{namespace}_[0-9a-f-]+_\\d+',
  `(?:rke2|k3s|kubeadm)/podlogs/(?<namespace>${RANCHER_NAMESPACE})-(?<pod>${NAME}?)(?<previous>-previous)?`,
  '(?:journald|k8s/containerlogs)/{container}',
  'agent-logs/(?<container>kubelet)[^/]*\\.log',
  // A node's /var/log, which kind and sosreport copy
  '{namespace}_{pod}_[0-9a-f-]+/{container}/\\d+\\.log(?:\\.[\\d-]+)?',
  'pods/{namespace}_{pod}_[^/_]+/{container}/\\d+\\.log(?:\\.[\\d-]+)?',
  '{pod}_{namespace}_{container}-[0-9a-f]{64}\\.log',
  'containers/{pod}_{namespace}_{container}-[0-9a-f]+\\.log',
  `(?<server>${SERVER})/(?:(?<node>[^/]+)-)?audit${ROTATED}\\.log`,
  // Prow
  '(?:pods/|(?=openshift-|kube-)){namespace}_{pod}_{container}(?<previous>_previous)?\\.log',
  'nodes/{node}/(?:journal|audit)',
  // troubleshoot.sh
  'pods/logs/{namespace}/{pod}/(?<container>[a-z0-9-]+?)(?<previous>-previous)?\\.log',
  // sosreport
  'cluster-info/{namespace}/podlogs/{pod}/[^/]*?(?:_-c_{container})?(?<previous>_-p|_--previous)?',
  'namespaces/{namespace}/pods/podlogs/[^/]*_{pod}(?<previous>_-p|_--previous)?',
  `(?:kubectl|oc)_(?:[^/]*_)?(?:--namespace|-n)_{namespace}_logs_{pod}${SOS_LOG_FLAGS}`,
  `(?:kubectl|oc)_(?:[^/]*_)?logs_(?:--namespace|-n)_{namespace}_{pod}${SOS_LOG_FLAGS}`,
  'sos_strings/.*\\.pods\\.{namespace}_{pod}_[0-9a-f-]+\\.{container}\\.\\d+\\.log\\.tailed',
  'journalctl_[^/]*--unit_(?<container>[^/_]+)[^/]*',
  // kind
  `${KIND_NODE}/(?<container>kubelet|containerd)\\.log`,
  // `kubectl cluster-info dump`. Any file may be called logs.txt, so the directory must look like a pod's.
  '(?<!^/){namespace}/(?=[^/]*-){pod}/logs\\.txt',
  // An audit log on its own, unless the word in front only says what kind it is
  `(?<server>${SERVER})-audit${ROTATED}\\.log`,
  `(?!(?:kube|k8s|kubernetes|openshift|api|apiserver|cluster)-audit){node}-audit${ROTATED}\\.log`,
  // The store resolves the rest of the name against the collected workloads.
  '[^/]+(?<previous>[._-]previous)\\.log',
].map(compileLayout);

/** Bundles that keep all of one node's files in a directory named after it. */
const NODE_DIRECTORIES = [
  // Except for the pod logs that sosreport fetches from the whole cluster
  'sosreport-(?<node>[^/]+?)(?:-\\d{7,})?(?:-\\d{4}-\\d\\d-\\d\\d-[a-z0-9]+)?/(?:var|sos_[a-z]+)/(?!.*/podlogs/|.*_logs_).*',
  // Rancher
  '{node}-\\d{4}-\\d\\d-\\d\\d_\\d\\d_\\d\\d_\\d\\d/(?:journald|systemlogs|k8s/containerlogs|[^/]+/(?:agent|server)-logs)/.*',
  `(?<node>${KIND_NODE})/(?:(?:pods|containers|kubernetes)/.*|[^/]+\\.log)`,
].map(compileLayout);

/** Derives the file's node, pod and container from `path`. Bundles are extracted anywhere, so only its suffix counts. */
export function parseSourceLocation(path: string): SourceLocation {
  const tail = path
    .slice(-MAX_PATH_LENGTH)
    .replaceAll('\\', '/')
    .replace(/^\.\//, '')
    .replace(/\.(?:gz|xz|zst|bz2)$/, '');
  const apiserverNode = STATIC_POD_LOG.exec(tail)?.groups?.node;
  if (apiserverNode) return getApiserverPod(apiserverNode);
  const found = matchFirst(LAYOUTS, tail);
  return {
    node: found.node ?? matchFirst(NODE_DIRECTORIES, tail).node ?? null,
    server: found.server ?? null,
    namespace: found.namespace ?? null,
    pod: found.pod ?? null,
    container: found.container ?? null,
    previous: found.previous !== undefined,
  };
}

/** The full path of a file, for `parseSourceLocation`: the directories above the input may be the ones that name the pod. */
export function getFullPath({ input, file }: { input: string; file: string }): string {
  if (input === '-') return file;
  return file === input ? resolve(input) : `${resolve(input)}/${file}`;
}

function getApiserverPod(node: string): SourceLocation {
  const container = 'kube-apiserver';
  return { ...UNKNOWN_LOCATION, node, namespace: `openshift-${container}`, pod: `${container}-${node}`, container };
}

function matchFirst(patterns: RegExp[], path: string): Partial<Record<keyof SourceLocation, string>> {
  for (const pattern of patterns) {
    const groups = pattern.exec(path)?.groups;
    if (groups) return groups;
  }
  return {};
}
