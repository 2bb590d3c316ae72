/** One file's bytes, from disk, stdin or an archive. */
export interface InputFile {
  /** The path that the user gave, or `-`. */
  input: string;
  /** The path inside that directory or archive; for a plain file, the input again. */
  file: string;
  /** The bytes are still gzipped, so that the thread that parses them can also inflate them. */
  isGzipped: boolean;
  /**
   * Must be read to its end, or closed, before the next file is requested. The consumer may retain the chunks.
   * Throws `CorruptInputError` after the last valid byte of a corrupt file, and the consumer must report that error.
   */
  bytes: AsyncIterable<Uint8Array>;
  /** The bytes come from an archive or a decompressor, whose errors they may throw. */
  isExtracted?: boolean | undefined;
  /** Set if the bytes are a whole file on disk, which another thread can then read for itself. */
  onDisk?: DiskFileHandle | undefined;
}

export interface DiskFileHandle {
  size: number;
  /** Keeps the file open. Reopening it by path is unsafe, since a live log can be rotated. */
  share(): SharedFile;
}

export interface SharedFile {
  fd: number;
  release(): void;
}

/** An entry of an archive. Its `bytes` must not be read once the next entry is requested. */
export type Entry =
  | { name: string; bytes: AsyncIterable<Uint8Array> }
  | { name: string; skipped: string }
  /** An error that the archive reader recovered from. If `name` is null, it concerns the archive itself. */
  | { name: string | null; problem: string };

/** Why a file is skipped. A link's target is read under its own name if it is part of the input. */
export const SKIP_REASONS = {
  empty: 'empty',
  link: 'link, not followed',
  special: 'device, pipe or socket',
  macOsMetadata: 'macOS metadata',
};

export function isMacOsMetadata(path: string): boolean {
  return /(?:^|\/)(?:__MACOSX\/|\._[^/]*$|\.DS_Store$)/.test(path);
}
