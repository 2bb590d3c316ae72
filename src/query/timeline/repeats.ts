/** Aggregates repeats into one row each, so that a timeline stays short however often its object was written. */
import { computeMedian, findFirstItemIndex, getLast, type NonEmpty } from '../../util/collections.ts';
import { computeGaps, type Micros, SECOND } from '../../util/time.ts';

export interface Repeatable {
  time: Micros;
  /** The item's index in the timeline. */
  index: number;
  /** Items with equal keys are repeats. */
  key: string;
  /** A coarser key, used when `key` yields too many rows. */
  looseKey: string;
  /** True if the item modified the object. Unless it is a repeat, other runs are split at it to show the order. */
  isRunBoundary: boolean;
  /** If true, the item gets its own row even when it repeats, up to `MAX_DISTINCT_ITEM_COUNT` such items. */
  isDistinct: boolean;
}

export const MAX_DISTINCT_ITEM_COUNT = 200;
const MIN_REPEAT_COUNT = 3;
/** A gap ends a run if it exceeds both the previous gap and the typical gap by this factor. */
const RUN_GAP_FACTOR = 4;
const MIN_RUN_GAP_DURATION = 5 * SECOND;

/** Returns runs ordered by first item. Tries ever coarser strategies until at most `targetRowCount` rows remain. */
export function aggregateTimelineRepeats<Item extends Repeatable>(
  allItems: readonly Item[],
  targetRowCount: number,
): NonEmpty<Item>[] {
  const distinctItems = allItems.filter(({ isDistinct }) => isDistinct);
  const standaloneItems = distinctItems.length <= MAX_DISTINCT_ITEM_COUNT ? distinctItems : [];
  const items = standaloneItems.length === 0 ? allItems : allItems.filter(({ isDistinct }) => !isDistinct);
  const groupsByKey = [...Map.groupBy(items, ({ key }) => key).values()];
  const runs = groupsByKey.flatMap((group) => splitAtGaps(group));
  const strategies = [
    () => splitAtBoundaries(runs),
    () => runs,
    () => groupsByKey,
    () => [...Map.groupBy(items, ({ looseKey }) => looseKey).values()],
  ];
  const toSingleRow = (item: Item): NonEmpty<Item> => [item];
  let rows: NonEmpty<Item>[] = [];
  for (const aggregate of strategies) {
    rows = aggregate().flatMap((run) => (run.length >= MIN_REPEAT_COUNT ? [run] : run.map(toSingleRow)));
    if (rows.length <= targetRowCount) break;
  }
  return [...rows, ...standaloneItems.map(toSingleRow)].sort(([a], [b]) => a.index - b.index);
}

export function getRepeatPeriod(run: readonly Repeatable[]): Micros {
  return computeMedian(listGaps(run));
}

function listGaps(run: readonly Repeatable[]): Micros[] {
  return computeGaps(run.map(({ time }) => time));
}

function getTypicalGap(group: readonly Repeatable[]): Micros {
  if (group.length < MIN_REPEAT_COUNT) return 0;
  const gaps = listGaps(group);
  // The median of two gaps is their mean, which one long gap would dominate.
  return gaps.length === 2 ? Math.min(...gaps) : computeMedian(gaps);
}

/** Splits `group` at long gaps. An exponential backoff only doubles each gap, so it remains one run. */
function splitAtGaps<Item extends Repeatable>(group: NonEmpty<Item>): NonEmpty<Item>[] {
  const typicalGap = getTypicalGap(group);
  let previousGap = 0;
  return splitWhere(group, (before, item) => {
    const gap = item.time - before.time;
    const isLong = gap > Math.max(RUN_GAP_FACTOR * Math.max(typicalGap, previousGap), MIN_RUN_GAP_DURATION);
    previousGap = gap;
    return isLong;
  });
}

function splitAtBoundaries<Item extends Repeatable>(runs: readonly NonEmpty<Item>[]): NonEmpty<Item>[] {
  const boundaries = runs
    .flatMap((run) => (run.length < MIN_REPEAT_COUNT ? run : []))
    .filter((item) => item.isRunBoundary);
  boundaries.sort((a, b) => a.index - b.index);
  const getSegmentIndex = (item: Item) => findFirstItemIndex(boundaries, ({ index }) => index > item.index);
  return runs.flatMap((run) => splitWhere(run, (before, item) => getSegmentIndex(before) !== getSegmentIndex(item)));
}

function splitWhere<Item>(items: NonEmpty<Item>, shouldSplit: (before: Item, item: Item) => boolean): NonEmpty<Item>[] {
  const segments: NonEmpty<NonEmpty<Item>> = [[items[0]]];
  for (const item of items.slice(1)) {
    const segment = getLast(segments);
    if (shouldSplit(getLast(segment), item)) segments.push([item]);
    else segment.push(item);
  }
  return segments;
}
