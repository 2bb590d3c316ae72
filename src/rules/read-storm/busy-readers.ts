/** Finds the read series that may exceed a limit, in two passes over the columns. */

import { getInstanceKey } from '../../kubernetes/actor.ts';
import type { Call } from '../../kubernetes/request.ts';
import type { RequestTable } from '../../store/table/table.ts';
import { assignIdsByKey } from '../../util/collections.ts';
import type { Micros } from '../../util/time.ts';

const READ_VERBS = ['list', 'watch', 'get'] as const;
export type ReadVerb = (typeof READ_VERBS)[number];

/** One replica's reads with one verb: of one resource, or for `get` of one object. */
export interface ReadSeries {
  verb: ReadVerb;
  rows: number[];
}

const SLOT_COUNT = 2 ** 16;
const GET_VERB_INDEX = READ_VERBS.indexOf('get');

function getVerbIndex({ verb, continued }: Call): number {
  // The pages of a paginated list count as one list.
  return continued ? -1 : READ_VERBS.findIndex((readVerb) => readVerb === verb);
}

/** Each array is indexed by the ids in the table's columns. */
interface Lookups {
  verbs: Int8Array;
  replicas: Uint32Array;
  resources: Uint32Array;
}

/** Returns every series with at least `limits[verb]` reads in some window, and possibly a few false positives. */
export function findBusyReadSeries(requests: RequestTable, window: Micros, limits: Record<ReadVerb, number>) {
  const verbs = Int8Array.from(requests.getDistinctValues('call'), getVerbIndex);
  if (verbs.every((verb) => verb < 0)) return [];
  const replicas = assignIdsByKey(requests.getDistinctValues('actor'), getInstanceKey);
  const resources = assignIdsByKey(requests.getDistinctValues('object'), (target) => target?.resource);
  const halfLimits = Float64Array.from(READ_VERBS, (verb) => limits[verb] / 2);
  const { slots, busySlots } = countInSlots(requests, { verbs, replicas, resources }, window, halfLimits);
  if (!busySlots.includes(1)) return [];

  const { call, actor, object } = requests.columns;
  const groups = assignIdsByKey(requests.getDistinctValues('object'), (target) => target?.group);
  const byReader = new Map<number, Map<number, ReadSeries>>();
  for (let row = 0; row < slots.length; row++) {
    if (busySlots[slots[row] ?? 0] === 0) continue;
    const verb = READ_VERBS[verbs[call[row] ?? 0] ?? -1];
    if (verb === undefined) continue;
    const target = object[row] ?? 0;
    const reader = (replicas[actor[row] ?? 0] ?? 0) * READ_VERBS.length + READ_VERBS.indexOf(verb);
    const subject = verb === 'get' ? target : (groups[target] ?? 0) * resources.length + (resources[target] ?? 0);
    const seriesBySubject = byReader.getOrInsertComputed(reader, () => new Map<number, ReadSeries>());
    seriesBySubject.getOrInsertComputed(subject, (): ReadSeries => ({ verb, rows: [] })).rows.push(row);
  }
  return [...byReader.values()].flatMap((seriesBySubject) => [...seriesBySubject.values()]);
}

/**
 * Hashes each read's series to a slot, and counts reads per slot in fixed windows. A sliding window overlaps two fixed
 * windows, one of which has at least half of its reads, and hash collisions only increase a count, so no busy series is
 * missed.
 */
function countInSlots(requests: RequestTable, lookups: Lookups, window: Micros, halfLimits: Float64Array) {
  const { received, call, actor, object } = requests.columns;
  const { verbs, replicas, resources } = lookups;
  const slots = new Uint16Array(requests.length);
  const counts = new Uint32Array(SLOT_COUNT);
  const periods = new Uint32Array(SLOT_COUNT);
  const busySlots = new Uint8Array(SLOT_COUNT);
  let period = 0;
  let periodEnd = -Infinity;
  for (let row = 0; row < slots.length; row++) {
    const verb = verbs[call[row] ?? 0] ?? -1;
    if (verb < 0) continue;
    if ((received[row] ?? 0) > periodEnd) {
      period++;
      periodEnd = (received[row] ?? 0) + window;
    }
    const subject = (verb === GET_VERB_INDEX ? object[row] : resources[object[row] ?? 0]) ?? 0;
    const slot =
      (Math.imul(replicas[actor[row] ?? 0] ?? 0, 0x9e3779b1) + Math.imul(subject * 3 + verb + 1, 0x85ebca6b)) >>> 16;
    const count = periods[slot] === period ? (counts[slot] ?? 0) + 1 : 1;
    slots[row] = slot;
    periods[slot] = period;
    counts[slot] = count;
    if (count >= (halfLimits[verb] ?? 0)) busySlots[slot] = 1;
  }
  return { slots, busySlots };
}
