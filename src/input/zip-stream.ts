import { crc32 } from 'node:zlib';
import { CorruptInputError } from '../util/errors.ts';
import { ByteReader } from './byte-reader.ts';
import { createChecksumError, memoizeTruncationError, toArchiveError } from './corruption.ts';
import type { Entry } from './input-file.ts';
import { inflate } from './zlib-stream.ts';

const LOCAL_HEADER = Buffer.from('PK\x03\x04');
const DIRECTORY_HEADER = Buffer.from('PK\x01\x02');
const DESCRIPTOR = Buffer.from('PK\x07\x08');
/** The descriptor of an empty entry, up to its size. */
const EMPTY_DESCRIPTOR = Buffer.concat([DESCRIPTOR], 12);
const HEADER_BYTES = 30;
const MAX_DESCRIPTOR_BYTES = 24;
const HAS_DATA_DESCRIPTOR = 8;
const SIZE_IS_64_BIT = 0xffffffff;

interface LocalHeader {
  name: string;
  method: number;
  flags: number;
  checksum: number;
  /** Null if the local header omits it. */
  size: number | null;
}

/** Reads a zip by its local headers, for when the central directory is unavailable. Returns at that directory. */
export async function* readZipSequentially(reader: ByteReader): AsyncGenerator<Entry> {
  const getTruncationError = memoizeTruncationError(reader, 'zip');
  while (await findHeader(reader, getTruncationError)) {
    const header = await readHeader(reader, getTruncationError);
    const { name, size } = header;
    const unsupportedReason = getUnsupportedReason(header.method, header.flags);
    if (size !== null) {
      const end = reader.position + size;
      const data = new ByteReader(reader.slice(size, getTruncationError));
      if (unsupportedReason) yield { name, problem: unsupportedReason };
      else if (!name.endsWith('/')) yield { name, bytes: readContent(header, data, reader, getTruncationError) };
      if (!(await reader.skip(end - reader.position))) throw getTruncationError();
    } else if (header.method === DEFLATED && !unsupportedReason) {
      yield* readUnsizedEntry(name, readContent(header, reader, reader, getTruncationError));
    } else {
      const advice = 'give inquest the whole zip as a file';
      throw new CorruptInputError(`from ${name} on, the zip cannot be read without its central directory; ${advice}`);
    }
  }
}

/** Only inflating finds the end of such an entry, so it is read to its end even if the consumer skips it. */
async function* readUnsizedEntry(name: string, content: AsyncIterable<Buffer>): AsyncGenerator<Entry> {
  const reader = new ByteReader(mapToArchiveErrors(content));
  try {
    if (!name.endsWith('/')) yield { name, bytes: reader.readRemaining() };
    await reader.skip(Infinity);
  } finally {
    await reader.close();
  }
  if (reader.error) throw reader.error;
}

async function* mapToArchiveErrors(content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* content;
  } catch (error) {
    throw error instanceof CorruptInputError ? toArchiveError(error) : error;
  }
}

/** Skips any data descriptor. Returns true at a local header, false at the central directory. */
async function findHeader(reader: ByteReader, getTruncationError: () => CorruptInputError): Promise<boolean> {
  const lookaheadBytes = MAX_DESCRIPTOR_BYTES + LOCAL_HEADER.length;
  const lookahead = await reader.peek(lookaheadBytes);
  const entry = lookahead.indexOf(LOCAL_HEADER);
  if (entry >= 0) return reader.skip(entry);
  if (lookahead.includes(DIRECTORY_HEADER)) return false;
  throw lookahead.length < lookaheadBytes
    ? getTruncationError()
    : new CorruptInputError('a zip header is corrupt; the rest of the archive is lost');
}

async function readHeader(reader: ByteReader, getTruncationError: () => CorruptInputError): Promise<LocalHeader> {
  const fixed = await reader.take(HEADER_BYTES);
  if (fixed.length < HEADER_BYTES) throw getTruncationError();
  const nameBytes = fixed.readUInt16LE(26);
  const name = await reader.take(nameBytes);
  if (name.length < nameBytes || !(await reader.skip(fixed.readUInt16LE(28)))) throw getTruncationError();
  const flags = fixed.readUInt16LE(6);
  const size = fixed.readUInt32LE(18);
  const sizeIsDeferred =
    size === 0 && flags & HAS_DATA_DESCRIPTOR && !(await reader.peek(EMPTY_DESCRIPTOR.length)).equals(EMPTY_DESCRIPTOR);
  return {
    name: decodeEntryName(name),
    method: fixed.readUInt16LE(8),
    flags,
    checksum: fixed.readUInt32LE(14),
    size: size === SIZE_IS_64_BIT || sizeIsDeferred ? null : size,
  };
}

function readContent(header: LocalHeader, data: ByteReader, zip: ByteReader, getTruncationError: () => Error) {
  const content = header.method === DEFLATED ? inflate(data, 'zip') : data.readRemaining();
  if (!(header.flags & HAS_DATA_DESCRIPTOR)) return verifyChecksum(content, header.method, () => header.checksum);
  return verifyChecksum(content, header.method, async () => {
    const descriptor = await zip.peek(8);
    if (descriptor.length < 8) throw getTruncationError();
    return descriptor.readUInt32LE(descriptor.indexOf(DESCRIPTOR) === 0 ? 4 : 0);
  });
}

export const DEFLATED = 8;
const STORED = 0;
/** bzip2, zstd and xz entries are ordinary streams of their kinds, which are recognised like any other file. */
const SELF_DESCRIBING = new Set([12, 93, 95]);
const ENCRYPTED = 1;

/** Why a zip entry cannot be read, or null if it can. */
export function getUnsupportedReason(method: number, flags: number): string | null {
  if (flags & ENCRYPTED) return 'this zip entry is encrypted and was not read; unzip it with its password first';
  if (method === STORED || method === DEFLATED || SELF_DESCRIBING.has(method)) return null;
  return `this zip entry uses compression method ${method} and was not read; unzip it first`;
}

/** Yields `content`, and throws at its end if its CRC-32 differs from `getExpectedChecksum()`. */
export async function* verifyChecksum(
  content: AsyncIterable<Buffer>,
  method: number,
  getExpectedChecksum: () => number | Promise<number>,
): AsyncGenerator<Buffer> {
  let checksum = 0;
  for await (const chunk of content) {
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== (await getExpectedChecksum()) && !SELF_DESCRIBING.has(method)) throw createChecksumError('zip');
}

export function decodeEntryName(raw: Buffer): string {
  return raw.toString().replaceAll('\\', '/');
}
