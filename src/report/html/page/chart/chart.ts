import { formatDuration } from '../../../../util/format-text.ts';
import { getIntervalDuration, type Interval, type Micros } from '../../../../util/time.ts';
import type { ChartData, LabelledInterval } from '../../data.ts';
import { isOverlapping, padInterval } from '../../intervals.ts';
import type { PageContext } from '../context.ts';
import { createButton, createHtml, createList, createSvg, setChildren } from '../dom.ts';
import { createIcon, MARKER_STYLE_NAMES, MARKER_STYLES } from '../glyphs.ts';
import { Canvas } from './canvas.ts';
import { drawChart, drawForPrint, PRINT_WIDTH } from './draw-chart.ts';
import { describeItem } from './inspector.ts';
import { buildTracks, type ChartItem, computeLayout, type Layout, type Track } from './layout.ts';
import { Viewport } from './viewport.ts';

const HINT =
  'Click a mark or use the arrow keys for its evidence. Drag to pan. Zoom with Ctrl and the wheel, or + and −.';
/** For taps and other input events that report no click count. */
const DOUBLE_CLICK_MS = 500;
const ZOOM_STEP = 2.5;

/** An interactive chart with its controls and an inspector for the selected item. */
export class Chart {
  readonly element: HTMLElement;
  readonly #chartData: ChartData;
  readonly #context: PageContext;
  readonly #tracks: Track[];
  readonly #viewport: Viewport;
  readonly #plot: SVGSVGElement;
  readonly #inspector = createHtml('div', { class: 'inspector', 'aria-live': 'polite' });
  readonly #scale = createHtml('output', { class: 'scale', 'aria-live': 'off' });
  readonly #presets: Map<LabelledInterval, HTMLButtonElement>;
  #layout: Layout;
  #canvas: Canvas | undefined;
  #printElement: HTMLElement | undefined;
  #selected: ChartItem | null = null;

