import type { ClusterModel } from '../cluster/cluster-model.ts';
import { createEventQuery, FILTER_OPTIONS } from '../filter/options.ts';
import { EMPTY_PERIOD } from '../filter/period.ts';
import { type EventQuery, filterEvents, summarizeEvents, toListedEvent } from '../query/events.ts';
import type { EventGroup, ListedEvent } from '../query/results.ts';
import { describeUnknownObjects, describeUnknownValues } from '../query/suggestions.ts';
import { pluralize } from '../util/format-text.ts';
import { defineCommand, renderAsJson } from './command.ts';
import { ALL_NAMESPACES_OPTION, defineSummaryOptions, getRowLimit } from './options.ts';
import { loadCluster } from './record-loader.ts';
import { createScope } from './scope.ts';

type EventsResult = { events: ListedEvent[] } | { events: number; patterns: number; groups: EventGroup[] };

export const command = defineCommand({
  summary: 'list Events',
  description: 'Lists the Events in the order in which they were last seen.',
  examples: [
    ['inquest events --type Warning --summary must-gather.tar.gz', 'The most frequent warnings'],
    ['inquest events -n shop --last 10m must-gather.tar.gz', 'What happened in a namespace just before collection'],
  ],
  options: { allNamespaces: ALL_NAMESPACES_OPTION, ...defineSummaryOptions('Events'), ...FILTER_OPTIONS.events },
  async execute(context, options): Promise<EventsResult> {
    const query = createEventQuery(options, context.zone);
    // Logs only contribute the input's time range, so entries with a complete timestamp need not be retained.
    const cluster = await loadCluster(context, { requests: 'none', logFilter: { period: EMPTY_PERIOD } });
    const scope = createScope(context, cluster.notes, cluster.span, query.times);
    const events = filterEvents(cluster.collectedEvents, query, scope.period);
    if (events.length === 0) context.reportNoMatch('Events', scope, explainNoEvents(cluster, query));
    const limit = getRowLimit(options);
    if (options.summary) {
      const groups = summarizeEvents(events, context.privacy.maskSecrets);
      return { events: events.length, patterns: groups.length, groups: groups.slice(0, limit) };
    }
    if (limit < events.length) context.noteAfterOutput(`--limit left out ${pluralize(events.length - limit, 'Event')}`);
    return { events: events.slice(0, limit).map(toListedEvent) };
  },
  renderers: {
    async text(result, { terminal, listingTerminal }) {
      const { renderEventSummary, renderEvents } = await import('../report/events.ts');
      return 'groups' in result ? renderEventSummary(terminal)(result) : renderEvents(listingTerminal)(result);
    },
    json: renderAsJson,
  },
});

function explainNoEvents({ collectedEvents: events }: ClusterModel, query: EventQuery): string[] {
  if (events.length === 0) return ['the input has no Events; `kubectl get events -A -o yaml` collects them'];
  const objects = events.map(({ object }) => object);
  return [
    ...describeUnknownObjects(query, objects, 'Event with the '),
    ...describeUnknownValues(
      events,
      ['Event reported by', query.users, ({ reporter }) => reporter],
      ['reason', query.reasons, ({ reason }) => reason],
    ),
  ];
}
