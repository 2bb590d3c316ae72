import { findTargetNode, isLoopbackError } from '../cluster/apiservers/target-node.ts';
import type { Blocker } from '../cluster/causes/blocker.ts';
import { findContainerCause } from '../cluster/causes/containers.ts';
import { findProbeKills } from '../cluster/causes/failing-container.ts';
import { createComponentFaults, findComponentDiagnosis } from '../cluster/causes/node-components.ts';
import { getRuntimeDependencies } from '../cluster/causes/runtime-dependencies.ts';
import { getInputEndTime, TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel, ResolvedEvent } from '../cluster/cluster-model.ts';
import type { Dependency, Fault } from '../cluster/dependency.ts';
import { getPodIdentity } from '../cluster/identity.ts';
import { hasLastRunLog } from '../cluster/log-signals.ts';
import { type FiringAlert, getObjectAlerts } from '../cluster/state/alerts.ts';
import { type Crash, findCrashes } from '../cluster/state/crashes.ts';
import { isOnFailedNode } from '../cluster/state/nodes.ts';
import { isPodReady } from '../cluster/state/pods.ts';
import { createNodeKey } from '../kubernetes/node.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import { getLast, isNonEmpty, type NonEmpty } from '../util/collections.ts';
import { truncateText } from '../util/format-text.ts';
import { hasDate, MINUTE, SECOND, toDate, toIso } from '../util/time.ts';
import { formatCrashMessages, MAX_CRASH_QUOTE_LENGTH, summarizeCrashes } from './container-crash/messages.ts';
import { getTimelineArguments } from './next-command.ts';
import { type Diagnostic, defineRule } from './rule.ts';
import { createOnsetDependencies, findInstallInProgress } from './state-diagnostic.ts';
import { formatAlertNotes } from './state-messages.ts';

/** The kubelet waits at most five minutes before it restarts a container. */
const MAX_BACKOFF_DURATION = 6 * MINUTE;

const HELP = {
  panic: "report the stack trace to the program's maintainers; its top frames show the faulty code",
  fatal: '',
  oom: "raise the container's memory limit, or find the cause of its memory growth",
  probe:
    'the kubelet kills it for failing a probe: find out why the probe fails, or raise its timeoutSeconds or failureThreshold',
};

const OOM_CANDIDATES_NOTE = 'the evidence does not tell a limit that is too low from a leak or a burst of requests';

interface CrashDetails {
  crashes: NonEmpty<Crash>;
  alerts: FiringAlert[];
  /** The Event in which the kubelet kills the container for a failed probe. */
  probe: ResolvedEvent | undefined;
  cause: Blocker | null;
}

export const containerCrash = defineRule({
  name: 'container-crash',
  title: 'a container in CrashLoopBackOff, OOMKilled, or ended by a panic',
  needs: ['logs', 'snapshots', 'events'],
  thresholds: {
    restarts: {
      default: 5,
      meaning: 'restart count at which CrashLoopBackOff is an error, and a running container is reported',
    },
    recentSeconds: { default: 3600, meaning: 'how recently a running container must have restarted' },
    mostFindings: { default: 8, meaning: 'findings that a text or Markdown report shows in full' },
  },
  chart: { rows: 'conditions' },
  joinsSeverities: true,
  detect(cluster, { restarts, recentSeconds }) {
    const crashes = findCrashes(cluster, { restarts, recent: recentSeconds * SECOND });
    const byPod = Map.groupBy(crashes, (crash) =>
      [getCrashSignature(crash), crash.actor.namespace, crash.actor.pod].join('\0'),
    );
    return Array.from(byPod.values(), (podCrashes) => createDiagnostic(cluster, podCrashes, restarts));
  },
  formatMessage(group, cluster) {
    const allCrashes = group.flatMap(({ details }) => details.crashes);
    if (group.length > 1) allCrashes.sort((a, b) => a.time - b.time);
    const message = formatCrashMessages(isNonEmpty(allCrashes) ? allCrashes : group[0].details.crashes);
    const { crashes, probe, cause } = (group.find((member) => member.message !== '') ?? group[0]).details;
    const { representative } = summarizeCrashes(crashes);
    const notes = group.flatMap(({ details }) => [
      ...(!cause && representative.how === 'oom' ? [OOM_CANDIDATES_NOTE] : []),
      ...(details.probe
        ? [`the kubelet restarts it: ${truncateText(details.probe.message, MAX_CRASH_QUOTE_LENGTH)}`]
        : []),
      ...formatAlertNotes(details.alerts),
    ]);
    return {
      ...message,
      notes: [...message.notes, ...new Set(notes)],
      help: getCrashHelp(cluster, representative, probe !== undefined),
      ...(cause && {
        headline: `${cause.diagnosis?.object.name} keeps restarting: ${cause.headline}`,
        summary: `${cause.explanation}.`,
        // The last log line of a container that a probe killed is arbitrary.
        notes: [...(probe ? [] : [message.summary.replace(/\.$/, '')]), ...message.notes, ...new Set(notes)],
        help: cause.help,
      }),
      next: getNextCommand(representative.how === 'exit' ? representative : getLast(crashes)),
    };
  },
});

