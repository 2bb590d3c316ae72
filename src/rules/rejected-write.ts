import { formatClientName } from '../cluster/clients.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { findSnapshotWithError, getLastChangeTime, getLastCorrectionTime } from '../cluster/failures/corrections.ts';
import type { Failure } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { extractErrorSignature } from '../kubernetes/api-error.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { getLast, isNonEmpty, type NonEmpty, uniqueBy } from '../util/collections.ts';
import { formatDuration, formatList, pluralize } from '../util/format-text.ts';
import { hasDate, SECOND } from '../util/time.ts';
import { combineDiagnostics } from './combine.ts';
import { defineFailureLoopRule, type FailureLoop, type LoopDiagnosis } from './failure-loop.ts';
import {
  countFailures,
  type FailureSeries,
  getClientCommand,
  getProgramAndObjectKey,
  getProgramKey,
  getSeriesDuration,
  groupIntoSeries,
  stripGeneratedName,
} from './failure-series.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import type { Diagnostic, Message } from './rule.ts';

/** A longer error is truncated in its evidence row, so a note quotes its causes. */
const MAX_QUOTED_LENGTH = 160;

interface Details {
  series: FailureSeries<'Invalid'>;
  fields: string[];
  isImmutable: boolean;
  /** The last rejection whose message was logged. */
  explainedFailure: Failure<'Invalid'> | undefined;
  /** An object whose status still has the error. */
  snapshotWithError: Snapshot | undefined;
}

export const rejectedWrite = defineFailureLoopRule({
  name: 'rejected-write',
  title: 'a write that keeps failing validation (422 Invalid, field is immutable)',
  thresholds: {
    rejections: { default: 5, meaning: 'rejections of one object, unless a field is immutable', inExcerpt: 1 },
    overSeconds: { default: 30, meaning: 'minimum time from the first to the last', inExcerpt: 0 },
  },
  chart: { rows: 'objects', counts: 'rejected write' },
  listSeries(cluster) {
    const invalidWrites = getFailures(cluster, 'Invalid').filter(({ request }) => !request?.call.dryRun);
    return groupIntoSeries(normalizePodCreates(invalidWrites), getProgramAndObjectKey);
  },
  findRuns(series, { rejections, overSeconds }, cluster) {
    const isReportable = (run: FailureSeries<'Invalid'>) =>
      run.some(({ error }) => error.immutable) ||
      (countFailures(run) >= rejections && getSeriesDuration(run) >= overSeconds * SECOND);
    if (!isReportable(series)) return [];
    const correctionTime = getLastCorrectionTime(cluster, getLast(series));
    return [series.filter(({ time }) => time > correctionTime)].filter(isNonEmpty).filter(isReportable);
  },
  diagnose,
  formatMessage,
});

/** A log reports each attempt to create an invalid pod under a new generated name, whereas an audit log has no name. */
function normalizePodCreates(failures: Failure<'Invalid'>[]): Failure<'Invalid'>[] {
  const isPodCreate = ({ object, request, error }: Failure<'Invalid'>) =>
    object?.resource === 'pods' && request === null && !error.immutable;
  if (uniqueBy(failures.filter(isPodCreate), ({ object }) => object?.name).length < 2) return failures;
  return failures.map((failure) =>
    failure.object && isPodCreate(failure) ? { ...failure, object: stripGeneratedName(failure.object) } : failure,
  );
}

function diagnose(loop: FailureLoop<'Invalid'>, cluster: ClusterModel): LoopDiagnosis<Details> {
  const { seriesList, ongoing, from, to } = loop;
  const [series] = seriesList;
  const { actor, object, request: lastRequest } = getLast(series);
  const explainedFailure = series.findLast(({ error }) => error.causes !== null);
  const fields = new Set(series.flatMap(({ error, request }) => [...(request?.outcome.fields ?? []), ...error.fields]));
  const isImmutable = series.some(({ error }) => error.immutable);
  const error = extractErrorSignature(explainedFailure?.message ?? '');
  const snapshotWithError = ongoing || error === undefined ? undefined : findSnapshotWithError(cluster, error);
  const note = `${formatClientName(actor)}'s write${formatTarget(object)} was rejected ${formatOccurrences(loop)} ${formatReason(isImmutable)}`;
  return {
    severity: ongoing ? 'error' : 'warning',
    // Only an audit log reliably records a later success.
    unresolved: !ongoing && (snapshotWithError !== undefined || lastRequest !== null),
    isRoutine: object === null,
    details: { series, fields: [...fields], isImmutable, explainedFailure, snapshotWithError },
    group: [getProgramKey(actor), object?.resource, isImmutable, [...fields]].join(' '),
    faults: object
      ? [{ kind: 'object', object, from, to: ongoing ? Infinity : to, note, ...(error && { error }) }]
      : [],
  };
}

const formatReason = (isImmutable: boolean) => (isImmutable ? 'for changing an immutable field' : 'as invalid');

const formatTarget = (object: ObjectKey | null) =>
  object === null ? '' : ` to ${object.name === '' ? 'new ' : ''}${formatObjectReference(object)}`;

function formatMessage(group: NonEmpty<Diagnostic<Details>>, cluster: ClusterModel): Message {
  const total = combineDiagnostics(group);
  const { series, fields, isImmutable, explainedFailure } = total.details;
  const { actor, object } = getLast(series);
  const isSingle = group.length === 1;
  const headline = isSingle
    ? `${formatClientName(actor)}'s write${formatTarget(object)} was rejected`
    : `${formatClientName(total.actors[0])}'s writes to ${pluralize(group.length, 'object')} were rejected`;
  const subject = isSingle && object?.name ? `${formatClientName(actor)}'s write to it was rejected` : headline;
  const { suffix = '', note } = isSingle && !total.ongoing ? describeOutcome(cluster, total.details) : {};
  return {
    headline,
    summary: `${subject} ${formatOccurrences(total)} ${formatReason(isImmutable)}${suffix}.`,
    facts: { fields, immutable: explainedFailure ? isImmutable : null },
    notes: listNotes(
      explainedFailure
        ? (explainedFailure.request !== null || (explainedFailure.message ?? '').length > MAX_QUOTED_LENGTH) &&
            `apiserver response: ${explainedFailure.error.causes}`
        : "only the status code was logged; the client's log may have the reason",
      note,
    ),
    help: isImmutable
      ? 'keep the stored value of the immutable field when updating, or delete the object and recreate it'
      : `correct ${fields.length > 0 ? formatList(fields, 3) : 'the object'} in the client's request`,
    next: object?.name ? undefined : getClientCommand(series),
  };
}

/** Describes what the input shows after the last rejection. */
function describeOutcome(cluster: ClusterModel, { series, snapshotWithError }: Details) {
  const last = getLast(series);
  const suffix = ', and the input shows no later success';
  if (snapshotWithError)
    return { suffix, note: `the status of ${formatObjectReference(snapshotWithError.object)} still has this error` };
  if (last.request !== null) {
    const remainingDuration = (cluster.coverage.span?.to ?? last.time) - last.time;
    if (remainingDuration < SECOND) return { suffix, note: 'the audit log ends at the last rejection' };
    return { suffix, note: `the audit log continues for ${formatDuration(remainingDuration)} after the last attempt` };
  }
  if (!hasDate(last)) return {};
  const changeDelay = getLastChangeTime(cluster, last) - last.time;
  if (changeDelay <= 0)
    return { suffix, note: 'without an audit log, a later successful write may be missing from the input' };
  return {
    note: `the object changed ${formatDuration(changeDelay)} later; only an audit log shows whether this write caused the change`,
  };
}
