import { formatClientName } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import { type ClusterModel, getObjectRows } from '../cluster/cluster-model.ts';
import { getWorkloadIdentity } from '../cluster/identity.ts';
import { type Actor, getInstanceKey } from '../kubernetes/actor.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import type { Target } from '../kubernetes/request.ts';
import { RowGroups } from '../store/table/groups.ts';
import { RequestRow } from '../store/table/row.ts';
import type { RequestTable } from '../store/table/table.ts';
import {
  concatArrays,
  filterMap,
  findMax,
  findMin,
  getLast,
  isNonEmpty,
  memoize,
  type NonEmpty,
  takeHeadAndTail,
} from '../util/collections.ts';
import { formatCount, formatList, pluralize } from '../util/format-text.ts';
import { limitGarbage } from '../util/heap.ts';
import { type Interval, type Micros, SECOND } from '../util/time.ts';
import { filterBusyWindows, findBusiestWindow, splitAtGaps } from '../util/time-windows.ts';
import { sortByLength } from './failure-series.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import { findBusyReadSeries, type ReadSeries, type ReadVerb } from './read-storm/busy-readers.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

/** The rows of one replica's reads that are in a busy window. */
type Storm = NonEmpty<number>;

interface Details {
  /** The first read of each storm, longest storm first. */
  firstReads: NonEmpty<RequestRow>;
  /** The longest storm. */
  main: Interval & { count: number; perSecond: number; paginated: boolean | null };
}

/** An informer lists and watches its target once, or a few times if the first attempt fails. */
const MAX_INFORMER_READ_COUNT = 3;

/** A reflector's maximum backoff between attempts. */
const MAX_RECONNECT_BACKOFF = 60 * SECOND;

export const readStorm = defineRule({
  name: 'read-storm',
  title: 'a client that sends excessive list, watch or get requests',
  needs: ['audit'],
  findsDefects: true,
  thresholds: {
    lists: { default: 60, meaning: 'lists of one resource by one replica in the window' },
    watches: { default: 60, meaning: 'new watches of one resource by one replica in the window' },
    gets: { default: 600, meaning: 'gets of one object by one replica in the window' },
    windowSeconds: { default: 60, meaning: 'length of the sliding window' },
    startupSeconds: {
      default: 15,
      meaning: 'maximum duration of a burst of lists and watches that counts as informer startup',
    },
  },
  chart: { rows: 'actors', counts: 'read' },
  detect(cluster, { lists, watches, gets, windowSeconds, startupSeconds }) {
    const { requests } = cluster;
    const limits = { list: lists, watch: watches, get: gets };
    const window = windowSeconds * SECOND;
    const getTime = createRowTimeGetter(requests);
    const filterBusyRows = (verb: ReadVerb, rows: number[]) => filterBusyWindows(rows, getTime, window, limits[verb]);
    const findRows = createRequestRowLookup(cluster);
    const storms = findBusyReadSeries(requests, window, limits)
      .map((reads) => {
        if (requests.isHuge) limitGarbage();
        if (filterBusyRows(reads.verb, reads.rows).length === 0) return [];
        const redundantRows = filterRedundantReads(requests, reads, window, findRows);
        const runs = splitAtGaps(filterBusyRows(reads.verb, redundantRows), getTime, window);
        const isStartup = (run: Storm) =>
          getTime(getLast(run)) - getTime(run[0]) <= startupSeconds * SECOND &&
          isInformerStartup(requests, run, window, findRows);
        return concatArrays(runs.filter((run) => !isStartup(run)));
      })
      .filter(isNonEmpty)
      .sort(([a], [b]) => a - b);
    const byWorkload = Map.groupBy(storms, ([row]) => getWorkloadIdentity(requests.at(row).actor));
    return Array.from(byWorkload.values(), (stormList) => createDiagnostic(cluster, sortByLength(stormList), window));
  },
  formatMessage,
});

function createRowTimeGetter({ columns }: RequestTable): (row: number) => Micros {
  return (row) => columns.received[row] ?? 0;
}

/** Returns the rows of one replica's requests to `target` with `verb`. */
type RowLookup = (target: Target, actor: Actor, verb: string) => number[];

function createRequestRowLookup({ requests }: ClusterModel): RowLookup {
  const getReplicaKey = memoize(getInstanceKey);
  const getVerbLookup = memoize((verb: string) => {
    const rows = requests.findRowIndexes('call', (call) => call.verb === verb);
    const groups = new RowGroups(requests, 'object', rows);
    const getRows = (target: Target) => getObjectRows(requests, () => groups, target);
    return memoize((target: Target) => Map.groupBy(getRows(target), (row) => getReplicaKey(requests.at(row).actor)));
  });
  return (target, actor, verb) => getVerbLookup(verb)(target).get(getReplicaKey(actor)) ?? [];
}

/** The apiserver reads on behalf of other clients, and the namespace controller lists all that it has to delete. */
const EXEMPT_USERS = new Set(['system:apiserver', 'system:serviceaccount:kube-system:namespace-controller']);

