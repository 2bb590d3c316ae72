import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { SourceRecord } from '../cluster/records.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Finding, FindingPart, FindingParts, Severity } from '../kubernetes/report.ts';
import { getTimelineArguments } from '../rules/next-command.ts';
import { RULES } from '../rules/registry.ts';
import type { Message, Rule } from '../rules/rule.ts';
import { uniqueBy } from '../util/collections.ts';
import { checkHeap } from '../util/heap.ts';
import { formatShellCommand } from '../util/shell.ts';
import { toDate, toIso, toIsoOrNull } from '../util/time.ts';
import { getChangeId } from './changes.ts';
import { addContext } from './context.ts';
import { deduplicateByTraffic, dropExplained } from './deduplicate.ts';
import { sampleRecords, toEvidence } from './evidence.ts';
import { computeFingerprints, createIdGenerator } from './fingerprints.ts';
import { mergeBySubject, mergeGroups } from './groups.ts';
import type { FormattedDiagnostic, LinkedDiagnostic } from './linked-diagnostic.ts';
import { linkCauses } from './links.ts';
import { rankDiagnostics } from './rank.ts';
import { runRule } from './run-rule.ts';
import { adjustSeverity, formatSeverityNotes } from './severity.ts';
import { removeUndatedFlags } from './undated.ts';

/** A user's settings for one rule. */
export interface RuleSettings {
  /** Overrides the severity of all the rule's findings. */
  severity?: Severity | undefined;
  thresholds?: Readonly<Record<string, number>> | undefined;
}

/** Parts of a group with different keys are not merged, so that a filter or an exception can treat them separately. */
export type PartitionKeyGetter = (part: FindingPart) => string;

export interface RuleResults {
  findings: Finding[];
  getParts: () => FindingParts;
  /** Returns the records behind each finding's `evidence`, by finding ID. */
  getCitedRecords: () => Map<string, SourceRecord[]>;
}

/**
 * Runs `rules` and returns their findings. Symptoms are linked to a cause only if the cause's rule is among `rules`.
 */
export function runRules(
  cluster: ClusterModel,
  rules: readonly Rule[] = RULES,
  settings: Readonly<Record<string, RuleSettings>> = {},
  getPartitionKey?: PartitionKeyGetter,
): RuleResults {
  const ruleDiagnostics = rules.flatMap((rule) => runRule(rule, cluster, settings[rule.name]?.thresholds));
  const linked = deduplicateByTraffic(ruleDiagnostics);
  linkCauses(cluster, linked);
  const ungrouped = dropExplained(linked);
  adjustSeverity(cluster, ungrouped);
  const formatPart = (part: LinkedDiagnostic) => toFindingPart(part, formatDiagnostic(part, cluster));
  const grouped = mergeGroups(ungrouped, getPartitionKey && ((part) => getPartitionKey(formatPart(part)))).map(
    (diagnostic) => {
      // The diagnostic is modified in place, because `cause` refers to it.
      const text = formatDiagnostic(diagnostic, cluster);
      return Object.assign(diagnostic, { text }, text.overrides);
    },
  );
  addContext(cluster, grouped);
  for (const diagnostic of [...ungrouped, ...grouped])
    diagnostic.severity = settings[diagnostic.rule.name]?.severity ?? diagnostic.severity;
  const sorted = rankDiagnostics(grouped);
  const generateId = createIdGenerator();
  const ids = new Map<LinkedDiagnostic, string>(sorted.map((diagnostic) => [diagnostic, generateId(diagnostic)]));
  const findings = sorted.map((diagnostic) =>
    toFinding(
      diagnostic,
      ids.get(diagnostic) ?? '',
      (diagnostic.cause && ids.get(diagnostic.cause.diagnostic)) ?? null,
      cluster.inputs,
    ),
  );
  const getParts = () => {
    const entries = Array.from(ids, ([{ members = [] }, id]): [string, FindingPart[]] => [
      id,
      mergeBySubject(members).map(formatPart),
    ]);
    return new Map(entries.filter(([, findingParts]) => findingParts.length > 1));
  };
  const getCitedRecords = () => new Map(Array.from(ids, ([diagnostic, id]) => [id, sampleRecords(diagnostic)]));
  return { findings, getParts, getCitedRecords };
}

