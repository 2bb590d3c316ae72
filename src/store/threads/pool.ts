import { SMALL_FILE_BYTES } from '../../input/disk.ts';
import type { DiskFileHandle, InputFile } from '../../input/input-file.ts';
import { getItemAt } from '../../util/collections.ts';
import { CorruptInputError } from '../../util/errors.ts';
import type { ResultBatch } from '../collector.ts';
import { hasOnlyAuditEvents, shiftLineNumbers, splitIntoRanges } from './file-ranges.ts';
import type { FileSegment, InputFileInfo, WorkerSetup } from './protocol.ts';
import { WorkerHandle } from './worker-handle.ts';

/** Each worker's share of the limit on bytes that have been read but not yet parsed. */
const BYTES_PER_WORKER = 16 * 1024 * 1024;

/** A worker is assigned files from disk until it has this many bytes to read. */
const MAX_BACKLOG_BYTES = 2 * 1024 * 1024;

interface PoolListener {
  onBatch(thread: number, batch: ResultBatch): Promise<void>;
  /** Called when `unreadBytes` may have decreased. */
  onProgress(): void;
}

/** Distributes input files over worker threads, and applies backpressure when they fall behind. */
export class WorkerPool {
  readonly #outboxes: Outbox[];
  readonly #maxPendingBytes: number;
  readonly #listener: PoolListener;
  #nextFileId = 0;
  #failure: { error: unknown } | null = null;
  #notifyWaiter = () => {};

