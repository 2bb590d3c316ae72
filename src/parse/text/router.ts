import type { Source } from '../../kubernetes/source.ts';
import type { ParseContext } from '../context.ts';
import { JsonStream, mayOpenDocument } from '../documents/json-stream.ts';
import { PastedYamlReader } from '../documents/pasted-yaml.ts';
import { isProgramOutput } from '../documents/records.ts';
import { KubectlReader } from '../kubectl/reader.ts';
import type { Line } from '../line.ts';
import { getLogPrefilter } from '../logs/prefilter.ts';
import { readAlertSample } from '../objects/alert.ts';
import { PayloadReader } from '../payload.ts';
import { type ScanResult, shouldRetainAllEntries } from '../sink.ts';
import { stripMarkup } from '../wrappers/markup.ts';
import { stripColourCodes, Unwrapper } from '../wrappers/unwrapper.ts';
import { normalizeLineSpaces } from './spaces.ts';

/** An overlong line is forwarded in fixed-size blocks, so that what an error loses is independent of chunk sizes. */
const BLOCK_LENGTH = 64 * 1024;

/**
 * Routes each line of a file to its reader, and tracks multi-line documents. `read` returns a promise only when it must
 * wait, since a promise per line would double the cost.
 */
export class LineRouter {
  readonly #context: ParseContext;
  readonly #unwrapper: Unwrapper;
  readonly #payloads: PayloadReader;
  readonly #yaml: PastedYamlReader;
  readonly #kubectl: KubectlReader;
  #json: JsonStream | null = null;
  /** True if the open JSON document has no line prefixes, so its lines need no unwrapping. */
  #isUnprefixedDocument = false;
  /** The detected type of the current overlong line. */
  #overlongLineType: 'json' | 'text' | null = null;
  #pendingText = '';
  #lastLine: Line | null = null;

  constructor(context: ParseContext) {
    this.#context = context;
    this.#unwrapper = new Unwrapper(context);
    this.#payloads = new PayloadReader(context);
    this.#yaml = new PastedYamlReader(context, this.#payloads.records);
    this.#kubectl = new KubectlReader(context);
  }

  get isAfterRecord(): boolean {
    return this.#payloads.isAfterRecord;
  }

  markRecordScanned(): void {
    this.#payloads.isAfterRecord = true;
  }

  /** Returns null while a document is open, since the line may be part of it. */
  getUnprefixedLineSource(): Source | null {
    return this.#json?.isOpen === true || this.#yaml.isOpen ? null : this.#unwrapper.source;
  }

  /** Returns the source of a line that begins with `prefix` and `start`, or null unless `start` begins its payload. */
  getPrefixedLineSource(prefix: string, start: string): Source | null {
    if (this.getUnprefixedLineSource() === null) return null;
    const part = this.#unwrapper.unwrap(prefix + start, 0);
    return part.text === start && this.#payloads.partials.isCompleteLine(part) ? part.source : null;
  }

  /** Passes the lines of `block` from `start` to the prefilter, if the preceding line, `lineNumber`, was a log line. */
  runPrefilter(block: Buffer, start: number, lineNumber: number): ScanResult | null {
    const fileSource = this.getUnprefixedLineSource();
    const { source, lineNumber: lastLineNumber } = this.#lastLine ?? {};
    const { logReader, isAfterRecord } = this.#payloads;
    if (fileSource === null || source === undefined || lastLineNumber !== lineNumber) return null;
    if (isAfterRecord || !this.#kubectl.isIdle) return null;
    const { options } = this.#context;
    if (shouldRetainAllEntries(options, source)) return null;
    const stream = { source, isContainerLog: source === fileSource && source.container !== null };
    return getLogPrefilter(options.mentions)?.consumeLines(block, start, stream, lineNumber, logReader) ?? null;
  }

  read(rawLine: string, lineNumber: number): Promise<void> | undefined {
    const normalized = normalizeLineSpaces(rawLine);
    const text = this.#unwrapper.source.container === null ? stripMarkup(normalized) : normalized;
    if (this.#yaml.isOpen) {
      return this.#yaml.tryContinue(text) ? undefined : this.#yaml.flush().then(() => this.read(text, lineNumber));
    }
    const json = this.#json;
    if (this.#isUnprefixedDocument && json?.tryContinue(text, lineNumber) === true) return undefined;
    if (this.#kubectl.readEmbeddedLine(text, lineNumber)) return undefined;
    const line = this.#payloads.partials.join(this.#unwrapper.unwrap(text, lineNumber));
    if (line === null || json?.tryContinue(line.text, lineNumber) === true) return undefined;
    this.#lastLine = line;
    if (!isProgramOutput(line)) {
      if (this.#kubectl.readLine(stripColourCodes(text), lineNumber)) return undefined;
      if (readAlertSample(line, this.#context)) return undefined;
      this.#yaml.tryStart(text, line);
    }
    if (this.#payloads.tryReadPlainLine(line) || this.#payloads.tryReadRecord(line)) return undefined;
    if (mayOpenDocument(line)) return this.#openDocument(line, text);
    this.#payloads.readText(line);
    return undefined;
  }

  /** Passes the lines of `block` from `start` to the open JSON document. The first is line `lineNumber`. */
  readElements(block: Buffer, start: number, lineNumber: number): ReturnType<JsonStream['readElements']> | null {
    if (!this.#isUnprefixedDocument || !this.#json?.isOpen || this.#yaml.isOpen) return null;
    return this.#json.readElements(block, start, lineNumber);
  }

  /** An overlong line can still be a document whose records are each within the limit. */
  async readOverlong(text: string, lineNumber: number): Promise<void> {
    const json = await this.#loadJson();
    if (this.#overlongLineType === null && text.trim() !== '') {
      await this.#yaml.flush();
      this.#overlongLineType = json.isOpen || /^\s*[[{]/.test(text) ? 'json' : 'text';
      this.#isUnprefixedDocument = true;
      json.startLine({ source: this.#unwrapper.source, lineNumber, timestamp: null });
    }
    if (this.#overlongLineType !== 'json') return;
    this.#pendingText += text;
    for (; this.#pendingText.length >= BLOCK_LENGTH; this.#pendingText = this.#pendingText.slice(BLOCK_LENGTH))
      json.write(this.#pendingText.slice(0, BLOCK_LENGTH));
  }

  endOverlong(lineNumber: number): void {
    if (this.#overlongLineType === 'json') this.#json?.write(this.#pendingText);
    this.#pendingText = '';
    const wasRead = this.#overlongLineType === 'json' && this.#json?.endLine() === true;
    if (!wasRead) this.#context.parseErrors.reportLimit(lineNumber, 'line', 'lineBytes');
    this.#overlongLineType = null;
  }

  async end(): Promise<void> {
    this.#json?.end();
    await this.#yaml.flush();
    await this.#kubectl.end();
    this.#payloads.end();
  }

  #openDocument(line: Line, text: string): Promise<void> | undefined {
    if (this.#json === null) return this.#loadJson().then(() => this.#openDocument(line, text));
    this.#isUnprefixedDocument = text.length === line.text.length;
    if (!this.#json.tryStart(line, this.#payloads.isAfterRecord)) this.#payloads.readText(line);
    return undefined;
  }

  async #loadJson(): Promise<JsonStream> {
    this.#json ??= await JsonStream.load(this.#context, this.#payloads.records);
    return this.#json;
  }
}
