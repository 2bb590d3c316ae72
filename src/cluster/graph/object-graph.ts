/** The references between the collected objects, traversable in both directions. Each index is built on first use. */
import { LabelIndex, matchSelector, toSelector } from '../../kubernetes/evaluate/selectors.ts';
import { mayBeSameObject, type ObjectKey } from '../../kubernetes/object.ts';
import type { ObjectReference, ObjectSelector } from '../../kubernetes/reference.ts';
import { getKnownLabels, type Snapshot } from '../../kubernetes/snapshot.ts';
import { createLazy, memoize } from '../../util/collections.ts';
import { createObjectLookup } from '../lookup.ts';
import { computeListingCoverage, type ListedRecords, type ListingCoverage } from './listings.ts';
import { listReferences } from './references.ts';

export interface ResolvedReference {
  reference: ObjectReference;
  /** The objects that a selector matches, or the named object, whatever the `status`. */
  targets: ObjectKey[];
  /** `absent` if the input completely lists the target's resource in its namespace, and the target is not there. */
  status: 'found' | 'absent' | 'notCollected';
}

/** A resource in one namespace. */
type Scope = Omit<ObjectKey, 'name'>;

const getScopeId = ({ resource, namespace }: Scope) => `${resource}/${namespace}`;

export class ObjectGraph {
  readonly getListingCoverage: () => ListingCoverage;
  readonly #snapshots: readonly Snapshot[];
  readonly #findSnapshots: (key: ObjectKey) => Snapshot[];

  constructor(records: ListedRecords) {
    this.#snapshots = records.snapshots;
    this.#findSnapshots = createObjectLookup(records.snapshots, ({ object }) => object);
    this.getListingCoverage = createLazy(() => computeListingCoverage(records));
  }

  /** Returns null unless exactly one snapshot matches `key`, whose unknown fields match any value. */
  findSnapshot(key: ObjectKey): Snapshot | null {
    const matches = this.#findSnapshots(key);
    return matches.length === 1 ? (matches[0] ?? null) : null;
  }

  /** True if the input completely lists the resource of `key` in its namespace, and the object is not there. */
  isAbsent(key: ObjectKey): boolean {
    return this.#findSnapshots(key).length === 0 && this.#canProveAbsence(key);
  }

  /** Returns the snapshots that `selector` matches, except those whose labels are unknown. */
  selectSnapshots(selector: ObjectSelector): Snapshot[] {
    return this.#getLabelIndex(getScopeId(selector))
      .select(selector)
      .flatMap(({ snapshot }) => (snapshot.object.group === selector.group ? snapshot : []));
  }

  /** True if the input completely lists the scope of `selector`, with labels, and `selector` matches nothing. */
  selectsNothing(selector: ObjectSelector): boolean {
    return this.selectSnapshots(selector).length === 0 && this.#canProveAbsence(selector);
  }

  /** Resolves the references of the object with `key`, owners first. Empty if that object was not collected. */
  getDependencies(key: ObjectKey): ResolvedReference[] {
    const snapshot = this.findSnapshot(key);
    return (snapshot === null ? [] : listReferences(snapshot)).map((reference) => {
      const { target } = reference;
      const matches = 'name' in target ? this.#findSnapshots(target) : this.selectSnapshots(target);
      return {
        reference,
        targets: 'name' in target ? [target] : matches.map(({ object }) => object),
        status: matches.length > 0 ? 'found' : this.#canProveAbsence(target) ? 'absent' : 'notCollected',
      };
    });
  }

  /** Returns the objects that name or select the object with `key`, in the order of the snapshots. */
  getDependents(key: ObjectKey): ObjectKey[] {
    const snapshot = this.findSnapshot(key);
    const object = snapshot?.object ?? key;
    const labels = snapshot === null ? undefined : getKnownLabels(snapshot);
    const edges = [`/${object.name}`, '', ...Object.entries(labels ?? {}).map(([name, value]) => `${name}=${value}`)]
      .flatMap((term) => this.#getReverseIndex().get(`${getScopeId(object)} ${term}`) ?? [])
      .filter(({ target }) =>
        'name' in target
          ? mayBeSameObject(target, object)
          : target.group === object.group && matchSelector(target, labels) === 'match',
      );
    return [...new Set(edges.sort((a, b) => a.index - b.index).map(({ referrer }) => referrer))];
  }

  readonly #getSnapshotsByScope = createLazy(() => Map.groupBy(this.#snapshots, ({ object }) => getScopeId(object)));

  #listSnapshots(scopeId: string): readonly Snapshot[] {
    return this.#getSnapshotsByScope().get(scopeId) ?? [];
  }

