/** For a kind without a dedicated describer, kubectl prints all fields, with `lastUpdate` as `Last Update`. */
import type { JsonObject } from '../../util/json.ts';

interface Field {
  indent: number;
  key: string | null;
  value: string;
}

const FIELD_PATTERN = /^([A-Za-z][\w ./-]{0,80}):(?:\s+(.*))?$/;
/** The items of these lists are printed without separators. */
const LIST_FIELDS = new Set([
  'conditions',
  'history',
  'ownerReferences',
  'relatedObjects',
  'versions',
  'requirementStatus',
]);
const MAX_DEPTH = 8;

export function parseDescribedResource(lines: readonly string[]): JsonObject {
  const fields = lines.flatMap((line): Field[] => {
    const text = line.trim();
    const [, key, value = ''] = FIELD_PATTERN.exec(text) ?? [];
    const indent = line.search(/\S/);
    return text === '' ? [] : [key === undefined ? { indent, key: null, value: text } : { indent, key, value }];
  });
  // A multi-line message continues at the base indentation, where only a few fields are valid.
  const baseIndent = fields[0]?.indent ?? 0;
  const mergedFields: Field[] = [];
  for (const field of fields) {
    const previousField = mergedFields.at(-1);
    const isContinuation = field.indent <= baseIndent && !/^(?:Spec|Status|Events)$/.test(field.key ?? '');
    if (previousField?.key === 'Message' && isContinuation)
      previousField.value += `\n${field.key === null ? '' : `${field.key}: `}${field.value}`;
    else mergedFields.push(field);
  }
  return Object.fromEntries(parseEntries(mergedFields, 0));
}

function parseEntries(fields: readonly Field[], depth: number): [string, unknown][] {
  const entries: [string, unknown][] = [];
  for (let index = 0, end = 1; index < fields.length; index = end++) {
    const { indent = 0, key, value } = fields[index] ?? {};
    while ((fields[end]?.indent ?? -1) > indent) end++;
    if (typeof key !== 'string') continue;
    const name = key.replace(/^\S+/, (word) => word.toLowerCase()).replaceAll(' ', '');
    entries.push([
      name,
      value ? parseScalar(name, value) : parseNestedValue(name, fields.slice(index + 1, end), depth + 1),
    ]);
  }
  return entries;
}

function parseScalar(name: string, value: string): unknown {
  if (value === 'true' || value === 'false') return value === 'true';
  return /^\d{1,15}$/.test(value) && !/name|version/i.test(name) ? Number(value) : value;
}

function parseNestedValue(name: string, fields: readonly Field[], depth: number): unknown {
  if (depth > MAX_DEPTH) return null;
  if (fields.every(({ key }) => key === null)) return fields.map(({ value }) => value);
  const entries = parseEntries(fields, depth);
  if (!LIST_FIELDS.has(name)) return Object.fromEntries(entries);
  // Each item's fields are sorted, so a new item begins where the sort order restarts.
  const items: [string, unknown][][] = [];
  for (const [index, entry] of entries.entries()) {
    if (entry[0] <= (entries[index - 1]?.[0] ?? '~')) items.push([]);
    items.at(-1)?.push(entry);
  }
  return items.map((item) => Object.fromEntries(item));
}
