import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { analyze } from '../../src/index.ts';

/** Writes `lines` to a plain text file, like a saved bug comment, and returns its path. */
export function writePasteFile(...lines: string[]) {
  const directory = mkdtempSync(join(tmpdir(), 'inquest-paste-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const file = join(directory, 'comment.txt');
  writeFileSync(file, `${lines.join('\n')}\n`);
  return file;
}

export const analyzeLines = async (...lines: string[]) => (await analyze([writePasteFile(...lines)])).findings;
