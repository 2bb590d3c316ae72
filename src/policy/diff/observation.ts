/** Determines how long an input could have observed a finding, and whether the finding's absence is conclusive. */

import { basename } from 'node:path';
import { formatClientName } from '../../cluster/clients.ts';
import { getPodIdentity, getWorkloadIdentity, listClientIdentities } from '../../cluster/identity.ts';
import { parseSourceLocation } from '../../input/source-location.ts';
import { UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { EVIDENCE_NAMES, EVIDENCE_TYPES, type EvidenceType } from '../../kubernetes/report.ts';
import { findMax, findMin } from '../../util/collections.ts';
import { formatDuration } from '../../util/format-text.ts';
import { asNumber } from '../../util/json.ts';
import {
  getBoundingInterval,
  HOUR,
  type Interval,
  MINUTE,
  type Micros,
  mergeIntervals,
  parseTimestamp,
  SECOND,
} from '../../util/time.ts';
import type { StoredFinding, StoredReport } from '../stored-report.ts';
import { describeMissingObject } from './collection.ts';

type Coverage = StoredReport['coverage'];

const RECORD_KINDS: Record<EvidenceType, string> = {
  audit: 'audit',
  logs: 'log',
  events: 'event',
  snapshots: 'snapshot',
};

/** Returns the evidence type that a finding is based on. Any other quoted records are context. */
export function getPrimaryEvidenceType({ rule, evidence }: StoredFinding, { rules }: StoredReport): EvidenceType {
  const needs = rules.find(({ name }) => name === rule)?.needs ?? [];
  const preferred = [...needs.flatMap((need) => EVIDENCE_TYPES.filter((type) => type === need)), ...EVIDENCE_TYPES];
  return preferred.find((type) => evidence.some(({ kind }) => kind === RECORD_KINDS[type])) ?? preferred[0] ?? 'audit';
}

/** A filtered audit log can have gaps of several minutes. A longer gap means that files are missing. */
const MAX_GAP_DURATION = HOUR;

/** Returns null for snapshots, and if the input has no evidence of `type`. */
export function getCoveredDuration(coverage: Coverage, type: EvidenceType, finding: StoredFinding): Micros | null {
  const range = coverage.evidence[type];
  if (!range || type === 'snapshots') return null;
  if (type === 'audit' && coverage.apiservers.length > 0)
    return sumDurations(mergeIntervals(coverage.apiservers.flatMap(listLoggedIntervals), 0));
  const span =
    type === 'logs'
      ? getLogSpan(coverage, listRequiredLogNames(finding).flat())
      : (parseInterval(range) ?? parseInterval(coverage));
  return span && span.to - span.from;
}

type TimeRange = { from: string | null; to: string | null };

function parseInterval(range: TimeRange): Interval | null {
  const [from, to] = [parseTimestamp(range.from ?? ''), parseTimestamp(range.to ?? '')];
  return from === null || to === null ? null : { from, to };
}

function getRangeDuration(range: TimeRange): Micros {
  const interval = parseInterval(range);
  return interval === null ? 0 : interval.to - interval.from;
}

function sumDurations(intervals: readonly Interval[]): Micros {
  return intervals.reduce((sum, { from, to }) => sum + to - from, 0);
}

function listLoggedIntervals({ from, to, gaps }: Coverage['apiservers'][number]): Interval[] {
  const longGaps = gaps.filter((gap) => getRangeDuration(gap) > MAX_GAP_DURATION);
  const starts = [from, ...longGaps.map((longGap) => longGap.to)];
  return starts.flatMap((start, index) => parseInterval({ from: start, to: longGaps[index]?.from ?? to }) ?? []);
}

/** Returns the time span of the logs of the workloads in `names`, the only logs that could show the finding. */
function getLogSpan({ workloads, evidence }: Coverage, names: readonly string[]): Interval | null {
  if (workloads === undefined || names.length === 0) return parseInterval(evidence.logs ?? { from: null, to: null });
  // If no log has a pod name, any of them may belong to the finding's workloads.
  const isAnonymous = workloads.every(({ name }) => name === null);
  const matches = isAnonymous ? workloads : workloads.filter(({ name }) => name !== null && names.includes(name));
  return getBoundingInterval(matches.map(parseInterval));
}

function findUnloggedWorkload(coverage: Coverage, finding: StoredFinding): string | undefined {
  return listRequiredLogNames(finding).find((names) => names.length > 0 && getLogSpan(coverage, names) === null)?.[0];
}

/** Returns the acceptable workload names for each required log. Without a pod actor, one quoted log is required. */
function listRequiredLogNames(finding: StoredFinding): string[][] {
  const actorWorkloads = getPrimaryActors(finding).map(listWorkloadNames);
  if (actorWorkloads.flat().length > 0) return actorWorkloads;
  const locations = finding.evidence.flatMap(({ kind, file }) =>
    kind === 'log' && file !== null ? parseSourceLocation(file) : [],
  );
  return [locations.flatMap(({ namespace, pod }) => (pod === null ? [] : getPodIdentity(namespace, pod)))];
}

/** True if the finding's absence from an audit log is conclusive only when its client kept sending requests. */
export function requiresActiveClient(finding: StoredFinding, report: StoredReport): boolean {
  const hasClient = finding.objects.length > 0 && getPrimaryActors(finding).some(({ user }) => user !== null);
  return hasClient && getPrimaryEvidenceType(finding, report) === 'audit';
}

/** Returns a primary actor that sent no requests. Without objects, a finding's actors are only affected clients. */
function findIdleClient({ clients }: Coverage, finding: StoredFinding): string | undefined {
  if (clients === undefined || finding.objects.length === 0) return undefined;
  const idleClient = getPrimaryActors(finding).find(
    (actor) => actor.user !== null && !listClientIdentities(actor).some((name) => clients.includes(name)),
  );
  return idleClient && formatClientName({ ...UNKNOWN_ACTOR, ...idleClient });
}

/** If the finding has at most one object, only the first actor is primary. */
function getPrimaryActors({ actors, objects }: StoredFinding): StoredFinding['actors'] {
  return objects.length > 1 ? actors : actors.slice(0, 1);
}

/** Returns the names under which an actor's logs may be listed. */
function listWorkloadNames(actor: StoredFinding['actors'][number]): string[] {
  return actor.pod ? [getPodIdentity(actor.namespace, actor.pod), getWorkloadIdentity(actor)] : [];
}

/** Four iterations distinguish a loop from coincidence. */
const MIN_ITERATION_COUNT = 4;
/** The time that the slowest rules need to detect a persistent fault. */
const MAX_DETECTION_DURATION = 5 * MINUTE;
const MAX_WAIT_DURATION = 30 * MINUTE;

/** Returns how long a finding must be absent to count as fixed. `observedDuration` is that of the input with it. */
function getRequiredDuration(finding: StoredFinding, observedDuration: Micros): Micros {
  const { count, facts } = finding;
  const duration = getDuration(finding);
  const periodSeconds = asNumber(facts.periodSeconds);
  const period = periodSeconds === null ? duration / Math.max(count - 1, 1) : periodSeconds * SECOND;
  const iterationsDuration =
    periodSeconds === null ? Math.min(MIN_ITERATION_COUNT * period, observedDuration) : MIN_ITERATION_COUNT * period;
  const requiredDuration = Math.max(iterationsDuration, Math.min(duration, MAX_DETECTION_DURATION));
  // An intermittent fault has no period, so estimate from the duration of the input that showed it.
  return isSteady(finding, observedDuration)
    ? requiredDuration
    : Math.max(requiredDuration, Math.min(observedDuration / 2, MAX_WAIT_DURATION), 2 * MINUTE);
}

function getDuration({ firstSeen, lastSeen }: StoredFinding): Micros {
  return getRangeDuration({ from: firstSeen, to: lastSeen });
}

function isSteady(finding: StoredFinding, observedDuration: Micros): boolean {
  if (finding.count < MIN_ITERATION_COUNT) return false;
  return finding.facts.ongoing === true || getDuration(finding) >= observedDuration / 2;
}

/** A problem that can have lost the finding's records. `coverage.objects` accounts for files of objects and Events. */
function findRelevantProblem(
  { problems, objects }: Coverage,
  finding: StoredFinding,
  evidenceType: EvidenceType,
  observedDuration: Micros,
) {
  const loggers = listRequiredLogNames(finding).flat();
  const citedNames = new Set(finding.evidence.map(({ file }) => basename(file ?? '')));
  return problems.find(({ input, file, line, kind }) => {
    // A report without `objects` has no `kind` either, so any of its problems can be a truncated archive.
    if (kind !== undefined || objects === undefined) return true;
    if (evidenceType === 'snapshots' || evidenceType === 'events') return false;
    // A steady loop has other records than the corrupt one.
    if (line !== null && isSteady(finding, observedDuration)) return false;
    const { namespace, pod, server } = parseSourceLocation(file);
    if (pod !== null) return evidenceType === 'logs' && loggers.includes(getPodIdentity(namespace, pod));
    if (file === input || citedNames.has(basename(file))) return true;
    return evidenceType === 'audit' && (server !== null || /audit/.test(file));
  });
}

/** Returns why `otherReport` could not have shown a finding of `sourceReport`, or null if it could. */
export function findUnobservableReason(
  finding: StoredFinding,
  sourceReport: StoredReport,
  otherReport: StoredReport,
  otherLabel: string,
): string | null {
  const evidenceType = getPrimaryEvidenceType(finding, sourceReport);
  const { coverage } = otherReport;
  const name = EVIDENCE_NAMES[evidenceType];
  if (!coverage.evidence[evidenceType]) return `${name} showed it, and ${otherLabel} has none`;
  if (!otherReport.rules.some((rule) => rule.name === finding.rule && rule.checked))
    return `${finding.rule} was not checked in ${otherLabel}`;
  const observedDuration = getCoveredDuration(sourceReport.coverage, evidenceType, finding) ?? 0;
  const problem = findRelevantProblem(coverage, finding, evidenceType, observedDuration);
  if (problem !== undefined) return `${otherLabel} could not be read completely: ${problem.file}: ${problem.message}`;
  const missing = describeMissingObject(finding, evidenceType, otherReport, otherLabel);
  if (missing !== null || evidenceType === 'snapshots') return missing;
  if (coverage.clients === undefined && requiresActiveClient(finding, sourceReport))
    return `${otherLabel} is a report that does not record which clients made requests`;

  const coveredDuration = getCoveredDuration(coverage, evidenceType, finding);
  const unloggedWorkload = evidenceType === 'logs' ? findUnloggedWorkload(coverage, finding) : undefined;
  if (unloggedWorkload !== undefined) return `${otherLabel} has no log of ${unloggedWorkload}`;
  const idleClient = evidenceType === 'audit' ? findIdleClient(coverage, finding) : undefined;
  if (idleClient !== undefined) return `${idleClient} made no request in ${otherLabel}`;
  const requiredDuration = getRequiredDuration(finding, observedDuration);
  const requirementText = `and it takes ${formatDuration(requiredDuration)} to tell`;
  if ((coveredDuration ?? 0) < requiredDuration)
    return `the ${name} of ${otherLabel} cover only ${formatDuration(coveredDuration ?? 0)}, ${requirementText}`;
  const commonDuration = evidenceType === 'audit' ? getCommonCoverageDuration(coverage) : Infinity;
  if (commonDuration >= requiredDuration) return null;
  return `${otherLabel} has only ${formatDuration(commonDuration)} that every apiserver's log covers, ${requirementText}`;
}

/** Returns the duration that all apiserver logs cover. A client uses one apiserver, and the logs start unevenly. */
function getCommonCoverageDuration({ apiservers }: Coverage): Micros {
  const spans = apiservers.flatMap(
    (log) => (log.server === 'kube-apiserver' && log.node !== null && parseInterval(log)) || [],
  );
  return Math.max(findMin(spans.map(({ to }) => to)) - findMax(spans.map(({ from }) => from)), 0);
}
