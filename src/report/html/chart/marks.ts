/** Converts records to marks, and aggregates those that exceed the budget into buckets. */

import { isRewrite } from '../../../cluster/lifetimes/effects.ts';
import { getRecordEvent, toRecordView } from '../../../cluster/records.ts';
import { type FieldChange, getFieldChanges } from '../../../cluster/writes/field-changes.ts';
import { summarizeText } from '../../../engine/evidence.ts';
import { isWriteVerb, type Request } from '../../../kubernetes/request.ts';
import type { RequestRow } from '../../../store/table/row.ts';
import { findFirstIndex, getItemAt } from '../../../util/collections.ts';
import { truncateText } from '../../../util/format-text.ts';
import { getIntervalDuration, type Micros } from '../../../util/time.ts';
import { describeChange } from '../../timeline/rows.ts';
import { limitList } from '../budget.ts';
import type { Bucket, Caption, Mark, MarkerStyle } from '../data.ts';
import { sliceAround } from './bands.ts';
import {
  type ChartRecord,
  getChartInterval,
  getChartTime,
  getRecordIdentity,
  isLogEntry,
  isRequest,
} from './records.ts';

const MAX_LABEL_LENGTH = 90;
/** Limited because comparing writes requires parsing their bodies. */
const MAX_COMPARED_WRITE_COUNT = 2000;
const MAX_CHANGE_COUNT = 5;

export class CaptionRegistry {
  readonly all: Caption[] = [];
  readonly #indexes = new Map<string, number>();
  readonly #reportedVerbs = new Map<ChartRecord, string>();
  readonly #changes = new Map<unknown, string[]>();

  /** Computes the field changes of one object's writes, for up to `MAX_COMPARED_WRITE_COUNT` writes around `focus`. */
  computeChanges(requests: readonly RequestRow[], focus: Micros): void {
    const allWrites = requests.filter(({ call }) => isWriteVerb(call.verb));
    const writes = sliceAround(allWrites, ({ received }) => received, focus, MAX_COMPARED_WRITE_COUNT);
    for (const [index, changes] of getFieldChanges(writes).entries()) {
      const write = getItemAt(writes, index);
      if (isRewrite(write)) this.#changes.set(getRecordIdentity(write), describeChanges(changes));
    }
  }

  /** Draws a log entry or Event as the write that it reports, if no request shows that write. */
  drawAsWrite(record: ChartRecord, verb: string): void {
    if (getIntervalDuration(getChartInterval(record)) === 0) this.#reportedVerbs.set(record, verb);
  }

  createMark(record: ChartRecord): Mark {
    const { description, location } = toRecordView(record);
    const { input, file, line, auditID } = location;
    const text = summarizeText(description);
    const verb = this.#reportedVerbs.get(record);
    const markerStyle = verb === undefined ? getMarkerStyle(record) : 'logged-write';
    const changes = this.#changes.get(getRecordIdentity(record)) ?? [];
    const caption: Caption = { markerStyle, label: verb ?? getMarkLabel(record), text, input, file, changes };
    const index = this.#indexes.getOrInsertComputed(JSON.stringify(caption), () => this.all.push(caption) - 1);
    return { ...getChartInterval(record), caption: index, line, auditID };
  }
}

function describeChanges(changes: readonly FieldChange[] | null): string[] {
  if (changes === null) return ['the audit log does not show what it changed'];
  const lines = changes.map(({ path, before = null, after = null }) => describeChange({ path, before, after }, false));
  return lines.length === 0 ? ['it changed nothing'] : limitList(lines, MAX_CHANGE_COUNT);
}

/** A 404 on a read is routine for most controllers, so it is not styled as a rejection. */
function getRequestMarkerStyle({ call, outcome: { code } }: Request): MarkerStyle {
  const isWrite = isWriteVerb(call.verb);
  if (code >= 500) return 'failed';
  if (code >= 400 && (isWrite || code !== 404)) return 'rejected';
  return isWrite && !call.dryRun ? 'write' : 'read';
}

function getMarkerStyle(record: ChartRecord): MarkerStyle {
  if (isRequest(record)) return getRequestMarkerStyle(record);
  const event = getRecordEvent(record);
  if (event !== null) return event.eventType === 'Warning' ? 'warning-event' : 'event';
  if (!isLogEntry(record)) return 'snapshot';
  const { classification, level } = record;
  const isLoss = classification?.kind === 'election' && classification.step === 'renewal-failed';
  return isLoss || level === 'error' || level === 'fatal' || classification?.kind === 'api-failure'
    ? 'error-log'
    : 'log';
}

const ERROR_MARKER_STYLES = new Set<MarkerStyle>(['rejected', 'failed', 'error-log', 'warning-event']);

const isError = (record: ChartRecord): boolean => ERROR_MARKER_STYLES.has(getMarkerStyle(record));

/** Returns an empty string if the caption's text serves as the label. */
function getMarkLabel(record: ChartRecord): string {
  if (!isRequest(record)) return record.type === 'event' ? record.reason : '';
  const { call, outcome } = record;
  const words = [call.verb, call.subresource, call.dryRun && '(dry run)', outcome.code, outcome.reason];
  return truncateText(words.filter(Boolean).join(' '), MAX_LABEL_LENGTH);
}

/** Retains about `markBudget` of the time-ordered `records`, at both ends and around `focus`. Buckets the rest. */
export function downsampleRecords(records: readonly ChartRecord[], focus: Micros, markBudget: number) {
  if (records.length <= markBudget) return { retained: [...records], buckets: [] };
  const countPerEnd = Math.floor(markBudget * 0.05);
  const focusCount = Math.floor(markBudget * 0.7);
  const bucketsPerSide = Math.max(1, Math.floor(markBudget * 0.1));
  const focusIndex = findFirstIndex(records.length, (index) => getChartTime(getItemAt(records, index)) >= focus);
  const tailStart = records.length - countPerEnd;
  const start = Math.max(countPerEnd, Math.min(focusIndex - countPerEnd, tailStart - focusCount));
  const runs = [records.slice(0, countPerEnd), records.slice(start, start + focusCount), records.slice(tailStart)];
  const omittedRuns = [records.slice(countPerEnd, start), records.slice(start + focusCount, tailStart)];
  return { retained: runs.flat(), buckets: omittedRuns.flatMap((run) => createBuckets(run, bucketsPerSide)) };
}

function createBuckets(records: readonly ChartRecord[], maxCount: number): Bucket[] {
  const [first, last] = [records[0], records.at(-1)];
  if (first === undefined || last === undefined) return [];
  const step = (getChartTime(last) - getChartTime(first) + 1) / maxCount;
  const buckets: Bucket[] = [];
  for (const record of records) {
    const time = getChartTime(record);
    let bucket = buckets.at(-1);
    if (bucket === undefined || time >= bucket.from + step) {
      bucket = { from: time, to: time, count: 0, errors: 0 };
      buckets.push(bucket);
    }
    bucket.to = time;
    bucket.count++;
    if (isError(record)) bucket.errors++;
  }
  return buckets;
}
