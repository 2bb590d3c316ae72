import { createHash } from 'node:crypto';
import { readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { flipByte } from '../input/helpers.ts';
import { createTempDirectory } from '../support/archives.ts';
import { createAuditEvent, createSeries, createWorkload, getAuditPath } from '../support/gather.ts';

/** Over a mebibyte even when gzipped, so that a worker reads it from disk itself. */
function createLargeLog(name) {
  const createRandomHex = (seconds) => createHash('shake256', { outputLength: 600 }).update(`${seconds}`).digest('hex');
  const events = createSeries(2500, 0.2, (seconds) =>
    createAuditEvent(seconds, createWorkload(name), 'update', `configmaps shop/${name}`, {
      annotations: { noise: createRandomHex(seconds) },
    }),
  );
  return events.map((event) => `${JSON.stringify(event)}\n`).join('');
}

test('large files yield the same report, including corruption, when workers read them', async () => {
  const root = createTempDirectory({
    [getAuditPath('master-0')]: createLargeLog('plain'),
    [`${getAuditPath('master-1')}.gz`]: gzipSync(createLargeLog('sound')),
    [`${getAuditPath('master-2')}.gz`]: gzipSync(createLargeLog('cut')).subarray(0, -50_000),
    [`${getAuditPath('master-3')}.gz`]: flipByte(gzipSync(createLargeLog('corrupt'), { level: 0 }), 11),
    [`${getAuditPath('master-4')}.gz`]: flipByte(gzipSync(createLargeLog('flipped')), -50_000),
  });
  const progressFractions = [];
  const singleThreadReport = await analyze([root], { jobs: 1 });
  expect(singleThreadReport.coverage.requests).toBeGreaterThan(9000);
  expect(new Set(singleThreadReport.coverage.problems.map(({ file }) => file)).size).toBe(3);
  expect(
    await analyze([root], { jobs: 2, onProgress: (bytesRead, total) => progressFractions.push(bytesRead / total) }),
  ).toEqual(singleThreadReport);
  expect(progressFractions).toEqual(progressFractions.toSorted((a, b) => a - b));
  expect(new Set(progressFractions).size).toBeGreaterThan(6);
  expect(progressFractions.at(-1)).toBe(1);
});

test('a log that is rotated after it was opened is still read, and is then closed', async () => {
  const path = join(createTempDirectory({ 'audit.log': createLargeLog('live') }), 'audit.log');
  let isRotated = false;
  const onProgress = (bytesRead) => {
    if (bytesRead === 0 || isRotated) return;
    isRotated = true;
    renameSync(path, `${path}.1`);
    writeFileSync(path, '');
  };
  const { coverage } = await analyze([path], { jobs: 2, onProgress });
  expect([isRotated, coverage.requests]).toEqual([true, 2500]);
  const openDescriptorCount = readdirSync('/dev/fd').length;
  await analyze([`${path}.1`], { jobs: 2 });
  expect(readdirSync('/dev/fd')).toHaveLength(openDescriptorCount);
});
