/** Infers the state of a pod, a node, an operator or a Subscription from a pasted message that describes it. */
import { toResourceName } from '../../kubernetes/kinds.ts';
import { UNNAMED } from '../../kubernetes/snapshot.ts';
import type { JsonObject } from '../../util/json.ts';
import type { ParseContext } from '../context.ts';
import type { PastedLine } from '../line.ts';
import { Age } from '../objects/fields.ts';
import { readObject } from '../objects/read.ts';
import { toSnapshot } from '../objects/snapshot.ts';

interface QuotedObject {
  kind: string;
  group: string;
  namespace?: string | undefined;
  name: string;
  conditions: JsonObject[];
  line: number;
}

const MAX_LINE_LENGTH = 8192;
/** In a longer log, a message about a pod or an operator is likely to be outdated. */
const MAX_LINE_COUNT = 300;

/** An object or Event that is itself in the paste takes precedence over a quotation of it. */
export function readQuotedState(paste: readonly PastedLine[], { sink, options, source }: ParseContext): void {
  if (paste.length > MAX_LINE_COUNT || !options.objects) return;
  const lines = paste.filter(({ text }) => text.length <= MAX_LINE_LENGTH);
  const pastedResources = new Set(sink.resources);
  for (const { text, lineNumber } of pastedResources.has('events') || pastedResources.has('pods') ? [] : lines) {
    // The log reader has already created an Event for a recorder's line.
    const event = /ObjectReference\{|"Event occurred"/.test(text) ? null : parsePodEvent(unescapeQuotes(text));
    if (event !== null) readObject(event, source, lineNumber, sink, options);
  }
  const quotedObjects = [...findQuotedNode(lines), ...findQuotedOperators(lines), ...findQuotedSubscription(lines)];
  for (const { kind, group, namespace = '', name, conditions, line } of quotedObjects) {
    const object = { group, resource: toResourceName(kind), namespace, name };
    if (pastedResources.has(object.resource)) continue;
    const snapshot = toSnapshot({ status: { conditions } }, { source, line, object, kind });
    sink.emit({ type: 'snapshot', value: { ...snapshot, isQuoted: true } });
  }
}

function unescapeQuotes(text: string): string {
  return text.replace(/\\{1,8}"/g, '"');
}

/** Scheduler and kubelet messages, each with the reason of its Event. */
const POD_MESSAGE_PATTERNS: [RegExp, string][] = [
  [/\b0\/\d+ nodes (?:are )?available: \S.*/, 'FailedScheduling'],
  [/MountVolume\.\w+ failed for volume ".*|Unable to (?:attach or )?mount volumes(?::| for pod ").*/, 'FailedMount'],
  [/AttachVolume\.Attach failed for volume ".*|Multi-Attach error for volume ".*/, 'FailedAttachVolume'],
  [/Failed (?:to )?create pod sandbox: \S.*|failed to "CreatePodSandbox" for ".*/, 'FailedCreatePodSandBox'],
  [/Failed to pull image ".*/, 'Failed'],
  [/Back-off pulling image "[^"]+"/, 'BackOff'],
];
/** In the kubelet's log, the message includes the back-off duration. */
const CRASH_LOOP_PATTERN = /[Bb]ack-off \w+ restarting failed container=([\w-]+) pod=([\w.-]+)_([\w-]+)\(/;
const POD_KEY_PATTERN = /\bpod="([a-z\d-]+)\/([\w.-]+)"|"([a-z\d.-]+)_([a-z\d-]+)\([\da-f-]{32,36}\)"/;

function parsePodEvent(text: string): JsonObject | null {
  const [, container, podName, podNamespace] = CRASH_LOOP_PATTERN.exec(text) ?? [];
  if (container !== undefined) {
    const message = `Back-off restarting failed container ${container} in pod ${podName}`;
    return createPodEvent('BackOff', message, podNamespace, podName);
  }
  const [, namespace, name, oldName, oldNamespace] = POD_KEY_PATTERN.exec(text) ?? [];
  for (const [pattern, reason] of POD_MESSAGE_PATTERNS) {
    const message = pattern.exec(text)?.[0].replace(/(?:`|" pod(?:UID)?=).*/, '');
    if (message !== undefined) return createPodEvent(reason, message, namespace ?? oldNamespace, name ?? oldName);
  }
  return null;
}

function createPodEvent(reason: string, message: string, namespace?: string, name?: string): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${name} ${message}`, namespace },
    involvedObject: { kind: 'Pod', namespace, name },
    type: 'Warning',
    reason,
    message,
    lastTimestamp: new Age(0),
  };
}

/** Matches what OpenShift's installer and its tests print for each operator on failure. */
const OPERATOR_CONDITION_PATTERN = /Cluster operator ([a-z\d-]+) (\w+) is (True|False|Unknown) with (\S*?): (.*)/;

function findQuotedOperators(lines: readonly PastedLine[]): QuotedObject[] {
  const operators = new Map<string, QuotedObject>();
  for (const { text, lineNumber: line } of lines) {
    const [, name, type, status, reason, rest = ''] = OPERATOR_CONDITION_PATTERN.exec(text) ?? [];
    if (name === undefined) continue;
    const message = text.includes(' msg="') ? unescapeQuotes(rest.replace(/"$/, '')) : rest;
    const newOperator = { kind: 'ClusterOperator', group: 'config.openshift.io', name, conditions: [], line };
    const operator = operators.getOrInsert(name, newOperator);
    const otherConditions = operator.conditions.filter((condition) => condition.type !== type);
    operator.conditions = [...otherConditions, { type, status, reason, message }];
  }
  return [...operators.values()];
}

/** Matches the kubelet's log line, or a row of `describe node` without its table. */
const NODE_CONDITION_PATTERN =
  /Node became not ready.*?Reason\W{1,4}(\w+)\W{1,4}[Mm]essage\W{1,3}(.*?)[}"]*$|^\W{0,9}Ready +(?:False|Unknown) .{60,90}?(Kubelet\w+|NodeStatus\w+) +(.*)/i;
/** The kubelet reports its node NotReady as long as it has one of these errors. */
const RUNTIME_ERROR_PATTERN =
  /PLEG is not healthy: pleg was last seen active \S+ ago; threshold is \w+|(?<=pod synchronization.{1,9})container runtime is down|[Cc]ontainer runtime network not ready\W.{0,20}NetworkReady=false[^"`]*/;
const NODE_NAME_PATTERN = /\bnode="([\w.-]+)"|event message for node ([\w.-]+)/;
const JOURNAL_HOST_PATTERN = /\d\d:\d\d:\d\d\S{0,13} ([\w.-]+) (?:kubelet|kubenswrapper|hyperkube|k3s)\b/;
const NODE_RECOVERED_PATTERN =
  /Recording NodeReady event|event="NodeReady"|Fast updating node status as it just became ready/;

/** Ignores the lines before the last one that shows the node ready again. */
function findQuotedNode(allLines: readonly PastedLine[]): QuotedObject[] {
  const lines = allLines.slice(allLines.findLastIndex(({ text }) => NODE_RECOVERED_PATTERN.test(text)) + 1);
  const findLastMatch = (pattern: RegExp) => lines.findLast(({ text }) => pattern.test(text));
  const line = findLastMatch(NODE_CONDITION_PATTERN) ?? findLastMatch(RUNTIME_ERROR_PATTERN);
  if (line === undefined) return [];
  const runtimeError = RUNTIME_ERROR_PATTERN.exec(line.text)?.[0];
  const [reason = 'KubeletNotReady', message = runtimeError] = getCaptureGroups(NODE_CONDITION_PATTERN, line.text);
  const names = new Set(allLines.flatMap(({ text }) => getCaptureGroups(NODE_NAME_PATTERN, text)));
  const [name = UNNAMED] = names.size === 1 ? names : getCaptureGroups(JOURNAL_HOST_PATTERN, line.text);
  const status = reason.startsWith('NodeStatus') ? 'Unknown' : 'False';
  const conditions = [{ type: 'Ready', status, reason, message }];
  return [{ kind: 'Node', group: '', name, conditions, line: line.lineNumber }];
}

/** OLM's resolver reports these errors in its log, in an Event about the namespace, and on each Subscription there. */
const RESOLUTION_FAILURE_PATTERN =
  /(?:constraints not satisfiable: |failed to populate resolver cache from source )\S.*/;
const SUBSCRIPTION_PATTERN = /\bsubscription ([a-z\d][\w.-]*) (?:exists|requires)\b/;
const RESOLVED_NAMESPACE_PATTERN = /Kind:"Namespace", Namespace:"", Name:"([a-z\d-]+)"|\bsync "([a-z\d-]+)" failed/;

function findQuotedSubscription(lines: readonly PastedLine[]): QuotedObject[] {
  const line = lines.findLast(({ text }) => RESOLUTION_FAILURE_PATTERN.test(text));
  if (line === undefined) return [];
  const text = unescapeQuotes(line.text);
  const message = RESOLUTION_FAILURE_PATTERN.exec(text)?.[0].replace(/["'`],?(?: \w+=.*)?\s*$/, '');
  const [name = UNNAMED] = getCaptureGroups(SUBSCRIPTION_PATTERN, text);
  const [namespace] = getCaptureGroups(RESOLVED_NAMESPACE_PATTERN, text);
  const conditions = [{ type: 'ResolutionFailed', status: 'True', message }];
  return [{ kind: 'Subscription', group: 'operators.coreos.com', namespace, name, conditions, line: line.lineNumber }];
}

/** Returns the non-empty capture groups of the match, whichever alternative matched. */
function getCaptureGroups(pattern: RegExp, text: string): string[] {
  return pattern.exec(text)?.slice(1).filter(Boolean) ?? [];
}
