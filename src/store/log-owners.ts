import { toResourceName } from '../kubernetes/kinds.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import type { Source } from '../kubernetes/source.ts';
import { createLazy } from '../util/collections.ts';

/**
 * Corrects the pod of each log source in place, using the pods in `snapshots`. Rancher names a log `<namespace>-<pod>`
 * and HyperShift `<pod>-<container>`, so the separating dash is ambiguous, and `kubectl logs --prefix` omits the
 * namespace.
 */
export function resolveLogOwners(sources: Iterable<Source>, snapshots: readonly Snapshot[]): void {
  const pods = snapshots.flatMap(({ object: { namespace, name }, podDetails }) =>
    podDetails === null || namespace === ''
      ? []
      : { namespace, name, containers: podDetails.containers.map((candidate) => candidate.name) },
  );
  const byName = Map.groupBy(pods, ({ name }) => name);
  const byJoinedName = new Map(pods.map((pod) => [`${pod.namespace}-${pod.name}`, pod]));
  const byContainer = new Map(
    pods.flatMap(({ namespace, name, containers }) =>
      containers.map((container) => [`${namespace}/${name}-${container}`, { pod: name, container }]),
    ),
  );
  const getOwnersByName = createLazy(() => indexLogOwners(snapshots));
  for (const source of sources) {
    const { namespace, pod, container } = source;
    if (pod === null && container === null && source.node === null && source.file.endsWith('.log')) {
      resolveByFileName(source, getOwnersByName());
      continue;
    }
    const sameNamePods = byName.get(pod ?? '') ?? [];
    if (pod === null || sameNamePods.some((candidate) => candidate.namespace === namespace)) continue;
    const owner =
      namespace === null && sameNamePods.length === 1 ? sameNamePods[0] : byJoinedName.get(`${namespace}-${pod}`);
    if (owner !== undefined) Object.assign(source, { namespace: owner.namespace, pod: owner.name });
    else Object.assign(source, byContainer.get(`${namespace}/${pod}-${container}`));
  }
}

/** A workload or a pod that a log file may be named after. */
interface LogOwner {
  snapshot: Snapshot;
  pods: Snapshot[];
}

const WORKLOAD_KINDS = new Set(['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'DeploymentConfig']);

function indexLogOwners(snapshots: readonly Snapshot[]): Map<string, LogOwner[]> {
  const podsByWorkload = Map.groupBy(
    snapshots.filter(({ podDetails }) => podDetails !== null),
    ({ object, owners: [owner] }) => {
      const workloadName = owner?.name.replace(owner.kind.startsWith('Replica') ? /-[^-]+$/ : /$/, '');
      return `${object.namespace}/${workloadName ?? object.name.replace(/(?:-[a-z\d]{8,10})?-[a-z\d]{5}$|-\d+$/, '')}`;
    },
  );
  const owners = snapshots.flatMap((snapshot): LogOwner | [] => {
    const { namespace, name } = snapshot.object;
    if (snapshot.podDetails !== null) return { snapshot, pods: [snapshot] };
    return WORKLOAD_KINDS.has(snapshot.kind)
      ? { snapshot, pods: podsByWorkload.get(`${namespace}/${name}`) ?? [] }
      : [];
  });
  return Map.groupBy(owners, ({ snapshot }) => snapshot.object.name);
}

/** Resolves `<workload or pod>[.<container>][.previous].log`. The directories only choose among owners with one name. */
function resolveByFileName(source: Source, ownersByName: ReadonlyMap<string, LogOwner[]>): void {
  const directories = source.file.split(/[/\\]/);
  const [, stem = '', previousSuffix] = /^(.*?)([._-]previous)?\.log$/.exec(directories.pop() ?? '') ?? [];
  const [, name = '', containerName] = ownersByName.has(stem) ? ['', stem] : (/^(.*)\.([^.]+)$/.exec(stem) ?? []);
  const candidates = ownersByName.get(name) ?? [];
  const [owner, otherOwner] =
    candidates.length > 1
      ? candidates.filter(({ snapshot }) => directories.includes(snapshot.object.namespace))
      : candidates;
  if (owner === undefined || otherOwner !== undefined) return;
  const { snapshot } = owner;
  const isPrevious = previousSuffix !== undefined;
  const specs = [...owner.pods, snapshot].flatMap(({ spec }) => spec.pod?.containers ?? []);
  if (containerName !== undefined && specs.length > 0 && !specs.some((spec) => spec.name === containerName)) return;
  // A template lacks the injected sidecars, so its only container is the default one.
  const appContainers = (snapshot.spec.pod?.containers ?? []).filter(({ role }) => role === 'app');
  // Only a pod that has restarted has a previous log, and only one that has started has any.
  const possiblePods = owner.pods.filter(({ podDetails }) =>
    podDetails?.containers.some(
      ({ restarts, running, lastExit }) => restarts > 0 || (!isPrevious && (running || lastExit !== null)),
    ),
  );
  const [pod, otherPod] = owner.pods.length > 1 ? possiblePods : owner.pods;
  source.namespace = snapshot.object.namespace || null;
  source.pod = otherPod === undefined ? (pod?.object.name ?? null) : null;
  source.container = containerName ?? (appContainers.length === 1 ? appContainers[0]?.name : null) ?? null;
  source.previous = isPrevious;
  if (snapshot.podDetails === null) source.workload = { resource: toResourceName(snapshot.kind), name };
}
