/** Time-window helpers for rules. Every function requires `items` sorted by time. */
import { findFirstItemIndex, getItemAt, isNonEmpty, type NonEmpty } from './collections.ts';
import type { Interval, Micros } from './time.ts';

export const getItemTime = ({ time }: { time: Micros }) => time;

/** Returns the items in the interval of duration `window` that contains the most items; the earliest on a tie. */
export function findBusiestWindow<T>(items: readonly T[], getTime: (item: T) => Micros, window: Micros): T[] {
  let best = { start: 0, end: 0 };
  let start = 0;
  for (let end = 1; end <= items.length; end++) {
    const latest = getTime(getItemAt(items, end - 1));
    while (latest - getTime(getItemAt(items, start)) > window) start++;
    if (end - start > best.end - best.start) best = { start, end };
  }
  return items.slice(best.start, best.end);
}

/** Splits `items` wherever two adjacent items are more than `maxGap` apart. */
export function splitAtGaps<T>(items: readonly T[], getTime: (item: T) => Micros, maxGap: Micros): NonEmpty<T>[] {
  const runs: T[][] = [];
  let [start, previous] = [0, 0];
  items.forEach((item, index) => {
    const time = getTime(item);
    if (time - previous > maxGap) {
      runs.push(items.slice(start, index));
      start = index;
    }
    previous = time;
  });
  return [...runs, items.slice(start)].filter(isNonEmpty);
}

/** Returns the items in any interval of duration `window` that contains at least `minCount` items. */
export function filterBusyWindows<T>(
  items: readonly T[],
  getTime: (item: T) => Micros,
  window: Micros,
  minCount: number,
): T[] {
  const busyItems: T[] = [];
  let start = 0;
  let nextIndex = 0;
  for (let end = 1; end <= items.length; end++) {
    const latest = getTime(getItemAt(items, end - 1));
    while (latest - getTime(getItemAt(items, start)) > window) start++;
    if (end - start < minCount) continue;
    for (nextIndex = Math.max(nextIndex, start); nextIndex < end; nextIndex++)
      busyItems.push(getItemAt(items, nextIndex));
  }
  return busyItems;
}

/** Returns the items whose time is between `from` and `to`, inclusive. */
export function sliceByInterval<T>(items: readonly T[], getTime: (item: T) => Micros, { from, to }: Interval): T[] {
  const findFirstIndexAfter = (time: Micros) => findFirstItemIndex(items, (item) => getTime(item) > time);
  return items.slice(findFirstIndexAfter(from - 1), findFirstIndexAfter(to));
}
