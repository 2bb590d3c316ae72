import { getItemAt } from './collections.ts';

/** A bucket with at most this many values is sorted by insertion. */
const MAX_INSERTION_SORT_COUNT = 24;
const VALUES_PER_BUCKET = 4;

/** Returns the indexes in stable order of `values`, by bucket sort. Logs are nearly sorted, so access stays local. */
export function getSortedIndexes(values: Float64Array): Uint32Array {
  const order = new Uint32Array(values.length);
  for (let index = 0; index < order.length; index++) order[index] = index;
  sortRange(values, order, true);
  return order;
}

function sortRange(values: Float64Array, order: Uint32Array, isIdentity = false): void {
  const { min, max } = getValueRange(values, order);
  if (!(min < max)) return;
  if (max - min === Infinity) return void order.sort((a, b) => (values[a] ?? 0) - (values[b] ?? 0) || a - b);
  const bucketCount = Math.ceil(order.length / VALUES_PER_BUCKET) + 1;
  const scale = (bucketCount - 0.5) / (max - min);
  const ends = computeBucketStarts(values, order, min, scale, bucketCount);
  distributeIntoBuckets(values, isIdentity ? null : order.slice(), order, min, scale, ends);
  for (let bucket = 0, start = 0; bucket < bucketCount; bucket++) {
    const end = ends[bucket] ?? 0;
    if (end - start > MAX_INSERTION_SORT_COUNT) sortRange(values, order.subarray(start, end));
    else sortByInsertion(values, order, start, end);
    start = end;
  }
}

function getValueRange(values: Float64Array, order: Uint32Array): { min: number; max: number } {
  let min = Infinity;
  let max = -Infinity;
  for (let position = 0; position < order.length; position++) {
    const value = values[order[position] ?? 0] ?? 0;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  return { min, max };
}

function computeBucketStarts(
  values: Float64Array,
  order: Uint32Array,
  min: number,
  scale: number,
  bucketCount: number,
) {
  const starts = new Uint32Array(bucketCount + 1);
  for (let position = 0; position < order.length; position++) {
    const next = ((((values[order[position] ?? 0] ?? 0) - min) * scale) | 0) + 1;
    starts[next] = (starts[next] ?? 0) + 1;
  }
  for (let bucket = 1; bucket < bucketCount; bucket++)
    starts[bucket] = (starts[bucket] ?? 0) + (starts[bucket - 1] ?? 0);
  return starts;
}

/** Writes `from` (null means 0, 1, 2, ...) to the buckets in `to`, and advances `nextPositions` to their ends. */
function distributeIntoBuckets(
  values: Float64Array,
  from: Uint32Array | null,
  to: Uint32Array,
  min: number,
  scale: number,
  nextPositions: Uint32Array,
) {
  for (let position = 0; position < to.length; position++) {
    const index = from === null ? position : (from[position] ?? 0);
    const bucket = (((values[index] ?? 0) - min) * scale) | 0;
    const targetPosition = nextPositions[bucket] ?? 0;
    to[targetPosition] = index;
    nextPositions[bucket] = targetPosition + 1;
  }
}

function sortByInsertion(values: Float64Array, order: Uint32Array, start: number, end: number): void {
  for (let next = start + 1; next < end; next++) {
    const index = order[next] ?? 0;
    const value = values[index] ?? 0;
    let position = next;
    for (; position > start && (values[order[position - 1] ?? 0] ?? 0) > value; position--)
      order[position] = order[position - 1] ?? 0;
    order[position] = index;
  }
}

/** Returns a stably sorted copy in linear time, calling `getKey` once per item. */
export function sortByKey<T>(
  items: readonly T[],
  getKey: (item: T) => number,
  compareTies?: (a: T, b: T) => number,
): T[] {
  const keys = new Float64Array(items.length);
  for (let index = 0; index < keys.length; index++) keys[index] = getKey(getItemAt(items, index));
  const order = getSortedIndexes(keys);
  const sorted: T[] = [];
  for (let start = 0, end = 1; start < order.length; start = end++) {
    while (compareTies !== undefined && end < order.length && keys[order[end] ?? 0] === keys[order[start] ?? 0]) end++;
    for (let position = start; position < end; position++) sorted.push(getItemAt(items, order[position] ?? 0));
    if (end - start > 1) for (const item of sorted.splice(start).sort(compareTies)) sorted.push(item);
  }
  return sorted;
}
