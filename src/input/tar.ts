import type { TarHeader } from 'modern-tar';
import { formatBytes } from '../util/format-text.ts';
import { type ByteReader, CHUNK_BYTES } from './byte-reader.ts';
import { memoizeTruncationError } from './corruption.ts';
import { type Entry, SKIP_REASONS } from './input-file.ts';
import { BLOCK_BYTES, isTarHeader } from './signatures.ts';

const modernTar = import('modern-tar');

const ZERO_BLOCK = Buffer.alloc(BLOCK_BYTES);
/** Type flags of the pax and GNU headers that describe the entry after them. */
const EXTENSIONS = new Set(Buffer.from('xgLK'));
const MAX_EXTENSION_BYTES = 8 * CHUNK_BYTES;

/**
 * modern-tar parses only the headers: its stream drops the buffered bytes when the archive is truncated, and cannot
 * resume after a corrupt header.
 */
export async function* readTar(reader: ByteReader): AsyncGenerator<Entry> {
  const getTruncationError = memoizeTruncationError(reader, 'tar');
  for (;;) {
    const start = reader.position;
    const { header, corruptBytes, hasEndMarker } = await findHeader(reader);
    if (!header && reader.error) throw hasEndMarker ? reader.error : getTruncationError();
    if (corruptBytes > 0) {
      const problem = `a tar header is corrupt, so ${formatBytes(corruptBytes)} of the archive could not be read`;
      yield { name: null, problem };
    }
    if (!header) {
      if (corruptBytes > 0 || (hasEndMarker && isPadding(reader.position - start, reader.position))) return;
      throw getTruncationError();
    }
    const end = reader.position + roundUpToBlock(header.size);
    const { name, type } = header;
    if (type === 'file') yield { name, bytes: reader.slice(header.size, getTruncationError) };
    else if (type === 'symlink' || type === 'link') yield { name, skipped: SKIP_REASONS.link };
    else if (type !== 'directory') yield { name, skipped: SKIP_REASONS.special };
    if (!(await reader.skip(end - reader.position))) throw getTruncationError();
  }
}

/**
 * True if `zeroBytes` is no more than the end marker and the padding of the last record, whose size is 20 blocks or a
 * power of two that divides `archiveBytes`. A preallocated file whose download was interrupted ends in more zeros.
 */
function isPadding(zeroBytes: number, archiveBytes: number): boolean {
  return zeroBytes < 2 * BLOCK_BYTES + Math.max(20 * BLOCK_BYTES, Math.abs(archiveBytes & -archiveBytes));
}

interface HeaderSearch {
  /** Null at the end of the stream. */
  header: TarHeader | null;
  /** Skipped bytes that were neither a header nor zeros. */
  corruptBytes: number;
  /** The last block was an end-of-archive marker. Another archive may follow it. */
  hasEndMarker: boolean;
}

async function findHeader(reader: ByteReader): Promise<HeaderSearch> {
  const search: HeaderSearch = { header: null, corruptBytes: 0, hasEndMarker: false };
  while (!search.header) {
    const start = reader.position;
    const block = await reader.take(BLOCK_BYTES);
    if (block.length < BLOCK_BYTES) {
      if (isTarHeader(Buffer.concat([block], BLOCK_BYTES))) search.hasEndMarker = false;
      break;
    }
    search.hasEndMarker = block.equals(ZERO_BLOCK);
    if (search.hasEndMarker) continue;
    if (isTarHeader(block)) {
      const blocks = await readExtendedHeader(block, reader);
      if (!blocks) break;
      search.header = await parseHeader(blocks);
    }
    if (!search.header) search.corruptBytes += reader.position - start;
  }
  return search;
}

/** All the blocks that describe one entry, or null if the stream ends among them. */
async function readExtendedHeader(first: Buffer, reader: ByteReader): Promise<Buffer | null> {
  const start = reader.position;
  const blocks = [first];
  for (let block = first; EXTENSIONS.has(block.readUInt8(156));) {
    const length = roundUpToBlock(Number.parseInt(block.toString('latin1', 124, 136), 8)) + BLOCK_BYTES;
    if (!(length >= BLOCK_BYTES && reader.position - start + length <= MAX_EXTENSION_BYTES)) break;
    const extension = await reader.take(length);
    if (extension.length < length) return null;
    block = extension.subarray(-BLOCK_BYTES);
    if (!isTarHeader(block)) break;
    blocks.push(extension);
  }
  return blocks.length === 1 ? first : Buffer.concat(blocks);
}

async function parseHeader(blocks: Buffer): Promise<TarHeader | null> {
  const { unpackTar } = await modernTar;
  try {
    // Not strict, so that the missing body is no error.
    return (await unpackTar(blocks, { strict: false }))[0]?.header ?? null;
  } catch {
    return null;
  }
}

function roundUpToBlock(size: number): number {
  return Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
}
