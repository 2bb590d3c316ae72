import { findFirstIndex } from '../../util/collections.ts';
import { getSortedIndexes } from '../../util/sort.ts';
import type { Interval, Micros } from '../../util/time.ts';
import { type Columns, type IdColumn, reorderRows } from './columns.ts';
import { deduplicateRequests, mergeForwardedRequests } from './deduplicate.ts';
import type { Dictionaries, Interned } from './dictionary.ts';
import { RequestRow, type RowStore } from './row.ts';
import type { StringPool } from './string-pool.ts';

type ValuePredicate<Column extends keyof Interned> = (value: Interned[Column]) => boolean;

/** All requests in the input, deduplicated and sorted by received time. Row numbers are positions in that order. */
export class RequestTable implements RowStore {
  readonly length: number;
  readonly columns: Columns;
  readonly dictionaries: Dictionaries;
  readonly texts: StringPool;
  readonly #counts: Partial<Record<keyof Interned, Uint32Array>> = {};

  /** Sorts the first `count` rows of the store in place. With `keepStages`, a request has a row for each stage. */
  constructor(store: RowStore, count: number, keepStages = false) {
    const timeOrder = getSortedIndexes(store.columns.received.subarray(0, count));
    const order = mergeForwardedRequests(store, deduplicateRequests(store, timeOrder, keepStages));
    reorderRows(store.columns, order);
    this.length = order.length;
    this.columns = store.columns;
    this.dictionaries = store.dictionaries;
    this.texts = store.texts;
  }

  /** True if the objects that rules allocate for the rows should be garbage-collected early. */
  get isHuge(): boolean {
    return this.length > 4_000_000;
  }

  at(row: number): RequestRow {
    return new RequestRow(this, row);
  }

  *[Symbol.iterator](): Generator<RequestRow> {
    for (let row = 0; row < this.length; row++) yield this.at(row);
  }

  /** Returns the first row received at or after `time`, or `length` if there is none. */
  findFirstRowAt(time: Micros): number {
    return findFirstIndex(this.length, (row) => (this.columns.received[row] ?? 0) >= time);
  }

  *iterateReceivedIn({ from, to }: Interval): Generator<RequestRow> {
    for (let row = this.findFirstRowAt(from), end = this.findFirstRowAt(to + 1); row < end; row++) yield this.at(row);
  }

  /** Includes the values of requests that a filter excluded. Results must not depend on their order. */
  getDistinctValues<Column extends keyof Interned>(column: Column): readonly Interned[Column][] {
    return this.dictionaries[column].values;
  }

  /** Returns the rows whose `column` value matches `predicate`, which runs once per distinct value. */
  findRowIndexes<Column extends keyof Interned>(column: Column, predicate: ValuePredicate<Column>): Uint32Array {
    const matchesById = this.flagValues(column, predicate);
    if (!matchesById.includes(1)) return new Uint32Array();
    const count = this.#getValueCounts(column).reduce((sum, rows, id) => sum + rows * (matchesById[id] ?? 0), 0);
    return collectMatchingRows(this.columns[column], matchesById, count);
  }

  /** Returns, by the id of each distinct value of `column`, 1 if it matches `predicate` and otherwise 0. */
  flagValues<Column extends keyof Interned>(column: Column, predicate: ValuePredicate<Column>): Uint8Array {
    return new Uint8Array(this.getDistinctValues(column).map((value) => Number(predicate(value))));
  }

  /** For rare values; use `findRowIndexes` if millions of requests may match. */
  findRequests<Column extends keyof Interned>(column: Column, predicate: ValuePredicate<Column>): RequestRow[] {
    return this.getRequests(this.findRowIndexes(column, predicate));
  }

  getRequests(rows: Uint32Array): RequestRow[] {
    const requests: RequestRow[] = [];
    for (let index = 0; index < rows.length; index++) requests.push(this.at(rows[index] ?? 0));
    return requests;
  }

  /** Returns the number of rows for each value of `column`. */
  countBy<Column extends keyof Interned>(column: Column): Map<Interned[Column], number> {
    const counts = this.#getValueCounts(column);
    return new Map(this.getDistinctValues(column).flatMap((value, id) => (counts[id] ? [[value, counts[id]]] : [])));
  }

  #getValueCounts(column: keyof Interned): Uint32Array {
    const ids = this.columns[column].subarray(0, this.length);
    return (this.#counts[column] ??= countIds(ids, this.getDistinctValues(column).length));
  }
}

function countIds(ids: IdColumn, distinctCount: number): Uint32Array {
  const counts = new Uint32Array(distinctCount);
  for (let row = 0; row < ids.length; row++) counts[ids[row] ?? 0] = (counts[ids[row] ?? 0] ?? 0) + 1;
  return counts;
}

/** Returns the first `count` rows whose ids match. Branchless, since unordered ids would cause mispredictions. */
function collectMatchingRows(ids: IdColumn, matchesById: Uint8Array, count: number): Uint32Array {
  const rows = new Uint32Array(count);
  for (let row = 0, matchCount = 0; matchCount < count; row++) {
    rows[matchCount] = row;
    matchCount += matchesById[ids[row] ?? 0] ?? 0;
  }
  return rows;
}
