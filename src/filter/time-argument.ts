/** Parses timestamps pasted from logs, which may lack a time zone, year or date. */

import { parseLogTimestamp } from '../parse/logs/clock.ts';
import { DAY, fractionToMicros, HOUR, type Interval, MILLISECOND, MINUTE, type Micros, SECOND } from '../util/time.ts';

export interface PartialTimestamp {
  /** The original input text. */
  text: string;
  year: number | null;
  date: { month: number; day: number } | null;
  timeOfDay: Micros;
  /** Offset from UTC; null if the text has no time zone. */
  offset: Micros | null;
}

/** Returns a time zone's offset from UTC at `time`. */
export type UtcOffsetResolver = (time: Micros) => Micros;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const DATE_PATTERNS = [
  /^(?<year>\d{4})[-/](?<month>\d\d)[-/](?<day>\d\d)(?:[T ]|$)/i,
  /^[IWEF]?(?<month>\d\d)-?(?<day>\d\d) /,
  /^(?<month>[a-z]{3}) (?<day>\d\d?)(?: |$)/i,
];
const TIME_OF_DAY_PATTERN =
  /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|UTC|([+-])(\d\d):?(\d\d)?(?: [A-Z]{3,5})?)?$/i;
const LEAP_YEAR = 2000;

/** Returns null if `text` is not a valid timestamp. */
export function parsePartialTimestamp(text: string): PartialTimestamp | null {
  const normalized = text.trim().replace(/ +/g, ' ');
  if (/^\d[\d.e+]*$/.test(normalized)) return createTimestampFromEpoch(text, parseLogTimestamp(normalized)?.time);
  const dateMatch = DATE_PATTERNS.map((pattern) => pattern.exec(normalized)).find((match) => match !== null);
  const timeFields = parseTimeOfDay(dateMatch ? normalized.slice(dateMatch[0].length) || '00:00' : normalized);
  if (timeFields === null) return null;
  if (dateMatch?.groups === undefined) return { text, year: null, date: null, ...timeFields };
  const { year, month = '', day } = dateMatch.groups;
  const date = { month: Number(month) || MONTHS.indexOf(month.toLowerCase()) + 1, day: Number(day) };
  if (getUtcMidnight(Number(year ?? LEAP_YEAR), date) === null) return null;
  return { text, year: year === undefined ? null : Number(year), date, ...timeFields };
}

function createTimestampFromEpoch(text: string, time: Micros | undefined): PartialTimestamp | null {
  if (time === undefined) return null;
  const utc = new Date(Math.floor(time / MILLISECOND));
  const date = { month: utc.getUTCMonth() + 1, day: utc.getUTCDate() };
  return { text, year: utc.getUTCFullYear(), date, timeOfDay: time % DAY, offset: 0 };
}

function parseTimeOfDay(text: string): Pick<PartialTimestamp, 'timeOfDay' | 'offset'> | null {
  const match = TIME_OF_DAY_PATTERN.exec(text);
  if (match === null) return null;
  const [, hour, minute, second = 0, fraction = '', zone, sign, hours = 0, minutes = 0] = match;
  if (Number(hour) > 23 || Number(minute) > 59 || Number(second) > 60) return null;
  if (Number(hours) > 14 || Number(minutes) > 59) return null;
  const offsetMagnitude = Number(hours) * HOUR + Number(minutes) * MINUTE;
  return {
    timeOfDay: Number(hour) * HOUR + Number(minute) * MINUTE + Number(second) * SECOND + fractionToMicros(fraction),
    offset: zone === undefined ? null : sign === '-' ? -offsetMagnitude : offsetMagnitude,
  };
}

/** Returns null if the date does not exist in `year`. */
function getUtcMidnight(year: number, { month, day }: { month: number; day: number }): Micros | null {
  const date = new Date(Date.UTC(year, month - 1, day));
  const isValidDate = year >= 1970 && year < 2200 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return isValidDate ? date.getTime() * MILLISECOND : null;
}

function resolveOnDay(midnight: Micros, { timeOfDay, offset }: PartialTimestamp, getOffset: UtcOffsetResolver): Micros {
  const wallClockTime = midnight + timeOfDay;
  return wallClockTime - (offset ?? getOffset(wallClockTime - getOffset(wallClockTime)));
}

/** Returns null unless `timestamp` has a year, month and day. */
export function toInstant(timestamp: PartialTimestamp, getOffset: UtcOffsetResolver): Micros | null {
  const midnight =
    timestamp.year === null || timestamp.date === null ? null : getUtcMidnight(timestamp.year, timestamp.date);
  return midnight === null ? null : resolveOnDay(midnight, timestamp, getOffset);
}

/** Returns the instants that `timestamp` can denote near the end of the interval, in ascending order. */
export function listCandidateInstants(
  timestamp: PartialTimestamp,
  getOffset: UtcOffsetResolver,
  { to }: Interval,
): Micros[] {
  const instant = toInstant(timestamp, getOffset);
  if (instant !== null) return [instant];
  const { date } = timestamp;
  const lastYear = new Date(to / MILLISECOND).getUTCFullYear();
  const midnights =
    date === null
      ? [-3, -2, -1, 0, 1, 2].map((days) => (Math.floor(to / DAY) + days) * DAY)
      : [-4, -3, -2, -1, 0, 1].flatMap((years) => getUtcMidnight(lastYear + years, date) ?? []);
  return midnights.map((midnight) => resolveOnDay(midnight, timestamp, getOffset));
}
