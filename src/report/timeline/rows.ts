/** Renders a timeline's rows: three time columns, then the action, with its details on the following lines. */

import type { LifecycleState } from '../../cluster/lifetimes.ts';
import { PHASE } from '../../cluster/state/history.ts';
import { formatObjectReference } from '../../kubernetes/object.ts';
import type { ObjectTimeline, TimelineActor, TimelineEntry, TimelineFieldChange } from '../../query/timeline/types.ts';
import { formatCount, formatDuration, pluralize, truncateText } from '../../util/format-text.ts';
import { SECOND } from '../../util/time.ts';
import { formatMs, parseIsoTime } from '../messages/times.ts';
import { formatLocation, getFileName } from '../problem.ts';
import { getStatusCodeColorizer } from '../requests.ts';
import { sanitize } from '../sanitize.ts';
import { type Colorizer, noColor, type Style } from '../terminal/style.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { getDisplayWidth, getMaxWidth, padEnd, truncateMiddle, wrapWithHangingIndent } from '../terminal/width.ts';

const TIME_WIDTH = 15;
/** From this terminal width on, each row ends with its file and line, and details are aligned under the action. */
const MIN_WIDE_LAYOUT_WIDTH = 140;
const MAX_ACTION_WIDTH = 26;
const MAX_ACTOR_WIDTH = 48;
const MIN_ACTOR_WIDTH = 16;
const POD_SUFFIX_LENGTH = 5;
const MAX_TEXT_LINE_COUNT = 3;
const MAX_CHANGE_COUNT = 5;
const MAX_VALUE_LENGTH = 60;

function getStateColorizer(state: LifecycleState, style: Style): Colorizer {
  return { exists: style.success, terminating: style.warning, gone: style.error, unknown: style.dim }[state];
}

/** `wide` shows all field changes and untruncated texts, plus the user, the audit ID and the full path. */
export function* renderTimelineRows({ entries, omitted }: ObjectTimeline, terminal: Terminal, wide: boolean) {
  const { width, style, clock } = terminal;
  const gapWidth = Math.max(getMaxWidth(entries.map(formatEntryGap)), 3);
  const durationWidth = Math.max(getMaxWidth(entries.map(formatEntryDuration)), 4);
  const prefixWidth = TIME_WIDTH + gapWidth + durationWidth + 6;
  const actionWidth = getMaxWidth(entries.map(formatEntryAction).filter((action) => action.length <= MAX_ACTION_WIDTH));
  const actorWidth = Math.min(getMaxWidth(entries.map(({ actor }) => formatEntryActor(actor))), MAX_ACTOR_WIDTH);
  const indent = ' '.repeat(width >= MIN_WIDE_LAYOUT_WIDTH ? prefixWidth + 2 : TIME_WIDTH + 2);
  const locationColumn = prefixWidth + actionWidth + actorWidth + '    → terminating  '.length;
  const isAligned = locationColumn <= width + 2;
  let [previousDate, previousState] = ['', 'unknown'];
  for (const [index, entry] of entries.entries()) {
    const time = entry.time === null ? null : parseIsoTime(entry.time);
    if (index === omitted?.index) yield style.dim(`… ${pluralize(omitted.rows, 'row')} omitted; --all shows them`);
    if (time !== null && clock.formatDate(time) !== previousDate) {
      previousDate = clock.formatDate(time);
      const date = (clock.zone === 'UTC' ? `${previousDate} UTC` : previousDate).padEnd(TIME_WIDTH);
      const zone = clock.zone === 'UTC' ? '' : `  times in ${clock.zone}`;
      yield style.dim(`${date}  ${'gap'.padStart(gapWidth)}  ${'took'.padStart(durationWidth)}${zone}`);
    }
    const timestamp = formatEntryTime(entry, terminal).padEnd(TIME_WIDTH);
    const times = `${timestamp}  ${style.dim(`${formatEntryGap(entry).padStart(gapWidth)}  ${formatEntryDuration(entry).padStart(durationWidth)}`)}`;
    const action = getActionColorizer(entry, style)(truncateMiddle(formatEntryAction(entry), width - prefixWidth));
    // A state change seen only by a hidden read is shown at the next request.
    const isStateChange = showsState(entry) && entry.state !== previousState;
    const state = isStateChange ? getStateColorizer(entry.state, style)(`→ ${entry.state}`) : '';
    if (isStateChange) previousState = entry.state;
    const availableWidth =
      width - prefixWidth - getDisplayWidth(action) - 2 - (isStateChange ? getDisplayWidth(state) + 2 : 0);
    const actorName = formatEntryActor(entry.actor);
    const maxActorWidth = availableWidth < MIN_ACTOR_WIDTH || wide ? width - indent.length : availableWidth;
    const fittedActorName = truncateMiddle(actorName, maxActorWidth, POD_SUFFIX_LENGTH);
    const parts = [
      padEnd(action, isAligned ? actionWidth : 0),
      actorName && style.getActorColorizer(entry.actor.name ?? '')(fittedActorName),
      state,
    ];
    const lines = wrapParts(times, parts, indent, width);
    yield* width >= MIN_WIDE_LAYOUT_WIDTH && !wide ? appendLocation(lines, entry, terminal, locationColumn) : lines;
    yield* renderEntryDetails(entry, indent, terminal, wide);
  }
}

