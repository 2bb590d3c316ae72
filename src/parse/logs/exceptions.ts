/** Exceptions and their traces, as Python, Java, .NET and Node.js print them. */

const PYTHON_TRACEBACK_PATTERN = /Traceback \(most recent call last\):/.source;
/** `ValueError: …`, `a.b.ApiException: …`, or a qualified class alone. */
const EXCEPTION_LINE_PATTERN =
  /(?:Exception in thread "[^"\n]{0,200}" |Unhandled exception\. |Caused by: )?(?:(?:[\w$]{1,80}\.){0,12}[\w$]{1,80}(?:Exception|Error|Throwable)(?:\$\w+)?(?::|\(|$))/
    .source;
const FRAME_PATTERN = /\s+(?:at \S|File "|\.\.\. \d+ (?:more|common frames))/.source;
/** Matches the response details that the Kubernetes clients for Python and Java print below their exception. */
const RESPONSE_FIELD_PATTERN = /(?:Reason|HTTP response (?:code|headers|body)): /.source;
const PYTHON_CHAIN_PATTERN = /During handling of the above exception|The above exception was the direct cause/.source;

const EXCEPTION_START_PATTERN = new RegExp(`^(?:${PYTHON_TRACEBACK_PATTERN}|${EXCEPTION_LINE_PATTERN})`);
/** MySQL's JDBC driver puts a paragraph about the last packet in its message. */
const TRACE_CONTINUATION_PATTERN = new RegExp(
  `^(?:${FRAME_PATTERN}|Caused by: |The last packet |${PYTHON_CHAIN_PATTERN})`,
);
const RESPONSE_LINE_PATTERN = new RegExp(`^${RESPONSE_FIELD_PATTERN}`);
const EMBEDDED_EXCEPTION_PATTERN = new RegExp(
  `(?:^|\\n)(?:${PYTHON_TRACEBACK_PATTERN}|${EXCEPTION_LINE_PATTERN})|${PYTHON_TRACEBACK_PATTERN}`,
  'm',
);
const IGNORED_LINE_PATTERN = new RegExp(
  `^(?:\\s|$|${PYTHON_TRACEBACK_PATTERN}|${PYTHON_CHAIN_PATTERN}|HTTP response headers: )`,
);

export function isExceptionStart(line: string): boolean {
  return EXCEPTION_START_PATTERN.test(line);
}

/** A state machine over an entry's lines that detects where an exception ends. */
export class ExceptionTrace {
  /** Python prints the frames first, and its exception is the first line after them that is not indented. */
  #state: 'none' | 'frames' | 'thrown' | 'chained' = 'none';

  get isOpen(): boolean {
    return this.#state !== 'none';
  }

  /** `mayOpen` is true if an exception could belong to the entry read so far. */
  isContinuedBy(line: string, mayOpen: boolean): boolean {
    if (this.#state === 'frames') return true;
    if (TRACE_CONTINUATION_PATTERN.test(line)) return this.isOpen || mayOpen;
    if (this.#state === 'thrown') return RESPONSE_LINE_PATTERN.test(line);
    return (this.#state === 'chained' || mayOpen) && EXCEPTION_START_PATTERN.test(line);
  }

  addLine(line: string): void {
    if (line.endsWith('(most recent call last):')) this.#state = 'frames';
    else if (this.#state === 'frames') this.#state = /^\s/.test(line) ? 'frames' : 'thrown';
    else if (this.isOpen && /^(?:During handling|The above exception)/.test(line)) this.#state = 'chained';
    else if (this.#state === 'none' && EXCEPTION_START_PATTERN.test(line)) this.#state = 'thrown';
  }
}

/** Splits `message` into its text and the exception after it, without stack frames. Null if it has no exception. */
export function splitException(message: string): { message: string; error: string | null } | null {
  const start = message.search(EMBEDDED_EXCEPTION_PATTERN);
  const exceptionText = start === -1 ? '' : stripStackFrames(message.slice(start));
  if (exceptionText === '') return null;
  const prefix = message.slice(0, start).trimEnd().replace(/:$/, '');
  return prefix === '' ? { message: exceptionText, error: null } : { message: prefix, error: exceptionText };
}

export function stripStackFrames(trace: string): string {
  const lines = trace.split('\n');
  return lines.filter((line) => !IGNORED_LINE_PATTERN.test(line)).join(' ');
}
