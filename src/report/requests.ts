import { getWorkloadName, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { describeObject, formatQualifiedName, type ObjectKey } from '../kubernetes/object.ts';
import { type ListedRequest, type OriginalEvent, toMilliseconds } from '../query/requests.ts';
import type { LayerStats } from '../query/stats.ts';
import { formatCount, formatDuration } from '../util/format-text.ts';
import { toIso } from '../util/time.ts';
import { type CsvCell, formatCsvLine } from './csv.ts';
import { escapeJsonControls } from './json.ts';
import { formatMs } from './messages/times.ts';
import { formatLocation, getFileName } from './problem.ts';
import { sanitize } from './sanitize.ts';
import { type Colorizer, noColor, type Style } from './terminal/style.ts';
import { type Column, renderTable, Table } from './terminal/table.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { truncateMiddle } from './terminal/width.ts';

/** Below this terminal width, users are shown by their short names. */
const MIN_FULL_NAME_WIDTH = 180;
/** Below this terminal width, the object is printed on a separate line. */
const MIN_INLINE_OBJECT_WIDTH = 110;

export const renderOriginalEvents: Renderer<OriginalEvent[]> = (events) =>
  events.map(({ original }) => escapeJsonControls(original));

export function getStatusCodeColorizer(code: number, style: Style): Colorizer {
  if (code >= 500) return style.error;
  return code >= 400 ? style.warning : noColor;
}

function formatTarget({ object, call }: ListedRequest, formatName: (object: ObjectKey) => string): string {
  const target = object === null ? (call.path ?? '') : formatName(object);
  if (call.dryRun) return `${target} (${call.subresource && `${call.subresource}, `}dry run)`;
  return call.subresource ? `${target} (${call.subresource})` : target;
}

function formatUser({ actor: { user, impersonatedUser } }: ListedRequest, isShort: boolean): string {
  const name = (isShort ? getWorkloadName({ ...UNKNOWN_ACTOR, user }) : user) ?? '-';
  return impersonatedUser === null ? name : `${name} as ${impersonatedUser}`;
}

function createMainColumns({ style, width }: Terminal): Column<ListedRequest>[] {
  const isWide = width >= MIN_FULL_NAME_WIDTH;
  return [
    { heading: 'took', text: ({ received, completed }) => formatDuration(completed - received), align: 'right' },
    { heading: 'verb', text: ({ call }) => call.verb },
    {
      heading: 'code',
      text: ({ outcome }) => String(outcome.code || '-'),
      getColorizer: ({ outcome }) => getStatusCodeColorizer(outcome.code, style),
    },
    {
      heading: 'object',
      text: (row) => formatTarget(row, isWide ? formatQualifiedName : describeObject),
      overflow: 'cut-middle',
    },
    {
      heading: 'user',
      text: (row) => formatUser(row, !isWide),
      getColorizer: ({ actor }) => style.getActorColorizer(actor.user ?? ''),
      overflow: 'cut-middle',
    },
  ];
}

/** The heading shows the date, and is repeated when the date changes. */
export function createRequestTableRenderer(terminal: Terminal): Renderer<ListedRequest[]> {
  const { clock } = terminal;
  const timeColumn: Column<ListedRequest> = {
    heading: `YYYY-MM-DD ${clock.zone}`,
    text: (row) => clock.formatTime(row.received),
  };
  const isNarrow = terminal.width < MIN_INLINE_OBJECT_WIDTH;
  const columns = createMainColumns(terminal).filter(({ heading }) => !isNarrow || heading !== 'object');
  const table = new Table([timeColumn, ...columns], terminal);
  let previousDate = '';
  return function* (rows) {
    const lines = table.renderRows(rows);
    for (const [index, row] of rows.entries()) {
      const date = clock.formatDate(row.received);
      if (date !== previousDate) yield table.renderHeading(`${date} ${clock.zone}`);
      previousDate = date;
      yield lines[index] ?? '';
      if (isNarrow) yield `    ${truncateMiddle(sanitize(formatTarget(row, describeObject)), terminal.width - 4)}`;
    }
  };
}

/** Never truncates, regardless of the terminal width. */
export function createWideRequestTableRenderer(baseTerminal: Terminal): Renderer<ListedRequest[]> {
  const terminal = { ...baseTerminal, width: Infinity };
  const { clock } = terminal;
  const columns: Column<ListedRequest>[] = [
    { heading: `received (${clock.zone})`, text: ({ received }) => clock.formatDateTime(received, 'micro') },
    { heading: 'audit ID', text: ({ auditID }) => auditID },
    ...createMainColumns(terminal),
    { heading: 'from', text: ({ actor }) => actor.pod ?? actor.ip ?? '-' },
    { heading: 'reason', text: ({ outcome }) => outcome.reason ?? '-' },
    { heading: 'apiserver', text: ({ source }) => source.node ?? '-' },
    { heading: 'file', text: ({ source, line }) => formatLocation(getFileName(source.file), line || null) },
    { heading: 'user agent', text: ({ actor }) => actor.userAgent ?? '-' },
  ];
  const table = new Table(columns, terminal);
  return createRendererWithHeading(
    () => table.renderHeading(),
    (rows) => table.renderRows(rows),
  );
}

const CSV_COLUMNS: Record<string, (row: ListedRequest) => CsvCell> = {
  time: ({ received }) => toIso(received),
  durationMs: ({ received, completed }) => toMilliseconds(completed - received),
  verb: ({ call }) => call.verb,
  code: ({ outcome }) => outcome.code,
  reason: ({ outcome }) => outcome.reason,
  group: ({ object }) => object?.group,
  resource: ({ object }) => object?.resource,
  subresource: ({ call }) => call.subresource,
  namespace: ({ object }) => object?.namespace,
  name: ({ object }) => object?.name,
  path: ({ call }) => call.path,
  dryRun: ({ call }) => call.dryRun,
  user: ({ actor }) => actor.user,
  impersonatedUser: ({ actor }) => actor.impersonatedUser,
  pod: ({ actor }) => actor.pod,
  ip: ({ actor }) => actor.ip,
  userAgent: ({ actor }) => actor.userAgent,
  fieldManager: ({ call }) => call.fieldManager,
  node: ({ source }) => source.node,
  stage: ({ call }) => call.stage,
  auditID: ({ auditID }) => auditID,
  file: ({ source }) => source.file,
  line: ({ line }) => line || null,
};

export function createRequestCsvRenderer(): Renderer<ListedRequest[]> {
  const cellGetters = Object.values(CSV_COLUMNS);
  return createRendererWithHeading(
    () => formatCsvLine(Object.keys(CSV_COLUMNS)),
    (rows) => rows.map((row) => formatCsvLine(cellGetters.map((getCell) => getCell(row)))),
  );
}

function createRendererWithHeading(renderHeading: () => string, renderLines: (rows: ListedRequest[]) => string[]) {
  let hasPrintedHeading = false;
  return (rows: ListedRequest[]) => {
    const lines = renderLines(rows);
    if (!hasPrintedHeading) lines.unshift(renderHeading());
    hasPrintedHeading = true;
    return lines;
  };
}

const STATS_COLUMNS: Column<LayerStats>[] = [
  { heading: 'annotation', text: ({ annotation }) => annotation, overflow: 'cut-middle' },
  { heading: 'count', text: ({ count }) => formatCount(count), align: 'right' },
  ...(['max', 'min', 'median', 'p90'] as const).map(
    (heading): Column<LayerStats> => ({ heading, text: (layer) => formatMs(layer[`${heading}Ms`]), align: 'right' }),
  ),
];

export function renderStats(terminal: Terminal): Renderer<LayerStats[]> {
  return (layers) => renderTable(STATS_COLUMNS, layers, terminal);
}
