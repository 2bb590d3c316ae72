import { findBuiltInGroup, toResourceName } from '../kubernetes/kinds.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import { createGlobPredicate, createSelectionPredicate, type StringPredicate } from './patterns.ts';

export type GroupResource = Pick<ObjectKey, 'group' | 'resource'>;

/** Parses `deployments.apps` or, as kubectl also accepts, `deployments.v1.apps`. `group` is null if omitted. */
export function parseTypeSpecifier(typeSpecifier: string): { type: string; group: string | null } {
  const dotIndex = typeSpecifier.startsWith('/') ? -1 : typeSpecifier.indexOf('.');
  if (dotIndex < 0) return { type: typeSpecifier, group: null };
  const group = typeSpecifier.slice(dotIndex + 1).replace(/^v\d+(?:(?:alpha|beta)\d+)?(?:\.|$)/, '');
  return { type: typeSpecifier.slice(0, dotIndex), group: group.toLowerCase() };
}

/** Returns a predicate for a type in kubectl's syntax, optionally with `*`. An unknown group matches any. */
export function createTypePredicate(typeSpecifier: string): (object: GroupResource) => boolean {
  const { type, group } = parseTypeSpecifier(typeSpecifier);
  const matchesResource = createPluralPredicate(type);
  const matchesGroup = group === null ? createImpliedGroupPredicate(toResourceName(type)) : createGlobPredicate(group);
  return (object) => matchesResource(object.resource) && (object.group === null || matchesGroup(object.group));
}

/** Returns a predicate for a list of types, in which a leading `-` excludes. */
export function createResourcePredicate(patterns: readonly string[]): (object: GroupResource) => boolean {
  return createSelectionPredicate(patterns, createTypePredicate);
}

function createPluralPredicate(type: string): StringPredicate {
  if (type.startsWith('/')) return createGlobPredicate(type);
  const lowerType = type.toLowerCase();
  if (type.includes('*')) return createGlobPredicate(lowerType);
  // A CRD chooses its own plural.
  const plurals = new Set([toResourceName(type), lowerType, `${lowerType}s`, `${lowerType}es`]);
  return (resource) => plurals.has(resource);
}

/** As in kubectl, `pods` means the core group's, not those of metrics.k8s.io. Events match in both of their groups. */
function createImpliedGroupPredicate(resource: string): StringPredicate {
  return findBuiltInGroup(resource) === '' && resource !== 'events' ? (group) => group === '' : () => true;
}
