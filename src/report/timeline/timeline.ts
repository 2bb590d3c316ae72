import { describeStatus, PHASE } from '../../cluster/state/history.ts';
import { formatObjectReference, formatQualifiedReference } from '../../kubernetes/object.ts';
import type {
  DeleteRequest,
  Deletion,
  ObjectTimeline,
  Timeline,
  TimelineActor,
  TimelineEntry,
  TimelineSnapshot,
} from '../../query/timeline/types.ts';
import { getLast } from '../../util/collections.ts';
import { formatCount, formatList, pluralize, truncateMiddle } from '../../util/format-text.ts';
import { parseIsoTime } from '../messages/times.ts';
import { sanitize } from '../sanitize.ts';
import type { Renderer, Terminal } from '../terminal/terminal.ts';
import { wrapText, wrapWithHangingIndent } from '../terminal/width.ts';
import { renderTimelineRows, showsState } from './rows.ts';

const MAX_TIMELINE_COUNT = 20;
const MAX_FINAL_STATUS_LENGTH = 400;
const NEGATIVE_GAP_NOTE = 'a negative gap means that two records overlap, so their times may be out of order';

interface TimelineView {
  wide: boolean;
  /** If true, reads are shown as rows. */
  reads: boolean;
  all: boolean;
}

export function renderTimeline(terminal: Terminal, view: TimelineView): Renderer<Timeline> {
  return function* ({ stories: timelines }) {
    const nonEmptyTimelines = timelines.filter(({ entries }) => entries.length > 0);
    const candidates = nonEmptyTimelines.length > 0 ? nonEmptyTimelines : timelines;
    const visibleTimelines = view.all ? candidates : candidates.slice(0, MAX_TIMELINE_COUNT);
    for (const [index, timeline] of visibleTimelines.entries()) {
      if (index > 0) yield* ['', ''];
      yield* renderObjectTimeline(timeline, terminal, view);
    }
    const omittedCount = timelines.length - visibleTimelines.length;
    if (omittedCount === 0) return;
    const isLimited = nonEmptyTimelines.length > visibleTimelines.length;
    const advice = isLimited ? 'narrow the name, or add --all' : 'they have no rows to show';
    yield* ['', terminal.style.dim(`${pluralize(omittedCount, 'more object')} matched; ${advice}`)];
  };
}

function* renderObjectTimeline(timeline: ObjectTimeline, terminal: Terminal, view: TimelineView): Generator<string> {
  const { width, style } = terminal;
  yield* wrapText(sanitize(formatQualifiedReference(timeline.object)), width).map(style.bold);
  if (timeline.entries.length > 0) yield* ['', ...renderTimelineRows(timeline, terminal, view.wide)];
  yield '';
  for (const { severity, rule, summary } of timeline.findings) {
    yield `${style[severity](severity)}  ${style.bold(rule)}`;
    yield* [...wrapWithHangingIndent('  ', sanitize(summary), width), ''];
  }
  for (const { label, text } of listTimelineAnnotations(timeline, terminal))
    yield* wrapWithHangingIndent(`${style.bold(`${label}:`)} `, sanitize(text), width);
  yield* wrapText(describeTotals(timeline, view.reads), width).filter(Boolean).map(style.dim);
}

/** Returns the annotations printed below the rows. */
export function listTimelineAnnotations(timeline: ObjectTimeline, terminal: Terminal) {
  return [
    ...describeDeletions(timeline, terminal).map((text) => ({ label: 'deleted', text })),
    { label: 'snapshot', text: timeline.snapshot === null ? '' : describeSnapshot(timeline.snapshot) },
    { label: 'conditions', text: describeConditions(timeline) },
    { label: 'phase', text: describePhase(timeline) },
    { label: 'at the end', text: describeFinalState(timeline) },
    { label: 'order', text: timeline.entries.some(isOutOfOrder) ? NEGATIVE_GAP_NOTE : '' },
  ].filter(({ text }) => text !== '');
}

function describeConditions({ state, status }: ObjectTimeline): string {
  const conditions = state === 'gone' ? [] : status.filter(({ type }) => type !== PHASE);
  return conditions.map(({ type, status: value }) => `${type}=${value}`).join(', ');
}

