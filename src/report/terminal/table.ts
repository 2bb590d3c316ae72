import { createRequire } from 'node:module';
import type CliTable from 'cli-table3';
import { getItemAt } from '../../util/collections.ts';
import { sanitize } from '../sanitize.ts';
import { type Colorizer, PLAIN_STYLE } from './style.ts';
import type { Terminal } from './terminal.ts';
import { getDisplayWidth, isSingleWidth, truncateMiddle, wrapText } from './width.ts';

export interface Column<Row> {
  heading: string;
  /** Returns raw text, which the table sanitizes. */
  text(row: Row): string;
  getColorizer?: (row: Row) => Colorizer;
  align?: 'right' | undefined;
  /** How the column shrinks on a narrow terminal. If unset, it keeps its full width. */
  overflow?: 'cut-end' | 'cut-middle' | 'wrap' | undefined;
}

/** A table cell: `textWidth` is the display width of `text`, and `width` is the space allotted to it. */
interface Cell extends Pick<Column<never>, 'align' | 'overflow'> {
  text: string;
  textWidth: number;
  width: number;
  colorize: Colorizer | undefined;
}

const GAP = '  ';
const MIN_COLUMN_WIDTH = 8;
/** At unlimited terminal width, a wider cell shifts only its own row instead of padding all others. */
const MAX_PADDED_WIDTH = 64;

const BORDER_CHARS = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-left`, `${edge}-mid`, `${edge}-right`]);
const RULE_CHARS = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'];
const BORDERLESS = { ...Object.fromEntries([...BORDER_CHARS, ...RULE_CHARS].map((name) => [name, ''])), middle: GAP };

/** Returns the lines of a complete table, heading first. `renderDetails` returns the lines to print below a row. */
export function renderTable<Row>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
  terminal: Terminal,
  renderDetails: (row: Row) => string[] = () => [],
): string[] {
  const table = new Table(columns, terminal);
  const lines = table
    .renderRows(rows)
    .flatMap((text, index) => [...text.split('\n'), ...renderDetails(getItemAt(rows, index))]);
  return [...table.renderHeading().split('\n'), ...lines];
}

/** A borderless table that fits the terminal. It can be printed page by page, with columns widening as needed. */
export class Table<Row> {
  readonly #columns: (Column<Row> & { contentWidth: number; width: number })[];
  readonly #terminal: Terminal;

  constructor(columns: readonly Column<Row>[], terminal: Terminal) {
    this.#columns = columns.map((column) => ({ ...column, contentWidth: getDisplayWidth(column.heading), width: 0 }));
    this.#terminal = terminal;
  }

  /** Returns one string per row, which spans several lines only if a column wraps. */
  renderRows(rows: readonly Row[]): string[] {
    const columns = this.#columns;
    const { width, style } = this.#terminal;
    const cells = rows.map((row) =>
      columns.map((column) =>
        createCell(column.text(row), column, style === PLAIN_STYLE ? undefined : column.getColorizer?.(row)),
      ),
    );
    for (const [index, column] of columns.entries()) {
      column.contentWidth = cells.reduce((max, row) => Math.max(max, row[index]?.textWidth ?? 0), column.contentWidth);
      column.width = width === Infinity ? Math.min(column.contentWidth, MAX_PADDED_WIDTH) : column.contentWidth;
    }
    shrinkToFit(columns, width - GAP.length * (columns.length - 1));
    return cells.map((row) => this.#renderLine(row));
  }

  /** Uses the column widths from the last `renderRows` call. `firstHeading` overrides the first column's heading. */
  renderHeading(firstHeading?: string): string {
    const cells = this.#columns.map((column, index) =>
      createCell((index === 0 && firstHeading) || column.heading, column),
    );
    return this.#terminal.style.dim(this.#renderLine(cells));
  }

  #renderLine(cells: Cell[]): string {
    const isUnlimitedWidth = this.#terminal.width === Infinity;
    for (const [index, cell] of cells.entries())
      cell.width = Math.max(this.#columns[index]?.width ?? 0, isUnlimitedWidth ? cell.textWidth : 0);
    return cells.every(({ textWidth, width }) => textWidth <= width) ? padRow(cells) : layOutRow(cells);
  }
}

function createCell<Row>(raw: string, { align, overflow }: Column<Row>, colorize?: Colorizer): Cell {
  const isPlain = isSingleWidth(raw);
  const text = isPlain ? raw : sanitize(raw);
  const textWidth = isPlain ? raw.length : getDisplayWidth(text);
  return { text, textWidth, width: textWidth, colorize: text === '' ? undefined : colorize, align, overflow };
}

/** Repeatedly narrows the widest shrinkable column until all columns fit. */
function shrinkToFit(columns: Pick<Cell, 'width' | 'overflow'>[], availableWidth: number): void {
  const flexible = columns.filter(({ overflow }) => overflow !== undefined);
  for (const column of flexible) column.width = Math.min(column.width, Math.max(availableWidth, MIN_COLUMN_WIDTH));
  for (let excess = columns.reduce((sum, { width }) => sum + width, 0) - availableWidth; excess > 0; excess--) {
    const [widestColumn] = flexible.sort((a, b) => b.width - a.width);
    if (widestColumn === undefined || widestColumn.width <= MIN_COLUMN_WIDTH) return;
    widestColumn.width--;
  }
}

/** Aligns, truncates and wraps one row with cli-table3, whose cost is quadratic in the row count. */
export function layOutRow(cells: readonly Cell[]): string {
  // Loaded lazily, since most tables have no row that needs it.
  const load: (name: 'cli-table3') => typeof CliTable = createRequire(import.meta.url);
  const table = new (load('cli-table3'))({
    chars: BORDERLESS,
    colWidths: cells.map(({ width }) => width),
    colAligns: cells.map(({ align }) => align ?? 'left'),
    style: { head: [], border: [], compact: true, 'padding-left': 0, 'padding-right': 0 },
  });
  table.push(
    cells.map(({ text, width, overflow, colorize }) => {
      const lines =
        overflow === 'wrap' ? wrapText(text, width) : [overflow === 'cut-middle' ? truncateMiddle(text, width) : text];
      return lines.map((line) => colorize?.(line) ?? line).join('\n');
    }),
  );
  return table.toString().replace(/ +$/gm, '');
}

/** Fast path of `layOutRow` for a row whose cells all fit, needed for listings of a million requests. */
export function padRow(cells: readonly Cell[]): string {
  const texts = cells.map(({ text, textWidth, width, align, colorize }) => {
    const [colorized, padding] = [colorize?.(text) ?? text, ' '.repeat(width - textWidth)];
    return align === 'right' ? padding + colorized : colorized + padding;
  });
  return texts.join(GAP).trimEnd();
}
