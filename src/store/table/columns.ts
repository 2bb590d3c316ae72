import { INTERNED_COLUMNS } from './dictionary.ts';

/** `version` is the resourceVersion when that is a plain number, else 0. */
const FLOAT64_COLUMNS = ['received', 'completed', 'version'] as const;

/** `id0` to `id3` hold the audit ID. */
const UINT32_COLUMNS = ['id0', 'id1', 'id2', 'id3', 'line'] as const;

/** `texts` is 0, or 1 plus the index of the row's first string. */
export const ID_COLUMNS = ['texts', ...INTERNED_COLUMNS] as const;
export type IdColumnName = (typeof ID_COLUMNS)[number];
export type IdColumn = Uint16Array | Uint32Array;

export const COLUMN_NAMES = [...FLOAT64_COLUMNS, ...UINT32_COLUMNS, ...ID_COLUMNS] as const;

export type Columns = Record<(typeof FLOAT64_COLUMNS)[number], Float64Array> &
  Record<(typeof UINT32_COLUMNS)[number], Uint32Array> &
  Record<IdColumnName, IdColumn>;

/** The row capacity, and the id columns that use 16 bits instead of 32. */
export interface ColumnLayout {
  capacity: number;
  uint16Columns?: readonly IdColumnName[];
}

export function computeLayoutBytes({ capacity, uint16Columns = [] }: ColumnLayout): number {
  const rowBytes = FLOAT64_COLUMNS.length * 8 + (UINT32_COLUMNS.length + ID_COLUMNS.length) * 4;
  return capacity * rowBytes - uint16Columns.length * (capacity >> 1) * 4;
}

/** Lays out all columns in one `buffer`, so that a single transfer moves them to another thread. */
export function createColumnViews(buffer: ArrayBufferLike, { capacity, uint16Columns = [] }: ColumnLayout): Columns {
  let offset = 0;
  const allocateBytes = (bytes: number) => (offset += bytes) - bytes;
  const createFloat64Column = () => new Float64Array(buffer, allocateBytes(8 * capacity), capacity);
  const createUint32Column = () => new Uint32Array(buffer, allocateBytes(4 * capacity), capacity);
  const createIdColumn = (name: IdColumnName) =>
    uint16Columns.includes(name)
      ? new Uint16Array(buffer, allocateBytes(4 * Math.ceil(capacity / 2)), capacity)
      : createUint32Column();
  return {
    received: createFloat64Column(),
    completed: createFloat64Column(),
    version: createFloat64Column(),
    id0: createUint32Column(),
    id1: createUint32Column(),
    id2: createUint32Column(),
    id3: createUint32Column(),
    line: createUint32Column(),
    texts: createIdColumn('texts'),
    source: createIdColumn('source'),
    actor: createIdColumn('actor'),
    object: createIdColumn('object'),
    call: createIdColumn('call'),
    outcome: createIdColumn('outcome'),
    annotations: createIdColumn('annotations'),
  };
}

export function createColumns(capacity: number, uint16Columns: readonly IdColumnName[] = []): Columns {
  const layout = { capacity, uint16Columns };
  return createColumnViews(new ArrayBuffer(computeLayoutBytes(layout)), layout);
}

export function copyRows(from: Columns, start: number, end: number, to: Columns, targetRow: number): void {
  if (end - start >= MIN_BULK_COPY_ROW_COUNT)
    for (const name of COLUMN_NAMES) to[name].set(from[name].subarray(start, end), targetRow);
  else for (let row = start; row < end; row++) copyRow(from, row, to, targetRow + row - start);
}

/** Fewer rows, such as an envelope's single events, are copied faster one by one than through column views. */
const MIN_BULK_COPY_ROW_COUNT = 32;

function copyRow(from: Columns, row: number, to: Columns, targetRow: number): void {
  to.received[targetRow] = from.received[row] ?? 0;
  to.completed[targetRow] = from.completed[row] ?? 0;
  to.version[targetRow] = from.version[row] ?? 0;
  to.id0[targetRow] = from.id0[row] ?? 0;
  to.id1[targetRow] = from.id1[row] ?? 0;
  to.id2[targetRow] = from.id2[row] ?? 0;
  to.id3[targetRow] = from.id3[row] ?? 0;
  to.line[targetRow] = from.line[row] ?? 0;
  to.texts[targetRow] = from.texts[row] ?? 0;
  to.source[targetRow] = from.source[row] ?? 0;
  to.actor[targetRow] = from.actor[row] ?? 0;
  to.object[targetRow] = from.object[row] ?? 0;
  to.call[targetRow] = from.call[row] ?? 0;
  to.outcome[targetRow] = from.outcome[row] ?? 0;
  to.annotations[targetRow] = from.annotations[row] ?? 0;
}

/** Reorders the rows so that row `i` is the old row `order[i]`, one column at a time to save memory. */
export function reorderRows(columns: Columns, order: Uint32Array): void {
  const float64Buffer = new Float64Array(order.length);
  const uint32Buffer = new Uint32Array(float64Buffer.buffer, 0, order.length);
  for (const name of COLUMN_NAMES) {
    const column = columns[name];
    if (column instanceof Float64Array) column.set(gatherFloat64(column, order, float64Buffer));
    else column.set(gatherUint32(column, order, uint32Buffer));
  }
}

// One loop for each array type: a shared one runs at half the speed.
function gatherFloat64(column: Float64Array, order: Uint32Array, output: Float64Array): Float64Array {
  for (let row = 0; row < order.length; row++) output[row] = column[order[row] ?? 0] ?? 0;
  return output;
}

function gatherUint32(column: IdColumn, order: Uint32Array, output: Uint32Array): Uint32Array {
  for (let row = 0; row < order.length; row++) output[row] = column[order[row] ?? 0] ?? 0;
  return output;
}
