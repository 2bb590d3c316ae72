/** Charts the whole input on one time axis, and ranks its busiest actors. */

import type { ClusterModel, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import { getRecordInterval } from '../../cluster/records.ts';
import { getWorkloadKey } from '../../kubernetes/actor.ts';
import type { Report, ReportedChange } from '../../kubernetes/report.ts';
import type { Source } from '../../kubernetes/source.ts';
import type { RequestTable } from '../../store/table/table.ts';
import { getItemAt } from '../../util/collections.ts';
import { compareStrings, formatDuration, pluralize } from '../../util/format-text.ts';
import {
  getBoundingInterval,
  getDatedBoundingInterval,
  getIntervalDuration,
  type Interval,
  type Micros,
  parseTimestamp,
  SECOND,
} from '../../util/time.ts';
import { createApiserverRow } from './chart/bands.ts';
import {
  type BusiestActors,
  type ChartData,
  createRow,
  type FindingCardData,
  type LabelledInterval,
  type Rate,
  type Row,
  type Span,
} from './data.ts';
import { getTimeRange, isOverlapping, padInterval, parseReportInterval, roundUpStep } from './intervals.ts';

const MAX_BUCKET_COUNT = 1500;
const MAX_APISERVER_COUNT = 24;
const MAX_SPAN_COUNT = 60;
const MAX_BUSIEST_ACTOR_COUNT = 8;

/** Excludes the finding rows, which depend on how many findings fit in the size budget. */
export function buildOverviewChart({ changes, findings }: Report, cluster: ClusterModel): ChartData | null {
  const findingsSpan = getBoundingInterval(
    findings.map(({ firstSeen, lastSeen }) => parseReportInterval(firstSeen, lastSeen)),
  );
  const knownSpan = getBoundingInterval([cluster.span, findingsSpan]);
  if (knownSpan === null) return null;
  const plannedChangeRows = createChangeRows(changes, knownSpan);
  // Include changes shortly before the input begins, since they may be the cause.
  const starts = plannedChangeRows.flatMap(({ spans }) => spans.map(({ from }) => from));
  const fullSpan = {
    from: Math.min(knownSpan.from, ...starts.filter((from) => from >= knownSpan.from - getIntervalDuration(knownSpan))),
    to: knownSpan.to,
  };
  const { apiservers, span: auditSpan } = cluster.coverage;
  const logSpan = getDatedBoundingInterval(cluster.streams.map(({ span }) => span));
  const rates = createRateRows(cluster, logSpan);
  const apiserverRows = apiservers.slice(0, MAX_APISERVER_COUNT).map(createApiserverRow);
  const rows = [...plannedChangeRows, ...rates, ...apiserverRows, ...createLogRows(logSpan)];
  const steps = new Set(rates.flatMap(({ rate }) => (rate ? formatDuration(rate.step) : [])));
  const notes =
    steps.size > 0 ? [`Rates are bucketed by ${[...steps].join(' or ')}, and more coarsely when zoomed out.`] : [];
  if (apiservers.length > apiserverRows.length)
    notes.push(`${pluralize(apiservers.length - apiserverRows.length, 'more apiserver')} not drawn.`);
  if (apiserverRows.some(({ spans }) => spans.length > MAX_SPAN_COUNT))
    notes.push('Only the first gaps of each apiserver are drawn.');
  for (const row of apiserverRows) row.spans = row.spans.slice(0, MAX_SPAN_COUNT);
  const extent = padInterval(fullSpan, 0.02, SECOND);
  const views = createViews(extent, auditSpan ?? logSpan, findingsSpan);
  return { extent, views, rows, measures: [], captions: [], notes };
}

/** An old Event can extend the input's time range far beyond its logs. */
function createViews(extent: Interval, logs: Interval | null, findings: Interval | null): LabelledInterval[] {
  const views = [
    logs && { label: 'The logs', ...padInterval(logs, 0.02, SECOND) },
    findings && { label: 'The findings', ...padInterval(findings, 0.05, 30 * SECOND) },
  ].flatMap((view) => (view && getIntervalDuration(view) < 0.7 * getIntervalDuration(extent) ? view : []));
  const opensAtLogs =
    logs !== null && views[0]?.label === 'The logs' && (findings === null || isOverlapping(logs, findings));
  return opensAtLogs ? views : [{ label: 'Everything', ...extent }, ...views];
}

export function createFindingRows(findings: readonly FindingCardData[]): Row[] {
  const dated = findings.flatMap(({ id, rule, severity, interval }) =>
    interval ? { id, rule, severity, interval } : [],
  );
  return [...Map.groupBy(dated, ({ rule }) => rule)].map(([rule, group]) => {
    const spans = group.map(
      ({ id, severity, interval }): Span => ({ ...interval, state: severity, label: '', text: '', finding: id }),
    );
    return createRow(rule, { detail: group.length > 1 ? pluralize(group.length, 'finding') : '', spans });
  });
}

function computeHistogram(span: Interval, times: Iterable<Micros>): Omit<Rate, 'isErrors'> {
  const step = roundUpStep(Math.max(SECOND, getIntervalDuration(span) / MAX_BUCKET_COUNT));
  const from = span.from - (span.from % step);
  const counts = new Uint32Array(Math.floor((span.to - from) / step) + 1);
  for (const time of times) {
    const index = Math.max(0, Math.floor((time - from) / step));
    counts[index] = (counts[index] ?? 0) + 1;
  }
  return { from, step, counts: [...counts] };
}

/** Lookups of missing objects are routine, so a 404 does not count as a failure. */
function findFailedRows(requests: RequestTable): Uint32Array {
  return requests.findRowIndexes('outcome', ({ code }) => code >= 400 && code !== 404);
}

const isErrorLine = ({ level }: ResolvedLogEntry) => level === 'error' || level === 'fatal';

function createRateRows({ requests, coverage, logs, collectedEvents }: ClusterModel, logSpan: Interval | null): Row[] {
  const toRow = (label: string, detail: string, span: Interval | null, times: Iterable<Micros>, isErrors = true) =>
    span ? createRow(label, { detail, rate: { ...computeHistogram(span, times), isErrors } }) : [];
  const received = requests.columns.received.subarray(0, requests.length);
  const failureTimes = Float64Array.from(findFailedRows(requests), (row) => received[row] ?? 0);
  const errorTimes = logs.filter(isErrorLine).flatMap((line) => getRecordInterval(line)?.from ?? []);
  const warnings = collectedEvents.filter(({ eventType }) => eventType === 'Warning');
  const warningTimes = warnings.flatMap((event) => getRecordInterval(event)?.to ?? []);
  return [
    toRow('Requests', '', coverage.span, received, false),
    toRow('Failed requests', '4xx and 5xx, but not 404', coverage.span, failureTimes),
    toRow('Error lines', 'in pod logs', logSpan, errorTimes),
    coverage.span ? [] : toRow('Warning Events', 'when last seen', getTimeRange(warningTimes), warningTimes),
  ].flat();
}

function createLogRows(logSpan: Interval | null): Row[] {
  const text = 'from the first to the last line of any pod log';
  return logSpan === null
    ? []
    : [createRow('Pod logs', { spans: [{ ...logSpan, state: 'covered', label: '', text }] })];
}

export function findBusiestActors({ requests, streams, logs }: ClusterModel): BusiestActors {
  const totalsByKey = new Map<string, BusiestActors['actors'][number]>();
  const getTotals = (key: string, user: string | null, namespace: string | null, pod: string | null) =>
    totalsByKey.getOrInsertComputed(key, () => ({ user, namespace, pod, count: 0, errors: 0 }));
  if (requests.length > 0) {
    const byActor = requests
      .getDistinctValues('actor')
      .map((actor) => getTotals(getWorkloadKey(actor), actor.user, null, null));
    for (const [actor, count] of requests.countBy('actor'))
      getTotals(getWorkloadKey(actor), actor.user, null, null).count += count;
    for (const row of findFailedRows(requests)) getItemAt(byActor, requests.columns.actor[row] ?? 0).errors++;
  } else {
    const getPodTotals = ({ namespace, pod }: Source) => getTotals(`${namespace}/${pod}`, null, namespace, pod);
    for (const { source, lines } of streams) if (source.pod !== null) getPodTotals(source).count += lines;
    for (const line of logs) if (line.source.pod !== null && isErrorLine(line)) getPodTotals(line.source).errors++;
  }
  const sortedTotals = [...totalsByKey].sort(([a, x], [b, y]) => y.count - x.count || compareStrings(a, b));
  const actors = sortedTotals.slice(0, MAX_BUSIEST_ACTOR_COUNT).flatMap(([, actor]) => (actor.count > 0 ? actor : []));
  return { by: requests.length > 0 ? 'requests' : 'lines', actors };
}

const CHANGE_TITLES: Record<ReportedChange['kind'], string> = {
  install: 'Cluster version',
  update: 'Cluster version',
  rollout: 'Rollouts',
  config: 'Configuration edits',
  node: 'Node changes',
  operator: 'Operator installs',
};

const MAX_CHANGE_COUNT = 500;
/** The row limit per change kind. Overlapping changes get separate rows, and any excess shares the last row. */
const MAX_CHANGE_ROW_COUNT = 4;

/** Includes the changes in `visibleRange`, or in an equally long interval before it. */
function createChangeRows(changes: readonly ReportedChange[], visibleRange: Interval): Row[] {
  const spans = changes.flatMap(({ kind, summary, ...times }) => {
    const from = parseTimestamp(times.from ?? '');
    if (from === null) return [];
    const to = parseTimestamp(times.to ?? '') ?? Math.max(from, visibleRange.to);
    const span: Span = { from, to, state: 'change', label: summary, text: summary };
    return isOverlapping(span, { from: visibleRange.from - getIntervalDuration(visibleRange), to: visibleRange.to })
      ? { title: CHANGE_TITLES[kind], span }
      : [];
  });
  return [...Map.groupBy(spans.slice(-MAX_CHANGE_COUNT), ({ title }) => title)].flatMap(([title, group]) =>
    stackSpans(group.map(({ span }) => span)).map((row, index) => createRow(index === 0 ? title : '', { spans: row })),
  );
}

function stackSpans(spans: readonly Span[]): Span[][] {
  const rows: Span[][] = [];
  for (const span of spans) {
    const freeRow = rows.find((row) => (row.at(-1)?.to ?? 0) <= span.from) ?? rows[MAX_CHANGE_ROW_COUNT - 1];
    if (freeRow === undefined) rows.push([span]);
    else freeRow.push(span);
  }
  return rows;
}
