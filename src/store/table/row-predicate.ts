import type { Request } from '../../kubernetes/request.ts';
import type { Interned } from './dictionary.ts';
import type { RowStore } from './row.ts';

type RowSource = RowStore & { at(row: number): Request };

const [FAILS, PASSES] = [1, 2];

/** A predicate over many rows. If it reads only one interned `column`, it runs once per distinct value. */
export class RowPredicate {
  readonly matches: (request: Request) => boolean;
  readonly #column: keyof Interned | null;
  #cachedResults = new Uint8Array();

  constructor(matches: (request: Request) => boolean, column: keyof Interned | null) {
    this.matches = matches;
    this.#column = column;
  }

  /** Tests `output.length` rows from `firstRow`, and writes those that match every predicate into `output`. */
  static filterRange(
    predicates: readonly RowPredicate[],
    store: RowSource,
    firstRow: number,
    output: Uint32Array,
  ): Uint32Array {
    const [firstPredicate, ...others] = predicates;
    // The first predicate generates the row numbers itself, which avoids writing them all to `output`.
    if (firstPredicate !== undefined)
      return RowPredicate.filterRows(others, store, firstPredicate.#applyFilter(store, output, firstRow));
    for (let index = 0; index < output.length; index++) output[index] = firstRow + index;
    return output;
  }

  /** Filters `rows` in place, keeping those that match every predicate. */
  static filterRows(predicates: readonly RowPredicate[], store: RowSource, rows: Uint32Array): Uint32Array {
    return predicates.reduce((remainingRows, predicate) => predicate.#applyFilter(store, remainingRows, null), rows);
  }

  /** Tests consecutive rows from `firstRow`, or if that is null, the rows listed in `rows`. */
  #applyFilter(store: RowSource, rows: Uint32Array, firstRow: number | null): Uint32Array {
    const column = this.#column;
    const [ids, values] = column ? [store.columns[column], store.dictionaries[column].values] : [null, []];
    const cachedResults = this.#getResultCache(values.length);
    let matchCount = 0;
    for (let index = 0; index < rows.length; index++) {
      const row = firstRow === null ? (rows[index] ?? 0) : firstRow + index;
      const id = ids?.[row] ?? 0;
      let result = cachedResults[id];
      if (!result) {
        result = this.matches(store.at(row)) ? PASSES : FAILS;
        // A non-resource request is matched by its path, which is not in its object, so its result is not cached.
        if (values[id]) cachedResults[id] = result;
      }
      // Branchless, since the CPU would often mispredict this branch.
      rows[matchCount] = row;
      matchCount += result - FAILS;
    }
    return rows.subarray(0, matchCount);
  }

  #getResultCache(valueCount: number): Uint8Array {
    if (valueCount > this.#cachedResults.length) {
      const grownResults = new Uint8Array(2 * valueCount);
      grownResults.set(this.#cachedResults);
      this.#cachedResults = grownResults;
    }
    return this.#cachedResults;
  }
}