function formatDiagnostic(diagnostic: LinkedDiagnostic, cluster: ClusterModel): Message {
  checkHeap();
  return diagnostic.rule.formatMessage(diagnostic.members ?? [diagnostic], cluster);
}

function toFindingPart(
  { rule, severity, confidence, objects, actors, from, to }: LinkedDiagnostic,
  { summary, help }: Message,
): FindingPart {
  const reportedActors = actors.map(({ user, namespace, pod, userAgent }) => ({ user, namespace, pod, userAgent }));
  const knownActors = reportedActors.filter(({ user, pod }) => user !== null || pod !== null);
  return {
    rule: rule.name,
    severity,
    confidence,
    summary,
    objects: uniqueBy(objects, getObjectId),
    actors: uniqueBy(knownActors, ({ user, namespace, pod }) => [user, namespace, pod].join('\0')),
    firstSeen: toIsoOrNull(from),
    lastSeen: toIsoOrNull(to),
    help,
  };
}

function toFinding(
  diagnostic: FormattedDiagnostic,
  id: string,
  causedBy: string | null,
  inputs: readonly string[],
): Finding {
  checkHeap();
  const { count, cause, text, duringInstall, ongoing, unresolved } = diagnostic;
  const { rule, severity, confidence, summary, objects, actors, firstSeen, lastSeen, help } = toFindingPart(
    diagnostic,
    text,
  );
  const notes = [
    ...(cause ? [cause.note] : []),
    ...(text.notes ?? []),
    ...formatSeverityNotes(diagnostic),
    ...diagnostic.notes,
  ];
  return {
    id,
    fingerprints: computeFingerprints(rule, diagnostic),
    rule,
    severity,
    confidence,
    headline: text.headline ?? summary.replace(/\.$/, ''),
    summary,
    objects,
    actors,
    firstSeen,
    lastSeen,
    count,
    counts: getObjectCounts(diagnostic, objects),
    facts: { ...text.facts, ...(duringInstall && { duringInstall }), ongoing, ...(unresolved && { unresolved }) },
    diagnosis: diagnostic.diagnosis ?? null,
    causedBy,
    during: diagnostic.during === undefined ? null : getChangeId(diagnostic.during),
    evidence: sampleRecords(diagnostic).map(toEvidence),
    notes,
    help,
    next:
      formatShellCommand(['inquest', ...removeUndatedFlags(text.next ?? getDefaultNextCommand(diagnostic))]) +
      formatInputArguments(inputs),
    known: false,
    exception: null,
  };
}

function getObjectCounts({ members, count }: LinkedDiagnostic, objects: readonly ObjectKey[]): number[] | null {
  const byObject = Map.groupBy(members ?? [], ({ objects: [first] }) => first && getObjectId(first));
  const counts = objects.map(
    (object) => byObject.get(getObjectId(object))?.reduce((sum, item) => sum + item.count, 0) ?? 0,
  );
  const isComplete = !counts.includes(0) && counts.reduce((sum, item) => sum + item, 0) === count;
  return objects.length > 1 && isComplete ? counts : null;
}

function getDefaultNextCommand({ objects, from, records }: LinkedDiagnostic): string[] {
  const namedObject = objects.find(({ name }) => name);
  if (namedObject !== undefined) return getTimelineArguments(namedObject);
  if (toDate(from) === null && records.every(({ type }) => type === 'event')) return ['sources'];
  return ['logs', '--around', toIso(from)];
}

/** Returns the input arguments that end each finding's `next` command. */
export function formatInputArguments(inputs: readonly string[]): string {
  return inputs
    .map((input) => ` ${formatShellCommand([input !== '-' && input.startsWith('-') ? `./${input}` : input])}`)
    .join('');
}
