import type { Request } from '../../kubernetes/request.ts';
import { storeAuditId } from './audit-id.ts';
import { type Columns, computeLayoutBytes, copyRows, createColumns, createColumnViews } from './columns.ts';
import { createDictionaries, INTERNED_COLUMNS, type Interned, RecentValueCache } from './dictionary.ts';
import { type StringPage, StringPageBuilder } from './string-pool.ts';

/** Rows in transit from one thread to the table. Their ids are local to that thread. */
export interface RowBatch {
  count: number;
  /** Laid out by `createColumnViews`. */
  columns: ArrayBuffer;
  texts: StringPage;
  /** The dictionary entries that the thread has added since its last batch. */
  newValues: { [Column in keyof Interned]: Interned[Column][] };
}

export interface RowStringGetters {
  /** In the format that `RequestRow.bodies` reads; empty if there are none to retain. */
  getBodies: (row: number) => string | Buffer;
  getOriginal: (row: number) => string;
}

const MAX_BATCH_ROW_COUNT = 32_768;
/** New values are on the heap, whose usage is checked once per batch. */
const MAX_BATCH_VALUE_COUNT = 4096;
const MAX_BATCH_STRING_BYTES = 4 * 1024 * 1024;

/** Collects one thread's rows into batches. */
export class BatchBuilder {
  readonly dictionaries = createDictionaries();
  readonly #recent = {
    source: new RecentValueCache(this.dictionaries.source),
    actor: new RecentValueCache(this.dictionaries.actor),
    call: new RecentValueCache(this.dictionaries.call),
    outcome: new RecentValueCache(this.dictionaries.outcome),
    annotations: new RecentValueCache(this.dictionaries.annotations),
  };
  readonly #shouldKeepOriginal: ((text: string) => boolean) | null;
  readonly #sentCounts = { source: 0, actor: 0, object: 0, call: 0, outcome: 0, annotations: 0 };
  #columns = createColumns(64);
  #rowCount = 0;
  readonly #texts = new StringPageBuilder();

  constructor(shouldKeepOriginal: ((text: string) => boolean) | null) {
    this.#shouldKeepOriginal = shouldKeepOriginal;
  }

  get isFull(): boolean {
    const newValueCount = INTERNED_COLUMNS.reduce(
      (sum, column) => sum + this.dictionaries[column].values.length - this.#sentCounts[column],
      0,
    );
    return (
      this.#rowCount >= MAX_BATCH_ROW_COUNT ||
      this.#texts.size >= MAX_BATCH_STRING_BYTES ||
      newValueCount >= MAX_BATCH_VALUE_COUNT
    );
  }

  add(request: Request): void {
    const row = this.#reserveRows(1);
    const columns = this.#columns;
    columns.received[row] = request.received;
    columns.completed[row] = request.completed;
    columns.line[row] = request.line;
    columns.source[row] = this.#recent.source.add(request.source, request.source.node);
    columns.actor[row] = this.#recent.actor.add(request.actor, request.actor.user);
    columns.object[row] = this.dictionaries.object.add(request.object);
    columns.call[row] = this.#recent.call.add(request.call, request.call.verb);
    columns.outcome[row] = this.#recent.outcome.add(request.outcome, request.outcome.code);
    columns.annotations[row] = this.#recent.annotations.add(request.annotations, request.annotations.decision);
    const version = request.resourceVersion ?? '';
    const isNumericVersion = /^[1-9]\d{0,14}$/.test(version);
    columns.version[row] = isNumericVersion ? Number(version) : 0;
    const bodies = request.bodies();
    this.#setStrings(row, [
      storeAuditId(columns, row, request.auditID) ? '' : request.auditID,
      isNumericVersion ? '' : version,
      bodies === null ? '' : JSON.stringify(bodies),
      this.#shouldKeepOriginal === null ? '' : this.#filterOriginal(request.original() ?? ''),
    ]);
  }

  /** Adds rows that already use this builder's ids, and have no strings other than their bodies and originals. */
  addRows(from: Columns, start: number, end: number, { getBodies, getOriginal }: RowStringGetters): void {
    const firstRow = this.#reserveRows(end - start);
    copyRows(from, start, end, this.#columns, firstRow);
    for (let row = start; row < end; row++) {
      const bodies = getBodies(row);
      const original = this.#shouldKeepOriginal === null ? '' : this.#filterOriginal(getOriginal(row));
      if (bodies !== '' || original !== '') this.#setStrings(firstRow + row - start, ['', '', bodies, original]);
    }
  }

  takeBatch(): RowBatch {
    const count = this.#rowCount;
    const columns = new ArrayBuffer(computeLayoutBytes({ capacity: count }));
    copyRows(this.#columns, 0, count, createColumnViews(columns, { capacity: count }), 0);
    const texts = this.#texts.takePage();
    this.#rowCount = 0;
    const newValues = {
      source: this.#takeNewValues('source'),
      actor: this.#takeNewValues('actor'),
      object: this.#takeNewValues('object'),
      call: this.#takeNewValues('call'),
      outcome: this.#takeNewValues('outcome'),
      annotations: this.#takeNewValues('annotations'),
    };
    return { count, columns, texts, newValues };
  }

  #filterOriginal(original: string): string {
    return this.#shouldKeepOriginal?.(original) ? original : '';
  }

  #takeNewValues<Column extends keyof Interned>(column: Column): Interned[Column][] {
    const values = this.dictionaries[column].values.slice(this.#sentCounts[column]);
    this.#sentCounts[column] += values.length;
    return values;
  }

  #reserveRows(rowCount: number): number {
    const firstRow = this.#rowCount;
    this.#rowCount += rowCount;
    if (this.#rowCount > this.#columns.line.length) {
      const grownColumns = createColumns(this.#rowCount * 2);
      copyRows(this.#columns, 0, firstRow, grownColumns, 0);
      this.#columns = grownColumns;
    }
    return firstRow;
  }

  #setStrings(row: number, texts: [string, string, string | Buffer, string]): void {
    const hasAny = texts.some((text) => text !== '');
    this.#columns.texts[row] = hasAny ? this.#texts.count + 1 : 0;
    if (hasAny) for (const text of texts) this.#texts.add(text);
  }
}
