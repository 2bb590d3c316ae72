import yauzl from 'yauzl';
import { CorruptInputError } from '../util/errors.ts';
import { ByteReader, CHUNK_BYTES } from './byte-reader.ts';
import type { RandomAccess } from './disk.ts';
import { type Entry, SKIP_REASONS } from './input-file.ts';
import { DEFLATED, decodeEntryName, getUnsupportedReason, readZipSequentially, verifyChecksum } from './zip-stream.ts';
import { inflate } from './zlib-stream.ts';

/** A zip that is not a file on disk is held in memory up to this size, and read sequentially beyond it. */
const MAX_BUFFERED_BYTES = 128 * CHUNK_BYTES;
const FILE_TYPE = 0o170000;
const SYMBOLIC_LINK = 0o120000;

/** `file` holds the same bytes as `reader`, if they are on disk. */
export async function* readZip(reader: ByteReader, file: RandomAccess | null): AsyncGenerator<Entry> {
  const archive = file ?? (await bufferArchive(reader));
  const directory = archive && (await readDirectory(archive));
  if (archive && directory) {
    for (const entry of directory.entries) {
      const name = decodeEntryName(entry.fileNameRaw);
      const unsupportedReason = getUnsupportedReason(entry.compressionMethod, entry.generalPurposeBitFlag);
      if (name.endsWith('/')) continue;
      if (((entry.externalFileAttributes >>> 16) & FILE_TYPE) === SYMBOLIC_LINK)
        yield { name, skipped: SKIP_REASONS.link };
      else if (unsupportedReason) yield { name, problem: unsupportedReason };
      else yield { name, bytes: readContent(entry, directory.zip, archive) };
    }
  } else {
    yield* readZipSequentially(reader);
    await reader.skip(Infinity);
    if (archive && !reader.error)
      throw new CorruptInputError(
        'the central directory of the zip is corrupt or truncated; the files before it were read',
      );
  }
  if (reader.error) throw reader.error;
}

async function bufferArchive(reader: ByteReader): Promise<RandomAccess | null> {
  if (await reader.has(MAX_BUFFERED_BYTES + 1)) return null;
  const bytes = await reader.peek(MAX_BUFFERED_BYTES);
  return { size: bytes.length, read: (position, length) => bytes.subarray(position, position + length) };
}

/** Null if the directory is missing or corrupt. */
async function readDirectory(file: RandomAccess): Promise<{ zip: yauzl.ZipFile; entries: yauzl.Entry[] } | null> {
  try {
    // Names are only displayed, so yauzl need not reject those that would be unsafe to extract.
    const options = { autoClose: false, decodeStrings: false, validateEntrySizes: false };
    const zip = await yauzl.fromRandomAccessReaderPromise(new YauzlReader(file), file.size, options);
    return { zip, entries: await Array.fromAsync(zip.eachEntry()) };
  } catch {
    return null;
  }
}

function readContent(entry: yauzl.Entry, zip: yauzl.ZipFile, file: RandomAccess): AsyncIterable<Buffer> {
  const data = readCompressedData(entry, zip, file);
  const content = entry.compressionMethod === DEFLATED ? inflate(new ByteReader(data), 'zip') : data;
  return verifyChecksum(content, entry.compressionMethod, () => entry.crc32);
}

async function* readCompressedData(entry: yauzl.Entry, zip: yauzl.ZipFile, file: RandomAccess): AsyncGenerator<Buffer> {
  const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true }).catch(() => {
    throw new CorruptInputError('the zip header of this file is corrupt, so it could not be read');
  });
  const end = fileDataStart + entry.compressedSize;
  for (let offset = fileDataStart; offset < end; offset += CHUNK_BYTES)
    yield file.read(offset, Math.min(CHUNK_BYTES, end - offset));
}

class YauzlReader extends yauzl.RandomAccessReader {
  private readonly file: RandomAccess;

  constructor(file: RandomAccess) {
    super();
    this.file = file;
  }

  override read(
    buffer: Buffer,
    offset: number,
    length: number,
    position: number,
    callback: (error: Error | null, bytes?: number) => void,
  ): void {
    Promise.resolve()
      .then(() => callback(null, this.file.read(position, length).copy(buffer, offset)))
      .catch(callback);
  }
}
