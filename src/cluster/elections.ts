/** Reconstructs who held each leader election lock and when, from all available input. */
import { getWorkloadKey } from '../kubernetes/actor.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { uniqueBy } from '../util/collections.ts';
import { compareStrings } from '../util/format-text.ts';
import { MINUTE } from '../util/time.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedEvent } from './cluster-model.ts';
import { createTerm, type Election, type ElectionView, type Term } from './elections/election.ts';
import { collectLockTraffic, type LockTraffic } from './elections/from-audit.ts';
import { createLogViews } from './elections/from-logs.ts';
import { mergeCandidates, mergeTerms } from './elections/merge.ts';
import { createParticipantFromIdentity } from './elections/participant.ts';
import { type AuditQuality, resolveTermEnds } from './elections/term-ends.ts';
import { getLockPath, isHeartbeatLease, isNamedLikeLock, LOCK_RESOURCES } from './locks.ts';

export type { Candidate, Election, ElectionParticipant, Term } from './elections/election.ts';
export { getParticipantName } from './elections/participant.ts';

/** If at least this fraction of requests targets locks, the audit logs are assumed to be filtered to locks. */
const MIN_LOCKS_ONLY_FRACTION = 0.9;

const getElectionResults = memoizePerCluster(findElections);

/** Returns the elections sorted by namespace and name. Heartbeat Leases are excluded. */
export function getElections(cluster: ClusterModel): Election[] {
  return getElectionResults(cluster).elections;
}

/** True if several locks have gaps in their renewals that only a missing apiserver audit log explains. */
export function isApiserverLogMissing(cluster: ClusterModel): boolean {
  return getElectionResults(cluster).isPartial;
}

function findElections(cluster: ClusterModel): { elections: Election[]; isPartial: boolean } {
  const views = [...createLogViews(cluster), ...createEventViews(cluster), ...createSnapshotViews(cluster)];
  const electionViews = views.filter(({ locks }) => !locks.some(isHeartbeatLease));
  const byPath = Map.groupBy(electionViews, getViewPath);
  const traffic = Map.groupBy(collectLockTraffic(cluster), ({ lock }) => getLockPath(lock));
  const locksWithGaps = [...traffic.values()].filter((parts) => parts.some((part) => part.hasUnloggedRenewals()));
  const lockRequestCount = [...traffic.values()].flat().reduce((sum, { size }) => sum + size, 0);
  const isLocksOnly = lockRequestCount >= MIN_LOCKS_ONLY_FRACTION * cluster.requests.length;
  const quality = { coverage: cluster.coverage, isPartial: locksWithGaps.length > 1, isLocksOnly };
  const elections = [...new Set([...byPath.keys(), ...traffic.keys()])]
    .sort(compareStrings)
    .map((path) => buildElection(cluster, byPath.get(path) ?? [], traffic.get(path) ?? [], quality))
    .filter(({ terms, waiting }) => terms.length > 0 || waiting.length > 0);
  return { elections, isPartial: quality.isPartial };
}

/** Replicas of one workload that never name their lock are assumed to share one. */
function getViewPath({ locks: [lock], terms, waiting }: ElectionView): string {
  if (lock !== undefined) return getLockPath(lock);
  const actor = (terms[0]?.holder ?? waiting[0])?.actor;
  return actor === undefined ? '' : `~${getWorkloadKey({ ...actor, user: null })}`;
}

function buildElection(
  cluster: ClusterModel,
  reportedViews: readonly ElectionView[],
  traffic: readonly LockTraffic[],
  quality: AuditQuality,
): Election {
  const reportedTerms = reportedViews.flatMap(({ terms }) => terms);
  const startTimes = reportedTerms.flatMap(({ startSeen, from }) => (startSeen ? from : [])).sort((a, b) => a - b);
  const lockParts = traffic
    .toSorted((a, b) => compareByResource(a.lock, b.lock))
    .map((lockPart) => lockPart.createView(startTimes));
  // Both objects of a multi-lock have the same terms, but during a migration one of them is incomplete.
  const [auditView] = lockParts.toSorted((a, b) => countRenewals(b) - countRenewals(a));
  const terms = mergeTerms([...(auditView?.terms ?? []), ...reportedTerms]);
  const locks = resolveLocks([...lockParts, ...reportedViews]);
  const reportedCandidates = reportedViews.flatMap(({ waiting }) => waiting);
  return {
    locks,
    snapshot: findLastRenewed(locks.flatMap((lock) => cluster.findSnapshot(lock) ?? [])),
    terms,
    gaps: resolveTermEnds(terms, quality),
    waiting: mergeCandidates(reportedCandidates, auditView?.waiting ?? []),
  };
}

