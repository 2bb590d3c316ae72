import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getPoolNodes } from '../cluster/graph/traversal.ts';
import { getSnapshots, hasAllPeers } from '../cluster/snapshots.ts';
import { getHealthIssues } from '../cluster/state/health.ts';
import type { HealthIssue } from '../cluster/state/health-issue.ts';
import { getNodeIssues } from '../cluster/state/nodes.ts';
import { extractCandidateNames, mentionsObject } from '../kubernetes/mention.ts';
import { getMachineConfigAnnotation } from '../kubernetes/node.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import type { NonEmpty } from '../util/collections.ts';
import { pluralize } from '../util/format-text.ts';
import { MINUTE } from '../util/time.ts';
import { defineRule } from './rule.ts';
import {
  createCurrentDependencies,
  createStateDiagnostic,
  findChangeInProgress,
  type StateDiagnostic,
} from './state-diagnostic.ts';
import {
  formatAgeSuffix,
  formatReasonSuffix,
  formatStateMessage,
  formatStatePhrase,
  listNotes,
  normalizeMessage,
  summarizeMessage,
} from './state-messages.ts';

const MAX_OPERATOR_UPDATE_DURATION = 10 * MINUTE;

type UpdateIssue = HealthIssue & { snapshot: Snapshot } & (
    | { kind: 'version'; version: string | null }
    | { kind: 'degraded-pool'; degradedNodes: Snapshot[] }
    | { kind: 'paused-pool'; outdatedCount: number; updateName: string; isBlockingUpdate: boolean }
  );

type UpdateDiagnostic = StateDiagnostic<UpdateIssue>;

export const updateStalled = defineRule({
  name: 'update-stalled',
  title: 'a Failing ClusterVersion, or a Degraded or paused MachineConfigPool',
  needs: ['snapshots'],
  thresholds: {},
  chart: { rows: 'conditions' },
  detect(cluster) {
    const versions = getSnapshots(cluster, 'clusterversions').flatMap((snapshot) =>
      getHealthIssues(cluster, snapshot).map((issue) => diagnoseFailingVersion(cluster, snapshot, issue)),
    );
    const pools = getSnapshots(cluster, 'machineconfigpools').flatMap((pool) => {
      const [issue] = getHealthIssues(cluster, pool);
      if (issue) return diagnoseDegradedPool(cluster, pool, issue);
      return pool.paused ? diagnosePausedPool(cluster, pool) : [];
    });
    return [...versions, ...pools];
  },
  formatMessage([{ details }], cluster) {
    const { issue } = details;
    const defaults = formatStateMessage(details);
    const { notes, facts, ...overrides } =
      issue.kind === 'version'
        ? describeFailingVersion(cluster, issue)
        : issue.kind === 'degraded-pool'
          ? describeDegradedPool(cluster, issue, details.headline)
          : describePausedPool(cluster, issue);
    const defaultNotes = issue.kind === 'paused-pool' ? [] : defaults.notes;
    return { ...defaults, ...overrides, facts: { ...defaults.facts, ...facts }, notes: [...notes, ...defaultNotes] };
  },
});

function isUpdateInProgress({ history: [latest], conditions }: Snapshot): boolean {
  return latest
    ? latest.completed === null
    : conditions.some(({ type, status }) => type === 'Progressing' && status === 'True');
}

function diagnoseFailingVersion(cluster: ClusterModel, snapshot: Snapshot, issue: HealthIssue): UpdateDiagnostic {
  const { history, conditions } = snapshot;
  const message = issue.message ?? '';
  // kubectl's table shows the cluster's previous version.
  const messages = conditions.map((condition) => condition.message).join(' ');
  const namedVersion = /(?:Unable to apply|Working towards) (\d[\w.+-]*\w)/.exec(messages)?.[1];
  const version = history[0]?.version ?? namedVersion ?? snapshot.version;
  const changeName = history.length === 1 ? 'the install of' : 'the update to';
  const prefix = isUpdateInProgress(snapshot) ? changeName : 'ClusterVersion';
  const subject = version ? `${prefix} ${version}` : prefix.replace(/ (?:of|to)$/, '');
  // Older releases report this for each operator in sequence, even in a healthy update.
  const isRoutine = isUpdateInProgress(snapshot) && /not yet successfully rolled out|still updating/.test(message);
  const names = /operator/i.test(message) ? [...extractCandidateNames(message)] : [];
  const operators = names.map((name) => ({
    group: 'config.openshift.io',
    resource: 'clusteroperators',
    namespace: '',
    name,
  }));
  const headline = `${subject} ${formatStatePhrase(cluster, issue)}`;
  return createStateDiagnostic(cluster, { ...issue, snapshot, isRoutine, kind: 'version', version }, headline, {
    severity: 'error',
    minDuration: isRoutine ? MAX_OPERATOR_UPDATE_DURATION : 0,
    during: findChangeInProgress(cluster, issue.since),
    dependencies: createCurrentDependencies(operators),
  });
}