  /** Appends the chart to `parent` and sizes it to the available width. */
  constructor(parent: HTMLElement, chartData: ChartData, name: string, context: PageContext) {
    this.#chartData = chartData;
    this.#context = context;
    this.#tracks = buildTracks(chartData);
    this.#layout = computeLayout(chartData, this.#tracks, PRINT_WIDTH);
    const ariaAttributes = { role: 'application', 'aria-roledescription': 'chart', 'aria-label': `${name}. ${HINT}` };
    this.#plot = createSvg('svg', { class: 'plot', tabindex: 0, ...ariaAttributes });
    const { extent, views } = chartData;
    this.#viewport = new Viewport(this.#plot, extent, views[0] ?? extent, () => this.#render());
    this.#presets = new Map(
      listPresets(chartData).map((view) => [view, createButton(view.label, () => this.#viewport.show(view))]),
    );
    const notes = createList(chartData.notes, 'footnote');
    this.element = createHtml('figure', { class: 'chart' }, this.#createToolbar(), this.#plot, this.#inspector, notes);
    parent.append(this.element);
    this.#updateInspector();
    this.#addListeners();
    this.#resize(this.element.clientWidth);
    if (context.isPrinting()) this.#renderForPrint();
  }

  findMark(time: Micros, line: number | null): ChartItem | undefined {
    const isMatch = (item: ChartItem) => item.kind === 'mark' && item.from === time && item.line === line;
    return this.#tracks.map(({ items }) => items.find(isMatch)).find(Boolean);
  }

  /** Selects `item` and scrolls it into view. */
  revealItem(item: ChartItem): void {
    this.#select(item);
    this.#plot.focus();
  }

  #createToolbar(): HTMLElement {
    const markerStyles = new Set<string>(this.#chartData.captions.map(({ markerStyle }) => markerStyle));
    const legend = MARKER_STYLES.filter((markerStyle) => markerStyles.has(markerStyle)).map((markerStyle) =>
      createHtml('li', {}, createIcon(markerStyle), MARKER_STYLE_NAMES[markerStyle]),
    );
    const zoomControls = [
      createButton('−', () => this.#zoomBy(1 / ZOOM_STEP), { 'aria-label': 'Zoom out' }),
      this.#scale,
      createButton('+', () => this.#zoomBy(ZOOM_STEP), { 'aria-label': 'Zoom in' }),
    ];
    return createHtml(
      'div',
      { class: 'toolbar' },
      createHtml('ul', { class: 'legend', 'aria-label': 'Legend' }, ...legend),
      createHtml('div', { class: 'segments', role: 'group', 'aria-label': 'Scale' }, ...this.#presets.values()),
      createHtml('div', { class: 'segments', role: 'group', 'aria-label': 'Zoom' }, ...zoomControls),
    );
  }

  #addListeners(): void {
    const plot = this.#plot;
    const findItemAt = ({ clientX, clientY }: MouseEvent) => {
      const { left, top } = plot.getBoundingClientRect();
      return this.#canvas?.findNearestItem(clientX - left, clientY - top) ?? null;
    };
    // `dblclick` never fires, since the first click re-renders its target element.
    let lastClickTime = -Infinity;
    plot.addEventListener('click', (event) => {
      const item = findItemAt(event);
      const isDoubleClick =
        item === this.#selected && (event.detail === 2 || event.timeStamp - lastClickTime < DOUBLE_CLICK_MS);
      lastClickTime = event.timeStamp;
      if (isDoubleClick) this.#openSelection();
      else this.#select(item);
    });
    plot.addEventListener('pointermove', (event) => plot.classList.toggle('clickable', findItemAt(event) !== null));
    plot.addEventListener('keydown', (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.#handleKey(event)) event.preventDefault();
    });
    const resizeToFit = () => this.#resize(this.element.clientWidth);
    // Defer the resize: re-rendering changes the height, which is not allowed inside a ResizeObserver callback.
    new ResizeObserver(() => requestAnimationFrame(resizeToFit)).observe(this.element);
    addEventListener('beforeprint', () => this.#renderForPrint());
    addEventListener('afterprint', () => this.#printElement?.remove());
  }

  #renderForPrint(): void {
    this.#printElement?.remove();
    this.#printElement = drawForPrint(this.#chartData, this.#tracks, this.#viewport.view, this.#context);
    this.#plot.after(this.#printElement);
  }

  /** Returns true if the key was handled. */
  #handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    const viewport = this.#viewport;
    if (key === '+' || key === '=') this.#zoomBy(ZOOM_STEP);
    else if (key === '-') this.#zoomBy(1 / ZOOM_STEP);
    else if (key === '0') viewport.show(this.#chartData.views[0] ?? this.#chartData.extent);
    else if (key === 'Escape') this.#select(null);
    else if (key === 'Enter') this.#openSelection();
    else if (shiftKey && (key === 'ArrowLeft' || key === 'ArrowRight'))
      viewport.panBy(key === 'ArrowLeft' ? -0.25 : 0.25);
    else {
      const item = findItemForKey(key, this.#tracks, this.#selected, viewport.view);
      if (item === undefined) return false;
      this.#select(item);
    }
    return true;
  }

  /** Zooms towards the selection or else a measure, if it is in view. */
  #zoomBy(factor: number): void {
    const { view } = this.#viewport;
    const isInside = (interval: Interval | null) =>
      interval !== null && interval.from >= view.from && interval.to <= view.to;
    const { from, to } = [this.#selected, ...this.#chartData.measures].find(isInside) ?? view;
    this.#viewport.zoomBy(factor, (from + to) / 2);
  }

  /** Navigates to the selected finding, or zooms to any other selection. */
  #openSelection(): void {
    const item = this.#selected;
    if (item === null) return;
    if (item.kind === 'span' && item.finding !== undefined) return this.#inspector.querySelector('a')?.click();
    const minMargin = getIntervalDuration(item) > 0 ? 0 : getIntervalDuration(this.#viewport.view) / 20;
    this.#viewport.show(padInterval(item, 1, minMargin));
  }

  #select(item: ChartItem | null): void {
    this.#selected = item;
    if (item !== null) this.#viewport.reveal(item);
    this.#updateInspector();
    this.#render();
  }

  #updateInspector(): void {
    const item = this.#selected;
    this.#inspector.classList.toggle('empty', item === null);
    setChildren(this.#inspector, ...(item === null ? [HINT] : describeItem(item, this.#tracks, this.#context)));
  }

  #resize(width: number): void {
    if (width === 0 || (width === this.#layout.width && this.#canvas !== undefined)) return;
    this.#layout = computeLayout(this.#chartData, this.#tracks, width);
    this.#plot.setAttribute('viewBox', `0 0 ${width} ${this.#layout.height}`);
    this.#viewport.resize(this.#layout.left, width);
  }

  #render(): void {
    const { view } = this.#viewport;
    const canvas = new Canvas(this.#layout, view, this.#selected);
    drawChart(canvas, this.#chartData, this.#context);
    const box = this.#selected && isOverlapping(this.#selected, view) && canvas.boxes.get(this.#selected);
    const ring = box && { x: box.x - 2.5, y: box.y - 2.5, width: box.width + 5, height: box.height + 5, rx: 4 };
    setChildren(this.#plot, canvas.shapes, canvas.texts, ring && createSvg('rect', { class: 'selection', ...ring }));
    this.#canvas = canvas;
    this.#scale.value = formatDuration(getIntervalDuration(view));
    for (const [preset, element] of this.#presets)
      element.setAttribute('aria-pressed', String(isApproximatelyEqual(preset, view)));
  }
}

function listPresets({ views, extent }: ChartData): LabelledInterval[] {
  return views.some((view) => getIntervalDuration(view) > 0.8 * getIntervalDuration(extent))
    ? views
    : [...views, { label: 'Everything', ...extent }];
}

function isApproximatelyEqual(a: Interval, b: Interval): boolean {
  return Math.abs(a.from - b.from) + Math.abs(a.to - b.to) < getIntervalDuration(a) / 100 + 1;
}

/** Returns the item that `key` selects: undefined for a non-navigation key, and the current item at an edge. */
function findItemForKey(key: string, tracks: readonly Track[], selected: ChartItem | null, view: Interval) {
  const rows = tracks.map(({ items }) => items).filter((items) => items.length > 0);
  const rowIndex = rows.findIndex((items) => selected !== null && items.includes(selected));
  const row = rows[rowIndex];
  if (row === undefined || selected === null) {
    if (!/^(?:Arrow|Home$|End$)/.test(key)) return undefined;
    const visibleItems = rows.flat().filter((item) => isOverlapping(item, view));
    return visibleItems.find(({ kind }) => kind === 'mark') ?? visibleItems[0] ?? rows[0]?.[0];
  }
  const index = row.indexOf(selected);
  const time = Math.max(selected.from, view.from);
  const targets: Record<string, ChartItem | undefined> = {
    ArrowLeft: row[index - 1] ?? selected,
    ArrowRight: row[index + 1] ?? selected,
    ArrowUp: findNearestItem(rows[rowIndex - 1], time) ?? selected,
    ArrowDown: findNearestItem(rows[rowIndex + 1], time) ?? selected,
    Home: row[0],
    End: row.at(-1),
  };
  return targets[key];
}

function findNearestItem(items: readonly ChartItem[] | undefined, time: number): ChartItem | undefined {
  const getDistance = ({ from, to }: ChartItem) => Math.max(from - time, 0, time - to);
  return items?.reduce((best, item) => (getDistance(item) <= getDistance(best) ? item : best));
}
