import type { RowBatch } from './batch.ts';
import {
  type ColumnLayout,
  type Columns,
  computeLayoutBytes,
  copyRows,
  createColumns,
  createColumnViews,
  ID_COLUMNS,
  type IdColumn,
  type IdColumnName,
} from './columns.ts';
import { createDictionaries, INTERNED_COLUMNS, type Interned } from './dictionary.ts';
import type { RowStore } from './row.ts';
import { StringPool } from './string-pool.ts';

const GROWTH_FACTOR = 4;
const SMALL_TABLE_ROW_COUNT = 1 << 14;
/** Untouched memory is not committed, so beyond `SMALL_TABLE_ROW_COUNT` this many rows are allocated at once. */
const PAGE_ROW_COUNT = 1 << 20;

/** Appends every thread's batches to one set of columns, translating thread-local ids to shared ids. */
export class BatchMerger implements RowStore {
  columns = createColumns(0);
  texts = new StringPool();
  /** The number of rows in `columns`, which until `finish` holds only the latest rows. */
  count = 0;
  readonly dictionaries = createDictionaries();
  readonly #sharedIds = new Map<string, number[]>();
  readonly #pages: (ColumnLayout & { buffer: ArrayBuffer })[] = [];
  readonly #pageRows: number;

  constructor(pageRows = PAGE_ROW_COUNT) {
    this.#pageRows = pageRows;
  }

  get bytes(): number {
    const layouts = [...this.#pages, { capacity: this.count }];
    return layouts.reduce((sum, layout) => sum + computeLayoutBytes(layout), this.texts.bytes);
  }

  add(thread: number, batch: RowBatch): void {
    const incoming = createColumnViews(batch.columns, { capacity: batch.count });
    for (const column of INTERNED_COLUMNS) this.#translateIds(thread, column, batch, incoming[column]);
    if (batch.texts.ends.length > 0) this.#addStrings(batch, incoming);
    if (this.count + batch.count > this.columns.line.length) this.#ensureCapacity(batch.count);
    copyRows(incoming, 0, batch.count, this.columns, this.count);
    this.count += batch.count;
  }

  /** Merges the paged rows back into `columns`. Each page is freed once copied, so that rows are never held twice. */
  finish(): void {
    if (this.#pages.length === 0) return;
    const count = this.#pages.reduce((sum, { capacity }) => sum + capacity, this.count);
    const mergedColumns = createColumns(count, this.#getUint16Columns());
    let targetRow = 0;
    for (const page of this.#pages.splice(0)) {
      copyRows(createColumnViews(page.buffer, page), 0, page.capacity, mergedColumns, targetRow);
      page.buffer.resize(0);
      targetRow += page.capacity;
    }
    copyRows(this.columns, 0, this.count, mergedColumns, targetRow);
    this.columns = mergedColumns;
    this.count = count;
  }

  /** Discards the rows, for a caller that streams them. */
  clear(): void {
    this.count = 0;
    this.texts = new StringPool();
  }

  /** Most columns have fewer than 65,536 distinct values, which saves a fifth of the memory. */
  #getUint16Columns(): IdColumnName[] {
    return ID_COLUMNS.filter(
      (name) => (name === 'texts' ? this.texts.count : this.dictionaries[name].values.length) < 2 ** 16,
    );
  }

  #ensureCapacity(additionalRowCount: number): void {
    if (this.columns.line.length >= this.#pageRows) this.#moveRowsToPage();
    const rowCount = this.count + additionalRowCount;
    if (rowCount <= this.columns.line.length) return;
    const capacity = rowCount > SMALL_TABLE_ROW_COUNT ? Math.max(rowCount, this.#pageRows) : rowCount * GROWTH_FACTOR;
    const grownColumns = createColumns(capacity);
    copyRows(this.columns, 0, this.count, grownColumns, 0);
    this.columns = grownColumns;
  }

  /** A resizable buffer is slower to read, but only it can be freed without waiting for garbage collection. */
  #moveRowsToPage(): void {
    const layout = { capacity: this.count, uint16Columns: this.#getUint16Columns() };
    const buffer = new ArrayBuffer(computeLayoutBytes(layout), { maxByteLength: computeLayoutBytes(layout) });
    copyRows(this.columns, 0, this.count, createColumnViews(buffer, layout), 0);
    this.#pages.push({ ...layout, buffer });
    this.count = 0;
  }

  #translateIds<Column extends keyof Interned>(thread: number, column: Column, batch: RowBatch, ids: IdColumn): void {
    const sharedIds = this.#sharedIds.getOrInsertComputed(`${thread} ${column}`, () => []);
    for (const value of batch.newValues[column]) sharedIds.push(this.dictionaries[column].add(value));
    for (let row = 0; row < ids.length; row++) ids[row] = sharedIds[ids[row] ?? 0] ?? 0;
  }

  #addStrings(batch: RowBatch, { texts }: Columns): void {
    const previousCount = this.texts.count;
    texts.set(texts.map((firstIndex) => (firstIndex === 0 ? 0 : firstIndex + previousCount)));
    this.texts.add(batch.texts);
  }
}
