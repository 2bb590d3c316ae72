/** Explains why a filter matches nothing: names each value missing from the input and suggests the closest ones. */

import type { Filters } from '../filter/findings.ts';
import { getQualifiedNames, isQualifiedName } from '../filter/names.ts';
import { splitExclusions } from '../filter/patterns.ts';
import { createTypePredicate } from '../filter/resources.ts';
import { formatResourceType, type ObjectKey } from '../kubernetes/object.ts';
import { formatAlternatives } from '../util/format-text.ts';
import { findClosestMatches } from '../util/suggest.ts';

const MAX_SUGGESTION_COUNT = 3;

type Patterns = readonly string[] | undefined;
type Value = string | null | undefined;

/** A filter's display name, its patterns, and an accessor for a record's values. */
type FilterSpec<Item> = [noun: string, patterns: Patterns, getValues: (item: Item) => Value | readonly Value[]];

/** Returns one message for each literal (non-wildcard) pattern that matches none of `items`. */
export function describeUnknownValues<Item>(items: readonly Item[], ...filters: FilterSpec<Item>[]): string[] {
  return filters.flatMap(([noun, patterns = [], getValues]) => {
    const literals = splitExclusions(patterns).included.filter((value) => !value.includes('*'));
    const knownValues = new Set(literals.length === 0 ? [] : items.flatMap(getValues).flatMap((value) => value || []));
    const unknownValues = literals.filter((value) => !knownValues.has(value));
    return unknownValues.map((value) => formatUnknownValue(noun, value, knownValues));
  });
}

/** `nounPrefix` names the kind of record that was searched, since other records in the input may have the value. */
export function describeUnknownObjects(
  filters: Partial<Filters>,
  objects: readonly (ObjectKey | null)[],
  nounPrefix: string,
): string[] {
  const nonNullObjects = objects.filter((object) => object !== null);
  const types = splitExclusions(filters.resources ?? []).included.filter((type) => !/^\/|\*/.test(type));
  const { names = [] } = filters;
  return [
    ...types
      .filter((type) => !nonNullObjects.some(createTypePredicate(type)))
      .map((type) => formatUnknownValue(`${nounPrefix}resource`, type, nonNullObjects.map(formatResourceType))),
    ...describeUnknownValues(
      nonNullObjects,
      [`${nounPrefix}namespace`, filters.namespaces, ({ namespace }) => namespace],
      [`${nounPrefix}name`, names.filter((name) => !isQualifiedName(name)), ({ name }) => name],
      [`${nounPrefix}name`, names.filter(isQualifiedName), (object) => [object.name, ...getQualifiedNames(object)]],
    ),
  ];
}

function formatUnknownValue(noun: string, value: string, knownValues: Iterable<string>): string {
  const closest = findClosestMatches(value, knownValues, MAX_SUGGESTION_COUNT).map((suggestion) => `"${suggestion}"`);
  const hint = closest.length === 0 ? '' : `; did you mean ${formatAlternatives(closest)}?`;
  return `the input has no ${noun} "${value}"${hint}`;
}
