/** The cells of a table row that cites a record. */
import { parseReportTime } from '../../messages/times.ts';
import type { Citation } from '../data.ts';
import type { Chart } from './chart/chart.ts';
import type { PageContext } from './context.ts';
import { type Child, createButton, createHtml } from './dom.ts';

export function renderTimeCell({ time, line }: Citation, chart: Chart | null, { clock }: PageContext): Child {
  const timestamp = parseReportTime(time);
  if (timestamp === null) return null;
  const mark = chart?.findMark(timestamp, line);
  if (chart === null || mark === undefined) return createHtml('code', {}, clock.formatTime(timestamp));
  return createButton(clock.formatTime(timestamp), () => chart.revealItem(mark), {
    class: 'time',
    title: `${clock.formatDate(timestamp)}: show in the chart`,
  });
}

export function renderLocationCell({ location, auditID }: Citation): HTMLElement {
  return createHtml(
    'code',
    { class: 'location' },
    location,
    auditID && '  ',
    auditID && createHtml('span', {}, auditID),
  );
}
