/** Finds unexplained gaps in the audit log of one apiserver. */

import type { Request } from '../../kubernetes/request.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { getLast } from '../../util/collections.ts';
import { getBoundingInterval, HOUR, type Interval, MINUTE, type Micros, SECOND } from '../../util/time.ts';
import { splitAtGaps } from '../../util/time-windows.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { type Apiserver, getApiserverGaps, isApiserverSource } from '../coverage.ts';
import { isPossibleKubeApiserverLog } from './logs.ts';

export interface ApiserverLogGap extends Interval {
  node: string;
  /** The apiserver's last request before the gap and its first request after it. */
  boundaryRequests: RequestRow[];
  restarted: boolean;
  othersServed: boolean;
}

/** A graceful shutdown keeps serving for up to about this long. */
const MAX_SHUTDOWN_DURATION = 5 * MINUTE;
/** The window before a gap that is checked for steady traffic, since gaps are normal in a sparse or filtered log. */
const LOOKBACK_DURATION = 5 * MINUTE;
const MIN_PRECEDING_REQUEST_COUNT = 5;
const MIN_STEADY_DURATION = 10 * SECOND;
const MIN_GAP_RATIO = 3;

export function findApiserverLogGaps(cluster: ClusterModel, minDuration: Micros): ApiserverLogGap[] {
  const servers = cluster.coverage.kubeApiservers;
  return servers.flatMap((server) =>
    getApiserverGaps(server, minDuration).flatMap((gap) => {
      const { node } = server;
      const othersServed = servers.some((other) => other !== server && isServingDuring(other, gap, minDuration));
      if (node === null || !isInSingleValidFile(cluster, server, gap)) return [];
      const getRequestsBetween = (from: Micros, to: Micros) => listServerRequests(cluster, server, { from, to });
      const precedingRequests = getRequestsBetween(gap.from - LOOKBACK_DURATION, gap.from);
      if (!hasSteadyTraffic(precedingRequests, gap) || hasShutdownRequest(cluster, node, gap)) return [];
      const lastRequestTime = precedingRequests.at(-1)?.received ?? gap.from;
      const requestsBefore = precedingRequests.filter(({ received }) => received >= lastRequestTime - MINUTE);
      const requestsAfter = getRequestsBetween(gap.from + 1, gap.to + 30 * SECOND);
      const restarted = hasStartedInformers(requestsAfter);
      // If no apiserver logged anything, only a restart distinguishes an outage from missing log data.
      if (!othersServed && !restarted) return [];
      const watches = getRequestsBetween(gap.from - HOUR, gap.from).filter(isEndedWatch);
      // If watches are not logged, a crash cannot be distinguished from a rollout, which is far more likely.
      if (restarted && (watches.length === 0 || hasDrainedWatches(watches, lastRequestTime))) return [];
      if (requestsBefore.some(isShuttingDown) || hasClosedWatches(watches, gap)) return [];
      const boundaryRequests = [...requestsBefore.slice(-1), ...requestsAfter.slice(0, 1)];
      return { ...gap, node, restarted, othersServed, boundaryRequests };
    }),
  );
}

function hasSteadyTraffic(precedingRequests: readonly Request[], { from, to }: Interval): boolean {
  const times = precedingRequests.map(({ received }) => received);
  const run = splitAtGaps(times, (time) => time, (to - from) / MIN_GAP_RATIO).at(-1);
  return run !== undefined && run.length >= MIN_PRECEDING_REQUEST_COUNT && getLast(run) - run[0] >= MIN_STEADY_DURATION;
}

/** True if `server` was active from before the gap to its end, unlike a log that begins where another ends. */
function isServingDuring(server: Apiserver, { from, to }: Interval, minDuration: Micros): boolean {
  const hasGap = getApiserverGaps(server, minDuration).some((gap) => gap.from < to && gap.to > from);
  return server.span.from < from && server.span.to >= from + minDuration && !hasGap;
}

/** A gap between two files indicates an uncollected rotated file, and one in a corrupt file indicates data loss. */
function isInSingleValidFile({ auditLogs, problems }: ClusterModel, server: Apiserver, gap: Interval): boolean {
  return auditLogs.some(({ source, active }) => {
    const span = isApiserverSource(server, source) ? getBoundingInterval(active) : null;
    const containsGap = span !== null && span.from <= gap.from && span.to >= gap.to;
    return containsGap && !problems.some(({ input, file }) => input === source.input && file === source.file);
  });
}

function listServerRequests({ requests }: ClusterModel, server: Apiserver, { from, to }: Interval): RequestRow[] {
  const isServerSource = requests.getDistinctValues('source').map((source) => isApiserverSource(server, source));
  const serverRequests: RequestRow[] = [];
  for (let row = requests.findFirstRowAt(from), end = requests.findFirstRowAt(to + 1); row < end; row++) {
    if (isServerSource[requests.columns.source[row] ?? 0]) serverRequests.push(requests.at(row));
  }
  return serverRequests;
}

const SHUTDOWN_REASON_PATTERN =
  /^(?:Termination|ShutdownInitiated|AfterShutdownDelay|InFlightRequestsDrained|HTTPServerStopped|Killing)/;

export function hasShutdownRequest(cluster: ClusterModel, node: string, gap: Interval): boolean {
  const isInWindow = (time: Micros) => time >= gap.from - MAX_SHUTDOWN_DURATION && time <= gap.from + MINUTE;
  const pod = `kube-apiserver-${node}`;
  const isServerLog = (source: Request['source']) =>
    source.pod === null ? source.node === node : source.pod === pod && isPossibleKubeApiserverLog(source);
  const hasEvent = cluster.events.some(
    ({ object, reason, last }) => object.name === pod && SHUTDOWN_REASON_PATTERN.test(reason) && isInWindow(last),
  );
  const entries = cluster.getClassifiedLogs('shutdown');
  return hasEvent || entries.some(({ source, time }) => isServerLog(source) && isInWindow(time));
}

/** During a graceful shutdown, a server fails `/readyz` while still serving, and finally deletes its Lease. */
function isShuttingDown({ call, outcome, annotations, actor, object }: Request): boolean {
  if (annotations.duringShutdown || (call.path === '/readyz' && outcome.code >= 500)) return true;
  return call.verb === 'delete' && object?.resource === 'leases' && actor.user === 'system:apiserver';
}

const isEndedWatch = ({ call }: Request) => call.verb === 'watch' && call.stage === 'ResponseComplete';

/** A graceful shutdown ends by closing every watch, whereas a crash logs nothing. */
function hasClosedWatches(watches: readonly Request[], gap: Interval): boolean {
  const countEndedWatches = (from: Micros, to: Micros) =>
    watches.filter(({ completed }) => completed > from && completed <= to).length;
  const lastMinuteCount = countEndedWatches(gap.from - MINUTE, gap.from);
  return lastMinuteCount >= 3 && lastMinuteCount > 2 * countEndedWatches(gap.from - 2 * MINUTE, gap.from - MINUTE);
}

/** True if at least 3 watches ended after the server stopped accepting requests, so its process was still running. */
function hasDrainedWatches(watches: readonly Request[], lastRequestTime: Micros): boolean {
  return watches.filter(({ completed }) => completed > lastRequestTime + SECOND).length >= 3;
}

/** A new process first lists resources to fill its informer caches. */
function hasStartedInformers(requestsAfter: readonly Request[]): boolean {
  const lists = requestsAfter.filter(({ actor, call }) => actor.user === 'system:apiserver' && call.verb === 'list');
  return new Set(lists.map(({ object }) => object?.resource)).size >= 5;
}
