import type { Limits } from '../../kubernetes/limits.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../util/json.ts';
import { checkYamlSize, loadYamlChunk, type YamlFailure } from '../yaml/load.ts';
import { countLines, type SplitList, splitList, type YamlChunk } from '../yaml/split.ts';
import { readBlockYaml } from './block-yaml.ts';
import type { LocatedValue } from './collector.ts';
import { hasObjectName } from './fields.ts';
import { getFieldSelection } from './snapshot.ts';

/** The result of parsing one YAML document, possibly partial. */
export interface ParsedDocument {
  /** The object, or a list without its items. */
  value: JsonObject;
  line: number;
  /** Null unless the document is a list that could be read item by item. */
  items: LocatedValue[] | null;
  /** One for each part that could not be parsed. */
  failures: YamlFailure[];
  /** True if the list ends before its `kind`, which kubectl writes after the items. Its last item may be partial. */
  isTruncated: boolean;
}

/** Parses a document with the fastest parser that supports it. */
export async function parseDocument(chunk: YamlChunk, limits: Limits): Promise<ParsedDocument> {
  const line = chunk.line + Number(/^--- *\n/.test(chunk.text));
  const emptyDocument: ParsedDocument = { value: {}, line, items: null, failures: [], isTruncated: false };
  const sizeError = checkYamlSize(chunk, limits);
  if (sizeError !== null) return { ...emptyDocument, failures: [sizeError] };

  const list = splitList(chunk);
  const itemwiseResult = list === null ? null : { ...emptyDocument, ...(await parseList(list, limits)) };
  if (itemwiseResult?.failures.length === 0) return itemwiseResult;
  const fastResult = list === null ? (readEmptyList(chunk.text) ?? tryFastParse(chunk.text, 'document')) : null;
  if (fastResult !== null) return { ...emptyDocument, value: fastResult };

  // Items that fail individually may be valid together, as when one refers to an anchor in another.
  const fullResult = await loadYamlChunk(chunk, limits);
  if ('failure' in fullResult) {
    return {
      ...(itemwiseResult ?? emptyDocument),
      failures: [fullResult.failure, ...(itemwiseResult?.failures.slice(1) ?? [])],
    };
  }
  const value = asObject(fullResult.values[0]);
  if (list === null || hasObjectName(value)) return { ...emptyDocument, value };
  const items = asArray(value.items).map((item, index) => ({ value: item, line: list.items[index]?.line ?? line }));
  return { ...emptyDocument, value, items, isTruncated: list.endsInItems && value.kind === undefined };
}

async function parseList(list: SplitList, limits: Limits): Promise<Omit<ParsedDocument, 'line'>> {
  const items: LocatedValue[] = [];
  const failures: YamlFailure[] = [];
  for (const chunk of list.items) {
    const fastResult = tryFastParse(chunk.text, 'item');
    const loaded = fastResult === null ? await loadYamlChunk(chunk, limits) : { values: [[fastResult]] };
    if ('failure' in loaded) failures.push(loaded.failure);
    else items.push({ value: asArray(loaded.values[0])[0], line: chunk.line });
  }
  const header = readBlockYaml(list.header, getFieldSelection(null));
  if (isObject(header) && !hasObjectName(header)) {
    return { value: header, items, failures, isTruncated: list.endsInItems && header.kind === undefined };
  }
  // Either invalid text follows the items, or the style needs the YAML library. Parsing the whole document tells which.
  const lastItem = list.items.at(-1);
  const line = lastItem === undefined ? null : lastItem.line + countLines(lastItem.text);
  failures.push({ line, message: 'YAML parse error after the last list item' });
  return { value: extractTypeFields(list.header), items, failures, isTruncated: false };
}

function extractTypeFields(header: string): JsonObject {
  return { apiVersion: /^apiVersion: (\S+)$/m.exec(header)?.[1], kind: /^kind: (\w*List)$/m.exec(header)?.[1] };
}

const EMPTY_LIST_PATTERN =
  /^(?:---\n)?apiVersion: ((?:[a-z][\w.-]*\/)?v\w+)\nitems: (\[\]|null)\nkind: ([A-Z]\w*List)\nmetadata:\n(?: {2}(?:continue|resourceVersion): "\d*"\n)+$/;

/** Empty lists are a third of a must-gather's YAML files, and the only ones that would need the YAML library. */
function readEmptyList(text: string): JsonObject | null {
  const [, apiVersion, items, kind] = EMPTY_LIST_PATTERN.exec(text) ?? [];
  return kind === undefined ? null : { apiVersion, items: items === 'null' ? null : [], kind };
}

const KIND_PATTERNS = { document: /(?:^|\n)kind: (\w+)\n/, item: /(?:^- |\n  )kind: (\w+)\n/ };

/** Parses one named object, as a document or a list item. Returns null if the fast parser does not support it. */
function tryFastParse(text: string, position: 'document' | 'item'): JsonObject | null {
  const parsed = readBlockYaml(text, getFieldSelection(KIND_PATTERNS[position].exec(text)?.[1] ?? null));
  const value = asObject(position === 'item' ? asArray(parsed)[0] : parsed);
  return hasObjectName(value) && asString(value.kind)?.endsWith('List') !== true ? value : null;
}
