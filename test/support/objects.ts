/** Builders for objects as collected at time `NOW`. Times are minutes before `NOW`. */

import { createTimestampFile } from './elections.ts';
import { analyzeGather, toIsoTime } from './gather.ts';

export const NOW = 100_000;
export const formatMinutesAgo = (minutes: number) => toIsoTime(NOW - minutes * 60);

export const createCondition = (type, status, minutes, reason?, message?) => ({
  type,
  status,
  lastTransitionTime: formatMinutesAgo(minutes),
  reason,
  message,
});

/** `path` is `name` or `namespace/name`. */
export function createObject(apiVersion, kind, path, { age = 1000, metadata = {}, ...rest } = {}) {
  const [name, namespace] = path.split('/').reverse();
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, creationTimestamp: formatMinutesAgo(age), ...metadata },
    ...rest,
  };
}

export const createNode = (name, conditions, rest = {}) =>
  createObject('v1', 'Node', name, { status: { conditions }, ...rest });
export const createUnreachableNode = (name, minutes = 40) =>
  createNode(name, [createCondition('Ready', 'Unknown', minutes, 'NodeStatusUnknown')]);

export const createClusterOperator = (name, conditions, namespace = `openshift-${name}`) =>
  createObject('config.openshift.io/v1', 'ClusterOperator', name, {
    status: { conditions, relatedObjects: [{ group: '', resource: 'namespaces', name: namespace }] },
  });

/** Returns a ClusterVersion with an in-progress update to 4.16.4 that began `minutes` ago. */
export const createUpdatingClusterVersion = (minutes, conditions = []) =>
  createObject('config.openshift.io/v1', 'ClusterVersion', 'version', {
    status: {
      conditions,
      history: [
        { version: '4.16.4', state: 'Partial', startedTime: formatMinutesAgo(minutes) },
        {
          version: '4.16.3',
          state: 'Completed',
          startedTime: formatMinutesAgo(1000),
          completionTime: formatMinutesAgo(960),
        },
      ],
    },
  });

export const createDeployment = (path, desiredReplicas, readyReplicas, conditions = []) =>
  createObject('apps/v1', 'Deployment', path, {
    spec: { replicas: desiredReplicas },
    status: { readyReplicas, conditions },
  });

/** Returns a pod of the Deployment at `path`, whose name ends with `suffix`. */
export function createPod(path, status, { age = 30, suffix = 'x2k4q', spec = { nodeName: 'worker-1' }, labels } = {}) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${path.split('/')[1]}-7c9d5b6f8` }];
  return createObject('v1', 'Pod', `${path}-7c9d5b6f8-${suffix}`, {
    age,
    metadata: { ownerReferences, labels, uid: suffix },
    spec,
    status,
  });
}

const createPodStatus = (status, ready, minutes, phase = 'Running') => ({
  phase,
  conditions: [createCondition('Ready', ready ? 'True' : 'False', minutes)],
  containerStatuses: [{ name: 'main', ready, restartCount: 0, ...status }],
});

export const createRunningStatus = (ready = true, minutes = 30, overrides = {}) =>
  createPodStatus({ state: { running: {} }, ...overrides }, ready, minutes);
export const createWaitingStatus = (reason, minutes = 30, message?) =>
  createPodStatus({ state: { waiting: { reason, message } } }, false, minutes, 'Pending');
export const createTerminatedState = (minutes, exitCode = 1, reason = 'Error') => ({
  terminated: { exitCode, reason, startedAt: formatMinutesAgo(minutes + 0.5), finishedAt: formatMinutesAgo(minutes) },
});
export const createCrashLoopStatus = (restartCount = 9, minutes = 30) =>
  createPodStatus(
    { restartCount, state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: createTerminatedState(2) },
    false,
    minutes,
  );
export const createUnschedulableStatus = (message, minutes = 30) => ({
  phase: 'Pending',
  conditions: [createCondition('PodScheduled', 'False', minutes, 'Unschedulable', message)],
});

export function createEvent(
  { apiVersion, kind, metadata: { name, namespace } },
  reason,
  message,
  { first = 30, last = 1, count = 20, type = 'Warning' } = {},
) {
  const involvedObject = { apiVersion, kind, name, namespace };
  const times = { firstTimestamp: formatMinutesAgo(first), lastTimestamp: formatMinutesAgo(last) };
  return createObject('v1', 'Event', `${namespace ?? 'default'}/${name}.${reason}.${first}`, {
    involvedObject,
    source: { component: 'controller' },
    reason,
    message,
    type,
    count,
    ...times,
  });
}

export const createAlertsFile = (...alertSpecs) => ({
  'monitoring/alerts.json': JSON.stringify({
    status: 'success',
    data: {
      alerts: alertSpecs.map(([alertname, severity, labels, state = 'firing']) => ({
        labels: { alertname, severity, ...labels },
        state,
        activeAt: formatMinutesAgo(20),
      })),
    },
  }),
});

const createObjectsFile = (items) => ({ 'objects.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });

/** Returns the findings for a bundle of `items`, each with `cause` set to the rule of its cause. */
export async function analyzeObjects(items, files = {}, timestampFile = createTimestampFile(NOW)) {
  const { findings } = await analyzeGather({ ...createObjectsFile(items), ...files, ...timestampFile });
  return findings.map((finding) => ({
    ...finding,
    cause: findings.find(({ id }) => id === finding.causedBy)?.rule ?? null,
  }));
}
