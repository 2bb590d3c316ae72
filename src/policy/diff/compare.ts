import { isPerNode } from '../../cluster/identity.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { type EvidenceType, getHighestSeverity, isSeverityAtLeast, SEVERITIES } from '../../kubernetes/report.ts';
import { formatDuration } from '../../util/format-text.ts';
import { HOUR, SECOND } from '../../util/time.ts';
import { createObjectPairer, getNodeRole } from '../object-pairs.ts';
import type { StoredFinding, StoredReport } from '../stored-report.ts';
import { describeMissingObject, type PartialFinding } from './collection.ts';
import { DIFF_STATUSES, type FindingChange, type Rate } from './comparison.ts';
import { createFindingMatcher, type FindingMatch } from './match.ts';
import {
  findUnobservableReason,
  getCoveredDuration,
  getPrimaryEvidenceType,
  requiresActiveClient,
} from './observation.ts';
import type { Tail } from './tail.ts';

const CURRENT_LABEL = 'the second input';

/** A subset of a finding's objects. */
interface FindingSubset {
  finding: StoredFinding;
  objects: readonly ObjectKey[];
}

/** One input of a diff. If `tail` is set, only findings that extend into it are evaluated. */
export interface DiffInput {
  report: StoredReport;
  tail: Tail | null;
}

export const getEvaluatedReport = ({ report, tail }: DiffInput) => tail?.report ?? report;

/** Returns the status of each finding, sorted by status (new first) and then by severity. */
export function compareReports(baseline: DiffInput, current: DiffInput): FindingChange[] {
  const [before, after] = [baseline.report, current.report];
  // A finding that occurred at any time in the baseline is not new.
  const matchInBaseline = createFindingMatcher(before.findings);
  const matchInCurrent = createFindingMatcher(getEvaluatedReport(current).findings);
  const pairObjects = createObjectPairer(after, before);
  const changes = [
    ...getEvaluatedReport(current).findings.flatMap((finding) => {
      const { counterparts, sharedObjects } = matchInBaseline(finding);
      return getCurrentChanges(finding, counterparts, pairObjects(finding, sharedObjects, counterparts), before, after);
    }),
    ...getEvaluatedReport(baseline).findings.flatMap((finding) =>
      getBaselineChanges(finding, restrictToSameRole(matchInCurrent(finding), before, after), before, current),
    ),
  ];
  return changes.sort(
    (a, b) =>
      DIFF_STATUSES.indexOf(a.status) - DIFF_STATUSES.indexOf(b.status) ||
      SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity),
  );
}

/** `pairs` maps each object that the baseline also has to its finding there. */
function getCurrentChanges(
  finding: StoredFinding,
  counterparts: readonly StoredFinding[],
  pairs: ReadonlyMap<ObjectKey, StoredFinding>,
  before: StoredReport,
  after: StoredReport,
): FindingChange[] {
  const evidenceType = getPrimaryEvidenceType(finding, after);
  const getCurrentRate = (objects: ObjectKey[]) => computeRate([{ finding, objects }], finding, evidenceType, after);
  const added = finding.objects.filter((object) => !pairs.has(object));
  const changes: FindingChange[] = [];
  if (counterparts.length === 0 || added.length > 0) {
    const reason = findUnobservableReason(restrictToObjects(finding, added), after, before, 'the first input');
    const rates = {
      before: reason === null ? computeRate([], finding, evidenceType, before) : null,
      after: getCurrentRate(added),
    };
    changes.push({ status: 'new', ...getChangeFields(finding, added), ...rates, reason });
  }
  // Objects whose severity has risen get their own entry, so that a more severe object does not hide the rise.
  const isLessSevere = (counterpart?: StoredFinding) =>
    !isSeverityAtLeast(counterpart?.severity ?? 'error', finding.severity);
  const paired = finding.objects.filter((object) => pairs.has(object));
  const groups: [boolean, ObjectKey[]][] = [...Map.groupBy(paired, (object) => isLessSevere(pairs.get(object)))];
  if (finding.objects.length === 0) groups.push([counterparts.every(isLessSevere), []]);
  const matchInFinding = createFindingMatcher([finding]);
  for (const [isWorse, objects] of groups) {
    const previous = counterparts.filter((counterpart) => isLessSevere(counterpart) === isWorse);
    const [counterpart] = previous;
    if (counterpart === undefined) continue;
    const subsets = previous.map((other) => ({ finding: other, objects: matchInFinding(other).sharedObjects }));
    changes.push({
      status: 'persisting',
      ...getChangeFields(finding, objects),
      before: computeRate(subsets, counterpart, getPrimaryEvidenceType(counterpart, before), before),
      after: getCurrentRate(objects),
      reason: null,
    });
  }
  return changes;
}

/** Moves a node to `unmatchedObjects` unless `counterparts` list it, or a node with its role. */
function restrictToSameRole(match: FindingMatch, before: StoredReport, after: StoredReport): FindingMatch {
  const { counterparts, sharedObjects, unmatchedObjects } = match;
  const nodes = counterparts.flatMap(({ objects }) => objects.filter(isPerNode));
  const names = new Set(nodes.map(({ name }) => name));
  const roles = new Set(nodes.map((node) => getNodeRole(node, after)));
  const isListed = (object: ObjectKey) => {
    if (nodes.length === 0 || !isPerNode(object) || names.has(object.name)) return true;
    const role = getNodeRole(object, before);
    return role === null || roles.has(null) || roles.has(role);
  };
  return {
    counterparts,
    sharedObjects: sharedObjects.filter(isListed),
    unmatchedObjects: [...unmatchedObjects, ...sharedObjects.filter((object) => !isListed(object))],
  };
}

