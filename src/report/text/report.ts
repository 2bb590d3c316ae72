/** The terminal report: the summary, each problem in detail, and a footer on coverage. */

import type { Coverage, Finding, Report } from '../../kubernetes/report.ts';
import { formatDuration, pluralize } from '../../util/format-text.ts';
import type { RenderOptions } from '../formats.ts';
import type { ChainLink } from '../messages/chains.ts';
import { describeCoveredRange, describeRecordCounts } from '../messages/coverage.ts';
import {
  countBySeverity,
  describeAccepted,
  describeNoFindings,
  describeRules,
  getOverviewLabel,
  selectDetailedFindings,
  selectVisibleFindings,
} from '../messages/findings.ts';
import { buildReportSummary, type ReportSummary, type SummaryEntry } from '../messages/report-summary.ts';
import { describeProblem, selectProblems } from '../problem.ts';
import { sanitize } from '../sanitize.ts';
import type { Colorizer } from '../terminal/style.ts';
import { MAX_LINE_WIDTH, type Terminal, wrapProse } from '../terminal/terminal.ts';
import { getDisplayWidth, getMaxWidth, wrapWithHangingIndent } from '../terminal/width.ts';
import { FileNames } from './file-names.ts';
import { renderFindingText } from './finding.ts';

/** Wider rows are hard to follow. */
const MAX_REPORT_WIDTH = 160;
const MAX_PROBLEM_COUNT = 5;

export function renderText(report: Report, baseOptions: RenderOptions): string {
  const terminal = { ...baseOptions.terminal, width: Math.min(baseOptions.terminal.width, MAX_REPORT_WIDTH) };
  const options = { ...baseOptions, terminal };
  const { findings, coverage } = report;
  const visibleFindings = selectVisibleFindings(findings, options);
  const detailedFindings = selectDetailedFindings(visibleFindings, options);
  const reportSummary = buildReportSummary(report, visibleFindings, terminal.clock, options.all);
  const files = new FileNames(findings.flatMap(({ evidence }) => evidence));
  // A problem list with a single entry would only duplicate the details.
  const hasProblemList = visibleFindings.length > 1 || reportSummary.changes.length > 0;
  const entries = reportSummary.sections.flatMap((section) => section.entries);
  const details = entries.flatMap(({ number, chain }) => {
    const [first, ...rest] = chain
      .filter(({ finding }) => detailedFindings.has(finding))
      .map(({ finding }) => renderFindingText(finding, report, files, options));
    const divider = terminal.style.dim(`── ${number} `.padEnd(Math.min(terminal.width, MAX_LINE_WIDTH), '─'));
    return first === undefined ? [] : [hasProblemList ? [divider, ...first] : first, ...rest];
  });
  const problemLines = hasProblemList ? renderProblemLines(reportSummary, terminal, options.all) : [];
  const blocks = [
    reportSummary.health.flatMap((line) => renderColorized(line, terminal.style.bold, terminal)),
    [...problemLines, ...renderPlannedChangeLines(reportSummary, terminal)],
    ...details,
    [...renderVerdictLines(report, detailedFindings, terminal), ...renderCoverageLines(coverage, options)],
  ];
  return `${blocks.flatMap((lines) => (lines.length === 0 ? [] : lines.join('\n'))).join('\n\n')}\n`;
}

function renderColorized(text: string | null, colorize: Colorizer, terminal: Terminal): string[] {
  return text === null ? [] : wrapProse('', text, terminal).map((line) => colorize(line));
}

function renderVerdictLines(report: Report, detailedFindings: ReadonlySet<Finding>, terminal: Terminal): string[] {
  const { findings, rules } = report;
  const { style } = terminal;
  if (findings.length === 0) {
    const colorize = rules.some(({ checked }) => checked) ? style.success : style.warning;
    return renderColorized(describeNoFindings(report), (line) => style.bold(colorize(line)), terminal);
  }
  const counts = countBySeverity(findings);
  const hidden = describeHidden(findings.filter((finding) => !detailedFindings.has(finding)));
  const accepted = describeAccepted(findings);
  const verdict = counts.map(({ text }) => text).join(', ') + hidden + (accepted && `; of these, ${accepted}`);
  const colorizeCounts = (line: string) =>
    counts.reduce((result, { severity, text }) => result.replace(text, style.bold(style[severity](text))), line);
  return renderColorized(verdict, colorizeCounts, terminal);
}

function describeHidden(hidden: readonly Finding[]): string {
  if (hidden.length === 0) return '';
  const areAllNotes = hidden.every(({ severity }) => severity === 'info');
  const prefix = areAllNotes ? '' : `${hidden.length} not shown in full: `;
  return ` (${prefix}${describeRules(hidden)}; --all shows ${hidden.length === 1 ? 'it' : 'them'})`;
}

