/**
 * Log entries and Events encoded as numbers, for transfer to another thread or to an index. Structured cloning would
 * copy every string of every record, but a bundle has few distinct ones: each is sent once and then referenced by id,
 * so the unpacked records share it too.
 */

import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import type { LogClassification } from '../kubernetes/log-classification.ts';
import { LOG_LEVELS, type LogEntry, type TimestampCompleteness } from '../kubernetes/log-entry.ts';
import type { ObjectMention } from '../kubernetes/object.ts';
import type { Source } from '../kubernetes/source.ts';
import { getItemAt } from '../util/collections.ts';
import { isSameValue } from '../util/json.ts';

export interface PackableRecords {
  logs: LogEntry[];
  events: ClusterEvent[];
}

export interface PackedRecords {
  logs: Float64Array;
  events: Float64Array;
  sources: Source[];
  /** The raw lines of entries and the ids of Events, which do not repeat. */
  uniqueStrings: (string | null)[];
  /** Newly interned strings, in id order. */
  texts: (string | null)[];
  classifications: (LogClassification | null)[];
  /** True if the ids of earlier strings and classifications are no longer valid. */
  isReset: boolean;
}

const LOG_FIELD_COUNT = 10;
const EVENT_FIELD_COUNT = 14;
const CLOCKS: TimestampCompleteness[] = ['complete', 'no-zone', 'no-year', 'none'];
const NO_LINE = -1;
/** Bounds the interned strings that a worker keeps in memory. */
const MAX_INTERNED_CHARACTER_COUNT = 4 * 1024 * 1024;

/** A string's id, and the classification that it last had as a message. */
interface InternedString {
  id: number;
  classification: LogClassification | null | undefined;
  classificationId: number;
}

export class RecordPacker {
  readonly #internedStrings = new Map<string | null, InternedString>();
  #classificationCount = 0;
  #characterCount = 0;

  pack({ logs, events }: PackableRecords): PackedRecords {
    const isReset = this.#characterCount > MAX_INTERNED_CHARACTER_COUNT;
    if (isReset) {
      this.#internedStrings.clear();
      this.#classificationCount = this.#characterCount = 0;
    }
    const packed: PackedRecords = {
      logs: new Float64Array(logs.length * LOG_FIELD_COUNT),
      events: new Float64Array(events.length * EVENT_FIELD_COUNT),
      sources: [],
      uniqueStrings: [],
      texts: [],
      classifications: [],
      isReset,
    };
    logs.forEach((entry, index) => this.#packEntry(entry, packed, index * LOG_FIELD_COUNT));
    events.forEach((event, index) => this.#packEvent(event, packed, index * EVENT_FIELD_COUNT));
    return packed;
  }

  #packEntry(entry: LogEntry, packed: PackedRecords, offset: number): void {
    const { logs } = packed;
    const { classification, text } = entry;
    const interned = this.#internString(entry.message, packed);
    if (!isSameValue(interned.classification, classification)) {
      packed.classifications.push(classification);
      interned.classificationId = this.#classificationCount++;
    }
    interned.classification = classification;
    logs[offset] = getSourceIndex(entry.source, packed);
    logs[offset + 1] = entry.line;
    logs[offset + 2] = entry.time;
    logs[offset + 3] = entry.precision;
    logs[offset + 4] = CLOCKS.indexOf(entry.clock);
    logs[offset + 5] = LOG_LEVELS.indexOf(entry.level);
    logs[offset + 6] = interned.id;
    logs[offset + 7] = interned.classificationId;
    logs[offset + 8] = text === null ? -1 : packed.uniqueStrings.push(text) - 1;
    logs[offset + 9] = Number(entry.extra);
  }

  #packEvent(event: ClusterEvent, packed: PackedRecords, offset: number): void {
    const { object, eventType, reason, message, reporter } = event;
    const texts = [object.type, object.group, object.namespace, object.name, eventType, reason, message, reporter];
    const values = [getSourceIndex(event.source, packed), event.line ?? NO_LINE];
    values.push(packed.uniqueStrings.push(event.id) - 1, event.first, event.last, event.count);
    for (const text of texts) values.push(this.#internString(text, packed).id);
    packed.events.set(values, offset);
  }

  #internString(text: string | null, packed: PackedRecords): InternedString {
    let interned = this.#internedStrings.get(text);
    if (interned === undefined) {
      interned = { id: this.#internedStrings.size, classification: undefined, classificationId: 0 };
      this.#internedStrings.set(text, interned);
      packed.texts.push(text);
      this.#characterCount += text?.length ?? 0;
    }
    return interned;
  }
}

function getSourceIndex(source: Source, { sources }: PackedRecords): number {
  return (source === sources[sources.length - 1] ? sources.length : sources.push(source)) - 1;
}

/** Must receive all the output of one packer, in order. */
export class RecordUnpacker {
  #strings: (string | null)[] = [];
  #classifications: (LogClassification | null)[] = [];

