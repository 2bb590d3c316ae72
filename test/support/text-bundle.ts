import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';

type Files = Record<string, string | string[]>;

/** Builds the model of a directory that has the text or the lines of `files` by path. */
export async function loadFiles(files: Files) {
  return buildClusterModel(await ingestFiles(files));
}

export async function ingestFiles(files: Files, options = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'inquest-text-'));
  try {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), Array.isArray(content) ? `${content.join('\n')}\n` : content);
    }
    return await ingestInputs([directory], ANALYSIS_SELECTION, options);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Aligns `rows`, whose cells are separated by `|`, as kubectl does. */
export function formatTable(...rows: string[]) {
  const cells = rows.map((row) => row.split('|'));
  const getWidth = (column: number) => Math.max(...cells.map((row) => row[column]?.length ?? 0)) + 3;
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(getWidth(column)))
      .join('')
      .trimEnd(),
  );
}
