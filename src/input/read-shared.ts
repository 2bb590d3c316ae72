/** Reads a file that another thread has opened, into reused buffers: allocation costs more than the read. */
import { readAt } from './disk.ts';
import { REPLAY_BYTES } from './zlib-stream.ts';

/** Small enough to still be in the CPU cache when it is parsed. */
const BUFFER_BYTES = 256 * 1024;

/** `inflate` retains `REPLAY_BYTES` of its input to recover the output of a corrupt stream. */
const BUFFERS_FOR_GZIP = REPLAY_BYTES / BUFFER_BYTES + 2;

const buffers: Buffer[] = [];

/** One file at a time on each thread. A chunk of plain text is valid only until the next is requested. */
export function* readSharedFile(fd: number, isGzipped: boolean, start = 0, end = Infinity): Generator<Buffer> {
  for (let position = start, chunkIndex = 0; position < end; chunkIndex++) {
    const buffer = (buffers[isGzipped ? chunkIndex % BUFFERS_FOR_GZIP : 0] ??= Buffer.allocUnsafeSlow(BUFFER_BYTES));
    const chunk = readAt(fd, buffer.subarray(0, end - position), position);
    if (chunk.length === 0) return;
    position += chunk.length;
    yield chunk;
  }
}
