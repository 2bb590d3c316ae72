/** Static pod revisions, which OpenShift rolls out to one control-plane node at a time. */
import { getLast, type NonEmpty } from '../../util/collections.ts';
import { formatList } from '../../util/format-text.ts';
import { MINUTE, type Micros } from '../../util/time.ts';
import { getItemTime, sliceByInterval } from '../../util/time-windows.ts';
import { getCollectionTime } from '../clock.ts';
import type { ClusterModel } from '../cluster-model.ts';
import type { Dependency } from '../dependency.ts';
import { findEventOccurrences, type Occurrence } from '../events.ts';
import { type Change, type ChangeStep, createChange } from './change.ts';
import { getObservedConfigChanges } from './config.ts';

const STATIC_POD_OPERATOR_PATTERN = /^openshift-(etcd|kube-apiserver|kube-controller-manager|kube-scheduler)-operator$/;
const TRIGGER_REASONS = ['StartingNewRevision', 'RevisionTriggered'];
const NODE_UPDATE_REASONS = ['NodeTargetRevisionChanged', 'NodeCurrentRevisionChanged'];
const REVISION_TRIGGER_PATTERN = /^new revision (\d+) triggered by "(.*)"/;
const NODE_UPDATE_PATTERN = /^Updat(ing|ed) node "([^"]+)" from revision \d+ to (\d+)/;

/** Revisions less than this duration apart belong to one rollout. */
const MAX_REVISION_GAP = 8 * MINUTE;
/** A node update takes a few minutes. If its completion Event is missing, it is assumed to end after this duration. */
const MAX_NODE_UPDATE_DURATION = 15 * MINUTE;
/** The maximum delay between an operator observing a config change and the revision that it triggers. */
const MAX_TRIGGER_DELAY = 2 * MINUTE;

interface Step extends ChangeStep {
  component: string;
  kind: 'triggered' | 'started' | 'finished';
  revision: number;
  /** The trigger reason if `kind` is `triggered`, otherwise the node name. */
  detail: string;
}

/** Rollouts are split at each of `boundaries`, such as the end of the install. */
export function findRevisionRollouts(cluster: ClusterModel, boundaries: readonly Micros[]): Change[] {
  const steps = findEventOccurrences(cluster, ...TRIGGER_REASONS, ...NODE_UPDATE_REASONS).flatMap(parseStep);
  return [...Map.groupBy(steps, ({ component }) => component).values()].flatMap((componentSteps) =>
    splitIntoRollouts(componentSteps, boundaries).map((rollout) =>
      createRolloutChange(cluster, rollout, getLast(rollout) === getLast(componentSteps)),
    ),
  );
}

function parseStep({ object, message, time, record }: Occurrence): Step | [] {
  const component = STATIC_POD_OPERATOR_PATTERN.exec(object.namespace || (object.name ?? ''))?.[1];
  if (component === undefined) return [];
  const [, triggeredRevision, triggerReason = ''] = REVISION_TRIGGER_PATTERN.exec(message) ?? [];
  if (triggeredRevision)
    return { time, record, component, kind: 'triggered', revision: Number(triggeredRevision), detail: triggerReason };
  const [, tense, node, revision] = NODE_UPDATE_PATTERN.exec(message) ?? [];
  if (node === undefined) return [];
  const kind = tense === 'ing' ? 'started' : 'finished';
  return { time, record, component, kind, revision: Number(revision), detail: node };
}

function splitIntoRollouts([first, ...rest]: NonEmpty<Step>, boundaries: readonly Micros[]): NonEmpty<Step>[] {
  const rollouts: NonEmpty<NonEmpty<Step>> = [[first]];
  let maxRevision = first.revision;
  for (const step of rest) {
    const currentRollout = getLast(rollouts);
    const crossesBoundary = boundaries.some((time) => currentRollout[0].time < time && step.time >= time);
    const isNew = step.revision > maxRevision;
    if (isNew) maxRevision = step.revision;
    if (isNew && (crossesBoundary || step.time - getLast(currentRollout).time > MAX_REVISION_GAP))
      rollouts.push([step]);
    else currentRollout.push(step);
  }
  return rollouts;
}

