import { DAY, MILLISECOND, type Micros } from '../util/time.ts';
import { PLACEHOLDER_YEAR } from './log-entry.ts';

/**
 * A timestamp without a year is placed in `PLACEHOLDER_YEAR`, plus one `YEAR_DURATION` per year rollover in its file. A
 * file's timestamps therefore stay ordered, and only the first year needs resolving.
 */
const YEAR_DURATION = 366 * DAY;
const PLACEHOLDER_YEAR_START = Date.UTC(PLACEHOLDER_YEAR, 0) * MILLISECOND;
const MARCH_OFFSET = 60 * DAY;

/** Tracks year rollovers in one file's yearless timestamps, in line order. */
export class YearRolloverTracker {
  #previous: Micros | null = null;
  #yearOffset = 0;

  applyYearOffset(time: Micros): Micros {
    const delta = time - (this.#previous ?? time);
    this.#previous = time;
    if (delta < -YEAR_DURATION / 2) this.#yearOffset++;
    // Logs run forward in time, so a larger jump is required to infer a step back into the previous year.
    else if (delta > YEAR_DURATION * 0.75) this.#yearOffset--;
    return time + this.#yearOffset * YEAR_DURATION;
  }
}

export function getYearOffset(time: Micros): number {
  return Math.floor((time - PLACEHOLDER_YEAR_START) / YEAR_DURATION);
}

export function isLeapYear(year: number): boolean {
  return new Date(Date.UTC(year, 1, 29)).getUTCMonth() === 1;
}

/** Returns the actual timestamp, given the year at offset 0. In a non-leap year, 29 February becomes 1 March. */
export function resolveYear(time: Micros, firstYear: number): Micros {
  const yearOffset = getYearOffset(time);
  const timeInYear = time - PLACEHOLDER_YEAR_START - yearOffset * YEAR_DURATION;
  const leapDayCorrection = timeInYear >= MARCH_OFFSET && !isLeapYear(firstYear + yearOffset) ? DAY : 0;
  return Date.UTC(firstYear + yearOffset, 0) * MILLISECOND + timeInYear - leapDayCorrection;
}

export function isLeapDay(time: Micros): boolean {
  const timeInYear = time - PLACEHOLDER_YEAR_START - getYearOffset(time) * YEAR_DURATION;
  return timeInYear >= MARCH_OFFSET - DAY && timeInYear < MARCH_OFFSET;
}
