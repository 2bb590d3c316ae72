import { getInputEndTime } from '../cluster/clock.ts';
import type { ClassifiedLogEntry, ClusterModel, ResolvedLogEntry } from '../cluster/cluster-model.ts';
import { type Candidate, type Election, getElections, getParticipantName } from '../cluster/elections.ts';
import { isDeletion } from '../cluster/lifetimes/effects.ts';
import { listRecords } from '../cluster/records.ts';
import { getWorkloadKey } from '../kubernetes/actor.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { getSourceId } from '../kubernetes/source.ts';
import {
  filterMap,
  findMax,
  findMin,
  getLast,
  isNonEmpty,
  type NonEmpty,
  takeHeadAndTail,
} from '../util/collections.ts';
import { formatDuration, formatList, pluralize, truncateText } from '../util/format-text.ts';
import { asArray, asObject } from '../util/json.ts';
import { formatShellCommand } from '../util/shell.ts';
import { type Interval, MINUTE, type Micros, SECOND } from '../util/time.ts';
import { getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

const MAX_ERROR_LENGTH = 200;

interface BlockedCandidate extends Blocker {
  election: Election;
  candidate: Candidate;
}

/** The first blocked candidate, with the log entry in which it deleted the lock. */
type Details = BlockedCandidate & { deletion: ResolvedLogEntry | null };

export const leaderStuck = defineRule({
  name: 'leader-stuck',
  title: 'a leader election that is stuck on a lock with no running holder',
  needs: ['logs', 'audit'],
  thresholds: {
    waitSeconds: { default: 300, inExcerpt: 0, meaning: 'how long a candidate must have waited' },
    mostFindings: { default: 8, meaning: 'findings that a text or Markdown report shows in full' },
  },
  chart: { rows: 'waits' },
  detect: (cluster, { waitSeconds }) =>
    getElections(cluster).flatMap((election) => {
      const waits = election.waiting.flatMap((candidate) => {
        const blocker = (candidate.isForLife ? findLeaderForLifeBlocker : findRenewedLockBlocker)(
          cluster,
          election,
          candidate,
        );
        return blocker !== null && isLongWait(blocker, waitSeconds) ? { ...blocker, election, candidate } : [];
      });
      // Once the errors have stopped, the candidate is an ordinary standby.
      const blockedWaits = waits.filter((wait) => wait.reason !== 'lock unreachable' || isOngoing(cluster, wait));
      if (isNonEmpty(blockedWaits)) return createDiagnostic(cluster, blockedWaits);
      return isNonEmpty(waits) ? { ...createDiagnostic(cluster, waits), isRoutine: true } : [];
    }),
  formatMessage,
});

function isLongWait({ from, to }: Interval, minSeconds = 0): boolean {
  return minSeconds <= 0 || to - from > minSeconds * SECOND;
}

function isOngoing(cluster: ClusterModel, { to, candidate: { requests, lines } }: BlockedCandidate): boolean {
  return [requests.at(-1), lines.at(-1)].some(
    (record) => record && getInputEndTime(cluster, record) - to <= MAX_LOCK_RETRY_INTERVAL,
  );
}

function createDiagnostic(cluster: ClusterModel, waits: NonEmpty<BlockedCandidate>): Diagnostic<Details> {
  const [first] = waits;
  const { election, candidate, reason, from, to } = first;
  const isProven = reason === 'no owner';
  const deletion = findCandidateLockDeletion(cluster, candidate);
  const attempts = [...takeHeadAndTail(candidate.lines, 2), ...takeHeadAndTail(candidate.requests, 1)];
  return {
    severity: isProven ? 'error' : 'warning',
    confidence: isProven ? 'proven' : 'likely',
    objects: election.locks,
    actors: waits.map((wait) => wait.candidate.actor),
    from: findMin(waits.map((wait) => wait.from)),
    to: findMax(waits.map((wait) => wait.to)),
    count: waits.length,
    ongoing: waits.some((wait) => isOngoing(cluster, wait)),
    details: { ...first, deletion },
    meetsThresholds: ({ waitSeconds }) => waits.some((wait) => isLongWait(wait, waitSeconds)),
    records: listRecords(deletion, election.snapshot, election.terms.at(-1)?.renewals?.last, ...attempts),
    dependencies: election.locks.map((object) => ({ kind: 'name', object, from: from - MINUTE, to })),
  };
}

function formatMessage([{ details, count }]: NonEmpty<Diagnostic<Details>>, cluster: ClusterModel): Message {
  const { election, candidate, reason, from, to, deletion } = details;
  const { snapshot } = election;
  const name = getParticipantName(candidate);
  const lastTerm = election.terms.at(-1);
  const leader = lastTerm && getParticipantName(lastTerm.holder);
  // A leader logs the same errors, so only a long run of them identifies a candidate.
  const isBrief = reason === 'lock unreachable' && to - from < MAX_LOCK_RETRY_INTERVAL;
  const headline = isBrief
    ? `${name ?? 'a client'} cannot reach its leader lock`
    : `${name ?? 'the candidate'} ${to - from < SECOND ? 'waits' : `has waited ${formatDuration(to - from)}`} to become leader`;
  return {
    headline,
    summary: `${headline}${isBrief ? `: ${formatLastError(details)}` : describeBlocker(details)}.`,
    facts: {
      waitedSeconds: Math.round((to - from) / SECOND),
      reason,
      owners: snapshot?.owners.map((owner) => `${owner.kind}/${owner.name}`) ?? null,
      managers: snapshot?.managers.map((manager) => manager.name) ?? null,
    },
    notes: listNotes(
      snapshot && formatMetadataNote(snapshot, deletion),
      candidate.isForLife &&
        snapshot?.lock &&
        `it carries client-go's leader annotation (${snapshot.lock.holder === null ? 'no holder' : `holder ${snapshot.lock.holder}`}), so it was made by the other kind of election, which never deletes its lock`,
      leader && `the last leader was ${leader}`,
      count > 1 && `${pluralize(count - 1, 'other candidate')} waited for the lock too`,
    ),
    help: getHelp(details, cluster.getPlatform().cli),
    next: ['leaders'],
  };
}

function formatLastError({ detail }: BlockedCandidate): string {
  return truncateText(detail ?? 'no reason given', MAX_ERROR_LENGTH);
}

function describeBlocker(wait: BlockedCandidate): string {
  const { reason, detail } = wait;
  const descriptionByReason: Record<Blocker['reason'], string> = {
    'no owner': ' and never will, because the lock has no owner Pod, so it is never garbage-collected',
    'owner gone': `, because the lock still belongs to ${detail === null ? 'a pod that' : `pod ${detail}, which`} no longer runs`,
    'no holder': `, and the input shows no renewal by the lock's holder${detail === null ? '' : `, pod ${detail}`}`,
    'not renewed': ', although nobody renewed the lock in that time',
    'lock unreachable': `, because its requests for the lock fail: ${formatLastError(wait)}`,
  };
  return descriptionByReason[reason];
}

function getHelp({ reason, election }: BlockedCandidate, cli: string): string {
  const [lock] = election.locks;
  const command =
    lock?.name && lock.namespace
      ? ` with \`${formatShellCommand([cli, 'delete', lock.resource, lock.name, '-n', lock.namespace])}\``
      : '';
  const helpByReason: Record<Blocker['reason'], string> = {
    'no owner': `once no other version of the program runs, delete the lock${command}; give each kind of election a lock name of its own`,
    'owner gone':
      'delete that pod if it is still listed, so that the lock is garbage-collected; otherwise delete the lock',
    'no holder': "read the lock ConfigMap's owner references; if no running pod owns it, delete it",
    'not renewed': "check the lock's lease duration, and restart the candidate if it is short",
    'lock unreachable': 'check that the candidate can reach the API server and may get, create and update the lock',
  };
  return helpByReason[reason];
}

/** Returns the log entry in which the candidate deleted the lock just before it began to wait. */
function findCandidateLockDeletion(cluster: ClusterModel, { lines: [first], from }: Candidate) {
  if (first === undefined) return null;
  const isOwnDeletion = ({ classification, source }: ClassifiedLogEntry<'leader-for-life'>) =>
    classification.step === 'lock-deleted' && getSourceId(source) === getSourceId(first.source);
  const steps = cluster.getClassifiedLogs('leader-for-life');
  return steps.findLast((step) => Math.abs(from - step.time) < MINUTE && isOwnDeletion(step)) ?? null;
}

function formatCreationDelay({ time }: ResolvedLogEntry, created: Micros): string {
  // Creation times are truncated to whole seconds.
  const delay = created - Math.floor(time / SECOND) * SECOND;
  if (delay < 0) return '';
  return `was created ${delay === 0 ? 'in the second in which' : `${formatDuration(delay)} after`} the candidate deleted it, `;
}

function formatMetadataNote({ owners, managers, created }: Snapshot, deletion: ResolvedLogEntry | null): string {
  const ownerNames = owners.map(({ kind, name }) => `${kind} ${name}`);
  const ownerText = owners.length === 0 ? 'no owner references' : `owner ${formatList(ownerNames, 3)}`;
  const names = [...new Set(managers.map(({ name }) => name))];
  const origin = deletion === null || created === null ? '' : formatCreationDelay(deletion, created);
  return `the lock ${origin}has ${ownerText}${names.length === 0 ? '' : ` and was written by field manager ${formatList(names, 3)}`}`;
}

/** The retry interval of the slowest candidates. */
const MAX_LOCK_RETRY_INTERVAL = 2.5 * MINUTE;
const ENDED_PHASES = new Set(['Failed', 'Succeeded', 'Unknown']);

/** Why no live process holds the lock, and for how long. Waiting by itself is normal for a standby. */
interface Blocker extends Interval {
  /** The value of `facts.reason`. */
  reason: 'no owner' | 'owner gone' | 'no holder' | 'not renewed' | 'lock unreachable';
  /** The Pod that owns the lock, or the last error. */
  detail: string | null;
}

function findLeaderForLifeBlocker(cluster: ClusterModel, election: Election, candidate: Candidate): Blocker | null {
  const { from, to, lines, actor } = candidate;
  if (hasNoOwner(election, candidate)) return { from, to, reason: 'no owner', detail: null };
  const term = election.terms.at(-1);
  const leader = term?.ended === 'held' ? term.holder.actor.pod : null;
  const loggedOwner = listLeaderForLifeSteps(lines).findLast((step) => step.owner)?.owner ?? null;
  const owner = election.snapshot?.owners.find(({ kind }) => kind === 'Pod')?.name ?? leader ?? loggedOwner;
  const isOwnerRunning =
    owner === null ? null : isPodRunning(cluster, election.locks[0]?.namespace ?? actor.namespace, owner);
  if (isOwnerRunning === false || lines.at(-1)?.message.startsWith('Leader pod has been deleted'))
    return { from, to, reason: 'owner gone', detail: owner };
  // A lock is garbage-collected with its owner, so a lock that still has an owner indicates a live holder.
  const isHeld = isOwnerRunning === true || election.snapshot !== null || term?.ended === 'held';
  if (isHeld || hasActiveReplica(cluster, election, candidate)) return null;
  return { from, to, reason: 'no holder', detail: owner };
}

function listLeaderForLifeSteps(lines: readonly ResolvedLogEntry[]) {
  return filterMap(lines, ({ classification }) => (classification?.kind === 'leader-for-life' ? classification : null));
}

function hasNoOwner({ snapshot, terms }: Election, { lines }: Candidate): boolean {
  if (snapshot !== null) return !snapshot.owners.some(({ kind }) => kind === 'Pod');
  if (listLeaderForLifeSteps(lines.slice(-3)).some(({ step }) => step === 'lock-unowned')) return true;
  const { metadata } = asObject(terms.at(-1)?.renewals?.last.bodies()?.request);
  return metadata !== undefined && asArray(asObject(metadata).ownerReferences).length === 0;
}

/** Returns null if the input does not show whether the pod is running. */
function isPodRunning(cluster: ClusterModel, namespace: string | null, name: string): boolean | null {
  const key = { group: '', resource: 'pods', namespace, name };
  const snapshot = cluster.findSnapshot(key);
  if (snapshot !== null) return snapshot.deleting === null && !ENDED_PHASES.has(snapshot.phase ?? '');
  const lastWrite = cluster.getObjectWrites(key).at(-1);
  if (lastWrite !== undefined && isDeletion(lastWrite)) return false;
  if (cluster.streams.some(({ source }) => source.pod === name && !source.previous)) return true;
  const hasNamespacePods = cluster.snapshots.some(
    ({ object, podDetails }) => podDetails && object.namespace === namespace,
  );
  return hasNamespacePods && cluster.collected !== null ? false : null;
}

/** True if another replica is active and not waiting. It is taken as the leader, elected before the input starts. */
function hasActiveReplica(cluster: ClusterModel, { waiting, terms }: Election, { actor, to }: Candidate): boolean {
  const { streams, requests } = cluster;
  const inactivePods = new Set([...waiting, ...terms.map(({ holder }) => holder)].map((other) => other.actor.pod));
  const isOtherReplica = (other: Candidate['actor']) =>
    other.pod !== null && !inactivePods.has(other.pod) && getWorkloadKey(other) === getWorkloadKey(actor);
  if (streams.some(({ source }) => !source.previous && isOtherReplica(cluster.getPodActors().getActor(source))))
    return true;
  const lastRow = requests.findRowIndexes('actor', isOtherReplica).at(-1);
  return lastRow !== undefined && requests.at(lastRow).received > to - 4 * MAX_LOCK_RETRY_INTERVAL;
}

/** client-go takes over an expired lock, so a candidate is stuck only if the input shows that it did not. */
function findRenewedLockBlocker(cluster: ClusterModel, election: Election, candidate: Candidate): Blocker | null {
  const term = election.terms.at(-1);
  if (term?.ended === 'held' || hasObservedRenewal(candidate)) return null;
  const unreachableBlocker = findUnreachableLockBlocker(candidate);
  if (unreachableBlocker !== null) return unreachableBlocker;
  const leaderlessInterval = findLeaderlessInterval(cluster, election);
  if (leaderlessInterval === null) return null;
  // A standby logs nothing while it waits, but its requests show how long it has been polling.
  const to = candidate.requests.length > 0 ? candidate.to : leaderlessInterval.to;
  return { from: Math.max(candidate.from, leaderlessInterval.from), to, reason: 'not renewed', detail: null };
}

function hasObservedRenewal({ lines, to }: Candidate): boolean {
  return lines.some(
    ({ message, time }) => time > to - MAX_LOCK_RETRY_INTERVAL && message.includes('has not yet expired'),
  );
}

/** Returns a blocker for the latest consecutive run of failed attempts. */
function findUnreachableLockBlocker({ lines, requests, to }: Candidate): Blocker | null {
  const loggedFailures = lines.flatMap(({ classification, time }) =>
    classification?.kind === 'election' && classification.step === 'lock-error'
      ? { time, error: classification.error }
      : [],
  );
  const auditedFailures = requests.flatMap(({ outcome: { code, reason, message }, received }) => {
    const isRoutine = code < 400 || code === 404 || code === 409;
    return isRoutine ? [] : { time: received, error: message ?? `${code} ${reason ?? ''}`.trim() };
  });
  const failures = [...loggedFailures, ...auditedFailures].sort((a, b) => a.time - b.time);
  const run = splitAtGaps(failures, getItemTime, MAX_LOCK_RETRY_INTERVAL).at(-1);
  if (run === undefined || getLast(run).time < to - MAX_LOCK_RETRY_INTERVAL) return null;
  return { from: run[0].time, to: getLast(run).time, reason: 'lock unreachable', detail: getLast(run).error };
}

/** Returns the interval from the last renewal to the latest time up to which the input rules out another. */
function findLeaderlessInterval({ collected }: ClusterModel, { snapshot, terms, gaps }: Election): Interval | null {
  const lastTermEnd = terms.at(-1)?.to ?? 0;
  const renewed: Micros | null = snapshot?.lock?.renewed ?? null;
  if (renewed !== null) return collected === null ? null : { from: Math.max(renewed, lastTermEnd), to: collected.from };
  return gaps.find(({ from }) => from >= lastTermEnd) ?? null;
}
