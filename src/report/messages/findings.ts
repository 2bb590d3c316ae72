import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import { formatObjectReference } from '../../kubernetes/object.ts';
import {
  type Finding,
  type FindingException,
  type Report,
  SEVERITIES,
  type Severity,
} from '../../kubernetes/report.ts';
import { isAccepted, shouldFailRun } from '../../kubernetes/verdict.ts';
import type { NonEmpty } from '../../util/collections.ts';
import { formatCount, pluralize } from '../../util/format-text.ts';
import type { RenderOptions } from '../formats.ts';
import { selectWithCauses } from './chains.ts';

const DEFAULT_MAX_DETAILED_COUNT = 8;
const SEVERITY_NOUNS: Record<Severity, string> = { error: 'error', warning: 'warning', info: 'note' };

/**
 * Omits info-level findings unless `all` is set, they fail the run, they cause a more severe finding, an error causes
 * them, or there are no others.
 */
export function selectVisibleFindings(findings: Finding[], { all, failOn }: RenderOptions): Finding[] {
  if (all || findings.every(({ severity }) => severity === 'info')) return findings;
  // An error's symptom is often what the customer reports, however little evidence there is of it.
  const errorIds = new Set<string | null>(findings.flatMap(({ id, severity }) => (severity === 'error' ? id : [])));
  return selectWithCauses(
    findings,
    (finding) => finding.severity !== 'info' || errorIds.has(finding.causedBy) || shouldFailRun(finding, failOn),
  );
}

/** Returns the findings to print with their evidence: the first few per rule and severity, and their causes. */
export function selectDetailedFindings(findings: Finding[], { all, getMaxDetailedCount }: RenderOptions): Set<Finding> {
  const groups = Map.groupBy(findings, (finding) => `${finding.rule} ${finding.severity} ${isAccepted(finding)}`);
  const takeFirst = (group: NonEmpty<Finding>) =>
    group.slice(0, getMaxDetailedCount?.(group[0]) ?? DEFAULT_MAX_DETAILED_COUNT);
  const selected = new Set(groups.values().flatMap(takeFirst));
  return new Set(all ? findings : selectWithCauses(findings, (finding) => selected.has(finding)));
}

/** Returns text such as `leader-lost, 3 container-crash`. */
export function describeRules(findings: readonly Finding[]): string {
  const byRule = Map.groupBy(findings, ({ rule }) => rule);
  return Array.from(byRule, ([rule, { length }]) => (byRule.size === 1 ? rule : `${length} ${rule}`)).join(', ');
}

/** Returns a count such as `1 error` or `2 warnings` for each severity that occurs. */
export function countBySeverity(findings: readonly Finding[]): { severity: Severity; text: string }[] {
  return SEVERITIES.flatMap((severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count === 0 ? [] : { severity, text: pluralize(count, SEVERITY_NOUNS[severity]) };
  });
}

/** Returns text such as `2 known, 1 excepted`, or `''` if there are none. */
export function describeAccepted(findings: readonly Finding[]): string {
  const accepted = findings.filter(isAccepted);
  const exceptedCount = accepted.filter(({ exception }) => exception !== null).length;
  return Object.entries({ known: accepted.length - exceptedCount, excepted: exceptedCount })
    .flatMap(([state, count]) => (count === 0 ? [] : `${formatCount(count)} ${state}`))
    .join(', ');
}

/** Describes an empty report, stating how many rules could be checked. */
export function describeNoFindings({ rules, coverage }: Report): string {
  const checkedCount = rules.filter((rule) => rule.checked).length;
  if (checkedCount === 0) return 'no findings, but no rule could be checked with this evidence';
  const scope = coverage.problems.length > 0 ? ' in what could be read' : '';
  const ruleCountText =
    checkedCount < rules.length ? `${checkedCount} of ${rules.length} rules` : pluralize(checkedCount, 'rule');
  return `no findings${scope}: ${ruleCountText} checked`;
}

/** Returns text such as `service/checkout in shop and 4 more`, or `''` for a finding without objects. */
export function formatFindingSubject({ objects }: Pick<Finding, 'objects'>, format = formatObjectReference): string {
  const [first] = objects;
  if (first === undefined) return '';
  return format(first) + (objects.length > 1 ? ` and ${formatCount(objects.length - 1)} more` : '');
}

export type Tag = 'excepted' | 'known' | 'ongoing' | 'during install' | Finding['confidence'];

export function listFindingTags({ exception, known, facts, confidence }: Finding): Tag[] {
  const tags: Tag[] = [];
  if (exception !== null) tags.push('excepted');
  if (known) tags.push('known');
  if (facts.ongoing === true) tags.push('ongoing');
  if (facts.duringInstall === true) tags.push('during install');
  return [...tags, confidence];
}

export interface FindingAnnotation {
  label: 'diagnosis' | 'cause' | 'during' | 'excepted' | 'note' | 'help';
  text: string;
}

const indexesById = new WeakMap<readonly Finding[], Map<string, Finding>>();

function findFindingById(findings: readonly Finding[], id: string): Finding | undefined {
  return indexesById.getOrInsertComputed(findings, () => new Map(findings.map((each) => [each.id, each]))).get(id);
}

/** Returns the annotations printed between a finding's evidence and its `next` command. */
export function listFindingAnnotations(finding: Finding, { findings, changes }: Report): FindingAnnotation[] {
  const cause = finding.causedBy === null ? undefined : findFindingById(findings, finding.causedBy);
  const annotations: FindingAnnotation[] = [];
  if (finding.exception !== null) annotations.push({ label: 'excepted', text: describeException(finding.exception) });
  if (finding.diagnosis) annotations.push({ label: 'diagnosis', text: describeDiagnosis(finding.diagnosis) });
  const notes = [...finding.notes];
  if (cause !== undefined) {
    // A symptom's first note describes its cause.
    const causeNote = notes.shift();
    const reference = describeCause(cause, finding, causeNote);
    annotations.push({ label: 'cause', text: causeNote === undefined ? reference : `${causeNote}; see ${reference}` });
  }
  const change = changes.find(({ id }) => id === finding.during);
  if (change !== undefined) annotations.push({ label: 'during', text: change.summary });
  for (const text of notes) annotations.push({ label: 'note', text });
  if (finding.help !== '') annotations.push({ label: 'help', text: finding.help });
  return annotations;
}

function describeDiagnosis({ code, object, field }: Diagnosis): string {
  return `${code} on ${formatObjectReference(object)}${field === null ? '' : ` (${field})`}`;
}

/** Returns the label beside a finding's headline in the overview: its diagnosis code, or else its rule. */
export function getOverviewLabel({ diagnosis, rule }: Finding): string {
  return diagnosis?.code ?? rule;
}

function describeCause(cause: Finding, effect: Finding, causeNote = ''): string {
  const name = cause.objects[0]?.name;
  const isSubjectImplied =
    formatFindingSubject(cause) === formatFindingSubject(effect) ||
    (name && causeNote.split(/[\s/,;:]+/).includes(name));
  const subject = isSubjectImplied ? '' : formatFindingSubject(cause);
  return `the ${cause.rule} ${SEVERITY_NOUNS[cause.severity]}${subject && ` on ${subject}`}`;
}

export function describeException({ reason, link, expires }: FindingException): string {
  const details = [expires === null ? [] : `until ${expires}`, link ?? []].flat();
  return details.length === 0 ? reason : `${reason} (${details.join(', ')})`;
}
