/** Query result types returned by the library. Null means unknown, and times are RFC 3339 in UTC. */
import type { LogLevel } from '../kubernetes/log-entry.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { PlatformName } from '../kubernetes/platform.ts';
import type { ApiserverCoverage, ClusterSummary, Coverage, EvidenceType } from '../kubernetes/report.ts';
import type { Problem, SkippedFile } from '../kubernetes/source.ts';
import type { Dimension } from './top-options.ts';

interface RecordLocation {
  input: string;
  file: string;
  line: number | null;
}

export interface RequestRecord extends RecordLocation {
  received: string;
  completed: string;
  durationMs: number;
  auditID: string;
  verb: string;
  /** `group`, `resource`, `namespace` and `name` are null for a non-resource request, which has a `path` instead. */
  group: string | null;
  resource: string | null;
  namespace: string | null;
  name: string | null;
  subresource: string;
  path: string | null;
  dryRun: boolean;
  code: number;
  reason: string | null;
  message: string | null;
  user: string | null;
  impersonatedUser: string | null;
  pod: string | null;
  userAgent: string | null;
  sourceIP: string | null;
  /** The node of the apiserver that served the request. */
  node: string | null;
}

export interface ListedEntry {
  /** Null if the line has no timestamp. */
  time: string | null;
  level: LogLevel;
  namespace: string | null;
  pod: string | null;
  container: string | null;
  node: string | null;
  /** True if the entry is from a previous, terminated run of the container. */
  previous: boolean;
  /** The message and its error, without the header or other fields. */
  message: string;
  /** The original lines, printed verbatim. */
  original: string;
  input: string;
  file: string;
  line: number;
}

/** Messages of one level that differ only in numbers, times, addresses and generated names. */
export interface MessageGroup {
  count: number;
  level: LogLevel;
  firstSeen: string | null;
  lastSeen: string | null;
  /** The message with `*` in place of its variable parts. */
  pattern: string;
  /** The first message of the group; `file` and `line` give its location. */
  example: string;
  file: string;
  line: number;
  /** The pods that logged the messages; for a non-pod log, the systemd unit or file name. */
  writers: string[];
}

export interface ListedEvent extends RecordLocation {
  firstSeen: string | null;
  lastSeen: string | null;
  count: number;
  type: string;
  reason: string;
  object: ObjectKey;
  message: string;
  reporter: string | null;
}

/** Events of one type and reason whose messages differ only in numbers, times, addresses and names. */
export interface EventGroup extends Omit<MessageGroup, 'level' | 'line' | 'writers'> {
  type: string;
  reason: string;
  line: number | null;
  objects: string[];
}

export interface ListedObject extends RecordLocation {
  object: ObjectKey;
  kind: string;
  /** Null if the object has no status to evaluate. */
  healthy: boolean | null;
  status: string | null;
  /** The problem as reported by the object's status; `since` is when it began. */
  why: string | null;
  since: string | null;
  /** The number of ready containers (pod), pods (workload) or nodes (pool). */
  ready: number | null;
  wanted: number | null;
  restarts: number | null;
  node: string | null;
  version: string | null;
  created: string | null;
  /** The age at the time the input was collected. */
  ageSeconds: number | null;
  conditions: { type: string; status: string; reason: string | null; message: string | null; since: string | null }[];
}

export interface TopRow extends Partial<Record<Dimension, string | number | null>> {
  count: number;
  /** Fraction of all matching requests, from 0 to 1. */
  share: number;
  /** Average rate between `from` and `to`; null if they are equal. */
  perSecond: number | null;
  /** The number of responses with status 400 or above. */
  errors: number;
  errorRate: number;
  /** Null if all requests in the row are long-running. */
  p50Ms: number | null;
  p99Ms: number | null;
  /** Request counts in equal-width buckets between `from` and `to`. */
  histogram: number[];
}

export interface Top {
  by: Dimension[];
  /** `requests` and `groups` count all matches, regardless of the limit. */
  requests: number;
  groups: number;
  from: string;
  to: string;
  rows: TopRow[];
}

export interface Leaders {
  /** Locks with a lost term first, then sorted by namespace and name. */
  locks: ListedLock[];
}

export interface ListedLock {
  /** Two objects for a multilock; empty if the logs never name the lock. */
  objects: ObjectKey[];
  terms: ListedTerm[];
  /** Intervals without a leader. */
  gaps: ListedInterval[];
  /** Candidates that had not acquired the lock by their last record. */
  waiting: (ListedInterval & Process & { candidate: string | null; leaderForLife: boolean })[];
}

export interface ListedInterval {
  from: string | null;
  to: string | null;
  seconds: number;
}

export interface Process {
  user: string | null;
  pod: string | null;
  node: string | null;
  /** The lock's `holderIdentity`. */
  identity: string | null;
}

/** `to` is the last time at which the holder is known to have been the leader. */
export interface ListedTerm extends ListedInterval, Process {
  /** False if the holder was already the leader at `from`, its first record. */
  startSeen: boolean;
  ended: 'released' | 'lost' | 'unknown' | 'held';
  endShownBy: 'log' | 'write' | 'timing' | null;
  holder: string | null;
  /** `renewals` and `beatSeconds` require audit logs. */
  renewals: number | null;
  beatSeconds: number | null;
}

/** The report's `coverage` with additional details about the input. */
export interface Sources extends Omit<Coverage, 'apiservers'> {
  cluster: ClusterSummary | null;
  platform: { name: PlatformName; version: string | null };
  /** The bundle's collection time, if recorded. */
  collected: string | null;
  apiservers: ApiserverSource[];
  /** Log line counts by pod namespace, in descending order. `namespace` is null for journals and pasted text. */
  logs: { namespace: string | null; pods: number; lines: number }[];
  /** Containers that have run but have no log, most restarts first. Empty if no pod has a log. */
  withoutLogs: { namespace: string; pod: string; container: string | null; restarts: number }[];
  alerts: number;
  /** Files skipped intentionally, not because of corruption. */
  skipped: SkippedFile[];
  /** Counts of the records that match the filters; null without filters. */
  matching: { requests: number; logEntries: number; events: number } | null;
}

export interface ApiserverSource extends ApiserverCoverage {
  /** Request counts by audit level, in descending order. */
  levels: { level: string; requests: number }[];
  files: string[];
}

export interface Exported {
  case: string;
  files: { table: string; path: string; rows: number }[];
}

export interface RuleDescription {
  name: string;
  title: string;
  needs: EvidenceType[];
  thresholds: Record<string, { default: number; meaning: string }>;
}

/** The warnings that the command line prints to standard error. */
export interface Caveats {
  /** Corruption and parse errors. */
  problems: Problem[];
  /** Assumptions made, and reasons why a filter may have matched nothing. */
  notes: string[];
}

export interface KeptIndex {
  path: string;
  /** Absolute paths. If the index file is unreadable, this is empty and `bytes` and `made` are null. */
  inputs: string[];
  bytes: number | null;
  made: string | null;
  /** The reason the index is not used, such as `is older than a change to the input`; null if it is usable. */
  unusable: string | null;
}
