/** operator-lib's log messages never name the lock, so it is looked up among the ConfigMaps in the input. */

import { type Actor, getWorkloadName, stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { filterMap, getOnlyItem, type NonEmpty } from '../../util/collections.ts';
import { SECOND } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedLogEntry } from '../cluster-model.ts';
import { isNamedLikeLock } from '../locks.ts';
import { getSnapshots } from '../snapshots.ts';

/** The maximum delay between a create request and the log entry that reports it. */
const MAX_LOGGING_DELAY = 2 * SECOND;

/** Returns the lock of the process that logged `lines`, if exactly one matches. */
export function findLeaderForLifeLock(cluster: ClusterModel, lines: NonEmpty<ResolvedLogEntry>): ObjectKey[] {
  const requestedLock = findRequestedLock(cluster, lines);
  if (requestedLock !== null) return [requestedLock];
  const locks = getPossibleLocks(cluster);
  for (const predicate of createLockPredicates(lines)) {
    const match = getOnlyItem(locks.filter(predicate));
    if (match !== null) return [match.object];
  }
  return [];
}

const getPossibleLocks = memoizePerCluster((cluster) =>
  getSnapshots(cluster, 'configmaps').filter(
    ({ object, owners }) => isNamedLikeLock(object) || owners.some(({ kind }) => kind === 'Pod'),
  ),
);

/** Returns predicates that test whether a ConfigMap is the process's lock, most reliable first. */
function createLockPredicates(lines: NonEmpty<ResolvedLogEntry>): ((lock: Snapshot) => boolean)[] {
  const { actor } = lines[0];
  const program = getWorkloadName(actor);
  const owners = new Set(
    lines.map(({ classification }) => classification?.kind === 'leader-for-life' && classification.owner),
  );
  const deletions = lines.filter((line) => hasStep(line, 'lock-deleted'));
  const isInActorNamespace = ({ object }: Snapshot) => actor.namespace === null || object.namespace === actor.namespace;
  const isReplica = (pod: string) => owners.has(pod) || stripGeneratedSuffix(pod) === program;
  return [
    (lock) => isInActorNamespace(lock) && lock.owners.some(({ name }) => isReplica(name)),
    (lock) => isInActorNamespace(lock) && program !== null && lock.object.name.startsWith(program),
    ({ created }) => created !== null && deletions.some(({ time }) => Math.abs(time - created) < MAX_LOGGING_DELAY),
    isInActorNamespace,
  ];
}

function hasStep({ classification }: ResolvedLogEntry, ...steps: string[]): boolean {
  return classification?.kind === 'leader-for-life' && steps.includes(classification.step);
}

function findRequestedLock(cluster: ClusterModel, lines: NonEmpty<ResolvedLogEntry>): ObjectKey | null {
  const entry = lines.findLast((line) => hasStep(line, 'waiting', 'acquired'));
  if (entry === undefined) return null;
  const window = { from: entry.time - MAX_LOGGING_DELAY, to: entry.time + entry.precision };
  const createdLocks = filterMap(cluster.requests.iterateReceivedIn(window), ({ call, object, actor }) => {
    const isAttempt = call.verb === 'create' && object?.resource === 'configmaps' && mayHaveWritten(actor, entry);
    return isAttempt && isNamedLikeLock(object) ? object : null;
  });
  return getOnlyItem(new Set(createdLocks));
}

function mayHaveWritten({ user, pod }: Actor, { actor }: ResolvedLogEntry): boolean {
  return pod !== null && actor.pod !== null ? pod === actor.pod : actor.user === null || actor.user === user;
}
