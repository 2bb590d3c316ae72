/** Decides why a container exits or is not ready: its memory limit, a port in use, a volume's permissions or a probe. */

import { ONE_UNIT, parseQuantity } from '../../kubernetes/evaluate/quantity.ts';
import { classifyLogLine, type FailureType } from '../../kubernetes/failure-messages.ts';
import { type ContainerStatus, citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { formatDuration, formatList } from '../../util/format-text.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getPodSignals, hasLastRunLog } from '../log-signals.ts';
import { isEventRecurring } from '../state/pods.ts';
import { type Blocker, citeSpecField } from './blocker.ts';
import {
  type FailingContainer,
  formatContainer,
  getFailingContainer,
  getLastRunDuration,
} from './failing-container.ts';
import { findProbeCause } from './probes.ts';

/** Matches the errors of runc, crun, CRI-O and Docker for a limit under which no process can be created. */
const RUNTIME_MEMORY_PATTERN = /container init was OOM-killed|memory limit[^:]{0,40}too low|Minimum memory limit/i;
/** Few programs fit in this limit, with or without a leak. */
const MAX_TINY_LIMIT = 32n * 1024n ** 2n * ONE_UNIT;
const MAX_STARTUP_DURATION = 2 * MINUTE;
/** A run up to this long ended during start-up, even if no log confirms it. */
const MAX_IMMEDIATE_EXIT_DURATION = 3 * SECOND;
const READ_ONLY_VOLUME_TYPES = new Set(['configMap', 'secret', 'projected', 'downwardAPI']);

const getCauseCache = memoizePerCluster(() => new Map<ContainerStatus, Blocker | null>());

/** Returns null if the container is healthy, or if the evidence does not decide why it fails. */
export function findContainerCause(cluster: ClusterModel, pod: Snapshot, status: ContainerStatus): Blocker | null {
  const container = getFailingContainer(cluster, pod, status);
  if (container === null) return null;
  return getCauseCache(cluster).getOrInsertComputed(
    status,
    () =>
      findLowMemoryLimit(cluster, container) ??
      (status.lastExit?.reason === 'OOMKilled'
        ? null
        : (findPortConflict(cluster, container) ?? findVolumeDenial(container) ?? findProbeCause(cluster, container))),
  );
}

/** True if `cause` will make the container exit again. Only a mismatch within the pod's spec shows that after one restart. */
export function isRestartCause(cause: Blocker | null, restarts: number): boolean {
  const { code, field } = cause?.diagnosis ?? {};
  const isSpecMismatch = code?.endsWith('-mismatch') || (code === 'port-in-use' && !cause?.dependsOnPods);
  return code !== undefined && field !== 'readinessProbe' && restarts >= (isSpecMismatch ? 1 : 2);
}

/** Returns the cause of the first container of `pod` that has one. */
export function findPodContainerCause(cluster: ClusterModel, pod: Snapshot): Blocker | null {
  return pod.podDetails?.containers.map((status) => findContainerCause(cluster, pod, status)).find(Boolean) ?? null;
}

function findLowMemoryLimit(cluster: ClusterModel, container: FailingContainer): Blocker | null {
  const { pod, spec, status, listening } = container;
  const { lastExit, waitingMessage, running, restarts } = status;
  const limit = spec.limits?.memory;
  const createCause = (
    confidence: Blocker['confidence'],
    observation: string,
    records: Blocker['records'],
  ): Blocker => ({
    diagnosis: container.createDiagnosis('memory-limit-too-low', 'memory'),
    confidence,
    headline: `the memory limit${limit ? ` of ${limit}` : ''} is too low to start`,
    explanation: `${formatContainer(spec)} has a memory limit${limit ? ` of ${limit}` : ''}, ${observation}`,
    help: `raise resources.limits.memory of ${formatContainer(spec)}`,
    records: limit ? [citeSnapshot(pod, null, `container ${spec.name}: memory limit ${limit}`), ...records] : records,
  });
  const event = cluster
    .getObjectEvents(pod.object)
    .findLast((candidate) => RUNTIME_MEMORY_PATTERN.test(candidate.message) && isEventRecurring(cluster, candidate));
  const statusMessage = [lastExit?.message, waitingMessage].find((text) => RUNTIME_MEMORY_PATTERN.test(text ?? ''));
  // An Event does not name its container, and the limit of a sandbox is the sum of its containers' limits.
  const isSmallestLimit = (pod.spec.pod?.containers ?? []).every(
    ({ limits }) => (parseQuantity(limits?.memory) ?? Infinity) >= (parseQuantity(limit) ?? Infinity),
  );
  if (!running && (statusMessage || (event && isSmallestLimit)))
    return createCause('proven', 'under which the container runtime cannot create a process', [
      event ?? citeSnapshot(pod, null, statusMessage ?? ''),
    ]);
  if (lastExit?.reason !== 'OOMKilled' || limit === undefined || restarts === 0) return null;
  if ((parseQuantity(limit) ?? Infinity) <= MAX_TINY_LIMIT) return createCause('likely', 'and was OOMKilled', []);
  // Once a process serves requests, a leak or a large request explains an OOM kill just as well.
  const duration = getLastRunDuration(status);
  const hasLastLog = hasLastRunLog(cluster, pod, status);
  const maxDuration = hasLastLog && spec.ports?.length ? MAX_STARTUP_DURATION : MAX_IMMEDIATE_EXIT_DURATION;
  if (listening.length > 0 || status.ready || duration === null || duration > maxDuration) return null;
  const timeText = duration < SECOND ? 'as soon as it started' : `${formatDuration(duration)} after it started`;
  return createCause(
    'likely',
    `and was OOMKilled ${timeText}${hasLastLog && spec.ports?.length ? ', before it logged a listening port' : ''}`,
    [],
  );
}

/** Returns the last failure of one of `types` in the container's log, or else in its termination message. */
function findFailure({ pod, status, failures }: FailingContainer, ...types: FailureType[]) {
  // A process may log such an error once and carry on.
  const signal = failures.findLast(
    ({ type, source, count }) => types.includes(type) && (!status.running || source.previous || count > 2),
  );
  if (signal) return { ...signal, record: signal.last };
  for (const line of status.lastExit?.message?.split('\n').slice(-3) ?? []) {
    const classification = classifyLogLine(line);
    if (classification && types.includes(classification.type))
      return {
        ...classification,
        record: citeSnapshot(pod, status.lastExit?.finished ?? null, `termination message: ${line}`),
      };
  }
  return null;
}

function findPortConflict(cluster: ClusterModel, container: FailingContainer): Blocker | null {
  const { pod, spec, status } = container;
  const failure = findFailure(container, 'port-in-use');
  const peers = pod.spec.pod?.containers?.filter(({ name, role }) => name !== spec.name && role !== 'init') ?? [];
  const findDeclarer = (port: number, protocol?: string) =>
    peers.find(({ ports }) =>
      ports?.some((other) => other.port === port && other.protocol === (protocol ?? other.protocol)),
    );
  const duplicatePort = spec.ports?.find(({ port, protocol }) => findDeclarer(port, protocol))?.port;
  const exitsUnexplained =
    !status.init &&
    status.restarts > 0 &&
    container.failures.length === 0 &&
    (status.lastExit?.code ?? 0) % 128 !== 0 &&
    (status.lastExit?.code ?? 0) < 128;
  const port = failure ? (failure.port ?? duplicatePort) : duplicatePort;
  const declarer = port === undefined ? undefined : findDeclarer(port);
  const isRunning = (name?: string) => pod.podDetails?.containers.some((other) => other.name === name && other.running);
  if (!failure && !(exitsUnexplained && isRunning(declarer?.name))) return null;
  const listener = getPodSignals(cluster, pod).find(
    ({ type, source, port: other }) =>
      type === 'listening' && other === port && peers.some(({ name }) => name === source.container),
  );
  const holder = listener?.source.container ?? declarer?.name;
  const portText = port === undefined ? 'its port' : `port ${port}`;
  const isOnHost =
    pod.spec.pod?.hostNetwork === true ||
    (pod.podDetails?.ip &&
      cluster
        .findSnapshot({ group: '', resource: 'nodes', namespace: '', name: pod.podDetails.node })
        ?.node?.addresses.includes(pod.podDetails.ip));
  const [holderText, help] = holder
    ? [
        `; container ${holder} of the same pod ${listener ? 'listens on' : 'declares'} it too`,
        `move ${spec.name} or ${holder} to another port: the containers of a pod share their ports`,
      ]
    : isOnHost
      ? [
          "; the pod uses the node's network",
          'stop the process on the node that holds the port (`ss -tlnp`), or change the port',
        ]
      : peers.length > 0
        ? [
            `; it shares its ports with ${formatList(peers.map(({ name }) => name))} in the same pod`,
            'give each container of the pod its own port',
          ]
        : ['', 'check whether the container starts two listeners on the same port'];
  return {
    diagnosis: container.createDiagnosis('port-in-use', 'ports'),
    confidence: failure ? 'proven' : 'likely',
    // Outside the pod, the holder may be a predecessor that is still shutting down.
    dependsOnPods: !holder && (Boolean(isOnHost) || peers.length === 0),
    headline: `${port === undefined ? 'a port' : portText} is already in use`,
    explanation: `${formatContainer(spec)} ${failure ? `cannot bind ${portText}, which is in use` : `declares ${portText} and keeps exiting`}${holderText}`,
    help,
    records: [
      failure?.record ?? [],
      listener?.last ?? (declarer ? citeSnapshot(pod, null, `container ${declarer.name}: port ${port}`) : []),
    ].flat(),
  };
}

function findVolumeDenial(container: FailingContainer): Blocker | null {
  const { pod, spec } = container;
  const failure = findFailure(container, 'file-permission-denied', 'read-only-file-system');
  if (!failure) return null;
  const mounts = (spec.volumeMounts ?? []).map((mount) => ({
    ...mount,
    type: pod.spec.pod?.volumes?.find(({ name }) => name === mount.name)?.type ?? '',
  }));
  const path = failure.path?.startsWith('/') ? failure.path : null;
  // A relative path is most likely in the only data volume.
  const candidates = path
    ? mounts.filter(({ mountPath }) => `${path}/`.startsWith(mountPath.replace(/\/?$/, '/')))
    : mounts.filter(({ type }) => !READ_ONLY_VOLUME_TYPES.has(type));
  const [mount] = candidates.sort((a, b) => b.mountPath.length - a.mountPath.length);
  if (!mount || (!path && candidates.length > 1)) return null;
  const isReadOnly = failure.type === 'read-only-file-system';
  const containerUser = spec.securityContext?.runAsUser ?? null;
  const userId = containerUser ?? pod.spec.pod?.securityContext?.runAsUser ?? null;
  const user = userId === null ? "the container's user" : `user ${userId}`;
  const volumeText = `${mount.type} volume ${mount.name}`.trim();
  const access = isReadOnly ? 'cannot write to' : `${userId === null ? '' : `runs as ${user} and `}is denied access to`;
  const permissionHelp =
    mount.type === 'hostPath' || mount.type === 'nfs'
      ? `give ${user} access to the files of volume ${mount.name} with chown or chmod: fsGroup does not apply to ${mount.type} volumes`
      : READ_ONLY_VOLUME_TYPES.has(mount.type)
        ? `set defaultMode of volume ${mount.name}, or securityContext.fsGroup, so that ${user} can use its files`
        : `set securityContext.fsGroup, or give ${user} access to the files of volume ${mount.name}`;
  const userPath = containerUser !== null ? 'pod.containers.securityContext' : 'pod.securityContext';
  return {
    diagnosis: container.createDiagnosis('volume-permission-denied', isReadOnly ? 'volumeMounts' : 'securityContext'),
    confidence: path ? 'proven' : 'likely',
    headline: `volume ${mount.name} ${isReadOnly ? 'is read-only' : 'denies access'}`,
    explanation: `${formatContainer(spec)} ${access} ${path ? `${path}, in ${volumeText}` : `a file; its only data volume is ${volumeText}, at ${mount.mountPath}`}`,
    help: isReadOnly ? `mount a writable volume at ${mount.mountPath}, or write to another path` : permissionHelp,
    records: [
      failure.record,
      citeSnapshot(
        pod,
        null,
        `container ${spec.name}: ${volumeText} mounted ${mount.readOnly ? 'read-only ' : ''}at ${mount.mountPath}`,
      ),
      ...(isReadOnly || userId === null ? [] : [citeSpecField(pod, userPath, `runAsUser ${userId}`)]),
    ],
  };
}
