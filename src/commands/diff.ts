import { accessSync, constants, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { listClientIdentities } from '../cluster/identity.ts';
import { defineOption, type OptionValues } from '../filter/option-table.ts';
import { defineLastOption } from '../filter/options.ts';
import { BOOLEAN, STRING } from '../filter/value-types.ts';
import { readPipe, readStdin } from '../input/pipes.ts';
import type { Config } from '../policy/config.ts';
import { compareReports, type DiffInput, getEvaluatedReport } from '../policy/diff/compare.ts';
import { type ComparedInput, type Comparison, shouldFailDiff } from '../policy/diff/comparison.ts';
import { createTail, getTailStart } from '../policy/diff/tail.ts';
import { applyExceptions, formatExpiryNotes } from '../policy/exceptions.ts';
import { findUnmetRequirement } from '../policy/require.ts';
import type { StoredReport } from '../policy/stored-report.ts';
import type { Privacy } from '../privacy/privacy.ts';
import { InquestError } from '../util/errors.ts';
import { getToolVersion } from '../util/package.ts';
import type { Micros } from '../util/time.ts';
import { runAnalysis } from './analyze.ts';
import { type Context, defineCommand, renderAsJson } from './command.ts';
import {
  type AnalyzeOptions,
  CONFIG_OPTIONS,
  defineCliFlag,
  defineFailOnOption,
  defineReportOption,
  defineRequireOption,
  defineRuleOptions,
} from './options.ts';
import { getCurrentDate, loadPolicy } from './policy.ts';

const OPTIONS = {
  report: defineReportOption(['text', 'json', 'markdown', 'junit'], 'junit=diff.xml'),
  all: defineCliFlag('--all', 'show the notes too, and truncate no list'),
  last: { ...defineLastOption('each input'), conflicts: [] },
  failOn: defineFailOnOption('a new finding'),
  failOnWorse: defineOption('--fail-on-worse', 'a finding whose severity has risen counts as new (default)', BOOLEAN, {
    negation: 'such a finding does not fail the run',
    isCliOnly: true,
  }),
  require: defineRequireOption('each input'),
  ...CONFIG_OPTIONS,
  ...defineRuleOptions('compare'),
};

export const command = defineCommand({
  summary: 'compare the findings of two inputs',
  description: 'Compares two inputs: which findings are new, persisting or fixed, and which the second cannot show.',
  examples: [
    ['inquest diff before.tar.gz after.tar.gz', 'Check a fix'],
    ['inquest diff --fail-on warning -o markdown main.json artifacts/', 'Fail on findings that a change introduced'],
  ],
  arguments: {
    before: defineOption('<before>', 'evidence, or a report saved with -o json; - is standard input', STRING),
    after: defineOption('<after>', 'the same, from after the change', STRING),
  },
  inputs: 'arguments',
  options: OPTIONS,
  execute: compareInputs,
  skipsMasking: true,
  renderers: {
    text: async (comparison, { terminal }, options) =>
      (await import('../report/diff.ts')).renderDiffText(comparison, { all: false, ...options, terminal }),
    json: renderAsJson,
    markdown: async (comparison, { terminal }, options) =>
      (await import('../report/diff.ts')).renderDiffMarkdown(comparison, { all: false, ...options, terminal }),
    junit: async (comparison, { terminal }, options) =>
      (await import('../report/diff.ts')).renderDiffJunit(comparison, { all: false, ...options, terminal }),
  },
  formatsListingProblems: ['text', 'json', 'markdown'],
});

type CompareOptions = AnalyzeOptions & { config: Config; last?: Micros | undefined };

/** Each input is either raw cluster data or a saved report. */
async function compareInputs(context: Context, options: OptionValues<typeof OPTIONS>): Promise<Comparison> {
  const { inputs, privacy } = context;
  const [baselineInput = '', currentInput = ''] = inputs;
  if (baselineInput === '-' && currentInput === '-')
    throw new InquestError('<before> and <after> are both "-"; standard input can be read only once');
  const { config, configuration } = await loadPolicy(options);
  const { rules, skipRules, last } = options;
  const compareOptions = { ...context.readOptions, rules, skipRules, last, config };
  const before = await readDiffInput(baselineInput, compareOptions, privacy);
  const after = await readDiffInput(currentInput, compareOptions, privacy);
  const comparison: Comparison = {
    schemaVersion: 1,
    toolVersion: getToolVersion(),
    configuration,
    before: before.side,
    after: after.side,
    findings: compareReports(before, after),
  };
  // The redactor collects host and user names from both full reports, since the comparison only mentions them.
  const maskedResult = privacy.maskSecrets({ comparison, before: before.report, after: after.report });
  if (comparison.findings.some((change) => shouldFailDiff(change, options))) context.failOnFindings();
  const coverages = { first: maskedResult.before.coverage, second: maskedResult.after.coverage };
  for (const [ordinal, coverage] of Object.entries(coverages)) {
    const requirementError = findUnmetRequirement(coverage, options.require, `the ${ordinal} input`);
    if (requirementError !== null) context.reportError(`${requirementError} (--require)`);
  }
  for (const note of formatExpiryNotes(config.exceptions ?? [], getCurrentDate())) context.warn(note);
  context.reportProblems([...coverages.first.problems, ...coverages.second.problems]);
  return maskedResult.comparison;
}

async function readDiffInput(input: string, { last, ...options }: CompareOptions, privacy: Privacy) {
  const openedInput = await openDiffInput(input, options);
  // Findings are matched by their unredacted names.
  const unmaskedPrivacy: Privacy = { ...privacy, maskSecrets: (result) => result };
  const { report, loadCluster } =
    'report' in openedInput
      ? { report: applyCurrentPolicy(openedInput.report, options), loadCluster: null }
      : await runAnalysis([openedInput.input], { ...options, stdin: openedInput.stdin }, unmaskedPrivacy);
  const diffInput: DiffInput = { report, tail: null };
  const start = last === undefined ? null : getTailStart(report, last);
  if (last !== undefined && start !== null)
    diffInput.tail = createTail(report, start, last, loadCluster && listClientsSince(await loadCluster(), start));
  const { from, to, problems } = getEvaluatedReport(diffInput).coverage;
  const side: ComparedInput = { input, kind: 'report' in openedInput ? 'report' : 'evidence', from, to, problems };
  return { ...diffInput, side };
}

function listClientsSince({ requests }: ClusterModel, start: Micros): string[] {
  const activeActorIds = new Set(requests.columns.actor.subarray(requests.findFirstRowAt(start), requests.length));
  return requests
    .getDistinctValues('actor')
    .flatMap((actor, id) => (activeActorIds.has(id) ? listClientIdentities(actor) : []));
}

/** Applies the current rule selection, severities and exceptions to a saved report. Thresholds cannot be applied. */
function applyCurrentPolicy(report: StoredReport, { config, rules = [], skipRules = [] }: CompareOptions) {
  const { rules: ruleConfigs = {}, exceptions = [] } = config;
  const severities = new Map(Object.entries(ruleConfigs).map(([name, { severity }]) => [name, severity]));
  const date = getCurrentDate();
  const findings = report.findings.flatMap((finding) => {
    const { rule, exception } = finding;
    const severity = severities.get(rule) ?? finding.severity;
    const isIncluded = rules.length === 0 ? severity !== 'off' : rules.includes(rule);
    if (!isIncluded || skipRules.includes(rule)) return [];
    const hasExpired = (exception?.expires ?? date) < date;
    return { ...finding, ...(severity !== 'off' && { severity }), exception: hasExpired ? null : exception };
  });
  return { ...report, findings: applyExceptions(findings, exceptions, date) };
}

/** Any of a report's keys can come first, since tools such as `jq -S` reorder them. */
const REPORT_START_PATTERN =
  /^\s*\{\s*"(?:schemaVersion|toolVersion|availableRules|changes|cluster|coverage|findings|health|rules)"\s*:/;
/** A log line may begin with the same key, but does not contain these fields. */
const REPORT_FIELD_PATTERN = /"(?:schemaVersion|toolVersion|fingerprints|apiservers|checked)"\s*:/;
const HEAD_BYTES = 64 * 1024;

type OpenedInput = { report: StoredReport } | { input: string; stdin: AnalyzeOptions['stdin'] };

/**
 * Returns the report if `input` is one; otherwise the path and stream from which to read it as raw input. The first bytes
 * decide, and a pipe yields them only once.
 */
async function openDiffInput(input: string, { stdin, signal }: AnalyzeOptions): Promise<OpenedInput> {
  const kind = getInputKind(input);
  if (kind === 'other') return { input, stdin };
  const chunks = (kind === 'stdin' ? readStdin(stdin, signal) : readPipe(input, signal))[Symbol.asyncIterator]();
  const head = await readAtLeast(chunks, HEAD_BYTES);
  const headText = legacyHookDecode(head.subarray(0, HEAD_BYTES));
  if (REPORT_START_PATTERN.test(headText) && REPORT_FIELD_PATTERN.test(headText)) {
    const json = legacyHookDecode(Buffer.concat([head, await readAtLeast(chunks, Infinity)]));
    const { parseReport } = await import('../policy/stored-report.ts');
    return { report: parseReport(json, kind === 'stdin' ? 'standard input' : input) };
  }
  if (kind !== 'file') return { input: '-', stdin: prependChunk(head, chunks) };
  await chunks.return?.();
  return { input, stdin };
}

function getInputKind(input: string): 'stdin' | 'file' | 'pipe' | 'other' {
  if (input === '-' || input === '/dev/stdin') return 'stdin';
  try {
    const stats = statSync(input);
    if (stats.isFIFO()) return 'pipe';
    accessSync(input, constants.R_OK);
    return stats.isFile() ? 'file' : 'other';
  } catch {
    // The input reader reports this error.
    return 'other';
  }
}

async function readAtLeast(chunks: AsyncIterator<Uint8Array>, minBytes: number): Promise<Buffer> {
  const buffers: Uint8Array[] = [];
  for (let size = 0; size < minBytes;) {
    const next = await chunks.next();
    if (next.done) break;
    buffers.push(Buffer.from(next.value));
    size += next.value.length;
  }
  return Buffer.concat(buffers);
}

async function* prependChunk(head: Buffer, rest: AsyncIterator<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield head;
  yield* { [Symbol.asyncIterator]: () => rest };
}
