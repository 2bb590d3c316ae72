/** Finds nodes that joined or were drained, rebooted or removed, and MachineConfigPool rollouts. */

import { createNodeKey, getMachineConfigAnnotation, isControlPlane } from '../../kubernetes/node.ts';
import { isPersistedWrite } from '../../kubernetes/request.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { findMax, getLast, type NonEmpty } from '../../util/collections.ts';
import { formatList, pluralize } from '../../util/format-text.ts';
import { HOUR, MINUTE, type Micros, toDate } from '../../util/time.ts';
import { getItemTime, splitAtGaps } from '../../util/time-windows.ts';
import { formatClientName, isHumanUser } from '../clients.ts';
import type { ClusterModel } from '../cluster-model.ts';
import type { Dependency } from '../dependency.ts';
import { findEventOccurrences } from '../events.ts';
import { getPoolNodes } from '../graph/traversal.ts';
import { type Change, type ChangeStep, createChange } from './change.ts';

type Action = 'joined' | 'cordoned' | 'drained' | 'rebooted' | 'uncordoned' | 'removed';

const ACTION_BY_REASON = new Map<string, Action>([
  ['NodeNotSchedulable', 'cordoned'],
  ['Cordon', 'cordoned'],
  ['Drain', 'drained'],
  ['Reboot', 'rebooted'],
  ['Rebooted', 'rebooted'],
  ['NodeSchedulable', 'uncordoned'],
  ['RemovingNode', 'removed'],
]);

/** The maximum duration of a drain and reboot. Steps further apart belong to separate changes. */
const MAX_STEP_DURATION = 30 * MINUTE;
/** Joins within this duration are merged, since an autoscaler's would otherwise dominate the list of changes. */
const MAX_SCALING_GAP = 6 * HOUR;
/** The time that a node's pods need to recover after the node returns. */
const POD_RECOVERY_DURATION = 3 * MINUTE;
const MAX_NAME_COUNT = 2;

interface Step extends ChangeStep {
  node: string;
  action: Action;
  actor: string | null;
}

const findCordonTime = ({ node }: Snapshot) =>
  node?.taints.find(({ key }) => key === 'node.kubernetes.io/unschedulable')?.added ?? null;

export function findNodeChanges(cluster: ClusterModel): Change[] {
  const steps = [...findEventSteps(cluster), ...findAuditSteps(cluster), ...findSnapshotSteps(cluster)];
  const datedSteps = steps.filter(({ time }) => toDate(time) !== null).sort((a, b) => a.time - b.time);
  const joins = datedSteps.filter(({ action }) => action === 'joined');
  const otherSteps = datedSteps.filter(({ action }) => action !== 'joined');
  const stepsByNode = Map.groupBy(otherSteps, ({ node }) => node);
  // The initial nodes are part of cluster creation, not a change.
  const laterJoins = joins.filter(({ time }) => time - (joins[0]?.time ?? time) > MAX_STEP_DURATION);
  const runs = [
    ...splitAtGaps(laterJoins, getItemTime, MAX_SCALING_GAP),
    ...[...stepsByNode.values()].flatMap((nodeSteps) => splitAtGaps(nodeSteps, getItemTime, MAX_STEP_DURATION)),
  ];
  return runs.map((run) => createNodeChange(cluster, run));
}

function findEventSteps(cluster: ClusterModel): Step[] {
  return findEventOccurrences(cluster, ...ACTION_BY_REASON.keys()).flatMap(({ object, reason, time, record }) => {
    const action = ACTION_BY_REASON.get(reason);
    if (action === undefined || object.resource !== 'nodes' || !object.name) return [];
    return { time, node: object.name, action, actor: null, record };
  });
}

function findAuditSteps({ requests }: ClusterModel): Step[] {
  const candidates = requests.findRequests('call', ({ verb, subresource }) => verb === 'delete' && subresource === '');
  return candidates.flatMap((record): Step | [] => {
    const { object, actor, received: time } = record;
    if (object?.resource !== 'nodes' || object.group !== '' || !object.name || !isPersistedWrite(record)) return [];
    const user = isHumanUser(actor) ? formatClientName(actor) : null;
    return { time, node: object.name, action: 'removed', actor: user, record };
  });
}

