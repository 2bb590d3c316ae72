import {
  findIdleServices,
  findQuotaBlockedObjects,
  findScaledDownWorkloads,
  SCALED_TO_ZERO_STATE,
} from '../cluster/causes/absence.ts';
import { findCreationBlocker } from '../cluster/causes/admission.ts';
import type { Blocker } from '../cluster/causes/blocker.ts';
import { findClaimBlocker } from '../cluster/causes/claims.ts';
import type { ClusterModel, ResolvedEvent } from '../cluster/cluster-model.ts';
import type { Fault } from '../cluster/dependency.ts';
import { listReferences } from '../cluster/graph/references.ts';
import { getBackingPods, getOwners } from '../cluster/graph/traversal.ts';
import { getNamespacePods, getSnapshots } from '../cluster/snapshots.ts';
import { getHealthIssues } from '../cluster/state/health.ts';
import { exceedsMinDuration, type HealthIssue } from '../cluster/state/health-issue.ts';
import { findPodIssue, hasPodEnded, isPodReady, mayReleaseResources } from '../cluster/state/pods.ts';
import { getNamedTargets } from '../kubernetes/reference.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import type { NonEmpty } from '../util/collections.ts';
import { pluralize } from '../util/format-text.ts';
import { MINUTE } from '../util/time.ts';
import {
  diagnoseRecurringWarnings,
  formatWarningMessage,
  isWarningGroup,
  type WarningDiagnostic,
} from './resource-unhealthy/warnings.ts';
import { defineRule } from './rule.ts';
import {
  createCurrentDependencies,
  findChangeInProgress,
  findInstallInProgress,
  type StateDetails,
  type StateDiagnostic,
  type StateOptions,
} from './state-diagnostic.ts';
import { formatNamedObject, listNotes, normalizeMessage } from './state-messages.ts';
import { defineStateRule } from './state-rule.ts';

/** Resources that have their own rule, and Jobs, whose failure is a result rather than a state. */
const EXCLUDED_RESOURCES = new Set([
  'pods',
  'nodes',
  'clusteroperators',
  'clusterversions',
  'machineconfigpools',
  'clusterserviceversions',
  'installplans',
  'jobs',
]);

const WORKLOAD_HELP =
  "check its Events for rejected pod creations, and its pods' Events for startup failures; the controller retries automatically";
/**
 * Help for the resources whose issues are warnings. Other resources define their own condition semantics, so their
 * issues get severity `info`.
 */
const HELP: Record<string, string> = {
  apiservices:
    'while it is unavailable, discovery fails and namespaces cannot be deleted: restore its Service, or delete the APIService if its server was uninstalled',
  deployments: WORKLOAD_HELP,
  deploymentconfigs: WORKLOAD_HELP,
  statefulsets: WORKLOAD_HELP,
  daemonsets: WORKLOAD_HELP,
  replicasets: WORKLOAD_HELP,
  replicationcontrollers: WORKLOAD_HELP,
  persistentvolumeclaims: 'check that its StorageClass exists and that the provisioner is running',
  horizontalpodautoscalers:
    "check that the metrics API is available, that the target exists, and that the target's containers request the resource",
  certificatesigningrequests:
    'approve or deny them with `kubectl certificate`, and check the approver: a node cannot join or serve logs without its certificate',
};
const OTHER_HELP = "check the log of the object's controller";

const CSR_RESOURCE = 'certificatesigningrequests';

type ResourceIssue = HealthIssue & { snapshot: Snapshot };

const statusRule = defineStateRule<ResourceIssue>({
  name: 'resource-unhealthy',
  title: 'any other object with an unhealthy status or recurring Warning Events',
  lastingSeconds: { default: 600, meaning: 'how long the state must last; below this the severity is info' },
  findIssues: (cluster, minDuration) => [
    ...cluster.snapshots.flatMap((snapshot) => {
      const { resource, group } = snapshot.object;
      const isOlmSubscription = resource === 'subscriptions' && group === 'operators.coreos.com';
      if (EXCLUDED_RESOURCES.has(resource) || isOlmSubscription || snapshot.deleting !== null) return [];
      const [worstIssue = findReplicaShortage(snapshot)] = getHealthIssues(cluster, snapshot);
      if (worstIssue === null) return [];
      const blocker = findBlocker(cluster, snapshot, worstIssue);
      if (blocker && snapshot.replicas) {
        const message = blocker.records.find((record) => record.type === 'event')?.message ?? worstIssue.message;
        return { ...worstIssue, snapshot, blocker, message, state: 'unable to create pods', isRoutine: false };
      }
      if (isExpected(cluster, snapshot, worstIssue)) return [];
      const issue = addEventDetails(cluster, worstIssue);
      if (blocker) return { ...issue, snapshot, blocker, isRoutine: false };
      return issue.isRoutine && !exceedsMinDuration(cluster, issue, minDuration) ? [] : { ...issue, snapshot };
    }),
    ...findQuotaBlockedObjects(cluster),
    ...findScaledDownWorkloads(cluster),
  ],
  classifyIssue,
  formatSubject: ({ snapshot: { kind, object } }) =>
    formatNamedObject(kind, object.namespace ? `${object.name} in ${object.namespace}` : object.name),
  describeIssue(cluster, { snapshot: { object, replicas, reason }, state }, { headline, facts }) {
    const isCsr = object.resource === CSR_RESOURCE;
    return {
      ...(isCsr && { summary: `${headline}.` }),
      facts: { ...facts, state },
      notes: listNotes(
        replicas !== null &&
          replicas.desired > 0 &&
          `it has ${replicas.ready} of ${pluralize(replicas.desired, 'pod')} ready`,
        isCsr && reason !== null && `the signer is ${reason}`,
      ),
      help: HELP[object.resource]?.replace('kubectl', cluster.getPlatform().cli) ?? OTHER_HELP,
    };
  },
  describeIssues: (issues, { object }) => ({ subject: `${issues.length} ${object.resource}` }),
});

