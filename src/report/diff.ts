/** Renders the comparison of two reports as text, Markdown or JUnit XML. */

import { describeObject, formatObjectReference } from '../kubernetes/object.ts';
import { isIncompleteArchive } from '../kubernetes/source.ts';
import {
  type ComparedInput,
  type Comparison,
  DIFF_STATUSES,
  type DiffGate,
  type DiffStatus,
  type FindingChange,
  type Rate,
  shouldFailDiff,
} from '../policy/diff/comparison.ts';
import { describeConfig } from '../policy/summary.ts';
import { formatCount, formatDuration, pluralize } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import type { RenderOptions } from './formats.ts';
import { escapeMarkdown, formatMarkdownProse } from './markdown/escape.ts';
import {
  formatAnnotation,
  formatBulletList,
  formatObjectList,
  formatSubjectSuffix,
  joinBlocks,
} from './markdown/report.ts';
import { describeException, formatFindingSubject } from './messages/findings.ts';
import { describeRange } from './messages/times.ts';
import { describeProblem } from './problem.ts';
import { wrapProse } from './terminal/terminal.ts';
import { renderObjectLines } from './text/finding.ts';
import type { TimeFormatter } from './time-formatter.ts';
import { formatAttributes, formatTestSuite, formatTextElement } from './xml.ts';

export type DiffOptions = Omit<RenderOptions, 'elapsed'> & DiffGate;

const SIDES = ['before', 'after'] as const;

const describeStatus = (status: DiffStatus) => status.replace('-', ' ');

/** Returns text such as `old.json, a saved report of 2025-03-04 08:02 to 10:11 UTC`. */
function describeComparedInput({ input, kind, from, to }: ComparedInput, clock: TimeFormatter): string {
  const range = describeRange(from, to, clock);
  const details = kind === 'report' ? `a saved report${range === null ? '' : ` of ${range}`}` : range;
  return [input === '-' ? 'stdin' : input, details ?? []].flat().join(', ');
}

const MAX_PROBLEM_COUNT = 10;

/** One line for each parse error of `side`, up to `MAX_PROBLEM_COUNT` unless `all` is set. */
function describeProblems({ problems }: ComparedInput, { all }: DiffOptions): string[] {
  const ordered = problems.toSorted((a, b) => Number(a.kind === undefined) - Number(b.kind === undefined));
  const lines = (all ? ordered : ordered.slice(0, MAX_PROBLEM_COUNT)).map(describeProblem);
  const hiddenCount = problems.length - lines.length;
  return hiddenCount === 0 ? lines : [...lines, `and ${formatCount(hiddenCount)} more, which --all shows`];
}

/** Omits info-level entries unless `all` is set, they fail the run, or there are no others. */
function selectVisibleChanges({ findings }: Comparison, options: DiffOptions): FindingChange[] {
  if (options.all || findings.every(isNote)) return findings;
  return findings.filter((change) => !isNote(change) || shouldFailDiff(change, options));
}

function isNote({ severity, before }: FindingChange): boolean {
  return severity === 'info' && (before?.severity ?? 'info') === 'info';
}

/** Returns counts such as `1 new, 2 fixed` for the statuses that occur. */
function describeOutcome({ findings }: Comparison, visibleChanges: readonly FindingChange[]): string {
  if (findings.length === 0) return 'no findings on either side';
  const counts = DIFF_STATUSES.flatMap((status) => {
    const { length } = findings.filter((change) => change.status === status);
    return length === 0 ? [] : `${formatCount(length)} ${describeStatus(status)}`;
  });
  const hiddenCount = findings.length - visibleChanges.length;
  return counts.join(', ') + (hiddenCount === 0 ? '' : ` (with ${pluralize(hiddenCount, 'note')} that --all shows)`);
}

function listChangeAnnotations(change: FindingChange): { label: string; text: string }[] {
  const { status, summary, before, after, reason, partial, exception } = change;
  const unobservableText = `unknown: ${reason}`;
  const annotations = [
    { label: status === 'new' || status === 'persisting' ? 'now' : 'was', text: summary },
    { label: 'before', text: before === null ? unobservableText : describeRate(before, change) },
    { label: 'after', text: after === null ? unobservableText : describeRate(after, change) },
  ];
  const predicateText = before?.countIsOfAll || after?.countIsOfAll ? 'and the counts are' : 'is';
  if (partial)
    annotations.push({ label: 'note', text: `this is about some of its objects; the summary ${predicateText} of all` });
  if (exception !== null) annotations.push({ label: 'excepted', text: describeException(exception) });
  return annotations;
}

/** Returns text such as `36 in 60 min (36 an hour)`. */
function describeRate({ count, coveredSeconds, perHour, severity }: Rate, change: FindingChange): string {
  const time = coveredSeconds ? ` in ${formatDuration(coveredSeconds * SECOND)}` : '';
  if (severity === null) return `none${time}`;
  const hourlyRate =
    perHour === null ? '' : ` (${perHour < 10 ? Number(perHour.toPrecision(2)) : formatCount(perHour)} an hour)`;
  return formatCount(count) + time + hourlyRate + (severity === change.severity ? '' : `, at severity ${severity}`);
}

const LABEL_WIDTH = 'before:'.length;

