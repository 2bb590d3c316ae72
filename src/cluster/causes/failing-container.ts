/** The evidence about one container that exits or is not ready, which the finders of its cause share. */

import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { ContainerStatus, Snapshot } from '../../kubernetes/snapshot.ts';
import type { ContainerSpec } from '../../kubernetes/spec.ts';
import { MINUTE, type Micros } from '../../util/time.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { getPodSignals, type ResolvedSignal } from '../log-signals.ts';
import { getAge } from '../state/health-issue.ts';
import { isEventRecurring } from '../state/pods.ts';
import { findTemplateOwner } from './blocker.ts';

/** A container that has been ready for this long has recovered from its last exit. */
const MIN_STABLE_DURATION = 5 * MINUTE;

export interface FailingContainer {
  pod: Snapshot;
  status: ContainerStatus;
  spec: ContainerSpec;
  /** The signals that say on which ports it listens, from its current and previous logs. */
  listening: ResolvedSignal[];
  /** The failures on which its last run ended, or that its current run keeps logging. */
  failures: ResolvedSignal[];
  createDiagnosis(code: Diagnosis['code'], field: string | null): Diagnosis;
}

/** Returns the recent Events in which the kubelet kills `container` for a failed probe. Null matches any container. */
export function findProbeKills(cluster: ClusterModel, pod: ObjectKey, container: string | null) {
  return cluster.getObjectEvents(pod).filter((event) => {
    const name = /^Container ([\w-]+) failed (?:liveness|startup) probe/.exec(event.message)?.[1];
    return name !== undefined && name === (container || name) && isEventRecurring(cluster, event);
  });
}

/** True if the container is not ready, or has restarted recently. */
function isFailing(cluster: ClusterModel, pod: Snapshot, status: ContainerStatus): boolean {
  const { name, ready, restarts, lastExit, init, running, started } = status;
  if (init && !running && lastExit?.code === 0) return false;
  if (!ready) return true;
  if (restarts === 0) return false;
  // An Event's printed age stays valid if other files were collected much later.
  const times = [lastExit?.finished ?? started, ...findProbeKills(cluster, pod.object, name).map(({ last }) => last)];
  return times.some((time) => (getAge(cluster, time).length ?? Infinity) < MIN_STABLE_DURATION);
}

/** Returns null if the container is healthy, or if `pod` has ended or is terminating. */
export function getFailingContainer(
  cluster: ClusterModel,
  pod: Snapshot,
  status: ContainerStatus,
): FailingContainer | null {
  if (pod.deleting !== null || pod.phase === 'Succeeded' || pod.phase === 'Failed' || !isFailing(cluster, pod, status))
    return null;
  const signals = getPodSignals(cluster, pod, status.name);
  const listening = signals.filter(({ type }) => type === 'listening');
  const isListening = listening.some(({ source }) => !source.previous);
  const isFailure = ({ type, source, endsLog, isOngoing }: ResolvedSignal) => {
    if (type === 'listening' || !status.running) return type !== 'listening' && endsLog && status.lastExit?.code !== 0;
    // The process that holds a container's port also answers its readiness probe.
    const hasRecovered = isListening || (status.ready && type !== 'port-in-use');
    return source.previous ? endsLog && !hasRecovered : isOngoing;
  };
  return {
    pod,
    status,
    spec: pod.spec.pod?.containers?.find(({ name }) => name === status.name) ?? { name: status.name },
    listening,
    failures: signals.filter(isFailure),
    createDiagnosis: (code, field) => ({ code, object: findTemplateOwner(cluster, pod.object), field }),
  };
}

/** Returns the duration of the last run that ended, or null if it is unknown. */
export function getLastRunDuration({ lastExit }: ContainerStatus): Micros | null {
  return lastExit?.started && lastExit.finished ? lastExit.finished - lastExit.started : null;
}

/** A row of kubectl's table does not name its containers. */
export function formatContainer({ name }: { name: string }): string {
  return name ? `container ${name}` : 'its container';
}
