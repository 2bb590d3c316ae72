import { z } from 'zod';
import { createGlobPredicate } from '../filter/patterns.ts';
import { SEVERITIES } from '../kubernetes/report.ts';
import type { Rule } from '../rules/rule.ts';
import { InquestError } from '../util/errors.ts';
import { formatAlternatives } from '../util/format-text.ts';
import { asArray, asObject, asString } from '../util/json.ts';
import { listCheckFiles } from './checks/files.ts';
import { createChecksSchema } from './checks/schema.ts';
import type { Config } from './config.ts';
import { formatKeyPath } from './files.ts';
import { createErrorOptions, createMappingSchema, createStringSchema } from './schema.ts';
import { readYamlFile, type YamlFile } from './yaml-file.ts';

/** Adds the checks in `checkPaths` to `source`, a path or an object. Throws all errors of the first invalid file. */
export function readConfig(source: string | Config, checkPaths: readonly string[], rules: readonly Rule[]): Config {
  const usedNames = new Set<string>();
  const builtInNames = rules.map(({ name }) => name);
  const checks = createChecksSchema(builtInNames, usedNames);
  const additionalChecks = checkPaths.flatMap(listCheckFiles).flatMap((path) => {
    const fileLabel = `the file of checks ${path}`;
    const fileChecks = validateFile(readYamlFile(path, fileLabel), createMappingSchema({ checks }), fileLabel).checks;
    if (fileChecks.length === 0)
      throw new InquestError(`${fileLabel} defines no checks; list at least one under "checks"`);
    return fileChecks;
  });
  const fileLabel = typeof source === 'string' ? `the configuration ${source}` : 'the configuration';
  const file = typeof source === 'string' ? readYamlFile(source, fileLabel) : { value: source, findLine: () => null };
  // Severities and exceptions may refer to a check that is defined later in the file.
  const configCheckNames = asArray(asObject(file.value).checks).flatMap(
    (check) => asString(asObject(check).name) ?? [],
  );
  const ruleDefinitions = [...[...usedNames, ...configCheckNames].map((name) => ({ name, thresholds: {} })), ...rules];
  const schemasByRule = Object.fromEntries(ruleDefinitions.map((rule) => [rule.name, createRuleSchema(rule)]));
  const exceptions = z.array(createExceptionSchema(Object.keys(schemasByRule)), createErrorOptions('a list'));
  const schema = createMappingSchema({
    rules: createMappingSchema(schemasByRule).transform(omitUndefinedValues),
    exceptions: z.preprocess((list) => list ?? [], exceptions),
    checks,
  });
  const config = validateFile(file, schema, fileLabel);
  return { ...config, checks: [...config.checks, ...additionalChecks] };
}

function validateFile<Value>(file: YamlFile, schema: z.ZodType<Value>, fileLabel: string): Value {
  const { data, error } = schema.safeParse(file.value);
  if (error === undefined) return data;
  // Report unrecognized keys first, since a misspelled key also causes a missing-key error.
  const getUnrecognizedKeys = (issue: z.core.$ZodIssue) => (issue.code === 'unrecognized_keys' ? issue.keys : []);
  const issues = error.issues.toSorted(
    (a, b) => Math.sign(getUnrecognizedKeys(b).length) - Math.sign(getUnrecognizedKeys(a).length),
  );
  const messages = issues.map((issue) => {
    const line = file.findLine([...issue.path, ...getUnrecognizedKeys(issue).slice(0, 1)]);
    return `${line === null ? '' : `line ${line}: `}${formatKeyPath(issue.path) || 'it'} ${issue.message}`;
  });
  throw new InquestError(`in ${fileLabel}, ${messages.join('. Also, ').replace(/([?.])\. /g, '$1 ')}`);
}

function createRuleSchema({ thresholds }: Pick<Rule, 'thresholds'>) {
  const levels = [...SEVERITIES, 'off'] as const;
  const threshold = z.number(createErrorOptions('a number')).nonnegative(createErrorOptions('0 or more')).optional();
  const thresholdSchemas = Object.fromEntries(Object.keys(thresholds).map((name) => [name, threshold]));
  return createMappingSchema({
    severity: z.enum(levels, createErrorOptions(formatAlternatives(levels), levels)).optional(),
    thresholds: createMappingSchema(thresholdSchemas).transform(omitUndefinedValues),
  });
}

function createExceptionSchema(ruleNames: readonly string[]) {
  const listError = createErrorOptions('a pattern or a list of them');
  const toList = (input: unknown) => (typeof input === 'string' ? [input] : input);
  const createPatternListSchema = (pattern: z.ZodString) =>
    z.preprocess(toList, z.array(pattern, listError).min(1, listError).optional());
  const rule = createStringSchema('a pattern').refine(
    (pattern) => ruleNames.some(createGlobPredicate(pattern)),
    createErrorOptions('a rule that `inquest rules` lists', ruleNames),
  );
  return createMappingSchema({
    rule: createPatternListSchema(rule),
    object: createPatternListSchema(createStringSchema('a pattern')),
    actor: createPatternListSchema(createStringSchema('a pattern')),
    reason: createStringSchema('text that says why the finding is acceptable'),
    link: createStringSchema('text').optional(),
    expires: z.iso.date(createErrorOptions('a date such as 2025-06-30')).optional(),
  }).refine(({ rule, object, actor }) => rule ?? object ?? actor, 'needs a rule, an object or an actor');
}

function omitUndefinedValues<Value>(record: Record<string, Value | undefined>): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter((entry): entry is [string, Value] => entry[1] !== undefined));
}
