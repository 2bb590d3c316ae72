import { formatClientName } from '../cluster/clients.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { type Failure, hasEndedReconcile } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { createStoredWriteLookup, type StoredWriteLookup } from '../cluster/writes/stored.ts';
import { type Actor, getInstanceKey } from '../kubernetes/actor.ts';
import { formatObjectReference } from '../kubernetes/object.ts';
import type { RequestRow } from '../store/table/row.ts';
import {
  filterMap,
  findMostCommon,
  getItemAt,
  getLast,
  isNonEmpty,
  type NonEmpty,
  sumBy,
  takeHeadAndTail,
} from '../util/collections.ts';
import { formatCount, formatDuration, formatList, pluralize } from '../util/format-text.ts';
import { MINUTE, SECOND } from '../util/time.ts';
import { findBusiestWindow, getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { combineDiagnostics } from './combine.ts';
import {
  type FailureSeries,
  findRequestIndex,
  findSustainedRuns,
  getClientCommand,
  getProgramAndObjectKey,
  getProgramKey,
  groupIntoSeries,
  summarizeFailures,
} from './failure-series.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

type Thresholds = Record<'conflicts' | 'loggedConflicts' | 'windowSeconds' | 'unbroken' | 'unbrokenSeconds', number>;
type ConflictSeries = FailureSeries<'Conflict'>;

interface Details {
  series: ConflictSeries;
  apply: Failure<'Conflict'>['error']['apply'];
  /** The actor that most often wrote last before a conflict. */
  winner: Actor | null;
  /** The actor's next persisted write: null if there is none, undefined if there is no audit log. */
  recovery: RequestRow | null | undefined;
  successCount: number;
  /** 0 for a loop, which is reported whether or not it ended a reconcile. */
  endedReconcileCount: number;
}

/** Isolated conflicts more than this duration before or after a storm are not part of it. */
const MAX_STORM_GAP = 5 * MINUTE;

export const updateConflict = defineRule({
  name: 'update-conflict',
  title: 'updates that keep getting 409 Conflict (the object has been modified)',
  needs: ['audit', 'logs', 'events'],
  findsDefects: true,
  thresholds: {
    conflicts: {
      default: 15,
      meaning: "conflicts on one object in the window, when they outnumber the actor's successes",
      inExcerpt: 1,
    },
    loggedConflicts: {
      default: 30,
      meaning: 'the same without an audit log, or twice as many in five windows',
      inExcerpt: 1,
    },
    windowSeconds: { default: 60, meaning: 'length of the sliding window' },
    unbroken: { default: 10, meaning: 'consecutive conflicts with no success, at any rate' },
    unbrokenSeconds: {
      default: 300,
      meaning: 'minimum duration of those conflicts, or a third of it for twice as many',
    },
  },
  chart: { rows: 'objects', counts: 'conflict' },
  detect(cluster, thresholds) {
    const conflicts = getFailures(cluster, 'Conflict').filter(({ request }) => !request?.call.dryRun);
    const lookup = createStoredWriteLookup(cluster);
    return groupIntoSeries(conflicts, getProgramAndObjectKey).flatMap((series) => {
      const loop = findLoop(series, lookup, thresholds);
      const isLoop = (values: Thresholds) =>
        (values === thresholds ? loop : findLoop(series, lookup, values)).length > 0;
      const isolated = series.some(hasEndedReconcile) ? [createDiagnostic(cluster, series, lookup, false)] : [];
      if (!isNonEmpty(loop)) return isolated;
      // The isolated conflicts are reported in place of a loop that does not meet the default thresholds.
      return [
        { ...createDiagnostic(cluster, loop, lookup, true), meetsThresholds: isLoop },
        ...isolated.map((diagnostic) => ({ ...diagnostic, meetsThresholds: (values: Thresholds) => !isLoop(values) })),
      ];
    });
  },
  formatMessage,
});

function findLoop(series: ConflictSeries, lookup: StoredWriteLookup, thresholds: Thresholds) {
  const runs = splitAtGaps(series, getItemTime, Math.max(MAX_STORM_GAP, thresholds.windowSeconds * SECOND));
  const storm = runs.filter((run) => isStorm(run, lookup, thresholds)).flat();
  return storm.length > 0 ? storm : findConflictsWithoutSuccess(series, lookup, thresholds);
}

/** Detects a slow loop that never succeeds. Logs show no successes, but a retry cannot resolve an apply's conflict. */
function findConflictsWithoutSuccess(series: ConflictSeries, lookup: StoredWriteLookup, thresholds: Thresholds) {
  const { unbroken, unbrokenSeconds } = thresholds;
  if (series.length < unbroken) return [];
  const { request, actor, error } = getLast(series);
  if (!request?.object && !error.apply) return [];
  const successes = request?.object ? lookup(request.object).getByActor(actor) : [];
  const segments = Map.groupBy(series, ({ time }) => findRequestIndex(successes, time)).values();
  return [...segments].flatMap((segment) => {
    const slowRuns = findSustainedRuns(segment, unbroken, unbrokenSeconds * SECOND);
    if (slowRuns.length > 0) return slowRuns.flat();
    return findSustainedRuns(segment, 2 * unbroken, (unbrokenSeconds * SECOND) / 3).flat();
  });
}

function isStorm(run: FailureSeries, lookup: StoredWriteLookup, thresholds: Thresholds): boolean {
  const { conflicts, loggedConflicts, windowSeconds } = thresholds;
  if (run.length < Math.min(conflicts, loggedConflicts)) return false;
  // Logs show no successes, so without an audit log a storm needs a higher rate or a longer duration.
  const logOnlyConflicts = run.filter(({ request }) => request === null);
  const window = windowSeconds * SECOND;
  if (findBusiestWindow(logOnlyConflicts, getItemTime, window).length >= loggedConflicts) return true;
  if (findBusiestWindow(logOnlyConflicts, getItemTime, 5 * window).length >= 2 * loggedConflicts) return true;
  let start = 0;
  return run.some(({ time, request, actor }, index) => {
    while (time - getItemAt(run, start).time > window) start++;
    const count = index + 1 - start;
    if (!request?.object || count < conflicts) return false;
    const successes = lookup(request.object).getByActor(actor);
    const end = findRequestIndex(successes, time + 1);
    // The retry of the last conflict is just outside the window.
    const isRetried = (successes[end]?.received ?? Infinity) < (run[index + 1]?.time ?? Infinity);
    return count > end - findRequestIndex(successes, getItemAt(run, start).time) + Number(isRetried);
  });
}

function createDiagnostic(
  cluster: ClusterModel,
  series: ConflictSeries,
  lookup: StoredWriteLookup,
  isLoop: boolean,
): Diagnostic<Details> {
  const summary = summarizeFailures(cluster, [series]);
  const { actor, object, request, time } = getLast(series);
  const apply = series.findLast(({ error }) => error.apply)?.error.apply;
  const ownWrites = request?.object ? lookup(request.object).getByActor(actor) : undefined;
  const endIndex = findRequestIndex(ownWrites ?? [], time);
  const successes = isLoop && ownWrites ? ownWrites.slice(findRequestIndex(ownWrites, summary.from), endIndex) : [];
  // An apply conflicts with the owner of the fields, which need not be the last writer.
  const winningWrites = apply ? [] : filterMap(takeHeadAndTail(series), (item) => findWinningWrite(item, lookup));
  return {
    ...summary,
    severity: isLoop ? 'warning' : 'info',
    confidence: 'proven',
    isRoutine: !object?.name && !apply,
    details: {
      series,
      apply,
      winner: findMostCommon(winningWrites, (write) => write.actor),
      recovery: ownWrites && (ownWrites[endIndex] ?? null),
      successCount: successes.length,
      endedReconcileCount: isLoop ? 0 : series.filter(hasEndedReconcile).length,
    },
    keyRecords: [...summary.keyRecords, ...winningWrites.slice(0, 1), ...successes.slice(-1)],
    group: `${getProgramKey(actor)} ${apply?.managers.join() ?? ''}`,
    ...(!apply && { asNote: `${formatClientName(actor)} got 409 Conflict ${formatOccurrences(summary)}` }),
  };
}

function findWinningWrite({ request }: Failure, lookup: StoredWriteLookup): RequestRow | null {
  if (!request?.object) return null;
  const writes = lookup(request.object).all;
  return writes[findRequestIndex(writes, request.completed) - 1] ?? null;
}

function formatMessage(group: NonEmpty<Diagnostic<Details>>): Message {
  const total = combineDiagnostics(group);
  const { series, apply, winner } = total.details;
  const { actor, object } = getLast(series);
  const isSingle = group.length === 1;
  const recoveries = group.map(({ details }) => details.recovery);
  const recovered = recoveries.includes(null) ? false : recoveries.includes(undefined) ? null : true;
  const endedCount = sumBy(group, ({ details }) => details.endedReconcileCount);
  const isOwnCache = winner !== null && getInstanceKey(winner) === getInstanceKey(actor);
  const client = formatClientName(total.actors[0]);
  const target = isSingle ? (object ? formatObjectReference(object) : 'an object') : pluralize(group.length, 'object');
  const suffix = formatOutcomeSuffix(total, endedCount, isSingle && recovered === false);
  const notePrefix = !isSingle && total.objects[0] ? `${formatObjectReference(total.objects[0])}: ` : '';
  return {
    headline: `${client} hit ${pluralize(total.count, 'conflict')} updating ${target}`,
    summary: `${client} got 409 Conflict updating ${isSingle && object ? 'it' : target} ${formatOccurrences(total)}${suffix}.`,
    facts: {
      winner: apply?.managers[0] ?? winner?.user ?? null,
      recovered,
      ...(endedCount > 0 && { endedReconciles: endedCount }),
    },
    notes: formatNotes(group[0], isOwnCache).map((note) => notePrefix + note),
    help: apply
      ? 'another field manager owns those fields, so a retry cannot succeed: omit them from the apply, or force it (`--force-conflicts`)'
      : isOwnCache
        ? 'reuse the object that the last write returned, or send a patch, which needs no resourceVersion'
        : 'read the object again and retry at once (`retry.RetryOnConflict`), or patch only the fields that it owns',
    next: object?.name ? undefined : getClientCommand(series),
  };
}

function formatOutcomeSuffix(total: Diagnostic, endedCount: number, isUnrecovered: boolean): string {
  if (endedCount === total.count)
    return `, which ended ${endedCount === 1 ? 'its reconcile' : 'a reconcile each time'}`;
  if (endedCount > 0) return `, which ended ${pluralize(endedCount, 'reconcile')}`;
  return isUnrecovered && !total.ongoing ? ', and the audit log shows no later successful write by that client' : '';
}

function formatNotes({ details, ongoing, to }: Diagnostic<Details>, isOwnCache: boolean): string[] {
  const { series, apply, winner, recovery, successCount } = details;
  const { actor } = getLast(series);
  const [managers, fields] = [apply?.managers ?? [], formatList(apply?.fields ?? [], 3)];
  const ownersText = `field manager${managers.length === 1 ? ` ${managers[0]} owns` : `s ${formatList(managers, 3)} own`}`;
  const isReplica = winner !== null && getProgramKey(winner) === getProgramKey(actor);
  return listNotes(
    managers.length > 0 &&
      `${ownersText} ${fields ? `${fields}, which` : 'fields that'} ${formatClientName(actor)} also applies`,
    isOwnCache
      ? 'the last write before the conflicts was its own, so it is reading from a stale cache'
      : winner &&
          `${isReplica ? `another replica${winner.pod ? `, ${winner.pod},` : ''}` : formatClientName(winner)} wrote to it in between`,
    successCount > 0 && `${formatCount(successCount)} of its writes succeeded in that time`,
    recovery &&
      !ongoing &&
      `its next write succeeded ${formatDuration(recovery.received - to)} after the last conflict`,
  );
}
