/** Decides whether a probe fails because of its own port, protocol or timing. */

import { resolveProbePort } from '../../kubernetes/evaluate/ports.ts';
import { classifyProbeFailure, type ProbeFailure } from '../../kubernetes/kubelet-messages.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { Probe } from '../../kubernetes/spec.ts';
import { formatDuration, formatList } from '../../util/format-text.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import type { ClusterModel, ResolvedEvent } from '../cluster-model.ts';
import { getAge } from '../state/health-issue.ts';
import { isEventRecurring } from '../state/pods.ts';
import { type Blocker, findTemplateOwner } from './blocker.ts';
import { type FailingContainer, findProbeKills, getLastRunDuration } from './failing-container.ts';

type ProbeField = ProbeFailure['probe'];

/** In the order in which they take effect: a startup probe defers the others, and a restart also ends readiness. */
const PROBE_FIELDS = ['startupProbe', 'livenessProbe', 'readinessProbe'] as const;
/** The failures that a closed port causes. */
const CONNECT_FAILURES = new Set(['connection-refused', 'grpc-connect-failed', 'port-name-not-found']);
const PROTOCOL_FAILURES: Partial<Record<ProbeFailure['type'], string>> = {
  'https-to-http': 'answers in plain HTTP',
  'tls-to-plaintext': 'does not use TLS',
  'http-to-other-protocol': 'answers in another protocol than HTTP/1',
  'grpc-to-other-protocol': 'answers in another protocol than plaintext gRPC',
  'grpc-health-unimplemented': 'does not implement the gRPC health service',
};
/** The default `terminationGracePeriodSeconds`, plus the kubelet's reaction time. */
const MAX_KILL_DURATION = 35 * SECOND;
/** A deadline up to this long is too short for many programs, so it needs no evidence of the actual start-up time. */
const MAX_SHORT_DEADLINE = 15 * SECOND;
/** A process may open an auxiliary port, such as a metrics agent's, up to this long before its main port. */
const MAX_PORT_OPENING_GAP = 2 * MINUTE;

interface ProbeState {
  field: ProbeField;
  probe: Probe;
  /** Undefined for an `exec` probe, or for a port name that does not resolve. */
  port: number | undefined;
  resolution: ReturnType<typeof resolveProbePort>;
  /** Its recent failures, the latest first. */
  failures: (ProbeFailure & { event: ResolvedEvent })[];
  kills: ResolvedEvent[];
  /** `unknown` if it may not have run yet, or if the evidence would not show a failure. */
  result: 'passing' | 'failing' | 'unknown';
}

/** Returns the earliest time after the container's start at which `probe` reaches its `failureThreshold`. */
const getDeadline = ({ initialDelaySeconds, periodSeconds, failureThreshold }: Probe) =>
  (initialDelaySeconds + (failureThreshold - 1) * periodSeconds) * SECOND;

/** True if the last run lasted as long as it takes `probe` to kill a container that never passes it. */
function matchesDeadline({ status }: FailingContainer, probe: Probe): boolean {
  const delay = (getLastRunDuration(status) ?? -Infinity) - getDeadline(probe);
  const maxDelay = (probe.periodSeconds + probe.failureThreshold * probe.timeoutSeconds) * SECOND + MAX_KILL_DURATION;
  return status.lastExit?.reason !== 'OOMKilled' && delay >= -SECOND && delay <= maxDelay;
}

