/** Computes the time span and the collection time of the input. */
import type { LogStream } from '../kubernetes/log-entry.ts';
import { getSourceId, memoizeBySource, type Source } from '../kubernetes/source.ts';
import type { Store } from '../store/store.ts';
import { getBoundingInterval, HOUR, type Interval, type Micros } from '../util/time.ts';
import { findEndTime, isZoneOffset, MAX_OUTLIER_COUNT, MIN_OUTLIER_GAP } from './clock-outliers.ts';
import { collectTimeSamples, type TimeSample } from './clock-samples.ts';

/** The zones west of UTC in which clusters run. */
const WESTERN_OFFSETS = { min: 2.5 * HOUR, max: 10.5 * HOUR };

/** Time bounds derived from the timestamped records of the input. */
export interface ClusterClock {
  /** From the first to the last timestamp of any audit log, log or Event, without outliers. */
  span: Interval | null;
  /** The bundle's own timestamp, else the end of the evidence whose zone is known, without outliers. */
  collectedAt: Micros | null;
  /** False if `collectedAt` is only the latest change of an object, and so a lower bound. */
  isExact: boolean;
  /** The end times of the samples that were ignored as too late: outliers, and log lines without a zone. */
  outliers: Interval | null;
  /** The end of a log on its own clock, or null if it is on the same clock as `collectedAt`. */
  getOffsetLogEnd: (source: Source) => Micros | null;
}

export function computeClusterClock(store: Store): ClusterClock {
  const samples = removeLateJournals(collectTimeSamples(store));
  const { endTime, isExact, hasZone } = findEvidenceEnd(samples);
  const activity = samples.filter(({ kind }) => kind === 'audit' || kind === 'log' || kind === 'event');
  // A sample that ends too late is on another clock, unless it has no zone and only slightly exceeds `endTime`.
  const accepted = activity.filter((sample) => sample.to <= endTime + (sample.hasZone ? 0 : MIN_OUTLIER_GAP));
  const acceptedSpan = getBoundingInterval(accepted) ?? getBoundingInterval(activity);
  const activityEnd = accepted.some((sample) => sample.hasZone === hasZone) ? acceptedSpan?.to : endTime;
  const span = acceptedSpan && { from: Math.min(acceptedSpan.from, endTime), to: activityEnd ?? endTime };
  const outliers = getBoundingInterval(
    samples.filter(({ to }) => to > endTime + MIN_OUTLIER_GAP).map(({ to }) => ({ from: to, to })),
  );
  // A bundle takes minutes to collect, so only its start is a time that every file has reached. Timestamps that lie
  // hours apart are those of several bundles.
  const { collected } = store;
  const collectionTime = collected ? Math.max(collected.from, collected.to - HOUR) : endTime;
  const references = [collectionTime, span?.to ?? endTime];
  const logEnds = new Map(
    store.streams.map((stream) => [getSourceId(stream.source), findOffsetLogEnd(stream, endTime, references, hasZone)]),
  );
  return {
    span,
    collectedAt: collectionTime === -Infinity ? null : collectionTime,
    isExact,
    outliers,
    getOffsetLogEnd: memoizeBySource((source) => logEnds.get(getSourceId(source)) ?? null),
  };
}

/**
 * `systemctl status` runs on each node, possibly hours after kubectl, so its journal does not show that the objects'
 * states lasted until then. It determines the collection time only if no other record does.
 */
function removeLateJournals(samples: TimeSample[]): TimeSample[] {
  const others = samples.filter(({ isUnitJournal }) => !isUnitJournal);
  if (others.length === samples.length) return samples;
  const { endTime, isExact } = findEvidenceEnd(others);
  return isExact ? samples.filter(({ isUnitJournal, to }) => !isUnitJournal || to <= endTime) : samples;
}

/** Samples without a zone decide only where the others cannot. `hasZone` is false if they did. */
function findEvidenceEnd(samples: readonly TimeSample[]): { endTime: Micros; isExact: boolean; hasZone: boolean } {
  const zoned = samples.filter(({ hasZone }) => hasZone);
  const zonedEnd = findEndTime(zoned);
  const isExact = zoned.some(({ kind }) => kind !== 'change');
  // Changes of objects give only a lower bound. No zone offset is as small as `MIN_OUTLIER_GAP`.
  const maxTime = zoned.length === 0 ? Infinity : zonedEnd + MIN_OUTLIER_GAP;
  const endTime = isExact ? zonedEnd : findEndTime(samples.filter(({ hasZone, to }) => hasZone || to <= maxTime));
  if (endTime > zonedEnd) return { endTime, isExact: true, hasZone: false };
  return { endTime: zonedEnd, isExact, hasZone: true };
}

/** `references` are the times at which a log on the common clock ends if it was still being written. */
function findOffsetLogEnd(
  { source, bursts }: LogStream,
  endTime: Micros,
  references: readonly Micros[],
  referenceHasZone: boolean,
): Micros | null {
  const fields = { kind: 'log', clockId: '', hasZone: true } as const;
  const logEnd = findEndTime(
    bursts.map(({ from, to, entryCount }) => ({ ...fields, from, to, recordCount: entryCount })),
  );
  if (logEnd > endTime) {
    const later = bursts.filter(({ to }) => to > endTime);
    const laterCount = later.reduce((sum, { entryCount }) => sum + entryCount, 0);
    return later.length === bursts.length || laterCount > MAX_OUTLIER_COUNT ? logEnd : null;
  }
  if (source.previous || (referenceHasZone && bursts.some(({ clock }) => clock === 'complete'))) return null;
  const isBehindByOffset = (difference: Micros) =>
    isZoneOffset(difference) &&
    (!referenceHasZone || (difference > WESTERN_OFFSETS.min && difference < WESTERN_OFFSETS.max));
  return references.some((reference) => isBehindByOffset(reference - logEnd)) ? logEnd : null;
}
