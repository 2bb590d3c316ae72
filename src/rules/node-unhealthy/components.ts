/** Reports the systemd units of Kubernetes components that are dead or restarting. */

import {
  createComponentDiagnosis,
  createComponentFaults,
  type DownComponent,
  getDownComponents,
} from '../../cluster/causes/node-components.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import { getAge } from '../../cluster/state/health-issue.ts';
import { createComponentKey, createNodeKey } from '../../kubernetes/node.ts';
import { citeSnapshot, type UnitStatus } from '../../kubernetes/snapshot.ts';
import type { NonEmpty } from '../../util/collections.ts';
import { toDate, toSeconds } from '../../util/time.ts';
import type { Diagnostic, Message } from '../rule.ts';
import { createCurrentDependencies } from '../state-diagnostic.ts';
import { formatAgeSuffix, listNotes, summarizeMessage } from '../state-messages.ts';

const RUNTIME_EFFECT = 'the node cannot start containers';
const EFFECTS: Partial<Record<string, string>> = {
  kubelet: 'the node starts no pods and reports no status',
  containerd: RUNTIME_EFFECT,
  'container-runtime': RUNTIME_EFFECT,
  'kube-proxy': "the node's rules for Service addresses are not updated",
  'kube-scheduler': 'no pod is scheduled unless another replica runs',
};

export type ComponentDiagnostic = Diagnostic<DownComponent>;

export function isComponentGroup(group: NonEmpty<Diagnostic<object>>): group is NonEmpty<ComponentDiagnostic> {
  return 'component' in group[0].details;
}

const formatState = ({ activeState, subState }: UnitStatus) => `${activeState}${subState ? ` (${subState})` : ''}`;

function formatHeadline({ node, snapshot: { unit } }: DownComponent): string {
  const name = unit.name.replace(/\.service$/, '');
  return `${name} ${unit.subState === 'auto-restart' ? 'keeps exiting' : 'is down'}${node ? ` on node ${node}` : ''}`;
}

/** Returns the last error in the journal that the process itself logged. */
function findJournalError({ name, journal }: UnitStatus) {
  return journal.findLast(
    ({ message }) => !message.startsWith(name) && /^[EF]\d{4} |level=(?:error|fatal)|^(?:Error|panic):/.test(message),
  );
}

export function diagnoseDownComponents(cluster: ClusterModel): ComponentDiagnostic[] {
  return getDownComponents(cluster).map((details) => {
    const { component, node, snapshot } = details;
    const { unit } = snapshot;
    // An undated age counts back from the collection time.
    const { to } = getAge(cluster, null);
    const from = to - (getAge(cluster, unit.since).length ?? 0);
    const error = unit.activeState === 'inactive' ? undefined : findJournalError(unit);
    return {
      severity: 'error',
      confidence: 'proven',
      objects: [node === null ? snapshot.object : createNodeKey(node)],
      actors: [],
      from,
      to,
      count: 1,
      ongoing: true,
      diagnosis: node === null ? undefined : createComponentDiagnosis(component, node),
      details,
      records: [
        citeSnapshot(snapshot, toDate(unit.since), formatState(unit)),
        ...(error ? [citeSnapshot({ ...snapshot, line: error.line }, null, error.message)] : []),
      ],
      identities: [`${unit.name} down`],
      faults: node === null ? [] : createComponentFaults(cluster, component, node, formatHeadline(details)),
      // A kubelet exits if it cannot reach the runtime.
      dependencies:
        node !== null && component === 'kubelet' && unit.activeState !== 'inactive'
          ? createCurrentDependencies([createComponentKey('container-runtime', node)])
          : [],
    };
  });
}

export function formatComponentMessage([{ details }]: NonEmpty<ComponentDiagnostic>, cluster: ClusterModel): Message {
  const {
    component,
    node,
    snapshot: { unit },
  } = details;
  const { name, exit, since, activeState, subState } = unit;
  const isStopped = activeState === 'inactive';
  // The age of `auto-restart` is that of the last attempt.
  const ageText = subState === 'auto-restart' ? '' : formatAgeSuffix(cluster, since);
  const error = isStopped ? undefined : findJournalError(unit);
  const { length } = getAge(cluster, since);
  return {
    headline: formatHeadline(details),
    summary: `${name}${node ? ` on node ${node}` : ''} ${ageText ? 'has been' : 'is'} ${formatState(unit)}${ageText}${EFFECTS[component] ? `, so ${EFFECTS[component]}` : ''}.`,
    notes: listNotes(
      exit &&
        !isStopped &&
        `its process ${exit.code === 'exited' ? 'exited with status' : 'ended on signal'} ${exit.status}`,
      error && `its last logged error: ${summarizeMessage(error.message)}`,
    ),
    help: isStopped
      ? `run \`systemctl start ${name}\` on the node; \`journalctl -u ${name}\` shows why it stopped`
      : `fix the error in \`journalctl -u ${name}\` on the node, then run \`systemctl restart ${name}\``,
    facts: {
      condition: name,
      reason: subState,
      seconds: length === null ? null : toSeconds(length),
      state: activeState,
    },
    next: node === null ? ['sources'] : undefined,
  };
}
