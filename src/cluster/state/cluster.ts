import type { ClusterSummary, OperatorIssue, VersionWindow } from '../../kubernetes/report.ts';
import type { Snapshot, VersionChange } from '../../kubernetes/snapshot.ts';
import { toIsoOrNull } from '../../util/time.ts';

const OPENSHIFT_CONFIG_GROUP = 'config.openshift.io';

function getVersionHistory(snapshots: readonly Snapshot[]): VersionChange[] {
  return (
    snapshots.find(({ object }) => object.group === OPENSHIFT_CONFIG_GROUP && object.resource === 'clusterversions')
      ?.history ?? []
  );
}

export function summarizeCluster(snapshots: readonly Snapshot[]): ClusterSummary | null {
  const history = getVersionHistory(snapshots);
  const operators = snapshots.filter(
    ({ object, isQuoted }) =>
      !isQuoted && object.group === OPENSHIFT_CONFIG_GROUP && object.resource === 'clusteroperators',
  );
  if (history.length === 0 && operators.length === 0) return null;
  const [latest, previous] = history;
  const first = history.at(-1);
  return {
    version: latest?.version ?? null,
    install: first === undefined ? null : toVersionWindow(first),
    upgrade:
      latest === undefined || previous === undefined
        ? null
        : { ...toVersionWindow(latest), fromVersion: previous.version },
    operators: operators.length,
    degraded: findOperatorsWithCondition(operators, 'Degraded', 'True'),
    unavailable: findOperatorsWithCondition(operators, 'Available', 'False'),
    progressing: findOperatorsWithCondition(operators, 'Progressing', 'True'),
  };
}

function toVersionWindow({ version, started, completed }: VersionChange): VersionWindow {
  return { version, started: toIsoOrNull(started), completed: toIsoOrNull(completed) };
}

function findOperatorsWithCondition(operators: readonly Snapshot[], type: string, status: string): OperatorIssue[] {
  return operators.flatMap(({ object, conditions }) => {
    const condition = conditions.find((candidate) => candidate.type === type && candidate.status === status);
    return condition === undefined
      ? []
      : { name: object.name, since: toIsoOrNull(condition.since), message: condition.message };
  });
}
