/** Renders groups of similar messages, for `logs --summary` and `events --summary`. */
import { formatCount, formatList, pluralize } from '../util/format-text.ts';
import { parseIsoTime } from './messages/times.ts';
import { sanitize } from './sanitize.ts';
import type { Colorizer } from './terminal/style.ts';
import type { Terminal } from './terminal/terminal.ts';
import { getMaxWidth, truncateEnd, wrapWithHangingIndent } from './terminal/width.ts';
import { NO_TIME } from './time-formatter.ts';

const MAX_PATTERN_LINE_COUNT = 3;

interface Group {
  count: number;
  label: string;
  colorize: Colorizer;
  pattern: string;
  firstSeen: string | null;
  lastSeen: string | null;
  /** The sources of the log entries, or the objects of the Events. */
  subjects: string[];
}

export function* renderGroupSummary(
  groups: readonly Group[],
  { total, patterns, noun }: { total: number; patterns: number; noun: [singular: string, plural: string] },
  { width, style, clock }: Terminal,
): Generator<string> {
  if (groups.length === 0) return;
  const countWidth = getMaxWidth(groups.map(({ count }) => formatCount(count)));
  const labelWidth = getMaxWidth(groups.map(({ label }) => sanitize(label)));
  const indent = ' '.repeat(countWidth + labelWidth + 4);
  for (const { count, label, colorize, pattern, firstSeen, lastSeen, subjects } of groups) {
    const prefix = `${style.bold(formatCount(count).padStart(countWidth))}  ${colorize(sanitize(label).padEnd(labelWidth))}  `;
    const text = truncateEnd(sanitize(pattern), (width - indent.length) * MAX_PATTERN_LINE_COUNT);
    yield* wrapWithHangingIndent(prefix, text, width);
    const timeRange =
      firstSeen === null || lastSeen === null
        ? NO_TIME
        : clock.formatRange(parseIsoTime(firstSeen), parseIsoTime(lastSeen), 'second');
    yield* wrapWithHangingIndent(indent, sanitize(`${timeRange}, ${formatList(subjects, 1)}`), width, style.dim);
  }
  const limitHint = patterns > groups.length ? '; --limit 0 shows them all' : '';
  yield '';
  yield style.dim(`${pluralize(total, ...noun)} in ${pluralize(patterns, 'group')}${limitHint}`);
}
