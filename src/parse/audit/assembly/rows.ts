/** The output rows of a scan, which JavaScript reads. */
import { getSegmentId, getTagColumn } from './memo';

export const ROWS: u32 = 1024;

/** Received and completed times and resourceVersions: three columns of doubles. */
export const wide = heap.alloc(3 * ROWS * 8);
/** Twelve u32 columns: five segment ids, four audit ID words, the line's end, the bodies' end, the pruning flag. */
export const narrow = heap.alloc(12 * ROWS * 4);

// Must match the order of `COLUMNS` in scanner.ts.
export const ACTOR = 0;
export const OBJECT = 1;
export const CALL = 2;
export const OUTCOME = 3;
export const ANNOTATIONS = 4;
export const MINUTE = 5;

export const FIRST_ID_COLUMN = 5;
export const END_COLUMN = 9;
export const BODIES_END_COLUMN = 10;
export const PRUNING_COLUMN = 11;

// A segment entry holds its tag, start and end.
const SEGMENT_ENTRY_BYTES: u32 = 12;
const segments = heap.alloc(5 * SEGMENT_ENTRY_BYTES);
let segmentsEnd = segments;

export function setUint32Cell(column: u32, row: u32, value: u32): void {
  store<u32>(narrow + (column * ROWS + row) * 4, value);
}

export function setFloat64Cell(column: u32, row: u32, value: i64): void {
  store<f64>(wide + (column * ROWS + row) * 8, f64(value));
}

export function resetSegments(): void {
  segmentsEnd = segments;
}

/** Queues a segment until its whole line is validated, so that a truncated line adds nothing to the dictionaries. */
export function addSegment(tag: u32, start: usize, end: usize): void {
  store<u32>(segmentsEnd, tag);
  store<usize>(segmentsEnd, start, 4);
  store<usize>(segmentsEnd, end, 8);
  segmentsEnd += SEGMENT_ENTRY_BYTES;
}

/** Writes the ids of the queued segments to `row`. Returns false if a segment is invalid. */
export function resolveSegmentIds(row: u32): bool {
  for (let segment = segments; segment < segmentsEnd; segment += SEGMENT_ENTRY_BYTES) {
    const tag = load<u32>(segment);
    const id = getSegmentId(tag, load<usize>(segment, 4), load<usize>(segment, 8));
    if (id < 0) return false;
    setUint32Cell(getTagColumn(tag), row, id);
  }
  return true;
}