/** A condition has one-second precision, so it may be listed before the create that preceded it. */
export const showsState = ({ transition, kind }: TimelineEntry) =>
  transition === null && (kind === 'audit' || kind === 'snapshot');

function formatEntryTime({ kind, time, ageSeconds }: TimelineEntry, { clock }: Terminal): string {
  if (time === null) return ageSeconds === undefined ? 'undated' : `${formatDuration(ageSeconds * SECOND)} ago`;
  // Events and snapshots have one-second precision.
  const hasSecondPrecision = (kind === 'event' || kind === 'snapshot') && parseIsoTime(time) % SECOND === 0;
  return clock.formatTime(parseIsoTime(time), hasSecondPrecision ? 'second' : 'micro');
}

/** Appends each of `parts` to the current line if it fits, and otherwise starts a new line. */
function wrapParts(start: string, parts: readonly string[], indent: string, width: number): string[] {
  const lines: string[] = [];
  let line = start;
  for (const part of parts.filter(Boolean)) {
    const joinedLine = [`${line}  ${part}`, `${line.trimEnd()}  ${part}`].find(
      (text) => getDisplayWidth(text.trimEnd()) <= width,
    );
    if (joinedLine === undefined) lines.push(line.trimEnd());
    line = joinedLine ?? indent + part;
  }
  return [...lines, line.trimEnd()];
}

function appendLocation(lines: string[], { file, line }: TimelineEntry, { width, style }: Terminal, column: number) {
  const [first = '', ...rest] = lines;
  const start = Math.max(getDisplayWidth(first) + 2, Math.min(column, width - 30));
  if (width - start < 12) return lines;
  const location = sanitize(formatLocation(getFileName(file), line));
  return [padEnd(first, start) + style.dim(truncateMiddle(location, width - start)), ...rest];
}

export function formatEntryGap({ gapMs }: TimelineEntry): string {
  return gapMs === null ? '' : `${gapMs < 0 ? '' : '+'}${formatMs(gapMs)}`;
}

export function formatEntryDuration({ durationMs }: TimelineEntry): string {
  return durationMs === null ? '' : formatMs(durationMs);
}

export function formatEntryAction({ kind, request, level, text, transition }: TimelineEntry): string {
  if (transition !== null)
    return sanitize((transition.type === PHASE ? 'phase ' : `${transition.type}=`) + transition.status);
  if (kind === 'snapshot') return `snapshot: ${text}`;
  if (request === null)
    return sanitize(level === 'info' || level === 'Normal' ? kind : `${kind} ${level?.toLowerCase()}`);
  const { verb, subresource, code, reason, dryRun } = request;
  return sanitize([verb, subresource, code, reason, dryRun && '(dry run)'].filter(Boolean).join(' '));
}

