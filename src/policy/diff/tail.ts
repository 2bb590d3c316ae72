/** The final interval of a diff input, selected by `--last`. */
import { type Micros, parseTimestamp, toDate, toIso } from '../../util/time.ts';
import type { StoredFinding, StoredReport } from '../stored-report.ts';
import { getPrimaryEvidenceType } from './observation.ts';

export interface Tail {
  duration: Micros;
  /** The findings that extend into the tail, and its coverage. Their counts still refer to the whole input. */
  report: StoredReport;
  /** False if `coverage.clients` refers to the whole input, as in a saved report. */
  hasTailClients: boolean;
}

/** A stored report can have placeholder times for undated records. */
const parseDatedTime = (time: string | null) => toDate(parseTimestamp(time ?? ''));

/** Returns null if `duration` covers the whole input, or if the input has no dates. */
export function getTailStart({ coverage }: StoredReport, duration: Micros): Micros | null {
  const [from, to] = [parseDatedTime(coverage.from), parseDatedTime(coverage.to)];
  return to === null || (from !== null && to - duration <= from) ? null : to - duration;
}

/** `clients` lists the clients that sent requests from `start` on, or is null if unknown. */
export function createTail(fullReport: StoredReport, start: Micros, duration: Micros, clients: string[] | null): Tail {
  const { coverage } = fullReport;
  const isEarlier = (time: string | null) => (parseDatedTime(time) ?? Infinity) < start;
  const clampTime = <Time extends string | null>(time: Time) => (isEarlier(time) ? toIso(start) : time);
  // A range that ended earlier is kept with zero length: a log missing from the tail makes the result inconclusive.
  const clampRange = <Range extends { from: string | null; to: string | null }>(range: Range) => ({
    ...range,
    from: clampTime(range.from),
    to: clampTime(range.to),
  });
  const apiservers = coverage.apiservers.map((log) => {
    const gaps = log.gaps.filter(({ to }) => !isEarlier(to));
    const resumeTime = gaps.find(({ from }) => isEarlier(from))?.to;
    return clampRange({ ...log, from: resumeTime ?? log.from, gaps: gaps.filter(({ from }) => !isEarlier(from)) });
  });
  // A state persists until collection time, however long ago it was last logged.
  const overlapsTail = (finding: StoredFinding) =>
    !isEarlier(finding.lastSeen) ||
    finding.facts.ongoing === true ||
    finding.facts.unresolved === true ||
    getPrimaryEvidenceType(finding, fullReport) === 'snapshots';
  const report = {
    ...fullReport,
    findings: fullReport.findings.filter(overlapsTail),
    coverage: {
      ...clampRange(coverage),
      evidence: Object.fromEntries(
        Object.entries(coverage.evidence).map(([type, range]) => [type, range && clampRange(range)]),
      ),
      apiservers,
      workloads: coverage.workloads?.map(clampRange),
      clients: clients ?? coverage.clients,
    },
  };
  return { duration, report, hasTailClients: clients !== null };
}
