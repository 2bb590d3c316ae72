import { mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { createLazy, memoize } from '../util/collections.ts';

/** Above this many objects with one name, they are also indexed by namespace: every tenant may have a `default`. */
const MAX_LINEAR_SCAN_COUNT = 8;

/** Returns a function that finds the `items`, in order, whose object matches a key. Null fields match any value. */
export function createObjectLookup<T>(
  items: readonly T[],
  getObject: (item: T) => ObjectKey | null,
): (key: ObjectKey) => T[] {
  const getItemsByName = createLazy(() => Map.groupBy(items, (item) => getObject(item)?.name));
  const groupByNamespace = memoize((namesakes: T[]) => Map.groupBy(namesakes, (item) => getObject(item)?.namespace));
  return (key) => {
    const namesakes: T[] = getItemsByName().get(key.name) ?? [];
    const index =
      namesakes.length > MAX_LINEAR_SCAN_COUNT && key.namespace !== null ? groupByNamespace(namesakes) : null;
    const candidates = index === null || index.has(null) ? namesakes : (index.get(key.namespace) ?? []);
    return candidates.filter((item) => {
      const object = getObject(item);
      return object !== null && mayBeSameObject(key, object);
    });
  };
}
