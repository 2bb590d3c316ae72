/** Derives the edges of the object graph on demand, so that they cost no memory per pod. */
import { toSelector } from '../../kubernetes/evaluate/selectors.ts';
import { isClusterScoped, toResourceName } from '../../kubernetes/kinds.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { ObjectReference, ReferenceType } from '../../kubernetes/reference.ts';
import type { Owner, Snapshot } from '../../kubernetes/snapshot.ts';
import type { DataReference, LabelSelector, PodSpec } from '../../kubernetes/spec.ts';

type AddReference = (
  type: ReferenceType,
  fieldPath: string,
  resource: string,
  target: string | LabelSelector | null | undefined,
  optional?: boolean,
) => void;

const GROUPS_BY_RESOURCE: Record<string, string> = {
  endpointslices: 'discovery.k8s.io',
  storageclasses: 'storage.k8s.io',
};

const POD_SPEC_PATHS: Record<string, string> = { pods: 'spec', cronjobs: 'spec.jobTemplate.spec.template.spec' };

export function getOwnerKey({ object }: Snapshot, { group, kind, name }: Owner): ObjectKey {
  const resource = toResourceName(kind);
  return { group, resource, namespace: isClusterScoped(resource, group) ? '' : object.namespace, name };
}

/** Returns the owners of `snapshot`, the references that the table of kinds declares, and those of its `spec`. */
export function listReferences(snapshot: Snapshot): ObjectReference[] {
  const { object, owners, spec } = snapshot;
  const references = owners
    .map(
      (owner, index): ObjectReference => ({
        type: 'owner',
        target: getOwnerKey(snapshot, owner),
        fieldPath: `metadata.ownerReferences[${index}]`,
        optional: false,
      }),
    )
    .concat(snapshot.references);
  const addReference: AddReference = (type, fieldPath, resource, target, optional = false) => {
    if (!target) return;
    const group = GROUPS_BY_RESOURCE[resource] ?? '';
    const scope = { group, resource, namespace: isClusterScoped(resource, group) ? '' : object.namespace };
    const identity = typeof target === 'string' ? { name: target } : target;
    references.push({ type, target: { ...scope, ...identity }, fieldPath, optional });
  };
  const { service, workload, endpoints, claim, pod, serviceAccount } = spec;
  addReference(
    'selector',
    'spec.selector',
    'pods',
    service?.selector ? toSelector(service.selector) : workload?.selector,
  );
  if (service && service.type !== 'ExternalName') {
    const sliceSelector = toSelector({ 'kubernetes.io/service-name': object.name });
    addReference('endpoint', 'metadata.name', 'endpoints', object.name, true);
    addReference('endpoint', 'metadata.name', 'endpointslices', sliceSelector, true);
  }
  for (const address of endpoints?.addresses ?? []) addReference('endpoint', 'targetRef', 'pods', address.pod);
  addReference('storageClass', 'spec.storageClassName', 'storageclasses', claim?.storageClassName);
  addReference('boundVolume', 'spec.volumeName', 'persistentvolumes', claim?.volumeName);
  for (const [index, name] of (serviceAccount?.imagePullSecrets ?? []).entries())
    addReference('pullSecret', `imagePullSecrets[${index}].name`, 'secrets', name, true);
  if (pod) addPodReferences(addReference, POD_SPEC_PATHS[object.resource] ?? 'spec.template.spec', pod);
  if (pod || service || claim) addReference('quota', 'metadata.namespace', 'resourcequotas', toSelector({}), true);
  return references;
}

function addPodReferences(addReference: AddReference, path: string, pod: PodSpec): void {
  const addDataReference = (type: ReferenceType, fieldPath: string, data: DataReference | null) =>
    data && addReference(type, `${path}.${fieldPath}`, data.resource, data.name, data.optional);
  for (const [index, { claimName, type, dataReferences }] of (pod.volumes ?? []).entries()) {
    addReference('volume', `${path}.volumes[${index}].${type}.claimName`, 'persistentvolumeclaims', claimName);
    for (const data of dataReferences) addDataReference('dataVolume', `volumes[${index}].${type}`, data);
  }
  for (const { name, role = 'app', env = [], envFrom = [] } of pod.containers ?? []) {
    const container = `${role === 'app' ? 'containers' : 'initContainers'}[${name}]`;
    for (const variable of env)
      addDataReference('environment', `${container}.env[${variable.name}]`, variable.valueFrom);
    for (const [index, data] of envFrom.entries())
      addDataReference('environment', `${container}.envFrom[${index}]`, data);
  }
  for (const [index, name] of (pod.imagePullSecrets ?? []).entries())
    addReference('pullSecret', `${path}.imagePullSecrets[${index}].name`, 'secrets', name, true);
  addReference('serviceAccount', `${path}.serviceAccountName`, 'serviceaccounts', pod.serviceAccountName);
}
