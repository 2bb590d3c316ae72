/** Finds container crashes in logs, container statuses and Events. */
import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { parseBackOffContainer } from '../../kubernetes/pod-status.ts';
import { type ContainerStatus, citeSnapshot, type Snapshot, UNNAMED } from '../../kubernetes/snapshot.ts';
import { getSourceId, type Source, UNKNOWN_LOCATION } from '../../kubernetes/source.ts';
import { truncateText } from '../../util/format-text.ts';
import { DAY, MINUTE, type Micros, SECOND, toDate } from '../../util/time.ts';
import { findContainerCause, isRestartCause } from '../causes/containers.ts';
import { findProbeKills, getFailingContainer } from '../causes/failing-container.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedLogEntry } from '../cluster-model.ts';
import type { SourceRecord } from '../records.ts';
import { getSnapshots } from '../snapshots.ts';
import { getAge } from './health-issue.ts';
import { findPodIssuesInEvents, hasPodEnded, isEventRecurring } from './pods.ts';

/**
 * Fatal entries within this duration are one crash: a process may log several, and the kubelet never restarts a
 * container this fast.
 */
const CRASH_MERGE_WINDOW = 2 * SECOND;
/** The time that a process may take to exit after losing its lease or receiving a shutdown request. */
const MAX_EXIT_DURATION = 2 * MINUTE;
/** The kubelet resets a container's back-off after it has run for this long. */
const BACKOFF_RESET_DURATION = 10 * MINUTE;
/** An overloaded node can make a probe kill a healthy container once or twice. */
const MIN_PROBE_KILL_COUNT = 3;
const MAX_MESSAGE_LENGTH = 500;
const FINAL_ENTRY_COUNT = 3;

export interface Crash {
  /** `exit` is any other termination of a container that keeps restarting. */
  how: 'panic' | 'fatal' | 'oom' | 'exit';
  time: Micros;
  actor: Actor;
  container: string | null;
  /** The decisive line of its log or termination message. Empty if there is none. */
  message: string;
  /** Set if `how` is `exit` and `message` comes from the log. */
  messageSource?: 'last log line' | 'last logged error' | 'innermost cause in its log' | 'its log has' | undefined;
  pod: Snapshot | null;
  status: ContainerStatus | null;
  /** For a container with many restarts: in back-off, between two crashes, or stable again. Otherwise null. */
  loop: 'backing-off' | 'restarting' | 'over' | null;
  records: [SourceRecord, ...SourceRecord[]];
}

/** The thresholds at which a container that is running again still counts as crashing. */
export interface RestartLimits {
  restarts: number;
  recent: Micros;
}

export function findCrashes(cluster: ClusterModel, limits: RestartLimits): Crash[] {
  const logCrashes = findLogCrashes(cluster, limits);
  const explainedStatuses = new Set(logCrashes.filter(isLatestRun).map(({ status }) => status));
  const statusCrashes = getSnapshots(cluster, 'pods', '').flatMap((pod) =>
    (pod.podDetails?.containers ?? []).flatMap((status) => {
      const loop = getCrashLoopState(cluster, pod, status, limits);
      const isCrash = status.lastExit?.reason === 'OOMKilled' || (loop !== null && !explainedStatuses.has(status));
      return isCrash ? createStatusCrash(cluster, pod, status, loop) : [];
    }),
  );
  const backOffs = findEventCrashes(cluster).filter((backOff) => {
    const podCrashes = logCrashes.filter(({ actor }) => actor.pod === backOff.actor.pod);
    for (const crash of podCrashes)
      Object.assign(crash, { loop: backOff.loop, records: [...crash.records, ...backOff.records] });
    return podCrashes.length === 0;
  });
  return [...logCrashes, ...statusCrashes, ...backOffs].sort((a, b) => a.time - b.time);
}

/** A log that spans many runs may contain an old crash, which does not explain the container's latest exit. */
function isLatestRun({ status, time }: Crash): boolean {
  const started = status?.lastExit?.started ?? null;
  return started === null || (toDate(time) ?? Infinity) >= started - CRASH_MERGE_WINDOW;
}

