import { closeSync, fstatSync, openSync, read, readSync } from 'node:fs';
import { CorruptInputError, getErrorMessage } from '../util/errors.ts';
import { CHUNK_BYTES } from './byte-reader.ts';
import type { SharedFile } from './input-file.ts';

export interface RandomAccess {
  size: number;
  /** Fewer bytes than `length` only at the end. */
  read: (position: number, length: number) => Buffer;
}

/** A larger file is read by the worker that parses it, so that it is not copied and the next one need not wait for it. */
export const SMALL_FILE_BYTES = 64 * 1024;
const HEAD_BYTES = 4096;

const ERRNO_MESSAGES = new Map([
  ['ENOENT', 'no such file or directory'],
  ['ENOTDIR', 'no such file or directory'],
  ['EACCES', 'permission denied'],
  ['EPERM', 'permission denied'],
  ['ELOOP', 'its symbolic links form a loop'],
  ['ENAMETOOLONG', 'the name is too long'],
  ['EISDIR', 'it is a directory'],
  ['ENOSPC', 'the disk is full'],
  ['EDQUOT', 'the disk quota is exceeded'],
  ['EFBIG', 'the file would be too large'],
  ['EROFS', 'the file system is read-only'],
  ['EIO', 'input/output error'],
]);

export function describeFileSystemError(error: unknown): string {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  return ERRNO_MESSAGES.get(code) ?? getErrorMessage(error);
}

export function createReadError(error: unknown): CorruptInputError {
  return new CorruptInputError(`could not be read: ${describeFileSystemError(error)}`);
}

/** An open regular file. Small reads are synchronous, which costs a fraction of a thread pool round trip. */
export class DiskFile implements RandomAccess {
  readonly size: number;
  private readonly fd: number;
  private referenceCount = 1;

  static open(path: string | Buffer): DiskFile | CorruptInputError {
    try {
      return new DiskFile(openSync(path, 'r'));
    } catch (error) {
      return createReadError(error);
    }
  }

  private constructor(fd: number) {
    this.fd = fd;
    this.size = fstatSync(fd).size;
  }

  read(position: number, length: number): Buffer {
    return this.readInto(Buffer.allocUnsafe(length), position);
  }

  readInto(buffer: Buffer, position: number): Buffer {
    return readAt(this.fd, buffer, position);
  }

  async *readChunks(): AsyncGenerator<Buffer, void, undefined> {
    if (this.size <= SMALL_FILE_BYTES) return yield this.read(0, this.size);
    // The head identifies the format, and a worker may then read the whole file itself.
    yield this.read(0, HEAD_BYTES);
    if (this.size <= CHUNK_BYTES) yield this.read(HEAD_BYTES, this.size - HEAD_BYTES);
    else yield* readAhead(this.fd, HEAD_BYTES);
  }

  share(): SharedFile {
    this.referenceCount++;
    return { fd: this.fd, release: () => this.close() };
  }

  close(): void {
    if (--this.referenceCount === 0) closeSync(this.fd);
  }
}

/** Returns the part of the buffer that was filled. */
export function readAt(fd: number, buffer: Buffer, position: number): Buffer {
  try {
    return buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, position));
  } catch (error) {
    throw createReadError(error);
  }
}

/** Reads a regular file from `start` or else from its current position, one chunk ahead of the consumer. */
export async function* readAhead(fd: number, start: number | null = null): AsyncGenerator<Buffer> {
  let position = start;
  let next = readChunk(fd, position);
  try {
    for (let chunk = await next; ; chunk = await next) {
      if (chunk instanceof CorruptInputError) throw chunk;
      if (chunk.length === 0) return;
      if (position !== null) position += chunk.length;
      next = readChunk(fd, position);
      yield chunk;
    }
  } finally {
    // The file must not be closed while a read is pending.
    await next;
  }
}

/** Never rejects, since the promise may have no handler yet. */
function readChunk(fd: number, position: number | null): Promise<Buffer | CorruptInputError> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  return new Promise((resolve) => {
    read(fd, buffer, 0, buffer.length, position, (error, count) =>
      resolve(error ? createReadError(error) : buffer.subarray(0, count)),
    );
  });
}
