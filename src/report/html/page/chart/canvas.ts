import { getIntervalDuration, type Interval, type Micros } from '../../../../util/time.ts';
import { createSvg } from '../dom.ts';
import type { ChartItem, Layout } from './layout.ts';

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** One rendering of a chart: its SVG elements and each item's bounding box. */
export class Canvas {
  readonly layout: Layout;
  readonly view: Interval;
  readonly selected: ChartItem | null;
  readonly boxes = new Map<ChartItem, Box>();
  readonly shapes = createSvg('g', {});
  /** Drawn above all shapes. */
  readonly texts = createSvg('g', {});

  constructor(layout: Layout, view: Interval, selected: ChartItem | null) {
    this.layout = layout;
    this.view = view;
    this.selected = selected;
  }

  get microsPerPixel(): number {
    return getIntervalDuration(this.view) / (this.layout.width - this.layout.left);
  }

  /** Clamps the result to the plot, since browsers render shapes incorrectly if they are millions of pixels wide. */
  timeToX(time: Micros): number {
    const { left, width } = this.layout;
    return Math.max(left, Math.min(width, left + (time - this.view.from) / this.microsPerPixel));
  }

  addPath(className: string, d: string): void {
    this.shapes.append(createSvg('path', { class: className, d }));
  }

  addRect(className: string, box: Box & { rx?: number }): void {
    this.shapes.append(createSvg('rect', { class: className, ...box }));
  }

  addText(text: string, x: number, y: number, className: string): void {
    if (text !== '') this.texts.append(createSvg('text', { x, y, class: className }, text));
  }

  /** Returns the item nearest to a point, within touch tolerance. A mark takes priority over the band beneath it. */
  findNearestItem(x: number, y: number): ChartItem | null {
    let nearest: { item: ChartItem | null; distance: number } = { item: null, distance: 14 };
    for (const [item, box] of this.boxes) {
      const dx = Math.max(box.x - x, 0, x - box.x - box.width);
      const dy = Math.max(box.y - y, 0, y - box.y - box.height);
      const distance = Math.hypot(dx, dy) + (item.kind === 'mark' ? 0 : 5);
      if (distance <= nearest.distance) nearest = { item, distance };
    }
    return nearest.item;
  }
}
