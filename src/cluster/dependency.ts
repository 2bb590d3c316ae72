/** A fault is a cause if it has the same target as a dependency and their intervals overlap. */

import { mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { type ReferenceType } from '../kubernetes/reference.ts';
import type { Interval } from '../util/time.ts';

export type DependencyTarget =
  /** In a fault, a null `node` means the whole API. In a dependency, it means any apiserver. */
  | { kind: 'apiserver'; node: string | null }
  | { kind: 'etcd' }
  | { kind: 'scheduler' }
  /** The workload `object` accepts the connections and writes of its clients. */
  | { kind: 'database'; object: ObjectKey }
  | { kind: 'webhook'; name: string }
  /** The object is healthy or writable: a Node is ready, a Pod is running, a Role is accepted. */
  | { kind: 'object'; object: ObjectKey }
  /** No workload is configured with this wrong address. Callers of such a workload quote it in their errors. */
  | { kind: 'address'; name: string }
  /** The Service that a route or a webhook configuration names exists. */
  | { kind: 'backend'; object: ObjectKey }
  /** The pod reaches the addresses that it needs to become ready. Every current diagnostic of a pod depends on this. */
  | { kind: 'connectivity'; object: ObjectKey }
  /** The object is removed after its deletion. Overlapping intervals imply the same object lifetime. */
  | { kind: 'deletion'; object: ObjectKey }
  /** The object's name is available to the actor that deleted it, to recreate it. */
  | { kind: 'name'; object: ObjectKey };

/** The interval is when the target was needed. For a lost lease, it runs from the last renewal to the loss. */
export type Dependency = DependencyTarget &
  Interval & {
    /** If set, the engine replaces `object` by the objects reachable from it along references of these types. */
    via?: readonly ReferenceType[];
  };

/** The interval is when the target was failing. For an ongoing fault, `to` is `Infinity`. */
export type Fault = DependencyTarget &
  Interval & {
    /** Becomes the first note of each symptom, so it must describe only the fault, not the symptom. */
    note: string;
    /** The error's distinctive substring. A symptom that contains it is linked even if it names no object. */
    error?: string;
  };

export const ALL_TIME: Interval = { from: -Infinity, to: Infinity };

export function affectsDependency(fault: DependencyTarget & Interval, dependency: Dependency): boolean {
  if (fault.from > dependency.to || fault.to < dependency.from) return false;
  if (fault.kind === 'apiserver' && dependency.kind === 'apiserver')
    return fault.node === null || dependency.node === null || fault.node === dependency.node;
  if (fault.kind !== dependency.kind) return false;
  if ('name' in fault && 'name' in dependency) return fault.name === dependency.name;
  return 'object' in fault && 'object' in dependency ? mayBeSameObject(fault.object, dependency.object) : true;
}
