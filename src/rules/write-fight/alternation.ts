/** Finds two clients that write alternately, and the fields that both change. */

import { getClientKey, isBuiltInComponent } from '../../cluster/clients.ts';
import { CLOCK_SKEW, TIMESTAMP_TOLERANCE } from '../../cluster/clock.ts';
import { type FieldChange, getFieldChanges } from '../../cluster/writes/field-changes.ts';
import type { Rewrite } from '../../cluster/writes/rewrites.ts';
import type { Actor } from '../../kubernetes/actor.ts';
import { RequestRow } from '../../store/table/row.ts';
import { filterMap, findFirstIndex, getItemAt, getLast, isNonEmpty, type NonEmpty } from '../../util/collections.ts';
import { type Micros, SECOND } from '../../util/time.ts';
import { findBusiestWindow, getItemTime, splitAtGaps } from '../../util/time-windows.ts';

export interface TurnLimits {
  turns: number;
  window: Micros;
}

/** Consecutive writes by one client. */
type Turn = NonEmpty<Rewrite>;

/** Two clients writing alternately. */
export interface Alternation {
  writes: NonEmpty<Rewrite>;
  sides: [NonEmpty<Rewrite>, NonEmpty<Rewrite>];
  turns: Turn[];
}

/** When many clients each maintain their own entry in one object, any two of them also alternate. */
const MIN_PAIR_FRACTION = 0.6;

const clientKeyCache = new WeakMap<Actor, string>();

function getWriteClient({ actor }: Rewrite): string {
  return clientKeyCache.getOrInsertComputed(actor, getClientKey);
}

export const getTurnStart = ([first]: Turn) => first.time;

function splitIntoTurns(writes: readonly Rewrite[]): Turn[] {
  const turns: Turn[] = [];
  for (const write of writes) {
    const turn = turns.at(-1);
    if (turn && (turn[0].actor === write.actor || getWriteClient(turn[0]) === getWriteClient(write))) turn.push(write);
    else turns.push([write]);
  }
  return turns;
}

/** Returns the alternation between the two most active clients in the busiest window, if it meets `limits`. */
export function findAlternation(allWrites: readonly Rewrite[], limits: TurnLimits): Alternation | null {
  const findBusiestTurns = (writes: readonly Rewrite[]) =>
    findBusiestWindow(splitIntoTurns(writes), getTurnStart, limits.window);
  const busiest = findBusiestTurns(allWrites).map(([first]) => first);
  if (busiest.length < limits.turns) return null;
  const [first = [], second = []] = [...Map.groupBy(busiest, getWriteClient).values()].sort(
    (a, b) => b.length - a.length,
  );
  if (first.length + second.length < MIN_PAIR_FRACTION * busiest.length) return null;
  const pair = new Set([...first, ...second].map(getWriteClient));
  const pairWrites = allWrites.filter((write) => pair.has(getWriteClient(write)));
  const writes = splitAtGaps(pairWrites, getItemTime, limits.window)
    .map(trimOuterTurns)
    .filter((run) => findBusiestTurns(run).length >= limits.turns)
    .flat();
  const [a, b] = Map.groupBy(writes, getWriteClient).values();
  return isNonEmpty(writes) && a && b ? { writes, sides: [a, b], turns: splitIntoTurns(writes) } : null;
}

/** Drops the writes that one client made before the other started or after it stopped, except the adjacent ones. */
function trimOuterTurns(run: Rewrite[]): Rewrite[] {
  const turns = splitIntoTurns(run);
  if (!isNonEmpty(turns) || turns.length < 2) return [];
  return [getLast(turns[0]), ...turns.slice(1, -1).flat(), getLast(turns)[0]];
}

/** An autoscaler polls every 15 s, whereas a controller with a watch reacts immediately. */
const MAX_REACTION_DELAY = { scale: 20 * SECOND, other: 5 * SECOND };
const MIN_MAJORITY_FRACTION = 0.75;

/**
 * True if most writes of one client are prompt reactions to the other's. An autoscaler that follows its load also
 * alternates with a periodic apply, but neither reacts to the other.
 */
