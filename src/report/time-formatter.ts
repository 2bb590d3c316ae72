import { type Interval, MILLISECOND, MINUTE, type Micros, toIso } from '../util/time.ts';
import { parseTimeZone } from '../util/time-zone.ts';

const TIME_LENGTH = { minute: 5, second: 8, milli: 12, micro: 15 };
type Precision = keyof typeof TIME_LENGTH;

export const NO_TIME = 'no time given';

/** Formats times in one time zone. */
export class TimeFormatter {
  /** The time zone name for headings, such as `UTC` or `Europe/Berlin`. */
  readonly zone: string;
  readonly getOffset: (time: Micros) => Micros;

  constructor(zone: string, getOffset: (time: Micros) => Micros) {
    this.zone = zone;
    this.getOffset = getOffset;
  }

  /** Returns a date such as `2025-03-04`. */
  formatDate(time: Micros): string {
    return this.#toWallClockIso(time).slice(0, 10);
  }

  /** Returns a time of day such as `09:30:00.040000`. */
  formatTime(time: Micros, precision: Precision = 'micro'): string {
    return this.#toWallClockIso(time).slice(11, 11 + TIME_LENGTH[precision]);
  }

  /** Returns a date and time such as `2025-03-04 09:30:00`. */
  formatDateTime(time: Micros, precision: Precision = 'second'): string {
    return `${this.formatDate(time)} ${this.formatTime(time, precision)}`;
  }

  /** Returns a range such as `2025-03-04 08:02 to 10:11 UTC`, with the end date only if it differs. */
  formatRange(from: Micros, to: Micros, precision: Precision = 'minute'): string {
    const [start, end] = [this.formatDateTime(from, precision), this.formatDateTime(to, precision)];
    if (start === end) return `${start} ${this.zone}`;
    return `${start} to ${this.formatDate(from) === this.formatDate(to) ? this.formatTime(to, precision) : end} ${this.zone}`;
  }

  /** Returns the time of day, preceded by the month and day unless all of `span` is on one date. */
  formatTimeWithin(time: Micros, span: Interval): string {
    const isOneDay = this.formatDate(span.from) === this.formatDate(span.to);
    return isOneDay ? this.formatTime(time, 'second') : this.formatDateTime(time).slice('YYYY-'.length);
  }

  #toWallClockIso(time: Micros): string {
    return toIso(time + this.getOffset(time));
  }
}

export const UTC = new TimeFormatter('UTC', () => 0);

/** Offset lookups are slow and offsets change only on a quarter hour, so the last result is cached. */
const QUARTER_HOUR = 15 * MINUTE;

export async function createTimeFormatter(zoneName: string | undefined): Promise<TimeFormatter> {
  if (zoneName === undefined || zoneName.toUpperCase() === 'UTC') return UTC;
  const zone = await parseTimeZone(zoneName);
  let cached = { quarter: NaN, offset: 0 };
  return new TimeFormatter(zone.name, (time) => {
    const quarter = time - (time % QUARTER_HOUR);
    if (quarter !== cached.quarter) cached = { quarter, offset: zone.offset(quarter / MILLISECOND) * MINUTE };
    return cached.offset;
  });
}
