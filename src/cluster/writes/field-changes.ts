/** Determines which fields a write changed, from the logged bodies. */

import type { Request } from '../../kubernetes/request.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../util/json.ts';
import { isCreation, isDeletion, isRewrite } from '../lifetimes/effects.ts';

/** `before` or `after` is undefined if the field is absent. `before` is also undefined if only a patch was logged. */
export interface FieldChange {
  path: string;
  before: unknown;
  after: unknown;
}

const IGNORED_PATHS = new Set([
  'apiVersion',
  'kind',
  'metadata.creationTimestamp',
  'metadata.generation',
  'metadata.managedFields',
  'metadata.name',
  'metadata.namespace',
  'metadata.resourceVersion',
  'metadata.selfLink',
  'metadata.uid',
]);

/** Returns the differing leaves, such as `spec.ports[0].name`. Kubernetes treats null, empty and absent as equal. */
export function diffFields(before: unknown, after: unknown): FieldChange[] {
  const changes: FieldChange[] = [];
  collectChanges('', before, after, changes);
  return changes;
}

function collectChanges(path: string, before: unknown, after: unknown, changes: FieldChange[]): void {
  if (before === after || IGNORED_PATHS.has(path)) return;
  const areBoth = (predicate: (value: unknown) => boolean) =>
    [before, after].every((operand) => predicate(operand) || isAbsent(operand));
  if (areBoth(isObject)) {
    const [oldValue, newValue] = [asObject(before), asObject(after)];
    const keys = Object.keys(oldValue).filter((key) => oldValue[key] !== getOwnField(newValue, key));
    for (const key of Object.keys(newValue)) if (!Object.hasOwn(oldValue, key)) keys.push(key);
    for (const key of keys.sort())
      collectChanges(joinPath(path, key), getOwnField(oldValue, key), getOwnField(newValue, key), changes);
  } else if (areBoth(Array.isArray)) {
    const [oldValue, newValue] = [asArray(before), asArray(after)];
    for (let index = 0; index < Math.max(oldValue.length, newValue.length); index++)
      collectChanges(`${path}[${index}]`, oldValue[index], newValue[index], changes);
  } else {
    changes.push({ path, before: before ?? undefined, after: after ?? undefined });
  }
}

