/** Determines the namespace of the table rows and Events that were printed without one. */
import type { ClusterEvent } from '../kubernetes/cluster-event.ts';
import { isClusterScoped, toResourceName } from '../kubernetes/kinds.ts';
import type { Listing, Snapshot } from '../kubernetes/snapshot.ts';
import type { Source } from '../kubernetes/source.ts';
import type { ParseResult } from './parsed.ts';

/** Every namespace has objects with these names. */
const UBIQUITOUS_NAME_PATTERN = /^(?:default|builder|deployer|[\w-]+-ca\.crt|istio-ca-[\w-]+)$/;

interface UnresolvedRecord {
  source: Source;
  line: number | null;
  /** The resource of the table, which for an Event is not that of its object. */
  tableResource: string;
  resource: string;
  name: string;
  setNamespace: (namespace: string) => void;
}

const getDirectory = ({ input, file }: Source) => `${input}/${file.slice(0, Math.max(file.lastIndexOf('/'), 0))}`;

/** Sets the missing namespaces in place, from the objects of the same name and from the other rows of each table. */
export function resolveNamespaces({ snapshots, events, listings }: ParseResult): void {
  const unresolved = [
    ...snapshots
      .filter(
        ({ object, form }) =>
          !object.namespace && form !== 'manifest' && isClusterScoped(object.resource, object.group) === false,
      )
      .map(toUnresolvedSnapshot),
    ...events.filter(({ object }) => object.namespace === null).map(toUnresolvedEvent),
  ];
  if (unresolved.length === 0) return;
  const live = snapshots.filter(({ form }) => form !== 'manifest');
  const namespacesByName = indexNamespaces(live, events);
  const snapshotsByDirectory = Map.groupBy(
    live.filter(({ object }) => object.namespace),
    ({ source }) => getDirectory(source),
  );
  const getTableId = createTableLookup(listings);
  const namespacesByTable = new Map<string, string>();
  const getCandidates = ({ resource, name }: UnresolvedRecord) => namespacesByName.get(`${resource}/${name}`);
  /** A directory's name counts only if it is the namespace of every object in the directory that has one. */
  const findDirectoryNamespace = (directory: string) => {
    const namespaces = new Set(snapshotsByDirectory.get(directory)?.map(({ object }) => object.namespace));
    return findOnlyItem(namespaces) === directory.split('/').at(-1) ? findOnlyItem(namespaces) : undefined;
  };
  for (const [tableId, rows] of Map.groupBy(unresolved, (row) => getTableId(row.source, row.tableResource, row.line))) {
    const candidateSets = rows.flatMap((row) =>
      UBIQUITOUS_NAME_PATTERN.test(row.name) ? [] : (getCandidates(row) ?? []),
    );
    const shared = candidateSets.reduce((a, b) => a.intersection(b), candidateSets[0] ?? new Set<string>());
    const namespace = findOnlyItem(shared) ?? findDirectoryNamespace(getDirectory(rows[0].source));
    if (namespace !== undefined) namespacesByTable.set(tableId, namespace);
    for (const row of rows) {
      const rowNamespace =
        namespace ?? (UBIQUITOUS_NAME_PATTERN.test(row.name) ? undefined : findOnlyItem(getCandidates(row)));
      if (rowNamespace !== undefined) row.setNamespace(rowNamespace);
    }
  }
  for (const { source, scope, headerLine = null } of listings)
    if (scope?.namespace === '')
      scope.namespace = namespacesByTable.get(getTableId(source, scope.resource, headerLine)) ?? '';
}

/** Returns a function that identifies the table at a line, since a file may list one resource in several namespaces. */
function createTableLookup(listings: readonly Listing[]) {
  const getKey = ({ input, file }: Source, resource = '') => `${input}\0${file}\0${resource}`;
  const tablesByKey = Map.groupBy(
    listings.filter(({ headerLine, scope }) => headerLine !== undefined && scope?.namespace === ''),
    ({ source, scope }) => getKey(source, scope?.resource),
  );
  return (source: Source, resource: string, line: number | null) => {
    const key = getKey(source, resource);
    return `${key}\0${tablesByKey.get(key)?.findLast(({ headerLine = 0 }) => headerLine <= (line ?? 0))?.headerLine}`;
  };
}

const findOnlyItem = (items: ReadonlySet<string> | undefined) => (items?.size === 1 ? [...items][0] : undefined);

/** Returns the namespaces in which the input names each `resource/name`. */
function indexNamespaces(snapshots: readonly Snapshot[], events: readonly ClusterEvent[]): Map<string, Set<string>> {
  const index = new Map<string, Set<string>>();
  const addName = (resource: string, name: string | null, namespace: string | null) => {
    if (namespace) index.getOrInsertComputed(`${resource}/${name}`, () => new Set()).add(namespace);
  };
  for (const { object, owners, spec } of snapshots) {
    addName(object.resource, object.name, object.namespace);
    for (const { kind, name } of owners) addName(toResourceName(kind), name, object.namespace);
    for (const { name, namespace } of spec.node?.pods ?? []) addName('pods', name, namespace);
  }
  for (const { object } of events) addName(toResourceName(object.type), object.name, object.namespace);
  return index;
}

function toUnresolvedSnapshot({ source, line, object, references }: Snapshot): UnresolvedRecord {
  const { resource, name } = object;
  const setNamespace = (namespace: string) => {
    object.namespace = namespace;
    for (const { target } of references)
      if (!target.namespace && !isClusterScoped(target.resource, target.group)) target.namespace = namespace;
  };
  return { source, line, tableResource: resource, resource, name, setNamespace };
}

function toUnresolvedEvent(event: ClusterEvent): UnresolvedRecord {
  const { source, object } = event;
  const setNamespace = (namespace: string) => {
    // Events can share one mention.
    event.object = { ...object, namespace };
    if (event.id?.startsWith('/')) event.id = namespace + event.id;
  };
  return {
    source,
    line: event.line,
    tableResource: 'events',
    resource: toResourceName(object.type),
    name: object.name ?? '',
    setNamespace,
  };
}
