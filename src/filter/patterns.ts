/** Glob predicates. They run on every row, so they allocate nothing and use no regular expressions. */

export type StringPredicate = (text: string) => boolean;

/** `*` matches any sequence of characters. */
export function createGlobPredicate(glob: string): StringPredicate {
  const [prefix = '', ...middle] = glob.split('*');
  const suffix = middle.pop();
  if (suffix === undefined) return (text) => text === prefix;
  return (text) => {
    if (!text.startsWith(prefix)) return false;
    let offset = prefix.length;
    for (const part of middle) {
      offset = text.indexOf(part, offset);
      if (offset < 0) return false;
      offset += part.length;
    }
    return text.length - suffix.length >= offset && text.endsWith(suffix);
  };
}

/** Splits `patterns` into inclusions and exclusions, which have a leading `-`. */
export function splitExclusions(patterns: readonly string[]): { included: string[]; excluded: string[] } {
  return {
    included: patterns.filter((pattern) => !pattern.startsWith('-')),
    excluded: patterns.filter((pattern) => pattern.startsWith('-')).map((pattern) => pattern.slice(1)),
  };
}

/** Exclusions take precedence; if there are only exclusions, all else matches. `-*` matches only empty values. */
export function createPatternPredicate(patterns: readonly string[]): StringPredicate {
  const { included, excluded } = splitExclusions(patterns);
  const isIncluded = included.length === 0 ? () => true : createAnyGlobPredicate(included);
  if (excluded.length === 0) return isIncluded;
  const isExcluded = createAnyGlobPredicate(excluded);
  const excludesEmpty = excluded.includes('');
  return (text) => isIncluded(text) && !(text === '' ? excludesEmpty : isExcluded(text));
}

function createAnyGlobPredicate(globs: readonly string[]): StringPredicate {
  const exactNames = new Set(globs.filter((glob) => !glob.includes('*')));
  const predicates = globs.filter((glob) => !exactNames.has(glob)).map(createGlobPredicate);
  if (exactNames.size > 0) predicates.unshift((text) => exactNames.has(text));
  return combineWithOr(predicates);
}

type Predicate<T> = (value: T) => boolean;

export function combineWithOr<T>(predicates: readonly Predicate<T>[]): Predicate<T> {
  const [firstPredicate = () => false, ...rest] = predicates;
  return rest.reduce((combined, predicate) => (value) => combined(value) || predicate(value), firstPredicate);
}

/** Null elements of `predicates` are ignored. */
export function combineWithAnd<T>(predicates: readonly (Predicate<T> | null)[]): Predicate<T> {
  const [firstPredicate = () => true, ...rest] = predicates.filter((predicate) => predicate !== null);
  return rest.reduce((combined, predicate) => (value) => combined(value) && predicate(value), firstPredicate);
}

/** Returns a predicate that is true if an inclusion among `patterns` matches, or there is none, and no exclusion does. */
export function createSelectionPredicate<T>(patterns: readonly string[], compile: (pattern: string) => Predicate<T>) {
  const { included, excluded } = splitExclusions(patterns);
  const isExcluded = combineWithOr(excluded.map(compile));
  return combineWithAnd<T>([
    included.length === 0 ? null : combineWithOr(included.map(compile)),
    excluded.length === 0 ? null : (value) => !isExcluded(value),
  ]);
}

/** Returns a predicate that matches the result of `getField` against `patterns`, or null if `patterns` is empty. */
export function createFieldPredicate<T>(
  patterns: readonly string[] = [],
  getField: (record: T) => string | null | undefined,
) {
  if (patterns.length === 0) return null;
  const predicate = createPatternPredicate(patterns);
  return (record: T): boolean => predicate(getField(record) ?? '');
}
