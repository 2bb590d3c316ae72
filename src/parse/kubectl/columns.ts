import { AGE_PATTERN, type Cells, OCCURRENCES_PATTERN } from './cells.ts';

/** Lists the column names that contain a space, which would read as two names in an unaligned header. */
const UNALIGNED_COLUMN_NAME_PATTERN =
  /(?:LAST|FIRST) SEEN|NOMINATED NODE|READINESS GATES|NODE SELECTOR|ACCESS MODES|RECLAIM POLICY|LAST SCHEDULE|\S+/gi;
const ALIGNED_COLUMN_NAME_PATTERN = /\S+(?: \S+)*/g;

const FREE_TEXT_PATTERN = '.*?';
const DATE_PATTERN = String.raw`\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}`;
const STATUS_PATTERN = '(?:True|False|Unknown)';
const REPORTER_CELL = { pattern: String.raw`[a-z][^\s,]*(?:, \S+)?|\{[^{}]{1,300}\}`, optional: true } as const;
const FIELD_PATH_CELL = { pattern: String.raw`spec\.\S+`, optional: true } as const;

/** The cell format of each column whose cells can contain a space or be empty. Any other cell is one word. */
const CELL_FORMATS: Partial<Record<string, { pattern: string; optional?: true }>> = {
  'LAST SEEN': { pattern: OCCURRENCES_PATTERN },
  AGE: { pattern: OCCURRENCES_PATTERN },
  'FIRST SEEN': { pattern: AGE_PATTERN },
  COUNT: { pattern: String.raw`\d+` },
  SINCE: { pattern: AGE_PATTERN, optional: true },
  RESTARTS: { pattern: String.raw`\d+(?: \(${AGE_PATTERN} ago\))?` },
  FROM: REPORTER_CELL,
  SOURCE: REPORTER_CELL,
  SUBOBJECT: FIELD_PATH_CELL,
  SUBOBJECTPATH: FIELD_PATH_CELL,
  VERSION: { pattern: String.raw`v?\d\S*`, optional: true },
  AVAILABLE: { pattern: String.raw`${STATUS_PATTERN}(?: \(\w+\))?|\d+` },
  REPLACES: { pattern: String.raw`\S+\.v?\d\S*`, optional: true },
  LASTHEARTBEATTIME: { pattern: DATE_PATTERN },
  LASTTRANSITIONTIME: { pattern: DATE_PATTERN },
  REASON: { pattern: String.raw`\S+`, optional: true },
  NAME: { pattern: String.raw`\S+(?: \(default\))?` },
  ENDPOINTS: { pattern: String.raw`\S+(?: \+ \d+ more\.{3})?`, optional: true },
  CLAIM: { pattern: String.raw`\S+/\S+`, optional: true },
  TARGETS: { pattern: FREE_TEXT_PATTERN },
  DISPLAY: { pattern: FREE_TEXT_PATTERN },
  'OS-IMAGE': { pattern: FREE_TEXT_PATTERN },
  MESSAGE: { pattern: FREE_TEXT_PATTERN, optional: true },
};

/** Splits table rows into cells according to the header. */
export class ColumnSplitter {
  /** The column names in uppercase. */
  readonly names: string[];
  readonly #starts: number[];
  readonly #hasTabs: boolean;
  readonly #unalignedPattern: RegExp;

  constructor(header: string) {
    this.#hasTabs = header.includes('\t');
    const isAligned = /\S {2}/.test(header.trimEnd()) && !this.#hasTabs;
    const matches = [...header.matchAll(isAligned ? ALIGNED_COLUMN_NAME_PATTERN : UNALIGNED_COLUMN_NAME_PATTERN)];
    this.names = matches.map(([name]) => name.toUpperCase());
    this.#starts = isAligned ? matches.map(({ index }) => index) : [];
    this.#unalignedPattern = createUnalignedRowPattern(this.names);
  }

  /** Returns null if `line` does not match the header. */
  splitRow(line: string): Cells | null {
    const values =
      this.#splitByTabs(line) ??
      this.#splitByOffsets(line) ??
      this.#unalignedPattern.exec(` ${line.trim().replace(/\s+/g, ' ')}`)?.slice(1);
    return values ? Object.fromEntries(this.names.map((name, index) => [name, values[index]?.trim() ?? ''])) : null;
  }

  /** Flux and Helm put one tab after each cell. */
  #splitByTabs(line: string): string[] | null {
    const values = this.#hasTabs ? line.split('\t') : [];
    return values.length === this.names.length ? values : null;
  }

  /** kubectl aligns each cell with its column name, which is the only way to detect an empty cell. */
  #splitByOffsets(line: string): string[] | null {
    const starts = this.#starts;
    const values = starts.map((start, index) => line.slice(start, starts[index + 1]));
    const isAlignedCell = (value: string, index: number) =>
      value.trim() === '' || (!value.startsWith(' ') && (line[(starts[index] ?? 0) - 1] ?? ' ') === ' ');
    return values.length > 0 && values[0]?.trim() && values.every(isAlignedCell) ? values : null;
  }
}

/** Returns a pattern for a row whose alignment was lost in a paste or an edit. Such a row is often truncated too. */
function createUnalignedRowPattern(names: readonly string[]): RegExp {
  const freeTextColumnCount = names.filter((name) => CELL_FORMATS[name]?.pattern === FREE_TEXT_PATTERN).length;
  const cellPatterns = names.map((name) => {
    const { pattern = String.raw`\S+`, optional } = CELL_FORMATS[name] ?? {};
    return `(?: (${pattern}))${optional ? '?' : ''}`;
  });
  // Two free-text cells are ambiguous, and matching them would backtrack heavily.
  if (freeTextColumnCount > 1 || new Set(names).size < names.length) return /(?!)/;
  return new RegExp(`^${cellPatterns.join('')}${names.includes('MESSAGE') ? '$' : '(?: |$)'}`);
}
