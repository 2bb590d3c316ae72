const MAX_BLOCKING_MS = 10;

/** Reading small files and decoding are synchronous, and would starve signals and workers' messages. */
export class EventLoopYielder {
  private readonly signal: AbortSignal | undefined;
  private lastYieldTime = Date.now();

  constructor(signal: AbortSignal | undefined) {
    this.signal = signal;
  }

  /** Yields to the event loop if `MAX_BLOCKING_MS` have passed, and throws if the run was aborted. */
  async yieldIfDue(): Promise<void> {
    if (Math.abs(Date.now() - this.lastYieldTime) > MAX_BLOCKING_MS) {
      await new Promise((resolve) => setImmediate(resolve));
      this.lastYieldTime = Date.now();
    }
    this.signal?.throwIfAborted();
  }

  async *yieldBetweenChunks(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of bytes) {
      await this.yieldIfDue();
      yield chunk;
    }
  }
}
