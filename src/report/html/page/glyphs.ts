/** Each kind of mark has a distinct shape, so that colour is never the only indicator. */
import type { Severity } from '../../../kubernetes/report.ts';
import type { MarkerStyle } from '../data.ts';
import { createHtml, createSvg } from './dom.ts';

const DIAMOND = 'l5.5 5.5 -5.5 5.5 -5.5 -5.5z';
const TRIANGLE = 'l5.5 10h-11z';
const CIRCLE = 'a5 5 0 0 1 0 10a5 5 0 0 1 0 -10z';

/** Each path starts at the shape's top centre. */
const SHAPES = {
  log: DIAMOND,
  'error-log': DIAMOND,
  event: TRIANGLE,
  'warning-event': TRIANGLE,
  snapshot: 'm0 1h4v8h-8v-8z',
  error: 'h2.2l3 3v4.4l-3 3h-4.4l-3 -3v-4.4l3 -3z',
  warning: TRIANGLE,
  info: CIRCLE,
} satisfies Partial<Record<MarkerStyle | Severity, string>>;

export type Shape = keyof typeof SHAPES;

export const isShape = (name: string): name is Shape => name in SHAPES;

export function createGlyph(shape: Shape, x: number, y: number): SVGElement {
  return createSvg('path', { class: `glyph ${shape}`, d: `M${x} ${y - 5.3}${SHAPES[shape]}` });
}

/** A bar is hatched if it is wide enough; a thinner one gets a failure icon above it. */
export function createBar(markerStyle: MarkerStyle, x: number, y: number, width: number, height: number): SVGElement {
  const inset = markerStyle === 'read' ? height / 4 : 0;
  const box = { x, y: y + inset, width, height: height - 2 * inset, rx: width > 6 ? 2 : 0.5 };
  return createSvg('rect', { class: `bar ${markerStyle}${width > 6 ? ' wide' : ''}`, ...box });
}

export function createFailureIcon(markerStyle: 'rejected' | 'failed', x: number, y: number): SVGElement {
  const d = markerStyle === 'rejected' ? `M${x - 2.5} ${y - 2.5}l5 5m0 -5l-5 5` : `M${x} ${y - 4}v4m0 2.5v.5`;
  return createSvg('path', { class: `failure-icon ${markerStyle}`, d });
}

export const MARKER_STYLE_NAMES: Record<MarkerStyle, string> = {
  write: 'write',
  'logged-write': 'reported write',
  read: 'read',
  rejected: 'rejected (4xx)',
  failed: 'failed (5xx)',
  log: 'log line',
  'error-log': 'logged error',
  event: 'Event',
  'warning-event': 'warning Event',
  snapshot: 'collected object',
};

/** In legend order. */
export const MARKER_STYLES = Object.keys(MARKER_STYLE_NAMES).filter(
  (name): name is MarkerStyle => name in MARKER_STYLE_NAMES,
);

export function createIcon(name: MarkerStyle | Severity): SVGElement {
  const shapeElement = isShape(name) ? createGlyph(name, 7, 7) : createBar(name, 0.5, 2, 13, 10);
  return createSvg('svg', { class: 'icon', viewBox: '0 0 14 14', 'aria-hidden': 'true' }, shapeElement);
}

export function createBadge(severity: Severity, text: string = severity): HTMLElement {
  return createHtml('span', { class: `badge ${severity}` }, createIcon(severity), text);
}

/** Creates the fill patterns that the style sheet references. */
export function createFillPatterns(): SVGElement {
  const createPattern = (id: string, size: number, angle: number, d: string) =>
    createSvg(
      'pattern',
      { id, width: size, height: size, patternUnits: 'userSpaceOnUse', patternTransform: `rotate(${angle})` },
      createSvg('rect', { width: size, height: size }),
      createSvg('path', { d }),
    );
  const patternElements = [
    createPattern('rejected', 5, 45, 'M2.5 0v5'),
    createPattern('failed', 5, 45, 'M2.5 0v5M0 2.5h5'),
    createPattern('terminating', 7, -45, 'M3.5 0v7'),
    createPattern('bucket', 4, 0, 'M1.25 2h1.5'),
  ];
  return createSvg('svg', { class: 'offscreen', 'aria-hidden': 'true' }, createSvg('defs', {}, ...patternElements));
}
