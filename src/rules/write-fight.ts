import {
  formatClientName,
  getDistinctClientNames,
  isBuiltInComponent,
  isCommandClient,
  isHumanUser,
} from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { isExpectedRewrite } from '../cluster/writes/expected-writes.ts';
import {
  getWrittenSubresource,
  iterateRewriteHistories,
  type Rewrite,
  type RewriteHistory,
} from '../cluster/writes/rewrites.ts';
import { type Actor, getWorkloadKey } from '../kubernetes/actor.ts';
import { formatObjectReference, getObjectId, mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import {
  findMostCommon,
  getLast,
  isNonEmpty,
  type NonEmpty,
  sumBy,
  takeHeadAndTail,
  uniqueBy,
} from '../util/collections.ts';
import { compareStrings, formatCount, formatList, pluralize, truncateText } from '../util/format-text.ts';
import { type Micros, SECOND } from '../util/time.ts';
import { getItemTime } from '../util/time-windows.ts';
import { combineDiagnostics, mergeNotes } from './combine.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';
import {
  type Alternation,
  type FieldDispute,
  findAlternation,
  findContestedFields,
  getTurnStart,
  isChangingSpec,
  isReactiveAlternation,
  type TurnLimits,
} from './write-fight/alternation.ts';

type Limits = Record<'fast' | 'slow', TurnLimits>;

interface Details {
  /** Both clients, or only the one whose log shows the fight. */
  names: string[];
  subresource: string;
  turnCount: number;
  fields: string[];
  /** The fields that request bodies show going back and forth. */
  provenDisputes?: FieldDispute[];
  /** The client that writes only through `/scale`. */
  scaler?: string | undefined;
  /** The object's generation, if it confirms a fight that is seen from one side. */
  generation?: number | undefined;
}

/** Allows for logged writes that failed, and for the first write, which only initializes the field. */
const GENERATION_TOLERANCE = 0.1;
const MAX_FIELD_COUNT = 20;

export const writeFight = defineRule({
  name: 'write-fight',
  title: "two controllers that keep reverting each other's updates",
  needs: ['audit', 'logs'],
  findsDefects: true,
  thresholds: {
    turns: { default: 10, meaning: 'minimum number of alternating turns, of both clients together' },
    windowSeconds: { default: 300, meaning: 'the window that must contain those turns' },
    slowWindowSeconds: { default: 3600, meaning: 'the same, if one client reacts to each write of the other' },
    restores: { default: 10, inExcerpt: 3, meaning: 'logged restores of one field that show a fight from one side' },
  },
  chart: { rows: 'objects', focus: 'turns', counts: 'write' },
  hasParties: true,
  detect(cluster, thresholds) {
    const turns = Math.max(thresholds.turns, 2);
    const window = thresholds.windowSeconds * SECOND;
    const slowWindow = Math.max(thresholds.slowWindowSeconds * SECOND, window);
    const limits = { fast: { turns, window }, slow: { turns, window: slowWindow } };
    const diagnostics: Diagnostic<Details>[] = [];
    for (const history of iterateRewriteHistories(cluster, Math.min(turns, thresholds.restores), { isShared: true })) {
      const fights = diagnoseFights(cluster, history, limits);
      // An audit log that has these writes would also have the other client's.
      const isUnaudited = fights.length === 0 && history.rewrites.every(({ request }) => request === null);
      const oneSided = isUnaudited ? diagnoseOneSidedFight(cluster, history, thresholds.restores) : null;
      diagnostics.push(...(oneSided === null ? fights : [oneSided]));
    }
    return diagnostics;
  },
  formatMessage,
});

function diagnoseFights(cluster: ClusterModel, { object, rewrites }: RewriteHistory, limits: Limits) {
  const [first] = rewrites;
  if (rewrites.every(({ actor }) => actor === first?.actor)) return [];
  // An Event does not distinguish replicas.
  const attributedWrites = rewrites.filter(({ record }) => record.type !== 'event');
  const bySubresource = Map.groupBy(attributedWrites, ({ subresource }) => getWrittenSubresource(subresource));
  return [...bySubresource].flatMap(([subresource, subresourceWrites]) => {
    const writes = excludeNoops(subresourceWrites);
    const fastAlternation = findAlternation(writes, limits.fast);
    const mayBeSlow = subresourceWrites.some((write) => isScale(write) || isRestore(write));
    for (const alternation of [mayBeSlow ? findAlternation(writes, limits.slow) : null, fastAlternation]) {
      if (!alternation || isCooperative(alternation) || isExpectedRewrite(cluster, object, subresource)) continue;
      const disputes = findContestedFields(cluster.getObjectWrites(object), alternation);
      const needsProof = disputes === null && (fastAlternation === null || isAlternationExpected(object, alternation));
      if (needsProof && !(isReactiveAlternation(alternation) && isChangingSpec(alternation, rewrites))) continue;
      if (disputes?.length !== 0) return createDiagnostic(cluster, object, subresource, alternation, disputes ?? []);
    }
    return [];
  });
}

const isScale = ({ subresource }: Rewrite) => subresource === 'scale';
const isRestore = ({ report }: Rewrite) => report?.restores === true;

/** True where two clients alternate in normal operation: with an autoscaler, on a Node, or if both are human users. */
function isAlternationExpected({ resource }: ObjectKey, { writes, sides }: Alternation): boolean {
  return resource === 'nodes' || writes.some(isScale) || sides.every(([{ actor }]) => isHumanUser(actor));
}

/** An update is a no-op if the next one sent the same resource version, so it reverted nothing. */
function excludeNoops(rewrites: Rewrite[]): Rewrite[] {
  return rewrites.filter(
    ({ request }, index) => !request || !rewrites[index + 1]?.request?.hasSameResourceVersion(request),
  );
}

/**
 * Built-in components share fields by design, as an eviction and the disruption controller share a budget's status. The
 * deployment controller also responds to each command with a new revision, which reverts nothing.
 */
function isCooperative({ sides: [[a], [b]] }: Alternation): boolean {
  const isAssisting = (write: Rewrite, other: Rewrite) =>
    isBuiltInComponent(write.actor) &&
    (isBuiltInComponent(other.actor) ||
      (isCommandClient(other.actor) && write.record.object?.group === 'apps' && !isScale(write)));
  return isAssisting(a, b) || isAssisting(b, a);
}

function createDiagnostic(
  cluster: ClusterModel,
  object: ObjectKey,
  subresource: string,
  { sides, writes, turns }: Alternation,
  disputes: FieldDispute[],
): Diagnostic<Details> {
  const [a, b] = [getLast(sides[0]).actor, getLast(sides[1]).actor];
  const names = getDistinctClientNames(a, b);
  const scaler = names[sides.findIndex((side) => side.every(isScale))];
  const provenDisputes = disputes.filter(({ values }) => values !== null);
  const paths = (provenDisputes.length > 0 ? provenDisputes : disputes).map(({ path }) => path);
  const impliedFields = scaler ? ['spec.replicas'] : (writes.find(isRestore)?.report?.fields ?? []);
  const fields = paths.length > 0 ? paths : impliedFields;
  return {
    ...summarizeWrites(cluster, object, [a, b], writes, turns.map(getTurnStart)),
    severity: 'warning',
    confidence: provenDisputes.length > 0 ? 'proven' : 'likely',
    details: { names, subresource, turnCount: turns.length, fields, provenDisputes, scaler },
    records: [
      ...takeHeadAndTail(writes, 4).map(({ record }) => record),
      ...writes.flatMap(({ request, report }) => (request && report?.record) ?? []).slice(0, 2),
    ],
  };
}

/** Detects a fight from one client's log: the client keeps restoring a field, so another client keeps changing it. */
function diagnoseOneSidedFight(
  cluster: ClusterModel,
  { object, rewrites }: RewriteHistory,
  minCount: number,
): Diagnostic<Details> | null {
  const field = findMostCommon(rewrites, ({ report }) => report?.fields[0] ?? null);
  const fieldWrites = rewrites.filter(({ report }) => field !== null && report?.fields.includes(field));
  const workload = findMostCommon(fieldWrites, ({ actor }) => getWorkloadKey(actor));
  const writes = fieldWrites.filter(({ actor }) => getWorkloadKey(actor) === workload);
  if (field === null || !isNonEmpty(writes) || writes.length < minCount) return null;
  const snapshot = cluster.findSnapshot(object);
  const ratio = (snapshot?.generation ?? 0) / (2 * writes.length);
  // A diff alone can be caused by a server-side default. An old object may have a high generation for other reasons.
  const isDoubled = ratio >= 1 - GENERATION_TOLERANCE && (isRestore(writes[0]) || ratio <= 1 + GENERATION_TOLERANCE);
  if (!isDoubled && !isRestore(writes[0])) return null;
  const { actor } = getLast(writes);
  const names = [formatClientName(actor)];
  const generation = isDoubled ? (snapshot?.generation ?? 0) : undefined;
  return {
    ...summarizeWrites(cluster, object, [actor], writes, writes.map(getItemTime)),
    severity: isDoubled ? 'warning' : 'info',
    confidence: 'likely',
    details: { names, subresource: '', turnCount: 2 * writes.length - 1, fields: [field], generation },
    meetsThresholds: ({ restores = 0 }) => writes.length >= restores,
    records: takeHeadAndTail(writes, 3).map((write) => write.record),
    keyRecords: isDoubled && snapshot ? [snapshot] : [],
  };
}

function summarizeWrites(
  cluster: ClusterModel,
  object: ObjectKey,
  actors: Actor[],
  writes: NonEmpty<Rewrite>,
  turnTimes: Micros[],
) {
  const workloads = actors.map(getWorkloadKey).sort(compareStrings);
  return {
    objects: [object],
    actors,
    from: writes[0].time,
    to: getLast(writes).time,
    count: writes.length,
    ongoing: isStillRepeating(turnTimes, getInputEndTime(cluster, getLast(writes).record)),
    group: workloads.join(),
    traffic: {
      isActor: (actor: Actor) => workloads.includes(getWorkloadKey(actor)),
      isObject: (other: ObjectKey) => mayBeSameObject(object, other),
    },
  };
}

function formatMessage(group: NonEmpty<Diagnostic<Details>>): Message {
  const total = combineDiagnostics(group);
  const { names, subresource, provenDisputes = [], scaler } = total.details;
  const isSingle = group.length === 1;
  const fields = [...new Set(group.flatMap(({ details }) => details.fields))];
  const turns = sumBy(group, ({ details }) => details.turnCount);
  const target = isSingle
    ? total.objects.map(formatObjectReference).join()
    : pluralize(uniqueBy(total.objects, getObjectId).length, 'object');
  const formatTotal = (count: number) => `${isSingle ? '' : 'a total of '}${formatOccurrences({ ...total, count })}`;
  const [clients, fieldsText] = [formatList(names), formatList(fields, 2)];
  const actionText =
    isSingle && provenDisputes.length > 0
      ? `set ${fieldsText} back and forth`
      : `took turns rewriting ${isSingle ? (subresource === '' ? 'it' : `its ${subresource}`) : target}`;
  return {
    ...(names.length === 1
      ? {
          headline: `${clients} ${total.ongoing ? 'keeps' : 'kept'} restoring ${fieldsText} of ${target}`,
          summary: `${clients} set ${fieldsText} of ${target} ${formatTotal(total.count)}, so another client seems to revert it.`,
        }
      : {
          headline: `${clients} ${total.ongoing ? 'fight' : 'fought'} over ${target}`,
          summary: `${clients} ${actionText}, ${formatTotal(turns)}.`,
        }),
    facts: { turns, fields: fields.length > 0 ? fields.slice(0, MAX_FIELD_COUNT) : null },
    notes: mergeNotes(group.map((member) => ({ objects: member.objects, notes: formatNotes(member) }))),
    help: scaler
      ? 'leave spec.replicas out of the manifest that is applied, so that only one of them sets it'
      : 'give each field one owner: stop one client from managing it, or configure the same value in both',
  };
}

function formatNotes({ details, count }: Diagnostic<Details>): string[] {
  const { names, fields, provenDisputes = [], scaler, generation } = details;
  if (names.length === 1) {
    return listNotes(
      generation !== undefined &&
        `\`generation\` is ${formatCount(generation)} after ${pluralize(count, 'logged write')}`,
      'an audit log of that time would name the other client',
    );
  }
  if (provenDisputes.length > 0) return provenDisputes.slice(0, 3).map((dispute) => formatDisputeNote(dispute, names));
  if (scaler) return [`${scaler} writes through /scale, so the contested field can only be spec.replicas`];
  if (fields.length > 0) return [`the contested field is probably ${formatList(fields, 3)}`];
  return ['an audit log with bodies would show which fields they disagree on'];
}

function formatDisputeNote({ path, values }: FieldDispute, names: readonly string[]): string {
  const descriptions = names.map((name, side) => {
    const value = values?.[side];
    return value === undefined ? `${name} removes it` : `${name} sets ${truncateText(JSON.stringify(value), 60)}`;
  });
  return `${path}: ${formatList(descriptions)}`;
}