export function renderDiffText(comparison: Comparison, options: DiffOptions): string {
  const { terminal } = options;
  const { style, clock } = terminal;
  const visibleChanges = selectVisibleChanges(comparison, options);
  const renderLabelled = (label: string, text: string) =>
    wrapProse(style.bold(`${label}:`) + ' '.repeat(LABEL_WIDTH - label.length), text, terminal);
  const renderProblem = (line: string) => wrapProse(`  ${style.warning('parse error:')} `, line, terminal);
  const inputLines = SIDES.flatMap((side) => [
    ...renderLabelled(side, describeComparedInput(comparison[side], clock)),
    ...describeProblems(comparison[side], options).flatMap(renderProblem),
  ]);
  const blocks = [
    [...inputLines, ...describeConfig(comparison.configuration).flatMap((note) => renderLabelled('note', note))],
    ...visibleChanges.map((change) => renderChangeLines(change, options)),
    wrapProse('', describeOutcome(comparison, visibleChanges), terminal).map(style.bold),
  ];
  return `${blocks.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}

function renderChangeLines(change: FindingChange, { terminal, all }: DiffOptions): string[] {
  const { status, severity, rule, objects } = change;
  const { style } = terminal;
  const colors = { new: style.error, persisting: style.warning, 'not-observable': style.info, fixed: style.success };
  return [
    ...wrapProse(`${style.bold(colors[status](describeStatus(status)))}  `, `${rule} (${severity})`, terminal),
    ...renderObjectLines(objects, terminal, all),
    ...listChangeAnnotations(change).flatMap(({ label, text }) =>
      wrapProse(`  ${style.bold(`${label}:`)}${' '.repeat(Math.max(LABEL_WIDTH - label.length, 1))}`, text, terminal),
    ),
  ];
}

export function renderDiffMarkdown(comparison: Comparison, options: DiffOptions): string {
  const visibleChanges = selectVisibleChanges(comparison, options);
  const inputLines = SIDES.map(
    (side) => `**${side}:** ${escapeMarkdown(describeComparedInput(comparison[side], options.terminal.clock))}`,
  );
  const blocks = [
    `## inquest diff: ${describeOutcome(comparison, visibleChanges)}`,
    formatBulletList([...inputLines, ...describeConfig(comparison.configuration).map(formatMarkdownProse)], options),
    ...SIDES.flatMap((side) => {
      const lines = describeProblems(comparison[side], options).map(escapeMarkdown);
      return lines.length === 0 ? [] : [`### Parse errors (${side})`, formatBulletList(lines, { all: true })];
    }),
    ...visibleChanges.flatMap((change) => renderChangeBlocks(change, options)),
  ];
  return joinBlocks(blocks);
}

function renderChangeBlocks(change: FindingChange, options: DiffOptions): string[] {
  const { status, severity, rule, objects } = change;

  return [
    `### ${describeStatus(status)}: ${escapeMarkdown(rule)} (${severity})${formatSubjectSuffix(change)}`,
    formatBulletList(listChangeAnnotations(change).map(formatAnnotation), options),
    ...(objects.length > 1 ? ['Objects:', formatObjectList(objects, options)] : []),
  ];
}

const SUITE_NAME = 'inquest diff';

/** Renders one test case per entry. One that fails the run is a failure, and one that is not observable is skipped. */
export function renderDiffJunit(comparison: Comparison, options: DiffOptions): string {
  const { findings } = comparison;
  const corruptSides = SIDES.filter((side) => comparison[side].problems.length > 0);
  const failedSides = corruptSides.filter(
    (side) => options.failOn !== 'none' && comparison[side].problems.some(isIncompleteArchive),
  );
  const totals = {
    name: SUITE_NAME,
    // A suite without test cases is interpreted as a run that did not happen.
    tests: Math.max(findings.length, 1) + corruptSides.length,
    failures: findings.filter((change) => shouldFailDiff(change, options)).length,
    errors: failedSides.length,
    skipped: findings.filter(({ status }) => status === 'not-observable').length,
  };
  const lines = findings.map((change) => {
    // CI systems track a test case by its name, so it has the form of a data value.
    const name = [change.rule, formatFindingSubject(change, describeObject) || []].flat().join(' ');
    return formatTestCase(name, renderTestResult(change, shouldFailDiff(change, options)));
  });
  if (lines.length === 0) lines.push(formatTestCase(describeOutcome(comparison, []), ''));
  for (const side of corruptSides) {
    const problems = describeProblems(comparison[side], options);
    const result = failedSides.includes(side)
      ? formatTextElement('error', problems, { message: 'an archive could not be read to its end' })
      : formatTextElement('system-err', problems);
    lines.push(formatTestCase(`parse errors (${side})`, result));
  }
  const notes = describeConfig(comparison.configuration);
  if (notes.length > 0) lines.push(formatTextElement('system-out', notes));
  return formatTestSuite(totals, lines);
}

function formatTestCase(name: string, content: string): string {
  return `<testcase${formatAttributes({ classname: SUITE_NAME, name })}${content ? `>${content}</testcase>` : '/>'}`;
}

function renderTestResult(change: FindingChange, isFailure: boolean): string {
  const { status, severity, summary, objects, reason } = change;
  if (status === 'not-observable') return `<skipped${formatAttributes({ message: `not observable: ${reason}` })}/>`;
  const lines = [
    `${describeStatus(status)} (${severity})`,
    ...objects.map((object) => `- ${formatObjectReference(object)}`),
    ...listChangeAnnotations(change).map(({ label, text }) => `${label}: ${text}`),
  ];
  return isFailure
    ? formatTextElement('failure', lines, { message: summary, type: severity })
    : formatTextElement('system-out', lines);
}
