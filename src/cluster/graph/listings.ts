/** Determines which resources the input lists completely, and in which namespaces. */
import type { Source } from '../../kubernetes/source.ts';
import type { Store } from '../../store/store.ts';

export interface ListingCoverage {
  /** The files that are corrupt or hold a truncated list. */
  incompleteFiles: ReadonlySet<string>;
  /** By resource, the namespaces that have a complete list. `''` is cluster scope. */
  listedNamespaces: ReadonlyMap<string, ReadonlySet<string>>;
}

export type ListedRecords = Pick<Store, 'snapshots' | 'listings' | 'problems' | 'alerts'> & {
  events: readonly { source: Source; object: { namespace: string | null } }[];
};

export function computeListingCoverage(records: ListedRecords): ListingCoverage {
  const { snapshots, listings, problems, events, alerts } = records;
  const incompleteFiles = new Set([
    ...problems.map(({ file }) => file),
    ...listings.filter(({ scope }) => scope === null).map(({ source }) => source.file),
  ]);
  // Events and alerts are only ever collected as lists, whatever their format.
  const scopes: { source: Source; resource: string; namespace: string; headerLine?: number }[] = [
    ...listings.flatMap(({ scope, ...origin }) => (scope === null ? [] : { ...origin, ...scope })),
    ...events.map(({ source, object }) => ({ source, resource: 'events', namespace: object.namespace || 'default' })),
    ...alerts.map(({ source }) => ({ source, resource: 'alerts', namespace: '' })),
  ].filter(({ source }) => !incompleteFiles.has(source.file));
  const allNamespaces = new Set(
    snapshots.map(({ object }) => (object.resource === 'namespaces' ? object.name : object.namespace)).filter(Boolean),
  );
  const listedNamespaces = new Map<string, Set<string>>();
  for (const [resource, resourceScopes] of Map.groupBy(scopes, (scope) => scope.resource)) {
    // Events about cluster-scoped objects can be in any namespace, so `default` does not count.
    const namespaced = resourceScopes.filter(({ namespace }) => resource !== 'events' || namespace !== 'default');
    // A list that spans namespaces is cluster-wide, so it covers each namespace that has any object.
    const isClusterWide = Map.groupBy(namespaced, ({ source, headerLine }) => `${source.file}\0${headerLine}`)
      .values()
      .some((fileScopes) => fileScopes.some(({ namespace }) => namespace !== fileScopes[0]?.namespace));
    const namespaces = new Set(resourceScopes.map(({ namespace }) => namespace));
    listedNamespaces.set(resource, isClusterWide ? namespaces.union(allNamespaces) : namespaces);
  }
  return { incompleteFiles, listedNamespaces };
}
