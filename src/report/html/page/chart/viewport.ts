import { scaleLinear } from 'd3-scale';
import { select } from 'd3-selection';
import { type D3ZoomEvent, zoom, zoomIdentity } from 'd3-zoom';
import { getIntervalDuration, type Interval } from '../../../../util/time.ts';

/** In microseconds. */
const MIN_VIEW_DURATION = 50;

/** The visible time range. Dragging, pinching and Ctrl+wheel change it; the wheel alone scrolls the page. */
export class Viewport {
  view: Interval;
  readonly #extent: Interval;
  readonly #surface;
  /** Relative to the extent's start, since epoch times would lose precision when multiplied by the zoom factor. */
  readonly #scale = scaleLinear();
  readonly #zoom = zoom<SVGSVGElement, unknown>();

  constructor(surface: SVGSVGElement, extent: Interval, view: Interval, onChange: () => void) {
    this.view = view;
    this.#extent = extent;
    this.#scale.domain([0, getIntervalDuration(extent)]);
    this.#zoom
      .scaleExtent([1, Math.max(1, getIntervalDuration(extent) / MIN_VIEW_DURATION)])
      .filter(isZoomGesture)
      .wheelDelta(({ deltaY, deltaMode }: WheelEvent) => -Math.max(-1, Math.min(1, deltaY * (deltaMode ? 0.2 : 0.01))))
      .clickDistance(4)
      .on('zoom', ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) => {
        const [from = 0, to = 0] = transform.rescaleX(this.#scale).domain();
        this.view = { from: extent.from + from, to: extent.from + to };
        onChange();
      });
    this.#surface = select<SVGSVGElement, unknown>(surface).call(this.#zoom).on('dblclick.zoom', null);
    // At either zoom limit d3 leaves the gesture to the browser, which would zoom the whole page.
    surface.addEventListener('wheel', (event) => isZoomGesture(event) && event.preventDefault(), { passive: false });
  }

  resize(left: number, right: number): void {
    this.#scale.range([left, right]);
    const box: [[number, number], [number, number]] = [
      [left, 0],
      [right, 0],
    ];
    this.#zoom.extent(box).translateExtent(box);
    this.show(this.view);
  }

  show(target: Interval): void {
    const extentDuration = getIntervalDuration(this.#extent);
    const duration = Math.min(extentDuration, Math.max(MIN_VIEW_DURATION, getIntervalDuration(target)));
    const middle = target.from - this.#extent.from + getIntervalDuration(target) / 2;
    const from = Math.max(0, Math.min(middle - duration / 2, extentDuration - duration));
    const transform = zoomIdentity.translate(this.#scale(0), 0).scale(extentDuration / duration);
    this.#zoom.transform(this.#surface, transform.translate(-this.#scale(from), 0));
  }

  /** Zooms while keeping `anchor` at the same screen position. */
  zoomBy(factor: number, anchor: number): void {
    const { from, to } = this.view;
    const clampedFactor = Math.min(factor, (to - from) / MIN_VIEW_DURATION);
    this.show({ from: anchor - (anchor - from) / clampedFactor, to: anchor + (to - anchor) / clampedFactor });
  }

  /** Pans by `fraction` of the view's duration. */
  panBy(fraction: number): void {
    const shift = getIntervalDuration(this.view) * fraction;
    this.show({ from: this.view.from + shift, to: this.view.to + shift });
  }

  /** Pans to the interval if it is outside the view. */
  reveal({ from, to }: Interval): void {
    const halfDuration = getIntervalDuration(this.view) / 2;
    if (to < this.view.from || from > this.view.to) this.show({ from: from - halfDuration, to: from + halfDuration });
  }
}

function isZoomGesture(event: Event): boolean {
  if (event instanceof WheelEvent) return event.ctrlKey || event.metaKey;
  if (event instanceof MouseEvent) return event.button === 0;
  return 'TouchEvent' in window && event instanceof TouchEvent && event.touches.length > 1;
}
