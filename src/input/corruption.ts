/** Errors for truncated and corrupt containers. */
import { CorruptInputError } from '../util/errors.ts';
import { formatBytes } from '../util/format-text.ts';
import type { ByteReader } from './byte-reader.ts';
import { BLOCK_BYTES, type Compression, detectContainer } from './signatures.ts';

/** Returns the error of the enclosing container if there is one, since that caused the truncation. */
export function createTruncationError(reader: ByteReader, format: string): CorruptInputError {
  return reader.error ?? new CorruptInputError(`${format} stream is truncated`);
}

export function createCorruptionError(format: string): CorruptInputError {
  return new CorruptInputError(`${format} stream is corrupt and cannot be read to its end`);
}

export function createChecksumError(format: string): CorruptInputError {
  return new CorruptInputError(`${format} checksum does not match, so some of what was read may be wrong`);
}

/** Its message states that the rest of the archive is lost, so nested archives do not append that again. */
class ArchiveError extends CorruptInputError {}

export function toArchiveError(cause: CorruptInputError): CorruptInputError {
  return cause instanceof ArchiveError ? cause : new ArchiveError(`${cause.message}; the rest of the archive is lost`);
}

/** Returns a getter for the error of a truncated archive. It always gives the same object, which is reported once. */
export function memoizeTruncationError(reader: ByteReader, format: string): () => CorruptInputError {
  let error: CorruptInputError | undefined;
  return () => (error ??= toArchiveError(reader.error ?? new CorruptInputError(`${format} archive is truncated`)));
}

const PADDING = new Set(Buffer.from('\0\r\n '));

/** Returns true if another stream follows, as in `cat a.gz b.gz`. Throws on trailing bytes other than padding. */
export async function hasNextStream(reader: ByteReader, format: Compression): Promise<boolean> {
  await reader.skipWhile((byte) => PADDING.has(byte));
  const head = await reader.peek(BLOCK_BYTES);
  if (detectContainer(head) === format) return true;
  const start = reader.position;
  await reader.skip(Infinity);
  if (reader.error) throw reader.error;
  if (head.length === 0) return false;
  const size = formatBytes(reader.position - start);
  throw new CorruptInputError(`${size} after the end of the ${format} stream could not be read`);
}

export async function readExactly(reader: ByteReader, byteCount: number, format: string): Promise<Buffer> {
  const bytes = await reader.take(byteCount);
  if (bytes.length < byteCount) throw createTruncationError(reader, format);
  return bytes;
}
