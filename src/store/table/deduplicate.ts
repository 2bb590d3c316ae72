/** Deduplicates requests across stages, duplicate logs and servers. */
import { isAggregated } from '../../kubernetes/aggregated-apis.ts';
import { getSourceId } from '../../kubernetes/source.ts';
import { compareStrings } from '../../util/format-text.ts';
import { MINUTE } from '../../util/time.ts';
import { compareAuditIds } from './audit-id.ts';
import type { Columns } from './columns.ts';
import { RequestRow, type RowStore } from './row.ts';

const BUCKET_COUNT = 1 << 15;
const MAX_INSERTION_SORT_COUNT = 16;

/**
 * Of the rows with the same audit ID and received time, keeps the last stage. `order` lists rows by received time and
 * is overwritten. Ties are ordered deterministically by row content.
 */
export function deduplicateRequests(store: RowStore, order: Uint32Array, keepStages: boolean): Uint32Array {
  const { columns } = store;
  const { received } = columns;
  const getStage = (row: number) => new RequestRow(store, row).call.stage;
  const compareRows = (a: number, b: number) =>
    compareAuditIds(columns, a, b) || compareByPreference(new RequestRow(store, a), new RequestRow(store, b));
  let retainedCount = 0;
  for (let start = 0, end = 1; start < order.length; start = end++) {
    const time = received[order[start] ?? 0];
    while (end < order.length && received[order[end] ?? 0] === time) end++;
    if (end - start === 1) {
      order[retainedCount++] = order[start] ?? 0;
      continue;
    }
    sortTies(order, start, end, compareRows);
    for (let position = start, previous = -1; position < end; position++) {
      const row = order[position] ?? 0;
      const isNew = previous < 0 || compareAuditIds(columns, previous, row) !== 0;
      if (isNew || (keepStages && getStage(previous) !== getStage(row))) order[retainedCount++] = row;
      previous = row;
    }
  }
  return order.subarray(0, retainedCount);
}

/** Most ties are the two or three events of one request, for which insertion sort is faster than the built-in sort. */
function sortTies(order: Uint32Array, start: number, end: number, compare: (a: number, b: number) => number): void {
  if (end - start > MAX_INSERTION_SORT_COUNT) order.subarray(start, end).sort(compare);
  else
    for (let next = start + 1; next < end; next++) {
      const row = order[next] ?? 0;
      let position = next;
      for (; position > start && compare(order[position - 1] ?? 0, row) > 0; position--)
        order[position] = order[position - 1] ?? 0;
      order[position] = row;
    }
}

function compareByPreference(a: RequestRow, b: RequestRow): number {
  const getStageRank = ({ call }: RequestRow) =>
    call.stage === 'RequestReceived' ? 0 : call.stage === 'ResponseStarted' ? 1 : 2;
  return (
    getStageRank(b) - getStageRank(a) ||
    Number(b.source.node !== null) - Number(a.source.node !== null) ||
    (a.source === b.source ? a.line - b.line : compareStrings(getSourceId(a.source), getSourceId(b.source)))
  );
}

/**
 * An aggregated server logs a request again, with the same audit ID and its own clock. Keeps the kube-apiserver's row,
 * which has the real client, and copies to it what only the inner server logged: the name, the response and the bodies.
 */
export function mergeForwardedRequests(store: RowStore, order: Uint32Array): Uint32Array {
  const { columns, dictionaries } = store;
  const mayBeAggregated = Uint8Array.from(dictionaries.object.values, (object) =>
    Number(isAggregated(object?.group ?? '') !== false),
  );
  // A hash table keyed by the audit ID's low bits, with each bucket's latest row first. A link is a row plus 1.
  const bucketHeads = new Uint32Array(BUCKET_COUNT);
  const previousLinks = new Uint32Array(columns.line.length);
  const droppedRows = new Set<number>();
  for (let position = 0; position < order.length; position++) {
    const row = order[position] ?? 0;
    if (mayBeAggregated[columns.object[row] ?? 0] === 0) continue;
    const bucket = ((columns.id0[row] ?? 0) ^ (columns.id3[row] ?? 0)) & (BUCKET_COUNT - 1);
    const otherRow = findLatestWithSameId(columns, row, bucketHeads[bucket] ?? 0, previousLinks);
    const pair = otherRow < 0 ? null : matchForwardedPair(new RequestRow(store, otherRow), new RequestRow(store, row));
    if (pair === null) {
      previousLinks[row] = bucketHeads[bucket] ?? 0;
      bucketHeads[bucket] = row + 1;
      continue;
    }
    const [outer, inner] = pair;
    for (const column of [columns.object, columns.version]) column[outer.row] = column[inner.row] ?? 0;
    if (outer.outcome.code === inner.outcome.code) columns.outcome[outer.row] = columns.outcome[inner.row] ?? 0;
    if (inner.bodies() !== null) columns.texts[outer.row] = columns.texts[inner.row] ?? 0;
    droppedRows.add(inner.row);
  }
  return droppedRows.size === 0 ? order : order.filter((row) => !droppedRows.has(row));
}

/** Returns the bucket's latest row with the audit ID of `row` and received within the previous minute, or -1. */
function findLatestWithSameId(columns: Columns, row: number, link: number, previousLinks: Uint32Array): number {
  const minTime = (columns.received[row] ?? 0) - MINUTE;
  for (let other = link - 1; other >= 0; other = (previousLinks[other] ?? 0) - 1) {
    if ((columns.received[other] ?? 0) < minTime) break;
    if (compareAuditIds(columns, other, row) === 0) return other;
  }
  return -1;
}

/** Returns the outer and inner row if both are one request. A client can reuse an audit ID, so that is not enough. */
function matchForwardedPair(first: RequestRow, second: RequestRow): [RequestRow, RequestRow] | null {
  if (first.call.verb !== second.call.verb || first.object?.resource !== second.object?.resource) return null;
  const isInner = ({ source }: RequestRow) => (source.server ?? 'kube-apiserver') !== 'kube-apiserver';
  if (isInner(first) !== isInner(second)) return isInner(first) ? [second, first] : [first, second];
  return second.received !== first.received && second.completed <= first.completed ? [first, second] : null;
}