function getCrashLoopState(
  cluster: ClusterModel,
  pod: Snapshot,
  status: ContainerStatus,
  { restarts: minRestartCount, recent }: RestartLimits,
): Crash['loop'] {
  const { waiting, restarts, lastExit, init, ready, running, name } = status;
  if (hasPodEnded(pod) || pod.deleting !== null) return null;
  if (waiting === 'CrashLoopBackOff') return 'backing-off';
  if (restarts === 0 || (init && !running && lastExit?.code === 0)) return null;
  // Between two back-offs, the container's status is terminated or just started.
  if (!ready && findBackOffEvents(cluster, pod.object, name).some((event) => isEventRecurring(cluster, event)))
    return 'backing-off';
  const killCount = findProbeKills(cluster, pod.object, name).reduce((sum, { count }) => sum + count, 0);
  if (
    Math.min(killCount, restarts) >= MIN_PROBE_KILL_COUNT &&
    (getAge(cluster, lastExit?.finished ?? null).length ?? Infinity) < BACKOFF_RESET_DURATION
  )
    return 'restarting';
  if (isRestartCause(findContainerCause(cluster, pod, status), restarts)) return 'restarting';
  const wasInterrupted =
    /Unknown/.test(lastExit?.reason ?? '') || getLastRunLogs(cluster, pod.object, status).some(isLeaseLossEntry);
  if (wasInterrupted) return null;
  if (!running && waiting === null && lastExit !== null && lastExit.code !== 0) return 'restarting';
  const endTime = lastExit?.finished ?? status.started;
  const timeSinceExit = getAge(cluster, endTime).length;
  const isRecent = timeSinceExit === null ? !ready && waiting === null : timeSinceExit <= recent;
  // A long-lived pod accumulates restarts from node reboots, which leave no container exit code.
  const age = getAge(cluster, pod.created).length ?? 0;
  const isFrequent = restarts >= minRestartCount && restarts >= age / DAY;
  if (!isFrequent || !isRecent) return null;
  const runDuration = lastExit?.started && lastExit.finished ? lastExit.finished - lastExit.started : age / restarts;
  return ready && (timeSinceExit ?? 0) > Math.max(BACKOFF_RESET_DURATION, 2 * runDuration) ? 'over' : 'restarting';
}

function findBackOffEvents(cluster: ClusterModel, pod: ObjectKey, container: string) {
  return cluster.getObjectEvents(pod).filter(({ reason, message }) => {
    const isForContainer = container === '' || (parseBackOffContainer(message) ?? container) === container;
    return reason === 'BackOff' && message.includes('restarting') && isForContainer;
  });
}

function isLeaseLossEntry({ classification }: ResolvedLogEntry): boolean {
  return (
    classification?.kind === 'election' &&
    (classification.step === 'renewal-failed' || classification.step === 'stopped')
  );
}

const getLogsByPod = memoizePerCluster(({ logs }) => Map.groupBy(logs, ({ source }) => source.pod));

/**
 * Returns the retained log entries of the last terminated run. For a waiting container, that is also its current log.
 */
function getLastRunLogs(
  cluster: ClusterModel,
  pod: ObjectKey,
  status: Pick<ContainerStatus, 'name' | 'running'>,
): ResolvedLogEntry[] {
  const containerLogs = (getLogsByPod(cluster).get(pod.name) ?? []).filter(({ source: { namespace, container } }) => {
    const isInPod = !namespace || !pod.namespace || namespace === pod.namespace;
    return isInPod && (container === null || status.name === '' || container === status.name);
  });
  const previous = containerLogs.filter(({ source }) => source.previous);
  const run = previous.length > 0 || status.running ? previous : containerLogs;
  return run.filter(({ source }) => source.file === run.at(-1)?.source.file).sort((a, b) => a.line - b.line);
}

const getLineCounts = memoizePerCluster(
  ({ streams }) => new Map(streams.map(({ source, lines }) => [getSourceId(source), lines])),
);

/**
 * Returns the entry that best explains the exit, with the text to quote as its message. Prefers the last error, since
 * programs often log a hint or an exit message after it. `failures` are the run's recognized failures, at any level.
 */
