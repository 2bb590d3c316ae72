// The package's own stream decodes a megabyte of input at once, which can be many gigabytes of output.
import bzip2 from 'unbzip2-stream/lib/bzip2.js';
import { type ByteReader, CHUNK_BYTES } from './byte-reader.ts';
import { createCorruptionError, createTruncationError, hasNextStream } from './corruption.ts';

const BLOCK_UNIT = 100_000;
/** Upper bound on the compressed size of a 900,000-byte block. */
const MAX_BLOCK_BYTES = 1_200_000;

export async function* decompressBzip2(reader: ByteReader): AsyncGenerator<Buffer> {
  do yield* readStream(reader);
  while (await hasNextStream(reader, 'bzip2'));
}

async function* readStream(reader: ByteReader): AsyncGenerator<Buffer> {
  const workspace = new Int32Array(BLOCK_UNIT * bzip2.header(new BitReader(await reader.take(4), 0).read));
  let checksum: number | null = 0;
  let firstBit = 0;
  while (checksum !== null) {
    const bits = new BitReader(await reader.peek(MAX_BLOCK_BYTES), firstBit);
    const output = new OutputBuffer();
    try {
      checksum = bzip2.decompress(bits.read, output.add, workspace, workspace.length, checksum);
    } catch {
      throw bits.isExhausted ? createTruncationError(reader, 'bzip2') : createCorruptionError('bzip2');
    }
    await reader.skip(bits.position >> 3);
    firstBit = bits.position & 7;
    yield* output.getChunks();
  }
}

class BitReader {
  position: number;
  isExhausted = false;
  private readonly bytes: Buffer;

  constructor(bytes: Buffer, position: number) {
    this.bytes = bytes;
    this.position = position;
  }

  read = (count: number | null): number => {
    const end = this.position + (count ?? -this.position & 7);
    this.isExhausted = end > this.bytes.length * 8;
    if (this.isExhausted) throw new RangeError('out of bits');
    let value = 0;
    for (let index = this.position; index < end; index++)
      value = (value << 1) | (((this.bytes[index >> 3] ?? 0) >> (~index & 7)) & 1);
    this.position = end;
    return value;
  };
}

class OutputBuffer {
  private readonly fullChunks: Buffer[] = [];
  private current = Buffer.allocUnsafe(CHUNK_BYTES);
  private length = 0;

  add = (byte: number): void => {
    if (this.length === CHUNK_BYTES) {
      this.fullChunks.push(this.current);
      this.current = Buffer.allocUnsafe(CHUNK_BYTES);
      this.length = 0;
    }
    this.current[this.length++] = byte;
  };

  getChunks(): Buffer[] {
    return [...this.fullChunks, this.current.subarray(0, this.length)];
  }
}
