/** Lays out a finding's evidence: each row with its time, its content, and its source file and line. */

import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import { formatObjectReference, mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import type { Evidence, Finding } from '../../kubernetes/report.ts';
import { formatDuration, pluralize } from '../../util/format-text.ts';
import { SECOND } from '../../util/time.ts';
import { selectKeyRows } from '../messages/evidence.ts';
import { parseReportTime } from '../messages/times.ts';
import { formatLocation } from '../problem.ts';
import { sanitize } from '../sanitize.ts';
import type { Terminal } from '../terminal/terminal.ts';
import {
  getMaxWidth,
  padEnd,
  padStart,
  truncateEnd,
  truncateMiddle,
  wrapText,
  wrapWithHangingIndent,
} from '../terminal/width.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import type { FileNames } from './file-names.ts';

/** The sanitized strings of one row. */
interface EvidenceRow {
  date: string | null;
  time: string;
  /** A request's duration, or else the kind of record. */
  label: string;
  /** The short name of its file. */
  file: string;
  line: number | null;
  request: RequestCells | null;
  /** Empty for a request. */
  message: string;
}

type RequestCells = Record<RequestColumn, string> & { failed: boolean };
type RequestColumn = 'verb' | 'response' | 'actor' | 'object';

const COLUMN_GAP = '  ';

const LABELS = { audit: '', log: 'log', event: 'event', snapshot: 'object' };
const MIN_ACTOR_WIDTH = 16;
const GENERATED_SUFFIX_LENGTH = 'x2k4q'.length;
/** The approximate width, in columns, of a message that is shown without `--all`. */
const MAX_MESSAGE_WIDTH = 240;
const MAX_MESSAGE_LINE_COUNT = 4;

function toEvidenceRow(evidence: Evidence, file: string, subjects: ObjectKey[], clock: TimeFormatter): EvidenceRow {
  const { kind, request, actor, line, text } = evidence;
  const [time, completed] = [parseReportTime(evidence.time), parseReportTime(evidence.completed)];
  // A pod's log file is named after the pod. Any other actor must be named in the message.
  const actorPrefix = actor === null || file.includes(actor) || text.includes(actor) ? '' : `${actor}: `;
  return {
    date: time === null ? null : clock.formatDate(time),
    time: time === null ? '' : clock.formatTime(time, request === null && time % SECOND === 0 ? 'second' : 'micro'),
    label: time === null || completed === null ? LABELS[kind] : formatDuration(completed - time),
    file: sanitize(file),
    line,
    request: toRequestCells(evidence, subjects),
    message: request === null ? sanitize(actorPrefix + stripSubjectName(evidence, subjects)) : '',
  };
}

/** Removes the object's name from a status or Event text if it is the finding's only object, to save space. */
function stripSubjectName({ kind, text, object }: Evidence, subjects: readonly ObjectKey[]): string {
  if (object === null || formatDistinguishingName(object, subjects) !== '') return text;
  const name = formatObjectReference(object);
  if (kind === 'snapshot') return text.startsWith(`${name}: `) ? text.slice(name.length + 2) : text;
  return kind === 'event' ? text.replace(` on ${name}`, '') : text;
}

function toRequestCells({ request, actor, object }: Evidence, subjects: readonly ObjectKey[]): RequestCells | null {
  if (request === null) return null;
  return {
    verb: sanitize(`${request.verb} ${request.subresource}`.trim()),
    response: sanitize(`${request.code} ${request.reason ?? ''}`.trim()),
    actor: sanitize(actor ?? ''),
    object: object === null ? '' : sanitize(formatDistinguishingName(object, subjects)),
    failed: request.code >= 400,
  };
}

/** Returns the part of the object's name that the finding's heading does not already identify. */
function formatDistinguishingName(object: ObjectKey, subjects: readonly ObjectKey[]): string {
  if (subjects.length === 1 && subjects.every((subject) => mayBeSameObject(subject, object))) return '';
  const isCommonResource = subjects.length > 1 && subjects.every(({ resource }) => resource === object.resource);
  return formatObjectReference(object).replace(/^[^/]*\//, isCommonResource ? '' : '$&');
}

/** A column with zero width is omitted. */
type Widths = Record<RequestColumn, number>;

function getFullWidths(rows: readonly EvidenceRow[]): Widths {
  const measure = (column: RequestColumn) => getMaxWidth(rows.map(({ request }) => request?.[column] ?? ''));
  return { verb: measure('verb'), response: measure('response'), actor: measure('actor'), object: measure('object') };
}

function sumWidths(widths: Widths): number {
  return Object.values(widths).reduce((sum, width) => sum + (width && width + COLUMN_GAP.length), -COLUMN_GAP.length);
}

function fitWidths(rows: readonly EvidenceRow[], availableWidth: number): Widths {
  const widths = getFullWidths(rows);
  const getExcessWidth = () => sumWidths(widths) - availableWidth;
  if (getExcessWidth() > 0) widths.object = 0;
  if (getExcessWidth() > 0)
    widths.actor = widths.actor - getExcessWidth() >= MIN_ACTOR_WIDTH ? widths.actor - getExcessWidth() : 0;
  if (getExcessWidth() > 0) widths.response = Math.max(widths.response - getExcessWidth(), '200'.length);
  if (getExcessWidth() > 0) widths.verb -= getExcessWidth();
  return widths;
}

/** Returns the lines of each row, fitted to `terminal.width`. */
function renderRowBodies(rows: readonly EvidenceRow[], terminal: Terminal, all: boolean): string[][] {
  const widths = fitWidths(rows, terminal.width);
  return rows.map(({ request, message }, index) => {
    if (request !== null) return renderRequestLines(request, widths, terminal);
    if (message === rows[index - 1]?.message) return [terminal.style.dim('the same')];
    return all ? wrapText(message, terminal.width) : truncateMessage(message, terminal.width);
  });
}

/** Cells whose column was dropped are printed on separate lines. */
function renderRequestLines(cells: RequestCells, widths: Widths, { style, width }: Terminal): string[] {
  const response = truncateEnd(cells.response, widths.response);
  const actor =
    cells.actor && style.getActorColorizer(cells.actor)(truncateActorName(cells.actor, widths.actor || width));
  const firstLineCells = [
    padEnd(truncateEnd(cells.verb, widths.verb), widths.verb),
    padEnd(cells.failed ? style.error(response) : response, widths.response),
    widths.actor === 0 ? '' : padEnd(actor, widths.actor),
    widths.object === 0 ? '' : cells.object,
  ];
  const extraLines = [widths.actor === 0 ? actor : '', widths.object === 0 ? truncateMiddle(cells.object, width) : ''];
  return [firstLineCells.filter(Boolean).join(COLUMN_GAP).trimEnd(), ...extraLines.filter(Boolean)];
}

/** A truncated pod name keeps its workload name and the suffix that distinguishes it from other replicas. */
function truncateActorName(name: string, width: number): string {
  const workload = stripGeneratedSuffix(name);
  if (workload === name || name.length <= width) return truncateMiddle(name, width);
  return truncateMiddle(`${workload}…${name.slice(-GENERATED_SUFFIX_LENGTH)}`, width, GENERATED_SUFFIX_LENGTH);
}

/** Omits the middle of a long message, since Go puts an error's root cause at the end. */
function truncateMessage(message: string, width: number): string[] {
  const lines = wrapText(message, width);
  const maxLineCount = Math.min(Math.ceil(MAX_MESSAGE_WIDTH / width), MAX_MESSAGE_LINE_COUNT);
  if (lines.length <= maxLineCount) return lines;
  // The message is already truncated at the end.
  if (message.endsWith('…'))
    return [...lines.slice(0, maxLineCount - 1), truncateEnd(lines.slice(maxLineCount - 1).join(' '), width)];
  const head = lines.slice(0, Math.floor(maxLineCount / 2));
  const remainingWords = lines.slice(head.length).join(' ').split(' ');
  for (let skippedCount = 1; ; skippedCount++) {
    const tail = wrapText(['…', ...remainingWords.slice(skippedCount)].join(' '), width);
    if (head.length + tail.length <= maxLineCount) return [...head, ...tail];
  }
}

const TIME_WIDTH = '00:00:00.000000'.length;
const PREFERRED_MESSAGE_WIDTH = 64;
const MIN_BODY_WIDTH = 30;

export function renderEvidenceLines(finding: Finding, files: FileNames, terminal: Terminal, all: boolean): string[] {
  const { style, clock, width } = terminal;
  const { evidence, objects } = finding;
  const visibleEvidence = all ? evidence : selectKeyRows(finding);
  const rows = visibleEvidence.map((item) => toEvidenceRow(item, files.getShortName(item), objects, clock));
  const labelWidth = getMaxWidth(rows.map(({ label }) => label));
  const prefixWidth = TIME_WIDTH + COLUMN_GAP.length + labelWidth + COLUMN_GAP.length;

  const { references, footnotes } = buildSourceReferences(rows, width - prefixWidth, width);
  const contentWidth = width - getMaxWidth(references) - COLUMN_GAP.length;
  const isStacked = contentWidth - prefixWidth < MIN_BODY_WIDTH;
  const indent = ' '.repeat(isStacked ? COLUMN_GAP.length : prefixWidth);
  const bodies = renderRowBodies(rows, { ...terminal, width: contentWidth - indent.length }, all);
  const referenceColumn = Math.max(indent.length + getMaxWidth(bodies.flat()), prefixWidth) + COLUMN_GAP.length;

  const lines = rows.flatMap((row, index) => {
    const body = bodies[index] ?? [];
    const [first = '', ...rest] = isStacked ? ['', ...body] : body;
    const prefix = padEnd(row.time, TIME_WIDTH) + COLUMN_GAP + style.dim(padStart(row.label, labelWidth)) + COLUMN_GAP;
    return [
      ...renderDateHeading(rows, index, labelWidth, terminal),
      padEnd(prefix + first, referenceColumn) + style.dim(references[index] ?? ''),
      ...rest.map((line) => indent + line),
    ];
  });
  const omittedCount = evidence.length - rows.length;
  const omittedNote =
    omittedCount === 0 ? [] : [truncateEnd(`… ${pluralize(omittedCount, 'more row')} (--all shows them)`, width)];
  return [...lines, ...[...omittedNote, ...footnotes].map((line) => style.dim(line))];
}

/** Ends each row with its file and line if they fit; otherwise lists the files as footnotes. */
function buildSourceReferences(rows: readonly EvidenceRow[], availableWidth: number, width: number) {
  const locations = rows.map(({ file, line }) => formatLocation(file, line));
  const messageWidth = Math.min(getMaxWidth(rows.map(({ message }) => message)), PREFERRED_MESSAGE_WIDTH);
  const requiredWidth =
    Math.max(sumWidths(getFullWidths(rows)), messageWidth, MIN_BODY_WIDTH) + COLUMN_GAP.length + getMaxWidth(locations);
  if (requiredWidth <= availableWidth) return { references: locations, footnotes: [] };

  const byFile = Map.groupBy(rows, ({ file }) => file);
  const names = [...byFile.keys()];
  const formatFootnoteMarker = (file: string) => `[${names.indexOf(file) + 1}]`;
  const footnotes = Array.from(byFile, ([file, fileRows]) => {
    const lines = fileRows.flatMap(({ line }) => line ?? []).join(',');
    const location = formatLocation(file, null) + (lines && `:${lines}`);
    return wrapWithHangingIndent(`${formatFootnoteMarker(file)} `, location, width);
  });
  return { references: rows.map(({ file }) => formatFootnoteMarker(file)), footnotes: footnotes.flat() };
}

/** Returns a date heading for the first row and for each row on a new day. */
function renderDateHeading(rows: EvidenceRow[], index: number, labelWidth: number, terminal: Terminal): string[] {
  const date = rows[index]?.date;
  if (!date || date === rows[index - 1]?.date) return [];
  const day = `${date} ${terminal.clock.zone}`;
  const hasDurationHeading = index === 0 && day.length <= TIME_WIDTH && rows.some(({ request }) => request !== null);
  const heading = hasDurationHeading ? padEnd(day, TIME_WIDTH) + COLUMN_GAP + padStart('took', labelWidth) : day;
  return [terminal.style.dim(truncateEnd(heading, terminal.width))];
}
