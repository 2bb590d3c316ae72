import { sanitize } from './sanitize.ts';

export type CsvCell = string | number | boolean | null | undefined;

/** Formats one CSV record. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe. */
export function formatCsvLine(cells: readonly CsvCell[]): string {
  return cells.map((cell) => (typeof cell === 'string' ? escapeCsvCell(cell) : String(cell ?? ''))).join(',');
}

/** Fast path: most cells match this and need no escaping. */
const PLAIN_CELL_PATTERN = /^(?:[\w/][\w ()+./:@-]*)?$/;

function escapeCsvCell(raw: string): string {
  if (PLAIN_CELL_PATTERN.test(raw)) return raw;
  const sanitized = sanitize(raw);
  const text = /^\s*[=+\-@＝＋－＠]/.test(sanitized) ? `'${sanitized}` : sanitized;
  // Some spreadsheets also split at semicolons.
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
