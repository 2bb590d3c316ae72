/**
 * Splits one large file of audit events into ranges that threads parse in parallel. The split is speculative: unless
 * every range contains only valid events, the results are discarded and one thread parses the file.
 */
import { readAt } from '../../input/disk.ts';
import { hasAuditMarker } from '../../parse/audit/forms/markers.ts';
import { countLines } from '../../parse/yaml/split.ts';
import type { ResultBatch } from '../collector.ts';
import { concatParseResults } from '../parsed.ts';
import { createColumnViews } from '../table/columns.ts';

/** A byte range of complete lines, with the `prefix` and `suffix` that make it a valid document. */
export interface FileRange {
  start: number;
  end: number;
  prefix: string;
  suffix: string;
  format: 'lines' | 'array';
}

export interface RangeResult {
  /** Their line numbers are relative to the start of the range's `prefix`. */
  batches: ResultBatch[];
  /** The number of lines from `start` to `end`. */
  lineCount: number;
  /** True if any line does not start like a line of JSON. */
  hasNonJsonLine: boolean;
}

/** How far to search for a record boundary. */
const WINDOW_BYTES = 256 * 1024;
const EVENT_START = '{"kind":"Event"';
/** The array may be the first field of an object, as `aws logs` prints it. */
const ARRAY_START_PATTERN = /^((?:\{\s*"\w+": ?)?\[(\r?\n))([ \t]*)\{\r?\n/;

/** Returns null unless the file starts like an apiserver's audit log or a pretty-printed array of events. */
export function splitIntoRanges(fd: number, size: number, rangeCount: number): FileRange[] | null {
  const window = Buffer.allocUnsafe(WINDOW_BYTES);
  const readTextAt = (position: number) => readAt(fd, window, position).toString('latin1');
  const head = readTextAt(0);
  const [, arrayPrefix = '', newline, indent] = ARRAY_START_PATTERN.exec(head) ?? [];
  const isArray = newline !== undefined && hasAuditMarker(head);
  if (!isArray && !head.startsWith(EVENT_START)) return null;
  const format = head.startsWith(EVENT_START) ? 'lines' : 'array';
  const [recordEnd, recordStart] =
    format === 'lines' ? ['\n', EVENT_START] : [`\n${indent}},${newline}`, `${indent}{${newline}`];
  const starts = [0];
  for (let index = 1; index < rangeCount; index++) {
    const targetOffset = Math.floor((size * index) / rangeCount);
    const boundaryIndex = readTextAt(targetOffset).indexOf(recordEnd + recordStart);
    if (boundaryIndex !== -1 && !starts.includes(targetOffset + boundaryIndex + recordEnd.length))
      starts.push(targetOffset + boundaryIndex + recordEnd.length);
  }
  if (starts.length === 1) return null;
  return starts.map((start, index) => {
    // A live log can grow beyond `size`.
    const end = starts[index + 1] ?? Infinity;
    const prefix = format === 'array' && start > 0 ? arrayPrefix : '';
    const suffix = format === 'array' && end < Infinity ? `null]${arrayPrefix.startsWith('{') ? '}' : ''}\n` : '';
    return { start, end, prefix, suffix, format };
  });
}

export function hasOnlyAuditEvents({ format }: FileRange, result: RangeResult): boolean {
  const { batches, lineCount, hasNonJsonLine } = result;
  const { auditLogs, ...rest } = concatParseResults(batches.map(({ parsed }) => parsed));
  if (Object.values(rest).some((value) => (Array.isArray(value) ? value.length > 0 : value))) return false;
  // Any other line, such as a heading, can change how the lines after it are parsed.
  return !hasNonJsonLine && (format === 'array' || auditLogs.reduce((sum, { events }) => sum + events, 0) >= lineCount);
}

/** Converts the line numbers of a range's rows to line numbers in the file. */
export function shiftLineNumbers({ prefix }: FileRange, { batches }: RangeResult, precedingLineCount: number): void {
  const shift = precedingLineCount - countLines(prefix);
  for (const { rows } of batches) {
    const { line } = createColumnViews(rows.columns, { capacity: rows.count });
    for (let row = 0; row < rows.count; row++) line[row] = (line[row] ?? 0) + shift;
  }
}
