/** The HTML report of an analysis. */
import { formatObjectReference } from '../../kubernetes/object.ts';
import type { Finding, Report } from '../../kubernetes/report.ts';
import { formatCount, formatList, pluralize, truncateMiddle } from '../../util/format-text.ts';
import type { Analysis, RenderOptions } from '../formats.ts';
import { formatCodeSpan } from '../markdown/escape.ts';
import { renderFindingMarkdown } from '../markdown/report.ts';
import { buildChains } from '../messages/chains.ts';
import { describeCoveredRange, describeRecordCounts } from '../messages/coverage.ts';
import {
  countBySeverity,
  describeAccepted,
  describeNoFindings,
  getOverviewLabel,
  listFindingAnnotations,
  listFindingTags,
  selectVisibleFindings,
} from '../messages/findings.ts';
import { buildReportSummary, type SummaryEntry } from '../messages/report-summary.ts';
import { describeProblem } from '../problem.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import { limitList, renderWithinBudget, truncateStrings } from './budget.ts';
import { buildFindingChart } from './chart/finding.ts';
import { RecordFinder } from './chart/records.ts';
import { createCitationFactory } from './citations.ts';
import type { ChangeLine, FindingCardData, Problem } from './data.ts';
import { renderDocument } from './document.ts';
import { parseReportInterval } from './intervals.ts';
import { buildOverviewChart, createFindingRows, findBusiestActors } from './overview.ts';
import { createFixedZoneFormatter, getFixedZone } from './zone.ts';

const MAX_LIST_ITEM_COUNT = 60;
const MAX_NAMESPACE_COUNT = 300;
/** The size limit of a GitHub comment. */
const MAX_MARKDOWN_LENGTH = 65_000;

export async function renderHtml(analysis: Analysis, options: RenderOptions): Promise<string> {
  const { report, maskSecrets, unmaskedFindings } = analysis;
  const cluster = await analysis.loadCluster();
  const citedRecords = await analysis.loadCitedRecords();
  const zone = getFixedZone(options.terminal.clock, cluster.span);
  const clock = createFixedZoneFormatter(zone);
  const finder = new RecordFinder(cluster);
  const { health, orderedFindings, ...pageSummary } = buildPageSummary(report, options, clock);
  const ranks = new Map(report.findings.map((finding, rank) => [finding, rank]));
  const markdownOptions = { ...options, all: true, terminal: { ...options.terminal, clock } };
  const frame = truncateStrings({
    toolVersion: report.toolVersion,
    zone,
    ...buildHeading(report, health, clock),
    ...pageSummary,
    ...maskSecrets({
      inputs: limitList(cluster.inputs, 3),
      overview: buildOverviewChart(report, cluster),
      busiest: findBusiestActors(cluster),
    }),
  });
  const findings = renderWithinBudget(orderedFindings, frame, (entry, markBudget) => {
    const finding = unmaskedFindings[ranks.get(entry.finding) ?? -1] ?? entry.finding;
    const chartData = buildFindingChart(finder, finding, citedRecords.get(finding.id) ?? [], markBudget);
    const markdown = renderCardMarkdown(entry.finding, report, markdownOptions);
    return { ...truncateStrings({ ...buildCardText(entry, report), chart: maskSecrets(chartData) }), markdown };
  });
  frame.overview?.rows.unshift(...createFindingRows(findings));
  const omittedCount = report.findings.length - findings.length;
  const truncationNote =
    omittedCount === 0
      ? null
      : `The last ${pluralize(omittedCount, 'finding')} did not fit in this file; \`-o json\` has them all.`;
  return renderDocument({ page: 'report', ...frame, findings, truncationNote });
}

function buildHeading(report: Report, health: string[], clock: TimeFormatter) {
  const { findings, coverage } = report;
  const verdict = findings.length === 0 ? describeNoFindings(report) : describeAccepted(findings);
  const parseErrorText = coverage.problems.length > 0 && pluralize(coverage.problems.length, 'input error');
  const lists = [
    { title: 'Input errors', items: limitList(coverage.problems.map(describeProblem), MAX_LIST_ITEM_COUNT) },
    { title: 'About the evidence', items: limitList(coverage.notes, MAX_LIST_ITEM_COUNT) },
  ];
  const scope = [describeRecordCounts(coverage), describeCoveredRange(coverage, clock), parseErrorText];
  return {
    totals: countBySeverity(findings),
    lead: [verdict, ...health].filter(Boolean),
    scope: scope.filter(Boolean).join('; '),
    caveats: lists.filter(({ items }) => items.length > 0),
  };
}

