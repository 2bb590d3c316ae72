/** V8 aborts the whole process when a thread's heap is full, so a run must stop early enough to report an error. */
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { resourceLimits } from 'node:worker_threads';
import { InquestError } from './errors.ts';
import { formatBytes } from './format-text.ts';

const MIB = 2 ** 20;
/** An upper bound for the size that V8 chooses. */
const MAX_YOUNG_GENERATION_BYTES = 192 * MIB;

/** Returns this thread's old-generation limit in bytes. V8's `heap_size_limit` also includes the young generation. */
function getHeapLimit(): number {
  const flags = `${process.env.NODE_OPTIONS ?? ''} ${process.execArgv.join(' ')}`;
  const configuredMib = [...flags.matchAll(/--max[-_]old[-_]space[-_]size[= ]([1-9]\d*)/g)].at(-1)?.[1];
  const reportedLimit = getHeapStatistics().heap_size_limit;
  if (configuredMib !== undefined) return Math.min(Number(configuredMib) * MIB, reportedLimit);
  const youngGenerationBytes = (resourceLimits.maxYoungGenerationSizeMb ?? Infinity) * MIB;
  return reportedLimit - Math.min(youngGenerationBytes, MAX_YOUNG_GENERATION_BYTES, reportedLimit * 0.8);
}

/** Heap usage after the last forced garbage collection. */
let liveBytes = 0;

const getUsedHeapBytes = () => getHeapStatistics().used_heap_size;

/** True if live heap usage plus `extraBytes` exceeds `fraction` of the heap limit. */
export function isHeapUsageAbove(fraction: number, extraBytes = 0): boolean {
  const limit = getHeapLimit();
  // Garbage collection is slow, so it runs again only after a quarter of the remaining capacity is used.
  if (getUsedHeapBytes() + extraBytes <= Math.max(limit * fraction, liveBytes + (limit - liveBytes) / 4)) return false;
  collectGarbage();
  const isOver = liveBytes + extraBytes > limit * fraction;
  if (isOver) liveBytes = 0;
  return isOver;
}

const MAX_GARBAGE_BYTES = 64 * MIB;

/** For code that allocates millions of short-lived objects: V8 lets garbage grow to three times the live size. */
export function limitGarbage(): void {
  if (getUsedHeapBytes() > liveBytes + MAX_GARBAGE_BYTES) collectGarbage();
}

/** Throws if the heap cannot hold a string of size `bytes` plus the values parsed from it (twice `bytes` in total). */
export function assertHeapCapacity(bytes: number): void {
  if (bytes > 2 * MIB && isHeapUsageAbove(0.75, 2 * bytes)) throw createHeapLimitError();
}

/** Leaves capacity for what is allocated at once, such as a growing Map or a rendered report. */
const MAX_WORKING_SHARE = 0.8;
const CALLS_PER_CHECK = 256;
let callCount = 0;

/** Throws if the heap is nearly full. Cheap enough for each iteration of a loop that retains memory. */
export function checkHeap(): void {
  callCount = (callCount + 1) % CALLS_PER_CHECK;
  if (callCount === 0 && isHeapUsageAbove(MAX_WORKING_SHARE)) throw createHeapLimitError();
}

export const REDUCE_INPUT_HINT = 'give it fewer files at a time';

export function createHeapLimitError(): InquestError {
  const limit = getHeapLimit();
  const suggestedOption = `NODE_OPTIONS=--max-old-space-size=${2 ** Math.ceil(Math.log2(limit / MIB) + 1)}`;
  return new InquestError(
    `the input is too large for Node's heap of ${formatBytes(limit)}; raise that with ${suggestedOption}, or ${REDUCE_INPUT_HINT}`,
  );
}

function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
  liveBytes = getUsedHeapBytes();
}
