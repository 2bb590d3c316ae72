/** Caches JavaScript's id for each line segment, so that it is decoded once. Shared with the log prefilter. */
import { appendBytes, areBytesEqual, PADDING_BYTES } from './bytes';

/** Returns the id of the segment from `start` to `end`, or -1 if it is not valid for its column. */
declare function learn(column: u32, start: usize, end: usize): i32;

export const MAX_SEGMENT_BYTES: usize = 256 << 10;

const SLOT_COUNT: u32 = 1 << 18;
const KEY_BYTES: usize = 24 << 20;

// A slot holds a hash, a tag, the key's address and the id. Keys are stored with a length prefix.
const SLOT_BYTES: u32 = 16;
const slots = heap.alloc(SLOT_COUNT * SLOT_BYTES);
const keys = heap.alloc(KEY_BYTES + MAX_SEGMENT_BYTES + PADDING_BYTES);
let keysEnd = keys;
let usedSlotCount: u32 = 0;

/** `variant` distinguishes otherwise equal segments. */
export function createTag(column: u32, variant: u32): u32 {
  return column | (variant << 3);
}

export function getTagColumn(tag: u32): u32 {
  return tag & 7;
}

/** Returns the cached result of `learn` for the segment. */
export function getSegmentId(tag: u32, start: usize, end: usize): i32 {
  const hash = computeHash(tag, start, end);
  const length = end - start;
  let index = hash & (SLOT_COUNT - 1);
  let slot = slots + index * SLOT_BYTES;
  for (let key = load<usize>(slot, 8); key !== 0; key = load<usize>(slot, 8)) {
    const isCandidate = load<u32>(slot) === hash && load<u32>(slot, 4) === tag && load<usize>(key - 4) === length;
    if (isCandidate && areBytesEqual(key, start, length)) return load<i32>(slot, 12);
    index = (index + 1) & (SLOT_COUNT - 1);
    slot = slots + index * SLOT_BYTES;
  }
  const id = learn(getTagColumn(tag), start, end);
  if (usedSlotCount >= SLOT_COUNT / 2 || keysEnd + 4 + length > keys + KEY_BYTES) clearCache();
  else insertCacheEntry(slot, hash, tag, start, end, id);
  return id;
}

function insertCacheEntry(slot: usize, hash: u32, tag: u32, start: usize, end: usize, id: i32): void {
  store<usize>(keysEnd, end - start);
  store<u32>(slot, hash);
  store<u32>(slot, tag, 4);
  store<usize>(slot, keysEnd + 4, 8);
  store<i32>(slot, id, 12);
  keysEnd = appendBytes(keysEnd + 4, start, end);
  usedSlotCount++;
}

function clearCache(): void {
  memory.fill(slots, 0, SLOT_COUNT * SLOT_BYTES);
  keysEnd = keys;
  usedSlotCount = 0;
}

const HASH_MULTIPLIER: u64 = (u64(0x9e3779b9) << 32) | 0x7f4a7c15;

function computeHash(tag: u32, start: usize, end: usize): u32 {
  // Four independent lanes, so that the multiplications can be pipelined.
  let a: u64 = tag;
  let b: u64 = end - start;
  let c: u64 = 1;
  let d: u64 = 2;
  let cursor = start;
  for (; cursor + 32 <= end; cursor += 32) {
    a = mixWord(a, load<u64>(cursor));
    b = mixWord(b, load<u64>(cursor, 8));
    c = mixWord(c, load<u64>(cursor, 16));
    d = mixWord(d, load<u64>(cursor, 24));
  }
  for (; cursor + 8 <= end; cursor += 8) a = mixWord(a, load<u64>(cursor));
  b = mixWord(b, load<u64>(cursor) & ((u64(1) << (u64(end - cursor) * 8)) - 1));
  return u32((mixWord(mixWord(mixWord(a, 0), b), mixWord(mixWord(c, 0), d)) * HASH_MULTIPLIER) >> 32);
}

function mixWord(state: u64, word: u64): u64 {
  return rotl<u64>((state ^ word) * HASH_MULTIPLIER, 29);
}
