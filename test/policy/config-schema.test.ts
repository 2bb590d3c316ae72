import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { toKebabCase } from '../../src/filter/option-table.ts';
import { FILTER_OPTIONS } from '../../src/filter/options.ts';
import { RULES } from '../../src/rules/registry.ts';

const SCHEMA_PATH = 'docs/config.schema.json';
const stringSchema = { type: 'string' };
const createRef = (name) => ({ $ref: `#/definitions/${name}` });
const createOneOrMoreSchema = (item) => ({ anyOf: [item, { type: 'array', items: item }] });
const createObjectSchema = (properties, overrides) => ({
  type: 'object',
  properties,
  additionalProperties: false,
  ...overrides,
});
const mapToObject = (items, toEntry) => Object.fromEntries(items.map(toEntry));

const createFiltersSchema = (table) =>
  createObjectSchema(
    mapToObject(Object.entries(table), ([key, option]) => [
      toKebabCase(key),
      {
        description: option.description,
        ...(option.flags.includes('<') ? { allOf: [createRef('values')] } : { type: 'boolean' }),
      },
    ]),
  );

const createRuleSettingsSchema = (thresholds) =>
  createObjectSchema({
    severity: createRef('level'),
    thresholds: createObjectSchema(
      mapToObject(Object.entries(thresholds), ([name, { meaning }]) => [
        name,
        { description: meaning, type: 'number', minimum: 0 },
      ]),
    ),
  });

const SCHEMA = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'inquest configuration',
  description: 'A .inquest.yaml or a file of checks, described in configuration.md.',
  ...createObjectSchema({
    rules: createObjectSchema(
      mapToObject(RULES, ({ name, thresholds }) => [name, createRuleSettingsSchema(thresholds)]),
      { additionalProperties: createRuleSettingsSchema({}) },
    ),
    exceptions: { type: 'array', items: createRef('exception') },
    checks: { type: 'array', items: createRef('check') },
  }),
  definitions: {
    level: { enum: ['error', 'warning', 'info', 'off'] },
    values: createOneOrMoreSchema({ anyOf: [stringSchema, { type: 'number' }] }),
    exception: createObjectSchema(
      {
        rule: createOneOrMoreSchema(stringSchema),
        object: createOneOrMoreSchema(stringSchema),
        actor: createOneOrMoreSchema(stringSchema),
        reason: stringSchema,
        link: stringSchema,
        expires: stringSchema,
      },
      { required: ['reason'] },
    ),
    check: createObjectSchema(
      {
        name: { ...stringSchema, not: { enum: RULES.map(({ name }) => name) } },
        severity: { enum: ['error', 'warning', 'info'] },
        title: stringSchema,
        help: stringSchema,
        link: stringSchema,
        versions: stringSchema,
        when: { type: 'array', minItems: 1, items: createRef('clause') },
      },
      { required: ['name', 'title', 'when'] },
    ),
    clause: createObjectSchema(
      {
        ...mapToObject(Object.entries(FILTER_OPTIONS), ([kind, table]) => [kind, createFiltersSchema(table)]),
        per: { enum: ['object', 'user', 'pod'] },
        atLeast: { type: 'integer', minimum: 1 },
        within: stringSchema,
      },
      { oneOf: Object.keys(FILTER_OPTIONS).map((kind) => ({ required: [kind] })) },
    ),
  },
};

test('the configuration schema matches the rules and filters in the code; `npm run docs` regenerates it', () => {
  if (import.meta.env.MODE === 'docs') writeFileSync(SCHEMA_PATH, JSON.stringify(SCHEMA));
  expect(JSON.parse(readFileSync(SCHEMA_PATH, 'utf8'))).toEqual(SCHEMA);
});
