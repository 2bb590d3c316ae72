import type { InputFile } from '../../input/input-file.ts';
import type { Limits } from '../../kubernetes/limits.ts';
import type { ResultBatch } from '../collector.ts';
import type { PackedRecords } from '../packed.ts';
import type { Selection } from '../selection.ts';
import type { FileRange, RangeResult } from './file-ranges.ts';

export interface WorkerSetup {
  selection: Selection;
  limits: Limits;
}

export type InputFileInfo = Pick<InputFile, 'input' | 'file' | 'isGzipped' | 'isExtracted'>;

/** The next bytes of a file. A file stays with one worker, because parsing a line depends on the lines before it. */
export interface FileSegment {
  id: number;
  inputFile: InputFileInfo;
  chunks: Uint8Array[];
  /** Set on the last segment; `corruptionMessage` says why the bytes ended early. */
  end: { corruptionMessage: string | null } | null;
}

export type MessageToWorker =
  | { type: 'setup'; setup: WorkerSetup }
  | { type: 'segments'; segments: FileSegment[] }
  /** A file that the worker reads from disk itself. */
  | { type: 'sharedFile'; inputFile: InputFileInfo; fd: number; size: number }
  | { type: 'range'; inputFile: InputFileInfo; fd: number; range: FileRange }
  /** Acknowledges the oldest unacknowledged batch. */
  | { type: 'acknowledge' }
  | { type: 'finish' };

export type MessageFromWorker =
  /** The worker has consumed `bytes` of the bytes sent to it. */
  | { type: 'consumed'; bytes: number }
  /** The worker has read `bytes` more of its oldest shared file. */
  | { type: 'read'; bytes: number; isDone: boolean }
  | { type: 'range'; result: RangeResult }
  | { type: 'batch'; batch: ResultBatch; packed: PackedRecords }
  | { type: 'finished' };
