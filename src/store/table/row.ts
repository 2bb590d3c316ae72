import type { Actor } from '../../kubernetes/actor.ts';
import type { Annotations, Bodies, Call, Outcome, Request, Target } from '../../kubernetes/request.ts';
import type { Source } from '../../kubernetes/source.ts';
import { pruneBodies } from '../../parse/audit/bodies.ts';
import { asObject, isObject, tryParseJson } from '../../util/json.ts';
import type { Micros } from '../../util/time.ts';
import { loadUuid } from './audit-id.ts';
import type { Columns } from './columns.ts';
import type { Dictionaries } from './dictionary.ts';
import { ROW_STRING_OFFSETS, type StringPool } from './string-pool.ts';

export interface RowStore {
  columns: Columns;
  dictionaries: Dictionaries;
  texts: StringPool;
}

/** A view of a request that reads the columns on demand. Compare two views by `row`, not by identity. */
export class RequestRow implements Request {
  declare readonly row: number;
  declare private readonly store: RowStore;

  constructor(store: RowStore, row: number) {
    this.store = store;
    this.row = row;
  }

  get type(): 'audit' {
    return 'audit';
  }

  get auditID(): string {
    return this.getString('auditID') ?? loadUuid(this.store.columns, this.row);
  }

  get received(): Micros {
    return this.store.columns.received[this.row] ?? 0;
  }

  get completed(): Micros {
    return this.store.columns.completed[this.row] ?? 0;
  }

  get actor(): Actor {
    return this.store.dictionaries.actor.at(this.store.columns.actor[this.row] ?? 0);
  }

  get object(): Target | null {
    return this.store.dictionaries.object.at(this.store.columns.object[this.row] ?? 0);
  }

  get call(): Call {
    return this.store.dictionaries.call.at(this.store.columns.call[this.row] ?? 0);
  }

  get outcome(): Outcome {
    return this.store.dictionaries.outcome.at(this.store.columns.outcome[this.row] ?? 0);
  }

  get annotations(): Annotations {
    return this.store.dictionaries.annotations.at(this.store.columns.annotations[this.row] ?? 0);
  }

  get resourceVersion(): string | null {
    const version = this.store.columns.version[this.row] ?? 0;
    return version > 0 ? String(version) : this.getString('resourceVersion');
  }

  /** True if both requests sent the same resourceVersion. Cheaper than comparing the strings. */
  hasSameResourceVersion(other: RequestRow): boolean {
    const { version } = this.store.columns;
    if (version[this.row] !== other.store.columns.version[other.row]) return false;
    return version[this.row] !== 0 || (this.resourceVersion !== null && this.resourceVersion === other.resourceVersion);
  }

  get source(): Source {
    return this.store.dictionaries.source.at(this.store.columns.source[this.row] ?? 0);
  }

  get line(): number {
    return this.store.columns.line[this.row] ?? 0;
  }

  bodies(): Bodies | null {
    const text = this.getString('bodies');
    if (text === null) return null;
    const storedBodies = asObject(tryParseJson(text));
    // Few bodies are ever accessed, so the scanner stores most of them unpruned.
    if (!('request' in storedBodies)) return pruneBodies(storedBodies, this.object, this.call);
    return { request: storedBodies.request, response: isObject(storedBodies.response) ? storedBodies.response : null };
  }

  original(): string | null {
    return this.getString('original');
  }

  private getString(name: keyof typeof ROW_STRING_OFFSETS): string | null {
    const firstIndex = this.store.columns.texts[this.row] ?? 0;
    return firstIndex === 0 ? null : this.store.texts.at(firstIndex - 1 + ROW_STRING_OFFSETS[name]) || null;
  }
}
