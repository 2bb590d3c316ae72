import type { LogEntry, LogStream } from '../kubernetes/log-entry.ts';
import { collectSources, memoizeBySource, type Source } from '../kubernetes/source.ts';
import { getItemAt, type NonEmpty } from '../util/collections.ts';
import { SECOND } from '../util/time.ts';

type SourceIdGetter = (source: Source) => string;

const LOCATION_FIELDS = ['pod', 'container', 'namespace', 'node'] as const;

/** True if no known location field differs between `a` and `b`. */
function mayBeSameSource(a: Source, b: Source): boolean {
  return LOCATION_FIELDS.every((field) => a[field] === null || b[field] === null || a[field] === b[field]);
}

/** Scores how many location fields are known. `pod` outweighs all others combined. */
function computeLocationScore(source: Source): number {
  return LOCATION_FIELDS.reduce((score, field) => 2 * score + Number(source[field] !== null), 0);
}

/** Avoids comparing each pod of a DaemonSet with all the others. Items with a pod are added first. */
class PodIndex<T> {
  readonly #all: T[] = [];
  readonly #byPod = new Map<string | null, T[]>();

  add({ pod }: Source, item: T): void {
    this.#all.push(item);
    this.#byPod.getOrInsertComputed(pod, () => []).push(item);
  }

  /** Returns the items that do not belong to a different pod. */
  getCandidates({ pod }: Source): T[] {
    return pod === null ? this.#all : [...(this.#byPod.get(pod) ?? []), ...(this.#byPod.get(null) ?? [])];
  }
}

/** Removes duplicate logs and duplicate entries. `entries` and `streams` are sorted, and their order is preserved. */
export function deduplicateLogs(entries: LogEntry[], streams: LogStream[], getId: SourceIdGetter) {
  const rankedStreams = streams.toSorted(
    (a, b) =>
      computeLocationScore(b.source) - computeLocationScore(a.source) ||
      b.lines - a.lines ||
      Number(b.clock === 'complete') - Number(a.clock === 'complete') ||
      Number(b.source.previous) - Number(a.source.previous),
  );
  const originals = findOriginalStreams(rankedStreams);
  const finder = new DuplicateFinder(rankedStreams, originals, getId);
  const duplicates = findAggregatedDuplicates(entries, rankedStreams, getId);
  const hasAggregatedDuplicates = duplicates.size > 0;
  for (let start = 0, end = 1; start < entries.length; start = end++) {
    const nextSecond = (Math.floor(getItemAt(entries, start).time / SECOND) + 1) * SECOND;
    while ((entries[end]?.time ?? nextSecond) < nextSecond) end++;
    const slice = entries.slice(start, end);
    const candidates = hasAggregatedDuplicates ? slice.filter((entry) => !duplicates.has(entry)) : slice;
    if (!mayContainDuplicates(candidates)) continue;
    for (const group of Map.groupBy(candidates, ({ message }) => message).values()) {
      if (mayContainDuplicates(group)) for (const duplicate of finder.findDuplicates(group)) duplicates.add(duplicate);
    }
  }
  const uniqueEntries = duplicates.size === 0 ? entries : entries.filter((entry) => !duplicates.has(entry));
  // Two replicas can log the same number of lines over the same span. A stream with a unique entry is not a duplicate.
  const idsWithEntries = new Set(Array.from(collectSources(uniqueEntries), getId));
  const isUnique = (stream: LogStream) => originals.get(stream) === stream || idsWithEntries.has(getId(stream.source));
  return { entries: uniqueEntries, streams: streams.filter(isUnique) };
}

/**
 * Returns the aggregated `entries` whose time range a higher-priority stream in `ranked` covers for the same container.
 * They are matched by time because each copy of a log retains different lines.
 */
function findAggregatedDuplicates(entries: LogEntry[], ranked: LogStream[], getId: SourceIdGetter): Set<LogEntry> {
  const aggregatable = entries.filter((entry) => getAggregatedLineCount(entry) > 0 && entry.source.pod !== null);
  const aggregated = aggregatable.filter((entry) => getAggregatedLineCount(entry) > 1);
  const aggregatedPods = new Set(aggregated.map(({ source }) => source.pod));
  const datedStreams = ranked.filter(({ source, clock }) => aggregatedPods.has(source.pod) && clock !== 'none');
  const streamsByPod = Map.groupBy(datedStreams, ({ source }) => source.pod);
  const getHigherRankedSpans = memoizeBySource((source) => {
    const streams: LogStream[] = streamsByPod.get(source.pod) ?? [];
    const rank = streams.findIndex((stream) => getId(stream.source) === getId(source));
    const higherRanked = streams.slice(0, Math.max(rank, 0));
    return higherRanked.filter((stream) => mayBeSameSource(stream.source, source)).map(({ span }) => span);
  });
  const isDuplicate = ({ source, time }: LogEntry) =>
    getHigherRankedSpans(source).some(({ from, to }) => from <= time && time <= to);
  return new Set(aggregatable.filter(isDuplicate));
}

/** Returns the number of lines that the entry represents, or 0 if its kind is never aggregated. */
function getAggregatedLineCount({ classification }: LogEntry): number {
  return classification?.kind === 'etcd' || classification?.kind === 'throttled' ? (classification.lines ?? 1) : 0;
}

