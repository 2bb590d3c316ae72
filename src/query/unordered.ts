import { KUBE_APISERVER } from '../cluster/coverage.ts';
import { createPostMergePredicate, mayBeForwarded, type RequestFilter } from '../filter/requests.ts';
import { isLongRunning, type Request } from '../kubernetes/request.ts';
import { SeenKeys } from './seen-keys.ts';

/** Emits each matching request once while the input is still being read, using about 16 bytes per request. */
export class UnorderedRequests<Row> {
  readonly #matches: (request: Request) => boolean;
  readonly #toRow: (request: Request) => Row;
  readonly #includesEveryStage: boolean;
  readonly #seen = new SeenKeys();
  /** Watches that have started but not yet completed. */
  readonly #openWatches = new Map<string, Row>();

  constructor(filter: RequestFilter, toRow: (request: Request) => Row) {
    this.#matches = createPostMergePredicate(filter);
    this.#toRow = toRow;
    this.#includesEveryStage = (filter.stages ?? []).length > 0;
  }

  /** Returns the rows that can be printed immediately. */
  takeReadyRows(requests: readonly Request[]): Row[] {
    return requests.filter((request) => this.#isReady(request)).map(this.#toRow);
  }

  /** Returns the watches that never completed. */
  listOpenWatches(): Row[] {
    return [...this.#openWatches.values()];
  }

  #isReady(request: Request): boolean {
    const { call, outcome } = request;
    const stage = this.#includesEveryStage ? call.stage : '';
    const key = `${request.auditID} ${request.received} ${stage}`;
    if (!this.#includesEveryStage && isLongRunning(call)) {
      if (call.stage === 'ResponseStarted' && outcome.code !== 401) {
        const awaitsEnd = !this.#seen.has(key) && this.#matches(request) && !this.#isDuplicateRecord(request, stage);
        if (awaitsEnd) this.#openWatches.set(key, this.#toRow(request));
        return false;
      }
      this.#openWatches.delete(key);
    }
    return this.#seen.add(key) && this.#matches(request) && !this.#isDuplicateRecord(request, stage);
  }

  /** If an aggregated API server also logged the request, only the record that is read first is printed. */
  #isDuplicateRecord(request: Request, stage: string): boolean {
    if (!mayBeForwarded(request)) return false;
    const isAggregatedServer = (request.source.server ?? KUBE_APISERVER) !== KUBE_APISERVER;
    const getKey = (isAggregated: boolean) => `${request.auditID} ${request.call.verb} ${stage} ${isAggregated}`;
    if (this.#seen.has(getKey(!isAggregatedServer))) return true;
    this.#seen.add(getKey(isAggregatedServer));
    return false;
  }
}
