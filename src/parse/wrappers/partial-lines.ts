import type { Source } from '../../kubernetes/source.ts';
import { MINUTE, parseTimestamp } from '../../util/time.ts';
import type { ParseContext } from '../context.ts';
import type { Line } from '../line.ts';
import type { LinePart } from './prefixes.ts';

interface PendingLine {
  line: Line;
  isRejected: boolean;
}

/** Container runtimes split a line at their buffer size, which is at least this many characters. */
const MIN_SPLIT_LENGTH = 2048;
const KUBELET_TIMESTAMP = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) /g;

/**
 * With `--timestamps`, the kubelet writes a timestamp before each partial record of a long line, even inside a word.
 * Such a timestamp is not earlier than `line.timestamp`, unlike one that the program quotes.
 */
export function removeInnerTimestamps(line: Line): Line {
  const { text, timestamp: lineTimestamp } = line;
  if (lineTimestamp === null || text.length < MIN_SPLIT_LENGTH) return line;
  const joined = text.replace(KUBELET_TIMESTAMP, (timestamp: string, offset: number) => {
    const delay = (parseTimestamp(timestamp.trimEnd()) ?? -Infinity) - lineTimestamp.time;
    return delay <= MINUTE && (delay > 0 || (delay === 0 && offset >= MIN_SPLIT_LENGTH)) ? '' : timestamp;
  });
  return joined.length === text.length
    ? line
    : { ...line, text: joined, hasNoKeyword: false, hasNoSignal: false, repeatId: -1 };
}

/** Joins the parts into which a container runtime splits a long line. Parts of other streams may be interleaved. */
export class PartialLineJoiner {
  readonly #context: ParseContext;
  readonly #bySource = new Map<Source, Map<string, PendingLine>>();

  constructor(context: ParseContext) {
    this.#context = context;
  }

  /** True if the part is a complete line by itself. */
  isCompleteLine({ source, stream, isPartial }: LinePart): boolean {
    return stream === null || (!isPartial && this.#bySource.get(source)?.has(stream) !== true);
  }

  /** Returns the line that `part` completes, or null. */
  join(part: LinePart): Line | null {
    if (part.stream === null) return removeInnerTimestamps(part);
    if (this.isCompleteLine(part)) return part;
    const streams = this.#bySource.getOrInsertComputed(part.source, () => new Map<string, PendingLine>());
    const pendingLine = streams.getOrInsert(part.stream, { line: { ...part, text: '' }, isRejected: false });
    this.#append(pendingLine, part.text);
    if (part.isPartial) return null;
    streams.delete(part.stream);
    return pendingLine.isRejected ? null : pendingLine.line;
  }

  /** Yields the lines whose last part is missing. */
  *getPendingLines(): Iterable<Line> {
    for (const streams of this.#bySource.values()) {
      for (const { line, isRejected } of streams.values()) if (!isRejected) yield line;
    }
  }

  #append(pendingLine: PendingLine, text: string): void {
    const { options, parseErrors } = this.#context;
    if (pendingLine.isRejected) return;
    pendingLine.line.text += text;
    if (pendingLine.line.text.length <= options.limits.lineBytes) return;
    parseErrors.reportLimit(pendingLine.line.lineNumber, 'line', 'lineBytes');
    pendingLine.line.text = '';
    pendingLine.isRejected = true;
  }
}
