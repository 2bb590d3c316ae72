/** Samples a diagnostic's records for display in a report. */

import { getRecordTime, type SourceRecord, toRecordView } from '../cluster/records.ts';
import type { Evidence } from '../kubernetes/report.ts';
import type { Diagnostic } from '../rules/rule.ts';
import { memoize, uniqueBy } from '../util/collections.ts';
import { compareStrings, truncateText } from '../util/format-text.ts';
import { type Micros, SECOND, toIso } from '../util/time.ts';

const SAMPLE_HEAD_COUNT = 6;
const SAMPLE_TAIL_COUNT = 4;
const MAX_TEXT_LENGTH = 600;

export function sampleRecords({
  records,
  keyRecords = [],
}: Pick<Diagnostic, 'records' | 'keyRecords'>): SourceRecord[] {
  const sortedRecords = sortByTime(records);
  const sample = [
    ...sortedRecords.slice(0, SAMPLE_HEAD_COUNT),
    ...keyRecords,
    ...sortedRecords.slice(SAMPLE_HEAD_COUNT).slice(-SAMPLE_TAIL_COUNT),
  ];
  // A recorder's log entry has a more precise timestamp than the Event that it alone accounts for.
  const uniqueRecords = sample.filter(
    (record) =>
      !(record.type === 'event' && record.count === 1 && record.logEntries.some((entry) => sample.includes(entry))),
  );
  return uniqueBy(sortByTime(uniqueRecords), (record) => JSON.stringify(toEvidence(record)));
}

function sortByTime(records: readonly SourceRecord[]): SourceRecord[] {
  const getTime = createSortTimeGetter(records);
  return records.toSorted(
    (a, b) => getTime(a) - getTime(b) || compareStrings(a.source.file, b.source.file) || (a.line ?? 0) - (b.line ?? 0),
  );
}

/**
 * Events and objects have whole-second timestamps, which would sort them before their causes. An Event sorts last
 * within its second; an object's change sorts after the first request or log entry of its second.
 */
function createSortTimeGetter(records: readonly SourceRecord[]): (record: SourceRecord) => Micros {
  const firstTimeBySecond = new Map<Micros, Micros>();
  for (const record of records) {
    const time = record.type === 'audit' || record.type === 'log' ? getRecordTime(record) : null;
    if (time === null) continue;
    const second = time - (time % SECOND);
    firstTimeBySecond.set(second, Math.min(time, firstTimeBySecond.get(second) ?? time));
  }
  return (record) => {
    const time = getRecordTime(record) ?? Number.MAX_SAFE_INTEGER;
    if (record.type === 'audit' || record.type === 'log' || time % SECOND !== 0) return time;
    return record.type === 'event' ? time + SECOND - 1 : (firstTimeBySecond.get(time) ?? time) + 1;
  };
}

/** Memoized, because safely truncating a long string is slow and the samples of a long log repeat a few strings. */
export const summarizeText = memoize(
  (text: string) => truncateText(text.replace(/\s+/g, ' ').trim(), MAX_TEXT_LENGTH),
  200,
);

export function toEvidence(record: SourceRecord): Evidence {
  const { interval, actorName, description, location } = toRecordView(record);
  const request = record.type === 'audit' ? record : null;
  return {
    kind: record.type,
    time: interval && toIso(interval.from),
    completed: request && toIso(request.completed),
    ...location,
    text: summarizeText(description),
    actor: actorName,
    object: record.object,
    request: request && {
      verb: request.call.verb,
      subresource: request.call.subresource,
      code: request.outcome.code,
      reason: request.outcome.reason,
    },
  };
}
