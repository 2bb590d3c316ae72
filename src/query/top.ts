import { isLongRunning } from '../kubernetes/request.ts';
import type { RequestTable } from '../store/table/table.ts';
import { filterMap } from '../util/collections.ts';
import { compareStrings } from '../util/format-text.ts';
import { type Interval, MINUTE, type Micros, SECOND, toIso } from '../util/time.ts';
import { type DimensionEncoding, type DimensionValue, encodeDimension } from './dimensions.ts';
import { computePercentile } from './percentile.ts';
import { toMilliseconds } from './requests.ts';
import type { Top, TopRow } from './results.ts';
import type { Dimension, TopSort } from './top-options.ts';

/** The length of a row's histogram. */
const BUCKET_COUNT = 20;
const MAX_LOOKUP_TABLE_LENGTH = 1 << 22;

export interface TopQuery {
  by: readonly Dimension[];
  sort: TopSort;
  limit: number;
}

/** Row indexes and the group ID of each. */
interface Partition {
  rows: Uint32Array;
  groupIds: Uint32Array;
  groupCount: number;
}

interface Group {
  key: DimensionValue[];
  count: number;
  firstRow: number;
  partition: Partition;
  id: number;
}

/** Rates are computed over the intersection of `scope.period` and `scope.span`, the time range of the audit logs. */
export function computeTop(
  requests: RequestTable,
  rows: Uint32Array,
  scope: { span: Interval | null; period: Interval },
  { by, sort, limit }: TopQuery,
): Top {
  const span = clampInterval(scope.span ?? { from: 0, to: 0 }, scope.period);
  const groups = groupRequests(requests, rows, by);
  groups.sort((a, b) => (sort === 'name' ? 0 : b.count - a.count) || compareKeys(a.key, b.key));
  const metric = METRICS[sort];
  const selectedGroups = metric === null ? groups.slice(0, limit) : groups;
  const byPartition = [...Map.groupBy(selectedGroups, ({ partition }) => partition)];
  const statsByGroup = new Map(byPartition.flatMap((entry) => computeGroupStats(requests, span, ...entry)));
  const topRows = filterMap(selectedGroups, (group) => {
    const duration = by.includes('minute')
      ? getCoveredMinuteDuration(requests.at(group.firstRow).received, span)
      : span.to - span.from;
    const stats = statsByGroup.get(group);
    const key = Object.fromEntries(by.map((dimension, index) => [dimension, group.key[index]]));
    return stats && { ...key, ...toTopRow(group.count, stats, rows.length, duration) };
  });
  if (metric !== null) topRows.sort((a, b) => (b[metric] ?? -1) - (a[metric] ?? -1));
  return {
    by: [...by],
    requests: rows.length,
    groups: groups.length,
    from: toIso(span.from),
    to: toIso(span.to),
    rows: topRows.slice(0, limit),
  };
}

function clampInterval(span: Interval, period: Interval): Interval {
  const clampTime = (time: number) => Math.min(Math.max(time, span.from), span.to);
  return { from: clampTime(period.from), to: clampTime(period.to) };
}

const METRICS = {
  count: null,
  name: null,
  errors: 'errors',
  'error-rate': 'errorRate',
  p50: 'p50Ms',
  p99: 'p99Ms',
} as const satisfies Record<TopSort, keyof TopRow | null>;

function compareKeys(a: readonly DimensionValue[], b: readonly DimensionValue[]): number {
  const index = a.findIndex((value, position) => value !== b[position]);
  return compareStrings(String(a[index] ?? ''), String(b[index] ?? ''));
}

/** A user can belong to several groups, so with the `group` dimension a request counts once in each. */
function groupRequests(requests: RequestTable, rows: Uint32Array, by: readonly Dimension[]): Group[] {
  const encodings = by.flatMap((dimension) => (dimension === 'group' ? [] : encodeDimension(requests, dimension)));
  const groupDimensionIndex = by.indexOf('group');
  if (groupDimensionIndex < 0) return groupRows(rows, encodings);
  const memberships = requests
    .getDistinctValues('actor')
    .map(({ groups = [] }): DimensionValue[] => (groups.length > 0 ? [...groups] : [null]));
  const rowsByUserGroup = new Map<DimensionValue, number[]>();
  for (const row of rows) {
    for (const name of memberships[requests.columns.actor[row] ?? 0] ?? [])
      rowsByUserGroup.getOrInsertComputed(name, () => []).push(row);
  }
  return [...rowsByUserGroup].flatMap(([name, memberRows]) => {
    const groups = groupRows(Uint32Array.from(memberRows), encodings);
    return groups.map((group) => ({ ...group, key: group.key.toSpliced(groupDimensionIndex, 0, name) }));
  });
}

/** Assigns a group ID to each row, one dimension at a time. */
function groupRows(rows: Uint32Array, encodings: readonly DimensionEncoding[]): Group[] {
  const partition = { rows, groupIds: new Uint32Array(rows.length), groupCount: 1 };
  let sizes = [{ count: rows.length, firstRow: rows[0] ?? 0 }];
  for (const encoding of encodings) sizes = subdividePartition(partition, encoding);
  return sizes.map((size, id) => {
    const key = encodings.map((encoding) => encoding.values[encoding.getCode(size.firstRow)] ?? null);
    return { ...size, key, partition, id };
  });
}

