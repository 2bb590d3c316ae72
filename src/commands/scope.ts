import { computeClusterClock } from '../cluster/clock-bounds.ts';
import type { Period } from '../filter/period.ts';
import { resolvePeriod, type TimeFilter } from '../filter/time-filter.ts';
import type { Store } from '../store/store.ts';
import type { Interval } from '../util/time.ts';

/** The time range that applies to a query result. */
export interface Scope {
  /** The time range of the records that the query uses. */
  span: Interval | null;
  /** The time filters, resolved against `span`. */
  period: Period;
}

type Notifier = { note(...messages: string[]): void };

/** Also reports `readNotes`, the assumptions made while reading, and those made to resolve `times`. */
export function createScope(context: Notifier, readNotes: string[], span: Interval | null, times: TimeFilter): Scope {
  const { period, notes } = resolvePeriod(times, span);
  context.note(...readNotes, ...notes);
  return { span, period };
}

/** Clamps the end of `span`, so that one line dated far in the future does not become the reference for `--last`. */
export function trimOutliers(store: Store, span: Interval | null): Interval | null {
  const end = computeClusterClock(store).span?.to ?? Infinity;
  return span && { from: span.from, to: Math.max(span.from, Math.min(span.to, end)) };
}
