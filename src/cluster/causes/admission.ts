/** Explains why the apiserver does not admit an object: a full ResourceQuota or a missing ServiceAccount. */

import { formatQuantity, parseQuantity } from '../../kubernetes/evaluate/quantity.ts';
import {
  evaluateClaimQuota,
  evaluatePodQuota,
  evaluateServiceQuota,
  parseQuotaMessage,
  type QuotaUsage,
} from '../../kubernetes/evaluate/quota.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { ObjectSpec } from '../../kubernetes/spec.ts';
import { formatList } from '../../util/format-text.ts';
import { MINUTE, type Micros } from '../../util/time.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { isEventRecurring } from '../state/pods.ts';
import { type Blocker, citeSpecField, getNamespaceSnapshots, listSimilarNameNotes } from './blocker.ts';

/** By `namespace/name` of the workload. A Deployment also has the Events of its ReplicaSets. Latest first. */
const getFailedCreateEvents = memoizePerCluster((cluster) =>
  Map.groupBy(
    cluster.events.filter(({ reason }) => reason === 'FailedCreate').sort((a, b) => b.last - a.last),
    ({ object: { resource, namespace, name } }) =>
      `${namespace}/${resource.startsWith('replica') ? name?.replace(/-\w+$/, '') : name}`,
  ),
);

/** Returns the ServiceAccount that an admission error reports as missing. */
function parseMissingServiceAccount(message: string | null): ObjectKey | null {
  const [, namespace, name] =
    /service account ([\w-]+)\/([\w.-]+)(?:: serviceaccounts? \S+| was) not found/.exec(message ?? '') ?? [];
  return namespace && name ? { group: '', resource: 'serviceaccounts', namespace, name } : null;
}

/** True for a denial that only preceded the creation of its ServiceAccount, as when one file declares both. */
export function isServiceAccountRace(cluster: ClusterModel, message: string | null, time: Micros): boolean {
  const key = parseMissingServiceAccount(message);
  const account = key && cluster.findSnapshot(key);
  return account !== null && time > (account.created ?? -Infinity) - MINUTE;
}

/** Explains why `workload`, which lacks pods, cannot create them. `message` is that of its status. */
export function findCreationBlocker(cluster: ClusterModel, workload: Snapshot, message: string | null): Blocker | null {
  const { object, spec } = workload;
  const events = getFailedCreateEvents(cluster).get(`${object.namespace}/${object.name}`) ?? [];
  const [event] = events.filter((candidate) => isEventRecurring(cluster, candidate));
  // A condition retains the first error, so the latest Event takes precedence.
  const reported =
    (event && findDenialBlocker(cluster, object, event.message)) ?? findDenialBlocker(cluster, object, message);
  if (reported) return { ...reported, records: [...reported.records, ...(event ? [event] : [])] };
  const name = spec.pod?.serviceAccountName;
  const account = { group: '', resource: 'serviceaccounts', namespace: object.namespace, name: name ?? '' };
  if (name && cluster.graph.isAbsent(account)) return createServiceAccountBlocker(cluster, object, account);
  return findQuotaBlocker(cluster, object.namespace, spec);
}

/** Explains the admission error `message` for an object of `owner`. Null if the input shows that it no longer applies. */
export function findDenialBlocker(cluster: ClusterModel, owner: ObjectKey, message: string | null): Blocker | null {
  const account = parseMissingServiceAccount(message);
  if (account) return cluster.findSnapshot(account) ? null : createServiceAccountBlocker(cluster, owner, account);
  const denial = parseQuotaMessage(message ?? '');
  if (denial === undefined) return null;
  const key = { group: '', resource: 'resourcequotas', namespace: owner.namespace, name: denial.quotaName };
  const quota = cluster.findSnapshot(key);
  const usages = denial.usages
    .map((usage) => ({
      ...usage,
      used: parseQuantity(quota?.spec.quota?.used?.[usage.resource]) ?? usage.used,
      hard: parseQuantity(quota?.spec.quota?.hard[usage.resource]) ?? usage.hard,
    }))
    .filter(({ requested, used, hard }) => used + requested > hard);
  const noun = /\bpods "/.test(message ?? '') ? 'pod' : 'object';
  return createQuotaBlocker(key, quota, noun, usages);
}

/** Finds a ResourceQuota in `namespace` that would reject a new pod, Service or claim with `spec`. */
export function findQuotaBlocker(
  cluster: ClusterModel,
  namespace: string,
  { pod, service, claim }: ObjectSpec,
): Blocker | null {
  for (const snapshot of getNamespaceSnapshots(cluster, { resource: 'resourcequotas', namespace })) {
    const { quota } = snapshot.spec;
    const result =
      quota &&
      ((pod && evaluatePodQuota(quota, pod)) ??
        (service && evaluateServiceQuota(quota, service)) ??
        (claim && evaluateClaimQuota(quota, claim)));
    const noun = pod ? 'pod' : service ? 'Service' : 'claim';
    const blocker =
      result?.verdict === 'mismatch' && createQuotaBlocker(snapshot.object, snapshot, noun, result.exceeded);
    // No rejected request was observed.
    if (blocker) return { ...blocker, confidence: 'likely' };
  }
  return null;
}

function createQuotaBlocker(
  key: ObjectKey,
  quota: Snapshot | null,
  noun: string,
  usages: QuotaUsage[],
): Blocker | null {
  const [first] = usages;
  if (!first) return null;
  const formatUsage = ({ resource, used, hard }: QuotaUsage) =>
    `${formatQuantity(used, resource)} of ${formatQuantity(hard, resource)} ${resource} in use`;
  const clauses = usages.map(
    (usage) => `${formatUsage(usage)}, and a new ${noun} needs ${formatQuantity(usage.requested, usage.resource)}`,
  );
  const resources = formatList(usages.map(({ resource }) => resource));
  return {
    diagnosis: { code: 'quota-exceeded', object: quota?.object ?? key, field: first.resource },
    confidence: 'proven',
    headline: `ResourceQuota ${key.name} has insufficient ${resources}`,
    explanation: `ResourceQuota ${key.name} has ${clauses.join('; it has ')}`,
    help: `raise ${resources} in the quota's \`spec.hard\`, or reduce what the objects in its namespace use`,
    records: quota ? [citeSnapshot(quota, null, usages.map(formatUsage).join(', '))] : [],
  };
}

function createServiceAccountBlocker(cluster: ClusterModel, owner: ObjectKey, { namespace, name }: ObjectKey): Blocker {
  const workload = cluster.findSnapshot(owner);
  return {
    diagnosis: { code: 'service-account-missing', object: owner, field: 'serviceAccountName' },
    confidence: 'proven',
    headline: `ServiceAccount ${name} does not exist`,
    explanation: `the pod template names ServiceAccount ${name}, which does not exist in ${namespace}`,
    notes: listSimilarNameNotes(cluster, { group: '', resource: 'serviceaccounts', namespace, name }),
    help: `create ServiceAccount ${name}, or correct \`serviceAccountName\` in the pod template`,
    records:
      workload?.spec.pod?.serviceAccountName === name
        ? [citeSpecField(workload, 'pod.serviceAccountName', `serviceAccountName is ${name}`)]
        : [],
  };
}