export const resourceUnhealthy = defineRule<
  StateDetails<ResourceIssue> | WarningDiagnostic['details'],
  'lastingSeconds'
>({
  ...statusRule,
  detect: (cluster, thresholds) => [...statusRule.detect(cluster, thresholds), ...diagnoseRecurringWarnings(cluster)],
  formatMessage: (group: NonEmpty<StateDiagnostic<ResourceIssue>> | NonEmpty<WarningDiagnostic>, cluster) =>
    isWarningGroup(group) ? formatWarningMessage(group) : statusRule.formatMessage(group, cluster),
});

const MISSING_PODS_STATE = 'short of pods';
const WORKLOAD_RESOURCES = new Set(['deployments', 'deploymentconfigs', 'statefulsets', 'daemonsets']);

/** A StatefulSet, a DaemonSet and a row of kubectl's table have replica counts but no conditions. */
function findReplicaShortage(snapshot: Snapshot): HealthIssue | null {
  const { object, replicas, conditions } = snapshot;
  if (!WORKLOAD_RESOURCES.has(object.resource) || conditions.length > 0 || replicas === null) return null;
  if (replicas.ready >= replicas.desired) return null;
  return {
    object,
    snapshot,
    state: replicas.ready === 0 ? 'unavailable' : MISSING_PODS_STATE,
    condition: 'Available',
    status: 'False',
    reason: null,
    message: null,
    since: null,
    isRoutine: true,
    records: [citeSnapshot(snapshot, null, `${replicas.ready} of ${replicas.desired} ready`)],
  };
}

function findBlocker(cluster: ClusterModel, snapshot: Snapshot, { condition, message }: HealthIssue): Blocker | null {
  const { object, replicas, phase } = snapshot;
  if (object.resource === 'persistentvolumeclaims')
    return phase === 'Pending' ? findClaimBlocker(cluster, snapshot) : null;
  if (!replicas?.desired) return null;
  if (condition === 'ReplicaFailure')
    return hasFailingOwner(cluster, snapshot) ? null : findCreationBlocker(cluster, snapshot, message);
  const pods = getBackingPods(cluster, object).filter((pod) => !hasPodEnded(pod));
  // A StatefulSet creates a pod only once the previous one is ready.
  const lacksPods =
    WORKLOAD_RESOURCES.has(object.resource) &&
    pods.every(isPodReady) &&
    pods.length < replicas.desired &&
    (getNamespacePods(cluster, object.namespace).length > 0 || !replicas.updated);
  return lacksPods ? findCreationBlocker(cluster, snapshot, null) : null;
}

function hasFailingOwner(cluster: ClusterModel, snapshot: Snapshot): boolean {
  return getOwners(cluster, snapshot).some((owner) =>
    cluster.findSnapshot(owner)?.conditions.some(({ type }) => type === 'ReplicaFailure'),
  );
}

/** True if the state is intentional, or is better reported by another object's status. */
function isExpected(cluster: ClusterModel, snapshot: Snapshot, { condition }: HealthIssue): boolean {
  const { object, replicas, annotations } = snapshot;
  if (object.resource === 'persistentvolumeclaims') {
    const latestEvent = cluster.getObjectEvents(object).toSorted((a, b) => b.last - a.last)[0];
    if (
      snapshot.phase !== 'Pending' ||
      latestEvent?.eventType === 'Warning' ||
      'volume.kubernetes.io/selected-node' in annotations
    )
      return false;
    const isWaitForFirstConsumer = getNamedTargets(listReferences(snapshot), 'storageClass').some(
      (key) => cluster.findSnapshot(key)?.phase === 'WaitForFirstConsumer',
    );
    return isWaitForFirstConsumer || latestEvent?.reason.startsWith('WaitFor') === true;
  }
  // An operator's configuration object has the conditions that its ClusterOperator aggregates.
  if (object.group === 'operator.openshift.io') return getSnapshots(cluster, 'clusteroperators').length > 0;
  if (replicas === null) return false;
  if (replicas.desired === 0) return true;
  if (condition === 'ReplicaFailure') return hasFailingOwner(cluster, snapshot);
  // Too few ready pods is reported on the pods themselves, if they were collected.
  const pods = getBackingPods(cluster, object).filter((pod) => !hasPodEnded(pod));
  if (condition === 'Available') return pods.length > 0;
  const issues = pods.flatMap((pod) => findPodIssue(cluster, pod) ?? []);
  return issues.some((podIssue) => !podIssue.isRoutine || exceedsMinDuration(cluster, podIssue, 5 * MINUTE));
}

