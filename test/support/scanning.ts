/** Parses audit lines with the scanner or with `JSON.parse`, into the same shape. */

import { UNKNOWN_LOCATION } from '../../src/kubernetes/source.ts';
import { decodeRequest } from '../../src/parse/audit/decode.ts';
import { AuditIntake } from '../../src/store/audit-intake.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { BatchMerger } from '../../src/store/table/merger.ts';
import { RequestRow } from '../../src/store/table/row.ts';
import { toPlainRequest } from './plain-request.ts';

export const source = { ...UNKNOWN_LOCATION, input: 'audit.log', file: 'audit.log', node: 'master-0' };

/** Reuses one scanner for all blocks, so that its cache of earlier lines is tested too. */
export function createScanFunction() {
  const intake = new AuditIntake({ ...ANALYSIS_SELECTION, originals: true });
  const merger = new BatchMerger();
  return (block: Buffer, blockSource = source) => {
    const { end, lineCount } = intake.scan(block, 0, blockSource, 1, Infinity);
    merger.clear();
    merger.add(0, intake.rows.takeBatch());
    return {
      end,
      lines: lineCount,
      requests: Array.from({ length: merger.count }, (_, row) => toPlainRequest(new RequestRow(merger, row))),
    };
  };
}

export const parseAuditLine = (line: string, lineNumber = 1) =>
  toPlainRequest(decodeRequest(JSON.parse(line), source, lineNumber, line.trimEnd()));
