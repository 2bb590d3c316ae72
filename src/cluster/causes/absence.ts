/** Finds faults that no status reports: an object that a quota keeps out, and a needed workload without replicas. */

import { listServiceCandidates, parseAddresses } from '../../kubernetes/evaluate/addresses.ts';
import { parseSchedulerMessage } from '../../kubernetes/evaluate/scheduler-message.ts';
import { matchSelector, toSelector } from '../../kubernetes/evaluate/selectors.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot, createEmptySnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { Labels } from '../../kubernetes/spec.ts';
import { memoize } from '../../util/collections.ts';
import { MINUTE } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getBackingPods } from '../graph/traversal.ts';
import { getLogSignals } from '../log-signals.ts';
import type { SourceRecord } from '../records.ts';
import { listWorkloads } from '../services.ts';
import { findManifest, getSnapshots } from '../snapshots.ts';
import { getAge, type HealthIssue } from '../state/health-issue.ts';
import { findPodIssue, hasPodEnded } from '../state/pods.ts';
import { findQuotaBlocker } from './admission.ts';
import type { Blocker } from './blocker.ts';

type AbsenceIssue = HealthIssue & { snapshot: Snapshot };

function createIssue(snapshot: Snapshot, state: string, record: SourceRecord, blocker: Blocker): AbsenceIssue {
  const status = { condition: 'Available', status: 'False', reason: null, message: null, since: null };
  return { ...status, object: snapshot.object, snapshot, state, isRoutine: false, records: [record], blocker };
}

/** Returns the absent Services and claims that a manifest or a pod calls for, and that a quota would reject. */
export const findQuotaBlockedObjects = memoizePerCluster((cluster): AbsenceIssue[] => {
  if (getSnapshots(cluster, 'resourcequotas', '').length === 0) return [];
  // A manifest without a namespace was applied where the other objects of its file are.
  const namespaceByFile = new Map(
    cluster.manifests.flatMap(({ source, object }) => {
      const namespace = object.namespace || cluster.findSnapshot({ ...object, namespace: null })?.object.namespace;
      return namespace ? [[source.file, namespace]] : [];
    }),
  );
  const candidates = new Map<string, { snapshot: Snapshot; record: SourceRecord }>();
  const getId = ({ resource, namespace, name }: ObjectKey) => `${resource} ${namespace}/${name}`;
  for (const manifest of cluster.manifests) {
    const namespace = manifest.object.namespace || namespaceByFile.get(manifest.source.file);
    if (!namespace || !(manifest.spec.service || manifest.spec.claim)) continue;
    const snapshot = { ...manifest, object: { ...manifest.object, namespace } };
    const record = citeSnapshot(snapshot, null, 'declared in a manifest, but not in the cluster');
    if (cluster.graph.isAbsent(snapshot.object)) candidates.set(getId(snapshot.object), { snapshot, record });
  }
  // An empty list of claims prints nothing, but the scheduler names the claim that it misses.
  for (const pod of getSnapshots(cluster, 'pods', '')) {
    const issue = pod.podDetails?.node ? null : findPodIssue(cluster, pod);
    const { type, claimName: name } = parseSchedulerMessage(issue?.message ?? '')?.reasons[0] ?? {};
    const record = issue?.records.at(-1);
    if (type !== 'claim-not-found' || !name || !record) continue;
    const object = { ...pod.object, resource: 'persistentvolumeclaims', name };
    if (cluster.findSnapshot(object)) continue;
    const manifest = findManifest(cluster, object);
    // Without a manifest, only a quota that rejects even the smallest claim explains the absence.
    const snapshot = manifest
      ? { ...manifest, object }
      : {
          ...createEmptySnapshot({ ...pod, object, kind: 'PersistentVolumeClaim' }),
          spec: { claim: { storage: '1' } },
        };
    candidates.set(getId(object), {
      snapshot,
      record: manifest ? citeSnapshot(snapshot, null, 'declared in a manifest, but not in the cluster') : record,
    });
  }
  return [...candidates.values()].flatMap(({ snapshot, record }) => {
    const blocker = findQuotaBlocker(cluster, snapshot.object.namespace, snapshot.spec);
    if (blocker === null) return [];
    const explanation = snapshot.form === 'manifest' ? blocker.explanation : undefined;
    return createIssue(snapshot, 'missing', record, { ...blocker, explanation: explanation ?? blocker.headline });
  });
});

