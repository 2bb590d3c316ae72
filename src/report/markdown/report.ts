/** Renders the report as Markdown, for a bug report or a CI job summary. */

import { formatObjectReference, type ObjectKey } from '../../kubernetes/object.ts';
import type { Coverage, Evidence, Finding, Report } from '../../kubernetes/report.ts';
import { pluralize } from '../../util/format-text.ts';
import type { RenderOptions } from '../formats.ts';
import { type ChainLink, MAX_INDENT_DEPTH } from '../messages/chains.ts';
import { describeCoverage } from '../messages/coverage.ts';
import { selectKeyRows } from '../messages/evidence.ts';
import {
  countBySeverity,
  describeAccepted,
  describeNoFindings,
  formatFindingSubject,
  getOverviewLabel,
  listFindingAnnotations,
  listFindingTags,
  selectDetailedFindings,
  selectVisibleFindings,
} from '../messages/findings.ts';
import { buildReportSummary, type ReportSummary, type SummaryEntry } from '../messages/report-summary.ts';
import { parseReportTime } from '../messages/times.ts';
import { formatLocation, selectProblems } from '../problem.ts';
import { FileNames } from '../text/file-names.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import { escapeMarkdown, formatCodeBlock, formatCodeSpan, formatMarkdownProse, formatMarkdownTable } from './escape.ts';

/** Lists are limited because comments and job summaries have a size limit. */
const MAX_ITEM_COUNT = 10;

export function renderMarkdown(report: Report, options: RenderOptions): string {
  const { findings, coverage } = report;
  const visibleFindings = selectVisibleFindings(findings, options);
  const detailedFindings = selectDetailedFindings(visibleFindings, options);
  const reportSummary = buildReportSummary(report, visibleFindings, options.terminal.clock, options.all);
  const visibleSet = new Set(visibleFindings);
  const notes = findings.filter((finding) => !visibleSet.has(finding));
  const files = new FileNames(findings.flatMap(({ evidence }) => evidence));
  const links = reportSummary.sections.flatMap(({ entries }) => entries.flatMap(({ chain }) => chain));
  const detailedLinks = links.filter(({ finding }) => detailedFindings.has(finding));
  return joinBlocks([
    `## inquest: ${formatVerdict(report)}`,
    ...reportSummary.health.map(formatMarkdownProse),
    ...(visibleFindings.length > 1 ? renderProblemBlocks(reportSummary) : []),
    ...renderChangeBlocks(reportSummary, options),
    ...detailedLinks.flatMap((link) => renderFindingBlocks(link, report, files, options)),
    ...(notes.length === 0 ? [] : ['### Notes', formatBulletList(notes.map(renderNoteItem), options)]),
    '### Coverage',
    renderCoverageList(coverage, options),
  ]);
}

/** Renders a single finding as it would appear in the report. */
export function renderFindingMarkdown(finding: Finding, report: Report, options: RenderOptions): string {
  return joinBlocks(renderFindingBlocks({ finding, depth: 0 }, report, new FileNames(finding.evidence), options));
}

export const joinBlocks = (blocks: readonly string[]): string => `${blocks.filter(Boolean).join('\n\n')}\n`;

export function formatAnnotation({ label, text }: { label: string; text: string }): string {
  return `**${label}:** ${formatMarkdownProse(text)}`;
}

export function formatObjectList(objects: readonly ObjectKey[], options: Pick<RenderOptions, 'all'>): string {
  return formatBulletList(objects.map(formatObjectReference).map(formatCodeSpan), options);
}

export function formatSubjectSuffix(finding: Pick<Finding, 'objects'>): string {
  const subject = formatFindingSubject(finding);
  return subject && ` on ${formatCodeSpan(subject)}`;
}

function formatVerdict(report: Report): string {
  if (report.findings.length === 0) return describeNoFindings(report);
  const counts = countBySeverity(report.findings).map(({ text }) => text);
  const accepted = describeAccepted(report.findings);
  return counts.join(', ') + (accepted && ` (${accepted})`);
}

