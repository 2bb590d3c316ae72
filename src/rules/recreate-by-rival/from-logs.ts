import { getInputEndTime, isStillRepeating, OBJECT_PRECISION, TIMESTAMP_TOLERANCE } from '../../cluster/clock.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import type { Fault } from '../../cluster/dependency.ts';
import { isNamedLikeLock } from '../../cluster/locks.ts';
import { getSnapshots } from '../../cluster/snapshots.ts';
import { getReportedWrites } from '../../cluster/writes/reported.ts';
import { getWorkloadName } from '../../kubernetes/actor.ts';
import { formatObjectReference, getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { createLazy, getLast, isNonEmpty, takeHeadAndTail } from '../../util/collections.ts';
import { formatDuration } from '../../util/format-text.ts';
import { MILLISECOND, type Micros, SECOND } from '../../util/time.ts';
import { getItemTime } from '../../util/time-windows.ts';
import { listNotes } from '../messages.ts';
import type { Diagnostic } from '../rule.ts';

/** A logged delete, with the program's later failures to create the object and whether it eventually succeeded. */
interface LoggedLoss {
  deletion: ResolvedLogEntry;
  snapshot: Snapshot;
  failures: ResolvedLogEntry[];
  recovered: boolean;
}

export type LoggedTakeover = LoggedLoss & { isSharedLock: boolean };

export function diagnoseLoggedTakeovers(cluster: ClusterModel, window: Micros, tolerance: Micros) {
  const isRecreated = ({ time, precision }: ResolvedLogEntry, { created }: Snapshot) =>
    created !== null && created > time - OBJECT_PRECISION && created <= time + precision + tolerance;
  const losses = [...findLostLocks(cluster, isRecreated), ...findLostObjects(cluster, isRecreated, window)].filter(
    (loss) => !isDisproved(cluster, loss),
  );
  const byObject = Map.groupBy(losses, ({ snapshot }) => snapshot);
  return Array.from(byObject.values(), (objectLosses) => diagnoseLoss(cluster, getLast(objectLosses)));
}

/** The entry only announces a delete, which may have failed or been a dry run, so an audited delete overrides it. */
function isDisproved(cluster: ClusterModel, { deletion, snapshot: { object } }: LoggedLoss): boolean {
  const isNear = (time: Micros) => Math.abs(time - deletion.time) <= deletion.precision + TIMESTAMP_TOLERANCE;
  if (cluster.getObjectWrites(object).some(({ call, received }) => call.verb === 'delete' && isNear(received)))
    return true;
  // A creation timestamp cannot distinguish an object created just before the delete from one created just after.
  const wasCreatedJustBefore = cluster.getObjectLogs(object).some(({ classification, time }) => {
    return classification?.kind === 'write' && classification.verb === 'create' && time < deletion.time && isNear(time);
  });
  const isDeleteError = ({ time, message }: ResolvedLogEntry) =>
    time >= deletion.time &&
    isNear(time) &&
    /delet/i.test(message) &&
    message.includes(object.name) &&
    !message.includes('already exists');
  return wasCreatedJustBefore || (getNonInfoLogsByActor(cluster).get(deletion.actor) ?? []).some(isDeleteError);
}

const getNonInfoLogsByActor = memoizePerCluster(({ logs }) => {
  const entries = logs.filter(({ level }) => level !== 'info');
  return Map.groupBy(entries, ({ actor }) => actor);
});

type RecreationPredicate = (deletion: ResolvedLogEntry, snapshot: Snapshot) => boolean;

/** Leader-for-life messages do not name the lock, so it is identified as the only lock created at that time. */
function findLostLocks(cluster: ClusterModel, isRecreated: RecreationPredicate): LoggedLoss[] {
  const steps = cluster.getClassifiedLogs('leader-for-life');
  const getAllLocks = createLazy(() =>
    getSnapshots(cluster, 'configmaps').filter(({ object, lock }) => lock !== null || isNamedLikeLock(object)),
  );
  return steps.flatMap((deletion, index) => {
    if (deletion.classification.step !== 'lock-deleted') return [];
    const { namespace, pod } = deletion.actor;
    const locks = getAllLocks().filter((candidate) => isRecreated(deletion, candidate));
    const sameNamespaceLocks = locks.filter(({ object }) => object.namespace === namespace);
    const [snapshot, ...otherLocks] = sameNamespaceLocks.length > 0 ? sameNamespaceLocks : locks;
    if (snapshot === undefined || otherLocks.length > 0 || snapshot.owners.some(({ name }) => name === pod)) return [];
    const laterSteps = steps.slice(index).filter(({ actor }) => actor === deletion.actor);
    const waits = laterSteps.filter(({ classification }) => classification.step === 'waiting');
    const failures = waits.length > 0 ? waits : findLaterRejections(cluster, deletion, snapshot);
    const recovered = laterSteps.some(({ classification }) => classification.step === 'acquired');
    // A deleter that became leader without waiting created the lock itself. It would not create a renewed lock.
    const isCreatedByCompetitor = failures.length > 0 || (!recovered && snapshot.lock !== null);
    return isCreatedByCompetitor ? [{ deletion, snapshot, failures, recovered }] : [];
  });
}

function findLostObjects(cluster: ClusterModel, isRecreated: RecreationPredicate, window: Micros): LoggedLoss[] {
  return cluster.getClassifiedLogs('write').flatMap((deletion) => {
    const snapshot =
      deletion.classification.verb === 'delete' && deletion.object && cluster.findSnapshot(deletion.object);
    if (!snapshot || !isRecreated(deletion, snapshot)) return [];
    const failures = findLaterRejections(cluster, deletion, snapshot);
    if (!isNonEmpty(failures) || failures[0].time - deletion.time > window) return [];
    const recovered = (getReportedWrites(cluster).get(getObjectId(snapshot.object)) ?? []).some(
      ({ verb, actor, time }) => verb === 'update' && actor === deletion.actor && time > getLast(failures).time,
    );
    return [{ deletion, snapshot, failures, recovered }];
  });
}

/** Excludes rejections that the old object caused: those before `created`, and those that say `being deleted`. */
function findLaterRejections(cluster: ClusterModel, deletion: ResolvedLogEntry, { object, created }: Snapshot) {
  return findAlreadyExistsEntries(cluster, object, Math.max(deletion.time, created ?? 0)).filter(
    ({ actor, message }) => actor === deletion.actor && !message.includes('being deleted'),
  );
}

/** Returns the log entries from `since` on that report an AlreadyExists error for `object`. */
export function findAlreadyExistsEntries(cluster: ClusterModel, object: ObjectKey, since: Micros): ResolvedLogEntry[] {
  return cluster.getObjectLogs(object).filter(({ classification, time, precision }) => {
    if (classification?.kind !== 'api-failure' || classification.echo) return false;
    return classification.error.reason === 'AlreadyExists' && time + precision >= since;
  });
}

export function createNameTakenFault(object: ObjectKey, from: Micros, to: Micros): Fault {
  return { kind: 'name', object, from, to, note: 'it was deleted, but another client recreated it first' };
}

function diagnoseLoss(cluster: ClusterModel, loss: LoggedLoss): Diagnostic<LoggedTakeover> {
  const { deletion, snapshot, failures, recovered } = loss;
  const to = (failures.at(-1) ?? deletion).time;
  return {
    severity: recovered ? 'warning' : 'error',
    confidence: 'likely',
    objects: [snapshot.object],
    actors: [deletion.actor],
    from: deletion.time,
    to,
    count: Math.max(failures.length, 1),
    ongoing: !recovered && isStillRepeating(failures.map(getItemTime), getInputEndTime(cluster, deletion)),
    details: { ...loss, isSharedLock: snapshot.lock !== null && deletion.classification?.kind === 'leader-for-life' },
    records: [deletion, snapshot, ...takeHeadAndTail(failures, 3)],
    keyRecords: [deletion, snapshot],
    faults: [createNameTakenFault(snapshot.object, deletion.time, recovered ? to : Infinity)],
  };
}

export function formatLoggedTakeover({ deletion, snapshot, recovered }: LoggedLoss) {
  const name = getWorkloadName(deletion.actor);
  const gap = Math.max((snapshot.created ?? 0) - deletion.time, 0);
  const rival = snapshot.owners.find(({ kind }) => kind === 'Pod')?.name ?? snapshot.managers[0]?.name ?? null;
  const timeText = gap < SECOND ? 'within a second' : `${formatDuration(gap)} later`;
  const outcomeText = `${recovered ? '' : 'the input does not show that '}${name ?? 'the operator'} reacquired it${recovered ? ' later' : ''}`;
  return {
    headline: `another client recreated ${formatObjectReference(snapshot.object)} before ${name ?? 'its deleter'} could`,
    summary: `${name ?? 'an operator'} deleted it, another client recreated it ${timeText}, and ${outcomeText}.`,
    facts: { rival, gapMs: gap / MILLISECOND, recovered },
    notes: listNotes(rival && `the object names ${rival} as its writer; an audit log would show which pod that was`),
  };
}
