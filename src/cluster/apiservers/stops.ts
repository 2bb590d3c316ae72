/** Finds the intervals in which an apiserver process was not running, from its systemd unit or its Pod. */

import { getIntervalDuration, type Interval, MINUTE } from '../../util/time.ts';
import { type ClassifiedLogEntry, type ClusterModel, findPodSnapshot } from '../cluster-model.ts';
import { KUBE_APISERVER } from '../coverage.ts';
import type { SourceRecord } from '../records.ts';
import { hasShutdownRequest } from './log-gaps.ts';
import { findLogSourceNode, isPossibleKubeApiserverLog } from './logs.ts';

export interface ApiserverStop extends Interval {
  node: string | null;
  shownBy: 'systemd' | 'pod';
  /** The number of stop requests to systemd. */
  requested: number;
  /** The status of each unrequested exit. */
  failures: string[];
  /** True if the process exceeded systemd's stop timeout. */
  killed: boolean;
  /** False if the input ends before the process restarts. */
  restarted: boolean;
  records: SourceRecord[];
}

/** Two stops with less uptime than this between them are merged. */
const MIN_UPTIME = MINUTE;

export function findApiserverStops(cluster: ClusterModel): ApiserverStop[] {
  const byUnit = Map.groupBy(cluster.getClassifiedLogs('apiserver-unit'), ({ source }) => source.node ?? source.file);
  return [...[...byUnit.values()].flatMap(findUnitStops), ...findPodStops(cluster)];
}

function findUnitStops(lines: readonly ClassifiedLogEntry<'apiserver-unit'>[]): ApiserverStop[] {
  const stops: ApiserverStop[] = [];
  let isStopping = false;
  for (const line of lines) {
    const { classification, time, source } = line;
    let stop = stops.at(-1);
    if (stop === undefined || (stop.restarted && time - stop.to >= MIN_UPTIME)) {
      if (classification.step === 'started') continue;
      const initialFields = { requested: 0, failures: [], killed: false, restarted: false, records: [] };
      stop = { from: time, to: time, node: source.node, shownBy: 'systemd', ...initialFields };
      stops.push(stop);
    }
    stop.to = time;
    stop.restarted = classification.step === 'started';
    stop.records.push(line);
    if (classification.step === 'stopping') stop.requested++;
    else if (classification.status !== null && isStopping) stop.killed ||= classification.status.endsWith('KILL');
    else if (classification.step === 'exited' && !isStopping) stop.failures.push(classification.status ?? '0/SUCCESS');
    isStopping = classification.step === 'stopping';
  }
  return stops;
}

/** A stop runs from the last line of a container that failed without a shutdown to its replacement's first line. */
function findPodStops(cluster: ClusterModel): ApiserverStop[] {
  const logs = cluster.streams.filter(({ source }) => source.pod !== null && isPossibleKubeApiserverLog(source));
  return logs.flatMap(({ source, span }): ApiserverStop | [] => {
    const currentLog = logs.find((other) => other.source.pod === source.pod && !other.source.previous);
    const snapshot = findPodSnapshot(cluster, source);
    const exitCode = snapshot?.podDetails?.containers.find(({ name }) => name === KUBE_APISERVER)?.lastExit?.code;
    const node = findLogSourceNode(cluster, source);
    if (!source.previous || currentLog === undefined || snapshot === null || !exitCode || node === null) return [];
    const downtime = { from: span.to, to: currentLog.span.from };
    const duration = getIntervalDuration(downtime);
    // A low-volume log may end long before its process exits.
    if (duration <= 0 || duration > 10 * MINUTE || hasShutdownRequest(cluster, node, downtime)) return [];
    const initialFields = { requested: 0, failures: [String(exitCode)], killed: false };
    return { ...downtime, node, shownBy: 'pod', ...initialFields, restarted: true, records: [snapshot] };
  });
}