/** Excludes expected reads, and rejected reads, which other rules report. */
function filterRedundantReads(requests: RequestTable, { verb, rows }: ReadSeries, window: Micros, findRows: RowLookup) {
  const servedRows = rows.filter((row) => {
    const { outcome, object, actor } = requests.at(row);
    return object !== null && (outcome.code < 400 || outcome.code === 404) && !EXEMPT_USERS.has(actor.user ?? '');
  });
  if (verb === 'get') return servedRows;
  const byTarget = Map.groupBy(servedRows, (row) => requests.at(row).object);
  const redundantRows = [...byTarget].map(([target, targetRows]) => {
    const { actor, call } = requests.at(targetRows[0]);
    if (target === null || (target.namespace !== '' && findRows(target, actor, 'deletecollection').length > 0))
      return [];
    // A kubelet has an informer for each Secret, and some operators have one for each namespace.
    const mayBeInformer =
      verb === 'watch' || call.paginated || target.name !== '' || findRows(target, actor, 'watch').length > 0;
    return mayBeInformer
      ? filterBusyWindows(targetRows, createRowTimeGetter(requests), window, MAX_INFORMER_READ_COUNT + 1)
      : targetRows;
  });
  return concatArrays(redundantRows).sort((a, b) => a - b);
}

/** An informer starts with a list and a watch, or from client-go 1.35 with one watch that also streams the list. */
function isInformerStartup(requests: RequestTable, run: Storm, window: Micros, findRows: RowLookup): boolean {
  const { actor, call, received } = requests.at(run[0]);
  if (call.verb === 'get') return false;
  if (run.every((row) => requests.at(row).call.initialEvents)) return true;
  const targets = new Set(run.flatMap((row) => requests.at(row).object ?? []));
  const pairedRows = [...targets].flatMap((target) => findRows(target, actor, call.verb === 'list' ? 'watch' : 'list'));
  return pairedRows.filter((row) => Math.abs(requests.at(row).received - received) <= window).length >= run.length / 2;
}

function createDiagnostic(cluster: ClusterModel, stormList: NonEmpty<Storm>, window: Micros): Diagnostic<Details> {
  const { requests } = cluster;
  const getTime = createRowTimeGetter(requests);
  const [mainStorm, ...otherStorms] = stormList;
  const first = requests.at(mainStorm[0]);
  const { verb } = first.call;
  const rows = concatArrays(stormList);
  const objects = [...new Set(filterMap(rows, (row) => requests.at(row).object))];
  const peak = findBusiestWindow(mainStorm, getTime, window);
  const main = {
    from: first.received,
    to: getTime(getLast(mainStorm)),
    count: mainStorm.length,
    perSecond: ((peak.length - 1) * SECOND) / Math.max(getTime(peak.at(-1) ?? 0) - getTime(peak[0] ?? 0), SECOND),
    paginated: verb === 'list' ? mainStorm.every((row) => requests.at(row).call.paginated) : null,
  };
  const end = getInputEndTime(cluster, first);
  const ongoing = stormList.some((storm) => isStillRepeating(storm.slice(-4).map(getTime), end));
  const from = findMin(stormList.map(([row]) => getTime(row)));
  const to = findMax(stormList.map((storm) => getTime(getLast(storm))));
  return {
    severity: 'warning',
    confidence: 'proven',
    objects,
    actors: [...new Set(rows.map((row) => requests.at(row).actor))],
    from,
    to,
    count: rows.length,
    ongoing,
    details: { firstReads: [first, ...otherStorms.map(([row]) => requests.at(row))], main },
    records: stormList.flatMap((series) => takeHeadAndTail(series)).map((row) => requests.at(row)),
    asNote: `${describeReads(first, objects)} ${formatOccurrences(main)}`,
    // Informers list and watch again when their apiserver recovers, and then stop.
    dependencies:
      ongoing || verb === 'get' || to - from > 2 * MAX_RECONNECT_BACKOFF
        ? []
        : [{ kind: 'apiserver', node: first.actor.node, from: from - MAX_RECONNECT_BACKOFF, to: from }],
  };
}

const VERB_PHRASES: Record<string, string> = { list: 'listed', watch: 'opened a watch on', get: 'fetched' };

const HELP_BY_VERB: Record<string, string> = {
  list: "read from an informer's cache, which lists once and then watches, or narrow the list with a selector",
  watch: 'keep one watch open and share it; if the watches end early, look for a proxy or a timeout that closes them',
  get: "watch the object or read it from an informer's cache, or poll less often",
};

function describeReads({ actor, call, object }: RequestRow, objects: readonly ObjectKey[]): string {
  const subject = objects.length === 1 && object ? formatObjectReference(object) : object?.resource;
  return `${formatClientName(actor)} ${VERB_PHRASES[call.verb]} ${subject}`;
}

function formatMessage([{ details, objects, count }]: NonEmpty<Diagnostic<Details>>): Message {
  const [first, ...otherReads] = details.firstReads;
  const { actor, object } = first;
  const { verb } = first.call;
  const { perSecond, paginated } = details.main;
  const isClusterWide = verb !== 'get' && object?.namespace === '' && object.name === '';
  const target =
    verb === 'get' && objects.length === 1 ? 'it' : `${object?.resource}${isClusterWide ? ' cluster-wide' : ''}`;
  const rate = perSecond < 10 ? perSecond.toFixed(1) : formatCount(perSecond);
  const otherText = formatList([...new Set(otherReads.map((read) => `${read.call.verb} ${read.object?.resource}`))], 3);
  return {
    headline: `${describeReads(first, objects)} up to ${rate} times a second`,
    summary: `${formatClientName(actor)} ${VERB_PHRASES[verb]} ${target} ${formatOccurrences(details.main)}, up to ${rate} a second.`,
    facts: { verb, perSecond: Math.round(perSecond * 100) / 100, paginated },
    notes: listNotes(
      paginated === false && 'the lists set no limit, so each response contains every matching object',
      otherText && `it or its replicas made ${pluralize(count - details.main.count, 'more such read')}: ${otherText}`,
    ),
    help: HELP_BY_VERB[verb] ?? '',
    next: ['top', '--by', 'verb,resource', ...(actor.user === null ? [] : ['--user', actor.user])],
  };
}
