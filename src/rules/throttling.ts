import { formatClientName, formatClientNames } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClassifiedLogEntry, ClusterModel } from '../cluster/cluster-model.ts';
import { getFailures } from '../cluster/failures.ts';
import { findFlow } from '../cluster/flow-schemas.ts';
import { getWorkloadIdentity } from '../cluster/identity.ts';
import { listRecords } from '../cluster/records.ts';
import {
  filterMap,
  findMax,
  findMaxBy,
  getLast,
  isNonEmpty,
  type NonEmpty,
  sumBy,
  takeHeadAndTail,
} from '../util/collections.ts';
import { formatDuration, pluralize } from '../util/format-text.ts';
import { SECOND, toIso, toSeconds } from '../util/time.ts';
import { filterBusyWindows, getItemTime } from '../util/time-windows.ts';
import {
  type FailureSeries,
  getClientCommand,
  getProgramKey,
  groupIntoSeries,
  sortByLength,
  summarizeFailures,
  toCollectionKeys,
} from './failure-series.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

type ThrottledEntry = ClassifiedLogEntry<'throttled'>;
type RejectionSeries = FailureSeries<'TooManyRequests'>;

interface ServerThrottling {
  side: 'server';
  seriesList: NonEmpty<RejectionSeries>;
  flow: ReturnType<typeof findFlow>;
}

interface ClientThrottling {
  side: 'client';
  waits: NonEmpty<ThrottledEntry>;
  minWaitSeconds: number;
}

type Thresholds = Record<'rejections' | 'windowSeconds' | 'waits' | 'waitSeconds', number>;

const DEFAULT_WAIT_SECONDS = 10;
const MAX_RECOVERY_DURATION = 120 * SECOND;

export const throttling = defineRule({
  name: 'throttling',
  title: '429 Too Many Requests from API Priority and Fairness, or client-side throttling',
  needs: ['audit', 'logs'],
  thresholds: {
    rejections: { default: 20, meaning: '429 responses to one client in the window', inExcerpt: 1 },
    windowSeconds: { default: 60, meaning: 'length of the sliding window' },
    waits: { default: 3, meaning: 'client-side waits of one client above `waitSeconds`', inExcerpt: 1 },
    waitSeconds: {
      default: DEFAULT_WAIT_SECONDS,
      meaning: 'the duration above which a client-side wait counts',
      inExcerpt: 0,
    },
  },
  chart: { rows: 'actors' },
  detect(cluster, thresholds): Diagnostic<ServerThrottling | ClientThrottling>[] {
    const rejectionSeries = groupIntoSeries(getFailures(cluster, 'TooManyRequests'), getProgramKey)
      .map((series) => filterBusyRejections(series, thresholds))
      .filter(isNonEmpty);
    const byLevel = Map.groupBy(rejectionSeries, (series) => findFlow(cluster, series)?.priorityLevel);
    const episodes = [...byLevel.values()].flatMap(groupOverlappingSeries);
    // With a limit of 0, the long waits also get their own diagnostics, so that short waits do not inflate their count.
    const waitLimits = new Set([thresholds.waitSeconds || DEFAULT_WAIT_SECONDS, thresholds.waitSeconds]);
    return [
      ...episodes.map((seriesList) => diagnoseServerThrottling(cluster, sortByLength(seriesList))),
      ...[...waitLimits].flatMap((seconds) => diagnoseClientThrottling(cluster, seconds)),
    ];
  },
  formatMessage: ([diagnostic]) =>
    diagnostic.details.side === 'server'
      ? formatServerMessage(diagnostic.details, diagnostic)
      : formatClientMessage(diagnostic.details, diagnostic),
});

function filterBusyRejections(series: RejectionSeries, { rejections, windowSeconds }: Thresholds) {
  return filterBusyWindows(series, getItemTime, windowSeconds * SECOND, rejections);
}

/** Clients that one priority level rejects at the same time have the same cause. */
function groupOverlappingSeries(seriesList: readonly RejectionSeries[]): NonEmpty<RejectionSeries>[] {
  const episodes: NonEmpty<RejectionSeries>[] = [];
  let end = -Infinity;
  for (const series of seriesList.toSorted((a, b) => a[0].time - b[0].time)) {
    if (series[0].time <= end) episodes.at(-1)?.push(series);
    else episodes.push([series]);
    end = Math.max(end, getLast(series).time);
  }
  return episodes;
}

function countWaits(waits: readonly ThrottledEntry[]): number {
  return sumBy(waits, ({ classification }) => classification.lines ?? 1);
}

const getDelay = ({ classification }: ThrottledEntry) => classification.delay;

