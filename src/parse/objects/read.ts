/** Reads Kubernetes objects, in JSON or YAML, into Events and snapshots. */

import type { ObjectForm } from '../../kubernetes/snapshot.ts';
import type { Source } from '../../kubernetes/source.ts';
import { pluralize } from '../../util/format-text.ts';
import { assertHeapCapacity } from '../../util/heap.ts';
import type { JsonObject } from '../../util/json.ts';
import { MILLISECOND, parseTimestamp } from '../../util/time.ts';
import type { FormatReader, ParseContext } from '../context.ts';
import type { ParseOptions, Sink } from '../sink.ts';
import { normalizeYamlSpaces } from '../text/spaces.ts';
import { countNewlines } from '../text/splitter.ts';
import type { YamlFailure } from '../yaml/load.ts';
import { countLines, splitDocuments, type YamlChunk } from '../yaml/split.ts';
import { isList, ObjectCollector } from './collector.ts';
import { type ParsedDocument, parseDocument } from './document.ts';
import { hasObjectName } from './fields.ts';
import { inferTypeFromPath } from './object-path.ts';

/** Reads one object or a list. Returns true if `value` was a Kubernetes object. */
export function readObject(
  value: JsonObject,
  source: Source,
  line: number | null,
  sink: Sink,
  options: ParseOptions,
  isListItem = false,
  form: ObjectForm = 'object',
  headerLine?: number,
): boolean {
  const collector = new ObjectCollector(source, sink, options, form);
  collector.headerLine = headerLine;
  const isRecognised = collector.addValue({ value, line }, isListItem);
  if (options.objects) reportFailures(getIncompleteItemFailures(collector), source, sink);
  return isRecognised;
}

const KIND_FIELD_PATTERN = /kind["']?: *["']?[A-Z]/;

/**
 * Reads a whole YAML file. Returns true if it contained Kubernetes objects. If `isTruncated` is true, the caller has
 * reported the truncation, so the parse errors that result from it are not reported.
 */
export async function readObjectYaml(
  raw: string,
  source: Source,
  sink: Sink,
  options: ParseOptions,
  isTruncated = false,
): Promise<boolean> {
  if (!options.objects) return false;
  const text = raw.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  const collector = new ObjectCollector(source, sink, options);
  const { isMustGatherLayout } = collector.path;
  if (!isMustGatherLayout && inferTypeFromPath(collector.path) === null && !KIND_FIELD_PATTERN.test(text)) return false;

  const failures: YamlFailure[] = [];
  for (const chunk of splitDocuments(text)) {
    const document = await parseDocument(chunk, options.limits);
    const isKubernetesDocument = isMustGatherLayout || isKubernetesYaml(chunk.text);
    const failure = isKubernetesDocument ? collectValidObjects(document, chunk, collector) : null;
    if (failure !== null) failures.push(failure);
  }
  if (endsInsideListItem(text)) sink.emit({ type: 'listing', value: { source, scope: null, isUnterminated: true } });
  if (!isTruncated) reportFailures(failures.length > 0 ? failures : getIncompleteItemFailures(collector), source, sink);
  return collector.hasEmitted;
}

const GO_TIME_PATTERN = /^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,9})? [+-]\d{4})(?: |$)/gm;

/** `date` prints a zone abbreviation, and only UTC is unambiguous. */
const UTC_DATE_PATTERN = /^[A-Z][a-z]{2} [\w :]{15,26} UTC(?: \d{4})?$/m;

/** Reads the output of `date`, or must-gather's `timestamp`, which has a line for each start and end of collection. */
export function readCollectionTime(text: string, sink: Sink): boolean {
  const times = Array.from(text.matchAll(GO_TIME_PATTERN), ([, time = '']) => parseTimestamp(time));
  const date = Date.parse(UTC_DATE_PATTERN.exec(text)?.[0] ?? '');
  if (date > 0) times.push(date * MILLISECOND);
  for (const time of times) if (time !== null) sink.emit({ type: 'collectionTime', value: time });
  return times.some((time) => time !== null);
}

/** Whether `items` is the last top-level key and its last line is unterminated, as after truncation. */
function endsInsideListItem(text: string): boolean {
  return !text.endsWith('\n') && text.match(/^\w+:/gm)?.at(-1) === 'items:';
}