/** False for most entries: those that one log wrote at different times, or that different pods wrote. */
function mayContainDuplicates(entries: readonly LogEntry[]): boolean {
  if (entries.length < 2) return false;
  const lastEntryByPod = new Map<string | null, LogEntry>();
  return entries.some((entry) => {
    const { source, clock, precision, time } = entry;
    const last = lastEntryByPod.get(source.pod);
    lastEntryByPod.set(source.pod, entry);
    if (lastEntryByPod.size > 1 && lastEntryByPod.has(null)) return true;
    if (last === undefined) return false;
    return last.source !== source || last.clock !== clock || last.precision !== precision || last.time === time;
  });
}

/** Maps each stream to the highest-ranked one with the same line count and span: itself, unless it is a duplicate. */
function findOriginalStreams(rankedStreams: LogStream[]): Map<LogStream, LogStream> {
  const originals = new Map<LogStream, LogStream>();
  const candidates = new Map<string, PodIndex<LogStream>>();
  for (const stream of rankedStreams) {
    const { source, lines, span } = stream;
    const index = candidates.getOrInsertComputed(`${lines} ${span.from} ${span.to}`, () => new PodIndex());
    const original = index.getCandidates(source).find((other) => mayBeSameSource(other.source, source));
    if (original === undefined) index.add(source, stream);
    originals.set(stream, original ?? stream);
  }
  return originals;
}

/** A genuine repeat within one microsecond is at most this many lines away; a more distant one was pasted twice. */
const MAX_REPEAT_LINE_DISTANCE = 4;

class DuplicateFinder {
  readonly #getId: SourceIdGetter;
  readonly #streams = new Map<string, { rank: number; original: LogStream | undefined }>();

  constructor(rankedStreams: LogStream[], originals: Map<LogStream, LogStream>, getId: SourceIdGetter) {
    this.#getId = getId;
    for (const [rank, stream] of rankedStreams.entries()) {
      this.#streams.set(getId(stream.source), { rank, original: originals.get(stream) });
    }
  }

  /**
   * `similarItems` are entries with the same second and message. Each variant of a log is matched one to one against
   * the higher-ranked ones, so a line that occurs twice in both still occurs twice.
   */
  findDuplicates(similarItems: LogEntry[]): LogEntry[] {
    const getVariantKey = ({ source, clock, precision }: LogEntry) => `${this.#getId(source)}\0${clock}\0${precision}`;
    const variants = [...Map.groupBy(similarItems, getVariantKey).values()];
    variants.sort(([a], [b]) => this.#compareByRank(a, b));
    const duplicates: LogEntry[] = [];
    const higherRanked = new PodIndex<{ sample: LogEntry; entries: LogEntry[] }>();
    for (const variant of variants) {
      const [sample] = variant;
      let remainingEntries = removeRepastedEntries(variant, duplicates);
      for (const other of higherRanked.getCandidates(sample.source)) {
        if (remainingEntries.length > 0 && this.#mayBeDuplicate(sample, other.sample))
          remainingEntries = removeMatchedEntries(remainingEntries, other.entries, duplicates);
      }
      if (remainingEntries.length > 0) higherRanked.add(sample.source, { sample, entries: remainingEntries });
    }
    return duplicates;
  }

  #getStreamInfo({ source }: LogEntry) {
    return this.#streams.get(this.#getId(source));
  }

  #compareByRank(a: LogEntry, b: LogEntry): number {
    return (
      (this.#getStreamInfo(a)?.rank ?? 0) - (this.#getStreamInfo(b)?.rank ?? 0) ||
      a.precision - b.precision ||
      Number(b.clock === 'complete') - Number(a.clock === 'complete')
    );
  }

  /** Replicas can log the same message in one second, so a coarse timestamp needs more evidence of one source. */
  #mayBeDuplicate(a: LogEntry, b: LogEntry): boolean {
    if (!mayBeSameSource(a.source, b.source) || a.level !== b.level) return false;
    // Without timestamps, two runs of a container that end the same way look identical.
    if (a.clock === 'none' && a.source.previous !== b.source.previous) return false;
    if (a.precision <= 1 && b.precision <= 1) return true;
    const isSamePod = a.source.pod !== null && a.source.pod === b.source.pod;
    const isSameFile = a.source.input === b.source.input && a.source.file === b.source.file;
    const original = this.#getStreamInfo(a)?.original;
    const isSameLog = original !== undefined && original === this.#getStreamInfo(b)?.original;
    return isSamePod || isSameLog || (isSameFile && a.precision !== b.precision);
  }
}

/** A line that was pasted twice matters only if it has a classification, since no rule counts the others. */
function removeRepastedEntries(variant: NonEmpty<LogEntry>, duplicates: LogEntry[]): LogEntry[] {
  let isRepasted = false;
  return variant.filter((entry, index) => {
    const previous = variant[index - 1];
    const isRepeat = previous?.time === entry.time && entry.precision <= 1 && entry.classification !== null;
    isRepasted = isRepeat && (isRepasted || entry.line - previous.line > MAX_REPEAT_LINE_DISTANCE);
    if (isRepasted) duplicates.push(entry);
    return !isRepasted;
  });
}

/** Moves to `duplicates` one entry that overlaps each of `others`, and returns the rest. Both are sorted by time. */
function removeMatchedEntries(entries: LogEntry[], others: LogEntry[], duplicates: LogEntry[]): LogEntry[] {
  const getEndTime = ({ time, precision }: LogEntry) => time + Math.max(precision, 1);
  let nextIndex = 0;
  return entries.filter((entry) => {
    let other = others[nextIndex];
    while (other !== undefined && getEndTime(other) <= entry.time) other = others[++nextIndex];
    if (other === undefined || other.time >= getEndTime(entry)) return true;
    nextIndex++;
    duplicates.push(entry);
    return false;
  });
}