/** Splits the groups by one more dimension, in place. */
function subdividePartition(partition: Partition, encoding: DimensionEncoding): Pick<Group, 'count' | 'firstRow'>[] {
  const { rows, groupIds, groupCount } = partition;
  // An array lookup is several times faster than a `Map`, so use it for as many pairs as fit.
  const table = new Int32Array(Math.min(groupCount * encoding.values.length, MAX_LOOKUP_TABLE_LENGTH)).fill(-1);
  const overflowGroupIds = new Map<number, number>();
  const sizes: number[] = [];
  const firstRows: number[] = [];
  for (let index = 0; index < rows.length; index++) {
    const pair = (groupIds[index] ?? 0) * encoding.values.length + encoding.getCode(rows[index] ?? 0);
    let group = (pair < table.length ? table[pair] : overflowGroupIds.get(pair)) ?? -1;
    if (group < 0) {
      group = sizes.push(0) - 1;
      firstRows.push(rows[index] ?? 0);
      if (pair < table.length) table[pair] = group;
      else overflowGroupIds.set(pair, group);
    }
    sizes[group] = (sizes[group] ?? 0) + 1;
    groupIds[index] = group;
  }
  partition.groupCount = sizes.length;
  return firstRows.map((firstRow, group) => ({ count: sizes[group] ?? 0, firstRow }));
}

/** Returns the duration of `span` within the minute that contains `time`. */
function getCoveredMinuteDuration(time: Micros, span: Interval): Micros {
  const start = Math.floor(time / MINUTE) * MINUTE;
  const { from, to } = clampInterval(span, { from: start, to: start + MINUTE });
  return to - from;
}

interface GroupStats {
  errors: number;
  histogram: Uint32Array;
  /** Excludes long-running requests and those without a response. */
  durations: Float64Array;
}

/** Uses one pass over the columns, which is twice as fast as one pass per group. */
function computeGroupStats(
  requests: RequestTable,
  { from, to }: Interval,
  partition: Partition,
  selectedGroups: Group[],
): [Group, GroupStats][] {
  const { rows, groupIds } = partition;
  const { received, completed, call, outcome } = requests.columns;
  const isError = requests.flagValues('outcome', ({ code }) => code >= 400);
  const isTimed = requests.flagValues('call', (value) => !isLongRunning(value) && value.stage !== 'RequestReceived');
  const selectedIndexes = new Int32Array(partition.groupCount).fill(-1);
  for (const [selectedIndex, { id }] of selectedGroups.entries()) selectedIndexes[id] = selectedIndex;
  let size = 0;
  const starts = Uint32Array.from(selectedGroups, ({ count }) => (size += count) - count);
  const [ends, durations] = [starts.slice(), new Float64Array(size)];
  const errors = new Uint32Array(selectedGroups.length);
  const histograms = new Uint32Array(selectedGroups.length * BUCKET_COUNT);
  for (let index = 0; index < rows.length; index++) {
    const selectedIndex = selectedIndexes[groupIds[index] ?? 0] ?? -1;
    if (selectedIndex < 0) continue;
    const row = rows[index] ?? 0;
    const time = received[row] ?? 0;
    // A watch received before the start of the log counts in the first bucket.
    const bucket = Math.min(
      Math.max(Math.floor(((time - from) * BUCKET_COUNT) / (to - from + 1)), 0),
      BUCKET_COUNT - 1,
    );
    const bucketIndex = selectedIndex * BUCKET_COUNT + bucket;
    histograms[bucketIndex] = (histograms[bucketIndex] ?? 0) + 1;
    errors[selectedIndex] = (errors[selectedIndex] ?? 0) + (isError[outcome[row] ?? 0] ?? 0);
    const end = ends[selectedIndex] ?? 0;
    durations[end] = (completed[row] ?? 0) - time;
    ends[selectedIndex] = end + (isTimed[call[row] ?? 0] ?? 0);
  }
  return selectedGroups.map((group, index) => {
    const histogram = histograms.subarray(index * BUCKET_COUNT, (index + 1) * BUCKET_COUNT);
    return [
      group,
      { errors: errors[index] ?? 0, histogram, durations: durations.subarray(starts[index], ends[index]) },
    ];
  });
}

function toTopRow(count: number, stats: GroupStats, total: number, duration: Micros): TopRow {
  const { errors, histogram, durations } = stats;
  const getLatencyMs = (percent: number) =>
    durations.length === 0 ? null : toMilliseconds(computePercentile(durations, percent) ?? 0);
  return {
    count,
    share: count / total,
    perSecond: duration > 0 ? (count * SECOND) / duration : null,
    errors,
    errorRate: errors / count,
    p50Ms: getLatencyMs(50),
    p99Ms: getLatencyMs(99),
    histogram: Array.from(histogram),
  };
}
