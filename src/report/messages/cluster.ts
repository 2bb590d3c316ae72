import type { ClusterSummary, OperatorIssue, Report } from '../../kubernetes/report.ts';
import { formatCount, formatList, pluralize } from '../../util/format-text.ts';
import type { TimeFormatter } from '../time-formatter.ts';
import { describeTimestamp } from './times.ts';

const MAX_NAME_COUNT = 3;

/** Returns no line, or one such as `OpenShift 4.16.3, 6 nodes (1 not ready); collected 2025-03-04 10:12 UTC`. */
export function describeCluster({ cluster, health }: Report, clock: TimeFormatter): string[] {
  const notReadyCount = health.nodesNotReady.length;
  const parts = [
    (cluster && describeVersion(cluster)) ?? health.platform ?? [],
    health.nodes === 0
      ? []
      : pluralize(health.nodes, 'node') + (notReadyCount > 0 ? ` (${formatCount(notReadyCount)} not ready)` : ''),
    (cluster && describeOperators(cluster)) ?? [],
  ].flat();
  const collectionTime = describeTimestamp(health.collected, clock);
  if (parts.length === 0) return [];
  return [parts.join(', ') + (collectionTime === null ? '' : `; collected ${collectionTime}`)];
}

export function describeVersion({ version, install, upgrade }: ClusterSummary): string | null {
  if (version === null) return null;
  if (upgrade?.completed === null) return `OpenShift ${upgrade.fromVersion} updating to ${version}`;
  return `OpenShift ${version}${upgrade === null && install?.completed === null ? ' (still installing)' : ''}`;
}

/** Returns text such as `31 operators (console degraded; 5 progressing)`, or null if no operator was collected. */
export function describeOperators({ operators, degraded, unavailable, progressing }: ClusterSummary): string | null {
  if (operators === 0) return null;
  const describeGroup = (issues: OperatorIssue[], state: string) => {
    const names = issues.map(({ name }) => name);
    return names.length === 0 ? [] : `${names.length > MAX_NAME_COUNT ? names.length : formatList(names)} ${state}`;
  };
  const states = [
    describeGroup(unavailable, 'unavailable'),
    describeGroup(degraded, 'degraded'),
    describeGroup(progressing, 'progressing'),
  ].flat();
  return `${pluralize(operators, 'operator')} (${states.join('; ') || 'none degraded'})`;
}
