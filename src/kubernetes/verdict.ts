import { type Finding, isSeverityAtLeast, SEVERITIES } from './report.ts';

export const FAIL_LEVELS = [...SEVERITIES, 'none'] as const;
export type FailOn = (typeof FAIL_LEVELS)[number];

/** True if the finding is in the baseline or has an exception. It is still reported, but does not fail the run. */
export function isAccepted({ known, exception }: Pick<Finding, 'known' | 'exception'>): boolean {
  return known || exception !== null;
}

export function shouldFailRun(finding: Pick<Finding, 'severity' | 'known' | 'exception'>, failOn: FailOn): boolean {
  return failOn !== 'none' && isSeverityAtLeast(finding.severity, failOn) && !isAccepted(finding);
}
