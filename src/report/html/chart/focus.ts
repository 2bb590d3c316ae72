/** Chooses the initial zoom for each kind of incident, and the interval to label. */

import type { Election } from '../../../cluster/elections/election.ts';
import { isCreation, isDeletion, isRejectedCreate } from '../../../cluster/lifetimes/effects.ts';
import type { Facts } from '../../../kubernetes/report.ts';
import { isPersistedWrite } from '../../../kubernetes/request.ts';
import { RULES } from '../../../rules/registry.ts';
import type { RuleChart } from '../../../rules/rule.ts';
import type { RequestRow } from '../../../store/table/row.ts';
import { computeMedian, getItemAt } from '../../../util/collections.ts';
import { formatDuration, pluralize } from '../../../util/format-text.ts';
import { getBoundingInterval, getIntervalDuration, type Interval, type Micros, SECOND } from '../../../util/time.ts';
import type { LabelledInterval } from '../data.ts';
import { getTimeRange, isOverlapping, padInterval } from '../intervals.ts';
import type { Lane } from './lanes.ts';
import { type ChartRecord, getChartTime, isRequest, isWithin } from './records.ts';

/** More iterations than this are indistinguishable on a narrow screen. */
const MAX_ITERATION_COUNT = 40;

interface Focus {
  view: LabelledInterval | null;
  measures: LabelledInterval[];
}

interface FocusContext {
  cited: readonly ChartRecord[];
  lanes: readonly Lane[];
  elections: readonly Election[];
  /** The finding's time range. */
  window: Interval;
}

/** A user-defined check has no chart specification, and defaults to its objects' lifetimes. */
export function getRuleChartSpec(rule: string): RuleChart {
  return RULES.find(({ name }) => name === rule)?.chart ?? { rows: 'objects' };
}

export const isLoop = (focus: RuleChart['focus']) => focus === 'writes' || focus === 'deletions' || focus === 'turns';

/** Returns null if the finding has no characteristic pattern, or lacks the records to show it. */
export function findChartFocus({ focus }: RuleChart, { periodSeconds }: Facts, context: FocusContext): Focus | null {
  if (focus === 'race') return findRaceFocus(context.cited);
  if (focus === 'leaderless') return findLeaderLossFocus(context.elections, context.window);
  if (!isLoop(focus)) return null;
  // Alternating writes are measured in one actor's lane, where the period is longer than the finding's.
  const period = typeof periodSeconds === 'number' && focus !== 'turns' ? periodSeconds * SECOND : null;
  return findLoopFocus(context, focus === 'deletions' ? isDeletion : isPersistedWrite, period);
}

/** Focuses on a delete and the create, by the same or a competing actor, that followed it too soon. */
function findRaceFocus(cited: readonly ChartRecord[]): Focus | null {
  const requests = cited.filter(isRequest);
  const rejectedCreate = requests.find(isRejectedCreate);
  if (rejectedCreate === undefined) return null;
  const objectRequests = requests.filter(({ object }) => object === rejectedCreate.object);
  const deletion = objectRequests.findLast(
    (request) => isDeletion(request) && request.received <= rejectedCreate.received,
  );
  if (deletion === undefined) return null;
  const create =
    objectRequests.find(
      (request) => isCreation(request) && request.row > deletion.row && request.row < rejectedCreate.row,
    ) ?? rejectedCreate;
  const pair = { from: deletion.received, to: Math.max(create.completed, deletion.completed) };
  const isNear = rejectedCreate.completed - pair.from < 12 * getIntervalDuration(pair);
  const range = isNear ? { from: pair.from, to: Math.max(pair.to, rejectedCreate.completed) } : pair;
  const view = { label: 'The race', ...padInterval(range, 0.3, 100) };
  return { view, measures: [measureGap(deletion, create)] };
}

function measureGap({ completed }: RequestRow, { received }: RequestRow): LabelledInterval {
  const durationText = formatDuration(Math.abs(received - completed));
  if (received < completed) return { from: received, to: completed, label: `${durationText} overlap` };
  return { from: completed, to: received, label: `${durationText} gap` };
}

