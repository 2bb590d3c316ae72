/** Masks the secrets in parsed records, and in everything else that is written to an index. */
import { memoize } from '../util/collections.ts';
import { isObject } from '../util/json.ts';
import { maskText } from '../util/secrets/mask.ts';
import type { ParseResult } from './parsed.ts';
import type { Selection } from './selection.ts';
import type { RequestTable } from './table/table.ts';

/** Records are joined on these fields, so their values must stay distinct. */
const IDENTITY_FIELDS = new Set(['source', 'object', 'lock', 'id', 'uid', 'name', 'input', 'file']);
/** A spec has no free text: its parser retains only names, quantities, addresses and masked probe paths. */
const UNMASKED_FIELDS = IDENTITY_FIELDS.union(new Set(['spec']));
const MAX_CACHED_STRING_COUNT = 50_000;

/** Masks messages in place, so that rules and filters see the same strings with and without an index. */
export function maskRecords(parsed: ParseResult, requests: RequestTable, { logs, logFilter }: Selection): void {
  const mask = memoize((text: string) => maskText(text), MAX_CACHED_STRING_COUNT);
  const { events, snapshots, alerts, problems, logSignals } = parsed;
  rewriteStringsInPlace(
    [events, snapshots, alerts, problems, logSignals, requests.getDistinctValues('outcome')],
    mask,
    UNMASKED_FIELDS,
  );
  // A listing of log entries never comes from an index, and is masked when it is printed.
  if (logs === 'all' && logFilter !== undefined) return;
  const classifications = new Set<unknown>();
  for (const entry of parsed.logs) {
    if (entry.extra) continue;
    entry.message = mask(entry.message);
    classifications.add(entry.classification);
  }
  rewriteStringsInPlace([...classifications], mask, IDENTITY_FIELDS);
}

/** An OpenShift OAuth token object is named by this prefix and a hash. */
export const TOKEN_NAME_PREFIX = 'sha256~';
const TOKEN_NAME = /(?<=sha256~)[\w-]+/g;
const PATH_FIELDS = new Set(['source', 'input', 'file']);

/** A token's name is hashed, so that objects stay distinct. Every output masks the hash as it does the name. */
function maskString(text: string): string {
  if (!text.includes(TOKEN_NAME_PREFIX)) return maskText(text);
  // A static import would add several milliseconds to every start-up.
  const { hash } = process.getBuiltinModule('node:crypto');
  return text.replace(TOKEN_NAME, (name) => hash('sha256', name).slice(0, name.length));
}

/** Returns a masked deep copy of `value`. Unlike `maskRecords`, it also masks names, actors and URL paths. */
export function maskForIndex<Value>(value: Value): Value {
  const copy = structuredClone(value);
  rewriteStringsInPlace(copy, memoize(maskString, MAX_CACHED_STRING_COUNT), PATH_FIELDS);
  return copy;
}

/** Applies `rewrite` to each string in nested arrays, plain objects and Map values, except under `skippedKeys`. */
function rewriteStringsInPlace(
  root: unknown,
  rewrite: (text: string) => string,
  skippedKeys: ReadonlySet<string>,
): void {
  const visit = (value: unknown): unknown => {
    if (typeof value === 'string') return rewrite(value);
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) {
        const rewritten = visit(value[index]);
        if (typeof rewritten === 'string' && rewritten !== value[index]) value[index] = rewritten;
      }
    } else if (value instanceof Map) {
      for (const item of value.values()) visit(item);
    } else if (isObject(value) && !ArrayBuffer.isView(value)) {
      for (const key in value) {
        const child = value[key];
        if (!child || typeof child === 'number' || skippedKeys.has(key)) continue;
        const rewritten = visit(child);
        if (rewritten !== child) value[key] = rewritten;
      }
    }
    return value;
  };
  visit(root);
}
