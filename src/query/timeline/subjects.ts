/** Resolves a command-line object name to the matching objects. */

import { type ClusterModel, memoizePerCluster, type ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import { getReportedWrites } from '../../cluster/writes/reported.ts';
import { createObjectPredicate, type Filters } from '../../filter/findings.ts';
import { createMentionPredicate, createTypeMentionPredicate } from '../../filter/logs.ts';
import { createGlobPredicate } from '../../filter/patterns.ts';
import { createTypePredicate, parseTypeSpecifier } from '../../filter/resources.ts';
import { formatObjectReference, getObjectId, mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import type { Finding } from '../../kubernetes/report.ts';
import { isPersistedWrite } from '../../kubernetes/request.ts';
import { uniqueBy } from '../../util/collections.ts';
import { compareStrings } from '../../util/format-text.ts';
import { findClosestMatches } from '../../util/suggest.ts';
import { toIso } from '../../util/time.ts';

const MAX_SUGGESTION_COUNT = 10;

/** A type as the user entered it, and a name that may contain `*`. */
export interface TimelineSubject {
  type: string;
  name: string;
}

/** Returns every named object in the input. May contain duplicates. */
export const listKnownObjects = memoizePerCluster((cluster): ObjectKey[] => {
  const { requests, snapshots, collectedEvents: events, logs } = cluster;
  const reportedWriteRecords = Array.from(getReportedWrites(cluster).values(), ([first]) => first);
  const objects = new Set<ObjectKey | null>(requests.getDistinctValues('object'));
  for (const records of [snapshots, events, logs, reportedWriteRecords])
    for (const { object } of records) objects.add(object);
  return [...objects].filter((object): object is ObjectKey => Boolean(object?.name));
});

export function resolveSubjects(
  cluster: ClusterModel,
  { type, name }: TimelineSubject,
  filters: Filters,
  findings: readonly Finding[],
): ObjectKey[] {
  const matchesName = createGlobPredicate(name);
  const matchesType = createSubjectTypePredicate(cluster, type);
  const matchesFilters = createObjectPredicate(filters);
  const matchesInAnyNamespace = createObjectPredicate({ ...filters, namespaces: [] });
  // As in kubectl, the namespace filter is ignored for cluster-scoped objects.
  const isIncluded = (object: ObjectKey) => (object.namespace ? matchesFilters(object) : matchesInAnyNamespace(object));
  const matchesSubject = (object: ObjectKey) =>
    Boolean(object.name) && matchesName(object.name ?? '') && matchesType(object);
  // A finding can refer to an object that no record refers to, such as a pod known only from its log.
  const namedObjects = [
    ...listKnownObjects(cluster).filter(matchesSubject),
    ...findings.flatMap(({ objects }) => objects.filter(matchesSubject)),
  ];
  const subjects = removeLessSpecificKeys(uniqueBy(namedObjects.filter(isIncluded), getObjectId));
  if (namedObjects.length > 0 || name.includes('*')) return subjects.sort(compareObjectIds);
  return findMentionedObjects(cluster, { type, name }, filters);
}

/** Also matches by the Kinds in snapshots, whose plurals may be irregular. */
function createSubjectTypePredicate(cluster: ClusterModel, typeArgument: string): (object: ObjectKey) => boolean {
  const { type, group } = parseTypeSpecifier(typeArgument);
  const kindSnapshot = cluster.snapshots.find((snapshot) => snapshot.kind.toLowerCase() === type.toLowerCase());
  const matchesArgument = createTypePredicate(typeArgument);
  const resource = kindSnapshot?.object.resource ?? type;
  const matchesKind = createTypePredicate(group === null ? resource : `${resource}.${group}`);
  return (object) => matchesArgument(object) || matchesKind(object);
}

/** Removes partial keys (from logs) that may refer to the same object as a more specific key. */
function removeLessSpecificKeys(objects: readonly ObjectKey[]): ObjectKey[] {
  const getAmbiguity = ({ group, namespace }: ObjectKey) => Number(group === null) + 2 * Number(namespace === null);
  return [...Map.groupBy(objects, ({ name }) => name).values()].flatMap((sameNameObjects) =>
    sameNameObjects.filter(
      (object) =>
        getAmbiguity(object) === 0 ||
        !sameNameObjects.some((other) => getAmbiguity(other) < getAmbiguity(object) && mayBeSameObject(other, object)),
    ),
  );
}

function findMentionedObjects(cluster: ClusterModel, { type, name }: TimelineSubject, filters: Filters): ObjectKey[] {
  const { namespaces } = filters;
  const [hasName, hasType] = [createMentionPredicate(name), createTypeMentionPredicate(type)];
  const [namespace = null] = namespaces.length === 1 && /^[a-z\d][a-z\d-]*$/.test(namespaces.join()) ? namespaces : [];
  // A pasted line may be from any namespace.
  const isMention = ({ source, text }: ResolvedLogEntry) => {
    if (text === null || !hasName(text) || !hasType(text)) return false;
    return namespace === null || (source.namespace ?? namespace) === namespace || text.includes(namespace);
  };
  if (type.includes('*') || !cluster.allLogs.some(isMention)) return [];
  return [cluster.getCatalog().resolve({ ...parseTypeSpecifier(type), namespace, name })];
}

/** Suggests the same name in another namespace or type, similar names of this type, or else of any type. */
export function suggestObjects(cluster: ClusterModel, { type, name }: TimelineSubject): ObjectKey[] {
  const matchesType = createSubjectTypePredicate(cluster, type);
  const matchesName = createGlobPredicate(name);
  const allObjects = listKnownObjects(cluster).filter(({ resource }) => resource !== 'events');
  const sameTypeObjects = allObjects.filter(matchesType);
  const findSimilar = (objects: readonly ObjectKey[]) => {
    const byName = Map.groupBy(objects, (object) => object.name ?? '');
    const names = findClosestMatches(name.replaceAll('*', ''), byName.keys(), MAX_SUGGESTION_COUNT);
    return names.flatMap((match) => byName.get(match)?.sort(compareObjectIds) ?? []);
  };
  const sameNameObjects =
    name === '*' ? [] : allObjects.filter((object) => matchesName(object.name ?? '')).sort(compareObjectIds);
  let suggestions = [...sameNameObjects.filter(matchesType), ...findSimilar(sameTypeObjects), ...sameNameObjects];
  if (suggestions.length === 0) suggestions = sameTypeObjects.sort(compareObjectIds);
  if (suggestions.length === 0) suggestions = findSimilar(allObjects);
  return removeLessSpecificKeys(uniqueBy(suggestions, getObjectId)).slice(0, MAX_SUGGESTION_COUNT);
}

/** Reports a matching deletecollection, which may have removed an object that the input never names. */
export function formatDeleteCollectionNotes(cluster: ClusterModel, subject: TimelineSubject, filters: Filters) {
  if (filters.namespaces.length === 0) return [];
  const matchesType = createSubjectTypePredicate(cluster, subject.type);
  const isIncluded = createObjectPredicate({ ...filters, names: [] });
  for (const request of cluster.requests.findRequests('call', ({ verb }) => verb === 'deletecollection')) {
    const { object, actor, received } = request;
    if (object === null || !isPersistedWrite(request) || !matchesType(object) || !isIncluded(object)) continue;
    const action = `sent a deletecollection for ${formatObjectReference(object)} at ${toIso(received)}`;
    return [`${actor.user ?? 'an unknown user'} ${action}, which names no object`];
  }
  return [];
}

function compareObjectIds(a: ObjectKey, b: ObjectKey): number {
  return compareStrings(getObjectId(a), getObjectId(b));
}
