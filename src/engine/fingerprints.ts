/** Stored reports are matched by these values, so their inputs must never change. */
import { getObjectIdentity, getWorkloadIdentity } from '../cluster/identity.ts';
import type { Diagnostic } from '../rules/rule.ts';
import { computeDigest } from '../util/digest.ts';
import type { FormattedDiagnostic } from './linked-diagnostic.ts';

export function computeFingerprints(rule: string, { identities, objects, actors }: Diagnostic): string[] {
  const workload = actors[0] === undefined ? '' : getWorkloadIdentity(actors[0]);
  const subjects = objects.length === 0 ? [''] : objects.map(getObjectIdentity);
  const keys = identities ?? subjects.map((subject) => `${subject} ${workload}`);
  return [...new Set(keys.map((text) => computeDigest(`${rule} ${text}`, 12)))];
}

/** Returns a function that generates a unique id per call. The ids are deterministic across runs. */
export function createIdGenerator(): (diagnostic: FormattedDiagnostic) => string {
  const usedIds = new Set<string>();
  return ({ rule, objects, from, text }) => {
    let id = computeDigest([rule.name, from, ...objects.map(getObjectIdentity)].join(' '), 8);
    while (usedIds.has(id)) id = computeDigest(id + text.summary + usedIds.size, 8);
    usedIds.add(id);
    return id;
  };
}
