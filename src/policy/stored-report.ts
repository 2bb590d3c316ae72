/** Reads a report written by any release. Validates only the fields that are used and ignores the rest. */
import { z } from 'zod';
import { SEVERITIES } from '../kubernetes/report.ts';
import { PROBLEM_KINDS } from '../kubernetes/source.ts';
import { getItemAt } from '../util/collections.ts';
import { getErrorMessage, InquestError } from '../util/errors.ts';
import { asObject } from '../util/json.ts';
import { parseTimestamp } from '../util/time.ts';
import { formatKeyPath, readTextFile } from './files.ts';

const LATEST_SCHEMA_VERSION = 1;

const nullableStringSchema = z.string().nullable().default(null);
const timeSchema = z.string().refine((value) => parseTimestamp(value) !== null, 'expected an RFC 3339 time');
/** Reports of version 0.1.0 store an unknown time as `""`. */
const nullableTimeSchema = z.preprocess((value) => (value === '' ? null : value), timeSchema.nullable());
const rangeSchema = z.object({ from: timeSchema, to: timeSchema });
const nullableRangeSchema = z.object({ from: timeSchema.nullable(), to: timeSchema.nullable() });

const objectKeySchema = z.object({
  group: nullableStringSchema,
  resource: z.string(),
  namespace: nullableStringSchema,
  name: nullableStringSchema,
});

const findingSchema = z.object({
  id: z.string(),
  fingerprints: z.array(z.string()),
  rule: z.string(),
  severity: z.enum(SEVERITIES),
  summary: z.string(),
  objects: z.array(objectKeySchema),
  actors: z.array(
    z.object({
      user: nullableStringSchema,
      namespace: nullableStringSchema,
      pod: nullableStringSchema,
      userAgent: nullableStringSchema,
    }),
  ),
  firstSeen: nullableTimeSchema,
  lastSeen: nullableTimeSchema,
  count: z.number(),
  counts: z.array(z.number()).nullable().default(null),
  facts: z.record(z.string(), z.unknown()),
  evidence: z.array(
    z.object({ kind: z.string(), file: nullableStringSchema, object: objectKeySchema.nullable().default(null) }),
  ),
  causedBy: nullableStringSchema,
  notes: z.array(z.string()).default([]),
  exception: z
    .object({ reason: z.string(), link: nullableStringSchema, expires: nullableStringSchema })
    .nullable()
    .default(null),
});

const reportSchema = z.object({
  findings: z.array(findingSchema),
  rules: z.array(z.object({ name: z.string(), checked: z.boolean(), needs: z.array(z.string()) })),
  health: z.object({ controlPlaneNodes: z.array(z.string()).optional() }).optional(),
  coverage: nullableRangeSchema.extend({
    evidence: z.record(z.string(), nullableRangeSchema.nullable()),
    apiservers: z.array(
      rangeSchema.extend({ node: nullableStringSchema, server: z.string(), gaps: z.array(rangeSchema) }),
    ),
    workloads: z.array(rangeSchema.extend({ name: nullableStringSchema })).optional(),
    clients: z.array(z.string()).optional(),
    objects: z
      .array(z.object({ resource: z.string(), listedNamespaces: z.array(z.string()), names: z.array(z.string()) }))
      .optional(),
    problems: z.array(
      z.object({
        input: z.string(),
        file: z.string(),
        line: z.number().nullable(),
        message: z.string(),
        kind: z.enum(PROBLEM_KINDS).optional(),
      }),
    ),
  }),
});

export type StoredReport = z.infer<typeof reportSchema>;
export type StoredFinding = z.infer<typeof findingSchema>;

/** `source` is a file path or a report object. */
export function readBaseline(source: string | object): StoredReport {
  if (typeof source !== 'string') return validateReport(source, 'the baseline');
  const fileLabel = `the baseline ${source}`;
  return parseReport(readTextFile(source, fileLabel), fileLabel);
}

export function parseReport(json: string, fileLabel: string): StoredReport {
  if (json.trim() === '') throw new InquestError(`${fileLabel} is empty`);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    if (!/^\s*\{/.test(json)) throw createNotAReportError(fileLabel);
    throw new InquestError(`${fileLabel} is not valid JSON: ${getErrorMessage(error)}`);
  }
  return validateReport(value, fileLabel);
}

function validateReport(value: unknown, fileLabel: string): StoredReport {
  const { schemaVersion, coverage } = asObject(value);
  if (typeof schemaVersion === 'number' && schemaVersion > LATEST_SCHEMA_VERSION)
    throw new InquestError(
      `${fileLabel} has schemaVersion ${schemaVersion}, and this inquest reads up to ${LATEST_SCHEMA_VERSION}; upgrade it`,
    );
  if (schemaVersion !== LATEST_SCHEMA_VERSION || coverage === undefined) throw createNotAReportError(fileLabel);
  const { data, error } = reportSchema.safeParse(value);
  if (data !== undefined) return data;
  const { path, message } = getItemAt(error.issues, 0);
  throw new InquestError(`${fileLabel} is invalid at ${formatKeyPath(path)}: ${message.replace(/^Invalid \w+: /, '')}`);
}

function createNotAReportError(fileLabel: string): InquestError {
  return new InquestError(`${fileLabel} is not a report; make one with \`inquest analyze -o json\``);
}
