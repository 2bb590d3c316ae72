import type { Interval, Micros } from '../util/time.ts';
import type { LineClassification } from './failure-messages.ts';
import type { LogClassification } from './log-classification.ts';
import type { Source } from './source.ts';

export const LOG_LEVELS = ['debug', 'info', 'warning', 'error', 'fatal'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Which fields the logged timestamp lacked. The year and zone are resolved after the merge; `none` stays `UNDATED`. */
export type TimestampCompleteness = 'complete' | 'no-zone' | 'no-year' | 'none';

/** The year assigned to a timestamp without one until it is resolved. A leap year, so that 29 February is valid. */
export const PLACEHOLDER_YEAR = 1972;

/** One log message, which may span several lines. */
export interface LogEntry {
  source: Source;
  /** The number of its first line. */
  line: number;
  time: Micros;
  /** The timestamp resolution: the actual time is up to this much later than `time`. */
  precision: Micros;
  clock: TimestampCompleteness;
  level: LogLevel;
  /** The message and its error as one readable text, unquoted, without header, other fields or stack trace. */
  message: string;
  /** The original lines without their outer prefix. Set if all entries are retained, or it mentions a queried name. */
  text: string | null;
  /** Null unless the message is one that the rules recognize. */
  classification: LogClassification | null;
  /** True if retained only for a query. Rules must ignore such entries, since `analyze` does not retain them. */
  extra: boolean;
}

/** The lines of one source that report the same runtime failure, or the same listening port. */
export interface LogSignal extends LineClassification {
  source: Source;
  /** A stack trace counts once. */
  count: number;
  first: LogEntry;
  last: LogEntry;
  /** The number of the source's entries from `first` to `last`, and after `last`. */
  spanEntryCount: number;
  laterEntryCount: number;
}

/** Entries of one source with no long gap between them. */
export interface LogBurst extends Interval {
  entryCount: number;
  /** Becomes `complete` when the user gives the zone. */
  clock: TimestampCompleteness;
}

/** Statistics of all lines from one source, whether or not its entries were retained. */
export interface LogStream {
  source: Source;
  lines: number;
  span: Interval;
  /** When it was being written, on each of its clocks, in no particular order. */
  bursts: LogBurst[];
  /** Set if some text was decoded from envelopes, so a byte search of the file may not find it. */
  hasEnvelopes?: true;
  clock: TimestampCompleteness;
}
