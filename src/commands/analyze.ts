import { buildClusterModel } from '../cluster/build.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { summarizeCluster } from '../cluster/state/cluster.ts';
import { listReportedChanges } from '../engine/changes.ts';
import { computeCoverage, getRuleStatuses } from '../engine/coverage.ts';
import { formatInputArguments, type PartitionKeyGetter, runRules } from '../engine/diagnose.ts';
import { summarizeHealth } from '../engine/health.ts';
import { formatUnexplainedErrorNotes } from '../engine/unexplained.ts';
import { type Filters, hasAnyFilter } from '../filter/findings.ts';
import { defineOption } from '../filter/option-table.ts';
import { createFilters, defineFilterOptions } from '../filter/options.ts';
import { resolvePeriod } from '../filter/time-filter.ts';
import { BOOLEAN } from '../filter/value-types.ts';
import type { PlatformName } from '../kubernetes/platform.ts';
import type { Finding, FindingParts, Report } from '../kubernetes/report.ts';
import { type FailOn, shouldFailRun } from '../kubernetes/verdict.ts';
import { findUnmetRequirement } from '../policy/require.ts';
import type { Privacy } from '../privacy/privacy.ts';
import { createFindingPredicate, filterReport } from '../query/findings.ts';
import type { Analysis } from '../report/formats.ts';
import { RULES } from '../rules/registry.ts';
import type { Rule } from '../rules/rule.ts';
import type { ResultKey } from '../store/index/contents.ts';
import { ANALYSIS_SELECTION, type Selection } from '../store/selection.ts';
import { createLazy } from '../util/collections.ts';
import { getToolVersion } from '../util/package.ts';
import type { Interval } from '../util/time.ts';
import { defineCommand, renderAsJson, type View } from './command.ts';
import {
  type AnalyzeOptions,
  BASELINE_OPTION,
  CONFIG_OPTIONS,
  defineCliFlag,
  defineFailOnOption,
  defineReportOption,
  defineRequireOption,
  defineRuleOptions,
} from './options.ts';
import { loadPolicy, type Policy } from './policy.ts';
import { createRecordLoader, type RecordLoader } from './record-loader.ts';
import { createScope } from './scope.ts';

export const command = defineCommand({
  summary: 'find faults and their causes (the default command)',
  description: 'Analyzes the inputs together, and prints each finding with the evidence for it.',
  examples: [
    ['inquest must-gather.tar.gz', 'Diagnose a must-gather without unpacking it'],
    ['inquest --rule hotloop,write-fight audit_logs/', 'Look only for loops'],
    ['inquest --report html=report.html must-gather.tar.gz', 'Write an HTML report with charts'],
    ['inquest --fail-on warning --report junit=results.xml artifacts/', 'Gate a pipeline'],
  ],
  options: {
    report: defineReportOption(['text', 'json', 'junit', 'markdown', 'html'], 'junit=results.xml'),
    all: defineCliFlag('--all', 'show the notes too, and truncate no list'),
    failOn: defineFailOnOption('a finding'),
    require: defineRequireOption('the input'),
    baseline: BASELINE_OPTION,
    failOnWorse: defineOption(
      '--fail-on-worse',
      'with --baseline: a finding whose severity has risen counts as new (default)',
      BOOLEAN,
      { negation: 'with --baseline: such a finding stays known' },
    ),
    ...CONFIG_OPTIONS,
    ...defineRuleOptions('run'),
    ...defineFilterOptions({
      namespace: 'findings about an object in it; all evidence is still read',
      resource: 'findings about an object of this type',
      name: 'findings about an object of this name',
      user: 'findings that involve this user',
    }),
  },
  async execute(context, options): Promise<Analysis> {
    const { rules, skipRules, config, checks, baseline, failOnWorse } = options;
    if (failOnWorse !== undefined && baseline === undefined)
      context.warn(`--${failOnWorse ? '' : 'no-'}fail-on-worse does nothing without --baseline`);
    const filters = createFilters(options, context.zone);
    const policy = { rules, skipRules, config, checks, baseline, failOnWorse };
    const analysis = await runAnalysis(context.inputs, { ...context.readOptions, ...policy, filters }, context.privacy);
    const { findings, coverage } = analysis.report;
    if (findings.length === 0 && hasAnyFilter(filters))
      context.reportNoMatch('findings', createScope(context, [], analysis.span, filters.times));
    if (findings.some((finding) => shouldFailRun(finding, options.failOn))) context.failOnFindings();
    const requirementError = findUnmetRequirement(coverage, options.require);
    if (requirementError !== null) context.reportError(`${requirementError} (--require)`);
    context.reportProblems(coverage.problems);
    return analysis;
  },
  skipsMasking: true,
  toJson: ({ report }) => report,
  renderers: {
    text: async (analysis, ...rest) =>
      (await import('../report/text/report.ts')).renderText(analysis.report, getRenderOptions(analysis, ...rest)),
    json: ({ report }) => renderAsJson(report),
    junit: async (analysis, ...rest) =>
      (await import('../report/junit.ts')).renderJunit(analysis.report, getRenderOptions(analysis, ...rest)),
    markdown: async (analysis, ...rest) =>
      (await import('../report/markdown/report.ts')).renderMarkdown(
        analysis.report,
        getRenderOptions(analysis, ...rest),
      ),
    html: async (analysis, ...rest) =>
      (await import('../report/html/report.ts')).renderHtml(analysis, getRenderOptions(analysis, ...rest)),
  },
  formatsListingProblems: ['text', 'json', 'markdown'],
});

