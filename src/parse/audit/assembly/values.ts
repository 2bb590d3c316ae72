/** Parses the fields that differ on every line directly into numbers. */

const DASH: u8 = 0x2d;

export const UUID_LENGTH: usize = 36;

/** Writes the 16 bytes of the lowercase UUID at `address` to `destination`. Returns false if it is not a valid UUID. */
export function readUuid(address: usize, destination: usize): bool {
  if (load<u8>(address, 8) !== DASH || load<u8>(address, 13) !== DASH) return false;
  if (load<u8>(address, 18) !== DASH || load<u8>(address, 23) !== DASH) return false;
  const middle = v128.load(address, 16);
  const front = decodeHexDigits(
    i8x16.shuffle(v128.load(address), middle, 0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 16, 17),
  );
  const back = decodeHexDigits(
    i8x16.shuffle(middle, v128.load(address, 32), 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19),
  );
  v128.store(destination, i8x16.narrow_i16x8_u(packNibblePairs(front), packNibblePairs(back)));
  return i8x16.bitmask(v128.or(front, back)) === 0;
}

/** Returns each hex digit's value; any other character gets its top bit set. */
function decodeHexDigits(characters: v128): v128 {
  const digit = i8x16.sub(characters, i8x16.splat(0x30));
  const letter = i8x16.sub(characters, i8x16.splat(0x61));
  const asLetter = v128.bitselect(
    i8x16.add(letter, i8x16.splat(10)),
    i8x16.splat(-1),
    i8x16.lt_u(letter, i8x16.splat(6)),
  );
  return v128.bitselect(digit, asLetter, i8x16.lt_u(digit, i8x16.splat(10)));
}

function packNibblePairs(values: v128): v128 {
  return v128.and(v128.or(i16x8.shl(values, 4), i16x8.shr_u(values, 8)), i16x8.splat(0xff));
}

/** Parses the decimal digits between `from` and `end`. Returns -1 if a byte is not a digit. */
export function readDigits(from: usize, end: usize): i64 {
  let value: i64 = 0;
  for (let address = from; address < end; address++) {
    const digit = u32(load<u8>(address)) - 0x30;
    if (digit > 9) return -1;
    value = value * 10 + digit;
  }
  return value;
}
