import type { Top, TopRow } from '../query/results.ts';
import type { Dimension } from '../query/top-options.ts';
import { formatCount, pluralize } from '../util/format-text.ts';
import { formatCsvLine } from './csv.ts';
import { escapeJsonControls } from './json.ts';
import { formatMs, parseIsoTime } from './messages/times.ts';
import { sanitize } from './sanitize.ts';
import { noColor, type Style } from './terminal/style.ts';
import { type Column, renderTable } from './terminal/table.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { getDisplayWidth, wrapText } from './terminal/width.ts';

const METRIC_FIELDS = ['count', 'share', 'perSecond', 'errors', 'errorRate', 'p50Ms', 'p99Ms'] as const;

export const renderTopCsv: Renderer<Top> = ({ by, rows }) => {
  const fields = [...by, ...METRIC_FIELDS];
  return [formatCsvLine(fields), ...rows.map((row) => formatCsvLine(fields.map((field) => row[field])))];
};

/** Yields one row per line, since a million rows would not fit in one string. */
export function* renderTopJson({ rows, ...totals }: Top): Generator<string> {
  yield `${escapeJsonControls(JSON.stringify(totals)).slice(0, -1)},"rows":[`;
  for (const [index, row] of rows.entries())
    yield escapeJsonControls(JSON.stringify(row)) + (index + 1 < rows.length ? ',' : '');
  yield ']}';
}

/** Names are never truncated, since users copy them. Those too wide to fit beside the metrics go above them. */
export function renderTop(terminal: Terminal): Renderer<Top> {
  return (top) => {
    if (top.rows.length === 0) return [];
    const table =
      renderSideBySide(top, terminal, 1) ?? renderSideBySide(top, terminal, 2) ?? renderStacked(top, terminal);
    return [...table, '', ...wrapText(formatFooter(top, terminal), terminal.width).map(terminal.style.dim)];
  };
}

/** Returns null if the table is wider than the terminal. A larger `bucketsPerBar` shortens the sparkline. */
function renderSideBySide({ by, rows }: Top, terminal: Terminal, bucketsPerBar: number): string[] | null {
  const { style, width } = terminal;
  const keyColumns = by.map(
    (dimension): Column<TopRow> => ({
      heading: dimension,
      text: (row) => formatKey(row, dimension),
      getColorizer: (row) => getKeyColorizer(row, dimension, style),
    }),
  );
  const lines = renderTable([...keyColumns, ...createMetricColumns(style, bucketsPerBar)], rows, terminal);
  return lines.every((line) => getDisplayWidth(line) <= width) ? lines : null;
}

function renderStacked({ by, rows }: Top, terminal: Terminal): string[] {
  const { style } = terminal;
  const indent: Column<TopRow> = { heading: '', text: () => '' };
  const [heading = '', ...metricLines] = renderTable([indent, ...createMetricColumns(style, 1)], rows, terminal);
  const renderNames = (row: TopRow) => {
    const names = by.map((key) => getKeyColorizer(row, key, style)(sanitize(formatKey(row, key))));
    return getDisplayWidth(names.join('  ')) <= terminal.width ? [names.join('  ')] : names;
  };
  return [
    style.dim(by.join('  ')),
    heading,
    ...rows.flatMap((row, index) => [...renderNames(row), metricLines[index] ?? '']),
  ];
}

function formatKey(row: TopRow, dimension: Dimension): string {
  return String(row[dimension] || '-');
}

function getKeyColorizer(row: TopRow, dimension: Dimension, style: Style) {
  return dimension === 'user' || dimension === 'pod' ? style.getActorColorizer(formatKey(row, dimension)) : noColor;
}

/** At or above this rate, errors exceed the conflicts and 404s of normal operation. */
const HIGH_ERROR_RATE = 0.1;

function createMetricColumns(style: Style, bucketsPerBar: number): Column<TopRow>[] {
  const formatLatency = (milliseconds: number | null) => (milliseconds === null ? '-' : formatMs(milliseconds));
  return [
    { heading: 'count', text: ({ count }) => formatCount(count), getColorizer: () => style.bold, align: 'right' },
    { heading: 'share', text: ({ share }) => formatPercent(share), align: 'right' },
    { heading: 'rate', text: ({ perSecond }) => formatRate(perSecond), align: 'right' },
    {
      heading: 'errors',
      text: ({ errorRate }) => formatPercent(errorRate),
      getColorizer: ({ errorRate }) => (errorRate >= HIGH_ERROR_RATE ? style.warning : noColor),
      align: 'right',
    },
    { heading: 'p50', text: ({ p50Ms }) => formatLatency(p50Ms), align: 'right' },
    { heading: 'p99', text: ({ p99Ms }) => formatLatency(p99Ms), align: 'right' },
    {
      heading: 'over time',
      text: ({ histogram }) => renderSparkline(histogram, bucketsPerBar),
      getColorizer: () => style.info,
    },
  ];
}

function formatPercent(share: number): string {
  if (share === 0 || share === 1) return `${share * 100}%`;
  return share < 0.001 ? '<0.1%' : `${Math.min(share * 100, 99.9).toFixed(1)}%`;
}

function formatRate(perSecond: number | null): string {
  if (perSecond === null) return '-';
  if (perSecond < 0.01) return '<0.01/s';
  return `${perSecond < 100 ? perSecond.toFixed(perSecond < 10 ? 2 : 1) : formatCount(perSecond)}/s`;
}

const BARS = '▁▂▃▄▅▆▇█';

function renderSparkline(histogram: readonly number[], bucketsPerBar: number): string {
  const counts = Array.from({ length: histogram.length / bucketsPerBar }, (_, bar) =>
    histogram.slice(bar * bucketsPerBar, (bar + 1) * bucketsPerBar).reduce((sum, count) => sum + count, 0),
  );
  const peak = Math.max(...counts);
  return counts.map((count) => BARS[Math.ceil((count / peak) * BARS.length) - 1] ?? '·').join('');
}

function formatFooter({ requests, groups, rows, from, to }: Top, { clock }: Terminal): string {
  const [start, end] = [parseIsoTime(from), parseIsoTime(to)];
  const limitText = groups > rows.length ? `; top ${formatCount(rows.length)} of ${formatCount(groups)}` : '';
  return `${pluralize(requests, 'request')}, ${clock.formatRange(start, end, 'second')}${limitText}`;
}
