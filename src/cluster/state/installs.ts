/** Links each Operator Lifecycle Manager install from its Subscription to its ClusterServiceVersion. */

import type { ObjectKey } from '../../kubernetes/object.ts';
import { getNamedTargets } from '../../kubernetes/reference.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { findMin } from '../../util/collections.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { listEventRecords } from '../events.ts';
import { getSnapshots } from '../snapshots.ts';
import type { HealthIssue } from './health-issue.ts';
import { PHASE } from './history.ts';

const OLM_GROUP = 'operators.coreos.com';

/** Any field may be null if the object is not created yet or was not collected. */
export interface OperatorInstall {
  /** The ClusterServiceVersion to be installed. */
  target: ObjectKey | null;
  subscription: Snapshot | null;
  plan: Snapshot | null;
  csv: Snapshot | null;
}

const isCopy = ({ labels, reason }: Snapshot) => reason === 'Copied' || 'olm.copiedFrom' in labels;
const getPackageName = (csv: string) => csv.replace(/\.v?\d.*/, '');
const createCsvKey = (namespace: string, name: string): ObjectKey => ({
  group: OLM_GROUP,
  resource: 'clusterserviceversions',
  namespace,
  name,
});

export function listOperatorInstalls(cluster: ClusterModel): OperatorInstall[] {
  const csvs = getSnapshots(cluster, 'clusterserviceversions', OLM_GROUP).filter((csv) => !isCopy(csv));
  const plans = getSnapshots(cluster, 'installplans', OLM_GROUP).toSorted(
    (a, b) => (b.created ?? 0) - (a.created ?? 0),
  );
  const findCsv = (key: ObjectKey | null) =>
    csvs.find(({ object }) => object.name === key?.name && object.namespace === key.namespace) ?? null;
  const findPlan = (key: ObjectKey | null) =>
    plans.find(({ object, olm }) => object.namespace === key?.namespace && olm?.installs.includes(key.name ?? '')) ??
    null;

  const subscribed = getSnapshots(cluster, 'subscriptions', OLM_GROUP).map((subscription): OperatorInstall => {
    const [name] = subscription.olm?.installs ?? [];
    const target = name === undefined ? null : createCsvKey(subscription.object.namespace, name);
    const [reference] = getNamedTargets(subscription.references, 'installPlan');
    return {
      target,
      subscription,
      plan: reference ? cluster.findSnapshot(reference) : findPlan(target),
      csv: findCsv(target),
    };
  });
  const seen = new Set(subscribed.flatMap(({ csv, plan }) => [csv, plan]));
  const unsubscribed = csvs
    .filter((csv) => !seen.has(csv))
    .map((csv): OperatorInstall => {
      const plan = findPlan(csv.object);
      return { target: csv.object, subscription: null, plan: seen.has(plan) ? null : plan, csv };
    });
  for (const { plan } of unsubscribed) seen.add(plan);
  // OLM retains old plans. A plan is ignored if its operator has a Subscription or a later ClusterServiceVersion.
  const isSuperseded = (plan: Snapshot, name: string) =>
    [...subscribed, ...unsubscribed].some(
      ({ target, csv, subscription }) =>
        target?.namespace === plan.object.namespace &&
        getPackageName(target.name ?? '') === getPackageName(name) &&
        (subscription !== null || (csv?.created ?? 0) >= (plan.created ?? 0)),
    );
  const orphans = plans.flatMap((plan): OperatorInstall | [] => {
    const [name] = plan.olm?.installs ?? [];
    const target = name === undefined ? null : createCsvKey(plan.object.namespace, name);
    if (seen.has(plan) || (name !== undefined && (findPlan(target) !== plan || isSuperseded(plan, name)))) return [];
    return { target, subscription: null, plan, csv: null };
  });
  return [...subscribed, ...unsubscribed, ...orphans];
}

export interface CsvEventIssue extends HealthIssue {
  /** True if the input could omit a later success. */
  mayHaveRecovered: boolean;
}

/** Returns issues for uncollected ClusterServiceVersions whose latest state in Events or OLM's log is a failure. */
export function findCsvIssuesInEvents(cluster: ClusterModel): CsvEventIssue[] {
  if (cluster.assumesCompleteInput && getSnapshots(cluster, 'clusterserviceversions').length > 0) return [];
  const csvEvents = cluster.events.filter(({ object }) => object.resource === 'clusterserviceversions');
  return [...Map.groupBy(csvEvents, ({ object }) => `${object.namespace}/${object.name}`).values()].flatMap(
    (events) => {
      events.sort((a, b) => a.last - b.last);
      const lastSuccessIndex = events.findLastIndex(({ message }) => message.includes('install strategy completed'));
      const failures = events
        .slice(lastSuccessIndex + 1)
        .filter(({ eventType, reason }) => eventType === 'Warning' && reason !== 'AppliedWithWarnings');
      const latest = failures.at(-1);
      if (latest === undefined || cluster.findSnapshot(latest.object) !== null) return [];
      const { object, reason, message } = latest;
      const since = findMin(failures.map(({ first }) => first));
      return {
        object,
        snapshot: null,
        state: 'failed',
        condition: PHASE,
        status: 'Failed',
        reason,
        message,
        since,
        isRoutine: false,
        mayHaveRecovered: !cluster.assumesCompleteInput,
        records: failures.flatMap(listEventRecords),
      };
    },
  );
}
