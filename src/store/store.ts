import type { Snapshot, UnitSnapshot } from '../kubernetes/snapshot.ts';
import type { Interval } from '../util/time.ts';
import type { ParseResult } from './parsed.ts';
import type { RequestTable } from './table/table.ts';

/**
 * All records retained from the inputs: merged, deduplicated, and in an order that depends only on their content.
 * `logs` and `events` are in time order, and `alerts` are sorted by name.
 */
export interface Store extends Omit<ParseResult, 'undatedAuditIds' | 'invalidAuditEvents' | 'collectedAt'> {
  inputs: readonly string[];
  requests: RequestTable;
  /** Evidence of the intended spec, never of existence or health. */
  manifests: Snapshot[];
  units: UnitSnapshot[];
  /** The number of requests omitted from the table because their events have no timestamp. */
  undatedRequests: number;
  /** When the bundle was collected. */
  collected: Interval | null;
  /** Notes on assumptions made, such as a guessed year. */
  notes: string[];
}
