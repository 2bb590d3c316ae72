/** Explains the connection failures of a database's clients by a Service that selects no pod. */

import { formatSelector, getLabel, toSelector } from '../../kubernetes/evaluate/selectors.ts';
import { isSimilarName } from '../../kubernetes/evaluate/similar-names.ts';
import { formatObjectReference } from '../../kubernetes/object.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { Labels } from '../../kubernetes/spec.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getServiceBackends } from '../services.ts';
import { getNamespacePods } from '../snapshots.ts';
import { hasPodEnded, isPodReady } from '../state/pods.ts';
import { getDatabaseFailures } from './databases.ts';
import { differsOnlyInDigits, formatName, type Mismatch } from './mismatch.ts';

const PRIMARY_ROLE_PATTERN = /^(?:master|primary|leader)$/;

const getRefusalsByService = memoizePerCluster((cluster) => {
  const refusals = getDatabaseFailures(cluster)
    .filter(({ code, wrongPort }) => code === 'database-connection-refused' && !wrongPort)
    .flatMap((failure) => failure.services.map((service) => ({ service, failure })));
  return Map.groupBy(refusals, ({ service }) => service);
});

/** Returns the pods that differ from `selector` only in the value of one label, such as their role. */
function listNearMisses(cluster: ClusterModel, service: Snapshot, selector: Labels) {
  const entries = Object.entries(selector);
  return getNamespacePods(cluster, service.object.namespace).flatMap((pod) => {
    const [difference, ...others] = entries.filter(([key, value]) => getLabel(pod.labels, key) !== value);
    if (!difference || others.length > 0 || entries.length === 1 || hasPodEnded(pod)) return [];
    const [key, expected] = difference;
    return { pod, key, expected, actual: getLabel(pod.labels, key) };
  });
}

/** `candidatePods` are those that the Service would select if they had the role. A fault of one may be the cause. */
export function findEmptyDatabaseService(
  cluster: ClusterModel,
  service: Snapshot,
): (Mismatch & { candidatePods: Snapshot[] }) | undefined {
  const { object, spec } = service;
  const selector = spec.service?.selector;
  const failures = (getRefusalsByService(cluster).get(service) ?? []).map(({ failure }) => failure);
  if (!selector || failures.length === 0) return undefined;
  const { pods, workloads, endpoints, hasReadyEndpoint } = getServiceBackends(cluster, service);
  if (hasReadyEndpoint !== false || pods.length + workloads.length > 0) return undefined;
  const nearMisses = listNearMisses(cluster, service, selector);
  // During a failover no pod has the role, so only a pod with that role under another name shows a wrong selector.
  const intended = nearMisses.find(
    ({ pod, expected, actual }) =>
      actual &&
      isPodReady(pod) &&
      (object.name.endsWith(`-${actual}`) ||
        (isSimilarName(expected, actual) && !differsOnlyInDigits(expected, actual)) ||
        [expected, actual].every((role) => PRIMARY_ROLE_PATTERN.test(role))),
  );
  // A Service for replicas is often empty, and one client that may use another Service does not implicate it.
  if (!intended && failures.length === 1 && !failures[0]?.isServerDown) return undefined;
  const selectorText = formatSelector(toSelector(selector));
  const shownPods = (intended ? [intended] : nearMisses.slice(0, 3)).map(({ pod, key, actual }) => ({
    pod,
    text: actual ? `has ${key}=${actual}` : `has no label ${key}`,
  }));
  const podsText = formatList(shownPods.map(({ pod, text }) => `${formatName(pod.object)} ${text}`));
  return {
    diagnosis: intended && { code: 'service-selector-mismatch', object, field: 'selector' },
    confidence: 'likely',
    objects: [object, ...(intended ? [intended.pod.object] : [])],
    headline: `${formatObjectReference(object)} has no endpoints: selector ${selectorText} matches no pod`,
    explanation: `the selector of ${formatName(object)}, ${selectorText}, matches no pod${podsText && `; ${podsText}`}`,
    help: intended
      ? `set \`${intended.key}\` in \`spec.selector\` of the Service to ${intended.actual}`
      : 'check that the database runs and that its controller labels a pod to match, or correct `spec.selector` of the Service',
    records: [
      citeSnapshot(service, null, `selector ${selectorText}`),
      ...shownPods.map(({ pod, text }) => citeSnapshot(pod, null, text)),
      ...endpoints.slice(0, 1).map((snapshot) => citeSnapshot(snapshot, null, 'no addresses')),
    ],
    candidatePods: intended ? [] : nearMisses.map(({ pod }) => pod).filter((pod) => !isPodReady(pod)),
  };
}
