import { type BadResponse, excludeSingleWebhookErrors, findBadResponses } from '../cluster/apiservers/bad-responses.ts';
import { findApiserverLogGaps } from '../cluster/apiservers/log-gaps.ts';
import { findApiserverStops } from '../cluster/apiservers/stops.ts';
import { getRequesterKey } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Dependency, Fault } from '../cluster/dependency.ts';
import type { Actor } from '../kubernetes/actor.ts';
import { createNodeKey } from '../kubernetes/node.ts';
import { findFirstIndex, findMax, findMaxBy, getItemAt, takeHeadAndTail } from '../util/collections.ts';
import { compareStrings, formatDuration, pluralize } from '../util/format-text.ts';
import {
  getBoundingInterval,
  getIntervalDuration,
  hasDatedEnd,
  hasDatedStart,
  type Interval,
  type Micros,
  mergeIntervals,
  SECOND,
  toIso,
} from '../util/time.ts';
import { filterBusyWindows, sliceByInterval, splitAtGaps } from '../util/time-windows.ts';
import { createOutage, formatOutageMessages, getOutageHelp, type Outage } from './apiserver-disruption/outage.ts';
import { type Diagnostic, defineRule } from './rule.ts';

/** The approximate time that a new process needs before it serves requests. */
const STARTUP_DURATION = 15 * SECOND;
/** A client logs a timeout only after it has waited, by default 34 s for a write and 60 s for a read. */
const CLIENT_WAIT_DURATION = 30 * SECOND;

type Thresholds = Record<'actors' | 'timeouts' | 'windowSeconds', number>;

const getStartTime = ({ from }: Interval) => from;

export const apiserverDisruption = defineRule({
  name: 'apiserver-disruption',
  title: 'an apiserver that returns 5xx errors, times out or goes down',
  needs: ['audit', 'logs'],
  thresholds: {
    actors: { default: 3, inExcerpt: 1, meaning: 'actors that get a 5xx or a slow response in the window' },
    timeouts: { default: 10, inExcerpt: 1, meaning: 'requests that the apiserver logs as timed out in the window' },
    windowSeconds: {
      default: 60,
      meaning: 'length of the sliding window, and of the error-free period that ends a disruption',
    },
    slowSeconds: { default: 5, meaning: 'a request that takes longer than this is slow' },
    silentSeconds: { default: 60, meaning: "minimum gap in one apiserver's audit log while others serve requests" },
  },
  chart: { rows: 'apiservers' },
  detect(cluster, thresholds) {
    const { windowSeconds, slowSeconds, silentSeconds } = thresholds;
    const window = windowSeconds * SECOND;
    const responses = selectResponses(findBadResponses(cluster, slowSeconds * SECOND), thresholds);
    const logGaps = findApiserverLogGaps(cluster, silentSeconds * SECOND);
    const stops = findApiserverStops(cluster);

    const spans = mergeIntervals([...responses, ...logGaps, ...stops], window - 1);
    const groupBySpan = <Item extends Interval>(items: Item[]) =>
      Map.groupBy(items, ({ from }) => findFirstIndex(spans.length, (index) => getItemAt(spans, index).to >= from));
    const responsesBySpan = groupBySpan(responses);
    const logGapsBySpan = groupBySpan(logGaps);
    const stopsBySpan = groupBySpan(stops);
    return spans.map(({ from, to }, index) => {
      const parts = { responses: responsesBySpan.get(index) ?? [], logGaps: logGapsBySpan.get(index) ?? [] };
      const outage = createOutage(cluster, { from, to, ...parts, stops: stopsBySpan.get(index) ?? [], slowSeconds });
      return createDiagnostic(cluster, outage, thresholds);
    });
  },
  formatMessage(group, cluster) {
    const [first] = group;
    const longest = findMaxBy(group, getIntervalDuration);
    const message = formatOutageMessages(cluster, longest.details);
    const nodes = [...new Set(group.flatMap(({ details }) => details.nodes))].sort(compareStrings);
    const fields = {
      facts: { nodes, slowestLayer: longest.details.slowestLayer, episodes: group.length },
      help: getOutageHelp(first.details),
      next: getNextCommand(cluster, first.details),
    };
    if (group.length === 1) return { ...message, ...fields };
    const span = formatDuration(getIntervalDuration(getBoundingInterval(group) ?? longest));
    const headline = `the API was disrupted ${pluralize(group.length, 'time')} in ${span}`;
    return {
      ...fields,
      headline,
      summary: `${headline}, for up to ${formatDuration(getIntervalDuration(longest))} at a time.`,
      notes: [`the longest began at ${formatClockTime(longest.from)} UTC: ${message.summary.slice(0, -1)}`],
    };
  },
});

