/** Classifies and names the client that made a write. */
import { type Actor, getInstanceName, getWorkloadKey, getWorkloadName, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { parseStaticPodName } from '../kubernetes/static-pod.ts';
import { formatList } from '../util/format-text.ts';

const CONTROL_PLANE_USER_PATTERN = /^system:(?:apiserver$|kube-controller-manager$|kube-scheduler$|node:)/;
/** Add-ons also run in `kube-system`, so the namespace alone does not identify a built-in service account. */
const CONTROL_PLANE_ACCOUNT_PATTERN =
  /^system:serviceaccount:(?:openshift-infra:|kube-system:(?:(?:deployment|replicaset|replication|statefulset|daemon-set|job|cronjob|endpoint|endpointslice|endpointslicemirroring|namespace|node|service-account|resourcequota|disruption|ephemeral-volume)-controller|generic-garbage-collector|pod-garbage-collector|horizontal-pod-autoscaler|root-ca-cert-publisher)$)/;

export function isBuiltInComponent({ user, userAgent }: Actor): boolean {
  if (userAgent?.startsWith('kube-controller-manager/')) return true;
  return user !== null && (CONTROL_PLANE_USER_PATTERN.test(user) || CONTROL_PLANE_ACCOUNT_PATTERN.test(user));
}

/** Managed clusters run their own controllers under names without the `system:` prefix. */
const PROVIDER_USER_PATTERN =
  /^(?:eks:|aksService$|hcpService$|masterclient$|nodeclient$|kubelet)|\.gserviceaccount\.com$/;
const COMMAND_USER_AGENT_PATTERN =
  /^(?:kubectl[\w.-]*|oc(?:\.exe)?|k9s|helm(?:\.exe)?|curl|Mozilla|HashiCorp|Terraform)\//i;

/** True for tools such as kubectl, which have no control loop and send requests only on a command. */
export function isCommandClient({ userAgent }: Actor): boolean {
  return userAgent !== null && COMMAND_USER_AGENT_PATTERN.test(userAgent);
}

export function isHumanUser(actor: Actor): boolean {
  const { user, userAgent, pod } = actor;
  if (user === null || pod !== null || PROVIDER_USER_PATTERN.test(user)) return false;
  if (user !== 'system:admin') return !user.startsWith('system:');
  // Installers use the admin's certificate too.
  return userAgent === null || isCommandClient(actor) || userAgent.startsWith('OpenAPI-Generator/');
}

/** Identifies one running program. Excludes the address, which load balancers change between requests. */
export function getClientKey(actor: Actor): string {
  return `${getWorkloadKey(actor)}\0${actor.pod ?? actor.userAgent ?? ''}`;
}

/** Returns the program name for use in messages. All replicas have the same name. */
export function formatClientName(actor: Actor = UNKNOWN_ACTOR): string {
  const program = actor.pod === null ? null : parseStaticPodName(actor.namespace, actor.pod)?.program;
  return program ?? getWorkloadName(actor) ?? actor.userAgent?.split('/')[0] ?? actor.node ?? 'a client';
}

export function formatClientNames(actors: readonly Actor[]): string {
  return formatList([...new Set(actors.map(formatClientName))], 3) || formatClientName();
}

/** Returns names that distinguish `a` from `b`, even if they are replicas or releases of one program. */
export function getDistinctClientNames(a: Actor, b: Actor): [string, string] {
  const nameGetters = [getWorkloadName, getInstanceName, ({ user }: Actor) => user];
  const getName = nameGetters.find((getter) => getter(a) !== getter(b));
  if (getName === undefined) return [formatClientName(a), `another instance of ${formatClientName(b)}`];
  return [getName(a) ?? 'a client', getName(b) ?? 'another client'];
}

/** Returns the user, or else the pod, for use in `facts`. */
export function getWriterId({ user, pod }: Actor): string | null {
  return user ?? pod;
}

/** Returns the workload, falling back to the node (host journals) or the user agent (Events). */
export function getRequesterKey(actor: Actor): string {
  return getWorkloadKey(actor) || (actor.node ?? actor.userAgent ?? '');
}
