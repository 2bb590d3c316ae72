/** Runs the decompressors of node:zlib over a `ByteReader`, and recovers the output that they drop on an error. */
import type { Transform } from 'node:stream';
import { createInflateRaw, type Zlib } from 'node:zlib';
import { type ByteReader, CHUNK_BYTES } from './byte-reader.ts';
import { createChecksumError, createCorruptionError, createTruncationError } from './corruption.ts';

/** Input shorter than this gets an output buffer of `SMALL_CHUNK_BYTES`. */
const SMALL_INPUT_BYTES = 32 * 1024;
const SMALL_CHUNK_BYTES = 64 * 1024;
/** Input retained for `recoverOutput`. Beyond this offset, corruption also loses the output chunk that contains it. */
export const REPLAY_BYTES = 32 * CHUNK_BYTES;
const REPLAY_STEP_SIZES = [4096, 64, 1];

type CreateStream = (options: { chunkSize: number; readableHighWaterMark: number }) => Transform & Zlib;

/** Inflates one raw deflate stream. */
export function inflate(reader: ByteReader, format: string): AsyncGenerator<Buffer> {
  return decompress(reader, format, createInflateRaw);
}

/** Leaves `reader` at the byte after the compressed stream. `format` names the stream in error messages. */
export async function* decompress(reader: ByteReader, format: string, create: CreateStream): AsyncGenerator<Buffer> {
  const start = reader.position;
  const history: Buffer[] = [];
  const decoder = new ZlibDecoder(create, (await reader.has(SMALL_INPUT_BYTES)) ? CHUNK_BYTES : SMALL_CHUNK_BYTES);
  yield* decoder.decode(async () => {
    const chunk = await reader.read();
    if (reader.position - start > REPLAY_BYTES) history.length = 0;
    else if (chunk) history.push(chunk);
    return chunk;
  });
  if (decoder.errorCode === null) return reader.unread(decoder.getUnconsumedInput());
  if (decoder.errorCode === 'Z_BUF_ERROR') throw createTruncationError(reader, format);
  if (history.length > 0) yield* recoverOutput(create, Buffer.concat(history), decoder);
  throw decoder.errorCode === 'ZSTD_error_checksum_wrong' ? createChecksumError(format) : createCorruptionError(format);
}

/**
 * zlib drops all output of the write that fails. This decodes `input` again, approaching the corrupt byte in
 * decreasing step sizes, and yields the output that `failed` did not.
 */
async function* recoverOutput(create: CreateStream, input: Buffer, failed: ZlibDecoder): AsyncGenerator<Buffer> {
  let { consumedBytes: validBytes, outputBytes: deliveredBytes } = failed;
  for (const stepSize of REPLAY_STEP_SIZES) {
    const decoder = new ZlibDecoder(create, CHUNK_BYTES);
    let offset = 0;
    const readInput = async () => {
      const start = offset;
      offset = offset < validBytes ? validBytes : offset + stepSize;
      return start < input.length ? input.subarray(start, offset) : null;
    };
    for await (const chunk of decoder.decode(readInput)) {
      if (decoder.outputBytes <= deliveredBytes) continue;
      yield chunk.subarray(deliveredBytes - decoder.outputBytes);
      deliveredBytes = decoder.outputBytes;
    }
    validBytes = decoder.consumedBytes;
  }
}

/** Decodes the next chunk in the thread pool while the caller handles the current one. Chunks may be retained. */
class ZlibDecoder {
  errorCode: string | null = null;
  outputBytes = 0;
  readonly #stream: Transform & Zlib;
  #suppliedBytes = 0;
  #lastInput: Buffer = Buffer.alloc(0);
  #needsInput = true;
  #resume = () => {};

  constructor(create: CreateStream, chunkSize: number) {
    // With a high-water mark above `chunkSize`, zlib starts the next chunk before the first is read.
    this.#stream = create({ chunkSize, readableHighWaterMark: chunkSize + 1 })
      .on('readable', () => this.#resume())
      .on('end', () => this.#resume())
      .on('error', (error: NodeJS.ErrnoException) => {
        this.errorCode = error.code ?? error.name;
        this.#resume();
      });
  }

  get consumedBytes(): number {
    return this.#stream.bytesWritten;
  }

  getUnconsumedInput(): Buffer {
    return this.#lastInput.subarray(this.#lastInput.length - (this.#suppliedBytes - this.consumedBytes));
  }

  async *decode(readInput: () => Promise<Buffer | null>): AsyncGenerator<Buffer> {
    try {
      for (;;) {
        if (this.#needsInput) this.#writeInput(await readInput());
        const chunk: unknown = this.#stream.read();
        if (Buffer.isBuffer(chunk)) {
          this.outputBytes += chunk.length;
          yield chunk;
        } else if (this.errorCode !== null || this.#stream.readableEnded) {
          return;
        } else if (!this.#needsInput) {
          await new Promise<void>((resolve) => (this.#resume = resolve));
        }
      }
    } finally {
      this.#stream.destroy();
    }
  }

  #writeInput(input: Buffer | null): void {
    this.#needsInput = false;
    if (!input) return void this.#stream.end();
    this.#lastInput = input;
    this.#suppliedBytes += input.length;
    this.#stream.write(input, (error) => {
      this.#needsInput = !error && this.consumedBytes === this.#suppliedBytes;
      this.#resume();
    });
  }
}
