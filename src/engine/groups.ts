/** Merges the diagnostics that have the same `group`, so that one cause yields one finding. */
import { getWorkloadKey } from '../kubernetes/actor.ts';
import { getObjectId } from '../kubernetes/object.ts';
import { getHighestSeverity } from '../kubernetes/report.ts';
import { combineDiagnostics, mergeNotes } from '../rules/combine.ts';
import type { NonEmpty } from '../util/collections.ts';
import { createDepthCounter, type LinkedDiagnostic } from './linked-diagnostic.ts';

/**
 * Causes are merged before their symptoms, so that the symptoms of one merged cause can be merged too. Parts of a group
 * for which `getPartitionKey` returns different values become separate findings.
 */
export function mergeGroups(
  diagnostics: readonly LinkedDiagnostic[],
  getPartitionKey?: (part: LinkedDiagnostic) => string,
): LinkedDiagnostic[] {
  const mergedInto = new Map<LinkedDiagnostic, LinkedDiagnostic>();
  const groupIds = new Map<LinkedDiagnostic | undefined, number>();
  const levels = [...Map.groupBy(diagnostics, createDepthCounter())].sort(([a], [b]) => a - b);
  return levels.flatMap(([, level]) => {
    for (const { cause } of level) if (cause) cause.diagnostic = mergedInto.get(cause.diagnostic) ?? cause.diagnostic;
    const groups = Map.groupBy(level, (diagnostic) => {
      const { group, rule, severity, cause, during, diagnosis } = diagnostic;
      if (group === undefined) return diagnostic;
      const severityKey = rule.joinsSeverities ? '' : severity;
      return [
        rule.name,
        severityKey,
        groupIds.get(cause?.diagnostic),
        during?.kind,
        during?.from,
        JSON.stringify(diagnosis),
        group,
      ].join('\0');
    });
    const partitions = [...groups.values()].flatMap((members) =>
      getPartitionKey ? partitionMembers(members, getPartitionKey) : [members],
    );
    return partitions.map((members) => {
      const merged = mergeDiagnostics(members);
      groupIds.set(merged, groupIds.size);
      for (const member of members) mergedInto.set(member, merged);
      return merged;
    });
  });
}

/** Merges a group's members per subject. A subject is a list of objects with their actors' workloads. */
export function mergeBySubject(members: readonly LinkedDiagnostic[]): LinkedDiagnostic[] {
  return Array.from(Map.groupBy(members, getSubjectKey).values(), (subjectMembers) => ({
    ...mergeDiagnostics(subjectMembers),
    objects: subjectMembers[0].objects,
  }));
}

function getSubjectKey({ objects, actors }: LinkedDiagnostic): string {
  return [...objects.map(getObjectId), ...new Set(actors.map(getWorkloadKey).sort())].join('\0');
}

function partitionMembers(
  members: NonEmpty<LinkedDiagnostic>,
  getPartitionKey: (part: LinkedDiagnostic) => string,
): NonEmpty<LinkedDiagnostic>[] {
  if (members.length === 1) return [members];
  const keyBySubject = new Map(mergeBySubject(members).map((part) => [getSubjectKey(part), getPartitionKey(part)]));
  return [...Map.groupBy(members, (member) => keyBySubject.get(getSubjectKey(member))).values()];
}

function mergeDiagnostics(members: NonEmpty<LinkedDiagnostic>): LinkedDiagnostic {
  const [primary] = members;
  if (members.length === 1) return primary;
  const confidence = members.every((member) => member.confidence === 'proven') ? 'proven' : 'likely';
  const severity = getHighestSeverity(members.map((member) => member.severity)) ?? primary.severity;
  const isTentative = members.every((member) => member.isTentative);
  const staleAt = members.every((member) => member.staleAt !== undefined) ? primary.staleAt : undefined;
  const notes = mergeNotes(members);
  return { ...combineDiagnostics(members), severity, confidence, isTentative, staleAt, notes, members };
}
