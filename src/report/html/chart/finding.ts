/** Selects the content of a finding's chart. */

import type { ResolvedLogEntry } from '../../../cluster/cluster-model.ts';
import type { Election } from '../../../cluster/elections/election.ts';
import { getElections } from '../../../cluster/elections.ts';
import type { SourceRecord } from '../../../cluster/records.ts';
import { formatObjectReference, type ObjectKey } from '../../../kubernetes/object.ts';
import type { Finding } from '../../../kubernetes/report.ts';
import type { RuleChart } from '../../../rules/rule.ts';
import { formatCount, pluralize } from '../../../util/format-text.ts';
import { getBoundingInterval, getIntervalDuration, type Interval, MINUTE, SECOND } from '../../../util/time.ts';
import type { ChartData, Row } from '../data.ts';
import { isOverlapping, padInterval, parseReportInterval } from '../intervals.ts';
import { assembleChart, type ChartComponents } from './assemble.ts';
import {
  createApiserverRow,
  createLifecycleRow,
  createTermsRow,
  createWaitingRows,
  findLockElections,
} from './bands.ts';
import { createConditionRows } from './conditions.ts';
import { createDefaultFocus, findChartFocus, getRuleChartSpec, isLoop, listGapsDuring } from './focus.ts';
import { buildLanes, type RecordGroup } from './lanes.ts';
import { CaptionRegistry } from './marks.ts';
import {
  type ChartRecord,
  compareByTime,
  getChartInterval,
  getChartTime,
  isChartRecord,
  isLogEntry,
  isRequest,
  type RecordFinder,
} from './records.ts';

const MAX_OBJECT_COUNT = 6;
const MAX_LOCK_COUNT = 60;
/** With more locks than this, each lock is drawn as a single row with its own marks. */
const MAX_LOCK_COUNT_WITH_LANES = 2;

interface ChartContent {
  bands: Row[];
  groups: RecordGroup[];
  notes: string[];
}

interface ChartContext {
  finder: RecordFinder;
  cited: ChartRecord[];
  window: Interval;
  captions: CaptionRegistry;
}

/** Draws about `markBudget` marks in addition to `evidence`. Returns null if no record has a timestamp. */
export function buildFindingChart(
  finder: RecordFinder,
  finding: Finding,
  evidence: readonly SourceRecord[],
  markBudget: number,
): ChartData | null {
  const chartSpec = getRuleChartSpec(finding.rule);
  const window = parseReportInterval(finding.firstSeen, finding.lastSeen);
  if (window === null) return null;
  const context = { finder, cited: evidence.filter(isChartRecord), window, captions: new CaptionRegistry() };
  const elections =
    chartSpec.rows === 'terms' || chartSpec.rows === 'waits' ? findRelatedElections(context, finding.objects) : [];
  const isBurst = elections.length > MAX_LOCK_COUNT_WITH_LANES;
  const content = isBurst
    ? buildLossBurstContent(context, elections)
    : buildContent(context, chartSpec, finding.objects, elections);
  const activeInterval = getBoundingInterval([window, ...listGapsDuring(elections, window)]) ?? window;
  const lanes = isBurst ? [] : buildLanes(content.groups, context.cited, padInterval(activeInterval, 0.1, SECOND));
  const { cited, captions } = context;
  const { view, measures } =
    findChartFocus(chartSpec, finding.facts, { cited, lanes, elections, window }) ??
    createDefaultFocus(chartSpec, finding.count, lanes, window);
  const nearbyIntervals = cited
    .map((record) =>
      isRequest(record) ? getChartInterval(record) : { from: getChartTime(record), to: getChartTime(record) },
    )
    .filter((record) => isOverlapping(record, padInterval(window, 1, MINUTE)));
  const visibleRange = getBoundingInterval([window, ...nearbyIntervals]) ?? window;
  const minMargin = getIntervalDuration(visibleRange) === 0 ? 30 * SECOND : 0;
  const fullView = { label: 'Whole finding', ...padInterval(visibleRange, 0.08, minMargin) };
  const views: ChartComponents['views'] = view === null ? [fullView] : [view];
  if (view !== null && getIntervalDuration(fullView) > 1.3 * getIntervalDuration(view)) views.push(fullView);
  if (content.bands.length + lanes.length === 0) return null;
  return assembleChart(finder.cluster, { ...content, lanes, views, measures, captions }, markBudget);
}

