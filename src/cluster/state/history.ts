/** Reconstructs the history of an object's conditions and phase from its snapshot, Events and write responses. */

import { mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite, type Request } from '../../kubernetes/request.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { parseStatusChanges, STATUS_CHANGE_REASONS } from '../../kubernetes/status-change.ts';
import { toSnapshot } from '../../parse/objects/snapshot.ts';
import { memoize } from '../../util/collections.ts';
import { asString } from '../../util/json.ts';
import type { Micros } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { listOccurrences } from '../events.ts';
import type { SourceRecord } from '../records.ts';

/** The `type` of a phase transition. */
export const PHASE = 'phase';

/** A change of a condition's status or of the phase. */
export interface Transition {
  time: Micros;
  /** A condition's type, or `PHASE`. */
  type: string;
  /** `True`, `False` or `Unknown`, or the phase. */
  status: string;
  /** The previous status, or null if unknown. */
  before: string | null;
  reason: string | null;
  message: string | null;
  record: SourceRecord;
}

/**
 * Returns the deduplicated transitions in time order. A repeated Event has only its first and last timestamp, so some
 * may be missing.
 */
export function getStatusHistory(cluster: ClusterModel, object: ObjectKey): Transition[] {
  const snapshot = cluster.findSnapshot(object);
  const reportedChanges = (getReportedTransitions(cluster).get(object.name) ?? []).filter((entry) =>
    mayBeSameObject(entry.object, object),
  );
  const transitions = [
    ...reportedChanges.map(({ transition }) => transition),
    ...cluster.getObjectWrites(snapshot?.object ?? object).flatMap(getResponseTransitions),
    ...(snapshot === null ? [] : getSnapshotTransitions(snapshot)),
  ].sort((a, b) => a.time - b.time);
  const latestByType = new Map<string, Transition>();
  return transitions.flatMap((transition) => {
    const last = latestByType.get(transition.type);
    if (last !== undefined && isDuplicateTransition(transition, last)) {
      if (transition.status === 'Unknown') last.status = transition.status;
      last.reason ??= transition.reason;
      last.before ??= transition.before;
      return [];
    }
    const before = transition.before ?? (last?.status === transition.status ? null : (last?.status ?? null));
    const resolvedTransition = { ...transition, before };
    latestByType.set(resolvedTransition.type, resolvedTransition);
    return resolvedTransition;
  });
}

/**
 * A repeated status is a new transition only if its source reports a change, which means that an intermediate change
 * was missed.
 */
function isDuplicateTransition(next: Transition, last: Transition): boolean {
  // The node controller reports an unresponsive node, whose Ready is Unknown, as not ready.
  const isSame =
    next.status === last.status ||
    (next.type === 'Ready' &&
      next.status !== 'True' &&
      last.status !== 'True' &&
      next.time - last.time <= TIMESTAMP_TOLERANCE);
  return isSame && (next.before === null || next.time - last.time <= TIMESTAMP_TOLERANCE);
}

/** Returns the transitions reported by Events, grouped by object name. */
export const getReportedTransitions = memoizePerCluster((cluster) => {
  const occurrences = cluster.events.filter(({ reason }) => STATUS_CHANGE_REASONS.has(reason)).flatMap(listOccurrences);
  const getParser = memoize((reason: string) => memoize((message: string) => parseStatusChanges({ reason, message })));
  const entries = occurrences.flatMap(({ object, reason, message, time, record }) =>
    getParser(reason)(message).map(({ operator, ...change }) => ({
      object:
        operator === null
          ? object
          : { group: 'config.openshift.io', resource: 'clusteroperators', namespace: '', name: operator },
      transition: { ...change, time, reason: null, record } satisfies Transition,
    })),
  );
  return Map.groupBy(entries, ({ object }) => object.name);
});

function getSnapshotTransitions(snapshot: Snapshot): Transition[] {
  const phases = (snapshot.olm?.phases ?? []).map(({ phase, ...rest }) => ({ ...rest, type: PHASE, status: phase }));
  return [...snapshot.conditions, ...phases].flatMap(({ type, status, reason, message, since }) => {
    if (since === null) return [];
    const record = citeSnapshot(snapshot, since, describeStatus({ type, status, reason, message }));
    return { time: since, type, status, before: null, reason, message, record };
  });
}

function getResponseTransitions(record: Request): Transition[] {
  const { object, source, line, completed } = record;
  const response = isPersistedWrite(record) ? record.bodies()?.response : null;
  const kind = asString(response?.kind);
  if (!response || object === null || kind === null || kind === 'Status') return [];
  const { conditions, phase, reason, message } = toSnapshot(response, { source, line, object, kind });
  const phases = phase === null ? [] : [{ type: PHASE, status: phase, reason, message, since: null }];
  return [...conditions, ...phases].map(({ since, ...entry }) => ({
    type: entry.type,
    status: entry.status,
    reason: entry.reason,
    message: entry.message,
    // A condition that this write did not set retains its earlier transition time.
    time: since !== null && completed - since > TIMESTAMP_TOLERANCE ? since : completed,
    before: null,
    record,
  }));
}

/** `Degraded=True (Reason): message`, or `Failed (Reason): message` for a phase. */
export function describeStatus({
  type,
  status,
  reason,
  message,
}: Pick<Transition, 'type' | 'status' | 'reason' | 'message'>): string {
  return `${type === PHASE ? status : `${type}=${status}`}${reason ? ` (${reason})` : ''}${message ? `: ${message}` : ''}`;
}
