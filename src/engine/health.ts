import { getCollectionTime } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { isControlPlane } from '../kubernetes/node.ts';
import type { Health } from '../kubernetes/report.ts';
import { toIsoOrNull } from '../util/time.ts';

export function summarizeHealth(cluster: ClusterModel): Health {
  const { snapshots, collected, alerts } = cluster;
  const { name, version } = cluster.getPlatform();
  // An alert such as Watchdog always fires, and has the severity `none`.
  const firingAlerts = alerts.filter(({ state, severity }) => state === 'firing' && severity !== 'none');
  const criticalAlerts = firingAlerts.filter(({ severity }) => severity === 'critical');
  const nodes = snapshots.filter(
    ({ object, isQuoted }) => !isQuoted && object.group === '' && object.resource === 'nodes',
  );
  const notReadyNodes = nodes.filter(({ conditions }) =>
    conditions.some(({ type, status }) => type === 'Ready' && status !== 'True'),
  );
  return {
    platform: describePlatform(name, version),
    collected: collected === null ? null : toIsoOrNull(getCollectionTime(cluster)),
    nodes: nodes.length,
    nodesNotReady: notReadyNodes.map(({ object }) => object.name),
    controlPlaneNodes: nodes.filter(isControlPlane).map(({ object }) => object.name),
    alerts: [...new Set([...criticalAlerts, ...firingAlerts].map((alert) => alert.name))],
  };
}

function describePlatform(name: string, version: string | null): string | null {
  if (version === null) return name === 'unknown' ? null : name;
  // `version` is the Kubernetes version, which differs from OpenShift's release number.
  return `${name === 'OpenShift' || name === 'unknown' ? 'Kubernetes' : name} ${version}`;
}
