/** At audit level Metadata the holder is not logged, so the leader is the client whose writes succeed. */
import { type Actor, getInstanceKey, getWorkloadKey, parseServiceAccount } from '../../kubernetes/actor.ts';
import { isPersistedWrite, type Target } from '../../kubernetes/request.ts';
import { filterMap, getItemAt, memoize } from '../../util/collections.ts';
import { MINUTE, type Micros } from '../../util/time.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { isRejectedCreate } from '../lifetimes/effects.ts';
import { getLockCandidateRows, isLock, isNamedLikeLock } from '../locks.ts';
import type { Candidate, ElectionView } from './election.ts';
import { createParticipant } from './participant.ts';
import { RenewalRun } from './renewals.ts';

const MIN_ATTEMPT_COUNT = 3;
/** The poll interval of the slowest standbys. */
const MAX_POLL_INTERVAL = 2.5 * MINUTE;
/** An object with fewer updates is considered a lock only if its name suggests it. */
const MIN_UPDATE_COUNT = 4;

export function collectLockTraffic(cluster: ClusterModel): LockTraffic[] {
  const { requests } = cluster;
  const groups = getLockCandidateRows(cluster);
  return groups.ids.flatMap((id) => {
    const object = requests.dictionaries.object.at(id);
    if (object === null) return [];
    const isBusy = groups.getSize(id) >= MIN_UPDATE_COUNT && isOftenUpdated(cluster, groups.getRows(id));
    const isPossibleLock = isBusy || object.resource === 'leases' || isNamedLikeLock(object);
    return isPossibleLock && isLock(cluster, object) ? new LockTraffic(cluster, object, groups.getRows(id)) : [];
  });
}

function isOftenUpdated({ requests }: ClusterModel, rows: Uint32Array): boolean {
  let updateCount = 0;
  return rows.some((row) => requests.at(row).call.verb === 'update' && ++updateCount >= MIN_UPDATE_COUNT);
}

/** The requests to one lock. */
export class LockTraffic {
  readonly lock: Target;
  /** The number of requests. */
  readonly size: number;
  readonly #cluster: ClusterModel;
  readonly #renewalRuns: RenewalRun[];
  /** For each instance, the rows of its requests since its last successful write. */
  readonly #attemptsByInstance = new Map<string, number[]>();
  /** The writes that followed failed attempts. One preceding request is only the read that older clients make. */
  readonly #recoveryRows = new Set<number>();

  constructor(cluster: ClusterModel, lock: Target, rows: Uint32Array) {
    this.lock = lock;
    this.size = rows.length;
    this.#cluster = cluster;
    this.#renewalRuns = this.#partitionRequests(rows).map((run) => new RenewalRun(cluster, Uint32Array.from(run)));
  }

  /** Stores failed attempts in `#attemptsByInstance`, and returns the runs of consecutive writes by one instance. */
  #partitionRequests(rows: Uint32Array): number[][] {
    const getAttempts = memoize((actor: Actor) => this.#attemptsByInstance.getOrInsert(getInstanceKey(actor), []));
    const runs: number[][] = [];
    // Each instance has one attempts array, so array identity identifies the instance.
    let writerAttempts: number[] | null = null;
    for (const row of rows) {
      const request = this.#cluster.requests.at(row);
      const { actor, call } = request;
      if (call.verb === 'list' || call.verb === 'watch' || isCoordinator(actor)) continue;
      const attempts = getAttempts(actor);
      if (!isPersistedWrite(request)) {
        attempts.push(row);
      } else if (call.verb === 'delete') {
        writerAttempts = null;
      } else if (call.verb !== 'patch' || attempts === writerAttempts || !isNonParticipant(actor)) {
        if (attempts.length > 1) this.#recoveryRows.add(row);
        while (attempts.length > 0) attempts.pop();
        if (attempts === writerAttempts) runs.at(-1)?.push(row);
        else runs.push([row]);
        writerAttempts = attempts;
      }
    }
    return runs;
  }

  createView(startTimes: readonly Micros[]): ElectionView {
    const terms = this.#renewalRuns.flatMap((run) => run.splitIntoTerms(startTimes));
    const leaders = new Set(terms.map(({ holder }) => getWorkloadKey(holder.actor)));
    const waiting = filterMap(this.#attemptsByInstance.values(), (rows) => this.#createCandidate(rows, leaders));
    return { locks: [this.lock], terms, waiting };
  }

  hasUnloggedRenewals(): boolean {
    return this.#renewalRuns.some((run) => run.hasUnloggedRenewals(this.#recoveryRows));
  }

  #createCandidate(rows: readonly number[], leaders: ReadonlySet<string>): Candidate | null {
    const { requests, coverage } = this.#cluster;
    if (rows.length < MIN_ATTEMPT_COUNT) return null;
    const [first, last] = [requests.at(getItemAt(rows, 0)), requests.at(getItemAt(rows, rows.length - 1))];
    const { actor } = last;
    const canBeCandidate = leaders.has(getWorkloadKey(actor)) || !isNonParticipant(actor);
    if (!canBeCandidate || last.received < (coverage.span?.to ?? 0) - MAX_POLL_INTERVAL) return null;
    const attempts = rows.map((row) => requests.at(row));
    const isForLife =
      this.lock.resource === 'configmaps' && attempts.filter(isRejectedCreate).length >= MIN_ATTEMPT_COUNT;
    const participant = createParticipant(this.#cluster, actor);
    return { ...participant, from: first.received, to: last.received, isForLife, requests: attempts, lines: [] };
  }
}

/** With coordinated leader election, the apiserver writes the winner's name into a Lease that it does not hold. */
function isCoordinator({ user, userAgent }: Actor): boolean {
  return user === 'system:apiserver' && !userAgent?.endsWith('/leader-election');
}

/** Human users, backup tools and the garbage collector access locks without being candidates. */
function isNonParticipant({ user, userAgent }: Actor): boolean {
  if (userAgent?.endsWith('/leader-election')) return false;
  if (parseServiceAccount(user)?.name === 'generic-garbage-collector') return true;
  return /^(?:kubectl|oc|velero)\b/.test(userAgent ?? '') || !user?.startsWith('system:');
}
