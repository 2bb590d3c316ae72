import { EVIDENCE_NAMES, type Evidence, type EvidenceType, type Finding } from '../../kubernetes/report.ts';
import { uniqueBy } from '../../util/collections.ts';
import { formatList } from '../../util/format-text.ts';

/** Returns text such as `audit logs or pod logs`. */
export function describeRequiredEvidence(needs: readonly EvidenceType[]): string {
  return formatList(needs.map((type) => EVIDENCE_NAMES[type])).replace(' and ', ' or ');
}

const MIN_ROW_COUNT = 3;
const MAX_ROW_COUNT = 6;

/** Selects representative rows in their original order: the fault's first and last, and the first of each kind. */
export function selectKeyRows({ evidence, facts, firstSeen, lastSeen }: Finding): readonly Evidence[] {
  if (evidence.length <= MIN_ROW_COUNT + 1) return evidence;
  // Show fewer rows for a problem that ended with the install, so that it does not displace current ones.
  const maxRowCount = facts.duringInstall === true ? MIN_ROW_COUNT : MAX_ROW_COUNT;
  // Rows before and after the fault are context.
  const rowsDuringFault = evidence.filter(
    ({ time }) => time && lastSeen && time >= (firstSeen ?? '') && time <= lastSeen,
  );
  const boundaryRows = [...rowsDuringFault.slice(0, 1), ...rowsDuringFault.slice(-1)];
  const firstRows = [...uniqueBy(evidence, ({ kind }) => kind), ...uniqueBy(evidence, getSimilarityKey)];
  const distinctRows = new Set([...boundaryRows, ...firstRows]);
  const count = Math.max(MIN_ROW_COUNT, Math.min(distinctRows.size, maxRowCount));
  const selectedRows = [...new Set([...distinctRows, ...rowsDuringFault, ...evidence])].slice(0, count);
  return evidence.filter((row) => selectedRows.includes(row));
}

/** Returns a key that is equal for the iterations of a loop. */
function getSimilarityKey({ kind, request, actor, text }: Evidence): string {
  if (request !== null) return [request.verb, request.subresource, request.code, actor].join(' ');
  const words = text.split(' ').filter((word) => /^[a-z]+:?$/i.test(word));
  return [kind, ...words.slice(0, 5)].join(' ');
}
