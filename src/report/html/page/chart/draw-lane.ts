import { formatCount } from '../../../../util/format-text.ts';
import type { MarkerStyle } from '../../data.ts';
import { isOverlapping } from '../../intervals.ts';
import { createBar, createFailureIcon, createGlyph, isShape } from '../glyphs.ts';
import type { Box, Canvas } from './canvas.ts';
import { BAR_HEIGHT, BAR_LABEL_HEIGHT, type MarkItem, POINT_HEIGHT, type PositionedTrack } from './layout.ts';
import { measureTextWidth, truncateToFit } from './text.ts';

const MIN_BAR_WIDTH = 2.5;
/** With more visible marks than this, each distinct label is drawn only once. */
const MAX_LABELLED_MARK_COUNT = 6;

/** Width bounds, in pixels, for the label of a log entry or an Event. */
const MIN_LABEL_WIDTH = 130;
const MAX_LABEL_WIDTH = 560;

/** Where marks overlap, a later style is drawn over an earlier one and gets the label. */
const STYLES_BY_PRIORITY: MarkerStyle[] = [
  'read',
  'log',
  'event',
  'snapshot',
  'logged-write',
  'write',
  'warning-event',
  'error-log',
  'rejected',
  'failed',
];
const getPriority = ({ markerStyle }: MarkItem) => STYLES_BY_PRIORITY.indexOf(markerStyle);

type DrawnMark = [mark: MarkItem, box: Box];

export function drawLane(canvas: Canvas, track: PositionedTrack): void {
  const visible = track.items.filter((item) => isOverlapping(item, canvas.view));
  const marks = visible.filter((item) => item.kind === 'mark');
  for (const bucket of visible.filter((item) => item.kind === 'bucket')) {
    const x = canvas.timeToX(bucket.from);
    const y = track.tierCount > 0 ? track.top + BAR_LABEL_HEIGHT : getPointsY(track) - BAR_HEIGHT / 2;
    const box = { x, y, width: Math.max(canvas.timeToX(bucket.to) - x, MIN_BAR_WIDTH), height: BAR_HEIGHT };
    canvas.addRect('bucket', box);
    canvas.boxes.set(bucket, box);
    const count = formatCount(bucket.count);
    if (measureTextWidth(count) + 14 < box.width) canvas.addText(count, x + box.width / 2, y + 13, 'halo middle');
  }
  const drawnMarks = deduplicateMarks(canvas, marks)
    .sort((a, b) => getPriority(a) - getPriority(b))
    .map((mark): DrawnMark => [mark, drawMark(canvas, track, mark)]);
  for (const [mark, box] of drawnMarks) canvas.boxes.set(mark, box);
  if (track.row.spans.length > 0) return;
  const { points = [], bars = [] } = Object.groupBy(drawnMarks, ([mark]) =>
    isShape(mark.markerStyle) ? 'points' : 'bars',
  );
  labelBars(canvas, track, bars);
  labelPoints(canvas, points);
}

/** Of marks with the same style and pixel position, keeps the first and the selected one. */
function deduplicateMarks(canvas: Canvas, marks: readonly MarkItem[]): MarkItem[] {
  const seenKeys = new Set<string>();
  return marks.filter((mark) => {
    const [from, to] = [canvas.timeToX(mark.from), canvas.timeToX(mark.to)].map(Math.round);
    const positionKey = [mark.markerStyle, mark.tier, from, to].join();
    const isNew = !seenKeys.has(positionKey);
    seenKeys.add(positionKey);
    return isNew || mark === canvas.selected;
  });
}

function getPointsY({ row, top, bottom }: PositionedTrack): number {
  return row.spans.length > 0 ? (top + bottom) / 2 : bottom - 9 - POINT_HEIGHT / 2;
}

