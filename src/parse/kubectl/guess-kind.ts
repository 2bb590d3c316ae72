/** A condition's type or reason, or a field of a status, that only one kind has. */
const KIND_PATTERNS: [RegExp, string][] = [
  [/^Namespace(?:Deletion|Content|Finalizers)/, 'Namespace'],
  [/^(?:PodScheduled|ContainersReady|(?:initC|c)ontainerStatuses)$/, 'Pod'],
  [/^(?:Memory|Disk|PID)Pressure$|^(?:KubeletNotReady|NodeStatusUnknown)$/, 'Node'],
  [/^(?:ProgressDeadlineExceeded|MinimumReplicas(?:Un)?[aA]vailable|NewReplicaSet\w+)$/, 'Deployment'],
  [/^(?:AbleToScale|ScalingActive)$/, 'HorizontalPodAutoscaler'],
  [/^(?:FailedDiscoveryCheck|MissingEndpoints|ServiceNotFound|EndpointsNotFound)$/, 'APIService'],
  [/^(?:RetrievedUpdates|ReleaseAccepted|ClusterOperator(?:s?Degraded|s?NotAvailable))$/, 'ClusterVersion'],
  [/^(?:NodeDegraded|RenderDegraded)$/, 'MachineConfigPool'],
  [/^(?:ResolutionFailed|CatalogSourcesUnhealthy|InstallPlan(?:Failed|Pending))$/, 'Subscription'],
  [/^InstallComponentFailed$/, 'InstallPlan'],
  [/^(?:relatedObjects|AsExpected)$/, 'ClusterOperator'],
];

/** Infers the kind of an object pasted without its header from its status keys, condition types and reasons. */
export function inferKindFromStatus(statusTerms: readonly unknown[]): string | undefined {
  return KIND_PATTERNS.find(([pattern]) =>
    statusTerms.some((term) => typeof term === 'string' && pattern.test(term)),
  )?.[1];
}
