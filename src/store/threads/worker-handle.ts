import { Worker } from 'node:worker_threads';
import type { DiskFileHandle, SharedFile } from '../../input/input-file.ts';
import { InquestError } from '../../util/errors.ts';
import { createHeapLimitError } from '../../util/heap.ts';
import { IS_EXECUTABLE, readPackageFile, resolvePackagePath } from '../../util/package.ts';
import type { ResultBatch } from '../collector.ts';
import { RecordUnpacker } from '../packed.ts';
import type { FileRange, RangeResult } from './file-ranges.ts';
import type { FileSegment, InputFileInfo, MessageFromWorker, MessageToWorker, WorkerSetup } from './protocol.ts';

interface WorkerListener {
  /** The worker is subject to backpressure until this promise settles. */
  onBatch(batch: ResultBatch): Promise<void>;
  /** Called when `pendingBytes`, `unreadBytes`, `rangeResult` or `isFinished` changes. */
  onChange(): void;
  onFailure(error: unknown): void;
}

const SCRIPT_PATH = 'dist/worker.cjs';

function startWorker(): Worker {
  const script = IS_EXECUTABLE ? readPackageFile(SCRIPT_PATH).toString() : resolvePackagePath(SCRIPT_PATH);
  // The parent's flags, such as --input-type, are not meant for this script.
  return new Worker(script, { execArgv: [], eval: IS_EXECUTABLE });
}

/** Restores an error's class, which is lost in transfer from a worker. */
function restoreWorkerError(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  if ('code' in error && error.code === 'ERR_WORKER_OUT_OF_MEMORY') return createHeapLimitError();
  return error.name === 'InquestError' ? new InquestError(error.message) : error;
}

/** The main thread's handle to one worker. */
export class WorkerHandle {
  /** Bytes sent and not yet consumed. */
  pendingBytes = 0;
  /** Bytes that the worker has yet to read from disk. */
  unreadBytes = 0;
  isFinished = false;
  /** Set when the worker has read its most recently assigned range. */
  rangeResult: RangeResult | null = null;
  readonly #worker: Worker;
  readonly #listener: WorkerListener;
  readonly #unpacker = new RecordUnpacker();
  readonly #sharedFiles: SharedFile[] = [];

  constructor(setup: WorkerSetup, listener: WorkerListener) {
    this.#listener = listener;
    this.#worker = startWorker();
    this.#worker.on('message', (message: MessageFromWorker) => this.#receive(message));
    this.#worker.on('error', (error) => listener.onFailure(restoreWorkerError(error)));
    this.#send({ type: 'setup', setup });
  }

  /** Sends `segments`, whose chunks are all views of `buffer`. The buffer is transferred to the worker. */
  postSegments(segments: FileSegment[], buffer: ArrayBuffer, bytes: number): void {
    this.pendingBytes += bytes;
    this.#send({ type: 'segments', segments }, [buffer]);
  }

  assignFile(inputFile: InputFileInfo, file: DiskFileHandle): void {
    const sharedFile = file.share();
    this.#sharedFiles.push(sharedFile);
    this.unreadBytes += file.size;
    this.#send({ type: 'sharedFile', inputFile, fd: sharedFile.fd, size: file.size });
  }

  assignRange(inputFile: InputFileInfo, file: DiskFileHandle, range: FileRange): void {
    const sharedFile = file.share();
    this.#sharedFiles.push(sharedFile);
    this.unreadBytes += Math.min(range.end, file.size) - range.start;
    this.#send({ type: 'range', inputFile, fd: sharedFile.fd, range });
  }

  finish(): void {
    this.#send({ type: 'finish' });
  }

  async stop(): Promise<void> {
    await this.#worker.terminate();
    for (const sharedFile of this.#sharedFiles.splice(0)) sharedFile.release();
  }

  #receive(message: MessageFromWorker): void {
    if (message.type === 'batch') {
      Object.assign(message.batch.parsed, this.#unpacker.unpack(message.packed));
      this.#listener.onBatch(message.batch).then(
        () => this.#send({ type: 'acknowledge' }),
        (error: unknown) => this.#listener.onFailure(error),
      );
      return;
    }
    if (message.type === 'read' && message.isDone) this.#sharedFiles.shift()?.release();
    if (message.type === 'range') {
      this.#sharedFiles.shift()?.release();
      this.rangeResult = message.result;
      this.unreadBytes = 0;
    } else if (message.type === 'consumed') this.pendingBytes -= message.bytes;
    else if (message.type === 'read') this.unreadBytes -= message.bytes;
    else this.isFinished = true;
    this.#listener.onChange();
  }

  #send(message: MessageToWorker, transfer: ArrayBuffer[] = []): void {
    this.#worker.postMessage(message, transfer);
  }
}
