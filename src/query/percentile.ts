/** Returns the nearest-rank percentile by quickselect, or null if `values` is empty. Reorders `values` in place. */
export function computePercentile(values: Float64Array, percent: number): number | null {
  let rank = Math.max(Math.ceil((values.length * percent) / 100) - 1, 0);
  let remaining = values;
  // Limit the rounds and fall back to sorting, which bounds the cost of repeated bad pivots.
  for (let round = 0; remaining.length > MAX_DIRECT_SORT_LENGTH && round < MAX_PARTITION_ROUNDS; round++) {
    const [below, above] = partitionValues(remaining);
    if (rank >= below && rank < above) return remaining[rank] ?? null;
    remaining = rank < below ? remaining.subarray(0, below) : remaining.subarray(above);
    if (rank >= above) rank -= above;
  }
  return remaining.sort()[rank] ?? null;
}

const MAX_DIRECT_SORT_LENGTH = 64;
const MAX_PARTITION_ROUNDS = 64;

/** Hoare partition into `[below, above]`: values before `below` are <= the pivot, those from `above` on are >= it. */
function partitionValues(values: Float64Array): [number, number] {
  const pivot = values[values.length >> 1] ?? 0;
  let low = 0;
  let high = values.length - 1;
  while (low <= high) {
    while ((values[low] ?? pivot) < pivot) low++;
    while ((values[high] ?? pivot) > pivot) high--;
    if (low > high) break;
    const value = values[low] ?? 0;
    values[low++] = values[high] ?? 0;
    values[high--] = value;
  }
  return [high + 1, low];
}
