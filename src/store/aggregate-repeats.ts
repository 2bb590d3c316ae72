import type { LogClassification } from '../kubernetes/log-classification.ts';
import type { LogEntry } from '../kubernetes/log-entry.ts';
import type { Source } from '../kubernetes/source.ts';
import { MINUTE, type Micros, SECOND } from '../util/time.ts';

/** This many entries per group are retained individually. */
const MAX_UNAGGREGATED_COUNT = 500;
/** A log with more groups than this has unique content in each message, so the counts are reset. */
const MAX_GROUP_COUNT = 2000;
const REPETITIVE_ETCD_STEPS = new Set(['slow-request', 'slow-sync', 'late-heartbeat', 'leaderless', 'client-error']);
/** A client wait up to this long is routine, and no default threshold counts it. */
const MAX_ROUTINE_WAIT = 10 * SECOND;

interface RepeatGroup {
  totalCount: number;
  /** The slowest entry of the current minute; on a tie, the last. */
  representative: LogEntry | null;
  /** The number of entries that `representative` aggregates. */
  aggregatedCount: number;
}

interface SourceState {
  groups: Map<string | number, RepeatGroup>;
  lastWrite: Micros;
}

const createRepeatGroup = (): RepeatGroup => ({ totalCount: 0, representative: null, aggregatedCount: 0 });
const createSourceState = (): SourceState => ({ groups: new Map(), lastWrite: -Infinity });

/** Returns a key shared by entries that the rules need only count. Null if the entry must be retained. */
function getGroupKey({ classification, message, extra, time }: LogEntry, lastWrite: Micros): string | number | null {
  if (extra) return null;
  // No rule counts an unclassified error, but one that follows a write may report that the write failed.
  if (classification === null) return time - lastWrite > MINUTE ? message : null;
  if (classification.kind === 'etcd')
    return REPETITIVE_ETCD_STEPS.has(classification.step) ? `\0${classification.step}` : null;
  if (classification.kind !== 'throttled' || classification.side !== 'client' || isWriteClassification(classification))
    return null;
  // Grouping by whole seconds keeps the counts exact for any threshold of whole seconds.
  return classification.delay > MAX_ROUTINE_WAIT ? null : Math.ceil(classification.delay / SECOND);
}

function isWriteClassification(classification: LogClassification | null): boolean {
  if (classification?.kind !== 'throttled') return classification?.kind === 'write';
  return classification.method === 'PUT' || classification.method === 'PATCH';
}

function getDuration(classification: LogClassification | null): number {
  if (classification?.kind === 'etcd') return classification.took ?? 0;
  return classification?.kind === 'throttled' ? classification.delay : 0;
}

/** Returns a copy of the entry that rules ignore. */
export function toExtraEntry({ source, line, time, precision, clock, level, message, text }: LogEntry): LogEntry {
  return { source, line, time, precision, clock, level, message, text, classification: null, extra: true };
}

/**
 * Aggregates repetitive entries: an overloaded etcd logs every request, a busy client every wait, and a stuck
 * controller the same error indefinitely. After `MAX_UNAGGREGATED_COUNT` entries of a group, one entry per minute is
 * retained, with the count in its classification.
 */
export class RepeatAggregator {
  readonly #bySource = new Map<Source, SourceState>();
  readonly #retainEntry: (entry: LogEntry) => void;

  constructor(retainEntry: (entry: LogEntry) => void) {
    this.#retainEntry = retainEntry;
  }

  add(entry: LogEntry): void {
    const state = this.#bySource.getOrInsertComputed(entry.source, createSourceState);
    if (isWriteClassification(entry.classification)) state.lastWrite = entry.time;
    const groupKey = getGroupKey(entry, state.lastWrite);
    if (groupKey === null) return this.#retainEntry(entry);
    const { groups } = state;
    if (groups.size === MAX_GROUP_COUNT) this.#flushGroups(state);
    const group = groups.getOrInsertComputed(groupKey, createRepeatGroup);
    if (++group.totalCount <= MAX_UNAGGREGATED_COUNT) return this.#retainEntry(entry);
    const getMinute = ({ time }: LogEntry) => Math.floor(time / MINUTE);
    if (group.representative !== null && getMinute(group.representative) !== getMinute(entry)) this.#flushGroup(group);
    group.aggregatedCount++;
    const { representative } = group;
    const isSlowest =
      representative === null || getDuration(entry.classification) >= getDuration(representative.classification);
    if (isSlowest) group.representative = entry;
    const displacedEntry = isSlowest ? representative : entry;
    // A timeline still lists the aggregated line, but as an extra entry, so that rules do not count it twice.
    if (displacedEntry !== null && displacedEntry.text !== null) this.#retainEntry(toExtraEntry(displacedEntry));
  }

  /** Call after the last entry of `source`. */
  end(source: Source): void {
    const state = this.#bySource.get(source);
    if (state !== undefined) this.#flushGroups(state);
    this.#bySource.delete(source);
  }

  #flushGroups({ groups }: SourceState): void {
    for (const group of groups.values()) this.#flushGroup(group);
    groups.clear();
  }

  #flushGroup(group: RepeatGroup): void {
    const { representative, aggregatedCount } = group;
    if (representative === null) return;
    const { classification } = representative;
    const hasLineCount = classification?.kind === 'etcd' || classification?.kind === 'throttled';
    if (hasLineCount) representative.classification = Object.assign({}, classification, { lines: aggregatedCount });
    this.#retainEntry(representative);
    group.representative = null;
    group.aggregatedCount = 0;
  }
}