function describeFailingVersion(cluster: ClusterModel, issue: UpdateIssue & { kind: 'version' }) {
  const { snapshot, version, message } = issue;
  const isUpdating = isUpdateInProgress(snapshot);
  const operators = getSnapshots(cluster, 'clusteroperators');
  const progress = isUpdating && snapshot.conditions.find(({ type }) => type === 'Progressing')?.message;
  const canCount =
    isUpdating && operators.some((operator) => operator.version !== null && hasAllPeers(cluster, operator));
  const updated = canCount ? operators.filter((operator) => operator.version === version).length : null;
  return {
    facts: { updated, total: canCount ? operators.length : null },
    notes: listNotes(
      !isUpdating && 'no update is in progress, but none can complete until this is fixed',
      !!progress && progress !== message && `its Progressing condition: ${summarizeMessage(progress, 200)}`,
      canCount && `${updated} of ${pluralize(operators.length, 'ClusterOperator')} are at ${version}`,
    ),
    help: 'the cluster version operator retries until the cause is fixed; forcing or rolling back an update does not help',
  };
}

function getPoolProgress({ replicas }: Snapshot) {
  const [updated, total] = [replicas?.updated ?? null, replicas?.desired ?? null];
  return {
    facts: { updated, total },
    progressText: total && updated !== null ? `, with ${updated} of ${pluralize(total, 'node')} updated` : '',
  };
}

const getNodeState = (node: Snapshot) => getMachineConfigAnnotation(node, 'state') ?? '';
const getNodeReason = (node: Snapshot) => getMachineConfigAnnotation(node, 'reason') ?? 'no reason is given';
const getAnonymousReason = (node: Snapshot) => getNodeReason(node).replaceAll(node.object.name, '…');

function diagnoseDegradedPool(cluster: ClusterModel, pool: Snapshot, issue: HealthIssue): UpdateDiagnostic {
  const degradedNodes = getPoolNodes(cluster, pool).filter((node) =>
    /^(?:Degraded|Unreconcilable)$/.test(getNodeState(node)),
  );
  const downNodes = getNodeIssues(cluster).flatMap(([worstIssue]) =>
    worstIssue?.condition === 'Ready' ? worstIssue.object : [],
  );
  const headline = `MachineConfigPool ${pool.object.name} ${formatStatePhrase(cluster, issue)}`;
  return createStateDiagnostic(cluster, { ...issue, snapshot: pool, kind: 'degraded-pool', degradedNodes }, headline, {
    severity: 'error',
    objects: [pool.object, ...degradedNodes.map(({ object }) => object)],
    records: degradedNodes.map((node) => citeSnapshot(node, null, `${getNodeState(node)}: ${getNodeReason(node)}`)),
    identities: [`machineconfigpools ${pool.object.name}`],
    // A drain waits for evictions, and a node that is down explains only its own drain.
    dependencies: createCurrentDependencies(
      downNodes.filter(({ name }) => degradedNodes.some(({ object }) => object.name === name)),
    ),
  });
}

function describeDegradedPool(cluster: ClusterModel, issue: UpdateIssue & { kind: 'degraded-pool' }, headline: string) {
  const byReason = Map.groupBy(issue.degradedNodes, (node) => normalizeMessage(getAnonymousReason(node)));
  const [largestGroup, ...otherGroups] = [...byReason.values()].sort((a, b) => b.length - a.length);
  const { facts, progressText } = getPoolProgress(issue.snapshot);
  const isDrain = /drain/i.test(largestGroup ? getNodeReason(largestGroup[0]) : (issue.message ?? ''));
  return {
    summary: `${headline}${progressText}${largestGroup ? `: ${formatNodeReasons(largestGroup)}.` : formatReasonSuffix(issue)}`,
    facts,
    notes: listNotes(...otherGroups.map(formatNodeReasons), issue.snapshot.paused && 'the pool is also paused'),
    help: isDrain
      ? "a pod cannot be evicted, usually because of a PodDisruptionBudget that allows no disruption; the machine-config-controller's log names it"
      : "check the machine-config-daemon's log on the node, or the machine-config-controller's if no node is named",
    next: largestGroup && getNodeLogsCommand(cluster, largestGroup[0], isDrain),
  };
}

