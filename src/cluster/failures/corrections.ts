/** Determines whether a rejected write was later corrected, using all input types. */
import { extractErrorSignature } from '../../kubernetes/api-error.ts';
import { mayBeSameObject } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { concatArrays, findMax } from '../../util/collections.ts';
import { hasDate, type Micros } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getReportedWrites } from '../writes/reported.ts';
import { createStoredWriteLookup } from '../writes/stored.ts';
import type { Failure } from './failure.ts';

const getStoredWriteLookup = memoizePerCluster(createStoredWriteLookup);

/** A log entry often announces a write that then fails, whereas an Event follows a persisted write. */
const getEventWritesByName = memoizePerCluster((cluster) => {
  const allWrites = concatArrays([...getReportedWrites(cluster).values()]);
  const writes = allWrites.filter(({ via }) => via === 'recorder' || via === 'event').sort((a, b) => a.time - b.time);
  return Map.groupBy(writes, ({ object }) => object.name);
});

/** Returns when the client last made a similar write successfully, or anyone deleted or recreated the object. */
export function getLastCorrectionTime(cluster: ClusterModel, failure: Failure): Micros {
  const { object, actor, request } = failure;
  if (object === null || !hasDate(failure)) return -Infinity;
  const writes = getStoredWriteLookup(cluster)(object);
  const subresource = request?.call.subresource ?? '';
  // A pasted log may not identify its client.
  const clientWrites = actor.user === null && request === null ? writes.all : writes.getByActor(actor);
  const snapshot = cluster.findSnapshot(object);
  const lastDeletion = writes.all.findLast(({ call }) => call.verb === 'delete');
  const eventWrites = getEventWritesByName(cluster).get(object.name);
  const times = [
    clientWrites.findLast(({ call }) => call.subresource === subresource)?.received,
    ...(object.name === '' ? [] : [writes.lastCreation?.received, lastDeletion?.received]),
    eventWrites?.findLast((write) => mayBeSameObject(write.object, object))?.time,
    snapshot?.created,
    snapshot && findLaterClientWriteTime(snapshot, failure),
  ];
  return findMax(times.map((time) => time ?? -Infinity));
}

/** A field manager's `time` is its last change. It is named after its client unless `fieldManager` is set. */
function findLaterClientWriteTime({ managers }: Snapshot, failure: Failure): Micros | null {
  const { actor, request, message, error } = failure;
  const managerName = request && (request.call.fieldManager ?? request.actor.userAgent?.split('/')[0]);
  const isClientManager = (name: string) =>
    managerName ? name === managerName : message?.includes(`"${name}"`) || actor.pod?.startsWith(`${name}-`);
  const wasStatus =
    request?.call.subresource === 'status' || (error.reason === 'Invalid' && error.fields[0]?.startsWith('status'));
  const laterManager = managers.find(
    ({ name, time, subresource }) =>
      isClientManager(name) && (time ?? 0) > failure.time && (subresource === 'status') === Boolean(wasStatus),
  );
  return laterManager?.time ?? null;
}

/** Returns the time of the last known write to the object, from its snapshot or a `Normal` Event. */
export function getLastChangeTime(cluster: ClusterModel, { object }: Failure): Micros {
  if (!object?.name) return -Infinity;
  const snapshot = cluster.findSnapshot(object);
  const times = [
    ...(snapshot?.managers.map(({ time }) => time) ?? []),
    ...(snapshot?.conditions.map(({ since }) => since) ?? []),
    ...cluster.getObjectEvents(object).map(({ eventType, last }) => (eventType === 'Normal' ? last : null)),
  ];
  return findMax(times.map((time) => time ?? -Infinity));
}

const getSnapshotsWithErrors = memoizePerCluster(({ snapshots }) =>
  snapshots.filter(({ conditions }) => conditions.some(({ message }) => message && extractErrorSignature(message))),
);

/** Returns a snapshot whose conditions still contained `error` at collection time. */
export function findSnapshotWithError(cluster: ClusterModel, error: string): Snapshot | undefined {
  const hasError = ({ conditions }: Snapshot) => conditions.some(({ message }) => message?.includes(error));
  return getSnapshotsWithErrors(cluster).find(hasError);
}
