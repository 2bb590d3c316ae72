/** The scanner's entry point: parses a block of lines into rows. AssemblyScript. */
import { resetBodies } from './body';
import { PADDING_BYTES } from './bytes';
import { splitAuditLine } from './line';
import { MAX_SEGMENT_BYTES } from './memo';
import { END_COLUMN, ROWS, resolveSegmentIds, setUint32Cell } from './rows';

export { bodies } from './body';
export { narrow, ROWS, wide } from './rows';

export const INPUT_BYTES: usize = MAX_SEGMENT_BYTES;
export const input = heap.alloc(INPUT_BYTES + PADDING_BYTES);

/** Parses lines from offset `from` of `input` until one is not recognised. Returns the number of rows. */
export function scan(from: usize, length: usize, maxRowCount: u32, node: u32): u32 {
  const end = input + length;
  store<u8>(end, 0x0a);
  let start = input + from;
  let row: u32 = 0;
  resetBodies();
  for (; row < min(maxRowCount, ROWS) && start < end; row++) {
    const newline = splitAuditLine(start, row, node);
    if (newline === 0 || newline >= end || !resolveSegmentIds(row)) break;
    start = newline + 1;
    setUint32Cell(END_COLUMN, row, u32(start - input));
  }
  return row;
}
