/** Exports four Parquet tables. Each export has its own file in each table's directory, so jobs can share one. */
import { basename, join, resolve } from 'node:path';
import { isEntryInPeriod } from '../filter/logs.ts';
import { defineOption, type OptionValues } from '../filter/option-table.ts';
import { createFilters, TIME_OPTIONS } from '../filter/options.ts';
import { overlapsPeriod } from '../filter/period.ts';
import { STRING } from '../filter/value-types.ts';
import { describeObject } from '../kubernetes/object.ts';
import type { Finding } from '../kubernetes/report.ts';
import { describeConfig } from '../policy/summary.ts';
import { toListedEvent } from '../query/events.ts';
import { toListedEntry } from '../query/logs.ts';
import { createRequestMapper, toRequestRecord } from '../query/requests.ts';
import type { Exported, ListedEntry, ListedEvent, RequestRecord } from '../query/results.ts';
import { assertWritableDirectory, type Columns, type Rows, writeParquet } from '../report/parquet.ts';
import { sanitize } from '../report/sanitize.ts';
import { findMatchingRows } from '../store/table/find-rows.ts';
import { computeDigest } from '../util/digest.ts';
import { InquestError } from '../util/errors.ts';
import { pluralize } from '../util/format-text.ts';
import { runAnalysis } from './analyze.ts';
import { type Context, defineCommand } from './command.ts';
import { CONFIG_OPTIONS, DIRECTORY } from './options.ts';
import { assertOutsideInputs } from './output-guard.ts';
import { createScope } from './scope.ts';

const OPTIONS = {
  to: defineOption('--to <directory>', 'the output directory for the four tables', DIRECTORY, { isRequired: true }),
  case: defineOption('--case <name>', 'the value of the case column (default: the inputs as given)', STRING),
  ...CONFIG_OPTIONS,
  ...TIME_OPTIONS,
};

export const command = defineCommand({
  summary: 'export the input as Parquet, for DuckDB, Spark or Trino',
  description: 'Writes requests, logs, events and findings, each to a directory that many exports can share.',
  examples: [
    ['inquest export --to cases/ must-gather.tar.gz', 'Add one bundle to the tables'],
    [
      'inquest export --to cases/ --case "$BUILD_ID" --redact artifacts/',
      'Add a CI run, without names of hosts or people',
    ],
  ],
  options: OPTIONS,
  execute: exportTables,
  skipsMasking: true,
  renderers: {
    text: async ({ files }) => files.map(({ path, rows }) => `${sanitize(path)}: ${pluralize(rows, 'row')}`),
  },
});

const TABLE_NAMES = ['requests', 'logs', 'events', 'findings'] as const;
type TableName = (typeof TABLE_NAMES)[number];

const LOCATION_COLUMNS = { input: 'text', file: 'text', line: 'integer' } as const;
const OBJECT_COLUMNS = { group: 'text', resource: 'text', namespace: 'text', name: 'text' } as const;

const REQUEST_COLUMNS: Columns<RequestRecord> = {
  received: 'time',
  completed: 'time',
  durationMs: 'number',
  auditID: 'text',
  verb: 'text',
  ...OBJECT_COLUMNS,
  subresource: 'text',
  path: 'text',
  dryRun: 'boolean',
  code: 'integer',
  reason: 'text',
  message: 'text',
  user: 'text',
  impersonatedUser: 'text',
  pod: 'text',
  userAgent: 'text',
  sourceIP: 'text',
  node: 'text',
  ...LOCATION_COLUMNS,
};

const LOG_COLUMNS: Columns<ListedEntry> = {
  time: 'time',
  level: 'text',
  namespace: 'text',
  pod: 'text',
  container: 'text',
  node: 'text',
  previous: 'boolean',
  message: 'text',
  original: 'text',
  ...LOCATION_COLUMNS,
};

const EVENT_COLUMNS: Columns<Omit<ListedEvent, 'object'> & ListedEvent['object']> = {
  firstSeen: 'time',
  lastSeen: 'time',
  count: 'integer',
  type: 'text',
  reason: 'text',
  ...OBJECT_COLUMNS,
  message: 'text',
  reporter: 'text',
  ...LOCATION_COLUMNS,
};

