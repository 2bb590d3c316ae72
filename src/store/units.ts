import type { Snapshot, UnitSnapshot } from '../kubernetes/snapshot.ts';
import { memoizeBySource, type Source } from '../kubernetes/source.ts';
import { compareStrings } from '../util/format-text.ts';
import type { Micros } from '../util/time.ts';

/**
 * Returns the UTC offset of a source that is the journal of a unit in `records`: null if the zone is ambiguous, and
 * undefined for other sources. Call it before `resolveUnits`, which replaces the host names.
 */
export function createJournalOffsetLookup(records: readonly Snapshot[]): (source: Source) => Micros | null | undefined {
  const getKey = ({ input, file }: Source, host: string | null) => `${input}\0${file}\0${host}`;
  const offsets = new Map<string, Micros | null>();
  for (const { source, unit } of records) {
    if (!unit?.node) continue;
    const key = getKey(source, unit.node);
    offsets.set(key, unit.utcOffset ?? offsets.get(key) ?? null);
  }
  return memoizeBySource((source) => offsets.get(getKey(source, source.node)));
}

/**
 * Returns the systemd units among `records`, sorted by node and name. Sets the node of each to the collected Node that
 * its host name, or else its path, identifies.
 */
export function resolveUnits(records: readonly Snapshot[], snapshots: readonly Snapshot[]): UnitSnapshot[] {
  const units = records.filter((record): record is UnitSnapshot => record.unit !== undefined);
  if (units.length === 0) return units;
  const nodes = new Set(snapshots.filter(({ kind }) => kind === 'Node').map(({ object }) => object.name));
  const nodesByHost = Map.groupBy(nodes, (name) => name.split('.')[0]);
  for (const { unit, source } of units) {
    const host = unit.node?.toLowerCase() ?? '';
    const [node, otherNode] = nodes.has(host) ? [host] : (nodesByHost.get(host.split('.')[0]) ?? []);
    const nodeInPath = source.file.split(/[/\\]/).findLast((component) => nodes.has(component));
    unit.node = (otherNode === undefined ? node : undefined) ?? nodeInPath ?? unit.node ?? source.node;
  }
  const getSortKey = ({ unit, source }: UnitSnapshot) => [unit.node, unit.name, source.input, source.file].join('\0');
  return units.sort((a, b) => compareStrings(getSortKey(a), getSortKey(b)) || (a.line ?? 0) - (b.line ?? 0));
}
