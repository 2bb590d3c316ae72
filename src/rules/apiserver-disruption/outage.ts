/** One continuous outage: its latency breakdown and its description. */

import type { BadResponse } from '../../cluster/apiservers/bad-responses.ts';
import type { ApiserverLogGap } from '../../cluster/apiservers/log-gaps.ts';
import { isPossibleKubeApiserverLog } from '../../cluster/apiservers/logs.ts';
import type { ApiserverStop } from '../../cluster/apiservers/stops.ts';
import { formatClientName, getRequesterKey } from '../../cluster/clients.ts';
import type { ClusterModel, ResolvedLogEntry } from '../../cluster/cluster-model.ts';
import { isEtcdError } from '../../kubernetes/control-plane.ts';
import { getShortNodeName } from '../../kubernetes/node.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findMostCommon, getItemAt, isNonEmpty, type NonEmpty, uniqueBy } from '../../util/collections.ts';
import { compareStrings, formatDuration, formatList, pluralize, truncateText } from '../../util/format-text.ts';
import {
  getBoundingInterval,
  getIntervalDuration,
  hasDatedStart,
  type Interval,
  type Micros,
} from '../../util/time.ts';
import { sliceByInterval } from '../../util/time-windows.ts';
import { listNotes } from '../messages.ts';

/** An isolated failed etcd call follows any client disconnect. */
const MIN_ETCD_ERROR_COUNT = 3;

interface OutageSymptoms extends Interval {
  responses: BadResponse[];
  logGaps: ApiserverLogGap[];
  stops: ApiserverStop[];
  /** The threshold above which a response counted as slow. */
  slowSeconds: number;
}

export interface Outage extends OutageSymptoms {
  /** The requests of the responses that come from an audit log. */
  requests: RequestRow[];
  nodes: string[];
  slowestLayer: string | null;
  /** The first record that identifies etcd as the cause. */
  etcd: RequestRow | ResolvedLogEntry | null;
}

export function createOutage(cluster: ClusterModel, symptoms: OutageSymptoms): Outage {
  const { responses, logGaps, stops } = symptoms;
  const requests = responses.flatMap(({ record }) => (record.type === 'audit' ? record : []));
  const nodes = new Set([...responses, ...logGaps, ...stops].flatMap(({ node }) => node ?? []));
  const slowestLayer = findSlowestLayer(requests);
  const etcd =
    responses.find((response) => isEtcdError(getResponseError(response)))?.record ??
    requests.find(({ annotations }) => slowestLayer === 'etcd' && annotations.latencies.etcd) ??
    findFailedEtcdCall(cluster, symptoms);
  return { ...symptoms, requests, nodes: [...nodes].sort(compareStrings), slowestLayer, etcd };
}

function getResponseError({ record }: BadResponse): string {
  return record.type === 'audit' ? (record.outcome.message ?? '') : record.message;
}

function findSlowestLayer(requests: readonly RequestRow[]): string | null {
  const totals = new Map<string, Micros>();
  for (const { annotations } of requests) {
    for (const [layer, time] of Object.entries(annotations.latencies))
      totals.set(layer, (totals.get(layer) ?? 0) + time);
  }
  const total = totals.get('total') ?? 0;
  totals.delete('total');
  const [layer, time = 0] = [...totals].sort(([a, x], [b, y]) => y - x || compareStrings(a, b))[0] ?? [];
  // The instrumented layers may not account for most of the latency.
  return layer !== undefined && time >= total / 2 ? layer : null;
}

/** The apiserver logs each etcd call that gets no response. */
function findFailedEtcdCall(cluster: ClusterModel, outage: OutageSymptoms): ResolvedLogEntry | null {
  if (outage.responses.length === 0) return null;
  const calls = sliceByInterval(cluster.getClassifiedLogs('etcd'), ({ time }) => time, outage).filter(
    ({ classification, source }) => classification.step === 'client-error' && isPossibleKubeApiserverLog(source),
  );
  return calls.length >= MIN_ETCD_ERROR_COUNT ? (calls[0] ?? null) : null;
}

