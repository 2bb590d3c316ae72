/** Gives replicas one `PodSpec`, so that time and memory grow with the number of workloads and not of pods. */
import type { PodSpec } from '../../kubernetes/spec.ts';
import { isObject } from '../../util/json.ts';
import type { Field } from './field.ts';

const MAX_SHARED_SPEC_COUNT = 2000;

export const isTokenVolumeName = (name: unknown) => typeof name === 'string' && name.startsWith('kube-api-access-');

/** Wraps `field` to return one instance for equal specs. Lists are sorted by name, so replicas are usually adjacent. */
export function sharePodSpecs(field: Field<PodSpec>): Field<PodSpec> {
  const specsByJson = new Map<string, PodSpec>();
  let previous: { value: unknown; spec: PodSpec } | null = null;
  const read = (value: unknown) => {
    if (previous !== null && isReplicaValue(value, previous.value, true)) return previous.spec;
    if (specsByJson.size >= MAX_SHARED_SPEC_COUNT) specsByJson.clear();
    const spec = field.read(value);
    previous = { value, spec: specsByJson.getOrInsert(JSON.stringify(spec), spec) };
    return previous.spec;
  };
  return { paths: field.paths, read };
}

/** Deep equality that ignores what differs between replicas and is not in a `PodSpec`. */
function isReplicaValue(a: unknown, b: unknown, isRoot = false): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => isReplicaValue(item, b[index]));
  if (!isObject(a) || !isObject(b)) return false;
  // An environment variable or a Secret could have such a name too, but has neither of these fields.
  if (isTokenVolumeName(a.name) && isTokenVolumeName(b.name) && (a.mountPath ?? a.projected)) return true;
  let fieldCount = 0;
  for (const key in a) {
    const isIgnored = isRoot && (key === 'nodeName' || key === 'hostname') && key in b;
    if (!isIgnored && !isReplicaValue(a[key], b[key])) return false;
    fieldCount++;
  }
  return fieldCount === Object.keys(b).length;
}
