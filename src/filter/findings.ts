import type { ObjectKey } from '../kubernetes/object.ts';
import { createActorPredicate, createNamePredicate, type NamedActor } from './names.ts';
import { combineWithAnd, createFieldPredicate } from './patterns.ts';
import { createResourcePredicate } from './resources.ts';
import { listFilterTimestamps, type TimeFilter } from './time-filter.ts';

/** The filters common to all commands. The arrays contain patterns. */
export interface Filters {
  namespaces: readonly string[];
  resources: readonly string[];
  names: readonly string[];
  users: readonly string[];
  times: TimeFilter;
}

export function hasAnyFilter({ namespaces, resources, names, users, times }: Filters): boolean {
  const lists = [namespaces, resources, names, users, listFilterTimestamps(times)];
  return lists.some((list) => list.length > 0) || times.last !== undefined;
}

export function createObjectPredicate({ namespaces, resources, names }: Filters): (object: ObjectKey) => boolean {
  return combineWithAnd<ObjectKey>([
    createFieldPredicate(namespaces, ({ namespace }: ObjectKey) => namespace),
    createNamePredicate(names),
    resources.length === 0 ? null : createResourcePredicate(resources),
  ]);
}

export function createUserPredicate({ users }: Filters): (actor: NamedActor) => boolean {
  return createActorPredicate(users) ?? (() => true);
}
