/** The alerts that were firing at collection, each with the object that it is about. */
import type { Alert } from '../../kubernetes/alert.ts';
import { findBuiltInGroup } from '../../kubernetes/kinds.ts';
import { mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot, createEmptySnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';

export interface FiringAlert {
  alert: Alert;
  object: ObjectKey | null;
  /** An alert is part of the state at collection time, so it is cited as a separate snapshot. */
  record: Snapshot;
}

/** These fire all the time, to show that alerting works. */
const ALWAYS_FIRING_PATTERN = /^(?:Watchdog|DeadMansSwitch|DeadMansSnitch|InfoInhibitor)$/i;

/**
 * The labels that name an alert's subject, most specific first, each with an optional pattern for the alerts that it
 * applies to.
 */
const SUBJECT_LABELS: [label: string, resource: string, alerts?: RegExp][] = [
  ['name', 'clusteroperators', /^ClusterOperator/],
  ['name', 'clusterserviceversions', /^Csv/],
  ['name', 'apiservices', /AggregatedAPI/],
  ['deployment', 'deployments'],
  ['statefulset', 'statefulsets'],
  ['daemonset', 'daemonsets'],
  ['job_name', 'jobs'],
  ['persistentvolumeclaim', 'persistentvolumeclaims'],
  ['horizontalpodautoscaler', 'horizontalpodautoscalers'],
  ['poddisruptionbudget', 'poddisruptionbudgets'],
  ['exported_node', 'nodes'],
  ['node', 'nodes', /Node|Kubelet|^MCD/],
  // On other alerts, `pod` names the scraped pod, which only reports on the subject.
  ['pod', 'pods', /Pod(?![A-Z]*(?:Disruption|Security))|Container|^etcd/],
];

function findAlertSubject({ name: alert, labels }: Alert): ObjectKey | null {
  const [label, resource] =
    SUBJECT_LABELS.find(([key, , alerts]) => labels[key] && (alerts?.test(alert) ?? true)) ?? [];
  if (label === undefined || resource === undefined) return null;
  const isClusterWide = ['clusteroperators', 'apiservices', 'nodes'].includes(resource);
  const namespace = isClusterWide ? '' : (labels.exported_namespace ?? labels.namespace ?? null);
  return { group: findBuiltInGroup(resource), resource, namespace, name: labels[label] ?? null };
}

export const getFiringAlerts = memoizePerCluster(({ alerts }): FiringAlert[] =>
  alerts.flatMap((alert) => {
    const { name, state, source, line, since, severity, message } = alert;
    if (state !== 'firing' || ALWAYS_FIRING_PATTERN.test(name)) return [];
    const object = { group: 'monitoring.coreos.com', resource: 'alerts', namespace: '', name };
    const text = `firing${severity ? ` (${severity})` : ''}${message ? `: ${message}` : ''}`;
    return {
      alert,
      object: findAlertSubject(alert),
      record: citeSnapshot(createEmptySnapshot({ source, line, object, kind: 'Alert' }), since, text),
    };
  }),
);

const getAlertsByObjectName = memoizePerCluster((cluster) =>
  Map.groupBy(getFiringAlerts(cluster), ({ object }) => object?.name),
);

export function getObjectAlerts(cluster: ClusterModel, subject: ObjectKey): FiringAlert[] {
  return (getAlertsByObjectName(cluster).get(subject.name) ?? []).filter(
    ({ object }) => object !== null && mayBeSameObject(object, subject),
  );
}
