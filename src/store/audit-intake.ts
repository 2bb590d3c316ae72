import { isWriteVerb, type Request } from '../kubernetes/request.ts';
import type { Source } from '../kubernetes/source.ts';
import { isConfidential, pruneBodies } from '../parse/audit/bodies.ts';
import { AuditScanner } from '../parse/audit/scanner.ts';
import type { ScanResult } from '../parse/sink.ts';
import { asObject, tryParseJson } from '../util/json.ts';
import { tryInstantiateWasm } from '../util/wasm.ts';
import { type AuditLog, AuditLogTracker } from './audit-log.ts';
import { createOriginalPredicate, createRowPredicates, type Selection } from './selection.ts';
import { BatchBuilder, type RowStringGetters } from './table/batch.ts';
import { createColumns } from './table/columns.ts';
import { RequestRow, type RowStore } from './table/row.ts';
import { RowPredicate } from './table/row-predicate.ts';
import { StringPool } from './table/string-pool.ts';

/** Receives one thread's audit events. Tracks each log's coverage and stores the selected events as rows. */
export class AuditIntake {
  readonly rows: BatchBuilder;
  readonly #predicates: RowPredicate[];
  readonly #shouldPruneBodies: boolean;
  readonly #logs = new Map<Source, { id: number; tracker: AuditLogTracker }>();
  #selectedRows = new Uint32Array();
  #fastPath: { scanner: AuditScanner; store: RowStore } | null | undefined;

  constructor(selection: Selection) {
    this.rows = new BatchBuilder(createOriginalPredicate(selection));
    this.#shouldPruneBodies = selection.shouldPruneBodies === true;
    this.#predicates = createRowPredicates(selection);
  }

  add(request: Request): void {
    this.#getLogState(request.source).tracker.add(request.received, request.completed);
    if (this.#predicates.every(({ matches }) => matches(request))) return this.rows.add(request);
    // The scanner interns these for all requests, and results must not depend on which path parsed a line.
    this.rows.dictionaries.object.add(request.object);
    this.rows.dictionaries.actor.add(request.actor);
    this.rows.dictionaries.call.add(request.call);
  }

  scan(block: Buffer, start: number, source: Source, line: number, maxLineCount: number): ScanResult {
    const result = { end: start, lineCount: 0 };
    if (this.#fastPath === undefined) this.#fastPath = tryInstantiateWasm(() => this.#startScanner());
    if (this.#fastPath === null) return result;
    const { scanner, store } = this.#fastPath;
    while (result.lineCount < maxLineCount && result.end < block.length) {
      const startOffset = result.end;
      const rowCount = scanner.scan(block, startOffset, maxLineCount - result.lineCount, source.node);
      if (rowCount === 0) break;
      const getLineStart = (row: number) => (row === 0 ? startOffset : scanner.getLineEnd(row - 1));
      const getOriginal = (row: number) => block.toString('utf8', getLineStart(row), scanner.getLineEnd(row)).trimEnd();
      this.#setRowLocations(store, rowCount, source, line + result.lineCount);
      this.#addSelectedRows(store, rowCount, { getOriginal, getBodies: (row) => this.#getBodies(scanner, store, row) });
      result.end = scanner.getLineEnd(rowCount - 1);
      result.lineCount += rowCount;
    }
    return result;
  }

  finishAuditLogs(): AuditLog[] {
    return Array.from(this.#logs.values(), ({ tracker }) => tracker.finish());
  }

  #startScanner(): { scanner: AuditScanner; store: RowStore } {
    const { dictionaries } = this.rows;
    const scanner = new AuditScanner(dictionaries);
    this.#selectedRows = new Uint32Array(scanner.rows.received.length);
    const columns = { ...createColumns(scanner.rows.received.length), ...scanner.rows };
    return { scanner, store: { columns, dictionaries, texts: new StringPool() } };
  }

  #setRowLocations({ columns }: RowStore, rowCount: number, source: Source, firstLine: number): void {
    const { id, tracker } = this.#getLogState(source);
    tracker.scanned += rowCount;
    for (let row = 0; row < rowCount; row++) {
      columns.source[row] = id;
      columns.line[row] = firstLine + row;
      tracker.add(columns.received[row] ?? 0, columns.completed[row] ?? 0);
    }
  }

  #addSelectedRows(store: RowStore, rowCount: number, texts: RowStringGetters): void {
    const table = { ...store, at: (row: number) => new RequestRow(store, row) };
    const rows = RowPredicate.filterRange(this.#predicates, table, 0, this.#selectedRows.subarray(0, rowCount));
    for (let first = 0, next = 1; first < rows.length; first = next++) {
      const start = rows[first] ?? 0;
      while (rows[next] === start + next - first) next++;
      this.rows.addRows(store.columns, start, start + next - first, texts);
    }
  }

  #getBodies(scanner: AuditScanner, store: RowStore, row: number): string | Buffer {
    const rawBodies = scanner.getBodies(row);
    if (rawBodies === null) return '';
    const { object, call } = new RequestRow(store, row);
    if (!isWriteVerb(call.verb)) return '';
    if (!this.#shouldPruneBodies && !scanner.needsPruning(row) && !isConfidential(object, call)) return rawBodies;
    const bodies = pruneBodies(asObject(tryParseJson(rawBodies.toString())), object, call);
    return bodies === null ? '' : JSON.stringify(bodies);
  }

  #getLogState(source: Source): { id: number; tracker: AuditLogTracker } {
    return this.#logs.getOrInsertComputed(source, () => ({
      id: this.rows.dictionaries.source.add(source),
      tracker: new AuditLogTracker(source),
    }));
  }
}
