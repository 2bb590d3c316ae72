/** Determines whether a report's input contains the objects of a finding. */

import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import { formatObjectReference, type ObjectKey } from '../../kubernetes/object.ts';
import type { EvidenceType } from '../../kubernetes/report.ts';
import { memoizeWeakly } from '../../util/collections.ts';
import type { StoredFinding, StoredReport } from '../stored-report.ts';

/** `selectedObjects` restricts a finding to some of its `objects`. */
export type PartialFinding = StoredFinding & { selectedObjects?: readonly ObjectKey[] };

type Entries = NonNullable<StoredReport['coverage']['objects']>;

const indexEntries = memoizeWeakly((entries: Entries) => {
  const toSets = ({ listedNamespaces, names }: Entries[number]) => ({
    namespaces: new Set(listedNamespaces.map(stripGeneratedSuffix)),
    names: new Set(names),
  });
  return new Map(entries.map((entry) => [entry.resource, toSets(entry)]));
});

/** True if `entries` has the object itself, or a complete list that would contain it. */
function isCollected(entries: Entries, { resource, namespace, name }: ObjectKey): boolean {
  const entry = indexEntries(entries).get(resource);
  if (entry === undefined) return false;
  return entry.namespaces.has(stripGeneratedSuffix(namespace ?? '')) || entry.names.has(`${namespace ?? ''}/${name}`);
}

/** The objects and lists without which the rule cannot report `finding`. */
function getRequiredObjects(finding: PartialFinding, evidenceType: EvidenceType): ObjectKey[] {
  const { selectedObjects: objects = finding.objects, evidence, facts } = finding;
  if (evidenceType === 'events') {
    const subjects =
      objects.length > 0 ? objects : evidence.flatMap((row) => (row.kind === 'event' && row.object) || []);
    const namespaces = subjects.map(({ namespace }) => namespace || 'default');
    return namespaces.map((namespace) => ({ group: '', resource: 'events', namespace, name: '' }));
  }
  const cited = evidence.flatMap(({ kind, object }) => (kind === 'snapshot' && object) || []);
  const ownObjects = objects.filter(({ resource }) => cited.some((object) => object.resource === resource));
  // A log shows a crash; only the status shows that it continues.
  if (evidenceType !== 'snapshots') return evidenceType === 'logs' && facts.ongoing === true ? ownObjects : [];
  // An alert or an operator's status can report an object that was not collected itself.
  return ownObjects.length > 0 ? ownObjects : cited;
}

/** Names the first object that `finding` needs and `report` lacks, or returns null if it has all. */
export function describeMissingObject(
  finding: PartialFinding,
  evidenceType: EvidenceType,
  { coverage: { objects: entries } }: StoredReport,
  reportLabel: string,
): string | null {
  const missing = getRequiredObjects(finding, evidenceType).find((object) => !entries || !isCollected(entries, object));
  if (missing === undefined) return null;
  if (entries === undefined) return `${reportLabel} is a report that does not record which objects were collected`;
  const list = `complete list of ${missing.resource}${missing.namespace ? ` in namespace ${missing.namespace}` : ''}`;
  return missing.name && missing.resource !== 'alerts'
    ? `${reportLabel} has neither an intact copy of ${formatObjectReference(missing)} nor a ${list}`
    : `${reportLabel} has no ${list}`;
}
