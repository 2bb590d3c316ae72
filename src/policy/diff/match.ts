import { getObjectIdentity, isPerNode } from '../../cluster/identity.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { StoredFinding } from '../stored-report.ts';

export interface FindingMatch {
  /** The other report's findings for the same fault. */
  counterparts: StoredFinding[];
  /** The finding's objects that `counterparts` also have; `unmatchedObjects` are the rest. */
  sharedObjects: ObjectKey[];
  unmatchedObjects: ObjectKey[];
}

/** Returns a function that looks up a finding in `otherFindings`. */
export function createFindingMatcher(otherFindings: readonly StoredFinding[]) {
  const index = new Map<string, Set<StoredFinding>>();
  for (const other of otherFindings) {
    const keys = [...other.fingerprints, ...other.objects.flatMap((object) => listIndexKeys(other.rule, object))];
    for (const key of keys) index.getOrInsertComputed(key, () => new Set()).add(other);
  }
  const findByKeys = (keys: readonly string[]) => keys.flatMap((key) => [...(index.get(key) ?? [])]);

  return (finding: StoredFinding): FindingMatch => {
    const { rule, objects, fingerprints } = finding;
    const findByObject = (object: ObjectKey) => findByKeys(listLookupKeys(rule, object));
    // A pasted log has no pod name and often no namespace, so its fingerprints cannot equal those from a bundle.
    const looseMatches = objects.flatMap((object) =>
      findByObject(object).filter(
        (other) =>
          object.namespace === null || lacksNamespace(other) || (!isPerNode(object) && mayShareActor(finding, other)),
      ),
    );
    const counterparts = new Set([...findByKeys(fingerprints), ...looseMatches]);
    const hasAllFingerprints = fingerprints.every((fingerprint) => index.has(fingerprint));
    const isShared = (object: ObjectKey) =>
      hasAllFingerprints || findByObject(object).some((other) => counterparts.has(other));
    return {
      counterparts: [...counterparts],
      sharedObjects: objects.filter(isShared),
      unmatchedObjects: objects.filter((object) => !isShared(object)),
    };
  };
}

const ANY_NAMESPACE = '*';

function createKey(rule: string, object: ObjectKey, namespace = object.namespace ?? '?'): string {
  return `${rule} ${getObjectIdentity({ ...object, namespace })}`;
}

function listIndexKeys(rule: string, object: ObjectKey): string[] {
  return [createKey(rule, object), createKey(rule, object, ANY_NAMESPACE)];
}

/** An unknown namespace in either report matches any namespace. */
function listLookupKeys(rule: string, object: ObjectKey): string[] {
  if (object.namespace === null) return [createKey(rule, object, ANY_NAMESPACE)];
  return [createKey(rule, object), createKey(rule, object, '?')];
}

/** True if the finding comes from a log that omits its objects' namespace. */
export function lacksNamespace({ objects }: StoredFinding): boolean {
  return objects[0]?.namespace === null;
}

/** Compares namespaces only if just one finding lacks the user: a pod's name need not match its service account's. */
function mayShareActor({ actors: [a] }: StoredFinding, { actors: [b] }: StoredFinding): boolean {
  if (a === undefined || b === undefined) return true;
  if ((a.user === null) === (b.user === null)) return false;
  return a.namespace === null || b.namespace === null || a.namespace === b.namespace;
}
