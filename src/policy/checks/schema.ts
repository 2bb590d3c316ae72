import semver from 'semver';
import { z } from 'zod';
import { OptionError } from '../../filter/option-table.ts';
import { VERBS } from '../../filter/options.ts';
import { SEVERITIES } from '../../kubernetes/report.ts';
import { InquestError } from '../../util/errors.ts';
import { formatAlternatives } from '../../util/format-text.ts';
import { asStrings } from '../../util/json.ts';
import { formatSuggestion } from '../../util/suggest.ts';
import { parseGoDuration } from '../../util/time.ts';
import type { CheckConfig } from '../config.ts';
import { createErrorOptions, createMappingSchema, createStringSchema } from '../schema.ts';
import { CLAUSE_KINDS, type ClauseKind, MATCHERS } from './clause.ts';

const PER_VALUES = ['object', 'user', 'pod'] as const;

/** The verb of a non-resource request is its HTTP method. */
const ALL_VERBS = [...VERBS, 'proxy', 'post', 'put', 'head', 'options', 'connect'];

/** Each parsed name is added to `usedNames`, so that duplicates are rejected. */
export function createChecksSchema(builtInNames: readonly string[], usedNames: Set<string>): z.ZodType<CheckConfig[]> {
  const name = z
    .string(createErrorOptions('a name such as my-check'))
    .regex(/^[a-z\d]+(?:[-_.][a-z\d]+)*$/i, createErrorOptions('a name such as my-check'))
    .refine((input) => !builtInNames.includes(input), 'is the name of a built-in rule: choose another')
    .refine((input) => !usedNames.has(input) && usedNames.add(input), 'is the name of another check: choose another');
  const rangeError = createErrorOptions("a range of versions in quotes, such as '>=4.14 <4.16.5'");
  const check = createMappingSchema({
    name,
    severity: z.enum(SEVERITIES, createErrorOptions(formatAlternatives(SEVERITIES), SEVERITIES)).optional(),
    title: createStringSchema('a few words that say what is wrong'),
    help: createStringSchema('text').optional(),
    link: createStringSchema('text').optional(),
    versions: z
      .string(rangeError)
      .refine((input) => semver.validRange(input) !== null, rangeError)
      .optional(),
    when: z
      .array(createClauseSchema(), createErrorOptions('a list of clauses'))
      .min(1, createErrorOptions('a list of one clause or more')),
  });
  return z.preprocess((list) => list ?? [], z.array(check, createErrorOptions('a list')));
}

function createClauseSchema() {
  const durationError = createErrorOptions('a duration with its unit, such as 30s or 1h');
  const countError = createErrorOptions('a whole number of 1 or more');
  return createMappingSchema({
    requests: createFiltersSchema('requests'),
    logs: createFiltersSchema('logs'),
    events: createFiltersSchema('events'),
    objects: createFiltersSchema('objects'),
    per: z.enum(PER_VALUES, createErrorOptions(formatAlternatives(PER_VALUES), PER_VALUES)).optional(),
    atLeast: z.int(countError).min(1, countError).optional(),
    within: z
      .string(durationError)
      .refine((input) => (parseGoDuration(input) ?? 0) > 0, durationError)
      .optional(),
  }).refine(
    (clause) => CLAUSE_KINDS.filter((kind) => clause[kind] !== undefined).length === 1,
    `needs exactly one of ${formatAlternatives(CLAUSE_KINDS)}`,
  );
}

function createFiltersSchema(kind: ClauseKind) {
  const filtersError = createErrorOptions('a mapping of filters, such as { namespace: shop }');
  const filters = z.record(z.string(), z.unknown(), filtersError);
  const validatedFilters = filters.superRefine((input, context) => {
    try {
      for (const [key, value] of Object.entries(input)) validateFilterValue(key, value);
      MATCHERS[kind](input);
    } catch (error) {
      if (!(error instanceof InquestError)) throw error;
      if (error instanceof OptionError) context.addIssue({ code: 'custom', path: [error.key], message: error.detail });
      else context.addIssue({ code: 'custom', path: [], message: `is invalid: ${error.message}` });
    }
  });
  return validatedFilters.optional();
}

/** Rejects filters that match everything or nothing, which would go unnoticed in a check. */
function validateFilterValue(key: string, value: unknown): void {
  if (['per', 'atLeast', 'within'].includes(key))
    throw new OptionError(key, 'is not a filter: move it up one level, into the clause');
  const values = [value ?? []].flat();
  if (values.length === 0 || values.includes(''))
    throw new OptionError(key, 'is empty: specify a value, or remove the key');
  if (key !== 'verb') return;
  const verbs = asStrings(values).flatMap((item) => item.toLowerCase().match(/[\w*]+/g) ?? []);
  const unknownVerb = verbs.find((verb) => !verb.includes('*') && !ALL_VERBS.includes(verb));
  if (unknownVerb === undefined) return;
  const hint = formatSuggestion(unknownVerb, ALL_VERBS) ?? `expected ${formatAlternatives(VERBS, VERBS.length)}`;
  throw new OptionError(key, `has an unknown verb "${unknownVerb}": ${hint}`);
}