function buildContent(
  context: ChartContext,
  { rows, focus }: RuleChart,
  objects: readonly ObjectKey[],
  elections: readonly Election[],
): ChartContent {
  const { finder, cited } = context;
  const bands = elections.flatMap((election) => [
    ...(election.terms.length > 0 ? [createTermsRow(election)] : []),
    ...(rows === 'waits' ? createWaitingRows(election) : []),
  ]);
  if (rows === 'apiservers') bands.push(...finder.cluster.coverage.kubeApiservers.slice(0, 9).map(createApiserverRow));
  if (finder.isExhausted) return { bands, groups: [], notes: ['Only the sample of evidence is drawn.'] };
  const namedObjects = rows === 'actors' || rows === 'apiservers' ? [] : objects.filter(({ name }) => name);
  if (rows === 'conditions' && namedObjects.length > 0) return buildStatusContent(context, namedObjects);
  const isReportedLoop = isLoop(focus) && !cited.some(isRequest);
  const content =
    namedObjects.length === 0
      ? buildPatternContent(context)
      : buildObjectContent(context, namedObjects, { isLock: elections.length > 0, isReportedLoop });
  const records = isReportedLoop ? [] : findSimilarLogEntries(context, namedObjects.length > 0);
  return { ...content, bands: [...bands, ...content.bands], groups: [...content.groups, { topic: null, records }] };
}

/** Returns entries like the cited ones, from the same pods near `window`, except those added with their object. */
function findSimilarLogEntries({ finder, cited, window }: ChartContext, hasObjects: boolean): ResolvedLogEntry[] {
  const getClassificationKey = ({ classification, object }: ResolvedLogEntry) =>
    classification?.kind === 'api-failure'
      ? `${classification.error.reason} ${object?.resource}`
      : classification?.kind;
  const lines = cited.filter(isLogEntry);
  const keys = new Set(lines.map(getClassificationKey));
  const isSimilar = (line: ResolvedLogEntry) => line.classification !== null && keys.has(getClassificationKey(line));
  const nearbyLines = finder.findLogsFromSameSources(lines, padInterval(window, 0.5, MINUTE));
  return nearbyLines.filter((line) => isSimilar(line) && !(hasObjects && line.object !== null));
}

/** A loop that is visible only in logs is charted from just the entries that report a write. */
function buildObjectContent(
  { finder, window, captions }: ChartContext,
  objects: readonly ObjectKey[],
  { isLock, isReportedLoop }: { isLock: boolean; isReportedLoop: boolean },
): ChartContent {
  const visibleObjects = objects.slice(0, MAX_OBJECT_COUNT);
  const isSingleObject = visibleObjects.length === 1;
  const hasUniqueNames = new Set(visibleObjects.map(({ name }) => name)).size === visibleObjects.length;
  const content: ChartContent = { bands: [], groups: [], notes: formatObjectLimitNotes(objects) };
  for (const object of visibleObjects) {
    const requests = finder.findRequestsTo(object);
    captions.computeChanges(requests, window.from);
    const reported = isReportedLoop ? finder.findReportedWrites(object) : null;
    for (const { record, verb } of reported ?? []) captions.drawAsWrite(record, verb);
    const mentions =
      reported?.map(({ record }) => record) ??
      finder.findMentions(object).filter((record) => !isThrottlingEntry(record));
    content.groups.push({
      topic: isSingleObject || isLock ? null : `on ${hasUniqueNames ? object.name : formatObjectReference(object)}`,
      records: [...requests, ...mentions],
    });
    const band = isLock ? null : createLifecycleRow(finder.cluster, object);
    const isRelevant = band?.spans.some(
      (span) => isSingleObject || (span.state !== 'exists' && isOverlapping(span, window)),
    );
    if (band && isRelevant) content.bands.push(band);
  }
  return content;
}

