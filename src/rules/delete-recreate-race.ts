import { formatClientName, getDistinctClientNames, getWriterId, isBuiltInComponent } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { isSameReplica } from '../cluster/lifetimes/rejections.ts';
import { listRecords } from '../cluster/records.ts';
import { getClockId } from '../cluster/skew.ts';
import { type Actor, getWorkloadKey } from '../kubernetes/actor.ts';
import { formatObjectReference, formatResourceType, getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Severity } from '../kubernetes/report.ts';
import type { RequestRow } from '../store/table/row.ts';
import { getLast, type NonEmpty, sumBy, takeHeadAndTail } from '../util/collections.ts';
import { formatDuration, formatList, pluralize } from '../util/format-text.ts';
import { asObject, asStrings } from '../util/json.ts';
import { hasDate, MILLISECOND, type Micros, SECOND } from '../util/time.ts';
import { getItemTime } from '../util/time-windows.ts';
import { combineDiagnostics } from './combine.ts';
import { findLostWrites, findRaces, type LostWrite, type Race } from './delete-recreate-race/races.ts';
import { formatRequestDelay, listNotes } from './messages.ts';
import { type Diagnostic, defineRule } from './rule.ts';

/** `gap` is the time from the delete to the first rejected create, or to the lost write. */
type Details = (RaceDetails | LostWrite) & { gap: Micros | null };

/** The object's latest race, which determines whether it exists now. */
interface RaceDetails extends Race {
  raceCount: number;
  rejectionCount: number;
  inputEndTime: Micros;
}

export const deleteRecreateRace = defineRule({
  name: 'delete-recreate-race',
  title: 'a create or apply while the object is Terminating (409 AlreadyExists)',
  needs: ['audit', 'logs', 'events'],
  findsDefects: true,
  thresholds: {
    windowSeconds: {
      default: 60,
      meaning: 'how soon after a delete a rejected create or an apply counts as racing it',
    },
  },
  chart: { rows: 'objects', focus: 'race' },
  hasParties: true,
  detect(cluster, { windowSeconds }): Diagnostic<Details>[] {
    const races = findRaces(cluster, windowSeconds * SECOND);
    const missingIds = new Set(races.flatMap((race) => (hasRecovered(race) ? [] : getObjectId(race.object))));
    const lostWrites = findLostWrites(cluster, windowSeconds * SECOND).filter(
      ({ object }) => !missingIds.has(getObjectId(object)),
    );
    const racesByKey = Map.groupBy(races, ({ object, creator }) => `${getObjectId(object)} ${getWorkloadKey(creator)}`);
    return [
      ...Array.from(racesByKey.values(), (objectRaces) => diagnoseObject(cluster, objectRaces)),
      ...lostWrites.map((write) => diagnoseLostWrite(cluster, write)),
    ];
  },
  formatMessage(group, cluster) {
    const [{ details, actors }] = group;
    const { release, object } = details;
    const recovered = 'rejections' in details && hasRecovered(details);
    const gapMs = details.gap && details.gap / MILLISECOND;
    const facts = { gapMs, recovered, heldBy: release && getWriterId(release.actor) };
    const message =
      'rejections' in details ? formatRace(cluster, details, details.gap) : formatLostWrite(cluster, details);
    if (group.length === 1) return { ...message, facts, summary: `${message.summary}.` };
    const [name, objectsText] = [formatClientName(actors[0]), pluralize(group.length, 'object')];
    return {
      headline: `${name} raced the deletion of ${objectsText}${recovered ? '' : ', which stayed missing'}`,
      summary: `${name} tried to recreate ${objectsText} while they were still being deleted, and ${recovered ? 'each was created later' : 'the input shows no recreation of any'}.`,
      facts,
      notes: [`${formatObjectReference(object)}: ${message.summary}`, ...message.notes],
      help: message.help,
    };
  },
});

/** One client's races form one finding. Races of unknown clients are not grouped, since they may be unrelated. */
function getGroupField(actor: Actor, recovered: boolean): Pick<Diagnostic, 'group' | 'groupInChange'> {
  const workload = getWorkloadKey(actor);
  return workload === '' ? { groupInChange: 'change' } : { group: `${workload} ${recovered}` };
}

function hasRecovered({ recreation, laterObservation }: Race): boolean {
  return recreation !== null || laterObservation !== null;
}

function diagnoseObject(cluster: ClusterModel, races: NonEmpty<Race>): Diagnostic<Details> {
  const latest = diagnoseRace(cluster, getLast(races), races.length);
  const earlier = races.slice(0, -1).map((race) => diagnoseRace(cluster, race, races.length));
  return {
    ...combineDiagnostics([latest, ...earlier]),
    objects: latest.objects,
    ongoing: latest.ongoing,
    confidence: earlier.some(({ confidence }) => confidence === 'proven') ? 'proven' : latest.confidence,
  };
}

