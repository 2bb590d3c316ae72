import type { Source } from '../kubernetes/source.ts';
import type { ParseErrorLog } from './parse-errors.ts';
import type { ParseOptions, TrackingSink } from './sink.ts';
import type { SourceRegistry } from './wrappers/source-registry.ts';

/** State shared by the readers of one file. */
export interface ParseContext {
  /** The file's own source, before any line prefix or envelope refines it. */
  source: Source;
  sources: SourceRegistry;
  sink: TrackingSink;
  options: ParseOptions;
  parseErrors: ParseErrorLog;
  /** True if the file contains Kubernetes objects, even if none is needed. */
  hasObjects: boolean;
  /** The lines that hold a described ConfigMap's data or container's command, which are not evidence. */
  dataLineNumbers?: Set<number>;
}

/** Reads a file of one format, chunk by chunk. */
export interface FormatReader {
  /** The number of complete lines read so far. */
  readonly lineCount: number;
  /**
   * `chunk` may be overwritten once the promise settles, so a reader must copy what it retains. An empty chunk signals
   * a pause in a pipe.
   */
  write(chunk: Buffer): Promise<void>;
  /** Also called after truncation, to recover unfinished records. */
  end(): Promise<void>;
}
