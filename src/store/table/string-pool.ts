import { findFirstItemIndex, getItemAt } from '../../util/collections.ts';

/** A row with any strings has all four, in this order; missing ones are empty. */
export const ROW_STRING_OFFSETS = { auditID: 0, resourceVersion: 1, bodies: 2, original: 3 } as const;

/** Concatenated UTF-8 strings and their end offsets. */
export interface StringPage {
  bytes: Uint8Array<ArrayBuffer>;
  ends: Uint32Array<ArrayBuffer>;
}

/** Collects strings into a page. */
export class StringPageBuilder {
  size = 0;
  #bytes = Buffer.alloc(0);
  #ends: number[] = [];

  get count(): number {
    return this.#ends.length;
  }

  add(text: string | Buffer): void {
    if (text.length > 0) {
      // No UTF-16 unit takes more than three bytes.
      this.#ensureCapacity(typeof text === 'string' ? 3 * text.length : text.length);
      this.size += typeof text === 'string' ? this.#bytes.write(text, this.size) : text.copy(this.#bytes, this.size);
    }
    this.#ends.push(this.size);
  }

  takePage(): StringPage {
    const page = { bytes: new Uint8Array(this.#bytes.subarray(0, this.size)), ends: Uint32Array.from(this.#ends) };
    this.size = 0;
    this.#ends = [];
    return page;
  }

  #ensureCapacity(bytes: number): void {
    if (this.size + bytes <= this.#bytes.length) return;
    const grownBuffer = Buffer.allocUnsafeSlow(2 * this.size + bytes);
    this.#bytes.copy(grownBuffer, 0, 0, this.size);
    this.#bytes = grownBuffer;
  }
}

/** Stores the strings that do not fit a column outside the JavaScript heap, which bodies would overflow. */
export class StringPool {
  count = 0;
  bytes = 0;
  readonly #pages: { firstIndex: number; bytes: Buffer; ends: Uint32Array }[] = [];

  add({ bytes, ends }: StringPage): void {
    if (ends.length === 0) return;
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#pages.push({ firstIndex: this.count, bytes: buffer, ends });
    this.count += ends.length;
    this.bytes += bytes.length;
  }

  at(index: number): string {
    const pageIndex = findFirstItemIndex(this.#pages, (page) => page.firstIndex > index) - 1;
    const { firstIndex, bytes, ends } = getItemAt(this.#pages, pageIndex);
    return bytes.toString('utf8', ends[index - firstIndex - 1] ?? 0, ends[index - firstIndex]);
  }
}
