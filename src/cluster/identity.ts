/** Names that are stable across clusters. Fingerprints are derived from them, so they must never change. */
import { type Actor, parseServiceAccount, stripGeneratedSuffix } from '../kubernetes/actor.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import { parseStaticPodName } from '../kubernetes/static-pod.ts';

type ClientFields = Pick<Actor, 'user' | 'namespace' | 'pod' | 'userAgent'>;

/** Objects of these resources are named after a node, and node names differ between clusters. */
const PER_NODE_RESOURCES = new Set(['nodes', 'csinodes', 'machines', 'machineconfignodes']);

/** The suffixes that controllers append to the names of their objects: a template hash or a scheduled time. */
const CONTROLLER_SUFFIX_PATTERNS = new Map([
  ['replicasets', /-[bcdfghjklmnpqrstvwxz2456789]{6,10}$/],
  ['controllerrevisions', /-[bcdfghjklmnpqrstvwxz2456789]{6,10}$/],
  ['jobs', /-\d{8,10}$/],
]);

const UID_OR_DIGEST_PATTERN = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}/g;

export function getObjectIdentity({ resource, namespace, name }: ObjectKey): string {
  return `${resource}/${stripGeneratedSuffix(namespace ?? '')}/${getStableName(resource, namespace, name ?? '')}`;
}

/** Whether the object is named after a node, in which case its identity omits the name. */
export function isPerNode({ resource, namespace, name }: Omit<ObjectKey, 'group'>): boolean {
  return Boolean(name) && (PER_NODE_RESOURCES.has(resource) || namespace === 'kube-node-lease');
}

function getStableName(resource: string, namespace: string | null, name: string): string {
  if (isPerNode({ resource, namespace, name })) return '*';
  const program = resource === 'pods' ? findStaticPodProgram(namespace, name) : null;
  const suffix = CONTROLLER_SUFFIX_PATTERNS.get(resource);
  return program ?? stripGeneratedSuffix(suffix ? name.replace(suffix, '') : name).replace(UID_OR_DIGEST_PATTERN, '*');
}

function findStaticPodProgram(namespace: string | null, pod: string): string | null {
  return parseStaticPodName(namespace, pod)?.program.replace(/^openshift-|-\d.*/g, '') ?? null;
}

/** Returns the same identity from an audit log's user as from the pod in a log's path, as far as their names allow. */
export function getWorkloadIdentity({ user, namespace, pod, userAgent }: ClientFields): string {
  const account = parseServiceAccount(user);
  // Any pod may use the `default` account, so it does not identify a workload.
  if (account !== null && account.name !== 'default')
    return `${stripGeneratedSuffix(account.namespace)}/${account.name}`;
  if (pod !== null) return getPodIdentity(namespace, pod);
  if (account !== null) return `${stripGeneratedSuffix(account.namespace)}/${userAgent?.split('/')[0] ?? 'default'}`;
  if (user === null) return '';
  if (user.startsWith('system:node:')) return 'kubelet';
  if (user === 'system:apiserver') return 'kube-apiserver';
  // Fingerprints are not redacted, so they must not allow confirming a guessed user name.
  return user.startsWith('system:') ? user.slice('system:'.length) : 'person';
}

/** Old audit logs do not name a client's pod, so this returns the identity both with and without it. */
export function listClientIdentities(actor: ClientFields): string[] {
  return [getWorkloadIdentity(actor), getWorkloadIdentity({ ...actor, pod: null })];
}

/** Returns the same identity for all pods of one workload. */
export function getPodIdentity(namespace: string | null, pod: string): string {
  const name = stripGeneratedSuffix(pod).replace(/-\d{1,3}$/, '');
  return findStaticPodProgram(namespace, pod) ?? `${stripGeneratedSuffix(namespace ?? '')}/${name}`;
}