const MAX_STATEMENT_COUNT = 3;
const MIN_MEASURABLE_COUNT = 10;
const MAX_ERROR_LENGTH = 200;

interface Statement {
  headline: string;
  sentence: string;
}

export function formatOutageMessages({ coverage }: ClusterModel, outage: Outage) {
  const { responses, logGaps, stops, requests, nodes, slowestLayer, etcd, slowSeconds } = outage;
  const downtimeStatements = [
    ...logGaps.map((gap) => describeLogGap(gap, stops)),
    ...stops.filter((stop) => !logGaps.some((gap) => isOverlapping(gap, stop))).map(describeStop),
  ];
  const failureStatements = isNonEmpty(responses) ? [describeResponses(responses, etcd !== null, slowSeconds)] : [];
  const statements = [...failureStatements, ...downtimeStatements.slice(0, MAX_STATEMENT_COUNT)];
  const { headline, sentence } = getItemAt(statements, 0);
  const isSingleServer = requests.length > 0 && nodes.length === 1 && coverage.kubeApiservers.length > 1;
  const error = findMostCommon(responses, (item) => (item.kind === 'error' && getResponseError(item)) || null);
  return {
    headline,
    summary: `${sentence}.`,
    notes: listNotes(
      ...statements.slice(1).map((statement) => statement.sentence),
      isSingleServer && `only ${formatServerName(nodes[0] ?? null)} was affected`,
      slowestLayer && `most of the time was spent in ${slowestLayer}`,
      error && `the most common error was: ${truncateText(error, MAX_ERROR_LENGTH)}`,
    ),
  };
}

function isOverlapping(gap: ApiserverLogGap, { node, from, to }: ApiserverStop): boolean {
  return gap.node === node && gap.from < to && gap.to > from;
}

export function getOutageHelp({ etcd, slowestLayer, responses, logGaps, stops }: Outage): string {
  if (etcd !== null) return "check etcd's disk latency, leader changes and members at that time";
  if (slowestLayer?.endsWith('webhook'))
    return 'find the slow admission webhook, and lower its `timeoutSeconds` or narrow its rules';
  if (slowestLayer === 'apf-queue-wait')
    return "find the client that saturates the priority level, then reduce its requests or raise the level's nominalConcurrencyShares";
  if (responses.length > 0 && responses.every(({ kind }) => kind === 'unreachable'))
    return "check that the apiserver runs and listens at that address, and the client's route to it";
  if (responses.length + logGaps.length > 0)
    return "check the apiserver's own log, etcd, and the node's memory and CPU at that time";
  return stops.some(({ failures }) => failures.length > 0)
    ? "read the apiserver's last log lines before it exited, and check the node's memory"
    : 'find out what restarted the unit, such as a package update or a configuration tool';
}

function formatServerName(node: string | null): string {
  return node === null ? 'the apiserver' : `the apiserver on ${getShortNodeName(node)}`;
}

/** Returns `''` if `span` is null, has zero length or has no timestamp. */
function formatDurationSuffix(preposition: string, span: Interval | null): string {
  if (span === null || !hasDatedStart(span) || span.from === span.to) return '';
  return ` ${preposition} ${formatDuration(getIntervalDuration(span))}`;
}