/** The status of a claim or a StatefulSet has no error message, so it is taken from their Events. */
function addEventDetails(cluster: ClusterModel, issue: HealthIssue): HealthIssue {
  const getRank = ({ eventType }: ResolvedEvent) => Number(eventType === 'Warning');
  const [event] =
    issue.message === null
      ? cluster.getObjectEvents(issue.object).toSorted((a, b) => getRank(b) - getRank(a) || b.last - a.last)
      : [];
  if (event === undefined || (event.eventType !== 'Warning' && WORKLOAD_RESOURCES.has(issue.object.resource)))
    return issue;
  return {
    ...issue,
    reason: issue.reason ?? event.reason,
    message: event.message,
    since: issue.since ?? (event.eventType === 'Warning' ? event.first : null),
    isRoutine: issue.isRoutine && event.eventType !== 'Warning',
    records: [...issue.records, event],
  };
}

function classifyIssue(cluster: ClusterModel, issue: ResourceIssue): StateOptions {
  const { snapshot, state, reason, message, since, blocker } = issue;
  const { object, replicas } = snapshot;
  const isPlatform = object.namespace.startsWith('openshift-') || object.resource === 'apiservices';
  const isCsr = object.resource === CSR_RESOURCE;
  const causeKey = isCsr ? snapshot.reason : normalizeMessage((message ?? '').replaceAll(object.name, ''));
  // A rollout at its full replica count can fit into the quota once an old pod is gone.
  const isSurge =
    blocker?.diagnosis?.code === 'quota-exceeded' &&
    replicas !== null &&
    replicas.ready >= replicas.desired &&
    mayReleaseResources(cluster, object);
  const mayBeIntended = state === SCALED_TO_ZERO_STATE && !blocker?.diagnosis;
  return {
    severity:
      !mayBeIntended && (blocker || (object.resource in HELP && state !== MISSING_PODS_STATE)) ? 'warning' : 'info',
    ...(blocker && !isSurge && { minDuration: 0 }),
    ...(blocker && replicas?.ready === 0 && { faults: createWorkloadFaults(cluster, issue, blocker) }),
    during: isPlatform
      ? findChangeInProgress(cluster, since)
      : isCsr
        ? findInstallInProgress(cluster, since)
        : undefined,
    // In a full cluster, some workload is always missing a pod.
    isRoutine: state === MISSING_PODS_STATE,
    group: [object.resource, state, blocker?.headline ?? `${reason} ${causeKey}`].join(' '),
    dependencies:
      object.resource === 'apiservices' || object.resource === 'catalogsources'
        ? createCurrentDependencies([object], ['backend', 'selector'])
        : createCurrentDependencies(findMetricsApiServices(cluster, issue)),
  };
}

/** A workload without pods also takes down the Services that only it backs. */
function createWorkloadFaults(
  cluster: ClusterModel,
  { snapshot, state, since }: ResourceIssue,
  { headline }: Blocker,
): Fault[] {
  const note = `${snapshot.kind} ${snapshot.object.name} is ${state}: ${headline}`;
  return [snapshot, ...findIdleServices(cluster, snapshot)].map(({ object }) => ({
    kind: 'object',
    object,
    from: since ?? -Infinity,
    to: Infinity,
    note,
  }));
}

const METRICS_APIS: [RegExp, string][] = [
  [/external\.metrics|external metric/, 'external.metrics.k8s.io'],
  [/custom\.metrics|custom metric/, 'custom.metrics.k8s.io'],
  [/\(get pods\.metrics\.k8s\.io\)/, 'metrics.k8s.io'],
];

/** Returns the APIServices of the metrics API that an autoscaler's message names. */
function findMetricsApiServices(cluster: ClusterModel, { object: { resource }, message }: HealthIssue) {
  if (resource !== 'horizontalpodautoscalers') return [];
  const [, group] = METRICS_APIS.find(([pattern]) => pattern.test(message ?? '')) ?? [];
  return getSnapshots(cluster, 'apiservices').flatMap(({ object }) =>
    object.name.replace(/^[^.]*\./, '') === group ? object : [],
  );
}
