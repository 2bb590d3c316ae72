/**
 * Pairs the objects of two reports one to one. A fingerprint omits node names and generated suffixes, so it identifies
 * a class of objects and says nothing about their number.
 */

import { getObjectIdentity, getPodIdentity, isPerNode } from '../cluster/identity.ts';
import { getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import { isSeverityAtLeast, SEVERITIES } from '../kubernetes/report.ts';
import { memoize } from '../util/collections.ts';
import type { StoredFinding, StoredReport } from './stored-report.ts';

type NodeRole = 'control-plane' | 'worker';
type RoleSource = Pick<StoredReport, 'health'>;

/** An object of a baseline finding. `object` is null if the finding lists none; it then pairs with any one object. */
interface Candidate {
  finding: StoredFinding;
  object: ObjectKey | null;
  id: string;
  identity: string;
  role: NodeRole | null;
  /** True if neither the object's name nor its report gives the role. Reports of version 0.1.0 have no node labels. */
  matchesAnyRole: boolean;
}

/** The role from the Node's labels if `report` has them, else from the name. Null if neither gives it. */
export function getNodeRole({ resource, name }: ObjectKey, { health }: RoleSource): NodeRole | null {
  const labelled = health?.controlPlaneNodes ?? [];
  if (labelled.includes(name ?? '')) return 'control-plane';
  if (labelled.length > 0 && resource === 'nodes') return 'worker';
  if (/(?:^|[-.])worker/.test(name ?? '')) return 'worker';
  return /(?:^|[-.])(?:master|control-?plane)/.test(name ?? '') ? 'control-plane' : null;
}

function createCandidate(finding: StoredFinding, object: ObjectKey | null, report: RoleSource): Candidate {
  if (object === null) return { finding, object, id: finding.id, identity: '', role: null, matchesAnyRole: false };
  const { resource, namespace, name } = object;
  const role = isPerNode(object) ? getNodeRole(object, report) : null;
  return {
    finding,
    object,
    id: `${finding.rule} ${getObjectId(object)}`,
    identity: resource === 'pods' ? getPodIdentity(namespace, name ?? '') : getObjectIdentity(object),
    role,
    matchesAnyRole: role === null && report.health?.controlPlaneNodes === undefined,
  };
}

/** A control-plane node pairs only with another. In a report with labels, a node of unknown role is a worker. */
function hasSameRole(subject: Candidate, candidate: Candidate): boolean {
  if (subject.matchesAnyRole || candidate.matchesAnyRole) return true;
  if ((subject.role === 'control-plane') === (candidate.role === 'control-plane')) return true;
  // If redaction removed the only indication of the role, an equal finding ID shows that it is the same incident.
  const isRedacted = ({ role, object }: Candidate) => role === null && /\bhost-[\da-f]{8}\b/.test(object?.name ?? '');
  return subject.finding.id === candidate.finding.id && [subject, candidate].some(isRedacted);
}

/**
 * Returns a function that maps each of `objects`, which belong to `finding` in `current`, to the one of `counterparts` that
 * lists its counterpart. Across all calls, a baseline object is the counterpart of at most one current object.
 */
export function createObjectPairer(current: RoleSource & { findings: readonly StoredFinding[] }, baseline: RoleSource) {
  const getCandidates = memoize((finding: StoredFinding) =>
    (finding.objects.length > 0 ? finding.objects : [null]).map((object) => createCandidate(finding, object, baseline)),
  );
  // An object that has the same fault in both reports is reserved for itself, whichever finding is paired first.
  const reservedKeys = new Set(
    current.findings.flatMap(({ rule, objects, fingerprints }) =>
      objects.map((object) => `${rule} ${getObjectId(object)} ${fingerprints[0]}`),
    ),
  );
  const isReserved = ({ id, finding }: Candidate) => reservedKeys.has(`${id} ${finding.fingerprints[0]}`);
  /** From a baseline object's ID to that of the current object that it is paired with. */
  const assignments = new Map<string, string>();

  return (finding: StoredFinding, objects: readonly ObjectKey[], counterparts: readonly StoredFinding[]) => {
    const pairs = new Map<ObjectKey, StoredFinding>();
    // The lowest sufficient severity comes first, which leaves the higher ones for the findings that need them.
    const getRank = ({ severity }: StoredFinding) =>
      isSeverityAtLeast(severity, finding.severity) ? -SEVERITIES.indexOf(severity) : SEVERITIES.indexOf(severity);
    const candidates = counterparts.toSorted((a, b) => getRank(a) - getRank(b)).flatMap(getCandidates);
    const byId = Map.groupBy(candidates, ({ id }) => id);
    const identities = new Set(candidates.map(({ identity }) => identity));
    const unreserved = candidates.filter((each) => !isReserved(each)).reverse();
    const byIdentity = Map.groupBy(unreserved, ({ identity }) => identity);
    const subjects = objects.map((object) => ({ ...createCandidate(finding, object, current), object }));
    const assign = (subject: (typeof subjects)[number], candidate: Candidate | undefined) => {
      if (candidate === undefined) return;
      assignments.set(candidate.id, subject.id);
      pairs.set(subject.object, candidate.finding);
    };
    const isAvailable = (candidate: Candidate, { id }: Candidate) => (assignments.get(candidate.id) ?? id) === id;
    // A candidate is removed from its pool when it is taken, which keeps the search linear for large findings.
    const takeCandidate = (subject: Candidate, pool: Candidate[] = []) => {
      const index = pool.findLastIndex((each) => isAvailable(each, subject) && hasSameRole(subject, each));
      return index < 0 ? undefined : pool.splice(index, 1)[0];
    };

    const findSameObject = (subject: Candidate) => byId.get(subject.id)?.find((other) => isAvailable(other, subject));
    for (const subject of subjects) assign(subject, findSameObject(subject));
    for (const subject of subjects)
      if (!pairs.has(subject.object)) assign(subject, takeCandidate(subject, byIdentity.get(subject.identity)));
    // The identity differs if the name is redacted, the namespace is unknown, or the fingerprint omits the object.
    for (const subject of subjects)
      if (!identities.has(subject.identity)) assign(subject, takeCandidate(subject, unreserved));
    return pairs;
  };
}