function findFinalEntry(
  cluster: ClusterModel,
  entries: readonly ResolvedLogEntry[],
  failures: readonly ResolvedLogEntry[] = [],
): { finalEntry?: ResolvedLogEntry; messageSource?: Crash['messageSource'] } {
  const run = entries.filter(({ message }) => message.trim() !== '');
  const finalEntries = run.slice(-FINAL_ENTRY_COUNT).filter(({ line }) => (run.at(-1)?.line ?? 0) - line < 500);
  const isError = ({ level, message }: ResolvedLogEntry) =>
    level === 'error' || level === 'fatal' || /error|fatal|exception|fail|panic|denied|cannot|emerg/i.test(message);
  const lastError = finalEntries.findLast(isError);
  const cause = lastError?.message
    .split(/(?:^|\s)Caused by: /)
    .slice(1)
    .at(-1);
  // A truncated trace may have lost its innermost cause.
  if (lastError && cause)
    return {
      finalEntry: { ...lastError, message: cause },
      messageSource: cause.endsWith('…') ? 'its log has' : 'innermost cause in its log',
    };
  const failure = failures.toSorted((a, b) => a.line - b.line).at(-1);
  if (failure && failure.line > (lastError?.line ?? 0)) return { finalEntry: failure, messageSource: 'its log has' };
  const finalEntry = lastError ?? run.at(-1);
  if (finalEntry === undefined) return {};
  // The final entries of a current log with timestamps are not retained. A stream's line count omits blank lines.
  const { source, clock, line } = finalEntry;
  const isLastLine =
    (source.previous || clock === 'none') &&
    finalEntry === entries.at(-1) &&
    line >= (getLineCounts(cluster).get(getSourceId(source)) ?? 0);
  return { finalEntry, messageSource: isLastLine ? 'last log line' : lastError ? 'last logged error' : 'its log has' };
}

const getFirstLine = (text: string) => truncateText(text.trim().split('\n', 1)[0]?.trim() ?? '', MAX_MESSAGE_LENGTH);

function createPodActor(cluster: ClusterModel, { namespace, name }: ObjectKey): Actor {
  const pod = name === UNNAMED ? null : name;
  const { user } = cluster.getPodActors().getActor({ ...UNKNOWN_LOCATION, input: '', file: '', namespace, pod });
  return { ...UNKNOWN_ACTOR, user, namespace, pod };
}

/** Returns a snapshot record that cites the container status. */
function citeStatus(pod: Snapshot, { name, restarts, waiting, lastExit }: ContainerStatus): Snapshot {
  const { reason = null, code = null, finished = null } = lastExit ?? {};
  const exit = [reason, code === null ? null : `exit code ${code}`].filter(Boolean).join(', ');
  const parts = [`restart count ${restarts}`, exit && `last ended with ${exit}`, waiting].filter(Boolean);
  return citeSnapshot(pod, finished, `${name ? `container ${name}: ` : ''}${parts.join('; ')}`);
}

function createStatusCrash(cluster: ClusterModel, pod: Snapshot, status: ContainerStatus, loop: Crash['loop']): Crash {
  const { lastExit, name } = status;
  const isOom = lastExit?.reason === 'OOMKilled';
  const run = getLastRunLogs(cluster, pod.object, status);
  const failures = (getFailingContainer(cluster, pod, status)?.failures ?? [])
    .map(({ last }) => last)
    .filter(({ source }) => (run[0] ? source.file === run[0].source.file : source.previous || !status.running));
  const { finalEntry, messageSource } = isOom ? {} : findFinalEntry(cluster, run, failures);
  // In a termination message taken from the log, the relevant line is at the end.
  const terminationMessage = lastExit?.message?.split('\n').findLast((line) => /^\S/.test(line)) ?? '';
  return {
    how: isOom ? 'oom' : 'exit',
    time: getAge(cluster, lastExit?.finished ?? null).from,
    actor: createPodActor(cluster, pod.object),
    container:
      name ||
      (findBackOffEvents(cluster, pod.object, '').map(({ message }) => parseBackOffContainer(message))[0] ?? null),
    message: isOom ? 'OOMKilled' : getFirstLine(finalEntry?.message ?? terminationMessage),
    messageSource,
    pod,
    status,
    loop,
    records: [
      citeStatus(pod, status),
      ...(finalEntry ? [finalEntry] : []),
      ...findBackOffEvents(cluster, pod.object, name).slice(-1),
    ],
  };
}

function findEventCrashes(cluster: ClusterModel): Crash[] {
  return findPodIssuesInEvents(cluster).flatMap(({ blockingReason, object, message, records: [event] }): Crash | [] => {
    if (blockingReason !== 'crash' || event?.type !== 'event') return [];
    const container = parseBackOffContainer(message ?? '');
    const run = object.name === null ? [] : getLastRunLogs(cluster, object, { name: container ?? '', running: true });
    const { finalEntry, messageSource } = findFinalEntry(cluster, run);
    return {
      how: 'exit',
      time: event.last,
      actor: createPodActor(cluster, object),
      container,
      message: getFirstLine(finalEntry?.message ?? ''),
      messageSource,
      pod: null,
      status: null,
      loop: isEventRecurring(cluster, event) ? 'backing-off' : 'over',
      records: finalEntry ? [event, finalEntry] : [event],
    };
  });
}

