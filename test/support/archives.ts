import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { crc32, deflateRawSync, gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';

export type Files = Record<string, string | Uint8Array>;

export const gzipContent = (content: string | Uint8Array) => gzipSync(content);

export function createNumberedLines(count: number): string {
  return Array.from({ length: count }, (_, i) => `line ${i} ${'xy'.repeat(i % 100)}\n`).join('');
}

/** Writes `files` into a temporary directory that is removed after the test, and returns its path. */
export function createTempDirectory(files: Files): string {
  const root = mkdtempSync(join(tmpdir(), 'inquest-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

const TAR_MAGIC = { ustar: 'ustar\u{0}00', pax: 'ustar\u{0}00', gnu: 'ustar  \0', v7: '' };
type TarFormat = keyof typeof TAR_MAGIC;

/** Returns one tar header and its body. `type` is the tar type flag. */
export function createTarEntry(
  name: string,
  content: string | Uint8Array = '',
  type = '0',
  format: TarFormat = 'ustar',
) {
  const body = Buffer.from(content);
  const header = Buffer.alloc(512);
  const split = format === 'ustar' && name.length > 100 ? name.indexOf('/', name.length - 100) : -1;
  header.write(name.slice(split + 1), 0, 100);
  header.write(name.slice(0, Math.max(split, 0)), 345, 155);
  header.write(body.length.toString(8).padStart(11, '0'), 124);
  header.write(`        ${type}`, 148);
  header.write(TAR_MAGIC[format], 257);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.write(`${checksum.toString(8).padStart(6, '0')}\0`, 148);
  return Buffer.concat([header, body, Buffer.alloc(-body.length & 511)]);
}

export const TAR_END = Buffer.alloc(1024);

export function createTar(files: Files, format: TarFormat = 'pax'): Buffer {
  const entries = Object.entries(files).flatMap(([name, content]) => {
    const entry = createTarEntry(name, content, '0', format);
    if (Buffer.byteLength(name) <= 100 || format === 'ustar') return [entry];
    if (format === 'gnu') return [createTarEntry('././@LongLink', `${name}\0`, 'L', format), entry];
    return [createTarEntry('PaxHeader', `${Buffer.byteLength(name) + 10} path=${name}\n`, 'x'), entry];
  });
  return Buffer.concat([...entries, TAR_END]);
}

/** Encodes little-endian fields, each given as `[byteWidth, value]`. */
function encodeFields(...values: [number, number][]): Buffer {
  return Buffer.concat(
    values.map(([width, value]) => {
      const field = Buffer.alloc(width);
      field.writeUIntLE(value, 0, width);
      return field;
    }),
  );
}

/** `streamed` writes each entry's sizes after its data. A `method` other than 8 stores the content unchanged. */
export function createZip(files: Files, { method = 8, streamed = false, flags = 0, mode = 0o100644 } = {}): Buffer {
  const entries: Buffer[] = [];
  const directoryEntries: Buffer[] = [];
  let offset = 0;
  for (const [path, content] of Object.entries(files)) {
    const [name, body] = [Buffer.from(path), Buffer.from(content)];
    const data = method === 8 ? deflateRawSync(body) : body;
    const formatFields = encodeFields([2, 20], [2, flags | (streamed ? 8 : 0)], [2, method], [4, 0]);
    const sizes = encodeFields([4, crc32(body, 0)], [4, data.length], [4, body.length]);
    const lengths = encodeFields([2, name.length], [2, 0]);
    const local = [Buffer.from('PK\x03\x04'), formatFields, streamed ? Buffer.alloc(12) : sizes, lengths, name, data];
    const entry = Buffer.concat(streamed ? [...local, Buffer.from('PK\x07\x08'), sizes] : local);
    const locationFields = encodeFields([6, 0], [4, mode * 0x10000], [4, offset]);
    directoryEntries.push(
      Buffer.concat([Buffer.from('PK\x01\x02\x14\x03'), formatFields, sizes, lengths, locationFields, name]),
    );
    entries.push(entry);
    offset += entry.length;
  }
  const centralDirectory = Buffer.concat(directoryEntries);
  const end = encodeFields(
    [4, 0],
    [2, entries.length],
    [2, entries.length],
    [4, centralDirectory.length],
    [4, offset],
    [2, 0],
  );
  return Buffer.concat([...entries, centralDirectory, Buffer.from('PK\x05\x06'), end]);
}