function createRolloutChange(cluster: ClusterModel, steps: NonEmpty<Step>, isLatest: boolean): Change {
  const [first] = steps;
  const last = getLast(steps);
  const operator = { group: 'config.openshift.io', resource: 'clusteroperators', namespace: '', name: first.component };
  const progressing = cluster.findSnapshot(operator)?.conditions.find(({ type }) => type === 'Progressing');
  const isRecent = (getCollectionTime(cluster) ?? last.time) - last.time < MAX_NODE_UPDATE_DURATION;
  const isInProgress = isLatest && (progressing ? progressing.status === 'True' : last.kind !== 'finished' && isRecent);
  const trigger = steps.find(({ kind }) => kind === 'triggered');
  const finishedSteps = steps.filter(({ kind }) => kind === 'finished');
  const endsByNode = Map.groupBy(finishedSteps, ({ detail }) => detail);
  const summary = describeRollout(steps, trigger ? describeTrigger(cluster, trigger) : null, isInProgress);
  return {
    ...createChange('rollout', steps, summary),
    to: isInProgress ? null : last.time,
    objects: [operator],
    actor: `${first.component}-operator`,
    interruptions: steps.flatMap((step) => getStepInterruptions(step, endsByNode)),
  };
}

function listRevisions(steps: readonly Step[]): number[] {
  const triggerSteps = steps.filter(({ kind }) => kind === 'triggered');
  const revisions = (triggerSteps.length > 0 ? triggerSteps : steps).map(({ revision }) => revision);
  return [...new Set(revisions)].sort((a, b) => a - b);
}

function describeRollout(steps: NonEmpty<Step>, triggerReason: string | null, isInProgress: boolean): string {
  const [{ component }] = steps;
  const revisions = listRevisions(steps);
  const [minRevision, maxRevision] = [revisions[0], revisions.at(-1)];
  if (revisions.length > 1) {
    const suffix =
      (triggerReason === null ? '' : `, the first because ${triggerReason}`) +
      (isInProgress ? `; ${maxRevision} is rolling out` : '');
    return `${component} had ${revisions.length} revisions, ${minRevision} to ${maxRevision}${suffix}`;
  }
  const hasNodeUpdates = steps.some(({ kind }) => kind !== 'triggered');
  const verb = isInProgress ? 'is rolling out' : hasNodeUpdates ? 'rolled out' : 'was made';
  return `${component} revision ${minRevision} ${verb}${triggerReason === null ? '' : `, because ${triggerReason}`}`;
}

function describeTrigger(cluster: ClusterModel, { detail, time, component }: Step): string {
  const window = { from: time - MAX_TRIGGER_DELAY, to: time };
  const settings = sliceByInterval(getObservedConfigChanges(cluster), getItemTime, window)
    .filter((observation) => observation.component === component)
    .flatMap(({ keys }) => keys);
  return settings.length > 0 && /configmap\/config has changed/.test(detail)
    ? `${formatList([...new Set(settings)], 3)} changed in its configuration`
    : formatList(detail.replace(/\b(?:required|optional) /g, '').split(','), 2);
}

function getStepInterruptions(step: Step, endsByNode: ReadonlyMap<string, Step[]>): Dependency[] {
  if (step.kind !== 'started') return [];
  const { component, detail: node, time: from } = step;
  const deadline = from + MAX_NODE_UPDATE_DURATION;
  const [end] = sliceByInterval(endsByNode.get(node) ?? [], getItemTime, { from: from + 1, to: deadline });
  const downtime = { from, to: end?.time ?? deadline };
  const name = `${component === 'kube-scheduler' ? 'openshift-' : ''}${component}-${node}`;
  const pod = { group: '', resource: 'pods', namespace: `openshift-${component}`, name };
  const podDependency: Dependency = { kind: 'object', object: pod, ...downtime };
  if (component === 'kube-apiserver') return [podDependency, { kind: 'apiserver', node, ...downtime }];
  return component === 'etcd' ? [podDependency, { kind: 'etcd', ...downtime }] : [podDependency];
}
