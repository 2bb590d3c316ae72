import { getEditDistance } from '../../util/suggest.ts';
import type { LabelSelector, Labels, NodeSelectorTerm, SelectorRequirement } from '../spec.ts';
import { isSimilarName } from './similar-names.ts';
import { toVerdict, type Verdict } from './verdict.ts';

export interface RequirementMismatch {
  requirement: SelectorRequirement;
  /** Null if the label is not set. */
  actual: string | null;
}

export interface NearMiss {
  differsIn: 'key' | 'value';
  expected: { key: string; value: string };
  actual: { key: string; value: string };
  editDistance: number;
}

export function getLabel(labels: Labels, key: string): string | null {
  return Object.hasOwn(labels, key) ? (labels[key] ?? null) : null;
}

/** For a Service's selector or a `nodeSelector`. A Service with an empty selector selects nothing: check that first. */
export function toSelector(matchLabels: Labels): LabelSelector {
  return { matchLabels, matchExpressions: [] };
}

export function listRequirements({ matchLabels, matchExpressions }: LabelSelector): SelectorRequirement[] {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return [...equalities, ...matchExpressions];
}

function satisfiesRequirement({ operator, values }: SelectorRequirement, actual: string | null): boolean {
  if (actual === null) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(actual) === (operator === 'In');
  if (operator !== 'Gt' && operator !== 'Lt') return operator === 'Exists';
  const [bound = ''] = values;
  if (values.length !== 1 || ![actual, bound].every((text) => /^[+-]?\d{1,19}$/.test(text))) return false;
  return operator === 'Gt' ? BigInt(actual) > BigInt(bound) : BigInt(actual) < BigInt(bound);
}

export function findMismatches(requirements: SelectorRequirement[], labels: Labels): RequirementMismatch[] {
  return requirements
    .map((requirement) => ({ requirement, actual: getLabel(labels, requirement.key) }))
    .filter(({ requirement, actual }) => !satisfiesRequirement(requirement, actual));
}

/** A null selector matches nothing, and an empty one everything. */
export function matchSelector(selector: LabelSelector | null | undefined, labels: Labels | undefined): Verdict {
  if (!selector) return selector === null ? 'mismatch' : 'unknown';
  const requirements = listRequirements(selector);
  if (requirements.length === 0) return 'match';
  return toVerdict(labels && findMismatches(requirements, labels).length === 0);
}

/** One term must match, and an empty term matches no node. No terms at all means that there is no constraint. */
export function matchNodeSelectorTerms(
  terms: NodeSelectorTerm[],
  node: { name: string; labels?: Labels },
): { verdict: Verdict; mismatchesByTerm: RequirementMismatch[][] } {
  const mismatchesByTerm: RequirementMismatch[][] = [];
  let verdict: Verdict = terms.length === 0 ? 'match' : 'mismatch';
  for (const { matchExpressions, matchFields } of terms) {
    const mismatches = findMismatches(matchFields, { 'metadata.name': node.name });
    if (node.labels) mismatches.push(...findMismatches(matchExpressions, node.labels));
    mismatchesByTerm.push(mismatches);
    if (mismatches.length > 0 || matchExpressions.length + matchFields.length === 0) continue;
    if (node.labels || matchExpressions.length === 0) return { verdict: 'match', mismatchesByTerm: [] };
    verdict = 'unknown';
  }
  return { verdict, mismatchesByTerm };
}

const REQUIREMENT = /^(!?) ?([\w./-]+)(?: ?(==?|!=|[<>]) ?([\w.-]*)| (in|notin) ?\(([\w., -]*)\))?$/;
const OPERATORS: Record<string, string> = { '!=': 'NotIn', '>': 'Gt', '<': 'Lt', notin: 'NotIn' };

