import { asObject, asString, detachString, type JsonObject } from '../../util/json.ts';
import { type Micros, parseTimestamp, UNDATED } from '../../util/time.ts';

/** Like `asString`, but returns a copy that does not keep the file's text alive. */
export function asDetachedString(value: unknown): string | null {
  const text = asString(value);
  return text === null ? null : detachString(text);
}

/** A relative timestamp in an object reconstructed from kubectl output, which shows only ages. */
export class Age {
  readonly time: Micros;

  constructor(duration: Micros) {
    this.time = UNDATED - duration;
  }
}

export function asTimestamp(value: unknown): Micros | null {
  if (value instanceof Age) return value.time;
  return typeof value === 'string' ? parseTimestamp(value) : null;
}

/** Returns the group in `apiVersion`: `apps` for `apps/v1`, and `''` for `v1`. */
export function parseApiGroup(apiVersion: unknown): string | null {
  const text = asString(apiVersion);
  return text === null ? null : detachString(text.slice(0, Math.max(text.indexOf('/'), 0)));
}

/** True if `value` has `metadata.name`, which every stored object has and no list has. */
export function hasObjectName(value: JsonObject): boolean {
  return asString(asObject(value.metadata).name) !== null;
}
