import { formatObjectReference } from '../kubernetes/object.ts';
import type { EventGroup, ListedEvent } from '../query/results.ts';
import { formatCount } from '../util/format-text.ts';
import { parseIsoTime } from './messages/times.ts';
import { collapseWhitespace, sanitize } from './sanitize.ts';
import { renderGroupSummary } from './summary.ts';
import { noColor } from './terminal/style.ts';
import { type Column, renderTable } from './terminal/table.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { truncateEnd } from './terminal/width.ts';

/** Below this terminal width, the message is printed on a separate line. */
const MIN_INLINE_MESSAGE_WIDTH = 200;

export function renderEvents(terminal: Terminal): Renderer<{ events: ListedEvent[] }> {
  const { clock, style, width } = terminal;
  const getColorizer = ({ type }: ListedEvent) => (type === 'Warning' ? style.warning : noColor);
  const columns: Column<ListedEvent>[] = [
    {
      heading: `last seen (${clock.zone})`,
      text: ({ lastSeen }) => (lastSeen === null ? '-' : clock.formatDateTime(parseIsoTime(lastSeen))),
      getColorizer: () => style.dim,
    },
    { heading: 'count', text: ({ count }) => formatCount(count), align: 'right' },
    { heading: 'type', text: ({ type }) => type, getColorizer },
    { heading: 'reason', text: ({ reason }) => reason, getColorizer, overflow: 'cut-end' },
    { heading: 'object', text: ({ object }) => formatObjectReference(object), overflow: 'cut-middle' },
  ];
  const formatMessage = ({ message }: ListedEvent) => collapseWhitespace(message);
  const isNarrow = width < MIN_INLINE_MESSAGE_WIDTH;
  if (!isNarrow) columns.push({ heading: 'message', text: formatMessage, overflow: 'cut-end' });
  const renderMessageLine = (event: ListedEvent) =>
    isNarrow ? [`    ${truncateEnd(sanitize(formatMessage(event)), width - 4)}`] : [];
  return ({ events }) => (events.length === 0 ? [] : renderTable(columns, events, terminal, renderMessageLine));
}

export function renderEventSummary(
  terminal: Terminal,
): Renderer<{ events: number; patterns: number; groups: EventGroup[] }> {
  return ({ events, patterns, groups }) => {
    const rows = groups.map((group) => ({
      ...group,
      label: group.type,
      colorize: group.type === 'Warning' ? terminal.style.warning : noColor,
      pattern: `${group.reason}: ${collapseWhitespace(group.pattern)}`,
      subjects: group.objects,
    }));
    return renderGroupSummary(rows, { total: events, patterns, noun: ['Event', 'Events'] }, terminal);
  };
}
