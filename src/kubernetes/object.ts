import { toSingularName } from './kinds.ts';

/** Identifies an API object. It excludes the version, and the subresource, which is a property of the request. */
export interface ObjectKey {
  /** `''` is the core group; null is unknown. */
  group: string | null;
  /** The lowercase plural. */
  resource: string;
  /** `''` is cluster scope, as for a Namespace; null is unknown. */
  namespace: string | null;
  /** `''` is the collection; null is unknown. */
  name: string | null;
}

/** An object as a log message names it: by plural, singular or Kind, and often without group or namespace. */
export interface ObjectMention {
  /** `services`, `Job`, `clusteroperator`. */
  type: string;
  group: string | null;
  namespace: string | null;
  name: string | null;
}

/** Returns a string that is equal for equal keys. */
export function getObjectId({ group, resource, namespace, name }: ObjectKey): string {
  return `${group ?? '?'}/${resource}/${namespace ?? '?'}/${name ?? '?'}`;
}

/** True if `a` and `b` can be the same object. An unknown group or namespace matches any value. */
export function mayBeSameObject(a: ObjectKey, b: ObjectKey): boolean {
  if (a.resource !== b.resource || a.name !== b.name) return false;
  const isCompatible = (x: string | null, y: string | null) => x === null || y === null || x === y;
  return isCompatible(a.group, b.group) && isCompatible(a.namespace, b.namespace);
}

/** Formats a key as a data value, as in exports and request listings: `services shop/checkout` or `pods in shop`. */
export function describeObject({ resource, namespace, name }: ObjectKey): string {
  if (!name) return namespace ? `${resource} in ${namespace}` : resource;
  return `${resource} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Formats a key for headings and sentences: `service/checkout in shop`, `node/master-0` or `pods in shop`. */
export function formatObjectReference({ resource, namespace, name }: ObjectKey): string {
  return `${name ? `${toSingularName(resource)}/${name}` : resource}${namespace ? ` in ${namespace}` : ''}`;
}

/** Like `formatObjectReference`, but includes the group: `deployment.apps/web in shop`. */
export const formatQualifiedReference = (object: ObjectKey) =>
  formatObjectReference(object).replace(/(?=\/)/, object.group ? `.${object.group}` : '');

/** Formats the type as `deployments.apps`, the form that `--resource` and `timeline` accept. */
export function formatResourceType({ resource, group }: ObjectKey): string {
  return group ? `${resource}.${group}` : resource;
}

/** Like `describeObject`, but includes the group: `deployments.apps shop/web`. */
export function formatQualifiedName(object: ObjectKey): string {
  return describeObject({ ...object, resource: formatResourceType(object) });
}
