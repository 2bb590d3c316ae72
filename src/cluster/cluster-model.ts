import type { Actor } from '../kubernetes/actor.ts';
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { LogClassification } from '../kubernetes/log-classification.ts';
import type { LogEntry } from '../kubernetes/log-entry.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { Platform } from '../kubernetes/platform.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import type { Store } from '../store/store.ts';
import type { RowGroups } from '../store/table/groups.ts';
import type { RequestRow } from '../store/table/row.ts';
import type { RequestTable } from '../store/table/table.ts';
import { memoizeWeakly } from '../util/collections.ts';
import { getDatedBoundingInterval, type Interval } from '../util/time.ts';
import type { Catalog } from './catalog.ts';
import type { ClusterClock } from './clock-bounds.ts';
import type { AuditCoverage } from './coverage.ts';
import type { EvidencePolicy } from './evidence-policy.ts';
import type { ObjectGraph } from './graph/object-graph.ts';
import type { PodActors } from './pods.ts';
import type { Skew } from './skew.ts';

/** A log entry joined to its actor, object and audit request. */
export interface ResolvedLogEntry extends LogEntry {
  type: 'log';
  actor: Actor;
  /** The object that its classification refers to. */
  object: ObjectKey | null;
  /** The failed request that it reports, when the audit log has it. */
  request: RequestRow | null;
}

export type ClassifiedLogEntry<Kind extends LogClassification['kind']> = ResolvedLogEntry & {
  classification: Extract<LogClassification, { kind: Kind }>;
};

export interface ResolvedEvent extends Omit<ClusterEvent, 'object'> {
  type: 'event';
  object: ObjectKey;
  /** False if the Event is known only from its recorder's log entry. */
  isCollected: boolean;
  /** The recorder's log entries for its occurrences. `count` includes them. */
  logEntries: readonly ClassifiedLogEntry<'event'>[];
}

/** The store, plus the data derived from it, which is computed on first use and cached. Immutable. */
export interface ClusterModel extends Readonly<Omit<Store, 'logs' | 'events'>>, EvidencePolicy {
  readonly graph: ObjectGraph;
  readonly coverage: AuditCoverage;
  readonly clock: ClusterClock;
  /** From the first to the last timestamp of any audit log, log or Event, without outliers. */
  readonly span: Interval | null;
  /** The entries that diagnostics are based on. They do not depend on which additional entries were loaded. */
  readonly logs: readonly ResolvedLogEntry[];
  /** `logs`, plus the entries that a command or a custom check requested. */
  readonly allLogs: readonly ResolvedLogEntry[];
  /** `collectedEvents`, followed by one Event for each recorder's log entry that none of those accounts for. */
  readonly events: readonly ResolvedEvent[];
  /** The Event objects in the input. Unlike `events`, they do not depend on which logs were loaded. */
  readonly collectedEvents: readonly ResolvedEvent[];
  getCatalog(): Catalog;
  getPodActors(): PodActors;
  getSkew(): Skew;
  getPlatform(): Platform;
  /** Returns the log entries whose classification has this `kind`, in time order. */
  getClassifiedLogs<Kind extends LogClassification['kind']>(kind: Kind): readonly ClassifiedLogEntry<Kind>[];
  /** Includes reads and subresource requests, in arrival order corrected for clock skew. */
  getObjectRequests(object: ObjectKey): RequestRow[];
  getObjectWrites(object: ObjectKey): RequestRow[];
  /** Returns the object's writes as row numbers, for objects that may have millions. */
  getObjectWriteRows(object: ObjectKey): Uint32Array;

  /** In the next three methods, unknown fields of `object` match any value. */
  getObjectLogs(object: ObjectKey): ResolvedLogEntry[];
  getObjectEvents(object: ObjectKey): ResolvedEvent[];
  findSnapshot(object: ObjectKey): Snapshot | null;
}

/** Returns the row numbers of the requests to `object`. `getRowGroups` is not called if there are none. */
export function getObjectRows(requests: RequestTable, getRowGroups: () => RowGroups, object: ObjectKey): Uint32Array {
  const { group, resource, namespace, name } = object;
  if (group === null || namespace === null || name === null) return new Uint32Array();
  const id = requests.dictionaries.object.findId({ group, resource, namespace, name });
  return id === undefined ? new Uint32Array() : getRowGroups().getRows(id);
}

/** Memoizes `compute`, so that it runs once per cluster model. */
export function memoizePerCluster<T extends object>(compute: (cluster: ClusterModel) => T) {
  return memoizeWeakly(compute);
}

export function getEventsSpan(events: readonly ResolvedEvent[]): Interval | null {
  return getDatedBoundingInterval(events.map(({ first, last }) => ({ from: first, to: last })));
}

export function findPodSnapshot(cluster: ClusterModel, { namespace, pod }: Pick<Actor, 'namespace' | 'pod'>) {
  return pod === null ? null : cluster.findSnapshot({ group: '', resource: 'pods', namespace, name: pod });
}
