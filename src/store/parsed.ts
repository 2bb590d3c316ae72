import type { Alert } from '../kubernetes/alert.ts';
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { LogEntry, LogSignal, LogStream } from '../kubernetes/log-entry.ts';
import type { Listing, Snapshot } from '../kubernetes/snapshot.ts';
import type { Problem, SkippedFile } from '../kubernetes/source.ts';
import { concatArrays } from '../util/collections.ts';
import type { Micros } from '../util/time.ts';
import type { AuditLog } from './audit-log.ts';

/** The parsers' output other than requests, in no particular order. */
export interface ParseResult {
  /** The coverage of each audit log, regardless of the selection. */
  auditLogs: AuditLog[];
  /** The IDs of audit events that have no timestamp. */
  undatedAuditIds: string[];
  /** The locations of audit events with a missing verb or an invalid timestamp. */
  invalidAuditEvents: Omit<Problem, 'message'>[];
  logs: LogEntry[];
  streams: LogStream[];
  logSignals: LogSignal[];
  events: ClusterEvent[];
  /** True if Event lists were collected, so that the absence of an Event is meaningful. */
  eventsCollected: boolean;
  snapshots: Snapshot[];
  listings: Listing[];
  alerts: Alert[];
  collectedAt: Micros[];
  problems: Problem[];
  skipped: SkippedFile[];
}

export const createEmptyParseResult = (): ParseResult => concatParseResults([]);

export function concatParseResults(results: readonly ParseResult[]): ParseResult {
  return {
    auditLogs: concatArrays(results.map((parsed) => parsed.auditLogs)),
    undatedAuditIds: concatArrays(results.map((parsed) => parsed.undatedAuditIds)),
    invalidAuditEvents: concatArrays(results.map((parsed) => parsed.invalidAuditEvents)),
    logs: concatArrays(results.map((parsed) => parsed.logs)),
    streams: concatArrays(results.map((parsed) => parsed.streams)),
    logSignals: concatArrays(results.map((parsed) => parsed.logSignals)),
    events: concatArrays(results.map((parsed) => parsed.events)),
    eventsCollected: results.some((parsed) => parsed.eventsCollected),
    snapshots: concatArrays(results.map((parsed) => parsed.snapshots)),
    listings: concatArrays(results.map((parsed) => parsed.listings)),
    alerts: concatArrays(results.map((parsed) => parsed.alerts)),
    collectedAt: concatArrays(results.map((parsed) => parsed.collectedAt)),
    problems: concatArrays(results.map((parsed) => parsed.problems)),
    skipped: concatArrays(results.map((parsed) => parsed.skipped)),
  };
}
