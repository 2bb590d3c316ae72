/** Converts time filters to a period: conservatively before the input is read, and exactly once its span is known. */

import { HOUR, type Interval, type Micros, SECOND, toIso } from '../util/time.ts';
import { type Period, UNBOUNDED_PERIOD } from './period.ts';
import { listCandidateInstants, type PartialTimestamp, toInstant, type UtcOffsetResolver } from './time-argument.ts';

const DEFAULT_WINDOW = 30 * SECOND;
/** If two times of day are further apart than this across midnight, the user may have swapped them. */
const HALF_A_DAY = 12 * HOUR;

/** `after` and `before` are exclusive. `window` extends to both sides of `around`. */
export interface TimeFilter {
  after?: PartialTimestamp | undefined;
  before?: PartialTimestamp | undefined;
  around?: PartialTimestamp | undefined;
  window?: Micros | undefined;
  /** Duration measured back from the end of the input. */
  last?: Micros | undefined;
  zone: Zone;
}

/** The time zone for timestamps that specify none. Null means UTC. */
export type Zone = UtcOffsetResolver | null;

const UTC: UtcOffsetResolver = () => 0;

export function listFilterTimestamps({ after, before, around }: TimeFilter): PartialTimestamp[] {
  return [after, before, around].filter((timestamp) => timestamp !== undefined);
}

/** Returns a superset of the resolved period, so that workers can discard records outside it. */
export function estimatePeriod(times: TimeFilter): Period {
  const absolutePeriod = createPeriod(times, (timestamp) => toInstant(timestamp, times.zone ?? UTC));
  if (absolutePeriod.from > -Infinity || absolutePeriod.to < Infinity) return absolutePeriod;
  // A named time zone's offset depends on the date, which is missing.
  const dailyPeriod = createPeriod(times, ({ timeOfDay, offset }) =>
    offset === null && times.zone !== null ? null : timeOfDay - (offset ?? 0),
  );
  const mayBeOnDifferentDays =
    times.around === undefined && listFilterTimestamps(times).some(({ date }) => date !== null);
  const isBounded = Number.isFinite(dailyPeriod.to - dailyPeriod.from) && dailyPeriod.from <= dailyPeriod.to;
  return isBounded && !mayBeOnDifferentDays ? { ...dailyPeriod, daily: true } : UNBOUNDED_PERIOD;
}

export interface ResolvedPeriod {
  period: Period;
  /** States which date was chosen when several in the input matched. */
  notes: string[];
}

/** A timestamp without a date or year resolves to its last occurrence in `span`, or else to the nearest one. */
export function resolvePeriod(times: TimeFilter, span: Interval | null): ResolvedPeriod {
  if (times.last !== undefined && span !== null)
    return { period: { from: span.to - times.last, to: span.to }, notes: [] };
  const zone = times.zone ?? UTC;
  const notes: string[] = [];
  const resolveInRange = (timestamp: PartialTimestamp, range: Interval | null) => {
    if (range === null) return toInstant(timestamp, zone);
    const getDistance = (time: Micros) => Math.max(range.from - time, time - range.to, 0);
    const occurrences = listCandidateInstants(timestamp, zone, range);
    const isNearer = (time: Micros, best: Micros) => getDistance(time) <= getDistance(best);
    const nearest = occurrences.reduce((best, time) => (isNearer(time, best) ? time : best), Infinity);
    if (occurrences.filter((time) => getDistance(time) === 0).length > 1)
      notes.push(`${timestamp.text} comes more than once in the input; this is the last, ${toIso(nearest)}`);
    return nearest;
  };
  const { after, before } = times;
  if (after === undefined || before === undefined)
    return { period: createPeriod(times, (timestamp) => resolveInRange(timestamp, span)), notes };

  // The bound with the less complete date is resolved relative to the other bound.
  const listInstantsNear = (timestamp: PartialTimestamp, other: Micros) =>
    listCandidateInstants(timestamp, zone, { from: other, to: other });
  const anchor = countDateComponents(before) > countDateComponents(after) ? before : after;
  const anchorTime = resolveInRange(anchor, span);
  if (anchorTime === null) return { period: UNBOUNDED_PERIOD, notes };
  const from =
    anchor === after
      ? anchorTime
      : (listInstantsNear(after, anchorTime).findLast((time) => time <= anchorTime) ?? toInstant(after, zone));
  const to =
    anchor === before
      ? anchorTime
      : (listInstantsNear(before, anchorTime).find((time) => time >= anchorTime) ?? toInstant(before, zone));
  const isSwapped = before.date === null && before.timeOfDay < after.timeOfDay;
  if (isSwapped && from !== null && to !== null && to - from > HALF_A_DAY) {
    const range = `from ${toIso(from)} to ${toIso(to)}`;
    notes.push(`${before.text} is earlier in the day than ${after.text}, so this runs ${range}`);
  }
  return { period: createPeriod(times, (timestamp) => (timestamp === after ? from : to)), notes };
}

function countDateComponents({ year, date }: PartialTimestamp): number {
  return Number(year !== null) + Number(date !== null);
}

function createPeriod(times: TimeFilter, resolveTimestamp: (timestamp: PartialTimestamp) => Micros | null): Period {
  const { window = DEFAULT_WINDOW } = times;
  const [after, before, around] = [times.after, times.before, times.around].map(
    (timestamp) => timestamp && resolveTimestamp(timestamp),
  );
  if (typeof around === 'number') return { from: around - window, to: around + window };
  return { from: (after ?? -Infinity) + 1, to: (before ?? Infinity) - 1 };
}
