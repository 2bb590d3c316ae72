import { formatResourceType } from '../kubernetes/object.ts';
import type { ListedObject } from '../query/results.ts';
import { formatDuration } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import { formatLocation } from './problem.ts';
import { collapseWhitespace, sanitize } from './sanitize.ts';
import { noColor } from './terminal/style.ts';
import { type Column, renderTable } from './terminal/table.ts';
import type { Renderer, Terminal } from './terminal/terminal.ts';
import { truncateEnd, wrapWithHangingIndent } from './terminal/width.ts';
import { FileNames } from './text/file-names.ts';

const MAX_REASON_LINE_COUNT = 2;

/** Renders one table per type, omitting empty columns. An unhealthy object's reason is printed below its row. */
export function renderObjects(terminal: Terminal, isWide: boolean): Renderer<{ objects: ListedObject[] }> {
  return function* ({ objects }) {
    const byType = Map.groupBy(objects, ({ object }) => formatResourceType(object));
    const columns = createColumns(terminal, isWide ? null : new FileNames(objects));
    let isFirst = true;
    for (const [type, rows] of byType) {
      if (byType.size > 1) yield* [...(isFirst ? [] : ['']), terminal.style.bold(sanitize(type))];
      isFirst = false;
      const usedColumns = columns.filter((column) => rows.some((row) => column.text(row) !== ''));
      yield* renderTable(usedColumns, rows, terminal, (row) => renderReasonLines(row, terminal));
    }
  };
}

/** Returns `why`, which has the form `state (Reason): message`, without the parts that the row's columns show. */
function formatReason({ why, status }: ListedObject): string {
  const [, state = '', reason, message] = /^([^(:]*)(?: \((.*?)\))?(?:: (.*))?$/s.exec(why ?? '') ?? [];
  if (state === '' || state.startsWith('quoted as ')) return why ?? '';
  const label = reason ?? state;
  const isShown =
    /^\d+ of \d+ ready$/.test(label) ||
    (status !== null && ['failed', ...status.toLowerCase().split(',')].includes(label.toLowerCase()));
  return [!isShown && label, message].filter(Boolean).join(': ');
}

function renderReasonLines(object: ListedObject, { width, style }: Terminal): string[] {
  const text = sanitize(collapseWhitespace(formatReason(object)));
  if (text === '') return [];
  return width === Infinity
    ? [`  └ ${text}`]
    : wrapWithHangingIndent('  └ ', truncateEnd(text, (width - 8) * MAX_REASON_LINE_COUNT), width, style.warning);
}

/** If `files` is null (wide output), shows full paths and each pod's node. */
function createColumns({ style }: Terminal, files: FileNames | null): Column<ListedObject>[] {
  const getColorizer = ({ healthy }: ListedObject) => (healthy === false ? style.warning : noColor);
  return [
    { heading: 'namespace', text: ({ object }) => object.namespace ?? '', overflow: 'cut-middle' },
    { heading: 'name', text: ({ object }) => object.name ?? '', getColorizer },
    { heading: 'ready', text: ({ ready, wanted }) => (wanted === null ? '' : `${ready}/${wanted}`), align: 'right' },
    { heading: 'status', text: ({ status }) => status ?? '', getColorizer },
    { heading: 'restarts', text: ({ restarts }) => String(restarts ?? ''), align: 'right' },
    { heading: 'age', text: ({ ageSeconds }) => (ageSeconds === null ? '' : formatAge(ageSeconds)), align: 'right' },
    { heading: 'version', text: ({ version }) => version ?? '', overflow: 'cut-end' },
    { heading: 'node', text: ({ node }) => (files === null && node) || '', overflow: 'cut-middle' },
    {
      heading: 'where',
      text: (row) => formatLocation(files?.getShortName(row) ?? row.file, row.line),
      getColorizer: () => style.dim,
      overflow: 'cut-middle',
    },
  ];
}

/** Object timestamps have one-second precision. */
function formatAge(seconds: number): string {
  return seconds < 10 ? `${seconds} s` : formatDuration(seconds * SECOND);
}
