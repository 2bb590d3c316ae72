import { type DownComponent, findConditionDiagnosis, hasStoppedUnit } from '../cluster/causes/node-components.ts';
import { getSnapshots } from '../cluster/snapshots.ts';
import type { HealthIssue } from '../cluster/state/health-issue.ts';
import { findNetworkPluginPods, getNodeIssues } from '../cluster/state/nodes.ts';
import type { Diagnosis } from '../kubernetes/diagnosis.ts';
import { createComponentKey, getMachineConfigAnnotation } from '../kubernetes/node.ts';
import type { NonEmpty } from '../util/collections.ts';
import { pluralize } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import { getTimelineArguments } from './next-command.ts';
import {
  type ComponentDiagnostic,
  diagnoseDownComponents,
  formatComponentMessage,
  isComponentGroup,
} from './node-unhealthy/components.ts';
import { defineRule } from './rule.ts';
import {
  createCurrentDependencies,
  findInstallInProgress,
  type StateDetails,
  type StateDiagnostic,
} from './state-diagnostic.ts';
import { formatNamedObject, getStateLabel, listNotes, normalizeMessage } from './state-messages.ts';
import { defineStateRule } from './state-rule.ts';

const HELP: Record<string, string> = {
  'not reporting': 'check that the machine is up, and that its kubelet is running and can reach the API server',
  'not ready':
    "the kubelet reports Ready=False: check its journal (`journalctl -u kubelet`) and the container runtime's",
  'without a network': "check the network plugin's pod on the node, and the cloud provider's routes to the node",
  'under disk pressure':
    'the kubelet evicts pods under disk pressure: free or enlarge the disk, and look for large logs, images and emptyDirs',
  'under memory pressure':
    'the kubelet evicts pods under memory pressure: look for pods that use far more memory than they request',
  'short of process IDs': "look for a pod that leaks processes, and set the kubelet's podPidsLimit",
};

const RUNTIME_HELP = 'start the container runtime on the node, and check its journal for why it stopped';

/** A node's worst issue. */
interface NodeIssue extends HealthIssue {
  otherIssues: HealthIssue[];
  diagnosis: Diagnosis | undefined;
}

const statusRule = defineStateRule<NodeIssue>({
  name: 'node-unhealthy',
  title: 'a node that is NotReady or under pressure, or has a component that is down',
  lastingSeconds: { default: 300, meaning: 'how long a node must be NotReady; below this the severity is info' },
  findIssues: (cluster) =>
    getNodeIssues(cluster).flatMap(([worstIssue, ...otherIssues]) =>
      worstIssue ? { ...worstIssue, otherIssues, diagnosis: findConditionDiagnosis(cluster, worstIssue) } : [],
    ),
  classifyIssue: (cluster, issue) => ({
    // The kubelet evicts pods as soon as it reports pressure.
    ...(isPressure(issue) ? { severity: 'warning', minDuration: 0 } : { severity: 'error' }),
    ...((issue.diagnosis || hasStoppedUnit(cluster, issue.object.name)) && { minDuration: 0 }),
    diagnosis: issue.diagnosis,
    isDiagnosisFallback: true,
    during: isUnhealthySinceCreation(issue) ? findInstallInProgress(cluster, issue.since) : undefined,
    records: issue.otherIssues.flatMap(({ records }) => records),
    dependencies: createCurrentDependencies([
      ...(issue.condition === 'Ready' ? ['kubelet', 'container-runtime'] : []).map((component) =>
        createComponentKey(component, issue.object.name ?? ''),
      ),
      ...findNetworkPluginPods(cluster, issue).map((pod) => pod.object),
    ]),
    identities: [`nodes ${issue.condition}`],
    group: [issue.state, issue.reason, normalizeMessage(issue.message)].join(' '),
  }),
  formatSubject: ({ object }) => formatNamedObject('node', object.name),
  describeIssue(cluster, issue, { facts }) {
    const { object, snapshot, state, records, otherIssues } = issue;
    const reporter = snapshot === null ? records.find((record) => record.type === 'snapshot')?.object : undefined;
    const evictedPods = isPressure(issue)
      ? getSnapshots(cluster, 'pods').filter((pod) => pod.reason === 'Evicted' && pod.podDetails?.node === object.name)
      : [];
    const notes = [
      evictedPods.length > 0 && `its kubelet has evicted ${pluralize(evictedPods.length, 'pod')}`,
      ...otherIssues.map((other) => `it is also ${getStateLabel(other)}`),
      !snapshot &&
        `the Node itself was not collected${reporter ? `; ClusterOperator ${reporter.name} reports this` : ''}`,
      snapshot && getMachineConfigAnnotation(snapshot, 'state') === 'Working' && 'it was applying a new MachineConfig',
      snapshot?.node?.unschedulable && 'it is cordoned',
      isUnhealthySinceCreation(issue) && 'it has been in this state since it joined the cluster',
    ];
    return {
      facts: { ...facts, state },
      notes: listNotes(...notes),
      help: issue.diagnosis ? RUNTIME_HELP : (HELP[state] ?? ''),
      next: reporter && getTimelineArguments(reporter),
    };
  },
  describeIssues: (issues) => ({ subject: pluralize(issues.length, 'node') }),
});

export const nodeUnhealthy = defineRule<StateDetails<NodeIssue> | DownComponent, 'lastingSeconds'>({
  ...statusRule,
  detect: (cluster, thresholds) => [...diagnoseDownComponents(cluster), ...statusRule.detect(cluster, thresholds)],
  formatMessage: (group: NonEmpty<StateDiagnostic<NodeIssue>> | NonEmpty<ComponentDiagnostic>, cluster) =>
    isComponentGroup(group) ? formatComponentMessage(group, cluster) : statusRule.formatMessage(group, cluster),
});

function isPressure({ condition }: HealthIssue): boolean {
  return condition.endsWith('Pressure');
}

function isUnhealthySinceCreation({ since, snapshot }: HealthIssue): boolean {
  return since !== null && since - (snapshot?.created ?? -Infinity) <= 5 * SECOND;
}
