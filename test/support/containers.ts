/** Builders for a pod of the Deployment `shop/api`, with a container spec and logs. */
import { getLogPath } from './gather.ts';
import { createPod, createTerminatedState, formatMinutesAgo } from './objects.ts';

const createStatus = (name, { restartCount = 0, ready = false, ...states }) => ({
  name,
  restartCount,
  ready,
  ...states,
});

export const createRunningState = (minutes = 3, overrides = {}) => ({
  state: { running: { startedAt: formatMinutesAgo(minutes) } },
  ...overrides,
});

/** The last run lasted 30 seconds. */
export const createBackOffState = (exitCode = 1, reason = 'Error') => ({
  restartCount: 3,
  state: { waiting: { reason: 'CrashLoopBackOff' } },
  lastState: createTerminatedState(1, exitCode, reason),
});

/** Each of `containers` is a container's spec, with its `status`. */
export function createWorkloadPod(containers, { name = 'api', ...spec } = {}) {
  const containerStatuses = containers.map((container) => createStatus(container.name, container.status));
  const conditions = [{ type: 'Ready', status: containerStatuses.every(({ ready }) => ready) ? 'True' : 'False' }];
  return createPod(
    `shop/${name}`,
    { phase: 'Running', conditions, containerStatuses },
    {
      age: 4,
      labels: { app: name },
      spec: {
        nodeName: 'worker-1',
        containers: containers.map(({ status: _status, ...container }) => container),
        ...spec,
      },
    },
  );
}

/** A line is `[minutes before the collection, text]`, or only a text without a timestamp. */
export const createLogFile = ({ metadata: { namespace, name } }, container, lines, run = 'current') => ({
  [getLogPath({ namespace, pod: name, container }, run)]: lines.map((line) =>
    typeof line === 'string' ? line : `${formatMinutesAgo(line[0])} ${line[1]}`,
  ),
});

/** Returns `code field resource/name` for each finding that has a diagnosis. */
export const listDiagnoses = (findings) =>
  findings.flatMap(({ diagnosis }) =>
    diagnosis ? `${diagnosis.code} ${diagnosis.field} ${diagnosis.object.resource}/${diagnosis.object.name}` : [],
  );
