/** The message, cause and help text for each kind of failure that a client can retry in a loop. */

import { formatClientName } from '../../cluster/clients.ts';
import { type ClusterModel, memoizePerCluster } from '../../cluster/cluster-model.ts';
import type { SourceRecord } from '../../cluster/records.ts';
import { getSnapshots } from '../../cluster/snapshots.ts';
import { getDefaultStatusReason } from '../../kubernetes/api-errors/status-codes.ts';
import { formatObjectReference, formatResourceType, type ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite } from '../../kubernetes/request.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findMostCommon, getLast } from '../../util/collections.ts';
import { formatDuration, formatList, truncateText } from '../../util/format-text.ts';
import type { Micros } from '../../util/time.ts';
import { type FailureSeries, getProgramKey, toCollectionKeys } from '../failure-series.ts';
import { listNotes } from '../messages.ts';
import { getTimelineArguments } from '../next-command.ts';
import type { Diagnostic, Message } from '../rule.ts';

export interface Explanation extends Pick<Message, 'notes' | 'help' | 'next'>, Pick<Diagnostic, 'dependencies'> {
  code: number;
  /** The `reason` field of the Status. */
  reason: string;
  /** The start of the summary, to which the failure count is appended. */
  description: string;
  /** The grouping key, equal for loops of different clients or objects that have the same cause. */
  cause?: string;
  objects?: ObjectKey[];
  records?: SourceRecord[];
}

export function explainFailure(cluster: ClusterModel, series: FailureSeries, client: string): Explanation {
  const { error, object } = getLast(series);
  switch (error.reason) {
    case 'Unauthorized':
      return explainRejectedToken(cluster, series, client);
    case 'UnknownType':
      return explainUnknownType(cluster, series, client);
    case 'EvictionRefused':
      return explainRejectedEviction(cluster, series, client);
    case 'NamespaceTerminating':
      return explainTerminatingNamespace(error.namespace, series, client);
    case 'AlreadyExists':
      return {
        code: 409,
        reason: error.reason,
        description: `${client} got 409 AlreadyExists creating ${object ? formatObjectReference(object) : 'an object'}`,
        help: 'update or apply the existing object, or find out who else created it',
      };
    default:
      return explainOtherFailure(cluster, series, client);
  }
}

/** The last deletion of the object before the failures began. */
function findLastDeletion(cluster: ClusterModel, object: ObjectKey, before: Micros): RequestRow | undefined {
  const writes = cluster
    .getCatalog()
    .findCandidates(object)
    .flatMap((candidate) => cluster.getObjectWrites(candidate));
  const deletions = writes.filter(
    (write) => write.call.verb === 'delete' && isPersistedWrite(write) && write.received <= before,
  );
  return deletions.sort((a, b) => a.received - b.received).at(-1);
}

function describeDeletion(
  deletion: RequestRow | undefined,
  start: Micros,
): Pick<Explanation, 'notes' | 'records' | 'next'> {
  if (!deletion?.object) return {};
  const { actor, object, received } = deletion;
  return {
    notes: [
      `${formatClientName(actor)} deleted ${formatObjectReference(object)} ${formatDuration(start - received)} before the first failure`,
    ],
    records: [deletion],
    next: getTimelineArguments(object),
  };
}

function explainRejectedToken(cluster: ClusterModel, series: FailureSeries, client: string): Explanation {
  const errors = series.flatMap(({ error }) => (error.reason === 'Unauthorized' ? error : []));
  const tokenError = findMostCommon(errors, (error) => error.why ?? null);
  const missingObject = errors.find((error) => error.why === tokenError)?.missing;
  const [{ time, actor }] = series;
  const deletionDetails = describeDeletion(
    missingObject && findLastDeletion(cluster, cluster.getCatalog().resolve(missingObject), time),
    time,
  );
  return {
    ...deletionDetails,
    code: 401,
    reason: 'Unauthorized',
    description: `${client}'s credentials were rejected with 401 Unauthorized`,
    // The fault is in the credentials, not in any requested object.
    objects: [],
    notes: listNotes(
      tokenError && `the apiserver logged: ${tokenError}`,
      ...(deletionDetails.notes ?? []),
      actor.ip && `the requests came from ${actor.ip}, with ${actor.userAgent ?? 'no user agent'}`,
    ),
    help: missingObject
      ? 'a bound token is invalid once its object is deleted: restore the object if it is needed, and restart the pod for a new token'
      : `give the client a valid token or certificate, and have it reload its token file after each rotation${tokenError === null ? "; the apiserver's log has the reason for the rejection" : ''}`,
  };
}

