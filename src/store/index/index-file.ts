/**
 * The index file format: named sections, each followed by the checksums of its pages, then a JSON header, and last the
 * header's length and checksum. A truncated file lacks this trailer.
 */

import { closeSync, fstatSync, fsyncSync, openSync, readSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { InquestError } from '../../util/errors.ts';

/** The memory page size, since a query may need only one row. */
const PAGE_BYTES = 4096;
const TRAILER_BYTES = 8;
/** A file up to this size is verified before use, so that corruption cannot surface in the middle of a result. */
const MAX_EAGER_CHECK_BYTES = 16 * 1024 * 1024;

type SectionLocations = Record<string, { offset: number; length: number }>;

export const CORRUPT_INDEX_REASON = 'is truncated or corrupt';

/** Its message completes "the index …". */
export class UnusableIndexError extends Error {}

/** Thrown when a command may already have printed output, and so cannot fall back to the inputs. */
export class CorruptIndexError extends InquestError {
  constructor() {
    super('the index is corrupt; `inquest index` rebuilds it, and --no-index ignores it');
  }
}

/** The header and the checksums show that this same build wrote the value, so its type is unchanged. */
// oxlint-disable-next-line typescript/no-unnecessary-type-parameters, typescript/no-unsafe-type-assertion -- see above
export const castStoredValue = <Value>(value: unknown) => value as Value;

const countPages = (length: number) => Math.ceil(length / PAGE_BYTES);

export const toBufferView = ({ buffer, byteOffset, byteLength }: ArrayBufferView) =>
  Buffer.from(buffer, byteOffset, byteLength);

/** Writes to `temporaryPath`, and renames it to `path` only if it is complete and `beforeCommit` has not thrown. */
export function writeIndexFile(
  { path, temporaryPath }: { path: string; temporaryPath: string },
  metadata: unknown,
  sections: Iterable<[name: string, bytes: Uint8Array]>,
  beforeCommit: () => void,
): void {
  const fd = openSync(temporaryPath, 'wx', 0o600);
  try {
    const locations: SectionLocations = {};
    let offset = 0;
    for (const [name, bytes] of sections) {
      const checksums = new Uint32Array(countPages(bytes.length)).map((_, page) =>
        crc32(bytes.subarray(page * PAGE_BYTES, (page + 1) * PAGE_BYTES)),
      );
      for (let chunkOffset = 0; chunkOffset < bytes.length; chunkOffset += MAX_IO_BYTES)
        writeFileSync(fd, bytes.subarray(chunkOffset, chunkOffset + MAX_IO_BYTES));
      writeFileSync(fd, checksums);
      locations[name] = { offset, length: bytes.length };
      offset += bytes.length + checksums.byteLength;
    }
    const header = Buffer.from(JSON.stringify({ metadata, locations }));
    writeFileSync(fd, Buffer.concat([header, toBufferView(Uint32Array.of(header.length, crc32(header)))]));
    fsyncSync(fd);
    beforeCommit();
    renameSync(temporaryPath, path);
  } finally {
    closeSync(fd);
    rmSync(temporaryPath, { force: true });
  }
}

/** Node reads and writes less than 2 GiB in one call. */
const MAX_IO_BYTES = 1 << 30;

/** Closes a file on garbage collection: a table reads it while referenced, and library callers close nothing. */
const openFiles = new FinalizationRegistry<number>(closeSync);

/** The descriptor stays open, so another run may safely replace or remove the file meanwhile. */
export class IndexFile<Metadata> {
  readonly metadata: Metadata;
  readonly bytes: number;
  readonly #fd: number;
  readonly #locations: SectionLocations;
  readonly #sections = new Map<string, IndexSection>();

  /** Throws `UnusableIndexError` or a file system error. */
  static open<Metadata>(path: string): IndexFile<Metadata> {
    const fd = openSync(path, 'r');
    try {
      const file = new IndexFile<Metadata>(fd);
      if (file.bytes > MAX_EAGER_CHECK_BYTES) {
        openFiles.register(file, fd);
        return file;
      }
      for (const name of Object.keys(file.#locations)) file.getSection(name).readAll();
      closeSync(fd);
      return file;
    } catch (error) {
      closeSync(fd);
      throw error;
    }
  }

  private constructor(fd: number) {
    const { size, uid, mode } = fstatSync(fd);
    const user = process.getuid?.();
    // Anyone who can write the index controls what inquest reports.
    if (user !== undefined && (uid !== user || (mode & 0o022) !== 0))
      throw new UnusableIndexError('is owned or writable by another user');
    this.#fd = fd;
    this.bytes = size;
    const [length = Infinity, headerChecksum] =
      size < TRAILER_BYTES ? [] : this.read(new Uint32Array(2), size - TRAILER_BYTES);
    const start = size - TRAILER_BYTES - length;
    const header = start < 0 ? null : this.read(Buffer.alloc(length), start);
    if (header === null || crc32(header) !== headerChecksum) throw new UnusableIndexError(CORRUPT_INDEX_REASON);
    const { metadata, locations } = castStoredValue<{ metadata: Metadata; locations: SectionLocations }>(
      JSON.parse(header.toString()),
    );
    this.metadata = metadata;
    this.#locations = locations;
  }

  has(name: string): boolean {
    return name in this.#locations;
  }

  getSection(name: string): IndexSection {
    const location = this.#locations[name];
    if (location === undefined) throw new CorruptIndexError();
    return this.#sections.getOrInsertComputed(name, () => new IndexSection(this, location.offset, location.length));
  }

  read<View extends ArrayBufferView>(target: View, position: number): View {
    const bytes = toBufferView(target);
    for (let bytesRead = 0; bytesRead < bytes.length;) {
      const length = Math.min(bytes.length - bytesRead, MAX_IO_BYTES);
      const count = readSync(this.#fd, bytes, bytesRead, length, position + bytesRead);
      if (count === 0) throw new CorruptIndexError();
      bytesRead += count;
    }
    return target;
  }
}

/** A section that is loaded and verified page by page. Untouched memory is not committed. */
export class IndexSection {
  /** Pages that are not loaded yet are zero. */
  readonly bytes: Buffer;
  readonly #file: IndexFile<unknown>;
  readonly #offset: number;
  readonly #checksums: Uint32Array;
  readonly #isPageLoaded: Uint8Array;
  #unloadedPageCount: number;

  constructor(file: IndexFile<unknown>, offset: number, length: number) {
    this.bytes = Buffer.from(new ArrayBuffer(length));
    this.#file = file;
    this.#offset = offset;
    this.#unloadedPageCount = countPages(length);
    this.#checksums = file.read(new Uint32Array(this.#unloadedPageCount), offset + length);
    this.#isPageLoaded = new Uint8Array(this.#unloadedPageCount);
  }

  readAll(): Buffer {
    this.ensureLoaded(0, this.bytes.length);
    return this.bytes;
  }

  ensureLoaded(from: number, to: number): void {
    if (this.#unloadedPageCount === 0) return;
    const end = Math.min(countPages(to), this.#isPageLoaded.length);
    for (let page = Math.floor(from / PAGE_BYTES); page < end; page++) {
      if (this.#isPageLoaded[page] === 1) continue;
      const firstPage = page;
      while (page + 1 < end && this.#isPageLoaded[page + 1] === 0) page++;
      this.#readPages(firstPage, page + 1);
    }
  }

  #readPages(firstPage: number, end: number): void {
    const getPageRange = (from: number, to: number) => this.bytes.subarray(from * PAGE_BYTES, to * PAGE_BYTES);
    this.#file.read(getPageRange(firstPage, end), this.#offset + firstPage * PAGE_BYTES);
    for (let page = firstPage; page < end; page++)
      if (crc32(getPageRange(page, page + 1)) !== this.#checksums[page]) throw new CorruptIndexError();
    this.#isPageLoaded.fill(1, firstPage, end);
    this.#unloadedPageCount -= end - firstPage;
  }
}
