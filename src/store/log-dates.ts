import type { LogEntry, LogStream, TimestampCompleteness } from '../kubernetes/log-entry.ts';
import { memoizeBySource, type Source } from '../kubernetes/source.ts';
import { getYearOffset, isLeapDay, isLeapYear, resolveYear } from '../kubernetes/yearless-time.ts';
import { findMin, memoize } from '../util/collections.ts';
import { pluralize } from '../util/format-text.ts';
import { DAY, MILLISECOND, MINUTE, type Micros, UNDATED } from '../util/time.ts';
import { parseTimeZone } from '../util/time-zone.ts';

export interface DatingContext {
  /** The latest dated timestamp in the other input. */
  reference: Micros | null;
  /** The year in which logs without a year begin. */
  year: number | undefined;
  /** The time zone for logs that have none: an IANA name or an offset. UTC by default. */
  logZone: string | undefined;
  /** The UTC offset that `systemctl status` printed for a journal: null if ambiguous, undefined for other sources. */
  getJournalOffset?: (source: Source) => Micros | null | undefined;
}

/** The range of timestamps in one file. */
class FileTimeRange {
  latestDated = -Infinity;
  firstYearless = Infinity;
  lastYearless = -Infinity;
  leapDay: Micros | null = null;
  /** The year at year offset 0, once it is chosen. */
  year = 0;

  add(time: Micros, clock: TimestampCompleteness): void {
    if (clock === 'none') return;
    if (clock !== 'no-year') {
      this.latestDated = Math.max(this.latestDated, time);
      return;
    }
    this.firstYearless = Math.min(this.firstYearless, time);
    this.lastYearless = Math.max(this.lastYearless, time);
    if (isLeapDay(time)) this.leapDay = Math.max(this.leapDay ?? time, time);
  }

  isValidYear(year: number): boolean {
    return this.leapDay === null || isLeapYear(year + getYearOffset(this.leapDay));
  }

  /** Returns the latest year in which all of the file's dates exist and the file ends by `maxTime`. */
  findLatestYear(maxTime: Micros): number {
    let year = getYear(maxTime) - getYearOffset(this.lastYearless);
    while (resolveYear(this.lastYearless, year) > maxTime || !this.isValidYear(year)) year--;
    return year;
  }
}

const getYear = (time: Micros) => new Date(time / MILLISECOND).getUTCFullYear();

/** Resolves missing years and zones in place. Returns notes for the user on how they were chosen. */
export async function resolveLogDates(
  entries: LogEntry[],
  streams: LogStream[],
  context: DatingContext,
): Promise<string[]> {
  const toUtc = context.logZone === undefined ? (time: Micros) => time : await createZoneConverter(context.logZone);
  const undatedNotes = context.logZone === undefined ? removeLocalTimestamps(entries, streams, context) : [];
  const files = new Map<string, FileTimeRange>();
  const getFileTimeRange = memoizeBySource((source) =>
    files.getOrInsertComputed(`${source.input}\0${source.file}`, () => new FileTimeRange()),
  );

  for (const { source, time, clock } of entries) getFileTimeRange(source).add(time, clock);
  for (const { source, bursts } of streams) {
    for (const { from, to, clock } of bursts) for (const time of [from, to]) getFileTimeRange(source).add(time, clock);
  }
  const notes = chooseYears([...files.values()], context);

  const resolveTime = (time: Micros, { clock, source }: Pick<LogEntry, 'clock' | 'source'>) => {
    if (clock === 'complete' || clock === 'none') return time;
    const wallTime = clock === 'no-year' ? resolveYear(time, getFileTimeRange(source).year) : time;
    const offset = context.getJournalOffset?.(source) ?? null;
    return offset === null ? toUtc(wallTime) : wallTime - offset;
  };
  for (const entry of entries) if (entry.clock !== 'complete') entry.time = resolveTime(entry.time, entry);
  for (const stream of streams) {
    stream.bursts = stream.bursts.map(({ from, to, entryCount, clock }) => ({
      from: resolveTime(from, { clock, source: stream.source }),
      to: resolveTime(to, { clock, source: stream.source }),
      entryCount,
      clock: context.logZone === undefined ? clock : 'complete',
    }));
    stream.span = { from: resolveTime(stream.span.from, stream), to: resolveTime(stream.span.to, stream) };
  }
  return [...notes, ...undatedNotes];
}

