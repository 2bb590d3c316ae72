import type { Change } from '../cluster/changes/change.ts';
import { getChanges } from '../cluster/changes.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { ReportedChange } from '../kubernetes/report.ts';
import { computeDigest } from '../util/digest.ts';
import { toIso, toIsoOrNull } from '../util/time.ts';
import { sampleRecords, toEvidence } from './evidence.ts';

export function listReportedChanges(cluster: ClusterModel): ReportedChange[] {
  return getChanges(cluster).map((change) => {
    const { kind, from, to, summary, objects, actor } = change;
    const times = { from: toIso(from), to: toIsoOrNull(to) };
    return {
      id: getChangeId(change),
      kind,
      ...times,
      summary,
      objects,
      actor,
      evidence: sampleRecords(change).map(toEvidence),
    };
  });
}

/** The id is derived from no names, so it cannot be used to confirm a guess at a redacted name. */
export function getChangeId({ kind, from, records }: Change): string {
  return computeDigest(`${kind} ${from} ${records[0]?.line} ${records.length}`, 8);
}
