import type { LogEntry, LogStream } from '../kubernetes/log-entry.ts';
import type { Listing } from '../kubernetes/snapshot.ts';
import type { Source } from '../kubernetes/source.ts';
import { decodeRequest, isUndatedAuditEvent } from '../parse/audit/decode.ts';
import type { ParsedRecord, ScanResult, Sink } from '../parse/sink.ts';
import type { JsonObject } from '../util/json.ts';
import { RepeatAggregator } from './aggregate-repeats.ts';
import { AuditIntake } from './audit-intake.ts';
import { createEmptyParseResult, type ParseResult } from './parsed.ts';
import { createLogRetentionPredicate, type Selection } from './selection.ts';
import type { RowBatch } from './table/batch.ts';

/** One thread's results since its last batch. */
export interface ResultBatch {
  rows: RowBatch;
  parsed: ParseResult;
}

/** A batch is sent when it reaches either limit: log entries and objects, or characters of text. */
const MAX_BATCH_RECORD_COUNT = 4096;
const MAX_BATCH_CHARACTER_COUNT = 2 * 1024 * 1024;

/** The sink for all parsers on one thread. Applies the selection and delivers the matching records in batches. */
export class BatchingSink implements Sink {
  readonly #audit: AuditIntake;
  readonly #shouldRetainEntry: (entry: LogEntry) => boolean;
  readonly #deliverBatch: (batch: ResultBatch) => Promise<void>;
  /** Null when listing log lines, since no rule reads them. */
  readonly #repeatAggregator: RepeatAggregator | null;
  #characterCount = 0;
  #parsed = createEmptyParseResult();

  constructor(selection: Selection, deliverBatch: (batch: ResultBatch) => Promise<void>) {
    this.#audit = new AuditIntake(selection);
    this.#shouldRetainEntry = createLogRetentionPredicate(selection);
    this.#deliverBatch = deliverBatch;
    const isListing = selection.logs === 'all' && selection.logFilter !== undefined;
    this.#repeatAggregator = isListing ? null : new RepeatAggregator((entry) => this.#retainEntry(entry));
  }

  scanAuditLines(block: Buffer, start: number, source: Source, line: number, maxLineCount: number): ScanResult {
    return this.#audit.scan(block, start, source, line, maxLineCount);
  }

  emit(record: ParsedRecord): void {
    const parsed = this.#parsed;
    if (record.type === 'logEntry') this.#addLogEntry(record.value);
    else if (record.type === 'auditEvent') this.#addAuditEvent(record.value, record.source, record.line, record.text);
    else if (record.type === 'logStream') this.#addLogStream(record.value);
    else if (record.type === 'logSignal') parsed.logSignals.push(record.value);
    else if (record.type === 'listing') this.#addListing(record.value);
    else if (record.type === 'event') parsed.events.push(record.value);
    else if (record.type === 'snapshot') parsed.snapshots.push(record.value);
    else if (record.type === 'alert') parsed.alerts.push(record.value);
    else if (record.type === 'eventList') parsed.eventsCollected = true;
    else if (record.type === 'collectionTime') parsed.collectedAt.push(record.value);
    else if (record.type === 'problem') parsed.problems.push(record.value);
    else parsed.skipped.push(record.value);
  }

  #addAuditEvent(event: JsonObject, source: Source, line: number | null, text: string | null): void {
    const request = decodeRequest(event, source, line ?? 0, text);
    if (request !== null) this.#audit.add(request);
    else if (!isUndatedAuditEvent(event))
      this.#parsed.invalidAuditEvents.push({ input: source.input, file: source.file, line });
    else if (event.stage !== 'RequestReceived') this.#parsed.undatedAuditIds.push(String(event.auditID));
  }

  #addLogEntry(entry: LogEntry): void {
    if (!this.#shouldRetainEntry(entry)) return;
    if (this.#repeatAggregator === null) this.#retainEntry(entry);
    else this.#repeatAggregator.add(entry);
  }

  #retainEntry(entry: LogEntry): void {
    this.#parsed.logs.push(entry);
    this.#characterCount += entry.message.length + (entry.text?.length ?? 0);
  }

  #addLogStream(stream: LogStream): void {
    this.#repeatAggregator?.end(stream.source);
    this.#parsed.streams.push(stream);
  }

  #addListing(listing: Listing): void {
    const { source, scope } = listing;
    const last = this.#parsed.listings.at(-1);
    const isRepeat =
      last?.source === source && last.scope?.resource === scope?.resource && last.scope?.namespace === scope?.namespace;
    if (!isRepeat || last?.headerLine !== listing.headerLine) this.#parsed.listings.push(listing);
  }

  async drain(): Promise<void> {
    const { logs, events, snapshots } = this.#parsed;
    const isFull =
      logs.length + events.length + snapshots.length >= MAX_BATCH_RECORD_COUNT ||
      this.#characterCount >= MAX_BATCH_CHARACTER_COUNT;
    if (this.#audit.rows.isFull || isFull) await this.flush();
  }

  flush(): Promise<void> {
    const parsed = this.#parsed;
    this.#parsed = createEmptyParseResult();
    this.#characterCount = 0;
    return this.#deliverBatch({ rows: this.#audit.rows.takeBatch(), parsed });
  }

  /** Delivers the last batch. Call it after every parser has ended. */
  finish(): Promise<void> {
    this.#parsed.auditLogs = this.#audit.finishAuditLogs();
    return this.flush();
  }
}
