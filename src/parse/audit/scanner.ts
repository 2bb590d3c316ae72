/** The fast path for audit lines: `assembly/` splits them into segments, and each distinct one is decoded once. */
import type { Actor } from '../../kubernetes/actor.ts';
import type { Annotations, Call, Outcome, Target } from '../../kubernetes/request.ts';
import { getItemAt } from '../../util/collections.ts';
import { isObject, tryParseJson } from '../../util/json.ts';
import { MINUTE, parseTimestamp } from '../../util/time.ts';
import { instantiateWasm, type WasmGlobal } from '../../util/wasm.ts';
import { decodeActor, decodeAnnotations, decodeCall, decodeOutcome, decodeTarget } from './decode.ts';

/** Assigns an id to each distinct value. The scanner's rows store these ids. */
interface RequestInterners {
  actor: { add(actor: Actor): number };
  object: { add(object: Target | null): number };
  call: { add(call: Call): number };
  outcome: { add(outcome: Outcome): number };
  annotations: { add(annotations: Annotations): number };
}

type ScannedRows = Record<'received' | 'completed' | 'version', Float64Array> &
  Record<keyof RequestInterners | 'id0' | 'id1' | 'id2' | 'id3', Uint32Array>;

interface ScannerExports extends Record<'INPUT_BYTES' | 'ROWS' | 'input' | 'bodies' | 'wide' | 'narrow', WasmGlobal> {
  scan: (from: number, length: number, maxRowCount: number, node: number) => number;
}

const COLUMNS = ['actor', 'object', 'call', 'outcome', 'annotations', 'minute'] as const;

/** The keys allowed in each segment. Any other key means that the line was not split at its top-level keys. */
const ALLOWED_KEYS: Record<keyof RequestInterners, readonly string[]> = {
  actor: ['user', 'impersonatedUser', 'authenticationMetadata', 'sourceIPs', 'userAgent'],
  object: ['objectRef', 'requestURI'],
  call: ['level', 'stage', 'requestURI', 'verb', 'objectRef'],
  outcome: ['responseStatus', 'responseObject'],
  annotations: ['annotations'],
};

const INVALID_ID = -1;

export class AuditScanner {
  /** The rows from the last scan. */
  readonly rows: ScannedRows;
  readonly #interners: RequestInterners;
  readonly #wasm: ScannerExports;
  readonly #memory: Buffer;
  readonly #input: Buffer;
  readonly #lineEnds: Uint32Array;
  readonly #bodiesEnds: Uint32Array;
  readonly #needsPruning: Uint32Array;
  readonly #nodeIds = new Map<string | null, number>();
  #node: string | null = null;
  /** The range of `block` that is currently copied into `#input`. */
  #window: { block: Buffer | null; start: number; end: number } = { block: null, start: 0, end: 0 };

  constructor(interners: RequestInterners) {
    const learn = (column: number, start: number, end: number) =>
      this.#decodeSegment(getItemAt(COLUMNS, column), this.#memory.toString('utf8', start, end));
    const exports = instantiateWasm<ScannerExports>('scan', { memo: { learn } });
    const { buffer } = exports.memory;
    const rows = exports.ROWS.value;
    const getFloat64Column = (column: number) => new Float64Array(buffer, exports.wide.value + column * rows * 8, rows);
    const getUint32Column = (column: number) => new Uint32Array(buffer, exports.narrow.value + column * rows * 4, rows);
    this.rows = {
      received: getFloat64Column(0),
      completed: getFloat64Column(1),
      version: getFloat64Column(2),
      actor: getUint32Column(0),
      object: getUint32Column(1),
      call: getUint32Column(2),
      outcome: getUint32Column(3),
      annotations: getUint32Column(4),
      id0: getUint32Column(5),
      id1: getUint32Column(6),
      id2: getUint32Column(7),
      id3: getUint32Column(8),
    };
    this.#lineEnds = getUint32Column(9);
    this.#bodiesEnds = getUint32Column(10);
    this.#needsPruning = getUint32Column(11);
    this.#interners = interners;
    this.#wasm = exports;
    this.#memory = Buffer.from(buffer);
    this.#input = Buffer.from(buffer, exports.input.value, exports.INPUT_BYTES.value);
  }

  /**
   * Parses up to `maxRowCount` lines from `start` into `rows` and returns the count, which is 0 only if the first line
   * is not recognised. `node` is the apiserver's node.
   */
  scan(block: Buffer, start: number, maxRowCount: number, node: string | null): number {
    const window = this.#loadWindow(block, start);
    this.#node = node;
    const nodeId = this.#nodeIds.getOrInsertComputed(node, () => this.#nodeIds.size);
    const rows = Math.min(maxRowCount, this.#lineEnds.length);
    return this.#wasm.scan(start - window.start, window.end - window.start, rows, nodeId);
  }

  /** Returns the offset in the block just after the newline of `row` from the last scan. */
  getLineEnd(row: number): number {
    return this.#window.start + (this.#lineEnds[row] ?? 0);
  }

  /** Returns the row's `requestObject` and `responseObject` as one JSON object, valid until the next scan. */
  getBodies(row: number): Buffer | null {
    const start = row === 0 ? 0 : (this.#bodiesEnds[row - 1] ?? 0);
    const end = this.#bodiesEnds[row] ?? 0;
    if (start === end) return null;
    const bodiesAddress = this.#wasm.bodies.value;
    return this.#memory.subarray(bodiesAddress + start, bodiesAddress + end);
  }

  /** True if the row's bodies may contain a Secret or have a very long value. */
  needsPruning(row: number): boolean {
    return this.#needsPruning[row] !== 0;
  }

  /** Copies whole lines into WebAssembly memory, few enough to fit in the CPU cache. */
  #loadWindow(block: Buffer, start: number): { start: number; end: number } {
    const window = this.#window;
    if (window.block === block && start >= window.start && start < window.end) return window;
    const end = start + block.subarray(start, start + this.#input.length).lastIndexOf(0x0a) + 1;
    block.copy(this.#input, 0, start, end);
    this.#window = { block, start, end };
    return this.#window;
  }

  #decodeSegment(column: (typeof COLUMNS)[number], segment: string): number {
    if (column === 'minute') return (parseTimestamp(`${segment}:00Z`) ?? INVALID_ID * MINUTE) / MINUTE;
    const fields = tryParseJson(`{${segment}}`);
    if (!isObject(fields) || Object.keys(fields).some((key) => !ALLOWED_KEYS[column].includes(key))) return INVALID_ID;
    if (column === 'call' && fields.verb === '') return INVALID_ID;
    const interners = this.#interners;
    switch (column) {
      case 'actor':
        return interners.actor.add(decodeActor(fields, this.#node));
      case 'object':
        return interners.object.add(decodeTarget(fields));
      case 'call':
        return interners.call.add(decodeCall(fields));
      case 'outcome':
        return interners.outcome.add(decodeOutcome(fields));
      case 'annotations':
        return interners.annotations.add(decodeAnnotations(fields));
    }
  }
}