function getProbeStates(cluster: ClusterModel, container: FailingContainer): ProbeState[] {
  const { pod, spec, status } = container;
  const events = cluster.getObjectEvents(pod.object);
  const podFailures = events
    .filter((event) => isEventRecurring(cluster, event))
    .sort((a, b) => b.last - a.last)
    .flatMap((event) => {
      const failure = classifyProbeFailure(event.message);
      return failure ? { ...failure, event } : [];
    });
  const allKills = findProbeKills(cluster, pod.object, spec.name);
  const uptime = status.running ? (getAge(cluster, status.started).length ?? 0) : 0;
  return PROBE_FIELDS.flatMap((field): ProbeState | [] => {
    // Istio redirects probes to its agent, which reports every failure as a status 500.
    const isRedirected = spec[field]?.path?.startsWith('/app-health/') === true;
    const template = isRedirected
      ? cluster.findSnapshot(findTemplateOwner(cluster, pod.object))?.spec.pod
      : pod.spec.pod;
    const probe = template?.containers?.find(({ name }) => name === spec.name)?.[field];
    if (!probe || probe.path?.startsWith('/app-health/')) return [];
    const resolution = resolveProbePort(probe, spec, pod.spec.pod ?? {});
    const port = resolution?.type === 'declared' ? resolution.port.port : Number(probe.port) || undefined;
    const failures = podFailures.filter(
      (failure) => !isRedirected && failure.probe === field && (failure.address?.port ?? port) === port,
    );
    const kills = allKills.filter(({ message }) => message.includes(field.replace('Probe', ' probe')));
    const state = { field, probe, port, resolution, failures, kills };
    const hasRun = uptime > getDeadline(probe) + 2 * probe.periodSeconds * SECOND;
    if (field === 'readinessProbe') {
      const isFailing = status.running && (hasRun || failures.some(({ event }) => event.count > 1));
      return { ...state, result: status.ready ? 'passing' : isFailing ? 'failing' : 'unknown' };
    }
    const isSignalExit = status.lastExit?.code === 137 || status.lastExit?.code === 143;
    const isKilled = kills.length > 0 || (events.length === 0 && isSignalExit && matchesDeadline(container, probe));
    if (isKilled) return { ...state, result: 'failing' };
    // A liveness probe does not run until the startup probe has passed.
    return { ...state, result: hasRun && failures.length === 0 && !spec.startupProbe ? 'passing' : 'unknown' };
  });
}

/** Returns the cause if a probe of `container` fails because of its own settings. */
export function findProbeCause(cluster: ClusterModel, container: FailingContainer): Blocker | null {
  const states = getProbeStates(cluster, container);
  for (const state of states.filter(({ result }) => result === 'failing')) {
    const others = states.filter((other) => other !== state);
    const cause =
      findProtocolMismatch(container, state, others) ??
      findPortMismatch(cluster, container, state, others) ??
      findStrictTiming(container, state, others);
    if (cause) {
      const { failures, kills } = state;
      const records = [citeProbe(container, state), ...cause.records, failures[0]?.event ?? [], kills[0] ?? []];
      return { ...cause, records: [...new Set(records.flat())] };
    }
  }
  return null;
}

const formatProtocol = ({ handler, scheme }: Probe) =>
  ({ httpGet: scheme ?? 'HTTP', tcpSocket: 'TCP', grpc: 'gRPC', exec: 'exec' })[handler];

function citeProbe({ pod, spec }: FailingContainer, { field, probe }: ProbeState): Snapshot {
  const target = `${formatProtocol(probe)}${probe.port === null ? '' : ` port ${probe.port}`}`;
  const timing = `initialDelaySeconds ${probe.initialDelaySeconds}, periodSeconds ${probe.periodSeconds}, failureThreshold ${probe.failureThreshold}`;
  return citeSnapshot(pod, null, `container ${spec.name}: ${field} ${target}, ${timing}`);
}

