import { findBuiltInGroup, isClusterScoped, toResourceName } from '../kubernetes/kinds.ts';
import { getObjectId, type ObjectKey, type ObjectMention } from '../kubernetes/object.ts';
import type { Target } from '../kubernetes/request.ts';
import type { Store } from '../store/store.ts';
import { getOnlyItem, memoize, uniqueBy } from '../util/collections.ts';
import { createObjectLookup } from './lookup.ts';

/** Indexes the objects in the input, and resolves partial object references from logs. */
export class Catalog {
  readonly #findMatches: (key: ObjectKey) => Target[];
  readonly #resources = new Set<string>();
  readonly #resourceByKind = new Map<string, string>();
  readonly #resolvedKeys = new Map<string, ObjectKey>();

  constructor({ requests, snapshots }: Store) {
    const objects = [...requests.getDistinctValues('object'), ...snapshots.map(({ object }) => object)];
    const knownObjects = objects.filter((object) => object !== null);
    this.#findMatches = createObjectLookup(knownObjects, (object) => object);
    for (const { resource } of knownObjects) this.#resources.add(resource);
    for (const { kind, object } of snapshots) this.#resourceByKind.set(kind.toLowerCase(), object.resource);
  }

  /** Returns the plural for a Kind or any resource name. The input takes precedence: a CRD defines its own plural. */
  readonly resolveResource = memoize((type: string): string => {
    const lowercase = type.toLowerCase();
    const guess = toResourceName(type);
    const known = [guess, `${lowercase}s`, `${lowercase}es`, lowercase].find((name) => this.#resources.has(name));
    return this.#resourceByKind.get(lowercase) ?? known ?? guess;
  });

  /** True if `word` names a built-in type or a type with objects in the input. */
  isType(word: string): boolean {
    const resource = this.resolveResource(word);
    return this.#resources.has(resource) || findBuiltInGroup(resource) !== null;
  }

  /** Returns the known objects that match `key`, whose null fields match any value. */
  findCandidates(key: ObjectKey): Target[] {
    const matches = this.#findMatches(key);
    return matches.length < 2 ? matches : uniqueBy(matches, getObjectId);
  }

  /** Fills in the mention's missing fields if exactly one known object matches; otherwise they stay null. */
  resolve({ type, group, namespace, name }: ObjectMention): ObjectKey {
    const cacheKey = `${type}\0${group ?? '\n'}\0${namespace ?? '\n'}\0${name ?? '\n'}`;
    return this.#resolvedKeys.getOrInsertComputed(cacheKey, () => {
      const resource = this.resolveResource(type);
      const key = { group, resource, namespace: isClusterScoped(resource, group) ? '' : namespace, name };
      const match = name ? getOnlyItem(this.findCandidates(key)) : null;
      return match ?? { ...key, group: group ?? findBuiltInGroup(resource) };
    });
  }
}
