import type { ClaimSpec, Labels, PersistentVolumeSpec, StorageClassSpec } from '../spec.ts';
import { parseQuantity } from './quantity.ts';
import { findMismatches, listRequirements, matchSelector, type RequirementMismatch } from './selectors.ts';
import { combineVerdicts, type Verdict } from './verdict.ts';

export interface Claim {
  namespace: string;
  name: string;
  uid?: string;
  spec: ClaimSpec;
}

export interface Volume {
  name: string;
  labels?: Labels;
  phase?: string;
  isTerminating?: boolean;
  spec: PersistentVolumeSpec;
}

export interface StorageClass {
  name: string;
  spec: StorageClassSpec;
}

export type VolumeMismatch =
  | { field: 'storageClassName' | 'storage' | 'volumeMode'; requested: string; actual: string }
  | { field: 'accessModes'; requested: string[]; actual: string[] }
  | { field: 'selector'; mismatches: RequirementMismatch[] }
  /** The volume is bound to another claim (phase Bound), was (Released), or is reserved for it (Available). */
  | { field: 'claimRef'; actual: NonNullable<PersistentVolumeSpec['claimRef']>; phase: string | undefined }
  | { field: 'phase'; actual: string };

export interface VolumeResult {
  volumeName: string;
  verdict: Verdict;
  mismatches: VolumeMismatch[];
  unknownFields: VolumeMismatch['field'][];
}

export interface BindingResult {
  /** The class after defaulting: '' for none, undefined if unknown. */
  storageClassName: string | undefined;
  provisioning:
    | 'dynamic'
    | 'no-class'
    | 'class-not-found'
    | 'no-provisioner'
    | 'volume-named'
    | 'has-selector'
    | 'unknown';
  /** Closest first: by the number of mismatches, then volumes that no other claim has, then by capacity. */
  volumes: VolumeResult[];
  /** The first of `volumes`, if all of them are ruled out. */
  closest: VolumeResult | undefined;
}

function resolveClassName({ storageClassName }: ClaimSpec, classes: StorageClass[] | undefined): string | undefined {
  if (storageClassName !== null) return storageClassName;
  const defaults = classes?.filter(({ spec }) => spec.isDefault !== false);
  if (defaults?.length === 0) return '';
  // Among several defaults the newest wins, and creation times are not known here.
  return defaults?.length === 1 && defaults[0]?.spec.isDefault ? defaults[0].name : undefined;
}

function checkVolume(claim: Claim, className: string | undefined, volume: Volume): VolumeResult {
  const mismatches: VolumeMismatch[] = [];
  const unknownFields: VolumeMismatch['field'][] = [];
  const compareField = (field: 'storageClassName' | 'volumeMode', requested?: string, actual?: string) => {
    if (requested === undefined || actual === undefined) unknownFields.push(field);
    else if (requested !== actual) mismatches.push({ field, requested, actual });
  };
  const { spec, phase, labels } = volume;
  const { claimRef, capacity = '' } = spec;
  const { selector, accessModes, storage = '' } = claim.spec;
  const hasSameName = claimRef?.namespace === claim.namespace && claimRef.name === claim.name;
  // A Released volume refers to a deleted claim, even if a claim of that name exists again.
  const hasSameUid = claimRef?.uid && claim.uid ? claimRef.uid === claim.uid : phase !== 'Released';
  const isReserved = hasSameName && hasSameUid;

  // A volume that is reserved for the claim binds whatever its class and labels; one that it names, whatever its labels.
  if (!isReserved) compareField('storageClassName', className, spec.storageClassName);
  if (!isReserved && !claim.spec.volumeName && selector !== null) {
    const verdict = matchSelector(selector, labels);
    if (verdict === 'unknown') unknownFields.push('selector');
    else if (verdict === 'mismatch' && selector && labels) {
      mismatches.push({ field: 'selector', mismatches: findMismatches(listRequirements(selector), labels) });
    }
  }
  const [requestedSize, actualSize] = [parseQuantity(storage), parseQuantity(capacity)];
  if (requestedSize === undefined || actualSize === undefined) unknownFields.push('storage');
  else if (requestedSize > actualSize) mismatches.push({ field: 'storage', requested: storage, actual: capacity });
  if (!accessModes || !spec.accessModes) unknownFields.push('accessModes');
  else if (!new Set(accessModes).isSubsetOf(new Set(spec.accessModes))) {
    mismatches.push({ field: 'accessModes', requested: accessModes, actual: spec.accessModes });
  }
  compareField('volumeMode', claim.spec.volumeMode, spec.volumeMode);

  if (claimRef === undefined) unknownFields.push('claimRef');
  if (claimRef && !isReserved) mismatches.push({ field: 'claimRef', actual: claimRef, phase });
  else if (volume.isTerminating) mismatches.push({ field: 'phase', actual: 'Terminating' });
  else if (!isReserved && !claim.spec.volumeName) {
    if (phase === undefined) unknownFields.push('phase');
    else if (phase !== 'Available') mismatches.push({ field: 'phase', actual: phase });
  }
  const verdict = combineVerdicts(mismatches.length, unknownFields.length);
  return { volumeName: volume.name, verdict, mismatches, unknownFields };
}

function getProvisioning(claim: ClaimSpec, className: string | undefined, classes: StorageClass[] | undefined) {
  if (claim.volumeName) return 'volume-named';
  if (className === '') return 'no-class';
  if (className === undefined || !classes) return 'unknown';
  const storageClass = classes.find(({ name }) => name === className);
  if (!storageClass) return 'class-not-found';
  if (storageClass.spec.provisioner === 'kubernetes.io/no-provisioner') return 'no-provisioner';
  if (storageClass.spec.provisioner === undefined) return 'unknown';
  // CSI and in-tree provisioners reject a claim with a selector.
  return claim.selector && listRequirements(claim.selector).length > 0 ? 'has-selector' : 'dynamic';
}

/** Evaluates an unbound claim. `classes` is undefined if StorageClasses were not collected. */
export function evaluateBinding(claim: Claim, volumes: Volume[], classes: StorageClass[] | undefined): BindingResult {
  const storageClassName = resolveClassName(claim.spec, classes);
  const provisioning = getProvisioning(claim.spec, storageClassName, classes);
  const results = volumes
    .filter(({ name }) => !claim.spec.volumeName || name === claim.spec.volumeName)
    .map((volume) => {
      const result = checkVolume(claim, storageClassName, volume);
      const isTaken = result.mismatches.some(({ field }) => field === 'claimRef');
      const rank = 4 * result.mismatches.length + 2 * Number(isTaken) + Number(result.verdict === 'unknown');
      return { result, rank, size: parseQuantity(volume.spec.capacity) ?? 0n };
    })
    .sort((a, b) => a.rank - b.rank || Number(a.size - b.size))
    .map(({ result }) => result);
  const closest = results[0]?.verdict === 'mismatch' ? results[0] : undefined;
  return { storageClassName, provisioning, volumes: results, closest };
}
