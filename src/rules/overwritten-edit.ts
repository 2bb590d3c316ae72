import { formatClientName, getWriterId, isBuiltInComponent, isHumanUser } from '../cluster/clients.ts';
import { CLOCK_SKEW, TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel, ResolvedEvent, ResolvedLogEntry } from '../cluster/cluster-model.ts';
import { isCreation, isDeletion, isRewrite } from '../cluster/lifetimes/effects.ts';
import { listRecords } from '../cluster/records.ts';
import { isExpectedRewrite } from '../cluster/writes/expected-writes.ts';
import { getFieldChanges, isStatusPath } from '../cluster/writes/field-changes.ts';
import { getWrittenSubresource } from '../cluster/writes/rewrites.ts';
import { type Actor, getWorkloadKey } from '../kubernetes/actor.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import type { RequestRow } from '../store/table/row.ts';
import { findFirstIndex, getItemAt, isNonEmpty, type NonEmpty, takeHeadAndTail } from '../util/collections.ts';
import { formatList, pluralize, truncateText } from '../util/format-text.ts';
import { type Interval, type Micros, SECOND } from '../util/time.ts';
import { getItemTime, sliceByInterval } from '../util/time-windows.ts';
import { combineDiagnostics, formatFirstMember } from './combine.ts';
import { formatRequestDelay, listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

export const overwrittenEdit = defineRule({
  name: 'overwritten-edit',
  title: 'a manual edit that a controller overwrote',
  needs: ['audit'],
  thresholds: {
    windowSeconds: { default: 60, meaning: "how soon after the edit the controller's write must come" },
  },
  chart: { rows: 'objects' },
  hasParties: true,
  detect(cluster, { windowSeconds }) {
    const edits = cluster.requests.findRequests('actor', isHumanUser).filter(isRewrite);
    const window = windowSeconds * SECOND;
    return [...Map.groupBy(edits, ({ object }) => object)].flatMap(([object, objectEdits]) => {
      if (!object?.name) return [];
      const overwrites = findOverwrites(cluster, object, objectEdits, window);
      const diagnostics = takeHeadAndTail(overwrites, 1)
        .map((found) => createDiagnostic(cluster, found, window))
        .reverse();
      if (!isNonEmpty(diagnostics)) return [];
      return { ...combineDiagnostics(diagnostics), objects: [object], count: overwrites.length };
    });
  },
  formatMessage,
});

interface Details extends Overwrite {
  /** The Event that reports the overwrite. */
  event: ResolvedEvent | null;
  /** A failure in the controller's reconcile. */
  failure: ResolvedLogEntry | RequestRow | null;
}

interface Overwrite {
  object: ObjectKey;
  edit: RequestRow;
  overwrite: RequestRow;
  /** The edited fields that `overwrite` changed again. Null if bodies are not logged. */
  fields: string[] | null;
}

/** A controller reacts to an edit within a few writes, if at all. */
const MAX_FOLLOWING_WRITE_COUNT = 16;
/** How long after its write the same reconcile can still fail. */
const MAX_RECONCILE_DURATION = 10 * SECOND;

function findOverwrites(cluster: ClusterModel, object: ObjectKey, edits: RequestRow[], window: Micros): Overwrite[] {
  const allWrites = cluster.getObjectWrites(object);
  // A rollout can write the status dozens of times before the controller processes the edit.
  const nonStatusWrites = allWrites.filter(({ call }) => call.subresource !== 'status');
  // Row numbers follow each apiserver's own clock, whereas these indexes are corrected for skew.
  const indexByRow = new Map(allWrites.map(({ row }, writeIndex) => [row, writeIndex]));
  const getWriteIndex = ({ row }: RequestRow) => indexByRow.get(row) ?? 0;
  return edits.flatMap((edit) => {
    const { subresource } = edit.call;
    if (isExpectedRewrite(cluster, object, subresource)) return [];
    const writes = subresource === 'status' ? allWrites : nonStatusWrites;
    const index = findFirstIndex(
      writes.length,
      (probe) => getWriteIndex(getItemAt(writes, probe)) >= getWriteIndex(edit),
    );
    const nearbyWrites = writes.slice(Math.max(index - 1, 0), index + MAX_FOLLOWING_WRITE_COUNT);
    const followingWrites = nearbyWrites.filter(
      (write) => getWriteIndex(write) > getWriteIndex(edit) && cluster.getSkew().getTimeBetween(edit, write) <= window,
    );
    const end = followingWrites.findIndex((write) => isSupersedingWrite(write, subresource));
    const candidates = followingWrites
      .slice(0, end === -1 ? undefined : end)
      .filter((write) => isRewriteOfSubresource(write, subresource) && !isRolloutWrite(write, object));
    return candidates.length === 0 ? [] : findFirstOverwrite(object, nearbyWrites, edit, candidates);
  });
}

/** After another edit, a deletion or a creation, a controller's write is no longer a reaction to this edit. */
function isSupersedingWrite(write: RequestRow, subresource: string): boolean {
  return (
    isDeletion(write) || isCreation(write) || (isRewriteOfSubresource(write, subresource) && isHumanUser(write.actor))
  );
}

function isRewriteOfSubresource(write: RequestRow, subresource: string): boolean {
  return isRewrite(write) && getWrittenSubresource(write.call.subresource) === getWrittenSubresource(subresource);
}

const isScale = ({ call }: RequestRow) => call.subresource === 'scale';

const WORKLOAD_RESOURCES = new Set([
  'cronjobs',
  'daemonsets',
  'deploymentconfigs',
  'deployments',
  'jobs',
  'nodes',
  'pods',
  'replicasets',
  'replicationcontrollers',
  'statefulsets',
]);

/** Built-in controllers write to an edited workload to roll the edit out. Only the autoscaler overrides edits. */
function isRolloutWrite(write: RequestRow, { resource }: ObjectKey): boolean {
  return WORKLOAD_RESOURCES.has(resource) && isBuiltInComponent(write.actor) && !isScale(write);
}

function findFirstOverwrite(object: ObjectKey, writes: RequestRow[], edit: RequestRow, candidates: RequestRow[]) {
  const changes = getFieldChanges(writes);
  const getChangedPaths = (write: RequestRow) =>
    changes[writes.findIndex(({ row }) => row === write.row)]
      ?.map(({ path }) => path)
      .filter((path) => edit.call.subresource === 'status' || !isStatusPath(path));
  const editedPaths = getChangedPaths(edit);
  if (editedPaths?.length === 0) return [];
  for (const overwrite of candidates) {
    const changedPaths = getChangedPaths(overwrite);
    const fields = editedPaths && changedPaths ? changedPaths.filter((path) => editedPaths.includes(path)) : null;
    // Without bodies, it is unknown whether the edit changed the single field that a scale sets.
    if (fields === null && isScale(overwrite) && !isScale(edit)) continue;
    if (changedPaths?.length !== 0 && fields?.length !== 0) return [{ object, edit, overwrite, fields }];
  }
  return [];
}

function createDiagnostic(cluster: ClusterModel, found: Overwrite, window: Micros): Diagnostic<Details> {
  const { object, edit, overwrite, fields } = found;
  const { actor, received, completed } = overwrite;
  const event = findOverwriteEvent(cluster, object, { from: received - TIMESTAMP_TOLERANCE, to: completed + window });
  const failure = findControllerFailure(cluster, actor, {
    from: edit.received,
    to: completed + MAX_RECONCILE_DURATION,
  });
  const records = listRecords(edit, overwrite, event, failure);
  return {
    severity: 'info',
    confidence: fields === null ? 'likely' : 'proven',
    objects: [object],
    actors: [actor, edit.actor],
    from: edit.received,
    to: completed,
    count: 1,
    ongoing: false,
    details: { ...found, event, failure },
    records,
    keyRecords: records,
    group: [actor, edit.actor].map(getWorkloadKey).join(),
    asNote: `${formatClientName(edit.actor)} is a human user, and ${formatClientName(actor)} overwrote its ${isScale(edit) ? 'scale' : 'edit'}`,
  };
}

function formatMessage(group: NonEmpty<Diagnostic<Details>>, cluster: ClusterModel): Message {
  const [{ details, count }] = group;
  const { object, edit, overwrite, fields, event, failure } = details;
  const [editor, controller] = [formatClientName(edit.actor), formatClientName(overwrite.actor)];
  const [editVerb, editNoun] = isScale(edit) ? ['scaled', 'scale'] : ['edited', 'edit'];
  const overwriteText = fields === null ? 'overwrote it' : `overwrote ${formatList(fields, 3)}`;
  const eventRecorded = cluster.eventsCollected ? event !== null : null;
  return formatFirstMember(group, {
    headline: `${controller} overwrote ${editor}'s ${editNoun} of ${formatObjectReference(object)}`,
    summary: `${editor} ${editVerb} it, and ${controller} ${overwriteText} ${formatRequestDelay(cluster, edit, overwrite)} later.`,
    facts: { editor: getWriterId(edit.actor), controller: getWriterId(overwrite.actor), eventRecorded },
    notes: listNotes(
      eventRecorded === false && `no Event of that time reports the overwrite to ${editor}`,
      eventRecorded && event && `the Event ${event.reason} reports it: ${truncateText(event.message, 120)}`,
      failure &&
        `a reconcile of ${controller} failed at that time${failure.type === 'log' ? '' : `: ${formatFailure(failure)}`}`,
      count > 1 && `this is the last of ${pluralize(count, 'edit')} that were overwritten`,
    ),
    help: isScale(overwrite)
      ? `change the limits that ${controller} scales it by, and not the number of replicas`
      : `make the change in the resource that ${controller} generates this object from`,
  });
}

const WRITE_KEYWORD_PATTERN = /overw|overrid|updat|patch|appl[iy]|revert|restor|reset|drift|correct|reconcil|sync/i;
/** Events from these controllers report the rollout of the edit, not an overwrite. */
const WORKLOAD_CONTROLLER_PATTERN = /^(?:deployment|replicaset|statefulset|daemonset|job|cronjob)-controller$/;

/** Operators record such Events on their own resource, and name the object in the message. */
function findOverwriteEvent(cluster: ClusterModel, object: ObjectKey, { from, to }: Interval): ResolvedEvent | null {
  const mayReportOverwrite = ({ first, last, reason, message, reporter }: ResolvedEvent) =>
    [first, last].some((time) => time >= from && time <= to) &&
    WRITE_KEYWORD_PATTERN.test(`${reason} ${message}`) &&
    !WORKLOAD_CONTROLLER_PATTERN.test(reporter ?? '');
  const mentionsObject = ({ message }: ResolvedEvent) =>
    message.split(/[\s"'/,]+|[.:](?:\s|$)/).includes(object.name ?? '');
  return (
    cluster.getObjectEvents(object).find(mayReportOverwrite) ??
    cluster.events.find((event) => mayReportOverwrite(event) && mentionsObject(event)) ??
    null
  );
}

function findControllerFailure({ logs, requests }: ClusterModel, controller: Actor, { from, to }: Interval) {
  const isControllerActor = ({ user, pod }: Actor) =>
    pod !== null && controller.pod !== null ? pod === controller.pod : user === controller.user;
  const loggedFailure = sliceByInterval(logs, getItemTime, { from: from - CLOCK_SKEW + 1, to }).find(
    ({ classification, actor }) =>
      classification?.kind === 'api-failure' && !classification.echo && isControllerActor(actor),
  );
  if (loggedFailure !== undefined) return loggedFailure;
  for (const request of requests.iterateReceivedIn({ from, to })) {
    const { code, reason } = request.outcome;
    if ((code >= 500 || code === 422 || reason === 'Conflict') && isControllerActor(request.actor)) return request;
  }
  return null;
}

function formatFailure({ call, object, outcome }: RequestRow): string {
  const target =
    object === null ? '' : ` of ${formatObjectReference(object)}${call.subresource && ` (${call.subresource})`}`;
  return `its ${call.verb}${target} got ${outcome.code} ${outcome.reason ?? ''}`.trim();
}
