/** Draws a chart: the time axis, row titles, measures, bands of states and rate histograms. */

import { SEVERITIES } from '../../../../kubernetes/report.ts';
import { formatCount } from '../../../../util/format-text.ts';
import { DAY, HOUR, type Interval, MILLISECOND, MINUTE, type Micros, SECOND } from '../../../../util/time.ts';
import type { TimeFormatter } from '../../../time-formatter.ts';
import type { ChartData, LabelledInterval, Rate, Span } from '../../data.ts';
import { isOverlapping, roundUpStep } from '../../intervals.ts';
import type { PageContext } from '../context.ts';
import { createHtml, createSvg } from '../dom.ts';
import { createGlyph, isShape } from '../glyphs.ts';
import { Canvas } from './canvas.ts';
import { drawLane } from './draw-lane.ts';
import { type ChartItem, computeLayout, type PositionedTrack, type Track } from './layout.ts';
import { measureTextWidth, truncateToFit } from './text.ts';

/** The printable width of A4 and Letter paper, in pixels. */
export const PRINT_WIDTH = 700;
/** About a third of a page. */
const PRINT_SEGMENT_HEIGHT = 330;

export function drawChart(canvas: Canvas, { measures }: ChartData, { clock }: PageContext): void {
  drawAxis(canvas, clock);
  for (const measure of measures) drawMeasure(canvas, measure);
  for (const track of canvas.layout.tracks) {
    drawTitle(canvas, track);
    drawOffscreenIndicators(canvas, track);
    drawBand(canvas, track);
    drawLane(canvas, track);
    if (track.row.rate !== null) drawRate(canvas, track, track.row.rate);
  }
}

/** A browser cannot split an SVG across pages, so a tall chart is printed in segments, each with its own axis. */
export function drawForPrint(chartData: ChartData, tracks: Track[], view: Interval, context: PageContext): HTMLElement {
  const fullLayout = computeLayout(chartData, tracks, PRINT_WIDTH);
  const tracksPerSegment = Math.ceil(tracks.length / Math.ceil(fullLayout.height / PRINT_SEGMENT_HEIGHT));
  const printElement = createHtml('div', { class: 'print-only' });
  for (let first = 0; first < tracks.length; first += tracksPerSegment) {
    const segment = first === 0 ? chartData : { ...chartData, measures: [] };
    const layout = computeLayout(segment, tracks.slice(first, first + tracksPerSegment), PRINT_WIDTH);
    const canvas = new Canvas(layout, view, null);
    drawChart(canvas, segment, context);
    const viewBox = `0 0 ${PRINT_WIDTH} ${layout.height}`;
    printElement.append(createSvg('svg', { class: 'plot', viewBox }, canvas.shapes, canvas.texts));
  }
  return printElement;
}

function drawAxis(canvas: Canvas, clock: TimeFormatter): void {
  const { view, layout } = canvas;
  const offset = clock.getOffset(view.from);
  const date = layout.isNarrow ? '' : `${clock.formatDate(Math.round(view.from))} ${clock.zone}`;
  const estimatedStep = roundUpStep(canvas.microsPerPixel * 70);
  const labelWidth = measureTextWidth(formatTickLabel(clock, Math.round(view.to), estimatedStep));
  const step = roundUpStep(canvas.microsPerPixel * (labelWidth + 40));
  for (let time = Math.ceil((view.from + offset) / step) * step - offset; time <= view.to; time += step) {
    const x = Math.round(canvas.timeToX(time)) + 0.5;
    const label = formatTickLabel(clock, time, (time + offset) % DAY === 0 && step >= MINUTE ? DAY : step);
    const halfWidth = measureTextWidth(label) / 2;
    canvas.addPath('grid', `M${x} ${layout.rowsTop}V${layout.rowsBottom + 4}`);
    if (x - halfWidth > measureTextWidth(date) + 10 && x + halfWidth < layout.width)
      canvas.addText(label, x, layout.rowsBottom + 18, 'tick middle');
  }
  canvas.addText(date, 0, layout.rowsBottom + 18, 'tick');
}

function formatTickLabel(clock: TimeFormatter, time: Micros, step: Micros): string {
  if (step >= DAY) return clock.formatDate(time);
  if (step >= SECOND) return clock.formatTime(time, step >= MINUTE ? 'minute' : 'second');
  return clock.formatTime(time, step >= MILLISECOND ? 'milli' : 'micro');
}

