/** What a failing pod needs at its stage: the scheduler, or its node's components. */

import { createComponentKey } from '../../kubernetes/node.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import type { ClusterModel } from '../cluster-model.ts';
import type { Dependency } from '../dependency.ts';
import { getPodSignals } from '../log-signals.ts';
import { hasStoppedUnit, isSchedulerDown } from './node-components.ts';

const COLLECTION_TIME = { from: Number.MAX_SAFE_INTEGER, to: Infinity };

/** True if `pod` waits for the default scheduler, which has not examined it. */
function isUnexamined(cluster: ClusterModel, { object, phase, podDetails, conditions, spec }: Snapshot): boolean {
  return (
    phase === 'Pending' &&
    !podDetails?.node &&
    (spec.pod?.schedulerName ?? 'default-scheduler') === 'default-scheduler' &&
    !conditions.some(({ type }) => type === 'PodScheduled') &&
    !cluster.getObjectEvents(object).some(({ reason }) => reason === 'FailedScheduling' || reason === 'Scheduled')
  );
}

/** True if the scheduler that `pod` waits for, or its node's kubelet or runtime, is down. */
export function isWaitingForComponent(cluster: ClusterModel, pod: Snapshot): boolean {
  return (
    hasStoppedUnit(cluster, pod.podDetails?.node ?? null) || (isSchedulerDown(cluster) && isUnexamined(cluster, pod))
  );
}

export function getRuntimeDependencies(cluster: ClusterModel, pod: Snapshot): Dependency[] {
  if (isUnexamined(cluster, pod)) return [{ kind: 'scheduler', ...COLLECTION_TIME }];
  const { node, containers = [] } = pod.podDetails ?? {};
  const hasNeverStarted = containers.every(({ running, lastExit }) => !running && lastExit === null);
  const cannotConnect = getPodSignals(cluster, pod).some(
    ({ type, endsLog }) => endsLog && /^(?:connection|resolver)-/.test(type),
  );
  const components = hasNeverStarted ? ['kubelet', 'container-runtime'] : cannotConnect ? ['kube-proxy'] : [];
  const componentKeys = node ? components.map((component) => createComponentKey(component, node)) : [];
  return componentKeys.map((object) => ({ kind: 'object', object, ...COLLECTION_TIME }));
}
