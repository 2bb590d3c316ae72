import { createReadStream, fstatSync } from 'node:fs';
import { Readable } from 'node:stream';
import { createReadError, readAhead } from './disk.ts';

const STDIN = 0;

type Bytes = AsyncIterable<Uint8Array>;

export function readStdin(stdin: Bytes | undefined, signal: AbortSignal | undefined): Bytes {
  if (stdin) return readUntilAborted(stdin, signal);
  return fstatSync(STDIN).isFile() ? readAhead(STDIN) : readUntilAborted(process.stdin, signal);
}

/** A named pipe or a device. */
export function readPipe(path: string, signal: AbortSignal | undefined): Bytes {
  return readUntilAborted(createReadStream(path), signal);
}

/** A pipe can block indefinitely, so an abort must not wait for its next chunk. */
async function* readUntilAborted(source: Bytes, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  const chunks = source[Symbol.asyncIterator]();
  let interrupt = (_reason: unknown) => {};
  const onAbort = () => interrupt(signal?.reason);
  signal?.addEventListener('abort', onAbort);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const next = await new Promise<IteratorResult<Uint8Array>>((resolve, reject) => {
        interrupt = reject;
        chunks.next().then(resolve, (error) => reject(createReadError(error)));
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    signal?.removeEventListener('abort', onAbort);
    if (source instanceof Readable) source.destroy();
    chunks.return?.().catch(() => {});
  }
}
