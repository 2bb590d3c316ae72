declare module 'unbzip2-stream/lib/bzip2.js' {
  /** Reads `count` bits; null skips to the next byte boundary. */
  type ReadBits = (count: number | null) => number;

  const bzip2: {
    /** Returns the block size in units of 100,000 bytes. */
    header(bits: ReadBits): number;
    /** Decodes one block. Returns the stream's checksum so far, or null at its end. */
    decompress(
      bits: ReadBits,
      emit: (byte: number) => void,
      workspace: Int32Array,
      size: number,
      checksum: number,
    ): number | null;
  };
  export default bzip2;
}
