/**
 * The xz container. xz-decompress rejects the SHA-256 check that sosreport uses and stops after the first of several
 * streams, so each block is passed to it as a stream of its own.
 */
import { createHash } from 'node:crypto';
import { compileFunction } from 'node:vm';
import { crc32 } from 'node:zlib';
import type { XzReadableStream } from 'xz-decompress';
import { CorruptInputError } from '../util/errors.ts';
import { readPackageFile } from '../util/package.ts';
import { WasmAddressSpaceError } from '../util/wasm.ts';
import { ByteReader } from './byte-reader.ts';
import {
  createChecksumError,
  createCorruptionError,
  createTruncationError,
  hasNextStream,
  readExactly,
} from './corruption.ts';

const MAGIC = Buffer.from('fd377a585a00', 'hex');
const NO_CHECK = 0;
const SHA256_CHECK = 10;
/** The filter ID and the size of its properties, which precede the dictionary size in a block header. */
const LZMA2_FILTER = Buffer.from([0x21, 1]);
/** Encodes 64 MiB, the largest dictionary that the decoder allocates. */
const MAX_DICTIONARY_CODE = 28;

/** An entry of the stream's index. */
interface Block {
  /** Header and compressed data, without padding and check. */
  compressedBytes: number;
  uncompressedBytes: number;
  /** Null until the compressed data has been read. */
  check: Buffer | null;
  hasLargeDictionary: boolean;
}

export async function* decompressXz(reader: ByteReader): AsyncGenerator<Uint8Array> {
  do {
    const checkType = (await reader.peek(MAGIC.length + 2))[MAGIC.length + 1] ?? NO_CHECK;
    await expectBytes(reader, encodeHeader(checkType));
    const blocks: Block[] = [];
    while (((await reader.peek(1))[0] ?? 0) !== 0) blocks.push(yield* decodeBlock(reader, checkType));
    await expectBytes(reader, encodeIndexAndFooter(blocks, checkType));
  } while (await hasNextStream(reader, 'xz'));
}

async function* decodeBlock(reader: ByteReader, checkType: number): AsyncGenerator<Uint8Array, Block> {
  const block: Block = { compressedBytes: 0, uncompressedBytes: 0, check: null, hasLargeDictionary: false };
  const hash = checkType === SHA256_CHECK ? createHash('sha256') : null;
  // Holds back a framing error until the decoder has flushed its output.
  const input = new ByteReader(wrapBlock(reader, checkType, block));
  try {
    for await (const chunk of decodeXzStream(input.readUntilError())) {
      hash?.update(chunk);
      yield chunk;
    }
  } catch (error) {
    if (!(error instanceof XzError)) throw error;
    if (input.error === null && block.hasLargeDictionary && block.uncompressedBytes > 2 ** 26)
      throw new CorruptInputError('xz stream needs a dictionary over 64 MiB; decompress it with xz -d first');
    throw input.error ?? (block.check ? createChecksumError('xz') : createCorruptionError('xz'));
  }
  if (hash && !block.check?.equals(hash.digest())) throw createChecksumError('xz');
  return block;
}

/** Yields the next block of `reader` as a single-block stream, and fills in `block`. A SHA-256 check is omitted. */
async function* wrapBlock(reader: ByteReader, checkType: number, block: Block): AsyncGenerator<Buffer> {
  const wrapperCheckType = checkType === SHA256_CHECK ? NO_CHECK : checkType;
  const start = reader.position;
  yield encodeHeader(wrapperCheckType);
  yield limitDictionary(await readExactly(reader, 4 * ((await reader.peek(1)).readUInt8() + 1), 'xz'), block);
  // LZMA2 chunks. Control byte 0 ends the block, 1 and 2 are uncompressed, and from 0xc0 a properties byte follows.
  for (let control = (await reader.peek(1))[0]; control; control = (await reader.peek(1))[0]) {
    if (control > 2 && control < 0x80) throw createCorruptionError('xz');
    const isCompressed = control >= 0x80;
    const header = await readExactly(reader, isCompressed ? (control >= 0xc0 ? 6 : 5) : 3, 'xz');
    block.uncompressedBytes += (isCompressed ? (control & 0x1f) << 16 : 0) + header.readUInt16BE(1) + 1;
    const dataBytes = header.readUInt16BE(isCompressed ? 3 : 1) + 1;
    const data = await reader.take(dataBytes);
    yield Buffer.concat([header, data]);
    if (data.length < dataBytes) throw createTruncationError(reader, 'xz');
  }
  block.compressedBytes = reader.position + 1 - start;
  yield await readExactly(reader, 1 + createPadding(block.compressedBytes).length, 'xz');
  block.check = await readExactly(reader, getCheckBytes(checkType), 'xz');
  if (wrapperCheckType !== NO_CHECK) yield block.check;
  yield encodeIndexAndFooter([block], wrapperCheckType);
}

