import type { Alert } from '../kubernetes/alert.ts';
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import { toResourceName } from '../kubernetes/kinds.ts';
import { getObjectId } from '../kubernetes/object.ts';
import type { Listing, Snapshot } from '../kubernetes/snapshot.ts';
import { getSourceId, type Source } from '../kubernetes/source.ts';
import { filterMap } from '../util/collections.ts';
import { compareStrings } from '../util/format-text.ts';
import { sortByKey } from '../util/sort.ts';
import { toDate } from '../util/time.ts';
import { fillSpec } from './merge-specs.ts';

/** Deduplicates Events, keeping the latest state of each, and sorts them by first occurrence. */
export function mergeEvents(events: ClusterEvent[]): ClusterEvent[] {
  // An Event without an id comes from a log line and has no duplicates.
  const duplicates = Map.groupBy(events, (event) => event.id ?? event);
  const merged = Array.from(duplicates.values(), (group) =>
    selectBest(group, (a, b) => b.last - a.last || b.count - a.count || compareOrigins(a, b)),
  );
  return sortByKey(
    merged,
    ({ first }) => first,
    (a, b) => a.last - b.last || compareOrigins(a, b),
  );
}

/**
 * Removes the Events of tables and descriptions that another file has too. They have no name, and their ages differ
 * with the time of printing, so they are matched by object, reason and message.
 */
export function removeReprintedEvents(events: ClusterEvent[]): ClusterEvent[] {
  const isPrinted = ({ last, id }: ClusterEvent) => id !== null && toDate(last) === null;
  if (!events.some(isPrinted)) return events;
  const groups = Map.groupBy(events, ({ object, reason, message }) =>
    [toResourceName(object.type), object.namespace, object.name, reason, message.trim()].join('\0'),
  );
  return [...groups.values()].flatMap((group) => {
    const { source } = selectBest(
      group,
      (a, b) =>
        Number(isPrinted(a)) - Number(isPrinted(b)) ||
        b.count - a.count ||
        Number(b.reporter !== null) - Number(a.reporter !== null) ||
        compareOrigins(a, b),
    );
    return group.filter(
      (event) => !isPrinted(event) || (event.source.file === source.file && event.source.input === source.input),
    );
  });
}

/** Removes duplicates, and sorts by source and scope. */
export function mergeListings(listings: readonly Listing[]): Listing[] {
  const byKey = new Map(
    listings.map((each) => [[getSourceId(each.source), each.scope?.resource, each.scope?.namespace].join('\0'), each]),
  );
  return [...byKey].sort(([a], [b]) => compareStrings(a, b)).map(([, listing]) => listing);
}

/**
 * Keeps the latest snapshot of each object, or on a tie the most detailed, with the fields that only its other forms
 * show. Sorts by object id.
 */
export function mergeSnapshots(snapshots: Snapshot[]): Snapshot[] {
  // A table without a NAMESPACE column yields no namespace; a description of the same object supersedes it.
  const namesWithoutNamespace = new Set(
    snapshots.filter(({ object }) => !object.namespace).map(({ object }) => object.name),
  );
  const supersededIds = new Set(
    filterMap(snapshots, ({ object }) =>
      object.namespace && namesWithoutNamespace.has(object.name) ? getObjectId({ ...object, namespace: '' }) : null,
    ),
  );
  return [...Map.groupBy(snapshots, ({ object }) => getObjectId(object))]
    .filter(([id]) => !supersededIds.has(id))
    .sort((a, b) => compareStrings(a[0], b[0]))
    .map(([, group]) => mergeForms(group));
}

function mergeForms(duplicates: Snapshot[]): Snapshot {
  const compare = (a: Snapshot, b: Snapshot) => compareRecency(b, a) || compareOrigins(a, b);
  const best = selectBest(duplicates, compare);
  if (duplicates.length === 1 || duplicates.every(({ form }) => form === 'object')) return best;
  const others = duplicates.filter((other) => other !== best && (other.uid ?? best.uid) === (best.uid ?? other.uid));
  return others.sort(compare).reduce(fillSnapshot, best);
}

