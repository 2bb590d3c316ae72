/** Finds the log entries and Events about an object. A name alone is not enough: `cluster` and `web` are common. */

import type { Catalog } from '../../cluster/catalog.ts';
import type { ClusterModel, ResolvedEvent, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import { LOCK_RESOURCES } from '../../cluster/locks.ts';
import { getRecordEvent } from '../../cluster/records.ts';
import { getReportedWrites } from '../../cluster/writes/reported.ts';
import {
  createReferencePattern,
  createTypeMentionPredicate,
  createWholeNamePattern,
  extractNameTokens,
  getEntryText,
  isDistinctiveName,
} from '../../filter/logs.ts';
import { getObjectId, mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import type { Finding } from '../../kubernetes/report.ts';
import { memoizeBySource } from '../../kubernetes/source.ts';
import { memoize } from '../../util/collections.ts';
import { listKnownObjects } from './subjects.ts';

/** Returns each subject's log entries in time order, in a single pass over the logs. */
export function findRelatedLogEntries(
  cluster: ClusterModel,
  subjects: readonly ObjectKey[],
  findings: readonly Finding[],
): Map<ObjectKey, ResolvedLogEntry[]> {
  const byName = Map.groupBy(subjects, ({ name }) => name);
  const knownObjects = listKnownObjects(cluster).filter(({ name }) => byName.has(name));
  const sameNameObjects = Map.groupBy(knownObjects, ({ name }) => name);
  const getPredicate = memoize((subject: ObjectKey) =>
    createMentionPredicate(cluster, subject, sameNameObjects.get(subject.name) ?? []),
  );
  const listCandidateNames = (text: string) => (byName.size === 1 ? byName.keys() : extractNameTokens(text));
  const getCitedObjects = createCitationLookup(cluster, findings);
  const entriesBySubject = new Map<ObjectKey, ResolvedLogEntry[]>();
  for (const entry of cluster.allLogs) {
    const citedObjects = getCitedObjects(entry);
    const names = [entry.object?.name, findElectionLock(entry)?.name];
    if (citedObjects.length === 0 && entry.text === null && !names.some((name) => byName.has(name ?? ''))) continue;
    const citedNames = citedObjects.map(({ name }) => name);
    for (const name of new Set([...citedNames, ...names, ...listCandidateNames(entry.text ?? '')])) {
      for (const subject of byName.get(name ?? '') ?? [])
        if (citedObjects.some((object) => mayBeSameObject(object, subject)) || getPredicate(subject)(entry))
          entriesBySubject.getOrInsertComputed(subject, () => []).push(entry);
    }
  }
  return entriesBySubject;
}

/**
 * Returns the object's Events, plus operator Events that report writes to it, in time order. Omits those that one
 * of `logs` shows, since a recorder's log entry has a more precise timestamp.
 */
export function findUnloggedEvents(
  cluster: ClusterModel,
  subject: ObjectKey,
  logs: readonly ResolvedLogEntry[],
): ResolvedEvent[] {
  const shownEntries = new Set(logs);
  const writeEvents = (getReportedWrites(cluster).get(getObjectId(subject)) ?? []).flatMap(({ record }) =>
    record.type === 'event' ? record : [],
  );
  return [...new Set([...cluster.getObjectEvents(subject), ...writeEvents])]
    .filter(({ logEntries }) => !logEntries.some((entry) => shownEntries.has(entry)))
    .sort((a, b) => a.first - b.first);
}

/**
 * Returns a lookup of the objects that findings associate with an entry that names no object, or with its repeats. For
 * example, a waiting candidate never logs its lock's name.
 */
function createCitationLookup({ logs }: ClusterModel, findings: readonly Finding[]) {
  const byFile = new Map<string, Map<number | null, ObjectKey[]>>();
  for (const { objects, evidence } of findings) {
    if (new Set(objects.map(({ name }) => name)).size !== 1) continue;
    for (const { file, line } of evidence.filter(({ kind }) => kind === 'log')) {
      const byLine = byFile.getOrInsertComputed(file, () => new Map<number | null, ObjectKey[]>());
      byLine.getOrInsertComputed(line, (): ObjectKey[] => []).push(...objects);
    }
  }
  const getMessageMap = memoize((_file: string) => new Map<string, ObjectKey[]>());
  const getCitations = memoizeBySource(({ file }) => ({ lines: byFile.get(file), messages: getMessageMap(file) }));
  for (const { source, object, line, message } of logs) {
    const { lines, messages } = getCitations(source);
    const objects = object?.name ? undefined : lines?.get(line);
    if (objects !== undefined) messages.set(message, objects);
  }
  return ({ source, message }: ResolvedLogEntry): ObjectKey[] => getCitations(source).messages.get(message) ?? [];
}

function findElectionLock({ classification }: ResolvedLogEntry) {
  return classification?.kind === 'election' ? classification.lock : null;
}

function createMentionPredicate(cluster: ClusterModel, subject: ObjectKey, sameNameObjects: readonly ObjectKey[]) {
  const { resource, namespace, name } = subject;
  const mentionsType = createTypeMentionPredicate(resource);
  const hasOtherTypes = sameNameObjects.some((other) => other.resource !== resource);
  const hasOtherNamespaces = sameNameObjects.some((other) => other.namespace !== null && other.namespace !== namespace);
  const [wholeNameRegex, referenceRegex] = [createWholeNamePattern(name ?? ''), createReferencePattern(name ?? '')];
  const findOccurrences = createOccurrenceFinder(cluster.getCatalog(), subject);
  return (entry: ResolvedLogEntry): boolean => {
    if (entry.object?.name === name) return mayBeSameObject(subject, entry.object);
    const lock = findElectionLock(entry);
    if (lock?.name === name) return LOCK_RESOURCES.includes(resource) && (lock.namespace ?? namespace) === namespace;
    // Exclude Namespaces: every line about a namespaced object contains the namespace's name.
    if (resource === 'namespaces' || !referenceRegex.test(entry.text ?? '')) return false;
    // Search only the message of a recorder's line, which also names the object that the Event was recorded on.
    const { isNamed, remainingText: text } = findOccurrences(getRecordEvent(entry)?.message ?? getEntryText(entry));
    if (isNamed || !wholeNameRegex.test(text)) return isNamed;
    const isQualified = Boolean(namespace) && text.includes(`${namespace}/${name}`);
    const matchesNamespace =
      !namespace || entry.source.namespace === namespace || getEntryText(entry).includes(namespace);
    if (hasOtherNamespaces && !matchesNamespace) return false;
    if (isQualified || isDistinctiveName(name ?? '')) return !hasOtherTypes || mentionsType(text);
    return matchesNamespace && mentionsType(text) && referenceRegex.test(text);
  };
}

const TYPE_PATTERN = String.raw`(?<![\w.-])(?<type>[A-Za-z]{3,63})(?:\.[a-z\d.-]{1,253})?`;
const NAMESPACE_PATTERN = String.raw`[a-z\d-]{1,63}`;

/**
 * Returns a function that reports whether a text has the object's name with its type and no conflicting namespace
 * (`isNamed`), and removes the mentions of other objects with that name (`remainingText`).
 */
function createOccurrenceFinder(catalog: Catalog, { resource, namespace, name }: ObjectKey) {
  const literal = RegExp.escape(name ?? '');
  // Matches `Secret/web -n shop`, `route "shop/web"` and `/namespaces/shop/routes/web`.
  const typedNameRegex = new RegExp(
    String.raw`(?:/namespaces/(?<inPath>${NAMESPACE_PATTERN})/)?${TYPE_PATTERN}(?:/| \\*"(?:(?<inKey>${NAMESPACE_PATTERN})/)?)${literal}(?![.-]?\w)(?: -n (?<inFlag>${NAMESPACE_PATTERN}))?`,
    'g',
  );
  const directoryPattern = String.raw`${literal}(?=/)(?<=(?:^|[\s"=:])/(?:[\w.-]{1,255}/){1,20}${literal})`;
  const directoryNameRegex = new RegExp(directoryPattern, 'g');
  return (text: string) => {
    let isNamed = false;
    let remainingText = '';
    let end = 0;
    for (const { 0: mention, index, groups = {} } of text.matchAll(typedNameRegex)) {
      const { type = '', inPath, inKey, inFlag } = groups;
      const isSubjectType = catalog.resolveResource(type) === resource;
      if (!isSubjectType && (type === namespace || !catalog.isType(type))) continue;
      const mentionedNamespace = inPath ?? inKey ?? inFlag;
      // Keep a mention without a namespace: the rest of the line determines which object it refers to.
      if (isSubjectType && mentionedNamespace === undefined) continue;
      isNamed ||= isSubjectType && (namespace ?? mentionedNamespace) === mentionedNamespace;
      remainingText += text.slice(end, index);
      end = index + mention.length;
    }
    return { isNamed, remainingText: (remainingText + text.slice(end)).replace(directoryNameRegex, '') };
  };
}