export function isReactiveAlternation({ sides, turns }: Alternation): boolean {
  return sides.some((side) => {
    const reactions = turns.flatMap((turn, index) => {
      const [first] = turn;
      if (index === 0 || getWriteClient(first) !== getWriteClient(side[0])) return [];
      const delay = first.time - getTurnStart(getItemAt(turns, index - 1));
      if (first.subresource !== 'scale') return delay <= MAX_REACTION_DELAY.other ? [first] : [];
      if (delay > MAX_REACTION_DELAY.scale) return [];
      // An autoscaler scales back in steps, which count as one reaction if it was idle before the other client's write.
      const wasIdle = first.time - (turns[index - 2]?.at(-1)?.time ?? -Infinity) > MAX_REACTION_DELAY.scale;
      return wasIdle ? getItemAt(splitAtGaps(turn, getItemTime, MAX_REACTION_DELAY.scale), 0) : [first];
    });
    return reactions.length >= MIN_MAJORITY_FRACTION * side.length;
  });
}

/** A workload's controller reports each new spec in the status, so a write with no status update changed nothing. */
export function isChangingSpec({ turns }: Alternation, history: readonly Rewrite[]): boolean {
  const statuses = history.filter(({ subresource, actor }) => subresource === 'status' && isBuiltInComponent(actor));
  if (statuses.length === 0) return true;
  const startTimes = turns.filter(([first]) => first.subresource === '').map(getTurnStart);
  const reportedTimes = startTimes.filter((time) => {
    const next =
      statuses[findFirstIndex(statuses.length, (index) => getItemAt(statuses, index).time >= time - CLOCK_SKEW)];
    return next !== undefined && next.time - time <= TIMESTAMP_TOLERANCE;
  });
  return reportedTimes.length >= MIN_MAJORITY_FRACTION * startTimes.length;
}

/** A field that both clients change. */
export interface FieldDispute {
  path: string;
  /** The value that each client keeps restoring. Null if unknown, or if the value keeps advancing, like a timestamp. */
  values: [unknown, unknown] | null;
}

/** Bodies are read for this many of the last turns, up to `MAX_SAMPLE_WRITE_COUNT` writes. */
const SAMPLE_TURN_COUNT = 12;
const MAX_SAMPLE_WRITE_COUNT = 200;

/** Returns `[]` if bodies or logged diffs show that the clients change different fields; null without either. */
export function findContestedFields(history: RequestRow[], alternation: Alternation): FieldDispute[] | null {
  return findDisputesInBodies(history, alternation) ?? findDisputesInDiffs(alternation);
}

function findDisputesInBodies(history: RequestRow[], { sides, turns, writes }: Alternation): FieldDispute[] | null {
  const [from, to] = [(turns.at(-SAMPLE_TURN_COUNT) ?? writes)[0].time, getLast(writes).time];
  const sample = history.filter(({ received }) => received >= from && received <= to).slice(-MAX_SAMPLE_WRITE_COUNT);
  const changes = getFieldChanges(sample);
  const byRow = new Map(sample.map(({ row }, index) => [row, changes[index]]));
  const [changesA = [], changesB = []] = sides.map((side) =>
    filterMap(side.slice(-MAX_SAMPLE_WRITE_COUNT), ({ request }) => request && byRow.get(request.row)),
  );
  if (changesA.length < 2 || changesB.length < 2) return null;
  const changesBByPath = Map.groupBy(changesB.flat(), ({ path }) => path);
  return [...Map.groupBy(changesA.flat(), ({ path }) => path)].flatMap(([path, pathChangesA]) => {
    const pathChangesB = changesBByPath.get(path);
    return pathChangesB === undefined ? [] : createDispute(path, pathChangesA, pathChangesB);
  });
}

function createDispute(path: string, changesA: FieldChange[], changesB: FieldChange[]): FieldDispute {
  const hasRepeatedValue = (changes: FieldChange[]) => new Set(changes.map(({ after }) => after)).size < changes.length;
  const values: [unknown, unknown] = [changesA.at(-1)?.after, changesB.at(-1)?.after];
  const isProven = (hasRepeatedValue(changesA) || hasRepeatedValue(changesB)) && values[0] !== values[1];
  return { path, values: isProven ? values : null };
}

function findDisputesInDiffs({ sides }: Alternation): FieldDispute[] | null {
  const [fieldsA, fieldsB] = sides.map((side) => new Set(side.flatMap(({ report }) => report?.fields ?? [])));
  if (!fieldsA?.size || !fieldsB?.size) return null;
  return [...fieldsA].filter((path) => fieldsB.has(path)).map((path) => ({ path, values: null }));
}
