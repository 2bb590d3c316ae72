/** Caches the result of `getValue` per key. The cache is cleared when it reaches `maxCacheSize` entries. */
export function memoize<K, V>(getValue: (key: K) => V, maxCacheSize = Infinity): (key: K) => V {
  const cache = new Map<K, V>();
  return (key) => {
    if (cache.size >= maxCacheSize) cache.clear();
    return cache.getOrInsertComputed(key, getValue);
  };
}

/** Like `memoize`, but a result is cached only as long as its key is referenced. */
export function memoizeWeakly<K extends object, V>(getValue: (key: K) => V): (key: K) => V {
  const cache = new WeakMap<K, V>();
  return (key) => cache.getOrInsertComputed(key, getValue);
}

/** Returns a getter that calls `createValue` on first use and caches the result. */
export function createLazy<T>(createValue: () => T): () => T {
  let cached: { value: T } | undefined;
  return () => (cached ??= { value: createValue() }).value;
}

export type NonEmpty<T> = [T, ...T[]];

export function isNonEmpty<T>(items: T[]): items is NonEmpty<T> {
  return items.length > 0;
}

export function getLast<T>(items: Readonly<NonEmpty<T>>): T {
  return items.at(-1) ?? items[0];
}

/** Returns the first item for each distinct key. */
export function uniqueBy<T>(items: Iterable<T>, getKey: (item: T) => unknown): T[] {
  const firstItemByKey = new Map<unknown, T>();
  for (const item of items) firstItemByKey.getOrInsertComputed(getKey(item), () => item);
  return [...firstItemByKey.values()];
}

/** Returns `items[index]`. Throws a RangeError if `index` is out of range. */
export function getItemAt<T>(items: readonly T[], index: number): T {
  const item = items[index];
  if (item === undefined) throw new RangeError(`index ${index} is outside a list of ${items.length}`);
  return item;
}

/** Binary search for the first index at which the monotonic `predicate` is true. Returns `length` if there is none. */
export function findFirstIndex(length: number, predicate: (index: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (predicate(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Like `findFirstIndex`, with a `predicate` on the sorted `items` themselves. */
export function findFirstItemIndex<T>(items: readonly T[], predicate: (item: T) => boolean): number {
  return findFirstIndex(items.length, (index) => predicate(getItemAt(items, index)));
}

/** Returns null unless `items` has exactly one element. */
export function getOnlyItem<T>(items: Iterable<T>): T | null {
  const [first = null, ...others] = items;
  return others.length === 0 ? first : null;
}

/** Returns Infinity if `values` is empty. Spreading a long array into `Math.min` would overflow the stack. */
export const findMin = (values: readonly number[]) => values.reduce((min, value) => Math.min(min, value), Infinity);

/** Returns -Infinity if `values` is empty. */
export const findMax = (values: readonly number[]) => values.reduce((max, value) => Math.max(max, value), -Infinity);

/** Returns the first item with the greatest value. */
export function findMaxBy<T>(items: Readonly<NonEmpty<T>>, getValue: (item: T) => number): T {
  return items.reduce((best, item) => (getValue(item) > getValue(best) ? item : best));
}

export function sumBy<T>(items: readonly T[], getValue: (item: T) => number): number {
  return items.reduce((sum, item) => sum + getValue(item), 0);
}

/** Returns NaN if `values` is empty. */
export function computeMedian(values: ArrayLike<number>): number {
  const sorted = new Float64Array(values).sort();
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** Returns the first and last `countPerEnd` items, or all items if the two overlap. */
export function takeHeadAndTail<T>(items: readonly T[], countPerEnd = 6): T[] {
  return items.length <= 2 * countPerEnd ? [...items] : [...items.slice(0, countPerEnd), ...items.slice(-countPerEnd)];
}

/** Returns the most frequent non-null result of `getValue`; on a tie, the one that occurs first. */
export function findMostCommon<T, V>(items: Iterable<T>, getValue: (item: T) => V | null): V | null {
  const counts = new Map<V, number>();
  for (const item of items) {
    const value = getValue(item);
    if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort(([, a], [, b]) => b - a)[0]?.[0] ?? null;
}

/** Returns an id for each value. Values with equal keys get the same id. */
export function assignIdsByKey<T>(values: readonly T[], getKey: (value: T) => unknown): Uint32Array {
  const idsByKey = new Map<unknown, number>();
  const getNextId = () => idsByKey.size;
  return new Uint32Array(values.map((value) => idsByKey.getOrInsertComputed(getKey(value), getNextId)));
}

/** Maps `items` and drops nullish results. `flatMap` is ten times slower, which matters for record arrays. */
export function filterMap<T, U>(items: Iterable<T>, convert: (item: T) => U | null | undefined): U[] {
  const results: U[] = [];
  for (const item of items) {
    const result = convert(item);
    if (result !== null && result !== undefined) results.push(result);
  }
  return results;
}

/** Equivalent to `lists.flat()`, which is as slow as `flatMap`. */
export function concatArrays<T>(lists: readonly (readonly T[])[]): T[] {
  const result = lists[0]?.slice() ?? [];
  for (const list of lists.slice(1)) for (const item of list) result.push(item);
  return result;
}

declare global {
  interface MapConstructor {
    /** Narrows the built-in declaration: no group is empty. */
    groupBy<K, T>(items: Iterable<T>, getKey: (item: T, index: number) => K): Map<K, NonEmpty<T>>;
  }
}
