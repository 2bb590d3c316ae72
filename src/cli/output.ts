import { InquestError } from '../util/errors.ts';
import type { OutputStream } from './io.ts';

/** The consumer closed the pipe, as `head` does. Ends the run without an error message. */
export class PipeClosedError extends Error {}

const CLOSED_PIPE_ERROR_CODES = new Set<unknown>(['EPIPE', 'ECONNRESET', 'EOF', 'ERR_STREAM_DESTROYED']);
const BATCH_LENGTH = 64 * 1024;

/** Settles once `stream` has accepted `text`, which provides backpressure. */
export function writeOutput(stream: OutputStream, text: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    stream.write(text, (error) => {
      if (!error) resolve();
      else if ('code' in error && CLOSED_PIPE_ERROR_CODES.has(error.code)) reject(new PipeClosedError());
      else reject(new InquestError(`cannot write the output: ${error.message}`));
    });
  });
}

/** Writes each line with a trailing newline, in batches and with backpressure. */
export async function writeLines(stream: OutputStream, lines: Iterable<string>): Promise<void> {
  let batch = '';
  for (const line of lines) {
    batch += `${line}\n`;
    if (batch.length < BATCH_LENGTH) continue;
    await writeOutput(stream, batch);
    batch = '';
  }
  if (batch !== '') await writeOutput(stream, batch);
}
