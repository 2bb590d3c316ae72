/**
 * Estimates the clock skew between apiservers. They share one etcd, whose resource versions increase, so a write with a
 * higher version cannot have ended before one with a lower version began.
 */

import { isPersistedWrite, type Request } from '../kubernetes/request.ts';
import type { Source } from '../kubernetes/source.ts';
import type { RequestRow } from '../store/table/row.ts';
import type { RequestTable } from '../store/table/table.ts';
import { filterMap, findMostCommon } from '../util/collections.ts';
import { sortByKey } from '../util/sort.ts';
import { type Interval, MILLISECOND, type Micros } from '../util/time.ts';

/** Leases are sampled because they are written constantly, only by updates, and always to the main etcd. */
const MAX_SAMPLE_SIZE = 20_000;
/** The fraction of extreme values to discard: after an unlogged write, a renewal's version appears too high. */
const OUTLIER_FRACTION = 0.01;
/** The input proves only a lower bound for a clock's offset. The estimate exceeds it by at most this duration. */
const MAX_EXTRAPOLATION = 10 * MILLISECOND;

/** Files without a node may each come from a different machine. */
export function getClockId({ node, file }: Source): string {
  return node ?? file;
}

export class Skew {
  /** The clock that the others are compared with. */
  readonly reference: string | null;
  /** Each clock's offset from `reference` (positive if ahead), for clocks that are proven to differ. */
  readonly offsets = new Map<string, Micros>();

  constructor(requests: RequestTable) {
    const hasMultipleClocks = new Set(requests.getDistinctValues('source').map(getClockId)).size > 1;
    const renewals = hasMultipleClocks ? listRenewalsByVersion(requests) : [];
    this.reference = findMostCommon(renewals, ({ clock }) => clock);
    const margins = new Map<string, { after: Micros[]; before: Micros[] }>();
    const getMargins = (clock: string) => margins.getOrInsertComputed(clock, () => ({ after: [], before: [] }));
    for (const [index, later] of renewals.entries()) {
      const earlier = renewals[index - 1];
      if (earlier === undefined || earlier.clock === later.clock) continue;
      if (earlier.clock === this.reference) getMargins(later.clock).after.push(later.to - earlier.from);
      if (later.clock === this.reference) getMargins(earlier.clock).before.push(later.to - earlier.from);
    }
    for (const [clock, { after, before }] of margins) {
      // A clock that is behind reduces the margins of its writes that follow the reference's, and increases the others.
      const [maxOffset, minOffset] = [getTrimmedMinimum(after), -getTrimmedMinimum(before)];
      const extrapolation = Math.round(Math.min((maxOffset - minOffset) / 2, MAX_EXTRAPOLATION));
      if (extrapolation >= 0 && (maxOffset < 0 || minOffset > 0))
        this.offsets.set(clock, maxOffset < 0 ? maxOffset - extrapolation : minOffset + extrapolation);
    }
  }

  /** Returns the request's arrival time on the reference clock. */
  getReceivedTime({ received, source }: Request): Micros {
    return this.offsets.size === 0 ? received : received - (this.offsets.get(getClockId(source)) ?? 0);
  }

  getCompletedTime(request: Request): Micros {
    return this.getReceivedTime(request) + request.completed - request.received;
  }

  /** Returns the time from the completion of `earlier` to the arrival of `later`. */
  getTimeBetween(earlier: Request, later: Request): Micros {
    return this.getReceivedTime(later) - this.getCompletedTime(earlier);
  }

  /** Returns `rows` sorted by arrival time on the reference clock. */
  sortRows(requests: RequestTable, rows: Uint32Array): Uint32Array {
    if (this.offsets.size === 0) return rows;
    return Uint32Array.from(sortByKey(Array.from(rows), (row) => this.getReceivedTime(requests.at(row))));
  }
}

function getTrimmedMinimum(margins: Micros[]): Micros {
  return margins.sort((a, b) => a - b)[Math.floor(margins.length * OUTLIER_FRACTION)] ?? Infinity;
}

/** The log has only the version that an update sent, which is the version that the previous update produced. */
function listRenewalsByVersion(requests: RequestTable): (Interval & { clock: string; version: number })[] {
  const rows = requests.findRowIndexes('object', (object) => object?.resource === 'leases').slice(-MAX_SAMPLE_SIZE);
  const latestByObject = new Map<Request['object'], RequestRow>();
  const renewals = filterMap(requests.getRequests(rows), (request) => {
    if (!isPersistedWrite(request)) return null;
    const previous = latestByObject.get(request.object);
    latestByObject.set(request.object, request);
    const version = Number(request.resourceVersion);
    if (previous?.call.verb !== 'update' || !(version > Number(previous.resourceVersion ?? Infinity))) return null;
    return { from: previous.received, to: previous.completed, clock: getClockId(previous.source), version };
  });
  // etcd assigns each version once, so many duplicates indicate several clusters or a restore.
  const isSingleHistory =
    new Set(renewals.map(({ version }) => version)).size >= renewals.length * (1 - OUTLIER_FRACTION);
  return isSingleHistory ? renewals.sort((a, b) => a.version - b.version) : [];
}
