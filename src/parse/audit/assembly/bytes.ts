/** SIMD search and copy functions. They access 16 bytes at a time, past their range, so buffers need padding. */

export const PADDING_BYTES: usize = 64;

export const QUOTE: u8 = 0x22;
export const BACKSLASH: u8 = 0x5c;

/** Stores ASCII `text` with a length prefix, for `startsWith`, `findLiteral` and `appendLiteral`. */
export function allocateLiteral(text: string): usize {
  const start = heap.alloc(4 + text.length + PADDING_BYTES) + 4;
  store<u32>(start - 4, text.length);
  for (let index = 0; index < text.length; index++) store<u8>(start + index, text.charCodeAt(index));
  return start;
}

export function getLiteralLength(text: usize): usize {
  return load<u32>(text - 4);
}

export function areBytesEqual(a: usize, b: usize, length: usize): bool {
  let offset: usize = 0;
  for (; offset + 16 < length; offset += 16) {
    if (v128.any_true(v128.xor(v128.load(a + offset), v128.load(b + offset)))) return false;
  }
  const mismatchMask = i8x16.bitmask(i8x16.ne(v128.load(a + offset), v128.load(b + offset)));
  return (mismatchMask & ((1 << i32(length - offset)) - 1)) === 0;
}

export function startsWith(address: usize, text: usize): bool {
  return areBytesEqual(address, text, getLiteralLength(text));
}

/** Returns the address of `text` before `end`, or 0. Tests bytes 1 and 3 first, since a key's byte 2 is a quote. */
export function findLiteral(from: usize, end: usize, text: usize): usize {
  const first = v128.load8_splat(text);
  const third = v128.load8_splat(text + 2);
  for (let address = from; address < end; address += 16) {
    let matchMask = i8x16.bitmask(
      v128.and(i8x16.eq(v128.load(address), first), i8x16.eq(v128.load(address + 2), third)),
    );
    for (; matchMask !== 0; matchMask &= matchMask - 1) {
      const matchAddress = address + ctz(matchMask);
      if (matchAddress < end && startsWith(matchAddress, text)) return matchAddress;
    }
  }
  return 0;
}

/** The caller must guarantee that a newline follows `from`. */
export function findNextNewline(from: usize): usize {
  const newline = i8x16.splat(0x0a);
  let address = from;
  while (!v128.any_true(v128.or(i8x16.eq(v128.load(address), newline), i8x16.eq(v128.load(address + 16), newline))))
    address += 32;
  const low = i8x16.bitmask(i8x16.eq(v128.load(address), newline));
  const high = i8x16.bitmask(i8x16.eq(v128.load(address + 16), newline));
  return address + ctz(low | (high << 16));
}

/** Returns the address of the first quote, backslash, `stopByte` or control character, such as the newline. */
export function findPlainTextEnd(from: usize, stopByte: u8): usize {
  let address = from - 16;
  let matchMask = 0;
  while (matchMask === 0) {
    address += 16;
    const bytes = v128.load(address);
    const special = v128.or(i8x16.eq(bytes, i8x16.splat(QUOTE)), i8x16.eq(bytes, i8x16.splat(BACKSLASH)));
    const other = v128.or(i8x16.lt_u(bytes, i8x16.splat(0x20)), i8x16.eq(bytes, i8x16.splat(stopByte)));
    matchMask = i8x16.bitmask(v128.or(special, other));
  }
  return address + ctz(matchMask);
}

/** Copies the range from `from` to `end` to the address `to`, and returns the end address of the copy. */
export function appendBytes(to: usize, from: usize, end: usize): usize {
  const length = end - from;
  for (let offset: usize = 0; offset < length; offset += 16) v128.store(to + offset, v128.load(from + offset));
  return to + length;
}

export function appendLiteral(to: usize, text: usize): usize {
  return appendBytes(to, text, text + getLiteralLength(text));
}
