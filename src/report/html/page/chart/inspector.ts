/** Describes the selected item and the location of its source record. */

import { formatCount, formatDuration, pluralize } from '../../../../util/format-text.ts';
import { getIntervalDuration, SECOND } from '../../../../util/time.ts';
import { formatLocation } from '../../../problem.ts';
import type { PageContext } from '../context.ts';
import { type Child, createFieldList, createHtml, createList, createMutedText } from '../dom.ts';
import { createBadge, createIcon, isShape, MARKER_STYLE_NAMES } from '../glyphs.ts';
import type { ChartItem, MarkItem, Track } from './layout.ts';

export function describeItem(item: ChartItem, tracks: readonly Track[], context: PageContext): Child[] {
  if (item.kind === 'mark') return describeMark(item, findPreviousSimilarMark(item, tracks), context);
  const duration = getIntervalDuration(item);
  const timeFields = createFieldList('pairs', [
    ['When', context.clock.formatRange(item.from, item.to, duration < 10 * SECOND ? 'micro' : 'second')],
    ['For', duration > 0 && formatDuration(duration)],
  ]);
  if (item.kind === 'bucket') {
    const text = `${pluralize(item.count, 'mark')} bucketed to keep this file small, ${formatCount(item.errors)} of them failures`;
    return [createHtml('p', {}, text), timeFields];
  }
  const finding = context.findings.get(item.finding ?? '');
  if (finding === undefined) return [createHtml('p', {}, item.text), timeFields];
  const link = createHtml('a', { href: `#${finding.id}` }, finding.summary);
  return [createHtml('p', {}, createBadge(finding.severity), ' ', link), timeFields];
}

/** Returns the previous mark with the same label in the same lane. */
function findPreviousSimilarMark(mark: MarkItem, tracks: readonly Track[]): ChartItem | undefined {
  const items = tracks.find((track) => track.items.includes(mark))?.items ?? [];
  const isSimilar = (other: ChartItem) =>
    other.kind === 'mark' && (other.label || other.text) === (mark.label || mark.text);
  // Stop at a bucket, which may contain the previous mark.
  const nearest = items.slice(0, items.indexOf(mark)).findLast((other) => other.kind === 'bucket' || isSimilar(other));
  return nearest?.kind === 'mark' ? nearest : undefined;
}

function describeMark(mark: MarkItem, previous: ChartItem | undefined, { clock }: PageContext): Child[] {
  const { markerStyle, file } = mark;
  const nameStart = file.lastIndexOf('/') + 1;
  const duration = getIntervalDuration(mark);
  const createCode = (...children: Child[]) => createHtml('code', {}, ...children);
  const styleName = createHtml('span', { class: 'offscreen' }, MARKER_STYLE_NAMES[markerStyle]);
  return [
    createHtml('p', { class: 'quoted' }, createIcon(markerStyle), styleName, mark.text),
    createList(mark.changes, 'plain fields'),
    createFieldList('pairs', [
      ['Time', createCode(clock.formatDateTime(mark.from, 'micro'))],
      [isShape(markerStyle) ? 'Repeated for' : 'Took', duration > 0 && formatDuration(duration)],
      ['Since the previous', previous && formatDuration(mark.from - previous.from)],
      ['Audit ID', mark.auditID && createCode(mark.auditID)],
      ['In', mark.input !== file && createCode(mark.input)],
      ['File', createCode(createMutedText(file.slice(0, nameStart)), formatLocation(file.slice(nameStart), mark.line))],
    ]),
  ];
}
