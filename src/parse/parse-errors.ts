import { LIMIT_FLAGS, type Limits } from '../kubernetes/limits.ts';
import type { Problem, Source } from '../kubernetes/source.ts';
import { formatBytes, formatCount, pluralize } from '../util/format-text.ts';
import type { Sink } from './sink.ts';

const LIMIT_FORMATTERS = {
  lineBytes: formatBytes,
  yamlBytes: formatBytes,
  jsonDepth: (count: number) => pluralize(count, 'level'),
  yamlAliases: (count: number) => pluralize(count, 'value'),
};
export type LimitName = keyof typeof LIMIT_FORMATTERS;

const MAX_LISTED_ERROR_COUNT = 20;
const NUL_BYTE_RUN_MESSAGE = 'file is corrupt: NUL bytes overwrite part of the text';

/** Collects one file's parse errors: each cause once, and at most `MAX_LISTED_ERROR_COUNT` individually. */
export class ParseErrorLog {
  /** True if the input ended early. Later errors result from that and are not reported. */
  isTruncated = false;
  readonly #limits: Limits;
  readonly #errors: Omit<Problem, 'input' | 'file'>[] = [];
  #omittedCount = 0;
  #firstOmittedLine: number | null = null;
  #lastOmittedLine: number | null = null;
  #lastReportedLine: number | null = null;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get isEmpty(): boolean {
    return this.#errors.length === 0;
  }

  get hasOnlyNulByteRuns(): boolean {
    return !this.isEmpty && this.#errors.every(({ message }) => message === NUL_BYTE_RUN_MESSAGE);
  }

  /** Reports at most one error per line, so that the line that a NUL byte run split causes no further errors. */
  report(line: number | null, message: string): void {
    if (this.isTruncated || (line !== null && line === this.#lastReportedLine)) return;
    this.#lastReportedLine = line;
    if (this.#errors.length < MAX_LISTED_ERROR_COUNT) {
      this.#errors.push({ line, message });
      return;
    }
    this.#omittedCount++;
    this.#firstOmittedLine ??= line;
    this.#lastOmittedLine = line ?? this.#lastOmittedLine;
  }

  reportNulByteRun(line: number): void {
    this.report(line, NUL_BYTE_RUN_MESSAGE);
  }

  reportLimit(line: number | null, subject: string, limit: LimitName, outcome = `${subject} skipped`): void {
    this.report(line, `${formatLimitError(subject, limit, this.#limits)}; ${outcome}`);
  }

  reportTruncation(cause: string, lineCount: number): void {
    const message = `${cause}; ${formatReadCount(lineCount, 'line')}`;
    this.#errors.push({ line: lineCount + 1, message, kind: 'incomplete-archive' });
    this.isTruncated = true;
  }

  /** For a stream that fails after the parser has stopped reading it, so that no line number applies. */
  reportUnparsedTruncation(cause: string): void {
    this.#errors.push({ line: null, message: cause, kind: 'incomplete-archive' });
  }

  sendTo(sink: Sink, { input, file }: Source): void {
    for (const problem of this.#errors) sink.emit({ type: 'problem', value: { input, file, ...problem } });
    if (this.#omittedCount === 0) return;
    const rangeSuffix = this.#lastOmittedLine === null ? '' : `, up to line ${formatCount(this.#lastOmittedLine)}`;
    const message = `${pluralize(this.#omittedCount, 'more parse error')}${rangeSuffix}; affected records skipped`;
    sink.emit({ type: 'problem', value: { input, file, line: this.#firstOmittedLine, message } });
  }
}

/** Returns, for example, `line exceeds the limit of 64 MiB (raise it with --max-line-size)`. */
export function formatLimitError(subject: string, limit: LimitName, limits: Limits): string {
  return `${subject} exceeds the limit of ${LIMIT_FORMATTERS[limit](limits[limit])} (raise it with ${LIMIT_FLAGS[limit]})`;
}

/** Formats `count` as `4,409 lines were read`. */
export function formatReadCount(count: number, noun: string): string {
  if (count === 0) return `no complete ${noun} was read`;
  return `${pluralize(count, noun)} ${count === 1 ? 'was' : 'were'} read`;
}
