import type { Actor } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { Interval, Micros } from '../../util/time.ts';
import type { ClassifiedLogEntry, ResolvedEvent, ResolvedLogEntry } from '../cluster-model.ts';

/** The leader election for one lock. */
export interface Election {
  /** Two for a multi-lock, with the Lease first. Empty if the logs never name the lock, as with leader-for-life. */
  locks: ObjectKey[];
  /** The lock's snapshot. For a multi-lock, the most recently renewed one. */
  snapshot: Snapshot | null;
  /** In time order. */
  terms: Term[];
  /** Intervals without a leader. Listed only if the end of the preceding term is known. */
  gaps: Interval[];
  /** Candidates that had not acquired the lock when their records end, longest waiting first. */
  waiting: Candidate[];
}

/** A process in an election. Each input type identifies it by a different field. */
export interface ElectionParticipant {
  actor: Actor;
  /** The lock's `holderIdentity`, available only from request bodies, Events and snapshots. */
  identity: string | null;
  /** The node that the process ran on. */
  node: string | null;
}

/** One process's leadership interval. `to` is the last time at which it is known to be the leader. */
export interface Term extends Interval {
  holder: ElectionParticipant;
  /** False if the process was already the leader at `from`, where its records begin. */
  startSeen: boolean;
  ended: 'released' | 'lost' | 'unknown' | 'held';
  /** The source of `ended`: the holder's log, a write that released the lock, or the length of the following gap. */
  endShownBy: 'log' | 'write' | 'timing' | null;
  /** Null without audit logs. */
  renewals: Renewals | null;
  /** The log entry, Event or snapshot that reports the acquisition. */
  announcement: ResolvedLogEntry | ResolvedEvent | Snapshot | null;
  /** The holder's `failed to renew lease` or shutdown entry, or `leader election lost` if that counts as a loss. */
  finalEntry: ResolvedLogEntry | null;
  /** The failed requests for the lock that the holder logged. */
  errors: ClassifiedLogEntry<'election'>[];
}

export interface Renewals {
  count: number;
  /** The typical interval between renewals. Null if there are too few to estimate it. */
  period: Micros | null;
  first: RequestRow;
  last: RequestRow;
}

/** A process that is waiting for the lock. `to` is the last time at which it is known to be waiting. */
export interface Candidate extends ElectionParticipant, Interval {
  /** True for operator-lib's leader-for-life, which waits for the lock to be deleted rather than to expire. */
  isForLife: boolean;
  /** Its requests for the lock since `from`. */
  requests: RequestRow[];
  /** Its election log entries since `from`. */
  lines: ResolvedLogEntry[];
}

/** One election, as reconstructed from one input type. */
export interface ElectionView {
  /** Empty if the lock is not named. A lock from a log may have `''` as its `resource`. */
  locks: ObjectKey[];
  terms: Term[];
  waiting: Candidate[];
}

export function createTerm(holder: ElectionParticipant, from: Micros, overrides: Partial<Term>): Term {
  const defaults = { ended: 'unknown', endShownBy: null, renewals: null, announcement: null } as const;
  return { holder, from, to: from, startSeen: true, errors: [], finalEntry: null, ...defaults, ...overrides };
}
