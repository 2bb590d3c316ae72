/** The entry point of a worker thread: parses the files that it receives and sends back the results. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import type { InputFile } from '../input/input-file.ts';
import { readSharedFile } from '../input/read-shared.ts';
import { parseInputFile } from '../parse/parse-file.ts';
import type { ParseOptions } from '../parse/sink.ts';
import { CorruptInputError } from '../util/errors.ts';
import { BatchingSink, type ResultBatch } from './collector.ts';
import { RecordPacker } from './packed.ts';
import { createParseOptions } from './selection.ts';
import type { FileRange } from './threads/file-ranges.ts';
import type {
  FileSegment,
  InputFileInfo,
  MessageFromWorker,
  MessageToWorker,
  WorkerSetup,
} from './threads/protocol.ts';
import { readFileRange } from './threads/read-range.ts';

/** Parsing pauses when more batches than this are waiting for the main thread. */
const MAX_UNACKNOWLEDGED_BATCH_COUNT = 2;

const PROGRESS_INTERVAL_BYTES = 512 * 1024;

/** Reassembles the segments of one input file into a byte stream. */
class Inbox implements AsyncIterable<Uint8Array> {
  readonly #chunks: Uint8Array[] = [];
  readonly #onConsumed: (bytes: number) => void;
  #end: FileSegment['end'] = null;
  #isClosed = false;
  #notifyWaiter = () => {};

  constructor(onConsumed: (bytes: number) => void) {
    this.#onConsumed = onConsumed;
  }

  addSegment({ chunks, end }: FileSegment): void {
    for (const chunk of chunks) this.#chunks.push(chunk);
    this.#end = end;
    if (this.#isClosed) this.close();
    this.#notifyWaiter();
  }

  /** Called when the parser needs no more input. Drops queued and future chunks. */
  close(): void {
    this.#isClosed = true;
    for (const chunk of this.#chunks.splice(0)) this.#onConsumed(chunk.length);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (;;) {
      const chunk = this.#chunks.shift();
      if (chunk !== undefined) {
        this.#onConsumed(chunk.length);
        yield chunk;
      } else if (this.#end === null) {
        await new Promise<void>((resolve) => (this.#notifyWaiter = resolve));
      } else if (this.#end.corruptionMessage === null) {
        return;
      } else {
        throw new CorruptInputError(this.#end.corruptionMessage);
      }
    }
  }
}

class ParserWorker {
  readonly #port: MessagePort;
  readonly #setup: WorkerSetup;
  readonly #options: ParseOptions;
  readonly #collector: BatchingSink;
  readonly #packer = new RecordPacker();
  readonly #inboxes = new Map<number, Inbox>();
  readonly #pendingAcknowledgements: (() => void)[] = [];
  #parseQueue: Promise<void> = Promise.resolve();
  #consumedBytes = 0;

  constructor(port: MessagePort, setup: WorkerSetup) {
    this.#port = port;
    this.#setup = setup;
    this.#options = createParseOptions(setup.selection, setup.limits);
    this.#collector = new BatchingSink(setup.selection, (batch) => this.#deliverBatch(batch));
  }

  receive(message: MessageToWorker): void {
    if (message.type === 'segments') for (const segment of message.segments) this.#acceptSegment(segment);
    if (message.type === 'sharedFile') this.#readSharedFile(message.inputFile, message.fd, message.size);
    if (message.type === 'range') this.#readRange(message.inputFile, message.fd, message.range);
    if (message.type === 'acknowledge') this.#pendingAcknowledgements.shift()?.();
    // A rejection terminates the thread, which the main thread receives as an error event.
    if (message.type === 'finish') void this.#finish();
  }

  #acceptSegment(segment: FileSegment): void {
    const inbox = this.#inboxes.get(segment.id) ?? this.#openInbox(segment);
    inbox.addSegment(segment);
    if (segment.end !== null) this.#inboxes.delete(segment.id);
  }

  #openInbox({ id, inputFile }: FileSegment): Inbox {
    const inbox = new Inbox((bytes) => this.#addConsumedBytes(bytes));
    this.#inboxes.set(id, inbox);
    this.#enqueueFile(inputFile, inbox, () => inbox.close());
    return inbox;
  }

  #readSharedFile(inputFile: InputFileInfo, fd: number, size: number): void {
    let reportedBytes = 0;
    const reportProgress = (bytesRead: number, isDone = false) => {
      this.#send({ type: 'read', bytes: bytesRead - reportedBytes, isDone });
      reportedBytes = bytesRead;
    };
    async function* readChunks(): AsyncGenerator<Buffer> {
      let bytesRead = 0;
      for (const chunk of readSharedFile(fd, inputFile.isGzipped)) {
        // A live log can grow beyond `size`.
        bytesRead = Math.min(bytesRead + chunk.length, size);
        if (bytesRead - reportedBytes >= PROGRESS_INTERVAL_BYTES) reportProgress(bytesRead);
        yield chunk;
      }
    }
    this.#enqueueFile(inputFile, readChunks(), () => reportProgress(size, true));
  }

  #readRange(inputFile: InputFileInfo, fd: number, range: FileRange): void {
    const onRead = (bytes: number) => this.#send({ type: 'read', bytes, isDone: false });
    this.#parseQueue = this.#parseQueue.then(async () => {
      const result = await readFileRange(inputFile, fd, range, this.#setup, onRead);
      this.#send({ type: 'range', result }, result.batches.flatMap(getTransferList));
    });
  }

  #enqueueFile(inputFile: InputFileInfo, bytes: InputFile['bytes'], onParsed: () => void): void {
    this.#parseQueue = this.#parseQueue.then(async () => {
      await parseInputFile({ ...inputFile, bytes }, this.#collector, this.#options);
      onParsed();
      await this.#collector.drain();
    });
  }

  #addConsumedBytes(bytes: number): void {
    if (this.#consumedBytes === 0) setImmediate(() => this.#reportConsumed());
    this.#consumedBytes += bytes;
  }

  #reportConsumed(): void {
    this.#send({ type: 'consumed', bytes: this.#consumedBytes });
    this.#consumedBytes = 0;
  }

  async #deliverBatch(batch: ResultBatch): Promise<void> {
    const { logs, events } = batch.parsed;
    const packed = this.#packer.pack({ logs: logs.splice(0), events: events.splice(0) });
    this.#send({ type: 'batch', batch, packed }, getTransferList(batch));
    const acknowledged = new Promise<void>((resolve) => this.#pendingAcknowledgements.push(resolve));
    if (this.#pendingAcknowledgements.length > MAX_UNACKNOWLEDGED_BATCH_COUNT) await acknowledged;
  }

  async #finish(): Promise<void> {
    await this.#parseQueue;
    await this.#collector.finish();
    this.#send({ type: 'finished' });
  }

  #send(message: MessageFromWorker, transfer: ArrayBuffer[] = []): void {
    this.#port.postMessage(message, transfer);
  }
}

function getTransferList({ rows: { columns, texts } }: ResultBatch): ArrayBuffer[] {
  return [columns, texts.bytes.buffer, texts.ends.buffer];
}

function handleMessages(port: MessagePort): void {
  let worker: ParserWorker | undefined;
  port.on('message', (message: MessageToWorker) => {
    if (message.type === 'setup') worker = new ParserWorker(port, message.setup);
    else worker?.receive(message);
  });
}

if (parentPort !== null) handleMessages(parentPort);