interface ServiceClient {
  /** A clause that ends where the Service is named. */
  clause: string;
  record: SourceRecord;
}

/** One client for each `namespace/name` of a Service. A client that logs failures takes precedence. */
const getServiceClients = memoizePerCluster((cluster) => {
  const clients = new Map<string, ServiceClient>();
  const services = getSnapshots(cluster, 'services', '');
  const servicesByIp = new Map(services.map(({ object, spec }) => [spec.service?.clusterIP, object]));
  const addClient = (host: string, clientNamespace: string, createClient: () => ServiceClient) => {
    for (const { namespace, serviceName } of listServiceCandidates(host, clientNamespace))
      clients.getOrInsertComputed(`${namespace}/${serviceName}`, createClient);
    const service = servicesByIp.get(host);
    if (service) clients.getOrInsertComputed(`${service.namespace}/${service.name}`, createClient);
  };
  for (const { address, source, owner, last, isOngoing } of getLogSignals(cluster)) {
    const client = { clause: `${owner?.name ?? 'a client'} fails to reach`, record: last };
    if (address && isOngoing) addClient(address.host, source.namespace ?? '', () => client);
  }
  for (const snapshot of cluster.snapshots) {
    const { object, kind, spec, replicas } = snapshot;
    for (const { type, target, fieldPath } of snapshot.references)
      if (type === 'backend' && 'name' in target)
        clients.getOrInsert(`${target.namespace}/${target.name}`, {
          clause: `${kind} ${object.name} sends requests to`,
          record: citeSnapshot(snapshot, null, `${fieldPath} is ${target.name}`),
        });
    if (!replicas?.desired || object.resource.startsWith('replica')) continue;
    for (const { name, value } of spec.pod?.containers?.flatMap(({ env = [] }) => env) ?? [])
      for (const { host } of parseAddresses(value ?? ''))
        addClient(host, object.namespace, () => ({
          clause: `${name} of ${kind} ${object.name} points to`,
          record: citeSnapshot(snapshot, null, `${name} is ${value}`),
        }));
  }
  return clients;
});

/** The Services with a selector, by their namespace and its least common label. */
const getServicesByLabel = memoizePerCluster((cluster) => {
  const services = getSnapshots(cluster, 'services', '');
  const listKeys = ({ object, spec }: Snapshot) => listLabelKeys(object.namespace, spec.service?.selector ?? {});
  const occurrences = Map.groupBy(services.flatMap(listKeys), (key) => key);
  const getCount = (key: string) => occurrences.get(key)?.length ?? 0;
  return Map.groupBy(services, (service) => listKeys(service).sort((a, b) => getCount(a) - getCount(b))[0]);
});

