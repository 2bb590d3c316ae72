import { formatClientName, isBuiltInComponent, isCommandClient, isHumanUser } from '../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getWriteEffect, type WriteEffect } from '../cluster/writes/effect.ts';
import { isExpectedRewrite, isProgressStatusWrite, isRolloutDerivedWrite } from '../cluster/writes/expected-writes.ts';
import { iterateRewriteHistories, type Rewrite } from '../cluster/writes/rewrites.ts';
import { type Actor, getWorkloadKey, getWorkloadName } from '../kubernetes/actor.ts';
import { formatObjectReference, getObjectId, type ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { computeMedian, filterMap, getLast, type NonEmpty, takeHeadAndTail, uniqueBy } from '../util/collections.ts';
import { formatCount, formatDuration, formatList, pluralize } from '../util/format-text.ts';
import { computeGaps, type Interval, type Micros, SECOND, toSeconds } from '../util/time.ts';
import { combineDiagnostics, mergeNotes } from './combine.ts';
import { detectWritePattern, type LoopShape, type Thresholds, type WritePattern } from './hotloop/shapes.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

const MAX_FIELD_COUNT = 20;

export const hotloop = defineRule({
  name: 'hotloop',
  title: 'a reconcile loop that keeps updating one object',
  needs: ['audit', 'logs', 'events', 'snapshots'],
  findsDefects: true,
  thresholds: {
    noopWrites: { default: 5, inExcerpt: 3, meaning: 'writes with one resourceVersion that make a no-op loop' },
    noopSeconds: { default: 30, inExcerpt: 0, meaning: 'how long a no-op loop must last' },
    fastWrites: { default: 30, inExcerpt: 6, meaning: 'writes that make a fast loop' },
    fastSeconds: { default: 30, inExcerpt: 0, meaning: 'how long a fast loop must last' },
    fastPauseSeconds: { default: 10, meaning: 'the maximum gap within a fast loop, or within a burst' },
    burstSeconds: { default: 180, meaning: 'how long a loop in bursts must last' },
    burstPauseSeconds: { default: 120, meaning: 'the maximum gap between two bursts of one loop' },
    periodicWrites: { default: 4, meaning: 'evenly spaced writes that make a periodic loop' },
    periodicSeconds: { default: 300, meaning: 'how long a periodic loop must last' },
    periodicTolerancePercent: { default: 25, meaning: 'how far a gap in a periodic loop may be from the median' },
    eventRepeats: { default: 20, meaning: 'the count at which a single "updated" Event that still recurs is a loop' },
    generations: { default: 1000, meaning: 'the generation from which an object alone can show a loop' },
    generationSeconds: { default: 120, meaning: 'the maximum average time between those generations' },
    mostNotes: { default: 8, meaning: 'notes that a text or Markdown report shows in full' },
  },
  chart: { rows: 'objects', focus: 'writes' },
  detect(cluster, limits): Diagnostic<WriteLoop | HighGeneration>[] {
    const loops = Array.from(findWriteLoops(cluster, limits), createDiagnostic);
    const loopingIds = new Set(loops.flatMap(({ objects }) => objects.map(getObjectId)));
    const snapshots = cluster.snapshots.filter(({ object }) => !loopingIds.has(getObjectId(object)));
    return [...loops, ...diagnoseHighGenerations(cluster, snapshots, limits)];
  },
  formatMessage(group, cluster) {
    const [first] = group;
    if (first.details.shape === 'generation') return formatGenerationMessage(first.details, first, cluster);
    const others = group
      .slice(1)
      .filter((member): member is Diagnostic<WriteLoop> => member.details.shape !== 'generation');
    return formatLoopMessage([{ ...first, details: first.details }, ...others]);
  },
});

/** A resync is indistinguishable from a periodic loop unless its writes are known to be no-ops. */
function mayBeResync({ shape, writes, noop }: WriteLoop): boolean {
  return shape === 'periodic' && noop !== true && writes.every(({ report }) => !report || report.via === 'notice');
}

function createDiagnostic(loop: WriteLoop): Diagnostic<WriteLoop> {
  const { object, name, shape, writes, count, ongoing, noop, webhook, competingActor } = loop;
  const { actor, subresource, request, time } = getLast(writes);
  const [from, to] = [writes[0].time, request?.completed ?? time];
  const reports = filterMap(writes, ({ report }) => report?.record);
  return {
    severity: mayBeResync(loop) ? 'info' : 'warning',
    confidence: noop === true || (request !== null && shape === 'fast') ? 'proven' : 'likely',
    objects: [object],
    actors: [actor],
    from,
    to,
    count,
    ongoing,
    details: loop,
    meetsThresholds: loop.meetsThresholds,
    records: [...new Set([...takeHeadAndTail(writes, 3).map(({ record }) => record), ...takeHeadAndTail(reports, 1)])],
    keyRecords: request === null ? [] : reports.slice(0, 1),
    group: [getWorkloadKey(actor) || name, shape, competingActor && getWorkloadKey(competingActor), webhook].join('\0'),
    asNote: `${name} rewrote ${subresource === '' ? 'it' : `its ${subresource}`} ${formatOccurrences({ count, from, to })}`,
  };
}

/** The period is stated for the whole span only if it is consistent with `gapCount` and `span`. */
function formatFrequency(shape: LoopShape, gapCount: number, period: Micros, span: Micros): string {
  if (span <= 0) return '';
  const periodText = `about every ${formatDuration(period)}`;
  if (Math.abs(gapCount * period - span) <= 0.2 * span) return periodText;
  return shape === 'periodic' ? `for part of that time ${periodText}` : 'in bursts';
}

function formatLoopMessage(group: NonEmpty<Diagnostic<WriteLoop>>): Message {
  const total = combineDiagnostics(group);
  const { details: loop, count, from, to, ongoing } = total;
  const { name, shape } = loop;
  const loops = group.map(({ details }) => details);
  const getSharedValue = <T>(getValue: (member: WriteLoop) => T) =>
    loops.every((member) => getValue(member) === getValue(loop)) ? getValue(loop) : null;
  const noop = getSharedValue((member) => member.noop);
  const subresource = getSharedValue(({ writes }) => getLast(writes).subresource) || null;
  const period = computeMedian(loops.map((member) => member.period));
  const hasSimilarPeriods = loops.every((member) => Math.abs(member.period - period) <= 0.25 * period);
  const frequency = hasSimilarPeriods ? formatFrequency(shape, count / group.length - 1, period, to - from) : '';
  const fields = [...new Set(loops.flatMap((member) => member.fields))].slice(0, MAX_FIELD_COUNT);
  const objectsText = `${subresource ? `the ${subresource} of ` : ''}${pluralize(uniqueBy(total.objects, getObjectId).length, 'object')}`;
  const target = group.length === 1 ? formatObjectReference(loop.object) : objectsText;
  const description =
    group.length === 1
      ? `${total.asNote}${frequency && `, ${frequency}`}`
      : `${name} rewrote ${objectsText} a total of ${formatOccurrences(total)}${frequency && `, each ${frequency}`}`;
  return {
    headline: `${name} ${ongoing ? 'rewrites' : 'rewrote'} ${target} ${frequency.startsWith('about ') ? frequency.slice('about '.length) : 'repeatedly'}`,
    summary: `${description}${noop ? ', without changing anything' : ''}.`,
    facts: {
      shape,
      periodSeconds: to > from ? toSeconds(computeMedian(loops.map((item) => toSeconds(item.period) * SECOND))) : null,
      noop,
      fields: fields.length > 0 ? fields : null,
      writer: name,
      subresource,
      mutatedBy: loop.webhook,
    },
    notes: mergeNotes(group.map(({ objects, details }) => ({ objects, notes: formatLoopNotes(details) }))),
    help: getLoopHelp(loop),
  };
}

function formatLoopNotes(loop: WriteLoop): string[] {
  const { name, writes, noop, fields, webhook, competingActor } = loop;
  const isLogged = writes.some(({ report }) => report?.fields.includes(fields[0] ?? ''));
  const prefix = noop ? 'its requests differ from the stored object in' : 'the writes change';
  const { record } = getLast(writes);
  const owner = record.type === 'log' && record.classification?.kind === 'write' && record.classification.namedAfter;
  return listNotes(
    webhook &&
      `the mutating webhook ${webhook} changes these writes, so the stored object differs from what ${name} sends`,
    fields.length > 0 && `${isLogged ? `${name} finds a difference in` : prefix} ${formatList(fields, 4)}`,
    competingActor &&
      `${formatClientName(competingActor)} keeps writing to it in between, so each may be undoing the other`,
    noop && 'the server stores nothing, but authorizes, admits and audits every request',
    writes.some(({ request }) => request === null) && 'counted from logs and Events, which can miss writes',
    owner && `the name may be only that of the ${owner} that ${name} was reconciling`,
    mayBeResync(loop) && 'a resync that writes real changes looks the same',
  );
}

function getLoopHelp({ shape, noop, webhook }: WriteLoop): string {
  if (webhook !== null)
    return `leave the fields that ${webhook} sets out of the comparison, or exempt the object from that webhook`;
  if (noop !== true && shape !== 'periodic')
    return 'write only when a value changes, and exclude timestamps from the comparison: each write can trigger another reconcile';
  return 'skip the write when nothing differs, and leave the fields that the server defaults out of the comparison';
}

/** One program repeatedly rewriting one subresource of one object. */
interface WriteLoop extends WritePattern, WriteEffect {
  object: ObjectKey;
  /** The program's display name. An Event may name a program that has no pod in the bundle. */
  name: string;
  ongoing: boolean;
  /** Another program that repeatedly writes between the loop's writes. */
  competingActor: Actor | null;
  meetsThresholds: (thresholds: Thresholds) => boolean;
}

/** The number of interleaved writes that makes another program a competing actor. */
const MIN_COMPETING_WRITE_COUNT = 4;

function* findWriteLoops(cluster: ClusterModel, limits: Thresholds): Generator<WriteLoop> {
  const minCount = Math.min(limits.noopWrites, limits.fastWrites, limits.periodicWrites);
  for (const { object, rewrites } of iterateRewriteHistories(cluster, minCount)) {
    for (const subresourceWrites of Map.groupBy(rewrites, ({ subresource }) => subresource).values()) {
      const seriesByProgram = [...Map.groupBy(subresourceWrites, ({ actor }) => getWorkloadKey(actor)).values()];
      for (const series of seriesByProgram) {
        const pattern = detectWritePattern(series, limits);
        if (pattern === null || isIntended(cluster, object, pattern)) continue;
        const ongoing = isLoopOngoing(cluster, pattern);
        // An Event's count may have accumulated over weeks of real changes.
        if (pattern.count > pattern.writes.length && !ongoing) continue;
        const effect = getWriteEffect(cluster, object, pattern.writes, pattern.shape === 'no-op');
        const otherSeries = effect.noop ? [] : seriesByProgram.filter((other) => other !== series);
        const name = getWriterName(getLast(pattern.writes));
        const competingActor = findCompetingActor(otherSeries, pattern);
        const meetsThresholds = (values: Thresholds) =>
          values === limits || detectWritePattern(series, values) !== null;
        yield { ...pattern, ...effect, object, name, ongoing, competingActor, meetsThresholds };
      }
    }
  }
}

function isIntended(cluster: ClusterModel, object: ObjectKey, { shape, writes, period }: WritePattern): boolean {
  const { actor, subresource, record, report } = getLast(writes);
  // The program only reverts another client's changes.
  if (report?.restores && shape !== 'no-op') return true;
  // A user's credentials may also run a controller, but slow periodic writes with them are treated as intentional.
  if (isCommandClient(actor) || (isHumanUser(actor) && shape === 'periodic')) return true;
  // The controller manager runs as a static pod, so its log has no user that identifies it.
  if (record.source.container === 'kube-controller-manager') return true;
  const retriesDeletion = object.resource === 'namespaces' && subresource !== '';
  const isRollout = shape !== 'no-op' && isRolloutDerivedWrite(object, subresource);
  if (isBuiltInComponent(actor) && (retriesDeletion || isRollout)) return true;
  if (shape === 'bursts' && isProgressStatusWrite(object, subresource)) return true;
  return isExpectedRewrite(cluster, object, subresource, period);
}

function isLoopOngoing(cluster: ClusterModel, { shape, writes, count, period }: WritePattern): boolean {
  const { time, record } = getLast(writes);
  const gaps = computeGaps(writes.slice(shape === 'bursts' ? 0 : -4).map((write) => write.time));
  const maxGap = count > writes.length ? period : gaps.reduce((a, b) => Math.max(a, b), 0);
  return isStillRepeating([time - maxGap, time], getInputEndTime(cluster, record));
}

function getWriterName({ actor, record }: Rewrite): string {
  const reporter = record.type === 'event' && getWorkloadName(actor) === null ? record.reporter : null;
  return reporter ?? formatClientName(actor);
}

function findCompetingActor(otherSeries: Rewrite[][], { writes }: WritePattern): Actor | null {
  const [from, to] = [writes[0].time, getLast(writes).time];
  const [busiest = []] = otherSeries
    .map((series) => series.filter(({ time }) => time >= from && time <= to))
    .sort((a, b) => b.length - a.length);
  const actor = busiest.at(-1)?.actor;
  return actor && busiest.length >= MIN_COMPETING_WRITE_COUNT && getWorkloadKey(actor) !== '' ? actor : null;
}

interface HighGeneration {
  shape: 'generation';
  object: ObjectKey;
  generation: number;
  /** The average time between generations. Null if the object's age is unknown. */
  period: Micros | null;
  manager: string | undefined;
}

/** Detects a loop from a snapshot alone: each change to an object's spec increments its generation. */
function* diagnoseHighGenerations(
  cluster: ClusterModel,
  snapshots: Snapshot[],
  limits: Thresholds,
): Generator<Diagnostic<HighGeneration>> {
  for (const snapshot of snapshots) {
    const { object, generation, created, managers } = snapshot;
    if (generation === null || generation < Math.max(limits.generations, 2) || created === null) continue;
    if (isRolloutDerivedWrite(object, '') || isExpectedRewrite(cluster, object, '')) continue;
    const end = getInputEndTime(cluster, snapshot);
    const [latestManager] = managers.filter(({ time }) => time !== null).sort((a, b) => (b.time ?? 0) - (a.time ?? 0));
    // Snapshots alone do not reveal the collection time: their latest timestamp may be that of an old condition.
    const to = latestManager?.time ?? (cluster.span === null && cluster.collected === null ? created : end);
    const period = (to - created) / (generation - 1);
    const hasAge = to > created;
    if (hasAge && period > limits.generationSeconds * SECOND) continue;
    yield {
      severity: hasAge && period <= limits.fastPauseSeconds * SECOND ? 'warning' : 'info',
      confidence: 'likely',
      objects: [object],
      actors: [],
      from: created,
      to: hasAge ? to : Math.max(end, created),
      count: generation - 1,
      ongoing: latestManager !== undefined && cluster.span !== null && isStillRepeating([to - period, to], end),
      details: {
        shape: 'generation',
        object,
        generation,
        period: hasAge ? period : null,
        manager: latestManager?.name,
      },
      records: [snapshot],
      asNote: `its generation has reached ${formatCount(generation)}`,
    };
  }
}

function formatGenerationMessage(details: HighGeneration, { from, to }: Interval, cluster: ClusterModel): Message {
  const { shape, object, generation, period, manager } = details;
  const rateText =
    period === null
      ? ''
      : ` within ${formatDuration(to - from)} of its creation, which is a change every ${formatDuration(period)} on average`;
  return {
    headline: `${formatObjectReference(object)} has been changed ${formatCount(generation - 1)} times`,
    summary: `its generation reached ${formatCount(generation)}${rateText}.`,
    facts: { shape, periodSeconds: period && toSeconds(period), noop: false, fields: null },
    notes: listNotes(manager && `the field manager that wrote to it last is ${manager}`),
    help: `watch it with \`${cluster.getPlatform().cli} get --watch -o yaml --show-managed-fields\` to see which field changes, and who sets it`,
  };
}
