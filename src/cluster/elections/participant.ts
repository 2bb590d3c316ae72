import { type Actor, getInstanceKey, getWorkloadName, UNKNOWN_ACTOR } from '../../kubernetes/actor.ts';
import { type ClusterModel, findPodSnapshot } from '../cluster-model.ts';
import type { ElectionParticipant } from './election.ts';

export function createParticipant(
  cluster: ClusterModel,
  actor: Actor,
  identity: string | null = null,
): ElectionParticipant {
  // A pod's loopback address may belong to a proxy, so it does not identify the pod's node.
  const node = actor.pod === null ? actor.node : (findPodSnapshot(cluster, actor)?.podDetails?.node ?? null);
  return { actor, identity, node };
}

export function createParticipantFromIdentity(identity: string): ElectionParticipant {
  return { actor: UNKNOWN_ACTOR, identity, node: null };
}

const UUID_PATTERN = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;

/** An identity is the pod name (the node name with host networking), usually followed by `_` and a UUID. */
function getIdentityHost({ identity }: ElectionParticipant): string | null {
  return identity === null || UUID_PATTERN.test(identity) ? null : (identity.split('_')[0] ?? null);
}

/** Returns the pod name, or else the program and its host. Null if neither is known, as for a pasted log. */
export function getParticipantName(participant: ElectionParticipant): string | null {
  const { actor, identity, node } = participant;
  if (actor.pod !== null) return actor.pod;
  const program = getWorkloadName(actor);
  const host = getIdentityHost(participant);
  if (program === null) return host ?? identity ?? node;
  if (host?.startsWith(program)) return host;
  const location = node ?? host ?? actor.ip;
  return location === null ? program : `${program} on ${location}`;
}

/** True if `a` and `b` are certainly different processes, which requires both to have the same kind of identifier. */
export function areDistinctParticipants(a: ElectionParticipant, b: ElectionParticipant): boolean {
  if (a.identity !== null && b.identity !== null) return a.identity !== b.identity;
  if (a.actor.pod !== null && b.actor.pod !== null) return a.actor.pod !== b.actor.pod;
  return a.actor.ip !== null && b.actor.ip !== null && getInstanceKey(a.actor) !== getInstanceKey(b.actor);
}

/** True if the identifiers of `a` and `b` match, or cannot be compared. */
export function mayBeSameParticipant(a: ElectionParticipant, b: ElectionParticipant): boolean {
  if (areDistinctParticipants(a, b)) return false;
  const [namesA, namesB] = [listHostNames(a), listHostNames(b)];
  if (namesA.length === 0 || namesB.length === 0) return true;
  return namesA.some((nameA) => namesB.some((nameB) => isNamedAfter(nameA, nameB) || isNamedAfter(nameB, nameA)));
}

function listHostNames(participant: ElectionParticipant): string[] {
  const names = [participant.actor.pod, participant.node, getIdentityHost(participant)];
  return names.flatMap((name) => name?.split('.')[0] ?? []);
}

/** A static pod's name ends with its node's name. */
function isNamedAfter(name: string, host: string): boolean {
  return name === host || name.endsWith(`-${host}`);
}

/** Merges the fields of two records of one process. */
export function mergeParticipants(a: ElectionParticipant, b: ElectionParticipant): ElectionParticipant {
  const [withPod, other] = a.actor.pod === null && b.actor.pod !== null ? [b.actor, a.actor] : [a.actor, b.actor];
  const baseActor = withPod.ip === null && other.ip !== null ? other : withPod;
  const user = baseActor.user ?? other.user;
  const actor = { ...baseActor, user, namespace: withPod.namespace ?? other.namespace, pod: withPod.pod };
  return { actor, identity: a.identity ?? b.identity, node: a.node ?? b.node };
}