  readonly #getLabelIndex = memoize(
    (scopeId: string) =>
      new LabelIndex(
        this.#listSnapshots(scopeId).map((snapshot) => ({
          snapshot,
          ...(snapshot.hasLabels && { labels: snapshot.labels }),
        })),
      ),
  );

  /** Has one entry per reference, under the target's name or under the least common label of its selector. */
  readonly #getReverseIndex = createLazy(() =>
    Map.groupBy(
      this.#snapshots.flatMap((snapshot, index) =>
        listReferences(snapshot).map(({ target }) => ({ target, referrer: snapshot.object, index })),
      ),
      ({ target }) =>
        `${getScopeId(target)} ${'name' in target ? `/${target.name}` : this.#findLeastCommonLabel(target)}`,
    ),
  );

  /** Returns `key=value`, or `''` if `selector` has no `matchLabels`. */
  #findLeastCommonLabel(selector: ObjectSelector): string {
    const index = this.#getLabelIndex(getScopeId(selector));
    const [leastCommon] = Object.entries(selector.matchLabels)
      .map(([key, value]) => ({ label: `${key}=${value}`, count: index.select(toSelector({ [key]: value })).length }))
      .sort((a, b) => a.count - b.count);
    return leastCommon?.label ?? '';
  }

  readonly #getScopeGroups = memoize(
    (scopeId: string) => new Set<string | null>(this.#listSnapshots(scopeId).map(({ object }) => object.group)),
  );

  /** A list that was collected with `-l` looks complete, but lacks the pods of workloads that have ready replicas. */
  readonly #isPodListFiltered = memoize((namespace: string) => {
    const index = this.#getLabelIndex(`pods/${namespace}`);
    const namePrefixes = new Set(
      this.#listSnapshots(`pods/${namespace}`).flatMap(({ object: { name } }) =>
        Array.from(name.matchAll(/-/g), (match) => name.slice(0, match.index)),
      ),
    );
    return ['deployments', 'statefulsets', 'daemonsets']
      .flatMap((resource) => this.#listSnapshots(`${resource}/${namespace}`))
      .some(
        ({ object, replicas, spec: { workload } }) =>
          Boolean(replicas?.ready) &&
          !namePrefixes.has(object.name) &&
          !(workload?.selector && index.select(workload.selector).length > 0),
      );
  });

  /** Endpoints are deleted with their Service, so a list of Services that lacks one of theirs is filtered. */
  readonly #isServiceListFiltered = memoize((namespace: string) =>
    ['endpoints', 'endpointslices']
      .flatMap((resource) => this.#listSnapshots(`${resource}/${namespace}`))
      .some(
        ({ spec: { endpoints } }) =>
          endpoints?.addresses.length &&
          this.#findSnapshots({ group: '', resource: 'services', namespace, name: endpoints.serviceName }).length === 0,
      ),
  );

  #canProveAbsence(target: ObjectReference['target']): boolean {
    const { group, resource, namespace } = target;
    if (namespace === null || !this.getListingCoverage().listedNamespaces.get(resource)?.has(namespace)) return false;
    const groups = this.#getScopeGroups(getScopeId(target));
    // A listing does not record its API group, and several groups can have a resource with one name.
    if (groups.size > 0 && !groups.has(group)) return false;
    if (resource === 'pods' && this.#isPodListFiltered(namespace)) return false;
    if (resource === 'services' && this.#isServiceListFiltered(namespace)) return false;
    return 'name' in target
      ? Boolean(target.name)
      : this.#getLabelIndex(getScopeId(target)).itemsWithUnknownLabels.length === 0;
  }
}
