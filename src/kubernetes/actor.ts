/** The client that performed an action. An audit log identifies the user; a pod log only the pod. Null is unknown. */
export interface Actor {
  user: string | null;
  /** The namespace of the pod or service account. */
  namespace: string | null;
  pod: string | null;
  userAgent: string | null;
  ip: string | null;
  /** For a client on loopback, the apiserver's node; for a host journal, its host. */
  node: string | null;
  /** The identity that `user` impersonated. */
  impersonatedUser: string | null;
  /** From an audit log: the groups of `user`, and the proxies that forwarded the request. */
  groups?: readonly string[];
  proxies?: readonly string[];
}

export const UNKNOWN_ACTOR: Actor = {
  user: null,
  namespace: null,
  pod: null,
  userAgent: null,
  ip: null,
  node: null,
  impersonatedUser: null,
};

/** Returns the actor's addresses in the order of an audit event's `sourceIPs`. */
export function getSourceIps({ ip, proxies = [] }: Actor): string[] {
  return ip === null ? [] : [ip, ...proxies];
}

export function parseServiceAccount(user: string | null): { namespace: string; name: string } | null {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):(.+)$/.exec(user ?? '') ?? [];
  return namespace === undefined || name === undefined ? null : { namespace, name };
}

// Kubernetes generates suffixes from an alphabet without vowels, so they are rarely mistaken for words.
const GENERATED_SUFFIX_PATTERN = /(?:-[bcdfghjklmnpqrstvwxz2456789]{6,10}|-\d{8})?-[bcdfghjklmnpqrstvwxz2456789]{5}$/;

/** Removes the suffixes that a Deployment, a CronJob or `generateName` adds to `name`. */
export function stripGeneratedSuffix(name: string): string {
  return name.replace(GENERATED_SUFFIX_PATTERN, '');
}

/** Returns a key shared by all replicas of a workload, across restarts and rollouts. */
export function getWorkloadKey(actor: Pick<Actor, 'user' | 'namespace' | 'pod'>): string {
  if (actor.user !== null) return actor.user;
  return actor.pod === null ? '' : `${actor.namespace ?? ''}/${stripGeneratedSuffix(actor.pod)}`;
}

/** Returns a key for one replica: the workload key plus the first known of `pod`, `node` and `ip`. */
export function getInstanceKey(actor: Actor): string {
  return `${getWorkloadKey(actor)}\0${actor.pod ?? actor.node ?? actor.ip ?? ''}`;
}

/** Returns the workload's display name, such as `installer` or `kube-scheduler`, or null if unknown. */
export function getWorkloadName({ user, pod }: Actor): string | null {
  if (pod !== null) return stripGeneratedSuffix(pod);
  return parseServiceAccount(user)?.name ?? user?.replace(/^system:(?=kube-|apiserver)/, '') ?? null;
}

/** Returns the replica's display name: its pod name, else its workload name. Null if unknown. */
export function getInstanceName(actor: Actor): string | null {
  // A request with a rejected token has no user, and the node is ambiguous, so prefer the user agent.
  const program = actor.ip === null ? undefined : actor.userAgent?.split('/')[0];
  return actor.pod ?? getWorkloadName(actor) ?? program ?? actor.node;
}
