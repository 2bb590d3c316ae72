import { computeHash32 } from '../../util/digest.ts';
import type { Columns } from './columns.ts';

const UUID_PATTERN = /^[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}$/;

/** Stores `auditID` in the id columns and returns true if it is a UUID. Any other client-sent text is hashed. */
export function storeAuditId(columns: Columns, row: number, auditID: string): boolean {
  const isUuid = UUID_PATTERN.test(auditID);
  columns.id0[row] = isUuid ? parseHexWord(auditID, 0) : computeHash32(auditID, 0);
  columns.id1[row] = isUuid ? parseHexWord(auditID, 9) : computeHash32(auditID, 1);
  columns.id2[row] = isUuid ? parseHexWord(auditID, 19) : computeHash32(auditID, 2);
  columns.id3[row] = isUuid ? parseHexWord(auditID, 28) : computeHash32(auditID, 3);
  return isUuid;
}

/** Parses the eight hex digits from offset `start`, skipping dashes. */
function parseHexWord(uuid: string, start: number): number {
  let word = 0;
  for (let offset = start, digitCount = 0; digitCount < 8; offset++) {
    const code = uuid.charCodeAt(offset);
    if (code === 0x2d) continue;
    word = (word << 4) | (code > 0x39 ? code - 0x57 : code - 0x30);
    digitCount++;
  }
  return word;
}

export function loadUuid({ id0, id1, id2, id3 }: Columns, row: number): string {
  const hex = [id0, id1, id2, id3].map((words) => (words[row] ?? 0).toString(16).padStart(8, '0')).join('');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

export function compareAuditIds({ id0, id1, id2, id3 }: Columns, a: number, b: number): number {
  return (
    (id0[a] ?? 0) - (id0[b] ?? 0) ||
    (id1[a] ?? 0) - (id1[b] ?? 0) ||
    (id2[a] ?? 0) - (id2[b] ?? 0) ||
    (id3[a] ?? 0) - (id3[b] ?? 0)
  );
}
