/**
 * Builds the diagnostic for an object that is unhealthy at collection time: its age, its dependencies and any change
 * that suppresses it.
 */

import type { Change } from '../cluster/changes/change.ts';
import { getChanges } from '../cluster/changes.ts';
import { TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Dependency } from '../cluster/dependency.ts';
import { getSnapshots } from '../cluster/snapshots.ts';
import { type FiringAlert, getObjectAlerts } from '../cluster/state/alerts.ts';
import { type Age, exceedsMinDuration, getAge, type HealthIssue } from '../cluster/state/health-issue.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { ReferenceType } from '../kubernetes/reference.ts';
import type { Severity } from '../kubernetes/report.ts';
import { MINUTE, type Micros, UNDATED } from '../util/time.ts';
import type { Diagnostic } from './rule.ts';

/** The cluster version operator waits this long for an operator before it reports an update as failing. */
const MAX_SUPPRESSION_DURATION = 40 * MINUTE;
const UNKNOWN_AGE: Age = { from: UNDATED, to: UNDATED, length: null, isExact: false };

export interface StateDetails<Issue extends HealthIssue = HealthIssue> {
  issue: Issue;
  /** The headline, which is also the note on symptoms. */
  headline: string;
  age: Age;
  /** The minimum duration, if the issue is not known to have reached it. */
  unmetDuration: Micros | null;
  alerts: FiringAlert[];
}

export type StateDiagnostic<Issue extends HealthIssue = HealthIssue> = Diagnostic<StateDetails<Issue>>;

/** Fields of `Diagnostic` override the defaults, except that `records` are appended. */
export interface StateOptions extends Partial<Omit<Diagnostic, 'details' | 'during'>> {
  severity: Severity;
  /** An issue younger than this gets severity `info`. */
  minDuration?: Micros;
  /** An in-progress change that explains the issue. */
  during?: Change | undefined;
  /** The severity of an issue that `during` explains. Defaults to `info`. */
  severityInChange?: Severity;
}

export function createStateDiagnostic<Issue extends HealthIssue>(
  cluster: ClusterModel,
  issue: Issue,
  headline: string,
  { severity, minDuration = 0, during, severityInChange = 'info', records = [], ...overrides }: StateOptions,
): StateDiagnostic<Issue> {
  const { object, snapshot, message, since } = issue;
  const isQuoted = snapshot?.isQuoted === true;
  const age = isQuoted ? UNKNOWN_AGE : getAge(cluster, since);
  const isPersistent = exceedsMinDuration(cluster, issue, minDuration);
  const alerts = getObjectAlerts(cluster, object);
  const persistentSeverity = during ? severityInChange : isQuoted && severity === 'error' ? 'warning' : severity;
  return {
    severity: isPersistent ? persistentSeverity : 'info',
    confidence: snapshot === null || isQuoted ? 'likely' : 'proven',
    objects: [object],
    actors: [],
    from: age.from,
    to: age.to,
    count: 1,
    ongoing: !isQuoted,
    details: { issue, headline, age, unmetDuration: isPersistent ? null : minDuration, alerts },
    records: [...issue.records, ...alerts.map(({ record }) => record), ...records],
    faults: [{ kind: 'object', object, from: since ?? -Infinity, to: Infinity, note: headline }],
    message: message ?? '',
    ...(during && { during }),
    ...overrides,
  };
}

/** Returns dependencies at the collection time, for objects that the symptom's own status names as the reason. */
export function createCurrentDependencies(objects: readonly ObjectKey[], via?: readonly ReferenceType[]): Dependency[] {
  return objects.map((object) => ({
    kind: 'object',
    object,
    from: Number.MAX_SAFE_INTEGER,
    to: Infinity,
    ...(via && { via }),
  }));
}

/**
 * Returns dependencies at the start of the issue, since a later fault cannot be its cause. The window allows for a node
 * being marked a minute after it fails.
 */
export function createOnsetDependencies(objects: readonly ObjectKey[], since: Micros | null): Dependency[] {
  if (since === null) return createCurrentDependencies(objects);
  return objects.map((object) => ({ kind: 'object', object, from: since, to: since + 2 * MINUTE }));
}

/** Returns the install, update or rollout that began before `since` and is still progressing. */
export function findChangeInProgress(cluster: ClusterModel, since: Micros | null): Change | undefined {
  const isFailing = getSnapshots(cluster, 'clusterversions').some(({ conditions }) =>
    conditions.some(({ type, status }) => type === 'Failing' && status === 'True'),
  );
  const { from, to: now } = getAge(cluster, since);
  return getChanges(cluster).findLast((change) => {
    const isProgressing = change.to === null && now - change.lastProgressTime <= MAX_SUPPRESSION_DURATION / 2;
    if (!isProgressing || change.from > from + TIMESTAMP_TOLERANCE) return false;
    // During an install, the ClusterVersion is Failing whenever an operator is not up yet.
    return change.kind === 'install'
      ? now - change.from <= 2 * MAX_SUPPRESSION_DURATION
      : !isFailing && now - from <= MAX_SUPPRESSION_DURATION;
  });
}

/** For issues that only an install suppresses, since components start in no fixed order and wait for each other. */
export function findInstallInProgress(cluster: ClusterModel, since: Micros | null): Change | undefined {
  const change = findChangeInProgress(cluster, since);
  return change?.kind === 'install' ? change : undefined;
}