/** Shows conditions above Events. The object's requests are omitted, since most only refresh its status. */
function buildStatusContent({ finder }: ChartContext, objects: readonly ObjectKey[]): ChartContent {
  const visibleObjects = objects.slice(0, MAX_OBJECT_COUNT);
  return {
    bands: visibleObjects.flatMap((object) => createConditionRows(finder.cluster, object, visibleObjects.length > 1)),
    groups: visibleObjects.map((object) => ({
      topic: null,
      records: finder.findMentions(object).filter((record) => !isThrottlingEntry(record)),
    })),
    notes: formatObjectLimitNotes(objects),
  };
}

function formatObjectLimitNotes({ length }: readonly ObjectKey[]): string[] {
  return length > MAX_OBJECT_COUNT
    ? [`The first ${MAX_OBJECT_COUNT} of ${pluralize(length, 'object')} are drawn in full.`]
    : [];
}

/** Busy clients log thousands of throttling entries, which carry no information about the object. */
const isThrottlingEntry = (record: ChartRecord) => isLogEntry(record) && record.classification?.kind === 'throttled';

/** Shows requests similar to the cited ones: by the same actors, on the same resources. */
function buildPatternContent({ finder, cited, window }: ChartContext): ChartContent {
  const requests = cited.filter(isRequest);
  const resources = new Set(requests.map(({ object }) => object?.resource));
  const actorRequests = finder.findRequestsBySameActors(requests, padInterval(window, 1, 5 * MINUTE));
  const records = actorRequests.filter(({ object }) => resources.has(object?.resource));
  return { bands: [], groups: [{ topic: null, records }], notes: [] };
}

/** Returns the elections for the locks in `objects` and, since a lock may be unnamed, for the cited log entries. */
function findRelatedElections({ finder, cited }: ChartContext, objects: readonly ObjectKey[]): Election[] {
  const lockElections = new Set(findLockElections(finder.cluster, objects));
  const lines = new Set<ChartRecord | null>(cited);
  return getElections(finder.cluster).filter(
    (election) =>
      lockElections.has(election) ||
      election.terms.some(({ finalEntry }) => lines.has(finalEntry)) ||
      election.waiting.some((candidate) => candidate.lines.some((line) => lines.has(line))),
  );
}

function buildLossBurstContent({ window, captions }: ChartContext, elections: readonly Election[]): ChartContent {
  const paddedWindow = padInterval(window, 0, SECOND);
  const losses = elections
    .map((election) => {
      const lines = election.terms.flatMap(({ finalEntry }) => finalEntry ?? []).sort(compareByTime);
      const finalEntries = lines.filter(({ time }) => time >= paddedWindow.from && time <= paddedWindow.to).slice(0, 5);
      const since =
        election.gaps.find((gap) => isOverlapping(gap, paddedWindow))?.from ?? finalEntries[0]?.time ?? paddedWindow.to;
      return { election, finalEntries, since };
    })
    .sort((a, b) => a.since - b.since);
  const bands = losses.slice(0, MAX_LOCK_COUNT).map(({ election, finalEntries }) => {
    const row = createTermsRow(election);
    // Omit holder names, which would obscure the gaps with this many rows.
    const spans = row.spans.map((span) => (span.state === 'term' ? { ...span, label: 'held' } : span));
    return { ...row, spans, marks: finalEntries.map((line) => captions.createMark(line)) };
  });
  const note = `The first ${MAX_LOCK_COUNT} of ${formatCount(losses.length)} locks are drawn.`;
  return { bands, groups: [], notes: losses.length > bands.length ? [note] : [] };
}
