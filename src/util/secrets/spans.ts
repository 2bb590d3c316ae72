/** A range of offsets in a string, from `start` (inclusive) to `end` (exclusive). */
export type Span = [start: number, end: number];

/** Replaces each span with the result of `getReplacement`. Overlapping spans are merged. */
export function replaceSpans(text: string, spans: Span[], getReplacement: (secret: string) => string): string {
  const merged: Span[] = [];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last === undefined || start > last[1]) merged.push([start, end]);
    else last[1] = Math.max(last[1], end);
  }
  let [result, offset] = ['', 0];
  for (const [start, end] of merged) {
    result += text.slice(offset, start) + getReplacement(text.slice(start, end));
    offset = end;
  }
  return result + text.slice(offset);
}