/**
 * Makes the journal lines in an unknown local zone undated, since as UTC they would be hours away from the other
 * records. If nothing else is dated, they keep their timestamps, whose differences are correct.
 */
function removeLocalTimestamps(entries: LogEntry[], streams: LogStream[], context: DatingContext): string[] {
  const isLocal = (source: Source, clock: TimestampCompleteness) =>
    clock !== 'complete' && clock !== 'none' && context.getJournalOffset?.(source) === null;
  const journals = streams.filter(({ source, bursts }) => bursts.some(({ clock }) => isLocal(source, clock)));
  const hasOtherTimestamps =
    context.reference !== null || streams.some(({ source, clock }) => clock !== 'none' && !isLocal(source, clock));
  if (journals.length === 0 || !hasOtherTimestamps) return [];
  for (const entry of entries)
    if (isLocal(entry.source, entry.clock)) Object.assign(entry, { time: UNDATED, clock: 'none' });
  for (const stream of journals) {
    stream.bursts = stream.bursts.filter(({ clock }) => !isLocal(stream.source, clock));
    if (stream.clock !== 'complete') Object.assign(stream, { span: { from: UNDATED, to: UNDATED }, clock: 'none' });
  }
  return ['the journal lines of `systemctl status` are in a local time zone, so they are undated: --log-tz sets it'];
}

const HALF_YEAR = 183 * DAY;
/** Logs can be collected long after the accompanying audit log has ended. */
const MAX_COLLECTION_DELAY = 90 * DAY;

const GUESSED_YEAR_SUFFIX = 'is a guess: --year sets it';

/** True if `notes` reports a guessed year, so that the timestamps depend on the current date. */
export function hasGuessedYear(notes: readonly string[]): boolean {
  return notes.some((note) => note.endsWith(GUESSED_YEAR_SUFFIX));
}

function chooseYears(allFiles: FileTimeRange[], { reference, year }: DatingContext): string[] {
  const files = allFiles.filter(({ lastYearless }) => lastYearless !== -Infinity);
  if (files.length === 0) return [];
  if (year !== undefined) return applyYear(files, year);

  const latest = allFiles.reduce((time, { latestDated }) => Math.max(time, latestDated), reference ?? -Infinity);
  const isGuess = latest === -Infinity;
  // A zone ahead of UTC can put today's lines up to a day in the future.
  const maxTime = isGuess ? Date.now() * MILLISECOND + DAY : latest + MAX_COLLECTION_DELAY;
  for (const file of files) {
    file.year = file.findLatestYear(file.latestDated === -Infinity ? maxTime : file.latestDated + HALF_YEAR);
  }
  if (!isGuess) return [];
  const firstYear = findMin(files.map((file) => file.year + getYearOffset(file.firstYearless)));
  return [`the log lines give no year, so ${firstYear} ${GUESSED_YEAR_SUFFIX}`];
}

function applyYear(files: FileTimeRange[], year: number): string[] {
  let latestRolloverEnd = -Infinity;
  for (const file of files) {
    file.year = year - getYearOffset(file.firstYearless);
    const end = resolveYear(file.lastYearless, file.year);
    if (getYear(end) > year) latestRolloverEnd = Math.max(latestRolloverEnd, end);
  }
  // If one file continues into the next year, another file that begins in January also belongs to that year.
  for (const file of files) {
    const end = resolveYear(file.lastYearless, file.year);
    if (getYear(end) === year && latestRolloverEnd - end > HALF_YEAR) file.year++;
  }
  const invalidCount = files.filter((file) => !file.isValidYear(file.year)).length;
  if (invalidCount === 0) return [];
  const logs = pluralize(invalidCount, 'log');
  return [`${year} has no 29 February, so that day is read as 1 March in ${logs}: check --year`];
}

/** Zone offsets change only on a quarter hour, so one lookup serves all times within it. */
const QUARTER_HOUR = 15 * MINUTE;

async function createZoneConverter(name: string): Promise<(wallTime: Micros) => Micros> {
  const zone = await parseTimeZone(name);
  const { DateTime } = await import('luxon');
  const getShift = memoize((wallTime: Micros) => {
    const wallDateTime = DateTime.fromMillis(wallTime / MILLISECOND, { zone: 'utc' });
    return wallDateTime.setZone(zone, { keepLocalTime: true }).toMillis() * MILLISECOND - wallTime;
  });
  return (wallTime) => wallTime + getShift(wallTime - (wallTime % QUARTER_HOUR));
}
