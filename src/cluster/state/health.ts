/** Determines whether an object is healthy. The only module that defines which conditions and phases are unhealthy. */
import type { ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { uniqueBy } from '../../util/collections.ts';
import { type Micros, UNDATED } from '../../util/time.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';
import type { HealthIssue } from './health-issue.ts';
import { describeStatus, getReportedTransitions, getStatusHistory, PHASE, type Transition } from './history.ts';
import { findPodIssue } from './pods.ts';

/** Maps `Type=Status` or `phase=Phase` to a description of the object's state, most severe first. */
type UnhealthyStates = Record<string, string>;

const DEFAULT_UNHEALTHY_STATES: UnhealthyStates = {
  'Available=False': 'unavailable',
  'Ready=False': 'not ready',
  'Degraded=True': 'degraded',
};
const REPLICA_FAILURE_STATES = { 'ReplicaFailure=True': 'unable to create pods' };
const ROLLOUT_STATES = {
  ...REPLICA_FAILURE_STATES,
  'Progressing=False': 'past its progress deadline',
  'Available=False': 'unavailable',
};

const UNHEALTHY_STATES_BY_RESOURCE = new Map<string, UnhealthyStates>(
  Object.entries<UnhealthyStates>({
    clusteroperators: {
      'Available=False': 'unavailable',
      'Available=Unknown': 'unavailable',
      'Degraded=True': 'degraded',
    },
    clusterversions: { 'Failing=True': 'failing' },
    machineconfigpools: {
      'NodeDegraded=True': 'degraded',
      'RenderDegraded=True': 'degraded',
      'Degraded=True': 'degraded',
    },
    nodes: {
      'Ready=Unknown': 'not reporting',
      'Ready=False': 'not ready',
      'NetworkUnavailable=True': 'without a network',
      'DiskPressure=True': 'under disk pressure',
      'MemoryPressure=True': 'under memory pressure',
      'PIDPressure=True': 'short of process IDs',
    },
    deployments: ROLLOUT_STATES,
    deploymentconfigs: ROLLOUT_STATES,
    replicasets: REPLICA_FAILURE_STATES,
    replicationcontrollers: REPLICA_FAILURE_STATES,
    jobs: { 'Failed=True': 'failed' },
    horizontalpodautoscalers: {
      'AbleToScale=False': 'unable to scale',
      'ScalingActive=False': 'unable to read its metrics',
    },
    persistentvolumeclaims: { 'phase=Lost': 'without its volume', 'phase=Pending': 'pending' },
    persistentvolumes: { 'phase=Failed': 'failed' },
    machines: { 'phase=Failed': 'failed', ...DEFAULT_UNHEALTHY_STATES },
    catalogsources: { 'phase=TRANSIENT_FAILURE': 'unreachable' },
    installplans: { 'phase=Failed': 'failed', 'phase=Installing': 'installing' },
    clusterserviceversions: {
      'phase=Failed': 'failed',
      'phase=Pending': 'pending',
      'phase=InstallReady': 'installing',
      'phase=Installing': 'installing',
    },
    subscriptions: {
      'InstallPlanFailed=True': 'failed',
      'BundleUnpackFailed=True': 'unable to unpack its bundle',
      'ResolutionFailed=True': 'unresolvable',
      ...DEFAULT_UNHEALTHY_STATES,
    },
  }),
);

const TRANSIENT_STATES = new Set(['pending', 'installing']);
/** Reasons for intentional states: an autoscaler whose target is scaled to zero, and a paused or cancelled rollout. */
const INTENTIONAL_REASONS = new Set(['ScalingDisabled', 'DeploymentPaused', 'RolloutCancelled']);

type Status = Pick<Transition, 'type' | 'status' | 'reason' | 'message'> & { since: Micros | null };

/** True if the condition or phase makes an object of this resource unhealthy. */
export function isUnhealthyStatus({ resource }: ObjectKey, { type, status, reason }: Omit<Status, 'since'>): boolean {
  return (
    `${type}=${status}` in (UNHEALTHY_STATES_BY_RESOURCE.get(resource) ?? DEFAULT_UNHEALTHY_STATES) &&
    !INTENTIONAL_REASONS.has(reason ?? '')
  );
}

function findStatusIssues(
  object: ObjectKey,
  statuses: readonly (Status & Pick<HealthIssue, 'snapshot' | 'records'>)[],
): HealthIssue[] {
  return Object.entries(UNHEALTHY_STATES_BY_RESOURCE.get(object.resource) ?? DEFAULT_UNHEALTHY_STATES).flatMap(
    ([key, state]) => {
      const match = statuses.find(
        ({ type, status, reason }) => key === `${type}=${status}` && !INTENTIONAL_REASONS.has(reason ?? ''),
      );
      if (match === undefined) return [];
      const { type: condition, status, reason, message, since, snapshot, records } = match;
      return {
        object,
        snapshot,
        state,
        condition,
        status,
        reason,
        message,
        since,
        isRoutine: TRANSIENT_STATES.has(state) || since === UNDATED,
        records,
      };
    },
  );
}

/** Returns the snapshot's health issues, most severe first. */
export function getHealthIssues(cluster: ClusterModel, snapshot: Snapshot): HealthIssue[] {
  if (snapshot.podDetails !== null) return [findPodIssue(cluster, snapshot) ?? []].flat();
  const { object, conditions, phase } = snapshot;
  if (object.resource === 'certificatesigningrequests') return findPendingCsrIssues(snapshot);
  if (conditions.length === 0 && phase === null) return [];
  const statuses = [...conditions, ...(phase === null ? [] : [createPhaseStatus(snapshot, phase)])];
  return findStatusIssues(
    object,
    statuses.map((status) => ({ ...status, snapshot, records: [] })),
  ).map((issue) => {
    const text = describeStatus({ ...issue, type: issue.condition });
    return { ...issue, records: [citeSnapshot(snapshot, issue.since, text)] };
  });
}

/** A phase has no timestamp, so `since` is derived from related fields. */
function createPhaseStatus({ object, conditions, olm, reason, message, created }: Snapshot, phase: string): Status {
  const baseStatus = { type: PHASE, status: phase, reason, message, since: null };
  if (object.resource === 'persistentvolumeclaims')
    return { ...baseStatus, since: phase === 'Pending' ? created : null };
  if (object.resource === 'installplans') {
    const failedCondition = conditions.find(({ status }) => status === 'False');
    return {
      ...baseStatus,
      reason: failedCondition?.reason ?? reason,
      message: failedCondition?.message ?? message,
      since: phase === 'Failed' ? (failedCondition?.since ?? null) : created,
    };
  }
  // OLM retries a failed install from the start, so the issue dates from the end of the last success.
  const phases = olm?.phases ?? [];
  return {
    ...baseStatus,
    since: phases[phases.findLastIndex((entry) => entry.phase === 'Succeeded') + 1]?.since ?? null,
  };
}

function findPendingCsrIssues(snapshot: Snapshot): HealthIssue[] {
  const { object, conditions, created, reason, message } = snapshot;
  if (conditions.length > 0 || (reason ?? message) === null) return [];
  const records = [
    citeSnapshot(snapshot, created, `neither approved nor denied${message ? `; requested by ${message}` : ''}`),
  ];
  return [
    {
      object,
      snapshot,
      state: 'pending',
      condition: 'Approved',
      status: 'Unknown',
      reason: 'Pending',
      message: null,
      since: created,
      isRoutine: true,
      records,
    },
  ];
}

/**
 * Returns the issues of each object of `resource`. If no such object was collected, uses each object's last state in
 * Events.
 */
export function getIssuesForResource(cluster: ClusterModel, resource: string): HealthIssue[][] {
  const snapshots = getSnapshots(cluster, resource);
  if (snapshots.length > 0)
    return snapshots.map((snapshot) => getHealthIssues(cluster, snapshot)).filter((issues) => issues.length > 0);
  const reportedObjects = [...getReportedTransitions(cluster).values()].flat().map(({ object }) => object);
  return uniqueBy(
    reportedObjects.filter((object) => object.resource === resource),
    ({ name }) => name,
  )
    .map((object) => {
      const latestTransitions = uniqueBy(getStatusHistory(cluster, object).reverse(), ({ type }) => type);
      return findStatusIssues(
        object,
        latestTransitions.map(({ time, record, ...status }) => ({
          ...status,
          since: time,
          snapshot: null,
          records: [record],
        })),
      );
    })
    .filter((issues) => issues.length > 0);
}

export interface Health {
  /** Null for an object without a status, such as a ConfigMap. */
  healthy: boolean | null;
  /** Formatted as `degraded (Reason): message`. Null unless the object is unhealthy. */
  why: string | null;
  since: Micros | null;
}

export function getHealth(cluster: ClusterModel, snapshot: Snapshot): Health {
  const createUnhealthy = (state: string, reason: string | null, message: string | null, since: Micros | null) => {
    return { healthy: false, why: describeStatus({ type: PHASE, status: state, reason, message }), since };
  };
  const [issue] = getHealthIssues(cluster, snapshot);
  const prefix = snapshot.isQuoted ? 'quoted as ' : '';
  if (issue) return createUnhealthy(prefix + issue.state, issue.reason, issue.message, issue.since);
  const { phase, reason, message, replicas, conditions } = snapshot;
  if (phase === 'Failed') return createUnhealthy('failed', reason, message, null);
  if (replicas !== null && replicas.ready < replicas.desired)
    return createUnhealthy(`${replicas.ready} of ${replicas.desired} ready`, null, null, null);
  const hasStatus = conditions.length > 0 || replicas !== null || (phase !== null && phase !== 'Pending');
  return { healthy: hasStatus || null, why: null, since: null };
}
