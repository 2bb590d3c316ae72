/** Finds the records that a chart shows, which are far more than a finding's sampled evidence. */

import type { ClusterModel, ResolvedEvent, ResolvedLogEntry } from '../../../cluster/cluster-model.ts';
import { getRecordInterval, getRecordTime, type SourceRecord } from '../../../cluster/records.ts';
import { getReportedWrites, type ReportedWrite } from '../../../cluster/writes/reported.ts';
import { getObjectId, type ObjectKey } from '../../../kubernetes/object.ts';
import type { Snapshot } from '../../../kubernetes/snapshot.ts';
import { RowGroups } from '../../../store/table/groups.ts';
import { RequestRow } from '../../../store/table/row.ts';
import { findFirstIndex } from '../../../util/collections.ts';
import type { Interval, Micros } from '../../../util/time.ts';
import { sliceByInterval } from '../../../util/time-windows.ts';

/** A dated record. */
export type ChartRecord = RequestRow | ResolvedLogEntry | ResolvedEvent | Snapshot;

export const isRequest = (record: ChartRecord): record is RequestRow => record.type === 'audit';
export const isLogEntry = (record: ChartRecord): record is ResolvedLogEntry => record.type === 'log';
export const getChartTime = (record: ChartRecord): Micros => getRecordTime(record) ?? 0;
export const compareByTime = (a: ChartRecord, b: ChartRecord): number => getChartTime(a) - getChartTime(b);

export const getChartInterval = (record: ChartRecord): Interval => getRecordInterval(record) ?? { from: 0, to: 0 };

export function isWithin(record: ChartRecord, { from, to }: Interval): boolean {
  return getChartTime(record) >= from && getChartTime(record) <= to;
}

export function isChartRecord(record: SourceRecord): record is ChartRecord {
  return record.type === 'audit' ? record instanceof RequestRow : getRecordInterval(record) !== null;
}

/** Returns a value that is equal for two `RequestRow` views of the same request. */
export const getRecordIdentity = (record: ChartRecord): unknown => (isRequest(record) ? record.row : record);

/** Bounds the total work: many findings can share one busy object or actor, and each scans all its records. */
const MAX_VISIT_COUNT = 4_000_000;

export class RecordFinder {
  readonly cluster: ClusterModel;
  #visitCount = 0;
  #byActor: RowGroups | undefined;
  #byPod: Map<string | null, ResolvedLogEntry[]> | undefined;

  constructor(cluster: ClusterModel) {
    this.cluster = cluster;
  }

  get isExhausted(): boolean {
    return this.#visitCount > MAX_VISIT_COUNT;
  }

  findRequestsTo(object: ObjectKey): RequestRow[] {
    return this.#countVisits(this.cluster.getObjectRequests(object));
  }

  /** Returns the log entries and Events that refer to `object`. */
  findMentions(object: ObjectKey): ChartRecord[] {
    const events = this.cluster.getObjectEvents(object).filter(({ isCollected }) => isCollected);
    return this.#countVisits([...this.cluster.getObjectLogs(object), ...events]).filter(isChartRecord);
  }

  findReportedWrites(object: ObjectKey): ReportedWrite[] {
    const writes = getReportedWrites(this.cluster).get(getObjectId(object)) ?? [];
    return this.#countVisits(writes).filter(({ record }) => isChartRecord(record));
  }

  /** Returns all requests in the interval from the actors of `requests`, in time order per actor. */
  findRequestsBySameActors(requests: readonly RequestRow[], { from, to }: Interval): RequestRow[] {
    const table = this.cluster.requests;
    const groups = (this.#byActor ??= new RowGroups(table, 'actor'));
    const [first, end] = [table.findFirstRowAt(from), table.findFirstRowAt(to + 1)];
    const actors = new Set(requests.map(({ row }) => table.columns.actor[row] ?? 0));
    return [...actors].flatMap((actor) => {
      const rows = groups.getRows(actor);
      const findLowerBound = (row: number) => findFirstIndex(rows.length, (index) => (rows[index] ?? 0) >= row);
      return this.#countVisits(table.getRequests(rows.subarray(findLowerBound(first), findLowerBound(end))));
    });
  }

  /** Returns the retained log entries in the interval from the same containers as `lines`. */
  findLogsFromSameSources(lines: readonly ResolvedLogEntry[], interval: Interval): ResolvedLogEntry[] {
    const getSourceKey = ({ source }: ResolvedLogEntry) =>
      [source.namespace, source.pod ?? source.file, source.container].join('/');
    const byPod = (this.#byPod ??= Map.groupBy(this.cluster.logs, getSourceKey));
    return [...new Set(lines.map(getSourceKey))].flatMap((pod) =>
      this.#countVisits(sliceByInterval(byPod.get(pod) ?? [], ({ time }) => time, interval)),
    );
  }

  #countVisits<T>(records: T[]): T[] {
    this.#visitCount += records.length;
    return records;
  }
}
