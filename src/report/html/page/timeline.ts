import type { TimelineCardData, TimelinePage, TimelineRow } from '../data.ts';
import { showCards } from './cards.ts';
import { Chart } from './chart/chart.ts';
import { renderLocationCell, renderTimeCell } from './citation.ts';
import type { PageContext } from './context.ts';
import { type Child, createFieldList, createFootnote, createHtml, createTable, renderProse } from './dom.ts';
import { createBadge } from './glyphs.ts';
import { showPageLayout } from './header.ts';

/** With more objects than this, all cards start collapsed so that their headings form a list. */
const MAX_EXPANDED_CARD_COUNT = 3;

const SELECT_FILTERS = [
  { name: 'State', allLabel: 'All states' },
  { name: 'Rule', allLabel: 'Any finding or none' },
  { name: 'Namespace', allLabel: 'All namespaces' },
];

export function showTimeline(data: TimelinePage, context: PageContext): void {
  const { title, timelines, truncationNote } = data;
  const main = showPageLayout(data, createHtml('h1', {}, title));
  const [first, second] = timelines;
  if (first === undefined || second !== undefined) {
    const isOpen = timelines.length <= MAX_EXPANDED_CARD_COUNT;
    const contents = timelines.map((timeline, index) => ({ ...createCardContent(timeline, index, context), isOpen }));
    showCards(main, { noun: 'object', contents, choices: SELECT_FILTERS, truncationNote });
    return;
  }
  const panel = createHtml('div', { class: 'panel' });
  main.append(renderTimelineSummary(first), panel);
  showRows(panel, first, context);
}

function createCardContent(timeline: TimelineCardData, index: number, context: PageContext) {
  const { title, namespace, state, findings, annotations, rows } = timeline;
  const name = title.slice(Math.max(title.lastIndexOf('/'), title.indexOf(' ')) + 1);
  const subtitle = [state, namespace].filter(Boolean).join(' · ');
  return {
    id: `object-${index + 1}`,
    depth: 0,
    heading: [createHtml('h3', {}, title), renderTimelineSummary(timeline)],
    entry: [createHtml('span', { title }, createHtml('b', {}, name), createHtml('span', {}, subtitle))],
    values: {
      State: [state],
      Rule: [...new Set(findings.map(({ rule }) => rule))],
      Namespace: namespace ? [namespace] : [],
    },
    getSearchTexts: () => [
      title,
      ...findings.map(({ summary }) => summary),
      ...annotations.map(({ text }) => text),
      ...rows.flatMap(({ text, actor, details, auditID }) => [text, actor, auditID, ...details]),
    ],
    fillBody: (body: HTMLElement) => showRows(body, timeline, context),
  };
}

function renderTimelineSummary({ totals, findings, annotations }: TimelineCardData): HTMLElement {
  const descriptions = findings.map(({ severity, rule, summary }) => {
    const title = [createBadge(severity), ' ', createHtml('b', {}, rule), ' '];
    return createHtml('p', { class: 'description' }, ...title, ...renderProse(summary));
  });
  const scope = createHtml('p', { class: 'scope' }, totals);
  const fields = annotations.map(({ label, text }): [string, string] => [label, text]);
  const fieldList = createFieldList('annotations', fields);
  return createHtml('div', { class: 'timeline-summary' }, scope, ...descriptions, fieldList);
}

function showRows(parent: HTMLElement, timeline: TimelineCardData, context: PageContext): void {
  const chart = timeline.chart && new Chart(parent, timeline.chart, `Timeline of ${timeline.title}`, context);
  const rows = timeline.rows.map((row) => renderRowCells(row, chart, context));
  const table = rows.length > 0 && createTable('lines', [context.clock.zone, 'Gap', 'Took', 'What and where'], rows);
  parent.append(createHtml('div', {}, table, createFootnote(timeline.truncationNote)));
}

function renderRowCells(row: TimelineRow, chart: Chart | null, context: PageContext): Child[] {
  const { text, actor, newState, details, isFailure } = row;
  const tag = newState && createHtml('span', { class: 'tag' }, `→ ${newState}`);
  const action = createHtml('b', { class: isFailure ? 'failure' : null }, text);
  const description = createHtml('p', {}, action, ' ', actor, ' ', tag);
  const detailLines = details.map((detail) => createHtml('p', { class: 'secondary' }, detail));
  const detailsCell = createHtml('div', {}, description, ...detailLines, renderLocationCell(row));
  return [renderTimeCell(row, chart, context), row.gap, row.duration, detailsCell];
}
