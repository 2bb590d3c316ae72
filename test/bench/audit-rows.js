/**
 * Benchmarks of audit logs in common formats, generated from the recordings. Each DuckDB query performs a single
 * analysis.
 */
import assert from 'node:assert/strict';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateAuditExport, generateAuditLogs } from './generate-audit.js';
import { getCachedDirectory, listFiles } from './inputs.js';
import {
  formatAnalyzeCommand,
  formatInquestCommand,
  quoteShellWords,
  resolveBenchPath,
  runShellCommand,
} from './measure.js';

const scaleSize = (repeatCount, scale) => Math.max(1, Math.round(repeatCount * scale));
const formatDirectorySize = (directory) =>
  `${Math.round(listFiles(directory).reduce((sum, file) => sum + statSync(file).size, 0) / 1e6)} MB`;

/** The approximate request count of one repetition of the recording, with its tenants replicated eight times. */
const REQUESTS_PER_REPEAT = 53_000;
const getRepeatCount = (scale) => scaleSize(17, scale);
const createMetadataLogs = (scale, gzipped = true) =>
  generateAuditLogs('incidents-new', { wide: 8, long: getRepeatCount(scale), gzipped });
const formatRequestCount = (scale) => `${(getRepeatCount(scale) * REQUESTS_PER_REPEAT).toLocaleString('en')} requests`;

const formatDuckDbCommand = (directory, query) =>
  `cd ${quoteShellWords(directory)} && ${quoteShellWords('duckdb', '-noheader', '-list', '-c', query)}`;

const RACES_QUERY = `
  WITH writes AS (
    SELECT verb, objectRef, responseStatus.code AS code, requestReceivedTimestamp AS received, user.username
    FROM read_json('*.log*', format = 'newline_delimited', columns = {
      verb: 'VARCHAR', user: 'STRUCT(username VARCHAR)', responseStatus: 'STRUCT(code INT)',
      requestReceivedTimestamp: 'TIMESTAMP',
      objectRef: 'STRUCT(resource VARCHAR, apiGroup VARCHAR, namespace VARCHAR, name VARCHAR)'})
    WHERE verb IN ('create', 'update', 'patch', 'delete'))
  SELECT count(*) FROM (
    SELECT *, lag(verb) OVER (
      PARTITION BY objectRef.apiGroup, objectRef.resource, objectRef.namespace, objectRef.name ORDER BY received
    ) AS previous FROM writes)
  WHERE verb = 'create' AND code = 409 AND previous = 'delete'`;

const GKE_USERS_QUERY = `
  SELECT protoPayload.authenticationInfo.principalEmail, count(*)
  FROM read_json('audit.json', format = 'array',
    columns = {protoPayload: 'STRUCT(authenticationInfo STRUCT(principalEmail VARCHAR))'})
  GROUP BY 1 ORDER BY 2 DESC LIMIT 10`;

const EKS_USERS_QUERY = `
  SELECT json_extract_string(event.message, '$.user.username'), count(*)
  FROM (SELECT unnest(events) AS event
    FROM read_json('audit.json', maximum_object_size = 1000000000, columns = {events: 'STRUCT(message VARCHAR)[]'}))
  GROUP BY 1 ORDER BY 2 DESC LIMIT 10`;

/** Both recordings contain staged incidents, so a run that reads nothing fails this check. */
const assertFindsIncidents = (stdout) => assert.match(stdout, /delete-recreate-race|rejected-write/);

function createDuckDbBenchmark(name, atMost, describeInput, createInput, query = RACES_QUERY) {
  const prepare = async (scale) => {
    const directory = await createInput(scale);
    return {
      work: `${describeInput(scale)}, ${formatDirectorySize(directory)}`,
      against: query === RACES_QUERY ? 'DuckDB: one kind of race' : 'DuckDB: the busiest users',
      command: formatAnalyzeCommand(directory),
      peer: formatDuckDbCommand(directory, query),
      verify: assertFindsIncidents,
    };
  };
  return { name, needs: ['duckdb'], atMost, prepare };
}

/** The baseline command is `analyze` on the gzipped Metadata logs. */
function createMetadataBenchmark(name, target, work, createCommand) {
  const prepare = async (scale) => {
    const directory = await createMetadataLogs(scale);
    const command = await createCommand(scale, directory);
    return {
      work: work(scale),
      against: '`metadata`',
      command,
      peer: formatAnalyzeCommand(directory),
      verify: assertFindsIncidents,
    };
  };
  return { name, ...target, prepare };
}