function getRenderOptions({ getMaxDetailedCount }: Analysis, view: View, options: { failOn: FailOn; all?: boolean }) {
  const { failOn, all = false } = options;
  return { terminal: view.terminal, elapsed: view.elapsed, failOn, all, getMaxDetailedCount };
}

/** The result of the built-in rules with default settings, before exceptions and baselines. */
interface CachedAnalysis {
  report: Report;
  span: Interval | null;
  platform: PlatformName;
}

/** In the stored result, each finding's `next` command lacks the input paths. */
export const ANALYSIS_KEY: ResultKey<CachedAnalysis> = 'analysis';
export const FINDING_PARTS_KEY: ResultKey<FindingParts> = 'findingParts';

export async function runAnalysis(
  inputs: readonly string[],
  { filters, allLogs, ...options }: AnalyzeOptions & { filters?: Filters; allLogs?: true },
  { maskSecrets, observer }: Privacy,
): Promise<Analysis> {
  const policy = await loadPolicy(options);
  const { settings, configuration } = policy;
  const selection: Selection = allLogs
    ? { ...ANALYSIS_SELECTION, originals: policy.selection.originals, logs: 'all' }
    : policy.selection;
  const loader = createRecordLoader(inputs, { ...options, observer });
  const loadCluster = createLazy(() => loader.read(selection).then(buildClusterModel));
  const createPartitioner = (span: Interval | null) => createPartitionKeyGetter(filters, policy, span);
  const cachedResult =
    policy.hasDefaultRules && !allLogs ? await loadCachedResult(loader, inputs, createPartitioner) : null;
  // A redactor collects its names while the input is read.
  if (observer !== undefined) await loadCluster();
  const loadResults = createLazy(async () => {
    const cluster = await loadCluster();
    const getPartitionKey = createPartitioner(cluster.span);
    const { findings, getParts, getCitedRecords } = runRules(cluster, policy.rules, settings, getPartitionKey);
    const parts: FindingParts = getPartitionKey ? getParts() : new Map();
    return { ...createAnalysisResult(cluster, policy.rules, findings), parts, getCitedRecords };
  });
  const { report: rawReport, span, parts } = cachedResult ?? (await loadResults());
  const coverage = { ...rawReport.coverage, notes: [...rawReport.coverage.notes, ...policy.notes] };
  const report = { ...rawReport, findings: policy.applyPolicy(rawReport, parts), configuration, coverage };
  const filteredReport = filters ? filterReport(report, parts, filters, span) : report;
  const getMaxDetailedCount = ({ rule, severity }: Finding) => {
    const { mostFindings, mostNotes } = settings[rule]?.thresholds ?? {};
    return (severity === 'info' ? mostNotes : undefined) ?? mostFindings;
  };
  return {
    report: maskSecrets(filteredReport),
    span,
    loadCluster,
    loadCitedRecords: async () => (await loadResults()).getCitedRecords(),
    unmaskedFindings: filteredReport.findings,
    maskSecrets,
    getMaxDetailedCount,
  };
}

/** Partitions parts into hidden, excepted and shown, so that only shown ones are merged into a reported finding. */
function createPartitionKeyGetter(
  filters: Filters | undefined,
  { isExcepted }: Policy,
  span: Interval | null,
): PartitionKeyGetter | undefined {
  const isShown =
    filters && hasAnyFilter(filters)
      ? createFindingPredicate(filters, resolvePeriod(filters.times, span).period)
      : null;
  if (isShown === null && isExcepted === null) return undefined;
  return (part) => (isShown?.(part) === false ? 'hidden' : isExcepted?.(part) ? 'excepted' : 'shown');
}

/** Returns null if there is no index, or if a cached finding must be split, which requires running the rules. */
async function loadCachedResult(
  loader: RecordLoader,
  inputs: readonly string[],
  createPartitioner: (span: Interval | null) => PartitionKeyGetter | undefined,
): Promise<(CachedAnalysis & { parts: FindingParts }) | null> {
  const result = await loader.getCachedResult(ANALYSIS_KEY);
  if (result === null) return null;
  for (const finding of result.report.findings) finding.next += formatInputArguments(inputs);
  const getPartitionKey = createPartitioner(result.span);
  if (!getPartitionKey) return { ...result, parts: new Map() };
  const parts = await loader.getCachedResult(FINDING_PARTS_KEY);
  const isUnsplit = parts?.values().every((group) => new Set(group.map(getPartitionKey)).size === 1);
  return parts && isUnsplit ? { ...result, parts } : null;
}

export function createAnalysisResult(
  cluster: ClusterModel,
  rules: readonly Rule[],
  findings: Finding[],
): CachedAnalysis {
  const coverage = computeCoverage(cluster, rules, findings);
  const report: Report = {
    schemaVersion: 1,
    toolVersion: getToolVersion(),
    cluster: summarizeCluster(cluster.snapshots),
    health: summarizeHealth(cluster),
    findings,
    changes: listReportedChanges(cluster),
    rules: getRuleStatuses(rules, coverage.evidence),
    availableRules: RULES.map(({ name }) => name),
    configuration: null,
    coverage: { ...coverage, notes: [...formatUnexplainedErrorNotes(cluster, findings), ...coverage.notes] },
  };
  return { report, span: cluster.span, platform: cluster.getPlatform().name };
}
