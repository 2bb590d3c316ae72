/** The dimensions by which requests can be grouped. */

import { formatQualifiedName, formatResourceType, type ObjectKey } from '../kubernetes/object.ts';
import type { IdColumn } from '../store/table/columns.ts';
import type { Interned } from '../store/table/dictionary.ts';
import type { RequestTable } from '../store/table/table.ts';
import { MINUTE, toIso } from '../util/time.ts';
import type { Dimension } from './top-options.ts';

export type DimensionValue = string | number | null;

/** Dictionary encoding of a dimension: its distinct values, and each row's index into `values`. */
export interface DimensionEncoding {
  values: DimensionValue[];
  getCode(row: number): number;
}

export function encodeDimension(requests: RequestTable, dimension: Exclude<Dimension, 'group'>): DimensionEncoding {
  const codes = new Map<DimensionValue, number>();
  const encodeColumn = <Column extends keyof Interned>(
    column: Column,
    getValue: (value: Interned[Column]) => DimensionValue,
  ) => {
    const codesById = Uint32Array.from(requests.getDistinctValues(column), (value) =>
      codes.getOrInsertComputed(getValue(value), () => codes.size),
    );
    const ids: IdColumn = requests.columns[column];
    return (row: number) => codesById[ids[row] ?? 0] ?? 0;
  };
  // A non-resource request is grouped by its path.
  const encodeTarget = (getName: (object: ObjectKey) => string) => {
    const getObjectCode = encodeColumn('object', (object) => object && getName(object));
    const getPathCode = encodeColumn('call', ({ path }) => path);
    const nullCode = codes.get(null);
    return (row: number) => (getObjectCode(row) === nullCode ? getPathCode(row) : getObjectCode(row));
  };
  const encoders: Record<typeof dimension, () => DimensionEncoding['getCode']> = {
    user: () => encodeColumn('actor', ({ user }) => user),
    pod: () => encodeColumn('actor', ({ pod }) => pod),
    useragent: () => encodeColumn('actor', ({ userAgent }) => userAgent),
    verb: () => encodeColumn('call', ({ verb }) => verb),
    resource: () => encodeTarget(formatResourceType),
    subresource: () => encodeColumn('call', ({ subresource }) => subresource),
    namespace: () => encodeColumn('object', (object) => object?.namespace ?? ''),
    object: () => encodeTarget(formatQualifiedName),
    httpstatus: () => encodeColumn('outcome', ({ code }) => code),
    node: () => encodeColumn('source', ({ node }) => node),
    sourceip: () => encodeColumn('actor', ({ ip }) => ip),
    minute: () => {
      const { received } = requests.columns;
      const codesByRow = new Uint32Array(requests.length);
      for (let row = 0; row < requests.length;) {
        const start = Math.floor((received[row] ?? 0) / MINUTE) * MINUTE;
        const end = requests.findFirstRowAt(start + MINUTE);
        const code = codes.getOrInsertComputed(`${toIso(start).slice(0, 16)}Z`, () => codes.size);
        codesByRow.fill(code, row, end);
        row = end;
      }
      return (row) => codesByRow[row] ?? 0;
    },
  };
  const getCode = encoders[dimension]();
  return { values: [...codes.keys()], getCode };
}