/** Returns the responses that are frequent or widespread enough to show a disruption, in time order. */
function selectResponses(responses: BadResponse[], { actors, timeouts, windowSeconds }: Thresholds): BadResponse[] {
  const window = windowSeconds * SECOND;
  const byIsTimeout = Map.groupBy(responses, ({ kind }) => kind === 'timeout');
  const clientResponses = splitAtGaps(byIsTimeout.get(false) ?? [], getStartTime, window).flatMap((run) =>
    filterMultiActorResponses(excludeSingleWebhookErrors(run), window, actors),
  );
  // The apiserver's own timeouts name no client, so they must be frequent or coincide with other bad responses.
  const serverTimeouts = byIsTimeout.get(true) ?? [];
  const concurrentTimeouts = mergeIntervals(clientResponses, window - 1).flatMap((span) =>
    sliceByInterval(serverTimeouts, getStartTime, span),
  );
  const frequentTimeouts = filterBusyWindows(serverTimeouts, getStartTime, window, timeouts);
  return [...new Set([...clientResponses, ...concurrentTimeouts, ...frequentTimeouts])].sort((a, b) => a.from - b.from);
}

/** Returns the responses that are in a window with at least `minActorCount` distinct actors. */
function filterMultiActorResponses(responses: readonly BadResponse[], window: Micros, minActorCount: number) {
  const clients = new Map<Actor, string>();
  const countByClient = new Map<string, number>();
  const updateCount = ({ actor }: BadResponse, delta: number) => {
    const client = clients.getOrInsertComputed(actor, () => getRequesterKey(actor));
    const count = (countByClient.get(client) ?? 0) + delta;
    if (count === 0) countByClient.delete(client);
    else countByClient.set(client, count);
  };
  const matches: BadResponse[] = [];
  let start = 0;
  let nextIndex = 0;
  for (const [index, response] of responses.entries()) {
    updateCount(response, 1);
    while (response.from - getItemAt(responses, start).from > window) updateCount(getItemAt(responses, start++), -1);
    if (countByClient.size < minActorCount) continue;
    for (nextIndex = Math.max(nextIndex, start); nextIndex <= index; nextIndex++)
      matches.push(getItemAt(responses, nextIndex));
  }
  return matches;
}