function findLogCrashes(cluster: ClusterModel, limits: RestartLimits): Crash[] {
  // A node's journal is not a container log, so its crashes count as routine errors.
  const crashEntries = cluster
    .getClassifiedLogs('crash')
    .filter(({ source }) => !cluster.ignoresRoutineErrors || source.pod !== null || source.node === null);
  // A pasted log is often truncated before the line that shows whether a logged panic ended the process.
  if (crashEntries.length === 0 && !cluster.assumesCompleteInput)
    return cluster
      .getClassifiedLogs('observed-panic')
      .map((line) => ({ ...createLogCrash(cluster, line, limits), how: 'panic' }));
  if (crashEntries.length === 0) return [];
  const endTimeBySource = new Map(cluster.streams.map(({ source, span }) => [getSourceId(source), span.to]));
  const files = new Set(crashEntries.map(({ source }) => source.file));
  const lines = cluster.logs.filter(({ classification, source }) => classification !== null && files.has(source.file));
  const bySource = Map.groupBy(lines, ({ source }) => getSourceId(source));
  return [...new Set(crashEntries.map(({ source }) => getSourceId(source)))].flatMap((id) =>
    findUnexplainedCrashEntries(bySource.get(id) ?? []).flatMap((line) => {
      const crash = createLogCrash(cluster, line, limits);
      // If the container kept running, the entry came from a child process or was a quotation.
      const isStillRunning =
        crash.status?.running === true && !line.source.previous && (endTimeBySource.get(id) ?? 0) - line.time > MINUTE;
      return isStillRunning ? [] : crash;
    }),
  );
}

/**
 * Excludes the exit after a lost lease, and the fatal entry that many programs log in response to a shutdown request.
 */
function findUnexplainedCrashEntries(lines: readonly ResolvedLogEntry[]): ResolvedLogEntry[] {
  const crashEntries: ResolvedLogEntry[] = [];
  let [leaseLossTime, shutdownTime, lastCrashTime] = [-Infinity, -Infinity, -Infinity];
  for (const line of lines) {
    const { classification, time } = line;
    if (classification?.kind === 'shutdown') shutdownTime = time;
    if (isLeaseLossEntry(line)) leaseLossTime = time;
    if (classification?.kind === 'election' && classification.step === 'attempting')
      [leaseLossTime, shutdownTime] = [-Infinity, -Infinity];
    if (classification?.kind !== 'crash') continue;
    const wasExiting =
      time - Math.max(leaseLossTime, classification.how === 'fatal' ? shutdownTime : -Infinity) <= MAX_EXIT_DURATION;
    if (!wasExiting && time - lastCrashTime > CRASH_MERGE_WINDOW) crashEntries.push(line);
    lastCrashTime = time;
  }
  return crashEntries;
}

/**
 * Some collectors and kubectl's tables do not name containers. In that case, returns the only container that restarted.
 */
function findContainerStatus({ container }: Source, containers: readonly ContainerStatus[]): ContainerStatus | null {
  const namedStatus = containers.find(({ name }) => name === container || name === '');
  const restarted = containers.filter(({ restarts }) => restarts > 0);
  return namedStatus ?? (container === null && restarted.length === 1 ? (restarted[0] ?? null) : null);
}

function createLogCrash(cluster: ClusterModel, record: ResolvedLogEntry, limits: RestartLimits): Crash {
  const { source, classification, time, actor } = record;
  const pod =
    source.pod === null
      ? null
      : cluster.findSnapshot({ group: '', resource: 'pods', namespace: source.namespace, name: source.pod });
  const status = findContainerStatus(source, pod?.podDetails?.containers ?? []);
  const loop = pod && status && getCrashLoopState(cluster, pod, status, limits);
  return {
    how: classification?.kind === 'crash' ? classification.how : 'fatal',
    time: toDate(time) ?? status?.lastExit?.finished ?? time,
    actor,
    container: source.container ?? (status?.name || null),
    message: getFirstLine(record.message),
    pod,
    status,
    loop,
    records: pod && status && loop ? [record, citeStatus(pod, status)] : [record],
  };
}
