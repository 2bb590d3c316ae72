/** The persisted updates and patches of each object, deduplicated across the audit log, logs and Events. */

import { type Actor, getWorkloadKey } from '../../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import { type IdColumn } from '../../store/table/columns.ts';
import { RowGroups } from '../../store/table/groups.ts';
import { RequestRow } from '../../store/table/row.ts';
import { findFirstIndex, getItemAt } from '../../util/collections.ts';
import { limitGarbage } from '../../util/heap.ts';
import type { Micros } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { isRewriteCall, isRewriteOutcome } from '../lifetimes/effects.ts';
import type { SourceRecord } from '../records.ts';
import { isHeartbeatObject } from './expected-writes.ts';
import { getReportedWrites, type ReportedWrite } from './reported.ts';

export interface Rewrite {
  time: Micros;
  actor: Actor;
  subresource: string;
  /** Null if the audit log does not contain the write. */
  request: RequestRow | null;
  /** The corresponding report from a log or an Event. */
  report: ReportedWrite | null;
  /** The request, or else the log entry or Event. */
  record: SourceRecord;
}

export interface RewriteHistory {
  object: ObjectKey;
  /** In time order. */
  rewrites: Rewrite[];
}

/**
 * Yields the history of each named non-heartbeat object that has at least `minRewriteCount` rewrites in the audit log,
 * or any in logs and Events. Histories are built lazily, since the input can have millions of writes. With `isShared`,
 * skips an object whose rewrites appear only in the audit log and all have one actor.
 */
export function* iterateRewriteHistories(
  cluster: ClusterModel,
  minRewriteCount: number,
  { isShared = false } = {},
): Generator<RewriteHistory> {
  const { requests } = cluster;
  const auditedGroups = getAuditedRewriteRows(cluster);
  const reportsByObject = new Map(getReportedWrites(cluster));
  for (const id of auditedGroups.ids) {
    if (auditedGroups.getSize(id) < minRewriteCount && reportsByObject.size === 0) continue;
    const object = requests.dictionaries.object.at(id);
    if (!object?.name || isHeartbeatObject(object)) continue;
    const reports = reportsByObject.get(getObjectId(object)) ?? [];
    reportsByObject.delete(getObjectId(object));
    if (auditedGroups.getSize(id) + reports.length < minRewriteCount) continue;
    const rows = auditedGroups.getRows(id);
    if (isShared && reports.length === 0 && haveSameId(requests.columns.actor, rows)) continue;
    if (requests.isHuge) limitGarbage();
    const rewrites = Array.from(rows).map((row) => new AuditedRewrite(requests, row));
    yield { object, rewrites: joinReports(cluster, object, rewrites, reports) };
  }
  for (const reports of reportsByObject.values()) {
    const [{ object }] = reports;
    if (!isHeartbeatObject(object)) yield { object, rewrites: joinReports(cluster, object, [], reports) };
  }
}

function haveSameId(ids: IdColumn, rows: Uint32Array): boolean {
  for (const row of rows) if (ids[row] !== ids[rows[0] ?? 0]) return false;
  return true;
}

const getAuditedRewriteRows = memoizePerCluster(({ requests }) => {
  const isStoredOutcome = requests.getDistinctValues('outcome').map(isRewriteOutcome);
  const { outcome } = requests.columns;
  const rows = requests.findRowIndexes('call', isRewriteCall).filter((row) => isStoredOutcome[outcome[row] ?? 0]);
  return new RowGroups(requests, 'object', rows);
});

/** Serves as both the rewrite and its request to save memory, since a loop can have a million writes. */
class AuditedRewrite extends RequestRow implements Rewrite {
  report: ReportedWrite | null = null;

  get time(): Micros {
    return this.received;
  }

  get subresource(): string {
    return this.call.subresource;
  }

  get request(): RequestRow {
    return this;
  }

  get record(): SourceRecord {
    return this;
  }
}

/** Joins each report to its request. One without a request is a separate rewrite, unless the audit log rules it out. */
function joinReports(
  cluster: ClusterModel,
  object: ObjectKey,
  auditedRewrites: Rewrite[],
  allReports: ReportedWrite[],
): Rewrite[] {
  const reports = allReports.filter(({ verb }) => verb === 'update');
  if (reports.length === 0) return auditedRewrites;
  const attempts = cluster.getObjectWrites(object);
  const byRow = new Map(auditedRewrites.map((rewrite) => [rewrite.request?.row, rewrite]));
  // A log identifies its pod, but not always the pod's user.
  const users = new Map<string, Actor>();
  const unaudited = reports.filter((report) => {
    const request = findRequestForReport(report, attempts);
    // An audit policy may exclude the object entirely.
    if (request === undefined)
      return attempts.length === 0 || !cluster.coverage.coversInterval({ from: report.time, to: report.time });
    users.set(getWorkloadKey(report.actor), request.actor);
    const rewrite = byRow.get(request.row);
    if (rewrite !== undefined) rewrite.report ??= report;
    return false;
  });
  const unauditedRewrites = unaudited.map((report): Rewrite => {
    const { time, actor, subresource, record } = report;
    const knownActor = actor.user === null ? users.get(getWorkloadKey(actor)) : undefined;
    return { time, actor: knownActor ?? actor, subresource, request: null, report, record };
  });
  return [...auditedRewrites, ...unauditedRewrites].sort((a, b) => a.time - b.time);
}

/** The number of requests before and after a report's time that are searched for a match. */
const SEARCH_RADIUS = 4;

function findRequestForReport({ time, actor }: ReportedWrite, attempts: RequestRow[]): RequestRow | undefined {
  const nextIndex = findFirstIndex(attempts.length, (index) => getItemAt(attempts, index).received >= time);
  const getDistance = ({ received, completed }: RequestRow) => Math.max(received - time, time - completed, 0);
  const isSameActor = ({ actor: { user, pod } }: RequestRow) =>
    actor.user === null ? pod === null || actor.pod === null || pod === actor.pod : user === actor.user;
  return attempts
    .slice(Math.max(nextIndex - SEARCH_RADIUS, 0), nextIndex + SEARCH_RADIUS)
    .filter((request) => getDistance(request) <= TIMESTAMP_TOLERANCE && isSameActor(request))
    .sort((a, b) => getDistance(a) - getDistance(b))[0];
}

/** `scale` sets `spec.replicas`, so it counts as a write to the main resource. */
export function getWrittenSubresource(subresource: string): string {
  return subresource === 'scale' ? '' : subresource;
}
