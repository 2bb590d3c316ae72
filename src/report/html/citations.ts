import type { Evidence } from '../../kubernetes/report.ts';
import { formatLocation } from '../problem.ts';
import { FileNames } from '../text/file-names.ts';
import type { Citation } from './data.ts';

type CitedRecord = Pick<Evidence, 'kind' | 'time' | 'input' | 'file' | 'line' | 'auditID'>;

/** Returns a function that creates a citation for any of `rows`, with a file name that is unique among them. */
export function createCitationFactory(rows: readonly CitedRecord[]): (row: CitedRecord, text: string) => Citation {
  const files = new FileNames(rows);
  return (row, text) => {
    const { kind, time, line, auditID } = row;
    return { kind, time, line, auditID, text, location: formatLocation(files.getShortName(row), line) };
  };
}
