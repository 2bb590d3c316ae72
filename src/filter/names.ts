/** Lets any name that a report prints work as a filter, even if it is shorter than the name in the input. */

import { type Actor, getWorkloadName, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import {
  describeObject,
  formatObjectReference,
  formatQualifiedName,
  formatResourceType,
  type ObjectKey,
} from '../kubernetes/object.ts';
import { memoizeWeakly } from '../util/collections.ts';
import { createPatternPredicate, splitExclusions } from './patterns.ts';

export type NamedActor = Pick<Actor, 'user'> & Partial<Pick<Actor, 'pod'>>;

/** Returns the user name and its aliases in reports: the service account, the workload and the pod. */
export function getActorNames({ user, pod = null }: NamedActor): string[] {
  const names = [user, getWorkloadName({ ...UNKNOWN_ACTOR, user }), getWorkloadName({ ...UNKNOWN_ACTOR, pod }), pod];
  return names.filter((name) => name !== null);
}

/** Wildcards apply to the whole user name only, so that `kube*` does not select `system:kube-scheduler`. */
export function createActorPredicate(patterns: readonly string[] = []): ((actor: NamedActor) => boolean) | null {
  if (patterns.length === 0) return null;
  // Millions of requests share a few thousand actors.
  return memoizeWeakly(createAliasPredicate(patterns, (actor: NamedActor) => actor.user, getActorNames));
}

/** True if `name` includes a namespace or type: `shop/web`, `pods/web` or `pods shop/web`. */
export const isQualifiedName = (name: string) => /[/ ]/.test(name);

/** Returns the qualified names that reports use for `object`. */
export function getQualifiedNames(object: ObjectKey): string[] {
  const qualifiers = object.name ? [object.namespace, object.resource, formatResourceType(object)] : [];
  const paths = qualifiers.flatMap((qualifier) => (qualifier ? `${qualifier}/${object.name}` : []));
  return [...paths, describeObject(object), formatQualifiedName(object), formatObjectReference(object)];
}

export function createNamePredicate(patterns: readonly string[] = []): ((object: ObjectKey | null) => boolean) | null {
  if (patterns.length === 0) return null;
  const needsAliases = patterns.some(isQualifiedName);
  const getAliases = (object: ObjectKey | null) => (needsAliases && object ? getQualifiedNames(object) : []);
  return createAliasPredicate(patterns, (object: ObjectKey | null) => object?.name ?? null, getAliases);
}

function createAliasPredicate<T>(
  patterns: readonly string[],
  getName: (item: T) => string | null,
  getAliases: (item: T) => string[],
) {
  const matches = createPatternPredicate(patterns);
  const { included, excluded } = splitExclusions(patterns);
  const isNotExcluded = createPatternPredicate(excluded.map((pattern) => `-${pattern}`));
  return (item: T): boolean => {
    const [name, aliases] = [getName(item) ?? '', getAliases(item)];
    if (aliases.some((alias) => excluded.includes(alias))) return false;
    return matches(name) || (isNotExcluded(name) && aliases.some((alias) => included.includes(alias)));
  };
}

/** For a multi-valued field, such as a user's groups: one value must be included, and none excluded. */
export function createListPredicate(patterns: readonly string[] = []): ((values: readonly string[]) => boolean) | null {
  if (patterns.length === 0) return null;
  const { included, excluded } = splitExclusions(patterns);
  const [isIncluded, isExcluded] = [createPatternPredicate(included), createPatternPredicate(excluded)];
  return (values) =>
    (included.length === 0 || values.some(isIncluded)) && (excluded.length === 0 || !values.some(isExcluded));
}
