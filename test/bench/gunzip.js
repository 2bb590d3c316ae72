/** The lower bound for any reader of gzipped logs: decompresses the files on all cores and discards the output. */
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { createGunzip } from 'node:zlib';

const createInflateStream = (path) =>
  createReadStream(path, { highWaterMark: 1 << 20 }).pipe(createGunzip({ chunkSize: 1 << 20 }));

await Promise.all(process.argv.slice(2).map((path) => once(createInflateStream(path).resume(), 'end')));