/**
 * A fatal message identifies the cause in any workload. A panic or OOM is grouped by workload, since unrelated programs
 * can have the same one.
 */
function getCrashSignature(crash: Crash): string {
  const { how, container, message, status } = crash;
  const normalizedMessage = message.replace(/"[^"]*"/g, '_').replace(/\w+/g, (word) => (/\d/.test(word) ? '_' : word));
  const code = how === 'exit' ? (status?.lastExit?.code ?? null) : null;
  // The last message of a process that was killed is arbitrary.
  const messageKey = code === 137 || code === 143 ? '' : normalizedMessage;
  return [how, how === 'fatal' ? '' : getCrashWorkload(crash), container, code, messageKey].join('\0');
}

function getCrashWorkload({ actor: { namespace, pod } }: Crash): string {
  return getPodIdentity(namespace, pod ?? '');
}

function getPodKeys({ actor: { namespace, pod: name } }: Crash): ObjectKey[] {
  return name === null ? [] : [{ group: '', resource: 'pods', namespace, name }];
}

/** `crashes` must belong to one container. */
function createDiagnostic(
  cluster: ClusterModel,
  crashes: NonEmpty<Crash>,
  minRestartCount: number,
): Diagnostic<CrashDetails> {
  const [first, last] = [crashes[0], getLast(crashes)];
  const { actor, container, how, loop, pod, status } = first;
  const { looping, restarts, representative } = summarizeCrashes(crashes);
  const isLooping = looping.length > 0;
  const isRecent = getInputEndTime(cluster, last.records[0]) - last.time <= MAX_BACKOFF_DURATION;
  const alerts = looping.flatMap(getPodKeys).flatMap((pod) => getObjectAlerts(cluster, pod));
  const [probe] = isLooping ? getPodKeys(first).flatMap((key) => findProbeKills(cluster, key, container)) : [];
  const cause = pod && status && findContainerCause(cluster, pod, status);
  const isStuck = loop === 'backing-off' && (cause !== null || (restarts ?? 0) >= minRestartCount);
  const component = isLooping && pod && status && !status.ready ? findComponentDiagnosis(pod, status) : undefined;
  const faults = isLooping ? createCrashFaults(first, cause !== null || probe !== undefined) : [];
  if (component?.field && component.object.name)
    faults.push(
      ...createComponentFaults(
        cluster,
        component.field,
        component.object.name,
        `${component.field} keeps crashing on node ${component.object.name}`,
      ),
    );
  const during =
    isLooping && actor.namespace?.startsWith('openshift-') ? findInstallInProgress(cluster, first.time) : undefined;
  return {
    severity: during ? 'info' : isStuck ? 'error' : 'warning',
    ...(during && { during }),
    confidence: cause?.confidence ?? 'proven',
    diagnosis: cause?.diagnosis ?? component,
    objects: getPodKeys(first),
    actors: [actor],
    from: hasDate(last) ? (crashes.find(hasDate) ?? last).time : first.time,
    to: last.time,
    count: crashes.length,
    ongoing: isLooping || (isRecent && Math.max(crashes.length, restarts ?? 0) > 1),
    records: [
      ...(cause?.records ?? []),
      ...crashes.flatMap(({ records }) => records),
      ...alerts.map(({ record }) => record),
      ...(probe ? [probe] : []),
    ],
    keyRecords: cause?.records ?? [],
    identities: [`${getCrashWorkload(first)} ${container ?? ''} ${how}`],
    faults,
    dependencies: [
      ...getApiDependencies(cluster, last),
      ...(isLooping && pod && !cause ? getRuntimeDependencies(cluster, pod) : []),
      ...(isLooping ? getNodeDependencies(cluster, first, faults) : []),
    ],
    message: representative.message,
    group: cause?.headline ?? getCrashSignature(first),
    details: { crashes, alerts, probe, cause },
  };
}