  unpack(packed: PackedRecords): PackableRecords {
    if (packed.isReset) [this.#strings, this.#classifications] = [[], []];
    for (const text of packed.texts) this.#strings.push(text);
    for (const classification of packed.classifications) this.#classifications.push(classification);
    return { logs: this.#unpackEntries(packed), events: this.#unpackEvents(packed) };
  }

  #unpackEntries({ logs, sources, uniqueStrings }: PackedRecords): LogEntry[] {
    const entries: LogEntry[] = [];
    // `| 0` lets V8 store a small integer inline in the record.
    const readInteger = (offset: number) => (logs[offset] ?? 0) | 0;
    for (let offset = 0; offset < logs.length; offset += LOG_FIELD_COUNT) {
      entries.push({
        source: getItemAt(sources, readInteger(offset)),
        line: readInteger(offset + 1),
        time: logs[offset + 2] ?? 0,
        precision: readInteger(offset + 3),
        clock: getItemAt(CLOCKS, readInteger(offset + 4)),
        level: getItemAt(LOG_LEVELS, readInteger(offset + 5)),
        message: this.#strings[readInteger(offset + 6)] ?? '',
        text: readInteger(offset + 8) === -1 ? null : getItemAt(uniqueStrings, readInteger(offset + 8)),
        classification: getItemAt(this.#classifications, readInteger(offset + 7)),
        extra: readInteger(offset + 9) === 1,
      });
    }
    return entries;
  }

  #unpackEvents({ events: values, sources, uniqueStrings }: PackedRecords): ClusterEvent[] {
    const events: ClusterEvent[] = [];
    const readInteger = (offset: number) => (values[offset] ?? 0) | 0;
    const readString = (offset: number) => this.#strings[readInteger(offset)] ?? null;
    const readMention = (offset: number): ObjectMention => {
      const [type, group] = [readString(offset) ?? '', readString(offset + 1)];
      const [namespace, name] = [readString(offset + 2), readString(offset + 3)];
      // The Events of one object are adjacent, and a shared mention is resolved only once.
      const last = events[events.length - 1]?.object;
      const isSame = last?.name === name && last.type === type && last.group === group && last.namespace === namespace;
      return isSame ? last : { type, group, namespace, name };
    };
    for (let offset = 0; offset < values.length; offset += EVENT_FIELD_COUNT) {
      events.push({
        source: getItemAt(sources, readInteger(offset)),
        line: readInteger(offset + 1) === NO_LINE ? null : readInteger(offset + 1),
        id: getItemAt(uniqueStrings, readInteger(offset + 2)),
        object: readMention(offset + 6),
        eventType: readString(offset + 10) ?? '',
        reason: readString(offset + 11) ?? '',
        message: readString(offset + 12) ?? '',
        reporter: readString(offset + 13),
        first: values[offset + 3] ?? 0,
        last: values[offset + 4] ?? 0,
        count: values[offset + 5] ?? 0,
      });
    }
    return events;
  }
}
