/** `unknown` when the result depends on a field that the source does not show. */
export type Verdict = 'match' | 'mismatch' | 'unknown';

export function toVerdict(isMatch: boolean | undefined): Verdict {
  if (isMatch === undefined) return 'unknown';
  return isMatch ? 'match' : 'mismatch';
}

/** Three-valued conjunction: one mismatch decides, whatever else is unknown. */
export function combineVerdicts(mismatchCount: number, unknownCount: number): Verdict {
  if (mismatchCount > 0) return 'mismatch';
  return unknownCount > 0 ? 'unknown' : 'match';
}
