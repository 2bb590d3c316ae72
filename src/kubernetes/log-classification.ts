import type { Micros } from '../util/time.ts';
import type { ApiError } from './api-errors/types.ts';
import type { ExpiredCertificate } from './certificate.ts';
import type { ClusterEvent } from './cluster-event.ts';
import type { ApiserverUnit, ApiTimeout, EtcdClassification, EtcdStatus } from './control-plane.ts';
import type { ObjectMention } from './object.ts';

/** The classification of a known log message, independent of the version and format that wrote it. */
export type LogClassification =
  | ApiFailure
  | Election
  | LeaderForLife
  | ThrottledRequest
  | ObjectWrite
  | RecordedEvent
  | Shutdown
  | Crash
  | ObservedPanic
  | ApiTimeout
  | ApiserverUnit
  | EtcdClassification
  | EtcdStatus
  | ExpiredCertificate;

/** A request that the API rejected or did not respond to. */
export interface ApiFailure {
  kind: 'api-failure';
  error: ApiError;
  /** The object in the error text, never the reconcile request. */
  object: ObjectMention | null;
  /** The line reports that a reconcile or sync ended on this error. */
  endedReconcile: boolean;
  /** The line repeats an error from elsewhere: a status message, a summary, an Event that could not be sent. */
  echo: boolean;
  /** Set for the apiserver's own log line about a client's request. Only its request log identifies the client. */
  servedTo?: { userAgent: string | null; ip: string | null };
}

/**
 * A step of client-go's leader election. `lock-error` is a failed attempt by any candidate, and `renewal-error` one by
 * the leader. `stopped` is the program's own "leader election lost" message, which is not conclusive by itself.
 */
export interface Election {
  kind: 'election';
  step:
    | 'attempting'
    | 'acquired'
    | 'held-by-other'
    | 'lock-error'
    | 'renewal-error'
    | 'renewal-failed'
    | 'release-error'
    | 'stopped';
  /** `type` is `leases`, `configmaps` or `endpoints` when a URL or an error shows it, else `''`. */
  lock: ObjectMention | null;
  holder: string | null;
  error: string | null;
}

/** A step of operator-lib's election, whose lock is a ConfigMap that the leader's Pod owns. */
export interface LeaderForLife {
  kind: 'leader-for-life';
  step: 'trying' | 'found-lock' | 'waiting' | 'acquired' | 'lock-unowned' | 'lock-deleted';
  owner: string | null;
}

/** A request that was delayed by throttling. Its result is unknown. */
export interface ThrottledRequest {
  kind: 'throttled';
  side: 'client' | 'server';
  delay: Micros;
  /** The HTTP method. */
  method: string;
  object: ObjectMention | null;
  subresource: string;
  /** The uid of the FlowSchema under which the server rejected the request. */
  flowSchema?: string;
  /** If set, the number of waits in one minute that this entry aggregates; `delay` is the longest. */
  lines?: number;
}

/** A log message that reports a write to an object. */
export interface ObjectWrite {
  kind: 'write';
  verb: 'create' | 'update' | 'delete';
  object: ObjectMention;
  /** The fields that a logged diff changes. */
  fields: string[];
  /**
   * Set for a program-specific message (`Updating` or `Updated`), which some programs log even if they do not write.
   */
  notice?: 'intent' | 'done';
  /** The program writes only when it finds `fields` changed from what it set. */
  restores?: boolean;
  /** The kind that was being reconciled, when the line has only that object's name. */
  namedAfter?: string;
}

/** An Event recorder's line. */
export interface RecordedEvent {
  kind: 'event';
  event: Pick<ClusterEvent, 'object' | 'eventType' | 'reason' | 'message'>;
}

/** The process was asked to stop. */
export interface Shutdown {
  kind: 'shutdown';
}

/** The process's own panic or fatal line. */
export interface Crash {
  kind: 'crash';
  how: 'panic' | 'fatal';
}

/** A panic that a handler logged. The process may have recovered from it. */
export interface ObservedPanic {
  kind: 'observed-panic';
}