/** `restartsWhileReady` is true if the container is ready for part of each run, and will be restarted again. */
function createCrashFaults(crash: Crash, restartsWhileReady: boolean): Fault[] {
  const { pod, status, time, records } = crash;
  if (pod !== null && isPodReady(pod) && !restartsWhileReady) return [];
  // The Ready condition changes with each run, so the restart count is a better estimate of when the loop began.
  const unreadyTime = pod?.conditions.find(({ type }) => type === 'Ready')?.since ?? time;
  const backOffTime = records.find((record) => record.type === 'event')?.first ?? time;
  const earliest = Math.min(unreadyTime, backOffTime, time - (status?.restarts ?? 0) * MAX_BACKOFF_DURATION);
  const from = Math.max(earliest, pod?.created ?? earliest);
  return getPodKeys(crash).map((object) => ({
    kind: 'object',
    object,
    from,
    to: Infinity,
    note: `pod ${object.name} ${status?.waiting === 'CrashLoopBackOff' ? 'is in CrashLoopBackOff' : 'keeps crashing'}`,
  }));
}

/** A node explains the crashes only if it was down when they began. */
function getNodeDependencies(cluster: ClusterModel, { pod }: Crash, faults: readonly Fault[]): Dependency[] {
  const node = pod !== null && isOnFailedNode(cluster, pod) ? pod.podDetails?.node : null;
  return node ? createOnsetDependencies([createNodeKey(node)], faults[0]?.from ?? null) : [];
}

/** Returns an apiserver dependency if the crash message reports that the API did not respond. */
function getApiDependencies(cluster: ClusterModel, { message, time, pod }: Crash): Dependency[] {
  const [error] = /https:\/\/[^/"]+\/(?:apis?|version)\b.*(?:connection refused|i\/o timeout|EOF)/.exec(message) ?? [];
  if (error === undefined || toDate(time) === null) return [];
  const node = findTargetNode(cluster, [error], pod?.podDetails?.node ?? null);
  return node === null && isLoopbackError(error)
    ? []
    : [{ kind: 'apiserver', node, from: time - TIMESTAMP_TOLERANCE, to: time }];
}

function getCrashHelp(
  cluster: ClusterModel,
  { how, message, actor, container, pod, status }: Crash,
  isKilledByProbe: boolean,
): string {
  if (how !== 'exit') return HELP[how];
  if (isKilledByProbe) return HELP.probe;
  if (message !== '') return '';
  if (pod && status && hasLastRunLog(cluster, pod, status)) return 'read the end of the collected log of its last run';
  const hasPreviousLog = cluster.streams.some(
    ({ source }) =>
      source.previous && source.pod === actor.pod && (!container || (source.container ?? container) === container),
  );
  if (actor.pod === null || hasPreviousLog) return 'read the log of the previous container';
  const flags = [actor.namespace && `-n ${actor.namespace}`, container && `-c ${container}`].filter(Boolean);
  return `read the log of the previous container: \`${[cluster.getPlatform().cli, 'logs --previous', actor.pod, ...flags].join(' ')}\``;
}

function getNextCommand(crash: Crash): string[] {
  const { actor, container, records } = crash;
  const line = records.find((record) => record.type === 'log');
  if (line === undefined) return getPodKeys(crash).map(getTimelineArguments)[0] ?? ['sources'];
  const podFlags = actor.pod === null ? [] : ['--pod', actor.pod];
  const containerFlags = container !== null && line.source.container !== null ? ['-c', container] : [];
  return ['logs', ...podFlags, ...containerFlags, '--around', toIso(line.time)];
}