/** Excludes templates, which look like objects but are not valid YAML. */
function isKubernetesYaml(text: string): boolean {
  return /(?:^|[\s{,])"?apiVersion"?:/.test(text) && !/^[^\n'"]*\{\{/m.test(text.slice(0, 2000));
}

function getIncompleteItemFailures({ incompleteItemLines }: ObjectCollector): YamlFailure[] {
  const [line] = incompleteItemLines;
  if (line === undefined) return [];
  return [
    {
      line,
      message: `skipped ${pluralize(incompleteItemLines.length, 'list item')} missing a kind, name or timestamp`,
    },
  ];
}

/** Reports one problem per file, however many of its documents are invalid. */
function reportFailures(failures: readonly YamlFailure[], { input, file }: Source, sink: Sink): void {
  const [firstFailure] = failures;
  if (firstFailure === undefined) return;
  const suffix = failures.length > 1 ? ` (and ${pluralize(failures.length - 1, 'more invalid document')})` : '';
  sink.emit({
    type: 'problem',
    value: { input, file, line: firstFailure.line, message: firstFailure.message + suffix },
  });
}

/**
 * Adds the complete objects of `document` to `collector`, and returns a failure that describes any loss. A partial
 * object is dropped: a lock truncated before its owners would appear to have none.
 */
function collectValidObjects(
  document: ParsedDocument,
  chunk: YamlChunk,
  collector: ObjectCollector,
): YamlFailure | null {
  const { value, items, failures, isTruncated: endsBeforeKind } = document;
  const isTruncated = endsBeforeKind || (collector.path.isMustGatherLayout && isUnfinished(document, chunk.text));
  const failure = failures[0] ?? (isTruncated ? createTruncationFailure(chunk) : null);
  if (items === null) {
    if (failure === null) collector.addValue(document);
    return failure && { ...failure, message: `${failure.message}; document skipped` };
  }
  const isLastItemParsed = failures.every(({ line }) => (line ?? 0) < (items.at(-1)?.line ?? 0));
  const validItems = endsBeforeKind && isLastItemParsed ? items.slice(0, -1) : items;
  collector.addList(value, validItems);
  return (
    failure && {
      ...failure,
      message: `${failure.message}; read ${pluralize(validItems.length, 'valid list item')} and skipped any others`,
    }
  );
}

/**
 * Most truncations leave valid YAML, but `oc` starts a file with `---`, ends it with a newline, and writes only lists and
 * named objects.
 */
function isUnfinished({ value }: ParsedDocument, text: string): boolean {
  if (text.startsWith('---\n') && !text.endsWith('\n')) return true;
  return value.apiVersion !== undefined && (value.kind === undefined || !(isList(value) || hasObjectName(value)));
}

function createTruncationFailure({ text, line }: YamlChunk): YamlFailure {
  return { line: line + countLines(text.trimEnd()), message: 'YAML document is truncated' };
}

/** Reads a YAML file of Kubernetes objects, buffering the whole file. */
export class ObjectYamlReader implements FormatReader {
  readonly #context: ParseContext;
  #chunks: Buffer[] = [];
  #size = 0;
  #droppedLineCount = 0;

  constructor(context: ParseContext) {
    this.#context = context;
  }

  get lineCount(): number {
    return this.#chunks.reduce((sum, chunk) => sum + countNewlines(chunk), this.#droppedLineCount);
  }

  async write(chunk: Buffer): Promise<void> {
    this.#size += chunk.length;
    this.#chunks.push(Buffer.from(chunk));
    if (this.#size <= this.#context.options.limits.yamlBytes) return;
    this.#droppedLineCount = this.lineCount;
    this.#chunks = [];
  }

  async end(): Promise<void> {
    const { source, sink, options, parseErrors } = this.#context;
    if (this.#size > options.limits.yamlBytes) return parseErrors.reportLimit(null, 'YAML file', 'yamlBytes');
    assertHeapCapacity(this.#size);
    const text = normalizeYamlSpaces(Buffer.concat(this.#chunks).toString());
    this.#chunks = [];
    await readObjectYaml(text, source, sink, options, parseErrors.isTruncated);
  }
}