function findProtocolMismatch(container: FailingContainer, state: ProbeState, others: ProbeState[]): Blocker | null {
  const { field, probe, port, failures } = state;
  if (port === undefined || probe.handler === 'tcpSocket') return null;
  const protocol = formatProtocol(probe);
  const samePort = others.filter((other) => other.port === port && other.result === 'passing');
  if (samePort.some((other) => formatProtocol(other.probe) === protocol)) return null;
  const passing = samePort.find((other) => other.probe.handler !== 'tcpSocket') ?? samePort[0];
  const passingProtocol = passing?.probe.handler === 'tcpSocket' ? undefined : passing && formatProtocol(passing.probe);
  const createCause = (
    confidence: Blocker['confidence'],
    observation: string,
    records: Blocker['records'],
  ): Blocker => ({
    diagnosis: container.createDiagnosis('probe-protocol-mismatch', field),
    confidence,
    headline: `${field} uses ${protocol}, which port ${port} does not serve`,
    explanation: `${field} of container ${container.spec.name} uses ${protocol} on port ${port}, but ${observation}`,
    help: `change ${field} to ${passingProtocol ? `${passingProtocol}, like ${passing?.field}` : `the protocol that port ${port} serves, or to tcpSocket`}`,
    records: passing ? [...records, citeProbe(container, passing)] : records,
  });
  const rejection = failures.find(({ type }) => PROTOCOL_FAILURES[type]);
  if (rejection) return createCause('proven', `the port ${PROTOCOL_FAILURES[rejection.type]}`, [rejection.event]);
  const [latest] = failures;
  const isGrpcFailure = latest?.type === 'grpc-connect-failed';
  // A TLS server answers a plaintext request with a status 400, or closes the connection.
  const isHttpFailure =
    latest?.type === 'connection-closed' || (latest?.statusCode === 400 && passingProtocol === 'HTTPS');
  if (passing && (isGrpcFailure || (passingProtocol && (isHttpFailure || !latest))))
    return createCause(
      'likely',
      `fails, whereas ${passing.field} passes there with ${formatProtocol(passing.probe)}`,
      [],
    );
  const server = container.listening.find(
    (signal) => signal.port === port && /\(https?\)|\bhttps? server/i.test(signal.last.message),
  );
  return server && isGrpcFailure && latest.event.count > 2
    ? createCause('likely', 'its log shows an HTTP server there', [server.last])
    : null;
}

/** Returns the Service that sends traffic to `port` of `pod`. */
function findTargetingService(cluster: ClusterModel, pod: Snapshot, port: number, portName?: string | null) {
  return cluster.graph
    .getDependents(pod.object)
    .map((key) => cluster.findSnapshot(key))
    .find((snapshot) =>
      snapshot?.spec.service?.ports?.some(
        ({ targetPort }) => targetPort === port || (portName && targetPort === portName),
      ),
    );
}

function findPortMismatch(
  cluster: ClusterModel,
  container: FailingContainer,
  state: ProbeState,
  others: ProbeState[],
): Blocker | null {
  const { pod, spec, listening } = container;
  const { field, probe, port, resolution, failures } = state;
  const declaredPorts = spec.ports?.filter(({ protocol }) => protocol === 'TCP') ?? [];
  const declaredText = formatList(
    declaredPorts.map(({ name, port }) => (name ? `${port} (${name})` : `${port}`)),
    4,
  );
  const createCause = (
    confidence: Blocker['confidence'],
    actualPort: number | undefined,
    observation: string,
    records: Blocker['records'],
  ): Blocker => ({
    diagnosis: container.createDiagnosis('probe-port-mismatch', field),
    confidence,
    headline: `${field} checks port ${probe.port}, ${actualPort ? `not ${actualPort}` : 'which is not declared'}`,
    explanation: `${field} of container ${spec.name} checks port ${probe.port}, but ${observation}`,
    help: `set the port of ${field} to ${actualPort ?? 'one on which the container listens'}`,
    records: declaredText
      ? [citeSnapshot(pod, null, `container ${spec.name}: ports ${declaredText}`), ...records]
      : records,
  });
  if (resolution?.type === 'name-not-found')
    return createCause(
      'proven',
      declaredPorts.length === 1 ? declaredPorts[0]?.port : undefined,
      'the container has no port with that name',
      [],
    );
  const isOpen =
    failures.some(({ type }) => !CONNECT_FAILURES.has(type) && type !== 'timeout') ||
    listening.some((signal) => signal.port === port) ||
    others.some((other) => other.port === port && other.result === 'passing');
  const isOnlyTimeouts = failures.length > 0 && failures.every(({ type }) => type === 'timeout');
  if (port === undefined || isOpen || isOnlyTimeouts) return null;
  const isDeclared = resolution?.type === 'declared';
  const isShared = others.some((other) => other.port === port);
  const passing = others.find((other) => other.port !== undefined && other.result === 'passing');
  const isMainPort = (candidate: number | null) => declaredPorts.some((declared) => declared.port === candidate);
  const logged = listening.find((signal) => isMainPort(signal.port)) ?? listening.at(-1);
  if (logged?.port) {
    const failedDuration =
      failures[0] && logged.last.clock === 'complete' ? failures[0].event.last - logged.last.time : 0;
    const isCorroborated = logged.port === passing?.port || isMainPort(logged.port);
    // A process that opens its declared ports one by one may be stuck between them.
    const isDecided =
      isDeclared || isShared
        ? container.failures.length === 0 && !isCorroborated && failedDuration > MAX_PORT_OPENING_GAP
        : isCorroborated || declaredPorts.length === 0;
    if (isDecided || (isShared && !isDeclared && isCorroborated && container.failures.length === 0))
      return createCause(
        isCorroborated && !isShared && failures.length > 0 ? 'proven' : 'likely',
        logged.port,
        `the container logs that it listens on ${logged.port}`,
        [logged.last],
      );
  }
  if (isDeclared || isShared) return null;
  if (passing)
    return createCause('likely', passing.port, `${passing.field} passes on port ${passing.port}`, [
      citeProbe(container, passing),
    ]);
  // Without a sign that the process is up, a failure in its log explains a closed port just as well.
  if (container.failures.length > 0) return null;
  for (const declared of declaredPorts) {
    const other = others.find((candidate) => candidate.port === declared.port);
    const service = findTargetingService(cluster, pod, declared.port, declared.name);
    if (other)
      return createCause(
        'likely',
        declared.port,
        `the container declares ${declaredText}, and ${other.field} checks ${declared.port}`,
        [citeProbe(container, other)],
      );
    if (service && failures.length > 0)
      return createCause(
        'likely',
        declared.port,
        `the container declares ${declaredText}, and Service ${service.object.name} targets ${declared.port}`,
        [citeSnapshot(service, null, `targetPort ${declared.port}`)],
      );
  }
  return null;
}