/** Includes everything that the card shows, for a reader who sees only the pasted text. */
function renderCardMarkdown(finding: Finding, report: Report, options: RenderOptions): string {
  const facts = listFacts(finding).flatMap(({ name, values }) =>
    name === 'objects' || values.length === 0 ? [] : `${name}: ${formatList(values.map(formatCodeSpan))}`,
  );
  const footer = `Finding ${formatCodeSpan(finding.id)} of inquest ${report.toolVersion}; ${facts.join('; ')}`;
  return truncateMiddle(`${renderFindingMarkdown(finding, report, options)}\n${footer}\n`, MAX_MARKDOWN_LENGTH);
}

function listFacts({ objects, actors, count, facts }: Finding): FindingCardData['facts'] {
  const actorNames = actors.map(({ user, pod }) => (user && pod ? `${user} (${pod})` : (user ?? pod ?? '')));
  const objectNames = objects.map(formatObjectReference);
  const values = { objects: objectNames, actors: actorNames, count: formatCount(count), ...facts };
  return Object.entries(values).map(([name, value]) => ({
    name,
    values: limitList([value ?? []].flat().map(String), MAX_LIST_ITEM_COUNT),
  }));
}

function buildCardText({ finding, number, depth }: OrderedFinding, report: Report) {
  const { id, rule, severity, headline, summary, objects, actors, causedBy, evidence, next } = finding;
  const namespaces = new Set([...objects, ...actors].flatMap(({ namespace }) => namespace || []));
  const createCitation = createCitationFactory(evidence);
  return {
    id,
    rule,
    severity,
    headline,
    summary,
    number,
    depth,
    causedBy,
    next,
    interval: parseReportInterval(finding.firstSeen, finding.lastSeen),
    object: objects[0] ?? null,
    moreObjects: Math.max(0, objects.length - 1),
    namespaces: [...namespaces].slice(0, MAX_NAMESPACE_COUNT),
    tags: listFindingTags(finding),
    annotations: listFindingAnnotations(finding, report),
    evidence: evidence.map((row) => createCitation(row, row.text)),
    facts: listFacts(finding),
  };
}

const MAX_PROBLEM_COUNT = 20;
const MAX_LINK_COUNT = 8;
const MAX_CHANGE_COUNT = 200;

type OrderedFinding = { finding: Finding } & Pick<FindingCardData, 'number' | 'depth'>;

/** Converts the report's summary to page data, and orders the findings to match, with the omitted notes last. */
function buildPageSummary(report: Report, options: RenderOptions, clock: TimeFormatter) {
  const visibleFindings = selectVisibleFindings(report.findings, options);
  const { health, sections, changes } = buildReportSummary(report, visibleFindings, clock, options.all);
  const [visibleSet, notableChanges] = [new Set(visibleFindings), new Set(changes.map(({ change }) => change))];
  const otherChanges = buildReportSummary(report, [], clock, true).changes.filter(
    ({ change }) => !notableChanges.has(change),
  );
  const toChangeLines = (changeEntries: typeof changes) =>
    changeEntries.slice(-MAX_CHANGE_COUNT).map(({ when, change }): ChangeLine => ({ when, summary: change.summary }));
  const noteChains = buildChains(report.findings.filter((finding) => !visibleSet.has(finding)));
  const noteEntries = noteChains.map((chain) => ({ number: null, chain }));
  const chains = [...sections.flatMap(({ entries }) => entries), ...noteEntries];
  return {
    health,
    sections: sections.map(({ title, entries }) => ({
      title,
      problems: entries.slice(0, MAX_PROBLEM_COUNT).map(toProblem),
      more: Math.max(0, entries.length - MAX_PROBLEM_COUNT),
    })),
    changes: toChangeLines(changes),
    otherChanges: toChangeLines(otherChanges),
    orderedFindings: chains.flatMap(({ number, chain }) => chain.map((link) => ({ ...link, number }))),
  };
}

function toProblem({ number, chain }: SummaryEntry): Problem {
  const links = chain.slice(0, MAX_LINK_COUNT).map(({ finding, depth }) => {
    const { id, headline, severity } = finding;
    return { id, headline, rule: getOverviewLabel(finding), severity, depth };
  });
  return { number, links, omittedCount: chain.length - links.length };
}
