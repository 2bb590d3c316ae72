import type { TimestampCompleteness } from '../kubernetes/log-entry.ts';
import type { Source } from '../kubernetes/source.ts';
import type { Micros } from '../util/time.ts';

/** An unwrapped line of text: prefixes and colour codes removed, partial records joined. */
export interface Line {
  /** Keeps its indentation, which marks a continuation. */
  text: string;
  /** Interned: all lines of one log stream in one file share this object. */
  source: Source;
  lineNumber: number;
  /** The timestamp from the line's wrapper, if any. */
  timestamp: ParsedTimestamp | null;
  /** Set by the prefilter if the line has no classification keyword and no queried name. */
  hasNoKeyword?: boolean;
  /** Set by the prefilter if `classifyLogLine` cannot match the line. */
  hasNoSignal?: boolean;
  /** Set by the prefilter: an id shared by lines that differ only in their timestamp, or -1. */
  repeatId?: number;
}

export interface ParsedTimestamp {
  /** In `PLACEHOLDER_YEAR` when the clock is `no-year`. */
  time: Micros;
  precision: Micros;
  clock: TimestampCompleteness;
}

/** A line of a paste, with its line number in the original file. */
export type PastedLine = Pick<Line, 'text' | 'lineNumber'>;
