import { CorruptInputError } from '../util/errors.ts';

/** Large enough to make the per-chunk overhead negligible. */
export const CHUNK_BYTES = 1024 * 1024;

/**
 * A buffered reader over a stream of chunks. It copies only a contiguous range that spans chunks.
 * A `CorruptInputError` ends the stream and is stored in `error`, so that the bytes before it are consumed first.
 */
export class ByteReader {
  error: CorruptInputError | null = null;
  /** How many bytes have been consumed. */
  position = 0;
  private readonly source: AsyncIterator<Uint8Array>;
  private readonly chunks: Buffer[] = [];
  private buffered = 0;
  private ended = false;

  constructor(bytes: AsyncIterable<Uint8Array>) {
    this.source = bytes[Symbol.asyncIterator]();
  }

  /** Whether at least `count` more bytes follow. */
  async has(count: number): Promise<boolean> {
    while (this.buffered < count && !this.ended) {
      try {
        const next = await this.source.next();
        if (next.done) this.ended = true;
        else this.append(next.value);
      } catch (error) {
        if (!(error instanceof CorruptInputError)) throw error;
        this.error = error;
        this.ended = true;
      }
    }
    return this.buffered >= count;
  }

  /** The next `count` bytes, or fewer at the end, without consuming them. */
  async peek(count: number): Promise<Buffer> {
    if (this.buffered < count) await this.has(count);
    return this.getPrefix(count);
  }

  /** The next `count` bytes, or fewer at the end. */
  async take(count: number): Promise<Buffer> {
    if (this.buffered < count) await this.has(count);
    const bytes = this.getPrefix(count);
    for (let left = bytes.length; left > 0;) left -= this.shift(left)?.length ?? left;
    return bytes;
  }

  /** The next chunk, up to `maxBytes` long; null at the end. */
  async read(maxBytes = Infinity): Promise<Buffer | null> {
    if (this.buffered === 0) await this.has(1);
    return this.shift(maxBytes);
  }

  /** Pushes back the tail of the last chunk read. */
  unread(bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.chunks.unshift(bytes);
    this.buffered += bytes.length;
    this.position -= bytes.length;
  }

  /** Skips `count` bytes. False if the stream ends first. */
  async skip(count: number): Promise<boolean> {
    const end = this.position + count;
    while (this.position < end) {
      if (this.buffered === 0 && !(await this.has(1))) return false;
      this.shift(end - this.position);
    }
    return true;
  }

  /** Skips bytes while `matches` returns true. */
  async skipWhile(matches: (byte: number) => boolean): Promise<void> {
    for (let chunk = await this.read(); chunk; chunk = await this.read()) {
      const stop = chunk.findIndex((byte) => !matches(byte));
      if (stop >= 0) return this.unread(chunk.subarray(stop));
    }
  }

  /** The next `count` bytes as a stream, which throws `getTruncationError()` if there are fewer. */
  async *slice(count: number, getTruncationError: () => CorruptInputError): AsyncGenerator<Buffer> {
    const end = this.position + count;
    while (this.position < end) {
      const chunk = await this.read(end - this.position);
      if (!chunk) throw getTruncationError();
      yield chunk;
    }
  }

  async *readUntilError(): AsyncGenerator<Buffer> {
    for (let chunk = await this.read(); chunk; chunk = await this.read()) yield chunk;
  }

  /** The remaining bytes as a stream, which throws `error` at its end. */
  async *readRemaining(): AsyncGenerator<Buffer> {
    yield* this.readUntilError();
    if (this.error) throw this.error;
  }

  async close(): Promise<void> {
    if (this.ended) return;
    this.ended = true;
    await this.source.return?.();
  }

  private append(chunk: Uint8Array): void {
    if (chunk.length === 0) return;
    this.chunks.push(Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
    this.buffered += chunk.length;
  }

  private getPrefix(count: number): Buffer {
    const length = Math.min(count, this.buffered);
    const first = this.chunks[0];
    return first && first.length >= length ? first.subarray(0, length) : Buffer.concat(this.chunks, length);
  }

  private shift(maxBytes: number): Buffer | null {
    let chunk = this.chunks[0];
    if (!chunk) return null;
    if (chunk.length > maxBytes) {
      this.chunks[0] = chunk.subarray(maxBytes);
      chunk = chunk.subarray(0, maxBytes);
    } else {
      this.chunks.shift();
    }
    this.buffered -= chunk.length;
    this.position += chunk.length;
    return chunk;
  }
}
