import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { gunzip } from '../../src/input/gzip.ts';
import { type ReadOptions, readInputFiles } from '../../src/input/read-inputs.ts';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import { CorruptInputError } from '../../src/util/errors.ts';

export const getFixturePath = (name: string) => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));
export const readFixture = (name: string) => readFileSync(getFixturePath(name));

export async function* splitIntoChunks(bytes: Uint8Array, size = Infinity) {
  for (let offset = 0; offset < bytes.length; offset += size) yield bytes.subarray(offset, offset + size);
}

export function flipByte(bytes: Buffer, offset: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[offset < 0 ? copy.length + offset : offset] ^= 0xff;
  return copy;
}

export function createReadOptions(options: Partial<ReadOptions>): ReadOptions {
  const ignore = () => {};
  const listeners = { onProblem: ignore, onSkipped: ignore, onProgress: ignore };
  return {
    limits: DEFAULT_LIMITS,
    stdin: undefined,
    signal: undefined,
    isIncluded: () => true,
    ...listeners,
    ...options,
  };
}

/** A stream's text, and the message of the `CorruptInputError` that ended it. */
export async function readToEnd(bytes: AsyncIterable<Uint8Array>) {
  const chunks: Uint8Array[] = [];
  let errorMessage: string | null = null;
  try {
    for await (const chunk of bytes) chunks.push(chunk);
  } catch (error) {
    if (!(error instanceof CorruptInputError)) throw error;
    errorMessage = error.message;
  }
  return { text: Buffer.concat(chunks).toString('latin1'), errorMessage };
}

/** Reads everything. `problems` has both what was reported and what was thrown. */
export async function read(inputs: string[], options: Partial<ReadOptions> = {}) {
  const files: Record<string, string> = {};
  const skipped: Record<string, string> = {};
  const problems: string[] = [];
  const order: string[] = [];
  const all = createReadOptions({
    onProblem: ({ file, message }) => problems.push(`${file}: ${message}`),
    onSkipped: ({ file, reason }) => Object.assign(skipped, { [file]: reason }),
    ...options,
  });
  for await (const file of readInputFiles(inputs, all)) {
    const { text, errorMessage } = await readToEnd(file.isGzipped ? gunzip(file.bytes) : file.bytes);
    files[file.file] = text;
    order.push(file.file);
    if (errorMessage) problems.push(`${file.file}: ${errorMessage}`);
  }
  return { files, skipped, problems, order };
}

export const readBytes = (bytes: Uint8Array, chunkSize = Infinity, options: Partial<ReadOptions> = {}) =>
  read(['-'], { stdin: splitIntoChunks(bytes, chunkSize), ...options });