function listLabelKeys(namespace: string, labels: Labels): string[] {
  return Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`);
}

/** Returns the Services that select the template of `workload` and have no other pod. */
export function findIdleServices(cluster: ClusterModel, { object, spec }: Snapshot): Snapshot[] {
  const labels = spec.workload?.templateLabels ?? spec.workload?.selector?.matchLabels ?? {};
  const candidates = listLabelKeys(object.namespace, labels).flatMap(
    (key) => getServicesByLabel(cluster).get(key) ?? [],
  );
  return candidates.filter((service) => {
    if (matchSelector(toSelector(service.spec.service?.selector ?? {}), labels) !== 'match') return false;
    const endpoints = cluster.findSnapshot({ ...service.object, resource: 'endpoints' });
    const hasPod = getBackingPods(cluster, service.object).some((pod) => !hasPodEnded(pod) && pod.deleting === null);
    return !hasPod && !endpoints?.spec.endpoints?.readyCount;
  });
}

export const SCALED_TO_ZERO_STATE = 'scaled to zero';
const MAX_SCALE_DOWN_AGE = 30 * MINUTE;
const SCALE_DOWN_PATTERN = /^Scaled down .* to 0\b|^delete Pod \S+-0 in StatefulSet/i;

/** Returns the Event of a recent scale-down to zero, unless an autoscaler or an operator controls the replicas. */
function findScaleDownEvent(cluster: ClusterModel, { object, owners, annotations }: Snapshot) {
  const event = cluster
    .getObjectEvents(object)
    .filter(({ message }) => SCALE_DOWN_PATTERN.test(message))
    .toSorted((a, b) => b.last - a.last)[0];
  if (!event || (getAge(cluster, event.last).length ?? Infinity) > MAX_SCALE_DOWN_AGE) return undefined;
  const isAutoscaled =
    Object.keys(annotations).some((key) => /^(?:idling|autoscaling|downscaler)[./]/.test(key)) ||
    cluster.graph.getDependents(object).some(({ resource }) => resource === 'horizontalpodautoscalers') ||
    getKedaTargets(cluster).has(`${object.namespace}/${object.name}`);
  return isAutoscaled || owners.length > 0 ? undefined : event;
}

/** The `namespace/name` of the workloads that KEDA's Events report as deactivated. */
const getKedaTargets = memoizePerCluster(
  ({ events }) =>
    new Set(
      events
        .filter(({ reason }) => reason === 'KEDAScaleTargetDeactivated')
        .map(({ message }) => / (\S+) from \d+ to /.exec(message)?.[1]),
    ),
);

/** True if the namespace has running workloads, all of them ready, and only one that was recently scaled to zero. */
const getIsolationLookup = memoizePerCluster((cluster) =>
  memoize((namespace: string) => {
    const { stopped = [], running = [] } = Object.groupBy(listWorkloads(cluster, namespace), ({ snapshot }) =>
      snapshot.replicas?.desired === 0 ? 'stopped' : 'running',
    );
    return (
      running.length > 0 &&
      running.every(({ readyCount }) => readyCount > 0) &&
      stopped.filter(({ snapshot }) => findScaleDownEvent(cluster, snapshot)).length <= 1
    );
  }),
);

/** Returns the workloads at zero replicas whose manifest has more, or whose Service has a client or just lost its pods. */
export function findScaledDownWorkloads(cluster: ClusterModel): AbsenceIssue[] {
  const workloads = ['deployments', 'statefulsets', 'deploymentconfigs'].flatMap((resource) =>
    getSnapshots(cluster, resource),
  );
  return workloads.flatMap((workload) => {
    if (workload.replicas?.desired !== 0 || workload.deleting !== null) return [];
    const { object, kind } = workload;
    const manifest = findManifest(cluster, object);
    const declaredCount = manifest?.spec.workload?.replicas ?? 0;
    const idleServices = findIdleServices(cluster, workload);
    const [usage] = idleServices.flatMap((service) => {
      const client = getServiceClients(cluster).get(`${object.namespace}/${service.object.name}`);
      return client ? { ...client, label: `Service ${service.object.name}` } : [];
    });
    const [idleService] = idleServices;
    const event = idleService && findScaleDownEvent(cluster, workload);
    const isNeeded = usage !== undefined || declaredCount > 0;
    if (!isNeeded && !event) return [];
    const label = usage?.label ?? (event && `Service ${idleService.object.name}`);
    const clauses = [
      ...(usage ? [`${usage.clause} ${usage.label}, which has no other pod`] : []),
      ...(event && !usage ? [`it was scaled down shortly before collection, and ${label} has no other pod`] : []),
      ...(declaredCount > 0 ? [`its manifest has replicas: ${declaredCount}`] : []),
    ];
    return createIssue(workload, SCALED_TO_ZERO_STATE, citeSnapshot(workload, null, '0 replicas desired'), {
      ...((isNeeded || getIsolationLookup(cluster)(object.namespace)) && {
        diagnosis: { code: 'scaled-to-zero', object, field: 'replicas' },
      }),
      confidence: usage?.record.type === 'log' ? 'proven' : 'likely',
      headline: label ? `${label} has no endpoints` : `its manifest has replicas: ${declaredCount}`,
      explanation: clauses.join(', and '),
      help: `run \`kubectl scale ${kind.toLowerCase()}/${object.name} -n ${object.namespace} --replicas=${declaredCount || 1}\`, unless it was stopped on purpose`,
      records: [
        ...(usage ? [usage.record] : []),
        ...(event ? [event] : []),
        ...(manifest && declaredCount > 0 ? [citeSnapshot(manifest, null, `replicas: ${declaredCount}`)] : []),
      ],
    });
  });
}