function diagnoseServerThrottling(
  cluster: ClusterModel,
  seriesList: NonEmpty<RejectionSeries>,
): Diagnostic<ServerThrottling> {
  const summary = summarizeFailures(cluster, seriesList);
  const flow = findFlow(cluster, seriesList[0]);
  // An outage explains throttling only if that ends soon after it.
  const time = Math.max(summary.from, summary.to - MAX_RECOVERY_DURATION);
  const node = seriesList[0][0].request?.source.node ?? null;
  return {
    ...summary,
    // A rate limit delays whichever request comes next, so object names are dropped.
    objects: toCollectionKeys(summary.objects),
    severity: 'warning',
    confidence: 'proven',
    details: { side: 'server', seriesList, flow },
    meetsThresholds: (values: Thresholds) =>
      seriesList.some((series) => filterBusyRejections(series, values).length > 0),
    keyRecords: listRecords(...summary.keyRecords, flow?.snapshot),
    identities: seriesList.map(([{ actor }]) => `server ${getWorkloadIdentity(actor)}`),
    // Stalled requests hold their seats, so all clients are rejected. A single client has filled its own level.
    dependencies: seriesList.length > 1 ? [{ kind: 'apiserver', node, from: time, to: time }] : [],
  };
}

function diagnoseClientThrottling(cluster: ClusterModel, minWaitSeconds: number): Diagnostic<ClientThrottling>[] {
  const longWaits = cluster
    .getClassifiedLogs('throttled')
    .filter(({ classification: { side, delay } }) => side === 'client' && delay > minWaitSeconds * SECOND);
  return Array.from(Map.groupBy(longWaits, ({ actor }) => getProgramKey(actor)).values(), (waits) => ({
    severity: 'warning',
    confidence: 'proven',
    objects: toCollectionKeys(waits.map(({ object }) => object)),
    actors: [...new Set(waits.map(({ actor }) => actor))],
    from: waits[0].time,
    to: getLast(waits).time,
    count: countWaits(waits),
    ongoing: isStillRepeating(waits.map(getItemTime), getInputEndTime(cluster, getLast(waits))),
    details: { side: 'client', waits, minWaitSeconds },
    meetsThresholds: (values: Thresholds) => values.waitSeconds === minWaitSeconds && countWaits(waits) >= values.waits,
    records: takeHeadAndTail(waits),
    keyRecords: [findMaxBy(waits, getDelay)],
    identities: [`client ${getWorkloadIdentity(waits[0].actor)}`],
  }));
}

function formatServerMessage({ side, seriesList, flow }: ServerThrottling, diagnostic: Diagnostic): Message {
  const [{ actor, request }] = seriesList[0];
  const clients = formatClientNames(seriesList.map(([first]) => first.actor));
  const lines = seriesList.flat().flatMap((failure) => failure.lines);
  const delays = filterMap(lines, ({ classification }) =>
    classification?.kind === 'throttled' ? classification.delay : null,
  );
  const { priorityLevel = null, flowSchema = null } = flow ?? {};
  // A client retries a 429 up to ten times before it logs an error.
  const isLowerBound = diagnostic.count > 1 && seriesList.flat().some((failure) => failure.request === null);
  const periodFlags = ['--after', toIso(diagnostic.from), '--before', toIso(diagnostic.to + SECOND)];
  return {
    headline: `the apiserver throttled ${clients}${flow ? ` in priority level ${priorityLevel}` : ''}`,
    summary: `the apiserver returned 429 Too Many Requests to ${clients} ${isLowerBound ? 'at least ' : ''}${formatOccurrences(diagnostic)}.`,
    facts: { side, longestSeconds: delays.length === 0 ? null : toSeconds(findMax(delays)), priorityLevel, flowSchema },
    notes: listNotes(
      flow && `FlowSchema ${flowSchema} puts ${formatClientName(actor)}'s requests in priority level ${priorityLevel}`,
    ),
    help: flow
      ? `reduce the requests that fill priority level ${priorityLevel}, or give it more shares or a queue`
      : 'find out who fills the priority level, then reduce those requests or give this client a FlowSchema of its own',
    next: request ? ['top', '--by', 'user,verb,resource', ...periodFlags] : getClientCommand(seriesList[0]),
  };
}

function formatClientMessage({ side, waits, minWaitSeconds }: ClientThrottling, { count, to }: Diagnostic): Message {
  const { pod } = getLast(waits).source;
  const maxDelay = findMax(waits.map(getDelay));
  const description = `${formatClientName(waits[0].actor)}'s client-side throttling delayed ${pluralize(count, 'request')}`;
  const thresholdText = minWaitSeconds > 0 ? ` by more than ${minWaitSeconds} s` : '';
  return {
    headline: `${description} by ${waits.length > 1 ? 'up to ' : ''}${formatDuration(maxDelay)}`,
    summary: `${description}${waits.length > 1 ? `${thresholdText}, the longest` : ''} by ${formatDuration(maxDelay)}.`,
    facts: { side, longestSeconds: toSeconds(maxDelay) },
    notes: ['client-go logs only some of its waits, so there were probably more'],
    help: "make fewer requests, for example by reading from an informer's cache, or raise the client's QPS and burst",
    next: ['logs', ...(pod ? ['--pod', pod] : []), '--around', toIso(to)],
  };
}
