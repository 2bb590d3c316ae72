/** A condition change reported by an Event. */
import { tryParseJson } from '../util/json.ts';
import type { ClusterEvent } from './cluster-event.ts';

export interface StatusChange {
  /** Null for the Event's own object. An operator records its ClusterOperator's changes on its Deployment. */
  operator: string | null;
  type: string;
  before: string | null;
  status: string;
  message: string | null;
}

const OPERATOR_STATUS_PATTERN = /^Status for (?:clusteroperator\/|operator )([\w.-]+) changed: /;
/** Matches an item of library-go's `GetStatusDiff`, or a quoted string to skip, since a message can quote items. */
const CONDITION_CHANGE_PATTERN =
  /(\w{1,80}) (?:changed from (\w+) to|set to) (True|False|Unknown) \(("(?:[^"\\]|\\.)*"?)|"(?:[^"\\]|\\.)*"?/g;

const NODE_CONDITIONS_BY_REASON = new Map<string, [type: string, status: string]>([
  ['NodeReady', ['Ready', 'True']],
  ['NodeNotReady', ['Ready', 'False']],
  ['NodeHasDiskPressure', ['DiskPressure', 'True']],
  ['NodeHasNoDiskPressure', ['DiskPressure', 'False']],
  ['NodeHasInsufficientMemory', ['MemoryPressure', 'True']],
  ['NodeHasSufficientMemory', ['MemoryPressure', 'False']],
  ['NodeHasInsufficientPID', ['PIDPressure', 'True']],
  ['NodeHasSufficientPID', ['PIDPressure', 'False']],
]);

export const STATUS_CHANGE_REASONS = new Set(['OperatorStatusChanged', ...NODE_CONDITIONS_BY_REASON.keys()]);

export function parseStatusChanges({ reason, message }: Pick<ClusterEvent, 'reason' | 'message'>): StatusChange[] {
  const [type, status] = NODE_CONDITIONS_BY_REASON.get(reason) ?? [];
  // The node controller also emits NodeNotReady for each of the node's pods, with a different message.
  if (type && status)
    return message.includes('status is now') ? [{ operator: null, type, before: null, status, message: null }] : [];
  const [, operator] = (reason === 'OperatorStatusChanged' && OPERATOR_STATUS_PATTERN.exec(message)) || [];
  if (operator === undefined) return [];
  return [...message.matchAll(CONDITION_CHANGE_PATTERN)].flatMap(([, conditionType, before = null, to, quoted = '']) =>
    conditionType && to
      ? { operator, type: conditionType, before, status: to, message: unquoteMessage(quoted) || null }
      : [],
  );
}

/** Handles a missing closing quote, since long Event messages are truncated. */
function unquoteMessage(quoted: string): string {
  const parsed = tryParseJson(quoted);
  return typeof parsed === 'string' ? parsed : quoted.slice(1).replace(/"$/, '');
}