function diagnoseRace(cluster: ClusterModel, race: Race, raceCount: number): Diagnostic<Details> {
  const { object, lifetime, creator, rejections, deletion, release, recreation, laterObservation } = race;
  const [first, last, recovered] = [rejections[0], getLast(rejections), hasRecovered(race)];
  const failures = takeHeadAndTail(rejections).flatMap(({ request, lines, event }) =>
    [request ?? [], lines, event ?? []].flat(),
  );
  const end = failures[0] === undefined ? last.time : getInputEndTime(cluster, failures[0]);
  const gap = getRequestGap(cluster, deletion?.request ?? null, first.request);
  const errorRecord = failures.find(({ type }) => type !== 'audit');
  const outcome = recreation?.record ?? laterObservation;
  const keyRecords = listRecords(deletion?.record, first.request, release, errorRecord, outcome);
  const count = Math.round(sumBy(rejections, ({ weight }) => weight));
  const isMissing = !recovered && (first.request !== null || isAbsentFromBundle(cluster, object));
  const wasDeleted = lifetime.deletions.length > 0;
  return {
    severity: getSeverity(race),
    confidence: rejections.some(({ error }) => error.beingDeleted) ? 'proven' : 'likely',
    objects: [object],
    actors: [creator, ...[deletion?.request, release].flatMap((request) => request?.actor ?? [])],
    from: Math.min(deletion?.request?.received ?? Infinity, first.time),
    to: Math.max(recreation?.request?.completed ?? last.time, release?.completed ?? last.time),
    count,
    ongoing: !recovered && isStillRepeating(rejections.map(getItemTime), end),
    unresolved: isMissing,
    details: { ...race, raceCount, rejectionCount: count, gap, inputEndTime: end },
    records: [...failures, ...keyRecords],
    keyRecords,
    ...getGroupField(creator, recovered),
    faults: [
      {
        kind: 'object',
        object,
        from: first.time,
        to: recovered ? Math.max(recreation?.time ?? last.time, last.time) : Infinity,
        note: `${formatObjectReference(object)} could not be created, because the old one was still being deleted`,
        error: `object is being deleted: ${formatResourceType(object)} "${object.name}" already exists`,
      },
    ],
    // A later object with that name may also get stuck, which is unrelated to this race.
    dependencies: wasDeleted && !recovered ? [{ kind: 'deletion', object, from: first.time, to: last.time }] : [],
  };
}

function diagnoseLostWrite(cluster: ClusterModel, lostWrite: LostWrite): Diagnostic<Details> {
  const { object, deletion, write, release, isApply, isGone } = lostWrite;
  const records = listRecords(deletion?.record, write, release);
  const to = (release ?? write).completed;
  const note = `${formatObjectReference(object)} was deleted and not recreated`;
  return {
    severity: isApply ? (isGone ? 'error' : 'warning') : 'info',
    confidence: 'likely',
    objects: [object],
    actors: [write.actor, ...[deletion, release].flatMap((other) => other?.actor ?? [])],
    from: Math.min(deletion?.time ?? Infinity, write.received),
    to,
    count: 1,
    ongoing: false,
    unresolved: isApply && isGone,
    details: { ...lostWrite, gap: getRequestGap(cluster, deletion?.request ?? null, write) },
    records,
    keyRecords: records,
    ...getGroupField(write.actor, false),
    faults: isApply ? [{ kind: 'object', object, from: to, to: Infinity, note }] : [],
  };
}

/** Returns null if either request is missing, or if an apparent overlap may be due to clock skew. */
function getRequestGap(cluster: ClusterModel, deletion: RequestRow | null, later: RequestRow | null): Micros | null {
  if (deletion === null || later === null) return null;
  const gap = cluster.getSkew().getTimeBetween(deletion, later);
  return gap < 0 && getClockId(deletion.source) !== getClockId(later.source) ? null : gap;
}

/** True if the input has a complete list of the namespace's objects of this resource, and `object` is not in it. */
function isAbsentFromBundle(cluster: ClusterModel, object: ObjectKey): boolean {
  if (!object.namespace || cluster.findSnapshot(object) !== null) return false;
  return cluster.graph.getListingCoverage().listedNamespaces.get(object.resource)?.has(object.namespace) ?? false;
}

function getSeverity(race: Race): Severity {
  if (!hasRecovered(race)) return 'error';
  return isBuiltInComponent(race.recreation?.request?.actor ?? race.creator) ? 'info' : 'warning';
}

function formatRace(cluster: ClusterModel, race: RaceDetails, gap: Micros | null) {
  const { object, creator, release, rejections, raceCount, rejectionCount } = race;
  const blockerText =
    release && !isBuiltInComponent(release.actor)
      ? `it was Terminating, probably on ${formatClientName(release.actor)}'s finalizer`
      : 'the old one was Terminating';
  return {
    headline: `${formatClientName(creator)} could not recreate ${formatObjectReference(object)} while ${blockerText}`,
    summary: `${describeRace(race, gap)}, and ${hasRecovered(race) ? 'a later create succeeded' : 'the input shows no recreation'}`,
    notes: listNotes(
      ...formatFinalizerNotes(cluster, race, rejections[0].request),
      !hasRecovered(race) && rejectionCount > 1 && `the create was rejected ${pluralize(rejectionCount, 'time')}`,
      formatOutcomeNote(cluster, race),
      raceCount > 1 && `this is the last of ${pluralize(raceCount, 'such race')} on it`,
    ),
    help: 'update the object in place, or wait until a get returns 404 before recreating it',
  };
}

