import type { LogEntry, LogSignal, LogStream } from '../kubernetes/log-entry.ts';
import { getSourceId, memoizeBySource, type Source } from '../kubernetes/source.ts';
import { compareStrings } from '../util/format-text.ts';
import { sortByKey } from '../util/sort.ts';
import { hasDate } from '../util/time.ts';
import { getItemTime } from '../util/time-windows.ts';
import { deduplicateLogs } from './deduplicate-logs.ts';
import { type DatingContext, resolveLogDates } from './log-dates.ts';

/** Resolves the timestamps of all files' logs in place, then sorts and deduplicates the entries. */
export async function mergeLogs(
  entries: LogEntry[],
  streams: LogStream[],
  signals: LogSignal[],
  context: DatingContext,
) {
  const signalEntries = signals.flatMap(({ first, last }) => [first, last]);
  const notes = await resolveLogDates(entries.concat(signalEntries), streams, context);
  const getId = memoizeBySource(getSourceId);
  const streamsById = new Map(streams.map((stream) => [getId(stream.source), stream]));
  const getSourceSpan = memoizeBySource((source) => streamsById.get(getId(source))?.span);
  for (const entry of entries) {
    // If a source mixed timestamp formats, its span so far covers only the most complete format.
    const span = getSourceSpan(entry.source);
    if (span === undefined || !hasDate(entry)) continue;
    span.from = Math.min(span.from, entry.time);
    span.to = Math.max(span.to, entry.time);
  }
  const compareBySource = (a: { source: Source }, b: { source: Source }) =>
    compareStrings(getId(a.source), getId(b.source));
  const sorted = sortByKey(entries, getItemTime, (a, b) => compareBySource(a, b) || a.line - b.line);
  return {
    ...deduplicateLogs(sorted, streams.toSorted(compareBySource), getId),
    signals: signals.toSorted(compareBySource),
    notes,
  };
}