function countRenewals({ terms }: ElectionView): number {
  return terms.reduce((sum, { renewals }) => sum + (renewals?.count ?? 0), 0);
}

function compareByResource(a: ObjectKey, b: ObjectKey): number {
  return LOCK_RESOURCES.indexOf(a.resource) - LOCK_RESOURCES.indexOf(b.resource);
}

/** client-go calls every lock a lease, so a lock of unknown type defaults to `leases`. */
function resolveLocks(views: readonly ElectionView[]): ObjectKey[] {
  const allLocks = views.flatMap(({ locks }) => locks);
  const typedLocks = allLocks.filter(({ resource }) => LOCK_RESOURCES.includes(resource));
  if (typedLocks.length > 0) return uniqueBy(typedLocks, ({ resource }) => resource).sort(compareByResource);
  return allLocks.slice(0, 1).map(({ namespace, name }) => ({ group: null, resource: 'leases', namespace, name }));
}

function findLastRenewed(snapshots: readonly Snapshot[]): Snapshot | null {
  return snapshots.toSorted((a, b) => (b.lock?.renewed ?? 0) - (a.lock?.renewed ?? 0))[0] ?? null;
}

const BECAME_LEADER_PATTERN = /^(\S+) became leader$/;

/** `stopped leading` Events are ignored: newer clients record one however a term ends, and it is rarely delivered. */
function createEventViews({ collectedEvents }: ClusterModel): ElectionView[] {
  return collectedEvents
    .filter(({ reason }) => reason === 'LeaderElection')
    .map((event) => ({ locks: [event.object], terms: parseEventTerms(event), waiting: [] }));
}

function parseEventTerms(event: ResolvedEvent): Term[] {
  const identity = BECAME_LEADER_PATTERN.exec(event.message)?.[1];
  if (identity === undefined) return [];
  return [...new Set([event.first, event.last])].map((time) =>
    createTerm(createParticipantFromIdentity(identity), time, { announcement: event }),
  );
}

function createSnapshotViews(cluster: ClusterModel): ElectionView[] {
  return cluster.snapshots.flatMap((snapshot) => {
    const term = findLockRecordTerm(snapshot, cluster) ?? findOwnerTerm(snapshot);
    if (term === null && snapshot.lock === null) return [];
    return { locks: [snapshot.object], terms: term === null ? [] : [term], waiting: [] };
  });
}

function findLockRecordTerm(snapshot: Snapshot, { collected, span }: ClusterModel): Term | null {
  // Heartbeats are renewed but never acquired.
  if (!snapshot.lock?.holder || snapshot.lock.acquired === null) return null;
  const { holder, acquired, renewed, duration } = snapshot.lock;
  const to = renewed ?? acquired;
  const ended = to + (duration ?? MINUTE) < (collected?.from ?? span?.to ?? to) ? 'unknown' : 'held';
  return createTerm(createParticipantFromIdentity(holder), acquired, { to, ended, announcement: snapshot });
}

/** With leader-for-life, the owning Pod holds the lock from its creation time. */
function findOwnerTerm(snapshot: Snapshot): Term | null {
  const { object, owners, created } = snapshot;
  const owner = owners.find(({ kind }) => kind === 'Pod');
  if (owner === undefined || created === null || object.resource !== 'configmaps' || !isNamedLikeLock(object))
    return null;
  return createTerm(createParticipantFromIdentity(owner.name), created, { ended: 'held', announcement: snapshot });
}
