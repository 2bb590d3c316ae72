import type { Interned } from './dictionary.ts';
import type { RequestTable } from './table.ts';

/** Rows grouped by one interned column, without allocating an array or object per group. */
export class RowGroups {
  /** The ids that have rows, in the order of their first rows. */
  readonly ids: number[] = [];
  readonly #starts: Uint32Array;
  readonly #rows: Uint32Array;

  /** Groups `rows`, which must be ascending, or by default all rows of `table`. */
  constructor(table: RequestTable, column: keyof Interned, rows?: Uint32Array) {
    const ids = table.columns[column];
    const count = rows?.length ?? table.length;
    const sizes = new Uint32Array(table.getDistinctValues(column).length);
    for (let index = 0; index < count; index++) {
      const id = ids[rows?.[index] ?? index] ?? 0;
      if (sizes[id] === 0) this.ids.push(id);
      sizes[id] = (sizes[id] ?? 0) + 1;
    }
    const starts = new Uint32Array(sizes.length + 1);
    for (let id = 0; id < sizes.length; id++) starts[id + 1] = (starts[id] ?? 0) + (sizes[id] ?? 0);
    const nextPositions = starts.slice();
    const groupedRows = new Uint32Array(count);
    for (let index = 0; index < count; index++) {
      const row = rows?.[index] ?? index;
      const id = ids[row] ?? 0;
      const position = nextPositions[id] ?? 0;
      groupedRows[position] = row;
      nextPositions[id] = position + 1;
    }
    this.#starts = starts;
    this.#rows = groupedRows;
  }

  getSize(id: number): number {
    return (this.#starts[id + 1] ?? 0) - (this.#starts[id] ?? 0);
  }

  /** Returns the rows of group `id` in time order. */
  getRows(id: number): Uint32Array {
    return this.#rows.subarray(this.#starts[id], this.#starts[id + 1]);
  }
}
