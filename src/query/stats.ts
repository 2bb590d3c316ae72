import type { RequestTable } from '../store/table/table.ts';
import { computeMedian } from '../util/collections.ts';
import { compareStrings } from '../util/format-text.ts';
import { computePercentile } from './percentile.ts';
import { toMilliseconds } from './requests.ts';

/** Statistics for one `apiserver.latency.k8s.io/*` annotation, over the requests that have it. */
export interface LayerStats {
  annotation: string;
  count: number;
  maxMs: number;
  minMs: number;
  medianMs: number;
  p90Ms: number;
}

export function computeLatencyStats(requests: RequestTable, rows: Uint32Array): LayerStats[] {
  const layers = new Map<string, number[]>();
  const latenciesById = requests.getDistinctValues('annotations').map(({ latencies }) => Object.entries(latencies));
  for (const row of rows) {
    for (const [layer, duration] of latenciesById[requests.columns.annotations[row] ?? 0] ?? [])
      layers.getOrInsertComputed(layer, () => []).push(duration);
  }
  return [...layers]
    .sort(([a], [b]) => compareStrings(a, b))
    .map(([layer, durations]) => {
      const values = Float64Array.from(durations);
      const getPercentileMs = (percent: number) => toMilliseconds(computePercentile(values, percent) ?? 0);
      return {
        annotation: `apiserver.latency.k8s.io/${layer}`,
        count: values.length,
        maxMs: getPercentileMs(100),
        minMs: getPercentileMs(0),
        medianMs: toMilliseconds(computeMedian(durations)),
        p90Ms: getPercentileMs(90),
      };
    });
}
