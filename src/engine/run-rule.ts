/** Runs a rule, and applies the policy for excerpts to its diagnostics. */
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Diagnostic, Rule } from '../rules/rule.ts';
import { checkHeap, limitGarbage } from '../util/heap.ts';
import type { LinkedDiagnostic } from './linked-diagnostic.ts';
import { findWithUndatedSeparated } from './undated.ts';

/**
 * In an excerpt, `rule` gets each threshold's `inExcerpt` value, and diagnostics that do not meet the default thresholds
 * get severity `info`. `overrides` replace both values.
 */
export function runRule(
  rule: Rule,
  cluster: ClusterModel,
  overrides: Readonly<Record<string, number>> = {},
): LinkedDiagnostic[] {
  if (cluster.requests.isHuge) limitGarbage();
  const getThresholds = (key: 'default' | 'inExcerpt') =>
    Object.fromEntries(
      Object.entries(rule.thresholds).map(([name, values]) => [name, overrides[name] ?? values[key] ?? values.default]),
    );
  const defaults = getThresholds('default');
  const thresholds = cluster.isExcerpt ? getThresholds('inExcerpt') : defaults;
  const detect = (model: ClusterModel) =>
    rule
      .detect(model, thresholds)
      .filter(({ isRoutine }) => cluster.isExcerpt || !isRoutine)
      .filter((diagnostic) => [defaults, thresholds].some((values) => diagnostic.meetsThresholds?.(values) ?? true));
  const diagnostics = findWithUndatedSeparated(cluster, detect).map((diagnostic): LinkedDiagnostic => {
    checkHeap();
    return { ...diagnostic, rule, notes: [] };
  });
  if (!cluster.isExcerpt) return diagnostics;
  const { confirmed = [], tentative = [] } = Object.groupBy(diagnostics, (diagnostic) =>
    diagnostic.meetsThresholds?.(defaults) === false ? 'tentative' : 'confirmed',
  );
  const citedKeys = new Set(confirmed.flatMap(getCitationKeys));
  const additional = tentative.filter((diagnostic) => !getCitationKeys(diagnostic).some((key) => citedKeys.has(key)));
  return [...confirmed, ...additional.map(toInfoDiagnostic)];
}

/** Request objects are recreated from their table on each read, so records cannot be compared by identity. */
function getCitationKeys({ records, keyRecords = [] }: Diagnostic): string[] {
  return [...records, ...keyRecords].map(({ source, line, object }) => `${source.file}:${line} ${object?.name}`);
}

function toInfoDiagnostic(diagnostic: LinkedDiagnostic): LinkedDiagnostic {
  return { ...diagnostic, severity: 'info', ongoing: false, isTentative: true };
}
