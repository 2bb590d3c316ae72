/** Splits one instance's writes to a lock into terms, by their timing. The period is their typical interval. */

import type { LockRecord } from '../../kubernetes/snapshot.ts';
import { parseLockRecord } from '../../parse/objects/snapshot.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { computeMedian, findFirstItemIndex } from '../../util/collections.ts';
import { asObject } from '../../util/json.ts';
import { type Micros, SECOND } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { createTerm, type Term } from './election.ts';
import { createParticipant } from './participant.ts';
import { isGapCovered } from './term-ends.ts';

/** The period is the median of this many gaps. */
const PERIOD_SAMPLE_SIZE = 31;
/** Two writes this close together are a new leader's acquisition and its immediate first renewal. */
const MAX_IMMEDIATE_RENEWAL_GAP = 0.4 * SECOND;
/** With any typical renew deadline, a leader that misses this many renewals loses the lock. */
const MAX_MISSED_RENEWAL_COUNT = 6;

/** Consecutive writes by one instance. A restarted container is the same instance, so this may be several terms. */
export class RenewalRun {
  readonly #cluster: ClusterModel;
  /** Row numbers, since a day of renewals would use too much memory as objects. */
  readonly #rows: Uint32Array;
  readonly #period: Micros | null;
  /** The indexes of the writes that came early or late. */
  readonly #irregularIndexes: number[] = [];

  constructor(cluster: ClusterModel, rows: Uint32Array) {
    this.#cluster = cluster;
    this.#rows = rows;
    const gaps = Array.from(rows.subarray(1, PERIOD_SAMPLE_SIZE + 1), (_, index) => this.#getGapBefore(index + 1));
    const periods = gaps.filter((gap) => gap > MAX_IMMEDIATE_RENEWAL_GAP);
    const period = periods.length < 2 ? null : computeMedian(periods);
    this.#period = period;
    for (let index = 1; index < rows.length; index++) {
      const gap = this.#getGapBefore(index);
      if (gap > MAX_IMMEDIATE_RENEWAL_GAP && (period === null || gap < 0.75 * period || gap > 1.5 * period))
        this.#irregularIndexes.push(index);
    }
  }

  /** `startTimes` are the sorted times at which other input reports the start of a term. */
  splitIntoTerms(startTimes: readonly Micros[]): Term[] {
    const starts = [0, ...this.#irregularIndexes.filter((index) => this.#isTermStart(index, startTimes))];
    return starts.map((start, index) => this.#buildTerm(start, (starts[index + 1] ?? this.#rows.length) - 1));
  }

  /** True if the leader resumed its term after a gap too long to survive, so some renewals were not logged. */
  hasUnloggedRenewals(recoveries: ReadonlySet<number>): boolean {
    return this.#irregularIndexes.some((index) => {
      const [gap, { row, received }] = [this.#getGapBefore(index), this.#getWrite(index)];
      if (gap <= MAX_MISSED_RENEWAL_COUNT * (this.#period ?? Infinity) || recoveries.has(row)) return false;
      const interval = { from: received - gap, to: received };
      return !this.#isTermStart(index, []) && isGapCovered(interval, this.#cluster.coverage);
    });
  }

  #getWrite(index: number): RequestRow {
    return this.#cluster.requests.at(this.#rows[index] ?? 0);
  }

  #getGapBefore(index: number): Micros {
    if (index >= this.#rows.length) return Infinity;
    const { received } = this.#cluster.requests.columns;
    return (received[this.#rows[index] ?? 0] ?? 0) - (received[this.#rows[index - 1] ?? 0] ?? 0);
  }

  #isTermStart(index: number, startTimes: readonly Micros[]): boolean {
    const [previousWrite, write] = [this.#getWrite(index - 1), this.#getWrite(index)];
    const [previousRecord, currentRecord] = [findLockRecord(previousWrite), findLockRecord(write)];
    if (previousRecord !== null && currentRecord !== null)
      return currentRecord.holder !== null && currentRecord.holder !== previousRecord.holder;
    const start =
      startTimes[findFirstItemIndex(startTimes, (time) => time > write.received - TIMESTAMP_TOLERANCE)] ?? Infinity;
    const isAnnounced =
      start > previousWrite.completed + TIMESTAMP_TOLERANCE && start < write.completed + TIMESTAMP_TOLERANCE;
    const isRestart = this.#getGapBefore(index) > TIMESTAMP_TOLERANCE && index + 2 < this.#rows.length;
    return isAnnounced || (isRestart && this.#getGapBefore(index + 1) <= MAX_IMMEDIATE_RENEWAL_GAP);
  }

  #buildTerm(start: number, end: number): Term {
    const [first, last, period] = [this.#getWrite(start), this.#getWrite(end), this.#period];
    const record = findLockRecord(last);
    // Renewals are never early, so an early last write is the release.
    const isEarly = period !== null && end - start > 1 && this.#getGapBefore(end) < 0.75 * period;
    const isReleased = record === null ? isEarly : record.holder === null;
    const holder = createParticipant(this.#cluster, first.actor, findLockRecord(first)?.holder ?? null);
    return createTerm(holder, first.received, {
      to: last.received,
      startSeen: first.call.verb === 'create' || this.#getGapBefore(start + 1) <= MAX_IMMEDIATE_RENEWAL_GAP,
      renewals: { count: end - start + 1, period, first, last },
      ...(isReleased && { ended: 'released', endShownBy: 'write' }),
    });
  }
}

function findLockRecord(request: RequestRow): LockRecord | null {
  const bodies = request.bodies();
  if (bodies === null || (bodies.response === null && request.call.verb === 'patch')) return null;
  return parseLockRecord(bodies.response ?? asObject(bodies.request), request.object?.resource === 'leases');
}
