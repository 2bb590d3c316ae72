/** Groups records into one lane per actor. */

import { type Actor, getInstanceName, parseServiceAccount } from '../../../kubernetes/actor.ts';
import { isWriteVerb } from '../../../kubernetes/request.ts';
import { compareStrings, pluralize } from '../../../util/format-text.ts';
import type { Interval, Micros } from '../../../util/time.ts';
import { createRow, type Row } from '../data.ts';
import { type CaptionRegistry, downsampleRecords } from './marks.ts';
import {
  type ChartRecord,
  compareByTime,
  getChartTime,
  getRecordIdentity,
  isLogEntry,
  isRequest,
  isWithin,
} from './records.ts';

const MAX_LANE_COUNT = 10;
const EVENTS_LANE = 'Events';
const SNAPSHOTS_LANE = 'Collected objects';
const SECONDARY_LANES = new Set([EVENTS_LANE, SNAPSHOTS_LANE]);

/** Related records. A group with a `topic`, such as one of several objects, gets separate lanes. */
export interface RecordGroup {
  topic: string | null;
  records: readonly ChartRecord[];
}

export interface Lane {
  label: string;
  detail: string;
  /** Always drawn. */
  cited: ChartRecord[];
  others: ChartRecord[];
}

/** Lanes of actors that are active in `window` come first, and the remaining actors share the last lane. */
export function buildLanes(
  groups: readonly RecordGroup[],
  cited: readonly ChartRecord[],
  window: Interval,
  includesReads = false,
): Lane[] {
  const lanes = new Map<string, Lane>();
  const firstLanes = new Map<string, Lane>();
  const unassigned = new Map(cited.map((record) => [getRecordIdentity(record), record]));
  const citedIdentities = new Set(unassigned.keys());
  const getLaneOwner = createLaneOwnerResolver([cited, ...groups.map(({ records }) => records)]);
  const getLane = (owner: Actor | string, topic: string | null) => {
    const [label, detail] = typeof owner === 'string' ? [owner, ''] : getLaneLabels(owner);
    const processKey = typeof owner === 'string' ? owner : getProcessKey(owner);
    const createLane = () => ({ label, detail: topic ?? detail, cited: [], others: [] });
    // A record without a topic joins its actor's first lane.
    if (topic === null)
      return firstLanes.getOrInsertComputed(processKey, () => lanes.getOrInsertComputed(processKey, createLane));
    const lane = lanes.getOrInsertComputed(`${processKey}\0${topic}`, createLane);
    firstLanes.getOrInsertComputed(processKey, () => lane);
    return lane;
  };
  for (const { topic, records } of groups) {
    const lanesByOwner = new Map<Actor | string, Lane>();
    for (const record of records) {
      const owner = getLaneOwner(record);
      const lane = lanesByOwner.getOrInsertComputed(owner, () => getLane(owner, topic));
      if (!citedIdentities.has(getRecordIdentity(record))) lane.others.push(record);
      else if (unassigned.delete(getRecordIdentity(record))) lane.cited.push(record);
    }
  }
  for (const record of unassigned.values()) getLane(getLaneOwner(record), null).cited.push(record);
  return mergeMinorLanes([...lanes.values()], window, includesReads);
}

/** Old audit logs have no pod name, so a pod's log entries join the lane of the requests that they report. */
function createLaneOwnerResolver(lists: readonly (readonly ChartRecord[])[]): (record: ChartRecord) => Actor | string {
  const requesters = new Map<Actor, Actor>();
  for (const records of lists)
    for (const record of records)
      if (isLogEntry(record) && record.request) requesters.set(record.actor, record.request.actor);
  return (record) => {
    if (isRequest(record)) return record.actor;
    if (!isLogEntry(record)) return record.type === 'event' ? EVENTS_LANE : SNAPSHOTS_LANE;
    const actor = requesters.get(record.actor) ?? record.actor;
    return getInstanceName(actor) === null ? (record.source.container ?? 'Log') : actor;
  };
}

/** A static pod's requests have no pod name, but the pod is named after the program and the node. */
function getProcessKey(actor: Actor): string {
  return actor.pod ?? `${getInstanceName(actor)}-${actor.node ?? actor.ip}`;
}

function getLaneLabels(actor: Actor): [label: string, detail: string] {
  const namespace = actor.namespace ?? parseServiceAccount(actor.user)?.namespace;
  const location = actor.pod === null ? (actor.node ?? actor.ip ?? namespace) : namespace;
  const name = getInstanceName(actor) ?? 'unknown user';
  return [name, location === name ? '' : (location ?? '')];
}

function mergeMinorLanes(lanes: readonly Lane[], window: Interval, includesReads: boolean): Lane[] {
  const isActiveInWindow = (record: ChartRecord) =>
    isWithin(record, window) && (includesReads || !isRequest(record) || isWriteVerb(record.call.verb));
  const rankLane = (lane: Lane) => {
    const cited = lane.cited.find((record) => isWithin(record, window));
    const first = cited ?? lane.others.find(isActiveInWindow);
    if (first === undefined) return lane.cited.length > 0 ? { lane, rank: 3, since: 0 } : [];
    const rank = SECONDARY_LANES.has(lane.label) ? 2 : Number(cited === undefined);
    return { lane, rank, since: getChartTime(first) };
  };
  const rankedLanes = lanes
    .flatMap(rankLane)
    .sort((a, b) => a.rank - b.rank || a.since - b.since || compareStrings(a.lane.label, b.lane.label));
  const visibleLanes = new Set(rankedLanes.slice(0, MAX_LANE_COUNT).map(({ lane }) => lane));
  const remainingLanes = lanes.filter((lane) => !visibleLanes.has(lane));
  if (remainingLanes.length < 2) return [...visibleLanes, ...remainingLanes];
  const names = new Set(remainingLanes.map((lane) => lane.label));
  const label = names.size === 1 ? [...names].join() : pluralize(names.size, 'other');
  const [cited, others] = [remainingLanes.flatMap((lane) => lane.cited), remainingLanes.flatMap((lane) => lane.others)];
  return [...visibleLanes, { label, detail: '', cited, others }];
}

/** Divides `markBudget` among the lanes, giving what short lanes do not use to longer ones. */
export function createLaneRows(lanes: Lane[], focus: Micros, markBudget: number, captions: CaptionRegistry): Row[] {
  const budgets = new Map<Lane, number>();
  let remainingBudget = markBudget;
  for (const lane of lanes.toSorted((a, b) => a.others.length - b.others.length)) {
    const laneBudget = Math.min(lane.others.length, Math.floor(remainingBudget / (lanes.length - budgets.size)));
    budgets.set(lane, laneBudget);
    remainingBudget -= laneBudget;
  }
  return lanes.map((lane) => {
    const { retained, buckets } = downsampleRecords(lane.others.sort(compareByTime), focus, budgets.get(lane) ?? 0);
    const marks = [...retained, ...lane.cited].sort(compareByTime).map((record) => captions.createMark(record));
    return createRow(lane.label, { detail: lane.detail, marks, buckets });
  });
}
