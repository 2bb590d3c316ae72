import { asString, tryParseJson } from '../util/json.ts';
import { isLegacyEventLine, parseLegacyEvent } from './audit/forms/legacy.ts';
import { containsCorruptAuditEvent, hasAuditMarker } from './audit/forms/markers.ts';
import type { ParseContext } from './context.ts';
import { mayBeEnvelope } from './documents/envelope.ts';
import { isTooDeep } from './documents/json-syntax.ts';
import { RecordFinder } from './documents/records.ts';
import type { Line } from './line.ts';
import { isTruncatedJsonEntry, repairTruncatedJsonEntry } from './logs/formats/json.ts';
import { LogReader } from './logs/reader.ts';
import { PartialLineJoiner } from './wrappers/partial-lines.ts';
import { type LinePart, stripPrefixes } from './wrappers/prefixes.ts';
import { stripColourCodes } from './wrappers/unwrapper.ts';

const RECORD_START_PATTERN = /^(?:\s*[[{]|(?:\d\S{19,35} )?AUDIT: )/;
const JSON_START_PATTERN = /^\s*(?:\{|\[\s*[{["])/;

/** Reads a line after its wrappers are removed: an audit event, an envelope, or log text. */
export class PayloadReader {
  /** True if the last non-blank line was an audit event or an envelope, so the next is likely to be one too. */
  isAfterRecord = false;
  readonly partials: PartialLineJoiner;
  readonly records: RecordFinder;
  readonly logReader: LogReader | null;
  readonly #context: ParseContext;

  constructor(context: ParseContext) {
    this.#context = context;
    this.partials = new PartialLineJoiner(context);
    this.records = new RecordFinder(context, (part) => this.#readEnclosed(part));
    this.logReader = context.options.logs === 'none' ? null : new LogReader(context.sink, context.options);
  }

  /** The fast path for the common line, which is neither JSON nor audit-related. Returns false for any other. */
  tryReadPlainLine(line: Line): boolean {
    const { text } = line;
    if (RECORD_START_PATTERN.test(text) || hasAuditMarker(text)) return false;
    this.#readLog(line);
    return true;
  }

  /** Returns true if `line` held one complete record, or an envelope of records, and is fully consumed. */
  tryReadRecord(line: Line): boolean {
    const { text } = line;
    if (isLegacyEventLine(text)) return this.#readLegacy(line);
    if (JSON_START_PATTERN.test(text))
      return (hasAuditMarker(text) || mayBeEnvelope(text)) && this.#readJson(text.trim(), line);
    const json = hasAuditMarker(text) ? extractEmbeddedJson(text) : null;
    return json !== null && this.#readJson(json, line);
  }

  /** Reads `line` as log text or prose, unless it is a truncated record. */
  readText(line: Line): void {
    const { text, lineNumber } = line;
    const isTruncatedRecord = this.isAfterRecord && /^\{(?:"|$)/.test(text) && tryParseJson(text) === undefined;
    // After a wrapper timestamp, a truncated entry is still read as text.
    const isTruncatedEntry = this.logReader !== null && line.timestamp === null && isTruncatedJsonEntry(text);
    const repairedText = isTruncatedEntry ? repairTruncatedJsonEntry(text) : null;
    if (repairedText !== null) {
      this.#context.parseErrors.report(lineNumber, 'log entry is truncated; read up to the truncation');
      return this.#readLog({ ...line, text: repairedText });
    }
    if (!isTruncatedRecord && !isTruncatedEntry && !containsCorruptAuditEvent(text)) return this.#readLog(line);
    this.#context.parseErrors.report(lineNumber, 'record is truncated or has a JSON parse error; record skipped');
    // The truncated record may be quoted by a log entry that is itself valid.
    if (!text.startsWith('{')) this.logReader?.push(line);
  }

  end(): void {
    for (const line of this.partials.getPendingLines()) this.#readLine(line);
    this.logReader?.end();
  }

  #readLog(line: Line): void {
    if (line.text !== '') this.isAfterRecord = false;
    this.logReader?.push(line);
  }

  #readJson(json: string, line: Line): boolean {
    const { options, parseErrors } = this.#context;
    if (isTooDeep(json, options.limits.jsonDepth)) {
      parseErrors.reportLimit(line.lineNumber, 'JSON nesting', 'jsonDepth', 'line skipped');
      return true;
    }
    const value = tryParseJson(json);
    if (value === undefined) return false;
    this.isAfterRecord = this.records.read(value, line, json);
    if (!this.isAfterRecord) this.logReader?.push(line);
    return true;
  }

  #readLegacy(line: Line): true {
    const { source, lineNumber } = line;
    const value = parseLegacyEvent(line);
    if (value === null)
      this.#context.parseErrors.report(lineNumber, 'legacy audit line is missing required fields; line skipped');
    else this.#context.sink.emit({ type: 'auditEvent', value, source, line: lineNumber, text: null });
    return true;
  }

  /** Text from an envelope still has its own prefixes, and may span several lines. */
  #readEnclosed(enclosed: LinePart): void {
    if (this.logReader !== null) this.logReader.hasEnvelopes = true;
    const joined = this.partials.join(enclosed);
    if (joined === null || (JSON_START_PATTERN.test(joined.text) && this.tryReadRecord(joined))) return;
    const { source, lineNumber, timestamp } = joined;
    for (const text of stripColourCodes(joined.text).split(/\r?\n/)) {
      const part = { text, source, lineNumber, timestamp, stream: null, isPartial: false };
      stripPrefixes(part, this.#context.sources);
      const line = this.partials.join(part);
      if (line !== null) this.#readLine(line);
    }
  }

  #readLine(line: Line): void {
    this.isAfterRecord = false;
    if (!this.tryReadRecord(line)) this.readText(line);
  }
}

/** Extracts a candidate JSON object from a line of other text: unquoted, in a quoted string, or in a CSV field. */
function extractEmbeddedJson(text: string): string | null {
  const start = text.search(/\{ ?\\?"/);
  const end = text.lastIndexOf('}') + 1;
  if (start === -1 || end <= start) return null;
  const json = text.slice(start, end);
  if (json.startsWith('{""')) return json.replaceAll('""', '"');
  return /^\{ ?\\/.test(json) ? asString(tryParseJson(`"${json}"`)) : json;
}
