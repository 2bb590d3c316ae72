/** One clause of a user-defined check: the filters of a query command, and the records that match them. */

import { createContext, Script } from 'node:vm';
import { getAgeOrigin } from '../../cluster/clock.ts';
import {
  type ClusterModel,
  memoizePerCluster,
  type ResolvedEvent,
  type ResolvedLogEntry,
} from '../../cluster/cluster-model.ts';
import type { SourceRecord } from '../../cluster/records.ts';
import type { EventFilter } from '../../filter/event.ts';
import { createUserPredicate } from '../../filter/findings.ts';
import { createLogEntryPredicate, getEntryText, isEntryInPeriod, type LogFilter } from '../../filter/logs.ts';
import { parseOptions } from '../../filter/option-table.ts';
import {
  createEventQuery,
  createLogQuery,
  createObjectQuery,
  createRequestQuery,
  FILTER_OPTIONS,
} from '../../filter/options.ts';
import type { RequestFilter } from '../../filter/requests.ts';
import { createResourcePredicate } from '../../filter/resources.ts';
import { resolvePeriod, type TimeFilter } from '../../filter/time-filter.ts';
import { type Actor, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { formatResourceType, type ObjectKey } from '../../kubernetes/object.ts';
import type { EvidenceType } from '../../kubernetes/report.ts';
import type { Request } from '../../kubernetes/request.ts';
import { filterEvents } from '../../query/events.ts';
import { filterSnapshots, findMatchingCondition } from '../../query/objects.ts';
import { findMatchingRows } from '../../store/table/find-rows.ts';
import { RowGroups } from '../../store/table/groups.ts';
import { InquestError } from '../../util/errors.ts';
import type { Interval, Micros } from '../../util/time.ts';

/** A record that matches a clause's filters. An Event can represent several occurrences. */
export interface Match extends Interval {
  count: number;
  record: SourceRecord;
  object: ObjectKey | null;
  actor: Actor;
  /** Set for an Event, whose `actor` is the pod that it refers to. */
  reporter?: string | null;
}

export interface Matcher {
  needs: EvidenceType;
  /** Singular noun for the counted records. */
  noun: string;
  /** Returns the matches in time order. `checkName` is used in error messages. */
  findMatches(cluster: ClusterModel, checkName: string): Match[];
  /** `logs` and `originals` select the records to retain in addition to those that the built-in rules need. */
  logs?: LogFilter;
  originals?: EventFilter;
}

type RawFilters = Readonly<Record<string, unknown>>;

export const CLAUSE_KINDS = ['requests', 'logs', 'events', 'objects'] as const;

export type ClauseKind = (typeof CLAUSE_KINDS)[number];

/** Each factory throws `InquestError` for filters that the corresponding command would reject. */
export const MATCHERS: Record<ClauseKind, (rawFilters: RawFilters) => Matcher> = {
  requests: createRequestMatcher,
  logs: createLogMatcher,
  events: createEventMatcher,
  objects: createObjectMatcher,
};

const resolveClausePeriod = (times: TimeFilter, { span }: ClusterModel) => resolvePeriod(times, span).period;

/** Returns request rows grouped by object type, so that each check need not scan every request. */
const getRowsByType = memoizePerCluster(({ requests: table }) => {
  const groups = new RowGroups(table, 'object');
  const entries = groups.ids.map((id) => ({ id, object: table.dictionaries.object.at(id) }));
  const byType = Map.groupBy(entries, ({ object }) => object && formatResourceType(object));
  return Array.from(byType.values(), (sameType) => {
    const rows = new Uint32Array(sameType.reduce((sum, { id }) => sum + groups.getSize(id), 0));
    let offset = 0;
    for (const { id } of sameType) rows.set(groups.getRows(id), (offset += groups.getSize(id)) - groups.getSize(id));
    return { object: sameType[0].object, rows: rows.sort() };
  });
});

/** Returns the only rows that the filter can match if it selects at most one type; otherwise undefined. */
function findCandidateRows(cluster: ClusterModel, { resources = [] }: RequestFilter): Uint32Array | undefined {
  // Non-resource requests are matched by path, which a wildcard or an exclusion can match.
  if (resources.length === 0 || resources.some((type) => /^[-/]|\*/.test(type))) return undefined;
  const matchesType = createResourcePredicate(resources);
  const types = getRowsByType(cluster).filter(({ object }) => object !== null && matchesType(object));
  return types.length > 1 ? undefined : (types[0]?.rows ?? new Uint32Array());
}

function toSingleMatch(record: Request | ResolvedLogEntry, time: Micros): Match {
  return { from: time, to: time, count: 1, record, object: record.object, actor: record.actor };
}

function createRequestMatcher(rawFilters: RawFilters): Matcher {
  const { filter, times } = createRequestQuery(parseOptions(FILTER_OPTIONS.requests, rawFilters), null);
  return {
    needs: 'audit',
    noun: 'request',
    originals: filter,
    findMatches(cluster) {
      const period = resolveClausePeriod(times, cluster);
      const rows = findMatchingRows(cluster.requests, { ...filter, period }, findCandidateRows(cluster, filter));
      return cluster.requests.getRequests(rows).map((record) => toSingleMatch(record, record.received));
    },
  };
}

function createLogMatcher(rawFilters: RawFilters): Matcher {
  const query = createLogQuery(parseOptions(FILTER_OPTIONS.logs, rawFilters), null);
  const { times, expressions, ...filter } = query;
  const [matchesFilter, matchesUser] = [createLogEntryPredicate(filter), createUserPredicate(query)];
  return {
    needs: 'logs',
    noun: 'log line',
    logs: { ...filter, expressions },
    findMatches(cluster, checkName) {
      const period = resolveClausePeriod(times, cluster);
      const entries = cluster.allLogs.filter(
        (entry) => matchesFilter(entry) && isEntryInPeriod(period, entry) && matchesUser(entry.actor),
      );
      const isMatch = (entry: ResolvedLogEntry) =>
        expressions.some((expression) => expression.test(getEntryText(entry)));
      const matches =
        expressions.length === 0 ? entries : filterWithTimeout(checkName, entries, (batch) => batch.filter(isMatch));
      return matches.map((record) => toSingleMatch(record, record.time));
    },
  };
}

function createEventMatcher(rawFilters: RawFilters): Matcher {
  const query = createEventQuery(parseOptions(FILTER_OPTIONS.events, rawFilters), null);
  return {
    needs: 'events',
    noun: 'Event',
    findMatches(cluster, checkName) {
      const period = resolveClausePeriod(query.times, cluster);
      const select = (batch: ResolvedEvent[]) => filterEvents(batch, query, period);
      const events = filterWithTimeout(checkName, cluster.collectedEvents, select).sort((a, b) => a.last - b.last);
      return events.map((record) => {
        const { first, last, count, object, reporter } = record;
        return { from: first, to: last, count, record, object, actor: toPodActor(object), reporter };
      });
    },
  };
}

function createObjectMatcher(rawFilters: RawFilters): Matcher {
  const query = createObjectQuery(parseOptions(FILTER_OPTIONS.objects, rawFilters), null);
  return {
    needs: 'snapshots',
    noun: 'object',
    findMatches: (cluster) =>
      filterSnapshots(cluster, query, resolveClausePeriod(query.times, cluster)).map((snapshot) => {
        const now = getAgeOrigin(cluster);
        const condition = findMatchingCondition(snapshot, query);
        const text = condition && [`${condition.type}=${condition.status}`, condition.message ?? []].flat().join(': ');
        const record = text ? { ...snapshot, cited: { time: condition.since, text } } : snapshot;
        return { from: now, to: now, count: 1, record, object: snapshot.object, actor: toPodActor(snapshot.object) };
      }),
  };
}

function toPodActor({ resource, namespace, name }: ObjectKey): Actor {
  return resource === 'pods' ? { ...UNKNOWN_ACTOR, namespace, pod: name } : UNKNOWN_ACTOR;
}

const BATCH_SIZE = 20_000;
const TIMEOUT_SECONDS = 3;

const runner = { script: new Script('run()'), context: createContext({}) };

/** Runs `select`, which applies a user's regex, on batches. Only a `vm` timeout interrupts backtracking. */
function filterWithTimeout<Item>(checkName: string, items: readonly Item[], select: (batch: Item[]) => Item[]): Item[] {
  const selected: Item[][] = [];
  for (let start = 0; start < items.length; start += BATCH_SIZE) {
    runner.context.run = () => selected.push(select(items.slice(start, start + BATCH_SIZE)));
    try {
      runner.script.runInContext(runner.context, { timeout: TIMEOUT_SECONDS * 1000 });
    } catch (error) {
      if (!String(error).includes('timed out')) throw error;
      throw new InquestError(
        `the check ${checkName} was stopped, since its grep pattern ran for ${TIMEOUT_SECONDS} s without finishing; ` +
          'rewrite any repeat within a repeat, such as (a+)+ or (.*)*',
      );
    }
  }
  return selected.flat();
}
