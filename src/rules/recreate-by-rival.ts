import { getClientKey, getDistinctClientNames, getWriterId } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel, ResolvedLogEntry } from '../cluster/cluster-model.ts';
import { isRewrite } from '../cluster/lifetimes/effects.ts';
import { type ContestedName, getContestedNames, isSameReplica } from '../cluster/lifetimes/rejections.ts';
import { isLock } from '../cluster/locks.ts';
import { listRecords } from '../cluster/records.ts';
import { type Actor, getWorkloadKey } from '../kubernetes/actor.ts';
import { formatObjectReference, getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { RequestRow } from '../store/table/row.ts';
import { getItemAt, getLast, isNonEmpty, type NonEmpty, sumBy, takeHeadAndTail } from '../util/collections.ts';
import { formatDuration, pluralize } from '../util/format-text.ts';
import { MILLISECOND, type Micros, SECOND } from '../util/time.ts';
import { combineDiagnostics, formatFirstMember } from './combine.ts';
import { formatRequestDelay, listNotes } from './messages.ts';
import {
  createNameTakenFault,
  diagnoseLoggedTakeovers,
  findAlreadyExistsEntries,
  formatLoggedTakeover,
  type LoggedTakeover,
} from './recreate-by-rival/from-logs.ts';
import { type Diagnostic, defineRule } from './rule.ts';

export const recreateByRival = defineRule({
  name: 'recreate-by-rival',
  title: 'a deleted object that another client recreated first (409 AlreadyExists)',
  needs: ['audit', 'logs'],
  thresholds: {
    windowSeconds: { default: 60, meaning: "how soon after its delete the deleter's create must be rejected" },
    snapshotSeconds: {
      default: 5,
      meaning: 'without audit logs, how soon after a logged delete the collected object must have been created',
    },
  },
  chart: { rows: 'objects', focus: 'race' },
  hasParties: true,
  detect(cluster, { windowSeconds, snapshotSeconds }) {
    const auditDiagnostics = getContestedNames(cluster).flatMap((name) =>
      diagnoseAuditedTakeovers(cluster, name, windowSeconds * SECOND),
    );
    const auditedIds = new Set(auditDiagnostics.flatMap(({ objects }) => objects.map(getObjectId)));
    const logDiagnostics = diagnoseLoggedTakeovers(cluster, windowSeconds * SECOND, snapshotSeconds * SECOND);
    const diagnostics: Diagnostic<AuditedTakeover | LoggedTakeover>[] = [
      ...auditDiagnostics,
      ...logDiagnostics.filter(({ objects }) => !objects.some((object) => auditedIds.has(getObjectId(object)))),
    ];
    return diagnostics.map((diagnostic) => ({
      ...diagnostic,
      group: diagnostic.actors.slice(0, 2).map(getWorkloadKey).join(),
    }));
  },
  formatMessage(group, cluster) {
    const [{ details }] = group;
    const { notes, ...message } =
      'creation' in details ? formatAuditedTakeover(cluster, details) : formatLoggedTakeover(details);
    const sharedLockNote =
      "operator-lib's leader-for-life and client-go's leader election use the same lock; the first waits for its deletion, and the second never deletes it";
    return formatFirstMember(group, {
      ...message,
      notes: listNotes(details.isSharedLock && sharedLockNote, ...notes),
      help: details.isSharedLock
        ? 'delete the lock once the other client has stopped; to prevent it, give each kind of election a lock name of its own'
        : 'stop the other writer before deleting the object, or update it in place',
    });
  },
});

interface Takeover {
  object: ObjectKey;
  deletion: RequestRow;
  creation: RequestRow;
  rejections: NonEmpty<RequestRow>;
  /** The deleter's first persisted write after the takeover. */
  recovery: RequestRow | null;
  renewed: boolean;
  /** True if the competing actor's object has not been deleted since. */
  isCurrent: boolean;
}

type AuditedTakeover = Takeover & { isSharedLock: boolean; takeoverCount: number };

/** Returns at most one diagnostic, based on the latest takeover. */
function diagnoseAuditedTakeovers(cluster: ClusterModel, name: ContestedName, window: Micros) {
  const takeovers = findTakeovers(cluster, name, window);
  const count = sumBy(takeovers, ({ rejections }) => rejections.length);
  const diagnostics = takeHeadAndTail(takeovers, 2).map((takeover) =>
    diagnoseTakeover(cluster, takeover, takeovers.length),
  );
  return isNonEmpty(diagnostics) ? [{ ...combineDiagnostics(diagnostics), objects: [name.object], count }] : [];
}

/** Returns the takeovers, latest first. */
function findTakeovers(cluster: ClusterModel, { object, lifetimes }: ContestedName, window: Micros): Takeover[] {
  const takeovers: Takeover[] = [];
  const nextCreationBy = new Map<string, RequestRow>();
  for (let index = lifetimes.length - 1; index > 0; index--) {
    const lifetime = getItemAt(lifetimes, index);
    const creation = lifetime.creation?.request;
    if (!creation) continue;
    const deletions = getItemAt(lifetimes, index - 1).deletions.flatMap(({ request }) => request ?? []);
    const rejectedCreates = lifetime.rejections.flatMap(({ request }) => request ?? []);
    const deleters = new Map(deletions.map((deletion) => [getClientKey(deletion.actor), deletion]));
    const first = rejectedCreates.find((rejection) => {
      const deletion = deleters.get(getClientKey(rejection.actor));
      if (!deletion || cluster.getSkew().getTimeBetween(deletion, rejection) > window) return false;
      return isCompetingActor(creation.actor, deletion, rejection);
    });
    const deletion = first && deleters.get(getClientKey(first.actor));
    if (first !== undefined && deletion !== undefined) {
      const isByDeleter = ({ actor }: RequestRow) => getClientKey(actor) === getClientKey(first.actor);
      const laterRequests = lifetime.requests.slice(lifetime.requests.findIndex(({ row }) => row === first.row));
      takeovers.push({
        object,
        deletion,
        creation,
        rejections: [first, ...rejectedCreates.slice(rejectedCreates.indexOf(first) + 1).filter(isByDeleter)],
        recovery:
          laterRequests.filter(isByDeleter).find(isRewrite) ?? nextCreationBy.get(getClientKey(first.actor)) ?? null,
        renewed: lifetime.requests.some((write) => isRewrite(write) && isSameReplica(write.actor, creation.actor)),
        isCurrent: lifetime.deletions.length === 0 && index === lifetimes.length - 1,
      });
    }
    nextCreationBy.set(getClientKey(creation.actor), creation);
  }
  return takeovers;
}

function isCompetingActor(creator: Actor, deletion: RequestRow, rejection: RequestRow): boolean {
  // Every apiserver registers the same built-in objects, such as APIServices, so any of them may create one.
  if (creator.user === 'system:apiserver' && deletion.actor.user === creator.user) return false;
  return !isSameReplica(creator, deletion.actor) && !isSameReplica(creator, rejection.actor);
}

function diagnoseTakeover(
  cluster: ClusterModel,
  takeover: Takeover,
  takeoverCount: number,
): Diagnostic<AuditedTakeover> {
  const { object, deletion, creation, rejections, recovery } = takeover;
  const times = rejections.map(({ received }) => received);
  const end = getInputEndTime(cluster, deletion);
  const isLockObject = isLock(cluster, object);
  const isOwnStep = ({ actor, time }: ResolvedLogEntry) =>
    actor.pod !== null && actor.pod === deletion.actor.pod && time >= deletion.received - 5 * SECOND;
  const entries = isLockObject
    ? listRecords(cluster.getClassifiedLogs('leader-for-life').find(isOwnStep))
    : takeHeadAndTail(findAlreadyExistsEntries(cluster, object, deletion.received), 1);
  const isRenewedLock = takeover.renewed || Boolean(cluster.findSnapshot(object)?.lock);
  const isSharedLock =
    isLockObject && object.resource === 'configmaps' && isRenewedLock && recovery?.call.verb !== 'update';
  const keyRecords = listRecords(deletion, creation, rejections[0], recovery);
  return {
    severity: recovery === null ? 'error' : 'warning',
    confidence: 'proven',
    objects: [object],
    actors: [deletion.actor, creation.actor],
    from: deletion.received,
    to: Math.max(getLast(rejections).completed, recovery?.completed ?? 0),
    count: rejections.length,
    ongoing: recovery === null && isStillRepeating(times, end),
    unresolved: recovery === null && takeover.isCurrent,
    details: { ...takeover, isSharedLock, takeoverCount },
    records: [...keyRecords, ...takeHeadAndTail(rejections), ...entries],
    keyRecords,
    faults: [createNameTakenFault(object, deletion.received, recovery?.completed ?? Infinity)],
  };
}

function formatAuditedTakeover(cluster: ClusterModel, takeover: AuditedTakeover) {
  const { object, deletion, creation, rejections, recovery, takeoverCount } = takeover;
  const [deleter, competitor] = getDistinctClientNames(deletion.actor, creation.actor);
  const gap = Math.max(cluster.getSkew().getTimeBetween(deletion, creation), 0);
  const rejectedText = rejections.length === 1 ? 'rejected' : `rejected ${pluralize(rejections.length, 'time')}`;
  return {
    headline: `${competitor} recreated ${formatObjectReference(object)} before ${deleter} could`,
    summary: `${deleter} deleted it, ${competitor} recreated it ${gap === 0 ? 'at once' : `${formatDuration(gap)} later`}, and ${deleter}'s own create was ${rejectedText}${recovery === null ? '' : ' before it got the object back'}.`,
    facts: { rival: getWriterId(creation.actor), gapMs: gap / MILLISECOND, recovered: recovery !== null },
    notes: listNotes(
      recovery === null
        ? `${deleter} did not write it again in the ${formatDuration(getInputEndTime(cluster, deletion) - deletion.completed)} until the end of the audit log`
        : `${deleter} wrote it successfully ${formatRequestDelay(cluster, deletion, recovery)} after the delete`,
      takeoverCount > 1 && `this is the last of ${pluralize(takeoverCount, 'such takeover')}`,
    ),
  };
}
