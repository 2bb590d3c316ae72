/** Prevents records without a timestamp from affecting a finding's order, duration or date. */

import { buildClusterModel } from '../cluster/build.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster/cluster-model.ts';
import { getRecordInterval } from '../cluster/records.ts';
import { mayBeSameObject } from '../kubernetes/object.ts';
import type { Diagnostic } from '../rules/rule.ts';
import { hasDate, hasDatedEnd, hasDatedStart, type Interval, isUndatedIso } from '../util/time.ts';

const getDatedModel = memoizePerCluster((cluster) => {
  const { isExcerpt, assumesCompleteInput, ignoresRoutineErrors } = cluster;
  const logs = cluster.logs.filter(hasDate);
  const events = cluster.collectedEvents.filter((event) => getRecordInterval(event) !== null).map(toUnresolvedEvent);
  return buildClusterModel({ ...cluster, logs, events }, { isExcerpt, assumesCompleteInput, ignoresRoutineErrors });
});

function toUnresolvedEvent({ object, ...event }: ClusterModel['events'][number]) {
  return { ...event, object: { ...object, type: object.resource } };
}

const spansUndatedAndDated = (interval: Interval) => !hasDatedStart(interval) && hasDatedEnd(interval);

/**
 * Runs `find`. A diagnostic from an undated to a dated record would span decades, so in that case `find` is rerun on
 * the dated records only.
 */
export function findWithUndatedSeparated(
  cluster: ClusterModel,
  find: (cluster: ClusterModel) => Diagnostic[],
): Diagnostic[] {
  const diagnostics = find(cluster);
  const undated = diagnostics.filter((diagnostic) => !hasDatedEnd(diagnostic));
  const hasMixedTimes = diagnostics.some(spansUndatedAndDated);
  if (!hasMixedTimes && undated.length === 0) return diagnostics;
  const dated = (hasMixedTimes ? find(getDatedModel(cluster)) : diagnostics).filter(hasDatedEnd);
  // A bug report often quotes an error without a timestamp and then includes the log that contains it.
  const isDuplicate = ({ objects }: Diagnostic) =>
    objects.length > 0 &&
    objects.every((object) =>
      dated.some((other) => other.objects.some((otherObject) => mayBeSameObject(otherObject, object))),
    );
  return [
    ...dated.map((diagnostic) =>
      spansUndatedAndDated(diagnostic) ? { ...diagnostic, from: diagnostic.to } : diagnostic,
    ),
    ...undated.filter((diagnostic) => !isDuplicate(diagnostic)).map(clearOngoingIfUndated),
  ];
}

/**
 * Clears `ongoing` if all records are undated log entries: unlike a status or an age, they do not describe the current
 * state.
 */
function clearOngoingIfUndated(diagnostic: Diagnostic): Diagnostic {
  const isUndatedLogOnly = !hasDatedEnd(diagnostic) && diagnostic.records.every(({ type }) => type === 'log');
  return isUndatedLogOnly ? { ...diagnostic, ongoing: false } : diagnostic;
}

/** Returns `command` without the flags whose value is an undated timestamp. */
export function removeUndatedFlags(command: readonly string[]): string[] {
  return command.filter((argument, index) => !isUndatedIso(argument) && !isUndatedIso(command[index + 1] ?? ''));
}
