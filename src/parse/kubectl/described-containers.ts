import type { JsonObject } from '../../util/json.ts';
import { normalizeDate } from './cells.ts';

const STATE_FIELDS: Partial<Record<string, (value: string) => JsonObject>> = {
  Reason: (reason) => ({ reason }),
  Message: (message) => ({ message }),
  'Exit Code': (code) => ({ exitCode: Number(code) }),
  Started: (time) => ({ startedAt: normalizeDate(time) }),
  Finished: (time) => ({ finishedAt: normalizeDate(time) }),
};

/**
 * Parses the container statuses of a described pod. Relies on the order of `fields`, since a paste may lose
 * indentation.
 */
export function parseContainerStatuses(fields: readonly (readonly [string, string])[]): JsonObject {
  const lists: Record<string, JsonObject[]> = { initContainerStatuses: [], containerStatuses: [] };
  let list = lists.containerStatuses;
  let nextContainer: JsonObject = { name: '' };
  let container: JsonObject | null = null;
  let state: JsonObject | null = null;
  for (const [key, value] of fields) {
    const stateKey = key === 'State' ? 'state' : key === 'Last State' ? 'lastState' : undefined;
    if (key === 'Init Containers') list = lists.initContainerStatuses;
    else if (key === 'Containers') list = lists.containerStatuses;
    else if (key === 'Ephemeral Containers') list = [];
    else if (value === '' && /^[a-z\d][a-z\d-]*$/.test(key)) nextContainer = { name: key };
    else if (key === 'Image') nextContainer.image = value;
    else if (stateKey !== undefined) {
      if (container === null || stateKey === 'state') {
        container = nextContainer;
        nextContainer = { name: '' };
        list?.push(container);
      }
      state = {};
      container[stateKey] = { [value.toLowerCase()]: state };
    } else if (container !== null && key === 'Ready') {
      container.ready = value === 'True';
      state = null;
    } else if (container !== null && key === 'Restart Count') container.restartCount = Number(value);
    else if (state !== null && Object.hasOwn(STATE_FIELDS, key)) Object.assign(state, STATE_FIELDS[key]?.(value));
  }
  return lists;
}
