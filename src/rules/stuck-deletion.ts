import { CLOCK_SKEW } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getObjectIdentity } from '../cluster/identity.ts';
import {
  findTerminatingInAudit,
  findTerminatingInSnapshots,
  isNamespace,
  type TerminatingObject,
} from '../cluster/lifetimes/terminating.ts';
import { listRecords, type SourceRecord } from '../cluster/records.ts';
import { type Actor, getWorkloadName } from '../kubernetes/actor.ts';
import { formatObjectReference, getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { formatCount, formatDuration, formatList, pluralize, truncateText } from '../util/format-text.ts';
import { type Micros, SECOND } from '../util/time.ts';
import { listNotes } from './messages.ts';
import { type Diagnostic, defineRule } from './rule.ts';

interface DeletionDetails extends StuckObject {
  /** The pods that use a terminating claim. */
  blockingPods: Snapshot[];
  /** True if the input shows that the deletion has lasted for `stuckSeconds`. */
  hasDuration: boolean;
}

export const stuckDeletion = defineRule({
  name: 'stuck-deletion',
  title: 'an object or namespace stuck in Terminating',
  needs: ['snapshots', 'audit'],
  thresholds: {
    stuckSeconds: { default: 120, meaning: 'how long an object must be Terminating' },
    mostFindings: { default: 8, meaning: 'findings that a text or Markdown report shows in full' },
  },
  chart: { rows: 'objects' },
  detect(cluster, { stuckSeconds }) {
    const minDuration = stuckSeconds * SECOND;
    return findStuckObjects(cluster, minDuration).map((stuck) => createDiagnostic(cluster, stuck, minDuration));
  },
  formatMessage(group, cluster) {
    const stuck = group[0].details;
    const { object, state, deletion, from, to, mayBeGone, blockingPods, hasDuration } = stuck;
    const blockingFinalizers = getBlockingFinalizers(stuck);
    const age = formatDuration(to - from);
    const notes = formatNotes(cluster, stuck);
    const fields = {
      facts: {
        finalizers: state === null ? null : blockingFinalizers.length > 0 ? blockingFinalizers : state.finalizers,
        stuckSeconds: hasDuration ? Math.round((to - from) / SECOND) : null,
        deletedBy: deletion?.actor.user ?? null,
      },
      help: getStuckDeletionHelp(stuck, blockingPods, cluster.getPlatform().cli),
    };
    if (group.length === 1) {
      const predicate = hasDuration ? `${mayBeGone ? 'was' : 'has been'} Terminating for ${age}` : 'is Terminating';
      const headline = `${object.name ? formatObjectReference(object) : 'a namespace'} ${predicate}`;
      return { ...fields, headline, summary: formatSummary(stuck), notes };
    }
    const isOneResource = group.every(({ details }) => details.object.resource === object.resource);
    const subject = `${formatCount(group.length)} ${isOneResource ? object.resource : 'objects'}`;
    const reasonText =
      state !== null && blockingFinalizers.length > 0 ? `: ${formatFinalizerClause(blockingFinalizers)} them` : '';
    return {
      ...fields,
      headline: `${subject} are stuck in Terminating`,
      summary: `${subject} were deleted but still exist${hasDuration ? `, the oldest after ${age}` : ''}${reasonText}.`,
      notes: [`the oldest is ${formatObjectReference(object)}`, ...notes],
    };
  },
});

/** Returns the stuck objects, oldest first. Terminating objects in a stuck Namespace become its `contents`. */
function findStuckObjects(cluster: ClusterModel, minDuration: Micros): StuckObject[] {
  const terminating = [...findTerminatingInSnapshots(cluster), ...findTerminatingInAudit(cluster, minDuration)];
  terminating.sort((a, b) => a.from - b.from);
  const stuckObjects = terminating.filter(({ from, to, shownBy }) => to - from >= minDuration || shownBy === 'undated');
  const namespaces = new Set(stuckObjects.filter(({ object }) => isNamespace(object)).map(({ object }) => object.name));
  const byNamespace = Map.groupBy(terminating, ({ object }) => object.namespace);
  return stuckObjects
    .filter(({ object }) => !namespaces.has(object.namespace))
    .map((entry) => ({
      ...entry,
      contents: isNamespace(entry.object) ? (byNamespace.get(entry.object.name) ?? []) : [],
    }));
}

function createDiagnostic(cluster: ClusterModel, stuck: StuckObject, minDuration: Micros): Diagnostic<DeletionDetails> {
  const { object, state, deletion, from, to, shownBy, mayBeGone = false } = stuck;
  const entries: TerminatingObject[] = [stuck, ...stuck.contents];
  const hasDuration = to - from >= minDuration;
  const blockingPods = entries.flatMap((entry) => findPodsUsingClaim(cluster, entry));
  return {
    severity: hasDuration ? 'warning' : 'info',
    confidence: hasDuration && state !== null && shownBy !== 'inactivity' ? 'proven' : 'likely',
    objects: entries.map((entry) => entry.object),
    actors: deletion === null ? [] : [deletion.actor],
    from,
    to,
    count: 1,
    ongoing: !mayBeGone,
    details: { ...stuck, blockingPods, hasDuration },
    records: [...entries.flatMap(getSupportingRecords), ...blockingPods],
    identities: [getObjectIdentity(object)],
    group: [
      isNamespace(object),
      getBlockingFinalizers(stuck).join() || `${object.resource} ${describeDeletionBlocker(stuck, blockingPods)}`,
      ...blockingPods.map((pod) => getObjectId(pod.object)),
    ].join(' '),
    faults: entries.map((entry) => ({
      kind: 'deletion',
      object: entry.object,
      from: entry.from - CLOCK_SKEW,
      to: entry.mayBeGone ? entry.to : Infinity,
      note: `${formatObjectReference(entry.object)} did not finish terminating`,
    })),
    message: getNamespaceDeletionErrors(stuck).join('\n'),
    dependencies: findUndiscoverableApiServices(stuck).map((key) => ({ kind: 'object', object: key, from, to })),
    ...(isNamespace(object) && {
      traffic: { isActor: isNamespaceController, isObject: (other) => object.name === (other.namespace || other.name) },
    }),
  };
}

function getSupportingRecords({ deletion, lastObservation, state, shownBy }: TerminatingObject): SourceRecord[] {
  const isCollected = shownBy === 'snapshot' || shownBy === 'undated';
  return listRecords(deletion, lastObservation, isCollected ? state : null);
}

function formatSummary(stuck: DeletionDetails): string {
  const blockingReason = describeDeletionBlocker(stuck, stuck.blockingPods);
  const reasonText = blockingReason === null ? '' : `: ${blockingReason}`;
  const age = formatDuration(stuck.to - stuck.from);
  const deleter = stuck.deletion && getWorkloadName(stuck.deletion.actor);
  // A namespace is listed together with the objects that block it, so `it` would be ambiguous.
  const subject = isNamespace(stuck.object) ? 'the namespace' : 'it';
  if (!stuck.hasDuration && deleter === null) return `${subject} is Terminating${reasonText}.`;
  const deletionText = deleter === null ? `${subject} was deleted` : `${deleter} deleted ${subject}`;
  const state = stuck.shownBy === 'inactivity' ? 'no request had completed the deletion' : 'it still existed';
  return stuck.hasDuration
    ? `${deletionText}, but ${age} later ${state}${reasonText}.`
    : `${deletionText}, and it is still Terminating${reasonText}.`;
}

function formatNotes(cluster: ClusterModel, stuck: DeletionDetails): string[] {
  const managerNames = getFinalizerManagers(stuck);
  // Each pass of the namespace controller begins with a read of the Namespace.
  const attempts = (isNamespace(stuck.object) ? cluster.getObjectRequests(stuck.object) : []).filter(
    ({ actor, call, received }) => call.verb === 'get' && received >= stuck.from && isNamespaceController(actor),
  );
  return listNotes(
    ...getNamespaceDeletionErrors(stuck),
    managerNames.length > 0 && `${formatList(managerNames, 3)} set the finalizer and has not removed it`,
    stuck.state === null && 'the audit log has no bodies, so it does not show what blocks the deletion',
    stuck.shownBy === 'inactivity' && "this assumes that the input has every API server's audit log",
    !stuck.hasDuration && 'the input does not show for how long, so the deletion may have only just begun',
    attempts.length > 1 &&
      `the namespace controller tried ${pluralize(attempts.length, 'time')} to empty it, listing every resource type each time`,
  );
}

function isNamespaceController({ user, userAgent }: Actor): boolean {
  return [user, userAgent].some((name) => name?.endsWith('namespace-controller'));
}

const CLAIM_FINALIZER = 'kubernetes.io/pvc-protection';
/** Maps each built-in finalizer to what it waits for. These must not be removed manually. */
const BUILT_IN_FINALIZERS = new Map([
  [CLAIM_FINALIZER, 'the Pods that still use the claim'],
  ['kubernetes.io/pv-protection', 'the claim that is still bound to the volume'],
  ['foregroundDeletion', 'the dependents that still exist'],
  ['customresourcecleanup.apiextensions.k8s.io', 'the custom resources that still exist'],
]);
/** The namespace controller removes this finalizer once the Namespace is empty. */
const NAMESPACE_FINALIZER = 'kubernetes';
const MAX_CONDITION_LENGTH = 300;

/** A terminating object. For a Namespace, `contents` has the terminating objects in it. */
interface StuckObject extends TerminatingObject {
  contents: TerminatingObject[];
}

function findConditionMessage(state: Snapshot | null, type: string): string | null {
  return state?.conditions.find((condition) => condition.type === type && condition.status === 'True')?.message ?? null;
}

/** Returns the finalizers that require action, including those of a Namespace's contents. */
function getBlockingFinalizers({ state, contents }: StuckObject): string[] {
  const words = findConditionMessage(state, 'NamespaceFinalizersRemaining')?.split(' ') ?? [];
  const names = [
    ...(state?.finalizers ?? []),
    ...contents.flatMap((entry) => entry.state?.finalizers ?? []),
    ...words.filter((_, index) => words[index + 1] === 'in' && /^\d+$/.test(words[index + 2] ?? '')),
  ];
  return [...new Set(names)].filter((name) => name !== NAMESPACE_FINALIZER).sort();
}

/** Only a scheduled pod blocks the deletion of a claim. */
function findPodsUsingClaim(cluster: ClusterModel, { object, state }: TerminatingObject): Snapshot[] {
  if (!state?.finalizers.includes(CLAIM_FINALIZER)) return [];
  return cluster.graph
    .getDependents(object)
    .flatMap((key) => cluster.findSnapshot(key) ?? [])
    .filter(({ podDetails }) => podDetails?.node);
}

function formatPodNames(pods: readonly Snapshot[]): string {
  const names = pods.map(({ object }) => object.name);
  return `${pods.length === 1 ? 'pod' : 'pods'} ${formatList(names, 3)}`;
}

/** The APIServices of the groups that the namespace controller could not discover. */
function findUndiscoverableApiServices({ state }: StuckObject): ObjectKey[] {
  const words = findConditionMessage(state, 'NamespaceDeletionDiscoveryFailure')?.split(/[\s,:]+/) ?? [];
  return [...new Set(words)].flatMap((word) => {
    const [group = '', version = '', ...rest] = word.split('/');
    if (!/^v\d+(?:[a-z]+\d+)?$/.test(version) || rest.length > 0) return [];
    return { group: 'apiregistration.k8s.io', resource: 'apiservices', namespace: '', name: `${version}.${group}` };
  });
}

function formatFinalizerClause(finalizers: readonly string[]): string {
  return finalizers.length === 1
    ? `finalizer ${formatList(finalizers)} blocks`
    : `finalizers ${formatList(finalizers, 3)} block`;
}

/** Returns a clause that describes what blocks the deletion, or null if unknown. */
function describeDeletionBlocker(stuck: StuckObject, blockingPods: readonly Snapshot[]): string | null {
  const finalizers = getBlockingFinalizers(stuck);
  const remaining = listRemainingContents(stuck);
  const verb = blockingPods.length === 1 ? 'uses' : 'use';
  const usageText = blockingPods.length === 0 ? '' : ` while ${formatPodNames(blockingPods)} still ${verb} it`;
  const finalizerClause = finalizers.length > 0 ? `, which ${formatFinalizerClause(finalizers)}${usageText}` : '';
  if (remaining.length > 0) return `it contains ${formatList(remaining, 2)}${finalizerClause}`;
  if (finalizers.length > 0) return `${formatFinalizerClause(finalizers)} it${usageText}`;
  if (findConditionMessage(stuck.state, 'NamespaceDeletionDiscoveryFailure') === null) return null;
  const services = findUndiscoverableApiServices(stuck).map(({ name }) => `APIService ${name}`);
  return `it waits for ${formatList(services, 2) || 'an API group'}, which the namespace controller cannot discover`;
}

/** Returns the collected objects, or else the resources named in the Namespace's status. */
function listRemainingContents({ state, contents }: StuckObject): string[] {
  if (contents.length > 0) return contents.map(({ object }) => formatObjectReference({ ...object, namespace: '' }));
  const words = findConditionMessage(state, 'NamespaceContentRemaining')?.split(' ') ?? [];
  return words.filter((_, index) => words[index + 1] === 'has');
}

/** Returns the namespace controller's errors, other than remaining content. */
function getNamespaceDeletionErrors({ state }: StuckObject): string[] {
  return (state?.conditions ?? []).flatMap(({ type, status, message }) => {
    const isFailure = type.startsWith('NamespaceDeletion') && status === 'True' && message !== null;
    return isFailure ? `the namespace controller reports: ${truncateText(message, MAX_CONDITION_LENGTH)}` : [];
  });
}

/** The field managers that set the finalizers. */
function getFinalizerManagers({ state, contents }: StuckObject): string[] {
  const managers = [state, ...contents.map((entry) => entry.state)].flatMap((snapshot) => snapshot?.managers ?? []);
  return [...new Set(managers.filter(({ finalizers }) => finalizers.length > 0).map(({ name }) => name))];
}

function getStuckDeletionHelp(stuck: StuckObject, blockingPods: readonly Snapshot[], cli: string): string {
  if (blockingPods.length > 0) return `delete ${formatPodNames(blockingPods)}; Kubernetes then removes the finalizer`;
  const finalizers = getBlockingFinalizers(stuck);
  const awaited = finalizers.flatMap((name) => BUILT_IN_FINALIZERS.get(name) ?? []);
  if (awaited.length > 0 && awaited.length === finalizers.length)
    return `remove ${formatList(awaited)}; Kubernetes then removes the finalizer`;
  if (findConditionMessage(stuck.state, 'NamespaceDeletionDiscoveryFailure') !== null)
    return `fix or delete the APIService that is unavailable: \`${cli} get apiservices\` shows why`;
  if (finalizers.length === 0 && stuck.object.resource === 'pods')
    return 'a pod without finalizers is removed once its kubelet has stopped it: check that its node is Ready';
  if (finalizers.length === 0)
    return `read its finalizers and conditions with \`${cli} get -o yaml\`, and check the controller behind each`;
  const managerNames = getFinalizerManagers(stuck);
  const controller = managerNames.length === 0 ? "the finalizer's controller" : formatList(managerNames, 3);
  return `check that ${controller} is running, and read its log; remove the finalizer manually only if its cleanup can be skipped`;
}
