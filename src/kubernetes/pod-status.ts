/** Classifies the reasons that the kubelet and the scheduler report for a pod that is not running. */
import type { ClusterEvent } from './cluster-event.ts';

export type PodBlockingReason =
  'scheduling' | 'image' | 'volume' | 'sandbox' | 'config' | 'starting' | 'readiness' | 'node' | 'crash';

/** Classifies a container's waiting `reason`. Returns null for a reason that is part of normal startup. */
export function classifyWaitingReason(reason: string | null): PodBlockingReason | null {
  if (reason === 'CrashLoopBackOff') return 'crash';
  if (/Image|Registry|Signature/.test(reason ?? '')) return 'image';
  const isConfigError = /^(?:CreateContainer|RunContainer|PreCreateHook|PreStartHook|PostStartHook)\w*Error$/.test(
    reason ?? '',
  );
  return isConfigError ? 'config' : null;
}

export interface PodEventClassification {
  /** Null for a progress Event, which shows that earlier blocking reasons no longer apply. */
  blockingReason: PodBlockingReason | null;
  /** The reason in the pod's status, if it differs from the Event's reason. */
  reason?: string;
  /** True if the message states the cause, and not only that the kubelet is waiting. */
  givesCause: boolean;
}

const POD_EVENT_PATTERNS: [reason: RegExp, message: RegExp, classification: PodEventClassification][] = [
  [
    /^FailedScheduling$/,
    /^(?!skip schedule deleting)/,
    { blockingReason: 'scheduling', reason: 'Unschedulable', givesCause: true },
  ],
  [
    /^(?:Failed|InspectFailed|ErrImageNeverPull)$/,
    /Failed to (?:pull|inspect|apply default) image|pull policy of Never/,
    { blockingReason: 'image', reason: 'ImagePullBackOff', givesCause: true },
  ],
  [
    /^(?:Failed|BackOff)$/,
    /Back-off pulling|Error: \w*Image/,
    { blockingReason: 'image', reason: 'ImagePullBackOff', givesCause: false },
  ],
  [/^BackOff$/, /Back-off restarting/, { blockingReason: 'crash', reason: 'CrashLoopBackOff', givesCause: false }],
  [/^Failed$/, /Error: /, { blockingReason: 'config', reason: 'CreateContainerConfigError', givesCause: true }],
  [
    /^FailedMount$/,
    /Unable to (?:attach or )?mount volumes.*(?:timed out|deadline exceeded)/,
    { blockingReason: 'volume', givesCause: false },
  ],
  [/^Failed(?:Mount|AttachVolume|MapVolume)$/, /^/, { blockingReason: 'volume', givesCause: true }],
  [/^(?:FailedCreatePodSandBox|NetworkNotReady)$/, /^/, { blockingReason: 'sandbox', givesCause: true }],
  [
    /^Unhealthy$/,
    /(?:Readiness|Startup) probe/,
    { blockingReason: 'readiness', reason: 'ContainersNotReady', givesCause: true },
  ],
  [/^(?:Scheduled|Started|Killing)$/, /^/, { blockingReason: null, givesCause: false }],
];

export function classifyPodEvent(event: Pick<ClusterEvent, 'reason' | 'message'>): PodEventClassification | null {
  const match = POD_EVENT_PATTERNS.find(
    ([reason, message]) => reason.test(event.reason) && message.test(event.message),
  );
  return match?.[2] ?? null;
}

/** Returns the container name in a back-off Event, which kubelets include since 1.26. */
export function parseBackOffContainer(message: string): string | null {
  return /failed container ([\w-]+) in pod/.exec(message)?.[1] ?? null;
}
