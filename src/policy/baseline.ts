import {
  type Finding,
  getHighestSeverity,
  isSeverityAtLeast,
  type Report,
  type Severity,
} from '../kubernetes/report.ts';
import { formatCount, pluralize } from '../util/format-text.ts';
import { createFindingMatcher, lacksNamespace } from './diff/match.ts';
import { createObjectPairer } from './object-pairs.ts';
import type { StoredFinding, StoredReport } from './stored-report.ts';

const SEVERITY_NOUNS: Record<Severity, string> = { error: 'an error', warning: 'a warning', info: 'a note' };

/**
 * Marks a finding `known` if `baseline` has each of its fingerprints and a distinct counterpart for each of its objects,
 * at the finding's severity or higher. If `failOnWorse` is false, a lower severity is enough.
 */
export function applyBaseline(report: Report, baseline: StoredReport, failOnWorse: boolean): Finding[] {
  const byFingerprint = new Map<string, StoredFinding[]>();
  for (const finding of baseline.findings)
    for (const fingerprint of finding.fingerprints) byFingerprint.getOrInsert(fingerprint, []).push(finding);
  const matchWithoutNamespace = createFindingMatcher(baseline.findings.filter(lacksNamespace));
  const matchWithNamespace = createFindingMatcher(baseline.findings.filter((finding) => !lacksNamespace(finding)));
  // A log without the namespace yields different fingerprints than an audit log of the same fault.
  const findCounterpartsByName = (finding: Finding) => {
    const matchByName = lacksNamespace(finding) ? matchWithNamespace : matchWithoutNamespace;
    const { unmatchedObjects, counterparts } = matchByName(finding);
    return finding.objects.length > 0 && unmatchedObjects.length === 0 ? counterparts : [];
  };
  const pairObjects = createObjectPairer(report, baseline);

  return report.findings.map((finding) => {
    const addNote = (note: string) => ({ ...finding, notes: [...finding.notes, note] });
    const { fingerprints, objects } = finding;
    const matches = fingerprints.map((fingerprint) => byFingerprint.get(fingerprint)).filter((each) => !!each);
    const [matchCount, totalCount] = [matches.length, fingerprints.length];
    if (matchCount > 0 && matchCount < totalCount)
      return addNote(`the baseline has only ${formatCount(matchCount)} of these ${formatCount(totalCount)}`);
    const counterparts = matches.length > 0 ? [...new Set(matches.flat())] : findCounterpartsByName(finding);
    if (counterparts.length === 0) return finding;

    const pairs = pairObjects(finding, objects, counterparts);
    if (pairs.size < objects.length)
      return addNote(`the baseline covers ${formatCount(pairs.size)} of its ${pluralize(objects.length, 'object')}`);
    const lowerSeverity = [
      ...matches.map((stored) => getHighestSeverity(stored.map(({ severity }) => severity)) ?? finding.severity),
      ...pairs.values().map(({ severity }) => severity),
    ].find((severity) => !isSeverityAtLeast(severity, finding.severity));
    if (lowerSeverity === undefined) return { ...finding, known: true };
    return { ...addNote(`in the baseline it was only ${SEVERITY_NOUNS[lowerSeverity]}`), known: !failOnWorse };
  });
}
