import { buildClusterModel } from '../cluster/build.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { computeCoverage } from '../engine/coverage.ts';
import { createObjectPredicate, createUserPredicate, type Filters, hasAnyFilter } from '../filter/findings.ts';
import { createFilters, defineFilterOptions } from '../filter/options.ts';
import { overlapsPeriod, type Period } from '../filter/period.ts';
import type { Sources } from '../query/results.ts';
import { summarizeSources } from '../query/sources.ts';
import { RULES } from '../rules/registry.ts';
import { ANALYSIS_SELECTION, type Selection } from '../store/selection.ts';
import { findMatchingRows } from '../store/table/find-rows.ts';
import { defineCommand, renderAsJson } from './command.ts';
import { filterLogEntries, toLogFilter } from './logs.ts';
import { defineCliFlag } from './options.ts';
import { loadRecords } from './record-loader.ts';
import { createScope } from './scope.ts';

export const command = defineCommand({
  summary: 'list what the inputs contain and what is missing',
  description: 'Lists the contents and time ranges of the inputs. With filters, it also counts what they select.',
  examples: [
    ['inquest sources must-gather.tar.gz', 'What was collected, and what is corrupt'],
    ['inquest sources --around 09:30 --window 5m must-gather.tar.gz', 'Is there any evidence of that time?'],
  ],
  options: {
    all: defineCliFlag('--all', 'list every namespace, gap and skipped file'),
    ...defineFilterOptions({
      namespace: 'the namespace of the object, or of the pod that logged',
      resource: "the object's type",
      name: "the object's name",
      user: 'who made the request, or runs the pod',
    }),
  },
  async execute(context, options) {
    const filters = createFilters(options, context.zone);
    const isFiltered = hasAnyFilter(filters);
    const selection: Selection = isFiltered
      ? { ...ANALYSIS_SELECTION, logs: 'all', logFilter: toLogFilter(filters) }
      : ANALYSIS_SELECTION;
    const cluster = buildClusterModel(await loadRecords(context, selection));
    // The `sources` output already lists the assumptions about the input.
    const scope = createScope(context, [], cluster.span, filters.times);
    const matching = isFiltered ? countMatching(cluster, filters, scope.period) : null;
    if (matching !== null && Object.values(matching).every((count) => count === 0))
      context.reportNoMatch('requests, log entries or Events', scope);
    return summarizeSources(cluster, computeCoverage(cluster, RULES), matching);
  },
  renderers: {
    text: async (sources, { terminal }, { all = false }) =>
      (await import('../report/sources.ts')).renderSources(terminal, all)(sources),
    json: renderAsJson,
  },
  formatsListingProblems: ['text', 'json'],
});

function countMatching(cluster: ClusterModel, filters: Filters, period: Period): Sources['matching'] {
  const { times: _times, ...nameFilters } = filters;
  const requests = findMatchingRows(cluster.requests, { ...nameFilters, period }).length;
  const matchesObject = createObjectPredicate(filters);
  const events = cluster.collectedEvents.filter(
    (event) => matchesObject(event.object) && overlapsPeriod(period, event.first, event.last),
  );
  const logEntries = filterLogEntries({ ...cluster, logs: cluster.allLogs }, filters, period).length;
  return { requests, logEntries, events: createUserPredicate(filters)({ user: null }) ? events.length : 0 };
}
