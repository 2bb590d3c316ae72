import { parseServiceAccount } from '../../../kubernetes/actor.ts';
import { formatCount, pluralize } from '../../../util/format-text.ts';
import type { BusiestActors, ChangeLine, Problem, ReportPage } from '../data.ts';
import { capitalize } from './cards.ts';
import { Chart } from './chart/chart.ts';
import type { PageContext } from './context.ts';
import {
  type Child,
  createFieldList,
  createHtml,
  createList,
  createMutedText,
  createTable,
  renderProse,
} from './dom.ts';
import { showFindings } from './findings.ts';
import { createBadge } from './glyphs.ts';
import { showPageLayout } from './header.ts';

export function showReport(data: ReportPage, context: PageContext): void {
  const totals = data.totals.map(({ severity, text }) => createBadge(severity, `${text} `));
  const lead = [...data.lead];
  const title = totals.length > 0 ? totals : lead.splice(0, 1).map(capitalize);
  const heading = createHtml('h1', { class: 'totals' }, ...title);
  const lines = lead.map((line) => createHtml('p', { class: 'lead' }, line));
  const main = showPageLayout(data, heading, ...lines, createHtml('p', { class: 'scope' }, capitalize(data.scope)));
  showSummary(main, data, context);
  showOverview(main, data, context);
  showFindings(main, data, context);
}

/** Renders one line per problem and the list of changes, like the start of the terminal report. */
function showSummary(main: HTMLElement, { sections, changes, otherChanges }: ReportPage, { clock }: PageContext): void {
  const parts: Child[] = sections.flatMap(({ title, problems, more: omittedCount }) => [
    createHtml('h2', {}, title),
    createHtml('ol', { class: 'problems' }, ...problems.map(renderProblemItem)),
    omittedCount > 0 && createHtml('p', { class: 'footnote' }, `and ${pluralize(omittedCount, 'more problem')} below`),
  ]);
  if (changes.length + otherChanges.length > 0)
    parts.push(createHtml('h2', {}, 'What changed ', createMutedText(`(${clock.zone})`)), renderChangeList(changes));
  if (otherChanges.length > 0) {
    const label = pluralize(otherChanges.length, changes.length > 0 ? 'other change' : 'earlier change');
    const summary = createHtml('summary', { class: 'footnote' }, label);
    parts.push(createHtml('details', {}, summary, renderChangeList(otherChanges)));
  }
  if (parts.length > 0) main.append(createHtml('section', { class: 'panel summary-panel' }, ...parts));
}

function renderProblemItem({ number, links, omittedCount }: Problem): HTMLElement {
  const lines = links.map(({ id, headline, rule, severity, depth }) => {
    const link = createHtml('a', { href: `#${id}` }, ...renderProse(headline));
    const attributes = { class: depth > 0 ? 'symptom' : null };
    const line = createHtml('p', attributes, createBadge(severity), link, createMutedText(rule));
    line.style.setProperty('--depth', String(Math.min(depth, 5)));
    return line;
  });
  const omittedNote =
    omittedCount > 0 && createHtml('p', { class: 'footnote' }, `and ${pluralize(omittedCount, 'more symptom')}`);
  return createHtml('li', {}, createMutedText(String(number)), createHtml('div', {}, ...lines, omittedNote));
}

function renderChangeList(changes: readonly ChangeLine[]): HTMLElement {
  return createFieldList(
    'changes',
    changes.map(({ when, summary }) => [when, ...renderProse(summary).filter(Boolean)]),
  );
}

function showOverview(parent: HTMLElement, data: ReportPage, context: PageContext): void {
  const section = createHtml('section', { id: 'overview' }, createHtml('h2', {}, 'Overview'));
  parent.append(section);
  if (data.overview !== null) {
    const panel = createHtml('div', { class: 'panel' });
    section.append(panel);
    new Chart(panel, data.overview, 'Findings, changes, rates and coverage over time', context);
  }
  const lists = data.caveats.flatMap(({ title, items }) => [createHtml('h3', {}, title), createList(items, 'plain')]);
  const caveats = lists.length > 0 && createHtml('div', { class: 'caveats' }, ...lists);
  section.append(createHtml('div', { class: 'columns' }, renderBusiestTable(data.busiest), caveats));
}

function renderBusiestTable({ by, actors }: BusiestActors): Child {
  const maxCount = actors[0]?.count;
  if (maxCount === undefined) return null;
  const rows = actors.map(({ user, namespace, pod, count, errors }) => {
    const shareBar = createHtml('span', { class: 'share' });
    shareBar.style.width = `${(100 * count) / maxCount}%`;
    const { name, namespace: actorNamespace } = parseServiceAccount(user) ?? { name: pod ?? user, namespace };
    const title = user ?? `${namespace}/${pod}`;
    const actorCell = createHtml('span', { title }, name ?? 'unknown', ' ', createMutedText(actorNamespace));
    return [actorCell, shareBar, formatCount(count), errors > 0 ? formatCount(errors) : createMutedText('0')];
  });
  const headings =
    by === 'requests' ? ['Busiest actors', '', 'Requests', 'Failed'] : ['Busiest pods', '', 'Log lines', 'Errors'];
  return createTable('busiest', headings, rows);
}