function explainUnknownType(cluster: ClusterModel, series: FailureSeries, client: string): Explanation {
  const [{ object, time, actor }] = series;
  const type = object === null ? '' : formatResourceType(object);
  const definition = { group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions', namespace: '' };
  const deletion = findLastDeletion(cluster, { ...definition, name: type }, time);
  const unservedDetails = { notes: ['the apiserver does not serve the resource type, or the requested version of it'] };
  return {
    ...(deletion ? describeDeletion(deletion, time) : unservedDetails),
    code: 404,
    reason: 'NotFound',
    description: `${client} failed to find ${type ? `the resource type ${type}` : 'a resource type'}`,
    // A client that is too old or too new for the server fails on several types.
    cause: deletion ? type : getProgramKey(actor),
    objects: toCollectionKeys(series.map((failure) => failure.object)),
    help: 'install the CRD that serves the type in that version, or update or remove the client',
  };
}

function explainRejectedEviction(cluster: ClusterModel, series: FailureSeries, client: string): Explanation {
  const { object, actor } = getLast(series);
  const budgets = (object ? cluster.graph.getDependents(object) : []).flatMap(
    (key) => (key.resource === 'poddisruptionbudgets' && cluster.findSnapshot(key)) || [],
  );
  const budgetNames = formatList(budgets.map((budget) => formatObjectReference(budget.object)));
  return {
    code: 429,
    reason: 'TooManyRequests',
    description: `a PodDisruptionBudget blocked ${client}'s eviction of ${object ? formatObjectReference(object) : 'a pod'}`,
    cause: `${getProgramKey(actor)} ${budgets[0]?.object.name ?? object?.name} ${object?.namespace}`,
    notes: listNotes(budgetNames && `${budgetNames} selects the pod`),
    records: budgets,
    help: 'the drain waits until the budget allows a disruption: fix the pods that are not ready, add a replica, or loosen the budget',
  };
}

function explainTerminatingNamespace(name: string, series: FailureSeries, client: string): Explanation {
  const object = { group: '', resource: 'namespaces', namespace: '', name };
  return {
    code: 403,
    reason: 'Forbidden',
    description: `${client} got 403 Forbidden creating an object in the Terminating namespace ${name}`,
    cause: name,
    objects: [object],
    help: 'nothing can be created there until the deletion finishes and the namespace is recreated: find the finalizer or object that blocks the deletion',
    next: getTimelineArguments(object),
    dependencies: [{ kind: 'deletion', object, from: series[0].time, to: getLast(series).time }],
  };
}

function explainOtherFailure(cluster: ClusterModel, series: FailureSeries, client: string): Explanation {
  const { error, object, request, time } = getLast(series);
  const { code = 0, message } = error.reason === 'Other' ? error : {};
  const reason = request?.outcome.reason ?? getDefaultStatusReason(code);
  const notes = message === undefined ? [] : [`apiserver response: ${truncateText(message, 300)}`];
  const targetText =
    object === null ? '' : ` ${request ? `on a ${request.call.verb} of` : 'for'} ${formatObjectReference(object)}`;
  const description = `${client} got ${code} ${reason}${targetText}`;
  const help = 'retrying returns the same error: fix the request in the client';
  if (code !== 503) return { code, reason, description, notes, help };
  const interval = { from: series[0].time, to: time };
  return {
    code,
    reason,
    description: `${client} got ${code} ${reason}${object?.group ? ` from the API ${object.group}` : targetText}`,
    cause: object?.group ?? '',
    objects: toCollectionKeys(series.map((failure) => failure.object)),
    notes,
    help: `an aggregated API returns 503 while its server is down: look for it in \`${cluster.getPlatform().cli} get apiservices\``,
    dependencies: findApiServices(cluster, object).map((service) => ({
      kind: 'object',
      object: service.object,
      ...interval,
    })),
  };
}

/** Returns one APIService for each version of the object's group. */
export function findApiServices(cluster: ClusterModel, object: ObjectKey | null): Snapshot[] {
  return getApiServicesByGroup(cluster).get(object?.group ?? null) ?? [];
}

const getApiServicesByGroup = memoizePerCluster((cluster) =>
  Map.groupBy(getSnapshots(cluster, 'apiservices'), ({ object }): string | null => object.name.replace(/^\w+\./, '')),
);
