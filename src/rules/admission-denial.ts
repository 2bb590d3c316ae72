import { findDenialBlocker, isServiceAccountRace } from '../cluster/causes/admission.ts';
import { type Blocker, findTemplateOwner } from '../cluster/causes/blocker.ts';
import { formatClientName } from '../cluster/clients.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Fault } from '../cluster/dependency.ts';
import type { Failure } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { isDeletion } from '../cluster/lifetimes/effects.ts';
import { type Actor, parseServiceAccount, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { extractErrorSignature } from '../kubernetes/api-error.ts';
import { createLazy, getLast, memoize, type NonEmpty, takeHeadAndTail, uniqueBy } from '../util/collections.ts';
import { formatList, truncateText } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import { defineFailureLoopRule, type FailureLoop, type LoopDiagnosis } from './failure-loop.ts';
import {
  type FailureSeries,
  findPersistentFailures,
  getClientCommand,
  getProgramKey,
  groupIntoSeries,
  stripGeneratedName,
} from './failure-series.ts';
import { formatOccurrences } from './messages.ts';
import { getTimelineArguments } from './next-command.ts';
import type { Diagnostic, Message } from './rule.ts';

type Denial = Failure<'Denied'>;
type DenialSeries = FailureSeries<'Denied'>;
type DenialLoop = FailureLoop<'Denied'>;

export const admissionDenial = defineFailureLoopRule({
  name: 'admission-denial',
  title: 'writes that admission keeps denying (exceeded quota, PodSecurity, SCC, webhook)',
  thresholds: {
    denials: { default: 10, meaning: "denials of one client's writes to one resource", inExcerpt: 1 },
    overSeconds: { default: 120, meaning: 'minimum time from the first to the last', inExcerpt: 0 },
  },
  chart: { rows: 'actors', counts: 'denial' },
  listSeries(cluster) {
    const isTerminating = createTerminatingPredicate(cluster);
    const denials = getFailures(cluster, 'Denied').filter(
      (denial) =>
        !denial.request?.call.dryRun &&
        (hasMessage(denial) || !isTerminating(denial)) &&
        !isServiceAccountRace(cluster, denial.message, denial.time),
    );
    return groupIntoSeries(denials, (actor, object) =>
      [getProgramKey(actor), object?.resource, isClusterWideClient(actor) && object?.namespace].join(' '),
    ).flatMap(splitByCheck);
  },
  findRuns: (series, { denials, overSeconds }) => [findPersistentFailures(series, denials, overSeconds * SECOND)],
  getCauseKey(series) {
    const [{ actor, object }] = series;
    const error = findExplainedError(series);
    const isGlobal = error?.deniedBy?.includes(' ');
    // A webhook or policy is one cause in every namespace. Quotas and other checks are configured per namespace.
    return [getProgramKey(actor), object?.resource, getCheckName(error), isGlobal || object?.namespace].join(' ');
  },
  diagnose: (loop, cluster): LoopDiagnosis<DenialLoop> => ({
    diagnosis: findBlocker(cluster, loop)?.diagnosis,
    keyRecords: findBlocker(cluster, loop)?.records ?? [],
    objects: loop.objects.map(stripGeneratedName),
    confidence: loop.seriesList[0].some(hasMessage) ? 'proven' : 'likely',
    // The apiserver logs a webhook's denials for all clients, without identifying them.
    isRoutine: loop.seriesList.every((series) => series.every(({ actor }) => actor === UNKNOWN_ACTOR)),
    details: loop,
    faults: loop.seriesList.flatMap((series) => createFaults(series, loop.ongoing, describeDenials(loop).summary)),
  }),
  formatMessage,
});

/** Explains the last denial of `loop`, if the loop is ongoing. */
function findBlocker(cluster: ClusterModel, { ongoing, seriesList: [series] }: DenialLoop): Blocker | null {
  const denial = ongoing ? series.findLast(hasMessage) : undefined;
  const subject = denial?.event?.object ?? denial?.object;
  return denial && subject ? findDenialBlocker(cluster, findTemplateOwner(cluster, subject), denial.message) : null;
}

const hasMessage = ({ error }: Denial) => error.message !== null;
const findExplainedError = (series: DenialSeries) => series.findLast(hasMessage)?.error;

/**
 * If an old server logs no reason, denials without a message are attributed to the check that a log entry or Event
 * reports for the others.
 */
function splitByCheck(series: DenialSeries): DenialSeries[] {
  const knownError = findExplainedError(series);
  return [...Map.groupBy(series, (denial) => getCheckName(hasMessage(denial) ? denial.error : knownError)).values()];
}

/** An unrecognized check is identified by the first words of its message, with names and numbers removed. */
function getCheckName(error: Denial['error'] | undefined): string | undefined {
  return (
    error?.deniedBy ??
    error?.message
      ?.slice(0, 200)
      .replace(/"[^"]*"|\S*[\d/-]\S*/g, '')
      .split(/\s+/, 3)
      .join(' ')
  );
}

/** Built-in controllers and kubelets write to every namespace, and each new namespace can cause a few denials. */
function isClusterWideClient({ user, pod }: Actor): boolean {
  if (user === null) return pod === null || pod.startsWith('kube-controller-manager');
  return (
    /^system:(?:kube-controller-manager$|node:)/.test(user) || parseServiceAccount(user)?.namespace === 'kube-system'
  );
}

/** Without a message, a rejection by a terminating namespace is indistinguishable from any other admission plugin's. */
function createTerminatingPredicate(cluster: ClusterModel): (denial: Denial) => boolean {
  const getEmptiedNamespaces = createLazy(() => {
    const deletions = cluster.requests
      .findRequests('call', ({ verb }) => verb === 'deletecollection')
      .filter(({ actor }) => /namespace-controller|kube-controller-manager/.test(actor.user ?? ''));
    return new Set(deletions.map(({ object }) => object?.namespace));
  });
  const getDeletionTime = memoize((name: string) => {
    const namespace = { group: '', resource: 'namespaces', namespace: '', name };
    const deletionTime =
      cluster.getObjectWrites(namespace).find(isDeletion)?.received ?? cluster.findSnapshot(namespace)?.deleting;
    return deletionTime ?? (getEmptiedNamespaces().has(name) ? -Infinity : Infinity);
  });
  return ({ object, time }) => time >= getDeletionTime(object?.namespace ?? '');
}

const CHECK_NAMES: Record<string, string> = {
  'pod-security': 'PodSecurity',
  scc: 'the security context constraints',
  quota: 'a ResourceQuota',
  'limit-range': 'a LimitRange',
  escalation: 'RBAC',
  policy: 'policy',
  webhook: 'webhook',
};

const HELP_BY_CHECK: Record<string, string> = {
  'pod-security':
    "set the pod's `securityContext` as the message requires, or relax the namespace's `pod-security.kubernetes.io/enforce` label",
  scc: 'drop the privileges that the pod requests, or let its service account use an SCC that allows them',
  quota: 'raise the quota, delete objects that count towards it, or set the requests and limits that it requires',
  'limit-range': "bring the requests and limits within the namespace's LimitRange, or widen it",
  'service-account': 'create the service account that the pod names, or correct the name',
  escalation: 'a client can grant only what it holds: give it those permissions, or the `escalate` or `bind` verb',
  policy: 'change the object to satisfy the policy, or exempt it in the binding',
  webhook: "change the object to satisfy the webhook, or exempt it in the webhook's configuration",
};

function describeDenials(loop: DenialLoop) {
  const [series] = loop.seriesList;
  const { actor, object } = getLast(series);
  const [kind = '', name] = findExplainedError(series)?.deniedBy?.split(' ') ?? [];
  const checkName = `${CHECK_NAMES[kind] ?? 'admission'}${name ? ` ${name}` : ''}`;
  const namespaces = formatList([...new Set(loop.objects.flatMap(({ namespace }) => namespace || []))], 2);
  const writes = `write${loop.count === 1 ? '' : 's'}${object === null ? '' : ` to ${object.resource}`}`;
  return {
    headline: `${checkName} rejected ${object?.resource ?? writes}${namespaces && ` in ${namespaces}`}`,
    summary: `${checkName} rejected ${formatClientName(actor)}'s ${writes} ${formatOccurrences(loop)}`,
    help: HELP_BY_CHECK[kind],
  };
}

function formatMessage([{ details: loop }]: NonEmpty<Diagnostic<DenialLoop>>, cluster: ClusterModel): Message {
  const blocker = findBlocker(cluster, loop);
  const [series] = loop.seriesList;
  const { deniedBy = null, message = null } = findExplainedError(series) ?? {};
  const owner = series.find(({ event }) => event !== null)?.event?.object;
  const { headline, summary, help } = describeDenials(loop);
  return {
    headline,
    summary: blocker ? `${summary}: ${blocker.explanation}.` : `${summary}.`,
    facts: { deniedBy, message },
    notes:
      message && !message.endsWith('without explanation') ? [`admission response: ${truncateText(message, 300)}`] : [],
    help:
      blocker?.help ??
      help ??
      (message === null
        ? "read the client's log or the namespace's Events for the reason, which this apiserver does not log"
        : 'change the object, or the objects that it references, so that it passes this check'),
    next: owner ? getTimelineArguments(owner) : getClientCommand(series),
  };
}

const MAX_SAMPLE_COUNT = 100;

/**
 * Returns one fault for each owner whose objects are denied, so that the owner's status is linked to the error that it
 * quotes.
 */
function createFaults(series: DenialSeries, ongoing: boolean, note: string): Fault[] {
  const [from, to] = [series[0].time, ongoing ? Infinity : getLast(series).time];
  const samples = takeHeadAndTail(series, MAX_SAMPLE_COUNT).map(({ object, message }) => ({
    object,
    error: extractErrorSignature(message ?? ''),
  }));
  return uniqueBy(samples, ({ error }) => error).flatMap(({ object, error }) =>
    object ? { kind: 'object', object: stripGeneratedName(object), from, to, note, ...(error && { error }) } : [],
  );
}
