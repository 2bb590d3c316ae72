/** The effect of a client's most recent repeated writes on an object. */

import { getWorkloadKey } from '../../kubernetes/actor.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findMostCommon, getItemAt } from '../../util/collections.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { isRewrite } from '../lifetimes/effects.ts';
import { diffFields, getFieldChanges, isStatusPath, listBodyFields } from './field-changes.ts';
import type { Rewrite } from './rewrites.ts';

export interface WriteEffect {
  /** Null if it is unknown whether the writes change the object. */
  noop: boolean | null;
  /** The changed fields, else the logged ones. For a no-op, those that differ between request and stored object. */
  fields: string[];
  /** The mutating webhook that modified most of the writes. */
  webhook: string | null;
}

/** The number of most recent writes whose bodies are read. */
const SAMPLE_SIZE = 12;

/** Pass `isNoop` if the resource versions sent already show that the writes are no-ops. */
export function getWriteEffect(
  cluster: ClusterModel,
  object: ObjectKey,
  series: readonly Rewrite[],
  isNoop: boolean,
): WriteEffect {
  const reportedRewrites = series.filter(({ report }) => report !== null).slice(-SAMPLE_SIZE);
  const loggedFields = [...new Set(reportedRewrites.flatMap(({ report }) => report?.fields ?? []))];
  const recentRequests = getLastRequests(series);
  const [first, last] = [recentRequests[0], recentRequests.at(-1)];
  if (first === undefined || last === undefined) return { noop: null, fields: loggedFields, webhook: null };

  const rows = cluster.getObjectWriteRows(object);
  const sample = rows.subarray(rows.indexOf(first.row), rows.lastIndexOf(last.row) + 1).subarray(-SAMPLE_SIZE);
  const { noop, fields } = summarizeChanges(cluster.requests.getRequests(sample), last, isNoop);
  const mutations = recentRequests.flatMap(({ annotations }) => annotations.mutatedBy);
  return {
    noop,
    fields: fields.length > 0 ? fields : loggedFields,
    webhook: mutations.length > recentRequests.length / 2 ? findMostCommon(mutations, (webhook) => webhook) : null,
  };
}

function getLastRequests(series: readonly Rewrite[]): RequestRow[] {
  const requests: RequestRow[] = [];
  for (let index = series.length - 1; index >= 0 && requests.length < SAMPLE_SIZE; index--) {
    const { request } = getItemAt(series, index);
    if (request !== null) requests.unshift(request);
  }
  return requests;
}

function summarizeChanges(sample: RequestRow[], last: RequestRow, isNoop: boolean): Omit<WriteEffect, 'webhook'> {
  const isSameWriter = ({ actor, call }: RequestRow) =>
    getWorkloadKey(actor) === getWorkloadKey(last.actor) && call.subresource === last.call.subresource;
  const storedWrites = sample.filter((write) => isRewrite(write) && isSameWriter(write));
  // The first write may have made a real change before the loop began, and no later write shows the effect of the last.
  const laterWrites = new Set(storedWrites.slice(1));
  const changes = getFieldChanges(sample).filter((_, index) => laterWrites.has(getItemAt(sample, index)));
  const knownChanges = changes.filter((change) => change !== null);
  const fields = [...new Set(knownChanges.flat().map(({ path }) => path))];
  const versions = new Set(storedWrites.flatMap(({ resourceVersion }) => resourceVersion ?? []));
  const isVersionAdvancing = versions.size > 1 && versions.size === storedWrites.length && sample.every(isSameWriter);
  const isUnchanged =
    !isVersionAdvancing && fields.length === 0 && knownChanges.length >= Math.max(changes.length - 1, 1);
  if (isNoop || isUnchanged) return { noop: true, fields: findIgnoredFields(last) };
  return { noop: fields.length > 0 || isVersionAdvancing ? false : null, fields };
}

/** Returns the fields in which a no-op request differs from the stored object, so that the client resends it. */
function findIgnoredFields(write: RequestRow): string[] {
  const { request = null, response = null } = write.bodies() ?? {};
  if (request === null || response === null) return [];
  const storedValues = new Map(listBodyFields(response).map(({ path, after }) => [path, after]));
  const differing =
    write.call.verb === 'update'
      ? diffFields(response, request)
      : listBodyFields(request).filter(({ path, after }) => storedValues.get(path) !== after);
  return differing
    .map(({ path }) => path)
    .filter((path) => isStatusPath(path) === (write.call.subresource === 'status'));
}
