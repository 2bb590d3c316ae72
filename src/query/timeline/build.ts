/** Builds one object's timeline from all record types. */

import { TIMESTAMP_TOLERANCE } from '../../cluster/clock.ts';
import type { ClusterModel, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import type { DeletionCause } from '../../cluster/graph/cascades.ts';
import { findRemovalCauses, findRemovals, isIndirectRemoval, type Removal } from '../../cluster/lifetimes/removals.ts';
import {
  getFinalState,
  getLifecycleSteps,
  getLifetimes,
  getStateChanges,
  type LifecycleStep,
} from '../../cluster/lifetimes.ts';
import { getRecordActor, type SourceRecord } from '../../cluster/records.ts';
import { getStatusHistory, PHASE, type Transition } from '../../cluster/state/history.ts';
import { getFieldChanges } from '../../cluster/writes/field-changes.ts';
import { overlapsPeriod, type Period } from '../../filter/period.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { isWriteVerb } from '../../kubernetes/request.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import type { RequestRow } from '../../store/table/row.ts';
import {
  filterMap,
  findFirstItemIndex,
  getLast,
  type NonEmpty,
  takeHeadAndTail,
  uniqueBy,
} from '../../util/collections.ts';
import { SECOND, toIso, toIsoOrNull } from '../../util/time.ts';
import { toMilliseconds } from '../requests.ts';
import { toTimelineActor, toTimelineEntry } from './entries.ts';
import {
  createEventItem,
  createLogItem,
  createSnapshotItem,
  createTransitionItem,
  RequestItemFactory,
  type TimelineItem,
} from './items.ts';
import { findUnloggedEvents } from './mentions.ts';
import { aggregateTimelineRepeats, getRepeatPeriod, MAX_DISTINCT_ITEM_COUNT } from './repeats.ts';
import type {
  DeleteRequest,
  Deletion,
  ObjectTimeline,
  TimelineEntry,
  TimelineSnapshot,
  TimelineStatus,
} from './types.ts';

export interface ObjectTimelineOptions {
  reads: boolean;
  /** If true, emit one row per record, without aggregating repeats or truncating. */
  all: boolean;
  period: Period;
  isUser: (actor: { user: string | null }) => boolean;
  /** Receives the record behind each entry, for charting. */
  citedRecords: Map<TimelineEntry, SourceRecord>;
}

/** Above this row count, repeats are aggregated more aggressively; above twice it, the middle rows are omitted. */
const TARGET_ROW_COUNT = 60;
const MAX_DELETION_COUNT = 6;
const MAX_STATE_COUNT = 1000;

type ExplainedRemoval = Removal & { causes: DeletionCause[] };

/** The filters select only the rows. States and conditions are derived from the entire input. */
export function buildObjectTimeline(
  cluster: ClusterModel,
  object: ObjectKey,
  logs: readonly ResolvedLogEntry[],
  { period, isUser, reads, all, citedRecords }: ObjectTimelineOptions,
): Omit<ObjectTimeline, 'findings'> {
  const snapshot = cluster.findSnapshot(object);
  const lifetimes = getLifetimes(cluster, object);
  const steps = getLifecycleSteps(object, lifetimes);
  const stateChanges = getStateChanges(steps);
  const history = getStatusHistory(cluster, object);
  const removalsInPeriod = findRemovals(cluster, object, steps).filter(({ request }) =>
    overlapsPeriod(period, request.received, request.completed),
  );
  const explainedRemovals = takeHeadAndTail(removalsInPeriod, MAX_DELETION_COUNT / 2).map((removal) => ({
    ...removal,
    causes: findRemovalCauses(cluster, object, removal),
  }));

  const isIncluded = ({ record, time, transition }: TimelineItem) =>
    overlapsPeriod(period, time, record.type === 'event' && !transition ? record.last : time) &&
    isUser(getRecordActor(record));
  const records = [
    ...collectStepItems(steps, explainedRemovals),
    ...logs.map(createLogItem),
    ...findUnloggedEvents(cluster, object, logs).map(createEventItem),
  ].filter(isIncluded);
  // Include a read if it is the only indication that the object was removed.
  const removalSteps = stateChanges.slice(1).filter(({ state }) => state === 'gone');
  const removalRecords = new Set(removalSteps.map(({ record }) => record));
  const transitionRecords = new Set(
    filterMap(history, ({ record }): SourceRecord | null => (record.type === 'audit' ? null : record)),
  );
  const isVisible = (item: TimelineItem) =>
    !transitionRecords.has(item.record) && (reads || !isReadRequest(item) || removalRecords.has(item.record));
  const visibleItems = [...records.filter(isVisible), ...history.map(createTransitionItem).filter(isIncluded)];
  visibleItems.sort((a, b) => a.sortKey - b.sortKey);
  for (const item of visibleItems) item.state ??= getStateAt(stateChanges, item.time);
  const countItems = (predicate: (item: TimelineItem) => boolean) =>
    records.reduce((sum, item) => sum + Number(predicate(item)), 0);
  return {
    object,
    state: getFinalState(lifetimes, steps),
    status: getLatestStatus(history, snapshot),
    lifecycle: takeHeadAndTail(stateChanges, MAX_STATE_COUNT / 2).map(({ state, time }) => ({
      state,
      since: toIsoOrNull(time),
    })),
    ...buildRows(object, visibleItems, all, citedRecords),
    deletions: explainedRemovals.map((removal) => toDeletion(object, removal)),
    snapshot: snapshot && toTimelineSnapshot(snapshot),
    totals: {
      writes: countItems(
        (item) => item.record.type === 'audit' && !isReadRequest(item) && item.record.object?.name === object.name,
      ),
      reads: countItems(isReadRequest),
      logEntries: countItems(({ record }) => record.type === 'log'),
      events: countItems(({ record }) => record.type === 'event'),
      deletions: removalsInPeriod.length,
    },
  };
}

function isReadRequest({ record }: TimelineItem): boolean {
  return record.type === 'audit' && !isWriteVerb(record.call.verb);
}

function getStateAt(stateChanges: readonly LifecycleStep[], time: number): LifecycleStep['state'] {
  return stateChanges[findFirstItemIndex(stateChanges, (step) => step.time > time) - 1]?.state ?? 'unknown';
}

/** Returns items for the object's requests, for steps known only from its snapshot, and for cascading deletes. */
function collectStepItems(steps: readonly LifecycleStep[], removals: readonly ExplainedRemoval[]): TimelineItem[] {
  const requestItems = new RequestItemFactory();
  const changes = getFieldChanges(steps.flatMap(({ request }) => request ?? [])).values();
  let sortKey = -Infinity;
  const stepItems = steps.flatMap(({ request, record, time, state }): TimelineItem | [] => {
    // Keep `sortKey` monotonic: `steps` are in causal order even if two apiservers' clocks disagree.
    sortKey = Math.max(sortKey, time);
    if (request !== null)
      return { ...requestItems.createRequestItem(request, changes.next().value ?? null), state, sortKey };
    return record.type === 'snapshot' ? { ...createSnapshotItem(record, time, state), sortKey } : [];
  });
  const related = removals.flatMap((removal) =>
    isIndirectRemoval(removal) ? [removal, ...removal.causes] : removal.causes,
  );
  const requests = uniqueBy(related, ({ request }) => request.row);
  return [...stepItems, ...requests.map(({ request }) => requestItems.createRequestItem(request, null))];
}

/** Returns the phase, then the conditions. Transitions after the snapshot override its values. */
function getLatestStatus(history: readonly Transition[], snapshot: Snapshot | null): TimelineStatus[] {
  const snapshotConditions = new Map(snapshot?.conditions.map((condition) => [condition.type, condition]));
  const laterTransitions = history.filter(
    ({ type, time }) => time > (snapshotConditions.get(type)?.since ?? -Infinity) + TIMESTAMP_TOLERANCE,
  );
  const reason = snapshot?.podDetails?.containers.find(({ waiting }) => waiting)?.waiting ?? snapshot?.reason ?? null;
  const phase = snapshot?.phase ? [{ ...snapshot, type: PHASE, status: snapshot.phase, reason }] : [];
  const statuses = [...snapshotConditions.values(), ...laterTransitions, ...phase];
  const latest = new Map(
    statuses.map(({ type, status, reason, message }) => [type, { type, status, reason, message }]),
  );
  return [...latest.values()].sort((a, b) => Number(b.type === PHASE) - Number(a.type === PHASE));
}

function buildRows(
  object: ObjectKey,
  visibleItems: readonly TimelineItem[],
  all: boolean,
  citedRecords: ObjectTimelineOptions['citedRecords'],
): Pick<ObjectTimeline, 'entries' | 'omitted'> {
  for (const [index, item] of visibleItems.entries()) item.index = index;
  const runs = all
    ? visibleItems.map((item): NonEmpty<TimelineItem> => [item])
    : aggregateTimelineRepeats(visibleItems, TARGET_ROW_COUNT);
  const rowsPerEnd =
    TARGET_ROW_COUNT + Math.min(runs.filter(([first]) => first.isDistinct).length, MAX_DISTINCT_ITEM_COUNT);
  const retainedRuns = all ? runs : takeHeadAndTail(runs, rowsPerEnd);
  return {
    entries: retainedRuns.map((run) => {
      const entry = buildRow(object, run, visibleItems[run[0].index - 1]);
      citedRecords.set(entry, run[0].record);
      return entry;
    }),
    omitted: retainedRuns.length < runs.length ? { index: rowsPerEnd, rows: runs.length - retainedRuns.length } : null,
  };
}

function buildRow(object: ObjectKey, run: NonEmpty<TimelineItem>, previous: TimelineItem | undefined): TimelineEntry {
  const [first] = run;
  const entry = toTimelineEntry(first, object, previous === undefined ? null : getGapMs(previous, first));
  if (run.length === 1) return entry;
  // The log cannot show whether the last write of a series was a no-op, so tolerate two unknowns; one no-op among real
  // changes implies nothing about the rest.
  const noopCount = run.filter(({ changes }) => changes?.length === 0).length;
  const changes = entry.changes?.length ? entry.changes : noopCount >= run.length - 2 && noopCount > 0 ? [] : null;
  const repeats = {
    count: run.length,
    last: toIsoOrNull(getLast(run).time),
    periodSeconds: getRepeatPeriod(run) / SECOND,
  };
  return { ...entry, ...repeats, varies: run.some(({ key }) => key !== first.key), changes };
}

/** Returns null for a gap under a second if either item has one-second precision, as Events and snapshots do. */
function getGapMs(before: TimelineItem, after: TimelineItem): number | null {
  const hasSecondPrecision = ({ record, time }: TimelineItem) => !('actor' in record) && time % SECOND === 0;
  const gap = after.time - before.end;
  return gap < SECOND && (hasSecondPrecision(before) || hasSecondPrecision(after)) ? null : toMilliseconds(gap);
}

function toDeletion(object: ObjectKey, { request, how, confidence, causes }: ExplainedRemoval): Deletion {
  const toDeleteRequest = ({ received, object: target, actor, auditID }: RequestRow): DeleteRequest => ({
    time: toIso(received),
    object: target ?? object,
    actor: toTimelineActor(actor),
    auditID,
  });
  return {
    how,
    confidence,
    ...toDeleteRequest(request),
    causes: causes.map((cause) => ({ ...toDeleteRequest(cause.request), confidence: cause.confidence })),
  };
}

function toTimelineSnapshot(snapshot: Snapshot): TimelineSnapshot {
  const { created, deleting, finalizers, owners, managers, lock, source } = snapshot;
  return {
    created: toIsoOrNull(created),
    deletionTimestamp: toIsoOrNull(deleting),
    finalizers,
    owners: owners.map(({ kind, name }) => `${kind}/${name}`),
    managers: [...new Set(managers.map(({ name }) => name))],
    holder: lock?.holder ?? null,
    file: source.file,
  };
}
