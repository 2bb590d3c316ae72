import { type Actor, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import type { Source } from '../kubernetes/source.ts';
import type { Store } from '../store/store.ts';

/** Maps a pod's log to its user, so that its log entries and its requests have the same actor. */
export class PodActors {
  readonly #users = new Map<string, string>();
  readonly #actors = new Map<string, Actor>();

  constructor({ requests, snapshots }: Pick<Store, 'requests' | 'snapshots'>) {
    for (const { object, podDetails } of snapshots) {
      // A static pod has no service account, and `default` is what a pod has when it uses none.
      if (!podDetails?.serviceAccount || podDetails.serviceAccount === 'default') continue;
      const { namespace, name } = object;
      this.#users.set(`${namespace}/${name}`, `system:serviceaccount:${namespace}:${podDetails.serviceAccount}`);
    }
    for (const { user, namespace, pod } of requests.getDistinctValues('actor')) {
      if (user !== null && pod !== null) this.#users.set(`${namespace}/${pod}`, user);
    }
  }

  /** Returns the same object instance for all logs of one pod. */
  getActor({ namespace, pod, node }: Source): Actor {
    const key = pod === null ? `@${node ?? ''}` : `${namespace}/${pod}`;
    const fields = { user: this.#users.get(key) ?? null, namespace, pod, node: pod === null ? node : null };
    return this.#actors.getOrInsertComputed(key, () => ({ ...UNKNOWN_ACTOR, ...fields }));
  }
}
