/** The HTML page of `timeline`: each object's chart above its timeline rows. */

import type { ClusterModel } from '../../cluster/cluster-model.ts';
import { formatQualifiedReference } from '../../kubernetes/object.ts';
import type { Privacy } from '../../privacy/privacy.ts';
import type { ObjectTimelineOptions } from '../../query/timeline/build.ts';
import type { ObjectTimeline, Timeline, TimelineEntry } from '../../query/timeline/types.ts';
import { pluralize } from '../../util/format-text.ts';
import { getToolVersion } from '../../util/package.ts';
import type { Terminal } from '../terminal/terminal.ts';
import {
  describeChange,
  formatEntryAction,
  formatEntryActor,
  formatEntryDuration,
  formatEntryGap,
  formatRepeats,
  getEntryText,
} from '../timeline/rows.ts';
import { describeTotals, listTimelineAnnotations } from '../timeline/timeline.ts';
import { limitList, renderWithinBudget, truncateStrings } from './budget.ts';
import { RecordFinder } from './chart/records.ts';
import { buildTimelineChart } from './chart/timeline.ts';
import { createCitationFactory } from './citations.ts';
import type { TimelineRow } from './data.ts';
import { renderDocument } from './document.ts';
import { createFixedZoneFormatter, getFixedZone } from './zone.ts';

/** A timeline with its cluster model, for renderers that chart more than its rows. */
export interface TimelineResult {
  timeline: Timeline;
  cluster: ClusterModel;
  timelineOptions: ObjectTimelineOptions;
}

/** Up to `MAX_LISTED_OBJECT_COUNT` objects are listed, and up to `MAX_CHARTED_OBJECT_COUNT` of those get a chart. */
const MAX_LISTED_OBJECT_COUNT = 3000;
const MAX_CHARTED_OBJECT_COUNT = 300;
const ROWS_OMITTED_NOTE = 'Its rows did not fit in this file; run `timeline` for this object alone.';
const MAX_LIST_ITEM_COUNT = 10;

export function renderTimelineHtml(
  { timeline: result, cluster, timelineOptions }: TimelineResult,
  maskSecrets: Privacy['maskSecrets'],
  displayTerminal: Terminal,
): string {
  const zone = getFixedZone(displayTerminal.clock, cluster.span);
  const terminal = { ...displayTerminal, clock: createFixedZoneFormatter(zone) };
  const finder = new RecordFinder(cluster);
  const timelines = result.stories.toSorted((a, b) => getSortRank(a) - getSortRank(b));

  const headingCards = renderWithinBudget(timelines.slice(0, MAX_LISTED_OBJECT_COUNT), [], (timeline) => {
    const text = buildCardText(maskSecrets({ ...timeline, entries: [] }), terminal, timelineOptions.reads);
    return truncateStrings({ ...text, chart: null, truncationNote: ROWS_OMITTED_NOTE });
  });
  const chartedTimelines = timelines.slice(0, Math.min(headingCards.length, MAX_CHARTED_OBJECT_COUNT));
  const fullCards = renderWithinBudget(chartedTimelines, headingCards, (fullTimeline, markBudget) => {
    const timeline = { ...fullTimeline, entries: fullTimeline.entries.slice(0, Math.max(markBudget, 130)) };
    const masked = maskSecrets({ timeline, chart: buildTimelineChart(finder, timeline, timelineOptions, markBudget) });
    const text = buildCardText(masked.timeline, terminal, timelineOptions.reads);
    const omittedCount = fullTimeline.entries.length - timeline.entries.length + (timeline.omitted?.rows ?? 0);
    const truncationNote =
      omittedCount === 0 ? null : `${pluralize(omittedCount, 'row')} omitted; \`-o json --all\` has them all.`;
    return truncateStrings({ ...text, chart: masked.chart, truncationNote });
  });
  const cards = [...fullCards, ...headingCards.slice(fullCards.length)];
  const omittedCount = timelines.length - cards.length;
  return renderDocument({
    page: 'timeline',
    toolVersion: getToolVersion(),
    inputs: truncateStrings(maskSecrets(limitList(cluster.inputs, 3))),
    zone,
    title: (timelines.length === 1 && cards[0]?.title) || pluralize(timelines.length, 'object'),
    timelines: cards,
    truncationNote:
      omittedCount === 0 ? null : `${pluralize(omittedCount, 'more object')} matched; narrow the name to see them.`,
  });
}

/** Sorts objects with findings first, then deleted objects. */
function getSortRank({ findings, deletions }: ObjectTimeline): number {
  return findings.length > 0 ? 0 : deletions.length > 0 ? 1 : 2;
}

function buildCardText(timeline: ObjectTimeline, terminal: Terminal, showsReads: boolean) {
  return {
    title: formatQualifiedReference(timeline.object),
    namespace: timeline.object.namespace || null,
    state: timeline.deletions.length > 0 ? 'deleted' : timeline.state,
    totals: describeTotals(timeline, showsReads),
    findings: timeline.findings
      .slice(0, MAX_LIST_ITEM_COUNT)
      .map(({ severity, rule, summary }) => ({ severity, rule, summary })),
    annotations: listTimelineAnnotations(timeline, terminal),
    rows: buildTimelineRows(timeline.entries, terminal),
  };
}

function buildTimelineRows(entries: readonly TimelineEntry[], terminal: Terminal): TimelineRow[] {
  const createCitation = createCitationFactory(entries);
  let previousState = 'unknown';
  return entries.map((entry) => {
    const { kind, request, state } = entry;
    const isStateChange = state !== previousState && (kind === 'audit' || kind === 'snapshot');
    if (isStateChange) previousState = state;
    return {
      ...createCitation(entry, formatEntryAction(entry)),
      gap: formatEntryGap(entry),
      duration: formatEntryDuration(entry),
      actor: formatEntryActor(entry.actor),
      newState: isStateChange ? state : null,
      isFailure: request !== null && request.code >= 400,
      details: listEntryDetails(entry, terminal),
    };
  });
}

function listEntryDetails(entry: TimelineEntry, terminal: Terminal): string[] {
  const { related, changes } = entry;
  const changeLines = (changes ?? []).map((change) => describeChange(change, false));
  return [
    related && `of ${formatQualifiedReference(related)}`,
    getEntryText(entry),
    formatRepeats(entry, terminal),
    changes?.length === 0 && 'changed nothing',
    ...limitList(changeLines, MAX_LIST_ITEM_COUNT),
  ].flatMap((detail) => detail || []);
}
