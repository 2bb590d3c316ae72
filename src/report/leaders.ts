import { formatObjectReference } from '../kubernetes/object.ts';
import type { Leaders, ListedInterval, ListedLock, ListedTerm } from '../query/results.ts';
import { compareStrings, formatDuration, pluralize } from '../util/format-text.ts';
import { getBoundingInterval, SECOND } from '../util/time.ts';
import { parseIsoTime } from './messages/times.ts';
import { sanitize } from './sanitize.ts';
import { type Colorizer, noColor, type Style } from './terminal/style.ts';
import { type Column, renderTable } from './terminal/table.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { wrapText } from './terminal/width.ts';
import { NO_TIME } from './time-formatter.ts';

interface Row extends ListedInterval {
  name: string;
  colorizeName: Colorizer;
  renewalPeriod?: string;
  outcome?: string;
  colorizeOutcome?: Colorizer;
  /** True if the term began before its first record. */
  isStartUnknown?: boolean;
  /** True if the term continued after the holder's last log line. */
  isEndUnknown?: boolean;
}

const UNNAMED_PROCESS = 'an unnamed process';
/** Leader handovers longer than this are highlighted, since no work is done in the meantime. */
const LONG_GAP_SECONDS = 10;

export function renderLeaders(terminal: Terminal): Renderer<Leaders> {
  const { width, style, clock } = terminal;
  return function* ({ locks }) {
    const blocks = locks.map((lock) => ({ lock, rows: buildRows(lock, style) }));
    const rows = blocks.flatMap((block) => block.rows);
    if (rows.length === 0) return;
    const times = rows.flatMap(({ from, to }) => [from ?? [], to ?? []].flat()).map(parseIsoTime);
    const span = getBoundingInterval(times.map((time) => ({ from: time, to: time })));
    const formatTime = (time: string | null) =>
      time === null || span === null ? '??:??:??' : clock.formatTimeWithin(parseIsoTime(time), span);
    const columns: Column<Row>[] = [
      { heading: '  from', text: ({ from, isStartUnknown }) => (isStartUnknown ? ' <' : '  ') + formatTime(from) },
      { heading: 'to', text: ({ to }) => formatTime(to) },
      { heading: 'for', text: formatRowDuration, align: 'right' },
      { heading: 'holder', text: (row) => row.name, getColorizer: (row) => row.colorizeName, overflow: 'cut-middle' },
      { heading: 'period', text: ({ renewalPeriod }) => renewalPeriod ?? '', align: 'right' },
      { heading: 'ended', text: (row) => row.outcome ?? '', getColorizer: (row) => row.colorizeOutcome ?? noColor },
    ];
    const [heading = '', ...lines] = renderTable(columns, rows, terminal);
    yield heading;
    let rowOffset = 0;
    for (const block of blocks) {
      yield* wrapText(sanitize(formatLockTitle(block.lock)), width).map(style.bold);
      yield* [...lines.slice(rowOffset, (rowOffset += block.rows.length)), ''];
    }
    yield* renderFooter(locks, span ? clock.formatRange(span.from, span.to) : NO_TIME).flatMap((line) =>
      wrapText(line, width).map(style.dim),
    );
  };
}

function formatLockTitle({ objects: [first, ...others] }: ListedLock): string {
  if (first === undefined) return 'a lock that the logs do not name';
  return [first, ...others].map(formatObjectReference).join(' and ');
}

function buildRows({ terms, gaps, waiting }: ListedLock, style: Style): Row[] {
  const termRows = terms.map((term) => ({
    ...term,
    name: term.holder ?? UNNAMED_PROCESS,
    colorizeName: style.getActorColorizer(term.holder ?? ''),
    renewalPeriod: term.beatSeconds === null ? '' : formatDuration(term.beatSeconds * SECOND),
    outcome: formatOutcome(term),
    colorizeOutcome: { lost: style.error, released: noColor, unknown: style.dim, held: style.success }[term.ended],
    isStartUnknown: !term.startSeen,
    isEndUnknown: hasUnknownEnd(term),
  }));
  const gapRows = gaps.map((gap) => ({
    ...gap,
    name: '(no leader)',
    colorizeName: gap.seconds > LONG_GAP_SECONDS ? style.warning : style.dim,
  }));
  const candidateRows = waiting.map((candidate) => ({
    ...candidate,
    name: candidate.candidate ?? UNNAMED_PROCESS,
    colorizeName: style.dim,
    outcome: 'waiting',
    colorizeOutcome: style.dim,
  }));
  const compareByTime = (a: Row, b: Row) =>
    compareStrings(a.from ?? '', b.from ?? '') || compareStrings(a.to ?? '', b.to ?? '');
  return [...[...termRows, ...gapRows].sort(compareByTime), ...candidateRows];
}

/** Without audit logs, a term is observable only until its holder's last log entry. */
function hasUnknownEnd({ ended, renewals }: ListedTerm): boolean {
  return ended === 'held' && renewals === null;
}

function formatRowDuration(row: Row): string {
  return row.seconds > 0 ? `${row.isEndUnknown ? '>' : ''}${formatDuration(row.seconds * SECOND)}` : '';
}

function formatOutcome({ ended, endShownBy }: ListedTerm): string {
  if (ended === 'held') return 'still held';
  return endShownBy === 'timing' ? `${ended}?` : ended;
}

function renderFooter(locks: readonly ListedLock[], range: string): string[] {
  const terms = locks.flatMap((lock) => lock.terms);
  const lostCount = terms.filter(({ ended }) => ended === 'lost').length;
  const legend = [
    terms.some(({ startSeen }) => !startSeen) && '< already the leader at that time',
    terms.some(hasUnknownEnd) && "> until the holder's last log line",
    terms.some(({ endShownBy }) => endShownBy === 'timing') && '? inferred only from a gap in renewals',
  ].filter(Boolean);
  const totals = `${pluralize(locks.length, 'lock')}, ${pluralize(terms.length, 'term')}, ${lostCount || 'none'} lost; ${range}`;
  return legend.length === 0 ? [totals] : [totals, legend.join('; ')];
}