function findStrictTiming(container: FailingContainer, state: ProbeState, others: ProbeState[]): Blocker | null {
  const { spec, status, listening } = container;
  const { field, probe, port, resolution, failures } = state;
  // After a startup probe has passed, the container has started.
  const guardsStartup = field === (spec.startupProbe ? 'startupProbe' : 'livenessProbe');
  if (!guardsStartup || container.failures.length > 0 || !matchesDeadline(container, probe)) return null;
  const logged = listening.findLast((signal) => signal.port === port);
  const isRightPort =
    probe.handler === 'exec' ||
    logged ||
    resolution?.type === 'declared' ||
    others.some((other) => other.port === port);
  const isStartupFailure = ({ type, statusCode }: ProbeFailure) =>
    CONNECT_FAILURES.has(type) || type === 'timeout' || statusCode === 503 || probe.handler === 'exec';
  if (!isRightPort || !failures.every(isStartupFailure)) return null;
  const deadline = getDeadline(probe);
  const runStart = status.running && !logged?.source.previous ? status.started : status.lastExit?.started;
  const startupDuration = logged?.last.clock === 'complete' && runStart ? logged.last.time - runStart : null;
  // A port that was open before the first probe does not fail for being late.
  if (startupDuration !== null && startupDuration >= 0 && startupDuration < deadline - SECOND) return null;
  const isLate = startupDuration !== null && startupDuration > deadline && startupDuration < 10 * MINUTE;
  const readiness = others.find(
    (other) => other.field === 'readinessProbe' && other.probe.initialDelaySeconds * SECOND > deadline,
  );
  const isShort = deadline <= MAX_SHORT_DEADLINE && probe.handler !== 'exec';
  if (!isLate && !readiness && !isShort) return null;
  const deadlineText = deadline === 0 ? 'its first check' : formatDuration(deadline);
  const observation = isLate
    ? `, but it logs that it listens after ${formatDuration(startupDuration)}`
    : readiness
      ? `, whereas readinessProbe waits ${formatDuration(readiness.probe.initialDelaySeconds * SECOND)} before its first check`
      : '';
  return {
    diagnosis: container.createDiagnosis('probe-timing-too-strict', field),
    confidence: 'likely',
    headline: `${field} kills the container before it has started`,
    explanation: `${field} can kill container ${spec.name} as early as ${deadlineText} after it starts${observation}`,
    help:
      field === 'startupProbe'
        ? 'raise failureThreshold of startupProbe'
        : 'add a startupProbe, or raise initialDelaySeconds and failureThreshold of livenessProbe',
    records: [...(isLate && logged ? [logged.last] : []), ...(readiness ? [citeProbe(container, readiness)] : [])],
  };
}
