import { formatObjectReference } from '../../../kubernetes/object.ts';
import { SEVERITIES } from '../../../kubernetes/report.ts';
import { formatCount } from '../../../util/format-text.ts';
import type { FindingCardData, ReportPage } from '../data.ts';
import { type CardContent, showCards } from './cards.ts';
import { Chart } from './chart/chart.ts';
import { renderLocationCell, renderTimeCell } from './citation.ts';
import type { PageContext } from './context.ts';
import {
  type Child,
  createButton,
  createFieldList,
  createHtml,
  createList,
  createMutedText,
  createTable,
  renderProse,
} from './dom.ts';
import { createBadge, createIcon } from './glyphs.ts';

/** Later cards start collapsed to their summaries. */
const MAX_EXPANDED_CARD_COUNT = 30;

const SELECT_FILTERS = [
  { name: 'Severity', allLabel: 'All severities', order: SEVERITIES },
  { name: 'Rule', allLabel: 'All rules' },
  { name: 'Namespace', allLabel: 'All namespaces' },
];

export function showFindings(main: HTMLElement, { findings, truncationNote }: ReportPage, context: PageContext): void {
  const contents = findings.map((finding, rank) => createCardContent(finding, rank, context));
  showCards(main, { noun: 'finding', contents, choices: SELECT_FILTERS, truncationNote });
}

function createCardContent(finding: FindingCardData, rank: number, context: PageContext): CardContent {
  const { id, severity, rule, headline } = finding;
  return {
    id,
    depth: finding.depth,
    isOpen: rank < (severity === 'info' ? 3 : MAX_EXPANDED_CARD_COUNT),
    heading: renderHeading(finding, context),
    entry: [
      createIcon(severity),
      createHtml('span', { class: 'offscreen' }, severity),
      createHtml('span', { title: headline }, createHtml('b', {}, rule), createHtml('span', {}, headline)),
    ],
    values: { Severity: [severity], Rule: [rule], Namespace: finding.namespaces },
    getSearchTexts: () => [
      id,
      headline,
      finding.summary,
      ...finding.tags,
      ...finding.annotations.map(({ text }) => text),
      ...finding.facts.flatMap(({ values }) => values),
      ...finding.evidence.flatMap(({ text, location, auditID }) => [text, location, auditID]),
    ],
    fillBody(body) {
      const chart = finding.chart && new Chart(body, finding.chart, `Chart of ${rule}`, context);
      body.append(...renderFindingDetails(finding, chart, context));
    },
  };
}

function renderHeading(finding: FindingCardData, { clock }: PageContext): Child[] {
  const { number, depth, severity, rule, object, moreObjects, summary, interval } = finding;
  const moreObjectsLabel = createMutedText(moreObjects > 0 && ` and ${formatCount(moreObjects)} more`);
  const subject = object && createHtml('span', { class: 'subject' }, formatObjectReference(object), moreObjectsLabel);
  const problemLabel = number !== null && createMutedText(depth === 0 ? `${number} ` : `symptom in ${number} `);
  const tags = finding.tags.map((tag) => createHtml('span', { class: 'tag' }, tag));
  return [
    createHtml('h3', {}, problemLabel, createBadge(severity), ' ', createHtml('span', {}, rule), ' ', subject),
    createHtml('p', { class: 'description' }, ...renderProse(summary)),
    createHtml('p', { class: 'when' }, ...tags, interval && clock.formatRange(interval.from, interval.to, 'second')),
  ];
}

/** Renders the content below a finding's chart: notes, help and the evidence table. */
function renderFindingDetails(finding: FindingCardData, chart: Chart | null, context: PageContext): HTMLElement[] {
  const { id, causedBy, annotations, evidence, facts } = finding;
  const advice = createFieldList('annotations', [
    ...annotations.map(({ label, text }): [string, Child] => [
      label,
      label === 'cause' ? createHtml('a', { href: `#${causedBy}` }, text) : createHtml('p', {}, ...renderProse(text)),
    ]),
    ['next', createHtml('code', { class: 'command' }, finding.next)],
  ]);
  const link = createHtml('a', { href: `#${id}`, 'aria-label': 'Link to this finding' }, `#${id}`);
  const actions = createHtml('div', { class: 'actions' }, link, createCopyButton('Copy as Markdown', finding.markdown));
  const rows = evidence.map((row) => [
    renderTimeCell(row, chart, context),
    row.kind,
    createHtml('div', {}, row.text, renderLocationCell(row)),
  ]);
  const evidenceDetails = createHtml(
    'details',
    { class: 'evidence' },
    createHtml('summary', {}, 'Evidence and facts'),
    rows.length > 0 && createTable('lines', [context.clock.zone, 'Kind', 'What and where'], rows),
    createFieldList(
      'pairs',
      facts.map(({ name, values }) => [name, values.length > 2 ? createList(values, 'values') : values.join(' and ')]),
    ),
  );
  expandWhenPrinting(evidenceDetails, context);
  return [advice, createHtml('div', { class: 'card-footer' }, actions, evidenceDetails)];
}

function expandWhenPrinting(details: HTMLDetailsElement, context: PageContext): void {
  let wasOpen = false;
  details.open = context.isPrinting();
  addEventListener('beforeprint', () => ([wasOpen, details.open] = [details.open, true]));
  addEventListener('afterprint', () => (details.open = wasOpen));
}

const CONFIRMATION_MS = 1600;

function createCopyButton(label: string, text: string): HTMLButtonElement {
  const showConfirmation = (isCopied: boolean) => {
    element.textContent = isCopied ? 'Copied' : 'Copying failed';
    setTimeout(() => (element.textContent = label), CONFIRMATION_MS);
  };
  const element = createButton(label, () => void copyToClipboard(text, element).then(showConfirmation), {
    'aria-live': 'polite',
  });
  return element;
}

async function copyToClipboard(text: string, focusedElement: HTMLElement): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The clipboard API is unavailable on a CI server that uses plain HTTP.
    const textArea = createHtml('textarea', { class: 'offscreen' });
    textArea.value = text;
    focusedElement.after(textArea);
    textArea.select();
    const isCopied = document.execCommand('copy');
    textArea.remove();
    focusedElement.focus();
    return isCopied;
  }
}
