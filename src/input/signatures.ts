/** The tar block size, and the longest prefix that `detectContainer` needs. */
export const BLOCK_BYTES = 512;

export type Compression = 'gzip' | 'xz' | 'zstd' | 'bzip2';
/** Recognised only so that the user can be told to unpack them. */
export type Unsupported = '7z' | 'rar' | 'lz4';
export type Container = Compression | Unsupported | 'tar' | 'zip';

/** The magic bytes of each container, in hexadecimal. */
const SIGNATURES: [Container, RegExp][] = [
  ['gzip', /^1f8b08/],
  ['xz', /^fd377a585a00/],
  ['zstd', /^(?:28b52ffd|5.2a4d18)/],
  ['bzip2', /^425a683[1-9](?:314159265359|177245385090)/],
  ['zip', /^504b(?:0304|0506|0708504b)/],
  ['7z', /^377abcaf271c/],
  ['rar', /^526172211a07/],
  ['lz4', /^04224d18/],
];

/** The container that starts with these bytes, or null for any other content. */
export function detectContainer(head: Buffer): Container | null {
  const start = head.toString('hex', 0, 10);
  const match = SIGNATURES.find(([, signature]) => signature.test(start));
  if (match) return match[0];
  return hasTarMagic(head) || isTarHeader(head) ? 'tar' : null;
}

function hasTarMagic(head: Buffer): boolean {
  const magic = head.toString('latin1', 257, 265);
  return magic === 'ustar\u{0}00' || magic === 'ustar  \0';
}

const CHECKSUM_START = 148;
const CHECKSUM_END = 156;
const SPACE = 0x20;

/** The oldest tars have no magic, so only the checksum identifies a header. Its own field counts as spaces. */
export function isTarHeader(block: Buffer): boolean {
  if (block.length < BLOCK_BYTES || !block.includes(0)) return false;
  const recorded = Number.parseInt(block.toString('latin1', CHECKSUM_START, CHECKSUM_END), 8);
  return recorded === sumBytes(block, 0, CHECKSUM_START) + 8 * SPACE + sumBytes(block, CHECKSUM_END, BLOCK_BYTES);
}

function sumBytes(bytes: Buffer, start: number, end: number): number {
  let total = 0;
  for (let index = start; index < end; index++) total += bytes[index] ?? 0;
  return total;
}

const ARCHIVE_NAME = /\.(?:tar(?:\.(?:gz|xz|zst|bz2))?|tgz|txz|tbz2?|tzst|zip|7z|rar)$/i;

export function hasArchiveExtension(file: string): boolean {
  return ARCHIVE_NAME.test(file);
}

/**
 * Recognises a failed download: `head` starts a file that has no container signature, although it has an archive
 * extension. Returns null for any other content, which is read as a plain file. An empty `.gz` in a bundle is normal.
 */
export function describeFailedDownload({ input, file }: { input: string; file: string }, head: Buffer): string | null {
  const isArchive = hasArchiveExtension(file);
  if (!isArchive && !(file === input && /\.(?:gz|xz|zst|bz2)$/i.test(file))) return null;
  if (head.length === 0) return 'the archive is an empty file (0 bytes)';
  if (/^\s*<(?:!doctype|html|head|body|\?xml)/i.test(head.toString()))
    return 'the file is an HTML or XML page, not an archive; the download may have failed';
  // An empty tar archive consists of zeros, and is normal in a bundle.
  if (head.includes(0) && head.length === BLOCK_BYTES && (file === input || !/\.tar$/i.test(file)))
    return 'the file is binary data without an archive signature; the download may have failed';
  if (!isArchive || head.length >= BLOCK_BYTES) return null;
  return `the file has only ${head.length} bytes, and is not an archive`;
}
