import type { LogClassification } from '../../../kubernetes/log-classification.ts';
import type { LogLevel } from '../../../kubernetes/log-entry.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { truncateText } from '../../../util/format-text.ts';
import { detachString, isSameValue } from '../../../util/json.ts';
import type { Payload } from '../payload.ts';

/** The most recently named lock, and the most recent throttling wait. */
interface StateValues {
  lock: ObjectMention | null;
  lastWait: string | null;
}

/** The state values that classifying one entry read (`before`) and wrote (`after`). */
export interface StateAccess {
  before: Partial<StateValues>;
  after: Partial<StateValues>;
}

/** State from a source's earlier lines that its later lines omit. */
export class ParserState {
  readonly #values: StateValues = { lock: null, lastWait: null };
  #access: StateAccess | null = null;

  get<Key extends keyof StateValues>(key: Key): StateValues[Key] {
    const { before } = (this.#access ??= { before: {}, after: {} });
    if (!(key in before)) before[key] = this.#values[key];
    return this.#values[key];
  }

  set<Key extends keyof StateValues>(key: Key, value: StateValues[Key]): void {
    this.#values[key] = (this.#access ??= { before: {}, after: {} }).after[key] = value;
  }

  /** Returns and clears the accesses since the last call; null if there were none. */
  takeAccess(): StateAccess | null {
    const access = this.#access;
    this.#access = null;
    return access;
  }

  /**
   * Applies the writes in `after` and returns true if the values in `before` are unchanged, in which case the entry's
   * classification is still valid.
   */
  tryReplay({ before, after }: StateAccess): boolean {
    const values = this.#values;
    if (before.lastWait !== undefined && before.lastWait !== values.lastWait) return false;
    if (before.lock !== undefined && !isSameValue(before.lock, values.lock)) return false;
    if (after.lastWait !== undefined) values.lastWait = after.lastWait;
    if (after.lock !== undefined) values.lock = after.lock;
    return true;
  }
}

/** Classifies a group of related log messages. */
export interface LogClassifier {
  /**
   * Must match at a word start in the raw text of every entry that `classify` accepts. It must have no quotes, which a
   * logger may escape. The patterns of all classifiers are combined and tested on every line, so keep the alternatives
   * few, and start each with at least three literal characters for the prefilter.
   */
  keywordPattern: RegExp;
  /** Set if `classify` is slower than `keywordPattern`, which is then tested first. */
  isSlow?: true;
  classify(payload: Payload, level: LogLevel, parserState: ParserState): LogClassification | null;
}

export const MAX_RETAINED_TEXT_LENGTH = 4096;

/** Truncates `text` to `MAX_RETAINED_TEXT_LENGTH`, so that it can be stored. */
export function truncateForRetention(text: string): string {
  return text.length <= MAX_RETAINED_TEXT_LENGTH ? text : detachString(truncateText(text, MAX_RETAINED_TEXT_LENGTH));
}

/** `key` is `namespace/name`, or only a name for a cluster-scoped object. */
export function parseObjectKey(type: string, group: string | null, key: string): ObjectMention {
  const slashIndex = key.indexOf('/');
  return { type, group, namespace: key.slice(0, Math.max(slashIndex, 0)), name: key.slice(slashIndex + 1) };
}

/** Returns the value of the first pattern that matches `text`. */
export function findByPattern<T>(patterns: readonly (readonly [RegExp, T])[], text: string): T | undefined {
  return patterns.find(([pattern]) => pattern.test(text))?.[1];
}
