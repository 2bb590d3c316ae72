import { computeHash32 } from '../util/digest.ts';

/** A string set of 64-bit hashes. A `Set` would use ten times the memory and is limited to 2²⁴ entries. */
export class SeenKeys {
  /** Open-addressing hash table with two 32-bit words per slot. The second word of an occupied slot is never 0. */
  #words = new Uint32Array(2048);
  #size = 0;

  has(key: string): boolean {
    return this.#words[this.#findSlot(computeHash32(key, 1), computeHash32(key, 2) || 1) + 1] !== 0;
  }

  /** Returns false if `key` was already present. */
  add(key: string): boolean {
    if (!this.#insertHash(computeHash32(key, 1), computeHash32(key, 2) || 1)) return false;
    if (++this.#size > this.#words.length * 0.35) this.#grow();
    return true;
  }

  #findSlot(first: number, second: number): number {
    const words = this.#words;
    const mask = words.length - 1;
    let slot = (first << 1) & mask;
    while (words[slot + 1] !== 0 && (words[slot] !== first || words[slot + 1] !== second)) slot = (slot + 2) & mask;
    return slot;
  }

  #insertHash(first: number, second: number): boolean {
    const slot = this.#findSlot(first, second);
    const isNew = this.#words[slot + 1] === 0;
    this.#words[slot] = first;
    this.#words[slot + 1] = second;
    return isNew;
  }

  #grow(): void {
    const oldWords = this.#words;
    this.#words = new Uint32Array(oldWords.length * 2);
    for (let slot = 0; slot < oldWords.length; slot += 2)
      if (oldWords[slot + 1]) this.#insertHash(oldWords[slot] ?? 0, oldWords[slot + 1] ?? 0);
  }
}
