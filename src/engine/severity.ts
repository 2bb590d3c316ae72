/** Lowers the severity of resolved problems, especially those that a planned change explains. */

import type { Change } from '../cluster/changes/change.ts';
import { getChanges, MAX_INSTALL_DURATION } from '../cluster/changes.ts';
import { getCollectionTime } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { affectsDependency } from '../cluster/dependency.ts';
import { formatDuration, pluralize } from '../util/format-text.ts';
import { DAY, hasDatedEnd, type Micros } from '../util/time.ts';
import { createRootFinder, type LinkedDiagnostic } from './linked-diagnostic.ts';

/** Sets `during` and lowers the severity of recovered diagnostics. Causes must already be linked. */
export function adjustSeverity(cluster: ClusterModel, diagnostics: readonly LinkedDiagnostic[]): void {
  const changes = getChanges(cluster);
  const install = changes.find(({ kind }) => kind === 'install');
  const now = cluster.isExcerpt ? null : getCollectionTime(cluster);
  // The cause of an ongoing problem counts as current, even if it occurred only once.
  const currentDiagnostics = new Set(diagnostics.filter(isCurrent));
  for (const { cause } of currentDiagnostics) if (cause) currentDiagnostics.add(cause.diagnostic);
  const findRoot = createRootFinder();
  for (const diagnostic of diagnostics) {
    if (diagnostic.needsCause && (diagnostic.cause?.diagnostic.severity ?? 'info') === 'info')
      diagnostic.severity = 'info';
    if (currentDiagnostics.has(diagnostic) || !hasDatedEnd(diagnostic)) continue;
    if (install !== undefined && isDuringInstall(diagnostic.to, install)) lowerSeverityForInstall(diagnostic, install);
    else lowerSeverityIfExplained(diagnostic, findRoot(diagnostic), changes);
    if (now !== null && now - diagnostic.to > DAY && diagnostic.severity !== 'info') {
      diagnostic.severity = 'info';
      diagnostic.staleAt = now;
    }
  }
}

/** Returns the notes that explain why the engine lowered the severity of a merged diagnostic. */
export function formatSeverityNotes({ isTentative, staleAt, count, to }: LinkedDiagnostic): string[] {
  const countText = count === 1 ? 'once' : pluralize(count, 'time');
  return [
    ...(isTentative
      ? [
          `this excerpt shows it ${countText}, below the rule's thresholds; collect a longer log to see whether it persists`,
        ]
      : []),
    ...(staleAt === undefined ? [] : [`it ended ${formatDuration(staleAt - to)} before the evidence was collected`]),
  ];
}

export function isCurrent({ ongoing, unresolved }: LinkedDiagnostic): boolean {
  return ongoing || unresolved === true;
}

function isDuringInstall(time: Micros, install: Change): boolean {
  return time < (install.to ?? install.from + MAX_INSTALL_DURATION);
}

function lowerSeverityForInstall(diagnostic: LinkedDiagnostic, install: Change): void {
  diagnostic.severity = 'info';
  diagnostic.during = install;
  diagnostic.duringInstall = true;
}

/** A symptom is explained only if `root`, its first cause, is. */
function lowerSeverityIfExplained(
  diagnostic: LinkedDiagnostic,
  root: LinkedDiagnostic,
  changes: readonly Change[],
): void {
  const affectedTargets = [...(root.faults ?? []), ...(root.dependencies ?? [])];
  const isExplainingChange = ({ interruptions }: Change) =>
    interruptions.some((interruption) => affectedTargets.some((target) => affectsDependency(interruption, target)));
  const change = diagnostic.during ?? root.during ?? changes.findLast(isExplainingChange);
  if (change === undefined) return;
  diagnostic.during = change;
  if (diagnostic.severity === 'error') diagnostic.severity = 'warning';
  if (diagnostic.groupInChange !== undefined) diagnostic.group = diagnostic.groupInChange;
}
