/** An object's status over time: rows for its relevant conditions, its phase, and its containers' last runs. */
import type { ClusterModel } from '../../../cluster/cluster-model.ts';
import { isUnhealthyStatus } from '../../../cluster/state/health.ts';
import { type Age, getAge } from '../../../cluster/state/health-issue.ts';
import { describeStatus, getStatusHistory, PHASE, type Transition } from '../../../cluster/state/history.ts';
import type { ObjectKey } from '../../../kubernetes/object.ts';
import type { ContainerStatus } from '../../../kubernetes/snapshot.ts';
import { formatDuration, pluralize } from '../../../util/format-text.ts';
import { type Micros, toDate } from '../../../util/time.ts';
import { createRow, type Row, type Span } from '../data.ts';

const MAX_ROW_COUNT = 8;

/** Rows that were ever unhealthy come first. Omits unchanged rows, and all healthy ones if `isBrief`. */
export function createConditionRows(cluster: ClusterModel, object: ObjectKey, isBrief: boolean): Row[] {
  const end = getAge(cluster, cluster.clock.collectedAt);
  const history = getStatusHistory(cluster, object).filter(({ time }) => toDate(time) !== null);
  const conditionRows = [...Map.groupBy(history, ({ type }) => type)].map(([type, transitions]) => {
    const spans = transitions.map((current, index) => createStatusSpan(object, current, transitions[index + 1], end));
    return createRow(type, { spans });
  });
  const containers = cluster.findSnapshot(object)?.podDetails?.containers ?? [];
  const allRows = [...conditionRows, ...containers.map((container) => createContainerRow(container, end.to))];
  const unhealthyRows = allRows.filter(({ spans }) => spans.some(({ state }) => state === 'bad'));
  const changedRows = allRows.filter((row) => row.spans.length > 1 && !unhealthyRows.includes(row));
  const rows = isBrief && unhealthyRows.length > 0 ? unhealthyRows : [...unhealthyRows, ...changedRows];
  return (rows.length > 0 ? rows : allRows.filter(({ spans }) => spans.length > 0))
    .slice(0, MAX_ROW_COUNT)
    .map((row) => (isBrief ? { ...row, label: object.name ?? object.resource, detail: row.label } : row));
}

function createStatusSpan(object: ObjectKey, transition: Transition, next: Transition | undefined, end: Age): Span {
  const { time: from, type, status } = transition;
  const to = Math.max(from, next?.time ?? end.to);
  const text = describeStatus(transition);
  if (next?.before && next.before !== status) {
    const label = `${status}, later ${next.before}`;
    return { from, to, state: 'unknown', label, text: `${text}. Nothing shows when it then became ${next.before}.` };
  }
  const isUnhealthy =
    isUnhealthyStatus(object, transition) ||
    (object.resource === 'pods' && type === 'PodScheduled' && status === 'False');
  if (!isUnhealthy)
    return { from, to, state: type === PHASE || status === 'True' ? 'term' : 'good', label: status, text };
  const label = `${status} for ${next || end.isExact ? '' : 'at least '}${formatDuration(to - from)}`;
  return { from, to, state: 'bad', label, text };
}

/** A pod's status records only the last terminated run and the current state. */
function createContainerRow(container: ContainerStatus, end: Micros): Row {
  const { name, restarts, lastExit, started, running, waiting, waitingMessage } = container;
  const spans: Span[] = [];
  const addSpan = (from: Micros | null, to: Micros, state: Span['state'], label: string, message: string | null) => {
    const text = `${name}: ${label}${message ? `: ${message}` : ''}`;
    if (from !== null) spans.push({ from, to: Math.max(from, to), state, label, text });
  };
  if (lastExit?.finished) {
    const { code, reason, message, finished } = lastExit;
    const label = `ran until exit ${code ?? 'with an unknown code'}${reason ? ` (${reason})` : ''}`;
    addSpan(toDate(lastExit.started ?? finished), finished, code === 0 ? 'good' : 'bad', label, message);
  }
  if (running) addSpan(toDate(started), end, 'good', 'running', null);
  else if (waiting !== null) addSpan(toDate(lastExit?.finished), end, 'waiting', waiting, waitingMessage);
  return createRow(`container ${name}`, { detail: restarts > 0 ? pluralize(restarts, 'restart') : '', spans });
}