function renderCoverageLines(coverage: Coverage, { terminal, elapsed, all }: RenderOptions): string[] {
  const { style, clock } = terminal;
  const elapsedText = elapsed === null ? '' : ` in ${formatDuration(elapsed)}`;
  const problems = selectProblems(coverage.problems, all ? Infinity : MAX_PROBLEM_COUNT);
  const omittedCount = coverage.problems.length - problems.length;
  const files = new FileNames(problems);
  const parseErrorLines = [
    ...problems.map((problem) => describeProblem({ ...problem, file: files.getShortName(problem) })),
    ...(omittedCount > 0 ? [`${pluralize(omittedCount, 'more input error')} (--all lists them)`] : []),
  ];
  return [
    ...renderColorized(describeRecordCounts(coverage) + elapsedText, style.dim, terminal),
    ...renderColorized(describeCoveredRange(coverage, clock), style.dim, terminal),
    ...parseErrorLines.flatMap((text) => wrapProse(`${style.warning('input error:')} `, text, terminal)),
    ...coverage.notes.flatMap((note) => wrapProse(`${style.bold('note:')} `, note, terminal)),
  ];
}

const MAX_ENTRY_COUNT = 20;
const MAX_LINK_COUNT = 8;
const SEVERITY_WIDTH = 'warning'.length;
/** Rule names are omitted if they would leave less than this width for the headline. */
const MIN_HEADLINE_WIDTH = 50;

function renderProblemLines({ sections }: ReportSummary, terminal: Terminal, all: boolean): string[] {
  const { style } = terminal;
  const entries = sections.flatMap((section) => section.entries);
  const digits = String(entries.length).length;
  const ruleWidth = getMaxWidth(entries.flatMap(({ chain }) => chain.map(({ finding }) => getOverviewLabel(finding))));
  const margin = ' '.repeat(digits + SEVERITY_WIDTH + 6);
  const width = Math.min(terminal.width, MAX_LINE_WIDTH + ruleWidth);
  const showsRuleNames = width - margin.length - ruleWidth >= MIN_HEADLINE_WIDTH;
  const availableWidth = showsRuleNames ? width - ruleWidth - 2 : width;
  const renderLink = ({ finding, depth }: ChainLink, number: number) => {
    const label = style[finding.severity](finding.severity.padEnd(SEVERITY_WIDTH));
    const branch = depth === 0 ? '' : `${'  '.repeat(Math.min(depth - 1, 4))}${style.dim('└')} `;
    const prefix = `  ${String(depth === 0 ? number : '').padStart(digits)}  ${label}  ${branch}`;
    const [first = '', ...rest] = wrapWithHangingIndent(prefix, sanitize(finding.headline), availableWidth);
    const rule = `${' '.repeat(Math.max(0, availableWidth - getDisplayWidth(first)))}  ${style.dim(sanitize(getOverviewLabel(finding)))}`;
    return [showsRuleNames ? first + rule : first, ...rest];
  };
  const renderEntry = ({ number, chain }: SummaryEntry) => {
    const links = all ? chain : chain.slice(0, MAX_LINK_COUNT);
    const omittedNote = renderOmittedNote(chain.length - links.length, 'more symptom', terminal, margin);
    return [...links.flatMap((link) => renderLink(link, number)), ...omittedNote];
  };
  return sections.flatMap((section) => {
    const visibleEntries = all ? section.entries : section.entries.slice(0, MAX_ENTRY_COUNT);
    const omittedNote = renderOmittedNote(section.entries.length - visibleEntries.length, 'more problem', terminal);
    return [style.bold(section.title), ...visibleEntries.flatMap(renderEntry), ...omittedNote];
  });
}

function renderPlannedChangeLines({ changes, otherChanges }: ReportSummary, terminal: Terminal): string[] {
  if (changes.length === 0) return [];
  const { style, width, clock } = terminal;
  const whenWidth = Math.min(getMaxWidth(changes.map(({ when }) => when)), width / 3);
  return [
    `${style.bold('What changed')} ${style.dim(`(${clock.zone})`)}`,
    ...changes.flatMap(({ when, change }) =>
      when.length > whenWidth
        ? wrapProse('  ', `${when}  ${change.summary}`, terminal)
        : wrapProse(`  ${style.dim(when.padEnd(whenWidth))}  `, change.summary, terminal),
    ),
    ...renderOmittedNote(otherChanges, 'other change', terminal),
  ];
}

function renderOmittedNote(count: number, noun: string, { style, width }: Terminal, margin = '  '): string[] {
  if (count === 0) return [];
  return wrapWithHangingIndent(margin, `… and ${pluralize(count, noun)} (--all lists them)`, width).map(style.dim);
}
