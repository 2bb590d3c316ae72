import type { Actor } from '../../kubernetes/actor.ts';
import { getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite } from '../../kubernetes/request.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { getRequesterKey } from '../clients.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { isCreation } from '../lifetimes/effects.ts';

/** The writes to one object that took effect, in time order. */
interface StoredWrites {
  all: RequestRow[];
  getByActor(actor: Actor): RequestRow[];
  lastCreation: RequestRow | undefined;
}

export type StoredWriteLookup = (object: ObjectKey) => StoredWrites;

/** Returns a lookup that computes each object's writes once, however many actors failed on it. */
export function createStoredWriteLookup(cluster: ClusterModel): StoredWriteLookup {
  const cache = new Map<string, StoredWrites>();
  return (object) =>
    cache.getOrInsertComputed(getObjectId(object), () => {
      const all = cluster.getObjectWrites(object).filter(isPersistedWrite);
      const byRequester = Map.groupBy(all, ({ actor }) => getRequesterKey(actor));
      return {
        all,
        getByActor: (actor) => byRequester.get(getRequesterKey(actor)) ?? [],
        lastCreation: all.findLast(isCreation),
      };
    });
}
