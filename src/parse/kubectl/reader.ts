import { KLOG_PREFIX } from '../../kubernetes/klog.ts';
import type { ObjectForm } from '../../kubernetes/snapshot.ts';
import type { JsonObject } from '../../util/json.ts';
import type { ParseContext } from '../context.ts';
import { ELISION_PATTERN } from '../objects/paste.ts';
import { readObject } from '../objects/read.ts';
import { UnitStatusReader } from '../systemctl.ts';
import { type KubectlCommand, parseCommandFromFileName, parseKubectlCommand } from './command.ts';
import { DescribeOutput, EVENT_ROW_PATTERN, MAX_DESCRIPTION_LINE_COUNT } from './description.ts';
import { YamlFragment } from './fragment.ts';
import { HEADER_PATTERN, KubectlTable, parseHeaderlessRow } from './tables.ts';

const MAX_LINE_LENGTH = 16 * 1024;
/** A table continues across up to this many lines that are not rows, such as the rest of a long message. */
const MAX_NON_ROW_COUNT = 30;
const MAX_FRAGMENT_COUNT = 100;

const QUOTE_PREFIX_PATTERN = /^(?: *>)+ ?/;
const LOG_ENTRY_PATTERN = new RegExp(
  String.raw`^(?:${KLOG_PREFIX}|(?:time|ts)=|\{"level":|[\dT:.Z+-]{20,35}\t(?:info|debu|warn|erro)[a-z]{0,2}\t)`,
  'i',
);
const NAME_FIELD_PATTERN = /^\s*Name:\s+[a-z\d][\w.:-]*$/;
/** Matches the first line of a partially pasted description. */
const SECTION_START_PATTERN =
  /^\s*(?:(?:Events|Conditions|(?:Init )?Containers):|(?:Last )?State:\s+(?:Waiting|Running|Terminated)|Status:\s+[A-Z]\w+|Type\s+(?:Reason|Status)\b.*)$/;

/**
 * Extracts kubectl's human-readable output (tables, descriptions and object fragments) from a file's lines, which may
 * include other text.
 */
export class KubectlReader {
  readonly #context: ParseContext;
  #command: KubectlCommand;
  #table: KubectlTable | null = null;
  #isTableFiltered = false;
  #headerLine = 0;
  #nonRowCount = 0;
  #lastLineNumber = 0;
  readonly #units: UnitStatusReader;
  #description: DescribeOutput | null = null;
  #baseIndent = 0;
  #fragment: YamlFragment | null = null;
  readonly #fragments: YamlFragment[] = [];

  constructor(context: ParseContext) {
    this.#context = context;
    this.#units = new UnitStatusReader(context);
    this.#command = parseCommandFromFileName(context.source.file);
  }

  /** True if no table, description or fragment is open. */
  get isIdle(): boolean {
    return this.#table === null && this.#description === null && this.#fragment === null && !this.#units.isOpen;
  }

  /**
   * Returns true if the line is described data or part of a unit's status. Both can look like log lines, so call it
   * before removing line prefixes.
   */
  readEmbeddedLine(rawLine: string, lineNumber: number): boolean {
    if (this.isIdle || rawLine.trim() === '') return false;
    const text = rawLine.replace(QUOTE_PREFIX_PATTERN, '').trimEnd();
    return this.#readDataLine(text, lineNumber) || (this.#units.isOpen && this.#units.readLine(text, lineNumber));
  }

