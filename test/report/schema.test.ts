import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { resolvePackagePath } from '../../src/util/package.ts';
import { getFixturePath, RACE_EVENTS, runInquest } from '../support/cli.ts';
import { createFinding, createReport, createReportWithText } from '../support/report.ts';

const SCHEMA = readFileSync(resolvePackagePath('docs/report.schema.json'), 'utf8');

/** The schema allows additional fields. Forbidding them reveals fields that the program writes but the schema lacks. */
const forbidAdditionalProperties = (_key, value) =>
  value?.properties ? { additionalProperties: false, ...value } : value;

function getValidationErrors(value, reviver?) {
  const validate = new Ajv().compile(JSON.parse(SCHEMA, reviver));
  return validate(value) ? [] : validate.errors;
}

test.each(['incidents-bodies', 'healthy'])('describes every field of the report for %s', async (name) => {
  const { stdout } = await runInquest([getFixturePath(`${name}.tar.gz`), '-o', 'json', '--jobs', '1']);
  expect(getValidationErrors(JSON.parse(stdout), forbidAdditionalProperties)).toEqual([]);
});

test('describes a report with parse errors, a cluster and an exception', async () => {
  const { stdout } = await runInquest(['-o', 'json'], {
    stdin: [...RACE_EVENTS, JSON.stringify(RACE_EVENTS[0]).slice(0, 200)],
  });
  expect(getValidationErrors(JSON.parse(stdout), forbidAdditionalProperties)).toEqual([]);
  expect(getValidationErrors(createReportWithText('text'), forbidAdditionalProperties)).toEqual([]);
});

test('allows an additional field, and rejects a missing or invalid one', () => {
  expect(getValidationErrors(createReport([createFinding({ added: 1 })], { added: 1 }))).toEqual([]);
  expect(getValidationErrors(createReport([createFinding({ rule: undefined })]))).not.toEqual([]);
  expect(getValidationErrors(createReport([createFinding({ firstSeen: 'yesterday' })]))).not.toEqual([]);
});

test('the manual documents every field', () => {
  const manual = readFileSync(resolvePackagePath('docs/reports.md'), 'utf8');
  const fields = [];
  JSON.parse(SCHEMA, (key, value) => {
    if (key === 'required') fields.push(...value);
    return value;
  });
  expect(fields.filter((field) => !manual.includes(`\`${field}\``))).toEqual([]);
});
