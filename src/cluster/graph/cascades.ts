/** Finds the request that caused a deletion, even if that request names another object. */

import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Confidence } from '../../kubernetes/report.ts';
import { type Request } from '../../kubernetes/request.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findFirstIndex, getItemAt } from '../../util/collections.ts';
import { asArray, asObject, asString } from '../../util/json.ts';
import { MINUTE, type Micros, SECOND } from '../../util/time.ts';
import { CLOCK_SKEW } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { isController, isDeletion } from '../lifetimes/effects.ts';

export interface DeletionCause {
  request: RequestRow;
  confidence: Confidence;
}

/** An owner's finalizers or a backlog can delay the garbage collector by this long. */
const MAX_GC_DELAY = 10 * MINUTE;
/** The maximum delay at which timing alone links a delete to a garbage collection. */
const MAX_IMMEDIATE_GC_DELAY = 5 * SECOND;
const MAX_CHAIN_LENGTH = 5;
/** The number of earlier deletes that are searched for the owner's. */
const MAX_CANDIDATE_COUNT = 2000;

/** Indexes the accepted deletes, to find those that caused another. */
class CascadeIndex {
  readonly #cluster: ClusterModel;
  readonly #deletes: RequestRow[];
  readonly #byName: Map<string | undefined, RequestRow[]>;

  constructor(cluster: ClusterModel) {
    const { requests } = cluster;
    this.#cluster = cluster;
    this.#deletes = requests.findRequests('call', ({ verb }) => verb === 'delete').filter(isDeletion);
    this.#byName = Map.groupBy(this.#deletes, ({ object }) => object?.name);
  }

  /** Returns the deletes of the object's Namespace or Project, and of the CustomResourceDefinition of its type. */
  findContainerDeletes({ group, resource, namespace }: ObjectKey): RequestRow[] {
    return [
      ...this.#findDeletes(namespace ?? '', ['namespaces', 'projects']),
      ...this.#findDeletes(`${resource}.${group}`, ['customresourcedefinitions']),
    ].sort((a, b) => a.row - b.row);
  }

  /** Returns the deletes that caused `request`, most direct first. */
  findCauses(object: ObjectKey, request: Request): DeletionCause[] {
    const causes: DeletionCause[] = [];
    for (let [target, effect] = [object, request]; causes.length < MAX_CHAIN_LENGTH;) {
      const cause = this.#findCause(target, effect);
      if (!cause?.request.object || causes.some((knownCause) => knownCause.request.row === cause.request.row)) break;
      causes.push(cause);
      [target, effect] = [cause.request.object, cause.request];
    }
    return causes;
  }

  #findCause(object: ObjectKey, { actor, received }: Request): DeletionCause | null {
    if (isController(actor, 'generic-garbage-collector')) return this.#findOwnerDelete(object, received);
    const isNamespaceCleanup = isController(actor, 'namespace-controller') && object.resource !== 'namespaces';
    // OpenShift translates the delete of a Project into a delete of its Namespace.
    const isForProject = object.resource === 'namespaces' && actor.user?.includes('openshift-apiserver') === true;
    if (!isNamespaceCleanup && !isForProject) return null;
    const deletes = isNamespaceCleanup
      ? this.#findDeletes(object.namespace ?? '', ['namespaces'])
      : this.#findDeletes(object.name ?? '', ['projects']);
    const request = findLastRequestBefore(deletes, received);
    return request === undefined ? null : { request, confidence: 'proven' };
  }

  #findOwnerDelete(object: ObjectKey, gcTime: Micros): DeletionCause | null {
    const canOwn = ({ object: owner }: RequestRow) =>
      owner !== null &&
      (owner.namespace === '' || owner.namespace === object.namespace) &&
      !(owner.resource === object.resource && owner.name === object.name);
    const owners = this.#findOwners(object);
    if (owners.length > 0) {
      const deletes = owners.flatMap(({ resource, name }) => this.#findDeletes(name, [resource])).filter(canOwn);
      const request = findLastRequestBefore(
        deletes.sort((a, b) => a.row - b.row),
        gcTime,
      );
      return request === undefined ? null : { request, confidence: 'proven' };
    }
    const end = findFirstIndex(this.#deletes.length, (index) => getItemAt(this.#deletes, index).received >= gcTime);
    const candidates = this.#deletes
      .slice(Math.max(end - MAX_CANDIDATE_COUNT, 0), end)
      .filter((request) => canOwn(request) && gcTime - request.received <= MAX_GC_DELAY);
    const request = findLikeliestOwnerDelete(object, candidates, gcTime);
    return request === undefined ? null : { request, confidence: 'likely' };
  }

  /** Reads the owners from the last body that has owner references, or else from the snapshot. */
  #findOwners(object: ObjectKey): { resource: string; name: string }[] {
    const cluster = this.#cluster;
    const getOwnerReferences = (body: unknown) =>
      asArray(asObject(asObject(body).metadata).ownerReferences).map(asObject);
    const loggedReferences = cluster
      .getObjectWrites(object)
      .slice(-MAX_CANDIDATE_COUNT)
      .map((write) => write.bodies())
      .map((bodies) => getOwnerReferences(bodies?.response ?? bodies?.request))
      .findLast((references) => references.length > 0);
    return (loggedReferences ?? cluster.findSnapshot(object)?.owners ?? []).map(({ kind, name }) => ({
      resource: cluster.getCatalog().resolveResource(asString(kind) ?? ''),
      name: asString(name) ?? '',
    }));
  }

  #findDeletes(name: string, resources: readonly string[]): RequestRow[] {
    const sameNameDeletes = name === '' ? [] : (this.#byName.get(name) ?? []);
    return sameNameDeletes.filter(({ object }) => resources.includes(object?.resource ?? ''));
  }
}

export const getCascadeIndex = memoizePerCluster((cluster) => new CascadeIndex(cluster));

function findLastRequestBefore(requests: readonly RequestRow[], time: Micros): RequestRow | undefined {
  return (
    requests.findLast(({ received }) => received < time) ??
    requests.find(({ received }) => received < time + CLOCK_SKEW)
  );
}

/** Dependents are usually named after their owners. The fallback is the delete that a client made just before. */
function findLikeliestOwnerDelete(
  object: ObjectKey,
  candidates: readonly RequestRow[],
  gcTime: Micros,
): RequestRow | undefined {
  const name = object.name ?? '';
  const isByGarbageCollector = ({ actor }: RequestRow) => isController(actor, 'generic-garbage-collector');
  const isByKubernetes = ({ actor }: RequestRow) =>
    /^system:(?:apiserver|kube-|node:|serviceaccount:kube-system:)/.test(actor.user ?? '');
  const isNamedAfter = (candidate: RequestRow) => {
    const owner = candidate.object?.name ?? '';
    // A garbage-collected object with the same name is a sibling, not the owner.
    if (owner === name) return !isByKubernetes(candidate);
    if (candidate.object?.resource === object.resource) return false;
    return name.startsWith(`${owner}-`) && (!isByKubernetes(candidate) || stripGeneratedSuffix(name) !== name);
  };
  const recentCandidates = candidates.filter(({ completed }) => gcTime - completed <= MAX_IMMEDIATE_GC_DELAY);
  return (
    recentCandidates.findLast(isNamedAfter) ??
    recentCandidates.findLast((candidate) => !isByGarbageCollector(candidate) && !isByKubernetes(candidate)) ??
    candidates.findLast(isNamedAfter)
  );
}