function findSnapshotSteps({ snapshots }: ClusterModel): Step[] {
  return snapshots.flatMap((record) => {
    const { node, created, object } = record;
    const createStep = (time: Micros | null, action: Action) =>
      time === null ? [] : { time, node: object.name, action, actor: null, record };
    return node === null ? [] : [createStep(created, 'joined'), createStep(findCordonTime(record), 'cordoned')].flat();
  });
}

function createNodeChange(cluster: ClusterModel, steps: NonEmpty<Step>): Change {
  const nodes = [...new Set(steps.map(({ node }) => node))];
  const actions = [...new Set(steps.map(({ action }) => action))];
  const actor = steps.find((step) => step.actor !== null)?.actor ?? null;
  const nodeNames = `${nodes.length > 1 ? 'nodes' : 'node'} ${formatList(nodes)}`;
  const subject = nodes.length > MAX_NAME_COUNT ? pluralize(nodes.length, 'node') : nodeNames;
  const actorText = actor === null ? '' : ` by ${actor}`;
  const summary = actions[0] === 'joined' ? `${subject} joined` : `${subject} was ${formatList(actions)}${actorText}`;
  // A reboot without a cordon or drain may have been a crash.
  const isPlanned = actions.includes('cordoned') || actions.includes('drained');
  const downtime = { from: steps[0].time, to: getLast(steps).time + POD_RECOVERY_DURATION };
  const interruptions = (isPlanned ? nodes : []).flatMap((node): Dependency[] => {
    const object = createNodeKey(node);
    const nodeOutage: Dependency = { kind: 'object', object, ...downtime };
    if (!actions.includes('rebooted') || !isControlPlane(cluster.findSnapshot(object))) return [nodeOutage];
    return [nodeOutage, { kind: 'apiserver', node, ...downtime }, { kind: 'etcd', ...downtime }];
  });
  return { ...createChange('node', steps, summary), objects: nodes.map(createNodeKey), actor, interruptions };
}

/** A pool's Events date each node's update. Its `Updating` condition reveals a rollout whose Events have expired. */
export function findPoolRollouts(cluster: ClusterModel): Change[] {
  const occurrencesByPool = Map.groupBy(findEventOccurrences(cluster, 'SetDesiredConfig'), ({ object }) => object.name);
  return cluster.snapshots.flatMap((pool) => {
    if (pool.object.resource !== 'machineconfigpools') return [];
    const { object, conditions, replicas, paused } = pool;
    const updating = conditions.find(({ type }) => type === 'Updating');
    const since = updating?.since ?? null;
    const start = updating?.status === 'True' && !paused ? toDate(since) : null;
    const occurrences = occurrencesByPool.get(object.name) ?? [];
    const fields = { objects: [object], actor: 'machine-config-controller', interruptions: [] };
    const pastOccurrences = occurrences.filter(({ time }) => start === null || time < start);
    const pastRollouts = splitAtGaps(pastOccurrences, getItemTime, MAX_STEP_DURATION).map((run): Change => {
      const { time } = getLast(run);
      const isEnd = updating?.status === 'False' && since !== null && since > time && since - time <= MAX_STEP_DURATION;
      const to = isEnd ? since : time;
      const summary = `the pool ${object.name} rolled a machine configuration out`;
      return { ...createChange('rollout', run, summary), ...fields, to, lastProgressTime: to };
    });
    if (start === null) return pastRollouts;
    const currentOccurrences = occurrences.filter(({ time }) => time >= start);
    const progressText =
      replicas === null || replicas.updated === null
        ? ''
        : `; ${replicas.updated} of ${pluralize(replicas.desired, 'node')} updated`;
    const summary = `the pool ${object.name} is rolling a machine configuration out${progressText}`;
    const records = [pool, ...currentOccurrences.map(({ record }) => record)];
    const cordonTimes = getPoolNodes(cluster, pool).flatMap((node) =>
      getMachineConfigAnnotation(node, 'state') === 'Working' ? (findCordonTime(node) ?? []) : [],
    );
    const lastProgressTime = findMax([start, ...currentOccurrences.map(getItemTime), ...cordonTimes]);
    return [...pastRollouts, { kind: 'rollout', ...fields, from: start, to: null, summary, records, lastProgressTime }];
  });
}
