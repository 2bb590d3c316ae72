/** Lists the objects in a bundle with their health status. */

import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getHealth } from '../cluster/state/health.ts';
import { getAge } from '../cluster/state/health-issue.ts';
import { createObjectPredicate, createUserPredicate, type Filters } from '../filter/findings.ts';
import { combineWithAnd, createFieldPredicate, createPatternPredicate } from '../filter/patterns.ts';
import { overlapsPeriod, type Period } from '../filter/period.ts';
import { createResourcePredicate } from '../filter/resources.ts';
import { formatResourceType } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { compareStrings } from '../util/format-text.ts';
import { SECOND, toIsoOrNull } from '../util/time.ts';
import type { ListedObject } from './results.ts';

/** Both fields are lowercase. */
export interface ConditionFilter {
  type: string;
  status: string;
}

export interface ObjectQuery extends Filters {
  /** The types from the positional argument, which `resources` can narrow further. */
  types?: readonly string[];
  unhealthy: boolean;
  /** An object matches if it has any of these conditions. */
  conditions: readonly ConditionFilter[];
  nodes: readonly string[];
}

/** `selector` uses kubectl syntax: `pods`, `pods,nodes` or `pods/web-1`. */
export function applyObjectSelector(query: ObjectQuery, selector: string): ObjectQuery {
  const [types = '', name] = selector.split(/\/(.+)/);
  return {
    ...query,
    types: types === 'all' ? ['*'] : types.split(','),
    names: name === undefined ? query.names : [name],
  };
}

/** Sorted by type, namespace and name. `period` applies to an object's creation and condition transitions. */
export function filterSnapshots(cluster: ClusterModel, query: ObjectQuery, period: Period): Snapshot[] {
  const matchesObject = createObjectPredicate(query);
  const matchesType = createResourcePredicate(query.types ?? []);
  const isInPeriod = (time: number | null) => time !== null && overlapsPeriod(period, time, time);
  const matchesQuery = combineWithAnd<Snapshot>([
    ({ object }) => matchesType(object) && matchesObject(object),
    createFieldPredicate(query.nodes, ({ podDetails }: Snapshot) => podDetails?.node),
    query.users.length === 0 ? null : createOwnerPredicate(query),
    query.conditions.length === 0 ? null : (snapshot) => findMatchingCondition(snapshot, query) !== undefined,
    period.from === -Infinity && period.to === Infinity
      ? null
      : ({ created, conditions }) => isInPeriod(created) || conditions.some(({ since }) => isInPeriod(since)),
    query.unhealthy ? (snapshot) => getHealth(cluster, snapshot).healthy === false : null,
  ]);
  const getSortKey = ({ object }: Snapshot) => [formatResourceType(object), object.namespace, object.name].join('\0');
  return cluster.snapshots.filter(matchesQuery).sort((a, b) => compareStrings(getSortKey(a), getSortKey(b)));
}

export function findMatchingCondition({ conditions }: Snapshot, query: ObjectQuery) {
  return conditions.find(({ type, status }) =>
    query.conditions.some((filter) => filter.type === type.toLowerCase() && filter.status === status.toLowerCase()),
  );
}

function createOwnerPredicate(filters: Filters): (snapshot: Snapshot) => boolean {
  const [matchesUser, matchesManager] = [createUserPredicate(filters), createPatternPredicate(filters.users)];
  return ({ podDetails, object, managers }) => {
    if (!podDetails?.serviceAccount) return managers.some(({ name }) => matchesManager(name));
    return matchesUser({ user: `system:serviceaccount:${object.namespace}:${podDetails.serviceAccount}` });
  };
}

export function toListedObject(cluster: ClusterModel, snapshot: Snapshot): ListedObject {
  const { object, kind, created, podDetails, replicas, version, conditions, source, line } = snapshot;
  const { healthy, why, since } = getHealth(cluster, snapshot);
  const age = getAge(cluster, created).length;
  const containers = podDetails?.containers.filter(({ init }) => !init) ?? [];
  const containerCounts = { ready: containers.filter(({ ready }) => ready).length, desired: containers.length };
  const counts = containers.length > 0 ? containerCounts : replicas;
  return {
    object,
    kind,
    healthy,
    status: formatObjectStatus(snapshot),
    why,
    since: toIsoOrNull(since),
    ready: counts?.ready ?? null,
    wanted: counts?.desired ?? null,
    restarts: podDetails === null ? null : podDetails.containers.reduce((sum, { restarts }) => sum + restarts, 0),
    node: podDetails?.node ?? null,
    version,
    created: toIsoOrNull(created),
    ageSeconds: age === null ? null : Math.round(age / SECOND),
    conditions: conditions.map(({ type, status, reason, message, since: transitionTime }) => {
      return { type, status, reason, message, since: toIsoOrNull(transitionTime) };
    }),
    input: source.input,
    file: source.file,
    line,
  };
}

const POSITIVE_CONDITION_TYPES = ['Ready', 'Available'];
const OTHER_CONDITION_TYPES = ['Degraded', 'Progressing', 'Updating', 'Failing', 'Complete', 'Failed'];

/** Returns a short status like that in kubectl's STATUS column. */
function formatObjectStatus(snapshot: Snapshot): string | null {
  const { deleting, podDetails, node, phase, reason, conditions, replicas } = snapshot;
  if (deleting !== null) return 'Terminating';
  if (podDetails !== null)
    return podDetails.containers.find(({ waiting }) => waiting !== null)?.waiting ?? reason ?? phase;
  if (phase !== null) return phase;
  const labels = [...POSITIVE_CONDITION_TYPES, ...OTHER_CONDITION_TYPES].flatMap((type) => {
    const status = conditions.find((condition) => condition.type === type)?.status;
    // A healthy Deployment always has Progressing=True.
    if (status === undefined || (type === 'Progressing' && replicas !== null)) return [];
    return status === 'True' ? type : POSITIVE_CONDITION_TYPES.includes(type) ? `Not${type}` : [];
  });
  return [...labels, ...(node?.unschedulable ? ['SchedulingDisabled'] : [])].join(',') || null;
}
