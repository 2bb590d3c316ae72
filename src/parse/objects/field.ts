/** Field combinators. One definition both extracts a field from JSON and tells the YAML parser which paths to build. */
import { asArray, asNumber, asObject, isObject } from '../../util/json.ts';
import type { FieldSelection } from './block-yaml.ts';
import { asDetachedString, asTimestamp } from './fields.ts';

type Path = readonly string[];

export interface Field<T> {
  /** Every path that `read` accesses. The items of a list have the list's path. */
  paths: readonly Path[];
  read: (value: unknown) => T;
}

export type Fields<T> = { [Key in keyof T]: Field<T[Key]> };

const ANY_KEY = '*';
/** Selects every key without its value. */
const KEYS_ONLY = '*keys';

/** Passes the current value to `read`. */
export function selectValue<T>(read: (value: unknown) => T): Field<T> {
  return { paths: [[]], read };
}

/** Applies `field` at `path`. A string path is split at its dots. */
export function selectPath<T>(path: string | Path, field: Field<T>): Field<T> {
  const keys = typeof path === 'string' ? path.split('.') : path;
  return {
    paths: field.paths.map((rest) => [...keys, ...rest]),
    read(value) {
      let inner = value;
      for (const key of keys) inner = isObject(inner) ? inner[key] : undefined;
      return field.read(inner);
    },
  };
}

export function mapSelection<T, U>(field: Field<T>, convert: (value: T) => U): Field<U> {
  return { paths: field.paths, read: (value) => convert(field.read(value)) };
}

export function selectConstant<T>(value: T): Field<T> {
  return { paths: [], read: () => value };
}

export const selectString = (path: string | Path) => selectPath(path, selectValue(asDetachedString));
export const selectStringOrEmpty = (path: string) => mapSelection(selectString(path), (value) => value ?? '');
export const selectTime = (path: string) => selectPath(path, selectValue(asTimestamp));
export const selectNumber = (path: string) => selectPath(path, selectValue(asNumber));
export const selectCount = (path: string) => mapSelection(selectNumber(path), (value) => value ?? 0);
export const selectBoolean = (path: string) =>
  selectPath(
    path,
    selectValue((value) => value === true),
  );

export function selectRecord<T>(fields: Fields<T>): Field<T> {
  const entries = Object.entries<Field<unknown>>(fields);
  return {
    paths: entries.flatMap(([, { paths }]) => paths),
    read(value) {
      const result: Record<string, unknown> = {};
      for (const [key, field] of entries) result[key] = field.read(value);
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- each key of T was just read by its own field
      return result as T;
    },
  };
}

/** Like `selectRecord`, but omits the properties that are undefined. */
export function selectDefined<T>(fields: { [Key in keyof T]-?: Field<T[Key] | undefined> }): Field<T> {
  const entries = Object.entries<Field<unknown>>(fields);
  return {
    paths: entries.flatMap(([, { paths }]) => paths),
    read(value) {
      const result: Record<string, unknown> = {};
      for (const [key, field] of entries) {
        const property = field.read(value);
        if (property !== undefined) result[key] = property;
      }
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- each key of T was just read by its own field
      return result as T;
    },
  };
}

export function withDefault<T>(field: Field<T | null>, fallback: T): Field<T> {
  return mapSelection(field, (value) => value ?? fallback);
}

/** Selects a port number or name. */
export const selectPort = (path: string) =>
  selectPath(
    path,
    selectValue((value) => asNumber(value) ?? asDetachedString(value)),
  );

/** Yields null unless there is a mapping at `path`. */
export function selectOptional<T>(path: string, field: Field<T>): Field<T | null> {
  return selectPath(path, { paths: field.paths, read: (value) => (isObject(value) ? field.read(value) : null) });
}

/** Omits items that yield null. */
export function selectList<T>(path: string, item: Field<T | null>): Field<T[]> {
  const read = (value: unknown) =>
    asArray(value)
      .map(item.read)
      .filter((entry) => entry !== null);
  return selectPath(path, { paths: item.paths, read });
}

export function concatSelections<T>(...lists: Field<T[]>[]): Field<T[]> {
  return { paths: lists.flatMap(({ paths }) => paths), read: (value) => lists.flatMap(({ read }) => read(value)) };
}

export function selectEither<T>(first: Field<T | null>, second: Field<T | null>): Field<T | null> {
  return { paths: [...first.paths, ...second.paths], read: (value) => first.read(value) ?? second.read(value) };
}

export function selectKeys(path: Path): Field<string[]> {
  return selectPath(path, { paths: [[KEYS_ONLY]], read: (value) => Object.keys(asObject(value)) });
}

/** Selects a string map such as labels: all keys, or only `includedKeys`. */
export function selectStringMap(path: string | Path, includedKeys?: readonly string[]): Field<Record<string, string>> {
  const read = (value: unknown) => {
    const mapping = asObject(value);
    const keys = (includedKeys ?? Object.keys(mapping)).filter((key) => typeof mapping[key] === 'string');
    return Object.fromEntries(keys.map((key) => [key, asDetachedString(mapping[key]) ?? '']));
  };
  return selectPath(path, { paths: (includedKeys ?? [ANY_KEY]).map((key) => [key]), read });
}

/** `depth` is the number of keys at the start of each path that the caller has handled. */
export function buildFieldSelection(paths: readonly Path[], depth = 0): FieldSelection {
  const fields: { key: string; shape: FieldSelection }[][] = [];
  let otherFields: FieldSelection | null = null;
  let keepsKeys = false;
  for (const [key, subpaths] of Map.groupBy(paths, (path) => path[depth])) {
    if (key === KEYS_ONLY) keepsKeys = true;
    else if (key === ANY_KEY) otherFields = buildFieldSelection(subpaths, depth + 1);
    else if (key !== undefined)
      (fields[key.length] ??= []).push({ key, shape: buildFieldSelection(subpaths, depth + 1) });
  }
  return { fields: Array.from(fields), otherFields, keepsKeys };
}
