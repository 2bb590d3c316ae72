import { UNBOUNDED_PERIOD } from '../../filter/period.ts';
import { createRequestPredicate, type RequestFilter, splitFilterByColumn } from '../../filter/requests.ts';
import { findFirstIndex } from '../../util/collections.ts';
import { RowPredicate } from './row-predicate.ts';
import type { RequestTable } from './table.ts';

/** Returns the indexes of the rows that match `filter`, in time order. */
export function findMatchingRows(requests: RequestTable, filter: RequestFilter, candidates?: Uint32Array): Uint32Array {
  const { period = UNBOUNDED_PERIOD, stages } = filter;
  const [start, end] = period.daily
    ? [0, requests.length]
    : [requests.findFirstRowAt(period.from), requests.findFirstRowAt(period.to + 1)];
  const predicates = splitFilterByColumn({ ...filter, period: period.daily ? period : undefined }).map(
    ([column, columnFilter]) => new RowPredicate(createRequestPredicate({ ...columnFilter, stages }), column),
  );
  const candidateRows = candidates?.slice(findLowerBound(candidates, start), findLowerBound(candidates, end));
  const rows = candidateRows
    ? RowPredicate.filterRows(predicates, requests, candidateRows)
    : RowPredicate.filterRange(predicates, requests, start, new Uint32Array(Math.max(end - start, 0)));
  // Copy the result to release the capacity reserved for non-matching rows.
  return predicates.length === 0 ? rows : rows.slice();
}

const findLowerBound = (rows: Uint32Array, row: number) =>
  findFirstIndex(rows.length, (index) => (rows[index] ?? 0) >= row);