/** Null for `<none>` and `<unset>`, as kubectl prints a missing selector. Undefined if `text` is not a selector. */
export function parseSelector(text: string): LabelSelector | null | undefined {
  const normalized = text.trim().replaceAll(/\s+/g, ' ');
  if (normalized === '<none>' || normalized === '<unset>') return null;
  const matchLabels = new Map<string, string>();
  const matchExpressions: SelectorRequirement[] = [];
  for (const part of normalized.match(/(?:[^,(]|\([^()]*\)?)+/g) ?? []) {
    const [, negation, key, comparison, value = '', setOperator, set] = REQUIREMENT.exec(part.trim()) ?? [];
    const operator = comparison ?? setOperator;
    if (!key || (negation && operator)) return undefined;
    const values = set?.split(',').map((item) => item.trim()) ?? [value];
    if (!operator) matchExpressions.push({ key, operator: negation ? 'DoesNotExist' : 'Exists', values: [] });
    else if (operator.startsWith('=') && !matchLabels.has(key)) matchLabels.set(key, value);
    else matchExpressions.push({ key, operator: OPERATORS[operator] ?? 'In', values });
  }
  return { matchLabels: Object.fromEntries(matchLabels), matchExpressions };
}

export function formatRequirement({ key, operator, values }: SelectorRequirement): string {
  if (operator === 'Exists') return key;
  if (operator === 'DoesNotExist') return `!${key}`;
  const symbol = { In: '=', NotIn: '!=', Gt: '>', Lt: '<' }[operator];
  if (symbol && values.length === 1) return `${key}${symbol}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
}

export function formatSelector(selector: LabelSelector): string {
  return listRequirements(selector).map(formatRequirement).join(',');
}

/** Undefined unless `labels` fail exactly one requirement of `selector`, by a similar value or a similar key. */
export function findNearMiss(selector: LabelSelector, labels: Labels): NearMiss | undefined {
  const [mismatch, ...others] = findMismatches(listRequirements(selector), labels);
  if (mismatch?.requirement.operator !== 'In' || others.length > 0) return undefined;
  const { key, values } = mismatch.requirement;
  const nearMisses: NearMiss[] = [];
  for (const value of values) {
    for (const [actualKey, actualValue] of Object.entries(labels)) {
      const differsIn = actualKey === key ? 'value' : 'key';
      if (differsIn === 'key' && (actualValue !== value || mismatch.actual !== null)) continue;
      const pair: [string, string] = differsIn === 'key' ? [key, actualKey] : [value, actualValue];
      if (!isSimilarName(...pair)) continue;
      const actual = { key: actualKey, value: actualValue };
      nearMisses.push({ differsIn, expected: { key, value }, actual, editDistance: getEditDistance(...pair) });
    }
  }
  return nearMisses.sort((a, b) => a.editDistance - b.editDistance)[0];
}

/** An inverted index. A query scans only the items that satisfy its most selective `In` or `Exists` requirement. */
export class LabelIndex<Item extends { labels?: Labels }> {
  /** The items that `select` never returns, although they may match. */
  readonly itemsWithUnknownLabels: Item[] = [];
  readonly #items: Item[] = [];
  /** By `key` and by `key=value`. */
  readonly #postings = new Map<string, Item[]>();
  readonly #results = new Map<string, readonly Item[]>();

  constructor(items: Iterable<Item>) {
    for (const item of items) {
      (item.labels ? this.#items : this.itemsWithUnknownLabels).push(item);
      for (const [key, value] of Object.entries(item.labels ?? {})) {
        for (const term of [key, `${key}=${value}`]) this.#postings.getOrInsertComputed(term, () => []).push(item);
      }
    }
  }

  select(selector: LabelSelector): readonly Item[] {
    return this.#results.getOrInsertComputed(formatSelector(selector), () => {
      const requirements = listRequirements(selector);
      const countItems = (lists: Item[][]) => lists.reduce((sum, list) => sum + list.length, 0);
      let candidates = [this.#items];
      for (const { key, operator, values } of requirements) {
        if (operator !== 'In' && operator !== 'Exists') continue;
        const terms = operator === 'In' ? [...new Set(values)].map((value) => `${key}=${value}`) : [key];
        const lists = terms.map((term) => this.#postings.get(term) ?? []);
        if (countItems(lists) < countItems(candidates)) candidates = lists;
      }
      return candidates.flat().filter((item) => findMismatches(requirements, item.labels ?? {}).length === 0);
    });
  }
}
