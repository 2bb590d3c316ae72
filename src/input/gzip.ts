import { constants, crc32, gunzipSync } from 'node:zlib';
import { ByteReader, CHUNK_BYTES } from './byte-reader.ts';
import { createChecksumError, hasNextStream, readExactly } from './corruption.ts';
import { inflate } from './zlib-stream.ts';

const HEADER_BYTES = 10;
const TRAILER_BYTES = 8;
const FLAGS = { headerChecksum: 2, extra: 4, name: 8, comment: 16 };

/**
 * Inflates gzip, yielding all that can be read before it throws `CorruptInputError`. The framing is read here because
 * Node's own gunzip drops its last chunk of output when a wrong checksum or trailing data follows it.
 */
export async function* gunzip(bytes: AsyncIterable<Uint8Array>): AsyncIterable<Buffer> {
  const reader = new ByteReader(bytes);
  try {
    do {
      await skipHeader(reader);
      let checksum = 0;
      for await (const chunk of inflate(reader, 'gzip')) {
        checksum = crc32(chunk, checksum);
        yield chunk;
      }
      if ((await readExactly(reader, TRAILER_BYTES, 'gzip')).readUInt32LE(0) !== checksum)
        throw createChecksumError('gzip');
    } while (await hasNextStream(reader, 'gzip'));
  } finally {
    await reader.close();
  }
}

/**
 * Like `gunzip`, but a chunk is valid only until the next is requested. Output buffers that are left to the garbage
 * collector cause a full collection every few megabytes.
 */
export async function* gunzipTransient(bytes: AsyncIterable<Uint8Array>): AsyncIterable<Buffer> {
  for await (const chunk of gunzip(bytes)) {
    const { buffer, byteOffset, length } = chunk;
    yield chunk;
    // zlib writes to a buffer until it is full, so only its last chunk may free it.
    if (buffer instanceof ArrayBuffer && buffer.byteLength === CHUNK_BYTES && byteOffset + length === CHUNK_BYTES)
      buffer.transfer(0);
  }
}

/** Inflates the first bytes of a gzip stream. Returns an empty buffer if they are corrupt. */
export function inflateHead(head: Buffer): Buffer {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH });
  } catch {
    return Buffer.alloc(0);
  }
}

async function skipHeader(reader: ByteReader): Promise<void> {
  const flags = (await readExactly(reader, HEADER_BYTES, 'gzip')).readUInt8(3);
  if (flags & FLAGS.extra) await reader.skip((await readExactly(reader, 2, 'gzip')).readUInt16LE(0));
  if (flags & FLAGS.name) await skipCString(reader);
  if (flags & FLAGS.comment) await skipCString(reader);
  if (flags & FLAGS.headerChecksum) await reader.skip(2);
}

async function skipCString(reader: ByteReader): Promise<void> {
  await reader.skipWhile((byte) => byte !== 0);
  await reader.skip(1);
}
