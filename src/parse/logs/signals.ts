import { classifyLogLine, findKeyword } from '../../kubernetes/failure-messages.ts';
import type { LogEntry, LogSignal } from '../../kubernetes/log-entry.ts';
import { memoize } from '../../util/collections.ts';
import { detachString } from '../../util/json.ts';
import type { Line, ParsedTimestamp } from '../line.ts';
import { getDefaultHeader, parseLogHeader } from './formats/index.ts';
import { formatFullMessage, type LogHeader } from './payload.ts';

/** Past this many signals of one source, new addresses and paths are counted by type only. */
const MAX_SIGNAL_COUNT = 100;
const MAX_MESSAGE_LENGTH = 1000;
const MAX_CACHED_LENGTH = 4000;

/** Logs repeat lines apart from their timestamps, and a lookup is cheaper than the search for keywords. */
const classifyText = memoize(classifyLogLine, 500);

interface Occurrence {
  line: Line;
  timestamp: ParsedTimestamp;
}

interface SignalGroup extends Omit<LogSignal, 'source' | 'first' | 'last' | 'spanEntryCount' | 'laterEntryCount'> {
  first: LogEntry;
  last: Occurrence;
  firstIndex: number;
  lastIndex: number;
}

/** Aggregates the lines of one source that `classifyLogLine` recognizes, independently of the log's format. */
export class SignalAggregator {
  readonly #groups = new Map<string, SignalGroup>();
  #previous: SignalGroup | null = null;

  /** `entryIndex` is equal for the lines of one stack trace, which counts once. */
  add(line: Line, header: LogHeader, timestamp: ParsedTimestamp, entryIndex: number): void {
    const text = line.text.slice(header.timestampEnd);
    const cached = text.length > MAX_CACHED_LENGTH ? classifyLogLine(text) : classifyText(detachString(text));
    if (cached === undefined) return;
    const classification = { ...cached };
    // A `Caused by:` line omits the driver and the address that the enclosing exception names.
    if (this.#previous?.lastIndex === entryIndex && /^(?:connection|name|resolver)-/.test(classification.type)) {
      classification.isDatabase ||= this.#previous.isDatabase;
      classification.address ??= this.#previous.address;
    }
    const { type, address, port, path, isDatabase } = classification;
    const key = `${type} ${isDatabase} ${address?.host} ${address?.port} ${port} ${path}`;
    const isOverflow = this.#groups.size >= MAX_SIGNAL_COUNT && !this.#groups.has(key);
    const last = { line, timestamp };
    const group = this.#groups.getOrInsertComputed(isOverflow ? type : key, () => ({
      ...structuredClone(classification),
      ...(isOverflow && { address: null, port: null, path: null }),
      count: 0,
      first: toLogEntry(last),
      last,
      firstIndex: entryIndex,
      lastIndex: -1,
    }));
    this.#previous = group;
    if (group.lastIndex === entryIndex) return;
    group.lastIndex = entryIndex;
    group.count++;
    group.last = last;
  }

  listSignals(endIndex: number): LogSignal[] {
    return Array.from(this.#groups.values(), ({ firstIndex, lastIndex, last, ...group }) => ({
      ...group,
      source: last.line.source,
      last: toLogEntry(last),
      spanEntryCount: lastIndex - firstIndex,
      laterEntryCount: endIndex - lastIndex,
    }));
  }
}

function toLogEntry({ line: { source, lineNumber, text }, timestamp }: Occurrence): LogEntry {
  const header = parseLogHeader(text) ?? getDefaultHeader(text);
  const parsedMessage = formatFullMessage(header.parse(text));
  // The keyword may be in a structured field other than the message and the error.
  const fullMessage = findKeyword(parsedMessage) < 0 ? text : parsedMessage;
  const start = Math.max(0, findKeyword(fullMessage) - MAX_MESSAGE_LENGTH / 2);
  const message = detachString(
    fullMessage.length > MAX_MESSAGE_LENGTH
      ? `${start > 0 ? '…' : ''}${fullMessage.slice(start, start + MAX_MESSAGE_LENGTH)}`
      : fullMessage.trim(),
  );
  const { time, precision, clock } = timestamp;
  const { level } = header;
  return {
    source,
    line: lineNumber,
    time,
    precision,
    clock,
    level,
    message,
    text: null,
    classification: null,
    extra: false,
  };
}
