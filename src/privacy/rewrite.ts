import { checkHeap } from '../util/heap.ts';
import { isObject, type JsonObject } from '../util/json.ts';
import { formatShellCommand, parseShellCommand } from '../util/shell.ts';

/** `field` is the property name of the string or of its array; `''` if the string is itself a property name. */
type Rewriter = (text: string, field: string) => string;

/** A result's built-in property names are short and alphanumeric; any other name came from the input. */
const BUILT_IN_FIELD_PATTERN = /^[A-Za-z\d]{0,24}$/;

/** Returns a copy of a JSON-like value with `rewrite` applied to every string. */
export function rewriteStrings<Value>(value: Value, rewrite: Rewriter): Value;
export function rewriteStrings(value: unknown, rewrite: Rewriter): unknown {
  const copyValue = (child: unknown, field: string): unknown => {
    if (typeof child === 'string') return field === 'next' ? rewriteCommand(child, rewrite) : rewrite(child, field);
    if (Array.isArray(child)) return child.map((item) => copyValue(item, field));
    return isObject(child) ? copyFields(child) : child;
  };
  const builtInFields = new Set<string>();
  const isBuiltInField = (name: string) =>
    builtInFields.has(name) || (BUILT_IN_FIELD_PATTERN.test(name) && builtInFields.add(name).size > 0);
  const copyFields = (object: JsonObject): JsonObject => {
    checkHeap();
    const names = Object.keys(object);
    if (!names.every(isBuiltInField))
      return Object.fromEntries(
        names.map((name) => [isBuiltInField(name) ? name : rewrite(name, ''), copyValue(object[name], name)]),
      );
    // Several times faster than `Object.fromEntries`, which matters for listings of millions of rows.
    const fields = { ...object };
    for (const name in object) {
      const child = object[name];
      const copied = copyValue(child, name);
      if (copied !== child) fields[name] = copied;
    }
    return fields;
  };
  return copyValue(value, '');
}

/** Rewrites each shell word separately, so that a replacement cannot break the quoting. */
function rewriteCommand(command: string, rewrite: Rewriter): string {
  const words = parseShellCommand(command);
  if (formatShellCommand(words) !== command) return rewrite(command, 'next');
  return formatShellCommand(words.map((word) => rewrite(word, 'next')));
}