function drawTitle(canvas: Canvas, { row, y, top, bottom }: PositionedTrack): void {
  const { left, width, isNarrow } = canvas.layout;
  const availableWidth = isNarrow ? width : left - 12;
  const label = truncateToFit(row.label, availableWidth, 'title');
  const isOneLine = isNarrow || bottom - top < 30 || row.detail === '';
  const baseline = isNarrow ? y + 15 : (top + bottom) / 2 + (isOneLine ? 4 : -3);
  const indent = isOneLine ? measureTextWidth(label, 'title') + 7 : 0;
  const title = createSvg('title', {}, `${row.label} ${row.detail}`);
  canvas.texts.append(createSvg('text', { x: 0, y: baseline, class: 'title' }, label, title));
  if (!isOneLine || measureTextWidth(row.detail) <= availableWidth - indent)
    canvas.addText(
      truncateToFit(row.detail, availableWidth - indent),
      indent,
      baseline + (isOneLine ? 0 : 14),
      'detail',
    );
  canvas.addPath('divider', `M0 ${bottom - 0.5}H${width}`);
}

/** If none of a row's items is in view, indicates whether they are earlier or later. */
function drawOffscreenIndicators(canvas: Canvas, { items, top, bottom }: PositionedTrack): void {
  const { view, layout } = canvas;
  if (items.some((item) => isOverlapping(item, view))) return;
  const y = (top + bottom) / 2 + 4;
  const formatIndicator = (item: ChartItem, direction: string) =>
    item.kind === 'mark' && item.label && !layout.isNarrow ? `${item.label}, ${direction}` : direction;
  const [earlier, later] = [items.findLast(({ to }) => to < view.from), items.find(({ from }) => from > view.to)];
  if (earlier) canvas.addText(`‹ ${formatIndicator(earlier, 'earlier')}`, layout.left + 2, y, 'detail');
  if (later) canvas.addText(`${formatIndicator(later, 'later')} ›`, layout.width - 2, y, 'detail end');
}

/** Draws a dimension line for `measure`, with vertical guides through the rows. */
function drawMeasure(canvas: Canvas, measure: LabelledInterval): void {
  const { view, layout } = canvas;
  if (!isOverlapping(measure, view)) return;
  const [from, to, y] = [canvas.timeToX(measure.from), canvas.timeToX(measure.to), layout.rowsTop - 7.5];
  const endPositions = [measure.from, measure.to]
    .filter((time) => time >= view.from && time <= view.to)
    .map((time) => canvas.timeToX(time));
  if (to - from < (layout.width - layout.left) / 2)
    canvas.addRect('measured', { x: from, y, width: to - from, height: layout.rowsBottom - y });
  canvas.addPath('guide', endPositions.map((x) => `M${x} ${y}V${layout.rowsBottom}`).join(''));
  canvas.addPath('measure', `M${from} ${y}H${to}${endPositions.map((x) => `M${x} ${y - 4}v8`).join('')}`);
  const halfWidth = measureTextWidth(measure.label, 'title') * 0.56;
  const x = Math.max(halfWidth, Math.min((from + to) / 2, layout.width - halfWidth));
  canvas.addText(measure.label, x, y - 8, 'measure-label middle');
}

function drawBand(canvas: Canvas, { items, top, bottom }: PositionedTrack): void {
  const middle = (top + bottom) / 2;
  const height = canvas.layout.isDense ? 16 : 22;
  const spans = items.flatMap((item) => (item.kind === 'span' && isOverlapping(item, canvas.view) ? item : []));
  const points = items.filter(({ kind }) => kind === 'mark').map(({ from }) => canvas.timeToX(from));
  // Draw the more severe finding on top.
  const getSeverityRank = (span: Span) => -SEVERITIES.findIndex((severity) => severity === span.state);
  for (const span of spans.sort((a, b) => getSeverityRank(a) - getSeverityRank(b))) {
    const x = canvas.timeToX(span.from);
    const minWidth = span.state === 'change' || span.state === 'bad' ? 3 : 1;
    const box = { x, y: middle - height / 2, width: Math.max(canvas.timeToX(span.to) - x, minWidth), height };
    if (isShape(span.state)) {
      canvas.addPath(`extent ${span.state}`, `M${x} ${middle}h${box.width}`);
      if (span.from >= canvas.view.from) canvas.texts.append(createGlyph(span.state, x, middle));
      canvas.boxes.set(span, { ...box, x: x - 6, width: box.width + 12 });
      continue;
    }
    const thinBox = span.state === 'covered' ? { y: middle - 4, height: 8 } : {};
    canvas.addRect(`span ${span.state}`, { ...box, ...thinBox, rx: 2 });
    canvas.boxes.set(span, box);
    const [from, availableWidth] = findWidestGap(x, x + box.width, points);
    const label = fitSpanLabel(span, availableWidth - 14);
    const outsideLabel =
      label === '' && span.state === 'gap' && canvas.layout.isDense ? extractDuration(span.label) : '';
    if (x + box.width + measureTextWidth(outsideLabel) + 6 < canvas.layout.width)
      canvas.addText(outsideLabel, x + box.width + 6, middle + 4, 'span-label gap');
    canvas.addText(label, from + availableWidth / 2, middle + 4, `span-label middle ${span.state}`);
  }
}

