/** The runtime failures and listening ports in container logs, joined to their pods and workloads. */

import type { LogEntry, LogSignal } from '../kubernetes/log-entry.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { ContainerStatus, Snapshot } from '../kubernetes/snapshot.ts';
import { getSourceId, type Source } from '../kubernetes/source.ts';
import { findMax } from '../util/collections.ts';
import { hasDate, MINUTE, SECOND } from '../util/time.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedLogEntry } from './cluster-model.ts';
import { findPodWorkload, getBackingPods } from './graph/traversal.ts';

/** A failure has stopped once the log continues without it for this many mean intervals, and for these minimums. */
const MAX_MISSED_INTERVAL_COUNT = 3;
const MIN_RECOVERY_DURATION = 30 * SECOND;
/** Only some of a client's requests write, or need a new connection. */
const MIN_DATABASE_RECOVERY_DURATION = 2 * MINUTE;
const MIN_RECOVERY_ENTRY_COUNT = 20;
/** The maximum time from a failure to the collection, if the log has no later entries. */
const MAX_IDLE_DURATION = 10 * MINUTE;

export interface ResolvedSignal extends LogSignal {
  first: ResolvedLogEntry;
  last: ResolvedLogEntry;
  /** The collected pods that may have written the log: several if the file is named after a workload. */
  pods: readonly Snapshot[];
  /** The workload of `pods`, or the standalone pod. Null if the log's owner is unknown. */
  owner: ObjectKey | null;
  /** True if it recurs until the end of its log, and the process did not start listening after it. */
  endsLog: boolean;
  /** True if `endsLog` holds for a current log, and the last occurrence is recent. */
  isOngoing: boolean;
}

function resolveOwner(cluster: ClusterModel, { namespace, pod: name, workload }: Source) {
  const podKey = name === null ? null : { group: '', resource: 'pods', namespace, name };
  const pod = podKey && cluster.findSnapshot(podKey);
  const workloadKey = workload && { group: null, namespace, ...workload };
  const owner =
    (workloadKey && cluster.findSnapshot(workloadKey)?.object) ??
    (pod ? (findPodWorkload(cluster, pod) ?? pod.object) : podKey);
  return { owner, pods: pod ? [pod] : owner && workload ? getBackingPods(cluster, owner) : [] };
}

const getTolerance = ({ count }: LogSignal, span: number) =>
  (MAX_MISSED_INTERVAL_COUNT * span) / Math.max(count - 1, 1);

function recursUntilEnd(signal: LogSignal, endTime: number): boolean {
  const { type, first, last, spanEntryCount, laterEntryCount } = signal;
  const isIntermittent =
    type === 'database-read-only' || type === 'database-connections-exhausted' || type === 'connection-pool-timeout';
  const minDuration = isIntermittent ? MIN_DATABASE_RECOVERY_DURATION : MIN_RECOVERY_DURATION;
  return hasDate(first) && hasDate(last)
    ? endTime - last.time <= Math.max(minDuration, getTolerance(signal, last.time - first.time))
    : laterEntryCount <= Math.max(MIN_RECOVERY_ENTRY_COUNT, getTolerance(signal, spanEntryCount));
}

/** A node's journal may have been collected long after the pods' logs, so its end does not date their collection. */
const getLogCollectionTime = memoizePerCluster((cluster) => ({
  time:
    cluster.collected?.to ??
    findMax(
      cluster.streams.flatMap(({ source, span, clock }) =>
        source.namespace !== null && clock === 'complete' ? span.to : [],
      ),
    ),
}));

function isRecent(cluster: ClusterModel, signal: LogSignal): boolean {
  const { first, last } = signal;
  const idleDuration = last.clock === 'complete' ? getLogCollectionTime(cluster).time - last.time : 0;
  return idleDuration <= Math.max(MAX_IDLE_DURATION, hasDate(first) ? getTolerance(signal, last.time - first.time) : 0);
}

/** Returns the signals of all logs, ordered by source and then by first line. */
export const getLogSignals = memoizePerCluster((cluster): ResolvedSignal[] => {
  const endTimes = new Map(cluster.streams.map(({ source, span }) => [getSourceId(source), span.to]));
  return [...Map.groupBy(cluster.logSignals, ({ source }) => getSourceId(source))].flatMap(([sourceId, signals]) => {
    const [{ source }] = signals;
    const actor = cluster.getPodActors().getActor(source);
    const resolveEntry = (entry: LogEntry): ResolvedLogEntry => ({
      ...entry,
      type: 'log',
      actor,
      object: null,
      request: null,
    });
    const ownership = resolveOwner(cluster, source);
    const startLine = Math.max(...signals.map(({ type, last }) => (type === 'listening' ? last.line : 0)));
    return signals.map((signal) => {
      const endsLog =
        signal.last.line > startLine && recursUntilEnd(signal, endTimes.get(sourceId) ?? signal.last.time);
      const isOngoing = endsLog && !source.previous && isRecent(cluster, signal);
      return {
        ...signal,
        ...ownership,
        first: resolveEntry(signal.first),
        last: resolveEntry(signal.last),
        endsLog,
        isOngoing,
      };
    });
  });
});

const getSignalsByPod = memoizePerCluster((cluster) => {
  const index = new Map<string, ResolvedSignal[]>();
  for (const signal of getLogSignals(cluster))
    for (const { object } of signal.pods) index.getOrInsert(`${object.namespace}/${object.name}`, []).push(signal);
  return index;
});

/** Returns the signals in the current and previous logs of `pod`. A log that names no container matches any `container`. */
export function getPodSignals(cluster: ClusterModel, { object }: Snapshot, container?: string): ResolvedSignal[] {
  const signals = getSignalsByPod(cluster).get(`${object.namespace}/${object.name}`) ?? [];
  return container ? signals.filter(({ source }) => (source.container ?? container) === container) : signals;
}

const getStreamsByPod = memoizePerCluster(({ streams }) => Map.groupBy(streams, ({ source }) => source.pod));

/** True if the input has the log of the last run of the container that ended. */
export function hasLastRunLog(
  cluster: ClusterModel,
  { object }: Snapshot,
  { name, running }: ContainerStatus,
): boolean {
  return (getStreamsByPod(cluster).get(object.name) ?? []).some(
    ({ source }) =>
      source.namespace === object.namespace && (source.container ?? name) === name && (source.previous || !running),
  );
}
