/** Separates manifests from live objects, and uses them for the fields that `describe` and tables do not show. */
import type { ObjectKey } from '../kubernetes/object.ts';
import { REVISION_ANNOTATION, type Snapshot } from '../kubernetes/snapshot.ts';
import type { ObjectSpec } from '../kubernetes/spec.ts';
import { isSameValue } from '../util/json.ts';
import { compareOrigins, mergeSnapshots } from './merge-objects.ts';
import { fillSpec } from './merge-specs.ts';

/** Returns a lookup by key. A manifest without a namespace matches any, and manifests that disagree match nothing. */
export function createManifestLookup(manifests: readonly Snapshot[]): (key: ObjectKey) => Snapshot | null {
  const byName = Map.groupBy(manifests, ({ object }) => `${object.resource}/${object.name}`);
  return ({ group, resource, namespace, name }) => {
    const candidates = (byName.get(`${resource}/${name}`) ?? []).filter(
      ({ object }) => object.group === (group ?? object.group),
    );
    const inNamespace = candidates.filter(({ object }) => object.namespace === namespace);
    const matches =
      inNamespace.length > 0 ? inNamespace : candidates.filter(({ object }) => !object.namespace || !namespace);
    const [first = null] = matches;
    return matches.every(({ spec }) => isSameValue(spec, first?.spec)) ? first : null;
  };
}

/** Merges the duplicates among `records`, and fills the live objects from the manifests. */
export function mergeWithManifests(records: Snapshot[]): { snapshots: Snapshot[]; manifests: Snapshot[] } {
  const live = records.filter(({ form }) => form !== 'manifest');
  const manifests = records.filter(({ form }) => form === 'manifest').sort(compareOrigins);
  if (manifests.length === 0) return { snapshots: mergeSnapshots(live), manifests };
  // A pasted object may have been trimmed to its spec, so it stands for the live one if nothing else can.
  const liveResources = new Set(live.map(({ object }) => object.resource));
  const pasted = manifests.filter(
    ({ source, object }) => source.file === source.input && !liveResources.has(object.resource),
  );
  const snapshots = mergeSnapshots([...live, ...pasted]);
  fillFromManifests(snapshots, manifests);
  return { snapshots, manifests };
}

function fillFromManifests(snapshots: readonly Snapshot[], manifests: readonly Snapshot[]): void {
  const findManifest = createManifestLookup(manifests);
  const childrenByOwner = Map.groupBy(
    snapshots,
    ({ object, owners }) => `${object.namespace}/${owners[0]?.kind}/${owners[0]?.name}`,
  );
  const getChildren = ({ object, kind }: Snapshot) =>
    childrenByOwner.get(`${object.namespace}/${kind}/${object.name}`) ?? [];
  for (const snapshot of snapshots) {
    const manifest = findManifest(snapshot.object);
    if (manifest === null || manifest === snapshot || hasSpecConflict(snapshot.spec, manifest.spec)) continue;
    fillSnapshot(snapshot, manifest, getIntendedSpec(manifest.spec));
    const { pod } = manifest.spec;
    if (pod === undefined) continue;
    for (const child of selectCurrentChildren(snapshot, getChildren(snapshot)))
      for (const descendant of [child, ...getChildren(child)])
        if (!hasSpecConflict(descendant.spec, { pod })) fillSnapshot(descendant, manifest, { pod });
  }
}

/** Omits the fields that the cluster assigns, about which a manifest says nothing. */
function getIntendedSpec(spec: ObjectSpec): ObjectSpec {
  const { pod, workload, service, claim, volume, storageClass, quota } = spec;
  const omit = <T extends object>(section: T, key: keyof T) => {
    const copy = { ...section };
    Reflect.deleteProperty(copy, key);
    return copy;
  };
  return {
    ...(pod && { pod }),
    ...(workload && { workload: omit(workload, 'replicas') }),
    ...(service && { service: omit(service, 'clusterIP') }),
    ...(claim && { claim: omit(claim, 'volumeName') }),
    ...(volume && { volume: omit(volume, 'claimRef') }),
    ...(storageClass && { storageClass }),
    ...(quota && { quota }),
  };
}

/** Returns the children that have the current template. During a rollout, the manifest does not describe the others. */
function selectCurrentChildren(workload: Snapshot, children: readonly Snapshot[]): readonly Snapshot[] {
  const revision = workload.annotations[REVISION_ANNOTATION];
  if (revision !== undefined)
    return children.filter(({ annotations }) => annotations[REVISION_ANNOTATION] === revision);
  const hashes = new Set(
    children.map(({ labels }) => labels['controller-revision-hash'] ?? labels['pod-template-hash']),
  );
  return hashes.size === 1 ? children : [];
}

function fillSnapshot(snapshot: Snapshot, manifest: Snapshot, intended: ObjectSpec): void {
  if (snapshot.form === 'object') return;
  const { spec, fields } = fillSpec(snapshot.spec, intended);
  if (fields.length > 0) Object.assign(snapshot, { spec, filledFrom: { manifest, fields } });
}

/** These are neither defaulted nor normalized nor changed by admission, unless the manifest leaves them unset. */
const COMPARED_FIELDS: readonly ((spec: ObjectSpec) => unknown)[] = [
  ({ pod }) => pod?.serviceAccountName,
  ({ pod }) => (Object.keys(pod?.nodeSelector ?? {}).length > 0 ? pod?.nodeSelector : undefined),
  ({ workload }) => workload?.selector?.matchLabels,
  ({ service }) => service?.selector,
  ({ service }) => service?.ports?.map(({ port }) => port),
  ({ claim }) => claim?.storageClassName,
  ({ claim }) => claim?.volumeMode,
  ({ volume }) => volume?.storageClassName,
  ({ volume }) => volume?.accessModes?.toSorted(),
];

/** True if the live object differs from the manifest, which is then outdated or not applied. */
function hasSpecConflict(live: ObjectSpec, intended: ObjectSpec): boolean {
  const differs = (liveValue: unknown, intendedValue: unknown) =>
    liveValue !== undefined && !isSameValue(liveValue, intendedValue ?? liveValue);
  const containers = live.pod?.containers;
  return (
    COMPARED_FIELDS.some((getField) => differs(getField(live), getField(intended))) ||
    (containers !== undefined &&
      (intended.pod?.containers ?? []).some(({ name, image }) => {
        const container = containers.find((candidate) => candidate.name === name);
        return container === undefined || differs(container.image, image);
      }))
  );
}
