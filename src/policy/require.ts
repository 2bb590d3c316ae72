import { EVIDENCE_NAMES, type EvidenceType } from '../kubernetes/report.ts';
import { formatList } from '../util/format-text.ts';

/** Returns an error message if a `required` evidence type is missing, or null otherwise. */
export function findUnmetRequirement(
  { evidence }: { evidence: Partial<Record<EvidenceType, object | null>> },
  required: readonly EvidenceType[] = [],
  inputLabel = 'the input',
): string | null {
  const missingTypes = [...new Set(required)].filter((type) => !evidence[type]);
  if (missingTypes.length === 0) return null;
  return `${formatList(missingTypes.map((type) => EVIDENCE_NAMES[type]))} are required, but ${inputLabel} has none`;
}
