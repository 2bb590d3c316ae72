/** Groups a cause and its symptoms into one entry, for every output format. */
import { type Finding, getHighestSeverity, type Severity } from '../../kubernetes/report.ts';
import type { NonEmpty } from '../../util/collections.ts';
import { listPreorder } from '../../util/forest.ts';

export interface ChainLink {
  finding: Finding;
  /** 0 for the root cause, 1 for its direct symptoms, and so on. */
  depth: number;
}

/** The root cause first, with each symptom directly after its cause. */
export type Chain = NonEmpty<ChainLink>;

/** Returns chains in the order of `findings`. A finding whose cause is not in `findings` starts its own chain. */
export function buildChains(findings: readonly Finding[]): Chain[] {
  const ids = new Set<string | null>(findings.map(({ id }) => id));
  const symptomsByCause = Map.groupBy(findings, ({ causedBy }) => (ids.has(causedBy) ? causedBy : null));
  const getSymptoms = ({ id }: Finding) => symptomsByCause.get(id) ?? [];
  return (symptomsByCause.get(null) ?? []).map((root) => [
    { finding: root, depth: 0 },
    ...listPreorder(getSymptoms(root), getSymptoms).map(({ node, depth }) => ({ finding: node, depth: depth + 1 })),
  ]);
}

/** Deeper symptoms are indented no further, so that the output grows linearly with the length of a chain. */
export const MAX_INDENT_DEPTH = 8;

export function getChainSeverity(chain: Chain): Severity {
  return getHighestSeverity(chain.map(({ finding }) => finding.severity)) ?? 'info';
}

/** Returns the selected findings and all their causes, in report order. */
export function selectWithCauses(findings: readonly Finding[], isSelected: (finding: Finding) => boolean): Finding[] {
  const byId = new Map<string | null, Finding>(findings.map((finding) => [finding.id, finding]));
  const selected = new Set(findings.filter(isSelected));
  for (const { causedBy } of selected) {
    const cause = byId.get(causedBy);
    if (cause !== undefined) selected.add(cause);
  }
  return findings.filter((finding) => selected.has(finding));
}
