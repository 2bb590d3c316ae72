/** Extracts writes from logs and Events, the only source of writes in a bundle without audit logs. */

import { type Actor, getWorkloadKey, stripGeneratedSuffix, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import type { ClusterEvent } from '../../kubernetes/cluster-event.ts';
import type { ObjectWrite } from '../../kubernetes/log-classification.ts';
import type { LogStream } from '../../kubernetes/log-entry.ts';
import { mentionsObject } from '../../kubernetes/mention.ts';
import { getObjectId, mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import { concatArrays, filterMap, getLast, memoize, type NonEmpty, uniqueBy } from '../../util/collections.ts';
import { sortByKey } from '../../util/sort.ts';
import { type Micros, SECOND } from '../../util/time.ts';
import { getItemTime, sliceByInterval } from '../../util/time-windows.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster, type ResolvedEvent, type ResolvedLogEntry } from '../cluster-model.ts';
import { listOccurrences } from '../events.ts';

export interface ReportedWrite {
  time: Micros;
  verb: ObjectWrite['verb'];
  object: ObjectKey;
  subresource: string;
  actor: Actor;
  fields: string[];
  /**
   * The source: a client's throttling entry, a `line` that is logged only on a write, a `notice` that some programs log
   * even without a write, an Event recorder's entry, or the Event itself.
   */
  via: 'throttled' | 'line' | 'notice' | 'recorder' | 'event';
  /** True if the program writes only when `fields` differ from the values that it set. */
  restores: boolean;
  record: ResolvedLogEntry | ResolvedEvent;
}

/** Returns the deduplicated writes by `getObjectId`, in time order, excluding those logged as failed. */
export const getReportedWrites = memoizePerCluster((cluster) => {
  const sortedWrites = sortByKey([...extractLogWrites(cluster), ...extractEventWrites(cluster)], ({ time }) => time);
  const getCachedObjectId = memoize(getObjectId);
  const groups = [...Map.groupBy(sortedWrites, ({ object }) => getCachedObjectId(object)).values()];
  const writes = concatArrays(
    groups.map((group) => excludeFailedWrites(cluster, deduplicateWrites(fillUnknownActors(group)))),
  );
  return Map.groupBy(writes, ({ object }) => getCachedObjectId(object));
});

function* extractLogWrites(cluster: ClusterModel): Generator<ReportedWrite> {
  for (const record of cluster.getClassifiedLogs('throttled')) {
    const { classification, object, actor, time } = record;
    const { side, method, subresource } = classification;
    if (side !== 'client' || !object?.name || (method !== 'PUT' && method !== 'PATCH')) continue;
    yield { time, verb: 'update', object, subresource, actor, fields: [], via: 'throttled', restores: false, record };
  }
  for (const record of cluster.getClassifiedLogs('write')) {
    const { classification, object, actor, time } = record;
    const via = classification.notice ? 'notice' : 'line';
    const { verb, fields, restores = false } = classification;
    if (object?.name) yield { time, verb, object, subresource: '', actor, fields, via, restores, record };
  }
}

function* extractEventWrites(cluster: ClusterModel): Generator<ReportedWrite> {
  const getReporter = createReporterLookup(cluster);
  // Repeated log entries share one object key and one message string.
  const getParser = memoize((object: ObjectKey) =>
    memoize((reason: string) => memoize((message: string) => parseEventWrite(cluster, { reason, message }, object))),
  );
  for (const event of cluster.events) {
    if (parseWriteReason(event.reason).verb === undefined) continue;
    for (const { time, message, record } of listOccurrences(event)) {
      const write = getParser(event.object)(event.reason)(message);
      if (write === null) continue;
      const { verb, object, subresource, fields } = write;
      const actor = record.type === 'log' ? record.actor : getReporter(record);
      const via = record.type === 'log' ? 'recorder' : 'event';
      yield { time, verb, object, subresource, actor, fields, via, restores: false, record };
    }
  }
}

const VERB_BY_REASON_SUFFIX = new Map<string, ObjectWrite['verb']>([
  ['Created', 'create'],
  ['Updated', 'update'],
  ['Overwritten', 'update'],
  ['Deleted', 'delete'],
]);
const WRITE_REASON_PATTERN = /^(\w{0,80}?)(Created|Updated|Overwritten|Deleted)$/;
/** Matches `Updated ConfigMap/config -n shop` (library-go's format) or `Updated Role shop/reader`. */
const WRITE_MESSAGE_PATTERN =
  /^(?:\(combined from similar events\): )?(?:Created|Updated|Overwritten|Deleted) ([A-Z]\w*)(?:\.([\w.-]*))?([/ ])(?:([a-z\d-]+)\/)?([a-z\d](?:[\w.:-]*\w)?)(?: -n ([a-z\d-]+))?/;
const CHANGED_FIELDS_PATTERN = /caused? by changes in (\S+)/;

const parseWriteReason = memoize((reason: string) => {
  const [, subject = '', suffix = ''] = WRITE_REASON_PATTERN.exec(reason) ?? [];
  return { subject, verb: VERB_BY_REASON_SUFFIX.get(suffix) };
}, 1000);

/** Operators record these Events on themselves, and name the object that they wrote in the message. */
function parseEventWrite(
  cluster: ClusterModel,
  { reason, message }: Pick<ClusterEvent, 'reason' | 'message'>,
  involvedObject: ObjectKey,
): Pick<ReportedWrite, 'verb' | 'object' | 'subresource' | 'fields'> | null {
  const { subject, verb } = parseWriteReason(reason);
  if (verb === undefined) return null;
  const fields = CHANGED_FIELDS_PATTERN.exec(message)?.[1]?.split(',') ?? [];
  const [, type, group = null, separator, namespacePrefix, name = null, namespaceFlag] =
    WRITE_MESSAGE_PATTERN.exec(message) ?? [];
  if (type !== undefined) {
    const namespace = namespacePrefix ?? namespaceFlag ?? (separator === '/' ? '' : null);
    return { verb, subresource: '', fields, object: cluster.getCatalog().resolve({ type, group, namespace, name }) };
  }
  const isAboutSelf = subject === '' || cluster.getCatalog().resolveResource(subject) === involvedObject.resource;
  if (verb !== 'update' || !isAboutSelf || !involvedObject.name) return null;
  return { verb, subresource: '', fields, object: involvedObject };
}

/** Returns a function that finds the pod of an Event's involved or reporting workload. */
function createReporterLookup(cluster: ClusterModel): (event: ResolvedEvent) => Actor {
  const getWorkloadPath = ({ source }: LogStream) => `${source.namespace}/${stripGeneratedSuffix(source.pod ?? '')}`;
  const pods = Map.groupBy(cluster.streams, getWorkloadPath);
  const actors = new Map<string, Actor>();
  return ({ object, reporter }) => {
    const isOperator = object.resource === 'deployments' && !reporter?.endsWith('deployment-controller');
    const key = `${object.namespace}/${isOperator ? object.name : reporter}`;
    return actors.getOrInsertComputed(key, () => {
      const newest = pods.get(key)?.reduce((a, b) => (b.span.to > a.span.to ? b : a));
      return newest === undefined ? UNKNOWN_ACTOR : cluster.getPodActors().getActor(newest.source);
    });
  };
}

/** An Event names no pod, so it is attributed to the only workload, if any, that logs writes to the object. */
function fillUnknownActors(writes: ReportedWrite[]): ReportedWrite[] {
  const actors = filterMap(writes, ({ via, actor }) => (via === 'event' ? null : actor));
  const soleActor = actors.at(-1);
  if (soleActor === undefined || uniqueBy(new Set(actors), getWorkloadKey).length > 1) return writes;
  return writes.map((write) => (write.actor === UNKNOWN_ACTOR ? { ...write, actor: soleActor } : write));
}

/** One write can produce a diff entry, a throttling entry, a recorder entry and an Event. */
function deduplicateWrites(writes: ReportedWrite[]): ReportedWrite[] {
  const reports: NonEmpty<ReportedWrite>[] = [];
  const latestByKey = new Map<string, NonEmpty<ReportedWrite>>();
  const getCachedWorkload = memoize(getWorkloadKey);
  for (const write of writes) {
    const key = `${write.verb} ${write.subresource} ${getCachedWorkload(write.actor)}`;
    const earlier = latestByKey.get(key);
    if (earlier !== undefined && isSameWrite(earlier, write)) {
      earlier.push(write);
    } else {
      const newGroup: NonEmpty<ReportedWrite> = [write];
      reports.push(newGroup);
      latestByKey.set(key, newGroup);
    }
  }
  return reports.map(mergeReports).sort((a, b) => a.time - b.time);
}

function isSameWrite(reports: NonEmpty<ReportedWrite>, { time, via, record }: ReportedWrite): boolean {
  // A throttling entry is logged when the wait ends, and a diff before it begins.
  const wait = record.type === 'log' && record.classification?.kind === 'throttled' ? record.classification.delay : 0;
  return time - wait - reports[0].time <= TIMESTAMP_TOLERANCE && reports.every((report) => report.via !== via);
}

function mergeReports(reports: NonEmpty<ReportedWrite>): ReportedWrite {
  const primaryReport = reports.find(({ via }) => via !== 'notice' && via !== 'event') ?? getLast(reports);
  if (reports.length === 1) return primaryReport;
  const restores = reports.some((report) => report.restores);
  return { ...primaryReport, fields: reports.flatMap(({ fields }) => fields), restores };
}

/** The delay after which a request that times out is reported. */
const MAX_REQUEST_DURATION = 35 * SECOND;

const isFailureEntry = ({ level, classification }: ResolvedLogEntry) =>
  classification?.kind === 'api-failure' ? !classification.echo : level === 'error';

const getErrorsByActor = memoizePerCluster(({ logs }) =>
  Map.groupBy(logs.filter(isFailureEntry), ({ actor }) => actor),
);

/** An entry that precedes its request shows no result, but an error about the object before the next write does. */
function excludeFailedWrites(cluster: ClusterModel, writes: ReportedWrite[]): ReportedWrite[] {
  const [first] = writes;
  const isMentionedIn = memoize((message: string) => first !== undefined && mentionsObject(message, first.object));
  return writes.filter(({ record, via, actor, verb, object, time }, index) => {
    if (via === 'event' || via === 'recorder' || verb === 'delete') return true;
    const errors = getErrorsByActor(cluster).get(actor) ?? [];
    const deadline = Math.min(time + MAX_REQUEST_DURATION, writes[index + 1]?.time ?? Infinity);
    const isAboutObject = (error: ResolvedLogEntry) =>
      error.object?.name ? mayBeSameObject(error.object, object) : isMentionedIn(error.message);
    const laterErrors = sliceByInterval(errors, getItemTime, { from: time, to: deadline });
    return !laterErrors.some((error) => error !== record && isAboutObject(error));
  });
}
