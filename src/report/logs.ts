import type { LogLevel } from '../kubernetes/log-entry.ts';
import { getLogSourceName } from '../query/logs.ts';
import type { ListedEntry, MessageGroup } from '../query/results.ts';
import { escapeJsonControls } from './json.ts';
import { parseIsoTime } from './messages/times.ts';
import { sanitize } from './sanitize.ts';
import { renderGroupSummary } from './summary.ts';
import { type Colorizer, noColor, type Style } from './terminal/style.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { getMaxWidth, padEnd, truncateMiddle } from './terminal/width.ts';
import { NO_TIME } from './time-formatter.ts';

function getLevelColorizer(level: LogLevel, style: Style): Colorizer {
  if (level === 'error' || level === 'fatal') return style.error;
  return level === 'warning' ? style.warning : noColor;
}

/** Renders a single JSON document page by page, with one entry per line. */
export function createLogJsonRenderer(totalCount: number): Renderer<ListedEntry[]> {
  let writtenCount = 0;
  return function* (entries) {
    if (writtenCount === 0) yield '{"entries": [';
    for (const entry of entries)
      yield escapeJsonControls(JSON.stringify(entry)) + (++writtenCount < totalCount ? ',' : '');
    if (writtenCount === totalCount) yield ']}';
  };
}

/** Omits the container name if the pod name starts with it. */
function formatSourceLabel(entry: ListedEntry): string {
  const { pod, container, node } = entry;
  if (pod === null) return [container && node, getLogSourceName(entry)].filter(Boolean).join('/');
  return container === null || pod.startsWith(`${container}-`) ? pod : `${pod}/${container}`;
}

/** Lines are neither truncated nor wrapped, so that they can be copied verbatim. */
export function renderLogEntries({ width, style, clock }: Terminal): Renderer<ListedEntry[]> {
  let previousDate = '';
  let labelWidth = 0;
  return function* (entries) {
    const labels = entries.map((entry) => sanitize(formatSourceLabel(entry)));
    labelWidth = Math.min(Math.max(labelWidth, getMaxWidth(labels)), Math.floor(width / 4));
    const labelCache = new Map<string, string>();
    for (const [index, entry] of entries.entries()) {
      const time = entry.time === null ? null : parseIsoTime(entry.time);
      const date = time === null ? NO_TIME : `${clock.formatDate(time)} ${clock.zone}`;
      if (date !== previousDate) yield style.dim(date);
      previousDate = date;
      const fullLabel = labels[index] ?? '';
      const label = labelCache.getOrInsertComputed(fullLabel, () =>
        style.getActorColorizer(getLogSourceName(entry))(padEnd(truncateMiddle(fullLabel, labelWidth), labelWidth)),
      );
      const colorize = getLevelColorizer(entry.level, style);
      let timestamp = time === null ? `line ${entry.line}`.padEnd(clock.formatTime(0).length) : clock.formatTime(time);
      for (const line of entry.original.split('\n')) {
        yield `${style.dim(timestamp)}  ${label}  ${colorize(sanitize(line.replaceAll('\t', '    ')))}`;
        timestamp = ' '.repeat(timestamp.length);
      }
    }
  };
}

interface LogSummary {
  /** `entries` and `patterns` count all matches, regardless of the limit. */
  entries: number;
  patterns: number;
  groups: MessageGroup[];
}

export function renderLogSummary(terminal: Terminal): Renderer<LogSummary> {
  return ({ entries, patterns, groups }) => {
    const rows = groups.map((group) => ({
      ...group,
      label: group.level,
      colorize: getLevelColorizer(group.level, terminal.style),
      subjects: group.writers,
    }));
    return renderGroupSummary(rows, { total: entries, patterns, noun: ['entry', 'entries'] }, terminal);
  };
}
