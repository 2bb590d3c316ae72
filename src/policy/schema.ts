/** Building blocks for the configuration schema, with error messages that state the expected value. */
import { z } from 'zod';
import { formatAlternatives, truncateText } from '../util/format-text.ts';
import { formatSuggestion } from '../util/suggest.ts';

export const createStringSchema = (expected: string) =>
  z.string(createErrorOptions(expected)).trim().min(1, createErrorOptions(expected));

/** Treats a key without a value as an empty mapping, as when all its entries are commented out. */
export function createMappingSchema<Shape extends z.ZodRawShape>(shape: Shape) {
  const knownKeys = Object.keys(shape);
  const error: z.core.$ZodErrorMap = (issue) => {
    if (issue.code !== 'unrecognized_keys')
      return createErrorOptions(`a mapping with ${formatAlternatives(knownKeys, 3)}`).error(issue);
    const fallback = knownKeys.length === 0 ? 'it takes none' : `it takes ${formatAlternatives(knownKeys)}`;
    return issue.keys
      .map((key) => `has an unknown key "${key}": ${formatSuggestion(key, knownKeys) ?? fallback}`)
      .join(' It ');
  };
  return z.preprocess((value) => value ?? {}, z.strictObject(shape, { error }));
}

export function createErrorOptions(expected: string, candidates: readonly string[] = []) {
  return {
    error({ input }: { input?: unknown }): string {
      if (input === undefined) return `is missing: give ${expected}`;
      const hint = typeof input === 'string' ? formatSuggestion(input, candidates) : null;
      return `must be ${expected}, not ${describeValue(input)}${hint === null ? '' : `: ${hint}`}`;
    },
  };
}

function describeValue(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return typeof value === 'number' ? String(value) : truncateText(JSON.stringify(value) ?? typeof value, 60);
}
