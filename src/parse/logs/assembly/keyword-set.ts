/** Keyword sets: chained hash tables keyed by a word's first three bytes. */
import { areBytesEqual, PADDING_BYTES } from '../../audit/assembly/bytes';

const HASH_BITS = 13;
/** An entry holds the address of the next entry in its bucket, its flag, its length and its bytes. */
const FLAG_OFFSET: usize = 4;
const LENGTH_OFFSET: usize = 8;
const BYTES_OFFSET: usize = 12;

export function createKeywordSet(): usize {
  return heap.alloc(4 << HASH_BITS);
}

function getBucket(set: usize, address: usize): usize {
  return set + ((((load<u32>(address) << 8) * 0x9e3779b1) >>> (32 - HASH_BITS)) << 2);
}

export function addToKeywordSet(set: usize, from: usize, length: usize, flag: u32): void {
  const word = heap.alloc(BYTES_OFFSET + length + PADDING_BYTES);
  const bucket = getBucket(set, from);
  store<usize>(word, load<usize>(bucket));
  store<u32>(word, flag, FLAG_OFFSET);
  store<usize>(word, length, LENGTH_OFFSET);
  memory.copy(word + BYTES_OFFSET, from, length);
  store<usize>(bucket, word);
}

/** Returns the combined flags of all words in `set` that start at `address`. */
export function matchKeywordFlags(set: usize, address: usize): u32 {
  let flags: u32 = 0;
  for (let word = load<usize>(getBucket(set, address)); word !== 0; word = load<usize>(word)) {
    if (areBytesEqual(address, word + BYTES_OFFSET, load<usize>(word, LENGTH_OFFSET)))
      flags |= load<u32>(word, FLAG_OFFSET);
  }
  return flags;
}
