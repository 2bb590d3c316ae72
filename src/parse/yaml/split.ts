/** Splits YAML text into documents and list items, with their line numbers, without parsing it. */
import { matchAt } from '../../util/regex.ts';

/** A run of complete lines, and the line number of the first. */
export interface YamlChunk {
  text: string;
  line: number;
}

const DOCUMENT_START_PATTERN = /^(?:%.*\n)*---\s/;

/** True if `text` starts with a document marker, or with the directives before one. */
export function isDocumentStart(text: string): boolean {
  return DOCUMENT_START_PATTERN.test(text);
}

/** Splits a YAML stream before each `---`, which cannot occur inside a document. */
export function splitDocuments(text: string): YamlChunk[] {
  const chunks: YamlChunk[] = [];
  let start = 0;
  let line = 1;
  for (const { index } of text.matchAll(/\n---(?=\s|$)/g)) {
    const end = findDirectivesStart(text, index + 1);
    if (end <= start) continue;
    const chunk = text.slice(start, end);
    chunks.push({ text: chunk, line });
    line += countLines(chunk);
    start = end;
  }
  chunks.push({ text: text.slice(start), line });
  return chunks;
}

/** `%YAML` and `%TAG` lines belong to the document whose marker follows them. */
function findDirectivesStart(text: string, markerOffset: number): number {
  let start = markerOffset;
  while (start > 1) {
    const previousLineStart = text.lastIndexOf('\n', start - 2) + 1;
    if (text[previousLineStart] !== '%') break;
    start = previousLineStart;
  }
  return start;
}

/** Returns the number of newlines in `text`. */
export function countLines(text: string): number {
  let count = 0;
  for (let offset = text.indexOf('\n'); offset !== -1; offset = text.indexOf('\n', offset + 1)) count++;
  return count;
}

export interface SplitList {
  /** The document without its items. */
  header: string;
  /** Each is a sequence of one item. */
  items: YamlChunk[];
  /** True if the items extend to the end of the document. */
  endsInItems: boolean;
}

const ITEMS_KEY_PATTERN = /(?:^|\n)items: *\n(?=( {0,8})-[ \n])/;
const LIST_FIELD_PATTERN = /(?:apiVersion|kind|metadata):/y;

/** Splits a block-style list, so that each item has a line number and an invalid one does not affect the others. */
export function splitList({ text, line }: YamlChunk): SplitList | null {
  const itemsMatch = ITEMS_KEY_PATTERN.exec(text);
  if (itemsMatch === null) return null;
  const firstItemStart = itemsMatch.index + itemsMatch[0].length;
  const itemPrefix = `${itemsMatch[1]}-`;
  const headerText = text.slice(0, firstItemStart);
  const items: YamlChunk[] = [];
  let [start, itemLine, lineCount] = [firstItemStart, line + countLines(headerText), 0];
  const findNextLine = (offset: number) => text.indexOf('\n', offset) + 1;
  for (let lineStart = findNextLine(firstItemStart); lineStart > 0; lineStart = findNextLine(lineStart)) {
    lineCount++;
    // Most lines are indented further than an item's dash.
    if (text[lineStart] === ' ' && text[lineStart + itemPrefix.length - 1] === ' ') continue;
    const startsItem = text.startsWith(`${itemPrefix} `, lineStart) || text.startsWith(`${itemPrefix}\n`, lineStart);
    // Any other unindented line is invalid, and stays with the item that it interrupts.
    if (!startsItem && matchAt(LIST_FIELD_PATTERN, text, lineStart) === null) continue;
    items.push({ text: text.slice(start, lineStart), line: itemLine });
    if (!startsItem) return { header: headerText + text.slice(lineStart), items, endsInItems: false };
    [start, itemLine, lineCount] = [lineStart, itemLine + lineCount, 0];
  }
  items.push({ text: text.slice(start), line: itemLine });
  return { header: headerText, items, endsInItems: true };
}

/** Returns the items of a `List` or a top-level list, or an empty array if the document is neither. */
export function splitListItems({ text, line }: YamlChunk): YamlChunk[] {
  const marker = /^(?:---\n)?(?=- )/.exec(text)?.[0];
  if (marker === undefined) return splitList({ text, line })?.items ?? [];
  const list = `items:\n${text.slice(marker.length)}`;
  return splitList({ text: list, line: marker === '' ? line - 1 : line })?.items ?? [];
}