const isOutOfOrder = ({ gapMs, time }: TimelineEntry, index: number, entries: TimelineEntry[]) =>
  (gapMs ?? 0) < 0 && (time ?? '') < (entries[index - 1]?.time ?? '');

function describePhase({ state, status }: ObjectTimeline): string {
  const phase = state === 'gone' ? undefined : status.find(({ type }) => type === PHASE);
  return phase === undefined ? '' : truncateMiddle(describeStatus(phase), MAX_FINAL_STATUS_LENGTH);
}

/** Returns the state of a deleted or terminating object, unless the rows already end with it. */
function describeFinalState({ state, entries }: ObjectTimeline): string {
  return (state === 'gone' || state === 'terminating') && entries.findLast(showsState)?.state !== state ? state : '';
}

function describeActor({ user, pod, impersonatedUser }: TimelineActor): string {
  const name = user ?? 'an unknown user';
  return `${name}${impersonatedUser === null ? '' : ` as ${impersonatedUser}`}${pod === null ? '' : ` (pod ${pod})`}`;
}

/** With more than two deletions, describes only the last for each combination of actor and method. */
function describeDeletions({ deletions, totals }: ObjectTimeline, terminal: Terminal): string[] {
  const groups = [...Map.groupBy(deletions, ({ how, actor }) => `${how} ${actor.user}`).values()];
  const sentences = deletions.map((deletion) => describeDeletion(deletion, terminal));
  if (totals.deletions <= 2) return sentences;
  const times = `${formatCount(totals.deletions)} times`;
  if (groups.length === 1) return [`${times}, last ${sentences.at(-1)}`];
  return [`${times}, among them`, ...groups.map((group) => describeDeletion(getLast(group), terminal))];
}

function describeDeletion(deletion: Deletion, { clock }: Terminal): string {
  const { how, confidence, actor, object, causes } = deletion;
  const formatTime = ({ time }: DeleteRequest) => `at ${clock.formatTime(parseIsoTime(time), 'milli')}`;
  const actorName = describeActor(actor);
  const descriptions: Record<Deletion['how'], string> = {
    delete: `by ${actorName}`,
    eviction: `through an eviction by ${actorName}`,
    deletecollection: `through a deletecollection by ${actorName}`,
    'garbage-collection': 'by the garbage collector',
    namespace: `with its namespace, which ${actorName} deleted`,
    definition: `with its definition ${object.name}, which ${actorName} deleted`,
  };
  const sentence = `${confidence === 'likely' ? 'probably ' : ''}${descriptions[how]} ${formatTime(deletion)}`;
  const root = causes.at(-1);
  if (root === undefined)
    return how === 'garbage-collection' ? `${sentence}; its owner's deletion is not in the input` : sentence;
  const conjunction = causes.some((cause) => cause.confidence === 'likely') ? 'probably because' : 'because';
  const isOwner = how === 'garbage-collection' && root.object.resource !== 'namespaces';
  const rootObject = `${isOwner ? 'its owner ' : ''}${formatObjectReference(root.object)}`;
  const intermediateObjects = causes.slice(0, -1).map((cause) => formatObjectReference(cause.object));
  const path = intermediateObjects.length === 0 ? '' : ` (by way of ${formatList(intermediateObjects)})`;
  return `${sentence}, ${conjunction} ${describeActor(root.actor)} deleted ${rootObject} ${formatTime(root)}${path}`;
}

function describeSnapshot({ finalizers, owners, managers, holder }: TimelineSnapshot): string {
  const parts = [
    holder !== null && `held by ${holder}`,
    finalizers.length > 0 && `finalizers ${formatList(finalizers)}`,
    owners.length > 0 && `owned by ${formatList(owners)}`,
    managers.length > 0 && `field managers ${formatList(managers)}`,
  ];
  return parts.filter(Boolean).join('; ');
}

export function describeTotals({ totals }: ObjectTimeline, showsReads: boolean): string {
  const { writes, reads, logEntries, events } = totals;
  const parts = [
    writes > 0 && pluralize(writes, 'write'),
    reads > 0 && `${pluralize(reads, 'read')}${showsReads ? '' : ' (--reads shows them)'}`,
    logEntries > 0 && pluralize(logEntries, 'log entry', 'log entries'),
    events > 0 && pluralize(events, 'Event'),
  ];
  return parts.filter(Boolean).join(', ');
}
