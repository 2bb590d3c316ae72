import { maskText } from './secrets/mask.ts';
import { DAY, HOUR, MILLISECOND, MINUTE, type Micros, SECOND } from './time.ts';

/** Formats `count` as `912,004`. Avoids `toLocaleString`, whose first call takes longer than a small run. */
export function formatCount(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(?:\d{3})+$)/g, ',');
}

/** Returns `count` with the singular or plural noun: `1 write`, `2,000 writes`. */
export function pluralize(count: number, singular: string, plural = `${singular}s`): string {
  return `${formatCount(count)} ${count === 1 ? singular : plural}`;
}

/** Formats `items` as `a`, `a and b` or `a, b and c`; beyond `maxItemCount`, as `a, b and 7 more`. */
export function formatList(items: readonly string[], maxItemCount = Infinity): string {
  const omittedCount = items.length - maxItemCount;
  const parts = omittedCount > 0 ? [...items.slice(0, maxItemCount), `${formatCount(omittedCount)} more`] : items;
  return parts.length < 2 ? parts.join('') : `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}

/** Formats `duration` at a readable precision: `946 µs`, `2.0 ms`, `199 s`, `41 min`, `3 h 20 min`. */
export function formatDuration(duration: Micros): string {
  if (duration < 0) return `-${formatDuration(-duration)}`;
  const formatInUnit = (unit: Micros) => (duration / unit).toFixed(duration < 9.95 * unit ? 1 : 0);
  if (duration < MILLISECOND) return `${Math.round(duration)} µs`;
  if (duration < 999.5 * MILLISECOND) return `${formatInUnit(MILLISECOND)} ms`;
  if (duration < 5 * MINUTE) return `${formatInUnit(SECOND)} s`;
  if (duration < 2 * HOUR) return `${Math.round(duration / MINUTE)} min`;
  if (duration >= 2 * DAY) return `${formatInUnit(DAY)} days`;
  const minutes = Math.round(duration / MINUTE);
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}

/** Formats `bytes` with a binary unit: `512 B`, `3.4 MiB`, `64 MiB`. */
export function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(amount < 10 && !Number.isInteger(amount) ? 1 : 0)} ${units[power]}`;
}

/** Matches a character of a host name, address, username or secret placeholder. */
const NAME_CHARACTER_PATTERN = /[\p{L}\p{N}_.:@%+#<>\\-]/u;
/** The maximum length of a host name. A longer word may be truncated anywhere. */
const MAX_NAME_LENGTH = 253;

/**
 * Truncates `text` to about `maxLength` characters and appends an ellipsis. Safe for unredacted text: secrets are
 * masked before truncation removes the context that identifies them, and names are never split.
 */
export function truncateText(text: string, maxLength: number): string {
  const masked = text.length <= maxLength ? text : maskText(text);
  return masked.length <= maxLength ? masked : truncateAtWordBoundary(masked, maxLength);
}

/** Like `truncateText`, but keeps both ends. */
export function truncateMiddle(text: string, maxLength: number): string {
  const masked = text.length <= maxLength ? text : maskText(text);
  if (masked.length <= maxLength) return masked;
  const half = Math.floor(maxLength / 2);
  const [, start] = findWordSpan(masked, masked.length - half);
  const head = truncateAtWordBoundary(masked, half);
  return head.length > start ? masked : head + masked.slice(start);
}

function truncateAtWordBoundary(text: string, maxLength: number): string {
  const [start, end] = findWordSpan(text, maxLength - 1);
  // Keep a word that makes up most of the visible text, even though it exceeds `maxLength`.
  const endOffset = start < maxLength / 4 ? end : start;
  return endOffset === text.length ? text : `${text.slice(0, endOffset).trimEnd()}…`;
}

/** Returns the span of the word that truncation at `offset` would split, or an empty span if there is none. */
function findWordSpan(text: string, offset: number): [start: number, end: number] {
  // Keep the URL scheme attached, since it identifies the next word as a host.
  const isInScheme = (index: number) => text.startsWith('://', index - 1) || text.startsWith('://', index - 2);
  const isInName = (index: number) =>
    Math.abs(index - offset) <= MAX_NAME_LENGTH &&
    (NAME_CHARACTER_PATTERN.test(text.charAt(index)) || isInScheme(index));
  let [start, end] = [offset, offset];
  while (isInName(start - 1)) start--;
  while (isInName(end)) end++;
  if (start < offset && end > offset && end - start <= MAX_NAME_LENGTH) return [start, end];
  const codePointStart = /[\uDC00-\uDFFF]/.test(text.charAt(offset)) ? offset - 1 : offset;
  return [codePointStart, codePointStart];
}

/** Compares strings by code unit, so that results do not depend on the locale. */
export function compareStrings(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** Formats `words` as `a, b or c`. */
export function formatAlternatives(words: readonly string[], maxItemCount?: number): string {
  return formatList(words, maxItemCount).replace(/ and (?!.* and )/, ' or ');
}
