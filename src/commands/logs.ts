import { PodActors } from '../cluster/pods.ts';
import { createUserPredicate, type Filters } from '../filter/findings.ts';
import { isEntryInPeriod, type LogFilter } from '../filter/logs.ts';
import { createLogQuery, FILTER_OPTIONS } from '../filter/options.ts';
import type { Period } from '../filter/period.ts';
import { estimatePeriod } from '../filter/time-filter.ts';
import type { LogEntry } from '../kubernetes/log-entry.ts';
import { createEntryMasker } from '../privacy/mask.ts';
import { type LogQuery, summarizeLogs, toListedEntry } from '../query/logs.ts';
import type { ListedEntry, MessageGroup } from '../query/results.ts';
import { describeUnknownValues } from '../query/suggestions.ts';
import { createListingMemoryGuard } from '../store/memory-guard.ts';
import type { Selection } from '../store/selection.ts';
import type { Store } from '../store/store.ts';
import { getItemAt } from '../util/collections.ts';
import { pluralize } from '../util/format-text.ts';
import { getDatedBoundingInterval } from '../util/time.ts';
import { type Context, defineCommand, paginateRows, renderAsJson } from './command.ts';
import { defineSummaryOptions, getRowLimit, SHOW_SECRETS_OPTION } from './options.ts';
import { loadRecords } from './record-loader.ts';
import { createScope, trimOutliers } from './scope.ts';

/** `pages` holds `count` masked entries. */
type LogListing = { count: number; pages: IteratorObject<ListedEntry[]> };

export const command = defineCommand({
  summary: 'merge pod logs in time order',
  description: "Merges all pods' log lines in time order, and keeps an entry of several lines whole.",
  examples: [
    ['inquest logs --around 09:30:00 --window 5s must-gather.tar.gz', 'The logs of all pods around one time'],
    ['inquest logs --level error --summary must-gather.tar.gz', 'The most frequent errors'],
    ["inquest logs --pod 'etcd-*' --grep 'leader|slow' must-gather.tar.gz", "Search some pods' logs"],
  ],
  options: { showSecrets: SHOW_SECRETS_OPTION, ...defineSummaryOptions('entries'), ...FILTER_OPTIONS.logs },
  async execute(context, options): Promise<LogListing | { entries: number; patterns: number; groups: MessageGroup[] }> {
    const { maskSecrets, observer } = context.privacy;
    const entries = await findLogs(context, createLogQuery(options, context.zone));
    const limit = getRowLimit(options);
    if (options.summary) {
      const groups = summarizeLogs(entries, maskSecrets);
      return maskSecrets({ entries: entries.length, patterns: groups.length, groups: groups.slice(0, limit) });
    }
    const count = Math.min(entries.length, limit);
    if (count < entries.length)
      context.noteAfterOutput(`--limit left out ${pluralize(entries.length - count, 'entry', 'entries')}`);
    const pages = paginateRows(count, (index) => toListedEntry(getItemAt(entries, index)));
    if (options.showSecrets) return { count, pages };
    if (observer !== undefined || options.output === undefined) return { count, pages: pages.map(maskSecrets) };
    // Masking only the fields that are printed is faster.
    const maskEntry = createEntryMasker({ includesMessage: options.output === 'json' });
    return { count, pages: pages.map((page) => page.map(maskEntry)) };
  },
  skipsMasking: true,
  toJson: (result) => ('pages' in result ? { entries: result.pages.toArray().flat() } : result),
  renderers: {
    async text(result, { terminal, listingTerminal }) {
      const { renderLogEntries, renderLogSummary } = await import('../report/logs.ts');
      if ('pages' in result) return result.pages.flatMap(renderLogEntries(listingTerminal));
      return renderLogSummary(terminal)(result);
    },
    async json(result) {
      if (!('pages' in result)) return renderAsJson(result);
      if (result.count === 0) return renderAsJson({ entries: [] });
      return result.pages.flatMap((await import('../report/logs.ts')).createLogJsonRenderer(result.count));
    },
  },
  isStreamed: ({ summary }) => !summary,
});

/** Returns the matching entries in time order. */
async function findLogs(context: Context, query: LogQuery): Promise<LogEntry[]> {
  // A pod's user is known only from its requests and its snapshot.
  const needsUsers = query.users.length > 0;
  // Requests and snapshots also provide the user and node names that a redactor must find in log lines.
  const needsAll = needsUsers || context.privacy.observer !== undefined;
  const selection: Selection = {
    requests: needsAll ? 'all' : 'none',
    originals: false,
    logs: 'all',
    logFilter: toLogFilter(query),
    objects: needsAll,
    mentions: [],
  };
  const onGrowth = createListingMemoryGuard('narrow it with --pod, --level, --grep or a time');
  const store = await loadRecords(context, selection, { onGrowth });
  const span = getDatedBoundingInterval(store.streams.map((stream) => stream.span));
  const scope = createScope(context, store.notes, trimOutliers(store, span), query.times);
  const entries = filterLogEntries(store, query, scope.period);
  if (entries.length > 0) return entries;
  const hints = describeUnknownValues(
    store.streams,
    ['log of a namespace named', query.namespaces, ({ source }) => source.namespace],
    ['log of a pod named', query.pods, ({ source }) => source.pod],
    ['log of a container named', query.containers, ({ source }) => source.container],
    ['log of a node named', query.nodes, ({ source }) => source.node],
  );
  context.reportNoMatch('log entries', scope, hints);
  return entries;
}

/** Returns the part of a query that the workers can apply. */
export function toLogFilter({ times, users: _users, ...filter }: LogQuery): LogFilter {
  return { ...filter, period: estimatePeriod(times) };
}

/** Applies the remaining filters to a store that was read with `toLogFilter`. */
export function filterLogEntries(
  store: Pick<Store, 'requests' | 'snapshots'> & { logs: readonly LogEntry[] },
  filters: Filters,
  period: Period,
): LogEntry[] {
  const entries = store.logs.filter((entry) => isEntryInPeriod(period, entry));
  if (filters.users.length === 0) return entries;
  const pods = new PodActors(store);
  const matchesUser = createUserPredicate(filters);
  return entries.filter(({ source }) => matchesUser(pods.getActor(source)));
}