const FINDING_COLUMNS: Columns<ReturnType<typeof toFindingRow>> = {
  id: 'text',
  fingerprints: 'list',
  rule: 'text',
  severity: 'text',
  confidence: 'text',
  headline: 'text',
  summary: 'text',
  objects: 'list',
  actors: 'list',
  firstSeen: 'time',
  lastSeen: 'time',
  count: 'integer',
  ongoing: 'boolean',
  excepted: 'boolean',
  causedBy: 'text',
  facts: 'text',
};

/** The time options select rows; the rules still run on the entire input. */
async function exportTables(context: Context, options: OptionValues<typeof OPTIONS>): Promise<Exported> {
  const { inputs, readOptions, privacy } = context;
  const { config, checks } = options;
  const filters = createFilters(options, context.zone);
  if (options.case === undefined && inputs.includes('-'))
    throw new InquestError('--case is required when an input is "-", because standard input has no name');
  const assertSafeOutput = (...names: string[]) =>
    assertOutsideInputs({ flag: '--to', path: join(options.to, ...names) }, { config, checks, inputs });
  assertWritableDirectory(options.to);
  assertSafeOutput();
  for (const table of TABLE_NAMES) assertSafeOutput(table);
  const analysisOptions = { ...readOptions, config, checks, filters, allLogs: true as const };
  const { report, ...analysis } = await runAnalysis(inputs, analysisOptions, privacy);
  const cluster = await analysis.loadCluster();
  const { maskSecrets } = privacy;
  const name = options.case ?? maskSecrets(inputs.join(' '));
  // Bundles in different directories often share the name must-gather.tar.gz.
  const uniqueSuffix = computeDigest(options.case ?? inputs.map((input) => resolve(input)).join('\0'), 8);
  const file = `${basename(name)
    .replace(/[^\w.-]+/g, '_')
    .replace(/^[._]+/, '')
    .slice(0, 80)}-${uniqueSuffix}.parquet`;
  for (const table of TABLE_NAMES) assertSafeOutput(table, file);
  const writeTable = async <Row>(table: TableName, columns: Columns<Row>, rows: number, slice: Rows<Row>['slice']) => {
    const path = join(options.to, table, file);
    await writeParquet(path, { case: name }, columns, { length: rows, slice }, readOptions.signal);
    return { table, path, rows };
  };
  const { period } = createScope(context, cluster.notes, cluster.span, filters.times);
  context.note(...describeConfig(report.configuration));
  const { requests } = cluster;
  const requestRows = findMatchingRows(requests, { period });
  const logs = cluster.allLogs.filter((entry) => isEntryInPeriod(period, entry));
  const events = cluster.collectedEvents.filter(({ first, last }) => overlapsPeriod(period, first, last));
  const toMaskedRequest = createRequestMapper(maskSecrets);
  // Mask rows in batches, so that a shared string is scanned for secrets only once.
  const files = [
    await writeTable('requests', REQUEST_COLUMNS, requestRows.length, (from, to) =>
      Array.from(requestRows.subarray(from, to), (row) => toRequestRecord(toMaskedRequest(requests.at(row)))),
    ),
    await writeTable('logs', LOG_COLUMNS, logs.length, (from, to) =>
      maskSecrets(logs.slice(from, to).map(toListedEntry)),
    ),
    await writeTable('events', EVENT_COLUMNS, events.length, (from, to) =>
      maskSecrets(events.slice(from, to).map(toListedEvent)).map((event) => ({ ...event, ...event.object })),
    ),
    await writeTable('findings', FINDING_COLUMNS, report.findings.length, (from, to) =>
      report.findings.slice(from, to).map(toFindingRow),
    ),
  ];
  context.reportProblems(cluster.problems);
  return { case: name, files };
}

function toFindingRow({ objects, actors, facts, diagnosis, exception, ...finding }: Finding) {
  const plainFields: Pick<Finding, PlainField> = finding;
  return {
    ...plainFields,
    objects: objects.map(describeObject),
    actors: actors.flatMap(({ user, pod }) => user ?? pod ?? []),
    ongoing: facts.ongoing === true,
    excepted: exception !== null,
    facts: JSON.stringify(diagnosis === null ? facts : { ...facts, diagnosis }),
  };
}

type PlainField = Exclude<
  keyof Finding,
  | 'objects'
  | 'actors'
  | 'facts'
  | 'exception'
  | 'evidence'
  | 'notes'
  | 'help'
  | 'next'
  | 'counts'
  | 'known'
  | 'during'
  | 'diagnosis'
>;
