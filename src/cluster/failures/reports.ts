/** Extracts failure reports from log entries and Events. */
import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { parseApiError } from '../../kubernetes/api-error.ts';
import type { ApiError } from '../../kubernetes/api-errors/types.ts';
import type { ClusterEvent } from '../../kubernetes/cluster-event.ts';
import type { LogClassification } from '../../kubernetes/log-classification.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { isStatusQuote } from '../../kubernetes/status-quote.ts';
import { filterMap, getOnlyItem, uniqueBy } from '../../util/collections.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedEvent, type ResolvedLogEntry } from '../cluster-model.ts';
import { getFailureTopic } from './failure.ts';

/** A failure as reported by one log entry or Event. */
export interface Report<Record = ResolvedLogEntry | ResolvedEvent> {
  record: Record;
  actor: Actor;
  object: ObjectKey | null;
  error: ApiError;
  message: string;
  /** True if the record only quotes the error from a status or a summary. */
  echo: boolean;
}

/** Returns the reports in time order. An echo is included at most if its error has no other report. */
export const getFailureReports = memoizePerCluster((cluster) => {
  const clients = new Map<string, Actor>();
  const getClientActor = (userAgent: string | null, ip: string | null = null) =>
    userAgent === null && ip === null
      ? UNKNOWN_ACTOR
      : clients.getOrInsertComputed(`${ip} ${userAgent}`, () => ({ ...UNKNOWN_ACTOR, userAgent, ip }));
  // Repeated entries share one classification object.
  const eventContentCache = new Map<LogClassification, ReportContent | null>();
  const lines = filterMap(cluster.logs, (record) => {
    const { classification } = record;
    const report =
      classification?.kind === 'event'
        ? eventContentCache.getOrInsertComputed(classification, () => parseLogReport(cluster, record))
        : parseLogReport(cluster, record);
    if (report === null) return null;
    const servedTo = classification?.kind === 'api-failure' ? classification.servedTo : undefined;
    return createReport(record, servedTo ? getClientActor(servedTo.userAgent, servedTo.ip) : record.actor, report);
  });
  const events = filterMap(cluster.collectedEvents, (record) => {
    const report = parseEventReport(cluster, record, record.object);
    return report && createReport(record, getClientActor(record.reporter), report);
  });
  const reports: Report[] = [...lines, ...events];
  fillNamespaces(cluster, reports);
  const retainedEchoes = new Set(cluster.ignoresRoutineErrors ? [] : findEchoesWithoutOriginal(reports));
  const isIncluded = (report: Report) => !report.echo || retainedEchoes.has(report);
  return { lines: lines.filter(isIncluded), events: events.filter(isIncluded) };
});

function findEchoesWithoutOriginal(reports: readonly Report[]): Report[] {
  const originalReasons = new Set(reports.filter(({ echo }) => !echo).map(({ error }) => error.reason));
  const echoes = reports.filter(({ error }) => !originalReasons.has(error.reason));
  return uniqueBy(echoes, (echo) => `${echo.error.reason} ${getFailureTopic(echo)}`);
}

type ReportContent = Omit<Report, 'record' | 'actor'>;

/** Fields are listed explicitly, since a spread is several times slower. */
function createReport<R>(record: R, actor: Actor, { object, error, message, echo }: ReportContent): Report<R> {
  return { record, actor, object, error, message, echo };
}

function parseLogReport(cluster: ClusterModel, entry: ResolvedLogEntry): ReportContent | null {
  const { classification, object, message } = entry;
  if (classification?.kind === 'api-failure')
    return { object, message, error: classification.error, echo: classification.echo };
  if (classification?.kind === 'event') return object && parseEventReport(cluster, classification.event, object);
  if (classification?.kind !== 'throttled' || classification.side !== 'server') return null;
  const { subresource, flowSchema } = classification;
  const error: ApiError =
    subresource === 'eviction'
      ? { reason: 'EvictionRefused' }
      : { reason: 'TooManyRequests', ...(flowSchema && { flowSchema }) };
  return { object, message, error, echo: false };
}

const LIBRARY_GO_NAMESPACE_PATTERN = /^Failed to \w+ \S+ -n ([a-z\d-]+): /;

function parseEventReport(
  cluster: ClusterModel,
  { eventType, reason, message }: Pick<ClusterEvent, 'eventType' | 'reason' | 'message'>,
  involvedObject: ObjectKey,
): ReportContent | null {
  const echo = eventType !== 'Warning' || isStatusQuote(reason) || reason === 'Unhealthy';
  if (echo && cluster.ignoresRoutineErrors) return null;
  // Later lines may quote another program's log, so the error must start in the first line.
  const [firstLine = ''] = message.split('\n', 1);
  const firstLineError = parseApiError(firstLine);
  if (firstLineError === null) return null;
  const { error, object: namedObject } = (firstLine !== message && parseApiError(message)) || firstLineError;
  // A workload's controller creates pods, in the workload's own namespace.
  const createsPods = reason === 'FailedCreate' && involvedObject.resource !== 'cronjobs';
  const mention = namedObject ?? (createsPods ? { type: 'pods', group: '', namespace: null, name: '' } : null);
  const fallbackNamespace =
    createsPods || mention?.name === involvedObject.name ? involvedObject.namespace || null : null;
  const namespace = mention?.namespace ?? LIBRARY_GO_NAMESPACE_PATTERN.exec(message)?.[1] ?? fallbackNamespace;
  return { error, echo, message, object: mention && cluster.getCatalog().resolve({ ...mention, namespace }) };
}

/** Errors omit the namespace, so it is taken from another report or from the pod's log entry about the write. */
function fillNamespaces(cluster: ClusterModel, reports: readonly Report[]): void {
  const withoutNamespace = reports.filter(({ object }) => object?.name && object.namespace === null);
  if (withoutNamespace.length === 0) return;
  const getNameKey = ({ object }: Pick<Report, 'object'>) => `${object?.resource}/${object?.name}`;
  const withNamespace = [...reports, ...cluster.getClassifiedLogs('write')].filter(({ object }) => object?.namespace);
  const byName = Map.groupBy(withNamespace, getNameKey);
  for (const [name, sameNameReports] of Map.groupBy(withoutNamespace, getNameKey)) {
    const candidates = uniqueBy(byName.get(name) ?? [], ({ object, actor }) => `${object?.namespace} ${actor.pod}`);
    for (const report of sameNameReports) {
      const ownCandidates = candidates.filter(({ actor }) => actor === report.actor);
      const namespaces = (ownCandidates.length > 0 ? ownCandidates : candidates).map(({ object }) => object?.namespace);
      const namespace = getOnlyItem(new Set(namespaces));
      if (report.object && namespace) report.object = { ...report.object, namespace };
    }
  }
}
