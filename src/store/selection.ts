import { createAuditEventPredicate, type EventFilter } from '../filter/event.ts';
import { createLogEntryPredicate, createSourcePredicate, getRequiredLiterals, type LogFilter } from '../filter/logs.ts';
import { combineWithOr } from '../filter/patterns.ts';
import { createPreMergePredicate, type RequestFilter, splitFilterByColumn } from '../filter/requests.ts';
import type { Limits } from '../kubernetes/limits.ts';
import type { LogEntry } from '../kubernetes/log-entry.ts';
import type { Source } from '../kubernetes/source.ts';
import type { ParseOptions } from '../parse/sink.ts';
import { memoize } from '../util/collections.ts';
import { RowPredicate } from './table/row-predicate.ts';

/** Specifies which records a run retains. Plain data, since it is sent to the workers. */
export interface Selection extends Omit<ParseOptions, 'limits' | 'allFrom'> {
  /** Requests retained by `matching` must still pass `createPostMergePredicate`. */
  requests: 'none' | 'all' | { matching: RequestFilter };
  /** Whether to retain each request's original event, or only the events that match one of these filters. */
  originals: boolean | readonly EventFilter[];
  logFilter?: LogFilter;
  /** Prune and mask every body when it is read instead of on access, for a table that will be written to disk. */
  shouldPruneBodies?: boolean;
  /** Of the entries that `analyze` would not retain, keep only those that match one of these filters. */
  extraLogs?: readonly LogFilter[] | undefined;
}

/** The selection that `analyze` needs. */
export const ANALYSIS_SELECTION: Selection = {
  requests: 'all',
  originals: false,
  logs: 'notable',
  objects: true,
  mentions: [],
};

/** Returns the predicates that an audit event must pass to be retained, in order: later ones may assume its stage. */
export function createRowPredicates({ requests }: Selection): RowPredicate[] {
  if (requests === 'none') return [new RowPredicate(() => false, 'call')];
  const filter = requests === 'all' ? {} : requests.matching;
  const { stages } = filter;
  const columnPredicates = splitFilterByColumn(filter).map(([column, columnFilter]) => {
    // Whether another event of the request may differ in outcome or source also depends on its call and object.
    const cacheColumn = column === 'outcome' || column === 'source' ? null : column;
    return new RowPredicate(createPreMergePredicate({ ...columnFilter, stages }), cacheColumn);
  });
  return [new RowPredicate(createPreMergePredicate({ stages }), 'call'), ...columnPredicates];
}

/** Returns null if no original event is retained. */
export function createOriginalPredicate({ originals }: Selection): ((text: string) => boolean) | null {
  if (originals === true) return () => true;
  if (originals === false) return null;
  return combineWithOr(originals.flatMap((filter) => createAuditEventPredicate(filter) ?? []));
}

/** True if stages were requested by name, so that each event of a request is a row. */
export function shouldKeepStages({ requests }: Selection): boolean {
  return typeof requests === 'object' && (requests.matching.stages ?? []).length > 0;
}

/** Returns the predicate that a log entry must pass to be retained. Its timestamp may still lack a year or a zone. */
export function createLogRetentionPredicate({ logs, logFilter, extraLogs }: Selection): (entry: LogEntry) => boolean {
  if (extraLogs !== undefined)
    return combineWithOr<LogEntry>([({ extra }) => !extra, ...extraLogs.map(createLogEntryPredicate)]);
  if (logFilter === undefined) return () => logs !== 'none';
  const matches = createLogEntryPredicate(logFilter);
  // The parsers omit `text` from an entry that `createParseOptions` has excluded.
  return logs === 'all' ? (entry) => entry.text !== null && matches(entry) : matches;
}

/** Pushes the log filter down to the parsers where possible, so that the prefilter can skip lines. */
export function createParseOptions(selection: Selection, limits: Limits): ParseOptions {
  const { logs, logFilter, extraLogs } = selection;
  if (logs !== 'all' || logFilter === undefined || extraLogs !== undefined) return { ...selection, limits };
  const literals = getRequiredLiterals(logFilter);
  if (literals !== null && !logFilter.expressions?.some(({ ignoreCase }) => ignoreCase))
    return { ...selection, limits, logs: 'notable', mentions: literals };
  const matchesSource = createSourcePredicate(logFilter);
  return { ...selection, limits, allFrom: memoize((source: Source) => matchesSource({ source }), 1000) };
}

const AUDIT_LOG_PATH_PATTERN = /(?:^|\/)audit_logs\/[^/]+\/[^/]*audit(?:-[\d.T_:-]+Z?)?\.log(?:\.gz)?$/;

/** Returns a predicate that is false if a file's path shows that it has no selected records, so that it is not read. */
export function createFilePredicate({ requests }: Selection): (file: string) => boolean {
  return (file) => requests !== 'none' || !AUDIT_LOG_PATH_PATTERN.test(file.slice(-512));
}
