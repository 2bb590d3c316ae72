import { readdirSync, readFileSync } from 'node:fs';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import { parseInputFile } from '../../src/parse/parse-file.ts';
import { CorruptInputError } from '../../src/util/errors.ts';
import { createParseOptions, createRecordingSink } from './recording-sink.ts';

export const readFormatFixture = (name) => readFileSync(`fixtures/forms/${name}`);
export const listFormatFixtures = (directory) =>
  readdirSync(`fixtures/forms/${directory}`).map((name) => `${directory}/${name}`);

/** The incident that every audit fixture contains, in the apiserver's own format. */
export const PLAIN_LINES = readFormatFixture('audit/plain.log').toString().trimEnd().split('\n');
export const PLAIN_EVENTS = PLAIN_LINES.map((line) => JSON.parse(line));
export const PLAIN_IDS = PLAIN_EVENTS.map(({ auditID }) => auditID);

/** Parses one file. `corruption` makes the byte stream end with that error, and `scan` replaces the scanner. */
export async function readFile(
  content,
  { file = 'evidence', chunk = Infinity, corruption, limits, scan, ...options } = {},
) {
  const buffer = Buffer.from(Array.isArray(content) ? `${content.join('\n')}\n` : content);
  async function* generateChunks() {
    for (let start = 0; start < buffer.length; start += chunk) {
      // Overwritten after use, like the chunks of the inflater.
      const reusedChunk = Buffer.from(buffer.subarray(start, start + chunk));
      yield reusedChunk;
      reusedChunk.fill('#');
    }
    if (corruption !== undefined) throw new CorruptInputError(corruption);
  }
  const { sink, seen } = createRecordingSink();
  if (scan !== undefined) sink.scanAuditLines = (...args) => scan(sink, ...args);
  const inputFile = { input: '-', file, isGzipped: false, bytes: generateChunks() };
  await parseInputFile(inputFile, sink, createParseOptions({ limits: { ...DEFAULT_LIMITS, ...limits }, ...options }));
  return {
    ...seen,
    ids: seen.audit.map(({ event }) => event.auditID),
    errors: seen.problems.map(({ line, message }) => [line, message].join(': ')),
    reasons: seen.skipped.map(({ reason }) => reason),
  };
}
