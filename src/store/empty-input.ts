/** Reports the inputs that yielded no records, so that none is ignored without a message. */
import { getDistinctInputs } from '../input/walk.ts';
import { detectPlatformFromPaths, formatCollectionHint, type PlatformName } from '../kubernetes/platform.ts';
import { isUnreadInput, type Problem, type SkippedFile, UNSELECTED } from '../kubernetes/source.ts';
import { compareStrings, formatList, pluralize } from '../util/format-text.ts';
import type { ParseResult } from './parsed.ts';
import type { Selection } from './selection.ts';
import type { Store } from './store.ts';

/** Returns a one-sentence error if the inputs yielded no selected records, else null. */
export function formatEmptyInputError(
  inputs: readonly string[],
  selection: Selection,
  records: Omit<Store, 'inputs' | 'requests'>,
): string | null {
  if (countSelectedRecords(selection, records).some(({ count }) => count > 0)) return null;
  const kinds = formatSelectedTypes(selection, records);
  const inputNames = inputs.map((input) => describeInput(input, records)).join(', ');
  const files = [...records.skipped, ...records.auditLogs.map(({ source }) => source)].map(({ file }) => file);
  return `found no ${kinds} in ${inputNames}${formatAdvice(selection, detectPlatformFromPaths(files) ?? 'unknown')}`;
}

export function isEmptyInput(selection: Selection, parsed: ParseResult): boolean {
  return countSelectedRecords(selection, { ...parsed, undatedRequests: parsed.undatedAuditIds.length }).every(
    ({ count }) => count === 0,
  );
}

type CountedRecords = Pick<Store, 'auditLogs' | 'undatedRequests' | 'streams' | 'events' | 'snapshots' | 'alerts'> &
  Partial<Pick<Store, 'manifests' | 'units'>>;

function countSelectedRecords(selection: Selection, records: CountedRecords) {
  return [
    {
      isSelected: selection.requests !== 'none',
      name: 'audit events',
      count: records.auditLogs.length + records.undatedRequests,
    },
    { isSelected: selection.logs !== 'none', name: 'log lines', count: records.streams.length },
    {
      isSelected: selection.objects,
      name: 'relevant Kubernetes objects',
      count:
        records.events.length +
        records.snapshots.length +
        records.alerts.length +
        (records.manifests?.length ?? 0) +
        (records.units?.length ?? 0),
    },
  ].filter(({ isSelected }) => isSelected);
}

/** Returns a collection hint for a command that needs only one type of input. */
function formatAdvice({ requests, logs }: Selection, platform: PlatformName): string {
  if (logs === 'none') return `; ${formatCollectionHint('audit', platform)}`;
  return requests === 'none' ? `; ${formatCollectionHint('logs', platform)}` : '';
}

/** The input's name, and in parentheses the first problem in it or else why its files were skipped. */
function describeInput(input: string, { problems, skipped }: Pick<Store, 'problems' | 'skipped'>): string {
  const problem = problems.find((each) => each.input === input && !isUnreadInput(each));
  const cause = problem
    ? describeProblem(problem)
    : describeSkipReasons(skipped.filter((file) => file.input === input));
  return formatInputName(input) + (cause === '' ? '' : ` (${cause})`);
}

function describeProblem({ input, file, line, message }: Problem): string {
  return `${file === input ? '' : `${file}: `}${line === null ? '' : `line ${line}: `}${message}`;
}

function formatInputName(input: string): string {
  return input === '-' ? 'standard input' : input;
}

/** For a command that reads only audit events or only logs: a note that names the inputs without any. */
export function createUnusedInputNotes(
  inputs: readonly string[],
  selection: Selection,
  read: Omit<Store, 'inputs' | 'requests'>,
): string[] {
  // An undated request has no source, and objects are not counted per input.
  if (inputs.length < 2 || selection.objects || read.undatedRequests > 0) return [];
  const records = [...(selection.requests === 'none' ? [] : read.auditLogs), ...read.streams];
  const namedInputs = new Set([
    ...records.map(({ source }) => source.input),
    ...read.problems.filter(({ input, file }) => file === input).map(({ input }) => input),
  ]);
  const unusedInputs = getDistinctInputs(inputs).filter((input) => !namedInputs.has(input));
  if (unusedInputs.length === 0) return [];
  return [`found no ${formatSelectedTypes(selection, read)} in ${unusedInputs.map(formatInputName).join(', ')}`];
}

function formatSelectedTypes(selection: Selection, records: CountedRecords): string {
  return formatList(countSelectedRecords(selection, records).map(({ name }) => name)).replace(' and ', ' or ');
}

const MAX_REASON_COUNT = 3;

/**
 * Returns a problem for each of `inputs` whose files were all skipped, for a reason that holds for every command.
 * `candidateCounts` has the number of files per input that may hold records: those passed to a parser or left unread.
 * `parsed` is what the parsers gave, and `walked` what the walk of the inputs itself skipped and reported.
 */
export function findUnreadInputs(
  inputs: readonly string[],
  candidateCounts: ReadonlyMap<string, number>,
  parsed: Pick<ParseResult, 'problems' | 'skipped'>,
  walked: Pick<ParseResult, 'problems' | 'skipped'>,
): Problem[] {
  const rejected = Map.groupBy(parsed.skipped, ({ input }) => input);
  const unparsed = Map.groupBy(walked.skipped, ({ input }) => input);
  const problems = [...parsed.problems, ...walked.problems];
  const reportedInputs = new Set(problems.filter(({ input, file }) => file === input).map(({ input }) => input));
  return inputs.flatMap((input) => {
    const rejectedFiles = rejected.get(input) ?? [];
    if (reportedInputs.has(input) || rejectedFiles.length < (candidateCounts.get(input) ?? 0)) return [];
    if (rejectedFiles.some(({ reason }) => Object.values(UNSELECTED).includes(reason))) return [];
    const cause = describeSkipReasons([...rejectedFiles, ...(unparsed.get(input) ?? [])]) || 'no readable files';
    return {
      input,
      file: input,
      line: null,
      message: `no records were read from this input (${cause})`,
      kind: 'unread-input',
    };
  });
}

/** `HTML` for one file, and `3 files: empty; 1 file: binary` for several. */
function describeSkipReasons(skipped: readonly SkippedFile[]): string {
  return [...Map.groupBy(skipped, ({ reason }) => reason)]
    .sort(([reasonA, a], [reasonB, b]) => b.length - a.length || compareStrings(reasonA, reasonB))
    .slice(0, MAX_REASON_COUNT)
    .map(([reason, files]) => (skipped.length === 1 ? reason : `${pluralize(files.length, 'file')}: ${reason}`))
    .join('; ');
}
