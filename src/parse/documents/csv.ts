import type { CsvError, Parser } from 'csv-parse';
import { pluralize } from '../../util/format-text.ts';
import { asObject, asString, asStrings, type JsonObject } from '../../util/json.ts';
import { containsCorruptAuditEvent } from '../audit/forms/markers.ts';
import type { FormatReader, ParseContext } from '../context.ts';
import { PayloadReader } from '../payload.ts';
import { countNewlines } from '../text/splitter.ts';

/** Reads a table exported from a log store. Each row is an envelope whose keys are the column names. */
export class CsvReader implements FormatReader {
  lineCount = 0;
  readonly #context: ParseContext;
  readonly #payloads: PayloadReader;
  readonly #parser: Parser;
  #columns: string[] | null = null;
  #nextRowLine = 1;
  #hasFailed = false;
  /** A row with the wrong column count is an error only if the table contains records. */
  #hasRecords = false;

  static async open(context: ParseContext, delimiter: string): Promise<CsvReader> {
    const csv = await import('csv-parse');
    return new CsvReader(context, delimiter, csv.Parser);
  }

  private constructor(context: ParseContext, delimiter: string, CsvParser: typeof Parser) {
    this.#context = context;
    this.#payloads = new PayloadReader(context);
    this.#parser = new CsvParser({
      delimiter,
      record_delimiter: ['\r\n', '\n'],
      relax_column_count: true,
      relax_quotes: true,
      max_record_size: context.options.limits.lineBytes,
      raw: true,
      on_record: (row: unknown) => this.#readRow(asStrings(asObject(row).record), asString(asObject(row).raw) ?? ''),
    });
    this.#parser.on('error', (error: CsvError) => this.#handleError(error));
  }

  async write(chunk: Buffer): Promise<void> {
    this.lineCount += countNewlines(chunk);
    if (!this.#hasFailed) await new Promise((resolve) => this.#parser.write(Buffer.from(chunk), resolve));
  }

  async end(): Promise<void> {
    if (!this.#parser.closed) await new Promise((resolve) => this.#parser.once('close', resolve).end().resume());
    this.#payloads.end();
  }

  #readRow(cells: string[], raw: string): null {
    const lineNumber = this.#nextRowLine;
    this.#nextRowLine += cells.reduce((lines, cell) => lines + cell.split('\n').length - 1, 1);
    if (cells.every((cell) => cell.trim() === '')) return null;
    if (this.#columns === null) {
      // The Azure portal appends the time zone to column names.
      this.#columns = cells.map((name) => name.replace(/ \[UTC\]$/, ''));
      return null;
    }
    const { source, parseErrors } = this.#context;
    const { records } = this.#payloads;
    const { eventCount } = records;
    const hasAllColumns = cells.length === this.#columns.length;
    if (hasAllColumns) {
      const row: JsonObject = Object.fromEntries(this.#columns.map((name, index) => [name, cells[index]]));
      if (records.read(row, { source, lineNumber, timestamp: null })) this.#hasRecords = true;
    }
    const hasCorruptEvent = records.eventCount === eventCount && containsCorruptAuditEvent(raw);
    if (hasCorruptEvent || (!hasAllColumns && this.#hasRecords)) {
      const columnCounts = `${pluralize(cells.length, 'column')}, expected ${this.#columns.length}`;
      const defect = hasAllColumns ? 'a corrupt audit event' : columnCounts;
      parseErrors.report(lineNumber, `CSV row has ${defect}; row skipped`);
    }
    if (hasCorruptEvent) this.#recoverMergedRows(raw, lineNumber);
    return null;
  }

  /** A row that is truncated inside quotes absorbs the following rows into its field; this reads them separately. */
  #recoverMergedRows(raw: string, firstLine: number): void {
    const { source } = this.#context;
    for (const [index, text] of raw.split('\n').entries()) {
      if (index > 0) this.#payloads.tryReadRecord({ text, source, lineNumber: firstLine + index, timestamp: null });
    }
  }

  #handleError(error: CsvError): void {
    const { parseErrors } = this.#context;
    const outcome = 'only the rows before it were read';
    this.#hasFailed = true;
    if (error.code === 'CSV_MAX_RECORD_SIZE')
      parseErrors.reportLimit(this.#nextRowLine, 'CSV row', 'lineBytes', outcome);
    else parseErrors.report(this.#nextRowLine, `CSV row is truncated; ${outcome}`);
  }
}
