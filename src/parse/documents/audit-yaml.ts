import { asArray, asObject } from '../../util/json.ts';
import type { FormatReader, ParseContext } from '../context.ts';
import { PayloadReader } from '../payload.ts';
import { normalizeYamlSpaces } from '../text/spaces.ts';
import { LineSplitter, type TextSegment } from '../text/splitter.ts';
import { loadYamlChunk } from '../yaml/load.ts';
import { countLines, isDocumentStart, splitDocuments, splitListItems, type YamlChunk } from '../yaml/split.ts';
import type { Origin, RecordFinder } from './records.ts';

/** Reads YAML audit events one document at a time, since `gcloud logging read` writes one document per entry. */
export class AuditYamlReader implements FormatReader {
  lineCount = 0;
  readonly #context: ParseContext;
  readonly #splitter: LineSplitter;
  readonly #payloads: PayloadReader;
  #document: { line: number; parts: string[]; size: number } = { line: 1, parts: [], size: 0 };

  constructor(context: ParseContext) {
    this.#context = context;
    this.#splitter = new LineSplitter(context.options.limits.yamlBytes);
    this.#payloads = new PayloadReader(context);
  }

  async write(chunk: Buffer): Promise<void> {
    for (const segment of this.#splitter.split(chunk)) await this.#readSegment(segment);
  }

  async end(): Promise<void> {
    for (const segment of this.#splitter.end()) await this.#readSegment(segment);
    await this.#endDocument(this.#context.parseErrors.isTruncated);
    this.#payloads.end();
  }

  async #readSegment(segment: TextSegment): Promise<void> {
    if (segment.kind === 'nul-run') this.#context.parseErrors.reportNulByteRun(this.lineCount + 1);
    else if (segment.kind === 'overlong') this.#document.size = Infinity;
    else if (segment.kind === 'overlong-end') this.lineCount += Number(segment.hasNewline);
    else for (const { text } of splitDocuments(segment.bytes.toString())) await this.#appendText(text);
  }

  async #appendText(text: string): Promise<void> {
    if (isDocumentStart(text)) await this.#endDocument(false);
    const document = this.#document;
    document.size += Buffer.byteLength(text);
    if (document.size > this.#context.options.limits.yamlBytes) document.parts = [];
    else document.parts.push(text.replaceAll('\r\n', '\n'));
    this.lineCount += countLines(text);
  }

  async #endDocument(isTruncated: boolean): Promise<void> {
    const { line, parts, size } = this.#document;
    const { source, options, parseErrors } = this.#context;
    this.#document = { line: this.lineCount + 1, parts: [], size: 0 };
    if (size > options.limits.yamlBytes) return parseErrors.reportLimit(line, 'YAML document', 'yamlBytes');
    const documentText = normalizeYamlSpaces(parts.join(''));
    // Drop the last item of a truncated document: an event with missing fields would be misleading.
    const getCompleteItems = () => splitListItems({ text: documentText, line }).slice(0, -1);
    const fragments = isTruncated ? getCompleteItems() : [{ text: documentText, line }];
    for (const { text, line: lineNumber } of fragments) {
      await readAuditYaml(text, { source, lineNumber, timestamp: null }, this.#payloads.records, this.#context);
    }
  }
}

/** Reads one document, which starts at `origin`. An invalid list item is skipped and the others are still read. */
export async function readAuditYaml(text: string, origin: Origin, records: RecordFinder, context: ParseContext) {
  const document = { text, line: origin.lineNumber };
  const items = splitListItems(document);
  const loaded = await loadYamlChunk(document, context.options.limits);
  if ('failure' in loaded) {
    const { line, message } = loaded.failure;
    const skippedSubject = items.length > 1 ? 'list item' : 'document';
    context.parseErrors.report(line, `${message}; ${skippedSubject} skipped`);
    if (items.length > 1) await readItems(items, origin, records, context);
    return;
  }
  const [value] = loaded.values;
  const values = items.length === 0 ? [value] : asArray(Array.isArray(value) ? value : asObject(value).items);
  const previousEventCount = records.eventCount;
  const firstLine = origin.lineNumber + Number(text.startsWith('---\n'));
  for (const [index, item] of values.entries())
    records.read(item, { ...origin, lineNumber: items[index]?.line ?? firstLine });
  if (records.eventCount === previousEventCount && /^auditID: /m.test(text)) {
    context.parseErrors.report(origin.lineNumber, 'audit event is missing required fields; event skipped');
  }
}

async function readItems(items: YamlChunk[], origin: Origin, records: RecordFinder, context: ParseContext) {
  let failureCount = 0;
  for (const item of items) {
    const loaded = await loadYamlChunk(item, context.options.limits);
    if ('values' in loaded) records.read(loaded.values[0], { ...origin, lineNumber: item.line });
    // The first failure was already reported for the document.
    else if (failureCount++ > 0)
      context.parseErrors.report(loaded.failure.line, `${loaded.failure.message}; list item skipped`);
  }
}
