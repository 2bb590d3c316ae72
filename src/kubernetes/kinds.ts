/** Static information about resource types that needs no API discovery. */

const splitWords = (text: string) => text.split(' ').filter((word) => word !== '');

/** Well-known resources by group. `name:short` adds short names. A plural that several groups use is listed in each. */
const RESOURCES_BY_GROUP: Record<string, { namespaced?: string; cluster?: string }> = {
  '': {
    namespaced:
      'bindings configmaps:cm endpoints:ep events:ev limitranges:limits persistentvolumeclaims:pvc pods:po podtemplates replicationcontrollers:rc resourcequotas:quota secrets serviceaccounts:sa services:svc',
    cluster: 'componentstatuses:cs namespaces:ns nodes:no persistentvolumes:pv',
  },
  'admissionregistration.k8s.io': {
    cluster:
      'mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations',
  },
  'apiextensions.k8s.io': { cluster: 'customresourcedefinitions:crd:crds' },
  'apiregistration.k8s.io': { cluster: 'apiservices' },
  apps: { namespaced: 'controllerrevisions daemonsets:ds deployments:deploy replicasets:rs statefulsets:sts' },
  'authentication.k8s.io': { cluster: 'tokenreviews' },
  autoscaling: { namespaced: 'horizontalpodautoscalers:hpa' },
  batch: { namespaced: 'cronjobs:cj jobs' },
  'certificates.k8s.io': { cluster: 'certificatesigningrequests:csr' },
  'coordination.k8s.io': { namespaced: 'leases' },
  'discovery.k8s.io': { namespaced: 'endpointslices' },
  'flowcontrol.apiserver.k8s.io': { cluster: 'flowschemas prioritylevelconfigurations' },
  'networking.k8s.io': { namespaced: 'ingresses:ing networkpolicies:netpol', cluster: 'ingressclasses' },
  'node.k8s.io': { cluster: 'runtimeclasses' },
  policy: { namespaced: 'poddisruptionbudgets:pdb', cluster: 'podsecuritypolicies:psp' },
  'rbac.authorization.k8s.io': { namespaced: 'rolebindings roles', cluster: 'clusterrolebindings clusterroles' },
  'scheduling.k8s.io': { cluster: 'priorityclasses:pc' },
  'storage.k8s.io': {
    namespaced: 'csistoragecapacities',
    cluster: 'csidrivers csinodes storageclasses:sc volumeattachments',
  },
  'apiserver.openshift.io': { cluster: 'apirequestcounts' },
  'apps.openshift.io': { namespaced: 'deploymentconfigs:dc' },
  'build.openshift.io': { namespaced: 'buildconfigs:bc builds' },
  'cloudcredential.openshift.io': { namespaced: 'credentialsrequests' },
  'config.openshift.io': {
    cluster:
      'apiservers authentications builds clusteroperators:co clusterversions consoles dnses featuregates images infrastructures ingresses networks oauths operatorhubs projects proxies schedulers',
  },
  'image.openshift.io': { namespaced: 'imagestreams:is imagestreamtags:istag', cluster: 'images' },
  'k8s.cni.cncf.io': { namespaced: 'network-attachment-definitions:net-attach-def' },
  'machine.openshift.io': { namespaced: 'machinehealthchecks:mhc machines machinesets' },
  'cluster.x-k8s.io': { namespaced: 'machinehealthchecks machines machinesets' },
  'machineconfiguration.openshift.io': {
    cluster: 'controllerconfigs kubeletconfigs machineconfigpools:mcp machineconfigs:mc',
  },
  'metal3.io': { namespaced: 'baremetalhosts:bmh' },
  'monitoring.coreos.com': { namespaced: 'alertmanagers podmonitors prometheuses prometheusrules servicemonitors' },
  'operator.openshift.io': {
    namespaced: 'ingresscontrollers',
    cluster:
      'authentications clustercsidrivers consoles dnses etcds kubeapiservers kubecontrollermanagers kubeschedulers networks openshiftapiservers openshiftcontrollermanagers servicecas storages',
  },
  'operators.coreos.com': {
    namespaced:
      'catalogsources:catsrc clusterserviceversions:csv installplans:ip operatorconditions operatorgroups:og subscriptions:sub',
  },
  'apps.open-cluster-management.io': { namespaced: 'subscriptions' },
  'project.openshift.io': { cluster: 'projects' },
  'quota.openshift.io': { cluster: 'clusterresourcequotas:clusterquota' },
  'route.openshift.io': { namespaced: 'routes' },
  'security.openshift.io': { cluster: 'securitycontextconstraints:scc' },
};

