/** Diagnoses recurring Warning Events, which are the only trace of some faults. */

import type { ClusterModel, ResolvedEvent } from '../../cluster/cluster-model.ts';
import { getOwners } from '../../cluster/graph/traversal.ts';
import { getObjectIdentity } from '../../cluster/identity.ts';
import { getNamespacePods } from '../../cluster/snapshots.ts';
import { hasPodEnded, isEventRecurring } from '../../cluster/state/pods.ts';
import { formatObjectReference, getObjectId } from '../../kubernetes/object.ts';
import type { Snapshot } from '../../kubernetes/snapshot.ts';
import { parseStaticPodName } from '../../kubernetes/static-pod.ts';
import type { NonEmpty } from '../../util/collections.ts';
import { findMin } from '../../util/collections.ts';
import { formatDuration, pluralize } from '../../util/format-text.ts';
import { MINUTE, toSeconds } from '../../util/time.ts';
import type { Diagnostic, Message } from '../rule.ts';
import { createCurrentDependencies } from '../state-diagnostic.ts';
import { formatGroupReasonSuffix, formatReasonSuffix, normalizeMessage } from '../state-messages.ts';

/** A warning with a lower count or a shorter duration is transient. */
const MIN_RECURRENCE = { count: 5, length: 5 * MINUTE };

export type WarningDiagnostic = Diagnostic<{ latest: ResolvedEvent; reporter: string | null }>;

export function isWarningGroup(group: NonEmpty<Diagnostic<object>>): group is NonEmpty<WarningDiagnostic> {
  return 'latest' in group[0].details;
}

export function diagnoseRecurringWarnings(cluster: ClusterModel): WarningDiagnostic[] {
  const warnings = (cluster.collectedEvents.length > 0 ? cluster.collectedEvents : cluster.events).filter((event) => {
    if (event.eventType !== 'Warning' || !isEventRecurring(cluster, event)) return false;
    const snapshot = cluster.findSnapshot(event.object);
    return (snapshot === null || isPersistent(event)) && !isExpectedPodEvent(event, snapshot);
  });
  return Array.from(
    Map.groupBy(warnings, ({ object, reason }) => `${getObjectId(object)} ${reason}`).values(),
    (events) => createWarningDiagnostic(cluster, events),
  );
}

function isPersistent({ count, first, last }: ResolvedEvent): boolean {
  return count >= MIN_RECURRENCE.count && last - first >= MIN_RECURRENCE.length;
}

function isExpectedPodEvent({ object, reason }: ResolvedEvent, pod: Snapshot | null): boolean {
  if (object.resource !== 'pods') return false;
  // Each failed probe is also recorded as Unhealthy, and a guard pod's probe is expected to fail while its program
  // restarts.
  if (reason === 'ProbeError' || parseStaticPodName(object.namespace, object.name ?? '')?.program.endsWith('-guard'))
    return true;
  return pod !== null && (hasPodEnded(pod) || pod.deleting !== null);
}

function createWarningDiagnostic(cluster: ClusterModel, events: NonEmpty<ResolvedEvent>): WarningDiagnostic {
  const [{ isCollected, reporter }] = events;
  const latest = events.reduce((a, b) => (b.last > a.last ? b : a));
  const { object, reason, message } = latest;
  const snapshot = cluster.findSnapshot(object);
  const isDeletedPod =
    object.resource === 'pods' && !snapshot && getNamespacePods(cluster, object.namespace).length > 0;
  return {
    severity: 'info',
    confidence: 'proven',
    objects: [object],
    actors: [],
    from: findMin(events.map(({ first }) => first)),
    to: latest.last,
    count: events.reduce((sum, event) => sum + event.count, 0),
    ongoing: isCollected,
    isRoutine: !isCollected || isDeletedPod || !events.some(isPersistent),
    details: { latest, reporter },
    records: events,
    identities: [`${getObjectIdentity(object)} ${reason}`],
    group: `${object.resource} ${reason} ${normalizeMessage(message.replaceAll(object.name || '\0', ''))}`,
    message,
    dependencies: createCurrentDependencies([object, ...(snapshot ? getOwners(cluster, snapshot) : [])]),
    unlessExplained: true,
  };
}

export function formatWarningMessage(group: NonEmpty<WarningDiagnostic>): Message {
  const [{ count, from, to, details }] = group;
  const { object, reason, message } = details.latest;
  const oldest = group.reduce((a, b) => (b.from < a.from ? b : a));
  const fields = {
    facts: { condition: null, reason, seconds: toSeconds(oldest.to - oldest.from) },
    help: `check the log of ${details.reporter ?? 'the controller'}, which recorded the Event`,
  };
  if (group.length > 1) {
    const headline = `${group.length} ${object.resource} have recurring ${reason} Warning Events`;
    return { ...fields, headline, summary: headline + formatGroupReasonSuffix(group, null) };
  }
  const subject = object.name ? formatObjectReference(object) : 'an object';
  const countText =
    count === 1 ? '' : ` ${pluralize(count, 'time')}${to > from ? ` in ${formatDuration(to - from)}` : ''}`;
  return {
    ...fields,
    headline: `${subject} has ${count === 1 ? `a Warning Event ${reason}` : `recurring ${reason} Warning Events`}`,
    summary: `${subject} got the Warning Event ${reason}${countText}${formatReasonSuffix({ reason: null, message })}`,
  };
}