function formatNodeReasons([first, ...others]: NonEmpty<Snapshot>): string {
  return others.length === 0
    ? `node ${first.object.name} reports "${summarizeMessage(getNodeReason(first))}"`
    : `${pluralize(others.length + 1, 'node')} report "${summarizeMessage(getAnonymousReason(first))}"`;
}

/** The controller drains a node, and the node's daemon performs the other steps. */
function getNodeLogsCommand(cluster: ClusterModel, { object: { name } }: Snapshot, isDrain: boolean) {
  const pod = cluster.streams.find(({ source }) =>
    isDrain
      ? source.pod?.startsWith('machine-config-controller-')
      : source.pod?.startsWith('machine-config-daemon-') &&
        cluster.findSnapshot({ group: '', resource: 'pods', namespace: source.namespace, name: source.pod })?.podDetails
          ?.node === name,
  )?.source.pod;
  return pod ? ['logs', '--summary', '--pod', pod, '--level', 'warning'] : undefined;
}

function diagnosePausedPool(cluster: ClusterModel, pool: Snapshot): UpdateDiagnostic | [] {
  const { object, replicas, conditions } = pool;
  const outdatedCount = replicas === null ? 0 : replicas.desired - (replicas.updated ?? replicas.desired);
  const update = getSnapshots(cluster, 'clusterversions').find(isUpdateInProgress);
  if (replicas?.desired === 0 || (outdatedCount <= 0 && update === undefined)) return [];
  // An update completes without its worker nodes, unless the machine-config operator reports that it waits for them.
  const isAwaited = getSnapshots(cluster, 'clusteroperators')
    .flatMap((operator) => operator.conditions)
    .some(
      ({ type, status, message }) =>
        type !== 'Upgradeable' && status === 'True' && mentionsObject(message ?? '', object),
    );
  const isBlockingUpdate = update !== undefined && outdatedCount > 0 && (object.name === 'master' || isAwaited);
  const outdated = conditions.find(({ type, status }) => type === 'Updated' && status === 'False');
  const since = outdatedCount > 0 ? (outdated?.since ?? null) : null;
  const updateName = update?.version ? `the update to ${update.version}` : 'the update';
  const issue: UpdateIssue = {
    object,
    snapshot: pool,
    state: 'paused',
    condition: 'Updated',
    status: 'False',
    reason: 'Paused',
    message: null,
    since,
    isRoutine: false,
    records: [citeSnapshot(pool, since, `paused${getPoolProgress(pool).progressText}`)],
    kind: 'paused-pool',
    outdatedCount,
    updateName,
    isBlockingUpdate,
  };
  const headline = `MachineConfigPool ${object.name} is paused${isBlockingUpdate ? `, and blocks ${updateName}` : ''}`;
  return createStateDiagnostic(cluster, issue, headline, { severity: isBlockingUpdate ? 'error' : 'info' });
}

function describePausedPool(cluster: ClusterModel, issue: UpdateIssue & { kind: 'paused-pool' }) {
  const { object, snapshot, since, outdatedCount, updateName, isBlockingUpdate } = issue;
  const effect =
    outdatedCount > 0
      ? `${outdatedCount} of its ${pluralize(snapshot.replicas?.desired ?? 0, 'node')} ${outdatedCount === 1 ? 'has' : 'have'} waited for a new configuration${formatAgeSuffix(cluster, since)}`
      : `its nodes will not apply ${updateName}`;
  return {
    summary: `MachineConfigPool ${object.name} is paused, so ${effect}.`,
    facts: getPoolProgress(snapshot).facts,
    notes: isBlockingUpdate ? [`${updateName} waits for it`] : [],
    help: `when its nodes may reboot, run \`oc patch mcp/${object.name} --type merge -p '{"spec":{"paused":false}}'\``,
  };
}
