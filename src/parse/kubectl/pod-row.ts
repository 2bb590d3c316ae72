import type { JsonObject } from '../../util/json.ts';
import { Age } from '../objects/fields.ts';
import { type Cells, createCondition, omitPlaceholder, parseAge } from './cells.ts';

/** The STATUS column shows a container's waiting or termination reason if there is one, else the pod's status. */
const NOT_STARTED_PATTERN = /^(?:ContainerCreating|PodInitializing|.*Image.*|CreateContainer.*)$/;
const WAITING_PATTERN = /^(?:CrashLoopBackOff|RunContainerError|P(?:re|ost)StartHookError)$/;
const TERMINATED_PATTERN = /^(?:Completed|Error|OOMKilled|StartError|ContainerCannotRun|(?:ExitCode|Signal):\d+)$/;
const UNSCHEDULED_PATTERN = /^(?:Pending|SchedulingGated)$/;
const RUNNING_PATTERN = /^(?:Running|NotReady|Terminating|Unknown|NodeLost)$/;

/**
 * A row summarizes all of a pod's containers without naming them, so it yields one container status with an empty name.
 */
export function parsePodRow(cells: Cells): JsonObject | null {
  const [, ready, total] = /^(\d+)\/(\d+)$/.exec(cells.READY ?? '') ?? [];
  const [, restarts, lastRestartAge] = /^(\d+)(?: \((\S+) ago\))?$/.exec(cells.RESTARTS ?? '') ?? [];
  const [, initPrefix, statusText] = /^(Init:)?([A-Z][\w:]*|\d+\/\d+)$/.exec(cells.STATUS ?? '') ?? [];
  if (ready === undefined || restarts === undefined || statusText === undefined) return null;
  const isReady = ready === total && statusText !== 'Terminating';
  const phase = initPrefix ? 'Pending' : inferPodPhase(statusText, ready !== '0' || restarts !== '0');
  const lastRun = { finishedAt: parseAge(lastRestartAge) };
  const container = {
    name: '',
    ready: isReady,
    restartCount: Number(restarts),
    state: inferContainerState(statusText, lastRun),
    lastState: restarts === '0' ? {} : { terminated: lastRun },
  };
  const isUnscheduled = statusText === 'SchedulingGated' || (statusText === 'Pending' && cells.NODE === '<none>');
  const scheduled = createCondition('PodScheduled', false, {
    reason: statusText === 'Pending' ? undefined : statusText,
  });
  return {
    metadata: { deletionTimestamp: statusText === 'Terminating' ? new Age(0) : null },
    spec: { nodeName: omitPlaceholder(cells.NODE) },
    status: {
      phase,
      reason: phase === 'Failed' && !TERMINATED_PATTERN.test(statusText) ? statusText : undefined,
      podIP: omitPlaceholder(cells.IP),
      conditions: UNSCHEDULED_PATTERN.test(statusText)
        ? isUnscheduled
          ? [scheduled]
          : []
        : [createCondition('Ready', isReady)],
      [initPrefix ? 'initContainerStatuses' : 'containerStatuses']: UNSCHEDULED_PATTERN.test(statusText)
        ? []
        : [container],
    },
  };
}

function inferPodPhase(statusText: string, hasRun: boolean): string {
  if (UNSCHEDULED_PATTERN.test(statusText)) return 'Pending';
  if (NOT_STARTED_PATTERN.test(statusText)) return hasRun ? 'Running' : 'Pending';
  if (
    RUNNING_PATTERN.test(statusText) ||
    WAITING_PATTERN.test(statusText) ||
    (TERMINATED_PATTERN.test(statusText) && hasRun && statusText !== 'Completed')
  )
    return 'Running';
  return statusText === 'Completed' ? 'Succeeded' : 'Failed';
}

function inferContainerState(statusText: string, lastRun: JsonObject): JsonObject {
  if (NOT_STARTED_PATTERN.test(statusText) || WAITING_PATTERN.test(statusText))
    return { waiting: { reason: statusText } };
  if (RUNNING_PATTERN.test(statusText) || /^\d/.test(statusText)) return { running: {} };
  if (!TERMINATED_PATTERN.test(statusText)) return {};
  const code = statusText === 'Completed' ? '0' : /^ExitCode:(\d+)/.exec(statusText)?.[1];
  return { terminated: { ...lastRun, reason: statusText, exitCode: code === undefined ? null : Number(code) } };
}