function drawMark(canvas: Canvas, track: PositionedTrack, { from, to, markerStyle, tier }: MarkItem): Box {
  const x = canvas.timeToX(from);
  if (isShape(markerStyle)) {
    if (to > from) canvas.addPath('repeats', `M${x} ${getPointsY(track) + 7}H${canvas.timeToX(to)}`);
    canvas.shapes.append(createGlyph(markerStyle, x, getPointsY(track)));
    return { x: x - 6, y: getPointsY(track) - 6, width: 12, height: 12 };
  }
  const y = track.top + BAR_LABEL_HEIGHT + tier * (BAR_HEIGHT + 2);
  const width = Math.max(canvas.timeToX(to) - x, MIN_BAR_WIDTH);
  canvas.shapes.append(createBar(markerStyle, x, y, width, BAR_HEIGHT));
  return { x, y, width, height: BAR_HEIGHT };
}

/** Draws each label where it overlaps no other. A failure without space for a label gets an icon. */
function labelBars(canvas: Canvas, { top }: PositionedTrack, bars: readonly DrawnMark[]): void {
  const { left, width } = canvas.layout;
  const occupiedRanges: [from: number, to: number][] = [];
  const tryReserve = (from: number, to: number) => {
    const isFree =
      from >= left && to <= width && occupiedRanges.every(([start, end]) => to + 6 < start || from - 6 > end);
    if (isFree) occupiedRanges.push([from, to]);
    return isFree;
  };
  const drawnLabels = new Set<string>();
  // A thin read may be hidden behind a write, which would then appear to have the read's label.
  const hasWrites = bars.some(([{ markerStyle }]) => markerStyle !== 'read');
  const unlabelled = bars
    .toSorted(([a], [b]) => getPriority(b) - getPriority(a))
    .filter(([{ label, markerStyle }, box]) => {
      if (bars.length > MAX_LABELLED_MARK_COUNT && drawnLabels.has(label)) return true;
      if (markerStyle === 'read' && hasWrites && box.width === MIN_BAR_WIDTH) return true;
      const labelWidth = measureTextWidth(label);
      const starts =
        labelWidth < box.width ? [box.x + (box.width - labelWidth) / 2] : [box.x, box.x + box.width - labelWidth];
      const x = starts.find((start) => tryReserve(start, start + labelWidth));
      if (x === undefined) return true;
      drawnLabels.add(label);
      canvas.addText(label, x, top + BAR_LABEL_HEIGHT - 5, `bar-label ${markerStyle}`);
      return false;
    });
  for (const [{ markerStyle }, box] of unlabelled) {
    const x = box.x + box.width / 2;
    if ((markerStyle === 'rejected' || markerStyle === 'failed') && tryReserve(x - 1, x + 1))
      canvas.shapes.append(createFailureIcon(markerStyle, x, top + BAR_LABEL_HEIGHT - 7));
  }
}

/** Each label uses the space up to the next point, or else back to the previous one. */
function labelPoints(canvas: Canvas, drawnMarks: readonly DrawnMark[]): void {
  const isCovered = ([mark, { x }]: DrawnMark) =>
    drawnMarks.some(([other, box]) => getPriority(other) > getPriority(mark) && Math.abs(box.x - x) < 4);
  const uncovered = drawnMarks.length > 100 ? drawnMarks : drawnMarks.filter((point) => !isCovered(point));
  const points = uncovered.toSorted(([, a], [, b]) => a.x - b.x);
  let occupiedUntil = canvas.layout.left;
  for (const [index, [{ label, text }, box]] of points.entries()) {
    const [before, after] = [box.x - 4, box.x + box.width + 4];
    const widthAfter = (points[index + 1]?.[1].x ?? canvas.layout.width) - after - 8;
    const widthBefore = before - occupiedUntil - 12;
    const canFit = (availableWidth: number) =>
      availableWidth > Math.min(measureTextWidth(truncateToFit(label || text, MAX_LABEL_WIDTH)), MIN_LABEL_WIDTH);
    const textAnchor = canFit(widthAfter) ? 'start' : canFit(widthBefore) && 'end';
    const fittedLabel = textAnchor
      ? truncateToFit(label || text, Math.min(textAnchor === 'end' ? widthBefore : widthAfter, MAX_LABEL_WIDTH))
      : '';
    canvas.addText(fittedLabel, textAnchor === 'end' ? before : after, box.y + 10, `point-label ${textAnchor || ''}`);
    occupiedUntil = after + (textAnchor === 'start' ? measureTextWidth(fittedLabel) : 0);
  }
}
