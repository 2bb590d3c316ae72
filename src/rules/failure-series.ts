/** Shared helpers that convert series of failed requests into a diagnostic. */

import { getRequesterKey } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { type Failure, isServerLogEntry, type Reason } from '../cluster/failures/failure.ts';
import { getPodIdentity } from '../cluster/identity.ts';
import { listRecords, type SourceRecord } from '../cluster/records.ts';
import { type Actor, stripGeneratedSuffix, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import { RequestRow } from '../store/table/row.ts';
import {
  filterMap,
  findFirstIndex,
  findMax,
  findMin,
  getItemAt,
  getLast,
  type NonEmpty,
  sumBy,
  takeHeadAndTail,
} from '../util/collections.ts';
import { computeGaps, MINUTE, type Micros, SECOND } from '../util/time.ts';
import { getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { getTimelineArguments } from './next-command.ts';
import type { Diagnostic } from './rule.ts';

/** A work queue's maximum backoff is 1,000 s, so a longer gap means that the retries stopped. */
export const MAX_RETRY_BACKOFF = 20 * MINUTE;

/** Failures of one kind, in time order. */
export type FailureSeries<R extends Reason = Reason> = NonEmpty<Failure<R>>;

export function countFailures(failures: readonly Failure[]): number {
  return sumBy(failures, ({ weight }) => weight);
}

export function getSeriesDuration(series: FailureSeries): Micros {
  return getLast(series).time - series[0].time;
}

/** Groups `failures` by `getKey`, which is called once per distinct actor and object. */
export function groupIntoSeries<R extends Reason>(
  failures: readonly Failure<R>[],
  getKey: (actor: Actor, object: ObjectKey | null) => string,
): FailureSeries<R>[] {
  const keys = new Map<Actor, Map<ObjectKey | null, string>>();
  const getCachedKey = ({ actor, object }: Failure<R>) =>
    keys
      .getOrInsertComputed(actor, () => new Map<ObjectKey | null, string>())
      .getOrInsertComputed(object, () => getKey(actor, object));
  return [...Map.groupBy(failures, getCachedKey).values()];
}

/** Returns the same key for all replicas of one program, including static pods, which are named after their nodes. */
export function getProgramKey(actor: Actor): string {
  return actor.user ?? (actor.pod === null ? getRequesterKey(actor) : getPodIdentity(actor.namespace, actor.pod));
}

/** Returns the runs of at least `minCount` failures that last longer than `minDuration`, except startup bursts. */
export function findSustainedRuns<R extends Reason>(
  series: FailureSeries<R>,
  minCount: number,
  minDuration: Micros,
): FailureSeries<R>[] {
  if (countFailures(series) < minCount) return [];
  if (minDuration === 0) return [series];
  return splitAtGaps(series, getItemTime, MAX_RETRY_BACKOFF).filter(
    (run) => countFailures(run) >= minCount && isSustained(run, minDuration),
  );
}

/** Like `findSustainedRuns`, but returns a flat list, and includes a periodic job that fails on every run. */
export function findPersistentFailures<R extends Reason>(
  series: FailureSeries<R>,
  minCount: number,
  minDuration: Micros,
): Failure<R>[] {
  const isPeriodic =
    getSeriesDuration(series) > minDuration && splitAtGaps(series, getItemTime, MAX_RETRY_BACKOFF).length >= minCount;
  return isPeriodic ? series : findSustainedRuns(series, minCount, minDuration).flat();
}

const MAX_BURST_GAP = 5 * SECOND;
const MAX_STARTUP_COUNT = 4;

/** Startups produce a few bursts with long gaps between them, unlike a loop or a backoff. */
function isSustained(run: FailureSeries, minDuration: Micros): boolean {
  const bursts = splitAtGaps(run, getItemTime, MAX_BURST_GAP);
  const maxGap = Math.max(findMax(computeGaps(run.map(getItemTime))), 0);
  const isRecurring = bursts.length > 2 && maxGap <= minDuration;
  if (bursts.length <= MAX_STARTUP_COUNT && !isRecurring) return sumBy(bursts, getSeriesDuration) > minDuration;
  return getSeriesDuration(run) > minDuration && getSeriesDuration(run) - maxGap > minDuration / 3;
}

function getFailureRecords({ request, lines, event }: Failure): SourceRecord[] {
  return listRecords(request, ...lines.slice(0, 2), event);
}

/** A loop's failures are alike, so one is shown with all its records and the others with one record each. */
function selectRecords(seriesList: NonEmpty<FailureSeries>): Pick<FailureSummary, 'records' | 'keyRecords'> {
  const [mainSeries] = seriesList;
  const mostDetailed = [mainSeries.find(({ lines }) => lines.length > 0), mainSeries.find(({ event }) => event)];
  const boundaryFailures = seriesList.map((series) => takeHeadAndTail(series, series === mainSeries ? undefined : 1));
  return {
    records: boundaryFailures.flat().flatMap((failure) => getFailureRecords(failure).slice(0, 1)),
    keyRecords: [mainSeries[0], ...mostDetailed].flatMap((failure) => (failure ? getFailureRecords(failure) : [])),
  };
}

export function isSeriesOngoing(cluster: ClusterModel, series: FailureSeries): boolean {
  const [record] = getFailureRecords(getLast(series));
  if (record === undefined || series.length === 1) return false;
  const end = getInputEndTime(cluster, record);
  // A bundle's logs extend to its collection, even if the last entry is earlier. A log without a zone may be offset.
  const isComparable = record.type === 'log' && record.clock === 'complete';
  const observedEnd = isComparable ? Math.max(end, cluster.collected?.from ?? end) : end;
  return (
    observedEnd - getLast(series).time <= MAX_RETRY_BACKOFF && isStillRepeating(series.slice(-4).map(getItemTime), end)
  );
}

function collectActors(failures: readonly Failure[]): Actor[] {
  const actors = new Set<Actor>();
  for (const { actor, lines } of failures) {
    // A certificate identifies no pod, and a rejected token no user, but the log that reports the failure does.
    const podLines =
      actor.pod === null ? lines.filter((line) => !isServerLogEntry(line) && line.actor.pod !== null) : [];
    if (actor !== UNKNOWN_ACTOR && (actor.user !== null || podLines.length === 0)) actors.add(actor);
    for (const line of podLines) actors.add(line.actor);
  }
  const usersWithPod = new Set(Array.from(actors, ({ user, pod }) => pod !== null && user));
  return [...actors].filter(({ user, pod }) => pod !== null || user === null || !usersWithPod.has(user));
}

export type FailureSummary = Pick<
  Diagnostic,
  'from' | 'to' | 'objects' | 'actors' | 'count' | 'ongoing' | 'records'
> & {
  keyRecords: SourceRecord[];
};

/** Returns the diagnostic fields derived from the failures alone. The first of `seriesList` is the main series. */
export function summarizeFailures(cluster: ClusterModel, seriesList: NonEmpty<FailureSeries>): FailureSummary {
  const failures = seriesList.flat();
  return {
    from: findMin(seriesList.map(([first]) => first.time)),
    to: findMax(seriesList.map((series) => getLast(series).time)),
    objects: [...new Set(filterMap(failures, ({ object }) => object))],
    actors: collectActors(failures),
    count: countFailures(failures),
    ongoing: seriesList.some((series) => isSeriesOngoing(cluster, series)),
    ...selectRecords(seriesList),
  };
}

/** Returns the index of the first of `requests` that was received at or after `time`. */
export function findRequestIndex(requests: readonly RequestRow[], time: Micros): number {
  return findFirstIndex(requests.length, (index) => getItemAt(requests, index).received >= time);
}

/** Sorts in place, longest first. */
export function sortByLength<T extends readonly unknown[]>(series: NonEmpty<T>): NonEmpty<T> {
  return series.sort((a, b) => b.length - a.length);
}

/** Returns the command that shows the client's other requests or log entries, depending on the available input. */
export function getClientCommand(series: FailureSeries): string[] | undefined {
  const { request, lines, event } = series.find((failure) => failure.request !== null) ?? getLast(series);
  const [line] = lines;
  const { user, userAgent } = request?.actor ?? UNKNOWN_ACTOR;
  const client = user ? ['--user', user] : userAgent ? ['--user-agent', userAgent] : null;
  if (client) return ['top', '--by', 'verb,resource,httpstatus', ...client];
  if (line === undefined) return event === null ? undefined : getTimelineArguments(event.object);
  return ['logs', '--summary', ...(line.source.pod ? ['--pod', line.source.pod, '--level', 'warning'] : [])];
}

export function getProgramAndObjectKey(actor: Actor, object: ObjectKey | null): string {
  return `${getProgramKey(actor)} ${object && getObjectId(object)}`;
}

/** Returns the keys of the collections that contain `objects`. */
export function toCollectionKeys(objects: readonly (ObjectKey | null)[]): ObjectKey[] {
  return filterMap(objects, (object) => object && { ...object, name: '' });
}

/** Each attempt with `generateName` is rejected under a different name. */
export function stripGeneratedName(object: ObjectKey): ObjectKey {
  const name = object.name ?? '';
  return name.endsWith('-') || stripGeneratedSuffix(name) !== name ? { ...object, name: '' } : object;
}
