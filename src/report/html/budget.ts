/** Keeps the HTML file under 5 MiB for any input. */

import { rewriteStrings } from '../../privacy/rewrite.ts';
import { formatCount, truncateText } from '../../util/format-text.ts';
import { toScriptSafeJson } from './document.ts';

/** The remainder is reserved for the script, the styles, the overview's finding rows and the no-script fallback. */
const MAX_DATA_BYTES = 4.3 * 1024 * 1024;

/** A mark takes about 130 bytes, so this many fit in a typical report. */
const TOTAL_MARK_BUDGET = 16_000;
const MAX_MARK_COUNT = 1500;
const MIN_MARK_COUNT = 20;

/**
 * Renders `items` in order while they fit in the byte budget left by `frame`. Marks are divided equally, except that
 * the first items get more. An oversized item is rendered again with fewer marks.
 */
export function renderWithinBudget<Item, Rendered>(
  items: readonly Item[],
  frame: unknown,
  render: (item: Item, markBudget: number) => Rendered,
): Rendered[] {
  const renderedItems: Rendered[] = [];
  let remainingBytes = MAX_DATA_BYTES - measureSize(frame).bytes;
  for (const [rank, item] of items.entries()) {
    const itemByteBudget = remainingBytes / Math.min(items.length - rank, 12);
    let markBudget = Math.min(MAX_MARK_COUNT, TOTAL_MARK_BUDGET / Math.min(items.length, 8 * (rank + 2)));
    const renderAttempt = () => measureSize(render(item, Math.max(MIN_MARK_COUNT, Math.round(markBudget))));
    let attempt = renderAttempt();
    while (attempt.bytes > itemByteBudget && markBudget > MIN_MARK_COUNT) {
      markBudget /= 4;
      attempt = renderAttempt();
    }
    if (attempt.bytes > remainingBytes) break;
    remainingBytes -= attempt.bytes;
    renderedItems.push(attempt.value);
  }
  return renderedItems;
}

function measureSize<T>(value: T): { value: T; bytes: number } {
  return { value, bytes: Buffer.byteLength(toScriptSafeJson(value)) };
}

const MAX_TEXT_LENGTH = 2000;

/** Truncates every string in `value`, since names and messages are otherwise unbounded. */
export function truncateStrings<T>(value: T): T {
  return rewriteStrings(value, (text) => truncateText(text, MAX_TEXT_LENGTH));
}

/** Returns the first `maxCount` items, plus a line with the count of the rest. */
export function limitList(items: readonly string[], maxCount: number): string[] {
  return items.length <= maxCount
    ? [...items]
    : [...items.slice(0, maxCount), `and ${formatCount(items.length - maxCount)} more`];
}