function getOwnField(object: JsonObject, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

function isAbsent(value: unknown): boolean {
  return value === undefined || value === null;
}

function joinPath(parent: string, key: string): string {
  return parent === '' ? key : `${parent}.${key}`;
}

/** An object's last known state. Request bodies lack the server's defaults, so they are compared only to each other. */
interface KnownState {
  stored: JsonObject | null;
  /** Leaf values by path: the last complete object that was sent, with later patches applied. */
  leaves: Map<string, unknown>;
  /** True if `leaves` started from a complete object, so a missing path is absent rather than unknown. */
  isComplete: boolean;
}

const createEmptyState = (): KnownState => ({ stored: null, leaves: new Map(), isComplete: false });

/**
 * Returns the changes made by each of one object's `writes`: empty for a no-op, and null if unknown or not an update or
 * patch. `writes` must be in time order, with none omitted between the first and the last.
 */
export function getFieldChanges(writes: readonly Request[]): (FieldChange[] | null)[] {
  const noopIndexes = findNoopIndexes(writes);
  let state = createEmptyState();
  return writes.map((write, index) => {
    if (isDeletion(write)) state = createEmptyState();
    if (!isRewrite(write) && !isCreation(write)) return null;
    const before = state;
    const { request = null, response = null } = write.bodies() ?? {};
    // A Scale is a view of one field, not the object.
    if (write.call.subresource === 'scale') {
      const changes = getScaleChanges(before, response ?? request);
      state = changes === null ? createEmptyState() : applyScale(before, changes);
      return changes;
    }
    state = { ...createEmptyState(), stored: response };
    if (response !== null && before.stored !== null && isRewrite(write)) return diffFields(before.stored, response);
    const requestChanges = request === null ? null : applyRequestBody(write, request, before, state);
    if (isCreation(write)) return null;
    return noopIndexes.has(index) || isVersionUnchanged(write, response) ? [] : requestChanges;
  });
}

/** Records the request `body` in `after`, and returns its differences from `before`. */
function applyRequestBody(write: Request, body: unknown, before: KnownState, after: KnownState): FieldChange[] | null {
  const { call } = write;
  const bodyFields = new Map(listBodyFields(body).map((field) => [field.path, field.after]));
  const isPatch = call.verb === 'patch';
  const paths = isPatch ? [...bodyFields.keys()] : [...new Set([...before.leaves.keys(), ...bodyFields.keys()])];
  const isKnown = (path: string) => before.isComplete || before.leaves.has(path);
  const changes = paths
    .filter((path) => isPatch || isStatusPath(path) === (call.subresource === 'status'))
    .filter((path) => !isKnown(path) || before.leaves.get(path) !== bodyFields.get(path))
    .map((path) => ({ path, before: before.leaves.get(path), after: bodyFields.get(path) }));
  after.leaves = isPatch ? before.leaves : bodyFields;
  after.isComplete = !isPatch || before.isComplete;
  if (isPatch) for (const [path, value] of bodyFields) after.leaves.set(path, value);
  return isPatch || before.isComplete ? changes : null;
}

export function isStatusPath(path: string): boolean {
  return path === 'status' || path.startsWith('status.');
}

export function getResourceVersion(body: unknown): string | null {
  return asString(asObject(asObject(body).metadata).resourceVersion);
}

function isVersionUnchanged({ resourceVersion }: Request, response: JsonObject | null): boolean {
  return resourceVersion !== null && resourceVersion === getResourceVersion(response);
}

/** An update is a no-op if a later update with the same resource version was also accepted. */
function findNoopIndexes(writes: readonly Request[]): Set<number> {
  const noopIndexes = new Set<number>();
  let previous: { index: number; version: string | null } = { index: 0, version: null };
  for (const [index, write] of writes.entries()) {
    if (write.call.verb !== 'update' || !isRewrite(write)) continue;
    const version = write.resourceVersion;
    if (version !== null && version === previous.version) noopIndexes.add(previous.index);
    previous = { index, version };
  }
  return noopIndexes;
}

function getScaleChanges({ stored, leaves }: KnownState, scale: unknown): FieldChange[] | null {
  const after = asObject(asObject(scale).spec).replicas;
  const before = asObject(stored?.spec).replicas ?? leaves.get('spec.replicas');
  if (after === undefined) return null;
  return before === after ? [] : [{ path: 'spec.replicas', before, after }];
}

function applyScale(state: KnownState, [change]: FieldChange[]): KnownState {
  if (change === undefined) return state;
  const { stored, leaves, isComplete } = state;
  return {
    stored: stored && { ...stored, spec: { ...asObject(stored.spec), replicas: change.after } },
    leaves: leaves.set(change.path, change.after),
    isComplete,
  };
}

/** Returns the leaves that an object, a merge patch or a JSON Patch sets. A removed field's value is undefined. */
export function listBodyFields(body: unknown): FieldChange[] {
  const fields: FieldChange[] = [];
  if (!Array.isArray(body)) collectLeaves('', body, fields);
  for (const { op, path, value } of asArray(body).map(asObject)) {
    if (op !== 'test' && typeof path === 'string') collectLeaves(pointerToPath(path), value, fields);
  }
  return fields;
}

function collectLeaves(path: string, value: unknown, fields: FieldChange[]): void {
  if (IGNORED_PATHS.has(path)) return;
  if (Array.isArray(value) && value.length > 0) {
    for (const [index, item] of value.entries()) collectLeaves(`${path}[${index}]`, item, fields);
  } else if (isObject(value)) {
    // Keys such as `$setElementOrder/ports` are strategic merge directives.
    for (const [key, field] of Object.entries(value))
      if (!key.startsWith('$')) collectLeaves(joinPath(path, key), field, fields);
  } else if (path !== '') {
    fields.push({ path, before: undefined, after: Array.isArray(value) ? undefined : (value ?? undefined) });
  }
}

function pointerToPath(pointer: string): string {
  const appendKey = (path: string, key: string) =>
    /^\d+$/.test(key) ? `${path}[${key}]` : joinPath(path, key.replaceAll('~1', '/').replaceAll('~0', '~'));
  return pointer.split('/').slice(1).reduce(appendKey, '');
}
