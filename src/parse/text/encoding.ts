import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { CorruptInputError } from '../../util/errors.ts';

/** A file's content as UTF-8, with LF or CRLF line endings and no byte order mark. */
export interface DecodedText {
  /** The first `HEAD_BYTES` bytes, used to detect the format. `chunks` includes them. */
  head: Buffer;
  chunks: AsyncIterable<Buffer>;
}

const HEAD_BYTES = 64 * 1024;
const UTF8_BOM_BYTES = 3;
const LF = 0x0a;
const CR = 0x0d;

export async function openText(bytes: AsyncIterable<Uint8Array>): Promise<DecodedText> {
  let text = await peekHead(bytes);
  const encoding = getBOMEncoding(text.head);
  if (encoding === 'utf-8') text = await peekHead(skipBytes(text.chunks, UTF8_BOM_BYTES));
  else if (encoding !== null) text = await peekHead(transcodeToUtf8(text.chunks, encoding));
  const hasCrLineEndings = !text.head.includes(LF) && text.head.subarray(0, -1).includes(CR);
  return hasCrLineEndings ? peekHead(replaceCr(text.chunks)) : text;
}

/** Reads ahead to fill `head`. A corruption error is deferred until the bytes before it have been consumed. */
async function peekHead(bytes: AsyncIterable<Uint8Array>): Promise<DecodedText> {
  const iterator = bytes[Symbol.asyncIterator]();
  const bufferedChunks: Buffer[] = [];
  let corruptionError: CorruptInputError | null = null;
  let size = 0;
  try {
    while (size < HEAD_BYTES) {
      const next = await iterator.next();
      // An empty chunk is a pause in a pipe that is being followed.
      if (next.done === true || (next.value.length === 0 && size > 0)) {
        if (next.done !== true) bufferedChunks.push(Buffer.alloc(0));
        break;
      }
      size += next.value.length;
      // A chunk may be overwritten when the next is requested.
      bufferedChunks.push(size < HEAD_BYTES ? Buffer.from(next.value) : asBuffer(next.value));
    }
  } catch (error) {
    if (!(error instanceof CorruptInputError)) throw error;
    corruptionError = error;
  }
  const head = Buffer.concat(bufferedChunks, Math.min(size, HEAD_BYTES));
  bufferedChunks.reverse();
  const replay: AsyncIterator<Buffer> = {
    async next() {
      const value = bufferedChunks.pop();
      if (value !== undefined) return { value };
      if (corruptionError !== null) throw corruptionError;
      const next = await iterator.next();
      return next.done === true ? { done: true, value: undefined } : { value: asBuffer(next.value) };
    },
    async return() {
      await iterator.return?.();
      return { done: true, value: undefined };
    },
  };
  return { head, chunks: { [Symbol.asyncIterator]: () => replay } };
}

/** Releases a file that will not be read to its end. */
export async function closeText(text: DecodedText): Promise<void> {
  await text.chunks[Symbol.asyncIterator]().return?.();
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

async function* transcodeToUtf8(chunks: AsyncIterable<Buffer>, encoding: string): AsyncIterable<Buffer> {
  const decoder = new TextDecoder(encoding);
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
}

async function* skipBytes(chunks: AsyncIterable<Buffer>, count: number): AsyncIterable<Buffer> {
  let remainingCount = count;
  for await (const chunk of chunks) {
    yield chunk.subarray(remainingCount);
    remainingCount = Math.max(0, remainingCount - chunk.length);
  }
}

async function* replaceCr(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  for await (const chunk of chunks) yield asBuffer(chunk.map((byte) => (byte === CR ? LF : byte)));
}