function formatLostWrite(cluster: ClusterModel, lostWrite: LostWrite) {
  const { object, write, release, isApply, isGone } = lostWrite;
  const name = formatClientName(write.actor);
  const remainingText = formatDuration(Math.max(getInputEndTime(cluster, write) - (release ?? write).completed, 0));
  return {
    headline: `${name} updated ${formatObjectReference(object)} while it was being deleted`,
    summary: `${name} updated it while it was still terminating, which does not undo a delete; ${isGone ? 'the object was then removed, and the input shows no recreation' : 'the input has no later record of it'}`,
    notes: listNotes(
      ...formatFinalizerNotes(cluster, lostWrite, write),
      `no create succeeded in the ${remainingText} until the end of the audit log`,
      !isApply && `this is harmless if ${name} only removed a finalizer of its own`,
    ),
    help: 'treat an object that has a deletionTimestamp as missing: wait until a get returns 404, then create it',
  };
}

function describeRace({ creator, deletion }: Race, gap: Micros | null): string {
  const name = formatClientName(creator);
  if (!deletion?.request) return `${name} tried to create it while it was still being deleted`;
  const isSameActor = isSameReplica(creator, deletion.actor);
  const [subject, deleter] = isSameActor ? [name, name] : getDistinctClientNames(creator, deletion.actor);
  const deleteText = isSameActor ? 'its own delete' : `a delete by ${deleter}`;
  if (gap !== null && gap < 0) return `${subject} tried to create it before ${deleteText} had returned`;
  const timeText = gap === null ? `after ${deleteText}` : `${formatDuration(gap)} after ${deleteText} returned`;
  return `${subject} tried to create it ${timeText}, while it was still terminating`;
}

function formatFinalizerNotes(cluster: ClusterModel, conflict: Race | LostWrite, attempt: RequestRow | null): string[] {
  const { lifetime, deletion, release } = conflict;
  const notes: string[] = [];
  const finalizers = asStrings(asObject(deletion?.request?.bodies()?.response?.metadata).finalizers);
  const since = deletion?.request ?? attempt;
  if (release !== null && since !== null) {
    const timeText = `${formatRequestDelay(cluster, since, release)} after the ${since === attempt ? 'rejection' : 'delete'}`;
    const finalizerText = finalizers.length > 0 ? `the finalizer ${formatList(finalizers, 3)}` : 'a finalizer';
    const verb = release.call.verb === 'patch' ? 'patched' : 'updated';
    notes.push(
      release.call.subresource === 'finalize'
        ? `the namespace was finalized ${timeText}`
        : `${formatClientName(release.actor)} ${verb} it ${timeText}, so it probably held ${finalizerText}`,
    );
  }
  const { snapshot } = lifetime;
  if (snapshot?.deleting && snapshot.finalizers.length > 0)
    notes.push(`it was still held by ${formatList(snapshot.finalizers, 3)} when the bundle was collected`);
  else if (release === null && finalizers.length > 0) notes.push(`it was held by ${formatList(finalizers, 3)}`);
  return notes;
}

function formatOutcomeNote(cluster: ClusterModel, race: RaceDetails): string {
  const { object, lifetime, rejections, recreation, laterObservation, inputEndTime: end } = race;
  const [first, last] = [rejections[0], getLast(rejections)];
  const rejectedText = pluralize(race.rejectionCount, 'rejected create');
  if (recreation?.record.type === 'snapshot')
    return `the bundle contains a newer object of that name, made after ${rejectedText}`;
  if (recreation !== null) {
    const delay = recreation.time > first.time ? `${formatDuration(recreation.time - first.time)} and ` : '';
    return `${formatClientName(recreation.actor)} created it after ${delay}${rejectedText}`;
  }
  if (laterObservation !== null)
    return 'the create is not in the input, but a later record shows that the object exists';
  const remainingText = formatDuration(Math.max(end - last.time, 0));
  if (first.request !== null) return `no create succeeded in the ${remainingText} until the end of the audit log`;
  if (isAbsentFromBundle(cluster, object)) return `it is not among the ${object.resource} that were collected`;
  if (lifetime.snapshot?.deleting === null)
    return 'the bundle contains an object of that name that is older than the rejection, and not being deleted';
  const logsText = hasDate(last) && end > last.time ? `the logs continue for ${remainingText}` : 'the logs end here';
  return `${logsText}; without an audit log, a successful retry may be missing from the input`;
}
