import { totalmem } from 'node:os';
import { InquestError } from '../util/errors.ts';
import { createHeapLimitError, isHeapUsageAbove, REDUCE_INPUT_HINT } from '../util/heap.ts';

/** Sorting a result takes about as much memory again as holding it. */
const MAX_MEMORY_FRACTION = 0.4;
/** Closer to its heap limit, V8 collects garbage continuously and then aborts. */
const MAX_LISTING_HEAP_FRACTION = 0.6;
/** The cluster model and the rules' results take more than twice the memory of the parsed records. */
const MAX_MODEL_HEAP_FRACTION = 0.35;

/** Receives the size of the retained requests, and throws while there is still memory to report the error. */
export type MemoryGuard = (bytes: number) => void;

/** For a command that only sorts what it has read. */
export function createListingMemoryGuard(hint: string): MemoryGuard {
  const createError = () => new InquestError(`the result is too large to sort in memory; ${hint}`);
  return createMemoryGuard(MAX_LISTING_HEAP_FRACTION, createError, createError);
}

export function createModelMemoryGuard(): MemoryGuard {
  const createError = () => new InquestError(`the input is too large for this machine's memory; ${REDUCE_INPUT_HINT}`);
  return createMemoryGuard(MAX_MODEL_HEAP_FRACTION, createError, createHeapLimitError);
}

function createMemoryGuard(heapFraction: number, createError: () => Error, createHeapError: () => Error): MemoryGuard {
  const availableBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return (bytes) => {
    if (bytes > availableBytes * MAX_MEMORY_FRACTION) throw createError();
    if (isHeapUsageAbove(heapFraction)) throw createHeapError();
  };
}
