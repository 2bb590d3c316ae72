import type { TimeFormatter } from '../../time-formatter.ts';
import type { FindingCardData, PageData } from '../data.ts';
import { createFixedZoneFormatter } from '../zone.ts';

/** State shared by all components of the page. */
export interface PageContext {
  clock: TimeFormatter;

  findings: Map<string, FindingCardData>;
  isPrinting(): boolean;
}

export function createPageContext(data: PageData): PageContext {
  const findings = data.page === 'report' ? data.findings : [];
  let isPrinting = false;
  addEventListener('beforeprint', () => (isPrinting = true));
  addEventListener('afterprint', () => (isPrinting = false));
  return {
    clock: createFixedZoneFormatter(data.zone),

    findings: new Map(findings.map((finding) => [finding.id, finding])),
    isPrinting: () => isPrinting,
  };
}