/** Focuses on a loop's first iterations, and labels the period on a typical pair. */
function findLoopFocus(
  { lanes, window }: FocusContext,
  isIteration: (request: RequestRow) => boolean,
  knownPeriod: Micros | null,
): Focus | null {
  const iterationTimes = listFirstTimes(lanes, window, (record) => isRequest(record) && isIteration(record));
  const times =
    iterationTimes.length > 1 ? iterationTimes : listFirstTimes(lanes, window, (record) => !isRequest(record));
  const intervals = times.slice(1).map((to, index) => ({ from: getItemAt(times, index), to }));
  const period = knownPeriod ?? computeMedian(intervals.map(getIntervalDuration));
  const isTypical = (pair: Interval) => Math.abs(getIntervalDuration(pair) - period) <= period / 3;
  // A loop may reach a steady period only after an initial burst.
  const steadyIndex = intervals.findIndex((_, index) => intervals.slice(index, index + 3).every(isTypical));
  const start = steadyIndex > 5 && steadyIndex < intervals.length - 3 ? steadyIndex : 0;
  const pairs = intervals.slice(start, start + MAX_ITERATION_COUNT);
  const label = `every ${formatDuration(period)}`;
  const range = getBoundingInterval(pairs);
  const typicalPairs = pairs.filter(isTypical);
  // A single Event can represent the whole loop.
  if (range === null || typicalPairs.length === 0) {
    const measures = [{ ...window, label: `about ${label}, all this time` }];
    return knownPeriod === null ? null : { view: null, measures };
  }
  const getDeviation = (pair: Interval) =>
    Math.abs(getIntervalDuration(pair) - period) / (period + 1) +
    Math.abs(pair.from - getMidpoint(range)) / (getIntervalDuration(range) * 4 + 1);
  const best = typicalPairs.reduce((closest, other) => (getDeviation(other) < getDeviation(closest) ? other : closest));
  return { view: { label: 'The loop', ...padInterval(range, 0.04, period / 2) }, measures: [{ ...best, label }] };
}

const getMidpoint = ({ from, to }: Interval) => (from + to) / 2;

/** Returns the first matching record times from the first lane that has cited records and more than two matches. */
function listFirstTimes(lanes: readonly Lane[], window: Interval, isMatch: (record: ChartRecord) => boolean): Micros[] {
  for (const { cited, others } of lanes) {
    const records = [...cited, ...others].filter((record) => isWithin(record, window) && isMatch(record));
    const times = records.map(getChartTime);
    if (cited.length > 0 && times.length > 2) return times.sort((a, b) => a - b).slice(0, 10 * MAX_ITERATION_COUNT);
  }
  return [];
}

export function listGapsDuring(elections: readonly Election[], window: Interval): Interval[] {
  return elections.flatMap(({ gaps }) => gaps.filter((gap) => isOverlapping(gap, window)));
}

/** Focuses on the interval without a leader, with part of the adjacent terms. */
function findLeaderLossFocus(elections: readonly Election[], window: Interval): Focus | null {
  const gaps = listGapsDuring(elections, window);
  const [firstGap] = gaps;
  if (firstGap === undefined) return null;
  if (gaps.length === 1) {
    const { from, to } = firstGap;
    const view = { label: 'The gap', ...padInterval(getBoundingInterval([firstGap, window]) ?? firstGap, 0.7, SECOND) };
    return { view, measures: [{ from, to, label: `no leader for ${formatDuration(to - from)}` }] };
  }
  // Cap the gap length, so that one lock that stayed unheld for hours does not compress the others.
  const maxGapDuration = 3 * computeMedian(gaps.map(getIntervalDuration));
  const cappedGaps = gaps.map(({ from, to }) => ({ from, to: Math.min(to, from + maxGapDuration) }));
  const range = getBoundingInterval([window, ...cappedGaps]) ?? window;
  return { view: { label: 'The gaps', ...padInterval(range, 0.25, SECOND) }, measures: [] };
}

/** Labels a finding's count and duration, and zooms to its start if there are too many marks to distinguish. */
export function createDefaultFocus({ counts }: RuleChart, count: number, lanes: Lane[], window: Interval): Focus {
  const isRepeated = count > 1 && getIntervalDuration(window) > 0;
  const measures =
    isRepeated && counts !== undefined
      ? [{ ...window, label: `${pluralize(count, counts)} in ${formatDuration(getIntervalDuration(window))}` }]
      : [];
  const times =
    count > 5 * MAX_ITERATION_COUNT ? listFirstTimes(lanes, window, () => true).slice(0, MAX_ITERATION_COUNT) : [];
  const start = getTimeRange(times);
  return { view: start && { label: 'The start', ...padInterval(start, 0.04, 100) }, measures };
}
