/** Computes row positions from the width but not the zoom level, so that rows do not shift when zooming. */
import { getItemAt } from '../../../../util/collections.ts';
import type { Bucket, Caption, ChartData, Mark, Row, Span } from '../../data.ts';
import { isShape } from '../glyphs.ts';
import { measureTextWidth } from './text.ts';

export const BAR_HEIGHT = 18;
export const BAR_LABEL_HEIGHT = 19;
export const POINT_HEIGHT = 22;
const MAX_TIER_COUNT = 3;
const NARROW_LAYOUT_WIDTH = 600;
const TITLE_GAP = 18;
const AXIS_HEIGHT = 26;
const MEASURES_HEIGHT = 30;

/** A selectable item. Overlapping requests are placed on different tiers. */
export type ChartItem = MarkItem | ({ kind: 'span' } & Span) | ({ kind: 'bucket' } & Bucket);
export type MarkItem = { kind: 'mark'; tier: number } & Omit<Mark, 'caption'> & Caption;

export interface Track {
  row: Row;
  /** In time order. */
  items: ChartItem[];
  /** The number of request tiers; 0 in a row without requests. */
  tierCount: number;
  hasPoints: boolean;
}

export interface PositionedTrack extends Track {
  /** The top of the row, including its title. */
  y: number;
  /** The top of the row's plot area. */
  top: number;
  bottom: number;
}

export interface Layout {
  width: number;
  height: number;
  left: number;
  /** If true, titles are placed above their rows instead of beside them. */
  isNarrow: boolean;
  /** If true, band titles use one line instead of two. */
  isDense: boolean;
  rowsTop: number;
  rowsBottom: number;
  tracks: PositionedTrack[];
}

export function buildTracks({ rows, captions }: ChartData): Track[] {
  return rows.map((row) => {
    const tierEndTimes: number[] = [];
    const marks = row.marks.map(({ caption, ...mark }): MarkItem => {
      const item = { kind: 'mark', tier: 0, ...mark, ...getItemAt(captions, caption) } as const;
      if (isShape(item.markerStyle)) return item;
      const freeTier = tierEndTimes.findIndex((endTime) => endTime <= mark.from);
      const tier = freeTier >= 0 ? freeTier : Math.min(tierEndTimes.length, MAX_TIER_COUNT - 1);
      tierEndTimes[tier] = mark.to;
      return { ...item, tier };
    });
    const spans = row.spans.map((span): ChartItem => ({ kind: 'span', ...span }));
    const buckets = row.buckets.map((bucket): ChartItem => ({ kind: 'bucket', ...bucket }));
    const items = [...spans, ...buckets, ...marks].sort((a, b) => a.from - b.from);
    const hasPoints = marks.some(({ markerStyle }) => isShape(markerStyle));
    return { row, items, tierCount: tierEndTimes.length || (hasPoints ? 0 : Math.sign(buckets.length)), hasPoints };
  });
}

export function computeLayout({ measures, rows }: ChartData, tracks: readonly Track[], width: number): Layout {
  const maxLabelWidth = Math.max(...rows.map(({ label }) => measureTextWidth(label, 'title'))) + TITLE_GAP;
  const isNarrow = width < NARROW_LAYOUT_WIDTH || maxLabelWidth > width / 2;
  const isDense = rows.length > 12 || rows.some(({ rate }) => rate !== null);
  const getTitleWidth = ({ label, detail, spans }: Row) =>
    isDense && spans.length > 0
      ? measureTextWidth(label, 'title') + measureTextWidth(detail) + 8
      : Math.max(measureTextWidth(label, 'title'), measureTextWidth(detail));
  // A row's detail may be truncated, but not its label.
  const preferredWidth = Math.min(Math.max(110, ...rows.map(getTitleWidth)) + TITLE_GAP, width * 0.27);
  const left = isNarrow ? 0 : Math.ceil(Math.max(preferredWidth, maxLabelWidth));
  const rowsTop = measures.length > 0 ? MEASURES_HEIGHT : 1;
  let bottom = rowsTop;
  const positioned = tracks.map((track) => {
    const y = bottom;
    const top = y + (isNarrow && track.row.label !== '' ? 17 : 0);
    bottom = top + getTrackHeight(track, isDense);
    return { ...track, y, top, bottom };
  });
  const height = bottom + AXIS_HEIGHT;
  return { width, height, left, isNarrow, isDense, rowsTop, rowsBottom: bottom, tracks: positioned };
}

function getTrackHeight({ row, tierCount, hasPoints }: Track, isDense: boolean): number {
  if (row.rate !== null) return 54;
  if (row.spans.length > 0) return isDense ? 22 : 40;
  const barsHeight = tierCount === 0 ? 9 : BAR_LABEL_HEIGHT + tierCount * (BAR_HEIGHT + 2);
  return barsHeight + (hasPoints ? POINT_HEIGHT : 0) + 9;
}
