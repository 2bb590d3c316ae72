/** Infers the effect of a single request on its object, and what it reveals about the object. */

import type { Actor } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { type Call, isPersistedWrite, isSuccessful, type Outcome, type Request } from '../../kubernetes/request.ts';
import { asArray, asObject, type JsonObject } from '../../util/json.ts';

/** For these and all of `resource.k8s.io`, the delete response is the same for a terminating and a removed object. */
const AMBIGUOUS_DELETE_RESOURCES = new Set([
  'csidrivers',
  'csinodes',
  'csistoragecapacities',
  'namespaces',
  'persistentvolumeclaims',
  'persistentvolumes',
  'pods',
  'podsecuritypolicies',
  'podtemplates',
  'resourcequotas',
  'serviceaccounts',
  'storageclasses',
  'templates',
  'volumeattachments',
  'volumeattributesclasses',
]);

/** A 404 from any other subresource, such as a proxy, can be about something else. */
const STORED_SUBRESOURCES = new Set(['', 'status', 'scale', 'finalize']);

/** True for a successful create, or an apply or update that created the object. */
export function isCreation(request: Request): boolean {
  const { call, outcome } = request;
  return call.subresource === '' && (call.verb === 'create' || outcome.code === 201) && isPersistedWrite(request);
}

/** True for an accepted delete or eviction. The object may still exist afterwards. */
export function isDeletion(request: Request): boolean {
  const { verb, subresource } = request.call;
  return (verb === 'delete' ? subresource === '' : subresource === 'eviction') && isPersistedWrite(request);
}

/** True for a persisted update or patch of an existing object. */
export function isRewrite({ call, outcome }: Request): boolean {
  return isRewriteCall(call) && isRewriteOutcome(outcome);
}

export function isRewriteCall({ verb, dryRun }: Call): boolean {
  return (verb === 'update' || verb === 'patch') && !dryRun;
}

export function isRewriteOutcome({ code }: Outcome): boolean {
  return code >= 200 && code < 300 && code !== 201;
}

/** True for a create that failed because the name exists. Some exports retain only the status code. */
export function isRejectedCreate({ call, outcome }: Request): boolean {
  const isNameTaken = outcome.code === 409 && (outcome.reason ?? 'AlreadyExists') === 'AlreadyExists';
  return isNameTaken && call.verb === 'create' && call.subresource === '';
}

export function hasBeingDeletedError({ outcome }: Request): boolean {
  return outcome.message?.startsWith('object is being deleted') === true;
}

/** Returns the object's state according to the response to `deletion`. */
export function getStateAfterDeletion(object: ObjectKey, deletion: Request): 'gone' | 'terminating' | 'unknown' {
  if (deletion.call.verb !== 'delete') return 'unknown';
  const responseState = getStoredState(deletion.bodies()?.response ?? null);
  if (responseState !== null) return responseState === 'terminating' ? responseState : 'gone';
  const { code, status } = deletion.outcome;
  if (code === 202) return 'terminating';
  // Old servers return `Success` even for a Service that is blocked by a finalizer.
  if (object.resource === 'services' && !object.group) return 'unknown';
  if (status === 'Success') return 'gone';
  // An export with a single timestamp per request, such as GKE's, also omits the `Success` of a Status.
  if (deletion.completed === deletion.received) return 'unknown';
  const isAmbiguous = AMBIGUOUS_DELETE_RESOURCES.has(object.resource) || object.group === 'resource.k8s.io';
  return isAmbiguous ? 'unknown' : 'terminating';
}

/** A deleted object without finalizers or a grace period is removed immediately. */
export function getStoredState(response: JsonObject | null): 'exists' | 'terminating' | 'gone' | null {
  if (response?.metadata === undefined) return null;
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = asObject(response.metadata);
  if (!deletionTimestamp) return 'exists';
  const finalizerCount = asArray(finalizers).length + asArray(asObject(response.spec).finalizers).length;
  return finalizerCount > 0 || Number(deletionGracePeriodSeconds) > 0 ? 'terminating' : 'gone';
}

/** Returns whether the object existed when `request` was served, or null if the response does not show it. */
export function inferPresence(request: Request): boolean | null {
  const { verb, subresource } = request.call;
  const { code, message } = request.outcome;
  if (verb === 'list' || verb === 'watch' || verb === 'deletecollection') return null;
  if (code === 404) return STORED_SUBRESOURCES.has(subresource) ? false : null;
  if (isSuccessful(request)) return subresource !== '' || (verb !== 'create' && code !== 201);
  if (verb === 'create') return isRejectedCreate(request) || null;
  // An update with a UID also gets a Conflict if the object is missing.
  if (code === 409) return message === null || message.includes('Precondition failed') ? null : true;
  return (code === 422 && verb === 'update') || null;
}

/** Without per-controller credentials, only the user agent distinguishes the controller manager's controllers. */
export function isController({ user, userAgent }: Actor, name: string): boolean {
  return user === `system:serviceaccount:kube-system:${name}` || userAgent?.endsWith(`/${name}`) === true;
}
