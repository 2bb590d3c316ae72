/** Finds the control plane disruptions that preceded a lease loss. */

import type { ClusterModel, ResolvedEvent, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import { listOccurrences } from '../../cluster/events.ts';
import { getShortNodeName } from '../../kubernetes/node.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { concatArrays, filterMap, memoize } from '../../util/collections.ts';
import { hasDate, MINUTE, type Micros } from '../../util/time.ts';
import { getItemTime, sliceByInterval } from '../../util/time-windows.ts';
import type { LeaseLoss } from './losses.ts';

/** An API server drains for up to 210 s, and a loss follows its cause by the renew deadline. */
const LOOKBACK_DURATION = 5 * MINUTE;
const MAX_CIRCUMSTANCE_COUNT = 3;
const READY_DESCRIPTION = 'became ready';
const ETCD_SUBJECT = 'etcd';

const DESCRIPTION_BY_REASON = new Map([
  ['TerminationStart', 'began to shut down'],
  ['ShutdownInitiated', 'began to shut down'],
  ['TerminationStoppedServing', 'stopped listening'],
  ['HTTPServerStoppedListening', 'stopped listening'],
  ['NonGracefulTermination', 'restarted after a crash'],
  ['KubeAPIReadyz', READY_DESCRIPTION],
]);
const ETCD_ERROR_PATTERN = /etcdserver: (no leader|leader changed|request timed out)/;

export interface Circumstance {
  time: Micros;
  subject: string;
  /** Set if the event affects only the leaders on one node. */
  node: string | null;
  description: string;
  record: ResolvedLogEntry | ResolvedEvent;
}

export function createCircumstanceLookup(cluster: ClusterModel): (loss: LeaseLoss) => Circumstance[] {
  // Repeated entries share one message string.
  const findEtcdError = memoize((message: string) => ETCD_ERROR_PATTERN.exec(message)?.[1] ?? null);
  const etcdErrors = filterMap(cluster.logs, (record): Circumstance | null => {
    const error = record.classification?.kind === 'event' ? null : findEtcdError(record.message);
    if (error === null) return null;
    return { time: record.time, subject: ETCD_SUBJECT, node: null, description: `returned "${error}"`, record };
  });
  const events = concatArrays([...cluster.events.map(parseClusterEvent), etcdErrors]);
  const sortedEvents = events.filter(hasDate).sort((a, b) => a.time - b.time);
  return ({ time: lossTime, errors, term }) => {
    const failureStartTime = Math.min(errors[0]?.time ?? lossTime, lossTime - MINUTE);
    const recentEvents = sliceByInterval(sortedEvents, getItemTime, {
      from: lossTime - LOOKBACK_DURATION,
      to: lossTime,
    });
    const disruptions = [...Map.groupBy(recentEvents, ({ subject }) => subject).values()].flatMap((steps) => {
      const { node } = steps[0];
      return node === null || node === term.holder.node ? (findLatestDisruption(steps, failureStartTime) ?? []) : [];
    });
    return disruptions.sort((a, b) => a.time - b.time).slice(-MAX_CIRCUMSTANCE_COUNT);
  };
}

/** Ignores a restart or an etcd error that ended before `failureStartTime`. */
function findLatestDisruption(steps: readonly Circumstance[], failureStartTime: Micros): Circumstance | undefined {
  const recoveryIndex = steps.findLastIndex(
    (step) => step.description === READY_DESCRIPTION && step.time < failureStartTime,
  );
  const latest = steps.slice(recoveryIndex + 1).findLast(({ description }) => description !== READY_DESCRIPTION);
  return latest?.subject === ETCD_SUBJECT && latest.time < failureStartTime - MINUTE ? undefined : latest;
}

function parseClusterEvent(event: ResolvedEvent): Circumstance[] {
  const { object, reason, message } = event;
  const createEvents = (subject: string, description: string, node: string | null = null) =>
    listOccurrences(event).map(({ time, record }) => ({ time, subject, node, description, record }));
  if (reason === 'MemberRemove') return createEvents(ETCD_SUBJECT, 'had a member removed');
  if (reason === 'ProbeError' && message.includes('[-]etcd failed'))
    return createEvents(ETCD_SUBJECT, "failed an API server's health check");
  if (reason === 'NodeNotReady' && object.resource === 'nodes' && object.name)
    return createEvents(`node ${getShortNodeName(object.name)}`, 'became NotReady', object.name);
  const description = DESCRIPTION_BY_REASON.get(reason);
  const server = description && formatServerName(object);
  return server ? createEvents(server, description) : [];
}

function formatServerName({ resource, name }: ObjectKey): string | null {
  // The bootstrap node's API server has no Pod to record its Events on.
  if (resource === 'namespaces')
    return name === 'kube-system' || name === 'openshift-kube-apiserver' ? 'the bootstrap API server' : null;
  const node = /^kube-apiserver-(.+)$/.exec(name ?? '')?.[1];
  return node === undefined ? null : `the API server on ${getShortNodeName(node)}`;
}
