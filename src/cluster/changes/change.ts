import type { ObjectKey } from '../../kubernetes/object.ts';
import type { ChangeKind } from '../../kubernetes/report.ts';
import { getLast, type NonEmpty } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';
import type { Dependency } from '../dependency.ts';
import type { SourceRecord } from '../records.ts';

export interface ChangeStep {
  time: Micros;
  record: SourceRecord;
}

export interface Change {
  kind: ChangeKind;
  from: Micros;
  /** Null while the change is in progress. */
  to: Micros | null;
  summary: string;
  objects: ObjectKey[];
  actor: string | null;
  records: SourceRecord[];
  /** The time of the latest progress. An in-progress change that has long been stalled suppresses nothing. */
  lastProgressTime: Micros;
  /** The expected temporary outages that the change causes, with their intervals. */
  interruptions: Dependency[];
}

/** Returns a completed change that spans `steps`, without objects, an actor or interruptions. */
export function createChange(kind: ChangeKind, steps: NonEmpty<ChangeStep>, summary: string): Change {
  const [from, to] = [steps[0].time, getLast(steps).time];
  const records = steps.map(({ record }) => record);
  return { kind, from, to, summary, objects: [], actor: null, records, lastProgressTime: to, interruptions: [] };
}