function describeResponses(responses: NonEmpty<BadResponse>, isEtcd: boolean, slowSeconds: number): Statement {
  const responsesByKind = Map.groupBy(responses, ({ kind }) => kind);
  const formatCount = (kind: BadResponse['kind'], noun: string, suffix = '') => {
    const { length } = responsesByKind.get(kind) ?? [];
    return length > 0 && `${pluralize(length, noun)}${suffix}`;
  };
  const formatClients = (subset: readonly BadResponse[]) => {
    const actors = [...new Set(subset.map(({ actor }) => actor))];
    const clients = uniqueBy(actors, getRequesterKey);
    return clients.length === 1 ? formatClientName(clients[0]) : pluralize(clients.length, 'client');
  };
  const slowSuffix = ` slower than ${slowSeconds} s`;
  const auditedResponses = responses.filter(({ record }) => record.type === 'audit');
  const serverPhrases = listNotes(
    formatCount('timeout', 'timed-out request'),
    formatCount('trace', 'request', slowSuffix),
  );
  const timeouts = responsesByKind.get('client-timeout');
  const dialErrors = responsesByKind.get('unreachable');
  const logPhrases = listNotes(
    dialErrors &&
      `${formatClients(dialErrors)} logged ${pluralize(dialErrors.length, 'failure')} to connect to the API`,
    timeouts && `${formatClients(timeouts)} logged ${pluralize(timeouts.length, 'API request timeout')}`,
    serverPhrases.length > 0 && `the apiserver logged ${formatList(serverPhrases)}`,
  );
  const auditPhrases = listNotes(formatCount('error', 'server error'), formatCount('slow', 'response', slowSuffix));
  const description =
    auditedResponses.length > 0
      ? `the API returned ${formatList(auditPhrases)} to ${formatClients(auditedResponses)}`
      : logPhrases.join(', and ');
  const span = getBoundingInterval(auditedResponses.length > 0 ? auditedResponses : responses);
  const isUnreachable = dialErrors?.length === responses.length;
  const verbPhrase = isUnreachable
    ? 'could not be reached'
    : responsesByKind.has('error')
      ? 'failed'
      : responsesByKind.has('slow') || (responsesByKind.has('trace') && responsesByKind.size === 1)
        ? 'was slow'
        : 'timed out';
  // A log entry marks only the end of a wait, so a few entries do not show the outage's duration.
  const isMeasured = auditedResponses.length > 0 || responses.length >= MIN_MEASURABLE_COUNT;
  return {
    headline: `the API ${verbPhrase}${isMeasured ? formatDurationSuffix('for', span) : ''}${isEtcd ? ' because of etcd' : ''}`,
    sentence: `${description}${formatDurationSuffix('in', span)}${isEtcd ? "; the apiserver's calls to etcd failed or stalled" : ''}`,
  };
}

function describeLogGap(logGap: ApiserverLogGap, stops: ApiserverStop[]): Statement {
  const stop = stops.find((candidate) => isOverlapping(logGap, candidate));
  // The exit is more informative than the gap, but the audit log measures the duration more accurately.
  if (stop?.shownBy === 'pod') return describeStop({ ...stop, from: logGap.from, to: logGap.to });
  const headline = `${formatServerName(logGap.node)} logged nothing${formatDurationSuffix('for', logGap)}`;
  const suffix = logGap.restarted ? ', then restarted with no sign of a graceful shutdown' : '';
  return { headline, sentence: `${headline}${logGap.othersServed ? ' while others served requests' : ''}${suffix}` };
}

function describeStop(stop: ApiserverStop): Statement {
  const { node, shownBy, failures, requested, killed, restarted } = stop;
  const formatRepeatCount = (count: number) =>
    count > 2 ? ` ${pluralize(count, 'time')}` : count === 2 ? ' twice' : '';
  const statuses = formatList([...new Set(failures)], 3);
  if (shownBy === 'pod') {
    const headline = `${formatServerName(node)} exited with code ${statuses}`;
    return {
      headline: `${headline} and was silent${formatDurationSuffix('for', stop)}`,
      sentence: `${headline} and no sign of a graceful shutdown; it logged nothing${formatDurationSuffix('for', stop)}`,
    };
  }
  const headline =
    failures.length > 0
      ? `${formatServerName(node)} exited${formatRepeatCount(failures.length)} with status ${statuses}`
      : `systemd stopped ${formatServerName(node)}${formatRepeatCount(requested)}`;
  const killSuffix = killed && failures.length === 0 ? ', and had to kill it' : '';
  const suffix = restarted ? `it restarted${formatDurationSuffix('after', stop)}` : 'no later start is logged';
  return { headline, sentence: `${headline}${killSuffix}; ${suffix}` };
}
