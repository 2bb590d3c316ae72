import type { KeptIndex } from '../query/results.ts';
import { formatBytes } from '../util/format-text.ts';
import { parseTimestamp } from '../util/time.ts';
import { sanitize } from './sanitize.ts';
import { type Column, renderTable } from './terminal/table.ts';
import type { Terminal } from './terminal/terminal.ts';

const formatSize = ({ bytes }: KeptIndex) => (bytes === null ? '' : formatBytes(bytes));

export function renderIndexLines(indexes: readonly KeptIndex[], verb: string): string[] {
  return indexes.map((index) => {
    const suffix = index.inputs.length === 0 ? '' : `, the index of ${index.inputs.join(' ')} (${formatSize(index)})`;
    return sanitize(`${verb} ${index.path}${suffix}`);
  });
}

export function renderIndexTable(indexes: KeptIndex[], terminal: Terminal): Iterable<string> {
  const formatCreationTime = ({ made }: KeptIndex) => {
    const time = parseTimestamp(made ?? '');
    return time === null ? '' : terminal.clock.formatDateTime(time, 'second');
  };
  const columns: Column<KeptIndex>[] = [
    { heading: 'inputs', text: ({ inputs, path }) => inputs.join(' ') || `? (${path})`, overflow: 'cut-middle' },
    { heading: 'size', text: formatSize, align: 'right' },
    { heading: `made (${terminal.clock.zone})`, text: formatCreationTime },
    { heading: 'state', text: ({ unusable }) => (unusable ? `not used: it ${unusable}` : 'current'), overflow: 'wrap' },
  ];
  return indexes.length === 0 ? [] : renderTable(columns, indexes, terminal);
}