function getBaselineChanges(
  finding: StoredFinding,
  match: FindingMatch,
  before: StoredReport,
  current: DiffInput,
): FindingChange[] {
  if (match.counterparts.length > 0 && match.unmatchedObjects.length === 0) return [];
  const evidenceType = getPrimaryEvidenceType(finding, before);
  const cause = before.findings.find(({ id }) => id === finding.causedBy);
  // A rule that reports a state through its cause, such as a pod on a dead node, needs the cause's object too.
  const missingCause =
    cause && evidenceType === 'snapshots' && getPrimaryEvidenceType(cause, before) === 'snapshots'
      ? describeMissingObject(cause, evidenceType, current.report, CURRENT_LABEL)
      : null;
  const describeMissing = (object: ObjectKey) =>
    describeMissingObject({ ...finding, selectedObjects: [object] }, evidenceType, current.report, CURRENT_LABEL);
  const byCollection = Map.groupBy(match.unmatchedObjects, (object) => describeMissing(object) === null);
  return (match.unmatchedObjects.length === 0 ? [[]] : [...byCollection.values()]).map((objects) => {
    const reason = findUnverifiedFixReason(restrictToObjects(finding, objects), before, current) ?? missingCause;
    return {
      status: reason === null ? 'fixed' : 'not-observable',
      ...getChangeFields(finding, objects),
      before: computeRate([{ finding, objects }], finding, evidenceType, before),
      after: reason === null ? computeRate([], finding, evidenceType, getEvaluatedReport(current)) : null,
      reason,
    };
  });
}

/** Returns why the finding's absence from the current report does not prove it fixed, or null if it does. */
function findUnverifiedFixReason(finding: StoredFinding, before: StoredReport, current: DiffInput): string | null {
  const { report, tail } = current;
  const fullReportReason = findUnobservableReason(finding, before, report, CURRENT_LABEL);
  if (fullReportReason !== null || tail === null) return fullReportReason;
  const tailLabel = `the second input's last ${formatDuration(tail.duration)}`;
  // The finding may have occurred in the current report before its tail, at a lower rate than in the baseline.
  const stoppedFindings = createFindingMatcher(report.findings)(finding).counterparts.filter(
    (other) => !tail.report.findings.includes(other),
  );
  const reasons = [
    findUnobservableReason(finding, before, tail.report, tailLabel),
    ...stoppedFindings.map((other) => findUnobservableReason(other, report, tail.report, tailLabel)),
    !tail.hasTailClients && stoppedFindings.some((other) => requiresActiveClient(other, report))
      ? `it stopped before ${tailLabel}, and a saved report does not say whether its client went on making requests`
      : null,
  ];
  return reasons.find((reason) => reason !== null) ?? null;
}

/** Returns `finding` with only the actors in the namespaces of `objects`, or unchanged if there are none. */
function restrictToObjects(finding: StoredFinding, objects: ObjectKey[]): PartialFinding {
  if (objects.length === finding.objects.length) return finding;
  const actors = finding.actors.filter((actor) => objects.some(({ namespace }) => namespace === actor.namespace));
  return { ...finding, actors: actors.length === 0 ? finding.actors : actors, selectedObjects: objects };
}

function getChangeFields(finding: StoredFinding, objects: ObjectKey[]) {
  const { rule, severity, summary, objects: allObjects, actors, exception } = finding;
  return { partial: objects.length < allObjects.length, rule, severity, summary, objects, actors, exception };
}

/** Returns null if the finding has no per-object counts. */
function getSubsetCount({ finding: { count, counts, objects: allObjects }, objects }: FindingSubset): number | null {
  if (objects.length === allObjects.length || objects.length === 0) return count;
  if (counts === null) return count === allObjects.length ? objects.length : null;
  const subsetObjects = new Set(objects);
  return allObjects.reduce((sum, object, index) => sum + (subsetObjects.has(object) ? (counts[index] ?? 0) : 0), 0);
}

function computeRate(
  subsets: readonly FindingSubset[],
  target: StoredFinding,
  evidenceType: EvidenceType,
  report: StoredReport,
): Rate {
  const count = subsets.reduce((sum, subset) => sum + (getSubsetCount(subset) ?? subset.finding.count), 0);
  const duration = getCoveredDuration(report.coverage, evidenceType, target);
  return {
    severity: getHighestSeverity(subsets.map(({ finding }) => finding.severity)),
    count,
    countIsOfAll: subsets.some((subset) => getSubsetCount(subset) === null),
    evidence: evidenceType,
    coveredSeconds: duration === null ? null : Math.round(duration / SECOND),
    // A rate over less than 10 seconds is not meaningful.
    perHour: duration === null || duration < 10 * SECOND ? null : Number(((count * HOUR) / duration).toPrecision(4)),
  };
}