  /** Returns true if the line is fully consumed and no other reader needs it. */
  readLine(rawLine: string, lineNumber: number): boolean {
    if (rawLine.length > MAX_LINE_LENGTH || (this.isIdle && LOG_ENTRY_PATTERN.test(rawLine))) return false;
    const text = rawLine.replace(QUOTE_PREFIX_PATTERN, '').trimEnd();
    if (text === '') return false;
    if (!this.#units.isOpen && this.#units.readLine(text, lineNumber)) {
      this.#endDescription();
      this.#table = null;
      return true;
    }
    if (this.#readFragmentLine(text, lineNumber)) return false;
    const row = this.#table?.parseRow(text, this.#command.namespace);
    if (row) {
      this.#nonRowCount = 0;
      return this.#emitObject(row, lineNumber, 'row', !this.#isTableFiltered);
    }
    if (this.#table !== null && this.#nonRowCount === 0 && ELISION_PATTERN.test(text))
      this.#context.sink.emit({ type: 'listing', value: { source: this.#context.source, scope: null } });
    if (this.#nonRowCount++ > MAX_NON_ROW_COUNT || HEADER_PATTERN.test(text)) this.#table = null;
    const table = KubectlTable.fromHeader(text, this.#command.type);
    const command = table === null && !EVENT_ROW_PATTERN.test(text) ? parseKubectlCommand(text) : null;
    if (table !== null || command !== null) {
      this.#endDescription();
      this.#table = table;
      this.#headerLine = lineNumber;
      this.#isTableFiltered = this.#command.isFiltered === true;
      this.#nonRowCount = 0;
      // A table ends its command's output, unless more tables follow.
      this.#command = command ?? { namespace: this.#command.namespace };
      return table !== null;
    }
    if (this.#readDescriptionLine(text, lineNumber)) return true;
    const object = parseHeaderlessRow(text, this.#command.namespace);
    return object !== null && this.#emitObject(object, lineNumber, 'row');
  }

  async end(): Promise<void> {
    this.#units.end();
    this.#endDescription();
    for (const fragment of this.#fragments) {
      const object = await fragment.parseObject(this.#context.options.limits);
      if (object !== null) this.#emitObject(object, fragment.line);
    }
  }

  #readDataLine(text: string, lineNumber: number): boolean {
    if (this.#description === null) return false;
    const isAfterBlank = lineNumber > this.#lastLineNumber + 1;
    this.#lastLineNumber = lineNumber;
    if (!this.#description.addDataLine(text, isAfterBlank)) return false;
    (this.#context.dataLineNumbers ??= new Set()).add(lineNumber);
    return true;
  }

  /** A fragment's lines also go to the other readers, since only its messages may reveal its kind. */
  #readFragmentLine(text: string, lineNumber: number): boolean {
    if (this.#fragment?.addLine(text)) return true;
    const shouldCollect = this.#context.options.objects && this.#fragments.length < MAX_FRAGMENT_COUNT;
    this.#fragment = shouldCollect ? YamlFragment.tryCreate(text, lineNumber, this.#command) : null;
    if (this.#fragment !== null) this.#fragments.push(this.#fragment);
    return this.#fragment !== null;
  }

  #endDescription(): void {
    if (this.#description === null) return;
    for (const { value, line } of this.#description.buildObjects()) this.#emitObject(value, line);
    this.#description = null;
    this.#command = { namespace: this.#command.namespace };
  }

  #readDescriptionLine(text: string, lineNumber: number): boolean {
    const description = this.#description;
    const indent = text.search(/\S/);
    const isName = NAME_FIELD_PATTERN.test(text);
    const isFinished =
      description !== null &&
      (description.length > MAX_DESCRIPTION_LINE_COUNT || (description.hasEvents && SECTION_START_PATTERN.test(text)));
    if (isFinished || (isName && (indent <= this.#baseIndent || description?.hasEvents))) this.#endDescription();
    if (this.#description === null) {
      if (!isName && !SECTION_START_PATTERN.test(text) && !EVENT_ROW_PATTERN.test(text)) return false;
      this.#description = new DescribeOutput(this.#command, lineNumber);
      this.#baseIndent = indent;
    }
    // A long annotation, such as the last applied configuration, is on its own line and is not the described object.
    return (
      this.#description.addLine(text, lineNumber) ||
      (indent > this.#baseIndent && text.startsWith('{"apiVersion"', indent))
    );
  }

  #emitObject(object: JsonObject, line: number, form: ObjectForm = 'partial', isListItem = false): true {
    const { source, sink, options } = this.#context;
    if (readObject(object, source, line, sink, options, isListItem, form, this.#headerLine))
      this.#context.hasObjects = true;
    return true;
  }
}
