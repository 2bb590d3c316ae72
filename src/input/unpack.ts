import { LIMIT_FLAGS, type Limits } from '../kubernetes/limits.ts';
import type { Problem, ProblemKind, SkippedFile } from '../kubernetes/source.ts';
import { createLazy } from '../util/collections.ts';
import { CorruptInputError } from '../util/errors.ts';
import { ByteReader } from './byte-reader.ts';
import type { RandomAccess } from './disk.ts';
import type { EventLoopYielder } from './event-loop-yielder.ts';
import { type DiskFileHandle, type Entry, type InputFile, isMacOsMetadata, SKIP_REASONS } from './input-file.ts';
import { BLOCK_BYTES, type Compression, describeFailedDownload, detectContainer } from './signatures.ts';

export interface UnpackOptions {
  limits: Limits;
  /** Returns false to ignore a file. Archives are opened regardless. */
  isIncluded(file: string, input: string): boolean;
  /** Receives every error except those that a file's `bytes` throw. */
  onProblem(problem: Problem): void;
  onSkipped(file: SkippedFile): void;
}

type Name = Pick<InputFile, 'input' | 'file'>;

/** The position of a stream among nested containers. */
interface Layer extends Name {
  /** The number of enclosing containers. An archive and its compression count as one. */
  depth: number;
  /** It is the direct output of a decompressor. */
  decompressed: boolean;
}

/** A file on disk, which gives a zip random access. */
type Disk = RandomAccess & DiskFileHandle;

/** Enough gzip to inflate to a tar header. */
const GZIP_HEAD_BYTES = 2048;

// Each decoder is loaded on first use.
const loadGzip = createLazy(() => import('./gzip.ts'));
const DECOMPRESSORS: Record<Compression, (reader: ByteReader) => Promise<AsyncIterable<Uint8Array>>> = {
  gzip: async (reader) => (await loadGzip()).gunzip(reader.readRemaining()),
  xz: async (reader) => (await import('./xz.ts')).decompressXz(reader),
  zstd: async (reader) => (await import('./zstd.ts')).decompressZstd(reader),
  bzip2: async (reader) => (await import('./bzip2.ts')).decompressBzip2(reader),
};
const ARCHIVES = {
  tar: async (reader: ByteReader) => (await import('./tar.ts')).readTar(reader),
  zip: async (reader: ByteReader, disk: RandomAccess | null) => (await import('./zip.ts')).readZip(reader, disk),
};

/** Opens containers recursively, detecting them by content, and yields the files within. */
export class Unpacker {
  private readonly options: UnpackOptions;
  private readonly yielder: EventLoopYielder;
  /** One error object propagates through every enclosing container, and is reported once. */
  private readonly reported = new WeakSet<CorruptInputError>();

  constructor(options: UnpackOptions, yielder: EventLoopYielder) {
    this.options = options;
    this.yielder = yielder;
  }

  /** `disk` holds the same bytes, if they are a file on disk. */
  unpack({ input, file }: Name, bytes: AsyncIterable<Uint8Array>, disk: Disk | null): AsyncGenerator<InputFile> {
    return this.open({ input, file, depth: 0, decompressed: false }, bytes, disk);
  }

  skip({ input, file }: Name, reason: string): void {
    if (this.options.isIncluded(file, input)) this.options.onSkipped({ input, file, reason });
  }

  report({ input, file }: Name, message: string, kind?: ProblemKind): void {
    this.options.onProblem({ input, file, line: null, message, ...(kind && { kind }) });
  }

  private async *open(layer: Layer, bytes: AsyncIterable<Uint8Array>, disk?: Disk | null): AsyncGenerator<InputFile> {
    const reader = new ByteReader(bytes);
    try {
      const head = await reader.peek(BLOCK_BYTES);
      const container = detectContainer(head);
      const isArchive = container === 'tar' || container === 'zip';
      const depth = isArchive && layer.decompressed ? layer.depth : layer.depth + 1;
      const failedDownload = container || layer.decompressed ? null : describeFailedDownload(layer, head);
      if (head.length === 0 && reader.error) throw reader.error;
      if (failedDownload !== null) throw reader.error ?? new CorruptInputError(failedDownload);
      if (head.length === 0) {
        this.skip(layer, SKIP_REASONS.empty);
      } else if (container === '7z' || container === 'rar' || container === 'lz4') {
        const kind = layer.file === layer.input ? 'incomplete-archive' : 'unread-input';
        this.report(layer, `${container} format is not supported; extract the file first`, kind);
      } else if (container && depth > this.options.limits.archiveDepth) {
        throw new CorruptInputError(formatDepthLimitMessage(this.options.limits));
      } else if (!container || (container === 'gzip' && (await containsPlainFile(reader)))) {
        const { input, file } = layer;
        const flags = { isGzipped: container !== null, isExtracted: layer.depth > 0 };
        if (this.options.isIncluded(file, input))
          yield { input, file, ...flags, bytes: this.readChunks(reader), onDisk: disk ?? undefined };
      } else if (isArchive) {
        yield* this.openEntries(layer, depth, await ARCHIVES[container](reader, disk ?? null));
      } else {
        const content = await DECOMPRESSORS[container](reader);
        yield* this.open({ ...layer, depth, decompressed: true }, this.yielder.yieldBetweenChunks(content));
      }
    } catch (error) {
      if (!(error instanceof CorruptInputError)) throw error;
      if (!this.reported.has(error)) this.report(layer, error.message, 'incomplete-archive');
      this.reported.add(error);
    } finally {
      await reader.close();
    }
  }

  private async *openEntries(archive: Layer, depth: number, entries: AsyncIterable<Entry>): AsyncGenerator<InputFile> {
    for await (const entry of entries) {
      await this.yielder.yieldIfDue();
      const file = entry.name === null ? archive.file : getEntryPath(archive, entry.name);
      const layer = { input: archive.input, file, depth, decompressed: false };
      if (entry.name !== null && isMacOsMetadata(entry.name)) this.skip(layer, SKIP_REASONS.macOsMetadata);
      else if ('problem' in entry) this.report(layer, entry.problem, 'incomplete-archive');
      else if ('skipped' in entry) this.skip(layer, entry.skipped);
      else yield* this.open(layer, entry.bytes);
    }
  }

  /** The consumer reports any error that this throws. */
  private async *readChunks(reader: ByteReader): AsyncGenerator<Uint8Array> {
    for (let chunk = await reader.read(); chunk; chunk = await reader.read()) {
      await this.yielder.yieldIfDue();
      yield chunk;
    }
    if (!reader.error) return;
    this.reported.add(reader.error);
    throw reader.error;
  }
}

/** False also when the head is too short or corrupt; the stream is then inflated here to find out. */
async function containsPlainFile(gzip: ByteReader): Promise<boolean> {
  const head = (await loadGzip()).inflateHead(await gzip.peek(GZIP_HEAD_BYTES));
  const minLength = (await gzip.has(GZIP_HEAD_BYTES + 1)) ? BLOCK_BYTES : 1;
  return head.length >= minLength && detectContainer(head) === null;
}

function getEntryPath({ input, file }: Layer, name: string): string {
  const path = name.replace(/^(?:\.?\/)+/, '');
  return file === input ? path : `${file}/${path}`;
}

function formatDepthLimitMessage({ archiveDepth }: Limits): string {
  return `archives are nested more than ${archiveDepth} deep, so this one was not opened; raise the limit with ${LIMIT_FLAGS.archiveDepth}`;
}
