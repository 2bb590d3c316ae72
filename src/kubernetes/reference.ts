import type { ObjectKey } from './object.ts';
import type { LabelSelector } from './spec.ts';

/** The role of the target for the referring object. */
export type ReferenceType =
  | 'owner'
  | 'selector'
  | 'endpoint'
  | 'backend'
  | 'node'
  | 'volume'
  | 'boundVolume'
  | 'dataVolume'
  | 'storageClass'
  | 'environment'
  | 'pullSecret'
  | 'serviceAccount'
  | 'quota'
  | 'scaleTarget'
  | 'machineConfig'
  | 'relatedObject'
  | 'operatorDeployment'
  | 'installPlan'
  | 'catalogSource';

/** Selects objects of one type in one namespace. */
export interface ObjectSelector extends Omit<ObjectKey, 'name'>, LabelSelector {}

/** An edge of the object graph: a field of one object that names or selects others. */
export interface ObjectReference {
  type: ReferenceType;
  target: ObjectKey | ObjectSelector;
  /** The field of the referring object, such as `spec.volumes[1].persistentVolumeClaim.claimName`. */
  fieldPath: string;
  /** True if the referring object works without the target. */
  optional: boolean;
  /** The number or name of the target's port. */
  port?: number | string;
}

/** Returns the keys of the targets that `references` name, only those of `type` if it is given. Omits selectors. */
export function getNamedTargets(references: readonly ObjectReference[], type?: ReferenceType): ObjectKey[] {
  return references.flatMap((reference) =>
    'name' in reference.target && reference.type === (type ?? reference.type) ? reference.target : [],
  );
}
