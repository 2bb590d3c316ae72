/** The result of `timeline`, as plain data. Times are RFC 3339 in UTC, and null means unknown. */

import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Confidence, Finding } from '../../kubernetes/report.ts';

type LifecycleState = 'exists' | 'terminating' | 'gone' | 'unknown';

export interface Timeline {
  /** One timeline per object that matches the name, earliest first. */
  stories: ObjectTimeline[];
  /** `from` and `to` are the time range of the input. */
  from: string | null;
  to: string | null;
}

export interface ObjectTimeline {
  object: ObjectKey;
  /** The state at the end of the input. */
  state: LifecycleState;
  /** The last observed phase, followed by the last observed conditions. */
  status: TimelineStatus[];
  /** State changes in time order. If there are too many, the middle ones are omitted. */
  lifecycle: { state: LifecycleState; since: string | null }[];
  /** In time order. */
  entries: TimelineEntry[];
  /** The number of rows omitted before the entry at `index`, if aggregation left too many. */
  omitted: { index: number; rows: number } | null;
  /** The deletions of the object, in time order. If there are too many, the middle ones are omitted. */
  deletions: Deletion[];
  /** The object at collection time. */
  snapshot: TimelineSnapshot | null;
  findings: TimelineFinding[];
  /** Counts of all records that match the filters, including those without a row of their own. */
  totals: { writes: number; reads: number; logEntries: number; events: number; deletions: number };
}

/** One record, or a run of repeats represented by its first record. */
export interface TimelineEntry {
  kind: 'audit' | 'log' | 'event' | 'snapshot';
  time: string | null;
  /** Set if `time` is null because the record has only an age, as in a kubectl table. */
  ageSeconds?: number;
  /** The time of a request's response. */
  completed: string | null;
  durationMs: number | null;
  /** Time since the end of the preceding record. Negative if the two overlap. */
  gapMs: number | null;
  count: number;
  /** True if the repeats were aggregated loosely, so that they differ in message, replica or changed fields. */
  varies: boolean;
  /** The time of the last repeat; `periodSeconds` is their median interval. Both are null if `count` is 1. */
  last: string | null;
  periodSeconds: number | null;
  actor: TimelineActor;
  /** Set if the request targeted another object: the collection, the owner or the Namespace. */
  related: ObjectKey | null;
  request: { verb: string; subresource: string; code: number; reason: string | null; dryRun: boolean } | null;
  /** A log entry's level, or an Event's type. */
  level: string | null;
  /** Set if the entry is a condition or phase transition. `text` is then its message. */
  transition: (Omit<TimelineStatus, 'message'> & { before: string | null }) | null;
  /** A log or Event message, the server's response to a failed request, or an annotation. */
  text: string | null;
  /** The fields that a write changed: empty for a no-op, null if the audit log does not show them. */
  changes: TimelineFieldChange[] | null;
  /** The object's state after this entry. */
  state: LifecycleState;
  input: string;
  file: string;
  line: number | null;
  auditID: string | null;
}

export interface TimelineStatus {
  /** A condition's type, or `phase`. */
  type: string;
  /** `True`, `False` or `Unknown`, or the phase. */
  status: string;
  reason: string | null;
  message: string | null;
}

export interface TimelineActor {
  /** The pod name, or else the workload or component name. */
  name: string | null;
  user: string | null;
  pod: string | null;
  impersonatedUser: string | null;
  fieldManager: string | null;
  userAgent: string | null;
}

/** `before` or `after` is null if the field is absent. `before` is also null if only a patch was logged. */
export interface TimelineFieldChange {
  path: string;
  before: unknown;
  after: unknown;
}

export interface Deletion extends DeleteRequest {
  how: 'delete' | 'eviction' | 'deletecollection' | 'garbage-collection' | 'namespace' | 'definition';
  /** Confidence that this request removed the object. */
  confidence: Confidence;
  /** The deletions that cascaded to this one, nearest first: the owner, the owner's owner, the Namespace. */
  causes: (DeleteRequest & { confidence: Confidence })[];
}

export interface DeleteRequest {
  time: string;
  object: ObjectKey;
  actor: TimelineActor;
  auditID: string;
}

export interface TimelineSnapshot {
  created: string | null;
  deletionTimestamp: string | null;
  finalizers: string[];
  /** Each owner as `Kind/name`. */
  owners: string[];
  managers: string[];
  /** The holder identity, if the object is a lock. */
  holder: string | null;
  file: string;
}

export type TimelineFinding = Pick<
  Finding,
  'rule' | 'severity' | 'confidence' | 'summary' | 'firstSeen' | 'lastSeen' | 'help'
>;