const extractDuration = (label: string) => label.replace(/^.* for /, '');

/** Shortens `no leader for 20 s` to `20 s` if needed. Holder names and change summaries are truncated instead. */
function fitSpanLabel({ label, state }: Span, availableWidth: number): string {
  if (state === 'term' || state === 'change')
    return availableWidth < 70 && measureTextWidth(label) > availableWidth
      ? ''
      : truncateToFit(label, availableWidth, 'label', state === 'term');
  return [label, extractDuration(label)].find((text) => measureTextWidth(text, 'title') <= availableWidth) ?? '';
}

/** Returns the widest range between `from` and `to` that contains none of `points`. */
function findWidestGap(from: number, to: number, points: readonly number[]): [from: number, width: number] {
  const stops = [from, ...points.filter((x) => x > from && x < to), to];
  const gaps = stops.slice(1).map((x, index): [number, number] => [stops[index] ?? x, x - (stops[index] ?? x)]);
  return gaps.reduce((widest, gap) => (gap[1] > widest[1] ? gap : widest));
}

const MIN_COLUMN_WIDTH = 4;

/** Draws columns scaled to the highest visible one, and labels its value. */
function drawRate(canvas: Canvas, { top, bottom }: PositionedTrack, rate: Rate): void {
  const { view, layout } = canvas;
  const bucketsPerColumn = Math.ceil((MIN_COLUMN_WIDTH * canvas.microsPerPixel) / rate.step);
  const columns: { from: number; to: number; perSecond: number }[] = [];
  for (let index = 0; index < rate.counts.length; index += bucketsPerColumn) {
    const counts = rate.counts.slice(index, index + bucketsPerColumn);
    // Give the last column the full duration; otherwise a single record at the end would be the peak.
    const [from, duration] = [rate.from + index * rate.step, bucketsPerColumn * rate.step];
    const perSecond = (counts.reduce((sum, count) => sum + count) * SECOND) / duration;
    if (perSecond > 0 && from + duration > view.from && from < view.to)
      columns.push({ from: canvas.timeToX(from), to: canvas.timeToX(from + duration), perSecond });
  }
  if (columns.length === 0) return canvas.addText('none', layout.left + 2, (top + bottom) / 2 + 4, 'detail');
  const peak = columns.reduce((highest, column) => (column.perSecond > highest.perSecond ? column : highest));
  const outlines = columns.map(({ from, to, perSecond }) => {
    const height = Math.max(1, (perSecond / peak.perSecond) * (bottom - top - 19));
    return `M${from} ${bottom - 1}v${-height}H${Math.max(from + 0.5, to - 1)}v${height}z`;
  });
  canvas.addPath(rate.isErrors ? 'rate errors' : 'rate', outlines.join(''));
  const x = Math.max(layout.left + 40, Math.min((peak.from + peak.to) / 2, layout.width - 40));
  canvas.addText(`peak ${formatRate(peak.perSecond)}`, x, top + 14, 'detail middle');
}

function formatRate(perSecond: number): string {
  if (perSecond >= 2) return `${formatCount(perSecond)}/s`;
  const perMinute = (perSecond * MINUTE) / SECOND;
  return perMinute >= 2 ? `${formatCount(perMinute)}/min` : `${Number(((perSecond * HOUR) / SECOND).toPrecision(2))}/h`;
}