  constructor(size: number, setup: WorkerSetup, listener: PoolListener) {
    this.#listener = listener;
    this.#maxPendingBytes = size * BYTES_PER_WORKER;
    this.#outboxes = Array.from({ length: size }, (_, thread) => {
      const worker = new WorkerHandle(setup, {
        onBatch: (batch) => listener.onBatch(thread, batch),
        onChange: () => {
          listener.onProgress();
          this.#notifyWaiter();
        },
        onFailure: (error) => this.fail(error),
      });
      return new Outbox(worker);
    });
  }

  /** Bytes of assigned files that the workers have not read yet. */
  get unreadBytes(): number {
    return this.#outboxes.reduce((sum, { worker }) => sum + worker.unreadBytes, 0);
  }

  /** Resolves once the file has been dispatched, not parsed. */
  dispatchFile({ input, file, isGzipped, isExtracted, bytes, onDisk }: InputFile): Promise<void> {
    const fileInfo = { input, file, isGzipped, isExtracted };
    const isLarge = onDisk !== undefined && onDisk.size > SMALL_FILE_BYTES;
    return isLarge ? this.#assignFile(fileInfo, onDisk) : this.#streamFile(fileInfo, bytes);
  }

  /** Parses one file on all workers. Returns false if that is not possible and the file must still be parsed. */
  async tryParseInRanges({ input, file, isGzipped, onDisk }: InputFile): Promise<boolean> {
    if (isGzipped || onDisk === undefined) return false;
    const sharedFile = onDisk.share();
    let ranges: ReturnType<typeof splitIntoRanges>;
    try {
      ranges = splitIntoRanges(sharedFile.fd, onDisk.size, this.#outboxes.length);
    } catch (error) {
      // The thread that then parses the file reports the error.
      if (error instanceof CorruptInputError) return false;
      throw error;
    } finally {
      sharedFile.release();
    }
    if (ranges === null) return false;
    const assignments = ranges.map((range, index) => ({ range, outbox: getItemAt(this.#outboxes, index) }));
    for (const { range, outbox } of assignments) {
      outbox.send();
      outbox.worker.assignRange({ input, file, isGzipped }, onDisk, range);
    }
    await this.#waitUntil(() => assignments.every(({ outbox }) => outbox.worker.rangeResult !== null));
    const results = assignments.flatMap(({ range, outbox: { worker } }) => {
      const result = worker.rangeResult;
      worker.rangeResult = null;
      return result !== null && hasOnlyAuditEvents(range, result) ? { range, result } : [];
    });
    if (results.length < ranges.length) return false;
    let lineCount = 0;
    for (const { range, result } of results) {
      shiftLineNumbers(range, result, lineCount);
      lineCount += result.lineCount;
      // Each range has its own dictionary ids, so it is treated as a separate thread.
      const thread = this.#outboxes.length + this.#nextFileId++;
      for (const batch of result.batches.splice(0)) await this.#listener.onBatch(thread, batch);
    }
    return true;
  }

  /** Waits until a worker is nearly idle, since an assigned file cannot move to another worker. */
  async #assignFile(fileInfo: InputFileInfo, onDisk: DiskFileHandle): Promise<void> {
    await this.#waitUntil(() => this.#outboxes.some(({ worker }) => worker.unreadBytes <= MAX_BACKLOG_BYTES));
    const outbox = this.#getLeastBusyOutbox();
    outbox.send();
    outbox.worker.assignFile(fileInfo, onDisk);
  }

  async #streamFile(fileInfo: InputFileInfo, bytes: InputFile['bytes']): Promise<void> {
    const id = this.#nextFileId++;
    const outbox = this.#getLeastBusyOutbox();
    try {
      for await (const chunk of bytes) {
        outbox.add(id, fileInfo, chunk);
        if (this.#failure !== null || !this.#hasCapacity()) await this.#waitUntil(() => this.#hasCapacity());
      }
      outbox.end(id, fileInfo, null);
    } catch (error) {
      if (!(error instanceof CorruptInputError)) throw error;
      outbox.end(id, fileInfo, error.message);
    }
  }

  /** Resolves once every worker has sent its last batch. */
  async finish(): Promise<void> {
    for (const outbox of this.#outboxes) {
      outbox.send();
      outbox.worker.finish();
    }
    await this.#waitUntil(() => this.#outboxes.every(({ worker }) => worker.isFinished));
  }

  /** Makes the pending call, or the next one, throw `error`. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.#notifyWaiter();
  }

  async stop(): Promise<void> {
    await Promise.all(this.#outboxes.map(({ worker }) => worker.stop()));
  }

  #getLeastBusyOutbox(): Outbox {
    const getBacklog = ({ worker }: Outbox) => worker.pendingBytes + worker.unreadBytes;
    return this.#outboxes.reduce((best, other) => (getBacklog(other) < getBacklog(best) ? other : best));
  }

  #hasCapacity(): boolean {
    return this.#outboxes.reduce((sum, { worker }) => sum + worker.pendingBytes, 0) < this.#maxPendingBytes;
  }

  async #waitUntil(condition: () => boolean): Promise<void> {
    for (;;) {
      if (this.#failure !== null) throw this.#failure.error;
      if (condition()) return;
      // A worker may be waiting for the end of a file that is in an unsent outbox.
      for (const outbox of this.#outboxes) outbox.send();
      await new Promise<void>((resolve) => (this.#notifyWaiter = resolve));
    }
  }
}

const MESSAGE_BYTES = 1024 * 1024;

/** Packs segments into one message, since a must-gather has thousands of tiny files and a pipe has tiny chunks. */
class Outbox {
  readonly worker: WorkerHandle;
  #segments: FileSegment[] = [];
  #buffer = Buffer.allocUnsafeSlow(MESSAGE_BYTES);
  #usedBytes = 0;

  constructor(worker: WorkerHandle) {
    this.worker = worker;
  }

  add(id: number, inputFile: FileSegment['inputFile'], chunk: Uint8Array): void {
    for (let offset = 0; offset < chunk.length;) {
      const slice = chunk.subarray(offset, offset + MESSAGE_BYTES - this.#usedBytes);
      const { chunks } = this.#getOrAddSegment(id, inputFile);
      const start = this.#usedBytes - (chunks.pop()?.length ?? 0);
      this.#buffer.set(slice, this.#usedBytes);
      this.#usedBytes += slice.length;
      offset += slice.length;
      chunks.push(this.#buffer.subarray(start, this.#usedBytes));
      if (this.#usedBytes === MESSAGE_BYTES) this.send();
    }
  }

  end(id: number, inputFile: FileSegment['inputFile'], corruptionMessage: string | null): void {
    this.#getOrAddSegment(id, inputFile).end = { corruptionMessage };
  }

  send(): void {
    if (this.#segments.length === 0) return;
    this.worker.postSegments(this.#segments, this.#buffer.buffer, this.#usedBytes);
    this.#segments = [];
    this.#buffer = Buffer.allocUnsafeSlow(MESSAGE_BYTES);
    this.#usedBytes = 0;
  }

  #getOrAddSegment(id: number, inputFile: FileSegment['inputFile']): FileSegment {
    let segment = this.#segments.at(-1);
    if (segment?.id !== id) {
      segment = { id, inputFile, chunks: [], end: null };
      this.#segments.push(segment);
    }
    return segment;
  }
}
