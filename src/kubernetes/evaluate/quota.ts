import type { ClaimSpec, PodSpec, QuotaSpec, ServiceSpec } from '../spec.ts';
import { getPodResources } from './pod-resources.ts';
import { ONE_UNIT, parseQuantity, parseResourceList, type Quantity } from './quantity.ts';
import { combineVerdicts, type Verdict } from './verdict.ts';

export interface QuotaUsage {
  /** As the quota names it: `requests.cpu`, `count/pods`. */
  resource: string;
  requested: Quantity;
  used: Quantity;
  hard: Quantity;
}

export interface QuotaMessage {
  quotaName: string;
  usages: (QuotaUsage & { isExceeded: boolean })[];
}

export interface QuotaResult {
  /** `mismatch` if admission would reject the object. Never that if the quota may have scopes that exclude it. */
  verdict: Verdict;
  exceeded: QuotaUsage[];
}

const EXCEEDED =
  /exceeded quota: ([\w.:-]{1,253}), requested: (\S{1,2000}), used: (\S{1,2000}), limited: ([\w./=,+-]+)/;
const COMPUTE_RESOURCE = /^(?:(requests|limits)\.)?(cpu|memory|ephemeral-storage|hugepages-.+)$|^(requests)\.(.+\/.+)$/;

function parseAssignments(text = ''): Map<string, Quantity> {
  const pairs = text.replace(/\.$/, '').split(',');
  return parseResourceList(
    Object.fromEntries(pairs.map((pair) => pair.split('=')).map(([name = '', value = '']) => [name, value])),
  );
}

export function parseQuotaMessage(message: string): QuotaMessage | undefined {
  const exceeded = EXCEEDED.exec(message);
  if (!exceeded?.[1]) return undefined;
  const [usedAmounts, hardAmounts] = [parseAssignments(exceeded[3]), parseAssignments(exceeded[4])];
  const usages = [...parseAssignments(exceeded[2])].flatMap(([resource, requested]) => {
    const [used, hard] = [usedAmounts.get(resource), hardAmounts.get(resource)];
    if (used === undefined || hard === undefined) return [];
    return [{ resource, requested, used, hard, isExceeded: used + requested > hard }];
  });
  return { quotaName: exceeded[1], usages };
}

/** `getCharge` returns what one new object adds to a resource of the quota, or undefined if that is unknown. */
function evaluateQuota(quota: QuotaSpec, getCharge: (resource: string) => Quantity | undefined): QuotaResult {
  const exceeded: QuotaUsage[] = [];
  const unknownResources: string[] = [];
  for (const [resource, hard] of parseResourceList(quota.hard)) {
    const [requested, used] = [getCharge(resource), parseQuantity(quota.used?.[resource])];
    // Admission ignores a resource that the object does not consume, even if it is already over its limit.
    if (requested === 0n) continue;
    if (requested === undefined || used === undefined) unknownResources.push(resource);
    else if (used + requested > hard) exceeded.push({ resource, requested, used, hard });
  }
  const verdict = combineVerdicts(exceeded.length, unknownResources.length);
  const mayBeOutOfScope = verdict === 'mismatch' && quota.hasScopes !== false;
  return { verdict: mayBeOutOfScope ? 'unknown' : verdict, exceeded };
}

export function evaluatePodQuota(quota: QuotaSpec, pod: PodSpec): QuotaResult {
  const getCharge = (resource: string) => {
    if (resource === 'pods' || resource === 'count/pods') return ONE_UNIT;
    const match = COMPUTE_RESOURCE.exec(resource);
    if (!match) return 0n;
    const amounts = getPodResources(pod, match[1] === 'limits' ? 'limits' : 'requests');
    return amounts && (amounts.get(match[2] ?? match[4] ?? '') ?? 0n);
  };
  return evaluateQuota(quota, getCharge);
}

export function evaluateServiceQuota(quota: QuotaSpec, { type, ports }: ServiceSpec): QuotaResult {
  // No scope applies to Services, and a quota with scopes cannot limit them.
  return evaluateQuota({ ...quota, hasScopes: false }, (resource) => {
    if (resource === 'services' || resource === 'count/services') return ONE_UNIT;
    if (resource !== 'services.loadbalancers' && resource !== 'services.nodeports') return 0n;
    if (type === undefined) return undefined;
    if (resource === 'services.loadbalancers') return type === 'LoadBalancer' ? ONE_UNIT : 0n;
    // A LoadBalancer's node ports depend on `allocateLoadBalancerNodePorts`, which is not retained.
    if (type === 'LoadBalancer') return undefined;
    return type === 'NodePort' ? ports && BigInt(ports.length) * ONE_UNIT : 0n;
  });
}

export function evaluateClaimQuota(quota: QuotaSpec, { storageClassName, storage }: ClaimSpec): QuotaResult {
  return evaluateQuota(quota, (resource) => {
    const [name, className] = resource.split('.storageclass.storage.k8s.io/').reverse();
    // A null class becomes the default class at admission.
    if (className && typeof storageClassName !== 'string') return undefined;
    if (className && className !== storageClassName) return 0n;
    if (name === 'persistentvolumeclaims' || name === 'count/persistentvolumeclaims') return ONE_UNIT;
    return name === 'requests.storage' ? parseQuantity(storage) : 0n;
  });
}
