/** Stores the request table in an index. A query reads a few columns in full and only a few rows of the others. */
import { deserialize, serialize } from 'node:v8';
import { findFirstIndex } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';
import { maskForIndex } from '../mask.ts';
import { COLUMN_NAMES, type Columns, createColumns } from '../table/columns.ts';
import { createDictionaries, type Dictionaries, INTERNED_COLUMNS } from '../table/dictionary.ts';
import { RequestRow, type RowStore } from '../table/row.ts';
import { StringPool } from '../table/string-pool.ts';
import { RequestTable } from '../table/table.ts';
import { castStoredValue, type IndexFile, type IndexSection, toBufferView } from './index-file.ts';

const BLOCK_ROW_COUNT = 512;

export function* serializeTable(table: RequestTable): Generator<[string, Uint8Array]> {
  for (const name of COLUMN_NAMES)
    yield [`column ${name}`, toBufferView(table.columns[name].subarray(0, table.length))];
  for (const name of INTERNED_COLUMNS) {
    const values = table.getDistinctValues(name);
    yield [`distinct ${name}`, serialize(name === 'source' ? values : maskForIndex(values))];
  }
  const { texts } = table;
  const bytes = Buffer.allocUnsafe(texts.bytes);
  const endOffsets = new Float64Array(texts.count + 1);
  for (let index = 0, end = 0; index < texts.count; index++)
    endOffsets[index + 1] = end += bytes.write(texts.at(index), end);
  yield ['text ends', toBufferView(endOffsets)];
  yield ['texts', bytes.subarray(0, endOffsets.at(-1))];
}

export function createEmptyTable(dictionaries = createDictionaries()): RequestTable {
  return new RequestTable({ columns: createColumns(0), dictionaries, texts: new StringPool() }, 0);
}

/** Defines the property `name`, whose value is computed on first access. */
function defineLazily(target: object, name: string, computeValue: () => unknown): void {
  const getValue = () => {
    const value = computeValue();
    Object.defineProperty(target, name, { value });
    return value;
  };
  Object.defineProperty(target, name, { get: getValue, configurable: true });
}

export class StoredTable extends RequestTable {
  override readonly length: number;
  override readonly texts: StringPool;
  /** Column getters for row access, which load only the block that begins at row `start`. */
  readonly #blockColumns = createColumns(0);
  readonly #blocks: RowStore[] = [];

  constructor(file: IndexFile<unknown>, rewritePaths: ((value: unknown) => void) | null) {
    super(createEmptyTable(), 0);
    this.length = file.getSection('column received').bytes.length / Float64Array.BYTES_PER_ELEMENT;
    this.texts = new StoredStringPool(file.getSection('text ends'), file.getSection('texts'));
    for (const name of COLUMN_NAMES) this.#defineColumn(name, file.getSection(`column ${name}`));
    const emptyDictionaries: Record<keyof Dictionaries, { cloneWithValues(values: unknown[]): unknown }> =
      createDictionaries();
    for (const name of INTERNED_COLUMNS) {
      defineLazily(this.dictionaries, name, () => {
        const values = castStoredValue<unknown[]>(deserialize(file.getSection(`distinct ${name}`).readAll()));
        if (name === 'source') rewritePaths?.(values);
        return emptyDictionaries[name].cloneWithValues(values);
      });
    }
  }

  override at(row: number): RequestRow {
    const block = Math.floor(row / BLOCK_ROW_COUNT);
    return new RequestRow((this.#blocks[block] ??= this.#createBlock(block * BLOCK_ROW_COUNT)), row);
  }

  override findFirstRowAt(time: Micros): number {
    return findFirstIndex(this.length, (row) => this.at(row).received >= time);
  }

  #defineColumn(name: keyof Columns, section: IndexSection): void {
    const width = section.bytes.length / this.length;
    const { buffer } = section.bytes;
    const column =
      width === 8 ? new Float64Array(buffer) : width === 2 ? new Uint16Array(buffer) : new Uint32Array(buffer);
    defineLazily(this.columns, name, () => section.readAll() && column);
    Object.defineProperty(this.#blockColumns, name, {
      get(this: { start: number }) {
        section.ensureLoaded(this.start * width, (this.start + BLOCK_ROW_COUNT) * width);
        return column;
      },
    });
  }

  #createBlock(start: number): RowStore {
    // oxlint-disable-next-line typescript/no-unsafe-assignment -- it inherits every column
    const columns: Columns = Object.create(this.#blockColumns, { start: { value: start } });
    return { columns, dictionaries: this.dictionaries, texts: this.texts };
  }
}

class StoredStringPool extends StringPool {
  readonly #endOffsets: IndexSection;
  readonly #texts: IndexSection;
  readonly #offsets: Float64Array;

  constructor(endOffsets: IndexSection, texts: IndexSection) {
    super();
    this.#endOffsets = endOffsets;
    this.#texts = texts;
    this.#offsets = new Float64Array(endOffsets.bytes.buffer);
  }

  override at(index: number): string {
    this.#endOffsets.ensureLoaded(index * Float64Array.BYTES_PER_ELEMENT, (index + 2) * Float64Array.BYTES_PER_ELEMENT);
    const [start, end] = [this.#offsets[index] ?? 0, this.#offsets[index + 1] ?? 0];
    this.#texts.ensureLoaded(start, end);
    return this.#texts.bytes.toString('utf8', start, end);
  }
}
