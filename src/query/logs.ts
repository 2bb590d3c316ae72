import type { Filters } from '../filter/findings.ts';
import { getEntryText, type LogFilter } from '../filter/logs.ts';
import { LOG_LEVELS, type LogEntry } from '../kubernetes/log-entry.ts';
import { collectSources, type Source } from '../kubernetes/source.ts';
import { getLast, memoize } from '../util/collections.ts';
import { truncateText } from '../util/format-text.ts';
import { checkHeap } from '../util/heap.ts';
import { hasDate, toIsoOrNull } from '../util/time.ts';
import { toMessagePattern } from './message-pattern.ts';
import type { ListedEntry, MessageGroup } from './results.ts';

export type LogQuery = Filters & Omit<LogFilter, 'period'>;

export function toListedEntry(entry: LogEntry): ListedEntry {
  const { time, level, message, line } = entry;
  const { namespace, pod, container, node, previous, input, file } = entry.source;
  const original = getEntryText(entry);
  return {
    time: toIsoOrNull(time),
    level,
    namespace,
    pod,
    container,
    node,
    previous,
    message,
    original,
    input,
    file,
    line,
  };
}

export function getLogSourceName({ pod, container, file }: Pick<Source, 'pod' | 'container' | 'file'>): string {
  return pod ?? container ?? file.slice(file.lastIndexOf('/') + 1);
}

const MAX_EXAMPLE_LENGTH = 2000;

/** Groups the time-ordered `entries`, most frequent first. Masking comes first, as patterns could split a secret. */
export function summarizeLogs(
  entries: readonly LogEntry[],
  maskSecrets: (text: string) => string = (text) => text,
): MessageGroup[] {
  const getPattern = memoize(toMessagePattern, 50_000);
  const groups = Map.groupBy(entries, (entry) => {
    checkHeap();
    return `${entry.level} ${getPattern(entry.message || getEntryText(entry))}`;
  });
  return Array.from(groups.values(), (groupEntries) => {
    checkHeap();
    const [first] = groupEntries;
    const example = first.message || getEntryText(first);
    const hasVariants = groupEntries.some(({ message }) => message !== first.message);
    return {
      count: groupEntries.length,
      level: first.level,
      firstSeen: toIsoOrNull(groupEntries.find(hasDate)?.time),
      lastSeen: toIsoOrNull(getLast(groupEntries).time),
      pattern: hasVariants
        ? toMessagePattern(maskSecrets(example))
        : truncateText(example.split('\n', 1).join(), MAX_EXAMPLE_LENGTH),
      example: truncateText(example, MAX_EXAMPLE_LENGTH),
      file: first.source.file,
      line: first.line,
      writers: [...new Set(Array.from(collectSources(groupEntries), getLogSourceName))],
    };
  }).sort((a, b) => b.count - a.count || LOG_LEVELS.indexOf(b.level) - LOG_LEVELS.indexOf(a.level));
}
