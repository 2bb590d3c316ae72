/** The timestamps of a store that bear on its collection time, each with the machine that wrote it. */

import type { Snapshot } from '../kubernetes/snapshot.ts';
import { getSourceId, type Source } from '../kubernetes/source.ts';
import type { Store } from '../store/store.ts';
import { type Interval, type Micros, toDate } from '../util/time.ts';

/** One record, or a run of records from one source. */
export interface TimeSample extends Interval {
  /** `timestamp` is the bundle's own. `change` is a field of an object, and only a lower bound of the collection time. */
  kind: 'timestamp' | 'heartbeat' | 'audit' | 'log' | 'event' | 'change';
  /** Samples that share a clock share this: the node where it is known, else the source. */
  clockId: string;
  recordCount: number;
  hasZone: boolean;
  /** True for the journal lines under `systemctl status`. */
  isUnitJournal?: boolean;
}

/** An audit log's last intervals are sampled one by one, and the others together. */
const AUDIT_TAIL_LENGTH = 10;

export function collectTimeSamples(store: Store): TimeSample[] {
  const { collected, streams, auditLogs, events, snapshots, requests, units } = store;
  const samples: TimeSample[] = [];
  const addSample = (
    kind: TimeSample['kind'],
    clockId: string,
    span: Interval,
    recordCount = 1,
    fields: Partial<TimeSample> = {},
  ) => {
    const to = toDate(span.to);
    if (to !== null)
      samples.push({ kind, clockId, from: toDate(span.from) ?? to, to, recordCount, hasZone: true, ...fields });
  };
  const nodeByPod = new Map<string, string>();
  for (const { object, podDetails } of snapshots)
    if (podDetails?.node) nodeByPod.set(`${object.namespace}/${object.name}`, podDetails.node);
  const getClockId = (source: Source) =>
    source.node ?? nodeByPod.get(`${source.namespace}/${source.pod}`) ?? getSourceId(source);

  if (collected) addSample('timestamp', 'timestamp', collected);
  for (const { source, active, events: eventCount } of auditLogs) {
    const tail = active.slice(1).slice(-AUDIT_TAIL_LENGTH);
    const [first, last] = [active[0], active.at(-1 - tail.length)];
    if (first && last)
      addSample('audit', getClockId(source), { from: first.from, to: last.to }, eventCount - tail.length);
    for (const span of tail) {
      const requestCount = requests.findFirstRowAt(span.to + 1) - requests.findFirstRowAt(span.from);
      addSample('audit', getClockId(source), span, Math.max(requestCount, 1));
    }
  }
  const getFileKey = ({ input, file }: Source) => `${input}\0${file}`;
  const unitFiles = new Set(units.flatMap(({ source, unit }) => (unit.journal.length > 0 ? getFileKey(source) : [])));
  for (const { source, bursts } of streams) {
    const isUnitJournal = source.node !== null && source.pod === null && unitFiles.has(getFileKey(source));
    for (const burst of bursts)
      addSample('log', getClockId(source), burst, burst.entryCount, {
        hasZone: burst.clock === 'complete',
        isUnitJournal,
      });
  }
  for (const { object, first, last, count } of events) {
    const node = object.namespace ? nodeByPod.get(`${object.namespace}/${object.name}`) : null;
    addSample('event', node ?? 'events', { from: first, to: last }, Math.max(count, 1));
  }
  for (const snapshot of snapshots) {
    const clockId = (snapshot.node ? snapshot.object.name : snapshot.podDetails?.node) ?? 'objects';
    const heartbeat = getHeartbeat(snapshot);
    if (heartbeat !== null) addSample('heartbeat', clockId, { from: heartbeat, to: heartbeat });
    for (const time of getChangeTimes(snapshot)) if (time) addSample('change', clockId, { from: time, to: time });
  }
  return samples;
}

/** Null unless the snapshot is of a Node whose kubelet was posting status. */
function getHeartbeat({ node, conditions }: Snapshot): Micros | null {
  if (node === null) return null;
  return conditions.find(({ type, status }) => type === 'Ready' && status !== 'Unknown')?.updated ?? null;
}

/** Excludes a Pod's `deleting`, which is a deadline in the future. */
function getChangeTimes({ created, managers, conditions, lock, podDetails }: Snapshot): Set<Micros | null | undefined> {
  const times = new Set([created, lock?.renewed]);
  for (const { time } of managers) times.add(time);
  for (const { since, updated } of conditions) times.add(since).add(updated);
  for (const { started, lastExit } of podDetails?.containers ?? []) times.add(started).add(lastExit?.finished);
  return times;
}