function getActionColorizer({ request, level, transition }: TimelineEntry, style: Style): Colorizer {
  if (transition !== null) return style.bold;
  if (request !== null) return request.code < 400 ? style.bold : getStatusCodeColorizer(request.code, style);
  if (level === 'error' || level === 'fatal') return style.error;
  return level?.toLowerCase() === 'warning' ? style.warning : noColor;
}

export function formatEntryActor({ name, impersonatedUser }: TimelineActor): string {
  return sanitize([name, impersonatedUser].filter(Boolean).join(' as '));
}

/** Returns the text printed below the row. */
export function getEntryText({ kind, text, transition }: TimelineEntry): string {
  if (transition !== null) return [transition.reason, text].filter(Boolean).join(': ');
  return kind === 'snapshot' ? '' : (text ?? '');
}

function* renderEntryDetails(entry: TimelineEntry, indent: string, terminal: Terminal, wide: boolean) {
  const { width, style } = terminal;
  const { related, changes, actor } = entry;
  const text = getEntryText(entry);
  const maxWidth = wide ? Infinity : (width - indent.length - 4) * MAX_TEXT_LINE_COUNT;
  const renderDetail = (detail: string, colorize = noColor) =>
    wrapWithHangingIndent(indent, truncateMiddle(sanitize(detail), maxWidth), width, colorize);
  if (related !== null) yield* renderDetail(`of ${formatObjectReference(related)}`, style.bold);
  if (text) yield* renderDetail(text);
  const annotations = [
    formatRepeats(entry, terminal),
    changes?.length === 0 && 'changed nothing',
    actor.fieldManager !== null && `field manager ${actor.fieldManager}`,
  ].filter(Boolean);
  if (annotations.length > 0) yield* renderDetail(annotations.join('; '), entry.count > 1 ? style.info : style.dim);
  const visibleChanges = (changes ?? []).slice(0, wide ? Infinity : MAX_CHANGE_COUNT);
  for (const change of visibleChanges) yield* renderDetail(describeChange(change, wide));
  const omittedCount = (changes?.length ?? 0) - visibleChanges.length;
  if (omittedCount > 0)
    yield* renderDetail(`and ${pluralize(omittedCount, 'more field')}; -o wide shows them`, style.dim);
  if (!wide) return;
  const origin = [actor.user, entry.auditID && `audit ID ${entry.auditID}`, formatLocation(entry.file, entry.line)];
  for (const part of origin) if (part) yield indent + style.dim(sanitize(part));
}

export function formatRepeats({ count, varies, time, last, periodSeconds }: TimelineEntry, { clock }: Terminal) {
  if (count <= 1) return '';
  const countText = `${formatCount(count)} ${varies ? 'of this kind' : 'times'}`;
  const period = (periodSeconds ?? 0) * SECOND;
  if (time === null || last === null)
    return time === last && period > 0 ? `${countText}, about every ${formatDuration(period)}` : countText;
  const [start, end] = [parseIsoTime(time), parseIsoTime(last)];
  const until =
    clock.formatDate(end) === clock.formatDate(start) ? clock.formatTime(end, 'milli') : clock.formatDateTime(end);
  // Show the period only if it is consistent with the count and the time span.
  const isSteady = Math.abs(period * (count - 1) - (end - start)) <= (end - start) / 4;
  const periodText = end === start ? '' : isSteady ? `, every ${formatDuration(period)}` : ', at uneven intervals';
  return `${countText}${periodText}, until ${until}`;
}

export function describeChange({ path, before, after }: TimelineFieldChange, isUntruncated: boolean): string {
  const formatValue = (value: unknown) =>
    truncateText(JSON.stringify(value), isUntruncated ? Infinity : MAX_VALUE_LENGTH);
  if (after === null) return `${path}: ${before === null ? '' : `${formatValue(before)} → `}removed`;
  return before === null
    ? `${path}: set to ${formatValue(after)}`
    : `${path}: ${formatValue(before)} → ${formatValue(after)}`;
}
