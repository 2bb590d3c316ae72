/** Charts every record of one object that matches the filters, including repeats that its timeline aggregates. */

import { getRecordActor } from '../../../cluster/records.ts';
import { overlapsPeriod } from '../../../filter/period.ts';
import { isWriteVerb } from '../../../kubernetes/request.ts';
import type { ObjectTimelineOptions } from '../../../query/timeline/build.ts';
import type { ObjectTimeline } from '../../../query/timeline/types.ts';
import { getBoundingInterval, getIntervalDuration, SECOND } from '../../../util/time.ts';
import { parseIsoTime } from '../../messages/times.ts';
import type { ChartData } from '../data.ts';
import { isOverlapping, padInterval, parseReportInterval } from '../intervals.ts';
import { assembleChart, type ChartComponents } from './assemble.ts';
import { createStatesRow, createTermsRow, findLockElections } from './bands.ts';
import { createConditionRows } from './conditions.ts';
import { findChartFocus, getRuleChartSpec } from './focus.ts';
import { buildLanes } from './lanes.ts';
import { CaptionRegistry } from './marks.ts';
import {
  type ChartRecord,
  getChartInterval,
  getChartTime,
  isChartRecord,
  isRequest,
  type RecordFinder,
} from './records.ts';

const MAX_FOCUSED_FINDING_COUNT = 3;

/** Returns null if the object has no records. */
export function buildTimelineChart(
  finder: RecordFinder,
  timeline: ObjectTimeline,
  options: ObjectTimelineOptions,
  markBudget: number,
): ChartData | null {
  const { object, entries, lifecycle, findings } = timeline;
  const isShown = (record: ChartRecord) =>
    overlapsPeriod(options.period, getChartTime(record), getChartTime(record)) &&
    options.isUser(getRecordActor(record)) &&
    (options.reads || !isRequest(record) || isWriteVerb(record.call.verb));
  const cited = entries.flatMap((entry) => options.citedRecords.get(entry) ?? []).filter(isChartRecord);
  const requests = finder.findRequestsTo(object);
  const records = [...requests, ...finder.findMentions(object)].filter(isShown);
  const window = getBoundingInterval([...cited, ...records].map(getChartInterval));
  if (window === null) return null;

  const captions = new CaptionRegistry();
  captions.computeChanges(requests, window.from);
  const lanes = buildLanes([{ topic: null, records }], cited, window, options.reads);
  const changes = lifecycle.flatMap(({ state, since }) => (since === null ? [] : { state, from: parseIsoTime(since) }));
  const elections = findLockElections(finder.cluster, [object]);
  const bands = [
    createStatesRow(object, changes, finder.cluster.span?.to ?? window.to),
    ...elections.map(createTermsRow),
    ...createConditionRows(finder.cluster, object, false),
  ].filter(({ spans }) => spans.length > 0);
  const focuses = findings.slice(0, MAX_FOCUSED_FINDING_COUNT).flatMap(({ rule, firstSeen, lastSeen }) => {
    const interval = parseReportInterval(firstSeen, lastSeen);
    if (interval === null) return [];
    const overlapping = cited.filter((record) => isOverlapping(getChartInterval(record), interval));
    return findChartFocus(getRuleChartSpec(rule), {}, { cited: overlapping, lanes, elections, window: interval }) ?? [];
  });
  const minMargin = getIntervalDuration(window) === 0 ? SECOND : 0;
  const fullView = { label: 'Whole timeline', ...padInterval(window, 0.04, minMargin) };
  const zoomedViews = focuses.flatMap(({ view }) =>
    view !== null && getIntervalDuration(view) < 0.7 * getIntervalDuration(fullView) ? view : [],
  );
  const views: ChartComponents['views'] = [fullView, ...zoomedViews];
  const measures = focuses.find((focus) => focus.measures.length > 0)?.measures ?? [];
  return assembleChart(finder.cluster, { bands, lanes, views, measures, captions, notes: [] }, markBudget);
}
