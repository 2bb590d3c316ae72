import type { Alert } from '../kubernetes/alert.ts';
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { Limits } from '../kubernetes/limits.ts';
import type { LogEntry, LogSignal, LogStream } from '../kubernetes/log-entry.ts';
import type { Listing, Snapshot } from '../kubernetes/snapshot.ts';
import type { Problem, SkippedFile, Source } from '../kubernetes/source.ts';
import type { JsonObject } from '../util/json.ts';
import type { Micros } from '../util/time.ts';

/** A parser's output: a record, or a fact about the file that it came from. */
export type ParsedRecord =
  /** `value` is in the `audit.k8s.io` schema. `text` is its source, if that is one line of JSON. */
  | { type: 'auditEvent'; value: JsonObject; source: Source; line: number | null; text: string | null }
  | { type: 'logEntry'; value: LogEntry }
  /** Emitted once for each source that had log lines, after its last entry. */
  | { type: 'logStream'; value: LogStream }
  | { type: 'logSignal'; value: LogSignal }
  | { type: 'event'; value: ClusterEvent }
  | { type: 'snapshot'; value: Snapshot }
  | { type: 'alert'; value: Alert }
  /** May be emitted again for each item of the same list. */
  | { type: 'listing'; value: Listing }
  /** A list of Events was collected, even if it was empty. */
  | { type: 'eventList' }
  /** A time at which the bundle was being collected. */
  | { type: 'collectionTime'; value: Micros }
  | { type: 'problem'; value: Problem }
  | { type: 'skippedFile'; value: SkippedFile };

/** Receives the output of the parsers. It hides threads, filters and storage from them. */
export interface Sink {
  emit(record: ParsedRecord): void;
  /**
   * The fast path. Consumes up to `maxLineCount` complete lines of `block` from `start`, as long as they are audit
   * events in the apiserver's exact format. The caller must read the line at `end`. `block` must not be modified after
   * it is passed in.
   */
  scanAuditLines(block: Buffer, start: number, source: Source, line: number, maxLineCount: number): ScanResult;
  /** Applies backpressure while results are waiting to be consumed. Await it between blocks. */
  drain(): Promise<void>;
}

export interface ScanResult {
  /** The offset of the first line that was not consumed. */
  end: number;
  lineCount: number;
}

/** What a run needs, so that parsers can skip the rest. */
export interface ParseOptions {
  limits: Limits;
  /**
   * `notable`: only entries with a classification, at level error and above, or with one of `mentions` in their text.
   * `all`: every entry, with its `text`.
   */
  logs: 'none' | 'notable' | 'all';
  /** Restricts `all` to matching sources. Other sources are treated as `notable`. */
  allFrom?: ((source: Source) => boolean) | undefined;
  /** Whether to read Events, snapshots and alerts. */
  objects: boolean;
  /** Object names whose log lines are always retained. */
  mentions: readonly string[];
  /** Files from which only the entries with one of `mentions` are needed, because an index has the others. */
  searchedFiles?: readonly Pick<Source, 'input' | 'file'>[];
}

export function shouldRetainAllEntries({ logs, allFrom }: ParseOptions, source: Source): boolean {
  return logs === 'all' && (allFrom?.(source) ?? true);
}

/** Forwards every call to the wrapped sink, and records what the file produced. */
export class TrackingSink implements Sink {
  hasOutput = false;
  /** True if the file produced a log entry with an API error, or an audit event, which may contain one. */
  hasFailures = false;
  /** The resource types of the objects that the file produced, including Events. */
  readonly resources = new Set<string>();
  readonly #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  emit(record: ParsedRecord): void {
    this.hasOutput ||= record.type !== 'listing' && record.type !== 'logSignal';
    if (record.type === 'logEntry') this.hasFailures ||= record.value.classification?.kind === 'api-failure';
    else if (record.type === 'auditEvent') this.hasFailures = true;
    else if (record.type === 'event') this.resources.add('events');
    else if (record.type === 'snapshot') this.resources.add(record.value.object.resource);
    this.#sink.emit(record);
  }

  scanAuditLines(block: Buffer, start: number, source: Source, line: number, maxLineCount: number): ScanResult {
    const result = this.#sink.scanAuditLines(block, start, source, line, maxLineCount);
    if (result.lineCount > 0) this.hasOutput = this.hasFailures = true;
    return result;
  }

  drain(): Promise<void> {
    return this.#sink.drain();
  }
}
