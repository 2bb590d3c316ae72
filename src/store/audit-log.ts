import type { Source } from '../kubernetes/source.ts';
import { type Interval, type Micros, mergeIntervals, SECOND } from '../util/time.ts';

/** The coverage of one source of audit events. */
export interface AuditLog {
  source: Source;
  /** The number of events, of all stages. */
  events: number;
  /** The number of events parsed by the scanner rather than by `JSON.parse`. */
  scanned: number;
  /** The sorted intervals in which the log was written, split at gaps longer than `MAX_AUDIT_LOG_GAP`. */
  active: Interval[];
}

export const MAX_AUDIT_LOG_GAP = 5 * SECOND;

/** Accumulates a source's coverage as its events are read. */
export class AuditLogTracker {
  scanned = 0;
  #eventCount = 0;
  readonly #source: Source;
  readonly #active: Interval[] = [];
  #lastInterval: Interval | undefined;

  constructor(source: Source) {
    this.#source = source;
  }

  /** An event is written when its stage ends, which for a watch is long after it was received. */
  add(received: Micros, completed: Micros): void {
    this.#eventCount++;
    const from = received < completed && completed - received <= MAX_AUDIT_LOG_GAP ? received : completed;
    const last = this.#lastInterval;
    if (last === undefined || from > last.to + MAX_AUDIT_LOG_GAP || completed < last.from - MAX_AUDIT_LOG_GAP) {
      this.#lastInterval = { from, to: completed };
      this.#active.push(this.#lastInterval);
      return;
    }
    if (from < last.from) last.from = from;
    if (completed > last.to) last.to = completed;
  }

  finish(): AuditLog {
    const active = mergeIntervals(this.#active, MAX_AUDIT_LOG_GAP);
    return { source: this.#source, events: this.#eventCount, scanned: this.scanned, active };
  }
}