/** The API group and scope of a resource. */
interface ResourceScope {
  group: string;
  isClusterScoped: boolean;
}

const SCOPES_BY_RESOURCE = new Map<string, ResourceScope[]>();
/** Short names, and Kinds with an irregular plural. */
const ALIASES = new Map([
  ['networkattachmentdefinition', 'network-attachment-definitions'],
  ['endpoint', 'endpoints'],
]);

function registerResources(entries: string, scope: ResourceScope): void {
  for (const entry of splitWords(entries)) {
    const [resource = entry, ...shortNames] = entry.split(':');
    SCOPES_BY_RESOURCE.getOrInsertComputed(resource, () => []).push(scope);
    for (const shortName of shortNames) ALIASES.set(shortName, resource);
  }
}

for (const [group, { namespaced = '', cluster = '' }] of Object.entries(RESOURCES_BY_GROUP)) {
  registerResources(namespaced, { group, isClusterScoped: false });
  registerResources(cluster, { group, isClusterScoped: true });
}

/** Endings of singulars that look like plurals: Ingress, Prometheus, Redis, Analysis, DNS, Alias. */
const SINGULAR_S_SUFFIX_PATTERN = /(?:ss|us|sis|redis|dns|alias)$/;

/** Returns the most likely lowercase plural for `type`: a Kind, singular, plural or short name without a group. */
export function toResourceName(type: string): string {
  const name = type.toLowerCase();
  if (name === '' || SCOPES_BY_RESOURCE.has(name)) return name;
  const alias = ALIASES.get(name);
  if (alias !== undefined) return alias;
  if (SCOPES_BY_RESOURCE.has(`${name}es`) || SINGULAR_S_SUFFIX_PATTERN.test(name) || /(?:x|ch|sh)$/.test(name))
    return `${name}es`;
  if (name.endsWith('s')) return name;
  return /[^aeiou]y$/.test(name) ? `${name.slice(0, -1)}ies` : `${name}s`;
}

/** Returns the lowercase singular of `resource`, or `resource` itself if its Kind is a plural or is irregular. */
export function toSingularName(resource: string): string {
  if (/^endpoints$|constraints$/.test(resource)) return resource;
  const singular = resource.replace(/(?<=ss|x|sh|tch|status|eus|redis|dns|alias)es$|ies$|s$/, (suffix) =>
    suffix === 'ies' ? 'y' : '',
  );
  return toResourceName(singular) === resource ? singular : resource;
}

/** Returns the group of a well-known `resource`; null if it is unknown or exists in several groups. */
export function findBuiltInGroup(resource: string): string | null {
  const [scope, otherScope] = SCOPES_BY_RESOURCE.get(resource) ?? [];
  return scope !== undefined && otherScope === undefined ? scope.group : null;
}

/** Returns null if `resource` is unknown, or if `group` is null and the scope depends on it. */
export function isClusterScoped(resource: string, group: string | null): boolean | null {
  const scopes = (SCOPES_BY_RESOURCE.get(resource) ?? []).filter((scope) => group === null || scope.group === group);
  const [first] = scopes;
  if (first === undefined) return null;
  return scopes.every((scope) => scope.isClusterScoped === first.isClusterScoped) ? first.isClusterScoped : null;
}