/** Returns `header` with a dictionary of at most 64 MiB, which decodes any block that has no longer match distance. */
function limitDictionary(header: Buffer, block: Block): Buffer {
  const fields = Buffer.from(header.subarray(0, -4));
  if (crc32(fields) !== header.readUInt32LE(fields.length)) throw createCorruptionError('xz');
  if (fields.readUInt8(1) & 3)
    throw new CorruptInputError('xz stream uses a BCJ or delta filter; decompress it with xz -d first');
  const offset = fields.lastIndexOf(LZMA2_FILTER) + LZMA2_FILTER.length;
  block.hasLargeDictionary = (fields[offset] ?? 0) > MAX_DICTIONARY_CODE;
  if (block.hasLargeDictionary) fields[offset] = MAX_DICTIONARY_CODE;
  return Buffer.concat([fields, encodeUint32(crc32(fields))]);
}

function encodeHeader(checkType: number): Buffer {
  const flags = Buffer.from([0, checkType]);
  return Buffer.concat([MAGIC, flags, encodeUint32(crc32(flags))]);
}

function encodeIndexAndFooter(blocks: Block[], checkType: number): Buffer {
  const sizes = blocks.flatMap((block) => [block.compressedBytes + getCheckBytes(checkType), block.uncompressedBytes]);
  const records = Buffer.from([0, blocks.length, ...sizes].flatMap(encodeVarint));
  const index = Buffer.concat([records, createPadding(records.length)]);
  const footer = Buffer.concat([encodeUint32(index.length / 4), Buffer.from([0, checkType])]);
  return Buffer.concat([index, encodeUint32(crc32(index)), encodeUint32(crc32(footer)), footer, Buffer.from('YZ')]);
}

async function expectBytes(reader: ByteReader, expected: Buffer): Promise<void> {
  if (!expected.equals(await readExactly(reader, expected.length, 'xz'))) throw createCorruptionError('xz');
}

const getCheckBytes = (checkType: number) => (checkType === NO_CHECK ? 0 : 2 << Math.ceil((checkType & 15) / 3));
const createPadding = (length: number) => Buffer.alloc((4 - (length % 4)) % 4);

function encodeVarint(value: number): number[] {
  return value < 0x80 ? [value] : [0x80 + (value % 0x80), ...encodeVarint(Math.floor(value / 0x80))];
}

function encodeUint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

type Decoder = typeof XzReadableStream;

class XzError extends Error {}

const idleDecoders: Decoder[] = [];

/**
 * Evaluates a new copy of the library's CommonJS module. A copy holds a lock from the start of a stream to its end,
 * so two nested streams that shared one would deadlock.
 */
function loadDecoder(): Decoder {
  const module: { exports?: { XzReadableStream: Decoder } } = {};
  const source = readPackageFile('dist/xz-decompress.js').toString();
  const loadBuiltin = (name: string) => process.getBuiltinModule(name);
  Reflect.apply(compileFunction(source, ['module', 'exports', 'require']), undefined, [module, {}, loadBuiltin]);
  if (!module.exports) throw new Error('dist/xz-decompress.js did not set module.exports');
  return module.exports.XzReadableStream;
}

/** Decodes one xz stream. Throws `XzError` if `input` is invalid or ends before the stream does. */
async function* decodeXzStream(input: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let inputError: unknown;
  async function* readInput() {
    try {
      yield* input;
    } catch (error) {
      inputError = error;
    }
  }
  const Decoder = idleDecoders.pop() ?? loadDecoder();
  try {
    yield* new Decoder(ReadableStream.from(readInput()));
  } catch (error) {
    throw inputError ?? (error instanceof RangeError ? new WasmAddressSpaceError() : new XzError());
  }
  idleDecoders.push(Decoder);
}
