/** Converts objects to snapshots according to the table of kinds. */

import { createEmptySnapshot, type LockRecord, type ObjectForm, type Snapshot } from '../../kubernetes/snapshot.ts';
import { memoize } from '../../util/collections.ts';
import { asObject, type JsonObject } from '../../util/json.ts';
import type { FieldSelection } from './block-yaml.ts';
import { ANNOTATED_LOCK, LEASE_LOCK } from './common-fields.ts';
import { EVENT_PATHS } from './event.ts';
import { buildFieldSelection, selectRecord } from './field.ts';
import { createSpecFields } from './spec-fields.ts';
import { COMMON_FIELDS, FIELDS_BY_KIND } from './table.ts';

export { LEADER_ANNOTATION } from './common-fields.ts';

const DEFAULT_READER = selectRecord<Partial<Snapshot>>(COMMON_FIELDS);
const READERS_BY_TYPE = new Map(
  Object.entries(FIELDS_BY_KIND).map(([type, row]) => [
    type,
    selectRecord<Partial<Snapshot>>({ ...COMMON_FIELDS, ...row }),
  ]),
);
const getSpecReaders = memoize((isPartial: boolean) => new Map(Object.entries(createSpecFields(isPartial))));

/** The kinds whose spec is not under `spec`. */
const SPECLESS_KINDS = new Set(['ConfigMap', 'Endpoints', 'EndpointSlice', 'Secret', 'ServiceAccount', 'StorageClass']);

export function toSnapshot(
  value: JsonObject,
  identity: Pick<Snapshot, 'source' | 'line' | 'object' | 'kind'>,
  form: ObjectForm = 'partial',
): Snapshot {
  const { kind, object } = identity;
  const type = object.group === '' ? kind : `${kind}.${object.group}`;
  const snapshot = Object.assign(
    createEmptySnapshot(identity),
    (READERS_BY_TYPE.get(type) ?? DEFAULT_READER).read(value),
  );
  const isPartial = form === 'partial' || form === 'row';
  snapshot.form = form;
  snapshot.hasLabels = !isPartial || asObject(value.metadata).labels !== undefined;
  const lacksSpec = value.spec === undefined && !SPECLESS_KINDS.has(kind);
  snapshot.spec =
    getSpecReaders(isPartial || lacksSpec)
      .get(type)
      ?.read(value) ?? {};
  for (const { target } of snapshot.references) target.namespace ??= object.namespace;
  return snapshot;
}

const CLUSTER_METADATA_KEYS = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'managedFields',
  'ownerReferences',
];

/** True if `value` has no field that only a cluster sets. Generators write an empty status, or one with zeros. */
export function isManifest({ metadata, spec, status }: JsonObject): boolean {
  // Generators omit `readyReplicas` when it is zero, and a Lease has its state in its spec.
  if (asObject(status).readyReplicas !== undefined || asObject(spec).renewTime !== undefined) return false;
  const isSet = (value: unknown) => (typeof value === 'object' ? Object.keys(value ?? {}).length > 0 : Boolean(value));
  return !CLUSTER_METADATA_KEYS.some((key) => asObject(metadata)[key]) && !Object.values(asObject(status)).some(isSet);
}

export function parseLockRecord(value: JsonObject, isLease: boolean): LockRecord | null {
  return (isLease ? LEASE_LOCK : ANNOTATED_LOCK).read(value);
}

const IDENTITY_PATHS = [
  ['apiVersion'],
  ['kind'],
  ['metadata', 'name'],
  ['metadata', 'namespace'],
  ['metadata', 'resourceVersion'],
];
const selectionsByKind = new Map<string | null, FieldSelection>();

/** Returns the fields that the YAML parser must build for an object of `kind`. A null `kind` means any kind. */
export function getFieldSelection(kind: string | null): FieldSelection {
  let selection = selectionsByKind.get(kind);
  if (selection === undefined) {
    const readers = [...READERS_BY_TYPE, ...getSpecReaders(false)].filter(
      ([type]) => kind === null || type.split('.')[0] === kind,
    );
    const snapshotPaths = [DEFAULT_READER, ...readers.map(([, reader]) => reader)].flatMap(({ paths }) => paths);
    selection = buildFieldSelection([
      ...IDENTITY_PATHS,
      ...(kind === 'Event' ? [] : snapshotPaths),
      ...(kind === 'Event' || kind === null ? EVENT_PATHS : []),
    ]);
    selectionsByKind.set(kind, selection);
  }
  return selection;
}
