/** Determines when a bundle was collected, and from that the timestamps of the ages that kubectl printed into it. */
import { getFullPath } from '../input/source-location.ts';
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { LogStream } from '../kubernetes/log-entry.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { collectSources, type Source } from '../kubernetes/source.ts';
import { memoize } from '../util/collections.ts';
import { formatDuration } from '../util/format-text.ts';
import { HOUR, hasDatedEnd, MINUTE, type Micros, parseTimestamp, UNDATED } from '../util/time.ts';

/** The names of Rancher, troubleshoot.sh and Insights bundles end in the collecting machine's local time. */
const BUNDLE_TIMESTAMP_PATTERN =
  /(?:-(\d{4}-\d\d-\d\d)_(?=\d\d_)|support-bundle-(\d{4}-\d\d-\d\d)T|insights-(\d{4}-\d\d-\d\d)-)(\d\d)_?(\d\d)_?(\d\d)(?=\/|\.t|\.zip)/;

const ZONE_STEP = 30 * MINUTE;
const MAX_ZONE_OFFSET = 14 * HOUR;
/** Pods that logged at least this many lines are assumed to have logged until collection time. */
const MIN_BUSY_LINE_COUNT = 1000;

interface ParsedRecords {
  streams: readonly LogStream[];
  events: readonly ClusterEvent[];
  snapshots: readonly Snapshot[];
}

/** Returns the timestamp in the name of each source's bundle, interpreted as UTC. */
export function getBundleTimestamps({ streams, events, snapshots }: ParsedRecords): Map<Source, Micros> {
  const timestamps = new Map<Source, Micros>();
  const getInputPath = memoize((input: string) => getFullPath({ input, file: '' }));
  for (const source of collectSources(streams, events, snapshots)) {
    const { input, file } = source;
    const timestamp = parseBundleTimestamp(file === input ? getFullPath(source) : getInputPath(input) + file);
    if (timestamp !== null) timestamps.set(source, timestamp);
  }
  return timestamps;
}

function parseBundleTimestamp(path: string): Micros | null {
  const match = BUNDLE_TIMESTAMP_PATTERN.exec(path);
  if (match === null) return null;
  const [, rancher, troubleshoot, insights, ...time] = match;
  return parseTimestamp(`${rancher ?? troubleshoot ?? insights}T${time.join(':')}Z`);
}

/** Shifts each timestamp by the zone offset that aligns it with its pod logs' end. Returns a note per shift. */
export function resolveBundleZones(timestamps: Map<Source, Micros>, streams: readonly LogStream[]): string[] {
  const shifts = new Map<Micros, Micros>();
  for (const timestamp of new Set(timestamps.values())) {
    const podStreams = streams.filter(
      ({ source, span }) => source.pod && timestamps.get(source) === timestamp && hasDatedEnd(span),
    );
    const ends = podStreams
      .map(({ span }) => span.to)
      .filter((end) => Math.abs(end - timestamp) <= MAX_ZONE_OFFSET + ZONE_STEP);
    const shift = Math.round((ends.reduce((a, b) => Math.max(a, b), -Infinity) - timestamp) / ZONE_STEP) * ZONE_STEP;
    const isBusy = podStreams.reduce((sum, { lines }) => sum + lines, 0) >= MIN_BUSY_LINE_COUNT;
    if (ends.length > 0 && (shift > 0 || (shift < 0 && isBusy))) shifts.set(timestamp, shift);
  }
  for (const [source, timestamp] of timestamps) timestamps.set(source, timestamp + (shifts.get(timestamp) ?? 0));
  return Array.from(
    new Set(shifts.values()),
    (shift) =>
      `the time in the bundle's name has no zone, and was taken to be ${formatDuration(Math.abs(shift))} ` +
      `${shift < 0 ? 'ahead of' : 'behind'} UTC, since its logs end then`,
  );
}

/** Converts ages to timestamps in place, for each record whose source has a known print time. */
export function resolveAges(
  { events, snapshots }: ParsedRecords,
  getPrintTime: (source: Source) => Micros | null,
): void {
  const resolveFields = <Key extends string>(
    source: Source,
    target: Record<Key, Micros | null> | null,
    ...keys: Key[]
  ) => {
    for (const key of keys) {
      const time = target?.[key] ?? null;
      if (target !== null && time !== null && time <= UNDATED) target[key] = time + (getPrintTime(source) ?? UNDATED);
    }
  };
  for (const event of events) if (event.first <= UNDATED) resolveFields(event.source, event, 'first', 'last');
  for (const snapshot of snapshots) {
    const { source, conditions, podDetails } = snapshot;
    resolveFields(source, snapshot, 'created', 'deleting');
    resolveFields(source, snapshot.unit ?? null, 'since');
    for (const condition of conditions) resolveFields(source, condition, 'since');
    for (const { lastExit } of podDetails?.containers ?? []) resolveFields(source, lastExit, 'finished');
  }
}
