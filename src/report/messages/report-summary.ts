/** The summary at the start of every format: the cluster's health, one line per problem, and the changes. */
import type { Finding, Report, ReportedChange, RuleStatus } from '../../kubernetes/report.ts';
import { isAccepted } from '../../kubernetes/verdict.ts';
import { formatList, pluralize } from '../../util/format-text.ts';
import { DAY } from '../../util/time.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import { buildChains, type Chain, getChainSeverity } from './chains.ts';
import { describeCluster } from './cluster.ts';
import { parseReportTime } from './times.ts';

const MAX_ALERT_COUNT = 8;
const MAX_CHANGE_COUNT = 6;

const SECTIONS = ['Broken now', 'Ongoing', 'Earlier', 'Found', 'Controller defects', 'Notes', 'Known or excepted'];

export interface SummaryEntry {
  /** Numbered from 1, continuing across sections. */
  number: number;
  chain: Chain;
}

export interface ReportSummary {
  health: string[];
  sections: { title: string; entries: SummaryEntry[] }[];
  changes: { when: string; change: ReportedChange }[];
  /** The number of the report's changes omitted from `changes`. */
  otherChanges: number;
}

/** `visibleFindings` are the findings to list. Unless `all` is true, only the most relevant changes are listed. */
export function buildReportSummary(
  report: Report,
  visibleFindings: readonly Finding[],
  clock: TimeFormatter,
  all: boolean,
): ReportSummary {
  const { alerts } = report.health;
  const alertLine = `${pluralize(alerts.length, 'alert')} firing: ${formatList(alerts, all ? Infinity : MAX_ALERT_COUNT)}`;
  const rules = new Map(report.rules.map((rule) => [rule.name, rule]));
  const bySection = Map.groupBy(buildChains(visibleFindings), (chain) => getSectionTitle(chain, rules));
  let count = 0;
  const changes = all ? report.changes : selectNotableChanges(report, visibleFindings);
  return {
    health: [...describeCluster(report, clock), ...(alerts.length > 0 ? [alertLine] : [])],
    sections: SECTIONS.flatMap((title) => {
      const entries = (bySection.get(title) ?? []).map((chain) => ({ number: ++count, chain }));
      return entries.length === 0 ? [] : { title, entries };
    }),
    changes: changes.map((change) => ({ when: formatChangeTime(change, report, clock), change })),
    otherChanges: report.changes.length - changes.length,
  };
}

/** True if the rule's current findings are about objects that are unhealthy at collection time. */
const isStateRule = (rule?: RuleStatus) => rule?.needs.includes('snapshots') && !rule.findsDefects;

function getSectionTitle(chain: Chain, rules: ReadonlyMap<string, RuleStatus>): string {
  const findings = chain.map(({ finding }) => finding);
  if (findings.every(isAccepted)) return 'Known or excepted';
  if (getChainSeverity(chain) === 'info') return 'Notes';
  if (findings.every(({ rule, severity }) => rules.get(rule)?.findsDefects && severity !== 'error'))
    return 'Controller defects';
  const current = findings.filter(({ facts }) => facts.ongoing === true || facts.unresolved === true);
  const hasUnhealthyObject = current.some(({ rule, objects }) => objects[0] && isStateRule(rules.get(rule)));
  if (current.length > 0) return hasUnhealthyObject || getChainSeverity(chain) === 'error' ? 'Broken now' : 'Ongoing';
  // Records without timestamps do not show that a problem has ended.
  return findings.some(({ evidence }) => evidence.some(({ time }) => time !== null)) ? 'Earlier' : 'Found';
}

/** Selects changes that explain a finding or are in progress, then the most recent within the last day. */
function selectNotableChanges({ changes, health, coverage }: Report, findings: readonly Finding[]): ReportedChange[] {
  const now = parseReportTime(health.collected ?? coverage.to ?? changes.at(-1)?.from ?? null) ?? -Infinity;
  const explainingIds = new Set(findings.map(({ during }) => during));
  const isEssential = ({ id, to }: ReportedChange) => to === null || explainingIds.has(id);
  const recent = changes.filter((change) => isEssential(change) || (parseReportTime(change.to) ?? now) >= now - DAY);
  // A change that an operator only observed has no objects, and is dropped first.
  const getPriority = (change: ReportedChange) => (isEssential(change) ? 2 : Number(change.objects.length > 0));
  const selected = new Set(recent.toSorted((a, b) => getPriority(a) - getPriority(b)).slice(-MAX_CHANGE_COUNT));
  return recent.filter((change) => selected.has(change));
}

/** Returns a range such as `09:20 to 09:32`, with the date only if it differs from the input's end date. */
function formatChangeTime({ from, to }: ReportedChange, { health, coverage }: Report, clock: TimeFormatter): string {
  const [start, now] = [parseReportTime(from) ?? 0, parseReportTime(health.collected ?? coverage.to)];
  const timeRange = clock.formatRange(start, parseReportTime(to) ?? start).replace(` ${clock.zone}`, '');
  const date = `${clock.formatDate(start)} `;
  const isToday = now !== null && clock.formatDate(now) === clock.formatDate(start);
  return (to === null ? 'since ' : '') + (isToday ? timeRange.replace(date, '') : timeRange);
}
