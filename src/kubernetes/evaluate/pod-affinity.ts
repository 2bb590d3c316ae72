import type { Labels, PodAffinityTerm, PodSpec } from '../spec.ts';
import { getLabel, LabelIndex, listRequirements, matchSelector } from './selectors.ts';
import { combineVerdicts, toVerdict, type Verdict } from './verdict.ts';

export interface AffinityPod {
  namespace: string;
  name: string;
  labels?: Labels;
  spec: PodSpec;
}

/** A pod with the labels of its node. */
export interface PlacedPod extends AffinityPod {
  nodeLabels?: Labels;
}

export type AffinityReason =
  | { type: 'pod-affinity'; term: PodAffinityTerm; hasTopologyLabel: boolean }
  | {
      type: 'pod-anti-affinity' | 'existing-pod-anti-affinity';
      term: PodAffinityTerm;
      conflictingPod: { namespace: string; name: string };
    };

export interface AffinityFilter {
  /** The node labels that `check` reads. */
  topologyKeys: string[];
  check(nodeLabels: Labels | undefined): { reasons: AffinityReason[]; isComplete: boolean };
}

/** One pod for each value of `topologyKey` that has any. */
function groupByDomain(pods: readonly PlacedPod[], topologyKey: string): Map<string, PlacedPod> {
  const domains = new Map<string, PlacedPod>();
  for (const pod of pods) {
    const domain = getLabel(pod.nodeLabels ?? {}, topologyKey);
    if (domain !== null) domains.getOrInsert(domain, pod);
  }
  return domains;
}

/** The scheduler's InterPodAffinity filter, over the pods that are assigned to nodes. */
export class PodAffinityIndex {
  readonly #pods: LabelIndex<PlacedPod>;
  readonly #namespaceLabels: ReadonlyMap<string, Labels> | undefined;
  readonly #hasAllPlacements: boolean;
  readonly #hasAllTerms: boolean;
  /** Distinct anti-affinity terms of existing pods, under a `key=value` that they require, or under '' if none. */
  readonly #terms = new Map<string, Map<string, { term: PodAffinityTerm; namespace: string; pods: PlacedPod[] }>>();

  constructor(pods: PlacedPod[], hasAllPods: boolean, namespaceLabels?: ReadonlyMap<string, Labels>) {
    this.#pods = new LabelIndex(pods);
    this.#namespaceLabels = namespaceLabels;
    this.#hasAllPlacements = hasAllPods && pods.every((pod) => pod.labels && pod.nodeLabels);
    this.#hasAllTerms = this.#hasAllPlacements && pods.every((pod) => pod.spec.podAntiAffinity);
    for (const pod of pods) {
      for (const term of pod.spec.podAntiAffinity ?? []) {
        if (!term.labelSelector) continue;
        const required = listRequirements(term.labelSelector).find(({ operator }) => operator === 'In');
        const { namespace } = pod;
        for (const label of new Set(required?.values.map((value) => `${required.key}=${value}`) ?? [''])) {
          this.#terms
            .getOrInsertComputed(label, () => new Map())
            .getOrInsertComputed(JSON.stringify([namespace, term]), () => ({ term, namespace, pods: [] }))
            .pods.push(pod);
        }
      }
    }
  }

  #matchTerm(term: PodAffinityTerm, ownerNamespace: string, pod: AffinityPod): Verdict {
    let inNamespace = matchSelector(term.namespaceSelector, this.#namespaceLabels?.get(pod.namespace));
    if (term.namespaces.includes(pod.namespace)) inNamespace = 'match';
    else if (term.namespaces.length === 0 && !term.namespaceSelector) {
      inNamespace = toVerdict(pod.namespace === ownerNamespace);
    }
    const verdicts = [inNamespace, matchSelector(term.labelSelector, pod.labels)];
    return combineVerdicts(Number(verdicts.includes('mismatch')), Number(verdicts.includes('unknown')));
  }

  /** The anti-affinity terms of existing pods that select `pod`, or may. */
  findOpposingTerms(pod: AffinityPod) {
    return ['', ...Object.entries(pod.labels ?? {}).map(([key, value]) => `${key}=${value}`)]
      .flatMap((label) => [...(this.#terms.get(label) ?? [])])
      .map(([key, entry]) => ({ ...entry, key, verdict: this.#matchTerm(entry.term, entry.namespace, pod) }))
      .filter(({ verdict }) => verdict !== 'mismatch');
  }

  createFilter(pod: AffinityPod): AffinityFilter {
    const { podAffinity = [], podAntiAffinity = [] } = pod.spec;
    let isComplete = this.#hasAllTerms && Boolean(pod.labels && pod.spec.podAffinity && pod.spec.podAntiAffinity);
    const selectPods = (terms: PodAffinityTerm[]) => {
      const selector = terms[0]?.labelSelector;
      const byVerdict = Object.groupBy(selector ? this.#pods.select(selector) : [], (other) => {
        const verdicts = terms.map((term) => this.#matchTerm(term, pod.namespace, other));
        return verdicts.includes('mismatch') ? 'mismatch' : combineVerdicts(0, Number(verdicts.includes('unknown')));
      });
      if (byVerdict.unknown) isComplete = false;
      return { pods: byVerdict.match ?? [], isExhaustive: this.#hasAllPlacements && !byVerdict.unknown };
    };

    // An existing pod counts for affinity only if it matches every term.
    const peers = selectPods(podAffinity);
    const required = podAffinity.map((term) => ({ term, domains: groupByDomain(peers.pods, term.topologyKey) }));
    // The first pod of a group with affinity to itself may go to any node that has the topology labels.
    const mayBeFirst =
      required.every(({ domains }) => domains.size === 0) &&
      podAffinity.every((term) => this.#matchTerm(term, pod.namespace, pod) !== 'mismatch');

    const opposing = this.findOpposingTerms(pod);
    if (opposing.some(({ verdict }) => verdict === 'unknown')) isComplete = false;
    const forbidden = [
      ...podAntiAffinity.map((term) => ({ type: 'pod-anti-affinity' as const, term, pods: selectPods([term]).pods })),
      ...opposing
        .filter(({ verdict }) => verdict === 'match')
        .map(({ term, pods }) => ({ type: 'existing-pod-anti-affinity' as const, term, pods })),
    ].map(({ type, term, pods }) => ({ type, term, domains: groupByDomain(pods, term.topologyKey) }));

    const topologyKeys = [...required, ...forbidden].map(({ term }) => term.topologyKey);
    const check: AffinityFilter['check'] = (nodeLabels) => {
      const reasons: AffinityReason[] = [];
      if (!nodeLabels) return { reasons, isComplete: isComplete && topologyKeys.length === 0 };
      for (const { term, domains } of required) {
        const domain = getLabel(nodeLabels, term.topologyKey);
        if (domain === null || (peers.isExhaustive && !mayBeFirst && !domains.has(domain))) {
          reasons.push({ type: 'pod-affinity', term, hasTopologyLabel: domain !== null });
        }
      }
      for (const { type, term, domains } of forbidden) {
        const domain = getLabel(nodeLabels, term.topologyKey);
        const other = domain === null ? undefined : domains.get(domain);
        if (other) reasons.push({ type, term, conflictingPod: { namespace: other.namespace, name: other.name } });
      }
      return { reasons, isComplete };
    };
    return { topologyKeys, check };
  }
}