export function formatBulletList(items: readonly string[], { all }: Pick<RenderOptions, 'all'>): string {
  const isTruncated = !all && items.length > MAX_ITEM_COUNT + 1;
  const visibleItems = isTruncated
    ? [...items.slice(0, MAX_ITEM_COUNT), `and ${pluralize(items.length - MAX_ITEM_COUNT, 'other')}`]
    : items;
  return visibleItems.map((item) => `- ${item}`).join('\n');
}

function renderProblemBlocks({ sections }: ReportSummary): string[] {
  const renderItems = ({ number, chain }: SummaryEntry) =>
    chain.map(({ finding, depth }) => {
      const marker = `${number}. `;
      const prefix =
        depth === 0 ? `${number}.` : `${' '.repeat(marker.length + 2 * (Math.min(depth, MAX_INDENT_DEPTH) - 1))}-`;
      return `${prefix} **${finding.severity}:** ${escapeMarkdown(finding.headline)} (${formatCodeSpan(getOverviewLabel(finding))})`;
    });
  return sections.flatMap(({ title, entries }) => [`**${title}**`, entries.flatMap(renderItems).join('\n')]);
}

function renderChangeBlocks({ changes, otherChanges }: ReportSummary, { terminal }: RenderOptions): string[] {
  if (changes.length === 0) return [];
  const items = changes.map(({ when, change }) => `${escapeMarkdown(when)}: ${escapeMarkdown(change.summary)}`);
  const omittedNote = otherChanges > 0 ? [`and ${pluralize(otherChanges, 'other change')}`] : [];
  return [
    `**What changed** (${escapeMarkdown(terminal.clock.zone)})`,
    formatBulletList([...items, ...omittedNote], { all: true }),
  ];
}

function renderFindingBlocks(link: ChainLink, report: Report, files: FileNames, options: RenderOptions): string[] {
  const { finding, depth } = link;
  const { severity, rule, summary, objects, evidence, next } = finding;
  const rows = options.all ? evidence : selectKeyRows(finding);
  const omittedCount = evidence.length - rows.length;
  return [
    `${depth === 0 ? '###' : '#### Symptom,'} ${severity}: ${rule}${formatSubjectSuffix(finding)}`,
    `${formatMarkdownProse(summary)} _(${listFindingTags(finding).join(', ')})_`,
    objects.length > 1 ? formatObjectList(objects, options) : '',
    rows.length > 0 ? renderEvidenceTable(rows, files, options.terminal.clock) : '',
    omittedCount > 0 ? `_${pluralize(omittedCount, 'more row')} in the JSON report._` : '',
    formatBulletList(listFindingAnnotations(finding, report).map(formatAnnotation), { all: true }),
    formatCodeBlock(next, 'sh'),
  ];
}

function renderEvidenceTable(evidence: readonly Evidence[], files: FileNames, clock: TimeFormatter): string {
  const rows = evidence.map((row) => {
    const time = parseReportTime(row.time);
    const auditID = row.auditID === null ? '' : `, audit ID ${formatCodeSpan(row.auditID)}`;
    const location = formatCodeSpan(formatLocation(files.getShortName(row), row.line)) + auditID;
    return [time === null ? '' : clock.formatDateTime(time, 'micro'), row.kind, escapeMarkdown(row.text), location];
  });
  return formatMarkdownTable([`Time (${escapeMarkdown(clock.zone)})`, 'Kind', 'What', 'Where'], rows);
}

function renderNoteItem(finding: Finding): string {
  return `**${finding.rule}**${formatSubjectSuffix(finding)}: ${formatMarkdownProse(finding.summary)}`;
}

function renderCoverageList(coverage: Coverage, options: RenderOptions): string {
  const facts = describeCoverage(coverage, options.terminal.clock).map(formatMarkdownProse);
  const problems = selectProblems(coverage.problems, Infinity);
  // The list is truncated only if every omitted problem is a parse error.
  const all = options.all || problems[MAX_ITEM_COUNT]?.kind !== undefined;
  const errors = problems.map(
    ({ file, line, message }) =>
      `**input error:** ${formatCodeSpan(formatLocation(file, line))}: ${formatMarkdownProse(message)}`,
  );
  return [formatBulletList(facts, { all: true }), formatBulletList(errors, { all })].filter(Boolean).join('\n');
}
