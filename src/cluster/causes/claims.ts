/** Explains a Pending PersistentVolumeClaim by the volume that comes closest to satisfying it. */

import { formatRequirement } from '../../kubernetes/evaluate/selectors.ts';
import { evaluateBinding, type VolumeMismatch } from '../../kubernetes/evaluate/volume-binding.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';
import { type Blocker, citeSpecField } from './blocker.ts';

const getStorage = memoizePerCluster((cluster) => {
  const classes = getSnapshots(cluster, 'storageclasses').map(({ object, spec }) => ({
    name: object.name,
    spec: spec.storageClass ?? {},
  }));
  const volumes = getSnapshots(cluster, 'persistentvolumes', '').map((volume) => ({
    name: volume.object.name,
    spec: volume.spec.volume ?? {},
    isTerminating: volume.deleting !== null,
    ...(volume.hasLabels && { labels: volume.labels }),
    ...(volume.phase && { phase: volume.phase }),
  }));
  const getClaimId = (claim?: { namespace: string; name: string } | null) => `${claim?.namespace}/${claim?.name}`;
  const reservedClaimIds = new Set(volumes.map(({ spec }) => getClaimId(spec.claimRef)));
  const results = new Map<string, ReturnType<typeof evaluateBinding>>();
  return {
    classes,
    /** Claims with equal specs share a result, unless a volume refers to them. */
    evaluateClaim: ({ object, uid, spec: { claim = {} } }: Snapshot) => {
      const key = JSON.stringify([claim, reservedClaimIds.has(getClaimId(object)) && object]);
      return results.getOrInsertComputed(key, () =>
        evaluateBinding(
          { ...object, ...(uid && { uid }), spec: claim },
          volumes,
          classes.length > 0 ? classes : undefined,
        ),
      );
    },
  };
});

export function findClaimBlocker(cluster: ClusterModel, claim: Snapshot): Blocker | null {
  const { object } = claim;
  const { classes, evaluateClaim } = getStorage(cluster);
  const { storageClassName, provisioning, closest, volumes } = evaluateClaim(claim);
  const messages = cluster.getObjectEvents(object).map(({ message }) => message);
  const reportedClass = messages.map((text) => /storageclass\S* "([^"]+)" not found/.exec(text)?.[1]).find(Boolean);
  const isClassMissing =
    provisioning === 'class-not-found' || (provisioning === 'unknown' && reportedClass !== undefined);
  if (!isClassMissing && (provisioning === 'dynamic' || provisioning === 'unknown')) return null;
  const className = storageClassName ?? reportedClass;
  const classNote = `StorageClass ${className} does not exist`;
  const volume =
    closest &&
    cluster.findSnapshot({ group: '', resource: 'persistentvolumes', namespace: '', name: closest.volumeName });
  const mismatch = closest?.mismatches[0];
  const isTaken = closest?.mismatches.some(({ field }) => field === 'claimRef' || field === 'phase');
  // Another claim's volume is relevant only if it would satisfy this one.
  if (!closest || !volume || !mismatch || (isTaken && closest.mismatches.length > 1)) {
    const [candidate] = volumes;
    if (candidate?.verdict === 'match') return null;
    if (!isClassMissing) {
      if (
        candidate?.verdict !== 'unknown' ||
        !messages.some((text) => text.startsWith('no persistent volumes available'))
      )
        return null;
      return {
        confidence: 'proven',
        headline: 'no available volume satisfies it',
        notes: [
          `PersistentVolume ${candidate.volumeName} is closest, but the input does not show ${formatList(candidate.unknownFields)} for both`,
        ],
        help: `compare \`kubectl get pvc/${object.name} -n ${object.namespace} -o yaml\` with the volume, then recreate the claim or add a volume`,
        records: [],
      };
    }
    const classNames = classes.map(({ name }) => name);
    return {
      diagnosis: { code: 'volume-claim-mismatch', object, field: 'storageClassName' },
      confidence: 'proven',
      headline: classNote,
      explanation: `${classNote}${classNames.length > 0 ? `; the cluster has ${formatList(classNames, 5)}` : ''}`,
      help: 'create the StorageClass, or recreate the claim with the `storageClassName` of an existing one',
      records: [],
    };
  }
  const label = `PersistentVolume ${closest.volumeName}`;
  const sides = closest.mismatches.map(describeMismatch);
  const [requested, actual] = [formatList(sides.map(([side]) => side)), formatList(sides.map(([, side]) => side))];
  const volumeRecord = citeSnapshot(volume, null, actual);
  if (mismatch.field === 'phase') return null;
  if (mismatch.field === 'claimRef')
    return {
      diagnosis: { code: 'volume-already-bound', object, field: null },
      confidence: closest.unknownFields.length === 0 ? 'proven' : 'likely',
      headline: `${label} belongs to another claim`,
      explanation: `no available volume satisfies it, and the closest one, ${label}, ${actual}`,
      help:
        mismatch.phase === 'Released'
          ? "create another PersistentVolume, or remove this one's `spec.claimRef` if the claim may have its data"
          : 'create another PersistentVolume for this claim, or let the pod use the claim that has this one',
      records: [volumeRecord],
    };
  const { field } = mismatch;
  return {
    diagnosis: { code: 'volume-claim-mismatch', object, field },
    confidence: 'proven',
    headline: `${label} does not satisfy its ${field === 'storage' ? 'storage request' : field}`,
    explanation: `it requests ${requested}, but the closest volume, ${label}, ${actual}`,
    notes: isClassMissing ? [classNote] : [],
    help: `recreate the claim with \`${field === 'storage' ? 'resources.requests.storage' : field}\` set to match the volume, or create a PersistentVolume that satisfies it`,
    records: [citeSpecField(claim, `claim.${field}`, `requests ${requested}`), volumeRecord],
  };
}

/** Returns what the claim requests, and a predicate for what the volume has. */
function describeMismatch(mismatch: VolumeMismatch): [requested: string, actual: string] {
  switch (mismatch.field) {
    case 'phase':
      return ['', `is ${mismatch.actual}`];
    case 'claimRef': {
      const relation = { Bound: 'is bound to', Released: 'was released by' }[mismatch.phase ?? 'Bound'];
      return ['', `${relation ?? 'is reserved for'} claim ${mismatch.actual.namespace}/${mismatch.actual.name}`];
    }
    case 'selector': {
      const { mismatches } = mismatch;
      const labels = mismatches.map(({ requirement: { key }, actual }) =>
        actual === null ? `no label ${key}` : `${key}=${actual}`,
      );
      const selector = mismatches.map(({ requirement }) => formatRequirement(requirement)).join(',');
      return [`a volume labelled ${selector}`, `has ${formatList(labels)}`];
    }
    case 'storageClassName': {
      const formatClass = (name: string) => (name ? `the class ${name}` : 'no class');
      return [formatClass(mismatch.requested), `has ${formatClass(mismatch.actual)}`];
    }
    default:
      return [String(mismatch.requested), `provides ${String(mismatch.actual)}`];
  }
}
