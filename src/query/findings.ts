import { createObjectPredicate, createUserPredicate, type Filters } from '../filter/findings.ts';
import { overlapsPeriod, type Period } from '../filter/period.ts';
import { resolvePeriod } from '../filter/time-filter.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { Finding, FindingPart, FindingParts, Report } from '../kubernetes/report.ts';
import { pluralize } from '../util/format-text.ts';
import { type Interval, parseTimestamp } from '../util/time.ts';

const EMPTY_OBJECT_KEY: ObjectKey = { group: '', resource: '', namespace: '', name: '' };

/** Returns `report` with only the findings that match `filters`. `span` is the time range of the input. */
export function filterReport(report: Report, parts: FindingParts, filters: Filters, span: Interval | null): Report {
  const { period, notes } = resolvePeriod(filters.times, span);
  const findings = filterFindings(report.findings, parts, createFindingPredicate(filters, period));
  const hiddenCount = report.findings.length - findings.length;
  if (hiddenCount > 0) notes.push(`the filters leave out ${pluralize(hiddenCount, 'finding')}`);
  return { ...report, findings, coverage: { ...report.coverage, notes: [...report.coverage.notes, ...notes] } };
}

/** Returns a predicate that is true if a finding has a matching object and a matching actor, and overlaps `period`. */
export function createFindingPredicate(filters: Filters, period: Period): (finding: FindingPart) => boolean {
  const matchesObject = createObjectPredicate(filters);
  const matchesUser = createUserPredicate(filters);
  return (finding) =>
    getFilterableObjects(finding).some(matchesObject) &&
    (finding.actors.length === 0 ? [{ user: null }] : finding.actors).some(matchesUser) &&
    occurredInPeriod(period, finding);
}

function filterFindings(
  findings: readonly Finding[],
  parts: FindingParts,
  predicate: (part: FindingPart) => boolean,
): Finding[] {
  // Test each part separately: the whole could match on one part's object, another's actor and the time between.
  const matches = findings.filter((finding) => (parts.get(finding.id) ?? [finding]).some(predicate));
  // Clear `causedBy` if the cause was filtered out. The note that names the cause remains.
  const ids = new Set<string | null>(matches.map(({ id }) => id));
  return matches.map((finding) => (ids.has(finding.causedBy) ? finding : { ...finding, causedBy: null }));
}

export function occurredInPeriod(period: Period, { firstSeen, lastSeen }: FindingPart): boolean {
  const [from, to] = [parseTimestamp(firstSeen ?? ''), parseTimestamp(lastSeen ?? '')];
  return overlapsPeriod(period, from ?? -Infinity, to ?? Infinity);
}

/** A Namespace counts as being in itself, and an object without a namespace takes the first actor's. */
function getFilterableObjects({ objects, actors }: FindingPart): ObjectKey[] {
  return (objects.length === 0 ? [{ ...EMPTY_OBJECT_KEY, namespace: null }] : objects).map((object) => {
    if (object.resource === 'namespaces') return { ...object, namespace: object.name };
    return { ...object, namespace: object.namespace ?? actors[0]?.namespace ?? null };
  });
}