/** Returns `known` with the fields that only `other` shows. */
function fillSnapshot(known: Snapshot, other: Snapshot): Snapshot {
  if (known.form === 'object') return known;
  const fieldPaths = new Set(known.references.map(({ fieldPath }) => fieldPath));
  // The description of a ReplicaSet or a StatefulSet counts running pods, not ready ones.
  const countsRunningPods = known.form === 'partial' && /^(?:Replica|Stateful)Set$/.test(known.kind);
  return {
    ...known,
    uid: known.uid ?? other.uid,
    created: known.created ?? other.created,
    owners: known.owners.length > 0 ? known.owners : other.owners,
    labels: known.hasLabels ? known.labels : other.labels,
    hasLabels: known.hasLabels || other.hasLabels,
    annotations: { ...other.annotations, ...known.annotations },
    references: [...known.references, ...other.references.filter(({ fieldPath }) => !fieldPaths.has(fieldPath))],
    replicas: countsRunningPods ? (other.replicas ?? known.replicas) : (known.replicas ?? other.replicas),
    podDetails: known.podDetails && {
      ...known.podDetails,
      ...(known.form === 'row' && {
        node: known.podDetails.node ?? other.podDetails?.node ?? null,
        ip: known.podDetails.ip ?? other.podDetails?.ip ?? null,
      }),
    },
    spec: fillSpec(known.spec, other.spec).spec,
  };
}

/** Labels that Prometheus adds when it sends an alert to Alertmanager, so only one of two duplicates has them. */
const EXTERNAL_LABELS = new Set(['prometheus', 'prometheus_replica', 'openshift_io_alert_source']);

/** Deduplicates alerts that several replicas, or both Prometheus and Alertmanager, report. */
export function mergeAlerts(alerts: Alert[]): Alert[] {
  const getKey = ({ name, labels }: Alert) => {
    const identityLabels = Object.entries(labels).filter(([key]) => !EXTERNAL_LABELS.has(key));
    return `${name} ${identityLabels
      .map((label) => label.join('='))
      .sort(compareStrings)
      .join()}`;
  };
  const getStateRank = ({ state }: Alert) => ['silenced', 'firing', 'pending'].indexOf(state);
  return [...Map.groupBy(alerts, getKey)]
    .sort(([a], [b]) => compareStrings(a, b))
    .map(([, group]) =>
      selectBest(
        group,
        (a, b) => getStateRank(a) - getStateRank(b) || (b.since ?? 0) - (a.since ?? 0) || compareOrigins(a, b),
      ),
    );
}

function selectBest<T>(duplicates: readonly T[], compare: (a: T, b: T) => number): T {
  return duplicates.reduce((current, candidate) => (compare(candidate, current) < 0 ? candidate : current));
}

/** A snapshot has no timestamp, so these metrics estimate its recency, most reliable first. */
const RECENCY_METRICS: readonly ((snapshot: Snapshot) => number)[] = [
  ({ created }) => toDate(created) ?? 0,
  // A row of a table has an age. Of several rows, as `--watch` prints them, the last is the latest.
  ({ created, line }) => (created === null || toDate(created) !== null ? Number.MAX_SAFE_INTEGER : (line ?? 0)),
  ({ deleting }) => Number(deleting !== null),
  ({ podDetails }) => (podDetails?.containers ?? []).reduce((sum, { restarts }) => sum + restarts, 0),
  getLatestTimestamp,
  // Finalizers can only be removed from an object that is being deleted.
  ({ deleting, finalizers }) => (deleting === null ? 0 : -finalizers.length),
  ({ managers, conditions, owners, history }) => managers.length + conditions.length + owners.length + history.length,
  ({ form }) => ['row', 'partial', 'object'].indexOf(form),
];

function compareRecency(a: Snapshot, b: Snapshot): number {
  for (const getMetric of RECENCY_METRICS) {
    const difference = getMetric(a) - getMetric(b);
    if (difference !== 0) return difference;
  }
  return 0;
}

function getLatestTimestamp({ lock, managers, conditions, history, podDetails }: Snapshot): number {
  const times = [
    lock?.renewed,
    ...managers.map(({ time }) => time),
    ...conditions.map(({ since }) => since),
    ...history.map(({ started, completed }) => completed ?? started),
    ...(podDetails?.containers ?? []).map(({ lastExit }) => lastExit?.finished),
  ];
  return times.reduce<number>((latest, time) => Math.max(latest, time ?? 0), 0);
}

const sourceIdCache = new WeakMap<Source, string>();
const getCachedSourceId = (source: Source) => sourceIdCache.getOrInsertComputed(source, getSourceId);

/** Breaks ties by source and line, then by content, since the items of a JSON list share a line. */
export function compareOrigins<T extends { source: Source; line: number | null }>(a: T, b: T): number {
  return (
    (a.source === b.source ? 0 : compareStrings(getCachedSourceId(a.source), getCachedSourceId(b.source))) ||
    (a.line ?? 0) - (b.line ?? 0) ||
    compareStrings(JSON.stringify(a), JSON.stringify(b))
  );
}
