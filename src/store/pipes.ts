/** Reading from pipes, whose length is unknown and whose data may arrive slowly. */
import type { InputFile } from '../input/input-file.ts';

/** An input up to this size is parsed in less time than a worker needs to start. */
export const SMALL_INPUT_BYTES = 512 * 1024;

/** The maximum time that data from a pipe is buffered before it is flushed. */
const FLUSH_DELAY_MS = 200;

/**
 * For a pipe that is followed as it is written. `FLUSH_DELAY_MS` after a chunk, yields an empty chunk, which tells the
 * parsers not to wait for more, and then calls `onPause`.
 */
export async function* insertPauseMarkers(
  bytes: AsyncIterable<Uint8Array>,
  onPause: () => Promise<void>,
): AsyncGenerator<Uint8Array> {
  const chunks = bytes[Symbol.asyncIterator]();
  let timer: NodeJS.Timeout | undefined;
  let pauseTimer: Promise<'pause'> | null = null;
  try {
    for (;;) {
      const next = chunks.next();
      if (pauseTimer !== null && (await Promise.race([pauseTimer, next])) === 'pause') {
        pauseTimer = null;
        yield new Uint8Array();
        await onPause();
      }
      const result = await next;
      if (result.done === true) return;
      yield result.value;
      pauseTimer ??= new Promise((resolve) => (timer = setTimeout(resolve, FLUSH_DELAY_MS, 'pause')));
    }
  } finally {
    clearTimeout(timer);
    // Not awaited, since the pipe may never produce more data.
    chunks.return?.().catch(() => {});
  }
}

/** Buffers `inputFile` until it ends or proves large, since the length of a pipe is unknown. */
export async function readAhead(inputFile: InputFile, isLarge: () => boolean): Promise<InputFile> {
  const iterator = inputFile.bytes[Symbol.asyncIterator]();
  const pendingResults: Promise<IteratorResult<Uint8Array>>[] = [];
  for (let bufferedBytes = 0, isDone = false; !isDone && !isLarge() && bufferedBytes <= SMALL_INPUT_BYTES;) {
    const pendingResult = iterator.next();
    pendingResults.push(pendingResult);
    // A rejection stays in `pendingResults`, so that the parser receives it in order.
    const result = await pendingResult.catch(() => null);
    if (result === null || result.done === true) isDone = true;
    else bufferedBytes += result.value.length;
  }
  const replay: AsyncIterator<Uint8Array> = {
    next: () => pendingResults.shift() ?? iterator.next(),
    return: async () => (await iterator.return?.()) ?? { done: true, value: undefined },
  };
  return { ...inputFile, bytes: { [Symbol.asyncIterator]: () => replay } };
}