function createDiagnostic(cluster: ClusterModel, outage: Outage, usedThresholds: Thresholds): Diagnostic<Outage> {
  const { from, to, responses, logGaps, stops, requests, etcd } = outage;
  const stopRecords = stops.flatMap(({ records }) => takeHeadAndTail(records, 3));
  const lastRecord = responses.at(-1)?.record;
  const isDown = stops.some(({ restarted }) => !restarted);
  const isRequested = responses.length + logGaps.length === 0 && stops.every(({ failures }) => failures.length === 0);
  const mayBeClient = responses.length > 0 && responses.every(({ kind }) => kind === 'unreachable');
  const { headline } = formatOutageMessages(cluster, outage);
  const timeRangeText = `from ${formatClockTime(from)} to ${formatClockTime(to)} UTC`;
  // A symptom can precede the first entry that reports a timeout, so the note explains what the times refer to.
  const note =
    responses[0]?.kind === 'client-timeout'
      ? `${headline}: clients logged the timeouts ${timeRangeText}`
      : `${timeRangeText}, ${headline}`;
  return {
    from,
    to,
    severity: (isRequested && !isDown) || mayBeClient ? 'info' : 'warning',
    confidence: requests.length + stops.length > 0 ? 'proven' : 'likely',
    objects: [],
    actors: [...new Set(responses.map(({ actor }) => actor))],
    count: responses.length || logGaps.length || stops.length,
    ongoing:
      hasDatedEnd(outage) &&
      (isDown || (lastRecord !== undefined && isStillRepeating([to], getInputEndTime(cluster, lastRecord)))),
    details: outage,
    records: [...takeHeadAndTail(responses).map(({ record }) => record), ...stopRecords],
    keyRecords: [
      ...logGaps.slice(0, 3).flatMap(({ boundaryRequests }) => boundaryRequests),
      ...stopRecords.slice(0, 1),
      ...(etcd ? [etcd] : []),
    ],
    // `responses` were already selected with `usedThresholds`.
    meetsThresholds: (thresholds: Thresholds) =>
      thresholds === usedThresholds ||
      logGaps.length + stops.length > 0 ||
      selectResponses(responses, thresholds).length > 0,
    groupInChange: 'change',
    identities: [responses.length > 0 ? 'errors' : logGaps.length > 0 ? 'silence' : 'stop'],
    faults: hasDatedStart(outage) ? createFaults(cluster, outage, note) : [],
    dependencies: hasDatedStart(outage) ? getDependencies(outage) : [],
  };
}

function createFaults({ coverage }: ClusterModel, { responses, logGaps, stops, etcd }: Outage, note: string): Fault[] {
  const byNode = Map.groupBy(responses, ({ node }) => node);
  // An apiserver whose log was not collected uses the same etcd.
  const isEverywhere =
    coverage.kubeApiservers.every(({ node }) => byNode.has(node)) && (etcd !== null || byNode.size > 1);
  const failureSpans = Array.from(byNode, ([node, nodeResponses]) => ({
    node: isEverywhere ? null : node,
    from: nodeResponses[0].from - (nodeResponses[0].kind === 'client-timeout' ? CLIENT_WAIT_DURATION : 0),
    to: findMax(nodeResponses.map(({ to }) => to)),
  }));
  const downtimes = stops.map(({ node, from, to, restarted }) => ({
    node,
    from,
    to: restarted ? to + STARTUP_DURATION : Infinity,
  }));
  const spans = [...failureSpans, ...logGaps, ...downtimes];
  return spans.map(({ node, from, to }) => ({ kind: 'apiserver', node, from, to, note }));
}

function getDependencies({ responses, slowestLayer, nodes, from, to }: Outage): Dependency[] {
  const failureSpan = getBoundingInterval(responses);
  // A slow webhook delays requests regardless of etcd.
  const etcd: Dependency[] =
    failureSpan === null || slowestLayer?.endsWith('webhook') ? [] : [{ kind: 'etcd', ...failureSpan }];
  const [name, ...otherNodes] = nodes;
  if (name === undefined || otherNodes.length > 0) return etcd;
  return [...etcd, { kind: 'object', object: createNodeKey(name), from, to }];
}

function getNextCommand({ streams }: ClusterModel, { from, to, requests, stops }: Outage): string[] {
  if (requests.length > 0) return ['top', '--by', 'user,verb,resource', '--after', toIso(from), '--before', toIso(to)];
  const exit = stops.flatMap(({ records }) => records).find((record) => record.type === 'snapshot');
  if (exit) return ['logs', '--summary', '--pod', exit.object.name, '--around', toIso(from)];
  return streams.length > 0 ? ['logs', '--level', 'error', '--summary', '--around', toIso(from)] : ['sources'];
}

function formatClockTime(time: Micros): string {
  return toIso(time).slice(11, 19);
}