/** Request budgets per object, per user and for the whole cluster. Only some of them are exceeded. */
function createFiftyChecks() {
  const resources = [
    'services',
    'configmaps',
    'secrets',
    'leases',
    'pods',
    'deployments',
    'events',
    'roles',
    'jobs',
    'nodes',
  ];
  const createClauses = (resource) => [
    { requests: { resource, verb: ['update', 'patch'] }, per: 'object', atLeast: 500, within: '1h' },
    { requests: { resource, verb: 'list' }, per: 'user', atLeast: 1000, within: '10m' },
    { requests: { resource, httpStatusCode: 409 }, per: 'object', atLeast: 50, within: '1m' },
    { requests: { resource, verb: 'delete', user: '*:installer' } },
    { requests: { resource, httpStatusCode: 403 }, atLeast: 10 },
  ];
  return resources
    .flatMap(createClauses)
    .map((clause, index) => ({ name: `budget-${index}`, title: 'over budget', when: [clause] }));
}

export const AUDIT_ROWS = [
  createDuckDbBenchmark('metadata', 1, (scale) => `${formatRequestCount(scale)}, gzipped`, createMetadataLogs),
  createDuckDbBenchmark(
    'plain',
    undefined,
    () => 'The same, not compressed',
    (scale) => createMetadataLogs(scale, false),
  ),
  createDuckDbBenchmark(
    'bodies',
    4,
    () => 'Audit log with bodies',
    (scale) => generateAuditLogs('incidents-bodies', { wide: 4, long: scaleSize(8, scale) }),
  ),
  createDuckDbBenchmark(
    'gke',
    3,
    () => 'GKE array',
    (scale) => generateAuditExport('incidents-new', 'gke', scaleSize(24, scale)),
    GKE_USERS_QUERY,
  ),
  createDuckDbBenchmark(
    'eks',
    1,
    () => 'EKS export',
    (scale) => generateAuditExport('incidents-new', 'eks', scaleSize(24, scale)),
    EKS_USERS_QUERY,
  ),
  {
    name: 'parts',
    rounds: 1,
    async prepare(scale) {
      const directory = await generateAuditExport('incidents-new', 'gke', scaleSize(24, scale));
      const verify = (parallelOutput, singleThreadOutput) => assert.equal(parallelOutput, singleThreadOutput);
      return {
        work: 'The GKE array',
        against: '`--jobs 1`',
        command: formatAnalyzeCommand(directory),
        peer: formatAnalyzeCommand('-j1', directory),
        verify,
      };
    },
  },
  createMetadataBenchmark(
    'tenfold',
    { atMost: 12, mostMiB: 1024, rounds: 1 },
    (scale) => formatRequestCount(10 * scale),
    async (scale) => formatAnalyzeCommand(await createMetadataLogs(10 * scale)),
  ),
  createMetadataBenchmark(
    'checks',
    { atMost: 1.2, rounds: 5 },
    () => 'With fifty checks of your own',
    async (_, directory) => {
      const checks = JSON.stringify({ checks: createFiftyChecks() });
      return formatAnalyzeCommand(
        directory,
        '--checks',
        await getCachedDirectory('checks', (outputDirectory) =>
          writeFileSync(join(outputDirectory, 'checks.yaml'), checks),
        ),
      );
    },
  ),
  createMetadataBenchmark(
    'tarball',
    { atMost: 1.3 },
    () => 'As one tar.gz',
    async (scale, directory) => {
      const createTarball = (outputDirectory) =>
        runShellCommand(quoteShellWords('tar', '-czf', join(outputDirectory, 'audit.tar.gz'), '-C', directory, '.'));
      return formatAnalyzeCommand(await getCachedDirectory(`tarball-${getRepeatCount(scale)}`, createTarball));
    },
  ),
  createMetadataBenchmark(
    'pipe',
    { atMost: 1.3 },
    () => 'As plain text through `cat |`',
    async (scale) =>
      `cat ${quoteShellWords(...listFiles(await createMetadataLogs(scale, false)))} | ${formatAnalyzeCommand()}`,
  ),
  {
    name: 'query',
    atMost: 1.5,
    async prepare(scale) {
      const directory = await createMetadataLogs(scale);
      return {
        work: '`requests`, filtered',
        against: "Node's gunzip, on all cores",
        command: formatInquestCommand('requests', '--verb', 'create', '--http-status-code', '409', directory),
        peer: quoteShellWords(process.execPath, resolveBenchPath('gunzip.js'), ...listFiles(directory)),
        verify: (stdout) => assert.match(stdout, /409/),
      };
    },
  },
  {
    name: 'start',
    atMost: 4,
    rounds: 21,
    async prepare() {
      const [log] = listFiles(await generateAuditLogs('incidents-new', { wide: 1, long: 1 }));
      const directory = await getCachedDirectory('three-lines', (outputDirectory) =>
        runShellCommand(`head -n 3 ${quoteShellWords(log)} > ${quoteShellWords(join(outputDirectory, 'audit.log'))}`),
      );
      const peer = quoteShellWords(process.execPath, '-e', '0');
      return { work: 'Three audit lines', against: '`node -e 0`', command: formatAnalyzeCommand(directory), peer };
    },
  },
];
