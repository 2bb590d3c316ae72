/** Timeline items before repeats are aggregated. There may be millions, so each is kept small. */
import type { ResolvedEvent, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import type { LifecycleState } from '../../cluster/lifetimes.ts';
import type { SourceRecord } from '../../cluster/records.ts';
import type { Transition } from '../../cluster/state/history.ts';
import type { FieldChange } from '../../cluster/writes/field-changes.ts';
import { type Actor, getInstanceKey, getWorkloadKey } from '../../kubernetes/actor.ts';
import { isLongRunning, isPersistedWrite, type Request } from '../../kubernetes/request.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { Micros } from '../../util/time.ts';
import { toMessagePattern } from '../message-pattern.ts';
import type { Repeatable } from './repeats.ts';

export interface TimelineItem extends Repeatable {
  record: SourceRecord;
  end: Micros;
  /** The item's time, or later if a preceding request came from a clock that is ahead. */
  sortKey: Micros;
  /** Null if the record does not indicate the object's state. */
  state: LifecycleState | null;
  changes: FieldChange[] | null;
  /** Set if the item represents a condition or phase transition shown by `record`. */
  transition: Transition | null;
}

const LOOSE_KEY_WORD_COUNT = 2;

function createItem(record: SourceRecord, time: Micros, key: string, looseKey = key): TimelineItem {
  const defaults = { index: 0, isRunBoundary: false, isDistinct: false, state: null, changes: null, transition: null };
  return { record, time, end: time, sortKey: time, key, looseKey, ...defaults };
}

/** Creates items for requests, interning their keys. */
export class RequestItemFactory {
  readonly #keys = new Map<string, string>();
  readonly #actors = new Map<Actor, { instance: string; workload: string }>();

  createRequestItem(request: Request, changes: FieldChange[] | null): TimelineItem {
    const { actor, call, outcome, object, received } = request;
    const { instance, workload } = this.#actors.getOrInsertComputed(actor, () => ({
      instance: `${getInstanceKey(actor)} ${actor.impersonatedUser}`,
      workload: getWorkloadKey(actor),
    }));
    const operationKey = `${call.verb} ${call.subresource} ${call.dryRun} ${outcome.code} ${outcome.reason} ${object?.resource}`;
    const paths = (changes ?? []).map(({ path }) => path).join();
    const key = this.#internKey(`${operationKey} ${instance} ${call.fieldManager} ${paths}`);
    const requestItem = createItem(request, received, key, this.#internKey(`${operationKey} ${workload}`));
    requestItem.end = isLongRunning(call) ? received : request.completed;
    requestItem.isRunBoundary = isPersistedWrite(request) && call.subresource !== 'status';
    requestItem.changes = changes;
    return requestItem;
  }

  #internKey(key: string): string {
    return this.#keys.getOrInsertComputed(key, () => key);
  }
}

export function createLogItem(entry: ResolvedLogEntry): TimelineItem {
  const { level, actor, source, message, time } = entry;
  const sourceKey = `log ${level} ${actor.pod ?? source.file}`;
  const pattern = toMessagePattern(message);
  const messagePrefix = pattern.split(' ', LOOSE_KEY_WORD_COUNT).join(' ');
  return createItem(entry, time, `${sourceKey} ${pattern}`, `log ${level} ${getWorkloadKey(actor)} ${messagePrefix}`);
}

export function createEventItem(event: ResolvedEvent): TimelineItem {
  // An Event with `count` above 1 is already an aggregate, so its ID keeps it separate.
  const looseKey = `event ${event.reason} ${event.reporter} ${event.count > 1 ? event.id : ''}`;
  return createItem(event, event.first, `${looseKey} ${toMessagePattern(event.message)}`, looseKey);
}

export function createSnapshotItem(snapshot: Snapshot, time: Micros, state: LifecycleState): TimelineItem {
  const record = citeSnapshot(snapshot, time, state === 'exists' ? 'created' : 'marked for deletion');
  return { ...createItem(record, time, `snapshot ${state}`), state };
}

export function createTransitionItem(transition: Transition): TimelineItem {
  const { record, time, type, status } = transition;
  return { ...createItem(record, time, `status ${type} ${status}`), transition, isDistinct: true };
}
