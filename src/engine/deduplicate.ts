/** Drops diagnostics that only duplicate another, and adds a note to the other instead. */
import { getObjectId } from '../kubernetes/object.ts';
import { MINUTE } from '../util/time.ts';
import type { LinkedDiagnostic } from './linked-diagnostic.ts';

/** Merges each diagnostic that has `asNote` into a diagnostic whose `traffic` includes the same requests. */
export function deduplicateByTraffic(diagnostics: readonly LinkedDiagnostic[]): LinkedDiagnostic[] {
  const targets = diagnostics.filter(({ traffic }) => traffic !== undefined);
  const merged = new Set<LinkedDiagnostic>();
  for (const diagnostic of diagnostics) {
    if (diagnostic.asNote === undefined) continue;
    const target = targets.find(
      (other) => other.rule !== diagnostic.rule && !merged.has(other) && coversTraffic(other, diagnostic),
    );
    if (target === undefined) continue;
    merged.add(diagnostic);
    if (!target.notes.includes(diagnostic.asNote)) target.notes.push(diagnostic.asNote);
  }
  return diagnostics.filter((diagnostic) => !merged.has(diagnostic));
}

function coversTraffic({ traffic, from, to }: LinkedDiagnostic, other: LinkedDiagnostic): boolean {
  if (traffic === undefined || other.from > to + MINUTE || other.to < from - MINUTE) return false;
  const [primaryActor] = other.actors;
  return (
    other.objects.length > 0 &&
    other.objects.every(traffic.isObject) &&
    (!primaryActor || traffic.isActor(primaryActor))
  );
}

/** Drops the `unlessExplained` diagnostics that another diagnostic explains. Causes must already be linked. */
export function dropExplained(diagnostics: readonly LinkedDiagnostic[]): LinkedDiagnostic[] {
  const unconditional = diagnostics.filter(({ unlessExplained }) => !unlessExplained);
  const causes = new Set(diagnostics.map(({ cause }) => cause?.diagnostic));
  const citedRecords = new Set(unconditional.flatMap(({ records, keyRecords = [] }) => [records, keyRecords].flat()));
  const ongoingDiagnostics = unconditional.filter(({ ongoing }) => ongoing).reverse();
  const byObject = new Map(
    ongoingDiagnostics.flatMap((target) => target.objects.map((object) => [getObjectId(object), target])),
  );
  return diagnostics.filter((diagnostic) => {
    if (!diagnostic.unlessExplained || causes.has(diagnostic)) return true;
    if (diagnostic.records.some((record) => citedRecords.has(record))) return false;
    const target =
      diagnostic.objects.map((object) => byObject.get(getObjectId(object))).find(Boolean) ??
      diagnostic.cause?.diagnostic;
    if (target === undefined) return true;
    if (diagnostic.asNote !== undefined && !target.notes.includes(diagnostic.asNote)) {
      target.notes.push(diagnostic.asNote);
      target.keyRecords = [...(target.keyRecords ?? []), ...diagnostic.records.slice(0, 1)];
    }
    return false;
  });
}
