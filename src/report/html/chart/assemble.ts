import type { ClusterModel } from '../../../cluster/cluster-model.ts';
import { formatCount, pluralize } from '../../../util/format-text.ts';
import { getBoundingInterval } from '../../../util/time.ts';
import type { ChartData, LabelledInterval, Row } from '../data.ts';
import { padInterval } from '../intervals.ts';
import { sliceAround } from './bands.ts';
import { createLaneRows, type Lane } from './lanes.ts';
import type { CaptionRegistry } from './marks.ts';

export interface ChartComponents {
  bands: Row[];
  lanes: Lane[];
  views: [LabelledInterval, ...LabelledInterval[]];
  measures: LabelledInterval[];
  captions: CaptionRegistry;
  notes: string[];
}

/** Draws about `markBudget` marks in addition to the cited ones. Marks near the initial view take priority. */
export function assembleChart(cluster: ClusterModel, components: ChartComponents, markBudget: number): ChartData {
  const { views, measures, captions } = components;
  const focus = views[0].from;
  const maxSpanCount = Math.max(20, Math.floor(markBudget / 2 / components.bands.length));
  const bands = components.bands.map((row) => ({
    ...row,
    spans: sliceAround(row.spans, ({ to }) => to, focus, maxSpanCount),
  }));
  const rows = [...bands, ...createLaneRows(components.lanes, focus, markBudget, captions)];
  const notes = [...components.notes];
  if (components.bands.some(({ spans }) => spans.length > maxSpanCount))
    notes.push(`A band shows only the ${formatCount(maxSpanCount)} states nearest to the initial view.`);
  const bucketedCount = rows.flatMap(({ buckets }) => buckets).reduce((sum, { count }) => sum + count, 0);
  if (bucketedCount > 0) notes.push(`Bucketed: dotted blocks stand for ${pluralize(bucketedCount, 'more mark')}.`);
  const dataSpan = getBoundingInterval([cluster.span, ...rows.map(({ marks }) => getBoundingInterval(marks))]);
  const extent = getBoundingInterval([...views, dataSpan && padInterval(dataSpan, 0.02)]) ?? views[0];
  return { extent: { from: extent.from, to: extent.to }, views, rows, measures, captions: captions.all, notes };
}
