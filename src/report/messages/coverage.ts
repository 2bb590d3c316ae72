import type { Coverage } from '../../kubernetes/report.ts';
import { formatList, pluralize } from '../../util/format-text.ts';
import { MINUTE } from '../../util/time.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import { describeRange, describeTimestamp, parseReportTime } from './times.ts';

/** Smaller differences between logs' start times are not reported. */
const LATE_START_THRESHOLD = 5 * MINUTE;

/** Returns text such as `read 912,004 requests from 3 apiservers and 173,458 log lines from 212 pods`. */
export function describeRecordCounts(coverage: Coverage): string {
  const { requests, apiservers, logLines, pods, events, snapshots, evidence } = coverage;
  const formatSourceCount = (count: number, noun: string) => (count === 0 ? '' : ` from ${pluralize(count, noun)}`);
  const parts = [
    evidence.audit === null ? [] : pluralize(requests, 'request') + formatSourceCount(apiservers.length, 'apiserver'),
    logLines === 0 ? [] : pluralize(logLines, 'log line') + formatSourceCount(pods, 'pod'),
    events === 0 ? [] : pluralize(events, 'Event'),
    snapshots === 0 ? [] : pluralize(snapshots, 'object'),
  ].flat();
  return `read ${formatList(parts) || 'nothing'}`;
}

/** Returns text such as `covers 2025-03-04 08:02 to 10:11 UTC`, plus the audit logs' range if it is shorter. */
export function describeCoveredRange(coverage: Coverage, clock: TimeFormatter): string | null {
  const { from, to, evidence, apiservers } = coverage;
  const fullRange = describeRange(from, to, clock);
  if (fullRange === null) return null;
  const parts = [`covers ${fullRange}`];
  const { audit } = evidence;
  if (audit === null) return parts.join('');
  if (isMuchLater(audit.from, from) || isMuchLater(to, audit.to)) {
    parts.push(`audit logs only ${describeRange(audit.from, audit.to, clock)}`);
  }
  const starts = apiservers.filter(({ server }) => server === 'kube-apiserver').map((apiserver) => apiserver.from);
  const lastStart = starts.sort().at(-1) ?? null;
  if (isMuchLater(lastStart, starts[0] ?? null)) {
    parts.push(`every apiserver only from ${describeTimestamp(lastStart, clock)}`);
  }
  return parts.join('; ');
}

/** Returns the record counts, the covered range and the notes. */
export function describeCoverage(coverage: Coverage, clock: TimeFormatter): string[] {
  return [describeRecordCounts(coverage), describeCoveredRange(coverage, clock) ?? [], coverage.notes].flat();
}

function isMuchLater(time: string | null, reference: string | null): boolean {
  return (parseReportTime(time) ?? NaN) - (parseReportTime(reference) ?? NaN) > LATE_START_THRESHOLD;
}
