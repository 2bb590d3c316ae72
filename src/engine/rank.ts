/**
 * Sorts diagnostics for a report: each causal chain is contiguous with its cause first, and the most urgent chain comes
 * first.
 */
import { SEVERITIES } from '../kubernetes/report.ts';
import { listPreorder } from '../util/forest.ts';
import { compareStrings } from '../util/format-text.ts';
import type { FormattedDiagnostic } from './linked-diagnostic.ts';
import { isCurrent } from './severity.ts';

export function rankDiagnostics(diagnostics: readonly FormattedDiagnostic[]): FormattedDiagnostic[] {
  const symptoms: Map<unknown, FormattedDiagnostic[]> = Map.groupBy(diagnostics, ({ cause }) => cause?.diagnostic);
  const listChains = () =>
    listPreorder(symptoms.get(undefined) ?? [], (diagnostic) => symptoms.get(diagnostic) ?? []).map(({ node }) => node);
  const mostUrgent = new Map<FormattedDiagnostic, FormattedDiagnostic>();
  const getMostUrgent = (diagnostic: FormattedDiagnostic) => mostUrgent.get(diagnostic) ?? diagnostic;
  const compareChains = (a: FormattedDiagnostic, b: FormattedDiagnostic) =>
    compareByUrgency(getMostUrgent(a), getMostUrgent(b));
  // In reverse preorder, every symptom comes before its cause.
  for (const diagnostic of listChains().reverse()) {
    const [first] = symptoms.get(diagnostic)?.sort(compareChains) ?? [];
    if (first !== undefined && compareChains(first, diagnostic) < 0) mostUrgent.set(diagnostic, getMostUrgent(first));
  }
  symptoms.set(undefined, promoteDiagnosed(symptoms.get(undefined)?.sort(compareChains) ?? [], getMostUrgent));
  return listChains();
}

/**
 * Moves the current chains whose root has a diagnosis before the unexplained ones. A warning stays behind the current
 * errors of the cluster itself, such as a failed node or etcd member.
 */
function promoteDiagnosed(
  roots: readonly FormattedDiagnostic[],
  getMostUrgent: (root: FormattedDiagnostic) => FormattedDiagnostic,
): FormattedDiagnostic[] {
  const isError = (root: FormattedDiagnostic) => getMostUrgent(root).severity === 'error';
  const isClusterFault = (root: FormattedDiagnostic) =>
    isError(root) &&
    isCurrent(getMostUrgent(root)) &&
    root.objects.every(({ namespace }) => !namespace || /^(?:kube|openshift)-/.test(namespace));
  const lastClusterFaultIndex = roots.findLastIndex(isClusterFault);
  const getTier = (root: FormattedDiagnostic, index: number): number => {
    const isDiagnosed = root.diagnosis !== undefined && root.severity !== 'info' && isCurrent(root);
    if (isDiagnosed) return isError(root) ? 0 : 2;
    return index <= lastClusterFaultIndex ? 1 : 3;
  };
  const tiers = Map.groupBy(roots, getTier);
  return [0, 1, 2, 3].flatMap((tier) => tiers.get(tier) ?? []);
}

function compareByUrgency(a: FormattedDiagnostic, b: FormattedDiagnostic): number {
  return (
    SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    Number(isCurrent(b)) - Number(isCurrent(a)) ||
    compareByInstall(a, b) ||
    b.to - a.to ||
    compareStrings(a.rule.name, b.rule.name) ||
    compareStrings(a.text.summary, b.text.summary)
  );
}

/** Diagnostics from the install are equally old, so among them the highest count comes first. */
function compareByInstall(a: FormattedDiagnostic, b: FormattedDiagnostic): number {
  const [isInstallA, isInstallB] = [a.during?.kind === 'install', b.during?.kind === 'install'];
  return isInstallA && isInstallB ? b.count - a.count : Number(isInstallA) - Number(isInstallB);
}
