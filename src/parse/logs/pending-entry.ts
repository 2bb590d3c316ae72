import { detachString } from '../../util/json.ts';
import { DAY, MILLISECOND, type Micros, SECOND } from '../../util/time.ts';
import type { Line, ParsedTimestamp } from '../line.ts';
import { computeWrapperLag } from './clock.ts';
import { ExceptionTrace, splitException } from './exceptions.ts';
import type { LogHeader, Payload } from './payload.ts';

/** Lines past this many characters are counted but not stored. A dump of a thousand goroutines fits. */
const MAX_ENTRY_LENGTH = 1024 * 1024;

/** The lines of one write reach the container runtime within this time of each other. */
export const MAX_WRITE_GAP = 20 * MILLISECOND;
/** A goroutine dump takes several writes, up to this far apart. */
export const MAX_DUMP_GAP = 5 * SECOND;

/** Match lines that can only continue an entry. */
const CONTINUATION_PATTERNS = [
  // A frame's file, a line of a diff, and a multi-line value with its end.
  /[-+ \u00a0]{0,2}\t| >(?: |$)/,
  // A frame's function: with its arguments as the runtime prints it, and without as zap does.
  /(?:panic|[\w/-]+\.[\w./%*()[\]-]+)\([^()]*\)$/,
  /[\w-]+\.[\w.-]+\/[\w./%*()[\]-]+$|(?:main|runtime)\.\S+$/,
  /created by \S+\.|\[signal |Trace\[\d+\]: /,
];
const CONTINUATION_PATTERN = new RegExp(`^(?:${CONTINUATION_PATTERNS.map(({ source }) => source).join('|')})`);
/** These may also follow a blank line. */
const PARAGRAPH_START_PATTERN = /^(?:goroutine \d+ .*:$|runtime stack:$|object[.[]\S*:$)/;
const QUALIFIED_NAME_PATTERN = /^[a-z]\w*\.\w/;
const MAX_FRAME_LENGTH = 1000;
/** Matches a first line that implies a continuation. `NESTED_LINE_PATTERN` matches the lines that may follow it. */
const OPEN_ENDED_PATTERN = /[{[(:] ?$| diff: /;
const NESTED_LINE_PATTERN = /^(?:[\s}\])]|[-+*] |\.\.\.$)/;

/** A PEM block is one entry, so that it is masked as a whole. */
const PEM_START = /-----BEGIN [A-Z\d ]{1,40}-----\s*$/;
const PEM_LINE = /^\s*(?:[A-Za-z\d+/=]+\s*$|(?:Proc-Type|DEK-Info): |-----END )/;

/** Matches the text with which operators introduce the last lines of a failed pod's log, quoted with raw newlines. */
const POD_LOG_QUOTE_PATTERN =
  /installer(?: pod failed)?: |is terminated: |[Tt]erminat(?:ed|ion)[ _]?[Mm]essage|Degraded: |LastFailedRevision|[Ll]ogs?(?: tail)?: ?$/m;

/** A log entry that may still receive continuation lines. */
export class PendingLogEntry {
  readonly header: LogHeader;
  readonly firstLine: Line;
  timestamp: ParsedTimestamp;
  /** True if none of its lines has a keyword. */
  hasNoKeyword: boolean;
  #text: string;
  #lastWrapperTimestamp: ParsedTimestamp | null;
  #blankLineCount = 0;
  #isAfterUnrelatedText = false;
  #hasQuotePrefix = false;
  /** Undefined while the entry has only its first line. */
  #isInPemBlock: boolean | undefined;
  /** Created lazily for the second line, which most entries do not have. */
  #trace: ExceptionTrace | null = null;

  constructor(header: LogHeader, firstLine: Line, timestamp: ParsedTimestamp) {
    this.header = header;
    this.firstLine = firstLine;
    this.timestamp = timestamp;
    this.hasNoKeyword = firstLine.hasNoKeyword === true;
    this.#text = firstLine.text;
    this.#lastWrapperTimestamp = firstLine.timestamp;
  }

  get text(): string {
    return this.#text;
  }

  /** True if no other line has been seen since this entry's last line. */
  get isAdjacent(): boolean {
    return this.#blankLineCount === 0 && !this.#isAfterUnrelatedText;
  }

  parse(): Payload {
    // Detach the text, so that a retained entry does not keep its whole input block alive.
    const payload = this.header.parse(detachString(this.#text));
    return this.#trace?.isOpen && payload.error === null ? { ...payload, ...splitException(payload.message) } : payload;
  }

  append({ text, timestamp, hasNoKeyword }: Line): void {
    this.hasNoKeyword &&= hasNoKeyword === true;
    this.#isInPemBlock = PEM_START.test(text) || (this.#hasOpenPemBlock() && !text.includes('-----END '));
    this.#getExceptionTrace().addLine(text);
    if (this.#text.length < MAX_ENTRY_LENGTH) {
      this.#text += this.#blankLineCount === 0 ? `\n${text}` : `\n\n${text}`;
      if (this.#text.length >= MAX_ENTRY_LENGTH) this.#text += '\n…';
    }
    this.#lastWrapperTimestamp = timestamp;
    this.#blankLineCount = 0;
    this.#isAfterUnrelatedText = false;
  }

  /** Records a line that belongs to no entry, since it separates this entry from what follows. */
  skipLine(line: Line): void {
    if (line.text.trim() === '') this.#blankLineCount++;
    else this.#isAfterUnrelatedText = true;
  }

  /** True if `line`, which has no header, continues this entry. */
  isContinuedBy(line: Line): boolean {
    const text = line.text.slice(0, MAX_FRAME_LENGTH);
    if (PEM_LINE.test(text) && this.#hasOpenPemBlock()) return true;
    if (text.trim() !== '' && this.#continuesException(text, line)) return true;
    if (line.timestamp !== null) {
      if (this.header.level === 'fatal' && this.#isWithinGap(line, MAX_DUMP_GAP)) return true;
      if (this.header.timestamp !== null && this.#isWithinGap(line, MAX_WRITE_GAP)) return true;
      if (!this.#isWithinGap(line, SECOND)) return false;
      return /^\s/.test(text) || CONTINUATION_PATTERN.test(text) || PARAGRAPH_START_PATTERN.test(text);
    }
    if (this.#isAfterUnrelatedText || text.trim() === '') return false;
    if (PARAGRAPH_START_PATTERN.test(text)) return true;
    if (this.#blankLineCount > 0) return false;
    const isOpenEnded = () =>
      this.#text.length > this.firstLine.text.length || OPEN_ENDED_PATTERN.test(this.firstLine.text);
    return CONTINUATION_PATTERN.test(text) || (NESTED_LINE_PATTERN.test(text) && isOpenEnded());
  }

  /** True if `line` has a header but is another process's output, with an earlier timestamp, quoted by this entry. */
  isQuotedLine(header: LogHeader, line: Line): boolean {
    const [entryTimestamp, lineTimestamp] = [this.header.timestamp, header.timestamp];
    if (entryTimestamp === null || (line.timestamp !== null && !this.#isWithinGap(line, MAX_WRITE_GAP))) return false;
    if (lineTimestamp === null) return !this.#isAfterUnrelatedText && this.#introducesQuote();
    if (entryTimestamp.clock !== lineTimestamp.clock) {
      const isOld =
        line.timestamp !== null &&
        Math.abs(computeWrapperLag(lineTimestamp, line.timestamp)) > lineTimestamp.precision + SECOND;
      return isOld && this.#introducesQuote();
    }
    // Goroutines take their timestamp before they queue to write, and a year rollover moves a klog date back by months.
    const age = entryTimestamp.time - lineTimestamp.time - lineTimestamp.precision;
    if (age < MAX_WRITE_GAP || age > 180 * DAY) return false;
    // Without a wrapper, lines are often pasted out of order.
    return (line.timestamp !== null && age > SECOND) || this.#introducesQuote();
  }

  #hasOpenPemBlock(): boolean {
    return this.#isInPemBlock ?? PEM_START.test(this.firstLine.text);
  }

  #continuesException(text: string, line: Line): boolean {
    if (this.#isAfterUnrelatedText || (line.timestamp !== null && !this.#isWithinGap(line, SECOND))) return false;
    const isErrorOrWarning = this.header.level === 'error' || this.header.level === 'warning';
    // Spring Boot prints a blank line between a message and its exception, whose class is always qualified.
    const isAttached = this.#blankLineCount === 0 || (this.#blankLineCount === 1 && QUALIFIED_NAME_PATTERN.test(text));
    return this.#getExceptionTrace().isContinuedBy(text, isErrorOrWarning && isAttached);
  }

  #getExceptionTrace(): ExceptionTrace {
    if (this.#trace === null) {
      this.#trace = new ExceptionTrace();
      this.#trace.addLine(this.firstLine.text);
    }
    return this.#trace;
  }

  #introducesQuote(): boolean {
    this.#hasQuotePrefix ||= POD_LOG_QUOTE_PATTERN.test(this.#text);
    return this.#hasQuotePrefix;
  }

  #isWithinGap({ timestamp }: Line, maxGap: Micros): boolean {
    const last = this.#lastWrapperTimestamp;
    return timestamp !== null && last !== null && Math.abs(timestamp.time - last.time) <= maxGap;
  }
}
