import { sumBy } from '../util/collections.ts';
import { CorruptInputError } from '../util/errors.ts';
import { DiskFile } from './disk.ts';
import { EventLoopYielder } from './event-loop-yielder.ts';
import type { InputFile } from './input-file.ts';
import { readPipe, readStdin } from './pipes.ts';
import { Unpacker, type UnpackOptions } from './unpack.ts';
import { type InputEntry, walkInputs } from './walk.ts';

export interface ReadOptions extends UnpackOptions {
  /** What `-` reads; undefined means the process's own standard input. */
  stdin: AsyncIterable<Uint8Array> | undefined;
  signal: AbortSignal | undefined;
  /** Bytes as they are on disk. The total is null if any input is a pipe. Called before the first file. */
  onProgress(bytesRead: number, bytesTotal: number | null): void;
}

/** Every file in the inputs, at any depth. Throws `InquestError`, before it reads any, if an input cannot be read. */
export async function* readInputFiles(inputs: readonly string[], options: ReadOptions): AsyncGenerator<InputFile> {
  const yielder = new EventLoopYielder(options.signal);
  const items: InputEntry[] = [];
  for (const item of walkInputs(inputs)) {
    items.push(item);
    await yielder.yieldIfDue();
  }
  yield* readInputEntries(items, options);
}

/** Like `readInputFiles`, for a subset of the items that `walkInputs` found. */
export async function* readInputEntries(items: readonly InputEntry[], options: ReadOptions): AsyncGenerator<InputFile> {
  const yielder = new EventLoopYielder(options.signal);
  const unpacker = new Unpacker(options, yielder);
  const totalBytes = getTotalBytes(items);
  let bytesRead = 0;
  options.onProgress(0, totalBytes);

  /** Counts no further than `end`, since a live log can grow past its listed size. */
  function advance(byteCount: number, end: number): void {
    const position = Math.min(bytesRead + byteCount, end);
    if (position > bytesRead) options.onProgress((bytesRead = position), totalBytes);
  }

  async function* countChunks(bytes: AsyncIterable<Uint8Array>, end: number): AsyncGenerator<Uint8Array> {
    for await (const chunk of yielder.yieldBetweenChunks(bytes)) {
      advance(chunk.length, end);
      yield chunk;
    }
  }

  async function* readFile(item: InputEntry & { kind: 'file' }): AsyncGenerator<InputFile> {
    const end = bytesRead + item.size;
    const disk = DiskFile.open(item.path);
    if (disk instanceof CorruptInputError) unpacker.report(item, disk.message);
    else {
      try {
        const read = (position: number, length: number) => {
          advance(length, end);
          return disk.read(position, length);
        };
        const counted = { size: disk.size, read, share: () => disk.share() };
        yield* unpacker.unpack(item, countChunks(disk.readChunks(), end), counted);
      } finally {
        disk.close();
      }
    }
    advance(item.size, end);
  }

  for (const item of items) {
    await yielder.yieldIfDue();
    if (item.kind === 'skipped') unpacker.skip(item, item.reason);
    else if (item.kind === 'problem') unpacker.report(item, item.message);
    else if (item.kind === 'file') yield* readFile(item);
    else {
      const bytes =
        item.kind === 'stdin' ? readStdin(options.stdin, options.signal) : readPipe(item.input, options.signal);
      yield* unpacker.unpack(item, countChunks(bytes, Infinity), null);
    }
  }
}

function getTotalBytes(items: readonly InputEntry[]): number | null {
  if (items.some(({ kind }) => kind === 'stdin' || kind === 'pipe')) return null;
  return sumBy(items, (item) => (item.kind === 'file' ? item.size : 0));
}
