/** The library. Each function takes its command's flags as options, and returns what it prints with `-o json`. */
import { callCommand, createLibraryFunction } from './commands/library.ts';
import type { AnalyzeOptions, IndexOptions, ReadingOptions } from './commands/options.ts';
import { COMMANDS } from './commands/registry.ts';
import type { OptionInputs } from './filter/option-table.ts';
import type { defineFilterOptions, FILTER_OPTIONS } from './filter/options.ts';
import type { Comparison } from './policy/diff/comparison.ts';
import type { KeptIndex, RuleDescription } from './query/results.ts';
import { getItemAt } from './util/collections.ts';

export type { AnalyzeOptions, IndexOptions, ReadingOptions } from './commands/options.ts';
export type { Limits } from './kubernetes/limits.ts';
export type { ObjectKey } from './kubernetes/object.ts';
export type {
  ApiserverCoverage,
  ChangeKind,
  ClusterSummary,
  Confidence,
  ConfigurationSummary,
  Coverage,
  Evidence,
  EvidenceType,
  Facts,
  Finding,
  FindingActor,
  FindingException,
  Health,
  ObjectCoverage,
  Report,
  ReportedChange,
  RuleStatus,
  Severity,
  WorkloadCoverage,
} from './kubernetes/report.ts';
export type { Problem } from './kubernetes/source.ts';
export type { CheckConfig, ClauseConfig, Config, ExceptionConfig, RuleConfig } from './policy/config.ts';
export type { Comparison } from './policy/diff/comparison.ts';
export type * from './query/results.ts';
export type { ListedInterval as Stretch } from './query/results.ts';
export type { ObjectTimeline as Story, Timeline, TimelineEntry as StoryEntry } from './query/timeline/types.ts';
export { InquestError } from './util/errors.ts';

export const analyze = createLibraryFunction(COMMANDS.analyze);
/** The first argument is a type and a name, such as `svc/checkout` or `pods/web-*`. */
export const timeline = createLibraryFunction(COMMANDS.timeline);
export const top = createLibraryFunction(COMMANDS.top);
export const requests = createLibraryFunction(COMMANDS.requests);
export const logs = createLibraryFunction(COMMANDS.logs);
export const logSummary = createLibraryFunction(COMMANDS.logs, { summary: true });
export const events = createLibraryFunction(COMMANDS.events);
export const eventSummary = createLibraryFunction(COMMANDS.events, { summary: true });
/** The first argument uses kubectl syntax: `pods`, `co,nodes` or `pods/web-1`. */
export const get = createLibraryFunction(COMMANDS.get);
export const leaders = createLibraryFunction(COMMANDS.leaders);
export const sources = createLibraryFunction(COMMANDS.sources);
/** The `export` command, renamed because `export` is a reserved word. */
export const exportCase = createLibraryFunction(COMMANDS.export);

/** `before` and `after` are each either raw cluster data or a report saved as JSON. */
export function diff(before: string, after: string, options: DiffOptions = {}): Promise<Comparison> {
  return callCommand(COMMANDS.diff, { args: [before, after], inputs: [before, after], options });
}

/** Parses the inputs once and stores an index, which the other functions then use. */
export async function index(inputs: readonly string[], options: ReadingOptions = {}): Promise<KeptIndex> {
  return getItemAt((await callCommand(COMMANDS.index, { inputs, options })).indexes, 0);
}

/** Equivalent to `index --list`. */
export async function listIndexes(options: IndexOptions = {}): Promise<KeptIndex[]> {
  return (await callCommand(COMMANDS.index, { inputs: [], options, cliOptions: { list: true } })).indexes;
}

/** Equivalent to `index --remove`. Returns the removed index, or null if the inputs had none. */
export async function removeIndex(inputs: readonly string[], options: IndexOptions = {}): Promise<KeptIndex | null> {
  // An empty list would remove every index, so it is rejected like a missing one.
  const call = { inputs: inputs?.length === 0 ? undefined : inputs, options, cliOptions: { remove: true } };
  return (await callCommand(COMMANDS.index, call)).indexes[0] ?? null;
}

/** Returns the built-in rules and the configuration's checks. */
export async function rules(options: Pick<AnalyzeOptions, 'config' | 'checks'> = {}): Promise<RuleDescription[]> {
  const result = await callCommand(COMMANDS.rules, { inputs: [], options });
  return result.rules ?? [];
}

export type Filters = OptionInputs<ReturnType<typeof defineFilterOptions>>;
export type RequestFilters = OptionInputs<typeof FILTER_OPTIONS.requests>;
export type TimelineOptions = NonNullable<Parameters<typeof timeline>[2]>;
export type TopOptions = NonNullable<Parameters<typeof top>[1]>;
export type RequestsOptions = NonNullable<Parameters<typeof requests>[1]>;
export type LogsOptions = NonNullable<Parameters<typeof logs>[1]>;
export type EventsOptions = NonNullable<Parameters<typeof events>[1]>;
export type GetOptions = NonNullable<Parameters<typeof get>[2]>;
export type ExportOptions = Parameters<typeof exportCase>[1];
export type DiffOptions = Omit<AnalyzeOptions, 'baseline' | 'failOnWorse'> & Pick<Filters, 'last'>;
