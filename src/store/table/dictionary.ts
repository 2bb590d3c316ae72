import type { Actor } from '../../kubernetes/actor.ts';
import type { Annotations, Call, Outcome, Target } from '../../kubernetes/request.ts';
import { getSourceId, type Source } from '../../kubernetes/source.ts';
import { getItemAt } from '../../util/collections.ts';
import { isSameValue } from '../../util/json.ts';

/** Assigns an id to each distinct value of one column, so that a row stores four bytes instead of the value. */
export class Dictionary<T> {
  readonly values: T[];
  readonly #ids = new Map<string, number>();
  readonly #getKey: (value: T) => string;

  constructor(getKey: (value: T) => string, values: T[] = []) {
    this.#getKey = getKey;
    this.values = values;
  }

  /** Returns a dictionary with the same key function and the distinct `values`, whose keys are computed lazily. */
  cloneWithValues(values: T[]): Dictionary<T> {
    return new Dictionary(this.#getKey, values);
  }

  add(value: T): number {
    const key = this.#getKey(value);
    let id = this.#findIdByKey(key);
    if (id === undefined) {
      id = this.values.push(value) - 1;
      this.#ids.set(key, id);
    }
    return id;
  }

  findId(value: T): number | undefined {
    return this.#findIdByKey(this.#getKey(value));
  }

  at(id: number): T {
    // `getItemAt` is megamorphic, and so slower than this lookup.
    return this.values[id] ?? getItemAt(this.values, id);
  }

  #findIdByKey(key: string): number | undefined {
    for (let id = this.#ids.size; id < this.values.length; id++) this.#ids.set(this.#getKey(this.at(id)), id);
    return this.#ids.get(key);
  }
}

/** The fields of a request that repeat, and so are stored once. */
export interface Interned {
  source: Source;
  actor: Actor;
  object: Target | null;
  call: Call;
  outcome: Outcome;
  annotations: Annotations;
}

export const INTERNED_COLUMNS = ['source', 'actor', 'object', 'call', 'outcome', 'annotations'] as const;

export type Dictionaries = { [Column in keyof Interned]: Dictionary<Interned[Column]> };

export function createDictionaries(): Dictionaries {
  return {
    source: new Dictionary(getSourceId),
    actor: new Dictionary<Actor>(JSON.stringify),
    object: new Dictionary(getTargetKey),
    call: new Dictionary<Call>(JSON.stringify),
    outcome: new Dictionary<Outcome>(JSON.stringify),
    annotations: new Dictionary<Annotations>(JSON.stringify),
  };
}

function getTargetKey(target: Target | null): string {
  return target === null ? '' : [target.group, target.resource, target.namespace, target.name].join('\0');
}

const MAX_RECENT_COUNT = 4;

/** Adds values to a dictionary after comparing with the bucket's latest ones, which is cheaper than a key. */
export class RecentValueCache<T> {
  readonly #dictionary: Dictionary<T>;
  readonly #idsByBucket = new Map<string | number | null, number[]>();

  constructor(dictionary: Dictionary<T>) {
    this.#dictionary = dictionary;
  }

  /** `bucketKey` is the field that best distinguishes values. */
  add(value: T, bucketKey: string | number | null): number {
    const ids = this.#idsByBucket.get(bucketKey);
    for (const id of ids ?? []) if (isSameValue(value, this.#dictionary.values[id])) return id;
    const id = this.#dictionary.add(value);
    if (ids === undefined) this.#idsByBucket.set(bucketKey, [id]);
    else if (ids.unshift(id) > MAX_RECENT_COUNT) ids.pop();
    return id;
  }
}
