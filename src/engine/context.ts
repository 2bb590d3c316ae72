/**
 * Adds concurrent Events and errors about a finding's objects to the finding. Causes are assigned only in `links.ts`.
 */

import { TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel, ResolvedLogEntry } from '../cluster/cluster-model.ts';
import { listOccurrences, type Occurrence } from '../cluster/events.ts';
import type { Actor } from '../kubernetes/actor.ts';
import { extractCandidateNames, mentionsObject, mentionsObjectInNamespace } from '../kubernetes/mention.ts';
import { formatObjectReference, getObjectId, mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { isStatusQuote } from '../kubernetes/status-quote.ts';
import type { Diagnostic } from '../rules/rule.ts';
import { findFirstIndex, getItemAt, memoize, uniqueBy } from '../util/collections.ts';
import { formatDuration, truncateText } from '../util/format-text.ts';
import { checkHeap } from '../util/heap.ts';
import { hasDatedStart, MINUTE, type Micros } from '../util/time.ts';
import type { FormattedDiagnostic } from './linked-diagnostic.ts';

const MAX_OBJECT_COUNT = 5;
const MAX_EVENT_COUNT = 2;
const LOOKAHEAD_DURATION = MINUTE;
/** An error about the same object can be a full sync period earlier. */
const LOOKBACK_DURATION = 5 * MINUTE;
const MAX_SEARCHED_ENTRY_COUNT = 2000;
/** Some programs write everything at level error. */
const FAILURE_KEYWORD_PATTERN = /\b(?:fail|error|unable|cannot|could not|timed out|timeout)/i;

/** Adds supporting records and at most one note to each diagnostic. Adds no objects or actors. */
export function addContext(cluster: ClusterModel, diagnostics: readonly FormattedDiagnostic[]): void {
  // A warning can only be about an object that failed or went missing. A redundant write does not harm an object.
  const withObjectFaults = diagnostics.filter(({ faults = [] }) => faults.some((fault) => 'object' in fault));
  const warnings = indexWarningsByName(
    cluster,
    new Set(withObjectFaults.flatMap(getNamedObjects).map(({ name }) => name)),
  );
  const symptoms = Map.groupBy(diagnostics, ({ cause }) => cause?.diagnostic);
  for (const diagnostic of withObjectFaults) {
    checkHeap();
    // Objects that are linked as symptoms already have their own findings.
    const linkedObjects = (symptoms.get(diagnostic) ?? []).flatMap(({ objects }) => objects);
    const events = findRelatedWarnings(diagnostic, warnings).filter(
      ({ object }) => !linkedObjects.some((linkedObject) => mayBeSameObject(linkedObject, object)),
    );
    const earlierEntry = findEarlierFailure(cluster, diagnostic);
    const addedRecords = [...events.map(({ record }) => record), ...(earlierEntry ? [earlierEntry] : [])];
    diagnostic.keyRecords = [...(diagnostic.keyRecords ?? []), ...addedRecords];
    const note = formatEventNote(diagnostic, events) ?? (earlierEntry && formatFailureNote(diagnostic, earlierEntry));
    if (note) diagnostic.notes.push(note);
  }
}

function getNamedObjects({ objects }: Diagnostic): ObjectKey[] {
  return objects.slice(0, MAX_OBJECT_COUNT).filter(({ name }) => name);
}

function indexWarningsByName(cluster: ClusterModel, names: ReadonlySet<string | null>): Map<string, Occurrence[]> {
  const byName = new Map<string, Occurrence[]>();
  if (names.size === 0) return byName;
  const findMentionedNames = memoize((message: string) =>
    [...extractCandidateNames(message)].filter((name) => names.has(name)),
  );
  const isStatusReport = memoize(isStatusQuote);
  for (const event of cluster.events) {
    // A status report quotes every error that its operator has seen.
    if (event.eventType !== 'Warning' || isStatusReport(event.reason)) continue;
    for (const warning of listOccurrences(event)) {
      const [mentionedNames, objectName] = [findMentionedNames(warning.message), warning.object.name ?? ''];
      for (const name of names.has(objectName) && !mentionedNames.includes(objectName)
        ? [...mentionedNames, objectName]
        : mentionedNames)
        byName.getOrInsertComputed(name, () => []).push(warning);
    }
  }
  return byName;
}

function isWarningAbout({ object, message }: Occurrence, subject: ObjectKey): boolean {
  return mayBeSameObject(object, subject) || mentionsObjectInNamespace(object.namespace, message, subject);
}

function findRelatedWarnings(diagnostic: Diagnostic, byName: ReadonlyMap<string, Occurrence[]>): Occurrence[] {
  const isInTimeWindow = (time: Micros) =>
    time >= diagnostic.from - TIMESTAMP_TOLERANCE && time <= diagnostic.to + LOOKAHEAD_DURATION;
  const matches = getNamedObjects(diagnostic).flatMap((subject) =>
    (byName.get(subject.name ?? '') ?? []).filter(
      (warning) => isInTimeWindow(warning.time) && isWarningAbout(warning, subject),
    ),
  );
  // Prefer the recorder's log entry: it has the exact time, and a rule probably cites it already.
  const getRank = ({ record }: Occurrence) => Number(record.type === 'event');
  const sortedWarnings = matches.sort((a, b) => getRank(a) - getRank(b) || a.time - b.time);
  return uniqueBy(sortedWarnings, ({ object, reason }) => `${getObjectId(object)} ${reason}`).slice(0, MAX_EVENT_COUNT);
}

function formatEventNote({ objects, actors, notes, text, from }: FormattedDiagnostic, events: readonly Occurrence[]) {
  const existingText = [text.summary, ...(text.notes ?? []), ...notes].join(' ');
  const isOnOtherObject = ({ object }: Occurrence) =>
    !objects.some((key) => mayBeSameObject(key, object)) && !actors.some((actor) => isActorOwnObject(actor, object));
  const otherEvent = events.find(
    (event) =>
      (event.record.type === 'event' ? event.record.first : event.time) >= from - TIMESTAMP_TOLERANCE &&
      !existingText.includes(event.reason) &&
      isOnOtherObject(event),
  );
  return (
    otherEvent && `a concurrent ${otherEvent.reason} Event on ${formatObjectReference(otherEvent.object)} mentions it`
  );
}

/** An operator records its own errors on its Pod, Deployment or Namespace, so those Events add no information. */
function isActorOwnObject({ namespace, pod }: Actor, object: ObjectKey): boolean {
  if (object.resource === 'namespaces') return object.name === namespace;
  const isWorkload = object.resource === 'pods' || object.resource === 'deployments';
  return isWorkload && object.namespace === namespace && pod?.startsWith(object.name ?? '') === true;
}

/**
 * Returns the same pod's last earlier error about the same object, if it differs from the error that the finding
 * describes.
 */
function findEarlierFailure({ logs }: ClusterModel, diagnostic: Diagnostic): ResolvedLogEntry | undefined {
  const { from, records, actors } = diagnostic;
  const [subject] = getNamedObjects(diagnostic);
  if (subject === undefined || !hasDatedStart(diagnostic)) return undefined;
  const lines = records.filter((record) => record.type === 'log');
  const knownReasons = new Set(
    lines.map(({ classification }) => classification?.kind === 'api-failure' && classification.error.reason),
  );
  const pod = actors[0]?.pod ?? null;
  const findIndexAtTime = (time: Micros) => findFirstIndex(logs.length, (index) => getItemAt(logs, index).time >= time);
  const end = findIndexAtTime(from);
  return logs
    .slice(Math.max(findIndexAtTime(from - LOOKBACK_DURATION), end - MAX_SEARCHED_ENTRY_COUNT), end)
    .findLast((line) => {
      const { actor, source, classification, object, level, message } = line;
      if (pod === null ? !lines.some((knownLine) => knownLine.source === source) : actor.pod !== pod) return false;
      if (classification === null)
        return level === 'error' && FAILURE_KEYWORD_PATTERN.test(message) && mentionsObject(message, subject);
      const isDifferentError =
        classification.kind === 'api-failure' && !classification.echo && !knownReasons.has(classification.error.reason);
      return isDifferentError && object !== null && mayBeSameObject(object, subject);
    });
}

function formatFailureNote({ from }: Diagnostic, { message, time, actor }: ResolvedLogEntry): string {
  // A wrapped Go error has its cause at the end.
  const [firstLine = ''] = message.split('\n', 1);
  const cause = truncateText(firstLine.split(': ').at(-1) ?? firstLine, 120);
  return `${formatDuration(from - time)} earlier, the same ${actor.pod === null ? 'program' : 'pod'} logged an error about it: ${cause}`;
}
