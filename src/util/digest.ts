/** FNV-1a over UTF-16 code units, with a final mixing step. Stable across runs and releases; not cryptographic. */
export function computeHash32(text: string, seed: number): number {
  let hash = 0x811c9dc5 ^ Math.imul(seed, 0x9e3779b9);
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
    hash ^= hash >>> 15;
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) >>> 0;
}

/** Returns up to 16 hex digits. Stored reports contain these hashes, so the algorithm must never change. */
export function computeDigest(text: string, digitCount: number): string {
  const computeHexHash = (seed: number) => computeHash32(text, seed).toString(16).padStart(8, '0');
  return (computeHexHash(1) + computeHexHash(2)).slice(0, digitCount);
}
