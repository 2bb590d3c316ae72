import { constants, createZstdDecompress } from 'node:zlib';
import type { ByteReader } from './byte-reader.ts';
import { hasNextStream } from './corruption.ts';
import { decompress } from './zlib-stream.ts';

/** Accepts the largest window, which `zstd --long=31` writes. Only the part that the output fills is resident. */
const params = { [constants.ZSTD_d_windowLogMax]: 31 };

export async function* decompressZstd(reader: ByteReader): AsyncGenerator<Buffer> {
  do yield* decompress(reader, 'zstd', (options) => createZstdDecompress({ ...options, params }));
  while (await hasNextStream(reader, 'zstd'));
}
